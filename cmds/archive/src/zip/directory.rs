//! Reading a zip archive: its central directory, and the content of its members.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Take};
use std::os::unix::fs::FileExt;

use agentbox_common::time::Zone;
use agentbox_sys::time::Tm;
use bstr::ByteSlice;
use flate2::Crc;

use crate::{BUFFER, invalid};

pub const LOCAL: &[u8] = b"PK\x03\x04";
pub const CENTRAL: &[u8] = b"PK\x01\x02";
pub const END: &[u8] = b"PK\x05\x06";
pub const END_64: &[u8] = b"PK\x06\x06";
pub const LOCATOR_64: &[u8] = b"PK\x06\x07";

pub const STORED: u16 = 0;
pub const DEFLATED: u16 = 8;
pub const BZIP2: u16 = 12;

pub const ENCRYPTED: u16 = 1;
pub const HAS_DESCRIPTOR: u16 = 8;
pub const UTF8_NAME: u16 = 1 << 11;

pub const ZIP64_FIELD: u64 = 1;
pub const TIME_FIELD: u64 = 0x5455;
pub const OWNER_FIELD: u64 = 0x7875;
const UNICODE_NAME_FIELD: u64 = 0x7075;
/// A size or offset of this value is really in the zip64 field.
pub const OVERFLOWED: u64 = u32::MAX as u64;
pub const UNIX: u16 = 3;

const LOCAL_SIZE: u64 = 30;

#[derive(Clone, Default)]
pub struct Entry {
    pub name: Vec<u8>,
    /// The system in the high byte, and the version of the format in the low.
    pub made_by: u16,
    pub flags: u16,
    pub method: u16,
    pub dos_time: u32,
    pub crc: u32,
    pub packed: u64,
    pub size: u64,
    pub is_text: bool,
    pub attributes: u32,
    /// Where its local header is.
    pub offset: u64,
    /// The extra fields, apart from zip64's.
    pub extra: Vec<u8>,
    pub comment: Vec<u8>,
}

/// Takes little-endian numbers and strings off the front of a slice.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    fn number(&mut self, size: u64) -> Option<u64> {
        Some(self.bytes(size)?.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    fn numbers<const N: usize>(&mut self, sizes: [u64; N]) -> Option<[u64; N]> {
        let mut values = [0; N];
        for (value, size) in values.iter_mut().zip(sizes) {
            *value = self.number(size)?;
        }
        Some(values)
    }

    /// The tag and the content of each extra field.
    fn tagged(mut self) -> impl Iterator<Item = (u64, Self)> {
        std::iter::from_fn(move || {
            let [tag, length] = self.numbers([2, 2])?;
            Some((tag, Self(self.bytes(length)?)))
        })
    }
}

/// Appends little-endian numbers, each given with its size.
pub fn put(bytes: &mut Vec<u8>, numbers: &[(u64, usize)]) {
    numbers.iter().for_each(|(value, size)| bytes.extend(&value.to_le_bytes()[..*size]));
}

impl Entry {
    fn parse(fields: &mut Fields) -> Option<Self> {
        fields.bytes(4).filter(|&signature| signature == CENTRAL)?;
        let [made_by, _, flags, method, dos_time, crc, mut packed, mut size] =
            fields.numbers([2, 2, 2, 2, 4, 4, 4, 4])?;
        let [name, extra, comment, _, internal, attributes, mut offset] =
            fields.numbers([2, 2, 2, 2, 2, 4, 4])?;
        let (name, all_extra, comment) =
            (fields.bytes(name)?, fields.bytes(extra)?, fields.bytes(comment)?);
        let mut extra = Vec::new();
        for (tag, mut content) in Fields(all_extra).tagged() {
            if tag == ZIP64_FIELD {
                for value in [&mut size, &mut packed, &mut offset]
                    .into_iter()
                    .filter(|value| **value == OVERFLOWED)
                {
                    *value = content.number(8)?;
                }
            } else {
                put(&mut extra, &[(tag, 2), (content.0.len() as u64, 2)]);
                extra.extend(content.0);
            }
        }
        let [made_by, flags, method] = [made_by, flags, method].map(|value| value as u16);
        let [dos_time, crc, attributes] = [dos_time, crc, attributes].map(|value| value as u32);
        let (name, comment, is_text) = (name.to_vec(), comment.to_vec(), internal & 1 == 1);
        Some(Self {
            name,
            made_by,
            flags,
            method,
            dos_time,
            crc,
            packed,
            size,
            is_text,
            attributes,
            offset,
            extra,
            comment,
        })
    }

    pub fn is_directory(&self) -> bool {
        self.name.ends_with(b"/")
    }

    /// The mode with the file's type, if a Unix system recorded one.
    pub fn mode(&self) -> Option<u32> {
        Some(self.attributes >> 16).filter(|&mode| mode != 0 && self.made_by >> 8 == UNIX)
    }

    fn field(&self, wanted: u64) -> Option<Fields<'_>> {
        Fields(&self.extra).tagged().find(|(tag, _)| *tag == wanted).map(|(_, field)| field)
    }

    pub fn owner(&self) -> Option<(u32, u32)> {
        let mut field = self.field(OWNER_FIELD)?;
        field.bytes(1)?;
        let mut id = || field.number(1).and_then(|size| field.number(size)?.try_into().ok());
        id().zip(id())
    }

    /// The name in UTF-8, if an extra field has that for the name as it now is.
    pub fn unicode_name(&self) -> Option<Vec<u8>> {
        let (mut field, mut crc) = (self.field(UNICODE_NAME_FIELD)?, Crc::new());
        crc.update(&self.name);
        (field.numbers([1, 4])? == [1, crc.sum().into()] && !field.0.is_empty())
            .then(|| field.0.to_vec())
    }

    pub fn modified(&self) -> i64 {
        let exact = self.field(TIME_FIELD).and_then(|mut field| field.numbers([1, 4]));
        if let Some([_, seconds]) = exact.filter(|[flags, _]| flags & 1 == 1) {
            return seconds as i64;
        }
        let bits = |low: u32, count: u32| (self.dos_time >> low & ((1 << count) - 1)) as i32;
        let mut parts = Tm::default();
        (parts.tm_year, parts.tm_mon, parts.tm_mday) =
            (80 + bits(25, 7), bits(21, 4).max(1) - 1, bits(16, 5).max(1));
        (parts.tm_hour, parts.tm_min, parts.tm_sec) = (bits(11, 5), bits(5, 6), 2 * bits(0, 5));
        parts.tm_isdst = -1;
        Zone::Local.join(&mut parts)
    }
}

pub struct Archive {
    file: File,
    pub length: u64,
    /// The length of what precedes the members, such as a program that runs them.
    prefix: u64,
    pub entries: Vec<Entry>,
    pub comment: Vec<u8>,
}

impl Archive {
    /// `None` if the file does not end as a zip archive does.
    pub fn read(file: File) -> io::Result<Option<Self>> {
        let length = file.metadata()?.len();
        let tail_start = length.saturating_sub(u64::from(u16::MAX) + 128);
        let mut tail = vec![0; (length - tail_start) as usize];
        file.read_exact_at(&mut tail, tail_start)?;
        let Some((end, size, offset, comment)) =
            tail.rfind_iter(END).find_map(|at| read_end(&tail, at))
        else {
            return Ok(None);
        };
        let damaged = || invalid("the central directory is damaged");
        // Offsets are short by the length of anything that was put in front of the archive.
        let start = (tail_start + end as u64).checked_sub(size).ok_or_else(damaged)?;
        let shift = start.checked_sub(offset).ok_or_else(damaged)?;
        let mut records = vec![0; size as usize];
        file.read_exact_at(&mut records, start)?;
        let (mut fields, mut entries) = (Fields(&records), Vec::new());
        while !fields.0.is_empty() {
            let entry = Entry::parse(&mut fields).ok_or_else(damaged)?;
            entries.push(Entry { offset: entry.offset.saturating_add(shift), ..entry });
        }
        let mut spans: Vec<_> = entries
            .iter()
            .map(|entry| (entry.offset, entry.packed.saturating_add(LOCAL_SIZE)))
            .chain([(start, 0)])
            .collect();
        spans.sort_unstable();
        if spans.last() != Some(&(start, 0))
            || spans.windows(2).any(|pair| pair[1].0 - pair[0].0 < pair[0].1)
        {
            return Err(invalid("invalid zip file with overlapped components (possible zip bomb)"));
        }
        Ok(Some(Self { file, length, prefix: spans[0].0, entries, comment: comment.to_vec() }))
    }

    pub fn prefix(&self) -> io::Result<BufReader<Take<&File>>> {
        (&self.file).rewind().map(|()| BufReader::new((&self.file).take(self.prefix)))
    }

    /// A member's bytes as they are stored.
    pub fn raw(&self, entry: &Entry) -> io::Result<BufReader<Take<&File>>> {
        let mut header = [0; LOCAL_SIZE as usize];
        self.file.read_exact_at(&mut header, entry.offset)?;
        let lengths = Fields(&header[26..]).numbers([2, 2]).filter(|_| header.starts_with(LOCAL));
        let [name, extra] =
            lengths.ok_or_else(|| invalid("bad zipfile offset (local header sig)"))?;
        (&self.file).seek(SeekFrom::Start(entry.offset + LOCAL_SIZE + name + extra))?;
        Ok(BufReader::with_capacity(
            BUFFER.min(entry.packed as usize),
            (&self.file).take(entry.packed),
        ))
    }

    /// A member's content. Reading it fails at the end unless it has its stated size and CRC.
    pub fn content<'a>(&'a self, entry: &'a Entry) -> io::Result<BufReader<impl Read + 'a>> {
        let raw = self.raw(entry)?;
        let source: Box<dyn Read> = match entry.method {
            DEFLATED if entry.packed > 0 => Box::new(flate2::bufread::DeflateDecoder::new(raw)),
            BZIP2 => Box::new(bzip2::bufread::BzDecoder::new(raw)),
            _ => Box::new(raw),
        };
        let checked =
            Checked { source: source.take(entry.size), crc: Crc::new(), wanted: entry.crc };
        Ok(BufReader::with_capacity((entry.size as usize).clamp(1, BUFFER), checked))
    }
}

/// From the end record at `at`: where the central directory ends in `tail`, its size, its stated
/// offset, and the archive's comment.
fn read_end(tail: &[u8], at: usize) -> Option<(usize, u64, u64, &[u8])> {
    let mut fields = Fields(&tail[at + END.len()..]);
    let [_, size, offset, comment] = fields.numbers([8, 4, 4, 2])?;
    let comment = fields.bytes(comment)?;
    match at
        .checked_sub(76)
        .filter(|&at| tail[at..].starts_with(END_64) && tail[at + 56..].starts_with(LOCATOR_64))
    {
        Some(at) => Fields(&tail[at + 40..])
            .numbers([8, 8])
            .map(|[size, offset]| (at, size, offset, comment)),
        None => Some((at, size, offset, comment)),
    }
}

struct Checked<R> {
    source: Take<R>,
    crc: Crc,
    wanted: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let undecodable = |error: io::Error| match error.raw_os_error() {
            Some(_) => error,
            None => invalid("\n  error:  invalid compressed data to inflate"),
        };
        let count = self.source.read(buffer).map_err(undecodable)?;
        self.crc.update(&buffer[..count]);
        if count == 0 && (self.crc.sum() != self.wanted || self.source.limit() > 0) {
            return Err(invalid(format!(
                " bad CRC {:08x}  (should be {:08x})",
                self.crc.sum(),
                self.wanted
            )));
        }
        Ok(count)
    }
}
