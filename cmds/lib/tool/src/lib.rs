//! The contract between agentbox and its tools.
//!
//! A tool is a plain function that owns its process: descriptors 0 to 2, the
//! working directory and the environment are the call's. The process may be a
//! fork that never passed through `exec`, so a tool reads and writes through
//! [`Call`] and [`input`] rather than the standard library's buffered handles,
//! and starts other commands only through [`start::Command`].

pub mod beneath;
mod call;
mod declaration;
pub mod defaults;
pub mod effects;
mod error;
pub mod input;
pub mod listing;
pub mod locale;
pub mod options;
pub mod output;
pub mod process;
mod registry;
pub mod replace;
pub mod rewrite;
pub mod size;
pub mod start;
pub mod text;
pub mod time;
mod unwritten;

pub use call::{Call, rehearse, run};
pub use declaration::{Cap, Group, Tool};
pub use error::{Error, Exit, Result};
pub use registry::{Registry, install, installed};
#[doc(hidden)]
pub use unwritten::STOP_SIGNAL;
