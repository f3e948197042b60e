//! `agentbox mcp --http`.

use serde_json::json;

use crate::support::web::{Session, Web, reply};
use crate::support::{Scratch, assert_ends, assert_has, signal};

#[test]
fn the_token_the_host_and_the_origin_are_checked() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", Some("s3cret"), &["--http-host", "box.example"]);
    let call = |headers: &[&str]| {
        reply(web.begin_run(json!({"name": "echo", "args": ["reached"]}), headers))
    };
    let token = "Authorization: Bearer s3cret";
    for (headers, status) in [
        (&[][..], 401),
        (&["Authorization: Bearer s3cre"], 401),
        (&["Authorization: Digest s3cret"], 401),
        (&[token], 200),
        (&[token, "Host: other.example"], 403),
        (&[token, "Host: box.example:443", "Origin: https://box.example"], 200),
        (&[token, "Origin: https://other.example"], 403),
        (&[token, "Origin: null"], 403),
        (&[token, "Origin: http://localhost:3000"], 200),
    ] {
        let (got, body) = call(headers);
        assert_eq!((got, body.contains("reached")), (status, status == 200), "{headers:?}: {body}");
    }
    assert_eq!(reply(web.begin("GET /healthz", &[], "")), (200, "ok\n".into()));
    assert_eq!(reply(web.begin("GET /", &[], "")).0, 404);
}

#[test]
fn an_address_that_others_reach_needs_a_token() {
    Scratch::new().run(&["mcp", "--http", "0.0.0.0:0"]).fails(2, &["AGENTBOX_TOKEN"]);
}

#[test]
fn a_request_may_be_as_large_as_on_stdio() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", None, &[]);
    let count = |bytes: usize| {
        reply(web.begin_run(json!({"name": "wc", "args": ["-c"], "stdin": "x".repeat(bytes)}), &[]))
    };
    assert_has(&count(5_000_000).1, &["5000000"]);
    assert_eq!(count(16 << 20).0, 413);
}

#[test]
fn a_call_ends_when_its_client_hangs_up() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", None, &[]);
    let stream =
        web.begin_run(json!({"name": "sh", "args": ["-c", "echo $$ > pid; sleep 600"]}), &[]);
    let pid = scratch.pid_in("pid");
    drop(stream);
    assert_ends(pid);
}

#[test]
fn sigterm_lets_running_calls_finish() {
    let scratch = Scratch::new();
    let mut web = Web::start(&scratch, "127.0.0.1:0", None, &[]);
    let script = "echo $$ > pid; until [ -e go ]; do sleep 0.01; done; echo fini''shed";
    let stream = web.begin_run(json!({"name": "sh", "args": ["-c", script]}), &[]);
    scratch.pid_in("pid");
    signal(web.process.pid(), rustix::process::Signal::TERM);
    crate::support::eventually("it stops listening", || {
        std::net::TcpStream::connect(&web.address).is_err()
    });
    scratch.write("root/go", "");
    assert_has(&reply(stream).1, &["finished"]);
    assert!(web.process.exit_status().success());
}

#[test]
fn with_the_network_on_a_token_is_needed() {
    let scratch = Scratch::new();
    scratch.run(&["mcp", "--http", "127.0.0.1:0", "--network"]).fails(2, &["AGENTBOX_TOKEN"]);
    Web::start(&scratch, "127.0.0.1:0", Some("s3cret"), &["--network"]);
    let config = scratch.write("config.toml", "");
    let web = Web::start(&scratch, "127.0.0.1:0", None, &["--config", &config]);
    scratch.write("config.toml", "sandbox.network = true");
    web.process.reload("AGENTBOX_TOKEN to a secret; the old configuration stays");
}

fn shell_call(id: u32, script: &str) -> serde_json::Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "shell", "arguments": {"script": script}}})
}

#[test]
fn deleting_a_session_cancels_its_calls() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", None, &[]);
    let session = Session::open(&web);
    let _stream = session.begin("POST", &shell_call(1, "echo $$ > pid; sleep 600"));
    let pid = scratch.pid_in("pid");
    reply(session.begin("DELETE", &json!({})));
    assert_ends(pid);
}

#[test]
fn one_session_too_many_ends_the_idlest() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", None, &[]);
    let busy = Session::open(&web);
    let running = busy.begin(
        "POST",
        &shell_call(1, "echo $$ > pid; until [ -e go ]; do sleep 0.1; done; echo fini''shed"),
    );
    scratch.pid_in("pid");
    let sessions: Vec<_> = (0..256).map(|_| Session::open(&web)).collect();
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    assert_eq!([0, 1].map(|at| reply(sessions[at].begin("POST", &ping)).0), [404, 200]);
    scratch.write("root/go", "");
    assert_has(&reply(running).1, &["finished"]);
}

#[test]
fn a_batch_is_answered_on_one_stream() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", None, &[]);
    let session = Session::open(&web);
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    assert_eq!(reply(session.begin("POST", &json!([initialized]))).0, 202);
    let batch =
        json!([shell_call(1, "echo $((40 + 1))"), shell_call(2, "echo $((40 + 2))"), {"id": 3}]);
    assert_has(&reply(session.begin("POST", &batch)).1, &["41\\n", "42\\n", "-32600"]);
}
