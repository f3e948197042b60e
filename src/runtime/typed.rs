//! Typed tools: registry tools that MCP offers with a schema of their own.

use std::collections::BTreeMap;
use std::sync::Arc;

use agentbox_tool::Cap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::request::{RunArguments, parse_arguments};
use super::rules::Subject;
use super::{Request, ToolInfo};
use crate::schema;

type Translate = dyn Fn(Value) -> Result<Request, String> + Send + Sync;

/// A tool's form with named, typed arguments. Its calls take the same way as any other.
#[derive(Clone)]
pub struct TypedTool {
    pub(crate) name: String,
    pub(crate) tool: String,
    pub(crate) description: String,
    pub(crate) schema: Arc<dyn Fn() -> Map<String, Value> + Send + Sync>,
    pub(crate) translate: Arc<Translate>,
    pub(crate) failure_is_error: bool,
    /// Those of a provided tool. A registry tool's are in the registry.
    provided_caps: Option<Vec<Cap>>,
}

impl TypedTool {
    /// Offers `tool` as `name`, with the schema of `T`.
    ///
    /// `translate` is given the arguments and an empty call of `tool`, and completes the call. Its
    /// error is reported as bad arguments.
    pub fn new<T: JsonSchema + DeserializeOwned + 'static>(
        name: &str,
        tool: &str,
        description: &str,
        translate: impl Fn(T, Request) -> Result<Request, String> + Send + Sync + 'static,
    ) -> Self {
        let empty = Request::new(tool);
        Self {
            name: name.to_owned(),
            tool: tool.to_owned(),
            description: description.to_owned(),
            schema: Arc::new(schema::of::<T>),
            translate: Arc::new(move |arguments| {
                translate(parse_arguments(arguments)?, empty.clone())
            }),
            failure_is_error: false,
            provided_caps: None,
        }
    }

    /// Makes a non-zero exit an MCP error, for a tool whose failure means that nothing was done.
    #[must_use]
    pub fn failure_is_error(self) -> Self {
        Self { failure_is_error: true, ..self }
    }

    pub(super) fn provided(tool: ToolInfo) -> Option<Self> {
        let declaration = tool.declaration?;
        let empty = Request::new(&tool.name);
        Some(Self {
            name: tool.name.clone(),
            tool: tool.name,
            description: declaration["description"].as_str().unwrap_or_default().to_owned(),
            schema: Arc::new(move || schema::normalise(&declaration["inputSchema"])),
            translate: Arc::new(move |arguments| Ok(empty.clone().args([arguments.to_string()]))),
            failure_is_error: true,
            provided_caps: Some(tool.caps),
        })
    }

    pub(crate) fn caps(&self) -> Vec<Cap> {
        self.provided_caps.clone().unwrap_or_else(|| Subject::named(&self.tool).caps)
    }

    /// Whether it runs in the sandbox.
    pub(crate) fn is_confined(&self) -> bool {
        agentbox_tool::installed().get(&self.tool).is_some()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    /// The commands, as for bash -c
    script: String,
    /// Standard input (default: none)
    stdin: Option<String>,
    /// Working directory (default: the first root)
    dir: Option<String>,
    /// Environment variables
    env: Option<BTreeMap<String, String>>,
    /// A shorter time limit
    timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    /// The file
    path: String,
    /// The exact text to replace, with enough around it to be unique
    old: String,
    /// What replaces it
    new: String,
    /// Replace every match
    all: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Symbols {
    /// A file or directory (default: the first root)
    path: Option<String>,
    /// Only names that hold this text
    query: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Repomap {
    /// A directory (default: the first root)
    path: Option<String>,
    /// The most tokens to print (default: 4096)
    budget: Option<u32>,
    /// Names or words to rank by
    query: Option<String>,
}

/// The typed forms of the built-in tools that the registry has.
pub(super) fn builtin() -> Vec<TypedTool> {
    let option = |name: &str, value: Option<String>| value.map(|value| format!("{name}={value}"));
    let shell = TypedTool::new(
        "shell",
        "sh",
        "Run a bash script with the GNU tools: pipes, redirections, grep, rg, sed, awk, find, jq and more. \
         Only files last between calls; the directory and variables do not.",
        |Shell { script, stdin, dir, env, timeout_seconds }, call| {
            let args = Some(vec!["-c".into(), "--".into(), script]);
            RunArguments { name: call.name, args, stdin, dir, env, timeout_seconds }.try_into()
        },
    );
    let edit = TypedTool::new(
        "edit",
        "edit",
        "Replace exact text in a file, and show the diff. Refuses when the text is missing or not unique. \
         Keeps line endings and every other byte.",
        |Edit { path, old, new, all }, call| {
            let all = all.unwrap_or(false).then_some("--all");
            Ok(call.args(["--old", &old, "--new", &new]).args(all).args(["--", &path]))
        },
    );
    let symbols = TypedTool::new(
        "symbols",
        "symbols",
        "List the definitions in source files as path:line: signature. For one definition's source, run \
         `symbols --show NAME` in the shell; for its uses, `refs NAME`.",
        move |Symbols { path, query }, call| {
            Ok(call.args(option("--query", query)).args(["--"]).args(path))
        },
    );
    let repomap = TypedTool::new(
        "repomap",
        "repomap",
        "Outline a project's most important files and signatures within a token budget.",
        move |Repomap { path, budget, query }, call| {
            let budget = option("--budget", budget.map(|budget| budget.to_string()));
            Ok(call.args(budget).args(option("--query", query)).args(["--"]).args(path))
        },
    );
    [shell, edit.failure_is_error(), symbols, repomap]
        .into_iter()
        .filter(TypedTool::is_confined)
        .collect()
}
