//! The contract between agentbox and its tools.
//!
//! A tool is a plain function that owns its process: descriptors 0 to 2, the
//! working directory and the environment are the call's. The process may be a
//! fork that never passed through `exec`, so a tool reads and writes through
//! [`Call`] and [`input`] rather than the standard library's buffered handles,
//! and starts other commands only through [`start::Subprocess`].

#![forbid(unsafe_code)]

mod call;
mod declaration;
pub mod defaults;
pub mod effects;
mod error;
pub mod input;
pub mod locale;
pub mod options;
pub mod output;
mod registry;
#[doc(hidden)]
pub mod server;
pub mod start;
pub mod text;

pub use call::{Call, exit, rehearse, run};
pub use declaration::{Cap, Group, Tool};
pub use error::{Error, Exit, Result};
pub use registry::{Registry, install, installed};
