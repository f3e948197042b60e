//! Finds what is unsafe or useless in a configuration, once it is known where things are.

use std::path::{Path, PathBuf};

use agentbox_tool::text::{nearest, shell_quote};

use super::places::Places;
use super::rules::NamePattern;
use crate::config::DEFAULT_TYPED;
use crate::names::{bridged, exposed};
use crate::{Config, Error};

/// Refuses a hook that the agent could rewrite, and warns of other files that it could.
pub(super) fn check_files(
    config: &Config,
    places: &Places,
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    if config.sandbox.read_only {
        return Ok(());
    }
    for file in
        config.sources.iter().chain(&config.audit_log).filter(|file| places.is_in_root(file))
    {
        warnings.push(format!(
            "{} lies in a root, where the agent can change it; move it outside",
            shell_quote(file)
        ));
    }
    let exposed_file = |command: &[String], dir: &Option<PathBuf>| {
        command_files(command, dir.as_deref()).into_iter().find(|file| places.is_in_root(file))
    };
    for (name, server) in &config.servers {
        if let Some(file) = exposed_file(&server.command, &server.dir) {
            let risk =
                "lies in a root, where the agent can change it, and runs outside the sandbox";
            warnings.push(format!(
                "{} of the server '{name}' {risk}; move it outside",
                shell_quote(file)
            ));
        }
    }
    match config.hooks.iter().find_map(|hook| exposed_file(&hook.command, &hook.dir)) {
        Some(file) => Err(Error::new(format!(
            "the hook {} lies in a writable root, and hooks run outside the sandbox; move it outside the roots",
            shell_quote(file)
        ))),
        None => Ok(()),
    }
}

/// A command's program, and the files that its arguments name, such as a script, even inside `sh -c`.
fn command_files(command: &[String], dir: Option<&Path>) -> Vec<PathBuf> {
    let Some((program, args)) = command.split_first() else { return Vec::new() };
    let dir = dir.map(Path::to_owned).or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = || {
        std::env::split_paths(&path)
            .map(|it| dir.join(it).join(program))
            .find(|file| file.is_file())
    };
    let program = if program.contains('/') { Some(dir.join(program)) } else { on_path() };
    let is_break = |c: char| c.is_whitespace() || "'\";|&()=".contains(c);
    let words = args.iter().flat_map(|arg| arg.split(is_break).chain([arg.as_str()]));
    program
        .into_iter()
        .chain(words.map(|word| dir.join(word)).filter(|file| file.is_file()))
        .collect()
}

/// Programs that are often denied whether or not they are installed, and resemble a tool's name.
const NOT_MISSPELLINGS: [&str; 12] =
    ["ash", "csh", "dash", "dig", "ksh", "mawk", "pip", "rcp", "rsh", "scp", "ssh", "zsh"];

/// A name in the configuration that matches no tool.
pub(super) struct Unmatched {
    pub message: String,
    /// Whether it is close to a tool's name, and can be nothing else.
    pub is_misspelt: bool,
}

/// `provided` is the providers' tools, or `None` while they are not known.
pub(super) fn unmatched_names(
    config: &Config,
    places: &Places,
    typed: &[&str],
    provided: Option<&[String]>,
) -> Vec<Unmatched> {
    let typed_names = config
        .typed
        .iter()
        .filter(|name| !DEFAULT_TYPED.contains(&name.as_str()) && *name != "none");
    let mut uses: Vec<(&str, &String)> = typed_names.map(|name| ("typed", name)).collect();
    uses.extend(config.allow_tools.iter().map(|name| ("allow_tools", name)));
    uses.extend(config.deny_tools.iter().map(|name| ("deny_tools", name)));
    uses.extend(config.always_deny.iter().map(|name| ("--deny", name)));
    uses.extend(config.tool_timeouts.keys().map(|name| ("tool_timeouts", name)));
    uses.extend(config.rules.iter().flat_map(|rule| &rule.tools).map(|name| ("a rule", name)));
    if uses.is_empty() {
        return Vec::new();
    }
    let hosts = places.host_names();
    let mut offered = typed.to_vec();
    offered.extend(provided.into_iter().flatten().map(String::as_str));
    let known = [
        offered.clone(),
        agentbox_tool::installed().names(),
        hosts.iter().map(String::as_str).collect(),
    ]
    .concat();
    let may_be_bridged = |name: &str| {
        let name = crate::names::strip(&config.prefix, name).unwrap_or(name);
        let stem = exposed(name.split(['*', '?', '[']).next().unwrap_or(name));
        let starts = config.servers.keys().map(|server| exposed(&bridged(server, "")));
        provided.is_none()
            && starts.into_iter().any(|start| {
                stem.starts_with(&start) || (stem.len() < name.len() && start.starts_with(&stem))
            })
    };
    let check = |&(place, name): &(&str, &String)| {
        let candidates = if place == "typed" { &offered } else { &known };
        let pattern = NamePattern::new(name, config);
        let is_dormant = place != "typed"
            && Path::new(name).file_name() == Some(name.as_ref())
            && places.find_on_path(name).is_some();
        if candidates.iter().any(|candidate| pattern.matches(candidate))
            || may_be_bridged(name)
            || is_dormant
        {
            return None;
        }
        let may_be_misspelt = name.len() > 2 && !NOT_MISSPELLINGS.contains(&name.as_str());
        let near = nearest(name, candidates.iter().copied()).filter(|_| may_be_misspelt);
        let advice = near.map(|near| format!("; did you mean '{near}'?")).unwrap_or_default();
        let message = format!("{place} names '{name}', which matches no tool{advice}");
        Some(Unmatched { message, is_misspelt: near.is_some() && !places.hosts.all })
    };
    uses.iter().filter_map(check).collect()
}
