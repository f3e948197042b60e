//! The commands whose job is to start another, which they do through the registry.

pub mod chroot;
pub mod env;
pub mod nice;
pub mod nohup;
mod signals;
mod split_string;
pub mod time;
pub mod timeout;

use std::ffi::OsStr;

use agentbox_sys::signal;
use agentbox_tool::Error;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::shell_quote;

/// The exit code of a command that fails before it starts the one that it was given.
const CANNOT_START: u8 = 125;

/// Becomes `command`, whose first word is `word`. It returns only with the reason why not.
fn become_command(command: Subprocess, word: &OsStr) -> Error {
    match command.authorize() {
        Ok(authorized) => authorized.exec(),
        Err(error) => error.about(format_args!("failed to run command {}", shell_quote(word))),
    }
}

/// Runs `write` so that a closed pipe is its error, and not the end of the process.
pub fn without_sigpipe<T>(write: impl FnOnce() -> T) -> T {
    signal::block(libc::SIGPIPE);
    let outcome = write();
    signal::take(&[libc::SIGPIPE], std::time::Duration::ZERO);
    signal::unblock(libc::SIGPIPE);
    outcome
}
