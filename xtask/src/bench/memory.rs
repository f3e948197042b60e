//! What the idle server holds, at first and after many calls.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::Bench;
use crate::Result;
use crate::client::Client;

const NAME: &str = "memory: the idle server and its workers";

pub fn run(bench: &Bench) -> Result {
    if !bench.wants(NAME) {
        return Ok(());
    }
    super::data::text(&bench.dir.join("small"), 2000)?;
    let mut client = bench.serve(&[])?;
    let temporary = client.run(&["sh", "-c", "cd $TMPDIR/..; pwd"])?;
    println!("\n{NAME:<42}{:>9}{:>13}{:>11}{:>7}", "PSS, MB", "descriptors", "processes", "files");
    let mut made = 0;
    for calls in [0, 10_000, 100_000] {
        (made..calls).try_for_each(|number| mixed_call(&mut client, number))?;
        made = calls;
        std::thread::sleep(std::time::Duration::from_millis(200));
        let processes = family(client.pid());
        let megabytes =
            processes.iter().filter_map(|&pid| pss_kilobytes(pid)).sum::<f64>() / 1000.0;
        let descriptors = processes
            .iter()
            .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")))
            .flatten()
            .count();
        let label = format!("  after {calls} mixed calls");
        println!(
            "{label:<42}{megabytes:>9.1}{descriptors:>13}{:>11}{:>7}",
            processes.len(),
            files(temporary.trim().as_ref())
        );
    }
    Ok(())
}

fn mixed_call(client: &mut Client, number: usize) -> Result {
    let (arguments, exit_code) = match number % 100 {
        0 => (json!({"name": "sleep", "args": ["9"], "timeout_seconds": 0.001}), 124),
        1..5 => (json!({"name": "no-such-tool"}), 2),
        5..15 => (json!({"name": "sh", "args": ["-c", "sleep 9 & cat small | wc; kill $!"]}), 0),
        15..20 => (json!({"name": "chmod", "args": ["644", "small"]}), 0),
        20..30 => (json!({"name": "cat", "args": ["absent"]}), 1),
        30..60 => (json!({"name": "sed", "args": ["s/a/b/"], "stdin": "a\n"}), 0),
        _ => (json!({"name": "grep", "args": ["-n", "error", "small"]}), 0),
    };
    let result = client.call(arguments)?;
    if result["exit_code"] == exit_code {
        Ok(())
    } else {
        Err(format!("call {number} gave {result}").into())
    }
}

fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    [pid]
        .into_iter()
        .chain(children.split_whitespace().flat_map(str::parse).flat_map(family))
        .collect()
}

fn pss_kilobytes(pid: u32) -> Option<f64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    rollup.split("\nPss:").nth(1)?.split_whitespace().next()?.parse().ok()
}

fn files(dir: &Path) -> usize {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| if entry.path().is_dir() { files(&entry.path()) } else { 1 }).sum()
}
