//! Bracket expressions such as `[!a-z[:digit:]]`.

use bstr::ByteSlice;

use super::{GlobOptions, GlobUnit, decode, lower};
use crate::class::Named;

#[derive(Clone, Debug)]
pub(super) struct Bracket {
    negated: bool,
    ranges: Vec<(GlobUnit, GlobUnit)>,
    classes: Vec<Named>,
}

impl Bracket {
    /// Reads what follows a `[`, and says how much that was. `None` if it is never closed.
    pub(super) fn parse(text: &[u8], options: GlobOptions) -> Option<(Self, usize)> {
        let negated = matches!(text.first()?, b'!' | b'^');
        let mut bracket = Self { negated, ranges: Vec::new(), classes: Vec::new() };
        let first = usize::from(negated);
        let mut at = first;
        while *text.get(at)? != b']' || at == first {
            if let Some(name) = delimited(&text[at..], b':') {
                match name {
                    b"ascii" => bracket.ranges.push((0, 0x7f)),
                    b"word" => bracket.classes.push(Named::Word),
                    _ => bracket.classes.extend(Named::from_name(name)),
                }
                at += name.len() + 4;
                continue;
            }
            let low = member(text, &mut at, options)?;
            let mut high = low;
            if text.get(at) == Some(&b'-') && *text.get(at + 1)? != b']' {
                at += 1;
                high = member(text, &mut at, options)?;
            }
            let fold = |unit| if options.ignore_case { lower(unit) } else { unit };
            bracket.ranges.push((fold(low), fold(high)));
        }
        Some((bracket, at + 1))
    }

    pub(super) fn contains(&self, unit: GlobUnit, ignore_case: bool) -> bool {
        let folded = if ignore_case { lower(unit) } else { unit };
        let listed = self.ranges.iter().any(|&(low, high)| (low..=high).contains(&folded))
            || char::from_u32(unit).is_some_and(|c| self.classes.iter().any(|class| class.has(c)));
        listed != self.negated
    }
}

/// The name in `[:name:]`, `[=name=]` or `[.name.]`.
fn delimited(text: &[u8], mark: u8) -> Option<&[u8]> {
    const LONGEST_NAME: usize = 32;
    let rest = text.strip_prefix(&[b'[', mark])?;
    Some(&rest[..rest[..rest.len().min(LONGEST_NAME)].find([mark, b']'])?])
}

fn member(text: &[u8], at: &mut usize, options: GlobOptions) -> Option<GlobUnit> {
    let rest = &text[*at..];
    if let Some(name) = delimited(rest, b'.').or_else(|| delimited(rest, b'='))
        && !name.is_empty()
        && let (unit, length) = decode(name, options.bytes)
        && length == name.len()
    {
        *at += length + 4;
        return Some(unit);
    }
    *at += usize::from(rest[0] == b'\\' && !options.no_escape);
    text.get(*at)?;
    let (unit, length) = decode(&text[*at..], options.bytes);
    *at += length;
    Some(unit)
}
