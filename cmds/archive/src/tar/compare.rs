//! `tar -d`: how a member differs from the file of its name.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::header::{Header, Kind};
use super::reader::Reader;
use super::report::escaped;
use crate::Fault;

/// Takes the bytes that a file should hold next.
struct Checker {
    file: File,
    held: Vec<u8>,
    differs: bool,
}

impl Write for Checker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.differs {
            self.held.clear();
            (&self.file).take(bytes.len() as u64).read_to_end(&mut self.held)?;
            self.differs = self.held != bytes;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `original` is where a hard link leads. [`Fault::Write`] stands for trouble with the file.
pub fn differences(
    reader: &mut Reader<impl Read>,
    header: &Header,
    (path, stat): (&Path, &Metadata),
    original: &Path,
) -> Result<Vec<String>, Fault> {
    let mut found = Vec::new();
    let mut check = |differs: bool, what: &str| {
        found.extend(differs.then(|| what.to_owned()));
        !differs
    };
    let kind = match header.kind {
        Kind::HARD_LINK => stat.mode() & libc::S_IFMT,
        Kind::DIRECTORY => libc::S_IFDIR,
        Kind::SYMLINK => libc::S_IFLNK,
        Kind::FIFO => libc::S_IFIFO,
        Kind::CHARACTER_DEVICE => libc::S_IFCHR,
        Kind::BLOCK_DEVICE => libc::S_IFBLK,
        _ => libc::S_IFREG,
    };
    if header.kind == Kind::SYMLINK {
        let target = path.read_link().map_err(Fault::Write)?;
        check(target.as_os_str().as_bytes() != header.link, "Symlink differs");
    } else if header.kind == Kind::HARD_LINK {
        let is_same = match original.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            other => other
                .map(|it| (it.dev(), it.ino()) == (stat.dev(), stat.ino()))
                .map_err(Fault::Write)?,
        };
        check(!is_same, &format!("Not linked to {}", escaped(&header.link)));
    } else if check(stat.mode() & libc::S_IFMT != kind, "File type differs") {
        let device = (libc::major(stat.rdev()), libc::minor(stat.rdev()));
        check(header.is_device() && device != header.device, "Device number differs");
        check(stat.mode() & 0o7777 != header.mode, "Mode differs");
        if kind == libc::S_IFREG {
            check(stat.uid() != header.ids[0], "Uid differs");
            check(stat.gid() != header.ids[1], "Gid differs");
            let fraction = if header.modified.1 == 0 { 0 } else { stat.mtime_nsec() as u32 };
            check((stat.mtime(), fraction) != header.modified, "Mod time differs");
            if check(stat.len() != header.size, "Size differs") {
                let file = File::open(path).map_err(Fault::Write)?;
                let mut checker = Checker { file, held: Vec::new(), differs: false };
                reader.copy_content(header, &mut checker)?;
                check(checker.differs, "Contents differ");
            }
        }
    }
    Ok(found)
}
