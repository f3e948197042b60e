//! The second half of a call's way: the body under its timeout, the after hooks, the cap and the audit.

use std::sync::Arc;
use std::time::Duration;

use agentbox_tool::text::cause;

use super::preflight::{Admitted, Body, Cleared, Preflight};
use super::process::ProcessCall;
use super::request::Request;
use super::services::HandedOver;
use crate::base::lock;
use crate::config::When;
use crate::exec::{Sink, Stdin, Stream};
use crate::runtime::Runtime;
use crate::runtime::extend::Provider;
use crate::runtime::output::{Capture, FAILED, KILLED, Outcome, REFUSED, TIMED_OUT, UNAVAILABLE};
use crate::worker::SessionStart;

/// Where a call's streams lead.
#[derive(Clone, Copy, PartialEq)]
enum Wiring {
    Captured,
    /// To this process's own, with no cap. Output that a hook must see first is printed afterwards.
    OwnStreams,
}

/// Why a call did not end by itself.
pub(super) enum Interruption {
    TimedOut,
    /// It passed the limit that this describes.
    Limit(String),
    Failed(std::io::Error),
    /// It was to run in the background, and there is no room for this reason.
    NoRoom(String),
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
    let (mut turn, call) = (call.turn.take(), Arc::<Admitted>::from(call));
    let (mut outcome, mut background) = (Outcome::default(), None);
    context.clock.take_slot().await;
    let ended = match &call.body {
        Body::Provided(provider) => {
            let stdin = given.unwrap_or_default();
            run_provided(&call, &**provider, stdin, limit, &mut capture, &mut outcome).await
        }
        Body::Process => {
            lend_caches(&call).await;
            context.start_recording(&call.request);
            let session = turn.as_ref().map(|turn| SessionStart {
                state: turn.saved.state.clone(),
                given: call.request.env.keys().cloned().collect(),
            });
            let process = ProcessCall { call: &call, session, limit, capture: &mut capture };
            match wiring {
                Wiring::Captured => process.run_captured(given, Stdin::Null, &mut background).await,
                _ if has_hooks => {
                    process.run_captured(given, Stdin::Inherited, &mut background).await
                }
                _ => process.run_relayed(given.map_or(Stdin::Inherited, Stdin::Bytes)).await,
            }
        }
    };
    let closed = HandedOver { is_closed: true, ..HandedOver::default() };
    let HandedOver { images, session, awaited_job, .. } =
        std::mem::replace(&mut *lock(&context.handed_over), closed);
    outcome.images = images;
    if let Some(turn) = &mut turn {
        turn.note.iter().for_each(|note| capture.note(note));
        // Like `&`, a background call changes nothing for the commands that follow it.
        if let Some(session) = session.filter(|_| ended.is_ok() && !call.request.background) {
            *turn.saved = session;
        }
    }
    outcome.exit_code = ended.unwrap_or_else(|interruption| {
        let (exit_code, mut message) = interruption.describe(limit, longest);
        if let Some(number) = awaited_job.filter(|_| exit_code == TIMED_OUT) {
            message = format!(
                "timed out after {} s; job {number} goes on, and can be waited for again",
                limit.as_secs_f64()
            );
        }
        capture.note(&message);
        (outcome.is_error, outcome.timed_out) = (true, exit_code == TIMED_OUT);
        exit_code
    });
    if limit < asked && !call.request.background {
        capture.note(&format!(
            "`timeout_seconds` was cut to {}, the most that is allowed; the user can raise that with `--max-timeout`",
            limit.as_secs_f64()
        ));
    }
    runtime.shared.jobs.take_news().iter().for_each(|news| capture.note(news));
    let mut record = Some(record);
    if let Some((background, record)) = background.and_then(|it| Some((it, record.take()?))) {
        outcome.job = Some(background.job.number);
        outcome.changes = context.changes_so_far().await;
        background.detach(record);
    } else {
        outcome.changes = context.finish_recording().await;
    }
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
                job: outcome.job,
                ..Outcome::default()
            };
        }
    }
    context.clock.free_slot();
    match wiring {
        Wiring::Captured => capture.fill(&mut outcome),
        Wiring::OwnStreams => capture.print(),
    }
    if let Some(record) = record {
        record.finish(outcome.exit_code);
    }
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
    pub fn describe(self, limit: Duration, longest: Duration) -> (i32, String) {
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
            Self::NoRoom(why) => (REFUSED, format!("refused `background`: {why}")),
            Self::Limit(limit) => (KILLED, format!("stopped: {limit}")),
            Self::Failed(error) => {
                (FAILED, format!("the call's process failed: {}; try again", cause(&error)))
            }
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
