//! The way in for `tests/fuzz`.

use std::io;

use super::header::{self, BLOCK};
use super::reader::{Item, Reader};

/// A sparse member can claim any size.
const MOST_EXPANDED: u64 = 1 << 20;

/// Reads every member of an archive.
///
/// A fuzzer would seldom hit on a checksum, so each block that seems to have one gets the right one.
pub fn archive(bytes: &[u8]) {
    let mut bytes = bytes.to_vec();
    for block in bytes.as_chunks_mut::<BLOCK>().0.iter_mut().filter(|block| block[148] == b'0') {
        let sum = format!("{:06o}\0 ", header::checksum(block, i64::from));
        block[148..156].copy_from_slice(sum.as_bytes());
    }
    let mut reader = Reader::new(&bytes[..]);
    loop {
        match reader.next() {
            Ok(Item::Member(header)) if header.size <= MOST_EXPANDED => {
                let _ = reader.copy_content(&header, &mut io::sink());
            }
            Ok(Item::Member(_) | Item::Damage) => {}
            Ok(Item::End) | Err(_) => return,
        }
    }
}
