//! The shell's children: which are in the background, and how each has ended.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use agentbox_tool::Exit;
use agentbox_tool::output::write_stderr;

use crate::shell::{Flow, Shell, Status};
use crate::syntax::print;
use crate::sys::{self, Pid, signal};
use crate::text::Bytes;

#[derive(Clone)]
pub struct Job {
    pub number: usize,
    /// One for each stage of its pipeline.
    pub pids: Vec<Pid>,
    pub text: Bytes,
    /// It is a job of the shell that this one is a fork of, which can only be listed or signalled.
    pub is_inherited: bool,
}

#[derive(Default)]
pub struct Jobs {
    pub list: Vec<Job>,
    /// `$!`.
    pub latest: Option<Pid>,
    /// The latest process substitution.
    pub substitution: Option<Pid>,
    /// The children that have been collected while the shell was not waiting for them.
    pub ended: BTreeMap<Pid, ExitStatus>,
    /// Whether standard input is a pipe or a redirection, which background commands then share.
    pub(super) keeps_input: bool,
}

impl Jobs {
    pub(super) fn add(&mut self, pids: Vec<Pid>, text: Bytes) {
        self.list.retain(|job| !job.is_inherited);
        self.latest = pids.last().copied();
        let number = self.list.last().map_or(1, |last| last.number + 1);
        self.list.push(Job { number, pids, text, is_inherited: false });
        self.collect();
    }

    /// Notes a process substitution.
    pub fn add_unlisted(&mut self, pid: Pid) {
        (self.latest, self.substitution) = (Some(pid), Some(pid));
        self.collect();
    }

    pub(super) fn enter_subshell(&mut self, is_input_redirected: bool) {
        self.keeps_input |= is_input_redirected;
        // Freeing these would copy their pages.
        let ended = std::mem::take(&mut self.ended);
        self.list.retain(|job| !job.pids.iter().all(|pid| ended.contains_key(pid)));
        self.list.iter_mut().for_each(|job| job.is_inherited = true);
        std::mem::forget(ended);
    }

    /// Collects the children that have ended, so that none lingers as a zombie.
    pub fn collect(&mut self) {
        while let Ok(Some((pid, status))) = sys::wait(-1, false) {
            self.ended.insert(pid, status);
        }
    }

    pub fn has_ended(&self, job: &Job) -> bool {
        job.pids.iter().all(|pid| self.ended.contains_key(pid))
    }
}

impl Shell {
    /// Waits for a child. Traps wait too, but a signal that ends the shell does not.
    pub fn wait_for(&mut self, pid: Pid) -> Flow<ExitStatus> {
        loop {
            if let Some(status) = self.jobs.ended.remove(&pid) {
                return Ok(status);
            }
            // Waiting for any child collects background ones, so that `kill -0` sees them go.
            match sys::wait(-1, true) {
                Ok(ended) => self.jobs.ended.extend(ended),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    self.act_on_fatal_signal()
                }
                Err(error) => return Err(self.fail(bytes!["wait: ", sys::cause(error)])),
            }
        }
    }

    /// Waits for a command, and says so if a signal ended it.
    pub(super) fn wait_in_foreground(&mut self, pid: Pid) -> Flow<Status> {
        let status = self.wait_for(pid)?;
        match status.signal() {
            None | Some(libc::SIGINT | libc::SIGPIPE) => {}
            Some(libc::SIGTERM) => write_stderr(b"Terminated\n"),
            Some(other) => {
                let dumped = if status.core_dumped() { "(core dumped) " } else { "" };
                let text = self.command.as_deref().map(print::heading).unwrap_or_default();
                self.warn(bytes![
                    format!("{pid:5} {:24}{dumped}", signal::description(other)),
                    text
                ]);
            }
        }
        Ok(Exit::from(status).code())
    }
}
