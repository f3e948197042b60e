//! Serves streamable HTTP at `/mcp`, behind a bearer token and checks of `Host` and `Origin`.

use std::convert::Infallible;
use std::net::{IpAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use rmcp::transport::streamable_http_server::session::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio_util::task::TaskTracker;

use super::handler::Handler;
use super::sessions::Sessions;
use super::{Server, http_batch};
use crate::base::{Error, MAX_REQUEST_BYTES};
use crate::config::Config;
use crate::runtime::Runtime;

pub(super) type HttpResponse = hyper::Response<BoxBody<Bytes, Infallible>>;
pub(super) type McpService = StreamableHttpService<Handler, LocalSessionManager>;

/// A further connection waits until one closes.
const MOST_CONNECTIONS: usize = 512;
const SESSION_HEADER: &str = "mcp-session-id";

/// How long the last replies get to reach their clients at shutdown.
const FLUSH_TIME: Duration = Duration::from_secs(2);

/// Who may use an HTTP server.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct HttpOptions {
    /// The bearer token that each request must carry. An address that is not loopback needs one.
    pub token: Option<String>,
    /// The names, besides loopback's, that clients may have in `Host` and `Origin`.
    pub hosts: Vec<String>,
}

struct Endpoint {
    options: HttpOptions,
    is_loopback: bool,
    runtime: Runtime,
    mcp: McpService,
    manager: Arc<LocalSessionManager>,
    sessions: Sessions,
    /// Counts the POST requests whose replies are not yet out.
    posts: TaskTracker,
}

impl Server {
    /// Serves until `shutdown` completes, and then until the running calls have finished.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        options: HttpOptions,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let failure = |error| Error::io("cannot listen", &error);
        let address = listener.local_addr().map_err(failure)?;
        options.check(address.ip())?;
        options.check_config(&self.0.runtime.state().config)?;
        if options.token.is_none() {
            self.0.runtime.withhold_port(address.port());
        }
        listener.set_nonblocking(true).map_err(failure)?;
        let listener = tokio::net::TcpListener::from_std(listener).map_err(failure)?;
        let _stop_calls = self.0.stopping.clone().drop_guard();
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .with_cancellation_token(self.0.stopping.child_token());
        let (shared, manager) = (self.0.clone(), Arc::<LocalSessionManager>::default());
        let mcp = StreamableHttpService::new(
            move || Ok(Handler::new(shared.clone())),
            manager.clone(),
            config,
        );
        let endpoint = Arc::new(Endpoint {
            options,
            is_loopback: address.ip().is_loopback(),
            runtime: self.0.runtime.clone(),
            mcp,
            manager,
            sessions: Sessions::default(),
            posts: TaskTracker::new(),
        });
        let connections = GracefulShutdown::new();
        tokio::select! {
            () = accept(listener, &endpoint, &connections) => {}
            () = shutdown => {}
        }
        self.0.draining.cancel();
        let closed = tokio::spawn(connections.shutdown());
        endpoint.posts.close();
        // A client that never reads its reply must not hold the server for longer than a call could.
        let config = &self.0.runtime.state().config;
        let limits = config.tool_timeouts.values().chain(&config.max_timeout_seconds);
        let longest = limits.fold(config.default_timeout_seconds, |a, &b| a.max(b));
        let _ = tokio::time::timeout(
            Duration::from_secs_f64(longest) + FLUSH_TIME,
            endpoint.posts.wait(),
        )
        .await;
        self.0.stopping.cancel();
        let _ = tokio::time::timeout(FLUSH_TIME, closed).await;
        Ok(())
    }
}

impl HttpOptions {
    /// With the network and no token, a call could be a client too, and approve its own commands.
    pub(crate) fn check_config(&self, config: &Config) -> Result<(), Error> {
        if self.token.is_none() && config.sandbox.enabled && config.sandbox.network {
            return Err(Error::invalid(
                "with the network on, a call could reach this server and answer its own questions; set AGENTBOX_TOKEN to a secret",
            ));
        }
        Ok(())
    }

    pub(crate) fn check(&self, address: IpAddr) -> Result<(), Error> {
        match self.token.as_deref() {
            Some("") => {
                Err(Error::invalid("the bearer token is empty; set AGENTBOX_TOKEN to a secret"))
            }
            None if !address.is_loopback() => Err(Error::invalid(format!(
                "{address} is not a loopback address, so anyone who reaches it could run commands; set AGENTBOX_TOKEN to a secret"
            ))),
            _ => Ok(()),
        }
    }
}

async fn accept(
    listener: tokio::net::TcpListener,
    endpoint: &Arc<Endpoint>,
    connections: &GracefulShutdown,
) {
    let places = Arc::new(tokio::sync::Semaphore::new(MOST_CONNECTIONS));
    loop {
        let place = places.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            // Descriptors have run out, most likely, and some will be freed.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let endpoint = endpoint.clone();
        let service = hyper::service::service_fn(move |request| {
            let endpoint = endpoint.clone();
            async move { Ok::<_, Infallible>(endpoint.answer(request).await) }
        });
        let connection = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .serve_connection(TokioIo::new(stream), service);
        let connection = connections.watch(connection);
        tokio::spawn(async move { (connection.await, drop(place)) });
    }
}

impl Endpoint {
    async fn answer(&self, request: Request<Incoming>) -> HttpResponse {
        match request.uri().path() {
            "/healthz" => return plain(StatusCode::OK, "ok"),
            "/mcp" => {}
            _ => return plain(StatusCode::NOT_FOUND, "not found; MCP is at /mcp"),
        }
        if let Some(refusal) = self.refusal(request.headers()) {
            return refusal;
        }
        if let Err(error) = self.options.check_config(&self.runtime.state().config) {
            return plain(StatusCode::FORBIDDEN, &error.to_string());
        }
        let pending = (request.method() == Method::POST).then(|| self.posts.token());
        self.pass_on(request).await.map(|body| {
            body.map_frame(move |frame| {
                let _held_until_the_body_is_dropped = &pending;
                frame
            })
            .boxed()
        })
    }

    async fn pass_on(&self, request: Request<Incoming>) -> HttpResponse {
        let session_in =
            |headers: &HeaderMap| Some(headers.get(SESSION_HEADER)?.to_str().ok()?.to_owned());
        let (mut parts, body) = request.into_parts();
        let body = match Limited::new(body, MAX_REQUEST_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let why =
                    format!("the request passes the limit of {} MiB", MAX_REQUEST_BYTES >> 20);
                return plain(StatusCode::PAYLOAD_TOO_LARGE, &why);
            }
            Err(error) => return plain(StatusCode::BAD_REQUEST, &error.to_string()),
        };
        let session = session_in(&parts.headers);
        match &session {
            Some(id) if parts.method == Method::DELETE => self.sessions.end(id),
            Some(id) => _ = self.sessions.touch(id).map(|end| parts.extensions.insert(end)),
            None => {}
        }
        if let Ok(members) = serde_json::from_slice(&body) {
            return http_batch::answer(&self.mcp, parts, members).await;
        }
        let response = self.mcp.handle(Request::from_parts(parts, Full::new(body))).await;
        let opened = session_in(response.headers()).filter(|_| session.is_none());
        if let Some(ended) = opened.and_then(|id| self.sessions.open(&id)) {
            let _ = self.manager.close_session(&ended.into()).await;
        }
        response
    }

    fn refusal(&self, headers: &HeaderMap) -> Option<HttpResponse> {
        let host_in = |value: &HeaderValue| {
            Some(Uri::try_from(value.as_bytes()).ok()?.host()?.trim_matches(['[', ']']).to_owned())
        };
        let is_own = |host: &str| {
            host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
                || self.options.hosts.iter().map(String::as_str).chain(["localhost"]).any(|own| {
                    own.split(':').next().is_some_and(|name| name.eq_ignore_ascii_case(host))
                })
        };
        // DNS rebinding needs a name, so a bare address is safe wherever the server can be reached by one.
        let is_reachable_as =
            |host: String| is_own(&host) || (!self.is_loopback && host.parse::<IpAddr>().is_ok());
        if !headers.get(header::HOST).and_then(host_in).is_some_and(is_reachable_as) {
            return Some(plain(
                StatusCode::FORBIDDEN,
                "this Host is not allowed; starting agentbox with `--http-host NAME` allows it",
            ));
        }
        if !headers
            .get_all(header::ORIGIN)
            .iter()
            .all(|origin| host_in(origin).is_some_and(|host| is_own(&host)))
        {
            return Some(plain(
                StatusCode::FORBIDDEN,
                "this Origin is not allowed; starting agentbox with `--http-host NAME` allows it",
            ));
        }
        let token = self.options.token.as_ref()?;
        let given = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
        if given.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case(b"Bearer ") && given.ct_eq(token.as_bytes()).into()
        }) {
            return None;
        }
        let mut response =
            plain(StatusCode::UNAUTHORIZED, "send the header `Authorization: Bearer TOKEN`");
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        Some(response)
    }
}

pub(super) fn plain(status: StatusCode, text: &str) -> HttpResponse {
    let mut response = HttpResponse::new(Full::from(format!("{text}\n")).boxed());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
