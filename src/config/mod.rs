//! The configuration, as data. The manual's configuration page describes each key.

mod client_entry;
mod client_file;
mod defaults;
mod env_file;
mod file;
mod placement;
mod validate;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

pub(crate) use defaults::Defaults;
pub(crate) use file::{cache_dir, state_dir, usual_config_file};

use crate::base::names;

/// Everything that a [`Runtime`](crate::Runtime) and its server can be told.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// Goes before each wire name, with a dot.
    pub prefix: String,
    /// Whether wire names are in their [exposed](crate::names::exposed) form.
    pub safe_names: bool,
    /// Names or globs of the tools that are offered with a schema of their own.
    pub typed: Vec<String>,
    /// If not empty, the only visible tools.
    pub allow_tools: Vec<String>,
    /// Hidden tools. It is ignored when `allow_tools` is not empty.
    pub deny_tools: Vec<String>,
    /// Tools that are hidden whatever is allowed. `--deny` sets it; a file cannot.
    #[serde(skip)]
    pub always_deny: Vec<String>,
    /// Names or paths of the host's programs that may run, or `*`.
    pub host_programs: Vec<String>,
    /// Whether calls get the user's compilers and interpreters, with caches of their own.
    pub toolchains: bool,
    /// Whether a call that meets a wall may ask the user to open it.
    pub ask_for_access: bool,
    /// How many background jobs there can be at once.
    pub max_jobs: usize,
    /// The decision when no rule matches.
    pub default_decision: Decision,
    /// The time that a call may take.
    pub default_timeout_seconds: f64,
    /// How far a request can lengthen its call's time. With none, it can only shorten it.
    pub max_timeout_seconds: Option<f64>,
    /// How much of a call's two streams together is returned as text.
    pub max_output_bytes: usize,
    /// The file that gets a JSON line for each call.
    pub audit_log: Option<PathBuf>,
    /// Seconds for particular tools, in place of `default_timeout_seconds`.
    pub tool_timeouts: BTreeMap<String, f64>,
    /// Variables added to every call.
    pub env: BTreeMap<String, String>,
    /// What calls can touch.
    pub sandbox: Sandbox,
    /// The record of what calls change.
    pub undo: Undo,
    /// What may run. The strictest matching rule wins.
    pub rules: Vec<Rule>,
    /// Programs that see, and may rewrite, each call or result.
    pub hooks: Vec<HookCommand>,
    /// The MCP servers whose tools join the registry, by name.
    pub servers: BTreeMap<String, ServerEntry>,
    /// The files that it was read from.
    #[serde(skip)]
    pub(crate) sources: Vec<PathBuf>,
    /// Whether its TOML file held any key, if it has one.
    #[serde(skip)]
    pub(crate) file_has_keys: Option<bool>,
    /// Why each thing that was named, and cannot be used, was left out.
    #[serde(skip)]
    pub(crate) skipped: Vec<String>,
}

/// The typed tools that agentbox ships.
pub(crate) const DEFAULT_TYPED: [&str; 6] =
    ["shell", "read_file", "write_file", "edit", "symbols", "repomap"];

impl Default for Config {
    fn default() -> Self {
        Self {
            prefix: String::new(),
            safe_names: false,
            typed: DEFAULT_TYPED.map(String::from).into(),
            allow_tools: Vec::new(),
            deny_tools: Vec::new(),
            always_deny: Vec::new(),
            host_programs: Vec::new(),
            toolchains: false,
            ask_for_access: false,
            max_jobs: 0,
            default_decision: Decision::Allow,
            default_timeout_seconds: 120.0,
            max_timeout_seconds: None,
            max_output_bytes: 30_000,
            audit_log: None,
            tool_timeouts: BTreeMap::new(),
            env: BTreeMap::new(),
            sandbox: Sandbox::default(),
            undo: Undo::default(),
            rules: Vec::new(),
            hooks: Vec::new(),
            servers: BTreeMap::new(),
            sources: Vec::new(),
            file_has_keys: None,
            skipped: Vec::new(),
        }
    }
}

impl Config {
    /// The seconds that a request can ask for, if that is more than a call gets anyway.
    pub(crate) fn longer_timeout(&self) -> Option<f64> {
        self.max_timeout_seconds.filter(|&longest| longest > self.default_timeout_seconds)
    }

    /// A sentence that names the files in force. A client may have hidden the variable that was to name one.
    pub(crate) fn origin(&self) -> String {
        let files: Vec<_> = self.sources.iter().map(agentbox_tool::text::shell_word).collect();
        match files.is_empty() {
            true => "No configuration file is in force.".to_owned(),
            false => format!("The configuration is from {}.", files.join(" and ")),
        }
    }

    pub(crate) fn spelling(&self) -> names::Spelling<'_> {
        names::Spelling { prefix: &self.prefix, safe: self.safe_names }
    }
}

/// What policy says of a command, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It runs.
    Allow,
    /// It runs if the approver says yes.
    Ask,
    /// It does not run.
    Deny,
}

/// The `[sandbox]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Sandbox {
    /// Whether the kernel confines calls.
    pub enabled: bool,
    /// The folders that calls can write. The default is the working directory.
    pub roots: Vec<PathBuf>,
    /// Further paths that calls can read.
    pub read: Vec<PathBuf>,
    /// Further paths that calls can write. They leave the default root as it is.
    pub write: Vec<PathBuf>,
    /// Whether the roots too are only read.
    pub read_only: bool,
    /// Whether calls can use the network.
    pub network: bool,
    /// Whether calls can listen on localhost, and connect to each other there.
    pub loopback: bool,
    /// The hosts, ports and sockets that calls can connect to.
    pub connect: Vec<String>,
    /// Whether a supervisor makes, and so records and judges, every change to a root.
    pub supervised: bool,
    /// Globs of further paths in the roots that calls cannot change.
    pub protect: Vec<String>,
    /// Globs of paths that calls can change, though they would be protected.
    pub unprotect: Vec<String>,
    /// The memory of a call's processes together.
    pub max_memory_mb: u64,
    /// The number of a call's processes.
    pub max_processes: u64,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            enabled: true,
            roots: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            read_only: false,
            network: false,
            loopback: false,
            connect: Vec::new(),
            supervised: true,
            protect: Vec::new(),
            unprotect: Vec::new(),
            max_memory_mb: 8192,
            max_processes: 1024,
        }
    }
}

/// The `[undo]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Undo {
    /// Whether changes are recorded.
    pub enabled: bool,
    /// The folder that holds the store. The default is agentbox's under the user's state folder.
    pub dir: Option<PathBuf>,
    /// The size of one project's store.
    pub max_mb: u64,
    /// How long a record is kept.
    pub days: f64,
}

impl Default for Undo {
    fn default() -> Self {
        Self { enabled: true, dir: None, max_mb: 2048, days: 7.0 }
    }
}

/// One of `[[rules]]`. It matches when all of its conditions do.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// Names or globs, one of which must match the tool.
    #[serde(default)]
    pub tools: Vec<String>,
    /// A regular expression that must be found in the arguments, joined by spaces.
    pub args: Option<String>,
    /// Names of caps, one of which the command must have.
    #[serde(default)]
    pub caps: Vec<String>,
    /// What a match means.
    pub decision: Decision,
    /// What a refusal or a question says.
    pub reason: Option<String>,
}

impl Rule {
    /// A rule that matches every command, until conditions are set.
    pub fn new(decision: Decision) -> Self {
        Self { tools: Vec::new(), args: None, caps: Vec::new(), decision, reason: None }
    }
}

/// One of `[[hooks]]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HookCommand {
    /// Whether it sees the call or the result.
    pub when: When,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The time that it may take. The default is 10.
    pub timeout_seconds: Option<f64>,
    /// Where it runs: the folder of the file that names it.
    #[serde(skip)]
    pub(crate) dir: Option<PathBuf>,
}

impl HookCommand {
    /// A hook that runs `command`.
    pub fn new(when: When, command: Vec<String>) -> Self {
        Self { when, command, timeout_seconds: None, dir: None }
    }
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum When {
    /// After approval, before the body.
    Before,
    /// After the body, before the output is capped.
    After,
}

/// One of `[servers.*]`: a `command` or a `url`. `${VAR}` is expanded in its strings.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerEntry {
    /// The program of a stdio server, and its arguments.
    pub command: Vec<String>,
    /// Variables for that program.
    pub env: BTreeMap<String, String>,
    /// Where that program runs.
    pub dir: Option<PathBuf>,
    /// The address of a streamable HTTP server.
    pub url: Option<String>,
    /// Headers for each request to it.
    pub headers: BTreeMap<String, String>,
    /// How many times in a row to try it again. With none, there is no end.
    pub max_retries: Option<u32>,
    /// Whether `dir` is only the folder of the file, rather than one that the user named.
    #[serde(skip)]
    pub(crate) has_default_dir: bool,
    /// A file of further variables, and those variables, in which nothing is expanded.
    #[serde(skip)]
    pub(crate) env_file: Option<(PathBuf, BTreeMap<String, String>)>,
    #[serde(skip)]
    pub(crate) tools: ToolFilter,
}

/// Which of a server's tools another client's file lets through.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ToolFilter {
    included: Option<Vec<String>>,
    excluded: Vec<String>,
}

impl ToolFilter {
    pub fn admits(&self, tool: &str) -> bool {
        // Gemini CLI lets a name be followed by its parameters.
        let names = |list: &[String]| list.iter().any(|it| it.split('(').next() == Some(tool));
        !names(&self.excluded) && self.included.as_deref().is_none_or(names)
    }
}

impl ServerEntry {
    /// A server that speaks on the standard streams of `command`.
    pub fn stdio<W: Into<String>>(command: impl IntoIterator<Item = W>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }
}
