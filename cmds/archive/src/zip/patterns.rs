//! A list of names and patterns for the members of an archive.

use std::cell::Cell;
use std::collections::HashMap;

use agentbox_regex::glob::{GlobOptions, Pattern};
use bstr::ByteSlice;

#[derive(Clone, Copy, Default)]
pub struct Matching {
    pub ignore_case: bool,
    pub no_wildcards: bool,
    pub stops_at_slash: bool,
}

pub struct Patterns<'a> {
    texts: &'a [Vec<u8>],
    /// Plain names are looked up, since there can be as many as there are members.
    plain: HashMap<&'a [u8], Cell<bool>>,
    wild: HashMap<&'a [u8], (Pattern, Cell<bool>)>,
}

impl<'a> Patterns<'a> {
    pub fn new(texts: &'a [Vec<u8>], matching: Matching) -> Self {
        let (mut plain, mut wild) = (HashMap::new(), HashMap::new());
        let Matching { ignore_case, no_wildcards, stops_at_slash } = matching;
        for text in texts {
            if no_wildcards || (!ignore_case && text.find_byteset("*?[\\").is_none()) {
                plain.insert(&text[..], Cell::new(false));
            } else {
                // `**` crosses slashes even so.
                let pathname = stops_at_slash && !text.contains_str("**");
                let pattern = Pattern::new(
                    text,
                    GlobOptions { ignore_case, pathname, ..GlobOptions::default() },
                );
                wild.insert(&text[..], (pattern, Cell::new(false)));
            }
        }
        Self { texts, plain, wild }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        let wild = self.wild.values().filter(|it| it.0.matches(name)).map(|it| &it.1);
        wild.chain(self.plain.get(name)).fold(false, |_, has_matched| {
            has_matched.set(true);
            true
        })
    }

    /// Those that have matched nothing so far.
    pub fn unmatched(&self) -> impl Iterator<Item = &'a [u8]> {
        self.texts.iter().map(Vec::as_slice).filter(|text| {
            let mark = self.plain.get(text).or_else(|| self.wild.get(text).map(|it| &it.1));
            !mark.is_some_and(Cell::get)
        })
    }
}
