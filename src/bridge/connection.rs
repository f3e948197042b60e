//! One connection to a server, from its handshake to its end.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentbox_tool::Exit;
use agentbox_tool::text::cause;
use hyper::header::{HeaderName, HeaderValue};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, CustomRequest, Implementation,
    ProtocolVersion, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    PeerRequestOptions, RequestHandle, RunningService,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::batches::{SplitEvents, SplitLines};
use super::secrets::Secrets;
use crate::base::{MAX_REQUEST_BYTES, lock};
use crate::config::ServerEntry;
use crate::runtime::Launch;

const MOST_TOOLS: usize = 10_000;
const MOST_PAGES: usize = 1000;
const EXIT_TIME: Duration = Duration::from_millis(1500);
pub(super) const LONGEST_DELAY: Duration = Duration::from_secs(30);

/// Wakes its owner when the server says that its tools have changed.
#[derive(Clone)]
pub(super) struct ChangeListener(pub Arc<Notify>);

impl ClientHandler for ChangeListener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("agentbox", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

pub(super) type Service = RunningService<RoleClient, ChangeListener>;

/// A stdio server's process.
pub(super) struct Process {
    child: Child,
    last_words: Arc<Mutex<String>>,
    stderr: JoinHandle<()>,
}

impl Process {
    /// Waits for it to go, once its streams are closed, and says how it went.
    pub async fn exit_report(mut self) -> Option<String> {
        let status = tokio::time::timeout(EXIT_TIME, self.child.wait()).await.ok()?.ok()?;
        let _ = tokio::time::timeout(EXIT_TIME, self.stderr).await;
        let last_words = lock(&self.last_words);
        let said = if last_words.is_empty() {
            String::new()
        } else {
            format!(" (its last words: {last_words})")
        };
        Some(format!("it exited with status {}{said}", Exit::from(status).code()))
    }
}

/// Connects, probing for the newest protocol first. `entry` has its variables expanded.
pub(super) async fn open(
    name: &str,
    entry: &ServerEntry,
    secrets: &Secrets,
    listener: ChangeListener,
) -> Result<(Service, Option<Process>), String> {
    let probe = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: None,
    };
    match &entry.url {
        Some(url) => Ok((open_http(url, entry, listener, probe).await?, None)),
        None => match open_stdio(name, entry, secrets, listener.clone(), probe).await {
            // Some older servers die of a first request that is not `initialize`.
            Err(_) => {
                open_stdio(name, entry, secrets, listener, ClientLifecycleMode::Initialize).await
            }
            opened => opened,
        },
    }
}

async fn open_stdio(
    name: &str,
    entry: &ServerEntry,
    secrets: &Secrets,
    listener: ChangeListener,
    lifecycle: ClientLifecycleMode,
) -> Result<(Service, Option<Process>), String> {
    let launch = Launch {
        dir: entry.dir.clone().unwrap_or_else(|| ".".into()),
        environment: Default::default(),
    };
    let mut command = launch.command(&entry.command);
    command.envs(&entry.env);
    let mut child = command.spawn().map_err(|error| {
        format!("cannot start it; check its `command` and `dir`: {}", cause(&error))
    })?;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err("it has no streams".into());
    };
    let last_words = Arc::<Mutex<String>>::default();
    let stderr =
        tokio::spawn(follow_stderr(name.to_owned(), stderr, secrets.clone(), last_words.clone()));
    let process = Process { child, last_words, stderr };
    let transport = AsyncRwTransport::new_client(SplitLines::new(stdout), stdin)
        .with_max_line_length(MAX_REQUEST_BYTES);
    match listener.serve_with_lifecycle(transport, lifecycle).await {
        Ok(service) => Ok((service, Some(process))),
        Err(error) => {
            let is_refusal = matches!(error, ClientInitializeError::JsonRpcError(_));
            Err(process
                .exit_report()
                .await
                .filter(|_| !is_refusal)
                .unwrap_or_else(|| describe_handshake(&error)))
        }
    }
}

async fn follow_stderr(
    name: String,
    stderr: ChildStderr,
    secrets: Secrets,
    last_words: Arc<Mutex<String>>,
) {
    const LONGEST_READ: u64 = 64 * 1024;
    const LONGEST_KEPT: usize = 500;
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while (&mut stderr)
        .take(LONGEST_READ)
        .read_until(b'\n', &mut line)
        .await
        .is_ok_and(|count| count > 0)
    {
        let text = secrets.hide(String::from_utf8_lossy(&std::mem::take(&mut line)).trim());
        if !text.is_empty() {
            tracing::debug!("{name}: {text}");
            *lock(&last_words) = text[..text.floor_char_boundary(LONGEST_KEPT)].to_owned();
        }
    }
}

async fn open_http(
    url: &str,
    entry: &ServerEntry,
    listener: ChangeListener,
    lifecycle: ClientLifecycleMode,
) -> Result<Service, String> {
    #[expect(
        deprecated,
        reason = "the post-quantum provider takes minutes to build, and servers all accept this one"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    for (name, value) in &entry.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = header
            .ok_or_else(|| format!("its header '{name}' holds a character that HTTP forbids"))?;
        value.set_sensitive(true);
        config.custom_headers.insert(name, value);
    }
    let mut retries = ExponentialBackoff::default();
    (retries.max_times, retries.max_delay) = (Some(2), Some(LONGEST_DELAY));
    config.retry_config = Arc::new(retries);
    config.reinit_on_expired_session = true;
    config.max_concurrent_requests = 64;
    // A redirect would take the headers to another host, and a retry could deliver a call twice.
    let mut client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    if !url.starts_with("https:") {
        // Loading the system's certificates is slow, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    let client = client
        .connect_timeout(Duration::from_secs(10))
        .build()
        .map_err(|error| describe_chain(&error))?;
    let transport = StreamableHttpClientTransport::with_client(SplitEvents(client), config);
    listener
        .serve_with_lifecycle(transport, lifecycle)
        .await
        .map_err(|error| describe_handshake(&error))
}

/// The innermost cause says the most, and unlike the outer ones holds no URL.
fn describe_chain(error: &(dyn std::error::Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let error = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(inner)) => inner,
        _ => error,
    };
    let innermost =
        std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let text = innermost.downcast_ref().map_or_else(|| innermost.to_string(), cause);
    text.split(" for url (").next().unwrap_or_default().chars().take(500).collect()
}

fn describe_transport(error: &DynamicTransportError) -> String {
    describe_chain(&*error.error)
}

fn describe_handshake(error: &ClientInitializeError) -> String {
    match error {
        _ if error.is_authorization_required() => {
            "it wants authorization (HTTP 401); check its `headers`".into()
        }
        ClientInitializeError::TransportError { error, .. } => describe_transport(error),
        _ => describe_chain(error),
    }
}

pub(super) fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => {
            format!("it answered with error {}: {}", error.code.0, error.message)
        }
        ServiceError::TransportSend(error) => describe_transport(error),
        ServiceError::TransportClosed => "the connection closed".into(),
        ServiceError::ResponseTooLarge { .. } => {
            format!("its reply passes the limit of {} MiB", MAX_REQUEST_BYTES >> 20)
        }
        _ => describe_chain(error),
    }
}

/// Sends one request, once. Dropping the future tells the server that it is cancelled.
///
/// The result is left as JSON, so that one odd tool or block does not spoil the rest.
pub(super) async fn request(
    peer: &Peer<RoleClient>,
    request: ClientRequest,
) -> Result<Value, ServiceError> {
    struct Pending(Option<RequestHandle<RoleClient>>);
    impl Drop for Pending {
        fn drop(&mut self) {
            if let (Some(handle), Ok(tokio)) =
                (self.0.take(), tokio::runtime::Handle::try_current())
            {
                tokio.spawn(handle.cancel(None));
            }
        }
    }
    let mut pending = Pending(None);
    let handle = pending
        .0
        .insert(peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?);
    let result = (&mut handle.rx).await;
    pending.0 = None;
    serde_json::to_value(result.map_err(|_| ServiceError::TransportClosed)??)
        .map_err(|_| ServiceError::UnexpectedResponse)
}

/// Every tool that has a name, from every page.
pub(super) async fn list_tools(peer: &Peer<RoleClient>) -> Result<Vec<Value>, String> {
    if peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
        return Ok(Vec::new());
    }
    let (mut tools, mut params) = (Vec::new(), json!({}));
    let (mut names, mut cursors) = (HashSet::new(), HashSet::new());
    for _ in 0..MOST_PAGES {
        let page = request(
            peer,
            ClientRequest::CustomRequest(CustomRequest::new("tools/list", Some(params))),
        )
        .await;
        let page = page.map_err(|error| format!("cannot list its tools: {}", describe(&error)))?;
        let listed =
            page["tools"].as_array().ok_or("its reply to tools/list has no list of tools")?;
        let is_new =
            |tool: &&Value| tool["name"].as_str().is_some_and(|name| names.insert(name.to_owned()));
        tools.extend(listed.iter().filter(is_new).cloned());
        if tools.len() > MOST_TOOLS {
            return Err(format!("it has more than {MOST_TOOLS} tools"));
        }
        // An empty cursor is a cursor. A server that means the end by it gives it again.
        match page["nextCursor"].as_str().filter(|&cursor| cursors.insert(cursor.to_owned())) {
            Some(cursor) => params = json!({ "cursor": cursor }),
            None => return Ok(tools),
        }
    }
    Err(format!("its list of tools has more than {MOST_PAGES} pages"))
}

/// From 2026-07-28 on, changes are heard of only through a subscription. It returns when that ends.
pub(super) async fn subscribe(peer: &Peer<RoleClient>, changed: &Notify) {
    let offers = peer.peer_info().is_some_and(|info| {
        info.protocol_version >= ProtocolVersion::V_2026_07_28
            && info
                .capabilities
                .tools
                .as_ref()
                .is_some_and(|tools| tools.list_changed == Some(true))
    });
    let mut filter = SubscriptionFilter::default();
    filter.tools_list_changed = Some(true);
    let subscription = if offers { peer.listen(filter).await.ok() } else { None };
    let Some(mut subscription) = subscription else { return std::future::pending().await };
    // The list may have changed before the subscription began.
    changed.notify_one();
    while let Ok(Some(_)) = subscription.next().await {
        changed.notify_one();
    }
}
