//! What the tests share: scratch folders, the binary, and clients for it.

mod client;
pub mod script;
pub mod tree;
pub mod web;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use client::{Client, Ran, modern_meta};

pub const BINARY: &str = env!("CARGO_BIN_EXE_agentbox");
/// How long a test waits for what must happen, before it fails rather than hangs.
///
/// It is less than a call's default time limit, which therefore cannot pass for a cancellation.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// A program that `cargo test` built as an example.
pub fn program(name: &str) -> String {
    let path = Path::new(BINARY).with_file_name("examples").join(name);
    assert!(path.exists(), "{name} is not built: run `cargo build --examples`");
    path.display().to_string()
}

/// Whether the tests run as root. If not, it says what goes unchecked, and in CI it fails.
pub fn has_root(unchecked: &str) -> bool {
    let is_root = rustix::process::geteuid().is_root();
    if !is_root {
        assert!(std::env::var_os("CI").is_none(), "only root can check {unchecked}");
        // Unlike `eprintln!`, this is not hidden when the test passes.
        let _ = writeln!(std::io::stderr(), "not checked, for want of root: {unchecked}");
    }
    is_root
}

/// A folder that holds `root`, where agentbox starts, and beside it whatever must be outside.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        let scratch =
            Self(tempfile::tempdir_in(std::env::temp_dir().canonicalize().unwrap()).unwrap());
        fs::set_permissions(scratch.0.path(), fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(scratch.path("root")).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and gives its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `program` in the root, out of reach of the user's own configuration.
    pub fn command_of(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(args).current_dir(self.path("root")).env_clear().env("PATH", "/usr/bin:/bin");
        command.env("HOME", self.0.path()).env("TMPDIR", self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.command_of(BINARY, args)
    }

    /// Runs agentbox to its end.
    pub fn run(&self, args: &[&str]) -> Ran {
        finish(self.command(args))
    }

    /// `agentbox mcp`, after the handshake.
    pub fn serve(&self, options: &[&str]) -> Client {
        Client::start(self.command(&[&["mcp"], options].concat())).initialized()
    }

    /// The same, under this configuration.
    pub fn serve_with(&self, config: &str, options: &[&str]) -> Client {
        self.serve(&[&["--config", &self.write("config.toml", config)], options].concat())
    }

    /// The process id that a call writes to this file of the root, once it has.
    pub fn pid_in(&self, name: &str) -> u32 {
        let read = || fs::read_to_string(self.path("root").join(name)).ok()?.trim().parse().ok();
        eventually("a process id is written", || read().is_some());
        read().unwrap()
    }
}

pub fn finish(mut command: Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let code = output.status.code().unwrap_or(-1);
    Ran {
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
        code,
        is_error: false,
        json: Default::default(),
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// For a call that must get somewhere before its time limit stops it. `trial` is given ever longer
/// limits, in seconds, until it says that the call got there.
#[track_caller]
pub fn with_time_enough(what: &str, mut trial: impl FnMut(f64) -> bool) {
    let mut seconds = 0.25;
    eventually(what, || {
        seconds *= 2.0;
        trial(seconds)
    });
}

/// Whether a process and all below it are waiting for something, rather than slow.
pub fn is_idle(pid: u32) -> bool {
    let sleeps = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") S "))
    };
    fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|threads| threads.flatten().all(sleeps))
        && children(pid).into_iter().all(is_idle)
}

/// A zombie counts as ended: whoever inherited it may be slow to reap.
#[track_caller]
pub fn assert_ends(pid: u32) {
    eventually("the process ends", || {
        !fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    });
}

pub fn children(pid: u32) -> Vec<u32> {
    let is_child = |other: &u32| {
        fs::read_to_string(format!("/proc/{other}/status"))
            .is_ok_and(|it| it.contains(&format!("\nPPid:\t{pid}\n")))
    };
    let all = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    all.filter(is_child).collect()
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal)
        .unwrap();
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
