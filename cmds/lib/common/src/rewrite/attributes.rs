//! What a file has besides its content, carried to the file that replaces it.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use agentbox_tool::text::cause;
use rustix::fs::{self as sys, XattrFlags};
use rustix::io::Errno;

const ACL: &[u8] = b"system.posix_acl_access";
/// These are digests of the old content.
const DIGESTS: [&[u8]; 2] = [b"security.ima", b"security.evm"];
/// Linux's limit on an extended attribute, and on a file's list of them.
const LARGEST: usize = 64 * 1024;

/// A file's owner, group, mode, ACL and extended attributes.
#[derive(Clone)]
pub struct FileAttributes {
    status: Metadata,
    extended: Vec<(Vec<u8>, Vec<u8>)>,
}

impl FileAttributes {
    /// Those of an open file.
    pub fn of(file: &File) -> io::Result<Self> {
        let list = |names: &mut [u8]| sys::flistxattr(file, names);
        Ok(Self::read(file.metadata()?, list, |name, value| sys::fgetxattr(file, name, value)))
    }

    /// Those of the file that `path` leads to.
    pub fn at(path: &Path) -> io::Result<Self> {
        let list = |names: &mut [u8]| sys::listxattr(path, names);
        Ok(Self::read(fs::metadata(path)?, list, |name, value| sys::getxattr(path, name, value)))
    }

    fn read(
        status: Metadata,
        list: impl Fn(&mut [u8]) -> rustix::io::Result<usize>,
        get: impl Fn(&[u8], &mut [u8]) -> rustix::io::Result<usize>,
    ) -> Self {
        let mut extended = Vec::new();
        // No name fits in one byte, so this asks whether there is any.
        if list(&mut [0]) == Err(Errno::RANGE) {
            let (mut names, mut value) = (vec![0; LARGEST], vec![0; LARGEST]);
            let size = list(&mut names).unwrap_or(0);
            for name in names[..size].split(|&byte| byte == 0) {
                if !name.is_empty()
                    && !DIGESTS.contains(&name)
                    && let Ok(size) = get(name, &mut value)
                {
                    extended.push((name.to_vec(), value[..size].to_vec()));
                }
            }
        }
        Self { status, extended }
    }

    /// Gives them to a new file. Writing clears the set-user-ID bit, so it should be whole.
    ///
    /// The owner, the group and attributes that need a privilege are kept where the user may set
    /// them. An ACL or a user's attribute that cannot be kept is an error.
    pub fn give_to(&self, file: &File) -> io::Result<()> {
        let (old, mut new) = (&self.status, file.metadata()?);
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            let _ = fchown(file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(file, None, Some(old.gid())));
            new = file.metadata()?;
        }
        // The ACL comes last, since it can take away the write permission that the others need.
        let (acl, others): (Vec<_>, Vec<_>) = self.extended.iter().partition(|it| it.0 == ACL);
        for (name, value) in others.iter().chain(&acl) {
            match sys::fsetxattr(file, &name[..], value, XattrFlags::empty()) {
                Err(error) if name.starts_with(b"user.") || name.starts_with(b"system.") => {
                    let (name, cause) = (String::from_utf8_lossy(name), cause(&error.into()));
                    return Err(io::Error::other(format!("cannot keep {name}: {cause}")));
                }
                _ => {}
            }
        }
        // A new file has its directory's default ACL, which the old one may not have had.
        if acl.is_empty() && sys::fgetxattr(file, ACL, &mut [0u8; 0]).is_ok() {
            sys::fremovexattr(file, ACL)?;
        }
        let mut mode = old.mode() & 0o7777;
        if new.uid() != old.uid() {
            mode &= !libc::S_ISUID;
        }
        if new.gid() != old.gid() {
            mode &= !libc::S_ISGID;
        }
        if mode == new.mode() & 0o7777 && acl.is_empty() {
            return Ok(());
        }
        let set = |mode| file.set_permissions(Permissions::from_mode(mode));
        set(mode).or_else(|error| match Errno::from_io_error(&error) {
            // The sandbox lets no call set these two bits.
            Some(Errno::PERM | Errno::ACCESS) if mode & 0o6000 != 0 => set(mode & !0o6000),
            _ => Err(error),
        })
    }
}
