//! A call as its client made it, and its form as `run_tool`'s arguments.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One call of a tool.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The tool's name or alias, or the path of a script or an allowed program.
    pub name: String,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its standard input. With none, that is `/dev/null`.
    pub stdin: Option<Vec<u8>>,
    /// Its working directory. The default, and the start of a relative one, is the first root.
    pub dir: Option<PathBuf>,
    /// Its environment. The program's own is never inherited.
    pub env: BTreeMap<String, String>,
    /// A limit shorter than the configured one.
    pub timeout: Option<Duration>,
}

impl Request {
    /// A call of this tool, with no arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args<W: Into<OsString>>(mut self, args: impl IntoIterator<Item = W>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the standard input.
    #[must_use]
    pub fn stdin(self, stdin: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(stdin.into()), ..self }
    }

    /// Sets the working directory.
    #[must_use]
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Finds what no process could be given.
    pub(super) fn check(&self) -> Result<(), String> {
        let has_nul = |word: &OsStr| word.as_bytes().contains(&0);
        if self.name.contains('\0') || self.dir.as_ref().is_some_and(|dir| has_nul(dir.as_ref())) {
            return Err("`name` and `dir` cannot hold a NUL byte".into());
        }
        if self.name.len() > libc::PATH_MAX as usize {
            return Err(
                "`name` is longer than any path; give the name alone, and its arguments in `args`"
                    .into(),
            );
        }
        if let Some(index) = self.args.iter().position(|arg| has_nul(arg)) {
            return Err(format!(
                "`args[{index}]` holds a NUL byte, which an argument cannot; pass such data on stdin"
            ));
        }
        for (name, value) in &self.env {
            if name.is_empty() || name.contains('=') {
                return Err(format!(
                    "`env` has the name {name:?}; a variable's name cannot be empty or hold '='"
                ));
            }
            if name.contains('\0') || value.contains('\0') {
                return Err(format!(
                    "`env` has a NUL byte in {name:?}, which a variable cannot hold"
                ));
            }
        }
        Ok(())
    }
}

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
    /// A shorter time limit
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<f64>,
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
        }
    }
}

/// Reads a tool's JSON arguments. The error names the field and the cause.
pub(crate) fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    const LONGEST: usize = 400;
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let mut cause = crate::error::suggest(&error.inner().to_string(), "field");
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
