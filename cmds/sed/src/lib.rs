//! `sed`: the stream editor, as GNU's behaves.

#![forbid(unsafe_code)]

mod args;
mod effects;
#[doc(hidden)]
pub mod fuzz;
mod parse;
mod run;
mod script;

use agentbox_tool::{Call, Cap, Exit, Group, Result, Tool};

/// The tools of this family.
pub const TOOLS: &[Tool] = &[Tool::new("sed", sed)
    .synopsis("Edit a stream, or files in place, with a script")
    .usage("sed [OPTION]... SCRIPT [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::Destructive, Cap::SpawnsProcesses])
    .effects(effects::of)
    .rehearsal(&["-n", "1,2p"])];

/// The exit status after an input file could not be opened.
const BAD_INPUT: u8 = 2;
/// The exit status after any other trouble with a file, which ends the run.
const BAD_IO: u8 = 4;

fn sed(call: &mut Call) -> Result<Exit> {
    let (args, files) = args::parse(call)?;
    let script = parse::parse(&args)?;
    run::run(call, &args, &script, files)
        .map_err(|error| if error.exit().is_some() { error } else { error.with_exit(BAD_IO) })
}
