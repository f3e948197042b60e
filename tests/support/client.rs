//! An MCP client that speaks raw JSON lines.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use super::{PATIENCE, assert_has, eventually};

pub struct Client {
    child: Child,
    input: Option<Box<dyn Write + Send>>,
    output: mpsc::Receiver<String>,
    /// Messages that came while another was awaited.
    early: VecDeque<Value>,
    stderr: Arc<Mutex<String>>,
    last_id: u64,
    /// The result of `initialize`.
    pub info: Value,
}

/// What a call or a command gave.
#[derive(Debug)]
pub struct Ran {
    pub stdout: String,
    pub stderr: String,
    pub code: i32,
    pub is_error: bool,
    pub json: Value,
}

impl Ran {
    /// Reads a response to `run_tool`, whose two forms must agree.
    #[track_caller]
    pub fn from_response(response: &Value) -> Self {
        let result = &response["result"];
        let json = result["structuredContent"].clone();
        let text = result["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("no result in {response}"));
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), json);
        let field = |name: &str| json[name].as_str().unwrap().to_owned();
        let code = json["exit_code"].as_i64().unwrap() as i32;
        Self {
            stdout: field("stdout"),
            stderr: field("stderr"),
            code,
            is_error: result["isError"] == true,
            json,
        }
    }

    /// The output of a run that must have gone well.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.code == 0 && self.stderr.is_empty() && !self.is_error, "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, code: i32, parts: &[&str]) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        assert_has(&self.stderr, parts);
        self
    }

    /// The call did not run, or was stopped.
    #[track_caller]
    pub fn errs(self, code: i32, parts: &[&str]) -> Self {
        assert!(self.is_error, "{self:?}");
        self.fails(code, parts)
    }
}

/// The `_meta` of each request from 2026-07-28 on.
pub fn modern_meta(capabilities: Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    })
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self::attach(child, input, output)
    }

    /// With one socket as both streams.
    pub fn start_on_socket(mut command: Command) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        command.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
        Self::attach(
            command.stderr(Stdio::piped()).spawn().unwrap(),
            ours.try_clone().unwrap(),
            ours,
        )
    }

    fn attach(
        mut child: Child,
        input: impl Write + Send + 'static,
        output: impl Read + Send + 'static,
    ) -> Self {
        let (lines, received) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| lines.send(line))
        });
        let stderr = Arc::<Mutex<String>>::default();
        let (log, logged) = (BufReader::new(child.stderr.take().unwrap()), stderr.clone());
        std::thread::spawn(move || {
            log.lines()
                .map_while(Result::ok)
                .for_each(|line| *logged.lock().unwrap() += &(line + "\n"))
        });
        Self {
            child,
            input: Some(Box::new(input)),
            output: received,
            early: VecDeque::new(),
            stderr,
            last_id: 0,
            info: Value::Null,
        }
    }

    pub fn initialized(self) -> Self {
        self.initialized_as("2025-11-25", json!({}))
    }

    pub fn initialized_as(mut self, version: &str, capabilities: Value) -> Self {
        let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
        self.info = self.request("initialize", params)["result"].take();
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stderr(&self) -> String {
        self.stderr.lock().unwrap().clone()
    }

    /// Sends SIGHUP, and waits for the server to log `expected` once more.
    pub fn reload(&self, expected: &str) {
        let before = self.stderr().matches(expected).count();
        super::signal(self.pid(), rustix::process::Signal::HUP);
        eventually(expected, || self.stderr().matches(expected).count() > before);
    }

    pub fn send_raw(&mut self, text: &str) {
        self.input.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn send(&mut self, message: &Value) {
        self.send_raw(&format!("{message}\n"));
    }

    /// Sends a request, and gives its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    pub fn begin_sh(&mut self, script: &str) -> u64 {
        self.begin(
            "tools/call",
            json!({"name": "run_tool", "arguments": {"name": "sh", "args": ["-c", script]}}),
        )
    }

    pub fn cancel(&mut self, id: u64) {
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// The first message that `wanted` accepts. Every line of stdout must be JSON.
    #[track_caller]
    pub fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.early.iter().position(&wanted) {
                return self.early.remove(at).unwrap();
            }
            let Ok(line) = self.output.recv_timeout(PATIENCE) else {
                panic!("no message came; stderr: {}", self.stderr())
            };
            self.early.push_back(serde_json::from_str(&line).unwrap());
        }
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    pub fn ran(&mut self, id: u64) -> Ran {
        Ran::from_response(&self.response(id))
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    /// The response to a call of an MCP tool.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn run_tool(&mut self, arguments: Value) -> Ran {
        Ran::from_response(&self.call("run_tool", arguments))
    }

    #[track_caller]
    pub fn run(&mut self, argv: &[&str]) -> Ran {
        self.run_tool(json!({"name": argv[0], "args": argv[1..]}))
    }

    #[track_caller]
    pub fn sh(&mut self, script: &str) -> Ran {
        self.run(&["sh", "-c", script])
    }

    /// The names that `list_tools` gives.
    pub fn listed(&mut self, arguments: Value) -> Vec<String> {
        names(&self.call("list_tools", arguments)["result"]["structuredContent"])
    }

    /// The names that `tools/list` gives.
    pub fn offered(&mut self) -> Vec<String> {
        names(&self.request("tools/list", json!({}))["result"])
    }

    pub fn end_input(&mut self) {
        self.input = None;
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the server exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

fn names(listing: &Value) -> Vec<String> {
    listing["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
