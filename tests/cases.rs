//! Makes a test, named `FILE::CASE`, of each case in `tests/cases`.
//!
//! It runs on each surface, with no host program in reach.

#[allow(dead_code, reason = "some of it is for `cargo xtask cases`")]
#[path = "support/case/mod.rs"]
mod case;
#[allow(dead_code, unused_imports, reason = "most of it is for the other tests")]
mod support;

use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use libtest_mimic::{Arguments, Trial};
use serde_json::{Map, json};

use case::{Bytes, Case, Outcome, TIME_LIMIT};
use support::{BINARY, Client, Scratch};

fn main() -> ExitCode {
    case::set_umask();
    let surfaces: Arc<LazyLock<Surfaces>> = Arc::new(LazyLock::new(Surfaces::new));
    let (mut trials, mut scripts) = (Vec::new(), String::new());
    for file in case::files(Path::new(env!("CARGO_MANIFEST_DIR"))) {
        for (name, case) in case::load(&file) {
            let name = format!("{}::{name}", file.file_stem().unwrap().display());
            let surfaces = surfaces.clone();
            scripts += &format!("{}\n", case.argv().join(" "));
            trials.push(Trial::test(name, move || Ok(surfaces.check(&case)?)));
        }
    }
    trials.push(Trial::test("every_tool_is_named_in_a_case", move || {
        let words: HashSet<_> = scripts.split(|c: char| " \n;|&()`'\"".contains(c)).collect();
        let names = Scratch::new().run(&["--list"]).ok();
        let missing: Vec<_> = names.lines().filter(|name| !words.contains(name)).collect();
        if missing.is_empty() { Ok(()) } else { Err(format!("no case has {missing:?}").into()) }
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// What all the cases share.
struct Surfaces {
    server: Mutex<Option<Client>>,
    /// A folder with a link for every tool, to be the whole `PATH`.
    links: String,
    scratch: Scratch,
}

impl Surfaces {
    fn new() -> Self {
        let scratch = Scratch::new();
        let links = scratch.path("bin").display().to_string();
        scratch.run(&["--install", &links]).ok();
        scratch.run(&["--install", &links, "sh", "bash"]).ok();
        Self { server: Mutex::default(), links, scratch }
    }

    fn check(&self, case: &Case) -> Result<(), String> {
        let argv = case.argv();
        let run = |program: &str, args: &[String]| {
            let mut command = Command::new(program);
            command.args(args).env_clear().env("PATH", &self.links);
            case.expected().compare(&case.outcome(command)?)
        };
        run(BINARY, &argv).map_err(|problem| format!("on the command line: {problem}"))?;
        run(&argv[0], &argv[1..]).map_err(|problem| format!("through a link: {problem}"))?;
        expected_of_run_tool(case)
            .compare(&self.run_tool(case))
            .map_err(|problem| format!("through run_tool: {problem}"))
    }

    fn run_tool(&self, case: &Case) -> Outcome {
        let (dir, argv) = (case.scratch(&self.scratch.path("root")), case.argv());
        let variables = case::environment(dir.path()).into_iter();
        let env: Map<_, _> = (variables.chain([("PATH", self.links.clone())]))
            .map(|(name, value)| (name.to_owned(), value.into()))
            .collect();
        let call = json!({"name": argv[0], "args": argv[1..], "stdin": case.stdin, "dir": dir.path(), "env": env});
        let ran = {
            // A panic drops the server, so that one case's trouble is not the next one's.
            let mut slot = self.server.lock().unwrap_or_else(PoisonError::into_inner);
            let mut server = slot.take().unwrap_or_else(|| self.serve());
            let ran = server.run_tool(call);
            *slot = Some(server);
            ran
        };
        let (stdout, stderr) = (Bytes(ran.stdout.into()), Bytes(ran.stderr.into()));
        Outcome { stdout, stderr, status: ran.code, tree: case.tree_in(dir.path()) }
    }

    fn serve(&self) -> Client {
        let seconds = TIME_LIMIT.as_secs().to_string();
        let options = ["--read", &self.links, "--read", BINARY, "--timeout", &seconds];
        self.scratch.serve_with("max_output_bytes = 1_000_000", &options)
    }
}

/// JSON carries only text.
fn expected_of_run_tool(case: &Case) -> Outcome {
    let text = |bytes: Bytes| String::from_utf8_lossy(&bytes.0).into_owned();
    let expected = case.expected();
    let (stdout, stderr) = (text(expected.stdout), text(expected.stderr));
    Outcome { stdout: Bytes(stdout.into()), stderr: Bytes(stderr.into()), ..expected }
}
