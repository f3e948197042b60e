//! The typed forms of the built-in tools.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::typed::TypedTool;
use crate::runtime::{Request, RunArguments};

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
    /// Time limit
    timeout_seconds: Option<f64>,
    /// Answer within a second, and go on as a job
    background: Option<bool>,
    /// Run on a terminal, for `job input`
    tty: Option<bool>,
    /// A name; its calls keep cd, variables and functions
    session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFile {
    path: String,
    /// The first line, from 1
    offset: Option<u64>,
    /// How many lines
    limit: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteFile {
    path: String,
    content: String,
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
pub(crate) fn builtin_typed_tools() -> Vec<TypedTool> {
    let option = |name: &str, value: Option<String>| value.map(|value| format!("{name}={value}"));
    let shell = TypedTool::new(
        "shell",
        "sh",
        "Run a bash script with the GNU tools: pipes, redirections, grep, rg, sed, awk, find, jq and more. \
         Without a session, each call starts afresh.",
        |Shell { script, stdin, dir, env, timeout_seconds, background, tty, session }, call| {
            let args = Some(vec!["-c".into(), "--".into(), script]);
            let call = RunArguments {
                name: call.name,
                args,
                stdin,
                dir,
                env,
                timeout_seconds,
                background,
                tty,
            };
            // Some models fill in every field.
            Ok(Request { session: session.filter(|name| !name.is_empty()), ..call.try_into()? })
        },
    );
    let read_file = TypedTool::new(
        "read_file",
        "read_file",
        "Read a text file as numbered lines, or see a PNG, JPEG, GIF or WebP image.",
        move |ReadFile { path, offset, limit }, call| {
            let number = |name, value: Option<u64>| option(name, value.map(|it| it.to_string()));
            Ok(call
                .args(number("--offset", offset))
                .args(number("--limit", limit))
                .args(["--", &path]))
        },
    );
    let write_file = TypedTool::new(
        "write_file",
        "write_file",
        "Create a file, with its folders, or replace it whole.",
        |WriteFile { path, content }, call| Ok(call.args(["--", &path]).stdin(content)),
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
    [
        shell,
        read_file.failure_is_error(),
        write_file.failure_is_error(),
        edit.failure_is_error(),
        symbols,
        repomap,
    ]
    .into_iter()
    .filter(TypedTool::is_confined)
    .collect()
}
