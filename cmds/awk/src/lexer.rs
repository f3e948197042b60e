//! Turns the program's text into tokens.

use agentbox_common::escape;

use crate::ast::Builtin;
use crate::cli::Dialect;
use crate::runtime::number;
use crate::source::{Mistake, Position};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    String(Vec<u8>),
    Regex(&'a [u8]),
    Name(&'a str),
    /// A name with a parenthesis directly after it.
    Callee(&'a str),
    Builtin(Builtin),
    /// A keyword, an operator or a newline.
    Fixed(&'static str),
    End,
}

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "BEGIN", "END", "BEGINFILE", "ENDFILE", "break", "case", "continue", "default", "delete", "do",
    "else", "exit", "for", "func", "function", "getline", "if", "in", "next", "nextfile", "print",
    "printf", "return", "switch", "while",
];

/// Longest first.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "**=", "**", "&&", "||", "|&", "++", "--", "+=", "-=", "*=", "/=", "%=", "^=", "==", "!=", "<=",
    ">=", ">>", "!~", "{", "}", "(", ")", "[", "]", ";", ",", "+", "-", "*", "/", "%", "^", "!", "<",
    ">", "|", "?", ":", "~", "$", "=", "@", "\n",
];

/// The tokens of `text`, ending with [`Token::End`].
pub fn tokenize<'a>(
    text: &'a [u8],
    dialect: Dialect,
    warnings: &mut Vec<Mistake>,
) -> Result<Vec<(Token<'a>, Position)>, Mistake> {
    let mut tokens: Vec<(Token, Position)> = Vec::new();
    // For each open parenthesis, whether a statement follows it.
    let (mut at, mut headings, mut follows_operand) = (0, Vec::new(), false);
    loop {
        at += blank_length(&text[at..]);
        let rest = &text[at..];
        let (token, length) = match rest {
            [] => break,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                let read = if dialect == Dialect::Gnu { number::literal } else { number::decimal };
                let (value, length) = read(rest);
                (Token::Number(value), length)
            }
            [b'"', body @ ..] => {
                let length =
                    string_length(body).ok_or_else(|| Mistake::new(at, "unterminated string"))?;
                let string = unescape(&body[..length], dialect, |message| {
                    if warnings.iter().all(|earlier| earlier.message != message) {
                        warnings.push(Mistake::new(at, message));
                    }
                });
                (Token::String(string), length + 2)
            }
            [b'/', body @ ..] if !follows_operand => {
                let length =
                    regex_length(body).ok_or_else(|| Mistake::new(at, "unterminated regexp"))?;
                (Token::Regex(&body[..length]), length + 2)
            }
            [first, ..] if first.is_ascii_alphabetic() || *first == b'_' => word(rest, dialect),
            [b'\\', ..] => return Err(Mistake::new(at, "backslash not last character on line")),
            [first, ..] => {
                let fits = |op: &&&str| {
                    op.as_bytes()[0] == *first
                        && rest.starts_with(op.as_bytes())
                        && has(dialect, op)
                };
                let operator = OPERATORS.iter().find(fits).ok_or_else(|| {
                    Mistake::new(
                        at,
                        format!("invalid char '{}' in expression", first.escape_ascii()),
                    )
                })?;
                (Token::Fixed(operator), operator.len())
            }
        };
        if token == Token::Fixed("(") {
            headings.push(matches!(tokens.last(), Some((Token::Fixed("if" | "while" | "for"), _))));
        }
        follows_operand =
            ends_operand(&token) && !(token == Token::Fixed(")") && headings.pop() == Some(true));
        tokens.push((token, at));
        at += length;
    }
    tokens.push((Token::End, at));
    Ok(tokens)
}

/// Whether `text` can name a variable.
pub fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && word(text, Dialect::Gnu).1 == text.len()
}

/// Whether `name` is a keyword or a built-in function.
pub fn is_reserved(name: &[u8], dialect: Dialect) -> bool {
    matches!(word(name, dialect).0, Token::Fixed(_) | Token::Builtin(_))
}

/// Whether a keyword or an operator is part of the language.
fn has(dialect: Dialect, fixed: &str) -> bool {
    match fixed {
        "BEGINFILE" | "ENDFILE" | "case" | "default" | "switch" | "|&" | "@" => {
            dialect == Dialect::Gnu
        }
        "func" | "**" | "**=" => dialect != Dialect::Posix,
        _ => true,
    }
}

fn word(text: &[u8], dialect: Dialect) -> (Token<'_>, usize) {
    let run =
        |text: &[u8]| text.iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'_').count();
    let mut length = run(text);
    if let [b':', b':', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] = text[length..] {
        length += 2 + run(&text[length + 2..]);
    }
    let name = str::from_utf8(&text[..length]).unwrap_or_default();
    let name = name.strip_prefix("awk::").unwrap_or(name);
    let builtin = Builtin::named(name).filter(|it| dialect == Dialect::Gnu || !it.is_extension());
    let token = if let Some(keyword) = KEYWORDS.iter().find(|it| **it == name && has(dialect, it)) {
        Token::Fixed(keyword)
    } else if let Some(builtin) = builtin {
        Token::Builtin(builtin)
    } else if text.get(length) == Some(&b'(') {
        Token::Callee(name)
    } else {
        Token::Name(name)
    };
    (token, length)
}

/// After such a token a slash divides.
fn ends_operand(token: &Token) -> bool {
    match token {
        Token::Fixed(text) => matches!(*text, ")" | "]" | "++" | "--" | "getline"),
        _ => true,
    }
}

fn blank_length(text: &[u8]) -> usize {
    let mut at = 0;
    loop {
        at += match &text[at..] {
            [b' ' | b'\t' | b'\r', ..] => 1,
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'#', rest @ ..] => 1 + memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            _ => return at,
        };
    }
}

fn string_length(body: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += match body.get(at..)? {
            [b'"', ..] => return Some(at),
            [] | [b'\n', ..] => return None,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', ..] => 2,
            _ => 1,
        };
    }
}

/// A slash inside brackets does not end the expression.
fn regex_length(body: &[u8]) -> Option<usize> {
    let (mut at, mut brackets) = (0, 0);
    loop {
        let (length, open) = match (body.get(at..)?, brackets) {
            ([b'/', ..], 0) => return Some(at),
            ([] | [b'\n', ..], _) => return None,
            ([b'\\', ..], _) => (2, brackets),
            ([b'[', b'^', b']', ..], 0) => (3, 1),
            ([b'[', b']', ..], 0) => (2, 1),
            ([b'[', ..], 0) | ([b'[', b':', ..], _) => (1, brackets + 1),
            ([b']', ..], 1..) => (1, brackets - 1),
            _ => (1, brackets),
        };
        (at, brackets) = (at + length, open);
    }
}

/// Replaces the escape sequences of a string constant or a command-line assignment.
pub fn unescape(mut text: &[u8], dialect: Dialect, mut warn: impl FnMut(String)) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, length) = match text {
            [] => return bytes,
            [b'\\', b'\n', ..] => (None, 2),
            [b'\\', b'\r', b'\n', ..] => (None, 3),
            [b'\\', b'0'..=b'7', ..] => numeric_escape(text, 1, 8, 3),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() && dialect != Dialect::Posix => {
                numeric_escape(text, 2, 16, 2)
            }
            [b'\\', letter, ..] => match escape::control(*letter) {
                Some(byte) => (Some(byte), 2),
                None => {
                    if !b"\"\\".contains(letter) {
                        let c = char::from(*letter);
                        warn(format!("escape sequence `\\{c}' treated as plain `{c}'"));
                    }
                    (Some(*letter), 2)
                }
            },
            [byte, ..] => (Some(*byte), 1),
        };
        bytes.extend(byte);
        text = &text[length..];
    }
}

fn numeric_escape(text: &[u8], skip: usize, radix: u32, most: usize) -> (Option<u8>, usize) {
    let (value, count) = escape::number(&text[skip..], radix, most);
    (Some(value as u8), skip + count)
}
