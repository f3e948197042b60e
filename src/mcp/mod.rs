//! The MCP server: the meta-tools and the typed tools, on stdio and streamable HTTP.

mod approval;
mod backlog;
mod builtin_typed;
mod declarations;
mod handler;
mod http;
mod http_batch;
mod instructions;
mod lines;
mod listing;
mod pending;
mod results;
mod sessions;
mod stdio;
mod typed;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use http::HttpOptions;
pub use typed::TypedTool;

pub(crate) use builtin_typed::builtin_typed_tools;
pub(crate) use listing::Listing;

use crate::runtime::Runtime;

/// Serves a [`Runtime`] over MCP. It comes from [`Agentbox::server`](crate::Agentbox::server).
#[derive(Clone)]
pub struct Server(Arc<ServerState>);

struct ServerState {
    runtime: Runtime,
    name: &'static str,
    version: &'static str,
    parked: approval::Parked,
    /// No more requests will come.
    draining: CancellationToken,
    /// Calls that still run are to be stopped.
    stopping: CancellationToken,
}

impl Server {
    pub(crate) fn new(runtime: Runtime, name: &'static str, version: &'static str) -> Self {
        let stopping = CancellationToken::new();
        Self(Arc::new(ServerState {
            runtime,
            name,
            version,
            parked: Default::default(),
            draining: stopping.child_token(),
            stopping,
        }))
    }
}
