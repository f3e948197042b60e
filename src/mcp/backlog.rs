//! What a client on stdio has asked and not yet been told: the bounds on it, and the batches in it.

use std::collections::{HashSet, VecDeque};

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, RequestId};

/// Requests past this many wait for an earlier one's reply.
pub(super) const MOST_OPEN_REQUESTS: usize = 256;
/// With this much waiting to be handled, or to be read by the client, no more input is read.
const MOST_QUEUED_BYTES: usize = 32 << 20;
const MOST_UNSENT_BYTES: usize = 4 << 20;
/// What a message costs in memory besides its text.
const MESSAGE_OVERHEAD: usize = 1024;

#[derive(Default)]
pub(super) struct Backlog {
    /// Each with what it costs.
    queue: VecDeque<(ClientJsonRpcMessage, usize)>,
    queued_bytes: usize,
    open: HashSet<RequestId>,
    batches: Vec<ReplyBatch>,
    pub unsent_bytes: usize,
}

/// The replies to a batch go out together, as one array.
struct ReplyBatch {
    awaited: HashSet<RequestId>,
    replies: Vec<Vec<u8>>,
}

fn request_id(message: &ClientJsonRpcMessage) -> Option<&RequestId> {
    if let JsonRpcMessage::Request(request) = message { Some(&request.id) } else { None }
}

impl Backlog {
    pub fn has_room(&self) -> bool {
        self.queued_bytes < MOST_QUEUED_BYTES && self.unsent_bytes < MOST_UNSENT_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Takes a message of `length` bytes. A cancellation can complete a batch, whose line is returned.
    pub fn push(&mut self, message: ClientJsonRpcMessage, length: usize) -> Option<Vec<u8>> {
        let mut completed = None;
        if let JsonRpcMessage::Notification(sent) = &message
            && let ClientNotification::CancelledNotification(cancelled) = &sent.notification
            && let Some(id) = &cancelled.params.request_id
        {
            self.queue.retain(|(queued, _)| request_id(queued) != Some(id));
            self.queued_bytes = self.queue.iter().map(|(_, cost)| cost).sum();
            completed = self.close(id, None);
        }
        let cost = length + MESSAGE_OVERHEAD;
        self.queued_bytes += cost;
        // An answer or a cancellation must not wait behind requests that wait for it.
        if request_id(&message).is_none() && !self.admits_requests() {
            self.queue.push_front((message, cost));
        } else {
            self.queue.push_back((message, cost));
        }
        completed
    }

    /// Expects replies to these messages, to go out with the `errors` of the batch's other members.
    pub fn begin_batch(
        &mut self,
        messages: &[ClientJsonRpcMessage],
        errors: Vec<Vec<u8>>,
    ) -> Option<Vec<u8>> {
        let awaited = messages.iter().filter_map(request_id).cloned().collect();
        self.batches.push(ReplyBatch { awaited, replies: errors });
        self.finish_batch(self.batches.len() - 1)
    }

    fn admits_requests(&self) -> bool {
        self.open.len() < MOST_OPEN_REQUESTS && self.unsent_bytes < MOST_UNSENT_BYTES
    }

    /// The next message, if it may be handled now.
    pub fn pop(&mut self) -> Option<ClientJsonRpcMessage> {
        if let Some(id) = request_id(&self.queue.front()?.0) {
            self.admits_requests().then_some(())?;
            self.open.insert(id.clone());
        }
        let (message, cost) = self.queue.pop_front()?;
        self.queued_bytes -= cost;
        Some(message)
    }

    /// Ends a request, with its reply unless it was cancelled. It gives the line to send now.
    pub fn close(&mut self, id: &RequestId, reply: Option<Vec<u8>>) -> Option<Vec<u8>> {
        self.open.remove(id);
        let Some(at) = self.batches.iter_mut().position(|batch| batch.awaited.remove(id)) else {
            return reply;
        };
        self.batches[at].replies.extend(reply);
        self.finish_batch(at)
    }

    fn finish_batch(&mut self, at: usize) -> Option<Vec<u8>> {
        self.batches[at].awaited.is_empty().then_some(())?;
        let replies = self.batches.swap_remove(at).replies;
        (!replies.is_empty()).then(|| [b"[", &replies.join(&b',')[..], b"]"].concat())
    }
}
