//! Carrying out a plan: everything is written first, then renamed, and undone if a step fails.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use agentbox_common::replace::Replacement;
use agentbox_common::rewrite::SignalsHeld;
use agentbox_tool::text::cause;
use agentbox_tool::{Error, Result};

use super::about;
use super::plan::{Change, Plan};

const UNCHANGED: &[u8] = b"; no file was changed";

/// Makes every change or none, and returns warnings.
pub fn commit(plan: &Plan) -> Result<Vec<Vec<u8>>> {
    let (mut journal, mut warnings) = (Journal::default(), Vec::new());
    let mut staged = Vec::new();
    for (place, change) in &plan.changes {
        let locked = plan.locked.get(place);
        let new = match &change.content {
            Some(content)
                if locked.is_some_and(|old| old.content() == content)
                    && change.origin.is_none() =>
            {
                continue;
            }
            Some(content) => {
                let warning = locked.and_then(|old| old.link_warning());
                warnings.extend(warning.map(|warning| about(change.name, warning)));
                Some(journal.stage(plan, place, change, content).map_err(|error| {
                    Error::new([Error::io(change.name, &error).message(), UNCHANGED].concat())
                })?)
            }
            None => None,
        };
        staged.push((place, change.name, new));
    }
    // Removals come last, so that `SIGKILL` in the middle of a move loses nothing.
    staged.sort_by_key(|(.., new)| new.is_none());

    // Until here nothing has a name, and from here the work is finished or undone.
    let _held = SignalsHeld::new();
    for (place, name, new) in staged {
        let step = match new {
            Some(new) if plan.locked.contains_key(place) => journal.replace(place, new),
            Some(new) => journal.create(place, new),
            None => journal.remove(place),
        };
        if let Err(error) = step {
            let failure = Error::io(name, &error);
            return Err(Error::new([failure.message(), &journal.roll_back()].concat()));
        }
    }
    journal.discard_backups();
    Ok(warnings)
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
    fn stage(
        &mut self,
        plan: &Plan,
        place: &Path,
        change: &Change,
        content: &[u8],
    ) -> io::Result<Replacement> {
        let origin = change.origin.as_ref().and_then(|origin| plan.locked.get(origin));
        let new = match (plan.locked.get(place), origin) {
            (Some(old), None) => old.stage(content)?,
            _ => {
                let directory = place.ancestors().skip(1).find(|above| above.is_dir());
                let mode = if origin.is_some() { 0o600 } else { 0o666 };
                let mut new = Replacement::within(directory.unwrap_or(place), place.into(), mode)?;
                new.write_all(content)?;
                new.flush()?;
                origin.map_or(Ok(()), |origin| origin.copy_attributes(new.file()))?;
                new
            }
        };
        let lock = new.file().try_clone()?;
        self.locks.extend(lock.try_lock().is_ok().then_some(lock));
        Ok(new)
    }

    fn replace(&mut self, place: &Path, new: Replacement) -> io::Result<()> {
        let backup = self.backup_name(place);
        new.commit_with_backup(&backup)?;
        self.steps.push(Undo::Restore { backup, place: place.into() });
        Ok(())
    }

    fn create(&mut self, place: &Path, new: Replacement) -> io::Result<()> {
        let missing = place.ancestors().skip(1).take_while(|above| !above.exists());
        for directory in missing.collect::<Vec<_>>().into_iter().rev() {
            match fs::create_dir(directory) {
                Ok(()) => self.steps.push(Undo::RemoveDirectory(directory.into())),
                // Another patch has just made it.
                Err(_) if directory.is_dir() => {}
                Err(error) => return Err(error),
            }
        }
        // The plan only comes here over a link if the patch deleted it first.
        if place.is_symlink() {
            self.remove(place)?;
        }
        // This fails if another process has made the file since the plan.
        new.commit_new()?;
        self.steps.push(Undo::RemoveFile(place.into()));
        Ok(())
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
        if failures.is_empty() { UNCHANGED.into() } else { failures.into() }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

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
