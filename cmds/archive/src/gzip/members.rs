//! Reading the members of a gzip file as one stream.

use std::io::{self, BufRead, ErrorKind, Read};

use flate2::GzHeader;
use flate2::bufread::GzDecoder;

use crate::invalid;

pub struct Members<R> {
    /// `None` once the last member has ended.
    decoder: Option<GzDecoder<R>>,
    /// Whether something other than padding followed the last member.
    pub has_garbage: bool,
}

impl<R: BufRead> Members<R> {
    pub fn new(source: R) -> Self {
        Self { decoder: Some(GzDecoder::new(source)), has_garbage: false }
    }

    pub fn header(&self) -> Option<&GzHeader> {
        self.decoder.as_ref()?.header()
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            if let count @ 1.. = decoder.read(buffer).map_err(reworded)? {
                return Ok(count);
            }
            let Some(mut source) = self.decoder.take().map(GzDecoder::into_inner) else { break };
            if matches!(source.fill_buf()?, [0x1f] | [0x1f, 0x8b, ..]) {
                self.decoder = Some(GzDecoder::new(source));
            } else {
                self.has_garbage =
                    source.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()?.is_some();
            }
        }
        Ok(0)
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
