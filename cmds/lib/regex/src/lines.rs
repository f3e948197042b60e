//! Searching many lines at once for those that match.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};
use regex_automata::Input;

use crate::engine::filter::Prefilter;
use crate::regex::WORTH_A_FILTER;
use crate::tree::Node;
use crate::{Error, Regex};

/// A required literal this long is rare enough to be looked for before anything else.
const TELLING_LENGTH: usize = 3;
/// If a line must start with one of so few bytes, most lines are settled by their first.
const FEW_BYTES: u32 = 16;

/// A position in a line that may match.
struct Candidate<'a> {
    at: usize,
    filter: Option<&'a Prefilter>,
}

impl Regex {
    /// The first line from `start` on that matches when taken alone, without its terminator.
    /// `start` is the start of a line.
    pub fn find_line(&self, lines: &[u8], mut start: usize) -> Result<Option<Range<usize>>, Error> {
        let terminator = self.shared.options.terminator;
        while start < lines.len()
            && let Some(Candidate { at, filter }) = self.candidate(lines, start)
        {
            start += memrchr(terminator, &lines[start..at]).map_or(0, |before| before + 1);
            if start == lines.len() {
                break;
            }
            let end = memchr(terminator, &lines[at..]).map_or(lines.len(), |length| at + length);
            let line = &lines[start..end];
            let is_sure = match (filter, &self.shared.required) {
                (Some(filter), _) => filter.is_exact_on(line),
                (None, Some(text)) => self.shared.is_literal && at + text.needle().len() <= end,
                (None, None) => false,
            };
            if is_sure || self.is_match(line)? {
                return Ok(Some(start..end));
            }
            start = end + 1;
        }
        Ok(None)
    }

    /// Whether some part of the pattern can match the line terminator.
    pub fn may_span_lines(&self) -> bool {
        let terminator = self.shared.options.terminator;
        self.names_terminator()
            || self
                .shared
                .tree
                .any(&|node| matches!(node, Node::Class(c) if c.bytes.has(terminator)))
    }

    /// Whether the pattern spells out the line terminator, which no single line holds.
    pub fn names_terminator(&self) -> bool {
        let terminator = self.shared.options.terminator;
        let tree = &self.shared.tree;
        tree.any(&|node| matches!(node, Node::Literal { bytes, .. } if bytes.contains(&terminator)))
    }

    #[inline]
    fn candidate(&self, lines: &[u8], start: usize) -> Option<Candidate<'_>> {
        let compiled = &*self.shared;
        let scratch = &mut **self.scratch.borrow_mut();
        let is_telling = compiled.is_literal
            || compiled.required.as_ref().is_some_and(|text| text.needle().len() >= TELLING_LENGTH);
        let first = &compiled.program.first;
        if compiled.required.is_none()
            && compiled.program.is_anchored()
            && first.bytes.count() <= FEW_BYTES
        {
            let terminator = compiled.options.terminator;
            let later = memchr_iter(terminator, &lines[start..]).map(|end| start + end + 1);
            let at = [start].into_iter().chain(later).find(|&at| {
                let line = lines.get(at..=at).filter(|byte| *byte != [terminator]);
                first.admits(line.unwrap_or_default(), 0)
            })?;
            return Some(Candidate { at, filter: None });
        }
        if !is_telling && scratch.work + lines.len() >= WORTH_A_FILTER {
            let build = || {
                Prefilter::new(&compiled.tree, compiled.options, Some(compiled.options.terminator))
            };
            if let Some(filter) = compiled.line_filter.get_or_init(build) {
                scratch.work = WORTH_A_FILTER;
                let automaton = &filter.automaton;
                let cache = scratch.line_cache.get_or_insert_with(|| automaton.create_cache());
                let input = Input::new(lines).range(start..).earliest(true);
                let at = automaton.search_half_with(cache, &input)?.offset();
                return Some(Candidate { at, filter: Some(filter) });
            }
        }
        let skipped = compiled.required.as_ref().map_or(Some(0), |text| text.find(&lines[start..]));
        Some(Candidate { at: start + skipped?, filter: None })
    }
}
