//! A batch over HTTP: each member is handled as a request of its own, and their events share one stream.

use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use serde_json::Value;

use super::http::{HttpResponse, McpService, plain};
use super::lines::{self, INVALID_REQUEST};

pub(super) async fn answer(mcp: &McpService, parts: Parts, members: Vec<Value>) -> HttpResponse {
    // A client that names no revision is taken to speak 2025-03-26.
    let revision = parts.headers.get("mcp-protocol-version").and_then(|it| it.to_str().ok());
    if let Err(why) =
        lines::check_batch(members.len(), revision.unwrap_or(lines::LAST_WITH_BATCHES))
    {
        return plain(StatusCode::BAD_REQUEST, &why);
    }
    if members.iter().any(|member| member["method"] == "initialize") {
        return plain(StatusCode::BAD_REQUEST, "batches must follow the handshake");
    }
    let mut streams = Vec::new();
    for member in members {
        let body = Full::new(Bytes::from(member.to_string()));
        let response = mcp.handle(hyper::Request::from_parts(parts.clone(), body)).await;
        let body = match response.status() {
            StatusCode::ACCEPTED => continue,
            StatusCode::OK => response.into_body(),
            // The session is gone, or the headers are wrong, for every member alike.
            StatusCode::NOT_FOUND | StatusCode::NOT_ACCEPTABLE => return response,
            _ => {
                let Ok(said) = response.into_body().collect().await;
                let why = String::from_utf8_lossy(&said.to_bytes()).into_owned();
                let error = lines::error(member["id"].clone(), INVALID_REQUEST, &why);
                Full::from(format!("data: {error}\n\n")).boxed()
            }
        };
        streams.push(BodyStream::new(body));
    }
    if streams.is_empty() {
        let mut accepted = HttpResponse::default();
        *accepted.status_mut() = StatusCode::ACCEPTED;
        return accepted;
    }
    let mut response =
        HttpResponse::new(StreamBody::new(futures_util::stream::select_all(streams)).boxed());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response
}
