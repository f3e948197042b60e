//! Takes servers from the `mcpServers` JSON that other MCP clients keep.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Config, ServerEntry, file};
use crate::Error;

/// Clients keep keys of their own here, so unknown ones are passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    cwd: Option<PathBuf>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: BTreeMap<String, String>,
    disabled: bool,
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers", alias = "servers")]
    servers: BTreeMap<String, Entry>,
}

impl Config {
    /// Adds the servers of such a file. An entry that is agentbox itself, or disabled, is skipped.
    pub fn add_mcp_config(&mut self, file: impl AsRef<Path>) -> Result<(), Error> {
        let file = file.as_ref();
        let failure = |message: String| Error::new(format!("{}: {message}", file.display()));
        let parsed: File = serde_json::from_str(&file::read_text(file)?)
            .map_err(|error| failure(without_values(&error)))?;
        for (given, entry) in
            parsed.servers.into_iter().filter(|(_, entry)| !entry.disabled && !entry.is_agentbox())
        {
            let is_other =
                entry.transport.as_deref().is_some_and(|kind| ["sse", "ws"].contains(&kind));
            if is_other || (entry.command.is_none() && entry.url.is_none()) {
                tracing::warn!(
                    "{}: '{given}' is skipped: only a stdio `command` or a streamable HTTP `url` is bridged",
                    file.display()
                );
                continue;
            }
            let name =
                given.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "_");
            if self.servers.insert(name.clone(), entry.into_server()).is_some() {
                return Err(failure(format!("there is already a server named '{name}'")));
            }
        }
        self.sources.extend(std::path::absolute(file));
        self.validate().map_err(|error| failure(error.to_string()))
    }
}

/// Such files hold tokens, and serde quotes a string that is in the wrong place.
fn without_values(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match (message.find('"'), message.rfind('"')) {
        (Some(first), Some(last)) if first < last => {
            format!("{}{}", message[..first].trim_end(), &message[last + 1..])
        }
        _ if error.is_syntax() => format!("{message}; it must be plain JSON, with no comments"),
        _ => message,
    }
}

impl Entry {
    fn is_agentbox(&self) -> bool {
        let own = std::env::current_exe().ok();
        self.command.as_deref().map(Path::new).is_some_and(|program| {
            program.ends_with("agentbox") || (own.is_some() && program.canonicalize().ok() == own)
        })
    }

    fn into_server(self) -> ServerEntry {
        if let (Some(url), None) = (&self.url, &self.command) {
            return ServerEntry { headers: self.headers, ..ServerEntry::http(url) };
        }
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let env = self.env.into_iter().map(|(name, value)| (name, text(value))).collect();
        let command =
            self.command.map(|program| [vec![program], self.args].concat()).unwrap_or_default();
        ServerEntry { env, dir: self.cwd, ..ServerEntry::stdio(command) }
    }
}
