//! The way in for `tests/fuzz`.

use crate::syntax::{Dialect, Parser, print};
use crate::text::Encoding;

/// Parses a script and prints its tree, in the dialect that the bits of `choice` select.
pub fn script(choice: u8, text: &[u8]) {
    let encoding = if choice & 4 == 0 { Encoding::Utf8 } else { Encoding::Bytes };
    let (extended_glob, posix) = (choice & 1 != 0, choice & 2 != 0);
    let dialect = Dialect { aliases: None, extended_glob, posix, encoding };
    let mut parser = Parser::new(text.into(), 1, dialect);
    while let Ok(Some(line)) = parser.next_line() {
        line.iter().for_each(|statement| drop(print::statement(statement)));
    }
}
