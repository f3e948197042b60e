//! The MCP client: other servers' tools as registry tools.
//!
//! A runtime bridges the servers of its configuration by itself. [`Client`] is for a program that
//! wants one directly. Tools and results are `serde_json` values in MCP's own shape.

mod batches;
mod client;
mod command;
mod connection;
mod flags;
mod link;
mod secrets;
mod servers;
mod table;
mod translate;

pub use client::Client;
pub use translate::{result_text, tool_declaration};

pub(crate) use servers::Bridge;
