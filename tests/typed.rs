//! The typed forms of the built-in tools.

use serde_json::{Value, json};

use crate::support::{Client, Scratch, assert_has};

fn text(client: &mut Client, tool: &str, arguments: Value) -> (String, bool) {
    let result = client.call(tool, arguments)["result"].take();
    assert!(result.get("structuredContent").is_none());
    (result["content"][0]["text"].as_str().unwrap().to_owned(), result["isError"] == true)
}

#[test]
fn shell_answers_in_text_with_stderr_and_the_exit_code_appended() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    assert_eq!(
        text(
            &mut client,
            "shell",
            json!({"script": "cat; echo $A", "stdin": "a", "env": {"A": "b"}})
        ),
        ("ab\n".into(), false)
    );
    let failed = text(&mut client, "shell", json!({"script": "printf out; echo err >&2; exit 3"}));
    assert_eq!(failed, ("out\n[stderr]\nerr\n[exit code 3]".into(), false));
    assert!(text(&mut client, "shell", json!({"script": "sleep 600", "timeout_seconds": 0.1})).1);
    assert_has(&text(&mut client, "shell", json!({"command": "ls"})).0, &["`command`", "`script`"]);
}

#[test]
fn a_refused_edit_is_an_error_and_changes_nothing() {
    let scratch = Scratch::new();
    scratch.write("root/-file", "--a\r\nb\r\n--a\r\n");
    let mut client = scratch.serve(&[]);
    assert!(text(&mut client, "edit", json!({"path": "-file", "old": "--a", "new": ""})).1);
    let (diff, is_error) = text(
        &mut client,
        "edit",
        json!({"path": "-file", "old": "--a", "new": "-c\nd", "all": true}),
    );
    assert!(!is_error && diff.contains("+-c"), "{diff}");
    assert_eq!(scratch.read("root/-file"), "-c\r\nd\r\nb\r\n-c\r\nd\r\n");
}

#[test]
fn symbols_and_repomap_read_the_root() {
    let scratch = Scratch::new();
    scratch.write("root/shop.py", "class Cart:\n    def total(self):\n        return 0\n");
    let mut client = scratch.serve(&[]);
    assert_has(
        &text(&mut client, "symbols", json!({"query": "total"})).0,
        &["shop.py:2: ", "def total(self)"],
    );
    assert_has(
        &text(&mut client, "repomap", json!({"budget": 200, "query": "Cart"})).0,
        &["shop.py", "class Cart"],
    );
}

#[test]
fn the_offer_follows_the_options_and_what_is_hidden() {
    let scratch = Scratch::new();
    let typed = |options: &[&str]| scratch.serve(options).offered().split_off(2);
    assert_eq!(typed(&[]), ["shell", "read_file", "write_file", "edit", "symbols", "repomap"]);
    assert_eq!(
        typed(&["--deny", "bash", "--deny", "edit"]),
        ["read_file", "write_file", "symbols", "repomap"]
    );
    assert_eq!(typed(&["--typed", "none", "--typed", "edit"]), ["edit"]);
    assert_eq!(
        scratch.serve(&["--typed", "none"]).call("shell", json!({"script": ":"}))["error"]["code"],
        -32602
    );
}
