//! The manual stays true to the product.

#[path = "../xtask/src/tool_table.rs"]
mod tool_table;

use std::path::{Path, PathBuf};

use crate::support::{Scratch, assert_has};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Every page, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = [top, &top.join("docs")].map(|folder| folder.read_dir().unwrap());
    let files = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = files.filter(|file| file.extension().is_some_and(|it| it == "md"));
    files.map(|file| (file.clone(), std::fs::read_to_string(file).unwrap())).collect()
}

/// The name by which a link reaches a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let mut checked = 0;
    for (file, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (name, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { file.clone() } else { file.with_file_name(name) };
            let is_there = std::fs::read_to_string(target).is_ok_and(|page| {
                let mut headings = page.lines().filter(|line| line.starts_with('#'));
                section.is_empty() || headings.any(|heading| anchor(heading) == section)
            });
            assert!(is_there, "{} links to {link}", file.display());
            checked += 1;
        }
    }
    assert!(checked > 50);
}

#[test]
fn no_page_has_the_marks_of_a_merge() {
    for (file, text) in pages() {
        let is_mark = |line: &str| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>");
        assert!(!text.lines().any(is_mark), "{}", file.display());
    }
}

#[test]
fn the_tool_table_is_fresh() {
    let listing = serde_json::from_str(&Scratch::new().run(&["tools", "--json"]).ok()).unwrap();
    assert!(page("docs/tools.md") == tool_table::page(&listing), "run `cargo xtask docs`");
}

#[test]
fn every_option_is_in_the_reference() {
    let help = Scratch::new().run(&["mcp", "--help"]).ok();
    let options: Vec<_> = help
        .split(|c: char| c.is_whitespace() || c == '[')
        .filter(|word| word.starts_with("--") && *word != "--help")
        .collect();
    assert_has(&page("docs/configuration.md"), &options);
}

#[test]
fn every_configuration_in_the_manual_loads() {
    let scratch = Scratch::new();
    for name in ["docs/configuration.md", "docs/bridge.md", "docs/undo.md"] {
        let text = page(name);
        let examples: Vec<_> =
            text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        assert!(!examples.is_empty());
        for example in examples {
            agentbox::Config::load(scratch.write("config.toml", example)).unwrap();
        }
    }
}
