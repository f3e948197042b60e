//! Approval by elicitation.
//!
//! Before 2026-07-28 the server sends the client a request. From then on it ends the client's
//! request with the question, and the client repeats it with the answer. Meanwhile the call is
//! parked under a random token, which is good once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ClientResult, ElicitRequest, ElicitRequestParams, ElicitationAction, ElicitationSchema,
    InputRequest, InputRequiredResult, InputResponses, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleServer};
use rustix::rand::{GetRandomFlags, getrandom};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use super::flight::Flight;
use crate::runtime::APPROVAL_TIME;
use crate::{Approver, BoxFuture, Question, Request, lock};

const KEY: &str = "approval";

/// A question on its way to the client. Dropping it answers no.
pub(super) struct Asked {
    text: String,
    answer: oneshot::Sender<bool>,
}

/// Passes a call's questions to the request that waits on it.
pub(super) struct Relay(pub mpsc::UnboundedSender<Asked>);

impl Approver for Relay {
    fn approve<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, bool> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Asked { text: question.to_string(), answer });
        Box::pin(async { answered.await.unwrap_or(false) })
    }
}

fn elicitation(message: String) -> ElicitRequest {
    let requested_schema = ElicitationSchema::new(Default::default());
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema,
    })
}

/// Asks by a request of the server's own, and withdraws it if the command stops waiting.
pub(super) async fn elicit(peer: &Peer<RoleServer>, Asked { text, mut answer }: Asked) {
    let request = ServerRequest::ElicitRequest(elicitation(text));
    let Ok(mut sent) =
        peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
    else {
        return;
    };
    tokio::select! {
        reply = &mut sent.rx => {
            let _ = answer.send(matches!(reply, Ok(Ok(ClientResult::ElicitResult(it))) if it.action == ElicitationAction::Accept));
        }
        () = answer.closed() => drop(sent.cancel(None).await),
    }
}

struct Waiting {
    flight: Flight,
    answer: oneshot::Sender<bool>,
    _expiry: AbortOnDropHandle<()>,
}

/// The calls that wait for a retry, by token.
#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<String, Waiting>>);

pub(super) fn park(
    shared: &Arc<Shared>,
    flight: Flight,
    Asked { text, answer }: Asked,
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
    let waiting = Waiting { flight, answer, _expiry: AbortOnDropHandle::new(expiry) };
    // Under a token that could be guessed, the call is dropped, and its retry is refused.
    if is_random {
        lock(&shared.parked.0).insert(token.clone(), waiting);
    }
    InputRequiredResult::new(
        Some([(KEY.to_owned(), InputRequest::Elicitation(elicitation(text)))].into()),
        Some(token),
    )
}

impl Parked {
    /// Gives a parked call its answer, if `request` is the one that was asked about.
    pub fn resume(
        &self,
        token: &str,
        request: &Request,
        responses: Option<InputResponses>,
    ) -> Option<Flight> {
        let waiting = lock(&self.0)
            .remove(token)
            .filter(|waiting| waiting.flight.request.as_ref() == Some(request));
        let Waiting { flight, answer, .. } = waiting?;
        let _ = answer.send(
            responses.is_some_and(|all| all.get(KEY).is_some_and(|it| it["action"] == "accept")),
        );
        Some(flight)
    }
}
