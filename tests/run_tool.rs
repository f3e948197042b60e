//! The fields of `run_tool` and `list_tools`, and bad input to them.

use serde_json::json;

use crate::support::{Scratch, assert_has, with_time_enough};

#[test]
fn a_result_has_three_fields_and_a_failure_is_ordinary() {
    let scratch = Scratch::new();
    let ran = scratch.serve(&[]).sh("echo out; echo err >&2; exit 3");
    assert_eq!(
        (ran.json, ran.is_error),
        (json!({"stdout": "out\n", "stderr": "err\n", "exit_code": 3}), false)
    );
}

#[test]
fn absent_stdin_is_dev_null_and_given_stdin_a_pipe() {
    let scratch = Scratch::new();
    scratch.write("root/file", "needle\n");
    let mut client = scratch.serve(&[]);
    assert_eq!(client.run(&["readlink", "/proc/self/fd/0"]).ok(), "/dev/null\n");
    assert_eq!(client.run(&["rg", "needle"]).ok(), "file:needle\n");
    assert_eq!(client.run_tool(json!({"name": "rg", "args": ["needle"], "stdin": ""})).code, 1);
}

#[test]
fn large_stdin_hangs_nothing_whether_read_or_not() {
    let scratch = Scratch::new();
    let (mut client, stdin) = (scratch.serve(&[]), "line\n".repeat(1 << 20));
    client.run_tool(json!({"name": "true", "stdin": stdin})).ok();
    assert_eq!(
        client.run_tool(json!({"name": "wc", "args": ["-l"], "stdin": stdin})).ok(),
        "1048576\n"
    );
    let both = client.run_tool(json!({"name": "tee", "args": ["/dev/stderr"], "stdin": stdin}));
    assert_eq!(std::fs::read_to_string(both.json["stderr_file"].as_str().unwrap()).unwrap(), stdin);
}

#[test]
fn dir_starts_at_the_first_root_and_must_be_readable() {
    let scratch = Scratch::new();
    scratch.write("root/sub/file", "");
    let (mut client, root) = (scratch.serve(&[]), scratch.path("root").display().to_string());
    assert_eq!(client.run(&["pwd"]).ok(), format!("{root}\n"));
    assert_eq!(client.run_tool(json!({"name": "ls", "dir": "sub"})).ok(), "file\n");
    client.run_tool(json!({"name": "ls", "dir": "absent"})).errs(2, &["'absent'", "No such file"]);
    client.run_tool(json!({"name": "ls", "dir": "sub/file"})).errs(2, &["Not a directory"]);
    client.run_tool(json!({"name": "ls", "dir": ".."})).errs(2, &[&root, "--write"]);
}

#[test]
fn env_is_the_calls_own_with_defaults_where_needed() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    assert_eq!(client.run(&["env"]).ok() + &client.run(&["printenv"]).ok(), "");
    assert_eq!(client.run(&["jq", "-nc", "env"]).ok(), "{}\n");
    assert_eq!(client.run_tool(json!({"name": "env", "env": {"A": "1=2"}})).ok(), "A=1=2\n");
    assert_eq!(client.run(&["env", "A=1", "sh", "-c", "echo $PATH"]).ok(), "/usr/bin:/bin\n");
    assert_eq!(client.run(&["env", "-i", "sh", "-c", "echo \"[$HOME]\""]).ok(), "[]\n");
    client.sh("echo kept > ~/a; echo too > $TMPDIR/b").ok();
    assert_eq!(client.sh("cat ~/a $TMPDIR/b").ok(), "kept\ntoo\n");
    assert_eq!(
        client
            .run_tool(json!({"name": "sh", "args": ["-c", "echo ~"], "env": {"HOME": "/h"}}))
            .ok(),
        "/h\n"
    );
    let temporary = client.run(&["mktemp"]).ok();
    assert!(std::fs::exists(temporary.trim()).unwrap());
    client.end_input();
    assert!(client.exit_status().success() && !std::fs::exists(temporary.trim()).unwrap());
}

#[test]
fn a_request_lengthens_its_time_as_far_as_is_allowed_and_is_told_of_a_cut() {
    let scratch = Scratch::new();
    let sleep =
        |time, seconds| json!({"name": "sleep", "args": [time], "timeout_seconds": seconds});
    let mut client = scratch.serve(&["--timeout", "0.01", "--max-timeout", "80"]);
    client.run(&["sleep", "600"]).errs(124, &["after 0.01 s", "larger `timeout_seconds`"]);
    client.run_tool(sleep("0.1", 80)).ok();
    client.run_tool(sleep("0.1", 81)).fails(0, &["was cut to 80", "--max-timeout"]);
    scratch.serve(&[]).run_tool(sleep("0", 300)).fails(0, &["was cut to 120"]);
    scratch.serve(&["--dev"]).run_tool(sleep("0", 3600)).ok();
}

#[test]
fn a_timeout_keeps_the_output_and_cannot_be_lengthened() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with("[tool_timeouts]\nsleep = 0.1", &[]);
    with_time_enough("the output is kept", |seconds| {
        let call = json!({"name": "sh", "args": ["-c", "echo so far; sleep 600"], "timeout_seconds": seconds});
        let message = format!("timed out after {seconds} s");
        let ran = client.run_tool(call).errs(124, &[&message, "timeout_seconds"]);
        assert_eq!(ran.json["timed_out"], true);
        ran.stdout == "so far\n"
    });
    client
        .run_tool(json!({"name": "sleep", "args": ["600"], "timeout_seconds": 900}))
        .errs(124, &["0.1 s", "--timeout"]);
    assert!(!client.run(&["timeout", "0.1", "sleep", "600"]).fails(124, &[]).is_error);
}

#[test]
fn a_signal_gives_128_plus_its_number_and_costs_one_call() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    assert_eq!(
        [client.sh("kill -KILL $$").code, client.sh("kill -TERM 0").code, client.sh("true").code],
        [137, 143, 0]
    );
}

#[test]
fn long_output_is_cut_in_the_middle_and_kept_whole() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let ran = client.sh("seq 100000; echo short >&2");
    let file = ran.json["stdout_file"].as_str().unwrap();
    assert!(
        ran.stdout.starts_with("1\n2\n")
            && ran.stdout.ends_with("99999\n100000\n")
            && !ran.is_error
    );
    assert_has(&ran.stdout, &["bytes omitted", file]);
    assert!(ran.stdout.len() + ran.stderr.len() <= 30_000 && ran.json["truncated"] == true);
    assert_eq!((ran.stderr.as_str(), ran.json.get("stderr_file")), ("short\n", None));
    assert_eq!(client.run(&["sed", "-n", "50000p", file]).ok(), "50000\n");
}

#[test]
fn output_that_is_not_utf8_is_kept_exactly() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let swollen = client.sh("yes $'abc\\377' | tr -d '\\n' | head -c 29000");
    assert!(swollen.stdout.len() <= 30_000 && swollen.json["truncated"] == true);
    let ran = client.run(&["printf", "caf\\351"]);
    assert_eq!((ran.stdout.as_str(), ran.json.get("truncated")), ("caf\u{fffd}", None));
    assert_eq!(
        client.run(&["od", "-An", "-tx1", ran.json["stdout_file"].as_str().unwrap()]).ok(),
        " 63 61 66 e9\n"
    );
}

#[test]
fn endless_output_is_stopped_in_little_memory() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let ran = client.run(&["yes"]).errs(137, &["256 MiB"]);
    assert_eq!(
        std::fs::metadata(ran.json["stdout_file"].as_str().unwrap()).unwrap().len(),
        256 << 20
    );
    let status = std::fs::read_to_string(format!("/proc/{}/status", client.pid())).unwrap();
    let peak: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak < 64_000, "the server reached {peak} kB");
}

#[test]
fn bad_arguments_are_named_and_the_server_goes_on() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    for (arguments, cause) in [
        (json!({}), "missing field `name`"),
        (json!({"name": 1}), "`name`: invalid type"),
        (
            json!({"name": "ls", "args": "-l"}),
            "`args`: invalid type: string \"-l\", expected an array",
        ),
        (json!({"name": "ls", "args": ["a", 2]}), "`args[1]`"),
        (json!({"name": "ls", "arg": []}), "did you mean `args`"),
        (json!({"name": "ls", "args": ["a\0b"]}), "`args[0]` holds a NUL"),
        (json!({"name": "ls", "env": {"A=B": "c"}}), "'='"),
        (json!({"name": "ls", "env": {"A": "\0"}}), "NUL"),
        (json!({"name": "ls", "timeout_seconds": -1}), "`timeout_seconds`"),
        (json!({"name": "ls -l"}), "give the name alone"),
    ] {
        client.run_tool(arguments).errs(2, &[cause]);
    }
    client.run_tool(json!({"name": "true", "args": null, "stdin": null})).ok();
}

#[test]
fn list_tools_filters_by_query_and_group() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    assert_eq!(client.listed(json!({"group": "shell"})), ["bash", "sh"]);
    assert_eq!(client.listed(json!({"query": "SHA-256 checksums"})), ["sha256sum"]);
    assert!(client.listed(json!({"query": "checksums", "group": "archive"})).is_empty());
    let refused = client.call("list_tools", json!({"group": "text"}));
    assert_eq!(refused["result"]["isError"], true);
    assert_has(&refused.to_string(), &["'text'", "textutils"]);
}
