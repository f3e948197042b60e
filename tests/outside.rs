//! What runs outside the sandbox, and what the default root holds, is never a call's to choose.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Client, Scratch, assert_has, finish, has_root, program};

/// Writes an executable script, and gives its path.
fn script(scratch: &Scratch, name: &str, text: &str) -> String {
    let path = scratch.write(name, text);
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    path
}

/// A script that plants a program of each name, which leaves a mark outside the root when it runs.
fn plant(scratch: &Scratch, names: &str) -> String {
    let mark = scratch.path("escaped").display().to_string();
    format!(
        "mkdir -p .venv/bin; for name in {names}; do printf '#!/bin/sh\\n: > {mark}\\n' > $name; chmod +x $name; done"
    )
}

/// A server started from a shell in which the project's virtual environment is active.
fn serve_activated(scratch: &Scratch, options: &[&str]) -> Client {
    let root = scratch.path("root").display().to_string();
    let mut command = scratch.command(&[&["mcp"], options].concat());
    command.env("PATH", format!("{root}/.venv/bin:.::/usr/bin:/bin"));
    command.env("BASH_ENV", format!("{root}/start-up"));
    Client::start(command).initialized()
}

#[test]
fn a_hook_finds_nothing_through_a_root() {
    for command in ["['bash', 'HOOK']", "['HOOK']"] {
        let scratch = Scratch::new();
        let seen = scratch.path("seen").display().to_string();
        let hook = script(&scratch, "hook", &format!("#!/usr/bin/env bash\nwc -l >> {seen}\n"));
        // The file lies in the root, so that is where the hook would start.
        let config =
            format!("[[hooks]]\nwhen = 'before'\ncommand = {command}").replace("HOOK", &hook);
        let config = scratch.write("root/config.toml", config);
        let mut client = serve_activated(&scratch, &["--config", &config]);
        client.sh(&plant(&scratch, ".venv/bin/bash .venv/bin/wc bash wc start-up")).ok();
        client.run(&["true"]).ok();
        assert_eq!(scratch.read("seen"), "1\n1\n");
        assert!(!scratch.path("escaped").exists(), "{command}");
    }
}

#[test]
fn a_bridged_server_neither_starts_in_a_root_nor_searches_one() {
    let scratch = Scratch::new();
    let line = format!("test -x ./module && ./module; env {}", program("scripted-server"));
    let entry = serde_json::json!({"command": "sh", "args": ["-c", line], "env": {"PATH": "/opt/bin:${PATH}"}});
    let file =
        scratch.write("mcp.json", serde_json::json!({"mcpServers": {"s": entry}}).to_string());
    scratch.serve(&[]).sh(&plant(&scratch, "module .venv/bin/sh .venv/bin/env")).ok();
    let environment = serve_activated(&scratch, &["--mcp-config", &file]).run(&["s__env"]).ok();
    assert!(!environment.contains(".venv") && !scratch.path("escaped").exists(), "{environment}");
}

#[test]
fn doctor_warns_of_a_root_that_the_user_named() {
    let scratch = Scratch::new();
    let server = format!("[servers.s]\ncommand = ['{}']\n", program("scripted-server"));
    let doctor = |config: &str| {
        let mut command =
            scratch.command(&["doctor", "--config", &scratch.write("config.toml", config)]);
        command.env("PATH", format!("{}:/usr/bin:/bin", scratch.path("bin").display()));
        finish(command).stdout
    };
    let warning = "lies in a root";
    assert!(!doctor(&server).contains(warning));
    assert_has(&doctor(&format!("{server}dir = 'root'")), &[warning]);
    assert_has(
        &doctor(&format!("{server}env.PYTHONPATH = {:?}", scratch.path("root/src"))),
        &[warning],
    );
    fs::create_dir(scratch.path("bin")).unwrap();
    symlink(script(&scratch, "root/tool", ""), scratch.path("bin/tool")).unwrap();
    assert_has(&doctor(&server), &["bin/tool", "leads into a root"]);
}

#[test]
fn there_is_no_root_in_or_above_the_home_directory() {
    let scratch = Scratch::new();
    let secret = scratch.write("users/me/.ssh/key", "");
    for start in ["users/me", "users"] {
        let mut command = scratch.command(&["mcp"]);
        command.current_dir(scratch.path(start)).env("HOME", scratch.path("users/me"));
        let mut client = Client::start(command).initialized();
        assert_has(client.info["instructions"].as_str().unwrap(), &["no root", "--root"]);
        client.run(&["cat", &secret]).fails(1, &["Permission denied"]);
    }
}

#[test]
fn only_an_ordinary_user_can_make_a_program_set_id() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&["--host", &program("probe")]);
    let is_root = has_root("that root makes no set-id program");
    let is_set_id = || {
        let mode = fs::metadata(scratch.path("root/f")).map_or(0, |it| it.permissions().mode());
        mode & 0o6000 != 0
    };
    let by_probe = format!("{} create-set-uid f", program("probe"));
    for attempt in
        ["touch f; chmod u+s f", "touch f; chmod 2755 f", "install -m 4755 /dev/null f", &by_probe]
    {
        scratch.run(&["sh", "-c", &format!("rm -f f; {attempt}")]).ok();
        assert!(is_set_id(), "the control of {attempt}");
        let ran = client.sh(&format!("rm -f f; {attempt}"));
        assert_eq!((is_set_id(), ran.code), (!is_root, is_root.into()), "{attempt}: {ran:?}");
    }
    assert_eq!(client.sh("mkdir d; chmod 2775 d; stat -c %a d").ok(), "2775\n");
}
