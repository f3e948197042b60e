//! Finds what is unsafe or useless in a configuration, once it is known where things are.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::text::{nearest, shell_quote};

use super::outside::{Exposure, Launch};
use super::places::Places;
use crate::base::{Error, bridged, exposed, names};
use crate::config::{Config, DEFAULT_TYPED};
use crate::policy::NamePattern;
use crate::runtime::hooks::ConfiguredHook;

/// Refuses a hook that the agent could rewrite, and warns of other files that it could.
pub(super) fn check_files(
    config: &Config,
    hooks: &[ConfiguredHook],
    exposure: &Exposure,
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    let mut warn = |files: Vec<PathBuf>, whose: &str| {
        for file in files.iter().filter(|file| exposure.includes(file)) {
            let warning = format!(
                "{} lies in a root, where the agent can change it{whose}; move it outside",
                shell_quote(file)
            );
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    };
    // The supervisor protects these.
    if !(config.sandbox.enabled && config.sandbox.supervised) {
        warn(config.sources.iter().chain(&config.audit_log).cloned().collect(), "");
    }
    for (name, server) in config.servers.iter().filter(|(_, server)| server.url.is_none()) {
        let mut launch = exposure.for_server(server);
        if let Some(path) = server.env.get("PATH").filter(|path| !path.contains("${")) {
            launch.environment.insert("PATH".into(), path.into());
        }
        let mut files = command_files(&server.command, &launch);
        files.extend(files.iter().filter_map(|file| interpreter(file)).collect::<Vec<_>>());
        let values = server.env.values().flat_map(std::env::split_paths);
        files.extend(values.filter(|path| path.is_absolute()));
        files.extend(server.env_file.iter().map(|(file, _)| file.clone()).chain([launch.dir]));
        warn(files, &format!(", and the server '{name}', which runs outside the sandbox, uses it"));
    }
    for hook in hooks {
        let files = command_files(&hook.command, &hook.launch);
        if let Some(file) = files.iter().find(|file| exposure.includes(file)) {
            return Err(Error::invalid(format!(
                "the hook {} lies in a writable root, and hooks run outside the sandbox; move it outside the roots",
                shell_quote(file)
            )));
        }
        let named = words(&hook.command[1..]).filter(|word| word.starts_with('/'));
        let used = files.iter().filter_map(|file| interpreter(file)).chain(named.map(Into::into));
        warn(used.collect(), ", and a hook, which runs outside the sandbox, uses it");
    }
    Ok(())
}

/// A command's program, and the files that its arguments name, such as a script, even inside `sh -c`.
fn command_files(command: &[String], launch: &Launch) -> Vec<PathBuf> {
    let Some((program, args)) = command.split_first() else { return Vec::new() };
    let files = words(args).map(|word| launch.dir.join(word)).filter(|file| file.is_file());
    launch.find(program).into_iter().chain(files).collect()
}

fn words(args: &[String]) -> impl Iterator<Item = &str> {
    let is_break = |c: char| c.is_whitespace() || "'\";|&()=:".contains(c);
    args.iter().flat_map(move |arg| arg.split(is_break).chain([arg.as_str()]))
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut head = Vec::new();
    let file = Some(script).filter(|script| script.is_file()).and_then(|it| File::open(it).ok())?;
    file.take(256).read_to_end(&mut head).ok()?;
    let line = head.strip_prefix(b"#!")?.trim_ascii_start();
    Some(OsStr::from_bytes(line.split(u8::is_ascii_whitespace).next()?).into())
}

/// Whether `name` can hardly be anything but a slip of the hand for `tool`.
///
/// Real programs differ from our tools at an end or in a digit (`yum`, `rsync`, `b3sum`), and people
/// deny them whether or not they are installed.
fn is_misspelling(name: &str, tool: &str) -> bool {
    let (name, tool) = (name.as_bytes(), tool.as_bytes());
    let start = name.iter().zip(tool).take_while(|(a, b)| a == b).count();
    let (name_rest, tool_rest) = (&name[start..], &tool[start..]);
    let end =
        name_rest.iter().rev().zip(tool_rest.iter().rev()).take_while(|(a, b)| a == b).count();
    let is_inside_long_name = start > 0 && end > 0 && tool.len() >= 5;
    match (&name_rest[..name_rest.len() - end], &tool_rest[..tool_rest.len() - end]) {
        ([a, b], [c, d]) => (a, b) == (d, c) && tool.len() >= 4,
        ([extra], []) if start > 1 && *extra == name[start - 1] => true,
        ([letter], [] | [_]) | ([], [letter]) => is_inside_long_name && !letter.is_ascii_digit(),
        _ => false,
    }
}

/// Warns of a rule such as `tools = ["git"]` with `args = '^git push'`, which never matches.
pub(super) fn rules_that_repeat_the_name(config: &Config) -> impl Iterator<Item = String> {
    (1..).zip(&config.rules).filter_map(|(number, rule)| {
        let args = rule.args.as_deref()?;
        let args = args.strip_prefix('^').or(args.strip_prefix(r"\b")).unwrap_or(args);
        let is_start = |tool: &&String| {
            args.strip_prefix(*tool).is_some_and(|rest| rest.starts_with(' ') || rest.starts_with(r"\s"))
        };
        let tool = rule.tools.iter().find(is_start)?;
        Some(format!("rule {number} has `args` that start with '{tool}', but the arguments do not include the tool's name"))
    })
}

/// A name in the configuration that matches no tool.
pub(crate) struct Unmatched {
    pub message: String,
    /// Whether it is close to a tool's name, and can be nothing else.
    pub is_misspelt: bool,
}

/// `provided` is the providers' tools, or `None` while they are not known.
pub(crate) fn unmatched_names(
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
        let name = names::strip(&config.prefix, name).unwrap_or(name);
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
        let meant = candidates.iter().copied().find(|tool| is_misspelling(name, tool));
        let near =
            meant.or_else(|| nearest(name, candidates.iter().copied()).filter(|_| name.len() > 3));
        let advice = near.map(|near| format!("; did you mean '{near}'?")).unwrap_or_default();
        let message = format!("{place} names '{name}', which matches no tool{advice}");
        Some(Unmatched { message, is_misspelt: meant.is_some() && !places.hosts.all })
    };
    uses.iter().filter_map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_a_program_that_is_not_installed() {
        let tools = crate::cli::builtin_tools().names();
        let is_slip = |name: &&str| tools.iter().any(|tool| is_misspelling(name, tool));
        let slips = "chmdo gerp chmd chmodd rmm shread trucate xrags";
        assert!(slips.split(' ').all(|name| is_slip(&name)));
        let programs = "yum dnf apk apt rpm brew npm gem pip sudo su ssh scp rsync curl wget nc ftp \
            pkill pgrep zgrep xkill b3sum sha3sum diff3 mount mkfs chsh chcon strip make mail ping \
            kind node deno helm halt tmux dash zsh mawk sftp 7zip bzip2 unrar rename";
        assert_eq!(programs.split_whitespace().find(is_slip), None);
    }
}
