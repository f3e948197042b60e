//! Visibility, policy and approval, for a call and for every command inside it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::audit::{Record, Ruling};
use super::builder::MOST_OPEN_QUESTIONS;
use super::clock::Clock;
use super::outcome::{REFUSED, UNAVAILABLE};
use super::rules::Subject;
use super::state::State;
use super::{Command, Consent, Lookup, Provider, Question, Runtime, Verdict};
use crate::exec::{Answer, Answerer, Query};
use crate::{BoxFuture, Decision};

/// No answer in this time means no.
pub(crate) const APPROVAL_TIME: Duration = Duration::from_secs(600);

/// Judges for one call.
pub(super) struct Judge {
    pub runtime: Runtime,
    pub state: Arc<State>,
    pub clock: Clock,
}

/// A command as it is put to the judge.
pub(super) struct Case<'a> {
    /// What was named, then each program that its links lead on to.
    pub subjects: &'a [Subject],
    /// The first one's name or alias, as it was given.
    pub called: &'a str,
    pub args: &'a [OsString],
    pub dir: &'a Path,
    /// Whether the first subject has been judged already, so that only the others can object.
    pub is_excused: bool,
}

impl Judge {
    /// The error is the reason for a refusal.
    pub async fn judge(&self, case: Case<'_>, record: &mut Record) -> Result<(), String> {
        record.rule(Ruling::Deny);
        let rules = &self.state.rules;
        let is_hidden = |&(at, subject): &(usize, &Subject)| {
            // `python3.11` behind `python3` need not be allowed itself, but `rm` behind any link must.
            let needs_allowing =
                at == 0 || agentbox_tool::installed().get(subject.name()).is_some();
            if needs_allowing { !rules.is_visible(subject) } else { rules.is_denied(subject) }
        };
        if let Some((_, hidden)) = case.subjects.iter().enumerate().find(is_hidden) {
            let list = self.state.config.spelling().on_wire("list_tools");
            return Err(format!(
                "refused: '{}' is not among the allowed tools, which {list} shows",
                hidden.name()
            ));
        }
        let invoked = case.subjects.iter().enumerate().map(|(at, subject)| {
            subject.invoked(if at == 0 { case.called } else { subject.name() }, case.args)
        });
        let case = Case { subjects: &invoked.collect::<Vec<_>>(), ..case };
        let (verdict, command, rules) = self.decide(&case);
        match verdict.decision {
            Decision::Allow => record.rule(Ruling::Allow),
            Decision::Deny => return Err(format!("refused by policy: {}", verdict.reason)),
            Decision::Ask => {
                record.rule(Ruling::Declined);
                let (reason, called) = (verdict.reason, case.called.into());
                self.ask(Question { command, reason, called, rules }).await?;
                record.rule(Ruling::Approved);
            }
        }
        Ok(())
    }

    /// The verdict, the command, and what tells apart each rule that asks about it.
    fn decide(&self, case: &Case<'_>) -> (Verdict, Command, Vec<String>) {
        let asking = std::cell::RefCell::new(Vec::new());
        let command = |subject: &Subject| Command {
            tool: subject.name().to_owned(),
            args: case.args.into(),
            dir: case.dir.into(),
            caps: subject.caps.clone(),
        };
        let verdicts = |subject: &Subject| -> Vec<Verdict> {
            let command = command(subject);
            let embedders = self
                .runtime
                .shared
                .parts
                .policies
                .iter()
                .filter_map(|policy| policy.decide(&command));
            self.state.rules.verdicts(subject, &command).chain(embedders).collect()
        };
        let key = |verdict: &Verdict| format!("{:?} {}", verdict.rule, verdict.reason);
        let strictest = |verdicts: Vec<Verdict>| {
            asking
                .borrow_mut()
                .extend(verdicts.iter().filter(|it| it.decision == Decision::Ask).map(key));
            verdicts.into_iter().rev().max_by_key(|verdict| verdict.decision)
        };
        let named = strictest(verdicts(&case.subjects[0]))
            .unwrap_or_else(|| self.state.rules.default_verdict());
        let mut verdict =
            if case.is_excused { Verdict::new(Decision::Allow, "") } else { named.clone() };
        for subject in &case.subjects[1..] {
            let is_tool = agentbox_tool::installed().get(subject.name()).is_some();
            let behind = strictest(verdicts(subject))
                .or_else(|| is_tool.then(|| self.state.rules.default_verdict()));
            // A question that was answered for the named command is not put again.
            let floor = if case.is_excused {
                verdict.decision.max(named.decision.min(Decision::Ask))
            } else {
                verdict.decision
            };
            verdict = behind.filter(|behind| behind.decision > floor).unwrap_or(verdict);
        }
        asking.borrow_mut().push(key(&verdict));
        (verdict, command(&case.subjects[0]), asking.take())
    }

    async fn ask(&self, question: Question) -> Result<(), String> {
        let reason = &question.reason;
        let Some(approver) = &self.runtime.approver else {
            return Err(format!(
                "refused: it needs approval ({reason}), and there is nobody to ask; have the user run it"
            ));
        };
        let Ok(_open) = self.runtime.shared.questions.try_acquire() else {
            return Err(format!(
                "refused: it needs approval ({reason}), and {MOST_OPEN_QUESTIONS} questions are waiting already"
            ));
        };
        let _pause = self.clock.pause();
        match tokio::time::timeout(APPROVAL_TIME, approver.ask(&question)).await {
            Ok(Consent::Given) => Ok(()),
            Ok(Consent::Withheld) => {
                Err(format!("refused: it needs approval ({reason}), which was not given"))
            }
            Ok(Consent::OutOfRounds) => Err(format!(
                "refused: it needs approval ({reason}), and the client takes no more questions in one call; run the rest in another"
            )),
            Err(_) => Err(format!(
                "refused: it needs approval ({reason}), and no answer came in ten minutes"
            )),
        }
    }

    /// `given` is for the audit log, which must hold nothing that came on standard input.
    async fn judge_nested(&self, case: Case<'_>, given: &[OsString]) -> Result<(), String> {
        let mut record = Record::begin(self.state.audit.as_ref(), true);
        record.describe(case.subjects[0].name(), given, case.dir);
        let judged = self.judge(case, &mut record).await;
        if judged.is_err() {
            record.finish(REFUSED);
        }
        judged
    }

    async fn run_provided(
        &self,
        name: &str,
        args: &[OsString],
        dir: &Path,
        stdin: Option<Vec<u8>>,
    ) -> Answer {
        let (provider, subject) = match self.runtime.find_provided(name).await {
            Some(Ok(found)) => found,
            missing => {
                let reason = missing
                    .and_then(Result::err)
                    .unwrap_or_else(|| "it is no longer offered".into());
                return Answer::Ran {
                    stdout: Vec::new(),
                    stderr: format!("{name}: {reason}\n").into(),
                    exit_code: UNAVAILABLE as u8,
                };
            }
        };
        if stdin.is_none() && provider.reads_stdin(subject.name(), args) {
            return Answer::NeedsStdin;
        }
        let (subjects, stdin) = ([subject], stdin.unwrap_or_default());
        let judged = provider.judged_args(subjects[0].name(), args, &stdin).await;
        let case = Case {
            subjects: &subjects,
            called: subjects[0].name(),
            args: &judged,
            dir,
            is_excused: false,
        };
        if let Err(reason) = self.judge_nested(case, args).await {
            return Answer::No(reason);
        }
        let reply = provider.call(subjects[0].name(), args, stdin).await;
        Answer::Ran { stdout: reply.stdout, stderr: reply.stderr, exit_code: reply.exit_code }
    }
}

impl Answerer for Judge {
    fn answer(&self, query: Query) -> BoxFuture<'_, Answer> {
        Box::pin(async move {
            match query {
                Query::Permit { names, args, dir, excused } if !names.is_empty() => {
                    let subjects: Vec<_> = names.iter().map(|name| Subject::named(name)).collect();
                    let is_excused = excused.is_some_and(|excused| excused == subjects[0].name());
                    let case = Case {
                        subjects: &subjects,
                        called: &names[0],
                        args: &args,
                        dir: dir.as_ref(),
                        is_excused,
                    };
                    self.judge_nested(case, &args).await.map_or_else(Answer::No, |()| Answer::Yes)
                }
                Query::Provides(name) if self.runtime.find_provided(&name).await.is_some() => {
                    Answer::Yes
                }
                Query::Run { name, args, dir, stdin } => {
                    self.run_provided(&name, &args, dir.as_ref(), stdin).await
                }
                Query::Permit { .. } | Query::Provides(_) => Answer::No("no such tool".into()),
            }
        })
    }
}

impl Runtime {
    /// The provider that has this name, or the reason why its tool cannot be called now.
    pub(super) async fn find_provided(
        &self,
        name: &str,
    ) -> Option<Result<(Arc<dyn Provider>, Subject), String>> {
        for provider in &self.shared.parts.providers {
            match provider.find(name).await {
                Lookup::Absent => {}
                Lookup::Found(tool) => {
                    return Some(Ok((
                        provider.clone(),
                        Subject { names: vec![tool.name], caps: tool.caps },
                    )));
                }
                Lookup::Unavailable(reason) => return Some(Err(reason)),
            }
        }
        None
    }
}
