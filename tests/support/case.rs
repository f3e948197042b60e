//! The format of the files in `tests/cases`, shared by the tests and `cargo xtask cases`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;

/// One behaviour: a script or a command, what it starts with, and what it must give.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// A script for `bash -c`.
    run: Option<String>,
    /// A command and its arguments, in place of `run`.
    #[serde(default)]
    args: Vec<String>,
    pub stdin: Option<String>,
    /// Files that the scratch directory starts with.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// Why the expected values are agentbox's own rather than a namesake's.
    #[allow(dead_code, reason = "only the recorder reads it")]
    pub own: Option<String>,
    #[serde(default)]
    stdout: String,
    #[serde(default)]
    stderr: String,
    #[serde(default)]
    status: i32,
}

/// What a run gave.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    pub status: i32,
}

/// The cases of a file, by name.
pub fn load(file: &Path) -> BTreeMap<String, Case> {
    let text =
        fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    toml::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

impl Case {
    pub fn argv(&self) -> Vec<String> {
        match &self.run {
            Some(script) => vec!["bash".into(), "-c".into(), script.clone()],
            None => self.args.clone(),
        }
    }

    pub fn expected(&self) -> Outcome {
        Outcome { stdout: self.stdout.clone(), stderr: self.stderr.clone(), status: self.status }
    }

    /// A new directory under `parent` that holds the case's files.
    pub fn scratch(&self, parent: &Path) -> tempfile::TempDir {
        let dir = tempfile::tempdir_in(parent).unwrap();
        for (name, content) in &self.files {
            let file = dir.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, content).unwrap();
        }
        dir
    }

    /// Runs `command` in a new scratch directory, with the case's input.
    pub fn outcome(&self, mut command: Command) -> Outcome {
        let dir = self.scratch(&std::env::temp_dir());
        command.current_dir(dir.path()).envs(environment(dir.path()));
        command.stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        if let (Some(mut pipe), Some(text)) = (child.stdin.take(), self.stdin.clone()) {
            // The command is free not to read it.
            std::thread::spawn(move || pipe.write_all(text.as_bytes()));
        }
        let output = child.wait_with_output().unwrap();
        Outcome {
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            status: output
                .status
                .code()
                .or(output.status.signal().map(|signal| 128 + signal))
                .unwrap(),
        }
    }
}

/// The variables that every case has, besides `PATH`.
pub fn environment(dir: &Path) -> [(&'static str, String); 2] {
    [("HOME", dir.display().to_string()), ("TZ", "UTC0".into())]
}
