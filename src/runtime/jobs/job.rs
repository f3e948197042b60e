//! One job: its output, what has become of it, and who has been told.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::log::JobLog;
use crate::base::lock;
use crate::exec::{ProcessTree, PseudoTerminal};
use crate::worker::{JobEnd, JobOutput, JobSummary, ReadFrom, ReadUntil};

pub(crate) struct Job {
    pub number: u64,
    command: String,
    began: Instant,
    pub(super) tree: Arc<ProcessTree>,
    /// Someone has asked it to stop.
    pub stopping: CancellationToken,
    progress: Mutex<JobProgress>,
    changed: Notify,
}

#[derive(Default)]
struct JobProgress {
    log: JobLog,
    terminal: Option<Arc<PseudoTerminal>>,
    /// The end of its command or of all of it, and how long that took.
    end: Option<(JobEnd, Duration)>,
    is_told: bool,
}

impl Job {
    pub(super) fn new(
        number: u64,
        command: String,
        tree: Arc<ProcessTree>,
        terminal: Option<Arc<PseudoTerminal>>,
    ) -> Self {
        Self {
            number,
            command,
            began: Instant::now(),
            tree,
            stopping: CancellationToken::new(),
            progress: Mutex::new(JobProgress { terminal, ..JobProgress::default() }),
            changed: Notify::new(),
        }
    }

    pub fn print(&self, bytes: &[u8]) {
        lock(&self.progress).log.push(bytes);
        self.changed.notify_waiters();
    }

    /// Keeps output that the job's first result shows.
    pub fn print_shown(&self, bytes: &[u8]) {
        let log = &mut lock(&self.progress).log;
        log.push(bytes);
        log.mark_shown();
    }

    /// How much it has printed.
    pub fn length(&self) -> u64 {
        lock(&self.progress).log.end()
    }

    /// Up to `length` bytes from the end of its output.
    pub fn tail(&self, length: usize) -> Vec<u8> {
        let log = &lock(&self.progress).log;
        log.between(log.end().saturating_sub(length as u64), log.end())
    }

    /// `how` follows the job's name in a sentence.
    pub fn announce(&self, exit_code: u8, how: &str, is_final: bool) {
        const LONGEST: usize = 60;
        let start = &self.command[..self.command.floor_char_boundary(LONGEST)];
        let dots = if start.len() < self.command.len() { "..." } else { "" };
        let message = format!("job {} ({start}{dots}) {how}", self.number);
        let progress = &mut *lock(&self.progress);
        progress.end = Some((JobEnd { exit_code, message, is_final }, self.began.elapsed()));
        progress.is_told = false;
        progress.terminal.take_if(|_| is_final);
        self.changed.notify_waiters();
    }

    /// Whether it has ended, and a result has said so.
    pub(super) fn is_history(&self) -> bool {
        let progress = lock(&self.progress);
        progress.is_told && progress.end.as_ref().is_some_and(|(end, _)| end.is_final)
    }

    /// What no result has told yet.
    pub(super) fn take_news(&self) -> Option<String> {
        let progress = &mut *lock(&self.progress);
        let (end, _) = progress.end.as_ref().filter(|_| !progress.is_told)?;
        progress.is_told = true;
        Some(match progress.log.unread() {
            0 => end.message.clone(),
            unread => {
                format!("{}; `job output {}` has {unread} new bytes", end.message, self.number)
            }
        })
    }

    pub(super) fn summary(&self, ports: Vec<u16>) -> JobSummary {
        let progress = lock(&self.progress);
        let end = progress.end.as_ref().filter(|(end, _)| end.is_final);
        JobSummary {
            number: self.number,
            exit_code: end.map(|(end, _)| end.exit_code),
            seconds: end.map_or_else(|| self.began.elapsed(), |(_, took)| *took).as_secs(),
            command: self.command.clone(),
            ports,
        }
    }

    async fn wait_until(&self, holds: impl Fn(&JobProgress) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&lock(&self.progress)) {
                return;
            }
            changed.await;
        }
    }

    pub(super) async fn read(
        &self,
        from: ReadFrom,
        until: ReadUntil,
    ) -> (JobOutput, Option<JobEnd>) {
        self.wait_until(|progress| {
            let has_output = matches!(from, ReadFrom::Offset(at) if at < progress.log.end());
            let end = progress.end.as_ref().map(|(end, _)| end);
            match until {
                ReadUntil::Now => true,
                ReadUntil::OutputOrCommandEnd => has_output || end.is_some(),
                ReadUntil::OutputOrEnd => has_output || end.is_some_and(|end| end.is_final),
            }
        })
        .await;
        let progress = &mut *lock(&self.progress);
        (progress.log.take(from), progress.end.as_ref().map(|(end, _)| end.clone()))
    }

    /// The `job` tool has printed its end.
    pub(super) fn mark_told(&self, is_final: bool) {
        let progress = &mut *lock(&self.progress);
        progress.is_told |= progress.end.as_ref().is_some_and(|(end, _)| end.is_final == is_final);
    }

    /// Returns once all of it has gone.
    pub(super) async fn stop(&self) -> Option<String> {
        self.stopping.cancel();
        self.wait_until(|progress| progress.end.as_ref().is_some_and(|(end, _)| end.is_final))
            .await;
        lock(&self.progress).is_told = false;
        self.take_news()
    }

    pub(super) async fn type_in(&self, keys: &[u8]) -> Result<(), String> {
        let terminal = {
            let progress = &mut *lock(&self.progress);
            if let Some((end, _)) = progress.end.as_ref().filter(|(end, _)| end.is_final) {
                return Err(end.message.clone());
            }
            progress.log.mark_input();
            progress.terminal.clone()
        };
        let number = self.number;
        let terminal =
            terminal.ok_or_else(|| format!("job {number} has no terminal; start it with `tty`"))?;
        let typed = async {
            terminal.check(keys)?;
            terminal.type_in(keys).await
        };
        typed.await.map_err(|error| format!("job {number}: {}", agentbox_tool::text::cause(&error)))
    }
}
