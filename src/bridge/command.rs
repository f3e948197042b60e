//! A server's tools as commands.

use std::ffi::OsString;

use serde_json::{Value, json};

use super::client::Client;
use super::flags::{self, Flags};
use super::translate::result_text;
use crate::base::{BoxFuture, bridged, exposed};
use crate::runtime::{BAD_REQUEST, BridgedResult, Lookup, Provider, Reply, ToolInfo, UNAVAILABLE};

impl Client {
    pub(super) fn may_own(&self, name: &str) -> bool {
        exposed(name).starts_with(&exposed(&bridged(&self.link.name, "")))
    }

    async fn run(&self, name: &str, args: &[OsString], stdin: &[u8]) -> Result<Reply, Reply> {
        let failure = |code: i32, message: &dyn std::fmt::Display| {
            Reply::failure(code as u8, format!("{name}: {message}\n"))
        };
        let unavailable = |why: String| failure(UNAVAILABLE, &self.error(&why));
        let up = self.up().await.map_err(unavailable)?;
        let tool = up
            .table
            .get(name)
            .unwrap_or_else(|| Err("it no longer has this tool".into()))
            .map_err(unavailable)?;
        let flags = Flags::new(&tool["inputSchema"]);
        if matches!(args, [only] if only == "--help" || only == "-h") {
            return Ok(Reply::success(
                flags.help(name, tool["description"].as_str().unwrap_or_default()),
            ));
        }
        let arguments = flags.parse(args, stdin);
        let arguments = arguments.map_err(|why| {
            failure(BAD_REQUEST, &format_args!("{why}\nUsage: {}", flags.usage(name)))
        })?;
        let called =
            self.call_tool(tool["name"].as_str().unwrap_or_default(), arguments.into()).await;
        let mut result = called.map_err(|error| failure(UNAVAILABLE, &error))?;
        let mut blocks = result["content"].as_array_mut().map(std::mem::take).unwrap_or_default();
        let is_error = result["isError"] == true;
        let structured = Some(result["structuredContent"].take()).filter(|it| !it.is_null());
        let wants_structured = flags::split_output_flag(args).0;
        match &structured {
            Some(value) if blocks.is_empty() || (wants_structured && !is_error) => {
                blocks = vec![json!({"type": "text", "text": value.to_string()})];
            }
            None if wants_structured && !is_error => {
                let why = "the call was made, but its result has no structuredContent; this is its content";
                return Ok(Reply { stdout: result_text(&blocks).into(), ..failure(1, &why) });
            }
            _ => {}
        }
        if is_error {
            // A server that turns a token down may well quote it.
            for text in blocks.iter_mut().filter_map(|block| block.get_mut("text")) {
                *text = self.link.secrets.hide(text.as_str().unwrap_or_default()).into();
            }
        }
        let text = result_text(&blocks);
        let reply = if is_error { Reply::failure(1, text) } else { Reply::success(text) };
        let structured: Option<Value> = structured.filter(|_| !is_error);
        Ok(Reply { bridged: Some(BridgedResult { blocks, structured }), ..reply })
    }
}

impl Provider for Client {
    fn tools(&self) -> BoxFuture<'_, Vec<ToolInfo>> {
        Box::pin(async {
            let up = self.settled().await;
            up.map(|up| up.table.entries().flatten().collect()).unwrap_or_default()
        })
    }

    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Lookup> {
        Box::pin(async move {
            if !self.may_own(name) {
                return Lookup::Absent;
            }
            let found = self.up().await.and_then(|up| {
                Ok(up.table.get(name).transpose()?.map(|tool| up.table.describe(tool)))
            });
            match found {
                Ok(tool) => tool.map_or(Lookup::Absent, Lookup::Found),
                Err(why) => Lookup::Unavailable(self.error(&why).to_string()),
            }
        })
    }

    fn call<'a>(
        &'a self,
        name: &'a str,
        args: &'a [OsString],
        stdin: Vec<u8>,
    ) -> BoxFuture<'a, Reply> {
        Box::pin(
            async move { self.run(name, args, &stdin).await.unwrap_or_else(|failure| failure) },
        )
    }

    fn judged_args<'a>(
        &'a self,
        name: &'a str,
        args: &'a [OsString],
        stdin: &'a [u8],
    ) -> BoxFuture<'a, Vec<OsString>> {
        Box::pin(async move {
            let up = self.settled().await.ok();
            let schema = up.and_then(|up| Some(up.table.get(name)?.ok()?["inputSchema"].clone()));
            // Arguments that do not parse are never sent.
            let arguments = Flags::new(&schema.unwrap_or_default()).parse(args, stdin);
            arguments.map_or_else(
                |_| args.to_vec(),
                |arguments| flags::spell(&arguments).into_iter().map(Into::into).collect(),
            )
        })
    }

    fn reads_stdin(&self, _name: &str, args: &[OsString]) -> bool {
        flags::split_output_flag(args).1 == ["-"]
    }

    fn changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.link.changed.notified())
    }
}
