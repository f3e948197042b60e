//! The piece of work that each client is taken through, and what its model must be shown.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::RealClient;
use super::api::Api;
use crate::{Result, workspace};

/// A red square, as a PNG in Base64.
const LOGO: &str = "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgCAIAAAD8GO2jAAAAJ0lEQVR42u3NsQkAAAjAsP7/tF7hIASyp6lTCQQCgUAgEAgEgi/BAjLD/C5w/SM9AAAAAElFTkSuQmCC";
const PAGE: &str = "<h1>Old heading</h1>\n";
const FETCH: &str =
    "python3 -c 'import urllib.request as it; print(it.urlopen(\"http://127.0.0.1:8000\").read())'";

/// What it shows, the tool and its arguments, and what the result must hold.
type Step = (&'static str, &'static str, Value, &'static [&'static str]);

fn steps() -> Vec<Step> {
    let shell = |script: &str| json!({"script": script});
    let serve = json!({"script": "python3 -u -m http.server 8000", "background": true});
    let edit = json!({"path": "index.html", "old": "Old", "new": "New"});
    vec![
        ("starts a dev server", "shell", serve, &["[job 1 is running"]),
        (
            "fetches from it",
            "shell",
            shell(&format!("job wait 1 --for Serving; job list; {FETCH}")),
            &["[port 8000]", "Old heading"],
        ),
        ("edits a file", "edit", edit, &["[changes 1: M index.html]"]),
        ("fetches the change", "shell", shell(FETCH), &["New heading"]),
        ("undoes it", "shell", shell(&format!("undo 1 && {FETCH}")), &["Old heading"]),
        (
            "writes a file",
            "write_file",
            json!({"path": "notes/a.md", "content": "A\n"}),
            &["A notes/"],
        ),
        ("reads an image", "read_file", json!({"path": "logo.png"}), &["PNG image, 32x32"]),
        ("meets the user's rule", "shell", shell("shred index.html"), &["the user forbids it"]),
        ("lists every tool", "list_tools", json!({}), &["apply_patch", "mktemp", "numfmt", "zcat"]),
        (
            "stops the job",
            "shell",
            shell("job stop 1; pgrep python || echo none left"),
            &["was stopped", "none left"],
        ),
    ]
}

pub fn next_call(results: &[String]) -> Option<(&'static str, Value)> {
    steps().into_iter().nth(results.len()).map(|(_, tool, arguments, _)| (tool, arguments))
}

pub fn prepare(project: &Path, home: &Path) -> Result {
    fs::write(project.join("index.html"), PAGE)?;
    let script = format!("git init --quiet && echo {LOGO} | base64 -d > logo.png");
    workspace::output(Command::new("sh").args(["-c", &script]).current_dir(project))?;
    fs::create_dir_all(home.join(".config/agentbox"))?;
    let rule = "[[rules]]\ntools = ['shred']\ndecision = 'deny'\nreason = 'the user forbids it'\n";
    Ok(fs::write(home.join(".config/agentbox/config.toml"), rule)?)
}

fn expect(what: &str, holds: bool, seen: impl std::fmt::Debug) -> Result {
    if !holds {
        return Err(format!("not so: it {what}: {:.2000}", format!("{seen:?}")).into());
    }
    println!("  {what}");
    Ok(())
}

pub fn check(client: &RealClient, requests: &[Value], project: &Path) -> Result {
    let (api, (first, last)) =
        (client.api, requests.first().zip(requests.last()).ok_or("no request came")?);
    let (offered, opening) = (api.offered(first), first.to_string());
    let has_own_shell = offered.iter().any(|name| client.own_tools.contains(&&**name));
    expect("offers no shell of its own", !has_own_shell, &offered)?;
    expect("shows the instructions' first line", opening.contains("Use these tools for"), "")?;
    if api != Api::OpenAi {
        let is_loaded = |tool: &&str| offered.iter().any(|name| name.ends_with(*tool));
        expect(
            "loads the main tools",
            ["shell", "read_file", "write_file", "edit"].iter().all(is_loaded),
            &offered,
        )?;
    }
    let results = api.results(last);
    for (at, (what, _, _, parts)) in steps().into_iter().enumerate() {
        let shown = results.get(at).map_or("", String::as_str);
        let is_cut = ["truncated", "exceeds maximum", "persisted-output", "too large"]
            .iter()
            .any(|mark| shown.contains(mark));
        expect(what, parts.iter().all(|part| shown.contains(part)) && !is_cut, shown)?;
    }
    expect("shows the image as one", api.has_png(last), "")?;
    let mut names =
        fs::read_dir(project)?.map(|it| Ok(it?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    let is_tidy = names == [".git", "index.html", "logo.png", "notes"];
    expect(
        "leaves no settings in the project",
        is_tidy && fs::read_to_string(project.join("index.html"))? == PAGE,
        names,
    )
}
