//! The source keeps to the table in `docs/architecture.md`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down, each with the words that must not appear in its code.
const LAYERS: &[(&str, &[&str])] = &[
    ("cli", &["crate::policy::decide", "crate::exec", "crate::sandbox", "rmcp"]),
    ("mcp", &["crate::exec", "crate::worker", "crate::sandbox", "crate::bridge"]),
    ("bridge", &["crate::policy", "crate::exec", "crate::worker", "crate::sandbox"]),
    ("runtime", &["rmcp", "hyper"]),
    ("changes", &["tokio", "crate::exec", "crate::worker", "crate::policy"]),
    ("network", &["crate::exec", "crate::worker", "crate::policy", "crate::sandbox"]),
    ("policy", &["tokio", "std::fs", "std::env", "crate::exec", "crate::worker", "crate::sandbox"]),
    ("config", &["tokio", "crate::exec", "crate::worker", "crate::sandbox"]),
    ("exec", &["agentbox_tool::start"]),
    ("worker", &["tokio", "thread::spawn", "thread::Builder", "thread::scope"]),
    ("sandbox", &["tokio", "installed()"]),
    ("base", &["tokio"]),
];

/// Each Rust file under `folder`, without its comments and its unit tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| {
        if path.is_dir() {
            return sources(&path);
        }
        let text = fs::read_to_string(&path).unwrap_or_default();
        let code = text.split("#[cfg(test)]\nmod tests").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        vec![(path, code.join("\n"))]
    };
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries.flat_map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
fn imports_run_downwards_only() {
    let import = Regex::new(r"\bcrate::(\{|\w+)").unwrap();
    for (at, (layer, forbidden)) in LAYERS.iter().enumerate() {
        for (file, code) in sources(&Path::new("src").join(layer)) {
            for used in import.captures_iter(&code) {
                let is_below = LAYERS[at..].iter().any(|(name, _)| *name == &used[1]);
                assert!(is_below, "{} uses {}", file.display(), &used[0]);
            }
            assert!(!code.contains("super::super::"), "{}", file.display());
            assert_eq!(
                forbidden.iter().find(|word| code.contains(*word)),
                None,
                "{}",
                file.display()
            );
        }
    }
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap().count();
    assert_eq!(folders, LAYERS.len() + ["lib.rs", "main.rs"].len(), "a layer is not in the list");
}

#[test]
fn no_two_types_have_one_name() {
    let definition = Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut seen = BTreeMap::new();
    for (file, code) in ["src", "cmds/lib"].into_iter().flat_map(|it| sources(it.as_ref())) {
        // Each crate has its own `Error`, as is the custom.
        for found in definition.captures_iter(&code).filter(|found| &found[1] != "Error") {
            let earlier = seen.insert(found[1].to_owned(), file.clone());
            assert_eq!(earlier, None, "{} in {}", &found[1], file.display());
        }
    }
    assert!(seen.contains_key("Runtime") && seen.contains_key("Registry"));
}

#[test]
fn tools_know_neither_the_protocol_nor_each_other() {
    let dependency = Regex::new(r"(?m)^(agentbox[\w-]*|tokio|rmcp)\b").unwrap();
    let shared = ["agentbox-tool", "agentbox-regex", "agentbox-sys", "agentbox-common"];
    let manifests =
        sources("cmds".as_ref()).into_iter().filter(|(file, _)| file.ends_with("Cargo.toml"));
    let used: Vec<_> = manifests
        .flat_map(|(_, text)| {
            dependency.find_iter(&text).map(|it| it.as_str().to_owned()).collect::<Vec<_>>()
        })
        .collect();
    assert!(
        !used.is_empty() && used.iter().all(|name| shared.contains(&name.as_str())),
        "{used:?}"
    );
}

/// `Cargo.toml` gives the reasons. Neither mistake shows in a debug build.
#[test]
fn the_release_profile_strips_the_binary_and_optimises_every_crate() {
    let manifest: toml::Table = include_str!("../Cargo.toml").parse().unwrap();
    let overrides = manifest["profile"]["release"]["package"].as_table().unwrap();
    assert_eq!(overrides["agentbox"].get("strip"), Some(&true.into()));
    for (name, settings) in overrides {
        assert_ne!(settings.get("opt-level"), Some(&0.into()), "{name}");
    }
}
