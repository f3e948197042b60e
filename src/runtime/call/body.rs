//! The second half of a call's way: the body under its timeout, the after hooks, the cap and the audit.

use std::ffi::OsString;
use std::time::Duration;

use agentbox_tool::text::cause;

use super::hints::{self, OutputTails, SEARCHED_BYTES};
use super::preflight::{Admitted, Body, Cleared, Preflight};
use super::request::Request;
use crate::config::When;
use crate::exec::{Finished, Sink, Stdin, Stream, Work};
use crate::runtime::Runtime;
use crate::runtime::extend::Provider;
use crate::runtime::output::{
    Capture, FAILED, KILLED, Outcome, StderrRelay, TIMED_OUT, UNAVAILABLE,
};
use crate::worker::{Assignment, Ending};

/// Where a call's streams lead.
#[derive(Clone, Copy, PartialEq)]
enum Wiring {
    Captured,
    /// To this process's own, with no cap. Output that a hook must see first is printed afterwards.
    OwnStreams,
}

/// Why a call did not end by itself.
enum Interruption {
    TimedOut,
    /// It passed the limit that this describes.
    Limit(String),
    Failed(std::io::Error),
}

impl Runtime {
    /// Runs a cleared call. Dropping the future cancels it, and ends every process that it started.
    pub async fn run_body(&self, cleared: Cleared) -> Outcome {
        run(cleared, Wiring::Captured).await
    }

    /// Takes a call its whole way, on this process's own streams. The outcome holds what is left to print.
    pub(crate) async fn execute_on_own_streams(&self, request: Request) -> Outcome {
        match self.preflight(request).await {
            Preflight::Done(outcome) => outcome,
            Preflight::Cleared(cleared) => run(cleared, Wiring::OwnStreams).await,
        }
    }
}

async fn run(Cleared(mut call, record): Cleared, wiring: Wiring) -> Outcome {
    let context = call.context.clone();
    let (runtime, state) = (&context.runtime, &context.state);
    let has_hooks = runtime.has_hooks(state, When::After);
    let cap = if wiring == Wiring::Captured { state.config.max_output_bytes } else { usize::MAX };
    let mut capture = Capture::new(runtime.shared.kept.clone(), cap);
    let given = if has_hooks { call.request.stdin.clone() } else { call.request.stdin.take() };
    let longest = state.longest_timeout(&call.subject);
    let asked = call.request.timeout.unwrap_or_else(|| state.timeout(&call.subject));
    let limit = asked.min(longest);
    let mut outcome = Outcome::default();
    context.clock.take_slot().await;
    let ended = match &call.body {
        Body::Provided(provider) => {
            let stdin = given.unwrap_or_default();
            run_provided(&call, &**provider, stdin, limit, &mut capture, &mut outcome).await
        }
        Body::Process => {
            lend_caches(&call).await;
            context.start_recording(&call.request);
            let absent = if wiring == Wiring::OwnStreams { Stdin::Inherited } else { Stdin::Null };
            let stdin = given.map_or(absent, Stdin::Bytes);
            if wiring == Wiring::OwnStreams && !has_hooks {
                let ended = run_process(&call, stdin, limit, StderrRelay::new()).await;
                ended.and_then(|it| {
                    let stderr =
                        it.sink.tail.as_deref().map(|tail| String::from_utf8_lossy(tail).into());
                    let tails =
                        stderr.map(|stderr| OutputTails { stderr, ..OutputTails::default() });
                    conclude(&call, &it, tails, &mut capture)
                })
            } else {
                run_process(&call, stdin, limit, capture.fresh()).await.and_then(|mut it| {
                    std::mem::swap(&mut capture, &mut it.sink);
                    conclude(&call, &it, Some(tails(&capture)), &mut capture)
                })
            }
        }
    };
    outcome.exit_code = ended.unwrap_or_else(|interruption| {
        let (exit_code, message) = interruption.describe(limit, longest);
        capture.note(&message);
        (outcome.is_error, outcome.timed_out) = (true, exit_code == TIMED_OUT);
        exit_code
    });
    if limit < asked {
        capture.note(&format!(
            "`timeout_seconds` was cut to {}, the most that is allowed; the user can raise that with `--max-timeout`",
            limit.as_secs_f64()
        ));
    }
    outcome.changes = context.finish_recording().await;
    if has_hooks {
        context.clock.take_slot().await;
        if let Err(failure) =
            runtime.after_hooks(state, &call.request, &mut capture, &mut outcome).await
        {
            // What a hook was meant to redact must not come through when it fails.
            capture = capture.fresh();
            capture.note(&format!("{failure}; the call itself did run"));
            outcome = Outcome {
                exit_code: FAILED,
                is_error: true,
                changes: outcome.changes,
                ..Outcome::default()
            };
        }
    }
    context.clock.free_slot();
    match wiring {
        Wiring::Captured => capture.fill(&mut outcome),
        Wiring::OwnStreams => capture.print(),
    }
    record.finish(outcome.exit_code);
    outcome
}

async fn lend_caches(call: &Admitted) {
    let Admitted { request, context, .. } = call;
    let lender = context.places().discovery.lender.as_ref();
    if let Some(lend) = lender.and_then(|it| it.due(&request.name, &request.args)) {
        let _ = tokio::task::spawn_blocking(lend).await;
    }
}

impl Interruption {
    /// The exit code, and the message for the call's stderr.
    fn describe(self, limit: Duration, longest: Duration) -> (i32, String) {
        let advice = if limit < longest {
            "give a larger `timeout_seconds`"
        } else {
            "have the user raise `--timeout`, `--max-timeout` or the tool's entry in `tool_timeouts`"
        };
        let seconds = limit.as_secs_f64();
        match self {
            Self::TimedOut => (
                TIMED_OUT,
                format!(
                    "timed out after {seconds} s, and was stopped; do less in one call, or {advice}"
                ),
            ),
            Self::Limit(limit) => (KILLED, format!("stopped: {limit}")),
            Self::Failed(error) => {
                (FAILED, format!("the call's process failed: {}; try again", cause(&error)))
            }
        }
    }
}

async fn run_process<S: Sink>(
    call: &Admitted,
    stdin: Stdin,
    limit: Duration,
    sink: S,
) -> Result<Finished<S>, Interruption> {
    let Admitted { request, context, .. } = call;
    let configured =
        context.config().env.iter().filter(|(name, _)| !request.env.contains_key(*name));
    let assignment = Assignment {
        argv: [OsString::from(&request.name)]
            .into_iter()
            .chain(request.args.iter().cloned())
            .collect(),
        environment: configured
            .chain(&request.env)
            .map(|(name, value)| format!("{name}={value}").into())
            .collect(),
        dir: call.dir.clone().into(),
    };
    let timed = context.clone();
    let deadline = async move {
        tokio::select! {
            () = timed.clock.run_for(limit) => {}
            _ = timed.keep_record_alive() => {}
        }
    };
    let work = Work {
        assignment,
        stdin,
        sink,
        answerer: context.clone(),
        observer: context.clone(),
        protection: context.state.protection.clone(),
    };
    context.state.pool.start(work, deadline).finished().await.map_err(Interruption::Failed)
}

/// The ends of the streams where a call may have said what it was refused.
fn tails(capture: &Capture) -> OutputTails {
    let tail = |stream| String::from_utf8_lossy(&capture.tail(stream, SEARCHED_BYTES)).into();
    OutputTails { stdout: tail(Stream::Stdout), stderr: tail(Stream::Stderr) }
}

fn conclude<S>(
    call: &Admitted,
    finished: &Finished<S>,
    tails: Option<OutputTails>,
    capture: &mut Capture,
) -> Result<i32, Interruption> {
    let limits = &call.context.config().sandbox;
    let passed = |key: &str, value| {
        Err(Interruption::Limit(format!("the call passed {key}, which is {value}")))
    };
    match (&finished.overflow, finished.ending) {
        (Some(overflow), _) => Err(Interruption::Limit(overflow.clone())),
        (_, Ending::TooMuchMemory) => passed("max_memory_mb", limits.max_memory_mb),
        (_, Ending::TooManyProcesses) => passed("max_processes", limits.max_processes),
        (_, Ending::Stopped) => Err(Interruption::TimedOut),
        (_, Ending::Exited(code)) => {
            hints::hints(call, code, tails).iter().for_each(|hint| capture.note(hint));
            Ok(code.into())
        }
    }
}

async fn run_provided(
    call: &Admitted,
    provider: &dyn Provider,
    stdin: Vec<u8>,
    limit: Duration,
    capture: &mut Capture,
    outcome: &mut Outcome,
) -> Result<i32, Interruption> {
    let called = provider.call(call.subject.name(), &call.request.args, stdin);
    let reply = tokio::time::timeout(limit, called).await.or(Err(Interruption::TimedOut))?;
    for (stream, bytes) in [(Stream::Stdout, &reply.stdout), (Stream::Stderr, &reply.stderr)] {
        capture.write(stream, bytes).map_err(Interruption::Limit)?;
    }
    outcome.bridged = reply.bridged;
    outcome.is_error = i32::from(reply.exit_code) == UNAVAILABLE;
    Ok(reply.exit_code.into())
}
