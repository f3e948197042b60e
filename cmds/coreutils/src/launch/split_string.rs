//! The word splitting of `env -S`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::{Error, Result};

/// Splits `text` at blanks, honouring quotes, escapes, comments and `${NAME}`.
pub fn split(text: &[u8], variable: impl Fn(&OsStr) -> Option<OsString>) -> Result<Vec<OsString>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut rest = text;
    while let [byte, after @ ..] = rest {
        let here = std::mem::replace(&mut rest, after);
        match (*byte, quote) {
            (b'\'' | b'"', None) => {
                quote = Some(*byte);
                word.get_or_insert_default();
            }
            _ if quote == Some(*byte) => quote = None,
            (b' ' | b'\t'..=b'\r', None) => words.extend(word.take()),
            (b'#', None) if word.is_none() => break,
            (b'\\', _) if quote != Some(b'\'') || matches!(rest, [b'\\' | b'\'', ..]) => {
                let [letter, after @ ..] = rest else {
                    return Err(Error::new("invalid backslash at end of string in -S"));
                };
                rest = after;
                match (*letter, quote) {
                    (b'_', None) => words.extend(word.take()),
                    (b'c', None) => break,
                    (letter, _) => word.get_or_insert_default().push(escaped(letter)?),
                }
            }
            (b'$', None | Some(b'"')) => {
                let name = variable_name(here)?;
                rest = &here[name.len() + "${}".len()..];
                if let Some(value) = variable(OsStr::from_bytes(name)) {
                    word.get_or_insert_default().extend(value.as_bytes());
                }
            }
            _ => word.get_or_insert_default().push(*byte),
        }
    }
    if quote.is_some() {
        return Err(Error::new("no terminating quote in -S string"));
    }
    Ok(words.into_iter().chain(word).map(OsString::from_vec).collect())
}

fn escaped(letter: u8) -> Result<u8> {
    Ok(match letter {
        b'"' | b'#' | b'$' | b'\'' | b'\\' => letter,
        b'_' => b' ',
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        b'c' => return Err(Error::new("'\\c' must not appear in double-quoted -S string")),
        _ => return Err(Error::new(format!("invalid sequence '\\{}' in -S", char::from(letter)))),
    })
}

/// The name in the `${NAME}` that `text` starts with.
fn variable_name(text: &[u8]) -> Result<&[u8]> {
    let inside = text.strip_prefix(b"${").unwrap_or_default();
    let length =
        inside.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    if length > 0 && !inside[0].is_ascii_digit() && inside.get(length) == Some(&b'}') {
        return Ok(&inside[..length]);
    }
    Err(Error::new([b"only ${VARNAME} expansion is supported, error at: ", text].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_come_back_whole() {
        let mut rng = fastrand::Rng::with_seed(7);
        let alphabet: Vec<char> = "a \t'\"\\$#{}_c".chars().collect();
        for _ in 0..2000 {
            let words: Vec<String> = (0..rng.usize(..4))
                .map(|_| {
                    (0..rng.usize(..6)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
                })
                .collect();
            let quoted = words
                .iter()
                .map(|word| format!("'{}' ", word.replace('\\', "\\\\").replace('\'', "\\'")));
            let text: String = quoted.collect();
            assert_eq!(
                split(text.as_bytes(), |_| None).unwrap(),
                words.iter().map(OsString::from).collect::<Vec<_>>()
            );
            let raw = words.concat();
            assert!(split(raw.as_bytes(), |_| None).map_or(0, |words| words.len()) <= raw.len());
        }
    }
}
