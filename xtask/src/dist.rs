//! `cargo xtask dist`: a static binary with its man pages, completions and licences, in a tested tarball,
//! and the packages that are made from that.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::client::Client;
use crate::workspace::{self, output};
use crate::{Result, licences, packages};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/agentbox"),
    ("zsh", "share/zsh/site-functions/_agentbox"),
    ("fish", "share/fish/vendor_completions.d/agentbox.fish"),
];

pub fn run() -> Result {
    let metadata = workspace::metadata()?;
    let dist =
        Path::new(metadata["target_directory"].as_str().ok_or("cargo names no target directory")?)
            .join("dist");
    let name = format!("agentbox-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (tree, tarball) = (dist.join(&name), dist.join(format!("{name}.tar.gz")));
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    let binary = tree.join("bin/agentbox");
    fs::create_dir_all(tree.join("bin"))?;
    workspace::build_static(&binary)?;
    let agentbox =
        |args: &[&str]| output(Command::new(&binary).args(args).current_dir(&dist).env_clear());
    let write = |path: &str, content: String| -> Result {
        fs::create_dir_all(tree.join(path).with_file_name(""))?;
        Ok(fs::write(tree.join(path), content)?)
    };
    for (shell, path) in COMPLETIONS {
        write(path, agentbox(&["completions", shell])?)?;
    }
    for (page, content) in man_pages(&binary)? {
        write(&format!("share/man/man1/{page}.1"), content)?;
    }
    write("share/doc/agentbox/THIRD-PARTY-LICENCES", licences::text(&metadata)?)?;
    let sources =
        ["README.md", "CHANGELOG.md", "LICENSE", "docs"].map(|name| workspace::root().join(name));
    output(
        Command::new(&binary).args(["cp", "-r"]).args(sources).arg(tree.join("share/doc/agentbox")),
    )?;
    agentbox(&["tar", "--owner=0", "--group=0", "-czf", &tarball.to_string_lossy(), &name])?;
    test_alone(&binary, &tarball, &name)?;
    for made in [tarball, packages::wheel(&tree, &dist)?, packages::npm(&tree, &dist)?] {
        println!("{}", made.display());
    }
    Ok(())
}

/// A page for agentbox, and `agentbox-TOOL` for each tool, so that none hides the host's own.
fn man_pages(binary: &Path) -> Result<Vec<(String, String)>> {
    let help = |words: &[&str]| -> Result<String> {
        let printed = Command::new(binary).args(words).arg("--help").env_clear().output()?.stdout;
        Ok(String::from_utf8(printed)?
            .lines()
            .map(|line| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")))
            .collect())
    };
    let page = |name: &str, synopsis: &str, body: String| {
        let title = format!(
            ".TH {} 1 \"\" \"agentbox {}\"",
            name.to_uppercase(),
            env!("CARGO_PKG_VERSION")
        );
        (
            name.to_owned(),
            format!("{title}\n.SH NAME\n{name} \\- {synopsis}\n.SH DESCRIPTION\n.nf\n{body}.fi\n"),
        )
    };
    let mut body = help(&[])?;
    for subcommand in ["mcp", "run", "tools", "doctor"] {
        body += &format!(".SS agentbox {subcommand}\n{}", help(&[subcommand])?);
    }
    let mut pages = vec![page("agentbox", "a Unix userland for AI agents in one binary", body)];
    let listing: Value = serde_json::from_str(&output(Command::new(binary).args([
        "tools",
        "--json",
        "--config",
        "/dev/null",
    ]))?)?;
    for tool in listing["tools"].as_array().into_iter().flatten().filter(|tool| tool["name"] != "[")
    {
        let [name, synopsis] =
            ["name", "synopsis"].map(|field| tool[field].as_str().unwrap_or_default());
        // To `test`, `--help` is an operand.
        let body = help(&[if name == "test" { "[" } else { name }])?;
        pages.push(page(&format!("agentbox-{name}"), synopsis, body));
    }
    Ok(pages)
}

/// Runs a pipeline and an MCP call in a root directory that holds the unpacked package and nothing else.
fn test_alone(binary: &Path, tarball: &Path, name: &str) -> Result {
    let root = tempfile::tempdir()?;
    output(Command::new(binary).args(["tar", "-xf"]).arg(tarball).current_dir(&root))?;
    fs::create_dir(root.path().join("work"))?;
    let is_root = root.path().metadata()?.uid() == 0;
    let inside = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args((!is_root).then_some("--map-root-user"))
            .arg("--root")
            .arg(root.path())
            .arg("--wd=/work");
        command
            .arg(format!("/{name}/bin/agentbox"))
            .args(args)
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        command
    };
    let script = "seq 20 > f; grep 1 f | sed s/1/x/ | awk 'END { print NR }'; ls -l f | wc -l";
    let direct = output(&mut inside(&["sh", "-c", script]))?;
    let over_mcp =
        Client::start(&mut inside(&["mcp", "--unsupervised"]))?.run(&["sh", "-c", script])?;
    if direct != "11\n1\n" || over_mcp != direct {
        return Err(
            format!("alone, the package printed {direct:?}, and over MCP {over_mcp:?}").into()
        );
    }
    packages::serves_a_call(&root.path().join(name).join("bin/agentbox"))
}
