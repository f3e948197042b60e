//! The way in for `tests/fuzz`.

use crate::cli::Dialect;
use crate::runtime::chars::{Encoding, Reading};
use crate::source::Source;

/// Compiles a program or explains its mistake, in the dialect that the bits of `choice` select.
pub fn program(choice: u8, text: &[u8]) {
    let encoding = if choice & 1 == 0 { Encoding::Utf8 } else { Encoding::Bytes };
    let dialect = Dialect::chosen(choice & 2 != 0, choice & 4 != 0);
    let reading = Reading { encoding, dialect, ignore_case: false };
    let mut source = Source::default();
    source.add("", 1, text);
    if let Err(mistake) = crate::translate(&source.text, reading, &mut Vec::new()) {
        source.explain(&mistake);
    }
}
