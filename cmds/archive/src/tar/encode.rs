//! Writing the headers of a member, in each of the formats.

use std::ops::Range;

use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::{Error, Result};
use bstr::ByteSlice;

use super::header::*;
use super::names::without_trailing_slashes;
use super::{acl, sparse};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Gnu,
    /// It differs only in ending every name with a NUL.
    OldGnu,
    Pax,
    Ustar,
    V7,
}

impl Format {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"gnu" => Self::Gnu,
            b"oldgnu" => Self::OldGnu,
            b"pax" | b"posix" => Self::Pax,
            b"ustar" => Self::Ustar,
            b"v7" => Self::V7,
            _ => return None,
        })
    }

    fn is_gnu(self) -> bool {
        matches!(self, Self::Gnu | Self::OldGnu)
    }

    /// The longest name that a header itself holds.
    fn room(self) -> usize {
        NAME.len() - usize::from(matches!(self, Self::OldGnu | Self::V7))
    }
}

/// What `--pax-option` says.
#[derive(Default)]
pub struct PaxOptions {
    pub is_given: bool,
    deleted: Vec<Pattern>,
    /// The names and the times of a member's extended header, and of the global one.
    names: [Option<Vec<u8>>; 2],
    times: [Option<i64>; 2],
    /// The records for every extended header that is written, and those for a global one.
    records: [Vec<(Vec<u8>, Vec<u8>)>; 2],
}

impl PaxOptions {
    /// Dates the extended headers of members, unless an option has.
    pub fn default_to(&mut self, time: Option<Time>) {
        self.times[0] = self.times[0].or(time.map(|time| time.0));
    }

    pub fn add(&mut self, text: &[u8]) -> Result<()> {
        self.is_given = true;
        for option in text.split_str(",").map(<[u8]>::trim_ascii_start) {
            let bad = || Error::usage(format!("Malformed pax option: {}", option.as_bstr()));
            let (key, value) = option.split_once_str("=").ok_or_else(bad)?;
            let value = match value {
                [b'{', date @ .., b'}'] => {
                    super::values::date(crate::as_path(date).as_os_str())?.0.to_string().into()
                }
                _ => value.to_vec(),
            };
            let is_global = usize::from(key.starts_with(b"glob"));
            match key {
                b"delete" => self.deleted.push(Pattern::new(&value, GlobOptions::default())),
                b"exthdr.name" | b"globexthdr.name" => self.names[is_global] = Some(value),
                b"exthdr.mtime" | b"globexthdr.mtime" => {
                    self.times[is_global] = Some(value.to_str_lossy().parse().map_err(|_| bad())?)
                }
                [key @ .., b':'] => self.records[0].push((key.to_vec(), value)),
                _ => self.records[1].push((key.to_vec(), value)),
            }
        }
        Ok(())
    }
}

fn push_record(records: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    let rest = key.len() + value.len() + 3;
    // The length counts its own digits.
    let length = rest + (rest + rest.to_string().len()).to_string().len();
    records.extend([format!("{length} ").as_bytes(), key, b"=", value, b"\n"].concat());
}

pub fn fits(field: &Range<usize>, value: i64) -> bool {
    (0..1 << (3 * (field.len() - 1))).contains(&value)
}

/// In octal, or where that has no room, in base 256.
pub fn put_number(block: &mut Block, field: Range<usize>, value: i64) {
    let (is_octal, width) = (fits(&field, value), field.len() - 1);
    let field = &mut block[field];
    if is_octal {
        for (place, digit) in field[..width].iter_mut().rev().enumerate() {
            *digit = b'0' + (value >> (3 * place) & 7) as u8;
        }
    } else {
        field.copy_from_slice(&i128::from(value).to_be_bytes()[15 - width..]);
        field[0] |= 0x80;
    }
}

fn put_text(block: &mut Block, field: Range<usize>, text: &[u8]) {
    block[field].iter_mut().zip(text).for_each(|(slot, &byte)| *slot = byte);
}

fn sealed(mut block: Block) -> Block {
    let sum = format!("{:06o}\0 ", checksum(&block, i64::from));
    put_text(&mut block, CHECKSUM, sum.as_bytes());
    block
}

/// A name made from a template in which `%d` is another's directory and `%f` its last part.
fn derived_name(template: &[u8], name: &[u8]) -> Vec<u8> {
    let name = without_trailing_slashes(name);
    let (directory, file) = name.rsplit_once_str("/").unwrap_or((b".", name));
    let (mut out, mut bytes) = (Vec::new(), template.iter());
    while let Some(&byte) = bytes.next() {
        match (byte == b'%').then(|| bytes.next()).flatten() {
            Some(b'd') => out.extend(directory),
            Some(b'f') => out.extend(file),
            Some(b'p') => out.extend(std::process::id().to_string().bytes()),
            Some(b'n') => out.push(b'1'),
            Some(other) if *other != b'%' => out.extend([byte, *other]),
            _ => out.push(byte),
        }
    }
    out
}

pub struct Encoder<'a> {
    pub format: Format,
    pub pax: &'a PaxOptions,
}

impl Encoder<'_> {
    /// What comes before the first member.
    pub fn opening(&self, label: Option<&[u8]>) -> Vec<u8> {
        let (mut out, mut records, now) = (Vec::new(), Vec::new(), agentbox_common::time::now().0);
        self.pax.records[1].iter().rev().for_each(|it| push_record(&mut records, &it.0, &it.1));
        match label {
            Some(label) if self.format == Format::Pax => {
                push_record(&mut records, b"GNU.volume.label", label)
            }
            Some(label) => {
                let mut block = [0; BLOCK];
                put_text(&mut block, NAME, label);
                put_number(&mut block, TIME, now);
                block[KIND] = Kind::LABEL.0;
                out.extend(sealed(block));
            }
            None => {}
        }
        if !records.is_empty() {
            self.pax.records[0].iter().rev().for_each(|it| push_record(&mut records, &it.0, &it.1));
            let template = self.pax.names[1].as_deref().unwrap_or(b"/tmp/GlobalHead.%n");
            let (name, time) = (derived_name(template, b""), self.pax.times[1].unwrap_or(now));
            self.extension(
                Header { name, modified: (time, 0), ..Header::of(Kind::GLOBAL_PAX) },
                &records,
                &mut out,
            );
        }
        out
    }

    /// The blocks before a member's data, or why the format cannot hold it.
    pub fn member(&self, header: &Header) -> Result<Vec<u8>, String> {
        let (mut out, mut header, room) = (Vec::new(), header.clone(), self.format.room());
        let mut prefix = Vec::new();
        let mut map = Vec::new();
        match self.format {
            Format::Gnu | Format::OldGnu => {
                let root = if header.owners.iter().all(Vec::is_empty) { "" } else { "root" };
                for (kind, text) in
                    [(Kind::LONG_LINK, &header.link), (Kind::LONG_NAME, &header.name)]
                {
                    if text.len() > if kind == Kind::LONG_NAME { room } else { LINK.len() } {
                        let (name, owners) = (b"././@LongLink".into(), [root.into(), root.into()]);
                        let long = Header { name, owners, ..Header::of(kind) };
                        self.extension(long, &[text, &b"\0"[..]].concat(), &mut out);
                    }
                }
            }
            Format::Pax => map = self.extend(&mut header, &mut out),
            _ if header.link.len() > room => return Err("link name is too long".into()),
            _ if header.numbers().iter().any(|(_, field, value)| !fits(field, *value)) => {
                return Err("its size, time or owner is out of the format's range".into());
            }
            Format::V7 if header.is_device() || header.kind == Kind::FIFO => {
                return Err("unknown file type".into());
            }
            _ if header.name.len() <= room => {}
            Format::V7 => return Err("file name is too long (max 99)".into()),
            Format::Ustar => {
                let start = &header.name[..(PREFIX.len() + 1).min(header.name.len() - 1)];
                let slash = start
                    .rfind_byte(b'/')
                    .filter(|&at| at > 0 && header.name.len() - at <= room + 1);
                let slash = slash.ok_or("file name is too long (cannot be split)")?;
                prefix = header.name.drain(..=slash).take(slash).collect();
            }
        }
        let mut block = self.block(&header);
        put_text(&mut block, PREFIX, &prefix);
        if !self.format.is_gnu() {
            put_number(&mut block, MAJOR, header.device.0.into());
            put_number(&mut block, MINOR, header.device.1.into());
        } else if let Some(pieces) = &header.pieces {
            map = sparse::put_gnu_map(&mut block, pieces, header.size);
        }
        out.extend(sealed(block).iter().chain(&map));
        Ok(out)
    }

    /// Moves what a plain header cannot hold to a pax header, and returns a sparse file's map.
    fn extend(&self, header: &mut Header, out: &mut Vec<u8>) -> Vec<u8> {
        let (mut records, mut map) = (Vec::new(), Vec::new());
        let mut record = |key: &[u8], value: &[u8]| {
            let is_given = self.pax.records[0].iter().any(|(given, _)| given == key);
            if !is_given && !self.pax.deleted.iter().any(|pattern| pattern.matches(key)) {
                push_record(&mut records, key, value);
            }
        };
        let template = self.pax.names[0].as_deref().unwrap_or(b"%d/PaxHeaders/%f");
        let name = derived_name(template, &header.name);
        if let Some(pieces) = header.pieces.take() {
            record(b"GNU.sparse.major", b"1");
            record(b"GNU.sparse.minor", b"0");
            record(b"GNU.sparse.name", &header.name);
            record(b"GNU.sparse.realsize", header.size.to_string().as_bytes());
            map = sparse::pax_map(&pieces);
            header.size = map.len() as u64 + sparse::stored_size(&pieces);
            header.name = derived_name(b"%d/GNUSparseFile.0/%f", &header.name);
            header.name.truncate(NAME.len());
        } else {
            if header.link.len() > LINK.len() {
                record(b"linkpath", &header.link);
            }
            if header.name.len() > NAME.len() || !header.name.is_ascii() {
                record(b"path", &header.name);
            }
        }
        for (key, field, value) in header.numbers() {
            match key {
                "mtime" if header.modified.1 != 0 => {
                    record(b"mtime", show_time(header.modified).as_bytes())
                }
                _ if !fits(&field, value) => record(key.as_bytes(), value.to_string().as_bytes()),
                _ => {}
            }
        }
        for (key, name) in [b"uname", b"gname"].iter().zip(&header.owners) {
            if name.len() >= USER.len() || !name.is_ascii() {
                record(*key, name);
            }
        }
        for (key, time) in [b"atime", b"ctime"].iter().zip(header.other_times.into_iter().flatten())
        {
            record(*key, show_time(time).as_bytes());
        }
        for (key, text) in acl::KEYS.iter().zip(&header.acls) {
            text.iter().for_each(|text| record(key, text));
        }
        for (name, value) in &header.xattrs {
            record(&[XATTR, &name.replace("%", "%25").replace("=", "%3D")].concat(), value);
        }
        if !records.is_empty() {
            self.pax.records[0].iter().rev().for_each(|it| push_record(&mut records, &it.0, &it.1));
            let modified = (self.pax.times[0].unwrap_or(header.modified.0), 0);
            self.extension(Header { name, modified, ..Header::of(Kind::PAX) }, &records, out);
        }
        map
    }

    fn extension(&self, header: Header, content: &[u8], out: &mut Vec<u8>) {
        out.extend(sealed(self.block(&Header {
            size: content.len() as u64,
            mode: 0o644,
            ..header
        })));
        out.extend(content);
        out.resize(out.len().next_multiple_of(BLOCK), 0);
    }

    fn block(&self, header: &Header) -> Block {
        let mut block = [0; BLOCK];
        put_text(&mut block, 0..self.format.room(), &header.name);
        put_text(&mut block, LINK, &header.link);
        put_number(&mut block, MODE, header.mode.into());
        for (_, field, value) in header.numbers() {
            let is_held = self.format.is_gnu() || fits(&field, value);
            put_number(&mut block, field, if is_held { value } else { 0 });
        }
        if header.is_device() {
            put_number(&mut block, MAJOR, header.device.0.into());
            put_number(&mut block, MINOR, header.device.1.into());
        }
        if self.format != Format::V7 || header.kind != Kind::FILE {
            block[KIND] = header.kind.0;
        }
        if self.format != Format::V7 {
            put_text(
                &mut block,
                MAGIC,
                if self.format.is_gnu() { b"ustar  \0" } else { b"ustar\x0000" },
            );
            put_text(&mut block, USER.start..USER.end - 1, &header.owners[0]);
            put_text(&mut block, GROUP.start..GROUP.end - 1, &header.owners[1]);
        }
        block
    }
}
