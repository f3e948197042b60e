//! The format of the files in `tests/cases`, shared by the tests and `cargo xtask cases`.

mod bytes;
mod tree;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::fs::{Mode, XattrFlags};
use rustix::process::{Pid, Signal};
use serde::Deserialize;

pub use bytes::Bytes;

/// Only a case that hangs comes near it.
pub const TIME_LIMIT: Duration = Duration::from_secs(60);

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
    /// The extended attributes that those files start with.
    #[serde(default)]
    attributes: BTreeMap<String, BTreeMap<String, String>>,
    /// Why the expected values are agentbox's own rather than a namesake's.
    pub own: Option<String>,
    #[serde(default)]
    stdout: Bytes,
    #[serde(default)]
    stderr: Bytes,
    #[serde(default)]
    status: i32,
    /// All that the scratch directory must hold afterwards, as [`tree::describe`] lists it.
    tree: Option<String>,
}

/// What a run gave.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub stdout: Bytes,
    pub stderr: Bytes,
    pub status: i32,
    /// Only for a case that asserts it.
    pub tree: Option<String>,
}

/// Gives this process, and so all that it starts, the umask that the expected modes assume.
pub fn set_umask() {
    rustix::process::umask(Mode::WGRP | Mode::WOTH);
}

/// Every file of cases in the workspace at `root`.
pub fn files(root: &Path) -> Vec<PathBuf> {
    let entries = root.join("tests/cases").read_dir().unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The cases of a file, by name.
pub fn load(file: &Path) -> BTreeMap<String, Case> {
    let text =
        fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let cases: BTreeMap<String, Case> =
        toml::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    for (name, case) in &cases {
        let has_one_command = case.run.is_some() == case.args.is_empty();
        assert!(has_one_command, "{}: {name} needs either `run` or `args`", file.display());
    }
    cases
}

impl Case {
    pub fn argv(&self) -> Vec<String> {
        match &self.run {
            Some(script) => vec!["bash".into(), "-c".into(), script.clone()],
            None => self.args.clone(),
        }
    }

    pub fn expected(&self) -> Outcome {
        let (stdout, stderr) = (self.stdout.clone(), self.stderr.clone());
        Outcome { stdout, stderr, status: self.status, tree: self.tree.clone() }
    }

    /// A new directory under `parent` that holds the case's files.
    pub fn scratch(&self, parent: &Path) -> tempfile::TempDir {
        let dir = tempfile::tempdir_in(parent).unwrap();
        for (name, content) in &self.files {
            let file = dir.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, content).unwrap();
        }
        for (file, attributes) in &self.attributes {
            let file = dir.path().join(file);
            for (name, value) in attributes {
                rustix::fs::setxattr(&file, name, value.as_bytes(), XattrFlags::empty())
                    .expect("the temporary folder's file system must keep extended attributes");
            }
        }
        dir
    }

    /// What the case left in `dir`, if it asserts that.
    pub fn tree_in(&self, dir: &Path) -> Option<String> {
        self.tree.as_ref().map(|_| tree::describe(dir).expect("the tree must be readable"))
    }

    /// Runs `command` in a new scratch directory, with the case's input.
    pub fn outcome(&self, mut command: Command) -> Result<Outcome, String> {
        let dir = self.scratch(&std::env::temp_dir());
        command.current_dir(dir.path()).envs(environment(dir.path()));
        let Output { status, stdout, stderr } = run(command, self.stdin.clone())?;
        let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
        let tree = self.tree_in(dir.path());
        Ok(Outcome { stdout: Bytes(stdout), stderr: Bytes(stderr), status, tree })
    }
}

/// Runs `command` until its output ends, or kills its process group at the time limit.
fn run(mut command: Command, input: Option<String>) -> Result<Output, String> {
    // A case sees nothing of whoever runs it: their terminal, their open descriptors, the signals
    // that they ignore.
    let detach = || {
        // SAFETY: nothing is closed before the `exec`.
        if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) }
            < 0
        {
            return Err(std::io::Error::last_os_error());
        }
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: the default action involves no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(rustix::process::setsid().map(drop)?)
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(detach) };
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    if let (Some(mut pipe), Some(text)) = (child.stdin.take(), input) {
        // The command is free not to read it.
        std::thread::spawn(move || pipe.write_all(text.as_bytes()));
    }
    let (group, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    ended.recv_timeout(TIME_LIMIT).map_err(|_| {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
        format!("it did not end in {TIME_LIMIT:?}")
    })
}

impl Outcome {
    /// Fails with each part in which `got` differs from this.
    pub fn compare(&self, got: &Self) -> Result<(), String> {
        let parts = |it: &Self| {
            let tree = it.tree.iter().flat_map(|tree| tree.lines());
            [
                ("stdout", format!("{:?}", it.stdout)),
                ("stderr", format!("{:?}", it.stderr)),
                ("status", it.status.to_string()),
                ("tree", tree.map(|line| format!("\n    {line}")).collect()),
            ]
        };
        let pairs = parts(self).into_iter().zip(parts(got));
        let differences =
            pairs.filter(|(expected, got)| expected != got).map(|((part, expected), (_, got))| {
                format!("\n  {part} expected {expected}\n  {part} was      {got}")
            });
        if self == got { Ok(()) } else { Err(differences.collect()) }
    }
}

/// The variables that every case has, besides `PATH`.
pub fn environment(dir: &Path) -> [(&'static str, String); 2] {
    [("HOME", dir.display().to_string()), ("TZ", "UTC0".into())]
}
