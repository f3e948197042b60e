//! Asks cargo about the workspace, and has it build.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::Result;

pub fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// The output of a command that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

pub fn cargo(args: &[&str]) -> Result<String> {
    let mut command = Command::new(env!("CARGO"));
    // What `cargo run` told this program of its own package would look like a change to build scripts.
    let own = std::env::vars()
        .map(|(name, _)| name)
        .filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
    own.for_each(|name| _ = command.env_remove(name));
    output(command.current_dir(root()).arg("--locked").args(args))
}

pub fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&cargo(&[
        "metadata",
        "--format-version=1",
        "--filter-platform",
        &host()?,
    ])?)?)
}

pub fn host() -> Result<String> {
    Ok(output(Command::new("rustc").args(["--print", "host-tuple"]))?.trim().to_owned())
}

/// Each package's metadata, with the folder of its source.
pub fn packages(metadata: &Value) -> impl Iterator<Item = (&Value, &Path)> {
    let packages = metadata["packages"].as_array().into_iter().flatten();
    packages.filter_map(|package| {
        Some((package, Path::new(package["manifest_path"].as_str()?).parent()?))
    })
}

/// Runs a cargo command that builds the binary, and gives its path.
pub fn build(args: &[&str]) -> Result<PathBuf> {
    let messages = cargo(
        &[&args[..1], &["--bin=agentbox", "--message-format=json-render-diagnostics"], &args[1..]]
            .concat(),
    )?;
    let executable =
        |line: &str| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(executable).ok_or_else(|| "cargo built no binary".into())
}

/// Builds the static binary and copies it to `path`. Only the last link differs from a release
/// build, so the two share every compiled crate.
pub fn build_static(path: &Path) -> Result {
    let args = [
        "rustc",
        "--release",
        "--",
        "-Ctarget-feature=+crt-static",
        "-Crelocation-model=static",
        // The build script does not see these flags, and adds the unwinder a second time.
        "-Clink-arg=-Wl,--allow-multiple-definition",
    ];
    Ok(std::fs::copy(build(&args)?, path).map(drop)?)
}
