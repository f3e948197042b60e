//! One server, as another MCP client's file describes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::{ServerEntry, ToolFilter, env_file, file};

/// Clients keep keys of their own here, so unknown ones are passed over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientEntry {
    #[serde(rename = "type")]
    transport: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<BTreeMap<String, Value>>,
    env_file: Option<String>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(alias = "serverUrl")]
    http_url: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    disabled: bool,
    enabled: Option<bool>,
    include_tools: Option<Vec<String>>,
    exclude_tools: Vec<String>,
    disabled_tools: Vec<String>,
}

/// The folder that the client would have been started in.
pub(super) struct Workspace(pub PathBuf);

/// The strings of a JSON array.
pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The server, or `None` for an entry that is not meant to be bridged.
pub(super) fn read(entry: Value, workspace: &Workspace) -> Result<Option<ServerEntry>, String> {
    // Such files hold tokens, and serde would quote a string that is in the wrong place.
    let entry: ClientEntry = serde_path_to_error::deserialize(entry)
        .map_err(|error| format!("`{}` has the wrong type", error.path()))?;
    if entry.disabled || entry.enabled == Some(false) || entry.is_agentbox() {
        return Ok(None);
    }
    let unsupported = || "only a stdio `command` or a streamable HTTP `url` is bridged".to_owned();
    if entry.transport.as_deref().is_some_and(|kind| ["sse", "ws"].contains(&kind)) {
        return Err(unsupported());
    }
    let mut server = match (&entry.command, entry.http_url.as_ref().or(entry.url.as_ref())) {
        (Some(program), _) => entry.stdio(program, workspace)?,
        (None, Some(url)) => {
            let headers = entry.headers.iter().flatten();
            let headers = headers.map(|(name, value)| (name.clone(), workspace.expand(value)));
            ServerEntry { headers: headers.collect(), ..ServerEntry::http(workspace.expand(url)) }
        }
        (None, None) => return Err(unsupported()),
    };
    let excluded = [entry.exclude_tools, entry.disabled_tools].concat();
    server.tools = ToolFilter { included: entry.include_tools, excluded };
    Ok(Some(server))
}

impl ClientEntry {
    fn is_agentbox(&self) -> bool {
        let own = std::env::current_exe().ok();
        self.command.as_deref().map(Path::new).is_some_and(|program| {
            program.ends_with("agentbox") || (own.is_some() && program.canonicalize().ok() == own)
        })
    }

    fn stdio(&self, program: &str, workspace: &Workspace) -> Result<ServerEntry, String> {
        let text = |value: &Value| {
            value.as_str().map_or_else(|| value.to_string(), |text| workspace.expand(text))
        };
        let mut server = ServerEntry::stdio([workspace.expand(program)]);
        server.command.extend(self.args.iter().flatten().map(text));
        let env = self.env.iter().flatten().filter(|(_, value)| !value.is_null());
        server.env = env.map(|(name, value)| (name.clone(), text(value))).collect();
        server.dir = self.cwd.as_deref().map(|dir| workspace.path(dir));
        if server.dir.is_none() {
            // It will not start in the project, so what is plainly a path there is spelt out.
            for (at, word) in server.command.iter_mut().enumerate() {
                let is_path = matches!(word.split('/').next(), Some("." | ".."));
                if is_path || (at == 0 && word.contains('/')) {
                    *word = workspace.path(word).to_string_lossy().into_owned();
                }
            }
        }
        if let Some(path) = self.env_file.as_deref().map(|path| workspace.path(path)) {
            let text = file::read_text(&path).map_err(|error| error.to_string())?;
            let variables = env_file::parse(&text)
                .map_err(|line| format!("{}:{line}: it is not NAME=VALUE", path.display()))?;
            server.env_file = Some((path, variables));
        }
        Ok(server)
    }
}

impl Workspace {
    fn path(&self, text: &str) -> PathBuf {
        let mut path = PathBuf::from(self.expand(text));
        file::anchor_path(&mut path, &self.0);
        path.components().collect()
    }

    /// Puts in what editors define, and spells Gemini CLI's `$VAR` as `${VAR}`, which is expanded
    /// when the server starts. To other clients a `$` is a letter, so it stays one unless it starts
    /// a variable that is set, or one that is the whole value or bearer token.
    fn expand(&self, text: &str) -> String {
        if !text.contains('$') {
            return text.to_owned();
        }
        let pattern = Regex::new(r"\$\{([^}]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)").expect("it is valid");
        let shown = |path: &Path| path.to_string_lossy().into_owned();
        let replace = |found: &Captures<'_>| match (found.get(1), found.get(2)) {
            (Some(name), _) => match name.as_str() {
                "workspaceFolder" | "workspaceRoot" => shown(&self.0),
                "workspaceFolderBasename" => shown(self.0.file_name().unwrap_or_default().as_ref()),
                "userHome" => std::env::home_dir().map_or("${HOME}".into(), |home| shown(&home)),
                "pathSeparator" | "/" => "/".into(),
                _ => found[0].to_owned(),
            },
            (_, Some(name))
                if std::env::var_os(name.as_str()).is_some()
                    || [text, text.trim_start_matches("Bearer ")].contains(&&found[0]) =>
            {
                format!("${{{}}}", name.as_str())
            }
            _ => found[0].to_owned(),
        };
        pattern.replace_all(text, replace).into_owned()
    }
}
