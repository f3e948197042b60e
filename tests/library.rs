//! The library, through programs that embed it.

use serde_json::json;

use crate::support::{Client, Scratch, assert_has, finish, program, signal};

#[test]
fn the_example_runs_a_call_and_serves_under_its_own_name() {
    let scratch = Scratch::new();
    assert_eq!(finish(scratch.command_of(program("embed"), &[])).ok(), "HELLO, WORLD\n");
    let mut client = Client::start(scratch.command_of(program("embed"), &["serve"])).initialized();
    assert_eq!(client.info["serverInfo"], json!({"name": "greeter", "version": "1.0.0"}));
    assert_eq!(client.listed(json!({"query": "greet"})), ["greet"]);
    assert_eq!(client.run(&["greet", "you"]).ok(), "hello, you\n");
    client.run(&["greet"]).fails(1, &["greet: give at least one name"]);
    signal(client.pid(), rustix::process::Signal::INT);
    assert!(client.exit_status().success());
}

#[test]
fn policies_approvers_hooks_providers_and_the_client_do_their_parts() {
    let scratch = Scratch::new();
    assert_eq!(finish(scratch.command_of(program("embedder"), &["check"])).ok(), "checked\n");
}

#[test]
fn a_registered_tool_is_on_the_command_line_too() {
    let scratch = Scratch::new();
    let run = |args: &[&str]| finish(scratch.command_of(program("embedder"), args)).ok();
    assert_eq!(
        run(&["shout", "a"]) + &run(&["sh", "-c", "shout b"]) + &run(&["run", "shout", "c"]),
        "A\nB\nC\n"
    );
    assert_eq!(run(&["--version"]), "embedder 9.9\n");
    assert_has(&run(&["--list"]), &["\nshout\n"]);
}
