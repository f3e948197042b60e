//! Carries out policy's ruling on a command, which may mean asking a person.

use std::fmt;
use std::time::Duration;

use super::context::CallContext;
use crate::base::{BoxFuture, lock};
use crate::policy::{Invocation, Question, Ruling, decide};
use crate::runtime::audit::{AuditRecord, Resolution};

/// No answer in this time means no.
pub(crate) const APPROVAL_TIME: Duration = Duration::from_secs(600);
/// A further question is answered no.
pub(crate) const MOST_OPEN_QUESTIONS: usize = 256;

/// Answers when policy says `ask`, and under `ask_for_access` when a call meets a wall.
pub trait Approver: Send + Sync {
    /// A yes is good for this one command, once; for `request_access`, as long as its reason says. No answer in ten minutes means no.
    fn approve<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, bool>;
}

/// Why a question got no yes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NoConsent {
    Withheld,
    NobodyToAsk,
    NoAnswer,
    TooManyOpen,
    /// It was not put, since the client would give up on the whole call.
    OutOfRounds,
}

pub(crate) type Consent = Result<(), NoConsent>;

/// An [`Approver`] that can say why the answer is no.
pub(crate) trait Asker: Send + Sync {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent>;
}

impl<T: Approver> Asker for T {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async { self.approve(question).await.then_some(()).ok_or(NoConsent::Withheld) })
    }
}

/// Why a command may not run.
pub(super) enum Denial {
    Hidden { tool: String, list_tools: String },
    ByRule(String),
    Unapproved(String, NoConsent),
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hidden { tool, list_tools } => {
                write!(
                    f,
                    "refused: '{tool}' is not among the allowed tools, which {list_tools} shows"
                )
            }
            Self::ByRule(reason) => write!(f, "refused by policy: {reason}"),
            Self::Unapproved(reason, why) => {
                write!(f, "refused: it needs approval ({reason}), {why}")
            }
        }
    }
}

impl fmt::Display for NoConsent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Withheld => f.write_str("which was not given"),
            Self::NobodyToAsk => f.write_str("and there is nobody to ask; have the user run it"),
            Self::NoAnswer => f.write_str("and no answer came in ten minutes"),
            Self::TooManyOpen => {
                write!(f, "and {MOST_OPEN_QUESTIONS} questions are waiting already")
            }
            Self::OutOfRounds => f.write_str(
                "and the client takes no more questions in one call; run the rest in another",
            ),
        }
    }
}

impl CallContext {
    /// Lets a command through, with the question that was answered for it, or says why not.
    pub async fn authorize(
        &self,
        invocation: Invocation<'_>,
        record: &mut AuditRecord,
    ) -> Result<Option<Question>, Denial> {
        let answered = lock(&self.answered).take();
        record.resolve(Resolution::Deny);
        let question = match decide(&self.state.rules, &self.parts().policies, invocation) {
            Ruling::Hidden(tool) => {
                let list_tools = self.config().spelling().on_wire("list_tools");
                return Err(Denial::Hidden { tool, list_tools });
            }
            Ruling::Deny(reason) => return Err(Denial::ByRule(reason)),
            Ruling::Ask(question) if !answered.as_ref().is_some_and(|it| it.covers(&question)) => {
                *question
            }
            Ruling::Ask(_) | Ruling::Allow => {
                record.resolve(Resolution::Allow);
                return Ok(None);
            }
        };
        record.resolve(Resolution::Declined);
        self.ask(&question)
            .await
            .map_err(|why| Denial::Unapproved(question.reason.clone(), why))?;
        record.resolve(Resolution::Approved);
        Ok(Some(question))
    }

    pub(super) async fn ask(&self, question: &Question) -> Consent {
        let asker = self.runtime.approver.as_ref().ok_or(NoConsent::NobodyToAsk)?;
        let _open = self.runtime.shared.questions.try_acquire().or(Err(NoConsent::TooManyOpen))?;
        let _pause = self.clock.pause();
        tokio::time::timeout(APPROVAL_TIME, asker.ask(question))
            .await
            .or(Err(NoConsent::NoAnswer))?
    }
}
