//! A call as JSON, which is how clients send it and hooks see it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::Request;
use crate::base::suggest;

/// The arguments of `run_tool`, which hooks see too.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunArguments {
    /// The tool, such as grep
    pub name: String,
    /// Its arguments, one word each; no shell expands them
    pub args: Option<Vec<String>>,
    /// Standard input (default: none)
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Working directory (default: the first root)
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// Environment variables
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
    /// Time limit
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<f64>,
    /// Answer within a second, and go on as a job
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<bool>,
    /// Run on a terminal
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tty: Option<bool>,
}

impl TryFrom<RunArguments> for Request {
    type Error = String;

    fn try_from(arguments: RunArguments) -> Result<Self, String> {
        if let Some(seconds) = arguments.timeout_seconds.filter(|&seconds| seconds <= 0.0) {
            return Err(format!("`timeout_seconds` is {seconds}; it must be above 0"));
        }
        Ok(Self {
            name: arguments.name,
            args: arguments.args.into_iter().flatten().map(OsString::from).collect(),
            stdin: arguments.stdin.map(String::into_bytes),
            dir: arguments.dir.map(PathBuf::from),
            env: arguments.env.unwrap_or_default(),
            timeout: arguments
                .timeout_seconds
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            background: arguments.background.unwrap_or(false),
            tty: arguments.tty.unwrap_or(false),
            session: None,
        })
    }
}

impl From<&Request> for RunArguments {
    fn from(request: &Request) -> Self {
        Self {
            name: request.name.clone(),
            args: Some(request.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect()),
            stdin: request
                .stdin
                .as_deref()
                .map(|stdin| String::from_utf8_lossy(stdin).into_owned()),
            dir: request.dir.as_ref().map(|dir| dir.to_string_lossy().into_owned()),
            env: Some(request.env.clone()).filter(|env| !env.is_empty()),
            timeout_seconds: request.timeout.map(|timeout| timeout.as_secs_f64()),
            background: request.background.then_some(true),
            tty: request.tty.then_some(true),
        }
    }
}

/// Reads a tool's JSON arguments. The error names the field and the cause.
pub(crate) fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    const LONGEST: usize = 400;
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let mut cause = suggest(&error.inner().to_string(), "field");
        if cause.len() > LONGEST {
            let (head, tail) = (
                cause.floor_char_boundary(LONGEST / 2),
                cause.ceil_char_boundary(cause.len() - LONGEST / 2),
            );
            cause.replace_range(head..tail, "...");
        }
        match error.path().to_string().as_str() {
            path if path == "." || cause.starts_with("unknown field") => cause,
            path => format!("`{path}`: {cause}"),
        }
    })
}
