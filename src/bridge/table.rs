//! The tools of one server by their registry names: the one way back from a name to its tool.

use std::collections::HashMap;

use agentbox_tool::{Cap, Group};
use serde_json::Value;

use super::flags::Flags;
use crate::base::{bridged, exposed, names};
use crate::runtime::ToolInfo;

const LONGEST_SYNOPSIS: usize = 200;

pub(super) struct Table {
    server: String,
    /// As the server declared them.
    pub tools: Vec<Value>,
    /// The tools that have each exposed name.
    index: HashMap<String, Vec<usize>>,
}

impl Table {
    pub fn new(server: &str, tools: Vec<Value>) -> Self {
        let mut table = Self { server: server.to_owned(), tools, index: HashMap::new() };
        for at in 0..table.tools.len() {
            let name = exposed(&table.name(&table.tools[at]));
            table.index.entry(name).or_default().push(at);
        }
        table
    }

    fn name(&self, tool: &Value) -> String {
        bridged(&self.server, tool["name"].as_str().unwrap_or_default())
    }

    /// The tool that has this name in either form, or what is wrong with it.
    pub fn get(&self, name: &str) -> Option<Result<&Value, String>> {
        let mut matches = self.index.get(&exposed(name))?.iter().map(|&at| &self.tools[at]);
        let found = matches.next()?;
        let schema = &found["inputSchema"];
        let is_sound = schema.is_null()
            || (schema.is_object() && schema.get("properties").is_none_or(Value::is_object));
        Some(match matches.next() {
            Some(other) => Err(names::clash(&self.name(found), &self.name(other))),
            None if is_sound => Ok(found),
            None => Err(format!(
                "the inputSchema that '{}' has from its server is not the schema of an object",
                self.name(found)
            )),
        })
    }

    /// Each tool that can be offered, or the reason why one cannot.
    pub fn entries(&self) -> impl Iterator<Item = Result<ToolInfo, String>> {
        let found = self.tools.iter().filter_map(|tool| self.get(&self.name(tool)));
        found.map(|found| found.map(|tool| self.describe(tool)))
    }

    pub fn describe(&self, tool: &Value) -> ToolInfo {
        let name = self.name(tool);
        let summary = tool["description"].as_str().unwrap_or_default().trim();
        let summary = summary.lines().next().unwrap_or_default();
        // MCP's defaults assume the worst of a tool that says nothing.
        let hint = |name: &str, default| tool["annotations"][name].as_bool().unwrap_or(default);
        let read_only = hint("readOnlyHint", false);
        let caps = [
            (Cap::ReadOnly, read_only),
            (Cap::Destructive, !read_only && hint("destructiveHint", true)),
            (Cap::NeedsNetwork, hint("openWorldHint", true)),
        ];
        ToolInfo {
            usage: Flags::new(&tool["inputSchema"]).usage(&name),
            group: Some(Group::Mcp),
            caps: caps.into_iter().filter_map(|(cap, holds)| holds.then_some(cap)).collect(),
            declaration: Some(tool.clone()),
            ..ToolInfo::new(name, &summary[..summary.floor_char_boundary(LONGEST_SYNOPSIS)])
        }
    }
}
