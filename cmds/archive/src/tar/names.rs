//! Matching the names of members, and cutting them down.

use std::path::PathBuf;

use agentbox_regex::glob::{self, Pattern};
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
    /// How many of the exclusions came before it.
    pub exclusions: usize,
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
        let options = glob::GlobOptions {
            ignore_case: matching.ignore_case,
            pathname: matching.wildcards_stop_at_slash,
            leading_dir: !matching.no_recursion,
            ..glob::GlobOptions::default()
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
