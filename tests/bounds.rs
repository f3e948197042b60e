//! The bounds on what a client or a call can make the server hold or send.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::support::{
    BINARY, Scratch, assert_has, children, eventually, is_idle, modern_meta, with_time_enough,
};

fn peak_kilobytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn the_cap_counts_the_text_as_it_is_sent() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    for script in ["yes $'abc\\1' | head -c 29000", "yes '\"a\"' | head -c 29000"] {
        let ran = client.sh(script);
        assert!(ran.json["truncated"] == true && json!(ran.stdout).to_string().len() <= 30_002);
    }
}

#[test]
fn a_tool_that_is_stopped_keeps_what_it_printed() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    // Each has printed by the time that it opens the FIFO, where the test meets it.
    for script in [
        "awk 'BEGIN { print 1; getline < \"fifo\"; while (1) {} }'",
        "sed -e p -e N -e ':a;ba' one fifo",
        "jq -n 'input, (input | last(repeat(1)))' one fifo",
    ] {
        client.sh("rm -f fifo; mkfifo fifo; echo 1 > one").ok();
        let id = client.begin_sh(&format!("{script} & echo 2 > fifo"));
        assert_eq!(client.ran(id).fails(0, &["was stopped"]).stdout, "1\n", "{script}");
    }
    with_time_enough("awk prints", |seconds| {
        let looping = json!({"name": "awk", "args": ["BEGIN { print 1; while (1) {} }"], "timeout_seconds": seconds});
        client.run_tool(looping).errs(124, &[]).stdout == "1\n"
    });
}

#[test]
fn a_cancelled_patch_is_finished_and_a_trap_does_not_run() {
    const FILES: usize = 60;
    let scratch = Scratch::new();
    let mut patch = String::from("*** Begin Patch\n");
    for number in 0..FILES {
        scratch.write(&format!("root/{number:03}"), "old\n");
        patch += &format!("*** Update File: {number:03}\n-old\n+new\n");
    }
    let mut client = scratch.serve(&[]);
    let script = "trap 'touch trapped' TERM; apply_patch; sleep 600";
    let call = json!({"name": "sh", "args": ["-c", script], "stdin": patch + "*** End Patch"});
    let id = client.begin("tools/call", json!({"name": "run_tool", "arguments": call}));
    eventually("the renames begin", || (0..1000).any(|_| scratch.read("root/000") == "new\n"));
    client.cancel(id);
    eventually("the call ends", || !client.run(&["changes", "--json"]).ok().contains("running"));
    let state = client.sh("cat * | uniq -c; ls -A | wc -l").ok();
    assert_eq!(state, format!("{FILES:7} new\n{FILES}\n"));
}

#[test]
fn hooks_count_among_the_running_calls() {
    let scratch = Scratch::new();
    let wait = "echo >> begun; exec cat fifo";
    let config = format!(
        "[[hooks]]\nwhen = 'before'\ntimeout_seconds = 600\ncommand = ['{BINARY}', 'sh', '-c', '{wait}']"
    );
    scratch.run(&["sh", "-c", "mkfifo ../fifo; : > ../begun"]).ok();
    let mut client = scratch.serve_with(&config, &[]);
    (0..80).for_each(|_| _ = client.begin_sh("true"));
    eventually("the first hooks run", || scratch.read("begun").len() >= 64);
    client.request("ping", json!({}));
    // The hooks' guards, and the fork server.
    assert_eq!(children(client.pid()).len(), 64 + 1);
}

#[test]
fn an_after_hook_takes_long_output_in_little_memory() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(&format!("[[hooks]]\nwhen = 'after'\ntimeout_seconds = 600\ncommand = ['{BINARY}', 'tr', 'Y', 'Z']"), &[]);
    client.run(&["true"]).ok();
    let before = peak_kilobytes(client.pid());
    assert!(client.sh("yes YYYYYYY | head -c 12000000").ok().ends_with("ZZZZZZZ\n"));
    assert!(peak_kilobytes(client.pid()) - before < 10_000);
}

#[test]
fn a_client_that_does_not_read_is_not_read_either() {
    let scratch = Scratch::new();
    let mut command = scratch.command(&["mcp"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    // Each reply repeats the id, so a reply is as long as its request.
    let request = |id: usize| {
        let params = json!({"_meta": modern_meta(json!({}))});
        json!({"jsonrpc": "2.0", "id": format!("{id}{}", "x".repeat(60_000)), "method": "prompts/list", "params": params})
    };
    rustix::fs::fcntl_setfl(&input, rustix::fs::OFlags::NONBLOCK).unwrap();
    let text: String = (0..1500).map(|id| format!("{}\n", request(id))).collect();
    let (mut rest, mut stalls) = (text.as_bytes(), 0);
    // A large pipe takes fewer turns to get the text through.
    rustix::pipe::fcntl_setpipe_size(&input, 1 << 20).unwrap();
    eventually("the server stops reading", || {
        while let Ok(count @ 1..) = input.write(rest) {
            (rest, stalls) = (&rest[count..], 0);
        }
        stalls += usize::from(is_idle(server.id()));
        stalls == 3
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(text.len() - rest.len() < 60 << 20, "it took {} bytes", text.len() - rest.len());
}

#[test]
fn requests_past_the_bound_wait_and_can_be_cancelled() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let sleepers: Vec<_> = (0..256).map(|_| client.begin_sh("sleep 600")).collect();
    let [cancelled, waiting] =
        ["touch cancelled", "echo ran"].map(|script| client.begin_sh(script));
    [cancelled].into_iter().chain(sleepers.into_iter().rev()).for_each(|id| client.cancel(id));
    assert_eq!(client.ran(waiting).ok(), "ran\n");
    assert!(!scratch.path("root/cancelled").exists());
}

#[test]
fn a_huge_query_or_name_is_refused() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let words = "a b ".repeat(500_000);
    let result = client.call("list_tools", json!({"query": words}))["result"].take();
    assert_has(result["content"][0]["text"].as_str().unwrap(), &["1000 bytes"]);
    client.run(&[&words]).errs(2, &["`name` is longer"]);
}
