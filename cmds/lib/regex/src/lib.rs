//! POSIX and GNU regular expressions and shell patterns.
//!
//! Every syntax is parsed into one tree, which compiles in microseconds to a program for a
//! backtracking matcher. Once a pattern has seen enough text, a DFA finds the places worth trying.
//! Where backtracking would take more than linear time, a Pike VM runs the same pattern.
//!
//! So a search can fail only if the pattern has a back-reference, a look-around, an atomic group
//! or `\K`. It then returns an [`Error`], which converts to a tool's error with `?`.
//!
//! ```
//! use agentbox_regex::{RegexOptions, Regex, Syntax};
//!
//! let regex = Regex::new(b"ab|abcd", RegexOptions::new(Syntax::Extended))?;
//! assert_eq!(regex.find_at(b"xabcd", 0)?, Some(1..5));
//! # Ok::<(), agentbox_regex::Error>(())
//! ```

#![forbid(unsafe_code)]

mod class;
mod engine;
mod error;
pub mod glob;
mod lines;
mod matches;
mod options;
mod parse;
mod prefixes;
mod regex;
#[cfg(test)]
mod tests;
mod tree;
pub mod utf8;

pub use error::Error;
pub use matches::Matches;
pub use options::{Dialect, Extent, RegexOptions, Syntax};
pub use regex::{Captures, Regex};
