//! The tools that a runtime shows.

use std::sync::Arc;

use agentbox_tool::Group;

use super::Runtime;
use super::extend::{Lookup, Provider, ToolInfo};
use super::setup::State;
use crate::policy::Subject;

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

    pub(crate) async fn provided_tools(&self, state: &State, skipped: usize) -> Vec<ToolInfo> {
        let mut tools = Vec::new();
        for provider in &self.shared.parts.providers[skipped..] {
            tools.extend(provider.tools().await);
        }
        tools.retain(|tool| state.rules.is_visible(&Subject::other(&tool.name, &tool.caps)));
        tools
    }

    /// The provider that has this name, or the reason why its tool cannot be called now.
    pub(super) async fn find_provided(
        &self,
        name: &str,
    ) -> Option<Result<(Arc<dyn Provider>, Subject), String>> {
        for provider in &self.shared.parts.providers {
            match provider.find(name).await {
                Lookup::Absent => {}
                Lookup::Found(tool) => {
                    return Some(Ok((provider.clone(), Subject::other(&tool.name, &tool.caps))));
                }
                Lookup::Unavailable(reason) => return Some(Err(reason)),
            }
        }
        None
    }
}
