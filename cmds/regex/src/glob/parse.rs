//! Reads a pattern into tokens.

use super::groups::{Group, Kind};
use super::{Bracket, Options, Token, decode, lower};

/// Groups nested deeper than this stand for themselves.
const MOST_DEPTH: usize = 100;

pub(super) fn tokens(mut rest: &[u8], options: Options, depth: usize) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(rest.len());
    while let [first, after @ ..] = rest {
        if let Some((group, length)) = group(rest, options, depth) {
            tokens.push(Token::Group(Box::new(group)));
            rest = &rest[length..];
            continue;
        }
        let (token, after) = match first {
            b'*' => (Token::Star, after),
            b'?' => (Token::Any, after),
            b'[' if let Some((bracket, length)) = Bracket::parse(after, options) => {
                (Token::Bracket(Box::new(bracket)), &after[length..])
            }
            _ => {
                let escapes = *first == b'\\' && !options.no_escape && !after.is_empty();
                let text = if escapes { after } else { rest };
                let (unit, length) = decode(text, options.bytes);
                let unit = if options.ignore_case { lower(unit) } else { unit };
                (Token::Literal(unit), &text[length..])
            }
        };
        if !matches!((&token, tokens.last()), (Token::Star, Some(Token::Star))) {
            tokens.push(token);
        }
        rest = after;
    }
    tokens
}

/// The group that `text` starts with, and its length.
fn group(text: &[u8], options: Options, depth: usize) -> Option<(Group, usize)> {
    if !options.extended || depth >= MOST_DEPTH || text.get(1) != Some(&b'(') {
        return None;
    }
    let kind = match text[0] {
        b'?' => Kind::Optional,
        b'*' => Kind::AnyNumber,
        b'+' => Kind::AtLeastOne,
        b'@' => Kind::One,
        b'!' => Kind::Not,
        _ => return None,
    };
    let mut bounds = vec![1];
    let (mut at, mut open) = (2, 1);
    while open > 0 {
        match text.get(at)? {
            b'\\' if !options.no_escape => at += 1,
            b'[' => at += Bracket::parse(&text[at + 1..], options).map_or(0, |(_, length)| length),
            b'(' => open += 1,
            b')' => open -= 1,
            b'|' if open == 1 => bounds.push(at),
            _ => {}
        }
        at += 1;
    }
    bounds.push(at - 1);
    let branch = |pair: &[usize]| tokens(&text[pair[0] + 1..pair[1]], options, depth + 1);
    Some((Group { kind, branches: bounds.windows(2).map(branch).collect() }, at))
}
