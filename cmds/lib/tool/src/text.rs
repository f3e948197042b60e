//! Pieces of messages, worded as the GNU tools word them.

use std::ffi::OsStr;
use std::fmt::Write;
use std::io;
use std::os::unix::ffi::OsStrExt;

/// The text of an error, without the `(os error N)` that Rust appends.
pub fn cause(error: &io::Error) -> String {
    let mut text = error.to_string();
    if let Some(at) = text.rfind(" (os error ") {
        text.truncate(at);
    }
    text
}

/// A word in the locale's quotation marks, with control characters escaped: `‘a\tb’`.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let utf8 = crate::locale::is_utf8();
    let mut text = String::from(if utf8 { '‘' } else { '\'' });
    for chunk in word.as_ref().as_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\\' => text.push_str("\\\\"),
                '\'' if !utf8 => text.push_str("\\'"),
                _ if character.is_control() || !(utf8 || character.is_ascii()) => {
                    character
                        .encode_utf8(&mut [0; 4])
                        .bytes()
                        .for_each(|byte| escape(byte, &mut text));
                }
                _ => text.push(character),
            }
        }
        chunk.invalid().iter().for_each(|&byte| escape(byte, &mut text));
    }
    text.push(if utf8 { '’' } else { '\'' });
    text
}

/// A word as a shell would read it back: bare where that is safe, otherwise quoted.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_bytes();
    let is_plain = |c: char| c.is_alphanumeric() || "%+,-./:@]_".contains(c);
    match str::from_utf8(bytes) {
        Ok(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        _ => shell_quote(word),
    }
}

/// A word in quotes that a shell would read back, as coreutils print file names: `'a'$'\n''b'`.
pub fn shell_quote(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_bytes();
    if let Ok(text) = str::from_utf8(bytes)
        && text.contains('\'')
        && text.chars().all(|c| c.is_alphanumeric() || " '%+,-./:@]_".contains(c))
    {
        return format!("\"{text}\"");
    }
    let mut text = String::from('\'');
    let mut escaping = false;
    let mut push = |printable: Option<char>, bytes: &[u8]| {
        if escaping != printable.is_none() {
            escaping = !escaping;
            text.push_str(if escaping { "'$'" } else { "''" });
        }
        match printable {
            Some('\'') => text.push_str("'\\''"),
            Some(character) => text.push(character),
            None => bytes.iter().for_each(|&byte| escape(byte, &mut text)),
        }
    };
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            // The marks that reorder or hide text could make one command look like another.
            let hidden = character.is_control()
                || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            push((!hidden).then_some(character), character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        if !chunk.invalid().is_empty() {
            push(None, chunk.invalid());
        }
    }
    text.push('\'');
    text
}

fn escape(byte: u8, text: &mut String) {
    let _ = match byte {
        7..=13 => write!(text, "\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
        _ => write!(text, "\\{byte:03o}"),
    };
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let most = (word.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 4 * most)
        .map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate))
        .filter(|&(distance, _)| distance <= most)
        .min_by_key(|&(distance, candidate)| (distance, candidate.len().abs_diff(word.len())))
        .map(|(_, candidate)| candidate)
}

/// How many bytes this takes inside a JSON string, where clients measure it.
#[doc(hidden)]
pub fn sent_length(bytes: &[u8]) -> usize {
    let escaped = count(bytes, |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\'));
    let numbered = count(bytes, |byte| (byte < b' ') & !matches!(byte, 8..=10 | 12 | 13));
    let text =
        str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).len(), str::len);
    text + escaped + numbered * "0000".len()
}

/// Counts in bytes, which a processor adds many of at once.
fn count(bytes: &[u8], holds: impl Fn(u8) -> bool) -> usize {
    let count_in = |block: &[u8]| block.iter().map(|&byte| u8::from(holds(byte))).sum::<u8>();
    bytes.chunks(128).map(|block| usize::from(count_in(block))).sum()
}

/// Whether so much of this is neither UTF-8 nor printable that a reader would get nothing from it.
#[doc(hidden)]
pub fn looks_binary(bytes: &[u8]) -> bool {
    let controls = count(bytes, |byte| (byte < b' ') & !matches!(byte, 7..=13 | 27));
    let broken = match str::from_utf8(bytes) {
        Ok(_) => 0,
        Err(_) => bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum(),
    };
    // Latin-1 has only the first kind, and names that end in NUL only the second.
    let tenths = if broken > 0 && controls > 0 { 3 } else { 6 };
    (broken + controls) * 10 > bytes.len() * tenths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_quoted_as_coreutils_quote_them() {
        for (word, expected) in [
            (&b"a.txt"[..], "a.txt"),
            (b"", "''"),
            (b"a b", "'a b'"),
            (b"it's", "\"it's\""),
            (b"it's $5", "'it'\\''s $5'"),
            (b"a\nb", "'a'$'\\n''b'"),
            (b"caf\xe9", "'caf'$'\\351'"),
        ] {
            assert_eq!(shell_word(OsStr::from_bytes(word)), expected);
        }
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("gerp", ["cat", "egrep", "grep"]), Some("grep"));
        assert_eq!(nearest("python", ["cat", "grep"]), None);
    }
}
