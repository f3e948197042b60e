//! Keeps a file that is in the way, under another name.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_common::replace::last_backup_number;
use agentbox_tool::options::choose;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};

use super::clobber::Clobber;
use super::{failure, is_one_entry, without_trailing_slashes};

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    None,
    Simple,
    /// Numbered where the file has such a backup already.
    Existing,
    Numbered,
}

#[derive(Default)]
pub struct Backup {
    is_wanted: bool,
    method: Option<OsString>,
    suffix: Option<OsString>,
    kind: Kind,
}

impl Backup {
    pub fn want(&mut self) {
        self.is_wanted = true;
    }

    pub fn set_method(&mut self, method: Option<OsString>) -> Result<()> {
        (self.is_wanted, self.method) = (true, method.or(self.method.take()));
        Ok(())
    }

    pub fn set_suffix(&mut self, suffix: OsString) -> Result<()> {
        (self.is_wanted, self.suffix) = (true, Some(suffix));
        Ok(())
    }

    /// Takes from the environment what the options left open.
    pub fn complete(&mut self, clobber: Option<Clobber>) -> Result<()> {
        if !self.is_wanted {
            return Ok(());
        }
        if clobber == Some(Clobber::Never) {
            return Err(Error::usage("options --backup and --no-clobber are mutually exclusive"));
        }
        let suffix = self.suffix.take().or_else(|| std::env::var_os("SIMPLE_BACKUP_SUFFIX"));
        self.suffix =
            suffix.filter(|suffix| !suffix.is_empty() && !suffix.as_bytes().contains(&b'/'));
        let given = [self.method.take(), std::env::var_os("VERSION_CONTROL")];
        let method = given.into_iter().flatten().find(|method| !method.is_empty());
        let kinds = [
            ("none", Kind::None),
            ("off", Kind::None),
            ("simple", Kind::Simple),
            ("never", Kind::Simple),
            ("existing", Kind::Existing),
            ("nil", Kind::Existing),
            ("numbered", Kind::Numbered),
            ("t", Kind::Numbered),
        ];
        self.kind =
            method.map_or(Ok(Kind::Existing), |method| choose("backup type", &method, &kinds))?;
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.kind != Kind::None
    }

    pub fn is_numbered(&self) -> bool {
        self.kind == Kind::Numbered
    }

    /// Renames the file, if backups are on. `spared` is a source that the backup must not replace,
    /// with the word for what was to be done to it.
    pub fn make(&self, path: &Path, spared: Option<(&Path, &str)>) -> Result<Option<PathBuf>> {
        let Some(backup) = self.is_on().then(|| self.name(path)) else { return Ok(None) };
        if let Some((source, done)) = spared.filter(|(source, _)| is_one_entry(source, &backup)) {
            let (from, to) = (shell_quote(source), shell_quote(path));
            return Err(Error::new(format!(
                "backing up {to} might destroy source;  {from} not {done}"
            )));
        }
        fs::rename(path, &backup).map_err(failure("cannot backup", path))?;
        // Renaming one name of a file over another removes neither.
        if path.symlink_metadata().is_ok() {
            fs::remove_file(path).map_err(failure("cannot backup", path))?;
        }
        Ok(Some(backup))
    }

    pub fn undo(backup: Option<PathBuf>, path: &Path) -> Result<()> {
        backup.map_or(Ok(()), |backup| {
            fs::rename(backup, path).map_err(failure("cannot un-backup", path))
        })
    }

    /// What `-v` says of it.
    pub fn note(backup: Option<&Path>) -> String {
        backup.map(|backup| format!(" (backup: {})", shell_quote(backup))).unwrap_or_default()
    }

    pub fn name(&self, path: &Path) -> PathBuf {
        let mut name =
            std::ffi::OsStr::from_bytes(without_trailing_slashes(path.as_os_str().as_bytes()))
                .to_owned();
        match (self.kind, (self.kind != Kind::Simple).then(|| last_backup_number(path)).flatten()) {
            (_, Some(last)) => name.push(format!(".~{}~", last.saturating_add(1))),
            (Kind::Numbered, None) => name.push(".~1~"),
            _ => name.push(self.suffix.as_deref().unwrap_or("~".as_ref())),
        }
        name.into()
    }
}
