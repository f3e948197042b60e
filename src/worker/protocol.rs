//! What the server, the keepers and the workers say to each other.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::sandbox::Walls;

/// What holds for every call under one configuration. It is a keeper's first message.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub walls: Option<Walls>,
    pub limits: Limits,
    pub hosts: Hosts,
    pub always_allowed: AlwaysAllowed,
    pub has_providers: bool,
    /// How much of its output a result holds, if that is captured.
    pub output_cap: Option<usize>,
    /// Variables for the commands that need them, where the call gave none.
    pub defaults: Vec<(OsString, OsString)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub memory_mb: u64,
    pub processes: u64,
}

/// [`agentbox_tool::start::HostPrograms`], in a form that can be sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Hosts {
    pub named: Vec<(String, OsString)>,
    pub all: bool,
    pub path: Vec<OsString>,
    pub roots: Vec<OsString>,
}

/// The commands that are allowed whatever their arguments, so that a worker need not ask.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum AlwaysAllowed {
    All,
    Tools(Vec<String>),
}

/// From a keeper to the server.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// A worker waits. Its channel, stdout and stderr are attached, and the keeper has this process id.
    Ready(i32),
    /// The worker has ended with this exit code, but something that it started has not.
    LeftBehind(u8),
    /// The worker and everything that it started have ended.
    Ended(Ending),
    /// The keeper cannot do its work.
    Failed(String),
    /// The attached seccomp listener needs a supervisor. The keeper has this process id.
    Supervise(i32),
}

/// How a call's processes ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Ending {
    /// By themselves, with the status that a shell would report.
    Exited(u8),
    TooMuchMemory,
    TooManyProcesses,
    /// On the server's word.
    Stopped,
}

/// From the server to a worker, which begins when one more byte follows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub argv: Vec<OsString>,
    pub environment: Vec<OsString>,
    pub dir: OsString,
    /// The numbers of the attached descriptors, which take the place of the worker's own streams.
    pub streams: Vec<i32>,
    /// Its streams are a terminal, which is to be its controlling one.
    pub has_terminal: bool,
    pub session: Option<SessionStart>,
}

/// [`agentbox_tool::server::Session`], in a form that can be sent.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SessionStart {
    pub state: Vec<u8>,
    pub given: Vec<String>,
}

/// From any process of a call to the runtime.
///
/// Many processes share the channel, so each query travels on a socket of its own, and the
/// channel carries one byte with that socket attached. A byte with nothing attached is the exit
/// code of a tool that started no process, which lets the server answer before the worker is reaped.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Query {
    Permit {
        names: Vec<String>,
        args: Vec<OsString>,
        dir: OsString,
    },
    Provides(String),
    /// A built-in tool in `dir` has printed this about a file that it could not open.
    Denied {
        message: String,
        dir: OsString,
    },
    StartingProgram,
    Run {
        name: String,
        args: Vec<OsString>,
        dir: OsString,
        stdin: Option<Vec<u8>>,
    },
    ShowImage(Vec<u8>),
    Processes,
    Signal {
        target: i32,
        signal: i32,
    },
    KeepSession {
        dir: OsString,
        state: Vec<u8>,
    },
    Job(JobQuery),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Answer {
    Yes,
    No(String),
    /// Ask again, with standard input.
    NeedsStdin,
    Ran {
        stdout: Vec<u8>,
        stderr: Vec<u8>,
        exit_code: u8,
    },
    Processes(Vec<i32>),
    Jobs(Vec<JobSummary>),
    JobRead(JobOutput, Option<JobEnd>),
    /// Says how it ended.
    JobStopped(String),
}

/// From the `job` tool.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum JobQuery {
    List,
    Read {
        number: u64,
        from: ReadFrom,
        until: ReadUntil,
    },
    /// Its end has been printed, so no result need tell of it.
    Told {
        number: u64,
        is_final: bool,
    },
    Type {
        number: u64,
        keys: Vec<u8>,
    },
    Stop(u64),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum ReadFrom {
    Start,
    LastLook,
    Offset(u64),
}

/// What the answer to a read waits for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum ReadUntil {
    Now,
    OutputOrCommandEnd,
    OutputOrEnd,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobOutput {
    /// What comes before `bytes`, and is to be searched but not printed again.
    pub shown_earlier: Vec<u8>,
    /// How many bytes before `bytes` were never read, and are no longer kept.
    pub dropped: u64,
    pub bytes: Vec<u8>,
    /// The offset after them.
    pub next: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobEnd {
    pub exit_code: u8,
    pub message: String,
    /// Otherwise only its command has ended, and not all that this started.
    pub is_final: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobSummary {
    pub number: u64,
    pub exit_code: Option<u8>,
    /// How long it has run.
    pub seconds: u64,
    pub command: String,
    pub ports: Vec<u16>,
}
