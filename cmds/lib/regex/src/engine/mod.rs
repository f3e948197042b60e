//! The matchers, and the program that two of them run.

pub mod backtrack;
mod compile;
pub mod filter;
pub mod pike;
pub mod program;

/// A slot that holds no position.
pub const UNSET: usize = usize::MAX;

/// Which of the matches that start leftmost is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The first in the pattern's order of preference.
    First,
    /// The longest, and of those the first.
    Longest,
}
