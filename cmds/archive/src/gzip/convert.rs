//! Compressing or decompressing one stream.

use std::io::{self, BufReader, Read, Write};

use agentbox_tool::input::Input;
use flate2::{Compression, GzHeader};

use super::args::Args;
use super::{Members, builder};
use crate::{BUFFER, Counted, Fault, copy, invalid, lzw};

/// The bytes of a member's header and trailer, apart from the name.
const FRAMING: u64 = 18;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub packed: u64,
    pub plain: u64,
    pub framing: u64,
}

impl Sizes {
    pub fn saving(self) -> String {
        let saved = self.plain as f64 - (self.packed as f64 - self.framing as f64);
        format!("{:5.1}%", if self.plain == 0 { 0.0 } else { 100.0 * saved / self.plain as f64 })
    }
}

/// What came of converting one file.
pub struct Converted {
    pub sizes: Sizes,
    pub has_garbage: bool,
    /// Those of the first member that was read.
    pub header: Option<GzHeader>,
    pub crc: u32,
}

fn framing(name: Option<&[u8]>) -> u64 {
    FRAMING + name.map_or(0, |name| name.len() as u64 + 1)
}

pub fn compress(
    args: &Args,
    input: Input,
    name: Option<&[u8]>,
    time: u32,
    out: &mut dyn Write,
) -> Result<Converted, Fault> {
    let header = name.into_iter().fold(builder().mtime(time), |header, name| header.filename(name));
    let mut encoder = header.write(Counted::new(out), Compression::new(args.level.unwrap_or(6)));
    let mut input = BufReader::with_capacity(BUFFER, input);
    let plain = match args.rsyncable {
        true => copy(&mut input, &mut Chunked { inner: &mut encoder, hash: 0, length: 0 })?,
        false => copy(&mut input, &mut encoder)?,
    };
    let sizes = Sizes {
        packed: encoder.finish().map_err(Fault::Write)?.count,
        plain,
        framing: framing(name),
    };
    Ok(Converted { sizes, has_garbage: false, header: None, crc: 0 })
}

/// With `passes`, what is not compressed is copied as it is.
pub fn decompress(input: Input, passes: bool, out: &mut dyn Write) -> Result<Converted, Fault> {
    let (mut input, mut start) = (Counted::new(input), Vec::new());
    input.by_ref().take(2).read_to_end(&mut start).map_err(Fault::Read)?;
    let mut source = BufReader::with_capacity(BUFFER, start.chain(&mut input));
    let (plain, header, has_garbage, crc) = match &*start {
        [0x1f, 0x8b] => {
            let mut members = Members::new(source);
            members.passes_rest = passes;
            let header = members.header().cloned();
            let mut reader = BufReader::with_capacity(BUFFER, members);
            let plain = copy(&mut reader, out)?;
            let Members { has_garbage, crc, .. } = reader.get_ref();
            (plain, header, *has_garbage, crc.sum())
        }
        [0x1f, 0x9d] => {
            (copy(&mut BufReader::new(lzw::Decoder::new(source)), out)?, None, false, 0)
        }
        [0x1f, 0x1e | 0xa0] => {
            return Err(Fault::Read(invalid("the formats of pack and lzh are not supported")));
        }
        _ if passes => (copy(&mut source, out)?, None, false, 0),
        [_, _] | [0] => return Err(Fault::Read(invalid("not in gzip format"))),
        _ => return Err(Fault::Read(invalid("unexpected end of file"))),
    };
    let framing = header.as_ref().map_or(0, |header| framing(header.filename()));
    Ok(Converted { sizes: Sizes { packed: input.count, plain, framing }, has_garbage, header, crc })
}

/// Ends a block at places that depend only on the bytes just before them, so that the output
/// after a change soon becomes what it was without the change.
struct Chunked<W> {
    inner: W,
    hash: u32,
    length: usize,
}

impl<W: Write> Write for Chunked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = bytes.iter().position(|&byte| {
            self.hash =
                (self.hash << 1).wrapping_add((u32::from(byte) + 1).wrapping_mul(0x9e37_79b1));
            self.length += 1;
            self.hash >> 19 == 0 && self.length >= 1024
        });
        let count = end.map_or(bytes.len(), |at| at + 1);
        self.inner.write_all(&bytes[..count])?;
        if end.is_some() {
            self.length = 0;
            self.inner.flush()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
