//! Matches patterns that have groups, by following every possible position at once.

use std::collections::{BTreeSet, HashMap};

use super::{GlobToken, Pattern};

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub(super) kind: Kind,
    pub(super) branches: Vec<Vec<GlobToken>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Optional,
    AnyNumber,
    AtLeastOne,
    One,
    Not,
}

/// Offsets into the text, rising, with no repeats.
type Positions = Vec<usize>;

/// The lengths of all the starts of `text` that `pattern` matches.
pub(super) fn ends(pattern: &Pattern, text: &[u8]) -> Positions {
    Search::new(pattern, text).sequence(&pattern.tokens, vec![0], false)
}

/// The ends of all the parts of `text` that `pattern` matches.
pub(super) fn ends_from_anywhere(pattern: &Pattern, text: &[u8]) -> Positions {
    Search::new(pattern, text).sequence(&pattern.tokens, pattern.starts(text).collect(), false)
}

/// The leftmost part of `text` that `pattern` matches, as long as can be.
pub(super) fn find(pattern: &Pattern, text: &[u8]) -> Option<std::ops::Range<usize>> {
    let (mut work, mut is_sure) = (0, false);
    for start in pattern.starts(text) {
        let mut search = Search::new(pattern, &text[start..]);
        if let Some(end) = search.sequence(&pattern.tokens, vec![0], false).last() {
            return Some(start..start + end);
        }
        // Once the misses have cost as much as a pass over the text, one pass asks if any start can do.
        work += search.work;
        if !is_sure && work > text.len() {
            ends_from_anywhere(pattern, text).first()?;
            is_sure = true;
        }
    }
    None
}

struct Search<'a> {
    pattern: &'a Pattern,
    text: &'a [u8],
    /// Where an inner group ends from a start. Without this, nesting would multiply the work.
    known: HashMap<(*const Group, usize), Positions>,
    /// How many positions have been followed.
    work: usize,
}

fn sorted(mut positions: Positions) -> Positions {
    positions.sort_unstable();
    positions.dedup();
    positions
}

impl<'a> Search<'a> {
    fn new(pattern: &'a Pattern, text: &'a [u8]) -> Self {
        Self { pattern, text, known: HashMap::new(), work: 0 }
    }
    fn sequence(&mut self, tokens: &[GlobToken], mut from: Positions, is_inner: bool) -> Positions {
        for token in tokens {
            if from.is_empty() {
                break;
            }
            self.work += from.len();
            from = match token {
                GlobToken::Star => self.star(&from),
                GlobToken::Group(group) if is_inner => self.inner_group(group, &from),
                GlobToken::Group(group) => self.group(group, from),
                _ => {
                    from.iter().filter_map(|&at| self.pattern.step(token, self.text, at)).collect()
                }
            };
        }
        from
    }

    fn star(&self, from: &[usize]) -> Positions {
        let mut ends = Positions::new();
        for &start in from {
            if ends.last() < Some(&start) && !self.pattern.is_hidden(self.text, start) {
                let step = |&at: &usize| self.pattern.step(&GlobToken::Any, self.text, at);
                ends.extend(std::iter::successors(Some(start), step));
            }
        }
        ends
    }

    fn inner_group(&mut self, group: &Group, from: &[usize]) -> Positions {
        let mut ends = Positions::new();
        for &start in from {
            let key = (std::ptr::from_ref(group), start);
            if !self.known.contains_key(&key) {
                let found = self.group(group, vec![start]);
                self.known.insert(key, found);
            }
            ends.extend(&self.known[&key]);
            if ends.len() > 2 * self.text.len() {
                ends = sorted(ends);
            }
        }
        sorted(ends)
    }

    fn once(&mut self, group: &Group, from: &[usize]) -> Positions {
        let branches = group.branches.iter();
        sorted(branches.flat_map(|branch| self.sequence(branch, from.to_vec(), true)).collect())
    }

    fn group(&mut self, group: &Group, mut from: Positions) -> Positions {
        let mut ends = BTreeSet::new();
        if matches!(group.kind, Kind::Optional | Kind::AnyNumber) {
            ends.extend(&from);
        }
        match group.kind {
            Kind::One => return self.once(group, &from),
            Kind::Optional => ends.extend(self.once(group, &from)),
            Kind::AnyNumber | Kind::AtLeastOne => {
                while !from.is_empty() {
                    from = self.once(group, &from);
                    from.retain(|&end| ends.insert(end));
                }
            }
            Kind::Not => {
                for start in from {
                    let matched = self.once(group, &[start]);
                    let reachable = self.star(&[start]).into_iter();
                    ends.extend(reachable.filter(|end| matched.binary_search(end).is_err()));
                }
            }
        }
        ends.into_iter().collect()
    }
}
