//! The headers of a tar archive: written in GNU's format, and read in that, ustar, pax and v7.

use std::io::{self, Write};
use std::ops::Range;

use bstr::ByteSlice;

pub const BLOCK: usize = 512;
pub type Block = [u8; BLOCK];

const NAME: Range<usize> = 0..100;
const MODE: Range<usize> = 100..108;
const UID: Range<usize> = 108..116;
const GID: Range<usize> = 116..124;
const SIZE: Range<usize> = 124..136;
const TIME: Range<usize> = 136..148;
const CHECKSUM: Range<usize> = 148..156;
const KIND: usize = 156;
const LINK: Range<usize> = 157..257;
const MAGIC: Range<usize> = 257..265;
const USER: Range<usize> = 265..297;
const GROUP: Range<usize> = 297..329;
const MAJOR: Range<usize> = 329..337;
const MINOR: Range<usize> = 337..345;
const PREFIX: Range<usize> = 345..500;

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
    pub size: u64,
    pub modified: (i64, u32),
    pub device: (u32, u32),
}

pub fn before_nul(field: &[u8]) -> Vec<u8> {
    field[..field.find_byte(0).unwrap_or(field.len())].to_vec()
}

/// A field in octal, or in base 256 after a high bit.
fn number(field: &[u8]) -> Option<i64> {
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

fn put_number(field: &mut [u8], value: i64) {
    let width = field.len() - 1;
    if (0..1 << (3 * width)).contains(&value) {
        field[..width]
            .iter_mut()
            .rev()
            .enumerate()
            .for_each(|(place, digit)| *digit = b'0' + (value >> (3 * place) & 7) as u8);
    } else {
        field.copy_from_slice(&i128::from(value).to_be_bytes()[15 - width..]);
        field[0] |= 0x80;
    }
}

/// Some old programs summed the bytes as signed.
fn checksum(block: &Block, value: fn(u8) -> i64) -> i64 {
    block[..CHECKSUM.start]
        .iter()
        .chain(b"        ")
        .chain(&block[CHECKSUM.end..])
        .map(|&byte| value(byte))
        .sum()
}

impl Header {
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
        })
    }

    /// Takes in the records of a pax header. `None` if they are malformed.
    pub fn extend(&mut self, mut records: &[u8]) -> Option<()> {
        while !matches!(records, [] | [0, ..]) {
            let (length, _) = records.split_once_str(" ")?;
            let (record, rest) = records.split_at_checked(length.to_str().ok()?.parse().ok()?)?;
            let (key, value) =
                record.get(length.len() + 1..)?.strip_suffix(b"\n")?.split_once_str("=")?;
            let text = || value.to_str().ok();
            match key {
                b"path" | b"GNU.sparse.name" => self.name = before_nul(value),
                b"linkpath" => self.link = before_nul(value),
                b"uname" => self.owners[0] = value.to_vec(),
                b"gname" => self.owners[1] = value.to_vec(),
                b"uid" => self.ids[0] = text()?.parse().ok()?,
                b"gid" => self.ids[1] = text()?.parse().ok()?,
                b"size" => self.size = text()?.parse::<i64>().ok()?.try_into().ok()?,
                b"mtime" => {
                    let (seconds, fraction) = text()?.split_once('.').unwrap_or((text()?, ""));
                    self.modified =
                        (seconds.parse().ok()?, format!("{fraction:0<9.9}").parse().ok()?);
                }
                _ => {}
            }
            if key.starts_with(b"GNU.sparse.") {
                self.kind = Kind::SPARSE;
            }
            records = rest;
        }
        Some(())
    }

    /// Writes the header, after those that carry its long names.
    pub fn write(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        for (kind, text) in [(Kind::LONG_LINK, &self.link), (Kind::LONG_NAME, &self.name)] {
            if text.len() > NAME.len() {
                let (name, size) = (b"././@LongLink".into(), text.len() as u64 + 1);
                let root = if self.owners.iter().all(Vec::is_empty) { "" } else { "root" };
                let owners = [root.into(), root.into()];
                Self { name, kind, mode: 0o644, size, owners, ..Self::default() }.write(out)?;
                out.write_all(text)?;
                out.write_all(&[0; BLOCK][text.len() % BLOCK..])?;
            }
        }
        let mut block = [0; BLOCK];
        let [user, group] =
            self.owners.each_ref().map(|name| &name[..name.len().min(USER.len() - 1)]);
        for (field, text) in [
            (NAME, &*self.name),
            (LINK, &self.link),
            (MAGIC, b"ustar  "),
            (USER, user),
            (GROUP, group),
        ] {
            block[field].iter_mut().zip(text).for_each(|(slot, &byte)| *slot = byte);
        }
        for (field, value) in [(MODE, self.mode), (UID, self.ids[0]), (GID, self.ids[1])] {
            put_number(&mut block[field], value.into());
        }
        put_number(&mut block[SIZE], self.size as i64);
        put_number(&mut block[TIME], self.modified.0);
        if self.is_device() {
            put_number(&mut block[MAJOR], self.device.0.into());
            put_number(&mut block[MINOR], self.device.1.into());
        }
        block[KIND] = self.kind.0;
        let sum = format!("{:06o}\0 ", checksum(&block, i64::from));
        block[CHECKSUM].copy_from_slice(sum.as_bytes());
        out.write_all(&block)
    }

    pub fn is_device(&self) -> bool {
        matches!(self.kind, Kind::CHARACTER_DEVICE | Kind::BLOCK_DEVICE)
    }
}
