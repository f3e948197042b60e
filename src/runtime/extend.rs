//! The traits through which an embedder extends a runtime, and the values that they exchange.

use std::ffi::OsString;

use agentbox_tool::{Cap, Group};
use serde_json::Value;

use super::call::Request;
use super::output::{BridgedResult, Outcome};
use super::setup::Exposure;
use crate::base::BoxFuture;
use crate::config::{Config, HookCommand};

/// Observes or rewrites the calls that the client makes. An error fails the call.
pub trait Hook: Send + Sync {
    /// Runs after approval. A call that it changes is judged again.
    fn before<'a>(&'a self, _call: &'a mut Request) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Runs after the body, on the whole output, which is capped afterwards.
    fn after<'a>(
        &'a self,
        _call: &'a Request,
        _result: &'a mut Outcome,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// The program that this hook is, which a runtime starts by itself.
    #[doc(hidden)]
    fn as_command(&self) -> Option<&HookCommand> {
        None
    }
}

/// A tool, as `list_tools` describes it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToolInfo {
    /// Its name.
    pub name: String,
    /// What it does.
    pub synopsis: String,
    /// How it is called.
    pub usage: String,
    /// Its family.
    pub group: Option<Group>,
    /// What it can do.
    pub caps: Vec<Cap>,
    /// For a provided tool that takes one JSON object as its argument: the declaration
    /// `{description, inputSchema}` that lets `typed` offer it.
    pub declaration: Option<Value>,
}

impl ToolInfo {
    /// A tool with this name and synopsis.
    pub fn new(name: impl Into<String>, synopsis: impl Into<String>) -> Self {
        let name = name.into();
        Self { usage: name.clone(), name, synopsis: synopsis.into(), ..Self::default() }
    }
}

/// What a provider knows of a name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Lookup {
    /// It has no such tool.
    Absent,
    /// It has this one.
    Found(ToolInfo),
    /// The name is its own, but cannot be called now, for this reason.
    Unavailable(String),
}

/// What a provided tool printed, and its exit code.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reply {
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error.
    pub stderr: Vec<u8>,
    /// The exit code.
    pub exit_code: u8,
    pub(crate) bridged: Option<BridgedResult>,
}

impl Reply {
    /// Exit code 0, with this output.
    pub fn success(stdout: impl Into<Vec<u8>>) -> Self {
        Self { stdout: stdout.into(), ..Self::default() }
    }

    /// This exit code, with this text on standard error.
    pub fn failure(exit_code: u8, stderr: impl Into<Vec<u8>>) -> Self {
        Self { stderr: stderr.into(), exit_code, ..Self::default() }
    }
}

/// Supplies tools that run in the server, outside the sandbox, and may come and go.
///
/// They are reached like any other, inside `sh` too. A built-in tool wins a name.
pub trait Provider: Send + Sync {
    /// The tools that it has now.
    fn tools(&self) -> BoxFuture<'_, Vec<ToolInfo>>;

    /// Runs one. The future is dropped if the call is cancelled or times out.
    fn call<'a>(
        &'a self,
        name: &'a str,
        args: &'a [OsString],
        stdin: Vec<u8>,
    ) -> BoxFuture<'a, Reply>;

    /// Finds one tool. Override it where that is quicker than listing them all.
    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Lookup> {
        Box::pin(async move {
            self.tools()
                .await
                .into_iter()
                .find(|tool| tool.name == name)
                .map_or(Lookup::Absent, Lookup::Found)
        })
    }

    /// Whether a call needs its standard input, which is otherwise left unread for the rest of a script.
    fn reads_stdin(&self, _name: &str, args: &[OsString]) -> bool {
        args.iter().any(|arg| arg == "-")
    }

    /// The arguments that rules and the approver see. Override it where the real ones can come on
    /// standard input, or be spelt in several ways.
    fn judged_args<'a>(
        &'a self,
        _name: &'a str,
        args: &'a [OsString],
        _stdin: &'a [u8],
    ) -> BoxFuture<'a, Vec<OsString>> {
        Box::pin(async { args.to_vec() })
    }

    /// Completes the next time that its tools change.
    fn changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}

/// The provider of the servers that the configuration names.
pub(crate) trait ConfiguredProvider: Provider {
    fn configure(&self, config: &Config, exposure: &Exposure);

    /// Each server's name, with its number of tools or what is wrong with it.
    fn health(&self) -> BoxFuture<'_, Vec<(String, Result<usize, String>)>>;

    /// Ends the servers, and waits for them.
    fn close(&self) -> BoxFuture<'_, ()>;
}
