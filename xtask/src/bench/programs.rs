//! Tools on large inputs: beside their namesakes, and beside themselves on a tenth of the input.

use std::process::Command;

use super::{Bench, Row, TENFOLD, data, spawn};
use crate::{Result, workspace};

const SED: &str = r"s/([a-z]+)=([0-9]+)/\2=\1/g";
const AWK: &str = "{ count[$3]++; sum[$2] += $4 } END { for (k in count) n++; print n, sum[\"error\"], sum[\"info\"] }";
const JQ: &str = "select(.size > 500) | {id, name: .user.name, tags: (.tags | length)}";
const READ_LOOP: &str = "n=0; while read -r a b rest; do n=$((n + ${#b})); done < lines; echo $n";
const PATTERN: &str = r"(fn|def) [a-z_]+_(error|value)s?\(";

/// The row, its target, the peer, and the command. Its last word names an input of `data::make`, or is `TREE`.
const PAIRS: [(&str, f64, &str, &[&str]); 11] = [
    ("grep -rnE on a source tree / GNU grep", 0.6, "grep", &["grep", "-rnE", PATTERN, "TREE"]),
    ("rg -n on a source tree, a literal / ripgrep", 0.8, "rg", &["rg", "-n", "timeout", "TREE"]),
    ("rg -n on a source tree, a regex / ripgrep", 0.8, "rg", &["rg", "-n", PATTERN, "TREE"]),
    ("sed -E with a capture, 50 MB / GNU sed", 0.7, "sed", &["sed", "-E", SED, "50.txt"]),
    ("sed s/error/fault/, 100 MB / GNU sed", 1.0, "sed", &["sed", "s/error/fault/", "100.txt"]),
    ("awk fields and arrays, 50 MB / mawk", 1.0, "mawk", &["awk", AWK, "50.txt"]),
    ("awk fields and arrays, 100 MB / gawk", 1.0, "gawk", &["awk", AWK, "100.txt"]),
    ("sort, 50 MB / GNU sort", 1.0, "sort", &["sort", "50.txt"]),
    ("jq filter on JSON Lines, 100 MB / jq", 0.45, "jq", &["jq", "-c", JQ, "100.jsonl"]),
    ("jq filter on JSON Lines, 100 MB / jaq", 0.45, "jaq", &["jq", "-c", JQ, "100.jsonl"]),
    ("sh while read, 100,000 lines / bash", 1.0, "bash", &["bash", "-c", READ_LOOP, "lines"]),
];

/// Commands whose time should grow no faster than their input.
const SCALED: [&[&str]; 4] =
    [&["grep", "-cE", "[a-z]+=[0-9]+7$"], &["sed", "-E", SED], &["awk", AWK], &["sort"]];
const CODE_VERBS: [&[&str]; 2] = [&["symbols"], &["repomap", "--budget", "1000"]];

pub fn run(bench: &Bench) -> Result {
    let tree = bench.tree.to_string_lossy();
    for (name, target, peer, argv) in PAIRS {
        let Some(peer) = bench.wants(name).then(|| bench.peer(name, peer)).flatten() else {
            continue;
        };
        let is_walk = argv.contains(&"TREE");
        data::make(bench.dir, argv[argv.len() - 1])?;
        let argv: Vec<_> =
            argv.iter().map(|&word| if word == "TREE" { &tree } else { word }).collect();
        let side = |mut command: Command| {
            move || {
                spawn(&mut command)
                    .map(|(time, output)| (time, if is_walk { sorted(&output) } else { output }))
            }
        };
        let (mut ours, mut theirs) =
            (side(bench.command(&bench.binary, &argv)), side(bench.command(&peer, &argv[1..])));
        Row { name, target, rounds: if is_walk { 21 } else { 3 }, same_output: true }
            .compare(1, [&mut ours, &mut theirs])?;
    }
    for argv in SCALED {
        let name = format!("{} on 50 MB / itself on 5 MB", argv[0]);
        if bench.wants(&name) {
            ["50.txt", "5.txt"].iter().try_for_each(|input| data::make(bench.dir, input))?;
            scale(bench, &name, argv, ["50.txt", "5.txt"])?;
        }
    }
    for argv in CODE_VERBS {
        let name = format!("{} on ten copies of the tree / itself on one", argv[0]);
        if bench.wants(&name) {
            let script = "for n in {0..9}; do [ -e ten/$n ] || { mkdir -p ten && cp -r \"$0\" ten/$n; } || exit; done";
            workspace::output(&mut bench.command(&bench.binary, &["sh", "-c", script, &tree]))?;
            scale(bench, &name, argv, ["ten", "ten/0"])?;
        }
    }
    Ok(())
}

fn scale(bench: &Bench, name: &str, argv: &[&str], inputs: [&str; 2]) -> Result {
    let [mut large, mut small] =
        inputs.map(|input| move || spawn(bench.command(&bench.binary, argv).arg(input)));
    Row { name, target: TENFOLD, rounds: 3, same_output: false }
        .compare(1, [&mut large, &mut small])
}

/// The peers walk a tree in no particular order.
fn sorted(output: &[u8]) -> Vec<u8> {
    let mut lines: Vec<_> = output.split_inclusive(|&byte| byte == b'\n').collect();
    lines.sort_unstable();
    lines.concat()
}
