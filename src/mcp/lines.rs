//! Reads JSON-RPC messages, one a line, and says what is wrong with a line that is not one.

use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage,
    ClientRequest, JsonRpcVersion2_0, RequestId,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::backlog::MOST_OPEN_REQUESTS;
use crate::base::MAX_REQUEST_BYTES;

const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
/// The last revision in which a client may send a batch.
pub(super) const LAST_WITH_BATCHES: &str = "2025-03-26";

/// A message, or the error response that it has earned.
pub(super) type Parsed = Result<ClientJsonRpcMessage, Value>;

pub(super) enum Received {
    Single(Box<Parsed>),
    Batch(Vec<Value>),
}

/// Why a batch of this length cannot be taken from a client of this revision.
pub(super) fn check_batch(length: usize, revision: &str) -> Result<(), String> {
    if revision > LAST_WITH_BATCHES {
        return Err(format!("batches are not part of {revision}; send one message at a time"));
    }
    if !(1..=MOST_OPEN_REQUESTS).contains(&length) {
        return Err(format!("batches hold from 1 to {MOST_OPEN_REQUESTS} messages"));
    }
    Ok(())
}

pub(super) struct Lines<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    /// Takes over from `line` once that passes the limit.
    oversize: Option<Outline>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(64 * 1024, input), line: Vec::new(), oversize: None }
    }

    /// The next line, with its length. It can be cancelled and resumed.
    pub async fn next(&mut self) -> Option<(Received, usize)> {
        loop {
            let chunk = self.input.fill_buf().await.unwrap_or_default();
            let at_end = chunk.is_empty();
            let newline = memchr::memchr(b'\n', chunk);
            let piece = &chunk[..newline.unwrap_or(chunk.len())];
            if self.oversize.is_none() && self.line.len() + piece.len() > MAX_REQUEST_BYTES {
                self.oversize.insert(Outline::default()).feed(&std::mem::take(&mut self.line));
            }
            match &mut self.oversize {
                Some(outline) => outline.feed(piece),
                None => self.line.extend(piece),
            }
            let used = piece.len() + usize::from(newline.is_some());
            self.input.consume(used);
            if newline.is_none() && !at_end {
                continue;
            }
            if let Some(outline) = self.oversize.take() {
                let message = format!(
                    "the request passes the limit of {} MiB; send large data in parts",
                    MAX_REQUEST_BYTES >> 20
                );
                return Some((
                    Received::Single(Box::new(Err(error(outline.id(), INVALID_REQUEST, &message)))),
                    0,
                ));
            }
            let line = std::mem::take(&mut self.line);
            match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii() {
                [] if at_end => return None,
                [] => {}
                line => {
                    let batch = line.starts_with(b"[").then(|| serde_json::from_slice(line).ok());
                    let single = || Received::Single(Box::new(parse(line)));
                    return Some((
                        batch.flatten().map_or_else(single, Received::Batch),
                        line.len(),
                    ));
                }
            }
        }
    }
}

/// The commonest message. rmcp would buffer it, and try each kind in turn, at a cost that shows in a small call.
#[derive(Deserialize)]
struct ToolCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: CallToolRequestParams,
}

pub(super) fn parse(line: &[u8]) -> Parsed {
    // As an array, the same members would pass for a structure.
    if line.starts_with(b"{")
        && let Ok(ToolCall { id, mut params, .. }) = serde_json::from_slice(line)
    {
        let meta = params.meta.take();
        let mut request = CallToolRequest::new(params);
        meta.map(|meta| request.extensions.insert(meta));
        return Ok(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), id));
    }
    serde_json::from_slice(line).map_err(|_| {
        let mut outline = Outline::default();
        outline.feed(line);
        match serde_json::from_slice::<Value>(line) {
            Err(cause) => error(outline.id(), PARSE_ERROR, &format!("parse error: the line is not JSON: {cause}")),
            Ok(_) => error(outline.id(), INVALID_REQUEST, "not a JSON-RPC 2.0 message: it needs `jsonrpc`, a `method`, and an object as `params`"),
        }
    })
}

pub(super) fn error(id: Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// The outermost level of a JSON text, in bounded memory: enough to find a request's `id`, wherever it stands.
#[derive(Default)]
struct Outline {
    text: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    const LONGEST: usize = 4096;

    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if depth_before.min(self.depth) <= 1 && self.text.len() < Self::LONGEST {
                self.text.push(byte);
            }
        }
    }

    fn id(&self) -> Value {
        let outline: Value = serde_json::from_slice(&self.text).unwrap_or_default();
        Some(outline["id"].clone())
            .filter(|id| id.is_string() || id.is_number())
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_read_as_rmcp_reads_it() {
        let meta = json!({"progressToken": 7, "example.com/id": "x"});
        for params in [
            json!({"name": "a"}),
            json!({"name": "a", "arguments": {"b": [1.5, null]}, "_meta": meta, "more": 1}),
            json!({"name": "a", "_meta": {}, "requestState": "s", "inputResponses": {}}),
            json!({"name": "a", "_meta": null, "arguments": null}),
            json!({"name": 1}),
        ] {
            let line =
                json!({"jsonrpc": "2.0", "id": "i", "method": "tools/call", "params": params});
            let theirs: Option<ClientJsonRpcMessage> = serde_json::from_value(line.clone()).ok();
            assert_eq!(json!(parse(line.to_string().as_bytes()).ok()), json!(theirs));
        }
    }

    #[test]
    fn the_outline_finds_the_outer_id_in_any_pieces() {
        let mut rng = fastrand::Rng::with_seed(3);
        for id in 0..500 {
            let mut noise = || -> String {
                (0..rng.usize(..20))
                    .map(|_| char::from(*rng.choice(b"\"\\{}[]id:,").unwrap()))
                    .collect()
            };
            let params = json!({"id": -1, noise(): [noise(), {"id": noise()}]});
            let request = if id % 2 == 0 {
                json!({"id": id, "params": params})
            } else {
                json!({"params": params, "method": noise(), "id": id})
            };
            let mut outline = Outline::default();
            request
                .to_string()
                .as_bytes()
                .chunks(rng.usize(1..9))
                .for_each(|piece| outline.feed(piece));
            assert_eq!(outline.id(), id);
        }
    }
}
