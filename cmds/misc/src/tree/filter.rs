//! The patterns that choose what `tree` lists: `-P`, `-I` and `.gitignore` files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_regex::glob::{GlobOptions, Pattern};
use bstr::ByteSlice;

/// One alternative of a pattern, or one line of a `.gitignore`.
pub struct Rule {
    /// A pattern for each part of a path. `None` is `**`.
    parts: Vec<Option<Pattern>>,
    directories_only: bool,
    /// How many parts of a path lie before the first that is matched, unless any number may.
    anchor: Option<usize>,
    pub is_negated: bool,
}

impl Rule {
    fn new(text: &[u8], ignore_case: bool) -> Self {
        let options = GlobOptions { ignore_case, ..GlobOptions::default() };
        let parts = text.split_str("/").filter(|part| !part.is_empty());
        let parts =
            parts.map(|part| (part != b"**").then(|| Pattern::new(part, options))).collect();
        Self { parts, directories_only: text.ends_with(b"/"), anchor: None, is_negated: false }
    }

    pub fn from_options(patterns: &[OsString], ignore_case: bool) -> Vec<Self> {
        let alternatives = patterns.iter().flat_map(|pattern| pattern.as_bytes().split_str("|"));
        let rules =
            alternatives.filter(|text| !text.is_empty()).map(|text| Self::new(text, ignore_case));
        // These are for a name alone, so one with a slash inside matches nothing.
        rules.filter(|rule| rule.parts.len() == 1).collect()
    }

    pub fn from_gitignore(directory: &Path) -> Vec<Self> {
        let text = std::fs::read(directory.join(".gitignore")).unwrap_or_default();
        let lines = text
            .lines()
            .map(<[u8]>::trim_ascii_end)
            .filter(|line| !line.is_empty() && line[0] != b'#');
        let rule = |line: &[u8]| {
            let pattern = line.strip_prefix(b"!").unwrap_or(line);
            let is_anchored = pattern.strip_suffix(b"/").unwrap_or(pattern).contains(&b'/');
            let anchor = is_anchored.then(|| directory.iter().count());
            Self { anchor, is_negated: line[0] == b'!', ..Self::new(pattern, false) }
        };
        lines.map(rule).collect()
    }

    pub fn matches(&self, path: &Path, is_directory: bool) -> bool {
        // Which prefixes of the rule match the parts of the path so far.
        let mut alive = vec![false; self.parts.len() + 1];
        alive[0] = true;
        for name in path.iter().skip(self.anchor.unwrap_or(0)) {
            for (at, part) in self.parts.iter().enumerate() {
                alive[at + 1] |= part.is_none() && alive[at];
            }
            for (at, part) in self.parts.iter().enumerate().rev() {
                alive[at + 1] = part
                    .as_ref()
                    .map_or(alive[at + 1], |part| alive[at] && part.matches(name.as_bytes()));
            }
            alive[0] = self.anchor.is_none();
        }
        alive[self.parts.len()] && (is_directory || !self.directories_only)
    }
}
