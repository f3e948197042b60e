//! What the server tells an agent before its first call. Some clients show only the first 250 characters.

use super::declarations::{LIST_TOOLS, RUN_TOOL};
use crate::runtime::{Runtime, UNSUPERVISED};

pub(super) fn text(runtime: &Runtime) -> String {
    let state = runtime.state();
    let (config, places) = (&state.config, &state.places);
    let wire = |name| config.spelling().on_wire(name);
    let (list, run) = (wire(LIST_TOOLS), wire(RUN_TOOL));
    let script = match runtime.own_typed_tools(&state).iter().any(|typed| typed.name == "shell") {
        true => format!("{} runs a bash script", wire("shell")),
        false => "sh -c runs a bash script".to_owned(),
    };
    let mut lines = vec![format!(
        "Unix commands on the real project: grep, rg, sed, awk, find, jq, coreutils and more. {run} runs one, {script}, \
         and {list} names them. Each call starts afresh: only files last."
    )];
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
    if let Some(longest) =
        config.max_timeout_seconds.filter(|&it| it > config.default_timeout_seconds)
    {
        lines.push(format!("`timeout_seconds` can give a call up to {longest} s."));
    }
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
