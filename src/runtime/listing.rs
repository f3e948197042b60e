//! The tools that a runtime shows.

use agentbox_tool::{Cap, Group};
use schemars::JsonSchema;
use serde::Serialize;

use super::rules::{NamePattern, Subject};
use super::state::State;
use super::{Runtime, ToolInfo, TypedTool};
use crate::config::DEFAULT_TYPED;

/// The result of `list_tools`.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    tools: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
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
        let entry = |ToolInfo { name, synopsis, usage, group, caps, .. }| Entry {
            name,
            synopsis,
            usage,
            group: group.map(Group::name),
            caps: caps.into_iter().map(Cap::name).collect(),
        };
        Self { tools: tools.into_iter().map(entry).collect() }
    }
}

/// The visible built-in tools and host programs, in no order, where the first of a name wins.
pub(super) fn local_tools(state: &State) -> Vec<ToolInfo> {
    let registry = agentbox_tool::installed();
    let builtin =
        registry.names().into_iter().filter(|name| !state.places.is_named_host(name)).filter_map(
            |name| {
                let tool = registry.get(name)?;
                let usage =
                    tool.usage.replacen(tool.name, name, 1) + if name == "[" { " ]" } else { "" };
                Some(ToolInfo {
                    usage,
                    group: tool.group,
                    caps: tool.caps.into(),
                    ..ToolInfo::new(name, tool.synopsis)
                })
            },
        );
    let hosts = state.places.host_names().into_iter().map(|name| ToolInfo {
        usage: format!("{name} [ARG]..."),
        group: Some(Group::Host),
        caps: Subject::named(&name).caps,
        ..ToolInfo::new(name, "The host's program")
    });
    builtin
        .chain(hosts)
        .filter(|tool| state.rules.is_visible(&Subject::named(&tool.name)))
        .collect()
}

impl Runtime {
    /// Every visible tool, aliases included, sorted by name. It waits for providers that are still connecting.
    pub async fn tools(&self) -> Vec<ToolInfo> {
        self.tools_in(None).await
    }

    pub(crate) async fn tools_in(&self, group: Option<Group>) -> Vec<ToolInfo> {
        let state = self.state();
        let mut tools = local_tools(&state);
        // Bridged servers are not waited for when none of their tools could be listed.
        let skipped = usize::from(group.is_some_and(|group| group != Group::Mcp));
        tools.extend(self.provided_tools(&state, skipped).await);
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|later, earlier| later.name == earlier.name);
        tools.retain(|tool| group.is_none() || tool.group == group);
        tools
    }

    /// The names and aliases of the registry's own tools, visible or not, in byte order.
    pub fn static_tool_names(&self) -> Vec<&'static str> {
        agentbox_tool::installed().names()
    }

    async fn provided_tools(&self, state: &State, skipped: usize) -> Vec<ToolInfo> {
        let mut tools = Vec::new();
        for provider in &self.shared.parts.providers[skipped..] {
            tools.extend(provider.tools().await);
        }
        tools.retain(|tool| {
            state
                .rules
                .is_visible(&Subject { names: vec![tool.name.clone()], caps: tool.caps.clone() })
        });
        tools
    }

    /// The typed tools that are offered, other than provided ones.
    pub(crate) fn own_typed_tools(&self, state: &State) -> Vec<TypedTool> {
        let patterns = NamePattern::list(&state.config.typed, &state.config);
        let is_wanted = |typed: &TypedTool| match DEFAULT_TYPED.contains(&typed.name.as_str()) {
            true => patterns.iter().any(|pattern| pattern.matches(&typed.name)),
            false => !state.config.typed.iter().any(|name| name == "none"),
        };
        let own = self.shared.parts.typed.iter();
        own.filter(|typed| is_wanted(typed) && state.rules.is_visible(&Subject::named(&typed.tool)))
            .cloned()
            .collect()
    }

    /// The provided tools that `typed` names.
    pub(crate) async fn provided_typed_tools(&self, state: &State) -> Vec<TypedTool> {
        let own = self.shared.parts.typed_names();
        let is_own =
            |name: &str| name == "none" || own.contains(&name) || DEFAULT_TYPED.contains(&name);
        if state.config.typed.iter().all(|name| is_own(name)) {
            return Vec::new();
        }
        let patterns = NamePattern::list(&state.config.typed, &state.config);
        let tools = self.provided_tools(state, 0).await.into_iter();
        tools
            .filter(|tool| patterns.iter().any(|pattern| pattern.matches(&tool.name)))
            .filter_map(TypedTool::provided)
            .collect()
    }
}
