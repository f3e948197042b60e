//! Where a program that is or embeds agentbox begins.

use std::process::ExitCode;
use std::sync::Arc;

use agentbox_tool::Registry;

use crate::bridge::Bridge;
use crate::changes::CHANGE_TOOLS;
use crate::config::Config;
use crate::mcp::{Server, builtin_typed_tools};
use crate::runtime::ACCESS_TOOLS;
use crate::runtime::{Runtime, RuntimeBuilder};
use crate::worker::{JOB_TOOL, serve_if_asked};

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
        agentbox_process::TOOLS,
        agentbox_sed::TOOLS,
        agentbox_sh::TOOLS,
        ACCESS_TOOLS,
        CHANGE_TOOLS,
        &[JOB_TOOL],
    ];
    packs.into_iter().fold(Registry::new(), Registry::with_pack)
}

/// Hands over the program's tools. Call it first in `main`, before any thread starts.
///
/// Calls run in forks of a second copy of the program, which is started with an empty environment
/// and never returns from here. So `registry` must not depend on arguments, variables or files.
pub fn init(registry: Registry) -> Agentbox {
    agentbox_tool::install(registry);
    serve_if_asked();
    Agentbox { name: "agentbox", version: env!("CARGO_PKG_VERSION") }
}

/// Proof that [`init`] was called, and the way to everything that needs it.
#[derive(Clone, Copy, Debug)]
pub struct Agentbox {
    pub(super) name: &'static str,
    pub(super) version: &'static str,
}

impl Agentbox {
    /// Sets the name and version that the command line and the MCP server give as their own.
    #[must_use]
    pub fn named(self, name: &'static str, version: &'static str) -> Self {
        Self { name, version }
    }

    /// Runs the whole command line: the multicall binary and its subcommands.
    pub fn main(self) -> ExitCode {
        super::main(self).code().into()
    }

    /// Starts to build a runtime, which bridges the servers that `config` names.
    pub fn runtime(self, config: Config) -> RuntimeBuilder {
        let builder = RuntimeBuilder::new(config, Arc::new(Bridge::default()));
        builtin_typed_tools().into_iter().fold(builder, RuntimeBuilder::typed)
    }

    /// An MCP server for `runtime`.
    pub fn server(self, runtime: Runtime) -> Server {
        Server::new(runtime, self.name, self.version)
    }
}
