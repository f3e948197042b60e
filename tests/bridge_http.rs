//! Bridged servers on streamable HTTP: a second agentbox, and the scripted one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::script::Script;
use crate::support::web::Web;
use crate::support::{Client, Scratch, eventually};

#[test]
fn a_second_agentbox_is_bridged_killed_and_found_again() {
    let scratch = Scratch::new();
    let web = Web::start(&scratch, "127.0.0.1:0", Some("hunter2"), &[]);
    let address = web.address.clone();
    let server = |name: &str, token: &str| {
        format!(
            "[servers.{name}]\nurl = 'http://{address}/mcp'\nheaders.Authorization = 'Bearer {token}'\n"
        )
    };
    let config = scratch.write("config.toml", server("box", "${TOKEN}") + &server("wrong", "x"));
    let mut command = scratch.command(&["mcp", "--config", &config]);
    command.env("TOKEN", "hunter2");
    let mut client = Client::start(command).initialized();
    assert_eq!(client.run(&["box__shell", "--script", "seq 2"]).ok(), "1\n2\n");
    client.run(&["wrong__shell"]).errs(69, &["401"]);
    let id = client.begin_sh("box__shell --script 'echo once >> log; echo $$ > pid; sleep 600'");
    scratch.pid_in("pid");
    drop(web);
    client.ran(id).fails(69, &["not sent again"]);
    client.run(&["box__shell", "--script", "true"]).errs(69, &["Connection refused"]);
    let _web = Web::start(&scratch, &address, Some("hunter2"), &[]);
    eventually("its tools are back", || {
        client.listed(json!({"group": "mcp"})).contains(&"box__shell".into())
    });
    assert_eq!(client.run(&["box__shell", "--script", "cat log"]).ok(), "once\n");
    assert!(!client.stderr().contains("hunter2"));
}

#[derive(Default)]
struct Site {
    script: Script,
    session: usize,
    is_down: bool,
    /// The method of each POST that was read, and a call's tool.
    received: Vec<String>,
}

fn serve_script() -> (String, Arc<Mutex<Site>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("[servers.s]\nurl = 'http://{}/mcp'\n", listener.local_addr().unwrap());
    let site = Arc::<Mutex<Site>>::default();
    let shared = site.clone();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| _ = answer(&stream, &shared))
    });
    (config, site)
}

fn answer(mut stream: &TcpStream, site: &Mutex<Site>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let number = |name: &str| {
        head.iter().find_map(|line| line.to_lowercase().strip_prefix(name)?.parse::<usize>().ok())
    };
    let mut body = vec![0; number("content-length: ").unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let site = &mut *site.lock().unwrap();
    let what = message["params"]["name"].as_str().or(message["method"].as_str());
    site.received.extend(what.map(String::from));
    let (status, reply) = match what {
        None => ("405 Method Not Allowed", None),
        _ if site.is_down => ("503 Service Unavailable", None),
        _ if number("mcp-session-id: ").is_some_and(|session| session != site.session) => {
            ("404 Not Found", None)
        }
        Some("die") => return Ok(()),
        _ => site
            .script
            .answer(&message)
            .map_or(("202 Accepted", None), |reply| ("200 OK", Some(reply.to_string()))),
    };
    let session = if what == Some("initialize") {
        format!("Mcp-Session-Id: {}\r\n", site.session)
    } else {
        String::new()
    };
    let reply = reply.unwrap_or_default();
    let (kind, reply) = match what {
        Some("both") => ("text/event-stream", format!("data: [{reply}]\n\n")),
        _ => ("application/json", reply),
    };
    let headers = format!(
        "{session}Connection: close\r\nContent-Type: {kind}\r\nContent-Length: {}",
        reply.len()
    );
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{reply}").as_bytes())
}

fn count(site: &Mutex<Site>, what: &str) -> usize {
    site.lock().unwrap().received.iter().filter(|received| *received == what).count()
}

#[test]
fn an_expired_session_gets_a_new_handshake() {
    let (scratch, (config, site)) = (Scratch::new(), serve_script());
    let mut client = scratch.serve_with(&config, &[]);
    assert_eq!(client.run(&["s__dash-ed"]).ok(), "dash-ed");
    site.lock().unwrap().session += 1;
    assert_eq!(client.run(&["s__dash-ed"]).ok(), "dash-ed");
    assert_eq!(count(&site, "initialize"), 2);
}

#[test]
fn a_call_that_may_have_been_delivered_is_not_sent_again() {
    let (scratch, (config, site)) = (Scratch::new(), serve_script());
    let mut client = scratch.serve_with(&config, &[]);
    client.run(&["s__die"]).errs(69, &["not sent again"]);
    client.run(&["s__huge"]).errs(69, &[]);
    assert_eq!(client.run(&["s__dash-ed"]).ok(), "dash-ed");
    assert_eq!([count(&site, "die"), count(&site, "huge")], [1, 1]);
}

#[test]
fn max_retries_ends_the_attempts_until_a_reload() {
    let (scratch, (config, site)) = (Scratch::new(), serve_script());
    site.lock().unwrap().is_down = true;
    let mut client = scratch.serve_with(&(config + "max_retries = 2"), &[]);
    eventually("it gives up", || client.stderr().contains("gave up"));
    assert_eq!(count(&site, "server/discover"), 3);
    site.lock().unwrap().is_down = false;
    client.run(&["s__dash-ed"]).errs(69, &["max_retries", "kill -HUP"]);
    client.reload("reloaded");
    assert_eq!(client.run(&["s__dash-ed"]).ok(), "dash-ed");
}

#[test]
fn a_reply_can_come_in_a_batch() {
    let (config, _site) = serve_script();
    assert_eq!(Scratch::new().serve_with(&config, &[]).run(&["s__both"]).ok(), "one");
}
