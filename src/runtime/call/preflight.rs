//! The first half of a call's way: visibility, policy, approval and the before hooks.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agentbox_tool::start::host_program_hint;
use agentbox_tool::text::shell_quote;

use super::background::no_room;
use super::context::CallContext;
use super::request::Request;
use super::unknown::unknown_tool;
use crate::base::{Error, lock};
use crate::config::When;
use crate::exec::Mender;
use crate::policy::{Invocation, Subject};
use crate::runtime::Runtime;
use crate::runtime::audit::{AuditRecord, Resolution};
use crate::runtime::extend::Provider;
use crate::runtime::output::{BAD_REQUEST, FAILED, Outcome, REFUSED, TIMED_OUT, UNAVAILABLE};
use crate::runtime::sessions::SessionTurn;
use crate::runtime::tools::local_tools;

/// What [`Runtime::preflight`] found.
pub enum Preflight {
    /// The call will not run, and this is its result.
    Done(Outcome),
    /// The call may run.
    Cleared(Cleared),
}

/// A call that has passed visibility, policy, approval and the before hooks. It can run once.
pub struct Cleared(pub(super) Box<Admitted>, pub(super) AuditRecord);

pub(super) struct Admitted {
    pub context: Arc<CallContext>,
    pub request: Request,
    pub dir: PathBuf,
    pub subject: Subject,
    pub body: Body,
    pub turn: Option<SessionTurn>,
}

pub(super) enum Body {
    Process,
    Provided(Arc<dyn Provider>),
}

impl Cleared {
    /// The call, as the hooks left it.
    pub fn request(&self) -> &Request {
        &self.0.request
    }
}

impl Runtime {
    /// The result of a call that cannot even be made into a request. It is audited like any other.
    pub(crate) fn reject(&self, tool: &str, exit_code: i32, message: &str) -> Outcome {
        let state = self.state();
        let mut record = AuditRecord::begin(state.audit.as_ref(), false);
        record.describe(tool, &[], &state.places.default_dir);
        record.finish(exit_code);
        Outcome::error(exit_code, message)
    }

    /// Takes a call through visibility, policy, approval and the before hooks.
    pub async fn preflight(&self, request: Request) -> Preflight {
        let context = CallContext::new(self);
        if let Some(Err(refusal)) = context.state.audit.as_ref().map(|audit| audit.check()) {
            return Preflight::Done(Outcome::error(REFUSED, refusal));
        }
        // These use the private folder before any worker has had it checked, or with no worker.
        if context.state.pool.has_providers() || self.has_hooks(&context.state, When::Before) {
            context.state.pool.check_paths(|| context.mend());
        }
        let mut record = AuditRecord::begin(context.state.audit.as_ref(), false);
        let cleared = clear(&context, request, &mut record).await;
        match cleared
            .and_then(|it| record.start().map_or_else(|why| stop(REFUSED, why), |()| Ok(it)))
        {
            Ok(admitted) => Preflight::Cleared(Cleared(Box::new(admitted), record)),
            Err(outcome) => {
                record.finish(outcome.exit_code);
                Preflight::Done(*outcome)
            }
        }
    }
}

type Step<T> = Result<T, Box<Outcome>>;

fn stop<T>(exit_code: i32, message: impl std::fmt::Display) -> Step<T> {
    Err(Box::new(Outcome::error(exit_code, message)))
}

async fn clear(
    context: &Arc<CallContext>,
    mut request: Request,
    record: &mut AuditRecord,
) -> Step<Admitted> {
    let turn = join_session(context, &mut request, record).await?;
    let admitted = admit(context, request, record).await?;
    if !context.runtime.has_hooks(&context.state, When::Before) {
        return Ok(Admitted { turn, ..admitted });
    }
    let mut rewritten = admitted.request.clone();
    context.clock.take_slot().await;
    let hooked = Box::pin(context.runtime.before_hooks(&context.state, &mut rewritten)).await;
    context.clock.free_slot();
    hooked.or_else(|error| stop(FAILED, error))?;
    let is_same = rewritten == admitted.request;
    Ok(Admitted {
        turn,
        ..if is_same { admitted } else { Box::pin(admit(context, rewritten, record)).await? }
    })
}

/// Waits for the session's turn, and gives the call its directory, which rules and hooks then see.
async fn join_session(
    context: &CallContext,
    request: &mut Request,
    record: &mut AuditRecord,
) -> Step<Option<SessionTurn>> {
    const LONGEST_NAME: usize = 100;
    let Some(name) = &request.session else { return Ok(None) };
    let places = context.places();
    record.describe(&request.name, &request.args, &places.default_dir);
    if !(1..=LONGEST_NAME).contains(&name.len()) {
        return stop(BAD_REQUEST, format_args!("`session` is a name of 1 to {LONGEST_NAME} bytes"));
    }
    let sessions = &context.runtime.shared.sessions;
    let turn = sessions.take_turn(name).await.or_else(|why| stop(BAD_REQUEST, why))?;
    if let (None, Some(dir)) = (&request.dir, &turn.saved.dir) {
        if places.working_dir(Some(dir)).is_err() {
            let (name, dir) = (shell_quote(name), shell_quote(dir));
            return stop(
                BAD_REQUEST,
                format_args!(
                    "the session {name} was in {dir}, which is gone or outside the sandbox; give `dir` once, such as \".\""
                ),
            );
        }
        request.dir = Some(dir.clone());
    }
    Ok(Some(turn))
}

/// Refuses what the call cannot be given, before anyone is asked about it.
fn check_manner(
    context: &CallContext,
    request: &Request,
    subject: &Subject,
    body: &Body,
) -> Step<()> {
    let name = &request.name;
    if matches!(body, Body::Provided(_)) && (request.background || request.tty) {
        return stop(
            BAD_REQUEST,
            format_args!(
                "{name} has no process of its own; for `background` or `tty`, run it in sh"
            ),
        );
    }
    let is_own_shell =
        || subject.name() == "sh" && !name.contains('/') && !context.places().is_named_host(name);
    if request.session.is_some() && !is_own_shell() {
        return stop(
            BAD_REQUEST,
            format_args!("only the built-in sh has sessions, and {name} is not that"),
        );
    }
    match request.background.then(|| context.reserve_job()) {
        Some(Err(why)) => stop(REFUSED, no_room(&why)),
        _ => Ok(()),
    }
}

async fn admit(
    context: &Arc<CallContext>,
    mut request: Request,
    record: &mut AuditRecord,
) -> Step<Admitted> {
    let places = context.places();
    let asked_dir =
        request.dir.as_ref().map_or(places.default_dir.clone(), |dir| places.default_dir.join(dir));
    record.describe(&request.name, &request.args, &asked_dir);
    record.resolve(Resolution::Invalid);
    lock(&context.answered).take();
    request.check().or_else(|why| stop(BAD_REQUEST, why))?;
    let dir = places.working_dir(request.dir.as_deref()).or_else(|why| stop(BAD_REQUEST, why))?;
    record.describe(&request.name, &request.args, &dir);
    // Finding a bridged tool can mean waiting for its server.
    let resolved = tokio::time::timeout(
        request.timeout.unwrap_or(Duration::MAX),
        resolve(context, &request.name, &dir),
    )
    .await;
    let (subject, body) = resolved.map_err(|_| {
        let message = format!("{}: timed out waiting for its server", request.name);
        Box::new(Outcome { timed_out: true, ..Outcome::error(TIMED_OUT, message) })
    })??;
    check_manner(context, &request, &subject, &body)?;
    let mut judged = Cow::Borrowed(&request.args);
    if let Body::Provided(provider) = &body {
        let (name, args) = (subject.name(), &request.args);
        if context.parts().uses_own_streams
            && request.stdin.is_none()
            && provider.reads_stdin(name, args)
        {
            request.stdin = Some(
                own_stdin()
                    .await
                    .or_else(|error| stop(FAILED, Error::io("standard input", &error)))?,
            );
        }
        judged = Cow::Owned(
            provider.judged_args(name, args, request.stdin.as_deref().unwrap_or_default()).await,
        );
    }
    let called = subject
        .names
        .iter()
        .find(|name| **name == request.name)
        .map_or(subject.name(), String::as_str);
    let invocation =
        Invocation { subjects: std::slice::from_ref(&subject), called, args: &judged, dir: &dir };
    let authorized = context.authorize(invocation, record).await;
    let answered =
        authorized.or_else(|denial| stop(REFUSED, format_args!("{}: {denial}", request.name)))?;
    // A built-in tool or a provided one starts with no further question.
    let is_started_by_name = || {
        matches!(body, Body::Provided(_))
            || (agentbox_tool::installed().get(&request.name).is_some()
                && !places.is_named_host(&request.name))
    };
    *lock(&context.answered) = answered.filter(|_| !is_started_by_name());
    Ok(Admitted { context: context.clone(), request, dir, subject, body, turn: None })
}

async fn own_stdin() -> std::io::Result<Vec<u8>> {
    tokio::task::spawn_blocking(|| agentbox_tool::input::read("-")).await?
}

async fn resolve(context: &CallContext, name: &str, dir: &Path) -> Step<(Subject, Body)> {
    let state = &context.state;
    let program = |name| Ok((Subject::named(name), Body::Process));
    if state.places.is_named_host(name) {
        return program(name);
    }
    if let Some(tool) = agentbox_tool::installed().get(name) {
        return Ok((Subject::builtin(tool), Body::Process));
    }
    match context.runtime.find_provided(name).await {
        Some(Ok((provider, subject))) => return Ok((subject, Body::Provided(provider))),
        Some(Err(reason)) => return stop(UNAVAILABLE, format_args!("{name}: {reason}")),
        None => {}
    }
    let is_on_host = !name.contains('/') && state.places.find_on_path(name).is_some();
    match name.rsplit_once('/') {
        // The worker finds out what the path really leads to, and has that judged too.
        Some((_, file))
            if dir.join(name).exists() || agentbox_tool::installed().get(file).is_some() =>
        {
            return program(file);
        }
        None if is_on_host && state.places.hosts.all => return program(name),
        _ => {}
    }
    // Only a name that looks bridged is worth waiting for the servers' lists.
    let known =
        if name.contains("__") { context.runtime.tools().await } else { local_tools(state) };
    let mut message = unknown_tool(
        name,
        // The name of a program of the host is no misspelling.
        known.iter().filter(|_| !is_on_host).map(|tool| tool.name.as_str()),
        &state.config.spelling().on_wire("list_tools"),
    );
    if is_on_host {
        message = format!("{message}\n{}", host_program_hint(name));
    }
    stop(BAD_REQUEST, message)
}
