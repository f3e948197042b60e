//! The variables in which programs look for a proxy.

use std::ffi::OsString;
use std::net::SocketAddr;

/// Localhost is reached directly. Node's own `fetch` is told only if `has_listed_hosts`, since
/// Node 22 then prints a warning at every start.
pub(crate) fn proxy_variables(
    proxy: SocketAddr,
    has_listed_hosts: bool,
) -> Vec<(OsString, OsString)> {
    let (url, host, port) = (format!("http://{proxy}"), proxy.ip(), proxy.port());
    // The JVM reads no variable by itself, and announces `JAVA_TOOL_OPTIONS` on stderr.
    let java = format!(
        "-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port} \
         -Daether.connector.http.useSystemProperties=true"
    );
    let values = [
        // Not `HTTP_PROXY`, which WSGI and CGI programs take for a header of the request.
        ("http_proxy https_proxy HTTPS_PROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY", url.as_str()),
        ("no_proxy NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0"),
        (if has_listed_hosts { "NODE_USE_ENV_PROXY" } else { "" }, "1"),
        ("MAVEN_OPTS GRADLE_OPTS", &java),
    ];
    values
        .into_iter()
        .flat_map(|(names, value)| {
            names.split_whitespace().map(move |name| (name.into(), value.into()))
        })
        .collect()
}
