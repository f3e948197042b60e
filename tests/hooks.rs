//! Hooks from the configuration.

use serde_json::json;

use crate::support::{BINARY, Scratch, assert_ends, with_time_enough};

/// A hook that is a script for agentbox's own shell, kept outside the root.
fn hook(scratch: &Scratch, when: &str, script: &str) -> String {
    scratch.write(&format!("{when}.sh"), script);
    format!("[[hooks]]\nwhen = '{when}'\ncommand = ['{BINARY}', 'sh', '{when}.sh']\n")
}

#[test]
fn hooks_see_the_clients_call_once_and_run_outside_the_sandbox() {
    let scratch = Scratch::new();
    let config = hook(&scratch, "before", "cat >> seen") + &hook(&scratch, "after", "cat >> seen");
    let call = json!({"name": "sh", "args": ["-c", "cat | cat"], "stdin": "text"});
    assert_eq!(scratch.serve_with(&config, &[]).run_tool(call.clone()).ok(), "text");
    let result = json!({"stdout": "text", "stderr": "", "exit_code": 0});
    assert_eq!(
        scratch.read("seen"),
        format!("{}\n{}\n", json!({"call": call}), json!({"call": call, "result": result}))
    );
}

#[test]
fn a_hook_rewrites_the_call_and_the_whole_output_before_the_cap() {
    let scratch = Scratch::new();
    let config = hook(&scratch, "before", "jq '.call.args = [\"20000\"]'")
        + &hook(&scratch, "after", "sed 's/10000/secret/'");
    let mut client = scratch.serve_with(&config, &[]);
    let ran = client.run(&["seq", "1"]);
    let whole = std::fs::read_to_string(ran.json["stdout_file"].as_str().unwrap()).unwrap();
    assert!(whole.contains("9999\nsecret\n10001\n") && ran.stdout.ends_with("20000\n"));
}

#[test]
fn a_rewritten_call_is_judged_again() {
    let scratch = Scratch::new();
    scratch.write("root/kept", "");
    let config = hook(&scratch, "before", "jq '.call.name = \"rm\"'");
    scratch.serve_with(&config, &["--deny", "rm"]).run(&["cat", "kept"]).errs(126, &["'rm'"]);
    assert!(scratch.path("root/kept").exists());
}

#[test]
fn a_hook_that_fails_or_prints_nonsense_fails_the_call() {
    for (script, cause) in [
        ("echo broken >&2; exit 3", "exit 3: broken"),
        ("echo hello", "expected value"),
        ("echo '{\"cal\": 1}'", "`call`"),
    ] {
        for when in ["before", "after"] {
            let scratch = Scratch::new();
            let ran =
                scratch.serve_with(&hook(&scratch, when, script), &[]).sh("touch ran; echo secret");
            assert_eq!(ran.errs(125, &[&format!("{when}.sh"), cause]).stdout, "");
            assert_eq!(scratch.path("root/ran").exists(), when == "after");
        }
    }
}

#[test]
fn a_hook_that_hangs_is_ended_with_all_that_it_started() {
    let scratch = Scratch::new();
    let hook = hook(&scratch, "before", "sleep 600 & echo $! > new; mv new root/pid; wait");
    with_time_enough("the hook starts its child", |seconds| {
        let mut client = scratch.serve_with(&format!("{hook}timeout_seconds = {seconds}"), &[]);
        client.run(&["true"]).errs(125, &[&format!("timed out after {seconds} s")]);
        scratch.path("root/pid").exists().then(|| assert_ends(scratch.pid_in("pid"))).is_some()
    });
}

#[test]
fn a_hook_that_the_agent_could_rewrite_is_refused() {
    let scratch = Scratch::new();
    scratch.write("root/hook", "");
    std::os::unix::fs::symlink("/bin/true", scratch.path("root/link")).unwrap();
    for command in [
        "['root/hook']",
        "['root/not-yet']",
        "['root/link']",
        "['sh', 'root/hook']",
        "['sh', '-c', 'root/hook -x']",
    ] {
        let config =
            scratch.write("config.toml", format!("[[hooks]]\nwhen = 'after'\ncommand = {command}"));
        scratch.run(&["mcp", "--config", &config]).fails(2, &["lies in a writable root"]);
        scratch.run(&["mcp", "--config", &config, "--read-only"]).fails(0, &[]);
    }
}

#[test]
fn hooks_see_a_jobs_output_keep_a_session_and_hold_back_images() {
    let scratch = Scratch::new();
    let hook = |when, edit| format!("[[hooks]]\nwhen = '{when}'\ncommand = ['sed', '{edit}']\n");
    let config = format!(
        "max_jobs = 1\n{}{}",
        hook("before", "s/OLD/NEW/"),
        hook("after", "s/hunter2/***/g")
    );
    let mut client = scratch.serve_with(&config, &[]);
    let mut shell = |arguments| client.call("shell", arguments)["result"]["content"].take();
    shell(json!({"script": "x=OLD", "session": "s"}));
    let script = "until [ -e go ]; do sleep 0.02; done; echo $x OLD hunter$((2))";
    shell(json!({"script": script, "session": "s", "background": true}));
    assert_eq!(
        shell(json!({"script": "> go; job wait 1 2>&-; rm go"}))[0]["text"],
        "NEW NEW ***\n"
    );
    image::RgbImage::new(2, 2).save(scratch.path("root/a.png")).unwrap();
    assert_eq!(shell(json!({"script": "read_file a.png"}))[1]["type"], "image");
    let redacted = shell(json!({"script": "read_file a.png; echo hunter$((2))"}));
    assert!(redacted[1].is_null() && redacted.to_string().contains("no image is shown"));
}
