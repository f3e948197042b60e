//! `zip` and `unzip`, and what they share: the naming of archives and the matching of members.

mod directory;
mod list;
pub mod unzip;
pub mod update;
mod writer;

use agentbox_regex::glob::{Options, Pattern};

/// A pattern whose wildcards match slashes too.
fn pattern(text: &[u8], ignore_case: bool) -> Pattern {
    Pattern::new(text, Options { ignore_case, ..Options::default() })
}

/// A name with its control characters as `^X`.
fn shown(name: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(name.len());
    for &byte in name {
        if byte < b' ' { text.extend([b'^', byte + 64]) } else { text.push(byte) }
    }
    text
}

/// How much smaller `packed` is than `size`, in parts of `whole`, rounded.
fn saving(size: u64, packed: u64, whole: i128) -> i128 {
    let (size, saved) = (i128::from(size), i128::from(size) - i128::from(packed));
    (whole * saved + saved.signum() * size / 2).checked_div(size).unwrap_or(0)
}
