//! Gathers the licences of the crates in the binary.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Result, workspace};

const INTRODUCTION: &str = "\
agentbox is linked with the Rust standard library (MIT OR Apache-2.0) and with the crates below.
This build also holds the GNU C Library (LGPL-2.1-or-later, https://www.gnu.org/software/libc/).
To link it with another copy of that library, build it from its source with `cargo xtask dist`.
";

/// An index of the crates, then each distinct licence text once, under the crates that ship it.
pub fn text(metadata: &Value) -> Result<String> {
    let tree = workspace::cargo(&[
        "tree",
        "--package=agentbox",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
    ])?;
    let (mut index, mut texts) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for (package, dir) in
        workspace::packages(metadata).filter(|(package, _)| !package["source"].is_null())
    {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if !tree.lines().any(|line| line.trim_end_matches(" (*)") == name) {
            continue;
        }
        index += &format!("{name}  {}  {}\n", field("license"), field("repository"));
        for file in licence_files(dir)? {
            texts
                .entry(String::from_utf8_lossy(&fs::read(file)?).trim().to_owned())
                .or_default()
                .push(name.clone());
        }
    }
    let rule = "=".repeat(80);
    let texts: String = texts
        .iter()
        .map(|(text, crates)| format!("\n{rule}\n{}\n{rule}\n\n{text}\n", crates.join(", ")))
        .collect();
    Ok(format!("{INTRODUCTION}\n{index}{texts}"))
}

fn licence_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_licence = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        path.is_file()
            && ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    Ok(fs::read_dir(dir)?.flatten().map(|entry| entry.path()).filter(is_licence).collect())
}
