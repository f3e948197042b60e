//! The operators of `${...}` that rewrite each value: trimming, replacing, case and `@`.

use agentbox_regex::glob::{GlobExtent, Pattern};

use super::Purpose;
use super::parameter::Found;
use crate::options::Switch;
use crate::shell::{Flow, Shell};
use crate::syntax::{Name, Operator, Parameter, Part, Side};
use crate::text::{Bytes, Case, Encoding};
use crate::{limits, quote};

impl Shell {
    pub(super) fn edit(&mut self, operator: &Operator, found: Found) -> Flow<Found> {
        match operator {
            _ if matches!(found, Found::Unset) => Ok(found),
            Operator::Remove { side, extent, pattern } => {
                let pattern = Pattern::new(
                    &self.expand_for(Purpose::Pattern, pattern)?,
                    self.glob_options(false),
                );
                found.map(|mut text| {
                    match side {
                        Side::Start => {
                            drop(text.drain(..pattern.prefix(&text, *extent).unwrap_or(0)))
                        }
                        Side::End => {
                            text.truncate(pattern.suffix(&text, *extent).unwrap_or(text.len()))
                        }
                    }
                    Ok(text)
                })
            }
            Operator::Replace { all, pattern, replacement } => {
                self.replace(found, *all, pattern, replacement)
            }
            Operator::Case { case, all, pattern } => {
                let text = self.expand_for(Purpose::Pattern, pattern)?;
                let pattern =
                    (!text.is_empty()).then(|| Pattern::new(&text, self.glob_options(false)));
                let encoding = self.vars.encoding();
                found.map(|text| Ok(change_case(&text, *case, *all, pattern.as_ref(), encoding)))
            }
            _ => Ok(found),
        }
    }

    fn replace(
        &mut self,
        found: Found,
        all: bool,
        pattern: &[Part],
        replacement: &[Part],
    ) -> Flow<Found> {
        let pattern = self.expand_for(Purpose::Pattern, pattern)?;
        let (anchor, pattern) = match &pattern[..] {
            [b'#', rest @ ..] if !all => (Some(Side::Start), rest),
            [b'%', rest @ ..] if !all => (Some(Side::End), rest),
            whole => (None, whole),
        };
        let pieces = match self.has(Switch::PatSubReplacement) {
            true => around_ampersands(&self.expand_for(Purpose::Replacement, replacement)?),
            false => vec![self.expand_text(replacement)?],
        };
        // bash takes a pattern such as `[^]]` for longer than it is, and so never finds it.
        let is_mismeasured = !pattern.contains(&b'*')
            && pattern.windows(3).any(|three| three == b"[^]" || three == b"[!]");
        if (pattern.is_empty() && anchor.is_none()) || is_mismeasured {
            return Ok(found);
        }
        let (pattern, encoding) = (self.pattern(pattern), self.vars.encoding());
        let find = |text: &[u8]| match anchor {
            Some(Side::Start) => pattern.prefix(text, GlobExtent::Longest).map(|end| 0..end),
            Some(Side::End) => {
                pattern.suffix(text, GlobExtent::Longest).map(|start| start..text.len())
            }
            None => pattern.find(text),
        };
        found.map(|text| {
            let (mut out, mut rest) = (Bytes::new(), &text[..]);
            while let Some(range) = find(rest).filter(|_| out.len() <= limits::TEXT_BYTES) {
                out.extend(&rest[..range.start]);
                for (index, piece) in pieces.iter().enumerate() {
                    out.extend(if index > 0 { &rest[range.clone()] } else { &[] });
                    out.extend(piece);
                }
                rest = &rest[range.end..];
                if range.is_empty() {
                    let (character, after) = rest.split_at(encoding.offset(rest, 1));
                    out.extend(character);
                    rest = after;
                }
                if !all || rest.is_empty() {
                    break;
                }
            }
            out.extend(rest);
            self.check_size(out.len()).map(|()| out)
        })
    }

    /// `${name@letter}`.
    pub(super) fn transform(
        &mut self,
        letter: u8,
        found: Found,
        parameter: &Parameter,
    ) -> Flow<Found> {
        let encoding = self.vars.encoding();
        let id = self.variable_of(parameter);
        let variable = id.map(|id| &self.vars[id]);
        let letters = variable.map(|variable| variable.letters()).unwrap_or_default();
        let array = id.zip(variable).filter(|(_, variable)| variable.is_array());
        Ok(match (letter, found, array) {
            (b'E', found, _) => found.map(|text| Ok(quote::decode_ansi(&text, encoding)))?,
            (b'P', found, _) => found.map(|text| self.expand_prompt(&text))?,
            (b'U' | b'u', found, _) => found
                .map(|text| Ok(change_case(&text, Case::Upper, letter == b'U', None, encoding)))?,
            (b'L', found, _) => found.map(|text| Ok(Case::Lower.apply(&text, encoding)))?,
            (b'a', Found::Many(items, join), _) if !items.is_empty() => {
                Found::Many(vec![letters; items.len()], join)
            }
            (b'a', found @ Found::Many(..), _) if id.is_none() => found,
            (b'a', ..) => Found::One(letters),
            (b'A', Found::Many(_, join), Some((id, _))) => {
                let declaration = self.vars.declaration(id);
                Found::Many(
                    declaration.splitn(3, |&byte| byte == b' ').map(Bytes::from).collect(),
                    join,
                )
            }
            (b'A', Found::Many(items, join), _)
                if matches!(parameter.name, Name::All(_)) && !items.is_empty() =>
            {
                let quoted = items.iter().map(|item| quote::always(item, encoding));
                Found::Many([b"set".into(), b"--".into()].into_iter().chain(quoted).collect(), join)
            }
            (b'A', Found::Many(items, join), _) if items.is_empty() => Found::Many(items, join),
            (b'A', found, _) => {
                let Some(name) = id.map(|id| self.vars.name(id)) else { return Ok(Found::Unset) };
                let head = if letters.is_empty() {
                    name.into()
                } else {
                    bytes!["declare -", letters, " ", name]
                };
                match found {
                    Found::Unset if !letters.is_empty() => Found::One(head),
                    _ => found.map(|text| Ok(bytes![head, "=", quote::always(&text, encoding)]))?,
                }
            }
            (b'K', Found::Many(items, _), Some((_, array))) if !items.is_empty() => {
                let pairs = array.quoted_entries(encoding).flat_map(|(key, value)| [key, value]);
                Found::One(bytes![
                    bstr::join(" ", pairs),
                    if array.is_associative() { " " } else { "" }
                ])
            }
            (b'k', Found::Many(items, join), Some((_, array))) => Found::Many(
                array.keys().into_iter().zip(items).flat_map(|(key, value)| [key, value]).collect(),
                join,
            ),
            (b'Q' | b'K' | b'k', found, _) => {
                found.map(|text| Ok(quote::always(&text, encoding)))?
            }
            (_, found, _) => found.map(|_| {
                Err(self.fatal(bytes![
                    "${",
                    parameter.label(),
                    [b'@', letter],
                    "}: bad substitution"
                ]))
            })?,
        })
    }
}

fn change_case(
    text: &[u8],
    case: Case,
    all: bool,
    pattern: Option<&Pattern>,
    encoding: Encoding,
) -> Bytes {
    let mut out = Bytes::with_capacity(text.len());
    for (index, character) in encoding.characters(text).enumerate() {
        if (all || index == 0) && pattern.is_none_or(|pattern| pattern.matches(character)) {
            case.push(character, &mut out);
        } else {
            out.extend(character);
        }
    }
    out
}

/// The text between the unescaped ampersands of a replacement.
fn around_ampersands(mut replacement: &[u8]) -> Vec<Bytes> {
    let (mut pieces, mut piece) = (Vec::new(), Bytes::new());
    while let Some(&byte) = replacement.split_off_first() {
        match (byte, replacement.first()) {
            (b'&', _) => pieces.push(std::mem::take(&mut piece)),
            (b'\\', Some(b'&' | b'\\')) => piece.extend(replacement.split_off_first()),
            _ => piece.push(byte),
        }
    }
    pieces.push(piece);
    pieces
}
