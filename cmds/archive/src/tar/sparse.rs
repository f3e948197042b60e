//! Files with holes: finding the pieces that hold data, and the maps of them in an archive.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use rustix::fs::{SeekFrom as Whence, seek};
use rustix::io::Errno;

use super::encode::put_number;
use super::header::{BLOCK, Block, KIND, Kind, SIZE, number};
use crate::{Fault, copy};

/// An offset and a length.
pub type Piece = (u64, u64);

/// Where GNU's header has its pieces, and where each block that extends it has. The byte after
/// them says whether another such block follows.
pub const IN_HEADER: Range<usize> = 386..482;
pub const IN_EXTENSION: Range<usize> = 0..504;
pub const REAL_SIZE: Range<usize> = 483..495;
const FIELD: usize = 12;

/// The pieces of a file, ending with an empty one at `size`.
pub fn find(file: &File, size: u64) -> io::Result<Vec<Piece>> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    while at < size {
        let start = match seek(file, Whence::Data(at)) {
            Err(Errno::NXIO) => break,
            found => found?.min(size),
        };
        at = seek(file, Whence::Hole(start))?.min(size);
        pieces.push((start, at - start));
    }
    pieces.push((size, 0));
    Ok(pieces)
}

pub fn stored_size(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.1).sum()
}

/// Whether the pieces are in order, lie within `size`, and add up to `stored`.
pub fn is_sound(pieces: &[Piece], size: u64, stored: u64) -> bool {
    let after = |end, &(start, length): &Piece| start.checked_add(length).filter(|_| start >= end);
    pieces.iter().try_fold(0, after).is_some_and(|end| end <= size) && stored_size(pieces) == stored
}

/// Makes `header` a sparse file's, and returns the blocks for the pieces that it has no room for.
pub fn put_gnu_map(header: &mut Block, pieces: &[Piece], size: u64) -> Vec<u8> {
    let mut rest = pieces.iter();
    let mut fill = |block: &mut Block, area: Range<usize>| {
        for (at, &(start, length)) in area.clone().step_by(2 * FIELD).zip(&mut rest) {
            put_number(block, at..at + FIELD, start as i64);
            put_number(block, at + FIELD..at + 2 * FIELD, length as i64);
        }
        block[area.end] = (rest.len() > 0).into();
        rest.len() > 0
    };
    header[KIND] = Kind::SPARSE.0;
    put_number(header, SIZE, stored_size(pieces) as i64);
    put_number(header, REAL_SIZE, size as i64);
    let (mut has_more, mut blocks) = (fill(header, IN_HEADER), Vec::new());
    while has_more {
        let mut block = [0; BLOCK];
        has_more = fill(&mut block, IN_EXTENSION);
        blocks.extend(block);
    }
    blocks
}

pub fn read_gnu_map(area: &[u8]) -> Option<Vec<Piece>> {
    let size = |field: &[u8]| u64::try_from(number(field)?).ok();
    let used = area.chunks(2 * FIELD).take_while(|pair| pair[FIELD] != 0);
    used.map(|pair| size(&pair[..FIELD]).zip(size(&pair[FIELD..]))).collect()
}

/// The lines that open a sparse file's data in the pax format.
pub fn pax_map(pieces: &[Piece]) -> Vec<u8> {
    let mut text = format!("{}\n", pieces.len()).into_bytes();
    pieces.iter().for_each(|(start, length)| text.extend(format!("{start}\n{length}\n").bytes()));
    text.resize(text.len().next_multiple_of(BLOCK), 0);
    text
}

pub fn read_pax_map(data: &mut impl BufRead, limit: u64) -> Option<Vec<Piece>> {
    let (mut data, mut line) = (data.take(limit), String::new());
    let mut next = || {
        line.clear();
        data.read_line(&mut line).ok()?;
        line.strip_suffix('\n')?.parse::<u64>().ok()
    };
    let pieces = (0..next()?).map(|_| next().zip(next())).collect();
    let padding = (limit - data.limit()).wrapping_neg() % BLOCK as u64;
    data.read_exact(&mut [0; BLOCK][..padding as usize]).ok().and(pieces)
}

/// Writes a file's content, with zeros for its holes.
pub fn expand(
    data: &mut impl BufRead,
    pieces: &[Piece],
    size: u64,
    out: &mut dyn Write,
) -> Result<(), Fault> {
    let mut at = 0;
    for &(start, length) in pieces.iter().chain(&[(size, 0)]) {
        io::copy(&mut io::repeat(0).take(start - at), out).map_err(Fault::Write)?;
        at = start + copy(&mut data.take(length), out)?;
    }
    Ok(())
}

/// The same into an empty file, which keeps the holes.
pub fn restore(
    data: &mut impl BufRead,
    pieces: &[Piece],
    size: u64,
    mut file: &File,
) -> Result<(), Fault> {
    for &(start, length) in pieces {
        file.seek(SeekFrom::Start(start)).map_err(Fault::Write)?;
        copy(&mut data.take(length), &mut file)?;
    }
    file.set_len(size).map_err(Fault::Write)
}
