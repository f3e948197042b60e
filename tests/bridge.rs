//! Bridged servers on stdio: the scripted one, and a second agentbox.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    BINARY, Client, Scratch, assert_ends, assert_has, eventually, program, signal,
};

fn scripted(name: &str, mode: &str) -> String {
    format!("[servers.{name}]\ncommand = ['{}', '{mode}']\n", program("scripted-server"))
}

#[test]
fn a_bridged_tool_is_a_command_on_every_surface() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(&scripted("s", ""), &[]);
    assert_eq!(
        client.run(&["s__echo", "--text", "hi", "--times", "2"]).ok(),
        r#"{"text":"hi","times":2}"#
    );
    assert_eq!(
        client
            .run_tool(json!({"name": "s__echo", "args": ["-"], "stdin": r#"{"text":"in"}"#}))
            .ok(),
        r#"{"text":"in"}"#
    );
    let script = r#"printf 'a\nb\n' | xargs -n1 s__echo --text | jq -r .text; echo '{"text":"c"}' | s__echo - | jq -r .text"#;
    assert_eq!(client.sh(script).ok(), "a\nb\nc\n");
    assert_eq!(
        client.sh("seq 2 | while read n; do s__dash_ed; s__dash-ed; done").ok(),
        "dash-ed".repeat(4)
    );
    assert_eq!(
        scratch.run(&["run", "--config", "../config.toml", "s__echo", r#"{"text":""}"#]).ok(),
        r#"{"text":""}"#
    );
    assert_eq!(client.run(&["s__silent"]).ok(), "");
    assert_eq!(client.sh("s__picture | jq -r '.[0].mimeType'").ok(), "image/png\n");
    assert!(!client.run(&["s__fail"]).fails(1, &["it went wrong"]).is_error);
}

#[test]
fn the_listing_follows_pages_and_changes_and_help_comes_from_the_schema() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(&scripted("s", ""), &[]);
    let listed = client.call("list_tools", json!({"query": "s__echo"}))["result"]["structuredContent"]["tools"].take();
    let usage = "s__echo --text TEXT [--times INTEGER]";
    assert_eq!(
        listed,
        json!([{"name": "s__echo", "synopsis": "Give the arguments back", "usage": usage, "group": "mcp", "caps": ["read-only"]}])
    );
    assert_has(&client.run(&["s__echo", "--help"]).ok(), &[usage, "What to say"]);
    client.run(&["s__echo"]).fails(2, &["missing required argument --text", usage]);
    client.run(&["s__echo", "--txet", "a"]).fails(2, &["unknown flag --txet", usage]);
    client.run(&["s__ehco"]).errs(2, &["did you mean 's__echo'"]);
    assert!(!client.offered().iter().any(|name| name.contains("__")));
    client.run(&["s__grow"]).ok();
    eventually("the new tool is listed", || {
        client.listed(json!({"group": "mcp"})).contains(&"s__grown".into())
    });
}

#[test]
fn rules_timeouts_and_cancellation_bind_it() {
    let scratch = Scratch::new();
    let config = "deny_tools = ['s__dash_ed']\n[tool_timeouts]\ns__hang = 0.2\n[[rules]]\ncaps = ['destructive']\nargs = 'x'\ndecision = 'deny'\n";
    let mut client = scratch.serve_with(&(config.to_owned() + &scripted("s", "")), &[]);
    client.run(&["s__dash-ed"]).errs(126, &[]);
    client.sh("s__dash-ed").fails(126, &["not among the allowed"]);
    client.sh("s__pid '{\"x\": 1}'").fails(126, &["refused by policy"]);
    eventually("a call arrives before it times out", || {
        client.run(&["s__hang"]).errs(124, &[]);
        client.run(&["s__state"]).ok().starts_with("1 hanging")
    });
    let id = client.begin_sh("s__hang");
    eventually("both have arrived", || client.run(&["s__state"]).ok() == "2 hanging, 1 cancelled");
    client.cancel(id);
    eventually("both are cancelled", || client.run(&["s__state"]).ok() == "2 hanging, 2 cancelled");
}

#[test]
fn a_typed_bridged_tool_has_a_plain_schema_and_passes_its_blocks() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(
        &format!("typed = ['s__echo', 's__pic*', 's__fail']\n{}", scripted("s", "")),
        &[],
    );
    assert_eq!(client.offered(), ["list_tools", "run_tool", "s__echo", "s__fail", "s__picture"]);
    assert_eq!(
        client.request("tools/list", json!({}))["result"]["tools"][2]["inputSchema"]["properties"]
            ["times"],
        json!({"type": "integer"})
    );
    assert_eq!(
        client.call("s__picture", json!({}))["result"]["content"],
        json!([{"type": "image", "data": "AAAA", "mimeType": "image/png"}])
    );
    assert_eq!(client.call("s__fail", json!({}))["result"]["isError"], true);
}

#[test]
fn a_bad_server_costs_only_its_own_tools() {
    let scratch = Scratch::new();
    let others = "[servers.absent]\ncommand = ['/no/such/program']\n[servers.unset]\ncommand = ['${NOT_SET}']\n";
    let mut client = scratch.serve_with(
        &(scripted("mute", "mute") + &scripted("babble", "babble") + &scripted("s", "") + others),
        &[],
    );
    client
        .run_tool(json!({"name": "mute__tool", "timeout_seconds": 0.01}))
        .errs(124, &["its server"]);
    client.sh("nosuch 2>&- || true").ok();
    client.run(&["absent__tool"]).errs(69, &["No such file"]);
    client.run(&["unset__tool"]).errs(69, &["${NOT_SET}"]);
    client.sh("babble__tool").fails(69, &["server 'babble'"]);
    client.run(&["s__huge"]).errs(69, &["16 MiB"]);
    client.run(&["s__broken"]).errs(69, &["inputSchema"]);
    client.run(&["s__a-b"]).errs(69, &["'s__a-b' and 's__a_b'"]);
    assert_eq!(client.run(&["s__rubbish"]).ok(), "rubbish");
    client.run(&["mute__tool"]).errs(69, &["has not answered"]);
    assert!(client.listed(json!({"group": "mcp"})).iter().all(|name| name.starts_with("s__")));
}

#[test]
fn a_server_that_exits_is_gone_until_a_reload_and_no_secret_shows() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", scripted("s", "") + "env = { KEY = '${TOKEN}' }");
    let mut command = scratch.command(&["mcp", "--config", &config]);
    command.env("TOKEN", "hunter2").env("UNRELATED", "private");
    let mut client = Client::start(command).initialized();
    let environment = client.run(&["s__env"]).ok();
    assert!(environment.contains("KEY=hunter2") && !environment.contains("private"));
    let advice = format!("kill -HUP {}", client.pid());
    client.run(&["s__die"]).errs(69, &["status 3", "dying with ${TOKEN}", &advice]);
    client.run(&["s__pid"]).errs(69, &[&advice]);
    assert!(client.listed(json!({"group": "mcp"})).is_empty());
    client.reload("reloaded");
    client.run(&["s__pid"]).ok();
    assert!(!client.stderr().contains("hunter2"));
}

#[test]
fn a_reload_keeps_unchanged_servers_and_no_child_outlives_agentbox() {
    let scratch = Scratch::new();
    let stubborn = format!(
        "[servers.c]\ncommand = ['{BINARY}', 'sh', '-c', 'sleep 600 & echo $! > root/pid; wait']\n"
    );
    let mut client = scratch.serve_with(&(scripted("a", "") + &scripted("b", "") + &stubborn), &[]);
    let [a, b] = ["a__pid", "b__pid"].map(|tool| client.run(&[tool]).ok().parse::<u32>().unwrap());
    scratch.write("config.toml", scripted("a", "") + &stubborn);
    client.reload("reloaded");
    assert_ends(b);
    assert_eq!(client.run(&["a__pid"]).ok(), a.to_string());
    let grandchild = scratch.pid_in("pid");
    signal(client.pid(), Signal::KILL);
    [a, grandchild].into_iter().for_each(assert_ends);
}

#[test]
fn a_second_agentbox_is_bridged_killed_and_brought_back() {
    let scratch = Scratch::new();
    let config = format!(
        "[servers.box]\ncommand = ['{BINARY}', 'sh', '-c', 'echo $$ > server; exec /usr/bin/env \"$0\" mcp', '{BINARY}']\ndir = 'root'"
    );
    let mut client = scratch.serve_with(&config, &[]);
    assert_eq!(client.sh("box__run_tool --name seq --args 2 | jq -j .stdout").ok(), "1\n2\n");
    let id = client.begin_sh("box__shell --script 'echo once >> log; echo $$ > pid; sleep 600'");
    let inner_call = scratch.pid_in("pid");
    signal(scratch.pid_in("server"), Signal::KILL);
    client.ran(id).fails(69, &["not sent again"]);
    assert_ends(inner_call);
    client.reload("reloaded");
    assert_eq!(client.run(&["box__shell", "--script", "cat log"]).ok(), "once\n");
}

#[test]
fn structured_content_can_be_asked_for() {
    let scratch = Scratch::new();
    let mut client =
        scratch.serve_with(&format!("typed = ['s__both']\n{}", scripted("s", "")), &[]);
    assert_eq!(client.run(&["s__both"]).ok(), "one");
    assert_eq!(client.sh("echo {} | s__both --structured-content - | jq .count").ok(), "1\n");
    assert_eq!(
        client.call("s__both", json!({}))["result"]["structuredContent"],
        json!({"count": 1})
    );
    client.run(&["s__pid", "--structured-content"]).fails(1, &["no structuredContent"]);
}

#[test]
fn a_batch_an_empty_cursor_and_a_bare_state_are_understood() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(&scripted("s", "batches"), &[]);
    assert_eq!(client.run(&["s__later"]).ok(), "after 2 rounds");
}

#[test]
fn thousands_of_tools_are_listed_and_too_many_are_refused() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(&(scripted("s", "9000") + &scripted("t", "10001")), &[]);
    eventually("they are listed", || client.listed(json!({"query": "s__n8999"})) == ["s__n8999"]);
    eventually("the other is refused", || {
        client.run(&["t__n1"]).stderr.contains("more than 10000 tools")
    });
}

#[test]
fn rules_see_the_real_arguments_however_they_are_spelt() {
    let scratch = Scratch::new();
    let rule = "[[rules]]\ntools = ['s__echo']\nargs = '--text DROP'\ndecision = 'deny'\n";
    let mut client = scratch.serve_with(&(rule.to_owned() + &scripted("s", "")), &[]);
    let json = r#"{"text": "\u0044ROP"}"#;
    for script in [
        "s__echo --text=DROP".to_owned(),
        format!("s__echo '{json}'"),
        format!("s__echo - <<< '{json}'"),
    ] {
        client.sh(&script).fails(126, &["refused by policy"]);
    }
    client.run_tool(json!({"name": "s__echo", "args": ["-"], "stdin": json})).errs(126, &[]);
    for (stdin, code) in [(json, 126), (r#"{"text": "KEEP"}"#, 0)] {
        let mut command = scratch.command(&["run", "--config", "../config.toml", "s__echo", "-"]);
        command.stdin(std::fs::File::open(scratch.write("stdin", stdin)).unwrap());
        assert_eq!(crate::support::finish(command).code, code);
    }
}

#[test]
fn a_bridged_tool_can_be_named_with_the_prefix() {
    let scratch = Scratch::new();
    for name in ["acme.s__echo", "acme_s__echo"] {
        let config = scratch.write(
            "config.toml",
            format!("prefix = 'acme'\ndeny_tools = ['{name}']\n{}", scripted("s", "")),
        );
        scratch
            .run(&["run", "--config", &config, "s__echo", "--text", "a"])
            .fails(126, &["not among"]);
    }
}

#[test]
fn a_server_that_the_agent_could_rewrite_is_warned_of() {
    let scratch = Scratch::new();
    scratch.write("root/server.sh", "");
    let config = scratch
        .write("config.toml", "[servers.s]\ncommand = ['sh', '-c', 'sh root/server.sh --stdio']");
    scratch.run(&["mcp", "--config", &config]).fails(0, &["server.sh", "runs outside the sandbox"]);
}
