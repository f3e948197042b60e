//! Traps: what is set for each event, and running it.

use std::collections::{BTreeMap, BTreeSet};

use super::Script;
use crate::options::{Options, Switch};
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::sys::signal::{self, Disposition, Signal};
use crate::text::Bytes;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Exit,
    Signal(Signal),
    Debug,
    Error,
    Return,
}

impl Event {
    pub fn all() -> impl Iterator<Item = Self> {
        let signals = (1..=agentbox_sys::signal::LAST).map(Self::Signal);
        [Self::Exit].into_iter().chain(signals).chain([Self::Debug, Self::Error, Self::Return])
    }

    pub fn parse(word: &[u8]) -> Option<Self> {
        Some(match &word.to_ascii_uppercase()[..] {
            b"DEBUG" => Self::Debug,
            b"ERR" => Self::Error,
            b"RETURN" => Self::Return,
            _ => signal::parse(word)
                .map(|signal| if signal == 0 { Self::Exit } else { Self::Signal(signal) })?,
        })
    }

    pub fn name(self) -> String {
        match self {
            Self::Exit => "EXIT".into(),
            Self::Signal(number) => {
                signal::name(number).map_or_else(|| number.to_string(), |name| format!("SIG{name}"))
            }
            Self::Debug => "DEBUG".into(),
            Self::Error => "ERR".into(),
            Self::Return => "RETURN".into(),
        }
    }
}

/// The signals that run the `EXIT` trap before they end the shell.
const FATAL: [Signal; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGPIPE,
    libc::SIGALRM,
    libc::SIGTERM,
];

#[derive(Default)]
pub struct Traps {
    /// An empty action ignores its event.
    actions: BTreeMap<Event, Bytes>,
    /// What a subshell lists until it sets a trap of its own.
    inherited: Option<BTreeMap<Event, Bytes>>,
    /// The signals whose disposition this shell has set. One that came ignored stays so.
    managed: BTreeSet<Signal>,
    /// The traps in progress, each with the status from before it.
    running: Vec<(Event, Status)>,
}

impl Traps {
    #[inline]
    pub fn has(&self, event: Event) -> bool {
        !self.actions.is_empty()
            && self.actions.get(&event).is_some_and(|action| !action.is_empty())
    }

    /// Whether any trap could still need this process.
    pub(super) fn is_needed(&self) -> bool {
        self.actions.values().any(|action| !action.is_empty())
    }

    pub(super) fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// What a bare `exit` in a trap ends with.
    pub fn status_before(&self) -> Option<Status> {
        self.running.last().filter(|(event, _)| *event != Event::Debug).map(|&(_, status)| status)
    }

    /// What `trap` lists.
    pub fn listed(&self) -> BTreeMap<Event, Bytes> {
        let ignored =
            (1..32).filter(|number| !self.managed.contains(number) && signal::is_ignored(*number));
        let actions = self.inherited.as_ref().unwrap_or(&self.actions).clone();
        ignored.map(|number| (Event::Signal(number), Bytes::new())).chain(actions).collect()
    }

    /// Sets a trap, or with no action removes it.
    pub fn set(&mut self, event: Event, action: Option<Bytes>) {
        self.inherited = None;
        if matches!(event, Event::Signal(number) if !self.manage(number)) {
            return;
        }
        match action {
            Some(action) => self.actions.insert(event, action),
            None => self.actions.remove(&event),
        };
        match event {
            Event::Signal(number) => self.apply(number),
            Event::Exit => {
                for number in FATAL {
                    if self.manage(number) {
                        self.apply(number);
                    }
                }
            }
            _ => {}
        }
    }

    fn manage(&mut self, number: Signal) -> bool {
        self.managed.contains(&number)
            || (!signal::is_ignored(number) && self.managed.insert(number))
    }

    fn apply(&self, number: Signal) {
        let disposition = match self.actions.get(&Event::Signal(number)) {
            // With this one ignored, no child could be waited for.
            Some(action) if action.is_empty() && number == libc::SIGCHLD => Disposition::Default,
            Some(action) if action.is_empty() => Disposition::Ignore,
            Some(_) => Disposition::Catch,
            None if self.has(Event::Exit) && FATAL.contains(&number) => Disposition::Catch,
            None => Disposition::Default,
        };
        signal::set(number, disposition);
    }

    /// Takes a trap away for the length of a call.
    #[inline]
    pub(super) fn hide(&mut self, event: Event) -> Option<(Event, Bytes)> {
        self.actions.remove_entry(&event)
    }

    /// Puts it back, unless the call has set its own.
    pub(super) fn reveal(&mut self, (event, action): (Event, Bytes)) {
        self.actions.entry(event).or_insert(action);
    }

    pub(super) fn enter_subshell(&mut self, options: Options) {
        self.running
            .retain(|(event, _)| matches!(event, Event::Debug | Event::Error | Event::Return));
        if !self.is_needed() {
            return;
        }
        self.inherited.get_or_insert_with(|| self.actions.clone());
        self.actions.retain(|event, action| match event {
            Event::Debug | Event::Return => options.has(Switch::FuncTrace),
            Event::Error => options.has(Switch::ErrTrace),
            Event::Exit | Event::Signal(_) => action.is_empty(),
        });
        self.managed.iter().for_each(|&number| self.apply(number));
        signal::forget_pending();
    }

    pub(super) fn ignore_interrupts(&mut self) {
        for number in [libc::SIGINT, libc::SIGQUIT] {
            self.manage(number);
            signal::set(number, Disposition::Ignore);
        }
    }
}

impl Shell {
    /// Runs the trap for `event`, if there is one, and gives its status. `$?` stays as it was.
    pub(super) fn run_trap(&mut self, event: Event) -> Flow<Status> {
        let is_inside = |&(running, _): &(Event, Status)| {
            running == event || (running == Event::Debug && event == Event::Return)
        };
        if !self.traps.has(event) || self.traps.running.iter().any(is_inside) {
            return Ok(0);
        }
        let action = self.traps.actions[&event].clone();
        let before = (
            self.status,
            self.line,
            self.dynamic.pipe_status.clone(),
            self.dynamic.last_argument.clone(),
        );
        if matches!(event, Event::Exit | Event::Signal(_)) {
            self.line = 1;
        }
        self.traps.running.push((event, self.status));
        let was_tested = std::mem::take(&mut self.is_tested);
        let result = self.run_text(action, Script::Trap);
        self.is_tested = was_tested;
        self.traps.running.pop();
        (self.status, self.line, self.dynamic.pipe_status, self.dynamic.last_argument) = before;
        result
    }

    /// Runs the `EXIT` trap, once, and gives the status to exit with.
    pub(super) fn run_exit_trap(&mut self, status: Status) -> Status {
        if !self.traps.has(Event::Exit)
            || self.traps.running.iter().any(|(event, _)| *event == Event::Exit)
        {
            return status;
        }
        self.status = status;
        let result = self.run_trap(Event::Exit);
        self.traps.set(Event::Exit, None);
        if let Err(Unwind::Exit(chosen)) = result { chosen } else { status }
    }

    /// Runs the traps of the signals that have arrived.
    pub fn act_on_signals(&mut self) -> Flow {
        while let Some(number) = signal::pending() {
            self.act_on_fatal_signal();
            signal::acknowledge(number);
            // Signals merge, but the trap runs once for each child other than its own.
            let is_child = number == libc::SIGCHLD;
            for _ in 0..if is_child { self.jobs.take_uncounted() } else { 1 } {
                self.run_trap(Event::Signal(number))?;
            }
            if is_child {
                self.jobs.uncounted = 0;
            }
        }
        Ok(())
    }

    /// Dies of a signal that was caught only so that the `EXIT` trap could run first.
    pub(super) fn act_on_fatal_signal(&mut self) {
        if let Some(number) = signal::pending()
            .filter(|&number| !self.traps.actions.contains_key(&Event::Signal(number)))
        {
            signal::acknowledge(number);
            self.run_exit_trap(self.status);
            signal::set(number, Disposition::Default);
            let _ = signal::send(std::process::id() as i32, number);
        }
    }
}
