//! Starts a program outside the sandbox, under a guard that ends it with the server.

use std::process::Stdio;

use crate::worker::{GUARD_NAME, can_restart, own_program};

/// A command with all three streams piped. Dropping the child's stdout ends it.
pub(crate) fn guarded_command(argv: &[String]) -> tokio::process::Command {
    let mut command;
    if can_restart() {
        command = tokio::process::Command::new(own_program());
        command.arg0(GUARD_NAME).args(argv);
    } else {
        // A program that uses only the MCP client has not offered to be its own guard.
        command = tokio::process::Command::new(argv.first().map_or("", String::as_str));
        command.args(argv.iter().skip(1)).kill_on_drop(true);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}
