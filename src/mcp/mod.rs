//! The MCP server: the meta-tools and the typed tools, on stdio and streamable HTTP.

mod approval;
mod backlog;
mod declarations;
mod flight;
mod handler;
mod http;
mod http_batch;
mod instructions;
mod lines;
mod results;
mod sessions;
mod stdio;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use http::HttpOptions;

use crate::Runtime;

/// Serves a [`Runtime`] over MCP. It comes from [`Agentbox::server`](crate::Agentbox::server).
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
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
        Self(Arc::new(Shared {
            runtime,
            name,
            version,
            parked: Default::default(),
            draining: stopping.child_token(),
            stopping,
        }))
    }
}
