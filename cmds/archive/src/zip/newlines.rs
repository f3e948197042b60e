//! Changing the line endings of a text as it is read.

use std::io::{self, BufRead, Read};

#[derive(Clone, Copy, PartialEq)]
pub enum Conversion {
    /// Each LF becomes CRLF.
    ToDos,
    /// Each CRLF becomes LF.
    FromDos,
    /// So does each lone CR.
    FromAny,
}

pub struct Converted<R> {
    source: R,
    conversion: Conversion,
    ready: io::Cursor<Vec<u8>>,
    holds_cr: bool,
}

impl<R: BufRead> Converted<R> {
    pub fn new(source: R, conversion: Conversion) -> Self {
        Self { source, conversion, ready: io::Cursor::default(), holds_cr: false }
    }
}

impl<R: BufRead> Read for Converted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let lone = if self.conversion == Conversion::FromAny { b'\n' } else { b'\r' };
        while self.ready.fill_buf()?.is_empty() {
            let (block, mut out) = (self.source.fill_buf()?, Vec::new());
            for &byte in block {
                if self.conversion == Conversion::ToDos {
                    out.extend((byte == b'\n').then_some(b'\r'));
                } else {
                    out.extend((self.holds_cr && byte != b'\n').then_some(lone));
                    self.holds_cr = byte == b'\r';
                }
                out.extend((!self.holds_cr).then_some(byte));
            }
            match block.len() {
                0 if std::mem::take(&mut self.holds_cr) => out.push(lone),
                0 => break,
                count => self.source.consume(count),
            }
            self.ready = io::Cursor::new(out);
        }
        self.ready.read(buffer)
    }
}
