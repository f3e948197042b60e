//! symbols, refs, repomap, ast and tokens.

#![forbid(unsafe_code)]

mod ast;
mod language;
mod outline;
mod parallel;
mod refs;
mod repomap;
mod source;
mod symbols;
mod text;
mod tokens;
mod walk;

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] =
    &[ast::AST, refs::REFS, repomap::REPOMAP, symbols::SYMBOLS, tokens::TOKENS];

/// The exit code of an error. As with grep, 1 means that nothing matched.
const TROUBLE: u8 = 2;
