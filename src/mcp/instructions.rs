//! What the server tells an agent before its first call. Codex shows only the first line up front.

use super::declarations::{LIST_TOOLS, RUN_TOOL};
use crate::runtime::{Runtime, UNSUPERVISED};

pub(super) fn text(runtime: &Runtime) -> String {
    let state = runtime.state();
    let (config, places) = (&state.config, &state.places);
    let wire = |name| config.spelling().on_wire(name);
    let (list, run) = (wire(LIST_TOOLS), wire(RUN_TOOL));
    let typed = runtime.own_typed_tools(&state);
    let is_typed = |name: &&str| typed.iter().any(|typed| typed.name == *name);
    let has_shell = is_typed(&"shell");
    let shell = if has_shell { wire("shell") } else { format!("{run} with sh -c") };
    let for_files = ["read_file", "write_file", "edit"].into_iter().filter(is_typed);
    let for_files: String = for_files.map(|name| format!(", {}", wire(name))).collect();
    let mut lines = vec![
        format!(
            "Use these tools for every command and file in this project, in place of any other shell or file tool: \
             {shell} (bash, with grep, rg, sed, find, jq and more){for_files}."
        ),
        format!(
            "{run} runs one command with no shell, and {list} names the commands. Each call starts afresh{}.",
            if has_shell { ", unless it gives a `session`" } else { "" }
        ),
    ];
    let access = if config.sandbox.read_only { "read but not changed" } else { "read and written" };
    lines.push(match (places.roots.is_empty(), places.walls.is_some()) {
        (true, _) => "There is no root, since agentbox was started in or above a home directory. To work on a project, ask the \
                      user to start it with `--root DIR`."
            .to_owned(),
        (false, true) => format!("Roots, which can be {access}: {}. Calls start in the first. Other files are out of reach.", places.roots_text()),
        (false, false) => format!("Roots: {}. Calls start in the first. There is no sandbox.", places.roots_text()),
    });
    if !places.further.is_empty() {
        let further: Vec<_> = places.further.iter().map(agentbox_tool::text::shell_word).collect();
        lines.push(format!("Calls can also write {}.", further.join(", ")));
    }
    if !places.roots.is_empty() && !config.sandbox.read_only {
        let can_undo = "Every change to a root is recorded: `changes` lists them, `changes ID` shows a diff, and `undo ID` puts it back.";
        lines.extend(state.recording.is_on().then(|| can_undo.to_owned()));
        lines.extend(state.recording.limit.iter().map(|limit| format!("Note: {limit}.")));
    }
    if places.walls.as_ref().is_some_and(|walls| !walls.is_supervised) {
        lines.push(format!("The sandbox is unsupervised. {UNSUPERVISED}"));
    }
    lines.push(format!(
        "The temporary folder is {} ($TMPDIR); use it in place of /tmp.",
        runtime.temporary_dir().display()
    ));
    let named: Vec<_> = places.hosts.named.iter().map(|(name, _)| name.as_str()).collect();
    lines.push(match (places.hosts.all, named.is_empty()) {
        (true, _) => "Host programs: any, those on PATH and those that you build.".to_owned(),
        (false, false) => format!("Host programs: {}, and no others.", named.join(", ")),
        (false, true) => "Host programs such as git and python are off; the user can allow one with `--host NAME`, or all with `--dev`.".to_owned(),
    });
    lines.extend(places.discovery.shortfalls.iter().map(|it| format!("For the user: {it}.")));
    lines.extend(state.describe_reach());
    lines.push(format!(
        "A call is stopped after {} s, with all that it started. Output past {} bytes is cut in the middle, and kept whole in a file that the cut names.",
        config.default_timeout_seconds, config.max_output_bytes
    ));
    if let Some(longest) = config.longer_timeout() {
        lines.push(format!("`timeout_seconds` can give a call up to {longest} s."));
    }
    if config.max_jobs > 0 {
        lines.push(
            "For a server or anything long, give `background`. The call is then a job, with no time limit, as is \
             whatever a call leaves running. Use `job list`, `job output N`, `job wait N [--for REGEX]` in place of \
             sleeping, `job input N TEXT` with `tty`, and `job stop N`."
                .to_owned(),
        );
    }
    lines.push(config.origin());
    if !config.servers.is_empty() {
        let servers: Vec<_> = config.servers.keys().map(String::as_str).collect();
        lines.push(format!(
            "The tools of other MCP servers ({}) are commands named SERVER__TOOL, in {list}'s group mcp. Each has --help; \
             pipe large results through jq or head.",
            servers.join(", ")
        ));
    }
    lines.join("\n")
}
