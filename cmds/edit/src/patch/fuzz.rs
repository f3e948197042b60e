//! The way in for `tests/fuzz`.

/// Parses the input of `apply_patch`.
pub fn patch(text: &[u8]) {
    let _ = super::parse::parse(text);
}
