//! Writing a zip archive from start to end, with no seeking.

use std::io::{self, BufRead, BufReader, Read, Write};

use agentbox_common::time::Zone;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc, CrcReader};

use super::directory::*;
use crate::{BUFFER, Counted, Fault, copy};

/// A file up to this size is compressed in memory, and stored if that gains nothing. The sizes of
/// a larger one follow its data.
const LARGEST_HELD: u64 = 16 << 20;
/// A file of this size might pass 4 GiB once it is compressed.
const NEEDS_ZIP64: u64 = 0xf000_0000;

pub struct Writer<W> {
    out: Counted<W>,
    entries: Vec<Entry>,
}

/// DOS counts pairs of seconds, from 1980.
pub fn dos_time(seconds: i64) -> u32 {
    let Some(time) = Zone::Local
        .split(seconds.saturating_add(1) & !1)
        .filter(|it| (80..208).contains(&it.tm_year))
    else {
        return 1 << 21 | 1 << 16;
    };
    let date = (time.tm_year - 80) << 9 | (time.tm_mon + 1) << 5 | time.tm_mday;
    (date as u32) << 16 | (time.tm_hour << 11 | time.tm_min << 5 | (time.tm_sec / 2)) as u32
}

impl Entry {
    /// Without an owner, it gets no extra fields.
    pub fn new(name: Vec<u8>, mode: u32, modified: i64, owner: Option<[u32; 2]>) -> Self {
        const DOS_DIRECTORY: u32 = 0x10;
        const DOS_READ_ONLY: u32 = 1;
        let mut extra = Vec::new();
        if let Some([user, group]) = owner {
            if let Ok(seconds) = u32::try_from(modified) {
                put(&mut extra, &[(TIME_FIELD, 2), (5, 2), (1, 1), (seconds.into(), 4)]);
            }
            put(&mut extra, &[(OWNER_FIELD, 2), (11, 2), (1, 1)]);
            put(&mut extra, &[(4, 1), (user.into(), 4), (4, 1), (group.into(), 4)]);
        }
        let dos_time = dos_time(modified);
        let flags = if !name.is_ascii() && str::from_utf8(&name).is_ok() { UTF8_NAME } else { 0 };
        let attributes = mode << 16
            | if name.ends_with(b"/") { DOS_DIRECTORY } else { 0 }
            | if mode & 0o200 == 0 { DOS_READ_ONLY } else { 0 };
        Self {
            name,
            made_by: UNIX << 8 | 30,
            flags,
            dos_time,
            attributes,
            extra,
            ..Self::default()
        }
    }

    /// What the local and central headers share, and the extra fields. `wide` goes in zip64's.
    fn common(&self, wide: &[u64]) -> (Vec<u8>, Vec<u8>) {
        let (mut bytes, mut extra) = (Vec::new(), Vec::new());
        if !wide.is_empty() {
            put(&mut extra, &[(ZIP64_FIELD, 2), (8 * wide.len() as u64, 2)]);
            wide.iter().for_each(|&value| put(&mut extra, &[(value, 8)]));
        }
        extra.extend(&self.extra);
        let version = if !wide.is_empty() {
            45
        } else if self.method == STORED {
            10
        } else {
            20
        };
        let [packed, size] =
            if wide.is_empty() { [self.packed, self.size] } else { [OVERFLOWED; 2] };
        put(
            &mut bytes,
            &[
                (version, 2),
                (self.flags.into(), 2),
                (self.method.into(), 2),
                (self.dos_time.into(), 4),
            ],
        );
        put(
            &mut bytes,
            &[
                (self.crc.into(), 4),
                (packed, 4),
                (size, 4),
                (self.name.len() as u64, 2),
                (extra.len() as u64, 2),
            ],
        );
        (bytes, extra)
    }
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        Self { out: Counted::new(out), entries: Vec::new() }
    }

    pub fn add_prefix(&mut self, bytes: &mut impl BufRead) -> Result<(), Fault> {
        copy(bytes, &mut self.out).map(drop)
    }

    /// Adds a file that is expected to have `size` bytes, and returns its finished entry.
    pub fn add(
        &mut self,
        mut entry: Entry,
        mut content: impl Read,
        size: u64,
        level: u32,
    ) -> Result<&Entry, Fault> {
        let mut held = Vec::with_capacity(size.min(LARGEST_HELD) as usize);
        content.by_ref().take(LARGEST_HELD).read_to_end(&mut held).map_err(Fault::Read)?;
        entry.is_text = !held.is_empty()
            && !held.iter().take(BUFFER).any(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31));
        if held.len() as u64 == LARGEST_HELD {
            self.stream(&mut entry, held.chain(content), size, level)?;
            self.entries.push(entry);
        } else {
            let mut crc = Crc::new();
            crc.update(&held);
            (entry.crc, entry.size) = (crc.sum(), held.len() as u64);
            if level > 0 && !held.is_empty() {
                let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(level));
                let packed = encoder
                    .write_all(&held)
                    .and_then(|()| encoder.finish())
                    .map_err(Fault::Write)?;
                if packed.len() < held.len() {
                    (entry.method, held) = (DEFLATED, packed);
                }
            }
            self.add_raw(Entry { packed: held.len() as u64, ..entry }, &mut &held[..])?;
        }
        Ok(&self.entries[self.entries.len() - 1])
    }

    /// Adds a member whose bytes are compressed already.
    pub fn add_raw(&mut self, mut entry: Entry, bytes: &mut impl BufRead) -> Result<(), Fault> {
        let is_wide = entry.size.max(entry.packed) >= OVERFLOWED;
        self.start(&mut entry, is_wide).map_err(Fault::Write)?;
        if copy(bytes, &mut self.out)? != entry.packed {
            return Err(Fault::Read(io::ErrorKind::UnexpectedEof.into()));
        }
        self.describe(&entry, is_wide).map_err(Fault::Write)?;
        self.entries.push(entry);
        Ok(())
    }

    fn stream(
        &mut self,
        entry: &mut Entry,
        content: impl Read,
        size: u64,
        level: u32,
    ) -> Result<(), Fault> {
        // A file that is shorter than what has been read of it has no size to go by.
        let is_wide = !(LARGEST_HELD..NEEDS_ZIP64).contains(&size);
        entry.flags |= HAS_DESCRIPTOR;
        entry.method = if level == 0 { STORED } else { DEFLATED };
        self.start(entry, is_wide).map_err(Fault::Write)?;
        let (start, mut reader) =
            (self.out.count, BufReader::with_capacity(BUFFER, CrcReader::new(content)));
        if level == 0 {
            entry.size = copy(&mut reader, &mut self.out)?;
        } else {
            let mut encoder = DeflateEncoder::new(&mut self.out, Compression::new(level));
            entry.size = copy(&mut reader, &mut encoder)?;
            encoder.finish().map_err(Fault::Write)?;
        }
        (entry.crc, entry.packed) = (reader.get_ref().crc().sum(), self.out.count - start);
        self.describe(entry, is_wide).map_err(Fault::Write)
    }

    fn start(&mut self, entry: &mut Entry, is_wide: bool) -> io::Result<()> {
        entry.offset = self.out.count;
        let (common, extra) = entry.common(&[entry.size, entry.packed][..2 * usize::from(is_wide)]);
        self.out.write_all(&[LOCAL, &common, &entry.name, &extra].concat())
    }

    fn describe(&mut self, entry: &Entry, is_wide: bool) -> io::Result<()> {
        let (mut bytes, width) = (b"PK\x07\x08".to_vec(), if is_wide { 8 } else { 4 });
        put(&mut bytes, &[(entry.crc.into(), 4), (entry.packed, width), (entry.size, width)]);
        if entry.flags & HAS_DESCRIPTOR == 0 { Ok(()) } else { self.out.write_all(&bytes) }
    }

    pub fn finish(mut self, comment: &[u8]) -> io::Result<()> {
        let start = self.out.count;
        for entry in &self.entries {
            let values = [entry.size, entry.packed, entry.offset];
            let is_wide = values.iter().any(|&value| value >= OVERFLOWED);
            let (common, extra) = entry.common(if is_wide { &values } else { &[] });
            let mut bytes = [CENTRAL, &entry.made_by.to_le_bytes(), &common].concat();
            put(
                &mut bytes,
                &[
                    (entry.comment.len() as u64, 2),
                    (0, 2),
                    (entry.is_text.into(), 2),
                    (entry.attributes.into(), 4),
                ],
            );
            put(&mut bytes, &[(if is_wide { OVERFLOWED } else { entry.offset }, 4)]);
            self.out.write_all(&[&bytes[..], &entry.name, &extra, &entry.comment].concat())?;
        }
        let (end, count, mut bytes) = (self.out.count, self.entries.len() as u64, Vec::new());
        let short_count = count.min(u16::MAX.into());
        if end >= OVERFLOWED || count >= u16::MAX.into() {
            bytes.extend(END_64);
            put(
                &mut bytes,
                &[
                    (44, 8),
                    (45, 2),
                    (45, 2),
                    (0, 8),
                    (count, 8),
                    (count, 8),
                    (end - start, 8),
                    (start, 8),
                ],
            );
            bytes.extend(LOCATOR_64);
            put(&mut bytes, &[(0, 4), (end, 8), (1, 4)]);
        }
        bytes.extend(END);
        put(
            &mut bytes,
            &[(0, 4), (short_count, 2), (short_count, 2), ((end - start).min(OVERFLOWED), 4)],
        );
        put(&mut bytes, &[(start.min(OVERFLOWED), 4), (comment.len() as u64, 2)]);
        self.out.write_all(&[&bytes, comment].concat())?;
        self.out.flush()
    }
}
