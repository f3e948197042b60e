//! A command's name, resolved once to what the lists and rules need to know of it.

use std::ffi::OsString;

use agentbox_tool::{Cap, Tool};

/// A tool or a program as the lists and rules see it.
#[derive(Clone)]
pub(crate) struct Subject {
    /// Its own name, then the others that it goes by.
    pub names: Vec<String>,
    /// The most that it can do.
    pub caps: Vec<Cap>,
    /// The built-in tool that has the name.
    pub tool: Option<Tool>,
}

impl Subject {
    pub fn builtin(tool: &Tool) -> Self {
        // `shell` is the typed form of `sh`, and the name that its users see.
        let typed = (tool.name == "sh").then_some("shell");
        let names = tool.names().chain(typed).map(String::from).collect();
        Self { names, caps: tool.caps.into(), tool: Some(*tool) }
    }

    /// A provided tool, or a host program.
    pub fn other(name: &str, caps: &[Cap]) -> Self {
        Self { names: vec![name.to_owned()], caps: caps.into(), tool: None }
    }

    /// A built-in tool, or else a host program, which is judged as its built-in namesake would be.
    pub fn named(name: &str) -> Self {
        let host = || Self::other(name, &[Cap::SpawnsProcesses]);
        agentbox_tool::installed().get(name).map_or_else(host, Self::builtin)
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// What it can do with these arguments, when it is called by this name.
    pub fn caps_for(&self, called: &str, args: &[OsString]) -> Vec<Cap> {
        self.tool.map_or_else(|| self.caps.clone(), |tool| tool.caps_of(called, args))
    }
}
