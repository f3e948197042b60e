//! The second half of a call's way: the body under its timeout, the after hooks, the cap and the audit.

use std::ffi::OsString;
use std::time::Duration;

use agentbox_tool::text::cause;

use super::capture::Capture;
use super::outcome::{FAILED, KILLED, TIMED_OUT, UNAVAILABLE};
use super::preflight::{Admitted, Body};
use super::relay::Relay;
use super::wall_hint::{self, SEARCHED_BYTES};
use super::{Cleared, Outcome, Provider, Runtime};
use crate::config::When;
use crate::exec::{Ending, Job, Run, Sink, Stdin, Stream};

/// Where a call's streams lead.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wiring {
    Captured,
    /// To this process's own, with no cap. Output that a hook must see first is returned in the outcome.
    OwnStreams,
}

/// Why a call did not end by itself: its exit code, and the message for its stderr.
type Stop = (i32, String);

impl Runtime {
    /// Runs a cleared call. Dropping the future cancels it, and ends every process that it started.
    pub async fn run_body(&self, cleared: Cleared) -> Outcome {
        self.run_wired(cleared, Wiring::Captured).await
    }

    pub(crate) async fn run_wired(
        &self,
        Cleared(mut call, record): Cleared,
        wiring: Wiring,
    ) -> Outcome {
        let state = call.judge.state.clone();
        let has_hooks = self.has_hooks(&state, When::After);
        let cap =
            if wiring == Wiring::Captured { state.config.max_output_bytes } else { usize::MAX };
        let mut capture = Capture::new(&self.shared.kept, cap);
        let given = if has_hooks { call.request.stdin.clone() } else { call.request.stdin.take() };
        let stdin = match given {
            Some(bytes) => Stdin::Bytes(bytes),
            None if wiring == Wiring::OwnStreams => Stdin::Inherited,
            None => Stdin::Null,
        };
        let mut outcome = Outcome::default();
        let mut slot = self.shared.slots.acquire().await.ok();
        let ended = {
            let configured = state.timeout(&call.subject);
            let limit = call.request.timeout.map_or(configured, |asked| asked.min(configured));
            let ended = match &call.body {
                Body::Provided(provider) => {
                    run_provided(&call, &**provider, stdin, limit, &mut capture, &mut outcome).await
                }
                Body::Process => {
                    let relay = (wiring == Wiring::OwnStreams && !has_hooks).then(Relay::new);
                    let stop = call.judge.clock.run_for(limit, &self.shared.slots, &mut slot);
                    run_process(&call, stdin, stop, relay, &mut capture).await
                }
            };
            ended.map_err(|stop| stop.unwrap_or_else(|| timed_out(limit, configured)))
        };
        outcome.exit_code = ended.unwrap_or_else(|(exit_code, message)| {
            capture.note(&message);
            (outcome.is_error, outcome.timed_out) = (true, exit_code == TIMED_OUT);
            exit_code
        });
        if has_hooks && slot.is_none() {
            slot = self.shared.slots.acquire().await.ok();
        }
        if has_hooks
            && let Err(failure) =
                self.after_hooks(&state, &call.request, &mut capture, &mut outcome).await
        {
            // What a hook was meant to redact must not come through when it fails.
            capture = capture.fresh();
            capture.note(&format!("{failure}; the call itself did run"));
            outcome = Outcome { exit_code: FAILED, is_error: true, ..Outcome::default() };
        }
        drop(slot);
        if wiring == Wiring::Captured {
            capture.fill(&mut outcome)
        } else {
            capture.print()
        }
        record.finish(outcome.exit_code);
        outcome
    }
}

fn job(call: &Admitted) -> Job {
    let Admitted { request, judge, .. } = call;
    let configured =
        judge.state.config.env.iter().filter(|(name, _)| !request.env.contains_key(*name));
    Job {
        argv: [OsString::from(&request.name)]
            .into_iter()
            .chain(request.args.iter().cloned())
            .collect(),
        environment: configured
            .chain(&request.env)
            .map(|(name, value)| format!("{name}={value}").into())
            .collect(),
        dir: call.dir.clone().into(),
        cleared_as: call.subject.name().to_owned(),
    }
}

fn timed_out(limit: Duration, configured: Duration) -> Stop {
    let advice = if limit < configured {
        "give a larger `timeout_seconds`"
    } else {
        "have the user raise `--timeout`, or the tool's entry in `tool_timeouts`"
    };
    (
        TIMED_OUT,
        format!(
            "timed out after {} s, and was stopped; do less in one call, or {advice}",
            limit.as_secs_f64()
        ),
    )
}

/// The exit code, or why the call was stopped, where `None` is its time limit.
async fn run_process(
    call: &Admitted,
    stdin: Stdin,
    stop: impl Future<Output = ()>,
    mut relay: Option<Relay>,
    capture: &mut Capture<'_>,
) -> Result<i32, Option<Stop>> {
    let state = &call.judge.state;
    let sink: &mut dyn Sink = if let Some(relay) = &mut relay { relay } else { capture };
    let run = Run { job: job(call), stdin, sink, answerer: call.judge.clone(), stop };
    let finished = state.pool.run(run).await;
    let limits = &state.config.sandbox;
    let finished = finished.map_err(|error| {
        (FAILED, format!("the call's process failed: {}; try again", cause(&error)))
    })?;
    let passed = |limit: String| Err(Some((KILLED, format!("stopped: {limit}"))));
    match (finished.overflow, finished.ending) {
        (Some(overflow), _) => passed(overflow),
        (_, Ending::TooMuchMemory) => {
            passed(format!("the call passed max_memory_mb, which is {}", limits.max_memory_mb))
        }
        (_, Ending::TooManyProcesses) => {
            passed(format!("the call passed max_processes, which is {}", limits.max_processes))
        }
        (_, Ending::Stopped) => Err(None),
        (_, Ending::Exited(code)) => {
            // A failing program may have sent its complaint to stdout, as test runners do.
            let streams =
                [Stream::Stderr, Stream::Stdout].into_iter().take(if code == 0 { 1 } else { 2 });
            let captured =
                || Some(streams.flat_map(|stream| capture.tail(stream, SEARCHED_BYTES)).collect());
            let messages = relay.map_or_else(captured, |relay| relay.tail);
            for hint in wall_hint::hints(call, code, &finished.refusals, messages.as_deref()) {
                capture.note(&hint);
            }
            Ok(code.into())
        }
    }
}

async fn run_provided(
    call: &Admitted,
    provider: &dyn Provider,
    stdin: Stdin,
    limit: Duration,
    capture: &mut Capture<'_>,
    outcome: &mut Outcome,
) -> Result<i32, Option<Stop>> {
    let (name, args) = (call.subject.name(), &call.request.args);
    let stdin = if let Stdin::Bytes(bytes) = stdin { bytes } else { Vec::new() };
    let reply =
        tokio::time::timeout(limit, provider.call(name, args, stdin)).await.map_err(|_| None)?;
    for (stream, bytes) in [(Stream::Stdout, &reply.stdout), (Stream::Stderr, &reply.stderr)] {
        capture.write(stream, bytes).map_err(|overflow| (KILLED, overflow))?;
    }
    outcome.bridged = reply.bridged;
    outcome.is_error = i32::from(reply.exit_code) == UNAVAILABLE;
    Ok(reply.exit_code.into())
}
