//! A Unix userland for AI agents: one registry of tools, reached as a multicall binary, over MCP,
//! and in process.
//!
//! A program that embeds agentbox calls [`init`] in the first line of its `main`. It can then be
//! the whole command line ([`Agentbox::main`]), run calls itself ([`Runtime`]), or serve them
//! ([`Server`]).
//!
//! ```no_run
//! use agentbox::{Config, Request};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let agentbox = agentbox::init(agentbox::builtin_tools());
//!     tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
//!         let runtime = agentbox.runtime(Config::default()).build().await?;
//!         let outcome = runtime.execute(Request::new("grep").args(["-rn", "TODO", "."])).await;
//!         print!("{}", outcome.stdout);
//!         Ok(())
//!     })
//! }
//! ```

#![deny(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("agentbox runs on Linux only");

mod base;
pub mod bridge;
mod changes;
mod cli;
pub mod config;
mod exec;
mod mcp;
mod network;
mod policy;
mod runtime;
#[expect(unsafe_code, reason = "the system calls of confinement have no wrappers")]
mod sandbox;
mod worker;

pub use agentbox_tool::{Call, Cap, Error as ToolError, Exit, Group, Registry, Tool};
pub use base::{BoxFuture, Error, ErrorKind, names};
pub use changes::{Changes, RecordedCall};
pub use cli::{Agentbox, builtin_tools, init};
pub use config::{Config, Decision};
pub use mcp::{HttpOptions, Server, TypedTool};
pub use policy::{Command, Policy, Question, Verdict};
pub use runtime::{
    Approver, Cleared, Hook, Lookup, Outcome, Preflight, Provider, Reply, Request, Runtime,
    RuntimeBuilder, ToolInfo,
};
