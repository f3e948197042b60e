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

#[cfg(not(target_os = "linux"))]
compile_error!("agentbox runs on Linux only");

pub mod bridge;
mod cli;
pub mod config;
mod error;
mod exec;
mod mcp;
pub mod names;
mod private_dir;
mod procfs;
mod runtime;
mod sandbox;
mod schema;

use std::pin::Pin;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use agentbox_tool::{Call, Cap, Error as ToolError, Exit, Group, Registry, Tool};
pub use config::{Config, Decision};
pub use error::Error;
pub use mcp::{HttpOptions, Server};
pub use runtime::{
    Approver, Cleared, Command, Hook, Lookup, Outcome, Policy, Preflight, Provider, Question,
    Reply, Request, Runtime, RuntimeBuilder, ToolInfo, TypedTool, Verdict,
};

/// What the asynchronous methods of this crate's traits return.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The largest MCP request, and the largest message taken from a bridged server.
const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Every tool that agentbox ships.
pub fn builtin_tools() -> Registry {
    let packs = [
        agentbox_coreutils::TOOLS,
        agentbox_archive::TOOLS,
        agentbox_awk::TOOLS,
        #[cfg(feature = "code-intel")]
        agentbox_code::TOOLS,
        agentbox_diff::TOOLS,
        agentbox_edit::TOOLS,
        agentbox_find::TOOLS,
        agentbox_grep::TOOLS,
        agentbox_jq::TOOLS,
        agentbox_misc::TOOLS,
        agentbox_sed::TOOLS,
        agentbox_sh::TOOLS,
    ];
    packs.into_iter().fold(Registry::new(), Registry::with_pack)
}

/// Hands over the program's tools. Call it first in `main`, before any thread starts.
///
/// Calls run in forks of a second copy of the program, which is started with an empty environment
/// and never returns from here. So `registry` must not depend on arguments, variables or files.
pub fn init(registry: Registry) -> Agentbox {
    agentbox_tool::install(registry);
    exec::serve_if_asked();
    Agentbox { name: "agentbox", version: env!("CARGO_PKG_VERSION") }
}

/// Proof that [`init`] was called, and the way to everything that needs it.
#[derive(Clone, Copy, Debug)]
pub struct Agentbox {
    name: &'static str,
    version: &'static str,
}

impl Agentbox {
    /// Sets the name and version that the command line and the MCP server give as their own.
    #[must_use]
    pub fn named(self, name: &'static str, version: &'static str) -> Self {
        Self { name, version }
    }

    /// Runs the whole command line: the multicall binary and its subcommands.
    pub fn main(self) -> ExitCode {
        cli::main(self).code().into()
    }

    /// Starts to build a runtime, which bridges the servers that `config` names.
    pub fn runtime(self, config: Config) -> RuntimeBuilder {
        RuntimeBuilder::new(config, Arc::new(bridge::Bridge::default()))
    }

    /// An MCP server for `runtime`.
    pub fn server(self, runtime: Runtime) -> Server {
        Server::new(runtime, self.name, self.version)
    }
}

/// Locks a mutex whose data stays sound even if a holder panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
