//! `agentbox mcp --http`.

use serde_json::json;

use crate::support::web::{Web, reply};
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
