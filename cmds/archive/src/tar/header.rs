//! The headers of a tar archive: their layout, and reading them in every format.

use std::ops::Range;

use bstr::ByteSlice;

use super::acl::{self, Acls};
use super::sparse::Piece;
use super::xattrs::Xattr;

pub const BLOCK: usize = 512;
pub type Block = [u8; BLOCK];

pub const NAME: Range<usize> = 0..100;
pub const MODE: Range<usize> = 100..108;
pub const UID: Range<usize> = 108..116;
pub const GID: Range<usize> = 116..124;
pub const SIZE: Range<usize> = 124..136;
pub const TIME: Range<usize> = 136..148;
pub const CHECKSUM: Range<usize> = 148..156;
pub const KIND: usize = 156;
pub const LINK: Range<usize> = 157..257;
pub const MAGIC: Range<usize> = 257..265;
pub const USER: Range<usize> = 265..297;
pub const GROUP: Range<usize> = 297..329;
pub const MAJOR: Range<usize> = 329..337;
pub const MINOR: Range<usize> = 337..345;
pub const PREFIX: Range<usize> = 345..500;

/// What starts the key of an extended attribute in a pax header.
pub const XATTR: &[u8] = b"SCHILY.xattr.";

/// Seconds since the epoch, and nanoseconds past them.
pub type Time = (i64, u32);

/// The type flag of a header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kind(pub u8);

impl Kind {
    pub const FILE: Self = Self(b'0');
    pub const HARD_LINK: Self = Self(b'1');
    pub const SYMLINK: Self = Self(b'2');
    pub const CHARACTER_DEVICE: Self = Self(b'3');
    pub const BLOCK_DEVICE: Self = Self(b'4');
    pub const DIRECTORY: Self = Self(b'5');
    pub const FIFO: Self = Self(b'6');
    pub const SPARSE: Self = Self(b'S');
    pub const LABEL: Self = Self(b'V');
    pub const LONG_LINK: Self = Self(b'K');
    pub const LONG_NAME: Self = Self(b'L');
    pub const PAX: Self = Self(b'x');
    pub const GLOBAL_PAX: Self = Self(b'g');
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub name: Vec<u8>,
    pub link: Vec<u8>,
    pub kind: Kind,
    pub mode: u32,
    /// Of the user and the group.
    pub ids: [u32; 2],
    pub owners: [Vec<u8>; 2],
    /// With any holes.
    pub size: u64,
    /// Where a sparse file has its data.
    pub pieces: Option<Vec<Piece>>,
    pub modified: Time,
    /// Of the last access, and the last change of status.
    pub other_times: Option<[Time; 2]>,
    pub xattrs: Vec<Xattr>,
    pub acls: Acls,
    /// The archive's own name, if a pax header gave it.
    pub label: Option<Vec<u8>>,
    pub device: (u32, u32),
}

pub fn before_nul(field: &[u8]) -> Vec<u8> {
    field[..field.find_byte(0).unwrap_or(field.len())].to_vec()
}

/// A field in octal, or in base 256 after a high bit.
pub fn number(field: &[u8]) -> Option<i64> {
    match field {
        [first @ (0x80 | 0xff), rest @ ..] => {
            rest.iter().try_fold(-i64::from(*first == 0xff), |sum, &byte| {
                Some(sum.checked_mul(256)? | i64::from(byte))
            })
        }
        _ => match before_nul(field).trim_ascii() {
            [] => Some(0),
            digits => i64::from_str_radix(digits.to_str().ok()?, 8).ok(),
        },
    }
}

/// A time as a decimal number of seconds.
pub fn show_time((seconds, nanoseconds): Time) -> String {
    let total = i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds);
    let (sign, size) = (if total < 0 { "-" } else { "" }, total.abs());
    let text = format!("{sign}{}.{:09}", size / 1_000_000_000, size % 1_000_000_000);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

fn parse_time(text: &str) -> Option<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match (whole.parse::<i64>().ok()?, format!("{fraction:0<9.9}").parse().ok()?) {
        (seconds, part @ 1..) if whole.starts_with('-') => {
            Some((seconds.checked_sub(1)?, 1_000_000_000 - part))
        }
        time => Some(time),
    }
}

/// What pax headers say of a sparse file.
#[derive(Default)]
pub struct SparseRecords {
    pub name: Option<Vec<u8>>,
    pub size: Option<u64>,
    /// Offsets and lengths by turns.
    pub numbers: Vec<u64>,
    pub map_is_in_data: bool,
}

/// Some old programs summed the bytes as signed.
pub fn checksum(block: &Block, value: fn(u8) -> i64) -> i64 {
    block[..CHECKSUM.start]
        .iter()
        .chain(b"        ")
        .chain(&block[CHECKSUM.end..])
        .map(|&byte| value(byte))
        .sum()
}

impl Header {
    pub fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// The numbers that can outgrow their fields, each with its key in a pax header.
    pub fn numbers(&self) -> [(&'static str, Range<usize>, i64); 4] {
        [
            ("uid", UID, self.ids[0].into()),
            ("gid", GID, self.ids[1].into()),
            ("size", SIZE, self.size as i64),
            ("mtime", TIME, self.modified.0),
        ]
    }

    /// `None` if the block is not a header.
    pub fn parse(block: &Block) -> Option<Self> {
        let stated = number(&block[CHECKSUM])?;
        if stated != checksum(block, i64::from)
            && stated != checksum(block, |byte| i64::from(byte as i8))
        {
            return None;
        }
        let mut name = before_nul(&block[NAME]);
        if block[MAGIC].starts_with(b"ustar\0") && block[PREFIX.start] != 0 {
            name = [before_nul(&block[PREFIX]), name].join(&b'/');
        }
        let small = |field: Range<usize>| number(&block[field]).unwrap_or(0) as u32;
        Some(Self {
            name,
            link: before_nul(&block[LINK]),
            kind: if matches!(block[KIND], 0 | b'7') { Kind::FILE } else { Kind(block[KIND]) },
            mode: small(MODE) & 0o7777,
            ids: [small(UID), small(GID)],
            owners: [before_nul(&block[USER]), before_nul(&block[GROUP])],
            size: number(&block[SIZE])?.try_into().ok()?,
            modified: (number(&block[TIME])?, 0),
            device: (small(MAJOR), small(MINOR)),
            ..Self::default()
        })
    }

    /// Takes in the records of a pax header. `None` if they are malformed.
    pub fn extend(&mut self, mut records: &[u8], sparse: &mut SparseRecords) -> Option<()> {
        while !matches!(records, [] | [0, ..]) {
            let (length, _) = records.split_once_str(" ")?;
            let (record, rest) = records.split_at_checked(length.to_str().ok()?.parse().ok()?)?;
            let (key, value) =
                record.get(length.len() + 1..)?.strip_suffix(b"\n")?.split_once_str("=")?;
            let text = || value.to_str().ok();
            match key {
                b"path" => self.name = before_nul(value),
                b"GNU.sparse.name" => sparse.name = Some(before_nul(value)),
                b"linkpath" => self.link = before_nul(value),
                b"uname" => self.owners[0] = before_nul(value),
                b"gname" => self.owners[1] = before_nul(value),
                b"uid" => self.ids[0] = text()?.parse().ok()?,
                b"gid" => self.ids[1] = text()?.parse().ok()?,
                b"size" => self.size = text()?.parse::<i64>().ok()?.try_into().ok()?,
                b"mtime" => self.modified = parse_time(text()?)?,
                b"atime" | b"ctime" => {
                    let times = self.other_times.get_or_insert([self.modified; 2]);
                    times[usize::from(key == b"ctime")] =
                        text().and_then(parse_time).unwrap_or_default();
                }
                _ if acl::KEYS.contains(&key) => {
                    self.acls[usize::from(key == acl::KEYS[1])] = Some(value.to_vec())
                }
                b"GNU.volume.label" => self.label = Some(value.to_vec()),
                b"GNU.sparse.major" => sparse.map_is_in_data = value != b"0",
                b"GNU.sparse.size" | b"GNU.sparse.realsize" => {
                    sparse.size = Some(text()?.parse().ok()?)
                }
                b"GNU.sparse.map" | b"GNU.sparse.offset" | b"GNU.sparse.numbytes" => {
                    for number in text()?.split(',') {
                        sparse.numbers.push(number.parse().ok()?);
                    }
                }
                _ => self
                    .xattrs
                    .extend(key.strip_prefix(XATTR).map(|name| {
                        (name.replace("%3D", "=").replace("%25", "%"), value.to_vec())
                    })),
            }
            records = rest;
        }
        Some(())
    }

    pub fn is_device(&self) -> bool {
        matches!(self.kind, Kind::CHARACTER_DEVICE | Kind::BLOCK_DEVICE)
    }
}
