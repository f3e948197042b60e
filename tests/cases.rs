//! Runs every file of `tests/cases` on each surface, with no host program in reach.

use std::path::Path;
use std::process::Command;

use serde_json::{Map, json};

use crate::support::case::{self, Case, Outcome};
use crate::support::{BINARY, Scratch};

fn check_all(mut run: impl FnMut(&Case) -> Outcome) {
    let mut files: Vec<_> = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cases")
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    files.sort();
    let (mut count, mut failures) = (0, String::new());
    for file in files {
        for (name, case) in case::load(&file) {
            let (expected, got) = (case.expected(), run(&case));
            count += 1;
            if got != expected {
                failures += &format!(
                    "{}: {name}\n  expected {expected:?}\n  got      {got:?}\n",
                    file.file_name().unwrap().display()
                );
            }
        }
    }
    assert!(count > 0 && failures.is_empty(), "of {count} cases, these differ:\n{failures}");
}

/// A folder with a link for every tool, to be the whole `PATH`.
fn links(scratch: &Scratch) -> String {
    let dir = scratch.path("bin").display().to_string();
    scratch.run(&["--install", &dir]).ok();
    scratch.run(&["--install", &dir, "sh", "bash"]).ok();
    dir
}

#[test]
fn on_the_command_line() {
    let scratch = Scratch::new();
    let path = links(&scratch);
    check_all(|case| {
        let mut command = Command::new(BINARY);
        command.args(case.argv()).env_clear().env("PATH", &path);
        case.outcome(command)
    });
}

#[test]
fn through_a_symlink() {
    let scratch = Scratch::new();
    let path = links(&scratch);
    check_all(|case| {
        let argv = case.argv();
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().env("PATH", &path);
        case.outcome(command)
    });
}

#[test]
fn through_run_tool_in_the_sandbox() {
    let scratch = Scratch::new();
    let path = links(&scratch);
    let mut client =
        scratch.serve_with("max_output_bytes = 1_000_000", &["--read", &path, "--read", BINARY]);
    check_all(|case| {
        let (dir, argv) = (case.scratch(&scratch.path("root")), case.argv());
        let variables = case::environment(dir.path()).into_iter().chain([("PATH", path.clone())]);
        let env: Map<_, _> =
            variables.map(|(name, value)| (name.to_owned(), value.into())).collect();
        let ran = client.run_tool(json!({"name": argv[0], "args": argv[1..], "stdin": case.stdin, "dir": dir.path(), "env": env}));
        // The runtime's advice follows what the tools themselves said.
        let stderr = ran
            .stderr
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("agentbox: "))
            .collect();
        Outcome { stdout: ran.stdout, stderr, status: ran.code }
    });
}
