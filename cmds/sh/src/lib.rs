//! A bash-compatible shell.
//!
//! `syntax` parses bytes into a tree, `expand` turns its words into fields, and `exec` runs it,
//! forking where bash does. Any command that is not a function or a builtin starts in
//! `exec::program`, through [`agentbox_tool::start`].

#![forbid(unsafe_code)]

#[macro_use]
mod text;

mod arithmetic;
mod builtins;
mod exec;
mod expand;
#[doc(hidden)]
pub mod fuzz;
mod invocation;
mod limits;
mod options;
mod quote;
mod session;
mod shell;
mod startup;
mod syntax;
mod sys;
#[cfg(test)]
mod tests;
mod vars;

use agentbox_tool::{Cap, Group, Tool};

/// The tools of this family.
pub const TOOLS: &[Tool] = &[Tool::new("sh", invocation::run)
    .aliases(&["bash"])
    .synopsis("Run a bash script: pipes, redirections, loops")
    .usage("sh [-eux] [-c SCRIPT | FILE] [ARG]...")
    .group(Group::Shell)
    .caps(&[Cap::SpawnsProcesses])
    .rehearsal(&["-c", "x='a b'; case \"$x\" in a*) ;; esac"])
    .fails_with(2)];
