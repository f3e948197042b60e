//! Opens the proxy's onward connection. The address that is judged is the one that is connected to.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::time::Duration;

use agentbox_tool::text::cause;
use hyper::header::HeaderValue;
use hyper::{StatusCode, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use tokio::net::TcpStream;

use super::target::{Destination, Host, Scope, is_public};
use crate::base::BoxFuture;

const CONNECTING_TIME: Duration = Duration::from_secs(30);
/// How long each of a name's addresses is tried alone, before the next one joins it.
const HEAD_START: Duration = Duration::from_millis(250);

/// The server's own proxy, from its environment.
static OWN_PROXY: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// Says where one call may connect.
pub(crate) trait ConnectPolicy: Send + Sync {
    /// `private` is the address that the name has turned out to have, if that is not public. The
    /// error is the reason for a refusal.
    fn authorize<'a>(
        &'a self,
        to: &'a Destination,
        private: Option<IpAddr>,
    ) -> BoxFuture<'a, Result<Scope, String>>;

    /// One of the server's calls' listeners, to be held while connecting, and its real address.
    fn own_listener(&self, to: SocketAddr) -> Option<(OwnedFd, SocketAddr)>;
}

/// Why a request was not passed on.
pub(super) struct ProxyFailure(pub StatusCode, pub String);

impl ProxyFailure {
    pub fn gateway(to: impl std::fmt::Display, why: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("cannot reach {to}: {why}"))
    }
}

pub(super) enum Onward {
    Direct(TcpStream),
    /// To the server's own proxy, with the credentials for it.
    Proxied(TcpStream, Option<HeaderValue>),
}

/// `scheme` chooses between the server's own proxies.
pub(super) async fn dial(
    policy: &dyn ConnectPolicy,
    to: &Destination,
    scheme: &str,
) -> Result<Onward, ProxyFailure> {
    let local = local_addresses(to);
    let own = local.iter().filter(|_| to.host.is_literal()).find_map(|&it| policy.own_listener(it));
    if let Some((_held, address)) = own {
        return connect(to, vec![address]).await.map(Onward::Direct);
    }
    // Even looking a name up tells its owner something, so that too waits for a yes.
    let forbidden = |why| ProxyFailure(StatusCode::FORBIDDEN, why);
    let scope = policy.authorize(to, None).await.map_err(forbidden)?;
    let uri = format!("{scheme}://{to}").parse::<Uri>().ok().filter(|_| local.is_empty());
    let proxy = uri.and_then(|uri| OWN_PROXY.intercept(&uri));
    let mut addresses = match (&proxy, scope) {
        _ if !local.is_empty() => local,
        (None, _) => resolve(to).await.map_err(|error| ProxyFailure::gateway(to, cause(&error)))?,
        // Behind a proxy, this machine may know no outside names.
        (Some(_), Scope::Public) => resolve(to).await.unwrap_or_default(),
        (Some(_), Scope::Any) => Vec::new(),
    };
    let private = addresses.iter().map(SocketAddr::ip).find(|&ip| !is_public(ip));
    if scope == Scope::Public && private.is_some() {
        match proxy.is_none() && addresses.iter().any(|it| is_public(it.ip())) {
            true => addresses.retain(|it| is_public(it.ip())),
            false => _ = policy.authorize(to, private).await.map_err(forbidden)?,
        }
    }
    let Some(proxy) = proxy else { return connect(to, addresses).await.map(Onward::Direct) };
    let failure = |why: &str| ProxyFailure::gateway("the server's own proxy", why);
    let host = proxy
        .uri()
        .host()
        .and_then(Host::parse)
        .filter(|_| proxy.uri().scheme_str() == Some("http"));
    let host = host.ok_or_else(|| failure("only one with an http:// address can be used"))?;
    let next = Destination { host, port: proxy.uri().port_u16().unwrap_or(80) };
    let addresses = resolve(&next).await.map_err(|error| failure(&cause(&error)))?;
    Ok(Onward::Proxied(connect(&next, addresses).await?, proxy.basic_auth().cloned()))
}

/// The addresses of a destination that is on this machine whatever any resolver says.
fn local_addresses(to: &Destination) -> Vec<SocketAddr> {
    let ips: Vec<IpAddr> = match &to.host {
        Host::Address(ip) if ip.is_loopback() => vec![*ip],
        Host::Name(name) if !name.ends_with(".localhost") && !to.host.is_localhost() => Vec::new(),
        Host::Address(_) if !to.host.is_localhost() => Vec::new(),
        _ => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
    };
    ips.into_iter().map(|ip| (ip, to.port).into()).collect()
}

async fn resolve(to: &Destination) -> io::Result<Vec<SocketAddr>> {
    match &to.host {
        Host::Address(ip) => Ok(vec![(*ip, to.port).into()]),
        Host::Name(name) => Ok(tokio::net::lookup_host((name.as_str(), to.port)).await?.collect()),
    }
}

async fn connect(to: &Destination, addresses: Vec<SocketAddr>) -> Result<TcpStream, ProxyFailure> {
    if addresses.is_empty() {
        return Err(ProxyFailure::gateway(to, "it has no address"));
    }
    let attempts = addresses.into_iter().zip(0..).map(|(address, turn)| {
        Box::pin(async move {
            // On this machine the answer comes at once.
            if turn > 0 && !address.ip().is_loopback() {
                tokio::time::sleep(HEAD_START * turn).await;
            }
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true).map(|()| stream)
        })
    });
    let first =
        tokio::time::timeout(CONNECTING_TIME, futures_util::future::select_ok(attempts)).await;
    let first = first.unwrap_or_else(|late| Err(late.into()));
    first.map(|(stream, _)| stream).map_err(|error| ProxyFailure::gateway(to, cause(&error)))
}
