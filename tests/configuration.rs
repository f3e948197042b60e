//! The configuration file: where it is found, how mistakes are reported, and reloading.

use serde_json::json;

use crate::support::{Scratch, assert_has, finish};

#[test]
fn a_mistake_is_reported_with_its_file_and_line() {
    let scratch = Scratch::new();
    for (config, expected) in [
        ("\ndeny_tool = []", ":2: unknown key `deny_tool`; did you mean `deny_tools`?"),
        ("[sandbox]\n\nnetwrok = true", ":3: unknown key `netwrok`; did you mean `network`?"),
        ("default_decision = 'alow'", ":1: unknown value `alow`; did you mean `allow`?"),
        ("\ndev = 'yes'", ":2: invalid type: string \"yes\", expected a boolean"),
        ("[env]\ndev = true", ":2: `dev` is below [env]"),
        ("[tool_timeouts]\nmax_jobs = 4", ":2: `max_jobs` is below [tool_timeouts]"),
        ("max_timeout_seconds = 0", ":1: max_timeout_seconds: must be"),
        ("prefix = 3", ":1: invalid type"),
        ("\n\ndefault_timeout_seconds = 0", ":3: default_timeout_seconds: must be"),
        ("[[rules]]\ndecision = 'ask'\n[[rules]]\ndecision = 'ask'\nargs = '('", ":5: rules.args:"),
        (
            "[[rules]]\ndecision = 'ask'\ncaps = ['destructve']",
            ":3: rules.caps: unknown value `destructve`; did you mean `destructive`?",
        ),
        ("[[rules]]\ntools = ['rm']", ":1: missing field `decision`"),
        ("\n[servers.a]", ":2: servers.a: needs either `command` or `url`"),
        (
            "[servers.a-b]\nurl = 'http://x'\n[servers.a_b]\nurl = 'http://x'",
            "'a-b' and 'a_b' have the same exposed name",
        ),
        (
            "[[rules]]\ndecision = 'deny'\nargs = \"\\bpush\\b\"",
            ":3: rules.args: holds a backspace",
        ),
        ("[env]\nA = 'b'\ndefault_decision = 'deny'", ":3: `default_decision` is below [env]"),
        (
            "[tool_timeouts]\nmax_output_bytes = 5",
            ":2: `max_output_bytes` is below [tool_timeouts]",
        ),
        ("deny_tools = ['git push']", ":1: deny_tools: \"git push\" can match no command"),
        ("[sandbox]\nenabled = false\nread_only = true", ":3: sandbox.read_only: cannot hold"),
    ] {
        scratch
            .run(&["mcp", "--config", &scratch.write("config.toml", config)])
            .fails(2, &["config.toml:", expected]);
    }
    scratch.run(&["mcp", "--config", "absent.toml"]).fails(2, &["absent.toml: No such file"]);
    scratch.run(&["mcp", "--root", "absent"]).fails(2, &["'absent' as a root"]);
}

#[test]
fn a_name_that_matches_no_tool_is_reported() {
    let scratch = Scratch::new();
    for config in [
        "deny_tools = ['chmdo']",
        "[[rules]]\ntools = ['chmdo']\ndecision = 'deny'",
        "[tool_timeouts]\nchmdo = 1",
    ] {
        scratch
            .run(&["mcp", "--config", &scratch.write("config.toml", config)])
            .fails(2, &["'chmdo'", "did you mean 'chmod'?"]);
    }
    scratch
        .run(&["mcp", "--deny", "sudo", "--deny", "ssh", "--deny", "nc", "--deny", "yum"])
        .fails(0, &[]);
    scratch
        .run(&["mcp", "--deny", "not-installed-here"])
        .fails(0, &["'not-installed-here', which matches no tool"]);
}

#[test]
fn a_file_loads_as_editors_save_it() {
    let scratch = Scratch::new();
    let text = "\u{feff}# caf\u{e9}\r\n[env]\r\nA = 'b'\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        assert_eq!(
            scratch.run(&["run", "--config", &scratch.write("config.toml", bytes), "env"]).ok(),
            "A=b\n"
        );
    }
    scratch
        .run(&["mcp", "--config", &scratch.write("config.toml", b"\n# caf\xe9")])
        .fails(2, &[":2: not valid UTF-8"]);
}

#[test]
fn the_option_then_the_variable_then_the_users_file_is_read_and_never_the_workspace() {
    let scratch = Scratch::new();
    let file = |name: &str| scratch.write(name, format!("env = {{ FROM = '{name}' }}"));
    let [option, variable, _, _, inside] = [
        "a",
        "b",
        "xdg/agentbox/config.toml",
        ".config/agentbox/config.toml",
        "root/agentbox/config.toml",
    ]
    .map(file);
    let source = |options: &[&str], variables: &[(&str, &str)]| {
        let mut command = scratch.command(&[&["run"], options, &["printenv", "FROM"]].concat());
        command.envs(variables.iter().copied());
        finish(command)
    };
    let xdg = scratch.path("xdg").display().to_string();
    let both = [("AGENTBOX_CONFIG", variable.as_str()), ("XDG_CONFIG_HOME", &xdg)];
    assert_eq!(source(&["--config", &option], &both).ok(), "a\n");
    assert_eq!(source(&[], &both).ok(), "b\n");
    assert_eq!(source(&[], &both[1..]).ok(), "xdg/agentbox/config.toml\n");
    assert_eq!(source(&[], &[("XDG_CONFIG_HOME", ".")]).ok(), ".config/agentbox/config.toml\n");
    source(&["--config", &inside, "--unsupervised"], &[]).fails(0, &["lies in a root"]);
}

#[test]
fn relative_paths_start_at_the_file_and_options_add_to_its_lists() {
    let scratch = Scratch::new();
    let [_, second] = ["first/a", "second/b"].map(|name| scratch.write(name, name));
    let mut client = scratch.serve_with("[sandbox]\nroots = ['first']", &["--root", "../second"]);
    assert_eq!(client.run(&["cat", "a", &second]).ok(), "first/asecond/b");
}

#[test]
fn sighup_reloads_and_a_bad_file_leaves_the_old_one() {
    let scratch = Scratch::new();
    scratch.write("docs/file", "text");
    let mut client = scratch.serve_with("", &[]);
    let running =
        client.begin_sh("echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo survived");
    scratch.pid_in("pid");
    scratch.write("config.toml", "deny_tools = ['ls']\nsandbox.read = ['docs']");
    client.reload("reloaded");
    client.wait_for(|message| message["method"] == "notifications/tools/list_changed");
    scratch.write("config.toml", "deny_tools = [");
    client.reload("stays in force");
    client.run(&["ls"]).errs(126, &[]);
    assert_eq!(
        client.run_tool(json!({"name": "cat", "args": ["file"], "dir": "../docs"})).ok(),
        "text"
    );
    scratch.write("root/go", "");
    assert_eq!(client.ran(running).ok(), "survived\n");
}

#[test]
fn a_reload_that_finds_the_file_empty_or_gone_drops_no_rule() {
    let scratch = Scratch::new();
    let file = scratch.write(".config/agentbox/config.toml", "deny_tools = ['ls']");
    let mut client = scratch.serve(&[]);
    scratch.write(&file, "");
    client.reload("is empty");
    client.run(&["ls"]).errs(126, &[]);
    std::fs::remove_file(&file).unwrap();
    client.reload("No such file");
    client.run(&["ls"]).errs(126, &[]);
    scratch.write(&file, "rules = []");
    client.reload("reloaded");
    client.run(&["ls"]).ok();
}

#[test]
fn env_sets_a_variable_or_passes_one_on() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", "[env]\nA = 'file'\ndev = 'kept'\nmax_jobs = '4'");
    let options = ["--config", &config, "--env", "A=x=y", "--env", "OWN", "--env", "ABSENT"];
    let script = ["sh", "-c", "echo $A $OWN ${ABSENT-unset} ${OTHER-unset} $dev $max_jobs"];
    let mut command = scratch.command(&[&["run"], &options[..], &script].concat());
    command.env("OWN", "own").env("OTHER", "other");
    assert_eq!(finish(command).stdout, "x=y own unset unset kept 4\n");
    assert_has(&scratch.run(&["doctor", "--env", "ABSENT"]).stdout, &["problem  --env ABSENT"]);
    scratch.run(&["run", "--env", "=x", "true"]).fails(2, &["--env needs a name"]);
}

#[test]
fn write_adds_a_recorded_place_and_leaves_the_root() {
    let scratch = Scratch::new();
    for name in ["data/old", "notes", "other", "root/build/old"] {
        scratch.write(name, "old\n");
    }
    let mut client = scratch.serve_with("sandbox.write = ['data']", &["--write", "../notes"]);
    let ran = client.sh("echo new > here; rm ../data/old; echo new > ../notes");
    let id = ran.json["changes"]["id"].to_string();
    ran.ok();
    assert_eq!([scratch.read("root/here"), scratch.read("notes")], ["new\n"; 2]);
    client.sh("echo new > ../other").fails(1, &["Permission denied"]);
    client.run(&["undo", &id]).ok();
    assert_eq!([scratch.read("data/old"), scratch.read("notes")], ["old\n"; 2]);
    let mut client = scratch.serve(&["--read-only", "--write", "build"]);
    client.sh("echo new > build/old").ok();
    client.sh("echo new > here").fails(1, &["Permission denied"]);
    scratch.run(&["mcp", "--write", "absent"]).fails(2, &["cannot make 'absent' writable"]);
    std::os::unix::fs::symlink("../data", scratch.path("root/link")).unwrap();
    scratch.run(&["mcp", "--write", "link"]).fails(2, &["leads through a link inside a root"]);
}
