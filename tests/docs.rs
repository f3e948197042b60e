//! The manual stays true to the product.

#[path = "../xtask/src/tool_table.rs"]
mod tool_table;

use std::path::Path;

use crate::support::{Scratch, assert_has};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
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
