//! Carrying out a plan: everything is written first, then renamed, and undone if a step fails.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentbox_tool::replace::Replacement;
use agentbox_tool::text::cause;
use agentbox_tool::{Error, Result};

use super::about;
use super::plan::{Change, Plan};

/// Makes every change or none, and returns warnings.
pub fn commit(plan: &Plan) -> Result<Vec<Vec<u8>>> {
    let mut journal = Journal::default();
    match journal.carry_out(plan) {
        Ok(warnings) => {
            journal.discard_backups();
            Ok(warnings)
        }
        Err(error) => Err(Error::new([error.message(), &journal.roll_back()].concat())),
    }
}

/// A step that was taken, as what reverses it.
enum Undo {
    RemoveDirectory(PathBuf),
    RemoveFile(PathBuf),
    Restore { backup: PathBuf, place: PathBuf },
}

#[derive(Default)]
struct Journal {
    steps: Vec<Undo>,
    /// Locks on the new files, so that nobody builds on a change that is then undone.
    locks: Vec<File>,
}

impl Journal {
    fn carry_out(&mut self, plan: &Plan) -> Result<Vec<Vec<u8>>> {
        let (mut staged, mut warnings) = (Vec::new(), Vec::new());
        for (place, change) in &plan.changes {
            let locked = plan.locked.get(place);
            let replacement = match &change.content {
                Some(content)
                    if locked.is_some_and(|old| old.content() == content)
                        && change.origin.is_none() =>
                {
                    continue;
                }
                Some(content) => {
                    let warning = locked.and_then(|old| old.link_warning());
                    warnings.extend(warning.map(|warning| about(change.name, warning)));
                    let written = self.stage(plan, place, change, content);
                    Some(written.map_err(|error| Error::io(change.name, &error))?)
                }
                None => None,
            };
            staged.push((place, change.name, replacement));
        }
        // Removals come last, so that a kill in the middle of a move loses nothing.
        staged.sort_by_key(|(.., replacement)| replacement.is_none());
        for (place, name, replacement) in staged {
            let step = match replacement {
                Some(new) if plan.locked.contains_key(place) => self.replace(place, new),
                Some(new) => self.create(place, new),
                None => self.remove(place),
            };
            step.map_err(|error| Error::io(name, &error))?;
        }
        Ok(warnings)
    }

    fn stage(
        &mut self,
        plan: &Plan,
        place: &Path,
        change: &Change,
        content: &[u8],
    ) -> io::Result<Replacement> {
        let replacement = match plan.locked.get(place) {
            Some(old) => old.stage(content)?,
            None => {
                let missing = place.ancestors().skip(1).take_while(|above| !above.exists());
                for directory in missing.collect::<Vec<_>>().into_iter().rev() {
                    match fs::create_dir(directory) {
                        Ok(()) => self.steps.push(Undo::RemoveDirectory(directory.into())),
                        // Another patch has just made it.
                        Err(_) if directory.is_dir() => {}
                        Err(error) => return Err(error),
                    }
                }
                let mut new = Replacement::new(place)?;
                new.write_all(content)?;
                new.flush()?;
                new
            }
        };
        if let Some(origin) = change.origin.as_ref().and_then(|origin| plan.locked.get(origin)) {
            origin.copy_attributes(replacement.file())?;
        }
        let lock = replacement.file().try_clone()?;
        self.locks.extend(lock.try_lock().is_ok().then_some(lock));
        Ok(replacement)
    }

    fn replace(&mut self, place: &Path, new: Replacement) -> io::Result<()> {
        let backup = self.backup_name(place);
        // A link to someone else's file could not be removed from a sticky directory.
        let is_ours = fs::metadata(place)?.uid() == rustix::process::geteuid().as_raw();
        let kept = match is_ours && fs::hard_link(place, &backup).is_ok() {
            true => Ok(()),
            false => fs::copy(place, &backup).map(drop),
        };
        kept.and_then(|()| new.commit()).inspect_err(|_| drop(fs::remove_file(&backup)))?;
        self.steps.push(Undo::Restore { backup, place: place.into() });
        Ok(())
    }

    fn create(&mut self, place: &Path, new: Replacement) -> io::Result<()> {
        // The plan only comes here over a link if the patch deleted it first.
        if place.is_symlink() {
            self.remove(place)?;
        }
        // Claiming the name fails if another process has made the file since the plan.
        let claim = File::create_new(place)?;
        self.locks.extend(claim.try_lock().is_ok().then_some(claim));
        self.steps.push(Undo::RemoveFile(place.into()));
        new.commit()
    }

    fn remove(&mut self, place: &Path) -> io::Result<()> {
        let backup = self.backup_name(place);
        match fs::rename(place, &backup) {
            Ok(()) => self.steps.push(Undo::Restore { backup, place: place.into() }),
            // The patch added the file and then deleted it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn backup_name(&self, place: &Path) -> PathBuf {
        let mut number = self.steps.len();
        loop {
            let name =
                place.with_file_name(format!(".agentbox-{}-{number}.old", std::process::id()));
            if name.symlink_metadata().is_err() {
                return name;
            }
            number += 1;
        }
    }

    fn discard_backups(self) {
        for step in &self.steps {
            if let Undo::Restore { backup, .. } = step {
                let _ = fs::remove_file(backup);
            }
        }
    }

    /// Reverses every step, and returns the end of the error message.
    fn roll_back(self) -> Vec<u8> {
        let mut failures = String::new();
        for step in self.steps.iter().rev() {
            let failure = match step {
                // One that another process has begun to use stays.
                Undo::RemoveDirectory(directory) => fs::remove_dir(directory).ok().and(None),
                Undo::RemoveFile(file) => fs::remove_file(file)
                    .err()
                    .map(|error| (format!("remove {}", file.display()), error)),
                Undo::Restore { backup, place } => fs::rename(backup, place).err().map(|error| {
                    (format!("restore {} from {}", place.display(), backup.display()), error)
                }),
            };
            if let Some((what, error)) = failure {
                failures += &format!("; could not {what}: {}", cause(&error));
            }
        }
        if failures.is_empty() { "; no file was changed".into() } else { failures.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse::parse;
    use super::*;

    #[test]
    fn a_failure_after_the_first_rename_puts_every_file_back() {
        let scratch = tempfile::tempdir().unwrap();
        let (root, at) = (scratch.path().display(), |name| scratch.path().join(name));
        fs::write(at("a"), "old\n").unwrap();
        let inode = fs::metadata(at("a")).unwrap().ino();
        let patch = format!(
            "*** Begin Patch\n*** Update File: {root}/a\n-old\n+new\n*** Add File: {root}/b/c/d\n+d\n\
             *** Add File: {root}/z\n+z\n*** End Patch"
        );
        let sections = parse(patch.as_bytes()).unwrap();
        let plan = Plan::new(&sections).unwrap();
        fs::write(at("z"), "theirs\n").unwrap();

        let error = commit(&plan).unwrap_err().to_string();
        assert!(error.ends_with("/z: File exists; no file was changed"), "{error}");
        assert_eq!(fs::read_to_string(at("a")).unwrap(), "old\n");
        assert_eq!(fs::metadata(at("a")).unwrap().ino(), inode);
        assert_eq!(fs::read_to_string(at("z")).unwrap(), "theirs\n");
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
    }
}
