//! Choosing members by name, and changing their names.

use std::path::PathBuf;

use agentbox_regex::glob::{self, Pattern};
use agentbox_regex::{Captures, Dialect, Options, Regex, Syntax};
use agentbox_tool::{Error, Result, locale};
use bstr::ByteSlice;

/// How names are matched. What is not said depends on whether they select or exclude.
#[derive(Clone, Copy, Default)]
pub struct Matching {
    pub wildcards: Option<bool>,
    pub anchored: Option<bool>,
    pub ignore_case: bool,
    pub wildcards_stop_at_slash: bool,
    pub no_recursion: bool,
}

/// A name from the command line, with the options that were in force where it stood.
pub struct Name {
    pub text: Vec<u8>,
    pub directory: PathBuf,
    pub matching: Matching,
}

pub struct Matcher {
    pattern: Pattern,
    is_anchored: bool,
}

impl Matcher {
    pub fn selecting(text: &[u8], matching: Matching) -> Self {
        Self::new(
            text,
            matching,
            matching.wildcards.unwrap_or(false),
            matching.anchored.unwrap_or(true),
        )
    }

    pub fn excluding(text: &[u8], matching: Matching) -> Self {
        Self::new(
            text,
            matching,
            matching.wildcards.unwrap_or(true),
            matching.anchored.unwrap_or(false),
        )
    }

    fn new(text: &[u8], matching: Matching, wildcards: bool, is_anchored: bool) -> Self {
        let options = glob::Options {
            ignore_case: matching.ignore_case,
            pathname: matching.wildcards_stop_at_slash,
            leading_dir: !matching.no_recursion,
            ..glob::Options::default()
        };
        let mut pattern = Vec::new();
        for &byte in without_trailing_slashes(text) {
            pattern.extend((!wildcards && b"*?[\\".contains(&byte)).then_some(b'\\'));
            pattern.push(byte);
        }
        Self { pattern: Pattern::new(&pattern, options), is_anchored }
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        let name = without_trailing_slashes(name);
        self.pattern.matches(name)
            || (!self.is_anchored
                && name.find_iter("/").any(|at| self.pattern.matches(&name[at + 1..])))
    }
}

pub fn without_trailing_slashes(name: &[u8]) -> &[u8] {
    &name[..name.rfind_not_byteset("/").map_or(name.len().min(1), |at| at + 1)]
}

/// Splits a name after its leading slashes and its last `..`.
pub fn split_unsafe_prefix(name: &[u8]) -> (&[u8], &[u8]) {
    let (mut at, mut end) = (0, 0);
    for part in name.split_str("/") {
        at += part.len() + 1;
        end = if part == b".." { name.len().min(at) } else { end };
    }
    name.split_at(name[end..].find_not_byteset("/").map_or(name.len(), |skipped| end + skipped))
}

/// A name without its first `count` parts, if it has more.
pub fn strip_components(mut name: &[u8], count: usize) -> Option<&[u8]> {
    for _ in 0..count {
        name = &name[name.find_byte(b'/')?..];
        name = &name[name.find_not_byteset("/")?..];
    }
    Some(name)
}

/// One `s/PATTERN/REPLACEMENT/FLAGS` of `--transform`.
pub struct Transform {
    regex: Regex,
    replacement: Vec<u8>,
    is_global: bool,
    pub applies_to_symlinks: bool,
}

impl Transform {
    pub fn parse_all(mut text: &[u8]) -> Result<Vec<Self>> {
        let bad = || Error::usage("Invalid or unsupported transform expression");
        let mut transforms = Vec::new();
        while !text.is_empty() {
            let [b's', delimiter, rest @ ..] = text else { return Err(bad()) };
            let (pattern, rest) = until(*delimiter, rest).ok_or_else(bad)?;
            let (replacement, rest) = until(*delimiter, rest).ok_or_else(bad)?;
            let flags;
            (flags, text) = rest.split_once_str(";").unwrap_or((rest, b""));
            let changes_case =
                replacement.windows(2).any(|pair| pair[0] == b'\\' && b"LUluE".contains(&pair[1]));
            if changes_case || flags.find_not_byteset("gixrshS").is_some() {
                return Err(bad());
            }
            let syntax = if flags.contains(&b'x') { Syntax::Extended } else { Syntax::Basic };
            let options = Options::new(syntax)
                .dialect(Dialect::Sed)
                .ignore_case(flags.contains(&b'i'))
                .utf8(locale::is_utf8());
            let (is_global, applies_to_symlinks) = (flags.contains(&b'g'), !flags.contains(&b'S'));
            transforms.push(Self {
                regex: Regex::new(&pattern, options)?,
                replacement,
                is_global,
                applies_to_symlinks,
            });
        }
        Ok(transforms)
    }

    pub fn apply(&self, name: &[u8]) -> Result<Vec<u8>> {
        let (mut result, mut done, mut from, mut captures) =
            (Vec::new(), 0, 0, Captures::default());
        while from <= name.len() && self.regex.captures_at(name, from, &mut captures)? {
            let group =
                |number: u8| captures.get(number.into()).map_or(&b""[..], |range| &name[range]);
            let Some(found) = captures.get(0) else { break };
            result.extend(&name[done..found.start]);
            let mut bytes = self.replacement.iter().copied();
            while let Some(byte) = bytes.next() {
                match (byte, if byte == b'\\' { bytes.next() } else { None }) {
                    (b'&', _) => result.extend(group(0)),
                    (_, Some(digit @ b'0'..=b'9')) => result.extend(group(digit - b'0')),
                    (_, escaped) => result.push(escaped.unwrap_or(byte)),
                }
            }
            (done, from) = (found.end, found.end + usize::from(found.is_empty()));
            if !self.is_global || done == name.len() {
                break;
            }
        }
        Ok([&result, &name[done..]].concat())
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
