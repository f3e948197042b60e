//! The shell's sessions.

use serde_json::{Value, json};

use crate::support::{Client, Scratch, assert_has};

fn text(response: Value) -> String {
    response["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}

fn run(client: &mut Client, session: &str, script: &str) -> String {
    text(client.call("shell", json!({"script": script, "session": session})))
}

#[test]
fn a_session_keeps_what_one_shell_would() {
    let scratch = Scratch::new();
    scratch.write("root/real/f", "");
    std::os::unix::fs::symlink("real", scratch.path("root/link")).unwrap();
    let mut client = scratch.serve(&[]);
    let set = r#"pushd link > /dev/null; export E=1; plain=$'a\nb\xff'; unset TMPDIR; declare -i n=2 bare
        list=(a "b c" [9]=d); none=(); declare -A map=([k]=v ["x y"]=''); readonly R=r; declare -n ref=list
        f() { local x=$1; case $x in a) cat <<-END | tr a-z A-Z
	$x $(echo '}')
	END
        ;; esac; } 2>&1; export -f f; g() ( :; ); IFS=:
        alias ll='ls -1'; set -u -o pipefail; set +B; shopt -s globstar; umask 027"#;
    let show = r#"pwd; dirs; declare -p E plain n bare list none map R ref IFS OLDPWD; declare -f; declare -F
        alias; set -o; shopt -s; umask; echo "${TMPDIR-unset} $SHLVL"; f a; printenv E"#;
    let together = run(&mut client, "one", &format!("{set}\n{show}"));
    assert_has(&together, &["/link\n", "A }", "unset 1", "0027"]);
    assert_eq!(run(&mut client, "two", set), "");
    assert_eq!(run(&mut client, "two", show), together);
    assert_eq!(run(&mut client, "two", show), together);
    assert_eq!(run(&mut client, "two", "ll"), "f\n");
    assert_eq!(run(&mut client, "three", "echo ${E-none}; ls"), "none\nlink\nreal\n");
    assert_eq!(client.sh("echo ${E-none}").ok(), "none\n");
}

#[test]
fn the_state_is_that_of_the_end_however_the_shell_gets_there() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let endings = [
        "ls",
        "exit 3",
        "f() { local x=0; exit; }; f",
        "exec ls",
        "(x=0; exec ls)",
        "set -n",
        "set -e; false",
    ];
    for (at, ending) in endings.iter().enumerate() {
        run(&mut client, "s", &format!("x=v{at}; {ending}"));
        assert_eq!(run(&mut client, "s", "echo $x"), format!("v{at}\n"), "{ending}");
    }
}

#[test]
fn a_timeout_a_cancel_or_a_background_call_keeps_the_state_from_before() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with("max_jobs = 1", &[]);
    run(&mut client, "s", "x=before");
    let script = "x=after; echo $$ > pid; exec sleep 600";
    let cancelled = client.begin(
        "tools/call",
        json!({"name": "shell", "arguments": {"script": script, "session": "s"}}),
    );
    scratch.pid_in("pid");
    client.cancel(cancelled);
    client.call("shell", json!({"script": script, "session": "s", "timeout_seconds": 0.3}));
    client.call(
        "shell",
        json!({"script": "x=$x.job; echo $x > seen", "session": "s", "background": true}),
    );
    assert!(
        run(&mut client, "s", "until [ -s seen ]; do sleep 0.01; done; cat - seen <<< $x")
            .starts_with("before\nbefore.job\n")
    );
    assert_has(&run(&mut client, "s", "x=$(seq 400000)"), &["keeps its state from before"]);
    assert_eq!(run(&mut client, "s", "echo $x"), "before\n");
}

#[test]
fn calls_of_one_session_run_in_turn() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let call = json!({"name": "shell", "arguments": {"script": "sleep 0.01; echo $((++n))", "session": "s"}});
    let ids: Vec<_> = (0..10).map(|_| client.begin("tools/call", call.clone())).collect();
    for (count, id) in (1..).zip(ids) {
        assert_eq!(text(client.response(id)), format!("{count}\n"));
    }
}

#[test]
fn dir_and_env_win_over_the_session_and_a_lost_directory_runs_nothing() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    run(&mut client, "s", "mkdir a; cd a; x=old; rmdir ../a");
    assert_has(&run(&mut client, "s", "touch ran"), &["is gone", "give `dir`", "[exit code 2]"]);
    let call = json!({"script": "echo $x; ls", "session": "s", "dir": ".", "env": {"x": "new"}});
    assert_eq!(text(client.call("shell", call)), "new\n");
    assert_eq!(run(&mut client, "s", "printenv x"), "new\n");
}

#[test]
fn a_session_carries_nothing_past_the_rules() {
    let scratch = Scratch::new();
    scratch.write("root/kept", "");
    let mut client = scratch.serve_with("env.TOKEN = 'old'", &[]);
    run(
        &mut client,
        "s",
        "alias tidy='rm kept'; f() { rm kept; }; v='$(rm kept)'; declare -A m=(['$(rm kept)']=1)",
    );
    scratch.write("config.toml", "deny_tools = ['rm']");
    client.reload("reloaded");
    let output = run(&mut client, "s", "tidy; f; echo ${TOKEN-gone}");
    assert!(output.starts_with("gone\n") && output.matches("refused").count() == 2, "{output}");
    assert!(scratch.path("root/kept").exists());
}

#[test]
fn the_session_that_is_dropped_is_named() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    (0..32).chain([0]).for_each(|at| assert_eq!(run(&mut client, &format!("s{at}"), "x=1"), ""));
    assert_has(&run(&mut client, "new", ":"), &["the session 's1' was dropped"]);
    assert_has(&run(&mut client, "s1", "echo $x"), &["nothing ran", "[exit code 2]"]);
    assert!(run(&mut client, "s1", "echo ${x-fresh}").starts_with("fresh\n"));
    assert_eq!(run(&mut client, "s0", "echo $x"), "1\n");
}
