//! The set of tools that a program offers.

use std::sync::OnceLock;

use crate::Tool;

/// Tools by name. A later tool takes a name over from an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    tools: Vec<Tool>,
}

impl Registry {
    /// A registry with no tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool.
    #[must_use]
    pub fn with(self, tool: Tool) -> Self {
        self.with_pack(&[tool])
    }

    /// Adds several tools.
    #[must_use]
    pub fn with_pack(mut self, tools: &[Tool]) -> Self {
        self.tools.extend_from_slice(tools);
        self
    }

    /// The tool that has this name or alias.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().rev().find(|tool| tool.name == name || tool.aliases.contains(&name))
    }

    pub(crate) fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// Every name and alias, in byte order.
    pub fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.tools.iter().flat_map(Tool::names).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

static INSTALLED: OnceLock<Registry> = OnceLock::new();

/// Makes `registry` the one that this process and its forks look commands up in.
/// The first call wins.
pub fn install(registry: Registry) -> &'static Registry {
    INSTALLED.get_or_init(|| registry)
}

/// The registry given to [`install`], or an empty one.
pub fn installed() -> &'static Registry {
    static EMPTY: Registry = Registry { tools: Vec::new() };
    INSTALLED.get().unwrap_or(&EMPTY)
}
