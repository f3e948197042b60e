//! Runs a call that has a process, up to the moment when it is answered.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteVec;

use super::background::{BackgroundCall, OutputSwitch, no_room};
use super::body::Interruption;
use super::hints::{self, OutputTails, SEARCHED_BYTES};
use super::preflight::Admitted;
use crate::exec::{Finished, PseudoTerminal, Running, Sink, Stdin, Stream, Work};
use crate::runtime::output::{BAD_REQUEST, Capture, REFUSED, StderrRelay};
use crate::worker::{Assignment, Ending, SessionStart};

/// Nobody watches a call's terminal, so programs are told not to paint it or wait at a page's end.
const TERMINAL_VARIABLES: [(&str, &str); 2] = [("TERM", "dumb"), ("PAGER", "cat")];
/// Ctrl-D.
const END_OF_INPUT: u8 = 4;

pub(super) struct ProcessCall<'a> {
    pub call: &'a Arc<Admitted>,
    pub session: Option<SessionStart>,
    pub limit: Duration,
    /// Gets the output, and the notes.
    pub capture: &'a mut Capture,
}

impl ProcessCall<'_> {
    /// `background` gets the call if it goes on as a job.
    pub async fn run_captured(
        mut self,
        given: Option<Vec<u8>>,
        absent: Stdin,
        background: &mut Option<BackgroundCall>,
    ) -> Result<i32, Interruption> {
        let Admitted { request, context, .. } = &**self.call;
        let reserved = request.background.then(|| context.reserve_job());
        let reserved =
            reserved.transpose().map_err(|why| Interruption::NotRun(REFUSED, no_room(&why)))?;
        let terminal = request.tty.then(|| self.open_terminal());
        let terminal = terminal.transpose().map_err(Interruption::Failed)?;
        let stdin = match &terminal {
            Some(terminal) => {
                let keys = keys(given.unwrap_or_default(), request.background);
                terminal.check(&keys).map_err(|error| {
                    Interruption::NotRun(BAD_REQUEST, format!("`stdin`: {error}"))
                })?;
                Stdin::Terminal(terminal.clone(), keys)
            }
            None => given.map_or(absent, Stdin::Bytes),
        };
        let output = OutputSwitch::new(self.capture.fresh());
        let mut running = self.start(stdin, output.clone());
        let ended = match self.until_answer(&mut running).await {
            Some(finished) => {
                finished.map_err(Interruption::Failed).and_then(|it| self.conclude(&it))
            }
            None => match reserved.map_or_else(|| context.reserve_job(), Ok) {
                Ok(place) => {
                    let job = self.call.new_job(terminal);
                    output.divert(self.capture, Some(&job));
                    let code = context.tree.command_exit().unwrap_or(0);
                    let hinted = self.hint(code, Some(tails(self.capture)));
                    let call = self.call.clone();
                    *background = Some(BackgroundCall { call, job, running, place, hinted });
                    return Ok(code.into());
                }
                Err(why) => {
                    let (code, note) = self.stop_leftovers(&mut running, &why).await;
                    output.divert(self.capture, None);
                    self.capture.note(&note);
                    Ok(code)
                }
            },
        };
        output.divert(self.capture, None);
        let code = ended?;
        self.hint(code, Some(tails(self.capture)));
        Ok(code.into())
    }

    /// On this process's own streams.
    pub async fn run_relayed(mut self, stdin: Stdin) -> Result<i32, Interruption> {
        let mut running = self.start(stdin, StderrRelay::new());
        let Some(finished) = self.until_answer(&mut running).await else {
            let why = self.call.context.reserve_job().err().unwrap_or_default();
            let (code, note) = self.stop_leftovers(&mut running, &why).await;
            self.capture.note(&note);
            return Ok(code.into());
        };
        let finished = finished.map_err(Interruption::Failed)?;
        let code = self.conclude(&finished)?;
        let stderr = finished.sink.tail.map(|tail| String::from_utf8_lossy(&tail).into());
        self.hint(code, stderr.map(|stderr| OutputTails { stderr, ..OutputTails::default() }));
        Ok(code.into())
    }

    fn open_terminal(&self) -> std::io::Result<Arc<PseudoTerminal>> {
        let terminal = PseudoTerminal::open()?;
        // Programs open it again by name, as `/dev/stderr`.
        if let Some(walls) = &self.call.context.places().walls {
            walls.belongings.adopt_terminal(terminal.master())?;
        }
        Ok(Arc::new(terminal))
    }

    fn start<S: Sink>(&mut self, stdin: Stdin, sink: S) -> Running<S> {
        let Admitted { request, context, dir, .. } = &**self.call;
        let has_terminal = matches!(stdin, Stdin::Terminal(..));
        let assignment = Assignment {
            argv: [OsString::from(&request.name)]
                .into_iter()
                .chain(request.args.iter().cloned())
                .collect(),
            environment: environment(&context.config().env, &request.env, has_terminal),
            dir: dir.clone().into(),
            has_terminal,
            session: self.session.take(),
            ..Assignment::default()
        };
        if request.background {
            context.tree.move_to_background();
        }
        let (timed, limit) = (context.clone(), (!request.background).then_some(self.limit));
        let deadline = async move {
            // The limit is for the command. What that leaves behind becomes a job, or is stopped.
            let passed = async {
                if let Some(limit) = limit {
                    tokio::select! {
                        () = timed.clock.run_for(limit) => return,
                        _ = timed.tree.left_behind() => {}
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                () = passed => {}
                _ = timed.keep_record_alive() => {}
            }
        };
        let work = Work {
            assignment,
            stdin,
            sink,
            tree: context.tree.clone(),
            answerer: context.clone(),
            mender: context.clone(),
            observer: context.clone(),
            protection: context.state.protection.clone(),
        };
        context.state.pool.start(work, deadline)
    }

    /// `None` means that processes of the call still run.
    async fn until_answer<S: Sink>(
        &self,
        running: &mut Running<S>,
    ) -> Option<std::io::Result<Finished<S>>> {
        tokio::select! {
            biased;
            finished = running.finished() => Some(finished),
            () = self.call.context.outlasts_its_answer(self.call.request.background) => None,
        }
    }

    /// As in a shell, a call exits as its command did, whatever becomes of what that left behind.
    fn conclude<S>(&self, finished: &Finished<S>) -> Result<u8, Interruption> {
        let Admitted { request, context, .. } = &**self.call;
        let code = exit_code(self.call, finished)?;
        Ok(context.tree.command_exit().filter(|_| !request.background).unwrap_or(code))
    }

    /// Gives the command's exit code, and a note that says what was stopped.
    async fn stop_leftovers<S: Sink>(&self, running: &mut Running<S>, why: &str) -> (u8, String) {
        let context = &self.call.context;
        let note = context.leftovers_note(why);
        running.stop();
        let _ = running.finished().await;
        (context.tree.command_exit().unwrap_or(0), note)
    }

    fn hint(&mut self, exit_code: u8, tails: Option<OutputTails>) -> Vec<String> {
        let hints = hints::hints(self.call, exit_code, tails);
        hints.iter().for_each(|hint| self.capture.note(hint));
        hints
    }
}

/// The call's own variables win over the configuration's.
fn environment(
    configured: &BTreeMap<String, String>,
    given: &BTreeMap<String, String>,
    has_terminal: bool,
) -> Vec<OsString> {
    let is_absent = |name: &str| !configured.contains_key(name) && !given.contains_key(name);
    let terminal =
        TERMINAL_VARIABLES.into_iter().filter(|(name, _)| has_terminal && is_absent(name));
    let configured = configured.iter().filter(|(name, _)| !given.contains_key(*name));
    let variables = configured.chain(given).map(|(name, value)| (name.as_str(), value.as_str()));
    variables.chain(terminal).map(|(name, value)| format!("{name}={value}").into()).collect()
}

/// What is typed into a terminal at the start. Nothing more can come, unless the call is a job.
fn keys(mut input: Vec<u8>, is_background: bool) -> Vec<u8> {
    if !is_background {
        // In the middle of a line, the first only hands that line over.
        let is_mid_line = input.last().is_some_and(|last| !b"\r\n".contains(last));
        input.extend(std::iter::repeat_n(END_OF_INPUT, 1 + usize::from(is_mid_line)));
    }
    input
}

/// The ends of the streams, where a call may have said what it was refused.
fn tails(capture: &Capture) -> OutputTails {
    let tail = |stream| capture.tail(stream, SEARCHED_BYTES).into_string_lossy();
    OutputTails { stdout: tail(Stream::Stdout), stderr: tail(Stream::Stderr) }
}

/// The exit code of a call whose processes have all ended by themselves.
pub(super) fn exit_code<S>(call: &Admitted, finished: &Finished<S>) -> Result<u8, Interruption> {
    let limits = &call.context.config().sandbox;
    let passed = |key: &str, value| {
        Err(Interruption::Limit(format!("the call passed {key}, which is {value}")))
    };
    match (&finished.overflow, finished.ending) {
        (Some(overflow), _) => Err(Interruption::Limit(overflow.clone())),
        (_, Ending::TooMuchMemory) => passed("max_memory_mb", limits.max_memory_mb),
        (_, Ending::TooManyProcesses) => passed("max_processes", limits.max_processes),
        (_, Ending::Stopped) => Err(Interruption::TimedOut),
        (_, Ending::Exited(code)) => Ok(code),
    }
}
