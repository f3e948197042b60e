//! What `dd` does to the bytes between reading and writing them.

use super::args::Args;

/// POSIX's table from ASCII to EBCDIC.
const EBCDIC: &[u8; 256] = b"\
    \x00\x01\x02\x03\x37\x2d\x2e\x2f\x16\x05\x25\x0b\x0c\x0d\x0e\x0f\
    \x10\x11\x12\x13\x3c\x3d\x32\x26\x18\x19\x3f\x27\x1c\x1d\x1e\x1f\
    \x40\x5a\x7f\x7b\x5b\x6c\x50\x7d\x4d\x5d\x5c\x4e\x6b\x60\x4b\x61\
    \xf0\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\x7a\x5e\x4c\x7e\x6e\x6f\
    \x7c\xc1\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xd1\xd2\xd3\xd4\xd5\xd6\
    \xd7\xd8\xd9\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xad\xe0\xbd\x9a\x6d\
    \x79\x81\x82\x83\x84\x85\x86\x87\x88\x89\x91\x92\x93\x94\x95\x96\
    \x97\x98\x99\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xc0\x4f\xd0\x5f\x07\
    \x20\x21\x22\x23\x24\x15\x06\x17\x28\x29\x2a\x2b\x2c\x09\x0a\x1b\
    \x30\x31\x1a\x33\x34\x35\x36\x08\x38\x39\x3a\x3b\x04\x14\x3e\xe1\
    \x41\x42\x43\x44\x45\x46\x47\x48\x49\x51\x52\x53\x54\x55\x56\x57\
    \x58\x59\x62\x63\x64\x65\x66\x67\x68\x69\x70\x71\x72\x73\x74\x75\
    \x76\x77\x78\x80\x8a\x8b\x8c\x8d\x8e\x8f\x90\x6a\x9b\x9c\x9d\x9e\
    \x9f\xa0\xaa\xab\xac\x4a\xae\xaf\xb0\xb1\xb2\xb3\xb4\xb5\xb6\xb7\
    \xb8\xb9\xba\xbb\xbc\xa1\xbe\xbf\xca\xcb\xcc\xcd\xce\xcf\xda\xdb\
    \xdc\xdd\xde\xdf\xea\xeb\xec\xed\xee\xef\xfa\xfb\xfc\xfd\xfe\xff";

/// Where its table for `conv=ibm` differs.
const IBM: [(u8, u8); 5] = [(0x5e, 0x5f), (0x7e, 0xa1), (0xcb, 0x9a), (0xd5, 0xad), (0xe5, 0xbd)];

#[derive(Clone, Copy, PartialEq)]
enum Records {
    /// Lines become records of this size.
    Block(u64),
    Unblock(u64),
}

pub struct Converter {
    table: Option<[u8; 256]>,
    swaps: bool,
    records: Option<Records>,
    /// As they are once translated.
    newline: u8,
    space: u8,
    /// The first of a pair that is yet to be swapped.
    odd: Option<u8>,
    column: u64,
    /// The spaces that end the record so far, and are dropped if nothing follows.
    spaces: u64,
    pub truncated: u64,
}

impl Converter {
    pub fn new(args: &Args) -> Self {
        let has = |name| args.conversions.contains(&name);
        let mut outward = *EBCDIC;
        IBM.iter().filter(|_| has("ibm")).for_each(|&(from, to)| outward[usize::from(from)] = to);
        let is_outward = has("ebcdic") || has("ibm");
        let translate = |mut byte: u8| {
            if has("ascii") {
                byte = memchr::memchr(byte, EBCDIC).unwrap_or_default() as u8;
            }
            match (has("ucase"), has("lcase")) {
                (true, _) => byte.make_ascii_uppercase(),
                (_, true) => byte.make_ascii_lowercase(),
                _ => {}
            }
            if is_outward { outward[usize::from(byte)] } else { byte }
        };
        let translates = is_outward || has("ascii") || has("ucase") || has("lcase");
        let [newline, space] =
            [b'\n', b' '].map(|byte| if is_outward { translate(byte) } else { byte });
        let records = args.record_size.and_then(|size| match () {
            () if has("block") || is_outward => Some(Records::Block(size)),
            () => (has("unblock") || has("ascii")).then_some(Records::Unblock(size)),
        });
        let table = translates.then(|| std::array::from_fn(|byte| translate(byte as u8)));
        Self {
            table,
            swaps: has("swab"),
            records,
            newline,
            space,
            odd: None,
            column: 0,
            spaces: 0,
            truncated: 0,
        }
    }

    /// Whether a block may come out with another length than it went in.
    pub fn reshapes(&self) -> bool {
        self.swaps || self.records.is_some()
    }

    /// What `conv=sync` fills a short block with.
    pub fn padding(&self) -> u8 {
        if self.records.is_some() { b' ' } else { 0 }
    }

    pub fn translate(&self, block: &mut [u8]) {
        if let Some(table) = &self.table {
            block.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
        }
    }

    /// Hands `put` each byte that a translated block becomes, with how often it comes.
    pub fn reshape<E>(
        &mut self,
        block: &[u8],
        put: &mut impl FnMut(u8, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        for &byte in block {
            match self.odd.take() {
                None if self.swaps => self.odd = Some(byte),
                first => {
                    [byte].into_iter().chain(first).try_for_each(|byte| self.take(byte, put))?
                }
            }
        }
        Ok(())
    }

    pub fn finish<E>(&mut self, put: &mut impl FnMut(u8, u64) -> Result<(), E>) -> Result<(), E> {
        self.odd.take().map_or(Ok(()), |byte| self.take(byte, put))?;
        match self.records.filter(|_| self.column > 0) {
            Some(Records::Block(size)) => put(self.space, size.saturating_sub(self.column)),
            Some(Records::Unblock(_)) => put(self.newline, 1),
            None => Ok(()),
        }
    }

    fn take<E>(
        &mut self,
        byte: u8,
        put: &mut impl FnMut(u8, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.records {
            None => put(byte, 1),
            Some(Records::Block(size)) if byte == self.newline => {
                put(self.space, size.saturating_sub(std::mem::take(&mut self.column)))
            }
            Some(Records::Block(size)) => {
                self.truncated += u64::from(self.column == size);
                self.column += 1;
                put(byte, u64::from(self.column <= size))
            }
            Some(Records::Unblock(size)) => {
                if self.column == size {
                    (self.column, self.spaces) = (0, 0);
                    put(self.newline, 1)?;
                }
                self.column += 1;
                if byte == self.space {
                    self.spaces += 1;
                    return Ok(());
                }
                put(self.space, std::mem::take(&mut self.spaces))?;
                put(byte, 1)
            }
        }
    }
}
