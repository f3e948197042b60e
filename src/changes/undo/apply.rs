//! Carries out an undo's plan, through the editor, so that it is judged and recorded like any change.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, RenameFlags};

use super::plan::{Means, Plan, UndoStep};
use crate::changes::commands::Invoker;
use crate::changes::format::{Piece, Version};
use crate::changes::recorder::Recorder;
use crate::changes::summary::is_folder;
use crate::sandbox::{
    Act, Attributes, Change, Cursor, Editor, Folder, HANDLE, Observer, Place, QUICK_COPY,
    create_file, handle_path, spare_beside,
};

const WRITING: Mode = Mode::WUSR.union(Mode::XUSR);

struct Applier<'a> {
    editor: &'a Editor,
    recorder: &'a Recorder,
    cursor: Cursor,
    failures: BTreeMap<PathBuf, io::Error>,
    /// The files that wait under a spare name at the top of their root, by where they are going.
    waiting: BTreeMap<PathBuf, PathBuf>,
    /// The paths that those were moved from.
    vacated: HashSet<PathBuf>,
}

impl Plan {
    /// Goes on after a failure, and gives each one.
    pub fn apply(&self, invoker: &Invoker<'_>) -> BTreeMap<PathBuf, io::Error> {
        let mut it = Applier {
            editor: invoker.editor,
            recorder: invoker.recorder,
            cursor: Cursor::new(WRITING),
            failures: BTreeMap::new(),
            waiting: BTreeMap::new(),
            vacated: HashSet::new(),
        };
        // Content that is only in the tree is secured before anything there is removed: copied
        // where it is wanted more than once, and moved only after that.
        let mut claimed = HashSet::new();
        let (moves, copies): (Vec<_>, Vec<_>) = self.steps.iter().partition(|(_, step)| {
            self.movable(step, it.editor).is_some_and(|from| claimed.insert(from))
        });
        it.each(copies.into_iter(), Applier::secure_copy);
        it.each(moves.into_iter(), Applier::secure_by_moving);
        it.each(self.steps.iter().rev(), Applier::clear);
        it.each(self.steps.iter(), Applier::make_folder);
        it.each(self.steps.iter(), Applier::restore);
        it.each(self.steps.iter(), Applier::link);
        it.each(self.steps.iter().rev(), Applier::restore_folder);
        it.failures
    }

    /// The file that is the very content of this step, and would lose its own path anyway.
    fn movable<'a>(&self, step: &'a UndoStep, editor: &Editor) -> Option<&'a Path> {
        let Means::Content(pieces) = &step.means else { return None };
        let [Piece { path, length, is_live: true }] = &pieces[..] else { return None };
        let source = self
            .steps
            .get(path)
            .filter(|it| !matches!(it.means, Means::Attributes | Means::Shorten))?
            .now
            .as_ref()?;
        let is_free = editor
            .guard
            .as_ref()
            .is_none_or(|guard| guard.check(Act::Other, path, FileType::RegularFile).is_ok());
        (source.version.size == *length && source.links == 1 && is_free).then_some(path)
    }
}

fn fill_with(pieces: &[Piece]) -> impl FnOnce(&mut File) -> io::Result<()> {
    move |file| {
        let copy = |piece: &Piece| match io::copy(&mut piece.open()?, file)? == piece.length {
            true => Ok(()),
            false => Err(io::Error::other("its kept content is shorter than it was")),
        };
        pieces.iter().try_for_each(copy)
    }
}

impl Applier<'_> {
    fn each<'s>(
        &mut self,
        steps: impl Iterator<Item = (&'s PathBuf, &'s UndoStep)>,
        act: fn(&mut Self, &Path, &UndoStep) -> io::Result<()>,
    ) {
        for (path, step) in steps {
            if !self.failures.contains_key(path)
                && let Err(error) = act(self, path, step)
            {
                self.failures.insert(path.clone(), error);
            }
        }
        self.cursor = Cursor::new(WRITING);
    }

    fn spare_for(&self, path: &Path) -> io::Result<Place> {
        let root = self.editor.root_of(path).unwrap_or(path);
        Ok(spare_beside(&Folder::reach(root, WRITING)?.place("any")))
    }

    fn secure_copy(&mut self, path: &Path, step: &UndoStep) -> io::Result<()> {
        if let (Means::Content(pieces), Some(target)) = (&step.means, &step.target)
            && pieces.iter().any(|piece| piece.is_live)
        {
            let spare = self.spare_for(path)?;
            self.recorder.before(Change::Entry, &spare)?;
            create_file(&spare, &target.attributes(), fill_with(pieces))
                .inspect_err(|_| _ = self.editor.remove(&spare, AtFlags::empty()))?;
            self.waiting.insert(path.to_owned(), spare.path);
        }
        Ok(())
    }

    fn secure_by_moving(&mut self, path: &Path, step: &UndoStep) -> io::Result<()> {
        let (Means::Content(pieces), Some(target)) = (&step.means, &step.target) else {
            return Ok(());
        };
        let (source, spare) = (self.cursor.place(&pieces[0].path)?, self.spare_for(path)?);
        if self.editor.rename(&source, &spare, RenameFlags::NOREPLACE).is_err() {
            return self.secure_copy(path, step);
        }
        self.vacated.insert(source.path);
        self.waiting.insert(path.to_owned(), spare.path.clone());
        let handle = spare.open(HANDLE, Mode::empty())?;
        target.attributes().apply(&handle)?;
        touch(&handle)
    }

    /// Removes what must go, and what nothing can be renamed over.
    fn clear(&mut self, path: &Path, UndoStep { now, target, .. }: &UndoStep) -> io::Result<()> {
        if now.is_none()
            || self.vacated.contains(path)
            || (target.is_some() && is_folder(now) == is_folder(target))
        {
            return Ok(());
        }
        self.editor.remove(
            &self.cursor.place(path)?,
            if is_folder(now) { AtFlags::REMOVEDIR } else { AtFlags::empty() },
        )
    }

    fn make_folder(
        &mut self,
        path: &Path,
        UndoStep { now, target, .. }: &UndoStep,
    ) -> io::Result<()> {
        if !is_folder(target) {
            return Ok(());
        }
        if is_folder(now) {
            // Its mode is noted now, while no right in it is lent.
            return self.recorder.before(Change::Entry, &self.cursor.place(path)?);
        }
        let place = self.cursor.place(path)?;
        self.editor.create(&place, FileType::Directory, || {
            Ok(fs::mkdirat(&place.folder, place.name(), Mode::RWXU)?)
        })
    }

    fn restore(&mut self, path: &Path, step: &UndoStep) -> io::Result<()> {
        let Some(target) = step
            .target
            .as_ref()
            .filter(|it| !it.kind().is_dir() && !matches!(step.means, Means::Link(_)))
        else {
            return Ok(());
        };
        let (editor, place, attributes) =
            (self.editor, self.cursor.place(path)?, target.attributes());
        let install = |make: &dyn Fn(&Place) -> io::Result<()>| {
            editor.install(&place, RenameFlags::empty(), make)
        };
        match (&step.means, self.waiting.get(path)) {
            (_, Some(spare)) => {
                let spare = Place::reach(spare, WRITING)?;
                editor.rename(&spare, &place, RenameFlags::empty()).or_else(|error| {
                    // It is going to another file system, which is mounted inside the root.
                    let whole = [Piece {
                        path: spare.path.clone(),
                        length: spare.existing()?.size,
                        is_live: true,
                    }];
                    install(&|copy| create_file(copy, &attributes, fill_with(&whole)))
                        .or(Err(error))?;
                    editor.remove(&spare, AtFlags::empty())
                })?;
            }
            // A small file that replaces nothing needs no spare, unless its content must be vetted.
            (Means::Content(pieces), _)
                if step.now.is_none()
                    && target.version.size <= QUICK_COPY
                    && editor.guard.as_ref().is_none_or(|it| !it.needs_vetting(path, false)) =>
            {
                let make = || {
                    create_file(&place, &attributes, fill_with(pieces)).inspect_err(|error| {
                        if error.kind() != io::ErrorKind::AlreadyExists {
                            let _ = fs::unlinkat(&place.folder, place.name(), AtFlags::empty());
                        }
                    })
                };
                editor.create(&place, FileType::RegularFile, make)?
            }
            (Means::Content(pieces), _) => {
                install(&|spare| create_file(spare, &attributes, fill_with(pieces)))?
            }
            (Means::Shorten, _) => {
                self.recorder.before_shortening(&place, target.version.size)?;
                editor.modify(
                    (&place, &place.existing()?),
                    Act::Other,
                    Some(Change::Content),
                    |handle| {
                        fs::chmod(handle_path(handle), Mode::RUSR | Mode::WUSR)?;
                        File::options()
                            .write(true)
                            .open(handle_path(handle))?
                            .set_len(target.version.size)?;
                        attributes.apply(handle)
                    },
                )?;
            }
            (Means::Attributes, _) => self.set_attributes(&place, &attributes)?,
            _ => install(&|spare| {
                match &target.target {
                    Some(link) => fs::symlinkat(link.to_path(), &spare.folder, spare.name()),
                    None => fs::mknodat(&spare.folder, spare.name(), target.kind(), Mode::RUSR, 0),
                }?;
                attributes.apply(spare.open(HANDLE, Mode::empty())?)
            })?,
        }
        let new = Version::of(&place.existing()?);
        if new == target.version || (target.kind().is_file() && new.size != target.version.size) {
            Ok(())
        } else {
            self.recorder.note_same(new, target.version)
        }
    }

    fn link(&mut self, path: &Path, step: &UndoStep) -> io::Result<()> {
        let Means::Link(first) = &step.means else { return Ok(()) };
        let (first, place) = (Place::reach(first, Mode::XUSR)?, self.cursor.place(path)?);
        if place.info()?.is_some() {
            self.editor.remove(&place, AtFlags::empty())?;
        }
        self.editor.link(&first.open(HANDLE, Mode::empty())?, Some(&first), &place)
    }

    fn restore_folder(
        &mut self,
        path: &Path,
        UndoStep { target, .. }: &UndoStep,
    ) -> io::Result<()> {
        let Some(target) = target.as_ref().filter(|it| it.kind().is_dir()) else { return Ok(()) };
        // A place of its own, so that no right that was lent is put back over the new mode.
        self.set_attributes(&Place::reach(path, Mode::XUSR)?, &target.attributes())
    }

    fn set_attributes(&self, place: &Place, attributes: &Attributes) -> io::Result<()> {
        let info = place.existing()?;
        if Attributes::read(place, &info) == *attributes {
            return Ok(());
        }
        let act = Act::FlipMode(Mode::from_raw_mode(info.mode ^ attributes.mode));
        self.editor
            .modify((place, &info), act, Some(Change::Entry), |handle| attributes.apply(handle))
    }
}

/// So that make and cargo see a file as newly changed.
fn touch(handle: &impl AsFd) -> io::Result<()> {
    let now = fs::Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
    Ok(fs::utimensat(
        fs::CWD,
        handle_path(handle),
        &fs::Timestamps { last_access: now, last_modification: now },
        AtFlags::empty(),
    )?)
}
