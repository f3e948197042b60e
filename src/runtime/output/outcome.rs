//! What a call gave.

use std::fmt::Display;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::binary::Image;
use crate::changes::Changes;

/// The result of a call. It serialises as `run_tool`'s result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Outcome {
    /// Standard output.
    pub stdout: String,
    /// Standard error.
    pub stderr: String,
    /// 128+N for signal N, 124 timed out, 126 refused, 2 unknown tool or bad request.
    pub exit_code: i32,
    /// The middle of a stream was cut out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Holds the exact bytes, when the text is cut or they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_file: Option<PathBuf>,
    /// Likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_file: Option<PathBuf>,
    /// The call was stopped at its time limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    /// What it changed in the roots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// It goes on as this job: see `job --help`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<u64>,
    /// The call did not run, or was stopped. A tool's own failure is not such an error.
    #[serde(skip)]
    pub is_error: bool,
    #[serde(skip)]
    pub(crate) bridged: Option<BridgedResult>,
    #[serde(skip)]
    pub(crate) images: Vec<Image>,
}

/// A bridged tool's result as its server gave it, for its typed form.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BridgedResult {
    pub blocks: Vec<Value>,
    pub structured: Option<Value>,
}

pub(crate) const BAD_REQUEST: i32 = 2;
/// A provider or its transport failed.
pub(crate) const UNAVAILABLE: i32 = 69;
pub(crate) const TIMED_OUT: i32 = 124;
/// agentbox itself, or a hook, failed.
pub(crate) const FAILED: i32 = 125;
pub(crate) const REFUSED: i32 = 126;
pub(crate) const KILLED: i32 = 128 + libc::SIGKILL;

impl Outcome {
    /// A call that did not run.
    pub(crate) fn error(exit_code: i32, message: impl Display) -> Self {
        Self {
            stderr: format!("agentbox: {message}\n"),
            exit_code,
            is_error: true,
            ..Self::default()
        }
    }
}
