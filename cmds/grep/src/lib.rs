//! grep and rg: two front ends to one walk, one search and one pool of threads.

#![forbid(unsafe_code)]

mod decode;
mod grep;
mod patterns;
mod pool;
mod rg;
mod search;
mod stdout;
mod walk;

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[grep::GREP, grep::EGREP, grep::FGREP, rg::RG];
