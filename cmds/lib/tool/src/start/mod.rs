//! The one way to start a command.
//!
//! A name is looked up in the registry first, unless `PATH` leads to a script of
//! that name ahead of the system's folders. A registry tool runs in a
//! fork with no `exec`. Under a [`Gate`] every command is judged here, with its
//! real arguments, so a tool must have no second way to start one.

mod gate;
mod resolve;

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::{fmt, io};

pub use gate::{Gate, HostPrograms, gate, install_gate, permit_builtin};
pub use resolve::{is_executable, locate};

use crate::output::write_stderr;
use crate::text::cause;
use crate::{Error, Exit, defaults};
use agentbox_sys::process::{self, Child};
use resolve::Executable;

/// A command to start. It inherits whatever is not set.
///
/// Flush pending output first, or the command's output will come before it.
#[derive(Debug)]
pub struct Subprocess {
    argv: Vec<OsString>,
    arg0: Option<OsString>,
    search_path: Option<OsString>,
    environment: Option<Vec<OsString>>,
    dir: Option<PathBuf>,
    streams: [Option<OwnedFd>; 3],
}

impl Subprocess {
    /// A command word and its arguments.
    pub fn new<W: Into<OsString>>(argv: impl IntoIterator<Item = W>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self {
            argv,
            arg0: None,
            search_path: None,
            environment: None,
            dir: None,
            streams: [None, None, None],
        }
    }

    /// `sh -c SCRIPT`. As with the C library's `system`, `PATH` has no say in which shell that is.
    pub fn script(script: &[u8]) -> Self {
        Self::new([OsStr::new("sh"), OsStr::new("-c"), OsStr::from_bytes(script)])
            .search_path(resolve::DEFAULT_PATH)
    }

    /// The whole environment, as `NAME=VALUE` entries.
    pub fn environment(self, entries: Vec<OsString>) -> Self {
        Self { environment: Some(entries), ..self }
    }

    /// Where to look for programs. The default is the `PATH` of the command's environment.
    pub fn search_path(self, path: impl Into<OsString>) -> Self {
        Self { search_path: Some(path.into()), ..self }
    }

    /// What the command sees as its own name. It plays no part in finding or judging it.
    pub fn arg0(self, arg0: impl Into<OsString>) -> Self {
        Self { arg0: Some(arg0.into()), ..self }
    }

    /// The working directory, where a relative command word starts too.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Standard input.
    pub fn stdin(self, fd: impl Into<OwnedFd>) -> Self {
        self.stream(0, fd.into())
    }

    /// Standard output.
    pub fn stdout(self, fd: impl Into<OwnedFd>) -> Self {
        self.stream(1, fd.into())
    }

    /// Standard error.
    pub fn stderr(self, fd: impl Into<OwnedFd>) -> Self {
        self.stream(2, fd.into())
    }

    fn stream(mut self, number: usize, fd: OwnedFd) -> Self {
        self.streams[number] = Some(fd);
        self
    }

    /// Finds what the command word names, and has it judged.
    pub fn authorize(self) -> Result<Authorized, StartError> {
        let authorized = self.resolve()?;
        // The server judges a provided tool as it runs it, which no caller can skip.
        if let Some(gate) = gate()
            && !matches!(authorized.target, Executable::Provided(..))
        {
            let Authorized { command, target, overridden } = &authorized;
            // Rules bind a tool's name even where a script has taken its place.
            if let Some((name, args)) = overridden {
                gate.permit(&[name], args, command.dir.as_deref()).map_err(StartError::Refused)?;
            }
            gate.permit(
                &target.names(&command.argv[0]),
                &command.argv[1..],
                command.dir.as_deref(),
            )
            .map_err(StartError::Refused)?;
            if matches!(target, Executable::Program { .. }) {
                gate.starting_program();
            }
        }
        Ok(authorized)
    }

    /// Authorizes the command, and starts it in a new process.
    pub fn spawn(self) -> Result<Child, StartError> {
        Ok(self.authorize()?.spawn()?)
    }

    /// Authorizes the command, starts it, and waits for it.
    pub fn status(self) -> Result<ExitStatus, StartError> {
        Ok(self.spawn()?.wait()?)
    }

    fn resolve(mut self) -> Result<Authorized, StartError> {
        let inherited = || match &self.environment {
            Some(entries) => entries
                .iter()
                .find_map(|entry| entry.as_bytes().strip_prefix(b"PATH="))
                .map(|path| OsStr::from_bytes(path).to_owned()),
            None => std::env::var_os("PATH"),
        };
        let path = self.search_path.clone().or_else(inherited).or_else(|| defaults::get("PATH"));
        let (path, dir) = (path.as_deref(), self.dir.as_deref());
        let script = self.argv.first().and_then(|word| resolve::overriding_script(word, path, dir));
        let overridden = script.map(|script| {
            let name = std::mem::replace(&mut self.argv[0], script.into());
            (name.to_string_lossy().into_owned(), self.argv[1..].to_vec())
        });
        let target = resolve::resolve(&mut self.argv, path, dir)?;
        // A program is judged by its file's name already.
        let overridden =
            overridden.filter(|(name, _)| !target.names(&self.argv[0]).contains(&&**name));
        Ok(Authorized { command: self, target, overridden })
    }
}

/// A command that was found and may run.
#[derive(Debug)]
pub struct Authorized {
    command: Subprocess,
    target: Executable,
    /// The name of the tool whose place a script has taken, and the arguments that it was given.
    overridden: Option<(String, Vec<OsString>)>,
}

impl Authorized {
    /// Starts it in a new process. The streams that it was given are closed in this one.
    pub fn spawn(self) -> io::Result<Child> {
        match process::fork()? {
            Some(child) => Ok(child),
            None => self.exec(),
        }
    }

    /// Turns this process into the command, as `exec` does.
    #[expect(clippy::disallowed_methods, reason = "this is the one way to start a command")]
    pub fn exec(self) -> ! {
        let Self { mut command, target, .. } = self;
        let word = command.argv[0].clone();
        let error = match (command.adopt(), target) {
            (Err(error), _) => error,
            (Ok(()), Executable::Program { file, .. }) => {
                defaults::supply();
                process::execute(&file, &command.argv)
            }
            (Ok(()), Executable::Tool(tool)) => {
                process::start_afresh(gate().map(Gate::descriptor), || {
                    agentbox_sys::title::set(tool.name_in(&word), &command.argv);
                    let exit = crate::run(tool, command.argv);
                    gate().inspect(|gate| gate.exiting(exit));
                    exit.code()
                })
            }
            (Ok(()), Executable::Provided(gate, name)) => {
                let run = || gate.run_provided(&name, &command.argv[1..]).code();
                process::start_afresh(Some(gate.descriptor()), run)
            }
        };
        let error = StartError::from(error);
        write_stderr(&[word.as_bytes(), b": ", error.to_string().as_bytes(), b"\n"].concat());
        crate::exit(error.exit())
    }
}

impl Subprocess {
    /// Gives this process the command's streams, directory and environment.
    fn adopt(&mut self) -> io::Result<()> {
        for (number, stream) in (0..).zip(std::mem::take(&mut self.streams)) {
            if let Some(fd) = stream {
                agentbox_sys::fd::redirect(fd.as_fd(), number)?;
                // It may be `number` itself. Otherwise it is close-on-exec, and goes with the rest.
                std::mem::forget(fd);
            }
        }
        if let Some(dir) = &self.dir {
            std::env::set_current_dir(dir)?;
        }
        if let Some(entries) = &self.environment {
            agentbox_sys::environment::replace(entries);
        }
        if let Some(arg0) = self.arg0.take() {
            self.argv[0] = arg0;
        }
        Ok(())
    }
}

/// Why a command did not start. It displays as the cause alone, to follow the command's name.
#[derive(Debug)]
pub enum StartError {
    /// Nothing has the name.
    NotFound,
    /// The name is a host program's, and was not allowed.
    HostProgram(String),
    /// The file, or its interpreter, is a program that was not allowed.
    NotAllowed {
        /// The name that would allow it, if it has one on the server's `PATH`.
        name: Option<String>,
        /// The interpreter, where it is that which was refused.
        interpreter: Option<PathBuf>,
    },
    /// Visibility, policy or approval said no, for this reason.
    Refused(String),
    /// The file cannot be run, or the process could not be made.
    Io(io::Error),
}

impl StartError {
    /// 127 where there is no such command, or none that calls have; otherwise 126.
    pub fn exit(&self) -> Exit {
        Exit::new(if matches!(self, Self::Refused(_) | Self::Io(_)) { 126 } else { 127 })
    }

    /// The cause, with `not_found` as the words for a missing command.
    pub fn describe(&self, not_found: &str) -> String {
        match self {
            Self::NotFound => not_found.to_owned(),
            Self::HostProgram(name) => format!("{not_found}\n{}", host_program_hint(name)),
            Self::NotAllowed { name, interpreter } => {
                let subject = interpreter
                    .as_ref()
                    .map_or("it".into(), |it| format!("its interpreter {}", it.display()));
                let hint = name.as_deref().map_or(ANY_PROGRAM_HINT.into(), host_program_hint);
                format!("cannot execute: {subject} is not an allowed program\n{hint}")
            }
            Self::Refused(reason) => reason.clone(),
            Self::Io(error) => cause(error),
        }
    }

    /// `SUBJECT: cause`, with [`exit`](Self::exit) as its status.
    pub fn about(&self, subject: impl fmt::Display) -> Error {
        Error::new(format!("{subject}: {self}")).with_exit(self.exit().code())
    }
}

const ANY_PROGRAM_HINT: &str = "agentbox: to run a host program that is not on PATH, such as one just built, start agentbox with `--dev` or `--host '*'`";

/// The line that follows the report of an unknown command which the host has.
pub fn host_program_hint(name: &str) -> String {
    format!(
        "agentbox: '{name}' is a host program; starting agentbox with `--host {name}` allows it, and `--dev` allows all"
    )
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe("No such file or directory"))
    }
}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::NotFound } else { Self::Io(error) }
    }
}
