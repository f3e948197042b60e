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
    /// How many children have ended since the `CHLD` trap was set or last ran.
    pub(super) uncounted: usize,
    /// The children whose death by a signal is worth a message, and has had none.
    killed: Vec<Pid>,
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
        self.killed.clear();
        // Freeing these would copy their pages.
        let ended = std::mem::take(&mut self.ended);
        self.list.retain(|job| !job.pids.iter().all(|pid| ended.contains_key(pid)));
        self.list.iter_mut().for_each(|job| job.is_inherited = true);
        std::mem::forget(ended);
    }

    /// Collects the children that have ended, so that none lingers as a zombie.
    pub fn collect(&mut self) {
        while let Ok(Some((pid, status))) = sys::wait(-1, false) {
            self.note((pid, status));
        }
    }

    /// Records how a child has ended.
    pub fn note(&mut self, (pid, status): (Pid, ExitStatus)) {
        self.ended.insert(pid, status);
        self.uncounted += 1;
        if !matches!(status.signal(), None | Some(libc::SIGINT | libc::SIGPIPE | libc::SIGTERM)) {
            self.killed.push(pid);
        }
    }

    /// How many children have ended since this was last asked.
    pub fn take_uncounted(&mut self) -> usize {
        self.collect();
        std::mem::take(&mut self.uncounted)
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
                Ok(ended) => ended.into_iter().for_each(|ended| self.jobs.note(ended)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    self.act_on_fatal_signal()
                }
                Err(error) => return Err(self.fail(bytes!["wait: ", sys::cause(error)])),
            }
        }
    }

    fn announce_death(&mut self, pid: Pid, status: ExitStatus, command: &[u8]) {
        let dumped = if status.core_dumped() { "(core dumped) " } else { "" };
        let cause = status.signal().map(signal::description).unwrap_or_default();
        self.warn(bytes![format!("{pid:5} {cause:24}{dumped}"), command]);
    }

    /// Tells of the background jobs that a signal has ended.
    pub fn announce_killed_jobs(&mut self) {
        for pid in std::mem::take(&mut self.jobs.killed) {
            if let Some(job) = self.jobs.list.iter().find(|job| job.pids.last() == Some(&pid))
                && let Some(&status) = self.jobs.ended.get(&pid)
            {
                self.announce_death(pid, status, &job.text.clone());
            }
        }
    }

    /// Waits for a command, and says so if a signal ended it.
    pub(super) fn wait_in_foreground(&mut self, pid: Pid) -> Flow<Status> {
        let status = self.wait_for(pid)?;
        self.announce_killed_jobs();
        match status.signal() {
            None | Some(libc::SIGINT | libc::SIGPIPE) => {}
            Some(libc::SIGTERM) => write_stderr(b"Terminated\n"),
            Some(_) => {
                let text = self.command.as_deref().map(print::heading).unwrap_or_default();
                self.announce_death(pid, status, &text);
            }
        }
        Ok(Exit::from(status).code())
    }
}
