//! Reads a pattern into tokens.

use super::groups::{Group, Kind};
use super::{Bracket, GlobOptions, GlobToken, decode, lower};

/// Groups nested deeper than this stand for themselves.
const MOST_DEPTH: usize = 100;

pub(super) fn tokens(mut rest: &[u8], options: GlobOptions, depth: usize) -> Vec<GlobToken> {
    let mut tokens = Vec::with_capacity(rest.len());
    // As in bash, everything from a group that is never closed stands for itself.
    let mut is_literal = false;
    while let [first, after @ ..] = rest {
        if !is_literal
            && options.extended
            && depth < MOST_DEPTH
            && matches!(rest, [b'?' | b'*' | b'+' | b'@' | b'!', b'(', ..])
        {
            let Some((group, length)) = group(rest, options, depth) else {
                is_literal = true;
                continue;
            };
            tokens.push(GlobToken::Group(Box::new(group)));
            rest = &rest[length..];
            continue;
        }
        let (token, after) = match first {
            b'*' if !is_literal => (GlobToken::Star, after),
            b'?' if !is_literal => (GlobToken::Any, after),
            b'[' if !is_literal && let Some((bracket, length)) = Bracket::parse(after, options) => {
                (GlobToken::Bracket(Box::new(bracket)), &after[length..])
            }
            _ => {
                let escapes = *first == b'\\' && !options.no_escape && !after.is_empty();
                let text = if escapes { after } else { rest };
                let (unit, length) = decode(text, options.bytes);
                let unit = if options.ignore_case { lower(unit) } else { unit };
                (GlobToken::Literal(unit), &text[length..])
            }
        };
        if !matches!((&token, tokens.last()), (GlobToken::Star, Some(GlobToken::Star))) {
            tokens.push(token);
        }
        rest = after;
    }
    tokens
}

/// The group that `text` starts with, and its length.
fn group(text: &[u8], options: GlobOptions, depth: usize) -> Option<(Group, usize)> {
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
            b'[' => at += Bracket::parse(&text[at + 1..], options)?.1,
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
