//! Characters in text that may not be valid UTF-8.

/// The character that `text` starts with, if it starts with a valid one.
#[inline]
pub fn first(text: &[u8]) -> Option<char> {
    bstr::decode_utf8(text).0
}

/// The character that `text` ends with, if it ends with a valid one.
#[inline]
pub(crate) fn last(text: &[u8]) -> Option<char> {
    bstr::decode_last_utf8(text).0
}

/// The length of the first character of `text`, or 1 if there is no valid one.
#[inline]
pub fn step(text: &[u8]) -> usize {
    first(text).map_or(1, char::len_utf8)
}

/// Whether `at` falls between the bytes of one valid character.
#[inline]
pub(crate) fn splits(text: &[u8], at: usize) -> bool {
    text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80)
        && (1..=at.min(3)).any(|back| step(&text[at - back..]) > back)
}

/// The capital of `character`, where that is one character.
pub fn upper(character: char) -> char {
    only(character.to_uppercase()).unwrap_or(character)
}

/// The small form of `character`, where that is one character.
pub fn lower(character: char) -> char {
    only(character.to_lowercase()).unwrap_or(character)
}

fn only(mut characters: impl Iterator<Item = char>) -> Option<char> {
    characters.next().filter(|_| characters.next().is_none())
}
