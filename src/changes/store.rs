//! The folder that holds one project's records.
//!
//! ```text
//! undo/NAME-HASH/format     the version of all that is below
//!                roots      the folders that its records concern, each ended by a NUL
//!                ledger     the last id, the bytes in use and the time of the last pruning
//!                12/        a record: its journal, and the contents that it keeps
//! ```

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use agentbox_tool::text::shell_quote;

use super::format::{JOURNAL, STORE_VERSION};
use super::ignores::IgnoreFiles;
use crate::base::Error;
use crate::config::{Undo, state_dir};

pub(crate) struct Store {
    pub(super) dir: PathBuf,
    /// The first names the project.
    pub roots: Vec<PathBuf>,
    pub(super) limit: u64,
    pub(super) lifetime: i64,
    pub(super) ignores: IgnoreFiles,
    has_noted_roots: AtomicBool,
}

#[derive(Default)]
pub(super) struct StoreLedger {
    pub last_id: u64,
    pub bytes: u64,
    pub pruned: i64,
}

pub(super) fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(0o600);
    options
}

pub(crate) fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The folder that holds every project's store, if there is anywhere for one.
pub(crate) fn stores_folder(settings: &Undo) -> Option<PathBuf> {
    Some(std::path::absolute(settings.dir.clone().or_else(state_dir)?).ok()?.join("undo"))
}

/// The folder, among `stores`, that belongs to the project at `root`.
pub(crate) fn project_dir(stores: &Path, root: &Path) -> PathBuf {
    // FNV-1a, since the name must be the same in every release.
    let hash = root.as_os_str().as_bytes().iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    stores.join(format!("{}-{hash:016x}", &name[..name.floor_char_boundary(64)]))
}

fn noted_roots(dir: &Path) -> Vec<PathBuf> {
    let noted = fs::read(dir.join("roots")).unwrap_or_default();
    noted
        .split(|&byte| byte == 0)
        .filter(|it| !it.is_empty())
        .map(|it| OsStr::from_bytes(it).into())
        .collect()
}

impl Store {
    /// The store of the project at the first of `roots`. Nothing is made until something is recorded.
    pub fn new(stores: &Path, roots: Vec<PathBuf>, settings: &Undo) -> Result<Self, Error> {
        let store = Self::at(
            project_dir(stores, roots.first().map_or(Path::new("/"), PathBuf::as_path)),
            roots,
            settings,
        );
        store.check_version().map(|()| store)
    }

    fn at(dir: PathBuf, roots: Vec<PathBuf>, settings: &Undo) -> Self {
        let (limit, lifetime) =
            (settings.max_mb.saturating_mul(1 << 20), (settings.days * 86_400e9) as i64);
        Self {
            dir,
            roots,
            limit,
            lifetime,
            ignores: IgnoreFiles::default(),
            has_noted_roots: false.into(),
        }
    }

    /// The store of the project that `here` is in, if anything was ever recorded for it.
    pub fn find(stores: &Path, here: &Path, settings: &Undo) -> Result<Option<Self>, Error> {
        let as_further_root = || {
            let mut all = fs::read_dir(stores).into_iter().flatten().flatten().map(|it| it.path());
            all.find(|dir| noted_roots(dir).iter().any(|root| here.starts_with(root)))
        };
        let dir = here
            .ancestors()
            .map(|root| project_dir(stores, root))
            .find(|dir| dir.exists())
            .or_else(as_further_root);
        let store = dir.map(|dir| Self::at(dir.clone(), noted_roots(&dir), settings));
        store.iter().try_for_each(Self::check_version).map(|()| store)
    }

    /// The other projects' stores that this release can read.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = Self> {
        let dirs = self
            .dir
            .parent()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|it| it.path());
        let neighbour = |dir: PathBuf| Self {
            limit: self.limit,
            lifetime: self.lifetime,
            ..Self::at(dir.clone(), noted_roots(&dir), &Undo::default())
        };
        dirs.filter(|dir| *dir != self.dir).map(neighbour).filter(|it| it.check_version().is_ok())
    }

    fn check_version(&self) -> Result<(), Error> {
        let shown = shell_quote(&self.dir);
        match fs::read_to_string(self.dir.join("format")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::io(format_args!("cannot read the store {shown}"), &error))
            }
            Ok(text) if !text.is_empty() => match text.trim().parse::<u32>() {
                Ok(..=STORE_VERSION) => Ok(()),
                Ok(version) => Err(Error::invalid(format_args!(
                    "the store {shown} has format {version}, from a newer agentbox; upgrade to read it"
                ))),
                Err(_) => Err(Error::invalid(format_args!(
                    "the store {shown} is damaged: its file `format` holds no number"
                ))),
            },
            _ => Ok(()),
        }
    }

    /// Runs `update` while no other process can, making the store first if need be.
    pub(super) fn with_ledger<T>(
        &self,
        update: impl FnOnce(&mut StoreLedger) -> io::Result<T>,
    ) -> io::Result<T> {
        let open = || private_file().create(true).truncate(false).open(self.dir.join("ledger"));
        let file = open().or_else(|_| make_private_folder(&self.dir).and_then(|()| open()))?;
        file.lock()?;
        let mut text = [0; 64];
        let length = file.read_at(&mut text, 0)?;
        let numbers: Vec<u64> = String::from_utf8_lossy(&text[..length])
            .split_whitespace()
            .map_while(|it| it.parse().ok())
            .collect();
        let mut ledger = match numbers[..] {
            [last_id, bytes, pruned] => StoreLedger { last_id, bytes, pruned: pruned as i64 },
            _ => {
                private_file()
                    .create(true)
                    .truncate(true)
                    .open(self.dir.join("format"))?
                    .write_all(format!("{STORE_VERSION}\n").as_bytes())?;
                self.has_noted_roots.store(false, Relaxed);
                StoreLedger {
                    last_id: self.ids().last().copied().unwrap_or(0),
                    ..StoreLedger::default()
                }
            }
        };
        if !self.has_noted_roots.load(Relaxed) {
            let noted = noted_roots(&self.dir);
            let new = self
                .roots
                .iter()
                .filter(|root| !noted.contains(root))
                .flat_map(|root| [root.as_os_str().as_bytes(), b"\0"].concat());
            private_file()
                .create(true)
                .append(true)
                .open(self.dir.join("roots"))?
                .write_all(&new.collect::<Vec<_>>())?;
            self.has_noted_roots.store(true, Relaxed);
        }
        let result = update(&mut ledger);
        // It is always as long, so this needs no room on a full disk.
        file.write_all_at(
            format!("{:20} {:20} {:20}\n", ledger.last_id, ledger.bytes, ledger.pruned).as_bytes(),
            0,
        )?;
        result
    }

    /// Takes the next id, and makes a record's journal, which is locked for as long as it is open.
    pub(super) fn begin(&self) -> (u64, io::Result<File>) {
        let mut id = 0;
        let journal = self.with_ledger(|ledger| {
            loop {
                ledger.last_id += 1;
                id = ledger.last_id;
                match DirBuilder::new().mode(0o700).create(self.record_dir(id)) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    made => break made?,
                }
            }
            let journal = private_file()
                .create_new(true)
                .append(true)
                .open(self.record_dir(id).join(JOURNAL))?;
            journal.lock().map(|()| journal)
        });
        (id, journal)
    }

    pub(super) fn record_dir(&self, id: u64) -> PathBuf {
        self.dir.join(id.to_string())
    }

    /// Oldest first.
    pub(super) fn ids(&self) -> Vec<u64> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut ids: Vec<_> =
            entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    /// A path as results show it: from the first root, or absolute.
    pub(super) fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        let inside = self.roots.first().and_then(|root| path.strip_prefix(root).ok());
        inside.map_or(path, |rest| if rest.as_os_str().is_empty() { Path::new(".") } else { rest })
    }
}
