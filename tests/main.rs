//! Tests of the real binary, on files, servers and sockets that they make themselves.

mod support;

mod approval;
mod architecture;
mod audit;
mod bounds;
mod bridge;
mod bridge_http;
mod cli;
mod client_files;
mod configuration;
mod docs;
mod executor;
mod git;
mod hints;
mod hooks;
mod http;
mod library;
mod network;
mod outside;
mod policy;
mod protection;
mod protocol;
mod real_programs;
mod recovery;
mod rewrite;
mod run_tool;
mod sandbox;
mod security;
mod sockets;
mod supervisor;
mod terminal;
mod toolchains;
mod typed;
mod undo;
mod undo_property;
