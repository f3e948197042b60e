//! The worker's side of the channel: puts each command that a call starts to the runtime.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use agentbox_sys::process;
use agentbox_tool::Exit;
use agentbox_tool::input::Input;
use agentbox_tool::output::{write_all, write_stderr};
use agentbox_tool::start::{Gate, HostPrograms, install_gate};

use super::protocol::{AlwaysAllowed, Answer, Query, SessionStart, Setup};
use super::stop::has_children;
use super::wire;
use crate::base::{MAX_REQUEST_BYTES, procfs};

const UNREACHABLE: &str = "refused: the policy could not be consulted";

#[derive(Debug)]
pub(super) struct ChannelGate {
    channel: &'static UnixStream,
    hosts: HostPrograms,
    always_allowed: AlwaysAllowed,
    has_providers: bool,
    worker: u32,
    pub output_cap: Option<usize>,
    /// Until the shell takes it.
    pub session: Mutex<Option<SessionStart>>,
}

static CURRENT: OnceLock<&ChannelGate> = OnceLock::new();

impl ChannelGate {
    pub fn install(channel: &'static UnixStream, setup: Setup) -> &'static Self {
        let paths = |paths: Vec<OsString>| paths.into_iter().map(PathBuf::from).collect();
        let hosts = HostPrograms {
            named: setup.hosts.named.into_iter().map(|(name, file)| (name, file.into())).collect(),
            all: setup.hosts.all,
            path: paths(setup.hosts.path),
            roots: paths(setup.hosts.roots),
        };
        let gate = Self {
            channel,
            hosts,
            always_allowed: setup.always_allowed,
            has_providers: setup.has_providers,
            worker: std::process::id(),
            output_cap: setup.output_cap,
            session: Mutex::default(),
        };
        // Freeing the rest would only copy the pages that it shares with the keeper.
        std::mem::forget(setup.walls);
        let gate = Box::leak(Box::new(gate));
        install_gate(gate);
        agentbox_tool::server::install(gate);
        CURRENT.get_or_init(|| gate)
    }

    /// On the plain command line there is none.
    pub fn current() -> Option<&'static Self> {
        CURRENT.get().copied()
    }

    pub fn ask(&self, query: &Query) -> io::Result<Answer> {
        let (ours, theirs) = UnixStream::pair()?;
        wire::send_bytes(self.channel, &[0], &[theirs.as_fd()])?;
        drop(theirs);
        wire::send(&ours, query, &[])?;
        Ok(wire::receive(&ours)?.0)
    }

    fn ask_to_run(&self, name: &str, args: &[OsString]) -> io::Result<Answer> {
        let ask = |stdin| {
            self.ask(&Query::Run {
                name: name.into(),
                args: args.into(),
                dir: working_dir(None),
                stdin,
            })
        };
        match ask(None)? {
            Answer::NeedsStdin => {
                let mut stdin = Vec::new();
                if Input::stdin().take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut stdin)?
                    > MAX_REQUEST_BYTES
                {
                    return Err(io::Error::other(format!(
                        "its input passes the limit of {} MiB",
                        MAX_REQUEST_BYTES >> 20
                    )));
                }
                ask(Some(stdin))
            }
            answer => Ok(answer),
        }
    }
}

fn working_dir(within: Option<&Path>) -> OsString {
    let current = std::env::current_dir().unwrap_or_default();
    within.map_or(current.clone(), |dir| current.join(dir)).into()
}

impl Gate for ChannelGate {
    fn host_programs(&self) -> &HostPrograms {
        &self.hosts
    }

    fn permit(&self, names: &[&str], args: &[OsString], dir: Option<&Path>) -> Result<(), String> {
        let is_free = |name: &&str| match &self.always_allowed {
            AlwaysAllowed::All => true,
            AlwaysAllowed::Tools(tools) => tools.iter().any(|tool| tool == name),
        };
        if names.iter().all(is_free) {
            return Ok(());
        }
        let names = names.iter().map(|&name| name.to_owned()).collect();
        match self.ask(&Query::Permit { names, args: args.into(), dir: working_dir(dir) }) {
            Ok(Answer::Yes) => Ok(()),
            Ok(Answer::No(reason)) => Err(reason),
            _ => Err(UNREACHABLE.into()),
        }
    }

    fn provides(&self, name: &str) -> bool {
        self.has_providers && matches!(self.ask(&Query::Provides(name.into())), Ok(Answer::Yes))
    }

    fn run_provided(&self, name: &str, args: &[OsString]) -> Exit {
        let refusal = match self.ask_to_run(name, args) {
            Ok(Answer::Ran { stdout, stderr, exit_code }) => {
                let written = write_all(rustix::stdio::stdout(), &stdout);
                write_stderr(&stderr);
                match written {
                    Ok(()) => return Exit::new(exit_code),
                    Err(error) => {
                        write_stderr(
                            format!(
                                "{name}: write error: {}\n",
                                agentbox_tool::text::cause(&error)
                            )
                            .as_bytes(),
                        );
                        return Exit::FAILURE;
                    }
                }
            }
            Ok(Answer::No(reason)) => reason,
            Ok(_) => UNREACHABLE.into(),
            Err(error) => format!("{UNREACHABLE}: {error}"),
        };
        write_stderr(format!("{name}: {refusal}\n").as_bytes());
        Exit::new(126)
    }

    fn denied(&self, message: &[u8]) {
        /// A walk of a closed tree has thousands, which say nothing new.
        const MOST: usize = 8;
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        if COUNT.fetch_add(1, Relaxed) < MOST {
            let message = String::from_utf8_lossy(message).into_owned();
            let _ = self.ask(&Query::Denied { message, dir: working_dir(None) });
        }
    }

    fn starting_program(&self) {
        static HAS_TOLD: AtomicBool = AtomicBool::new(false);
        if !HAS_TOLD.swap(true, Relaxed) {
            let _ = self.ask(&Query::StartingProgram);
        }
    }

    fn exiting(&self, exit: Exit) {
        // In this order: any other process of the call is below this one, or has passed to the keeper.
        let is_last = || !has_children() && procfs::is_only_child();
        if std::process::id() == self.worker && (!process::has_forked() || is_last()) {
            let _ = wire::send_bytes(self.channel, &[exit.code()], &[]);
            // Exiting takes longer than answering, which goes first if both are on one processor.
            std::thread::yield_now();
        }
    }

    fn descriptor(&self) -> RawFd {
        self.channel.as_raw_fd()
    }
}
