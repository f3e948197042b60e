//! Takes servers from the JSON files that Claude, Cursor, Gemini CLI and VS Code keep.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::client_entry::{self, Workspace, strings};
use super::{Config, file, validate};
use crate::base::{Error, exposed};

/// Where the clients keep their servers. A later one wins a name.
const LISTS: [&str; 3] = ["/mcp/servers", "/servers", "/mcpServers"];

impl Config {
    /// Adds the servers of such a file. An entry that is agentbox itself, or disabled, is skipped.
    /// One that cannot be used is skipped with a warning.
    pub fn add_mcp_config(&mut self, file: impl AsRef<Path>) -> Result<(), Error> {
        let shown = file.as_ref().display();
        let file = std::path::absolute(&file).map_err(|error| Error::io(&shown, &error))?;
        let json: Value =
            jsonc_parser::parse_to_serde_value(&file::read_text(&file)?, &Default::default())
                .map_err(|error| Error::invalid(format!("{shown}: {error}")))?;
        let workspace = Workspace(self.workspace_of(&file));
        let project = project(&json, &workspace.0);
        let lists = LISTS.iter().filter_map(|list| json.pointer(list));
        let lists: Vec<_> =
            lists.chain(project.get("mcpServers")).filter_map(Value::as_object).collect();
        if lists.is_empty() && json.get("projects").is_none() {
            return Err(Error::invalid(format!(
                "{shown}: it has no object `mcpServers` or `servers`"
            )));
        }
        let entries: Map<_, _> = lists.into_iter().flat_map(Map::clone).collect();
        for (given, entry) in entries {
            if is_switched_on(&given, &json, project)
                && let Err(why) = self.add_entry(&given, entry, &json, &workspace)
            {
                self.skipped.push(format!("{shown}: '{given}' is skipped: {why}"));
            }
        }
        self.sources.push(file);
        Ok(())
    }

    fn add_entry(
        &mut self,
        given: &str,
        entry: Value,
        file: &Value,
        workspace: &Workspace,
    ) -> Result<(), String> {
        let Some(mut server) = client_entry::read(entry, workspace)? else { return Ok(()) };
        // Gemini CLI can also exclude a server's tool among its own, by a bare or a qualified name.
        for name in strings(&file["tools"]["exclude"]).chain(strings(&file["excludeTools"])) {
            let prefixes = [format!("{given}__"), format!("mcp_{given}_")];
            let bare = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
            server.tools.excluded.push(bare.unwrap_or(name).to_owned());
        }
        let name = given.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "_");
        validate::check_server(&name, &server).map_err(|problem| problem.message)?;
        if let Some(taken) = self.servers.keys().find(|other| exposed(other) == exposed(&name)) {
            return Err(format!("there is already a server named '{taken}'"));
        }
        self.servers.insert(name, server);
        Ok(())
    }

    /// The project that an editor's file lies in, or else the one that agentbox works on.
    fn workspace_of(&self, file: &Path) -> PathBuf {
        let is_editors =
            |folder: &&Path| folder.ends_with(".vscode") || folder.ends_with(".cursor");
        let own = file.parent().filter(is_editors).and_then(Path::parent);
        let own = own.filter(|project| std::env::home_dir().is_none_or(|home| home != *project));
        let workspace = own.or(self.sandbox.roots.first().map(PathBuf::as_path));
        let workspace = workspace.unwrap_or(Path::new("."));
        workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned())
    }
}

/// What Claude Code keeps for this folder, or for the repository that it is in.
fn project<'a>(file: &'a Value, workspace: &Path) -> &'a Value {
    let repository = workspace.ancestors().find(|folder| folder.join(".git").exists());
    let mut folders = [workspace].into_iter().chain(repository);
    folders.find_map(|folder| file["projects"].get(folder.to_str()?)).unwrap_or(&Value::Null)
}

fn is_switched_on(name: &str, file: &Value, project: &Value) -> bool {
    let holds = |list: &Value| strings(list).any(|listed| listed == name);
    let allowed = &file["mcp"]["allowed"];
    !holds(&project["disabledMcpServers"])
        && !holds(&file["mcp"]["excluded"])
        && (strings(allowed).next().is_none() || holds(allowed))
}
