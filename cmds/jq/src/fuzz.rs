//! The way in for `tests/fuzz`.

use crate::json::{self, Mode, Reader, Scanner};
use crate::parser::{self, Setting};

/// Parses a program, unless it might name a file to load.
pub fn program(text: &str) {
    crate::stack::anchor();
    if !text.contains("import") && !text.contains("include") {
        let _ = parser::parse(text, &Setting { arguments: &Default::default(), library_path: &[] });
    }
}

/// Reads values, or the events of `--stream`. What is written of each must read back the same.
pub fn json(choice: u8, text: &[u8]) {
    crate::stack::anchor();
    let mode = if choice & 1 == 0 { Mode::Values } else { Mode::Events };
    let mut reader = Reader::new(Scanner::new(text), mode);
    while let Ok(Some(value)) = reader.next_value() {
        let written = json::compact(&value);
        // As in jq, a number that overflowed is written with `e`, and one that was read with `E`.
        let again = json::parse(written.as_bytes()).map(|it| json::compact(&it).replace('E', "e"));
        assert_eq!(again, Ok(written.replace('E', "e")));
    }
}
