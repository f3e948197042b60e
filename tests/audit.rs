//! The audit log.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Scratch, assert_ends, children, eventually, signal};

fn lines(scratch: &Scratch) -> Vec<Value> {
    scratch.read("audit.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_call_and_each_nested_refusal_has_a_line_with_no_data_in_it() {
    let scratch = Scratch::new();
    let config = "audit_log = 'audit.jsonl'\ndeny_tools = ['rm']\n[[rules]]\ntools = ['mv']\ndecision = 'ask'";
    let mut client = scratch.serve_with(config, &[]);
    let script = "cat; echo $KEY; rm x; mv x y; exit 4";
    client.run_tool(json!({"name": "sh", "args": ["-c", script], "stdin": "hunter2", "env": {"KEY": "hunter2"}}));
    client.run(&["nope"]);
    client.run_tool(json!({"name": "ls", "args": "-l"}));
    let cancelled = client.begin_sh("echo $$ > pid; sleep 600");
    scratch.pid_in("pid");
    client.cancel(cancelled);
    eventually("the cancelled call is logged", || lines(&scratch).len() == 6);
    let summary =
        |line: &Value| json!([line["tool"], line["decision"], line["exit_code"], line["nested"]]);
    let expected = json!([
        ["rm", "deny", 126, true],
        ["mv", "declined", 126, true],
        ["sh", "allow", 4, null],
        ["nope", "invalid", 2, null],
        ["run_tool", "invalid", 2, null],
        ["sh", "allow", null, null],
    ]);
    assert_eq!(lines(&scratch).iter().map(summary).collect::<Value>(), expected);
    let line = &lines(&scratch)[2];
    assert_eq!(
        (&line["version"], &line["args"], &line["dir"]),
        (&json!(1), &json!(["-c", script]), &json!(scratch.path("root")))
    );
    assert!(
        line["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok()
            && line["duration_ms"].is_f64()
    );
    assert!(!scratch.read("audit.jsonl").contains("hunter2"));
    assert_eq!(scratch.path("audit.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_log_is_added_to_and_made_again_if_it_is_removed() {
    let scratch = Scratch::new();
    scratch.write("audit.jsonl", "{}\n");
    let mut client = scratch.serve_with("audit_log = 'audit.jsonl'", &[]);
    client.run(&["true"]).ok();
    assert_eq!(lines(&scratch).len(), 2);
    std::fs::remove_file(scratch.path("audit.jsonl")).unwrap();
    client.run(&["true"]).ok();
    assert_eq!(lines(&scratch).len(), 1);
}

#[test]
fn calls_are_refused_when_the_log_cannot_be_written() {
    let scratch = Scratch::new();
    scratch
        .serve_with("audit_log = '/dev/full'", &[])
        .run(&["touch", "ran"])
        .errs(126, &["audit log", "No space"]);
    assert!(!scratch.path("root/ran").exists());
    scratch
        .run(&["mcp", "--config", &scratch.write("config.toml", "audit_log = 'absent/log'")])
        .fails(2, &["audit log"]);
}

#[test]
fn a_call_leaves_its_line_when_the_server_is_killed() {
    for kills_all in [false, true] {
        let scratch = Scratch::new();
        let mut client = scratch.serve_with("audit_log = 'audit.jsonl'", &[]);
        client.run(&["true"]).ok();
        client.begin_sh("echo $$ > pid; sleep 600");
        scratch.pid_in("pid");
        let helpers = if kills_all { children(client.pid()) } else { Vec::new() };
        for pid in helpers.into_iter().chain([client.pid()]) {
            signal(pid, rustix::process::Signal::KILL);
            assert_ends(pid);
        }
        if kills_all {
            scratch
                .run(&["mcp", "--config", "../config.toml"])
                .fails(0, &["The configuration is from", "config.toml"]);
        }
        eventually("the call is logged", || lines(&scratch).len() == 2);
        let line = &lines(&scratch)[1];
        assert_eq!(
            json!([line["tool"], line["exit_code"], line["interrupted"]]),
            json!(["sh", null, true])
        );
    }
}
