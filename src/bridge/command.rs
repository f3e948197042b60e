//! A server's tools as commands.

use std::ffi::OsString;

use agentbox_tool::{Cap, Group};
use serde_json::Value;

use super::flags::{self, Flags};
use super::{Client, result_text};
use crate::names::{self, bridged, exposed};
use crate::runtime::outcome::{BAD_REQUEST, UNAVAILABLE};
use crate::{BoxFuture, Lookup, Provider, Reply, ToolInfo};

const LONGEST_SYNOPSIS: usize = 200;

/// The tools of one server by their registry names: the one way back from a name to its tool.
pub(super) struct Table<'a>(Vec<(String, &'a Value)>);

impl<'a> Table<'a> {
    pub fn new(server: &str, tools: &'a [Value]) -> Self {
        Self(
            tools
                .iter()
                .map(|tool| (bridged(server, tool["name"].as_str().unwrap_or_default()), tool))
                .collect(),
        )
    }

    /// The tool that has this name in either form, or what is wrong with it.
    fn get(&self, name: &str) -> Option<Result<&(String, &'a Value), String>> {
        let wanted = exposed(name);
        let mut matches = self
            .0
            .iter()
            .filter(|(name, _)| name.chars().count() == wanted.len() && exposed(name) == wanted);
        let found = matches.next()?;
        let schema = &found.1["inputSchema"];
        let is_sound = schema.is_null()
            || (schema.is_object() && schema.get("properties").is_none_or(Value::is_object));
        Some(match matches.next() {
            Some((other, _)) => Err(names::clash(&found.0, other)),
            None if is_sound => Ok(found),
            None => Err(format!(
                "the inputSchema that '{}' has from its server is not the schema of an object",
                found.0
            )),
        })
    }

    /// Each tool that can be offered, or the reason why one cannot.
    pub fn entries(&self) -> impl Iterator<Item = Result<ToolInfo, String>> {
        self.0
            .iter()
            .filter_map(|(name, _)| self.get(name))
            .map(|found| found.map(|(name, tool)| describe(name, tool)))
    }
}

fn describe(name: &str, tool: &Value) -> ToolInfo {
    let summary =
        tool["description"].as_str().unwrap_or_default().trim().lines().next().unwrap_or_default();
    // MCP's defaults assume the worst of a tool that says nothing.
    let hint = |name: &str, default| tool["annotations"][name].as_bool().unwrap_or(default);
    let read_only = hint("readOnlyHint", false);
    let caps = [
        (Cap::ReadOnly, read_only),
        (Cap::Destructive, !read_only && hint("destructiveHint", true)),
        (Cap::NeedsNetwork, hint("openWorldHint", true)),
    ];
    ToolInfo {
        usage: Flags::new(&tool["inputSchema"]).usage(name),
        group: Some(Group::Mcp),
        caps: caps.into_iter().filter_map(|(cap, holds)| holds.then_some(cap)).collect(),
        declaration: Some(tool.clone()),
        ..ToolInfo::new(name, &summary[..summary.floor_char_boundary(LONGEST_SYNOPSIS)])
    }
}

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
        let table = Table::new(&self.link.name, &up.tools);
        let (_, tool) = table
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
        if let Some(structured) =
            result.get("structuredContent").filter(|it| blocks.is_empty() && !it.is_null())
        {
            blocks.push(serde_json::json!({"type": "text", "text": structured.to_string()}));
        }
        if result["isError"] == true {
            // A server that turns a token down may well quote it.
            for text in blocks.iter_mut().filter_map(|block| block.get_mut("text")) {
                *text = self.link.secrets.hide(text.as_str().unwrap_or_default()).into();
            }
        }
        let text = result_text(&blocks);
        let reply =
            if result["isError"] == true { Reply::failure(1, text) } else { Reply::success(text) };
        Ok(Reply { blocks: Some(blocks), ..reply })
    }
}

impl Provider for Client {
    fn tools(&self) -> BoxFuture<'_, Vec<ToolInfo>> {
        Box::pin(async {
            let up = self.settled().await;
            up.map(|up| Table::new(&self.link.name, &up.tools).entries().flatten().collect())
                .unwrap_or_default()
        })
    }

    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Lookup> {
        Box::pin(async move {
            if !self.may_own(name) {
                return Lookup::Absent;
            }
            let found = self.up().await.and_then(|up| {
                let table = Table::new(&self.link.name, &up.tools);
                Ok(table.get(name).transpose()?.map(|(name, tool)| describe(name, tool)))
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
            let schema = up.and_then(|up| {
                Some(
                    Table::new(&self.link.name, &up.tools).get(name)?.ok()?.1["inputSchema"]
                        .clone(),
                )
            });
            // Arguments that do not parse are never sent.
            let arguments = Flags::new(&schema.unwrap_or_default()).parse(args, stdin);
            arguments.map_or_else(
                |_| args.to_vec(),
                |arguments| flags::spell(&arguments).into_iter().map(Into::into).collect(),
            )
        })
    }

    fn reads_stdin(&self, _name: &str, args: &[OsString]) -> bool {
        args == ["-"]
    }

    fn changed(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.link.changed.notified())
    }
}
