//! The multicall binary and its own subcommands.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, finish};

fn tool_names(scratch: &Scratch) -> Vec<String> {
    scratch.run(&["--list"]).ok().lines().map(String::from).collect()
}

#[test]
fn every_listing_gives_the_same_tools_in_byte_order() {
    let scratch = Scratch::new();
    let names = tool_names(&scratch);
    assert!(
        names.is_sorted()
            && ["[", "egrep", "hostname", "uptime"]
                .iter()
                .all(|name| names.contains(&name.to_string()))
    );
    let mut client = scratch.serve(&[]);
    assert_eq!(client.listed(json!({})), names);
    let listing = client.call("list_tools", json!({}))["result"]["structuredContent"].take();
    assert_eq!(
        serde_json::from_str::<Value>(&scratch.run(&["tools", "--json"]).ok()).unwrap(),
        listing
    );
    assert!(listing.to_string().len() <= 30_000);
    for tool in listing["tools"].as_array().unwrap() {
        assert!(
            tool["usage"].as_str().unwrap().starts_with(tool["name"].as_str().unwrap()),
            "{tool}"
        );
        assert!(
            tool["synopsis"] != "" && tool["group"].is_string() && tool["caps"] != json!([]),
            "{tool}"
        );
    }
    assert_has(&scratch.run(&["tools"]).ok(), &["textutils\n", "  grep "]);
}

#[test]
fn every_tool_has_help_and_errors_in_its_own_name() {
    let scratch = Scratch::new();
    let is_raw_key = |word: &str, name: &str| {
        ["about", "usage", "help", "error"]
            .iter()
            .any(|key| word.starts_with(&format!("{name}-{key}")))
    };
    // POSIX makes `--help` an ordinary operand of `test`.
    for name in tool_names(&scratch).iter().filter(|name| *name != "test") {
        let help = scratch.run(&[name, "--help"]);
        assert!(
            help.code == i32::from(name == "false") && help.stdout.contains(name.as_str()),
            "{name}: {help:?}"
        );
        let error = scratch.run(&[name, "--no-such-flag"]);
        for word in help.stdout.split_whitespace().chain(error.stderr.split_whitespace()) {
            assert!(
                !is_raw_key(word, name) && !is_raw_key(word, "common") && !is_raw_key(word, "clap"),
                "{name}: {word}"
            );
        }
        if !["echo", "expr", "false", "printf", "true", "["].contains(&name.as_str()) {
            assert!(error.code != 0 && error.stderr.contains("no-such-flag"), "{name}: {error:?}");
            assert!(
                error.stderr.starts_with(&format!("{name}: ")) || name.ends_with("grep"),
                "{name}: {error:?}"
            );
        }
    }
}

#[test]
fn an_unknown_tool_has_one_message_on_every_surface() {
    let scratch = Scratch::new();
    let direct = scratch.run(&["gerp", "x"]).fails(2, &["'gerp'", "did you mean 'grep'?"]);
    assert_eq!(scratch.serve(&[]).run(&["gerp"]).errs(2, &[]).stderr, direct.stderr);
    assert_eq!(scratch.run(&["run", "gerp"]).fails(2, &[]).stderr, direct.stderr);
    scratch.run(&["sh", "-c", "gerp"]).fails(127, &["gerp: command not found"]);
}

#[test]
fn install_and_uninstall_touch_only_their_own_links() {
    let scratch = Scratch::new();
    scratch.write("bin/cat", "mine");
    std::os::unix::fs::symlink("cat", scratch.path("bin/ls")).unwrap();
    scratch.run(&["--install", "../bin"]).fails(1, &["bin/cat", "bin/ls", "left as it is"]);
    assert!(!scratch.path("bin/sh").exists() && !scratch.path("bin/bash").exists());
    assert_eq!(finish(scratch.command_of(scratch.path("bin/seq"), &["2"])).ok(), "1\n2\n");
    scratch.run(&["--install", "../bin", "sh", "seq"]).ok();
    assert!(scratch.path("bin/sh").exists());
    scratch.run(&["--install", "../bin", "sedd"]).fails(2, &["did you mean"]);
    scratch.run(&["--uninstall", "../bin"]).ok();
    assert_eq!(scratch.run(&["ls", "../bin"]).ok(), "cat\nls\n");
    assert_eq!(scratch.read("bin/cat"), "mine");
}

#[test]
fn help_version_and_completions_go_to_stdout() {
    let scratch = Scratch::new();
    assert_has(&scratch.run(&["--help"]).ok(), &["mcp", "--install"]);
    assert_eq!(
        scratch.run(&["--version"]).ok(),
        format!("agentbox {}\n", env!("CARGO_PKG_VERSION"))
    );
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&scratch.run(&["completions", shell]).ok(), &["sha256sum", "read-only"]);
    }
    scratch.run(&["mcp", "--sandbox"]).fails(2, &["--sandbox"]);
}

#[test]
fn a_tool_reads_no_configuration() {
    let scratch = Scratch::new();
    scratch.write(".config/agentbox/config.toml", "not toml");
    assert_eq!(scratch.run(&["echo", "fine"]).ok(), "fine\n");
    scratch.run(&["run", "echo"]).fails(2, &["config.toml:1"]);
}

#[test]
fn a_tool_whose_reader_has_gone_ends_quietly() {
    let scratch = Scratch::new();
    let mut child =
        scratch.command(&["yes"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), output.stderr), (Some(libc::SIGPIPE), Vec::new()));
}

#[test]
fn names_need_not_be_utf8() {
    let scratch = Scratch::new();
    let name = OsStr::from_bytes(b"caf\xe9");
    std::fs::write(scratch.path("root").join(name), "text\n").unwrap();
    for words in [&["cat"][..], &["grep", "x"], &["run", "cat"]] {
        assert_eq!(scratch.command(words).arg(name).output().unwrap().stdout, b"text\n");
    }
}

#[test]
fn run_uses_its_own_streams_uncapped() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["run", "seq", "100000"]).ok().lines().count(), 100_000);
    let mut command =
        scratch.command(&["run", "--timeout", "60", "sh", "-c", "cat /dev/stdin; exit 3"]);
    command.stdin(std::fs::File::open(scratch.write("input", "typed\n")).unwrap());
    assert_eq!(finish(command).fails(3, &[]).stdout, "typed\n");
    scratch.write("root/here", "here");
    scratch.write("other/here", "there");
    assert_eq!(
        scratch.run(&["run", "--root", "../other", "--read", ".", "cat", "here"]).ok(),
        "here"
    );
    scratch.run(&["run", "cat", "../input"]).fails(1, &["Permission denied", "--read"]);
    scratch.run(&["run", "--timeout", "0.1", "sleep", "600"]).fails(124, &["timed out"]);
    scratch.run(&["run", "--deny", "ls", "ls", "--help"]).fails(126, &["not among the allowed"]);
}

#[test]
fn doctor_says_what_to_fix() {
    let scratch = Scratch::new();
    assert_has(&scratch.run(&["doctor"]).ok(), &["ok       sandbox: Landlock"]);
    let config = scratch.write(
        "config.toml",
        "host_programs = ['no-such-program']\n[servers.gone]\ncommand = ['/no/such/server']",
    );
    let report = scratch.run(&["doctor", "--config", &config]).fails(1, &[]).stdout;
    assert_has(
        &report,
        &["problem  server gone", "No such file", "'no-such-program' was not found"],
    );
}

#[test]
fn doctor_gives_the_limits_and_protection_in_force() {
    let scratch = Scratch::new();
    assert_has(&scratch.run(&["doctor"]).ok(), &["jobs: none", "time: 120 s a call\n"]);
    let options = ["--max-jobs", "3", "--max-timeout", "900", "--protect", "*.lock"];
    assert_has(
        &scratch.run(&[&["doctor", "--unprotect", ".envrc"][..], &options].concat()).ok(),
        &["jobs: up to 3", "up to 900 s", "; also *.lock; but not .envrc\n"],
    );
}

#[test]
fn mv_carries_a_tree_to_another_file_system_and_keeps_the_source_of_a_failed_copy() {
    let (scratch, other) = (Scratch::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    let script = r#"mkdir d; echo x > d/f; ln d/f d/g; chmod 640 d/f; touch -d @5 d/f
        mv -v d "$0" | cut -d ' ' -f 1 | uniq -c; ls; stat -c '%a %h %Y' "$0/d/g"
        seq 9999 > big; (trap '' XFSZ; ulimit -f 1; mv big "$0" 2>&-) || wc -l < big"#;
    assert_eq!(
        scratch.run(&["sh", "-c", script, other.path().to_str().unwrap()]).ok(),
        "      1 created\n      2 copied\n      3 removed\n640 2 5\n9999\n"
    );
}

#[test]
fn the_workspace_has_one_binary_so_that_installing_from_git_needs_no_name() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let targets = packages.iter().flat_map(|package| package["targets"].as_array().unwrap());
    let binaries: Vec<_> =
        targets.filter(|target| target["kind"][0] == "bin").map(|target| &target["name"]).collect();
    assert_eq!(binaries, ["agentbox"]);
}
