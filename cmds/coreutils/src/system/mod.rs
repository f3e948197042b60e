//! The commands that tell of the machine, its users and the process's surroundings.

pub mod host;
pub mod id;
pub mod logins;
pub mod printenv;
pub mod sleep;
pub mod stty;
pub mod tty;

use std::io::Write;

use agentbox_tool::{Call, Exit, Result};

/// Ends a command whose answer is one line.
fn answer(call: &mut Call, line: impl AsRef<[u8]>) -> Result<Exit> {
    call.out.write_all(&[line.as_ref(), b"\n"].concat())?;
    Ok(call.status())
}
