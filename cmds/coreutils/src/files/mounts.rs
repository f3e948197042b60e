//! The table of mounted file systems.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_common::escape;

pub struct Mount {
    pub source: OsString,
    pub target: OsString,
    pub kind: OsString,
}

impl Mount {
    pub fn all() -> io::Result<Vec<Self>> {
        let table = std::fs::read("/proc/self/mounts")?;
        Ok(table.split(|&byte| byte == b'\n').filter_map(Self::parse).collect())
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.split(|&byte| byte == b' ').map(unescape);
        Some(Self { source: fields.next()?, target: fields.next()?, kind: fields.next()? })
    }

    fn is_among(&self, kinds: &str) -> bool {
        kinds.split(' ').any(|kind| self.kind == kind)
    }

    /// Whether it holds no files of its own, whatever size it reports.
    pub fn is_dummy(&self) -> bool {
        self.is_among("autofs fuse.portal ignore none")
    }

    pub fn is_remote(&self) -> bool {
        let source = self.source.as_bytes();
        source.contains(&b':')
            || (source.starts_with(b"//") && self.is_among("cifs smb3 smbfs"))
            || self.is_among("acfs afs auristorfs coda fhgfs gpfs ibrix ocfs2 vxfs")
    }
}

/// The kernel writes blanks and backslashes in octal.
fn unescape(mut field: &[u8]) -> OsString {
    let mut bytes = Vec::new();
    while let [first, rest @ ..] = field {
        let byte;
        (byte, field) =
            escape::byte(rest, 8, 3).filter(|_| *first == b'\\').unwrap_or((*first, rest));
        bytes.push(byte);
    }
    OsString::from_vec(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_names_unescaped() {
        let mount = Mount::parse(br"example.com:/a\134b /mnt/my\040disk7 nfs4 rw 0 0").unwrap();
        assert_eq!([&mount.source, &mount.target], [r"example.com:/a\b", "/mnt/my disk7"]);
        assert!(mount.is_remote() && !mount.is_dummy() && Mount::parse(b"").is_none());
    }
}
