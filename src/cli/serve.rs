//! `agentbox mcp`.

use std::net::{TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use agentbox_tool::Exit;
use agentbox_tool::output::write_stderr;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::args::{Mcp, Options};
use super::entry::Agentbox;
use crate::base::Error;
use crate::config::Config;
use crate::mcp::HttpOptions;
use crate::runtime::{RecordingLimit, Runtime};

pub(super) async fn main(agentbox: Agentbox, args: Mcp) -> Result<Exit, Error> {
    super::log::to_stderr();
    let hangups = listen(SignalKind::hangup())?;
    let termination = termination()?;
    let options =
        HttpOptions { token: std::env::var("AGENTBOX_TOKEN").ok(), hosts: args.http_host };
    let listener = args.http.as_deref().map(|address| bind(address, &options)).transpose()?;
    let mut source = Source {
        options: args.options,
        first_dir: std::env::current_dir().ok(),
        http: listener.as_ref().map(|_| options.clone()),
    };
    source.options.is_over_http = source.http.is_some();
    let runtime = agentbox.runtime(source.load()?).build().await?;
    if let Some(limit @ RecordingLimit::Temporary(_)) = &runtime.state().recording.limit {
        tracing::warn!("{limit}");
    }
    tracing::info!("{}", runtime.state().config.origin());
    let upkeep = tokio::spawn(keep_configured(runtime.clone(), source, hangups));
    let (server, shutdown) = (agentbox.server(runtime.clone()), async { _ = termination.await });
    let served = match listener {
        Some(listener) => {
            if let Ok(address) = listener.local_addr() {
                tracing::info!("serving MCP at http://{address}/mcp");
            }
            let second = second_termination()?;
            tokio::select! {
                served = server.serve_http(listener, options, shutdown) => served,
                () = second => Ok(()),
            }
        }
        None => {
            if rustix::termios::isatty(rustix::stdio::stdin()) {
                write_stderr(
                    b"agentbox: waiting for an MCP client to send JSON-RPC on stdin; Ctrl-D ends it.\n\
                      To give it to an agent: claude mcp add agentbox -- agentbox mcp\n",
                );
            }
            server.serve_stdio(shutdown).await
        }
    };
    upkeep.abort();
    runtime.close().await;
    served.map(|()| Exit::SUCCESS)
}

/// Where the configuration comes from, at the start and at each reload.
struct Source {
    options: Options,
    first_dir: Option<PathBuf>,
    http: Option<HttpOptions>,
}

impl Source {
    fn load(&mut self) -> Result<Config, Error> {
        // The folder may have been made anew, and relative paths start at whatever has its name.
        let _ = self.first_dir.as_ref().map(std::env::set_current_dir);
        self.options.pin_file();
        let config = self.options.load()?;
        self.http.iter().try_for_each(|http| http.check_config(&config))?;
        Ok(config)
    }
}

/// A bare port means loopback.
fn bind(address: &str, options: &HttpOptions) -> Result<TcpListener, Error> {
    let failure = |error| Error::io(format!("cannot listen on '{address}'"), &error);
    let full = if address.parse::<u16>().is_ok() {
        format!("127.0.0.1:{address}")
    } else {
        address.to_owned()
    };
    let addresses: Vec<_> = full.to_socket_addrs().map_err(failure)?.collect();
    addresses.iter().try_for_each(|address| options.check(address.ip()))?;
    TcpListener::bind(addresses.as_slice()).map_err(failure)
}

fn listen(kind: SignalKind) -> Result<Signal, Error> {
    signal(kind).map_err(|error| Error::io("cannot handle signals", &error))
}

/// Completes with the signal that asks the program to end.
pub(super) fn termination() -> Result<impl Future<Output = i32>, Error> {
    let (mut terminate, mut interrupt) =
        (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => libc::SIGTERM,
            _ = interrupt.recv() => libc::SIGINT,
        }
    })
}

/// Completes when the program is asked to end once more, while it waits for its calls.
fn second_termination() -> Result<impl Future<Output = ()>, Error> {
    let first = termination()?;
    Ok(async {
        first.await;
        let second = termination();
        tracing::info!("waiting for the running calls; a second signal stops them");
        match second {
            Ok(second) => _ = second.await,
            Err(_) => std::future::pending().await,
        }
    })
}

/// Reloads on SIGHUP, and reports the names that the bridged servers turn out not to have.
async fn keep_configured(runtime: Runtime, mut source: Source, mut hangups: Signal) {
    loop {
        let report = async {
            if !runtime.state().config.servers.is_empty() {
                runtime
                    .unmatched_names()
                    .await
                    .iter()
                    .for_each(|message| tracing::warn!("{message}"));
            }
            std::future::pending().await
        };
        tokio::select! {
            _ = hangups.recv() => {}
            () = report => {}
        }
        match async { runtime.reload(source.load()?).await }.await {
            Ok(()) => tracing::info!("reloaded the configuration"),
            Err(error) => tracing::error!("{error}; the old configuration stays in force"),
        }
    }
}
