//! `--mcp-config`: the files that other clients really write.

use serde_json::{Value, json};

use crate::support::{Client, Scratch, assert_has, program};

fn entry(more: Value) -> Value {
    let mut entry = json!({"command": program("scripted-server")});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

fn serve(scratch: &Scratch, name: &str, text: impl ToString) -> Client {
    let mut command =
        scratch.command(&["mcp", "--mcp-config", &scratch.write(name, text.to_string())]);
    command.env("TOKEN", "hunter2");
    Client::start(command).initialized()
}

#[test]
fn agentbox_itself_and_what_is_disabled_are_skipped() {
    let scratch = Scratch::new();
    let servers = json!({"mcpServers": {
        "my server": entry(json!({"args": [], "env": {"N": 1}, "alwaysAllow": []})),
        "agentbox": {"command": "agentbox", "args": ["mcp"]},
        "off": {"command": "x", "disabled": true},
    }});
    let file = scratch.write("mcp.json", format!("\u{feff}{servers:#}").replace('\n', "\r\n"));
    let report = scratch.run(&["doctor", "--mcp-config", &file]).stdout;
    assert_eq!(report.matches("  server ").count(), 1, "{report}");
    assert_has(&scratch.run(&["run", "--mcp-config", &file, "my_server__env"]).ok(), &["N=1\n"]);
}

#[test]
fn an_excluded_tool_is_neither_listed_nor_run() {
    let scratch = Scratch::new();
    let file = json!({"mcpServers": {
        "a": entry(json!({"includeTools": ["pid", "env"], "excludeTools": ["env"]})),
        "b": entry(json!({"excludeTools": ["pid"]})),
    }});
    let mut client = serve(&scratch, "settings.json", file);
    let listed = client.listed(json!({"group": "mcp"}));
    assert_eq!(
        listed.iter().filter(|name| name.starts_with("a__")).collect::<Vec<_>>(),
        ["a__pid"]
    );
    client.sh("a__pid && b__env").ok();
    client.run(&["a__env"]).errs(2, &["unknown tool"]);
    client.sh("b__pid").fails(127, &[]);
}

#[test]
fn an_editors_variables_comments_and_env_file_are_read() {
    let scratch = Scratch::new();
    scratch.write("project/.env", "# keys\r\nexport FROM_FILE='a$b'\r\nBOTH=file\r\n");
    let env =
        json!({"W": "${workspaceFolder}/w", "H": "${userHome}", "T": "$TOKEN", "BOTH": "entry"});
    let server = entry(json!({"type": "stdio", "envFile": "${workspaceFolder}/.env", "env": env}));
    let text = format!("// mine\n{{ /* only one */ \"servers\": {{\"s\": {server},}}, }}");
    let environment = serve(&scratch, "project/.vscode/mcp.json", text).run(&["s__env"]).ok();
    let workspace = format!("W={}\n", scratch.path("project/w").display());
    let home = format!("H={}\n", scratch.path("project").parent().unwrap().display());
    assert_has(
        &environment,
        &["FROM_FILE=a$b\n", "BOTH=entry\n", "T=hunter2\n", &workspace, &home],
    );
}

#[test]
fn claude_codes_file_gives_the_users_servers_and_this_projects() {
    let scratch = Scratch::new();
    let only = |name: &str| json!({"mcpServers": {name: entry(json!({"includeTools": ["pid"]}))}});
    let mut file = only("user");
    file["projects"] =
        json!({scratch.path("root").to_str().unwrap(): only("here"), "/other": only("there")});
    let listed = serve(&scratch, ".claude.json", file).listed(json!({"group": "mcp"}));
    assert_eq!(listed, ["here__pid", "user__pid"]);
}

#[test]
fn an_entry_that_cannot_be_used_costs_only_itself() {
    let scratch = Scratch::new();
    let file = json!({"mcpServers": {
        "typed": {"command": "x", "args": "s3cret"},
        "old": {"type": "sse", "url": "http://example.com"},
        "lost": entry(json!({"envFile": "absent"})),
        "good": entry(json!({})),
    }});
    let mut client = serve(&scratch, "mcp.json", file);
    client.run(&["good__pid"]).ok();
    crate::support::eventually("each is reported", || {
        client.stderr().matches("is skipped").count() == 3
    });
    assert_has(&client.stderr(), &["'typed' is skipped: `args`", "'old'", "absent: No such file"]);
    assert!(!client.stderr().contains("s3cret"));
    let broken = scratch.write("mcp.json", "{\n\"mcpServers\": }");
    scratch.run(&["mcp", "--mcp-config", &broken]).fails(2, &["mcp.json", "line 2"]);
}
