//! Starts the commands, some at a time, and works out the exit status from theirs.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_sys::environment;
use agentbox_tool::input::confirm;
use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Error, Exit, Result};
use rustix::io::retry_on_intr;
use rustix::process::{WaitOptions, wait};

use super::args::Args;
use crate::empty_input;

pub struct Jobs<'a> {
    args: &'a Args,
    /// Whether the items come from standard input, which commands must then not read.
    owns_stdin: bool,
    /// The process in each slot.
    slots: Vec<Option<i32>>,
    name: String,
    status: Exit,
}

fn terminal() -> Result<File> {
    File::open("/dev/tty").map_err(|error| Error::io("failed to open /dev/tty for reading", &error))
}

impl<'a> Jobs<'a> {
    pub fn new(args: &'a Args, owns_stdin: bool) -> Self {
        Self { args, owns_stdin, slots: Vec::new(), name: String::new(), status: Exit::SUCCESS }
    }

    fn running(&self) -> usize {
        self.slots.iter().flatten().count()
    }

    pub fn start(&mut self, words: Vec<Vec<u8>>) -> Result<()> {
        let shown = || {
            words
                .iter()
                .map(|word| shell_word(OsStr::from_bytes(word)))
                .collect::<Vec<_>>()
                .join(" ")
        };
        if self.args.ask && !confirm((shown() + " ?...").as_bytes(), terminal()?) {
            return Ok(());
        } else if self.args.verbose && !self.args.ask {
            write_stderr((shown() + "\n").as_bytes());
        }
        self.name = String::from_utf8_lossy(&words[0]).into_owned();
        let slot = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        let mut command = Subprocess::new(words.into_iter().map(OsString::from_vec));
        if self.args.open_terminal {
            command = command.stdin(terminal()?);
        } else if self.owns_stdin {
            command = command.stdin(empty_input()?);
        }
        if let Some(name) = &self.args.slot_variable {
            environment::set(name, OsStr::new(&slot.to_string()));
        }
        let child = command.spawn().map_err(|error| error.about(&self.name))?;
        self.slots.resize(self.slots.len().max(slot + 1), None);
        self.slots[slot] = Some(child.id());
        let limit = Some(self.args.processes.unwrap_or(1)).filter(|limit| *limit > 0);
        while self.running() > 0 {
            let is_full = limit.is_some_and(|limit| self.running() >= limit);
            if !self.reap(if is_full { WaitOptions::empty() } else { WaitOptions::NOHANG })? {
                break;
            }
        }
        Ok(())
    }

    /// Waits for every command. The first that calls for it gives the error.
    pub fn finish(mut self) -> Result<Exit> {
        let mut outcome = Ok(true);
        while self.running() > 0 {
            outcome = outcome.and(self.reap(WaitOptions::empty()));
        }
        outcome.map(|_| self.status)
    }

    /// Takes the status of a process that has ended, and says whether there was one.
    fn reap(&mut self, options: WaitOptions) -> Result<bool> {
        let ended = retry_on_intr(|| wait(options))
            .inspect_err(|_| self.slots.clear())
            .map_err(io::Error::from)?;
        let Some((pid, status)) = ended else { return Ok(false) };
        let Some(slot) =
            self.slots.iter_mut().find(|slot| **slot == Some(pid.as_raw_nonzero().get()))
        else {
            return Ok(true);
        };
        *slot = None;
        let stop =
            |what: String, code| Err(Error::new(format!("{}: {what}", self.name)).with_exit(code));
        match (status.exit_status(), status.terminating_signal()) {
            (_, Some(signal)) => return stop(format!("terminated by signal {signal}"), 125),
            (Some(255), _) => return stop("exited with status 255; aborting".to_owned(), 124),
            (Some(0), _) => {}
            _ => self.status = Exit::new(123),
        }
        Ok(true)
    }
}
