//! The result of `list_tools`.

use agentbox_tool::{Cap, Group};
use schemars::JsonSchema;
use serde::Serialize;

use crate::runtime::ToolInfo;

/// The result of `list_tools`.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    tools: Vec<ListedTool>,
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
        Self { tools: tools.into_iter().map(entry).collect() }
    }
}

impl Listing {
    /// What stands for a long listing as text. A client that shows both forms would cut the JSON twice over.
    pub(super) fn short_text(&self) -> Option<String> {
        const MOST_IN_FULL: usize = 60;
        (self.tools.len() > MOST_IN_FULL).then(|| {
            let lines = self.tools.iter().map(|tool| format!("{}: {}\n", tool.name, tool.synopsis));
            lines.chain(["Give a query or a group for their usage.".into()]).collect()
        })
    }
}
