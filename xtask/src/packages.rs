//! A Python wheel and an npm package that hold the static binary, each installed and tried.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::Result;
use crate::client::Client;
use crate::workspace::output;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "A Unix userland for AI agents in one binary, with a kernel sandbox and undo";
const ARCH: &str = std::env::consts::ARCH;

/// Runs a script in `dir` with the binary of the unpacked tarball at `tree`, which is `$TREE` there.
fn sh(tree: &Path, dir: &Path, script: &str) -> Result<String> {
    let mut command = Command::new(tree.join("bin/agentbox"));
    output(command.args(["sh", "-ec", script]).current_dir(dir).env_clear().env("TREE", tree))
}

pub fn wheel(tree: &Path, dist: &Path) -> Result<PathBuf> {
    let stage = tempfile::tempdir()?;
    let (name, info) =
        (format!("agentbox-{VERSION}"), stage.path().join(format!("agentbox-{VERSION}.dist-info")));
    // It needs no C library, so it suits every one.
    let platforms = ["manylinux_2_17", "musllinux_1_1"].map(|libc| format!("{libc}_{ARCH}"));
    let tags: String =
        platforms.iter().map(|platform| format!("Tag: py3-none-{platform}\n")).collect();
    let readme = fs::read_to_string(tree.join("share/doc/agentbox/README.md"))?;
    fs::create_dir(&info)?;
    fs::write(
        info.join("WHEEL"),
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\n{tags}"),
    )?;
    fs::write(
        info.join("METADATA"),
        format!(
            "Metadata-Version: 2.4\nName: agentbox\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense-Expression: MIT\n\
             License-File: LICENSE\nLicense-File: THIRD-PARTY-LICENCES\nDescription-Content-Type: text/markdown\n\n{readme}"
        ),
    )?;
    let script = format!(
        r#"install -D "$TREE/bin/agentbox" {name}.data/scripts/agentbox
        install -Dm644 -t {name}.dist-info/licenses "$TREE"/share/doc/agentbox/{{LICENSE,THIRD-PARTY-LICENCES}}
        record=$(find * -type f | sort | while read -r file; do
            digest=$(sha256sum "$file" | cut -c-64 | xxd -r -p | basenc --base64url | tr -d =)
            echo "$file,sha256=$digest,$(stat -c %s "$file")"
        done)
        printf '%s\n' "$record" {name}.dist-info/RECORD,, > {name}.dist-info/RECORD
        zip -qrDX wheel.zip {name}.data {name}.dist-info"#
    );
    sh(tree, stage.path(), &script)?;
    let wheel = dist.join(format!("{name}-py3-none-{}.whl", platforms.join(".")));
    fs::copy(stage.path().join("wheel.zip"), &wheel)?;
    let place = tempfile::tempdir()?;
    output(Command::new("python3").args(["-m", "venv"]).arg(place.path()))?;
    let pip = ["install", "--quiet", "--no-index", "--no-cache-dir", "--disable-pip-version-check"];
    output(Command::new(place.path().join("bin/pip")).args(pip).arg(&wheel))?;
    serves_a_call(&place.path().join("bin/agentbox")).map(|()| wheel)
}

pub fn npm(tree: &Path, dist: &Path) -> Result<PathBuf> {
    let (stage, cpu) = (tempfile::tempdir()?, if ARCH == "aarch64" { "arm64" } else { "x64" });
    let manifest = json!({
        "name": "agentbox",
        "version": VERSION,
        "description": SUMMARY,
        "license": "MIT",
        "bin": {"agentbox": "agentbox"},
        "os": ["linux"],
        "cpu": [cpu],
    });
    fs::create_dir(stage.path().join("package"))?;
    fs::write(stage.path().join("package/package.json"), format!("{manifest:#}\n"))?;
    let script = r#"cp "$TREE"/bin/agentbox "$TREE"/share/doc/agentbox/{README.md,LICENSE,THIRD-PARTY-LICENCES} package
        tar --owner=0 --group=0 -czf package.tgz package/*"#;
    sh(tree, stage.path(), script)?;
    let package = dist.join(format!("agentbox-{VERSION}-linux-{cpu}.tgz"));
    fs::copy(stage.path().join("package.tgz"), &package)?;
    let place = tempfile::tempdir()?;
    let install = [
        "install",
        "--global",
        "--offline",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--prefix",
    ];
    output(
        Command::new("npm")
            .args(install)
            .arg(place.path())
            .arg(&package)
            .env("npm_config_cache", place.path().join("cache")),
    )?;
    serves_a_call(&place.path().join("bin/agentbox")).map(|()| package)
}

/// Changes a file over MCP and undoes that, in a project and a home of its own.
pub fn serves_a_call(program: &Path) -> Result {
    let (home, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(project.path().join("file"), "old\n")?;
    let mut server = Command::new(program);
    let mut client = Client::start(
        server.arg("mcp").current_dir(&project).env_clear().env("HOME", home.path()),
    )?;
    let printed = client.run(&["sh", "-c", "sed -i s/old/new/ file; cat file"])?
        + &client.run(&["sh", "-c", "undo 1; cat file"])?;
    match printed == "new\nrestored file\nold\n" {
        true => Ok(()),
        false => Err(format!("{} printed {printed:?}", program.display()).into()),
    }
}
