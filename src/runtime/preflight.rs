//! The first half of a call's way: visibility, policy, approval and the before hooks.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agentbox_tool::start::host_program_hint;
use agentbox_tool::text::{nearest, shell_quote};

use super::audit::{Record, Ruling};
use super::clock::Clock;
use super::judge::{Case, Judge};
use super::outcome::{BAD_REQUEST, FAILED, REFUSED, TIMED_OUT, UNAVAILABLE};
use super::rules::Subject;
use super::{Outcome, Provider, Request, Runtime};

/// What [`Runtime::preflight`] found.
pub enum Preflight {
    /// The call will not run, and this is its result.
    Done(Outcome),
    /// The call may run.
    Cleared(Cleared),
}

/// A call that has passed visibility, policy, approval and the before hooks. It can run once.
pub struct Cleared(pub(super) Box<Admitted>, pub(super) Record);

pub(super) struct Admitted {
    pub judge: Arc<Judge>,
    pub request: Request,
    pub dir: PathBuf,
    pub subject: Subject,
    pub body: Body,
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

/// The message for a name that no tool has, the same on every surface.
pub(crate) fn unknown_tool<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    list_tools: &str,
) -> String {
    let name = &name[..name.floor_char_boundary(200)];
    let advice = match nearest(name, known) {
        Some(near) => format!("; did you mean '{near}'?"),
        None if name.contains(' ') => "; give the name alone, and its arguments apart.".into(),
        None => ".".into(),
    };
    format!(
        "unknown tool {}{advice} `agentbox --list` and {list_tools} give every name.",
        shell_quote(name)
    )
}

impl Runtime {
    /// The result of a call that cannot even be made into a request. It is audited like any other.
    pub(crate) fn reject(&self, tool: &str, exit_code: i32, message: &str) -> Outcome {
        let state = self.state();
        let mut record = Record::begin(state.audit.as_ref(), false);
        record.describe(tool, &[], &state.places.default_dir);
        record.finish(exit_code);
        Outcome::error(exit_code, message)
    }

    /// Takes a call through visibility, policy, approval and the before hooks.
    pub async fn preflight(&self, request: Request) -> Preflight {
        let judge =
            Arc::new(Judge { runtime: self.clone(), state: self.state(), clock: Clock::default() });
        if let Some(Err(refusal)) = judge.state.audit.as_ref().map(|audit| audit.check()) {
            return Preflight::Done(Outcome::error(REFUSED, refusal));
        }
        self.shared.parts.private_dir.repair();
        let mut record = Record::begin(judge.state.audit.as_ref(), false);
        let cleared = clear(&judge, request, &mut record).await;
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

async fn clear(judge: &Arc<Judge>, request: Request, record: &mut Record) -> Step<Admitted> {
    let admitted = admit(judge, request, record).await?;
    if !judge.runtime.has_hooks(&judge.state, crate::config::When::Before) {
        return Ok(admitted);
    }
    let mut rewritten = admitted.request.clone();
    let hooked = judge.runtime.before_hooks(&judge.state, &mut rewritten).await;
    hooked.or_else(|error| stop(FAILED, error))?;
    if rewritten == admitted.request { Ok(admitted) } else { admit(judge, rewritten, record).await }
}

async fn admit(judge: &Arc<Judge>, mut request: Request, record: &mut Record) -> Step<Admitted> {
    let places = &judge.state.places;
    let asked_dir =
        request.dir.as_ref().map_or(places.default_dir.clone(), |dir| places.default_dir.join(dir));
    record.describe(&request.name, &request.args, &asked_dir);
    record.rule(Ruling::Invalid);
    request.check().or_else(|why| stop(BAD_REQUEST, why))?;
    let dir = places.working_dir(request.dir.as_deref()).or_else(|why| stop(BAD_REQUEST, why))?;
    record.describe(&request.name, &request.args, &dir);
    // Finding a bridged tool can mean waiting for its server.
    let resolved = tokio::time::timeout(
        request.timeout.unwrap_or(Duration::MAX),
        resolve(judge, &request.name, &dir),
    )
    .await;
    let (subject, body) = resolved.map_err(|_| {
        let message = format!("{}: timed out waiting for its server", request.name);
        Box::new(Outcome { timed_out: true, ..Outcome::error(TIMED_OUT, message) })
    })??;
    let mut judged = Cow::Borrowed(&request.args);
    if let Body::Provided(provider) = &body {
        let (name, args) = (subject.name(), &request.args);
        if judge.runtime.shared.parts.uses_own_streams
            && request.stdin.is_none()
            && provider.reads_stdin(name, args)
        {
            request.stdin = Some(
                own_stdin()
                    .await
                    .or_else(|error| stop(FAILED, crate::Error::io("standard input", &error)))?,
            );
        }
        judged = Cow::Owned(
            provider.judged_args(name, args, request.stdin.as_deref().unwrap_or_default()).await,
        );
    }
    let case = Case {
        subjects: std::slice::from_ref(&subject),
        called: subject
            .names
            .iter()
            .find(|name| **name == request.name)
            .map_or(subject.name(), String::as_str),
        args: &judged,
        dir: &dir,
        is_excused: false,
    };
    judge
        .judge(case, record)
        .await
        .or_else(|reason| stop(REFUSED, format_args!("{}: {reason}", request.name)))?;
    Ok(Admitted { judge: judge.clone(), request, dir, subject, body })
}

async fn own_stdin() -> std::io::Result<Vec<u8>> {
    tokio::task::spawn_blocking(|| agentbox_tool::input::read("-")).await?
}

async fn resolve(judge: &Judge, name: &str, dir: &Path) -> Step<(Subject, Body)> {
    let state = &judge.state;
    let program = |name| Ok((Subject::named(name), Body::Process));
    if state.places.is_named_host(name) {
        return program(name);
    }
    if let Some(tool) = agentbox_tool::installed().get(name) {
        return Ok((Subject::builtin(tool), Body::Process));
    }
    match judge.runtime.find_provided(name).await {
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
    let known = if name.contains("__") {
        judge.runtime.tools().await
    } else {
        super::listing::local_tools(state)
    };
    let mut message = unknown_tool(
        name,
        known.iter().map(|tool| tool.name.as_str()),
        &state.config.spelling().on_wire("list_tools"),
    );
    if is_on_host {
        message = format!("{message}\n{}", host_program_hint(name));
    }
    stop(BAD_REQUEST, message)
}
