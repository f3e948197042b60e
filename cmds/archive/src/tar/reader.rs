//! Reading the members of a tar archive, one after another.

use std::io::{self, BufRead, BufReader, Read, Write};

use super::encode::Format;
use super::header::{BLOCK, Block, Header, Kind, MAGIC, SparseRecords, before_nul, number};
use super::sparse;
use crate::{BUFFER, Fault, invalid};

/// The most that a long name or a pax header may hold.
const LARGEST_EXTENSION: u64 = 16 << 20;

#[expect(clippy::large_enum_variant, reason = "nearly every one is a member")]
pub enum Item {
    Member(Header),
    /// A run of blocks where a header should have been.
    Damage,
    End,
}

/// As a reader, it gives the content of the current member, and fails if that is cut short.
pub struct Reader<R> {
    source: BufReader<R>,
    /// How much of the current member is unread.
    left: u64,
    /// The offset of the next header, or after the end, of where another could go.
    pub offset: u64,
    /// The offset of the current member's first header.
    pub start: u64,
    /// That of the first header.
    pub format: Option<Format>,
    global: Vec<u8>,
    is_skipping: bool,
}

fn cut_short() -> io::Error {
    invalid("Unexpected EOF in archive")
}

fn bad_map() -> io::Error {
    invalid("Malformed map of a sparse file")
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        let source = BufReader::with_capacity(BUFFER, source);
        Self {
            source,
            left: 0,
            offset: 0,
            start: 0,
            format: None,
            global: Vec::new(),
            is_skipping: false,
        }
    }

    pub fn next(&mut self) -> io::Result<Item> {
        let (mut long_name, mut long_link, mut records) = (None, None, Vec::new());
        loop {
            let is_expected = long_name.is_some() || long_link.is_some() || !records.is_empty();
            let Some(block) = self.block()?.filter(|block| *block != [0; BLOCK]) else {
                return if is_expected { Err(cut_short()) } else { Ok(Item::End) };
            };
            if !is_expected {
                self.start = self.offset;
            }
            self.offset += BLOCK as u64;
            let Some(mut header) = Header::parse(&block) else {
                if std::mem::replace(&mut self.is_skipping, true) {
                    continue;
                }
                return Ok(Item::Damage);
            };
            self.is_skipping = false;
            self.format.get_or_insert(match (header.kind, &block[MAGIC]) {
                (Kind::PAX | Kind::GLOBAL_PAX, _) => Format::Pax,
                (_, b"ustar\x0000") => Format::Ustar,
                _ => Format::Gnu,
            });
            match header.kind {
                Kind::LONG_NAME => long_name = Some(before_nul(&self.extension(header.size)?)),
                Kind::LONG_LINK => long_link = Some(before_nul(&self.extension(header.size)?)),
                Kind::PAX => records = self.extension(header.size)?,
                Kind::GLOBAL_PAX => self.global = self.extension(header.size)?,
                kind => {
                    let mut holes = SparseRecords::default();
                    if kind == Kind::SPARSE {
                        (header.kind, holes) = (Kind::FILE, self.gnu_map(&block)?);
                    }
                    (header.name, header.link) =
                        (long_name.unwrap_or(header.name), long_link.unwrap_or(header.link));
                    let extended = header
                        .extend(&self.global, &mut holes)
                        .and_then(|()| header.extend(&records, &mut holes));
                    extended.ok_or_else(|| invalid("Malformed extended header"))?;
                    self.start_content(if matches!(kind, Kind::DIRECTORY | Kind::HARD_LINK) {
                        0
                    } else {
                        header.size
                    });
                    header.name = holes.name.take().unwrap_or(header.name);
                    if let Some(size) = holes.size {
                        (header.pieces, header.size) = (Some(self.pieces(&holes, size)?), size);
                    }
                    if kind == Kind::FILE && header.name.ends_with(b"/") {
                        header.kind = Kind::DIRECTORY;
                    }
                    return Ok(Item::Member(header));
                }
            }
        }
    }

    /// The map that starts in the header of a sparse file in GNU's format.
    fn gnu_map(&mut self, header: &Block) -> io::Result<SparseRecords> {
        let size = number(&header[sparse::REAL_SIZE]).and_then(|size| size.try_into().ok());
        let (mut block, mut area, mut numbers) = (*header, sparse::IN_HEADER, Vec::new());
        while size.is_some() && (numbers.len() as u64) < LARGEST_EXTENSION {
            let pieces = sparse::read_gnu_map(&block[area.clone()]).ok_or_else(bad_map)?;
            numbers.extend(pieces.into_iter().flat_map(<[u64; 2]>::from));
            if block[area.end] == 0 {
                return Ok(SparseRecords { size, numbers, ..SparseRecords::default() });
            }
            (block, area) = (self.block()?.ok_or_else(cut_short)?, sparse::IN_EXTENSION);
            self.offset += BLOCK as u64;
        }
        Err(bad_map())
    }

    fn pieces(&mut self, records: &SparseRecords, size: u64) -> io::Result<Vec<sparse::Piece>> {
        let pieces = match records.map_is_in_data {
            true => sparse::read_pax_map(self, LARGEST_EXTENSION),
            false => Some(records.numbers.chunks_exact(2).map(|it| (it[0], it[1])).collect()),
        };
        pieces.filter(|pieces| sparse::is_sound(pieces, size, self.left)).ok_or_else(bad_map)
    }

    /// Writes what the current member's file holds.
    pub fn copy_content(&mut self, header: &Header, out: &mut dyn Write) -> Result<(), Fault> {
        match &header.pieces {
            Some(pieces) => sparse::expand(self, pieces, header.size, out),
            None => crate::copy(self, out).map(drop),
        }
    }

    /// Reads what follows the end, so that a compressed stream is verified to its last byte.
    pub fn drain(&mut self) -> io::Result<()> {
        io::copy(&mut self.source, &mut io::sink()).map(drop)
    }

    pub fn is_exhausted(&mut self) -> io::Result<bool> {
        Ok(self.source.fill_buf()?.is_empty())
    }

    fn start_content(&mut self, size: u64) {
        self.left = size;
        self.offset = self.offset.saturating_add(size);
    }

    fn extension(&mut self, size: u64) -> io::Result<Vec<u8>> {
        if size > LARGEST_EXTENSION {
            return Err(invalid("An extended header is larger than 16 MiB"));
        }
        self.start_content(size);
        let mut content = Vec::new();
        self.read_to_end(&mut content).map(|_| content)
    }

    /// The block after the current member's content and padding.
    fn block(&mut self) -> io::Result<Option<Block>> {
        let padding = self.offset.wrapping_neg() % BLOCK as u64;
        (self.left, self.offset) = (self.left + padding, self.offset.saturating_add(padding));
        while let count @ 1.. = self.fill_buf()?.len() {
            self.consume(count);
        }
        let (mut block, mut filled) = ([0; BLOCK], 0);
        while filled < BLOCK {
            match self.source.read(&mut block[filled..])? {
                // A first block that is cut short is left to be refused as a header.
                0 if filled > 0 && self.offset == 0 => return Ok(Some([1; BLOCK])),
                0 if block == [0; BLOCK] || self.is_skipping => return Ok(None),
                0 => return Err(cut_short()),
                count => filled += count,
            }
        }
        Ok(Some(block))
    }
}

impl<R: Read> BufRead for Reader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.left == 0 {
            return Ok(&[]);
        }
        match self.source.fill_buf()? {
            [] => Err(cut_short()),
            block => Ok(&block[..self.left.min(block.len() as u64) as usize]),
        }
    }

    fn consume(&mut self, count: usize) {
        self.source.consume(count);
        self.left -= count as u64;
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&count| self.consume(count))
    }
}

#[cfg(test)]
mod tests {
    use super::super::encode::{Encoder, PaxOptions};
    use super::*;

    #[test]
    fn what_is_written_is_read_back_and_a_cut_is_noticed() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut name = || {
                std::iter::repeat_n(
                    rng.u8(b'0'..),
                    [1, 99, 100, 101, 511, 512, 700][rng.usize(..7)],
                )
                .collect()
            };
            let (name, link) = (name(), name());
            let (size, ids, modified) =
                (rng.u64(1..1500), [rng.u32(..), 0], (rng.i64(-9999..1 << 34), 0));
            let format = [Format::Gnu, Format::OldGnu, Format::Pax][rng.usize(..3)];
            let mut header = Header { name, link, size, ids, modified, ..Header::of(Kind::FILE) };
            if format == Format::Pax {
                header.modified.1 = rng.u32(..1_000_000_000);
                header.xattrs.push((b"user.a=%".into(), vec![b'\n'; rng.usize(..120)]));
            }
            if rng.bool() {
                let pieces = (0..size).map(|at| (at * 9, 1)).collect();
                (header.pieces, header.size, header.link) = (Some(pieces), size * 9, Vec::new());
            }
            let mut archive =
                Encoder { format, pax: &PaxOptions::default() }.member(&header).unwrap();
            archive.resize(archive.len() + size as usize, 7);
            let read = |bytes: &[u8]| {
                let (mut reader, mut content) = (Reader::new(bytes), Vec::new());
                let Ok(Item::Member(header)) = reader.next() else { return None };
                reader.read_to_end(&mut content).ok().map(|_| (header, content))
            };
            assert_eq!(read(&archive), Some((header, vec![7; size as usize])));
            assert_eq!(read(&archive[..rng.usize(..archive.len())]), None);
        }
    }
}
