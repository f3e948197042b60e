//! Fills a new directory in the sandbox, with its plain files and directories made in batches.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use agentbox_common::batch::{Batch, BatchOutcome, FileSettings, StepAction};

use super::content::small_content;
use super::copier::{Copier, in_copying_order};
use crate::files::identity;

/// A step, by the path that it has under both the source and the copy.
enum Pending {
    Copy(PathBuf),
    /// The attributes of a directory, which come after its content.
    Attributes(PathBuf, Box<Metadata>),
}

pub struct Batched<'a, 'c> {
    copier: &'a mut Copier<'c>,
    source: &'a Path,
    copy: &'a Path,
    batch: Batch<Pending>,
    /// The last path that the batch left, which has since been copied whole in the usual way.
    redone: Option<PathBuf>,
}

impl<'c> Copier<'c> {
    /// There is none outside the sandbox, or where the options ask for more than a batch does.
    pub fn batched<'a>(&'a mut self, source: &'a Path, copy: &'a Path) -> Option<Batched<'a, 'c>> {
        let args = self.args;
        let is_special =
            args.verbose || args.hard_links || args.symbolic_links || args.one_file_system;
        let is_plain = self.copies_plainly() && !is_special && !self.follows();
        let batch = is_plain.then(|| Batch::new(copy))??;
        Some(Batched { copier: self, source, copy, batch, redone: None })
    }
}

impl Batched<'_, '_> {
    pub fn run(mut self) {
        match in_copying_order(self.source) {
            Ok(entries) => self.add_all("".as_ref(), entries),
            Err(_) => self.copier.copy_entries(self.source, self.copy),
        }
        self.finish();
    }

    fn add_all(&mut self, directory: &Path, entries: Vec<(OsString, bool)>) {
        for (name, is_file) in entries {
            let path = directory.join(name);
            if self.is_redone(&path) {
                return;
            }
            let added = if is_file { self.add_file(&path) } else { self.add_directory(&path) };
            if added.is_none() {
                self.finish();
                self.redo(Pending::Copy(path));
            }
        }
    }

    fn add_file(&mut self, path: &Path) -> Option<()> {
        let (source, preserve) = (self.source.join(path), self.copier.args.preserve);
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let from = File::options().read(true).custom_flags(flags).open(&source).ok()?;
        let has_twin = |file: &Metadata| {
            (preserve.links && file.nlink() > 1) || self.copier.twins.contains_key(&identity(file))
        };
        let file = from.metadata().ok().filter(|file| !has_twin(file))?;
        let (settings, content) =
            (preserve.settings(&source, &file)?, small_content(&from, &file)?);
        let action = StepAction::MakeFile(preserve.first_mode(&file), &content, settings);
        self.push(path, action, Pending::Copy(path.into()));
        Some(())
    }

    fn add_directory(&mut self, path: &Path) -> Option<()> {
        let (source, preserve) = (self.source.join(path), self.copier.args.preserve);
        let is_other = |dir: &Metadata| dir.is_dir() && Some(identity(dir)) != self.copier.top_copy;
        let dir = source.symlink_metadata().ok().filter(is_other)?;
        let (settings, entries) =
            (preserve.settings(&source, &dir)?, in_copying_order(&source).ok()?);
        self.push(
            path,
            StepAction::MakeFolder(preserve.first_mode(&dir) | 0o700),
            Pending::Copy(path.into()),
        );
        self.add_all(path, entries);
        if settings != FileSettings::default() && !self.is_redone(path) {
            self.push(
                path,
                StepAction::SetFolder(settings),
                Pending::Attributes(path.into(), dir.into()),
            );
        }
        Some(())
    }

    fn push(&mut self, path: &Path, action: StepAction<'_>, pending: Pending) {
        let BatchOutcome { left, .. } = self.batch.push(path, action, pending);
        left.into_iter().for_each(|(pending, _)| self.redo(pending));
    }

    fn finish(&mut self) {
        self.batch.finish().left.into_iter().for_each(|(pending, _)| self.redo(pending));
    }

    fn is_redone(&self, path: &Path) -> bool {
        self.redone.as_ref().is_some_and(|above| path.starts_with(above))
    }

    fn redo(&mut self, pending: Pending) {
        let (Pending::Copy(path) | Pending::Attributes(path, _)) = &pending;
        let (source, copy) = (self.source.join(path), self.copy.join(path));
        match pending {
            _ if self.is_redone(path) => {}
            Pending::Copy(path) => {
                self.copier.copy_or_report(&source, &copy);
                self.redone = Some(path);
            }
            Pending::Attributes(_, dir) => {
                let applied = self.copier.args.preserve.apply(&source, &dir, &copy, true);
                applied.unwrap_or_else(|error| self.copier.fail(error));
            }
        }
    }
}
