//! The least that an MCP client can be.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::Result;

pub struct Client {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    pub fn start(server: &mut Command) -> Result<Self> {
        let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let replies = BufReader::new(child.stdout.take().ok_or("the server has no stdout")?);
        let mut client = Self { child, replies };
        let info = json!({"name": "xtask", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}),
        )?;
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn send(&mut self, message: &Value) -> Result {
        Ok(self
            .child
            .stdin
            .as_mut()
            .ok_or("the server has no stdin")?
            .write_all(format!("{message}\n").as_bytes())?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        Ok(serde_json::from_str::<Value>(&line)?["result"].take())
    }

    /// The result of `run_tool`.
    pub fn call(&mut self, arguments: Value) -> Result<Value> {
        Ok(self.request("tools/call", json!({"name": "run_tool", "arguments": arguments}))?["structuredContent"].take())
    }

    /// The output of a command that must succeed.
    pub fn run(&mut self, argv: &[&str]) -> Result<String> {
        let result = self.call(json!({"name": argv[0], "args": argv[1..]}))?;
        let stdout = result["stdout"].as_str().filter(|_| result["exit_code"] == 0);
        Ok(stdout.ok_or_else(|| format!("{argv:?} gave {result}"))?.to_owned())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        let _ = self.child.wait();
    }
}
