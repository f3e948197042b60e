//! Serves one of a call's connections to the proxy: `CONNECT`, and plain HTTP.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::dial::{ConnectPolicy, Onward, ProxyFailure, dial};
use super::target::{Destination, Host};
use crate::base::lock;

const TUNNEL_BUFFER: usize = 128 * 1024;

type ProxyResponse = Response<Either<Incoming, Full<Bytes>>>;

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The call's end of a tunnel, once the answer to its `CONNECT` has gone, and the far end.
type Tunnel = (OnUpgrade, Box<dyn Duplex>);

/// Completes when the connection has ended.
pub(crate) async fn serve_proxy(stream: TcpStream, policy: Arc<dyn ConnectPolicy>) {
    let _ = stream.set_nodelay(true);
    let tunnel = Arc::new(Mutex::new(None));
    let service = hyper::service::service_fn(|request| {
        let (policy, tunnel) = (policy.clone(), tunnel.clone());
        async move {
            Ok::<_, Infallible>(answer(request, &*policy, &tunnel).await.unwrap_or_else(explain))
        }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    let _ = server.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
    let tunnel = lock(&tunnel).take();
    if let Some((upgrade, mut far)) = tunnel
        && let Ok(near) = upgrade.await
    {
        let near = &mut TokioIo::new(near);
        let _ =
            tokio::io::copy_bidirectional_with_sizes(near, &mut far, TUNNEL_BUFFER, TUNNEL_BUFFER)
                .await;
    }
}

fn explain(ProxyFailure(status, why): ProxyFailure) -> ProxyResponse {
    let mut response = Response::new(Either::Right(Full::from(format!("agentbox: {why}\n"))));
    *response.status_mut() = status;
    // Most programs show only the status line of a refused `CONNECT`.
    if let Ok(phrase) = hyper::ext::ReasonPhrase::try_from(format!("agentbox: {why}")) {
        response.extensions_mut().insert(phrase);
    }
    response
}

async fn answer(
    mut request: Request<Incoming>,
    policy: &dyn ConnectPolicy,
    tunnel: &Mutex<Option<Tunnel>>,
) -> Result<ProxyResponse, ProxyFailure> {
    let (uri, is_tunnel) = (request.uri().clone(), request.method() == Method::CONNECT);
    let port = match uri.scheme_str() {
        None if is_tunnel => uri.port_u16(),
        Some("http") if !is_tunnel => uri.port_u16().or(Some(80)),
        _ => None,
    };
    let Some((host, port)) = uri.host().and_then(Host::parse).zip(port) else {
        let why = "this is a proxy, which takes CONNECT HOST:PORT or a whole http:// address";
        return Err(ProxyFailure(StatusCode::BAD_REQUEST, why.into()));
    };
    let to = Destination { host, port };
    let onward = dial(policy, &to, if is_tunnel { "https" } else { "http" }).await?;
    if !is_tunnel {
        return forward(request, onward).await.map_err(|error| ProxyFailure::gateway(&to, error));
    }
    let far: Box<dyn Duplex> = match onward {
        Onward::Direct(stream) => Box::new(stream),
        Onward::Proxied(stream, credentials) => Box::new(
            tunnel_through(stream, credentials, &to)
                .await
                .map_err(|why| ProxyFailure::gateway(&to, why))?,
        ),
    };
    *lock(tunnel) = Some((hyper::upgrade::on(&mut request), far));
    Ok(Response::new(Either::Right(Full::default())))
}

type BoxError = Box<dyn std::error::Error + Send + Sync>;

async fn exchange<B>(stream: TcpStream, request: Request<B>) -> hyper::Result<Response<Incoming>>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let mut client = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) =
        client.preserve_header_case(true).handshake(TokioIo::new(stream)).await?;
    // It ends when the response has been read or dropped.
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await
}

async fn tunnel_through(
    stream: TcpStream,
    credentials: Option<HeaderValue>,
    to: &Destination,
) -> Result<impl Duplex + use<>, BoxError> {
    let mut request =
        Request::connect(to.to_string()).header(header::HOST, to.to_string()).body(Empty::new())?;
    request.headers_mut().extend(credentials.map(|it| (header::PROXY_AUTHORIZATION, it)));
    let response = exchange(stream, request).await?;
    if !response.status().is_success() {
        return Err(format!("the server's own proxy answered {}", response.status()).into());
    }
    Ok(TokioIo::new(hyper::upgrade::on(response).await?))
}

async fn forward(
    mut request: Request<Incoming>,
    onward: Onward,
) -> Result<ProxyResponse, BoxError> {
    let uri = request.uri().clone();
    let authority =
        uri.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    drop_hop_headers(request.headers_mut());
    // Another name here could reach another site at the same address.
    request.headers_mut().insert(header::HOST, authority.parse()?);
    let stream = match onward {
        Onward::Direct(stream) => {
            *request.uri_mut() = uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
            stream
        }
        Onward::Proxied(stream, credentials) => {
            request.headers_mut().extend(credentials.map(|it| (header::PROXY_AUTHORIZATION, it)));
            stream
        }
    };
    let mut response = exchange(stream, request).await?;
    drop_hop_headers(response.headers_mut());
    Ok(response.map(Either::Left))
}

/// Removes the headers that concern one connection, and not the whole way.
fn drop_hop_headers(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|it| it.to_str())
        .flat_map(|it| it.split(','));
    let always =
        ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "upgrade"];
    let names: Vec<_> =
        listed.chain(always).flat_map(|name| name.trim().parse::<HeaderName>()).collect();
    names.iter().for_each(|name| _ = headers.remove(name));
}
