//! The way in for `tests/fuzz`.

use crate::args::{Args, Source};

/// Parses a script, under the options that the bits of `choice` select. A NUL starts another `-e`.
pub fn script(choice: u8, text: &[u8]) {
    let source = |text: &[u8]| Source { text: text.into(), file: None };
    let _ = crate::parse::parse(&Args {
        sources: text.split(|&byte| byte == 0).map(source).collect(),
        extended: choice & 1 != 0,
        posix: choice & 2 != 0,
        utf8: choice & 4 == 0,
        ..Args::default()
    });
}
