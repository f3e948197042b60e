//! The system, in the shell's own terms.

pub mod fd;
pub mod signal;

use std::io;

pub use agentbox_sys::process::{cpu_times, resource_limit, set_resource_limit, wait};

use crate::text::Bytes;

pub type Pid = i32;

/// The description of an error, as messages give it.
pub fn cause(error: impl Into<io::Error>) -> String {
    agentbox_tool::text::cause(&error.into())
}

pub fn host_name() -> Bytes {
    rustix::system::uname().nodename().to_bytes().into()
}
