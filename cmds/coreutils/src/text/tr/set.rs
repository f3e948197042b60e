//! The sets of `tr`: bytes, ranges, classes and repeats.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::escape;
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Item {
    Range(u8, u8),
    Class(&'static str),
    Equivalent(u8),
    /// With no count, as often as is needed.
    Repeat(u8, Option<u64>),
}

type Test = fn(&u8) -> bool;

const CLASSES: [(&str, Test); 12] = [
    ("alnum", u8::is_ascii_alphanumeric),
    ("alpha", u8::is_ascii_alphabetic),
    ("blank", |byte| matches!(byte, b' ' | b'\t')),
    ("cntrl", u8::is_ascii_control),
    ("digit", u8::is_ascii_digit),
    ("graph", u8::is_ascii_graphic),
    ("lower", u8::is_ascii_lowercase),
    ("print", |byte| matches!(byte, b' '..=b'~')),
    ("punct", u8::is_ascii_punctuation),
    ("space", |byte| matches!(byte, b' ' | b'\t'..=b'\r')),
    ("upper", u8::is_ascii_uppercase),
    ("xdigit", u8::is_ascii_hexdigit),
];

impl Item {
    /// Its bytes in order, each with how often it comes. `fill` is the count of an open repeat.
    pub fn runs(self, fill: u64) -> Vec<(u8, u64)> {
        let once = |byte| (byte, 1);
        match self {
            Self::Range(low, high) => (low..=high).map(once).collect(),
            Self::Class(name) => (0..=255)
                .filter(|byte| CLASSES.iter().any(|class| class.0 == name && class.1(byte)))
                .map(once)
                .collect(),
            Self::Equivalent(byte) => vec![once(byte)],
            Self::Repeat(byte, count) => {
                Some((byte, count.unwrap_or(fill))).filter(|run| run.1 > 0).into_iter().collect()
            }
        }
    }
}

/// A byte, and whether it was written plainly, so that it can have a meaning.
type Token = (u8, bool);

fn tokens(mut text: &[u8], warn: &mut impl FnMut(&str)) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let [first, after @ ..] = text {
        let byte;
        (byte, text) = match (first, after) {
            (b'\\', [high @ b'4'..=b'7', low @ b'0'..=b'7', b'0'..=b'7', ..]) => {
                warn("warning: an octal escape above \\377 is read as two digits and a character");
                ((high - b'0') * 8 + (low - b'0'), &after[2..])
            }
            (b'\\', [letter, rest @ ..]) => escape::standard(after).unwrap_or((*letter, rest)),
            (b'\\', []) => {
                warn("warning: an unescaped backslash at end of string is not portable");
                (*first, after)
            }
            _ => (*first, after),
        };
        tokens.push((byte, *first != b'\\'));
    }
    tokens
}

pub fn parse(text: &OsStr, warn: &mut impl FnMut(&str)) -> Result<Vec<Item>> {
    let tokens = tokens(text.as_bytes(), warn);
    let (mut rest, mut items) = (&*tokens, Vec::new());
    while let [first, after @ ..] = rest {
        let item;
        (item, rest) = match (
            (*first == (b'[', true)).then(|| bracketed(after)).transpose()?.flatten(),
            after,
        ) {
            (Some(found), _) => found,
            (None, [(b'-', true), (high, _), ..]) if *high < first.0 => {
                let range = [first.0, b'-', *high].escape_ascii().to_string();
                return Err(Error::new(format!(
                    "range-endpoints of '{range}' are in reverse collating sequence order"
                )));
            }
            (None, [(b'-', true), (high, _), rest @ ..]) => (Item::Range(first.0, *high), rest),
            (None, _) => (Item::Range(first.0, first.0), after),
        };
        items.push(item);
    }
    Ok(items)
}

/// The construct that goes on after a `[`, if one does.
fn bracketed(tokens: &[Token]) -> Result<Option<(Item, &[Token])>> {
    let bytes = |tokens: &[Token]| tokens.iter().map(|token| token.0).collect::<Vec<_>>();
    let count = match tokens {
        [_, (b'*', true), rest @ ..] => rest
            .iter()
            .take_while(|token| token.1)
            .position(|token| token.0 == b']')
            .map(|end| bytes(&rest[..end])),
        _ => None,
    };
    if let [mark @ (b':' | b'=', true), rest @ ..] = tokens
        && let Some(end) = rest.windows(2).position(|pair| pair == [*mark, (b']', true)])
    {
        let name = bytes(&rest[..end]);
        let found = match (mark.0, &*name) {
            (b'=', &[byte]) => Some(Item::Equivalent(byte)),
            (b'=', _) => None,
            _ => CLASSES
                .iter()
                .find(|class| class.0.as_bytes() == name)
                .map(|class| Item::Class(class.0)),
        };
        if found.is_some()
            || !count.as_ref().is_some_and(|count| count.iter().all(u8::is_ascii_digit))
        {
            let kind = if mark.0 == b'=' { "equivalence" } else { "character" };
            let found = found.ok_or_else(|| {
                Error::new(format!("invalid {kind} class {}", quote(OsStr::from_bytes(&name))))
            })?;
            return Ok(Some((found, &rest[end + 2..])));
        }
    }
    let Some(count) = count else { return Ok(None) };
    let text = String::from_utf8_lossy(&count);
    let number = if text.is_empty() {
        Ok(0)
    } else {
        u64::from_str_radix(&text, if text.starts_with('0') { 8 } else { 10 })
    };
    let number = number.map_err(|_| {
        Error::new(format!("invalid repeat count {} in [c*n] construct", quote(&*text)))
    })?;
    Ok(Some((
        Item::Repeat(tokens[0].0, (number > 0).then_some(number)),
        &tokens[count.len() + 3..],
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_bytes_stand_for_themselves_and_plain_ones_never_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: Vec<u8> =
                (0..rng.usize(..9)).map(|_| *rng.choice(br"[[]]::=*-\47a").unwrap()).collect();
            let _ = parse(OsStr::from_bytes(&text), &mut |_| {});
            let escaped: String = text.iter().map(|byte| format!("\\{byte:03o}")).collect();
            let items = parse(escaped.as_ref(), &mut |_| {}).unwrap();
            assert!(items.into_iter().eq(text.iter().map(|&byte| Item::Range(byte, byte))));
        }
    }
}
