//! A server goes on when the files and folders under it are removed or replaced.

use std::fs;

use serde_json::json;

use crate::support::Scratch;

#[test]
fn a_root_that_was_replaced_is_reported_while_it_is_gone() {
    let scratch = Scratch::new();
    scratch.write("project/file", "old");
    let mut client = scratch.serve_with("sandbox.roots = ['project']", &[]);
    assert_eq!(client.run(&["cat", "file"]).ok(), "old");
    fs::rename(scratch.path("project"), scratch.path("moved")).unwrap();
    client.run(&["cat", "file"]).fails(2, &["was removed or replaced"]);
    scratch.write("project/file", "new");
    assert_eq!(client.run(&["cat", "file"]).ok(), "new");
}

#[test]
fn a_reload_keeps_the_default_root_that_was_made_anew() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    fs::remove_dir(scratch.path("root")).unwrap();
    client.reload("stays in force");
    fs::create_dir(scratch.path("root")).unwrap();
    client.reload("reloaded");
    client.sh("echo work > file").ok();
    assert_eq!(scratch.read("root/file"), "work\n");
}

#[test]
fn a_readable_file_that_is_saved_by_renaming_stays_readable() {
    let scratch = Scratch::new();
    let notes = scratch.write("notes", "old");
    let mut client = scratch.serve(&["--read", &notes]);
    assert_eq!(client.run(&["cat", &notes]).ok(), "old");
    fs::rename(scratch.write("saved", "new"), &notes).unwrap();
    assert_eq!(client.run(&["cat", &notes]).ok(), "new");
}

#[test]
fn the_private_folder_is_made_again_and_losing_it_costs_only_the_copy() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let private = client.sh("printf %s ${TMPDIR%/*}").ok();
    fs::remove_dir_all(&private).unwrap();
    let long = client.sh("echo a > $TMPDIR/a; seq 100000");
    let copy = long.json["stdout_file"].as_str().unwrap();
    assert_eq!(client.run(&["tail", "-1", copy]).ok(), "100000\n");
    let id = client.begin_sh("echo $$ > pid; until [ -e go ]; do sleep 0.01; done; seq 100000");
    scratch.pid_in("pid");
    fs::remove_dir_all(&private).unwrap();
    scratch.write("root/go", "");
    let ran = client.ran(id);
    assert_eq!((&ran.json["truncated"], &ran.json["stdout_file"]), (&json!(true), &json!(null)));
    let text = ran.ok();
    assert!(text.contains("could not be kept") && text.ends_with("\n100000\n"), "{text}");
}
