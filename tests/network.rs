//! The proxy and `--connect`, against mocks on localhost; and asking the user for access.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::sockets::greeter;
use crate::support::web::{Web, reply};
use crate::support::{Client, Ran, Scratch, assert_has, program};

/// A server that answers each request with the request itself, and opens a tunnel to itself on `CONNECT`.
fn mirror() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut reader, mut seen) =
                (BufReader::new(stream.try_clone().unwrap()), String::new());
            while reader.read_line(&mut seen).unwrap() > 0 && !seen.ends_with("\r\n\r\n") {}
            let length = seen
                .split("Content-Length: ")
                .nth(1)
                .map_or(0, |it| it.lines().next().unwrap().parse().unwrap());
            reader.take(length).read_to_string(&mut seen).unwrap();
            let head = if seen.starts_with("CONNECT") {
                String::new()
            } else {
                format!("Content-Length: {}\r\n", seen.len())
            };
            write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n{seen}").unwrap();
        }
    });
    port
}

fn start(scratch: &Scratch, options: &[&str], variables: &[(&str, &str)]) -> Client {
    let config = scratch.write("config.toml", "audit_log = 'audit.jsonl'");
    let mut command = scratch
        .command(&[&["mcp", "--config", &config, "--host", &program("peer")], options].concat());
    command.envs(variables.iter().copied());
    Client::start(command).initialized_as("2025-11-25", json!({"elicitation": {}}))
}

fn get(authority: &str) -> String {
    format!(
        "peer proxy 'GET http://{authority}/a?b HTTP/1.1|Host: other.example.com|Connection: close||'"
    )
}

/// Runs a script, giving these answers to its questions, which it returns.
fn answering(client: &mut Client, script: &str, answers: &[bool]) -> (Ran, String) {
    let (id, mut questions) = (client.begin_sh(script), String::new());
    for allow in answers {
        let question = client
            .wait_for(|it| it["method"] == "elicitation/create" || it.get("result").is_some());
        questions += question["params"]["message"]
            .as_str()
            .unwrap_or_else(|| panic!("no question: {question}"));
        client.send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {"allow": allow}}}));
    }
    (client.ran(id), questions)
}

fn audited(scratch: &Scratch, tool: &str) -> Vec<String> {
    let lines = scratch.read("audit.jsonl");
    let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines
        .filter(|it| it["tool"] == tool && it["nested"] == true)
        .map(|it| format!("{} {}", it["args"], it["decision"]).replace('"', ""))
        .collect()
}

#[test]
fn a_listed_name_is_reached_by_plain_http_and_by_a_tunnel_and_is_audited_once() {
    let (scratch, port) = (Scratch::new(), mirror());
    let site = format!("site.localhost:{port}");
    let mut client = start(&scratch, &["--connect", &site], &[]);
    assert_has(client.info["instructions"].as_str().unwrap(), &[&site]);
    assert_has(
        &client.sh(&get(&site)).ok(),
        &["200 OK", &format!("GET /a?b HTTP/1.1|Host: {site}|")],
    );
    let post = format!(
        "POST http://{site}/ HTTP/1.1|Content-Length: 4|Proxy-Authorization: x|Connection: close||body"
    );
    let posted = client.run(&["peer", "proxy", &post]).ok();
    assert!(posted.ends_with("||body\n") && !posted.contains("Proxy"), "{posted}");
    let tunnel = format!("CONNECT {site} HTTP/1.1||anything||");
    assert_has(
        &client.run(&["peer", "proxy", &tunnel]).ok(),
        &["HTTP/1.1 200 OK||HTTP/1.1 200 OK", "||anything||"],
    );
    assert_has(
        &client.run(&["peer", "proxy", "GET / HTTP/1.0||"]).ok(),
        &["400 agentbox: this is a proxy"],
    );
    assert_eq!(audited(&scratch, "connect"), [format!("[{site}] allow")]);
    let proxy = client.sh("printf %s ${HTTPS_PROXY#http://}").ok();
    assert_eq!(client.sh("printf %s ${http_proxy#http://} ${!HTTP_*}").ok(), proxy);
    assert!(TcpStream::connect(proxy).is_err(), "nobody else can use it");
}

#[test]
fn anything_else_is_refused_with_the_option_that_allows_it() {
    let (scratch, port) = (Scratch::new(), mirror());
    let mut client = start(&scratch, &["--connect", &format!("*.localhost:{port}")], &[]);
    for (authority, why) in [
        ("site.localhost", "private address 127.0.0.1"),
        ("localhost", "not listed"),
        ("127.0.0.1", "not listed"),
    ] {
        let target = format!("{}:{port}", authority.replace("127.0.0.1", "localhost"));
        let ran = client.sh(&format!("{} | tail -1", get(&format!("{authority}:{port}"))));
        assert_eq!(ran.stderr.matches("agentbox:").count(), 1, "{ran:?}");
        ran.fails(0, &[&format!("`--connect {target}`")]);
        assert_has(&client.sh(&get(&format!("{authority}:{port}"))).stdout, &["HTTP/1.1 403", why]);
        assert_has(
            &start(&Scratch::new(), &["--connect", &target], &[]).sh(&get(&target)).ok(),
            &["200 OK"],
        );
    }
    client.sh(&get("example.com")).fails(0, &["`--connect example.com`"]);
    assert_has(&audited(&scratch, "connect").join("\n"), &["[example.com:80] deny"]);
}

#[test]
fn the_servers_own_proxy_is_honoured_and_its_password_stays_there() {
    let (scratch, port) = (Scratch::new(), mirror());
    let own = format!("http://user:secret@127.0.0.1:{port}");
    let mut client = start(
        &scratch,
        &["--connect", "example.com"],
        &[("http_proxy", &own), ("HTTPS_PROXY", &own)],
    );
    let credentials = "proxy-authorization: Basic dXNlcjpzZWNyZXQ=";
    assert_has(
        &client.sh(&get("example.com")).ok(),
        &["GET http://example.com/a?b HTTP/1.1", credentials],
    );
    assert_has(
        &client.run(&["peer", "proxy", "CONNECT example.com:443 HTTP/1.1||"]).ok(),
        &["||CONNECT example.com:443", credentials],
    );
    assert!(!client.sh("env").ok().contains("secret"));
}

#[test]
fn a_bad_target_is_an_error_at_start() {
    for (target, why) in [
        ("https://example.com/simple", "as in example.com,"),
        ("example.com:http", "port"),
        ("*", "--network"),
    ] {
        Scratch::new().run(&["mcp", "--connect", target]).fails(2, &["cannot connect to", why]);
    }
}

#[test]
fn a_connection_becomes_a_question_whose_yes_lasts_and_whose_no_is_for_the_call() {
    let (scratch, port) = (Scratch::new(), greeter(TcpListener::bind("127.0.0.1:0").unwrap()));
    let mut client = start(&scratch, &["--dev"], &[]);
    let fetch = format!("for n in 1 2 3; do peer fetch 127.0.0.1:{port} & done; wait");
    let (ran, question) = answering(&mut client, &fetch, &[false]);
    assert_has(&question, &[&format!("Allow? request_access connect localhost:{port}\n")]);
    assert_eq!(ran.fails(0, &["`request_access connect localhost:"]).stdout, "13\n13\n13\n");
    assert_eq!(answering(&mut client, &fetch, &[true]).0.ok(), "theirs\n".repeat(3));
    client.reload("reloaded");
    assert_eq!(client.sh(&fetch).ok(), "theirs\n".repeat(3));
    assert_eq!(
        audited(&scratch, "request_access"),
        ["declined", "approved"].map(|it| format!("[connect,localhost:{port}] {it}"))
    );
    // Whoever allowed a name did not know of a private address behind it.
    let site = format!("site.localhost:{}", mirror());
    let (ran, questions) = answering(&mut client, &get(&site), &[true, true]);
    assert_has(&(questions + &ran.ok()), &["not listed", "private address 127.0.0.1", "200 OK"]);
}

#[test]
fn a_protected_path_becomes_a_question_whose_yes_is_for_the_call() {
    let scratch = Scratch::new();
    let mut client = start(&scratch, &["--dev"], &[]);
    let (ran, question) = answering(&mut client, "echo a > .envrc; echo b >> .envrc", &[true]);
    assert_has(&question, &["request_access write .envrc", "outside the sandbox"]);
    assert_eq!(
        (ran.json["changes"]["added"].clone(), scratch.read("root/.envrc")),
        (json!([".envrc"]), "a\nb\n".into())
    );
    answering(&mut client, "rm .envrc", &[false]).0.fails(1, &["is protected"]);
    let script = "request_access write .git/config --reason test && mkdir .git && echo '[alias]x=!y' > .git/config";
    assert_eq!(answering(&mut client, script, &[true]).0.code, 0);
}

#[test]
fn request_access_widens_the_walls_until_the_server_ends() {
    let scratch = Scratch::new();
    scratch.write("docs/a", "text\n");
    let docs = scratch.path("docs").display().to_string();
    let mut client = start(&scratch, &["--ask-for-access"], &[]);
    for (script, request) in [
        ("cat ../docs/a", format!("read {docs}")),
        ("echo new > ../docs/b", format!("write {docs}")),
    ] {
        client.sh(script).fails(1, &[&format!("`request_access {request} --reason WHY`")]);
        let ask = format!(
            "request_access {} --reason 'to see'",
            request.replace(&docs, "../root/../docs")
        );
        answering(&mut client, &ask, &[false]).0.fails(126, &["not given"]);
        let (ran, question) = answering(&mut client, &ask, &[true]);
        assert_has(&(question + &ran.ok()), &[&request, "to see", "Granted"]);
        client.reload("reloaded");
        client.sh(script).ok();
        assert_has(&client.sh(&ask).ok(), &["already"]);
    }
    answering(&mut client, "request_access host git --reason test", &[true]).0.ok();
    client.run(&["git", "--version"]).ok();
    client.sh("request_access read .. --reason test").fails(1, &["home folder"]);
    client.sh("request_access read ..").fails(2, &["--reason"]);
    scratch
        .serve(&[])
        .sh("request_access read ../docs --reason test")
        .fails(126, &[&format!("`--read {docs}`")]);
}

#[test]
fn a_call_never_becomes_a_client_of_its_own_server() {
    let (scratch, other) = (Scratch::new(), mirror());
    let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let targets = [own.port(), other].map(|port| format!("site.localhost:{port}"));
    let options = [
        "--host",
        &program("peer"),
        "--connect",
        &own.to_string(),
        "--connect",
        &targets[0],
        "--connect",
        &targets[1],
    ];
    let web = Web::start(&scratch, &own.to_string(), None, &options);
    let script = format!("peer fetch {own}; {}; {}", get(&targets[0]), get(&targets[1]));
    let (_, body) = reply(web.begin_run(json!({"name": "sh", "args": ["-c", script]}), &[]));
    assert_has(&body, &["13\\n", "which is this server itself", "200 OK"]);
}
