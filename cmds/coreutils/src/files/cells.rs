//! Sizes and times, as `ls`, `du` and `stat` write them.

use std::ffi::OsStr;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_common::time::{self, Moment};
use agentbox_tool::options::choose;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Error, Result};
use rustix::fs::{AtFlags, FileType, Stat, StatxFlags, statx};

use crate::{args, calendar};

/// How a size is shown.
#[derive(Clone)]
pub enum Scale {
    /// With a unit that suits it, each of which is this many times the one before.
    Human(u64),
    /// As a number of blocks of this size, followed by this text.
    Blocks(u64, String),
}

impl Scale {
    /// Blocks of this many bytes, with no unit.
    pub const fn plain(bytes: u64) -> Self {
        Self::Blocks(bytes, String::new())
    }

    /// A block size. A unit with no number before it is printed after each size.
    pub fn parse(given: &OsStr) -> Result<Self> {
        let text = given.to_str().unwrap_or_default();
        let text = text.strip_prefix('\'').unwrap_or(text);
        let scale = match text {
            "" => None,
            "si" => Some(Self::Human(1000)),
            _ if "human-readable".starts_with(text) => Some(Self::Human(1024)),
            _ if text.starts_with(|c: char| c.is_ascii_digit()) => {
                size::parse(text).filter(|&bytes| bytes > 0).map(Self::plain)
            }
            _ => {
                let unit = text.to_ascii_uppercase().replace("IB", "iB").replace("KB", "kB");
                size::parse(&format!("1{text}")).map(|bytes| Self::Blocks(bytes, unit))
            }
        };
        scale.ok_or_else(|| {
            Error::new(format!("invalid --block-size argument {}", shell_quote(given)))
        })
    }

    /// The scale that the command's own variable, or one of the general ones, asks for.
    pub fn from_environment(own: &str) -> Self {
        let given = [own, "BLOCK_SIZE", "BLOCKSIZE"].into_iter().find_map(std::env::var_os);
        let usual = || Self::plain(if args::is_posixly_correct() { 512 } else { 1024 });
        given.and_then(|text| Self::parse(&text).ok()).unwrap_or_else(usual)
    }
}

/// One of a file's times.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clock {
    #[default]
    Modified,
    Accessed,
    Changed,
    Born,
}

impl Clock {
    pub fn parse(word: &OsStr) -> Result<Self> {
        use Clock::*;
        let clocks = [
            ("atime", Accessed),
            ("access", Accessed),
            ("use", Accessed),
            ("ctime", Changed),
            ("status", Changed),
            ("birth", Born),
            ("creation", Born),
            ("mtime", Modified),
            ("modification", Modified),
        ];
        choose("--time", word, &clocks)
    }

    /// The time of a file whose `status` was had by this name. Not every file has one of birth.
    pub fn read(
        self,
        status: &Stat,
        dir: BorrowedFd,
        name: &[u8],
        flags: AtFlags,
    ) -> Option<Moment> {
        Some(match self {
            Self::Modified => (status.st_mtime as _, status.st_mtime_nsec as _),
            Self::Accessed => (status.st_atime as _, status.st_atime_nsec as _),
            Self::Changed => (status.st_ctime as _, status.st_ctime_nsec as _),
            Self::Born => {
                let found = statx(dir, name, flags, StatxFlags::BTIME).ok();
                let birth =
                    found.filter(|it| it.stx_mask & StatxFlags::BTIME.bits() != 0)?.stx_btime;
                (birth.tv_sec, birth.tv_nsec.into())
            }
        })
    }
}

/// The formats of times: for most, and for those of the last six months.
pub struct TimeStyle([Vec<u8>; 2]);

impl Default for TimeStyle {
    fn default() -> Self {
        Self(["%b %e  %Y".into(), "%b %e %H:%M".into()])
    }
}

pub const FULL_ISO: &str = "%Y-%m-%d %H:%M:%S.%N %z";
pub const LONG_ISO: &str = "%Y-%m-%d %H:%M";

impl TimeStyle {
    pub fn uniform(format: &[u8]) -> Self {
        Self([format.into(), format.into()])
    }

    /// A style as `ls` takes it.
    pub fn parse(name: &OsStr) -> Result<Self> {
        if let Some(formats) = name.as_bytes().strip_prefix(b"+") {
            return match *formats.split(|&byte| byte == b'\n').collect::<Vec<_>>() {
                [format] => Ok(Self::uniform(format)),
                [old, recent] => Ok(Self([old.into(), recent.into()])),
                _ => Err(Error::new(format!("invalid time style format {}", shell_quote(name)))),
            };
        }
        if let Some(name) = name.as_bytes().strip_prefix(b"posix-") {
            let locale = ["LC_ALL", "LC_TIME", "LANG"]
                .iter()
                .filter_map(std::env::var_os)
                .find(|it| !it.is_empty());
            let is_posix = locale.is_none_or(|locale| locale == "C" || locale == "POSIX");
            let name = OsStr::from_bytes(name);
            return if is_posix || name.as_bytes().starts_with(b"posix-") {
                Ok(Self::default())
            } else {
                Self::parse(name)
            };
        }
        let styles = [
            ("full-iso", Some([FULL_ISO; 2])),
            ("long-iso", Some([LONG_ISO; 2])),
            ("iso", Some(["%Y-%m-%d ", "%m-%d %H:%M"])),
            ("locale", None),
        ];
        let formats = choose("time style", name, &styles)?;
        Ok(formats.map_or_else(Self::default, |formats| Self(formats.map(Vec::from))))
    }

    /// The time in the local zone, or in seconds if its year cannot be held.
    pub fn show(&self, moment: Moment) -> Vec<u8> {
        const HALF_YEAR: i64 = 31_556_952 / 2;
        let now = time::now();
        let is_recent = ((now.0 - HALF_YEAR, now.1)..=now).contains(&moment);
        calendar::format(&self.0[usize::from(is_recent)], moment)
            .unwrap_or_else(|| moment.0.to_string().into())
    }
}

/// What kind of file it is, in words.
pub fn kind(mode: u32, size: u64) -> &'static str {
    match FileType::from_raw_mode(mode) {
        FileType::RegularFile if size == 0 => "regular empty file",
        FileType::RegularFile => "regular file",
        FileType::Directory => "directory",
        FileType::Symlink => "symbolic link",
        FileType::Fifo => "fifo",
        FileType::Socket => "socket",
        FileType::CharacterDevice => "character special file",
        FileType::BlockDevice => "block special file",
        FileType::Unknown => "weird file",
    }
}

/// A size, rounded up.
pub fn size(bytes: u64, scale: &Scale) -> String {
    let base = match scale {
        Scale::Blocks(size, unit) => return format!("{}{unit}", bytes.div_ceil(*size)),
        Scale::Human(base) if bytes < *base => return bytes.to_string(),
        Scale::Human(base) => u128::from(*base),
    };
    let (bytes, mut unit) = (u128::from(bytes), base);
    let mut letters = if base == 1000 { "kMGTPE" } else { "KMGTPE" };
    while bytes.div_ceil(unit) >= base {
        (unit, letters) = (unit * base, &letters[1..]);
    }
    match (bytes * 10).div_ceil(unit) {
        tenths @ ..100 => format!("{}.{}{}", tenths / 10, tenths % 10, &letters[..1]),
        _ => format!("{}{}", bytes.div_ceil(unit), &letters[..1]),
    }
}
