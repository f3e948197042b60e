//! One side of a comparison: a file, a directory, standard input, or nothing.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use agentbox_common::escape;
use agentbox_common::time::{self, Zone};
use agentbox_tool::input::Input;
use agentbox_tool::{Error, Result, locale};
use rustix::fs::{FileType, Stat};

use super::args::{Settings, Style};

pub struct Operand {
    pub path: PathBuf,
    /// `None` for a missing file that counts as empty.
    pub stat: Option<Stat>,
}

impl Operand {
    pub fn find(path: PathBuf, settings: &Settings) -> io::Result<Self> {
        let stat = if path.as_os_str() == "-" {
            rustix::fs::fstat(Input::stdin())
        } else if settings.args.no_dereference {
            rustix::fs::lstat(&path)
        } else {
            rustix::fs::stat(&path)
        };
        Ok(Self { path, stat: Some(stat?) })
    }

    pub fn name(&self) -> &[u8] {
        self.path.as_os_str().as_bytes()
    }

    pub fn is_stdin(&self) -> bool {
        self.name() == b"-"
    }

    pub fn kind(&self) -> Option<FileType> {
        self.stat.map(|stat| FileType::from_raw_mode(stat.st_mode))
    }

    pub fn is_directory(&self) -> bool {
        self.kind() == Some(FileType::Directory)
    }

    pub fn identity(&self) -> Option<(u64, u64)> {
        self.stat.map(|stat| (stat.st_dev, stat.st_ino))
    }

    pub fn description(&self) -> &'static str {
        match self.kind() {
            Some(FileType::RegularFile) if self.stat.is_some_and(|stat| stat.st_size == 0) => {
                "regular empty file"
            }
            Some(FileType::RegularFile) => "regular file",
            Some(FileType::Directory) => "directory",
            Some(FileType::Symlink) => "symbolic link",
            Some(FileType::Fifo) => "fifo",
            Some(FileType::Socket) => "socket",
            Some(FileType::CharacterDevice) => "character special file",
            Some(FileType::BlockDevice) => "block special file",
            _ => "weird file",
        }
    }

    pub fn failure(&self, error: io::Error) -> Error {
        Error::io(&self.path, &error)
    }

    pub fn open(&self) -> Result<Box<dyn Read>> {
        Ok(match self.stat {
            None => Box::new(io::empty()),
            Some(_) if self.is_stdin() => Box::new(Input::stdin()),
            Some(_) => Box::new(File::open(&self.path).map_err(|error| self.failure(error))?),
        })
    }

    /// The names in a directory, in no order.
    pub fn entries(&self) -> Result<Vec<std::ffi::OsString>> {
        if self.stat.is_none() {
            return Ok(Vec::new());
        }
        let names = fs::read_dir(&self.path)
            .and_then(|list| list.map(|entry| Ok(entry?.file_name())).collect());
        names.map_err(|error| self.failure(error))
    }

    /// The name as `patch` can read it back: in C's quotes if it has unusual bytes.
    pub fn quoted_name(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for &byte in self.name() {
            match byte {
                b'"' | b'\\' => text.extend([b'\\', byte]),
                _ if let Some(named) = escape::named(byte) => text.extend(named),
                ..32 | 128.. => text.extend(format!("\\{byte:03o}").bytes()),
                _ => text.push(byte),
            }
        }
        if text == self.name() && !text.contains(&b' ') {
            text
        } else {
            [b"\"", &text[..], b"\""].concat()
        }
    }

    /// The name and time that head a unified or context diff.
    pub fn header(&self, style: Style) -> Vec<u8> {
        let (seconds, fraction) = match self.stat {
            Some(_) if self.is_stdin() => time::now(),
            Some(stat) => (stat.st_mtime, stat.st_mtime_nsec as i64),
            None => (0, 0),
        };
        let format = match style == Style::Context && !locale::is_utf8() {
            true => "\t%a %b %e %T %Y".into(),
            false => format!("\t%Y-%m-%d %H:%M:%S.{fraction:09} %z"),
        };
        let time = Zone::Local.format(seconds, format.as_bytes());
        [self.quoted_name(), time.unwrap_or(format!("\t{seconds}.{fraction:09}").into())].concat()
    }
}
