//! The calls into the C library and Linux that need `unsafe`, behind safe functions.
//!
//! What changes the whole process, such as a fork or a new environment, is only sound while the
//! process has one thread. Those functions check that it has, so a tool that starts threads can
//! start no command until they have ended.

pub mod environment;
pub mod fd;
pub mod float;
pub mod host;
pub mod math;
pub mod process;
pub mod signal;
pub mod supervisor;
pub mod terminal;
mod threads;
pub mod time;
pub mod title;
pub mod unwritten;
pub mod users;

/// The result of a call that gives a negative number and sets `errno` when it fails.
fn check<T: Default + PartialOrd>(result: T) -> std::io::Result<T> {
    if result < T::default() { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
