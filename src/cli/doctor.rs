//! `agentbox doctor`: checks the configuration, the kernel and each bridged server.

use std::collections::BTreeSet;
use std::fmt::Display;

use agentbox_tool::Exit;
use agentbox_tool::text::shell_word;

use super::args::Options;
use super::entry::Agentbox;
use crate::base::Error;
use crate::config::{Config, Sandbox};
use crate::runtime::{NO_SOCKETS, RecordingLimit, Request, State, UNSUPERVISED, holds_a_home};

#[derive(Default)]
struct Findings {
    text: String,
    has_problem: bool,
}

impl Findings {
    fn ok(&mut self, finding: impl Display) {
        self.text += &format!("ok       {finding}\n");
    }

    fn problem(&mut self, finding: impl Display) {
        self.text += &format!("problem  {finding}\n");
        self.has_problem = true;
    }
}

pub(super) async fn main(agentbox: Agentbox, options: Options) -> Result<Exit, Error> {
    let mut report = Findings::default();
    if let Err(error) = examine(agentbox, &options, &mut report).await {
        report.problem(error);
    }
    super::print(&report.text)?;
    Ok(if report.has_problem { Exit::FAILURE } else { Exit::SUCCESS })
}

async fn examine(
    agentbox: Agentbox,
    options: &Options,
    report: &mut Findings,
) -> Result<(), Error> {
    let config = options.load()?;
    let sources: Vec<_> = config.sources.iter().map(shell_word).collect();
    report.ok(format_args!(
        "configuration: {}",
        if sources.is_empty() { "the defaults".into() } else { sources.join(", ") }
    ));
    let runtime = agentbox.runtime(config.clone()).build().await?;
    let state = runtime.state();
    check_places(&state, report);
    list_grants(&state, report);
    list_limits(&config, report);
    check_kernel(agentbox, &config, report).await?;
    for (name, health) in runtime.server_health().await {
        match health {
            Ok(tools) => report.ok(format_args!("server {name}: {tools} tools")),
            Err(why) => report.problem(format_args!("server {name}: {why}")),
        }
    }
    state
        .warnings
        .iter()
        .chain(&runtime.unmatched_names().await)
        .for_each(|warning| report.problem(warning));
    runtime.close().await;
    Ok(())
}

fn check_places(state: &State, report: &mut Findings) {
    let places = &state.places;
    if places.roots.is_empty() {
        report.problem(
            "there is no root, since this folder is or holds a home directory; add one with --root DIR",
        );
    } else {
        report.ok(format_args!("roots: {}", places.roots_text()));
    }
    match (&state.recording.limit, &state.recording.folder) {
        (Some(limit @ RecordingLimit::Temporary(_)), _) => {
            report.problem(format_args!("undo: {limit}"))
        }
        (Some(limit), _) => report.ok(format_args!("undo: {limit}")),
        (None, folder) => folder
            .iter()
            .for_each(|it| report.ok(format_args!("undo: recorded in {}", shell_word(it)))),
    }
    if let Some(walls) = places.walls.as_ref().filter(|walls| walls.is_supervised) {
        report.ok(format_args!("protected: {}", protected(&state.config.sandbox)));
        let network = state.describe_reach().filter(|_| !walls.network);
        report.ok(format_args!("network: {}", network.as_deref().unwrap_or("all of it")));
        if walls.programs && !walls.has_sockets {
            report.problem(format_args!("programs cannot have Unix sockets, since {NO_SOCKETS}"));
        }
    }
    for root in places.roots.iter().filter(|root| holds_a_home(root)) {
        report.problem(format_args!(
            "the root {} holds a home directory, and the keys in it; give a project's folder",
            shell_word(root)
        ));
    }
    if let Some(own) = std::env::current_exe().ok().filter(|own| state.exposure.includes(own)) {
        report.problem(format_args!(
            "{} lies in a root, where the agent can replace it; install it outside",
            shell_word(own)
        ));
    }
    for (name, file) in &places.hosts.named {
        match places.unreadable_installation(file.as_ref()).map(shell_word) {
            None => report.ok(format_args!("host program {name}: {}", shell_word(file))),
            Some(folder) => report.problem(format_args!(
                "host program {name}: its other files may be out of reach; add --read {folder}"
            )),
        }
    }
    let servers = state.config.servers.values().filter(|server| server.url.is_none());
    let launches = servers.map(|server| state.exposure.for_server(server));
    let launches = launches.chain(state.hooks.iter().map(|hook| hook.launch.clone()));
    let searched: BTreeSet<_> =
        launches.flat_map(|launch| launch.search_dirs().collect::<Vec<_>>()).collect();
    let programs =
        searched.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    for link in programs.filter(|file| file.is_symlink() && state.exposure.includes(file)) {
        report.problem(format_args!(
            "{} leads into a root, and a hook or a server, which runs outside the sandbox, can find it on PATH",
            shell_word(link)
        ));
    }
    for hook in &state.hooks {
        let program = &hook.command[0];
        if !hook.launch.find(program).is_some_and(|file| agentbox_tool::start::is_executable(&file))
        {
            report.problem(format_args!(
                "the hook {} is not an executable file, so every call will fail",
                shell_word(program)
            ));
        }
    }
}

fn protected(sandbox: &Sandbox) -> String {
    let mut text = "git's hooks and settings, and editors' and agents' project files".to_owned();
    for (lead, globs) in [("also", &sandbox.protect), ("but not", &sandbox.unprotect)] {
        if !globs.is_empty() {
            text += &format!("; {lead} {}", globs.join(", "));
        }
    }
    text
}

fn list_limits(config: &Config, report: &mut Findings) {
    let usual = config.default_timeout_seconds;
    report.ok(match config.longer_timeout() {
        Some(longest) => format!("time: {usual} s a call, and up to {longest} s if it asks"),
        None => format!("time: {usual} s a call"),
    });
    report.ok(match config.max_jobs {
        0 => "jobs: none; --dev or --max-jobs N allows them".to_owned(),
        most => format!("jobs: up to {most} at once"),
    });
}

fn list_grants(state: &State, report: &mut Findings) {
    let (sandbox, found) = (&state.config.sandbox, &state.places.discovery);
    for (verb, paths) in [("read", &sandbox.read), ("write", &sandbox.write)] {
        for real in paths.iter().filter_map(|path| path.canonicalize().ok()) {
            report.ok(format_args!("{verb} {}: --{verb} names it", shell_word(real)));
        }
    }
    for grant in &found.grants {
        let verb = if grant.is_writable() { "write" } else { "read" };
        report.ok(format_args!("{verb} {}: {}", shell_word(&grant.path), grant.reason));
    }
    for path in &found.withheld {
        report.ok(format_args!("withheld {}: it can hold a secret", shell_word(path)));
    }
    found.notes.iter().for_each(|note| report.ok(format_args!("settings: {note}")));
    found.shortfalls.iter().for_each(|shortfall| report.problem(shortfall));
}

/// Makes a real call that needs the walls and the supervisor, under no rules, hooks or audit.
async fn check_kernel(
    agentbox: Agentbox,
    config: &Config,
    report: &mut Findings,
) -> Result<(), Error> {
    if !config.sandbox.enabled {
        report.ok("sandbox: off, as asked");
        return Ok(());
    }
    let runtime = agentbox
        .runtime(Config {
            sandbox: config.sandbox.clone(),
            undo: config.undo.clone(),
            ..Config::default()
        })
        .build()
        .await?;
    let abi = runtime.state().places.walls.as_ref().map_or(0, |walls| walls.abi);
    let outcome = runtime
        .execute(Request::new("chmod").args(["700", "."]).dir(runtime.temporary_dir()))
        .await;
    match outcome.exit_code {
        0 if !config.sandbox.supervised => report.ok(format_args!("sandbox: Landlock ABI {abi}, unsupervised, as asked. {UNSUPERVISED}")),
        0 => report.ok(format_args!("sandbox: Landlock ABI {abi} and seccomp")),
        _ if agentbox_tool::installed().get("chmod").is_none() => report.ok(format_args!("sandbox: Landlock ABI {abi}")),
        _ => report.problem(format_args!(
            "sandbox: a call cannot change a file's mode ({}); --unsupervised does without the supervisor",
            outcome.stderr.trim_end()
        )),
    }
    Ok(())
}
