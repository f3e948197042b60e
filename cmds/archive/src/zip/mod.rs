//! `zip` and `unzip`.
//!
//! The format is read and written here. The `zip` crate (9.10) keys an archive's members by name, so
//! of two with one name, as appending leaves them, it shows one and would drop the other on a rewrite.

mod args;
mod directory;
pub mod fuzz;
mod gather;
mod list;
mod newlines;
mod patterns;
pub mod unzip;
mod unzip_args;
pub mod update;
mod writer;

pub use args::effects;
pub use unzip_args::effects as unzip_effects;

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
