//! The result of `list_tools`.

use agentbox_tool::{Cap, Group};
use schemars::JsonSchema;
use serde::Serialize;

use crate::runtime::ToolInfo;

/// The result of `list_tools`.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    tools: Vec<ListedTool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    omitted: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ListedTool {
    name: String,
    synopsis: String,
    usage: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<&'static str>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    caps: Vec<&'static str>,
}

impl From<Vec<ToolInfo>> for Listing {
    fn from(tools: Vec<ToolInfo>) -> Self {
        let entry = |ToolInfo { name, synopsis, usage, group, caps, .. }| ListedTool {
            name,
            synopsis,
            usage,
            group: group.map(Group::name),
            caps: caps.into_iter().map(Cap::name).collect(),
        };
        Self { tools: tools.into_iter().map(entry).collect(), omitted: None }
    }
}

impl Listing {
    /// Leaves out the host's programs, and then the bridged tools, until no client would cut it.
    pub(super) fn shortened(mut self) -> Self {
        const MOST_BYTES: usize = 27_000;
        let mut omitted = Vec::new();
        for group in [Group::Host, Group::Mcp].map(Group::name) {
            let count = self.tools.iter().filter(|tool| tool.group == Some(group)).count();
            if count > 0 && serde_json::to_vec(&self).is_ok_and(|json| json.len() > MOST_BYTES) {
                self.tools.retain(|tool| tool.group != Some(group));
                omitted.push(format!("the {count} tools of group {group}"));
            }
        }
        let omitted = Some(omitted.join(" and ")).filter(|text| !text.is_empty());
        Self { omitted: omitted.map(|text| format!("{text}; a query finds them")), ..self }
    }

    /// What stands for a long listing as text. A client that shows both forms would cut the JSON twice over.
    pub(super) fn short_text(&self) -> Option<String> {
        const MOST_IN_FULL: usize = 60;
        (self.tools.len() > MOST_IN_FULL).then(|| {
            let lines = self.tools.iter().map(|tool| format!("{}: {}\n", tool.name, tool.synopsis));
            let omitted = self.omitted.iter().map(|omitted| format!("Not listed: {omitted}.\n"));
            lines
                .chain(omitted)
                .chain(["Give a query or a group for their usage.".into()])
                .collect()
        })
    }
}
