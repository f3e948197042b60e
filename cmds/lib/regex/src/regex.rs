//! A compiled pattern, and the choice of matcher for each search.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use memchr::memmem::Finder;
use regex_automata::{Input, meta};

use crate::engine::backtrack::{Backtracker, GaveUp};
use crate::engine::filter::Prefilter;
use crate::engine::program::Program;
use crate::engine::{Goal, UNSET, pike};
use crate::parse::{Facts, parse};
use crate::tree::Node;
use crate::{Error, RegexOptions};

/// The work, in bytes and steps, that costs about as much as building a filter.
pub(crate) const WORTH_A_FILTER: usize = 48 * 1024;
/// While matches start this soon, a filter only reads the same bytes a second time.
const NEAR: usize = 24;
/// Text up to this length is checked for a required literal even when matches are frequent.
const SHORT_TEXT: usize = 4096;

/// A compiled pattern. Clones share the compiled form, so give each thread one.
#[derive(Debug)]
pub struct Regex {
    pub(crate) shared: Arc<Compiled>,
    pub(crate) scratch: RefCell<Box<Scratch>>,
}

#[derive(Debug)]
pub(crate) struct Compiled {
    pub tree: Node,
    pub options: RegexOptions,
    facts: Facts,
    pub program: Program,
    /// Text without which nothing matches. A look-behind may need it before the match.
    pub required: Option<Finder<'static>>,
    /// Whether that text is the whole pattern.
    pub is_literal: bool,
    pike: OnceLock<Result<Program, Error>>,
    filter: OnceLock<Option<Prefilter>>,
    pub line_filter: OnceLock<Option<Prefilter>>,
}

#[derive(Debug, Default)]
pub(crate) struct Scratch {
    backtracker: Backtracker,
    cache: Option<meta::Cache>,
    pub line_cache: Option<meta::Cache>,
    /// What has been spent on searching without a filter.
    pub work: usize,
    /// Rises when a match is near, and falls when it is far or missing.
    density: u8,
}

/// Where a match and its groups are. One value can serve many searches.
#[derive(Clone, Debug, Default)]
pub struct Captures(Vec<usize>);

impl Captures {
    /// The place of a group that took part in the match. Group 0 is the whole match.
    #[inline]
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        let &[start, end] = self.0.chunks_exact(2).nth(group)? else { return None };
        (end != UNSET).then_some(start..end)
    }
}

impl Clone for Regex {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), scratch: RefCell::default() }
    }
}

impl Regex {
    /// Compiles a pattern. Groups may nest 200 deep, and counts expand to a million instructions.
    pub fn new(pattern: &[u8], options: RegexOptions) -> Result<Self, Error> {
        Self::any_of(&[pattern], options)
    }

    /// Compiles patterns into one that matches what any of them does.
    pub fn any_of(patterns: &[&[u8]], options: RegexOptions) -> Result<Self, Error> {
        let (mut tree, facts) = parse(patterns, options)?;
        if options.wants_longest() {
            tree.share_prefixes();
        }
        let program = Program::for_backtracking(&tree, facts.groups, options)?;
        let required = Some(tree.required()).filter(|text| !text.is_empty());
        let compiled = Compiled {
            is_literal: required.is_some() && matches!(tree, Node::Literal { .. }),
            required: required.map(|text| Finder::new(text).into_owned()),
            tree,
            options,
            facts,
            program,
            pike: OnceLock::new(),
            filter: OnceLock::new(),
            line_filter: OnceLock::new(),
        };
        Ok(Self { shared: Arc::new(compiled), scratch: RefCell::default() })
    }

    /// How many groups the pattern has, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.shared.facts.groups
    }

    /// The number of the group that has this name.
    pub fn group_named(&self, name: &[u8]) -> Option<usize> {
        let mut names = self.shared.facts.names.iter();
        names.find(|known| known.0.as_bytes() == name).map(|known| known.1)
    }

    /// The name of a group, if it has one.
    pub fn group_name(&self, group: usize) -> Option<&str> {
        self.shared.facts.names.iter().find(|known| known.1 == group).map(|known| &*known.0)
    }

    /// What GNU grep would warn of in the pattern.
    pub fn warnings(&self) -> &[String] {
        &self.shared.facts.warnings
    }

    /// Whether there is a match anywhere in `text`.
    pub fn is_match(&self, text: &[u8]) -> Result<bool, Error> {
        let compiled = &*self.shared;
        if let Some(required) = &compiled.required
            && (compiled.is_literal || !compiled.program.is_anchored())
        {
            let is_present = required.find(text).is_some();
            if !is_present || compiled.is_literal {
                return Ok(is_present);
            }
        }
        let scratch = &mut **self.scratch.borrow_mut();
        if let Some((filter, cache)) = compiled.filter(scratch, text.len()) {
            let input = Input::new(text).earliest(true);
            let passes = filter.automaton.search_half_with(cache, &input).is_some();
            if !passes || filter.is_exact_on(text) {
                return Ok(passes);
            }
        }
        compiled.run(scratch, text, 0, Goal::First, &mut [UNSET; 2])
    }

    /// The first match that starts at or after `start`. Anchors still see the text before it.
    #[inline]
    pub fn find_at(&self, text: &[u8], start: usize) -> Result<Option<Range<usize>>, Error> {
        let mut found = [UNSET; 2];
        Ok(self.search(text, start, &mut found)?.then_some(found[0]..found[1]))
    }

    /// As [`find_at`](Self::find_at), with the groups. After a miss `captures` holds nothing.
    #[inline]
    pub fn captures_at(
        &self,
        text: &[u8],
        start: usize,
        captures: &mut Captures,
    ) -> Result<bool, Error> {
        captures.0.resize(self.shared.program.reported_slots, UNSET);
        let is_found = self.search(text, start, &mut captures.0)?;
        if !is_found {
            captures.0.fill(UNSET);
        }
        Ok(is_found)
    }

    fn search(&self, text: &[u8], start: usize, found: &mut [usize]) -> Result<bool, Error> {
        let compiled = &*self.shared;
        let Some(rest) = text.get(start..) else { return Ok(false) };
        let scratch = &mut **self.scratch.borrow_mut();
        let goal = if compiled.options.wants_longest() { Goal::Longest } else { Goal::First };
        if compiled.program.is_anchored() {
            return compiled.run(scratch, text, start, goal, found);
        }
        let is_sparse = scratch.density < 2;
        if let Some(required) = &compiled.required
            && (start == 0 || compiled.program.is_regular)
            && (compiled.is_literal || is_sparse || (start == 0 && rest.len() < SHORT_TEXT))
        {
            let Some(at) = required.find(rest) else { return Ok(false) };
            if compiled.is_literal {
                (found[0], found[1]) = (start + at, start + at + required.needle().len());
                return Ok(true);
            }
        }
        let mut from = start;
        if is_sparse
            && !compiled.program.is_contextual
            && let Some((filter, cache)) = compiled.filter(scratch, rest.len())
        {
            let input = Input::new(text).range(start..);
            let Some(candidate) = filter.automaton.search_with(cache, &input) else {
                return Ok(false);
            };
            from = candidate.start();
        }
        let is_found = compiled.run(scratch, text, from, goal, found)?;
        if if is_found { found[0] } else { text.len() } > start + NEAR {
            scratch.density = scratch.density.saturating_sub(1);
        } else if is_found {
            scratch.density = (scratch.density + 1).min(4);
        }
        Ok(is_found)
    }
}

impl Compiled {
    /// The filter, once it is worth building.
    #[inline]
    fn filter<'a>(
        &'a self,
        scratch: &'a mut Scratch,
        length: usize,
    ) -> Option<(&'a Prefilter, &'a mut meta::Cache)> {
        if scratch.work + length < WORTH_A_FILTER {
            scratch.work += length;
            return None;
        }
        let filter =
            self.filter.get_or_init(|| Prefilter::new(&self.tree, self.options, None)).as_ref()?;
        Some((filter, scratch.cache.get_or_insert_with(|| filter.automaton.create_cache())))
    }

    #[inline]
    fn run(
        &self,
        scratch: &mut Scratch,
        text: &[u8],
        start: usize,
        goal: Goal,
        found: &mut [usize],
    ) -> Result<bool, Error> {
        let outcome = scratch.backtracker.search(&self.program, text, start, goal, found);
        scratch.work += scratch.backtracker.steps;
        outcome.or_else(|GaveUp| self.run_pike(text, start, goal, found))
    }

    #[cold]
    fn run_pike(
        &self,
        text: &[u8],
        start: usize,
        goal: Goal,
        found: &mut [usize],
    ) -> Result<bool, Error> {
        if !self.program.is_regular {
            return Err(Error::new("regular expression exceeded the backtracking limit"));
        }
        let compile = || Program::for_pike(&self.tree, self.facts.groups, self.options);
        let program = self.pike.get_or_init(compile).as_ref().map_err(Error::clone)?;
        Ok(pike::search(program, text, start, goal, found))
    }
}
