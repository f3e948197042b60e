//! Takes apart the batches that a server of 2025-03-26 may send, since rmcp reads only single messages.

use std::collections::HashMap;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::{StreamExt, stream};
use hyper::header::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::Value;
use tokio::io::{AsyncRead, ReadBuf};

/// A server's stdout, with each member of a batch on a line of its own.
pub(super) struct SplitLines<R> {
    input: R,
    line: LineKind,
}

#[derive(Clone, Copy)]
enum LineKind {
    Blank,
    Single,
    Batch { depth: usize, in_string: bool, escaped: bool },
}

impl<R> SplitLines<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: LineKind::Blank }
    }
}

impl LineKind {
    /// Gives the byte to pass on in place of this one.
    fn take(&mut self, byte: u8) -> u8 {
        match (&mut *self, byte) {
            (_, b'\n') => *self = Self::Blank,
            (Self::Blank, b'[') => {
                *self = Self::Batch { depth: 0, in_string: false, escaped: false };
                return b' ';
            }
            (Self::Blank, b' ' | b'\t' | b'\r') | (Self::Single, _) => {}
            (Self::Blank, _) => *self = Self::Single,
            (Self::Batch { escaped: escaped @ true, .. }, _) => *escaped = false,
            (Self::Batch { escaped, in_string: true, .. }, b'\\') => *escaped = true,
            (Self::Batch { in_string, .. }, b'"') => *in_string = !*in_string,
            (Self::Batch { in_string: true, .. }, _) => {}
            (Self::Batch { depth: 0, .. }, b',') => return b'\n',
            (Self::Batch { depth: 0, .. }, b']' | b'}') => return b' ',
            (Self::Batch { depth, .. }, b'{' | b'[') => *depth += 1,
            (Self::Batch { depth, .. }, b'}' | b']') => *depth -= 1,
            (Self::Batch { .. }, _) => {}
        }
        byte
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for SplitLines<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.input).poll_read(context, buffer))?;
        buffer.filled_mut()[before..].iter_mut().for_each(|byte| *byte = self.line.take(*byte));
        Poll::Ready(Ok(()))
    }
}

/// An HTTP client that makes each member of a batch an event of its own.
#[derive(Clone)]
pub(super) struct SplitEvents(pub reqwest::Client);

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

fn split(events: BoxedSseResponse) -> BoxedSseResponse {
    let members = events.flat_map(|event| {
        let data = event.as_ref().ok().and_then(|event| event.data.as_deref());
        let batch = data.and_then(|data| serde_json::from_str::<Vec<Value>>(data).ok());
        stream::iter(match (event, batch) {
            (Ok(mut event), Some(batch)) => {
                let each = |member: Value| {
                    event.data = Some(member.to_string());
                    Ok(event.clone())
                };
                batch.into_iter().map(each).collect()
            }
            (event, _) => vec![event],
        })
    });
    members.boxed()
}

impl StreamableHttpClient for SplitEvents {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        Ok(match self.0.post_message(uri, message, session, token, headers).await? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(split(events), session)
            }
            other => other,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> HttpResult<BoxedSseResponse> {
        self.0.get_stream(uri, session, last_event, token, headers).await.map(split)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_message_comes_out_on_a_line_of_its_own() {
        let mut rng = fastrand::Rng::with_seed(16);
        for _ in 0..500 {
            let (mut text, mut expected) = ("[note] it said \"a\n".to_owned(), Vec::new());
            for _ in 0..3 {
                let count = rng.usize(1..4);
                let mut noise = || -> String {
                    (0..rng.usize(..9))
                        .map(|_| char::from(*rng.choice(b"\"\\{}[],\n").unwrap()))
                        .collect()
                };
                let batch: Vec<_> = (0..count).map(|_| json!({noise(): [noise(), {}]})).collect();
                text +=
                    &format!(" {}\r\n", if count == 1 { batch[0].clone() } else { json!(batch) });
                expected.extend(batch);
            }
            let mut line = LineKind::Blank;
            let split =
                String::from_utf8(text.bytes().map(|byte| line.take(byte)).collect()).unwrap();
            let messages =
                split.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap());
            assert_eq!(messages.collect::<Vec<_>>(), expected);
        }
    }
}
