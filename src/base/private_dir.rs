//! The folder that lasts as long as a runtime: its calls' home, temporary files and kept output.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub(crate) struct PrivateDir(PathBuf);

impl PrivateDir {
    /// Makes it in the first of the usual places that can be written.
    pub fn create() -> io::Result<Self> {
        let create_in = |parent: &Path| {
            let mut builder = tempfile::Builder::new();
            builder.prefix("agentbox-").permissions(Permissions::from_mode(0o700));
            builder.tempdir_in(parent.canonicalize()?)
        };
        let dir = ["/tmp", "/var/tmp", "/dev/shm", "."]
            .iter()
            .fold(create_in(&std::env::temp_dir()), |made, next| {
                made.or_else(|_| create_in(next.as_ref()))
            })?;
        let private = Self(dir.keep());
        private.parts().iter().try_for_each(fs::create_dir)?;
        Ok(private)
    }

    fn parts(&self) -> [PathBuf; 5] {
        [self.home(), self.tmp(), self.shared_memory(), self.output(), self.start()]
    }

    /// Makes again whatever a cleaner of temporary files has removed.
    pub fn repair(&self) {
        let missing: Vec<_> = self.parts().into_iter().filter(|part| !part.exists()).collect();
        if missing.is_empty() {
            return;
        }
        let _ = fs::DirBuilder::new().mode(0o700).create(&self.0);
        // Once it was gone, anyone could have made something of that name.
        let is_own = self.0.symlink_metadata().is_ok_and(|it| {
            it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o077 == 0
        });
        for part in missing.iter().filter(|_| is_own) {
            let _ = fs::create_dir(part);
        }
    }

    /// An empty folder that calls cannot write, for an outside program to start in.
    pub fn start(&self) -> PathBuf {
        self.0.join("start")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// What calls have in place of `/dev/shm`.
    pub fn shared_memory(&self) -> PathBuf {
        self.0.join("shm")
    }

    /// Calls can read this one but not write it, since the server makes files here.
    pub fn output(&self) -> PathBuf {
        self.0.join("output")
    }
}

impl Drop for PrivateDir {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

/// Removes the tree, read-only folders too. No process of a call may be left to change it meanwhile.
pub(crate) fn remove(dir: &Path) {
    if fs::remove_dir_all(dir).is_ok() {
        return;
    }
    let mut folders = vec![dir.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        folders.extend(
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()),
        );
    }
    let _ = fs::remove_dir_all(dir);
}
