//! Reading the members of a gzip file as one stream.

use std::io::{self, BufRead, ErrorKind, Read};

use flate2::bufread::GzDecoder;
use flate2::{Crc, GzHeader};

use crate::invalid;

/// The source, after the bytes that were taken from it to see what comes next.
type Source<R> = io::Chain<io::Cursor<Vec<u8>>, R>;

pub struct Members<R> {
    /// `None` once the last member has ended.
    decoder: Option<GzDecoder<Source<R>>>,
    /// Whether what follows the last member is read as it is.
    pub passes_rest: bool,
    rest: Option<Source<R>>,
    /// Whether something other than padding followed the last member.
    pub has_garbage: bool,
    /// That of the last member.
    pub crc: Crc,
}

impl<R: BufRead> Members<R> {
    pub fn new(source: R) -> Self {
        let decoder = Some(GzDecoder::new(io::Cursor::default().chain(source)));
        Self { decoder, passes_rest: false, rest: None, has_garbage: false, crc: Crc::new() }
    }

    pub fn header(&self) -> Option<&GzHeader> {
        self.decoder.as_ref()?.header()
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            if let count @ 1.. = decoder.read(buffer).map_err(reworded)? {
                self.crc.update(&buffer[..count]);
                return Ok(count);
            }
            let Some(decoder) = self.decoder.take() else { break };
            let (mut source, mut start) = (decoder.into_inner().into_inner().1, Vec::new());
            source.by_ref().take(2).read_to_end(&mut start)?;
            let source = io::Cursor::new(start.clone()).chain(source);
            match start[..] {
                [0x1f, 0x8b] => {
                    (self.decoder, self.crc) = (Some(GzDecoder::new(source)), Crc::new())
                }
                _ if self.passes_rest => self.rest = Some(source),
                [1..=255] => return Err(invalid("unexpected end of file")),
                _ => {
                    self.has_garbage =
                        source.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()?.is_some()
                }
            }
        }
        self.rest.as_mut().map_or(Ok(0), |rest| rest.read(buffer))
    }
}

fn reworded(error: io::Error) -> io::Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => error,
        ErrorKind::UnexpectedEof => invalid("unexpected end of file"),
        _ if error.to_string().contains("checksum") => {
            invalid("invalid compressed data--crc error")
        }
        _ => invalid("invalid compressed data--format violated"),
    }
}
