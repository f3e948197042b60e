//! The benchmark's inputs, the same on each run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, workspace};

/// Dependencies whose sources together make a tree of a usual size.
const TREE_CRATES: [&str; 7] =
    ["clap_builder", "hyper", "regex-automata", "rmcp", "rustix", "rustls", "tokio"];

pub fn source_tree(agentbox: &Path, dir: &Path) -> Result<PathBuf> {
    let (metadata, tree) = (workspace::metadata()?, dir.join("tree"));
    std::fs::create_dir(&tree)?;
    let sources = workspace::packages(&metadata)
        .filter(|(package, _)| TREE_CRATES.iter().any(|name| package["name"] == *name));
    workspace::output(
        Command::new(agentbox)
            .args(["cp", "-r"])
            .args(sources.map(|(_, source)| source))
            .arg(&tree),
    )?;
    Ok(tree)
}

/// The folder of a dependency's source.
pub fn source_of(name: &str) -> Result<PathBuf> {
    let metadata = workspace::metadata()?;
    let found = workspace::packages(&metadata).find(|(package, _)| package["name"] == name);
    Ok(found.ok_or_else(|| format!("{name} is not a dependency"))?.1.into())
}

/// Makes the input that has this name, such as `50.txt` for 50 MB of text, unless it is there.
pub fn make(dir: &Path, name: &str) -> Result {
    let file = dir.join(name);
    match name.split_once('.') {
        _ if file.exists() => Ok(()),
        Some((megabytes, "txt")) => text(&file, megabytes.parse::<usize>()? * 1_000_000),
        Some((megabytes, "jsonl")) => fill(&file, megabytes.parse::<usize>()? * 1_000_000, record),
        _ if name == "lines" => {
            let mut rng = fastrand::Rng::with_seed(1);
            Ok(std::fs::write(file, (0..100_000).map(|_| log_line(&mut rng)).collect::<String>())?)
        }
        _ => Ok(()),
    }
}

pub fn text(file: &Path, bytes: usize) -> Result {
    fill(file, bytes, log_line)
}

fn fill(file: &Path, bytes: usize, line: fn(&mut fastrand::Rng) -> String) -> Result {
    let (mut out, mut rng, mut written) =
        (BufWriter::new(File::create(file)?), fastrand::Rng::with_seed(1), 0);
    while written < bytes {
        let line = line(&mut rng);
        out.write_all(line.as_bytes())?;
        written += line.len();
    }
    Ok(out.flush()?)
}

fn word(rng: &mut fastrand::Rng) -> String {
    (0..rng.usize(3..9)).map(|_| rng.lowercase()).collect()
}

fn log_line(rng: &mut fastrand::Rng) -> String {
    let level = ["info", "info", "warn", "error"][rng.usize(..4)];
    let (time, user, size) = (rng.u32(..86_400_000), rng.u32(..5000), rng.u32(..1000));
    format!(
        "{time:08} {level} user{user} {size} {} /{}/{} {}={}\n",
        word(rng),
        word(rng),
        word(rng),
        word(rng),
        rng.u32(..100_000)
    )
}

fn record(rng: &mut fastrand::Rng) -> String {
    let tags: Vec<_> = (0..rng.usize(..5)).map(|_| word(rng)).collect();
    let user = serde_json::json!({"name": word(rng), "admin": rng.bool()});
    format!(
        "{}\n",
        serde_json::json!({"id": rng.u32(..), "size": rng.u32(..1000), "user": user, "tags": tags, "note": word(rng)})
    )
}
