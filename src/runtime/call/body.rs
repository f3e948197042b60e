//! The second half of a call's way: the body under its timeout, the after hooks, the cap and the audit.

use std::sync::Arc;
use std::time::Duration;

use agentbox_tool::text::cause;

use super::preflight::{Admitted, Body, Cleared, Preflight};
use super::process::ProcessCall;
use super::request::Request;
use super::services::HandedOver;
use crate::config::When;
use crate::exec::{Sink, Stdin, Stream};
use crate::runtime::Runtime;
use crate::runtime::extend::Provider;
use crate::runtime::output::{Capture, FAILED, KILLED, Outcome, TIMED_OUT, UNAVAILABLE};
use crate::runtime::sessions::SessionTurn;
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
    /// It could not be given what it asked for: the exit code, and why.
    NotRun(i32, String),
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

/// How long a call may take.
#[derive(Clone, Copy)]
struct TimeLimit {
    asked: Duration,
    /// The most that it could have been given.
    longest: Duration,
}

impl TimeLimit {
    fn of(Admitted { context, request, subject, .. }: &Admitted) -> Self {
        let asked = request.timeout.unwrap_or_else(|| context.state.timeout(subject));
        Self { asked, longest: context.state.longest_timeout(subject) }
    }

    fn given(self) -> Duration {
        self.asked.min(self.longest)
    }

    /// What a call that has passed it is told. `awaited_job` is the job that it was waiting for.
    fn passed(self, awaited_job: Option<u64>) -> String {
        let advice = match awaited_job {
            Some(number) => format!("job {number} goes on, and can be waited for again"),
            None if self.asked < self.longest => "do less in one call, or give a larger `timeout_seconds`".into(),
            None => "do less in one call, or have the user raise `--timeout`, `--max-timeout` or the tool's entry in `tool_timeouts`".into(),
        };
        format!("timed out after {} s, and was stopped; {advice}", self.given().as_secs_f64())
    }
}

async fn run(Cleared(mut call, record): Cleared, wiring: Wiring) -> Outcome {
    let context = call.context.clone();
    let (runtime, state) = (&context.runtime, &context.state);
    let has_hooks = runtime.has_hooks(state, When::After);
    let cap = if wiring == Wiring::Captured { state.config.max_output_bytes } else { usize::MAX };
    let mut capture = Capture::new(runtime.shared.kept.clone(), cap);
    let given = if has_hooks { call.request.stdin.clone() } else { call.request.stdin.take() };
    let (mut turn, call) = (call.turn.take(), Arc::<Admitted>::from(call));
    let (mut outcome, mut background) = (Outcome::default(), None);
    let limit = TimeLimit::of(&call).given();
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
    settle(&call, ended, turn.as_mut(), &mut capture, &mut outcome);
    // A job's record of changes and its audit line stay open until it ends.
    let record = if let Some(background) = background {
        outcome.job = Some(background.job.number);
        background.detach(record);
        outcome.changes = context.changes_so_far().await;
        None
    } else {
        outcome.changes = context.finish_recording().await;
        Some(record)
    };
    if has_hooks {
        Box::pin(run_after_hooks(&call, &mut capture, &mut outcome)).await;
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

/// Gives the result its exit code, what the tools handed over, and agentbox's own notes.
fn settle(
    call: &Admitted,
    ended: Result<i32, Interruption>,
    turn: Option<&mut SessionTurn>,
    capture: &mut Capture,
    outcome: &mut Outcome,
) {
    let Admitted { context, request, .. } = call;
    let HandedOver { images, session, awaited_job, .. } = context.close_hand_over();
    let limit = TimeLimit::of(call);
    outcome.images = images;
    if let Some(turn) = turn {
        turn.note.iter().for_each(|note| capture.note(note));
        // Like `&`, a background call changes nothing for the commands that follow it.
        if let Some(session) = session.filter(|_| ended.is_ok() && !request.background) {
            *turn.saved = session;
        }
    }
    outcome.exit_code = ended.unwrap_or_else(|interruption| {
        let described = interruption.describe();
        let (exit_code, message) =
            described.unwrap_or_else(|| (TIMED_OUT, limit.passed(awaited_job)));
        capture.note(&message);
        (outcome.is_error, outcome.timed_out) = (true, exit_code == TIMED_OUT);
        exit_code
    });
    if limit.asked > limit.longest && !request.background {
        capture.note(&format!(
            "`timeout_seconds` was cut to {}, the most that is allowed; the user can raise that with `--max-timeout`",
            limit.longest.as_secs_f64()
        ));
    }
    context.runtime.shared.jobs.take_news().iter().for_each(|news| capture.note(news));
}

async fn run_after_hooks(call: &Admitted, capture: &mut Capture, outcome: &mut Outcome) {
    let Admitted { context, request, .. } = call;
    context.clock.take_slot().await;
    let hooked = context.runtime.after_hooks(&context.state, request, capture, outcome).await;
    if let Err(failure) = hooked {
        // What a hook was meant to redact must not come through when it fails.
        *capture = capture.fresh();
        capture.note(&format!("{failure}; the call itself did run"));
        let (changes, job) = (outcome.changes.take(), outcome.job);
        *outcome =
            Outcome { exit_code: FAILED, is_error: true, changes, job, ..Outcome::default() };
    }
}

async fn lend_caches(call: &Admitted) {
    let Admitted { request, context, .. } = call;
    let lender = context.places().discovery.lender.as_ref();
    if let Some(lend) = lender.and_then(|it| it.due(&request.name, &request.args)) {
        let _ = tokio::task::spawn_blocking(lend).await;
    }
}

impl Interruption {
    /// The exit code, and the message for the call's stderr. A call that was out of time has `None`.
    pub fn describe(self) -> Option<(i32, String)> {
        Some(match self {
            Self::TimedOut => return None,
            Self::NotRun(exit_code, why) => (exit_code, why),
            Self::Limit(limit) => (KILLED, format!("stopped: {limit}")),
            Self::Failed(error) => {
                (FAILED, format!("the call's process failed: {}; try again", cause(&error)))
            }
        })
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
