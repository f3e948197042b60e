//! A call that has not ended, and the request that waits on it: cancellation, progress and questions.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, ProgressNotificationParam, ProtocolVersion};
use rmcp::service::RequestContext;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::ServerState;
use super::approval::{self, Questions};
use super::results::Form;
use super::sessions::SessionEnd;
use crate::runtime::{FAILED, KILLED, Outcome, Request, Runtime};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// A running call. It is a task of its own, so that it can outlast a request that ends in a question.
pub(super) struct PendingCall {
    task: AbortOnDropHandle<Outcome>,
    pub questions: Questions,
    /// What a retry must repeat. It is kept only where the client can be asked by a retry.
    pub request: Option<Request>,
}

impl PendingCall {
    pub fn start(
        runtime: &Runtime,
        request: Request,
        context: &RequestContext<RoleServer>,
    ) -> Self {
        let (questions, asker) = Questions::new();
        // A client that names no mode takes forms.
        let modes = context.client_capabilities().and_then(|client| client.elicitation.clone());
        let can_ask = modes.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        let asks_by_retry = context
            .protocol_version()
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
        let kept = (can_ask && asks_by_retry).then(|| request.clone());
        let runtime = if can_ask { runtime.or_approver(Arc::new(asker)) } else { runtime.clone() };
        let task = AbortOnDropHandle::new(runtime.spawn(request));
        Self { task, questions, request: kept }
    }
}

/// Waits until the call ends, or has a question that this request must end to ask.
pub(super) async fn attend(
    shared: &Arc<ServerState>,
    mut call: PendingCall,
    form: Form,
    context: &RequestContext<RoleServer>,
) -> CallToolResponse {
    let mut progress = Box::pin(report_progress(context));
    let http = context.extensions.get::<hyper::http::request::Parts>();
    let session =
        http.and_then(|http| http.extensions.get::<SessionEnd>()).cloned().unwrap_or_default();
    let mut interrupted = std::pin::pin!(async {
        tokio::select! {
            () = context.ct.cancelled() => "the call was cancelled",
            () = session.0.cancelled() => "the call was stopped, since its session has ended",
            () = shared.stopping.cancelled() => "the call was stopped, since the server is shutting down",
            () = &mut progress => "the client has gone",
        }
    });
    let outcome = loop {
        let asked = tokio::select! {
            biased;
            ended = &mut call.task => break ended.unwrap_or_else(|error| Outcome::error(FAILED, format_args!("the call failed: {error}"))),
            why = &mut interrupted => break Outcome::error(KILLED, why),
            Some(asked) = call.questions.next() => asked,
        };
        if call.request.is_some() {
            return approval::park(shared, call, asked).into();
        }
        tokio::select! {
            () = Box::pin(call.questions.elicit(&context.peer, asked)) => {}
            why = &mut interrupted => break Outcome::error(KILLED, why),
        }
    };
    form.render(outcome).into()
}

/// Tells a client that gave a token how long the call has run. It ends only if the client has gone.
async fn report_progress(context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let began = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let seconds = began.elapsed().as_secs();
        let progress = ProgressNotificationParam::new(token.clone(), seconds as f64)
            .with_message(format!("running for {seconds} s"));
        if context.peer.notify_progress(progress).await.is_err()
            && context.peer.is_transport_closed()
        {
            return;
        }
    }
}
