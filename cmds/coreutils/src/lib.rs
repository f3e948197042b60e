//! GNU coreutils. uutils implements most; those whose job is to start a command are written
//! here, so that they start it through the registry.

mod chroot;
mod env;
mod nice;
mod nohup;
mod signals;
mod split_string;
mod table;
mod timeout;
mod uutils;

use std::ffi::OsStr;

use agentbox_tool::Error;
use agentbox_tool::start::Command;
use agentbox_tool::text::shell_quote;

pub use table::TOOLS;

/// The exit code of a command that fails before it starts the one that it was given.
const CANNOT_START: u8 = 125;

/// Becomes `command`, whose first word is `word`. It returns only with the reason why not.
fn become_command(command: Command, word: &OsStr) -> Error {
    match command.clear() {
        Ok(cleared) => cleared.exec(),
        Err(error) => error.about(format_args!("failed to run command {}", shell_quote(word))),
    }
}
