//! Approval by elicitation.
//!
//! Before 2026-07-28 the server sends the client a request. From then on it ends the client's
//! request with the question, and the client repeats it with the answer. Meanwhile the call is
//! parked under a random token, which is good once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, InputResponses,
    ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use rustix::rand::{GetRandomFlags, getrandom};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::ServerState;
use super::pending::PendingCall;
use crate::base::{BoxFuture, lock};
use crate::policy::Question;
use crate::runtime::{APPROVAL_TIME, Asker, Consent, NoConsent, Request};

const KEY: &str = "approval";
/// Claude Code and Codex give up on a call at its tenth round, and its output is lost.
const MOST_ROUNDS: usize = 9;

/// A question on its way to the client. Dropping it answers no.
pub(super) struct Asked {
    question: Question,
    answer: oneshot::Sender<Consent>,
}

/// Passes a call's questions to the request that waits on it.
pub(super) struct ClientAsker(mpsc::UnboundedSender<Asked>);

impl Asker for ClientAsker {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Asked { question: question.clone(), answer });
        Box::pin(async {
            let answered = answered.await;
            // A job's questions come after its request has been answered.
            answered.unwrap_or(Err(if self.0.is_closed() {
                NoConsent::NobodyToAsk
            } else {
                NoConsent::Withheld
            }))
        })
    }
}

/// One call's questions, and what the person has said of them.
pub(super) struct Questions {
    waiting: mpsc::UnboundedReceiver<Asked>,
    /// The answers that were given for all the rest of a rule's questions.
    standing: HashMap<String, bool>,
    rounds: usize,
}

impl Questions {
    pub fn new() -> (Self, ClientAsker) {
        let (asker, waiting) = mpsc::unbounded_channel();
        (Self { waiting, standing: HashMap::new(), rounds: 0 }, ClientAsker(asker))
    }

    /// The next question that the person must see.
    pub async fn next(&mut self) -> Option<Asked> {
        loop {
            let asked = self.waiting.recv().await?;
            let said = || asked.question.rules.iter().map(|rule| self.standing.get(rule).copied());
            let consent = match () {
                () if asked.answer.is_closed() => Err(NoConsent::Withheld),
                () if said().any(|said| said == Some(false)) => Err(NoConsent::Withheld),
                () if said().all(|said| said == Some(true)) => Ok(()),
                () if self.rounds >= MOST_ROUNDS => Err(NoConsent::OutOfRounds),
                () => return Some(asked),
            };
            let _ = asked.answer.send(consent);
        }
    }

    /// Some clients accept any form by themselves, so only `allow: true` is a yes.
    fn settle(&mut self, Asked { question, answer }: Asked, result: &Value) {
        let ticked = |field| result["action"] == "accept" && result["content"][field] == true;
        if ticked("all") {
            self.standing.extend(question.rules.into_iter().map(|rule| (rule, ticked("allow"))));
        }
        let _ = answer.send(ticked("allow").then_some(()).ok_or(NoConsent::Withheld));
    }

    /// Asks by a request of the server's own, and withdraws it if the command stops waiting.
    pub async fn elicit(&mut self, peer: &Peer<RoleServer>, mut asked: Asked) {
        let request = ServerRequest::ElicitRequest(form(&asked.question));
        let Ok(mut sent) =
            peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
        else {
            return;
        };
        tokio::select! {
            reply = &mut sent.rx => if let Ok(Ok(result)) = reply {
                self.settle(asked, &json!(result));
            },
            () = asked.answer.closed() => drop(sent.cancel(None).await),
        }
    }
}

fn form(question: &Question) -> ElicitRequest {
    let schema = json!({
        "type": "object",
        "properties": {
            "allow": {"type": "boolean", "title": "Allow"},
            "all": {"type": "boolean", "title": "Answer the same for the rest of this call, under this rule"},
        },
        "required": ["allow"],
    });
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.to_string(),
        requested_schema: serde_json::from_value(schema).expect("it is a form's schema"),
    })
}

struct Waiting {
    call: PendingCall,
    asked: Asked,
    _expiry: AbortOnDropHandle<()>,
}

/// The calls that wait for a retry, by token.
#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<String, Waiting>>);

pub(super) fn park(
    shared: &Arc<ServerState>,
    mut call: PendingCall,
    asked: Asked,
) -> InputRequiredResult {
    let mut random = [0; 16];
    let is_random = getrandom(&mut random, GetRandomFlags::empty()) == Ok(random.len());
    let token = format!("{:032x}", u128::from_ne_bytes(random));
    let (server, expiring) = (Arc::downgrade(shared), token.clone());
    let expiry = tokio::spawn(async move {
        tokio::time::sleep(APPROVAL_TIME).await;
        if let Some(shared) = server.upgrade() {
            lock(&shared.parked.0).remove(&expiring);
        }
    });
    let request = InputRequest::Elicitation(form(&asked.question));
    call.questions.rounds += 1;
    let waiting = Waiting { call, asked, _expiry: AbortOnDropHandle::new(expiry) };
    // Under a token that could be guessed, the call is dropped, and its retry is refused.
    if is_random {
        lock(&shared.parked.0).insert(token.clone(), waiting);
    }
    InputRequiredResult::new(Some([(KEY.to_owned(), request)].into()), Some(token))
}

impl Parked {
    /// Gives a parked call its answer, if `request` is the one that was asked about.
    pub fn resume(
        &self,
        token: &str,
        request: &Request,
        responses: Option<InputResponses>,
    ) -> Option<PendingCall> {
        let waiting = lock(&self.0)
            .remove(token)
            .filter(|waiting| waiting.call.request.as_ref() == Some(request));
        let Waiting { mut call, asked, .. } = waiting?;
        call.questions.settle(asked, &json!(responses)[KEY]);
        Some(call)
    }
}
