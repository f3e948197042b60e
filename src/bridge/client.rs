//! A client of one MCP server.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

use super::connection;
use super::link::{Link, Status, Up};
use super::secrets::Secrets;
use crate::base::{Error, ErrorKind};
use crate::config::ServerEntry;
use crate::runtime::{Exposure, Launch};

/// How long after an attempt began a listing or a call still waits for it.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long a call waits for a server that was down to come back.
const RETRY_PATIENCE: Duration = Duration::from_secs(5);

/// A connection to an MCP server, on stdio or streamable HTTP, on any protocol revision.
///
/// It is a [`Provider`](crate::Provider) of the tools `NAME__TOOL`. Dropping it ends the
/// connection, and a stdio server with it.
pub struct Client {
    pub(super) link: Arc<Link>,
    pub(super) entry: ServerEntry,
    /// How a stdio server is started.
    pub(super) launch: Option<Launch>,
}

impl Client {
    /// Connects, and waits until the server has listed its tools.
    pub async fn connect(name: &str, entry: ServerEntry) -> Result<Self, Error> {
        let launch = entry.url.is_none().then(|| Exposure::default().for_server(&entry));
        let client = Self::start(name, entry, launch, Arc::default());
        client.up().await.map_err(|why| client.error(&why))?;
        Ok(client)
    }

    /// Connects in the background.
    pub(super) fn start(
        name: &str,
        entry: ServerEntry,
        launch: Option<Launch>,
        changed: Arc<Notify>,
    ) -> Self {
        let expanded = Secrets::expand(&entry, launch.as_ref());
        let status = match &expanded {
            Ok(_) => Status::Connecting(Instant::now()),
            Err(why) => {
                tracing::warn!("server {name}: {why}");
                Status::Ended(why.clone())
            }
        };
        let link = Arc::new(Link {
            name: name.to_owned(),
            secrets: expanded.as_ref().map(|(_, secrets)| secrets.clone()).unwrap_or_default(),
            status: watch::Sender::new(status),
            changed,
            wanted: Notify::new(),
            stop: Default::default(),
        });
        if let Ok((entry, _)) = expanded {
            tokio::spawn(link.clone().maintain(entry));
        }
        Self { link, entry, launch }
    }

    /// Whether the server can be called now.
    pub fn connected(&self) -> bool {
        matches!(*self.link.status.borrow(), Status::Up(_))
    }

    /// The server's tools, as it declared them.
    pub async fn list_tools(&self) -> Result<Vec<Value>, Error> {
        Ok(self.up().await.map_err(|why| self.error(&why))?.table.tools.clone())
    }

    /// Calls a tool by the server's own name for it, and gives MCP's result. It is never sent twice.
    pub async fn call_tool(&self, tool: &str, arguments: Value) -> Result<Value, Error> {
        let Value::Object(arguments) = arguments else {
            return Err(Error::invalid("the arguments are not a JSON object"));
        };
        let up = self.up().await.map_err(|why| self.error(&why))?;
        if !self.entry.tools.admits(tool) {
            return Err(self.error("its entry excludes this tool"));
        }
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        match call_to_the_end(&up, params).await {
            Ok(result) if result["resultType"] == "input_required" => {
                Err(self.error("it asks for input, which is not passed on"))
            }
            Ok(result)
                if result["content"].is_array() || result.get("structuredContent").is_some() =>
            {
                Ok(result)
            }
            Ok(_) => Err(self.error("its reply is not a tool's result")),
            Err(error @ (ServiceError::TransportSend(_) | ServiceError::TransportClosed)) => {
                up.broken.cancel();
                let mut status = self.link.status.subscribe();
                let settled =
                    status.wait_for(|now| matches!(now, Status::Down(_) | Status::Ended(_)));
                let why = match timeout_at(Instant::now() + RETRY_PATIENCE, settled).await {
                    Ok(Ok(now)) if matches!(*now, Status::Ended(_)) => unavailable(&now),
                    _ => connection::describe(&error),
                };
                Err(self.error(&format!(
                    "{why}. The call may have been delivered, and was not sent again"
                )))
            }
            Err(error) => Err(self.error(&connection::describe(&error))),
        }
    }

    /// Ends the connection, and waits for a stdio server to go.
    pub async fn close(&self) {
        self.link.stop.cancel();
        let _ = self
            .link
            .status
            .subscribe()
            .wait_for(|status| matches!(status, Status::Ended(_)))
            .await;
    }

    /// Why the connection has ended for good, if it has.
    pub(super) fn end_reason(&self) -> Option<String> {
        if let Status::Ended(why) = &*self.link.status.borrow() { Some(why.clone()) } else { None }
    }

    /// The status, once the attempt that is under way has ended or outlasted our patience.
    pub(super) async fn settled(&self) -> Result<Arc<Up>, String> {
        let mut status = self.link.status.subscribe();
        let now = status.borrow_and_update().clone();
        if let Status::Connecting(since) = now {
            let _ = timeout_at(since + PATIENCE, status.changed()).await;
        }
        match &*status.borrow() {
            Status::Up(up) => Ok(up.clone()),
            other => Err(unavailable(other)),
        }
    }

    /// Like [`settled`](Self::settled), but a server that is down is tried again at once.
    pub(super) async fn up(&self) -> Result<Arc<Up>, String> {
        let mut status = self.link.status.subscribe();
        // A hurried attempt would use up one of a limited number.
        if matches!(*status.borrow_and_update(), Status::Down(_))
            && self.entry.max_retries.is_none()
        {
            self.link.wanted.notify_waiters();
            let _ = timeout_at(Instant::now() + RETRY_PATIENCE, status.changed()).await;
        }
        self.settled().await
    }

    pub(super) fn error(&self, why: &str) -> Error {
        Error::new(
            ErrorKind::Peer,
            format!("server '{}': {}", self.link.name, self.link.secrets.hide(why)),
        )
    }
}

/// Repeats the call for as long as the server answers with only a state, to be given back.
async fn call_to_the_end(
    up: &Up,
    mut params: CallToolRequestParams,
) -> Result<Value, ServiceError> {
    let mut pause = Duration::ZERO;
    loop {
        let call = ClientRequest::CallToolRequest(CallToolRequest::new(params.clone()));
        let result = connection::request(&up.peer, call).await?;
        let asks = result["inputRequests"].as_object().is_some_and(|asked| !asked.is_empty());
        match result["requestState"].as_str() {
            Some(state) if result["resultType"] == "input_required" && !asks => {
                params.request_state = Some(state.to_owned());
            }
            _ => return Ok(result),
        }
        tokio::time::sleep(pause).await;
        pause = (2 * pause).clamp(Duration::from_millis(50), Duration::from_secs(1));
    }
}

fn unavailable(status: &Status) -> String {
    match status {
        Status::Down(why) => format!("{why}; agentbox keeps trying to reconnect"),
        Status::Ended(why) => format!("{why}; `kill -HUP {}` reconnects it", std::process::id()),
        _ => "it has not answered yet; try again shortly".into(),
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.link.stop.cancel();
    }
}
