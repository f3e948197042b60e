//! Writes into the calls' home and cache, where any name may be a link that a call has put there.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, Mode, OFlags};

use crate::sandbox::{Folder, Place};

/// The folder at `place`, made if it is absent.
pub(super) fn enter(place: &Place) -> io::Result<Arc<Folder>> {
    place.enter(Mode::empty()).or_else(|_| {
        let made = fs::mkdirat(&place.folder, place.name(), Mode::RWXU);
        place.enter(Mode::empty()).map_err(|error| made.map_or_else(Into::into, |()| error))
    })
}

/// The folder at an absolute path, made with those above it, and reached through no link.
pub(super) fn folder(path: &Path) -> io::Result<Arc<Folder>> {
    let top = Folder::reach("/".as_ref(), Mode::empty())?;
    path.iter().skip(1).try_fold(top, |above, name| enter(&above.place(name)))
}

/// The place at a relative path under `top`, with the folders above it made.
pub(super) fn place_under(top: &Arc<Folder>, path: &Path) -> io::Result<Place> {
    let mut above = path.parent().into_iter().flatten();
    let folder = above.try_fold(top.clone(), |above, name| enter(&above.place(name)))?;
    Ok(folder.place(path.file_name().unwrap_or_default()))
}

/// Puts a new file at `place`, whole or not at all.
fn replace(place: &Place, mut content: impl Read) -> io::Result<()> {
    let spare = place.folder.place(format!(".agentbox-{}", std::process::id()));
    let unlink = || _ = fs::unlinkat(&spare.folder, spare.name(), AtFlags::empty());
    unlink();
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
    let mut file = std::fs::File::from(spare.open(flags, Mode::RUSR | Mode::WUSR)?);
    io::copy(&mut content, &mut file)
        .and_then(|_| file.flush())
        .and_then(|()| Ok(fs::renameat(&spare.folder, spare.name(), &place.folder, place.name())?))
        .inspect_err(|_| unlink())
}

pub(super) fn write(file: &Path, content: &[u8]) -> io::Result<()> {
    let above = folder(file.parent().unwrap_or(file))?;
    replace(&above.place(file.file_name().unwrap_or_default()), content)
}

pub(super) fn remove(file: &Path) {
    if let Ok(place) = Place::reach(file, Mode::empty()) {
        let _ = fs::unlinkat(&place.folder, place.name(), AtFlags::empty());
    }
}

pub(super) fn copy_if_newer(file: &Path, place: &Place) -> io::Result<()> {
    let modified = |path: &Path| path.symlink_metadata().and_then(|it| it.modified()).ok();
    if modified(&place.path) >= modified(file) {
        return Ok(());
    }
    replace(place, std::fs::File::open(file)?)
}
