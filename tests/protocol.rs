//! MCP on stdio: revisions, transports, framing, progress and the end of the input.

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use serde_json::{Value, json};

use crate::support::{Client, Ran, Scratch, assert_ends, assert_has, finish, modern_meta};

#[test]
fn every_revision_with_a_handshake_is_spoken() {
    let scratch = Scratch::new();
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client =
            Client::start(scratch.command(&["mcp"])).initialized_as(version, json!({}));
        assert_eq!(
            (&client.info["protocolVersion"], &client.info["serverInfo"]["name"]),
            (&json!(version), &json!("agentbox"))
        );
        assert_eq!(client.run(&["echo", version]).ok().trim(), version);
    }
}

#[test]
fn the_revision_with_no_handshake_is_spoken_on_a_socket() {
    let scratch = Scratch::new();
    let mut client = Client::start_on_socket(scratch.command(&["mcp"]));
    let meta = modern_meta(json!({}));
    let discovered = client.request("server/discover", json!({"_meta": meta}));
    assert_has(&discovered["result"]["supportedVersions"].to_string(), &["2026-07-28"]);
    let first_words = &discovered["result"]["instructions"].as_str().unwrap()[..250];
    assert_has(first_words, &["run_tool", "list_tools", "shell", "grep"]);
    let arguments = json!({"name": "tr", "args": ["a", "b"], "stdin": "a".repeat(25_000)});
    let response = client
        .request("tools/call", json!({"name": "run_tool", "arguments": arguments, "_meta": meta}));
    assert_eq!(Ran::from_response(&response).ok(), "b".repeat(25_000));
}

#[tokio::test]
async fn rmcps_client_searches_a_tree_in_both_styles() {
    let scratch = Scratch::new();
    scratch.write("root/src/main.rs", "fn main() {}\n");
    let discover =
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    for lifecycle in [ClientLifecycleMode::Initialize, discover] {
        let mut command = tokio::process::Command::from(scratch.command(&["mcp"]));
        let mut child = command
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let streams = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
        let client = ().serve_with_lifecycle(streams, lifecycle).await.unwrap();
        assert!(
            client
                .list_all_tools()
                .await
                .unwrap()
                .iter()
                .any(|tool| tool.name == "run_tool" && tool.output_schema.is_some())
        );
        let arguments =
            json!({"name": "grep", "args": ["-rn", "main", "src"]}).as_object().cloned().unwrap();
        let result = client
            .call_tool(CallToolRequestParams::new("run_tool").with_arguments(arguments))
            .await
            .unwrap();
        assert_eq!(result.structured_content.unwrap()["stdout"], "src/main.rs:1:fn main() {}\n");
        client.cancel().await.unwrap();
        assert!(child.wait().await.unwrap().success());
    }
}

#[test]
fn the_offer_is_small_plain_and_truthful() {
    let scratch = Scratch::new();
    let offer = |options: &[&str]| scratch.serve(options).request("tools/list", json!({}));
    let text = offer(&[]).to_string();
    assert!(text.len() < 7500, "{} bytes", text.len());
    for rejected in ["$ref", "\"const\"", "\"format\"", "\"type\":[", "anyOf"] {
        assert!(!text.contains(rejected), "{rejected}");
    }
    let read_only = |options: &[&str]| -> Vec<Value> {
        let tools = offer(options)["result"]["tools"].as_array().cloned().unwrap();
        tools
            .iter()
            .filter(|tool| tool["annotations"]["readOnlyHint"] == true)
            .map(|tool| tool["name"].clone())
            .collect()
    };
    assert_eq!(read_only(&[]), ["list_tools", "read_file", "symbols", "repomap"]);
    assert_eq!(
        read_only(&["--read-only"]),
        [
            "list_tools",
            "run_tool",
            "shell",
            "read_file",
            "write_file",
            "edit",
            "symbols",
            "repomap"
        ]
    );
    assert_eq!(
        read_only(&["--read-only", "--network"]),
        ["list_tools", "read_file", "write_file", "edit", "symbols", "repomap"]
    );
}

#[test]
fn a_bad_line_is_answered_and_the_server_goes_on() {
    let scratch = Scratch::new();
    let mut client = Client::start(scratch.command(&["mcp"]));
    let oversize = json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"stdin": "x".repeat(16 << 20)}, "id": "big"});
    for (line, id, code, cause) in [
        ("hello".to_owned(), json!(null), -32700, "not JSON"),
        (r#"{"id": 70}"#.to_owned(), json!(70), -32600, "JSON-RPC"),
        ("[]".to_owned(), json!(null), -32600, "batches"),
        (oversize.to_string(), json!("big"), -32600, "16 MiB"),
    ] {
        client.send_raw(&format!("\r\n{line}\r\n"));
        let response = client.wait_for(|_| true);
        assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(code)));
        assert_has(response["error"]["message"].as_str().unwrap(), &[cause]);
    }
    client.send(&json!({"jsonrpc": "2.0", "id": 99, "result": {}}));
    let mut client = client.initialized();
    assert_eq!(client.call("grep", json!({}))["error"]["code"], -32602);
    assert_eq!(client.request("resources/list", json!({}))["result"]["resources"], json!([]));
    client.run(&["true"]).ok();
}

#[test]
fn a_long_call_reports_progress_to_a_client_that_gave_a_token() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let arguments = json!({"name": "sleep", "args": ["600"]});
    client.begin(
        "tools/call",
        json!({"name": "run_tool", "arguments": arguments, "_meta": {"progressToken": "t"}}),
    );
    let [first, second] = [(); 2].map(|()| {
        client.wait_for(|message| message["method"] == "notifications/progress")["params"].take()
    });
    assert!(
        first["progressToken"] == "t" && first["progress"].as_f64() < second["progress"].as_f64()
    );
}

#[test]
fn at_the_end_of_input_calls_are_answered_or_stopped() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    client.begin_sh("echo $$ > pid; sleep 600");
    let pid = scratch.pid_in("pid");
    let params = json!({"name": "run_tool", "arguments": {"name": "sh", "args": ["-c", "sleep 0.2; echo last"]}});
    client.send_raw(
        &json!({"jsonrpc": "2.0", "id": 50, "method": "tools/call", "params": params}).to_string(),
    );
    client.end_input();
    assert_eq!(client.ran(50).ok(), "last\n");
    assert!(client.exit_status().success());
    assert_ends(pid);
}

#[test]
fn requests_can_come_from_a_file() {
    let scratch = Scratch::new();
    let params = json!({"name": "run_tool", "arguments": {"name": "seq", "args": ["1"]}, "_meta": modern_meta(json!({}))});
    let requests = scratch.write(
        "requests",
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string(),
    );
    let mut command = scratch.command(&["mcp"]);
    command.stdin(std::fs::File::open(requests).unwrap());
    assert_eq!(
        Ran::from_response(&serde_json::from_str(&finish(command).fails(0, &[]).stdout).unwrap())
            .ok(),
        "1\n"
    );
    assert_eq!(scratch.run(&["mcp"]).fails(0, &[]).stdout, "");
}

#[test]
fn a_prefix_names_every_tool_and_only_the_whole_of_it_matches() {
    let scratch = Scratch::new();
    for (config, start) in [
        ("prefix = 'acme.docs'", "acme.docs."),
        ("prefix = 'acme.docs'\nsafe_names = true", "acme_docs_"),
    ] {
        let mut client = scratch.serve_with(config, &[]);
        assert!(client.offered().iter().all(|name| name.starts_with(start)));
        assert_has(client.info["instructions"].as_str().unwrap(), &[&format!("{start}run_tool")]);
        let ran =
            Ran::from_response(&client.call(&format!("{start}run_tool"), json!({"name": "nope"})));
        ran.errs(2, &[&format!("{start}list_tools")]);
        for wrong in ["run_tool", "other.run_tool", "acme.run_tool"] {
            let error = client.call(wrong, json!({"name": "true"}))["error"].take();
            assert_eq!(error["code"], -32602);
            assert_has(error["message"].as_str().unwrap(), &[&format!("'{wrong}'")]);
        }
    }
}

#[test]
fn a_batch_is_answered_as_one_in_the_revision_that_has_them() {
    let scratch = Scratch::new();
    let echo = json!({"name": "run_tool", "arguments": {"name": "echo", "args": ["batched"]}});
    let batch = json!([
        {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": echo},
        {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
        {"id": "b"},
        {"jsonrpc": "2.0", "id": "c", "method": "ping"},
    ]);
    let answer = |revision| {
        let mut client =
            Client::start(scratch.command(&["mcp"])).initialized_as(revision, json!({}));
        client.send(&batch);
        client.wait_for(|_| true)
    };
    let mut replies = answer("2025-03-26").as_array().cloned().unwrap();
    replies.sort_by_key(|reply| reply["id"].to_string());
    assert_eq!(Ran::from_response(&replies[0]).ok(), "batched\n");
    assert_eq!(
        json!([replies[1]["error"]["code"], replies[2]["result"], replies.len()]),
        json!([-32600, {}, 3])
    );
    assert_eq!(answer("2025-06-18")["error"]["code"], -32600);
}

#[test]
fn a_cursor_that_the_server_never_gave_is_a_bad_parameter() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    for method in ["tools/list", "resources/list"] {
        assert_eq!(client.request(method, json!({"cursor": "x"}))["error"]["code"], -32602);
    }
}
