//! Forks: subshells, the stages of a pipeline, background commands and coprocesses.

use std::rc::Rc;
use std::time::{Duration, Instant};

use agentbox_sys::process;
use agentbox_tool::Exit;
use agentbox_tool::output::write_stderr;

use super::{Event, Position};
use crate::expand::Attached;
use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{Command, Kind, Statement, Timing, print};
use crate::sys::fd::{self, Fd};
use crate::sys::{self, Pid, cause, signal};
use crate::text::{Bytes, decimal};
use crate::vars::Value;

/// Whether the shell waits for a pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ground {
    Fore,
    Back,
}

impl Shell {
    pub fn pipe(&mut self) -> Flow<(Fd, Fd)> {
        fd::pipe().map_err(|error| self.fail(bytes!["pipe error: ", cause(error)]))
    }

    /// Moves descriptor `from` to `to`.
    pub fn connect(&mut self, from: Fd, to: Fd) -> Flow {
        fd::shift(from, to).map_err(|error| self.fail(bytes![decimal(to), ": ", cause(error)]))
    }

    /// Runs `body` in a new process.
    pub fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Flow<Status>) -> Flow<Pid> {
        if !limits::may_fork() {
            self.warn(format!("maximum subshell nesting level exceeded ({})", limits::FORK_DEPTH));
            return Err(Unwind::Exit(2));
        }
        // The child settles its dispositions before a signal can reach it.
        let held = self.traps.is_needed().then(signal::SignalsHeld::new);
        let forked = process::fork();
        if let Ok(None) = forked {
            self.enter_subshell();
        }
        drop(held);
        match forked {
            Ok(Some(child)) => {
                // An earlier child may have had the same number.
                self.jobs.ended.remove(&child.id());
                Ok(child.id())
            }
            Ok(None) => {
                let result = body(self);
                self.exit(result)
            }
            Err(error) => {
                self.warn(bytes!["fork: ", cause(error)]);
                Err(Unwind::Exit(254))
            }
        }
    }

    fn enter_subshell(&mut self) {
        limits::count_fork();
        self.is_subshell = true;
        self.dynamic.subshells += 1;
        self.dynamic.random = None;
        self.builtin = None;
        self.traps.enter_subshell(self.options);
        self.jobs.enter_subshell(self.saved.iter().any(|saved| saved.number == 0));
        self.keep(0);
        self.attached.retain(|attached| matches!(attached, Attached::Descriptor(_)));
    }

    /// Whether this process can turn into the command, having nothing to do after it.
    pub(super) fn is_dispensable(&self, position: Position) -> bool {
        (position == Position::Only || (position == Position::Last && !self.traps.is_needed()))
            && (self.session.is_none() || self.is_subshell)
            && !self.attached.iter().any(|attached| matches!(attached, Attached::Fifo(_)))
    }

    /// The status that the shell ends with, after the `EXIT` trap.
    pub fn finish(&mut self, result: Flow<Status>) -> Status {
        let status = match result {
            Ok(status)
            | Err(
                Unwind::Exit(status)
                | Unwind::Return(status)
                | Unwind::Failed(status)
                | Unwind::Break { status, .. },
            ) => status,
            Err(Unwind::Continue(_)) => 0,
            Err(Unwind::Abandon) => 1,
        };
        self.run_exit_trap(status)
    }

    pub(super) fn exit(&mut self, result: Flow<Status>) -> ! {
        agentbox_tool::exit(Exit::new(self.finish(result)))
    }

    /// Runs the command that this process was forked for.
    fn run_alone(&mut self, command: &Rc<Command>) -> Flow<Status> {
        let position =
            if matches!(command.kind, Kind::Simple(_)) { Position::Only } else { Position::Last };
        Ok(self.run_unchecked(command, position)?.unwrap_or(1))
    }

    /// Starts each of `stages`, and adds its process to `pids`. If `has_reader`, the last one
    /// writes to a pipe too, whose other end is the result.
    fn start_stages(
        &mut self,
        stages: &[Rc<Command>],
        has_reader: bool,
        ground: Ground,
        pids: &mut Vec<Pid>,
    ) -> Flow<Option<Fd>> {
        let mut input = None;
        for (index, stage) in stages.iter().enumerate() {
            if let Kind::Simple(_) = stage.kind {
                self.announce(stage)?;
            }
            let output =
                (has_reader || index + 1 < stages.len()).then(|| self.pipe()).transpose()?;
            let leader = pids.first().copied();
            let started = self.subshell(|shell| {
                if ground == Ground::Back {
                    shell.detach(leader);
                }
                if !matches!(stage.kind, Kind::Simple(_)) {
                    shell.loop_depth = 0;
                }
                shell.dynamic.subshells -=
                    usize::from(matches!(stage.kind, Kind::Simple(_) | Kind::Subshell(_)));
                if let Some(reader) = input {
                    shell.connect(reader, 0)?;
                    shell.jobs.keeps_input = true;
                }
                if let Some((reader, writer)) = output {
                    fd::close(reader);
                    shell.connect(writer, 1)?;
                }
                shell.run_alone(stage)
            });
            input.into_iter().chain(output.map(|(_, writer)| writer)).for_each(fd::close);
            input = output.map(|(reader, _)| reader);
            pids.push(started?);
            if ground == Ground::Back {
                self.join_group(pids[index], pids[0]);
            }
        }
        Ok(input)
    }

    pub(super) fn run_stages(
        &mut self,
        stages: &[Rc<Command>],
        position: Position,
    ) -> Flow<Status> {
        let had_error_trap = self.traps.has(Event::Error);
        let keeps_last = self.has(Switch::LastPipe) && !self.has(Switch::Monitor);
        let (forked, own) = stages.split_at(stages.len() - usize::from(keeps_last));
        let mut pids = Vec::with_capacity(stages.len());
        let reader = self.start_stages(forked, keeps_last, Ground::Fore, &mut pids)?;
        let last = reader.zip(own.first()).map(|(reader, stage)| {
            let saved = self.saved.len();
            let result = self.redirect_to(0, reader).and_then(|()| {
                self.run_command(
                    stage,
                    if position == Position::Negated { position } else { Position::Middle },
                )
            });
            self.restore(saved);
            result
        });
        let mut statuses = Vec::with_capacity(stages.len());
        for (index, &pid) in pids.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            statuses.push(if is_last {
                self.wait_in_foreground(pid)?
            } else {
                Exit::from(self.wait_for(pid)?).code()
            });
        }
        statuses.extend(last.transpose()?);
        let status = self.overall(&statuses);
        self.dynamic.pipe_status = statuses;
        self.check_failure(status, position, had_error_trap)
    }

    /// The status of a pipeline whose stages ended so.
    pub fn overall(&self, statuses: &[Status]) -> Status {
        let counts = |status: &&Status| **status != 0 || !self.has(Switch::PipeFail);
        statuses.iter().rfind(counts).copied().unwrap_or(0)
    }

    /// Sets a background process apart from the terminal's input and signals.
    fn detach(&mut self, leader: Option<Pid>) {
        if self.has(Switch::Monitor) {
            return self.join_group(0, leader.unwrap_or(0));
        }
        self.traps.ignore_interrupts();
        if !self.jobs.keeps_input {
            let null = std::fs::File::open("/dev/null").map(std::os::fd::IntoRawFd::into_raw_fd);
            let _ = null.or_else(|_| fd::holding(b"")).and_then(|nothing| fd::shift(nothing, 0));
        }
    }

    /// Under `set -m` each job is a process group. Both sides of the fork make it so.
    fn join_group(&self, pid: Pid, leader: Pid) {
        if self.has(Switch::Monitor) {
            let _ = rustix::process::setpgid(
                rustix::process::Pid::from_raw(pid),
                rustix::process::Pid::from_raw(leader),
            );
        }
    }

    pub(super) fn run_in_background(&mut self, statement: &Statement) -> Flow<Status> {
        if self.has(Switch::NoExec) {
            return Ok(0);
        }
        let (pipeline, mut pids) = (&statement.first, Vec::new());
        if statement.rest.is_empty()
            && !pipeline.negated
            && pipeline.timing.is_none()
            && !pipeline.commands.is_empty()
        {
            self.start_stages(&pipeline.commands, false, Ground::Back, &mut pids)?;
        } else {
            pids.push(self.subshell(|shell| {
                shell.detach(None);
                shell.loop_depth = 0;
                shell.run_statement(statement, Position::Last)
            })?);
            self.join_group(pids[0], pids[0]);
        }
        self.jobs.add(pids, print::statement(statement));
        Ok(0)
    }

    pub(super) fn run_coprocess(&mut self, name: &[u8], body: &Rc<Command>) -> Flow<Status> {
        let ((output, its_output), (its_input, input)) = (self.pipe()?, self.pipe()?);
        let started = self.subshell(|shell| {
            [output, input].into_iter().for_each(fd::close);
            shell.connect(its_input, 0)?;
            shell.connect(its_output, 1)?;
            shell.run_alone(body)
        });
        [its_input, its_output].into_iter().for_each(fd::close);
        let raise = |end| fd::private_copy(end, 60).inspect(|_| fd::close(end)).unwrap_or(end);
        let (pid, ends, name) =
            (started?, [output, input].map(raise), String::from_utf8_lossy(name));
        self.jobs.add(vec![pid], bytes!["coproc ", *name, " ", print::heading(body)]);
        self.vars.put(&name, Value::list(ends.map(decimal)));
        self.vars.put(&format!("{name}_PID"), Value::Scalar(decimal(pid)));
        Ok(0)
    }

    /// The keyword `time`.
    pub(super) fn timed(
        &mut self,
        timing: Timing,
        run: impl FnOnce(&mut Self) -> Flow<Status>,
    ) -> Flow<Status> {
        let used = || {
            let [own, children] = sys::cpu_times();
            [own[0] + children[0], own[1] + children[1]]
        };
        let (start, before) = (Instant::now(), used());
        let result = run(self);
        let (real, after) = (start.elapsed(), used());
        let format = match timing {
            Timing::Portable => b"real %2R\nuser %2U\nsys %2S",
            Timing::Default => {
                self.vars.text("TIMEFORMAT").unwrap_or(b"\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS")
            }
        };
        match time_report(
            format,
            real,
            after[0].saturating_sub(before[0]),
            after[1].saturating_sub(before[1]),
        ) {
            Ok(_) if format.is_empty() => {}
            Ok(report) => write_stderr(&report),
            Err(letter) => {
                self.warn(bytes!["TIMEFORMAT: `", [letter], "': invalid format character"])
            }
        }
        result
    }
}

/// Fills in `TIMEFORMAT`. The error is a letter that means nothing there.
fn time_report(
    mut format: &[u8],
    real: Duration,
    user: Duration,
    system: Duration,
) -> Result<Bytes, u8> {
    let mut report = Bytes::new();
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' || format.is_empty() {
            report.push(byte);
            continue;
        }
        let mut take = |wanted: fn(&u8) -> bool| {
            format.first().is_some_and(wanted).then(|| format.split_off_first().copied()).flatten()
        };
        let places = take(u8::is_ascii_digit).map_or(3, |digit| usize::from(digit - b'0').min(3));
        let has_minutes = take(|byte| *byte == b'l').is_some();
        report.extend(match take(|_| true).unwrap_or(b' ') {
            b'%' => b"%".into(),
            b'P' => format!(
                "{:.2}",
                100.0 * (user + system).as_secs_f64() / real.as_secs_f64().max(1e-9)
            )
            .into(),
            b'R' => seconds(real, places, has_minutes),
            b'U' => seconds(user, places, has_minutes),
            b'S' => seconds(system, places, has_minutes),
            other => return Err(other),
        });
    }
    report.push(b'\n');
    Ok(report)
}

/// `61.500`, or with minutes `1m1.500s`.
pub fn seconds(time: Duration, places: usize, has_minutes: bool) -> Bytes {
    let fraction = format!(".{:03}", time.subsec_millis());
    let (whole, fraction) = (time.as_secs(), &fraction[..places + places.min(1)]);
    if has_minutes {
        format!("{}m{}{fraction}s", whole / 60, whole % 60)
    } else {
        format!("{whole}{fraction}")
    }
    .into()
}
