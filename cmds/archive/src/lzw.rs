//! Reading the `.Z` files of `compress`, whose codes come in padded groups that LZW crates lack.

use std::io::{self, BufRead, Read};

use crate::invalid;

const FIRST_WIDTH: usize = 9;
/// Where the header allows it, this code empties the table.
const CLEAR: usize = 256;

pub struct Decoder<R> {
    source: R,
    widest: usize,
    can_clear: bool,
    /// Zero until the header has been read.
    width: usize,
    /// For each code, the code of all of its text but the last byte, and that byte.
    table: Vec<(u16, u8)>,
    /// The last code, and the first byte of its text.
    previous: Option<(u16, u8)>,
    ready: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(source: R) -> Self {
        let (table, ready) = (Vec::new(), io::Cursor::default());
        Self { source, widest: 0, can_clear: false, width: 0, table, previous: None, ready }
    }

    fn restart(&mut self) {
        self.table = (0..256 + usize::from(self.can_clear)).map(|code| (0, code as u8)).collect();
        (self.width, self.previous) = (FIRST_WIDTH, None);
    }

    /// Decodes eight codes, or fewer if the width changes. It returns false at the end.
    fn group(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        let (mut bytes, width) = (Vec::with_capacity(16), self.width);
        let count = self.source.by_ref().take(width as u64).read_to_end(&mut bytes)? * 8 / width;
        let bits = bytes.iter().rev().fold(0u128, |sum, &byte| sum << 8 | u128::from(byte));
        for code in (0..count).map(|at| (bits >> (at * width)) as usize & ((1 << width) - 1)) {
            if code == CLEAR && self.can_clear {
                self.restart();
                break;
            }
            // A code may name the entry that it completes.
            let is_new = code == self.table.len();
            let pending = self.previous.filter(|_| is_new);
            if code >= self.table.len() && pending.is_none() {
                return Err(invalid("corrupt input"));
            }
            let start = out.len();
            out.extend(pending.map(|(_, first)| first));
            let mut link = pending.map_or(code, |(previous, _)| previous.into());
            while link > 255 {
                out.push(self.table[link].1);
                link = self.table[link].0.into();
            }
            out.push(link as u8);
            out[start..].reverse();
            let has_room = self.table.len() < 1 << self.widest;
            let previous = self.previous.replace((code as u16, link as u8));
            self.table.extend(previous.filter(|_| has_room).map(|(code, _)| (code, link as u8)));
            if self.table.len() >> width > 0 && width < self.widest {
                self.width += 1;
                break;
            }
        }
        Ok(count > 0)
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.width == 0 {
            let mut header = [0; 3];
            self.source.read_exact(&mut header).map_err(|_| invalid("unexpected end of file"))?;
            (self.widest, self.can_clear) = ((header[2] & 31).into(), header[2] & 128 != 0);
            if !(FIRST_WIDTH + 1..=16).contains(&self.widest) {
                return Err(invalid("only codes of up to 10 to 16 bits are supported"));
            }
            self.restart();
        }
        if self.ready.fill_buf()?.is_empty() {
            let mut out = Vec::new();
            while out.len() < buffer.len() && self.group(&mut out)? {}
            self.ready = io::Cursor::new(out);
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Compresses with codes of up to 11 bits, and starts afresh whenever the table is full.
    fn compress(text: &[u8]) -> Vec<u8> {
        let (mut bits, mut rest) = (Vec::new(), text);
        let (mut table, mut width, mut count) = (HashMap::<&[u8], usize>::new(), 9, 0usize);
        while !rest.is_empty() {
            let length =
                1 + (2..=rest.len()).take_while(|&it| table.contains_key(&rest[..it])).count();
            let next = 257 + table.len();
            let mut codes = vec![table.get(&rest[..length]).copied().unwrap_or(rest[0].into())];
            codes.extend((next == 2047).then_some(CLEAR));
            count += codes.len();
            bits.extend(
                codes.iter().flat_map(|code| (0..width).map(move |at| (code >> at & 1) as u8)),
            );
            table.extend(rest.get(..=length).map(|longer| (longer, next)));
            if next == 2047 || next == 1 << width {
                bits.resize(bits.len() + (count.next_multiple_of(8) - count) * width, 0);
                (count, width) = (0, if next == 2047 { 9 } else { width + 1 });
                table.retain(|_, _| next != 2047);
            }
            rest = &rest[length..];
        }
        let bytes = bits.chunks(8).map(|bits| bits.iter().rev().fold(0, |sum, bit| sum << 1 | bit));
        [0x1f, 0x9d, 128 | 11].into_iter().chain(bytes).collect()
    }

    #[test]
    fn what_was_compressed_is_read_back_and_damage_is_survived() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let variety = rng.u8(1..);
            let text: Vec<u8> = (0..rng.usize(1..9000)).map(|_| rng.u8(..variety)).collect();
            let (mut packed, mut plain) = (compress(&text), Vec::new());
            Decoder::new(&packed[..]).read_to_end(&mut plain).unwrap();
            assert_eq!(plain, text);
            let at = rng.usize(2..packed.len());
            packed[at] ^= rng.u8(1..);
            let _ = Decoder::new(&packed[..]).read_to_end(&mut plain);
        }
    }
}
