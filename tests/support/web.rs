//! `agentbox mcp --http` on a loopback port, and just enough HTTP to talk to it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Client, PATIENCE, Scratch, eventually, modern_meta};

pub struct Web {
    pub process: Client,
    pub address: String,
}

impl Web {
    pub fn start(scratch: &Scratch, address: &str, token: Option<&str>, options: &[&str]) -> Self {
        let mut command = scratch.command(&[&["mcp", "--http", address], options].concat());
        command.envs(token.map(|token| ("AGENTBOX_TOKEN", token)));
        let process = Client::start(command);
        eventually("the server listens", || process.stderr().contains("/mcp"));
        let address =
            process.stderr().split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned();
        Self { process, address }
    }

    /// Sends a request, and gives the stream to read the reply from.
    pub fn begin(&self, line: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let host = format!("Host: {}", self.address);
        let host =
            (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(host.as_str());
        let headers: String =
            headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
        let head = format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
        // The server may answer before it has read a body that it refuses.
        let _ = stream.write_all((head + body).as_bytes());
        stream
    }

    pub fn begin_run(&self, arguments: Value, headers: &[&str]) -> TcpStream {
        let usual = [
            "Content-Type: application/json",
            "Accept: application/json, text/event-stream",
            "MCP-Protocol-Version: 2026-07-28",
            "Mcp-Method: tools/call",
            "Mcp-Name: run_tool",
        ];
        let params =
            json!({"name": "run_tool", "arguments": arguments, "_meta": modern_meta(json!({}))});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.begin("POST /mcp", &[&usual, headers].concat(), &body.to_string())
    }
}

/// The status and the body.
pub fn reply(mut stream: TcpStream) -> (u16, String) {
    let mut text = Vec::new();
    let _ = stream.read_to_end(&mut text);
    let text = String::from_utf8(text).unwrap();
    (
        text.split(' ').nth(1).unwrap().parse().unwrap(),
        text.split_once("\r\n\r\n").unwrap().1.to_owned(),
    )
}

/// A client of 2025-03-26, which has a session.
pub struct Session<'a>(&'a Web, String);

impl<'a> Session<'a> {
    const HEADERS: [&'static str; 2] =
        ["Content-Type: application/json", "Accept: application/json, text/event-stream"];

    pub fn open(web: &'a Web) -> Self {
        let params = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let body = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        let mut text = String::new();
        web.begin("POST /mcp", &Self::HEADERS, &body.to_string())
            .read_to_string(&mut text)
            .unwrap();
        Self(web, text.lines().find(|line| line.starts_with("mcp-session-id")).unwrap().to_owned())
    }

    pub fn begin(&self, method: &str, body: &Value) -> TcpStream {
        let headers = [&Self::HEADERS[..], &[self.1.as_str()]].concat();
        self.0.begin(&format!("{method} /mcp"), &headers, &body.to_string())
    }
}
