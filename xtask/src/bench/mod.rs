//! `cargo xtask bench`: agentbox beside its peers, interleaved in one run, as ratios of medians.

mod calls;
mod data;
mod growth;
mod memory;
mod network;
mod programs;
mod work;

use std::num::NonZero;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::{Result, workspace};

/// The target for ten times the input: ten, and what sorting and a busy machine add.
const TENFOLD: f64 = 13.0;

struct Bench<'a> {
    /// As `cargo install` builds it.
    binary: PathBuf,
    /// As `cargo xtask dist` builds it.
    static_binary: PathBuf,
    /// Where the inputs are made and the commands run.
    dir: &'a Path,
    /// Where the servers keep their records and caches.
    state: &'a Path,
    /// A source tree.
    tree: PathBuf,
    /// What the sizes of the growth rows are divided by.
    shrink: NonZero<usize>,
    words: &'a [&'a str],
}

/// Runs once, and gives the time taken and the output.
type Side<'a> = &'a mut dyn FnMut() -> Result<(Duration, Vec<u8>)>;

struct Row<'a> {
    name: &'a str,
    /// The ratio that it should not pass.
    target: f64,
    rounds: usize,
    /// Whether the two sides must print the same.
    same_output: bool,
}

pub fn run(mut args: &[&str]) -> Result {
    let (dir, state) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (mut tree, mut binaries, mut shrink) = (None, None, NonZero::<usize>::MIN);
    while args.first().is_some_and(|word| word.starts_with("--")) {
        match args {
            ["--tree", given, rest @ ..] => (tree, args) = (Some(absolute(given)?), rest),
            ["--shrink", factor, rest @ ..] => (shrink, args) = (factor.parse()?, rest),
            ["--with", plain, fixed, rest @ ..] => {
                (binaries, args) = (Some([absolute(plain)?, absolute(fixed)?]), rest)
            }
            _ => return Err(crate::USAGE.into()),
        }
    }
    let [binary, static_binary] = binaries.map_or_else(|| build(dir.path()), Ok)?;
    let tree = tree.map_or_else(|| data::source_tree(&binary, dir.path()), Ok)?;
    let bench = Bench {
        binary,
        static_binary,
        dir: dir.path(),
        state: state.path(),
        tree,
        shrink,
        words: args,
    };
    println!("{:<58}{:>11}{:>11}{:>7}{:>8}", "", "agentbox", "peer", "ratio", "target");
    calls::run(&bench)?;
    work::run(&bench)?;
    network::run(&bench)?;
    programs::run(&bench)?;
    growth::run(&bench)?;
    memory::run(&bench)
}

fn build(dir: &Path) -> Result<[PathBuf; 2]> {
    let static_binary = dir.join("agentbox");
    workspace::build_static(&static_binary)?;
    Ok([workspace::build(&["build", "--release"])?, static_binary])
}

impl Bench<'_> {
    fn wants(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.contains(word))
    }

    /// The host's program, found once so that no search is timed. It says so if there is none.
    fn peer(&self, row: &str, program: &str) -> Option<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_foreign =
            |file: &PathBuf| file.canonicalize().is_ok_and(|real| !real.ends_with("agentbox"));
        let found = std::env::split_paths(&path).map(|dir| dir.join(program)).find(is_foreign);
        if found.is_none() {
            println!("{row:<58}not measured: {program} is not installed");
        }
        found
    }

    fn command(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(self.dir)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("AGENTBOX_LOG", "warn")
            .env("LANG", "C.UTF-8")
            .envs(
                ["XDG_STATE_HOME", "XDG_CACHE_HOME", "npm_config_cache"]
                    .map(|name| (name, self.state.join(name))),
            );
        command.stdin(std::process::Stdio::null());
        command
    }

    /// The same, with the user's own toolchains.
    fn users_command(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = self.command(program, args);
        let names = ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME"];
        command.envs(names.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command
    }

    /// `agentbox mcp --dev`, with no configuration but these options.
    fn server(&self, options: &[&str]) -> Command {
        self.users_command(
            &self.binary,
            &[&["mcp", "--config", "/dev/null", "--dev"], options].concat(),
        )
    }

    fn serve(&self, options: &[&str]) -> Result<Client> {
        Client::start(&mut self.server(options))
    }
}

fn timed<T: Into<Vec<u8>>>(act: impl FnOnce() -> Result<T>) -> Result<(Duration, Vec<u8>)> {
    let began = Instant::now();
    let output = act()?;
    Ok((began.elapsed(), output.into()))
}

fn spawn(command: &mut Command) -> Result<(Duration, Vec<u8>)> {
    timed(|| {
        let output = command.output()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into())
        }
    })
}

impl Row<'_> {
    /// The sides take turns of `streak` runs. The first turn of each only warms up.
    fn compare(&self, streak: usize, sides: [Side<'_>; 2]) -> Result {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..=self.rounds {
            let mut outputs = [Vec::new(), Vec::new()];
            for side in [round % 2, 1 - round % 2] {
                for _ in 0..streak {
                    let (time, output) = sides[side]()?;
                    times[side].extend((round > 0).then_some(time));
                    outputs[side] = output;
                }
            }
            if self.same_output && outputs[0] != outputs[1] {
                return Err(format!("{}: the outputs differ", self.name).into());
            }
        }
        let [ours, theirs] = times.map(|mut times| {
            times.sort();
            times[times.len() / 2]
        });
        let ratio = ours.as_secs_f64() / theirs.as_secs_f64();
        let verdict = if ratio > self.target { "  missed" } else { "" };
        println!(
            "{:<58}{ours:>11.1?}{theirs:>11.1?}{ratio:>7.2}{:>8.2}{verdict}",
            self.name, self.target
        );
        Ok(())
    }
}
