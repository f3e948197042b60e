//! The escapes of C, which awk resolves before it reads a pattern.

use super::PatternCursor;

/// The pattern with `\n`, `\101`, `\x41` and the like replaced by their bytes.
pub fn resolve_escapes(pattern: &[u8]) -> Vec<u8> {
    let mut cursor = PatternCursor { rest: pattern, utf8: false };
    let mut resolved = Vec::with_capacity(pattern.len());
    while let Some(unit) = cursor.unit() {
        let byte = unit.code() as u8;
        if byte != b'\\' {
            resolved.push(byte);
        } else if let Some(code) = cursor.number(8, 3) {
            resolved.push(code as u8);
        } else if cursor.eat("x") {
            resolved.push(cursor.number(16, 2).map_or(b'x', |code| code as u8));
        } else {
            let next = cursor.unit().map(|unit| unit.code() as u8);
            match b"abtnvfr".iter().position(|&letter| Some(letter) == next) {
                Some(index) => resolved.push(7 + index as u8),
                None => resolved.extend([b'\\'].into_iter().chain(next)),
            }
        }
    }
    resolved
}
