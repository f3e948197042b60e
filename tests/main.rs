//! Tests of the real binary, on files, servers and sockets that they make themselves.

mod support;

mod approval;
mod audit;
mod bridge;
mod bridge_http;
mod cases;
mod cli;
mod configuration;
mod docs;
mod executor;
mod hooks;
mod http;
mod library;
mod policy;
mod protocol;
mod rewrite;
mod run_tool;
mod sandbox;
mod terminal;
mod typed;
