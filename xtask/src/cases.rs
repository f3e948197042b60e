//! `cargo xtask cases`: take the cases' expected values from bash and the GNU tools, or compare them.

#[path = "../../tests/support/case.rs"]
mod case;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use case::{Case, Outcome};
use toml_edit::{DocumentMut, value};

use crate::Result;

const HOST_PATH: &str = "/usr/bin:/bin:/usr/sbin";

/// With no `--with`, the host's tools run the cases that have a namesake. With it, that
/// multicall binary's tools come first: `check` then runs every case, and `record` those marked `own`.
pub fn run(args: &[&str]) -> Result {
    let (record, binary, files) = match args {
        [verb @ ("record" | "check"), "--with", binary, files @ ..] => {
            (*verb == "record", Some(*binary), files)
        }
        [verb @ ("record" | "check"), files @ ..] => (*verb == "record", None, files),
        _ => return Err(crate::USAGE.into()),
    };
    let links = tempfile::tempdir()?;
    if let Some(binary) = binary {
        let binary = fs::canonicalize(binary)?;
        for name in String::from_utf8(Command::new(&binary).arg("--list").output()?.stdout)?.lines()
        {
            symlink(&binary, links.path().join(name))?;
        }
    }
    let (mut ran, mut failed) = (0, 0);
    for file in files {
        let mut document: DocumentMut = fs::read_to_string(file)?.parse()?;
        for (name, case) in case::load(file.as_ref()) {
            if case.own.is_some() != binary.is_some() && (record || binary.is_none()) {
                continue;
            }
            ran += 1;
            let got = outcome(&case, binary.map(|_| links.path()));
            if got != case.expected() {
                if record {
                    println!("{name}: {} {:?} {:?}", got.status, got.stdout, got.stderr);
                    store(&mut document[&name], got);
                } else {
                    failed += 1;
                    println!(
                        "{file}: {name}\n  expected {:?}\n  got      {got:?}",
                        case.expected()
                    );
                }
            }
        }
        if record {
            fs::write(file, document.to_string())?;
        }
    }
    println!("{ran} cases run");
    if failed > 0 { Err(format!("{failed} cases differ").into()) } else { Ok(()) }
}

fn outcome(case: &Case, links: Option<&Path>) -> Outcome {
    let argv = case.argv();
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear();
    match links {
        Some(links) => command.env("PATH", format!("{}:{HOST_PATH}", links.display())),
        None => command.env("PATH", HOST_PATH).env("LANG", "C.UTF-8"),
    };
    case.outcome(command)
}

fn store(item: &mut toml_edit::Item, got: Outcome) {
    let Some(table) = item.as_table_mut() else { return };
    for (key, text) in [("stdout", got.stdout), ("stderr", got.stderr)] {
        table.remove(key);
        if !text.is_empty() {
            table[key] = value(text);
        }
    }
    table.remove("status");
    if got.status != 0 {
        table["status"] = value(i64::from(got.status));
    }
}
