//! `cargo xtask cases`: take the cases' expected values from bash and the GNU tools, or compare them.

#[allow(dead_code, reason = "some of it is for the tests")]
#[path = "../../tests/support/case/mod.rs"]
mod case;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use case::{Bytes, Case, Outcome};
use toml_edit::{Array, DocumentMut, Item, Value, value};

use crate::{Result, workspace};

const HOST_PATH: &str = "/usr/bin:/bin:/usr/sbin";

/// With no `--with`, the host's tools run the cases that have a namesake. With it, that
/// multicall binary's tools come first: `check` then runs every case, and `record` those marked `own`.
/// With no file, `check` takes them all.
pub fn run(args: &[&str]) -> Result {
    let (record, binary, files) = match args {
        [verb @ ("record" | "check"), "--with", binary, files @ ..] => {
            (*verb == "record", Some(*binary), files)
        }
        [verb @ ("record" | "check"), files @ ..] => (*verb == "record", None, files),
        _ => return Err(crate::USAGE.into()),
    };
    let files = match files {
        [] if record => return Err("name the files to record".into()),
        [] => case::files(workspace::root()),
        files => files.iter().map(PathBuf::from).collect(),
    };
    case::set_umask();
    let links = tempfile::tempdir()?;
    if let Some(binary) = binary {
        let binary = fs::canonicalize(binary)?;
        for name in String::from_utf8(Command::new(&binary).arg("--list").output()?.stdout)?.lines()
        {
            symlink(&binary, links.path().join(name))?;
        }
    }
    let (mut ran, mut failed) = (0, 0);
    for file in &files {
        let mut document: DocumentMut = fs::read_to_string(file)?.parse()?;
        for (name, case) in case::load(file) {
            if case.own.is_some() != binary.is_some() && (record || binary.is_none()) {
                continue;
            }
            ran += 1;
            let label = format!("{}::{name}", file.file_stem().unwrap_or_default().display());
            let got = outcome(&case, binary.map(|_| links.path()))
                .map_err(|problem| format!("{label}: {problem}"))?;
            if let Err(differences) = case.expected().compare(&got) {
                println!("{label}:{differences}");
                if record {
                    store(&mut document[&name], got);
                } else {
                    failed += 1;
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

fn outcome(case: &Case, links: Option<&Path>) -> std::result::Result<Outcome, String> {
    let argv = case.argv();
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear();
    match links {
        Some(links) => command.env("PATH", format!("{}:{HOST_PATH}", links.display())),
        None => command.env("PATH", HOST_PATH).env("LANG", "C.UTF-8"),
    };
    case.outcome(command)
}

fn store(item: &mut Item, got: Outcome) {
    let Some(table) = item.as_table_mut() else { return };
    for (key, bytes) in [("stdout", got.stdout), ("stderr", got.stderr)] {
        table.remove(key);
        if !bytes.0.is_empty() {
            table[key] = written(&bytes);
        }
    }
    table.remove("status");
    if got.status != 0 {
        table["status"] = value(i64::from(got.status));
    }
    if let Some(tree) = got.tree {
        table.remove("tree");
        table["tree"] = value(tree);
    }
}

fn written(bytes: &Bytes) -> Item {
    if let Ok(text) = str::from_utf8(&bytes.0) {
        return value(text);
    }
    let mut parts = Array::new();
    for chunk in bytes.0.utf8_chunks() {
        parts.extend(Some(chunk.valid()).filter(|text| !text.is_empty()).map(on_one_line));
        parts.extend(chunk.invalid().iter().map(|&byte| i64::from(byte)));
    }
    value(parts)
}

fn on_one_line(text: &str) -> Value {
    let quoted = serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f");
    quoted.parse().expect("with DEL escaped, a JSON string is a TOML string")
}
