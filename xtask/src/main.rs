//! Chores of the workspace, run as `cargo xtask`.

mod bench;
mod cases;
mod client;
mod clients;
mod dist;
mod licences;
mod packages;
mod tool_table;
mod workspace;

use std::process::{Command, ExitCode};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: cargo xtask CHORE
  bench [--tree DIR] [--with BINARY STATIC-BINARY] [--shrink FACTOR] [WORD]...
      time agentbox beside its peers; words choose rows, and --shrink makes the growth rows smaller
  cases (record | check) [--with BINARY] [FILE]...
      take or check cases' expected values
  clients [--with BINARY] [claude | codex | gemini]...
      take the real clients, which must be on PATH, through a piece of work with a mock model
  dist
      make and test the release tarball, the Python wheel and the npm package
  docs
      write the manual's table of tools";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let result = match args.as_slice() {
        ["bench", rest @ ..] => bench::run(rest),
        ["cases", rest @ ..] => cases::run(rest),
        ["clients", rest @ ..] => clients::run(rest),
        ["dist"] => dist::run(),
        ["docs"] => docs(),
        _ => Err(USAGE.into()),
    };
    result
        .inspect_err(|error| eprintln!("xtask: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn docs() -> Result {
    let listing = workspace::output(Command::new(workspace::build(&["build"])?).args([
        "tools",
        "--json",
        "--config",
        "/dev/null",
    ]))?;
    let page = tool_table::page(&serde_json::from_str(&listing)?);
    Ok(std::fs::write(workspace::root().join("docs/tools.md"), page)?)
}
