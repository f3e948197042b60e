//! Changing the names of members with `--transform`.

use agentbox_regex::{Captures, Dialect, Regex, RegexOptions, Syntax};
use agentbox_tool::{Error, Result, locale};
use bstr::ByteSlice;

/// What a name is the name of.
#[derive(Clone, Copy)]
pub enum Role {
    Member,
    SymlinkTarget,
    HardLinkTarget,
}

/// For each [`Role`], whether names in it are left alone.
type Spared = [bool; 3];

#[derive(Default)]
pub struct Transforms {
    list: Vec<Transform>,
    /// What the last `flags=` said.
    spared: Spared,
}

/// One `s/PATTERN/REPLACEMENT/FLAGS`.
struct Transform {
    regex: Regex,
    replacement: Vec<u8>,
    /// How many matches are passed over first.
    skipped: usize,
    is_global: bool,
    spared: Spared,
}

/// Applies those of `flags` that name a role.
fn with_roles(mut spared: Spared, flags: &[u8]) -> Spared {
    for flag in flags {
        if let Some(role) = b"rsh".find_byte(flag.to_ascii_lowercase()) {
            spared[role] = flag.is_ascii_uppercase();
        }
    }
    spared
}

impl Transforms {
    pub fn add(&mut self, mut text: &[u8]) -> Result<()> {
        let bad = || Error::usage("Invalid transform expression");
        while !text.is_empty() {
            let flags;
            if let Some(rest) = text.strip_prefix(b"flags=") {
                (flags, text) = rest.split_once_str(";").unwrap_or((rest, b""));
                flags.find_not_byteset("rshRSH").map_or(Ok(()), |_| Err(bad()))?;
                self.spared = with_roles([true; 3], flags);
                continue;
            }
            let [b's', delimiter, rest @ ..] = text else { return Err(bad()) };
            let (pattern, rest) = until(*delimiter, rest).ok_or_else(bad)?;
            let (replacement, rest) = until(*delimiter, rest).ok_or_else(bad)?;
            (flags, text) = rest.split_once_str(";").unwrap_or((rest, b""));
            flags.find_not_byteset("gixrshRSH0123456789").map_or(Ok(()), |_| Err(bad()))?;
            let syntax = if flags.contains(&b'x') { Syntax::Extended } else { Syntax::Basic };
            let options = RegexOptions::new(syntax)
                .dialect(Dialect::Sed)
                .ignore_case(flags.contains(&b'i'))
                .utf8(locale::is_utf8());
            let digits = flags.iter().filter(|flag| flag.is_ascii_digit());
            let number = digits.fold(0usize, |sum, digit| {
                sum.saturating_mul(10).saturating_add((digit & 15).into())
            });
            self.list.push(Transform {
                regex: Regex::new(&pattern, options)?,
                replacement,
                skipped: number.saturating_sub(1),
                is_global: flags.contains(&b'g'),
                spared: with_roles(self.spared, flags),
            });
        }
        Ok(())
    }

    pub fn apply(&self, name: &[u8], role: Role) -> Result<Vec<u8>> {
        let mut transforms = self.list.iter().filter(|each| !each.spared[role as usize]);
        transforms.try_fold(name.to_vec(), |name, transform| transform.apply(&name))
    }
}

impl Transform {
    fn apply(&self, name: &[u8]) -> Result<Vec<u8>> {
        let (mut result, mut captures) = (Vec::new(), Captures::default());
        let (mut done, mut from, mut count) = (0, 0, 0);
        while from <= name.len() && self.regex.captures_at(name, from, &mut captures)? {
            let Some(found) = captures.get(0) else { break };
            (from, count) = (found.end + usize::from(found.is_empty()), count + 1);
            if count <= self.skipped {
                continue;
            }
            result.extend(&name[done..found.start]);
            let group = |number: u8| captures.get(number.into()).map_or(&b""[..], |at| &name[at]);
            self.expand(group, &mut result);
            done = found.end;
            if !self.is_global || done == name.len() {
                break;
            }
        }
        Ok([&result, &name[done..]].concat())
    }

    fn expand<'n>(&self, group: impl Fn(u8) -> &'n [u8], out: &mut Vec<u8>) {
        let (mut rest, mut lasting, mut once) = (&self.replacement[..], b'E', None);
        while !rest.is_empty() {
            let (piece, length): (&[u8], _) = match rest {
                [b'\\', case @ (b'L' | b'U' | b'E' | b'l' | b'u'), ..] => {
                    if case.is_ascii_uppercase() {
                        lasting = *case
                    } else {
                        once = Some(*case)
                    }
                    (b"", 2)
                }
                [b'\\', digit @ b'0'..=b'9', ..] => (group(digit - b'0'), 2),
                [b'\\', b'n', ..] => (b"\n", 2),
                [b'\\', b't', ..] => (b"\t", 2),
                [b'\\', b'\\' | b'&', ..] => (&rest[1..2], 2),
                [b'&', ..] => (group(0), 1),
                _ => (&rest[..1], 1),
            };
            out.extend(piece.iter().map(|byte| match once.take().unwrap_or(lasting) {
                b'L' | b'l' => byte.to_ascii_lowercase(),
                b'U' | b'u' => byte.to_ascii_uppercase(),
                _ => *byte,
            }));
            rest = &rest[length..];
        }
    }
}

/// The text before an unescaped delimiter, and what follows that.
fn until(delimiter: u8, mut text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut taken = Vec::new();
    loop {
        let (piece, length) = match text {
            [] => return None,
            [first, rest @ ..] if *first == delimiter => return Some((taken, rest)),
            [b'\\', second, ..] => (&text[usize::from(*second == delimiter)..2], 2),
            _ => (&text[..1], 1),
        };
        taken.extend(piece);
        text = &text[length..];
    }
}
