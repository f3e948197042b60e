//! Jobs: calls that go on after their answer, and the tools that reach them.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Client, Ran, Scratch, assert_ends, assert_has, eventually, program, signal};

const JOBS: &str = "max_jobs = 2\n";
/// Goes on once a later call makes the file `go`.
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.02; done";
/// Leaves a process behind, and its id in the file `pid`.
const SLEEPER: &str = "sleep 600 & echo $! > pid";

fn with(client: &mut Client, script: &str, fields: &[&str]) -> Ran {
    let mut arguments = json!({"name": "sh", "args": ["-c", script]});
    fields.iter().for_each(|field| arguments[field] = true.into());
    client.run_tool(arguments)
}

/// Starts a job, and gives its number.
#[track_caller]
fn start(client: &mut Client, script: &str) -> u64 {
    let ran = with(client, script, &["background"]);
    ran.json["job"].as_u64().unwrap_or_else(|| panic!("no job in {ran:?}"))
}

fn listed(client: &mut Client) -> Value {
    serde_json::from_str(&client.sh("job list --json").stdout).unwrap()
}

#[test]
fn a_job_is_read_once_waited_for_and_exits_as_it_did() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    let script = format!("echo early; {AWAIT_GO}; echo late >&2; exit 3");
    let first = with(&mut client, &script, &["background"]);
    assert_eq!((first.json["job"].as_u64(), first.code), (Some(1), 0));
    // A line that the first result showed still ends the first wait for it.
    assert_eq!(first.stdout + &client.sh("job wait 1 --for '^ear.y$'").ok(), "early\n");
    client.sh("job output 1").fails(0, &["1 is running", "nothing new"]);
    assert_eq!(listed(&mut client)[0]["state"], "running");
    let waiting = client.begin_sh("job wait 1");
    scratch.write("root/go", "");
    assert_eq!(client.ran(waiting).fails(3, &["exit code 3"]).stdout, "late\n");
    assert_eq!(client.sh("job output 1 --all").stdout, "early\nlate\n");
    assert_has(&client.sh("job list").ok(), &["1   exit 3", "echo early; until"]);
    client.sh("job wait 1 --for late").fails(3, &["no new output matched"]);
}

#[test]
fn a_wait_that_times_out_shows_the_output_and_leaves_the_job() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    start(&mut client, &format!("{AWAIT_GO}; echo more; sleep 600"));
    scratch.write("root/go", "");
    let mut seen = String::new();
    eventually("a wait says that the job goes on", || {
        let wait = json!({"name": "job", "args": ["wait", "1"], "timeout_seconds": 0.5});
        let ran = client.run_tool(wait).errs(124, &[]);
        seen += &ran.stdout;
        ran.stderr.contains("job 1 goes on") && !seen.is_empty()
    });
    assert_eq!(seen, "more\n");
    assert_eq!(listed(&mut client)[0]["state"], "running");
}

#[test]
fn a_job_outlives_the_time_limit_but_not_the_others() {
    let scratch = Scratch::new();
    let config = format!("{JOBS}tool_timeouts.bash = 0.01\nsandbox.max_processes = 8");
    let mut client = scratch.serve_with(&config, &[]);
    start(&mut client, &format!("{AWAIT_GO}; for i in {{1..20}}; do sleep 600 & done; wait"));
    scratch.write("root/go", "");
    client.run(&["job", "wait", "1"]).fails(137, &["max_processes"]);
}

#[test]
fn what_a_call_leaves_behind_becomes_a_job_that_exits_as_that_does() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    let script = format!("nohup sh -c '{AWAIT_GO}; echo late; exit 4' & echo started");
    let result = client.call("shell", json!({"script": script}));
    let text = result["result"]["content"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("started\n[job 1 is running"), "{text}");
    scratch.write("root/go", "");
    assert_eq!(client.sh("job wait 1").fails(4, &[]).stdout, "late\n");
}

#[test]
fn a_wait_ends_with_the_command_though_that_leaves_a_daemon() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    start(&mut client, &format!("{AWAIT_GO}; {SLEEPER}"));
    scratch.write("root/go", "");
    client.sh("job wait 1").fails(0, &["what it started still runs"]);
    assert_has(&client.sh("job stop 1").ok(), &["was stopped"]);
    assert_ends(scratch.pid_in("pid"));
}

#[test]
fn with_no_room_background_is_refused_and_leftovers_are_stopped() {
    let scratch = Scratch::new();
    for (config, jobs, advice) in [("rules = []", 0, "`--dev`"), (JOBS, 2, "`job stop N`")] {
        let mut client = scratch.serve_with(config, &[]);
        (0..jobs).for_each(|_| _ = start(&mut client, "sleep 600"));
        with(&mut client, "touch ran", &["background"]).errs(126, &[advice]);
        let ran = client.sh(&format!("{SLEEPER}; exit 5")).fails(5, &["was stopped", advice]);
        assert!(ran.json.get("job").is_none() && !scratch.path("root/ran").exists());
        assert_ends(scratch.pid_in("pid"));
    }
    scratch.run(&["run", "sh", "-c", SLEEPER]).fails(0, &["was stopped"]);
}

#[test]
fn stop_is_polite_and_then_not() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    start(&mut client, "trap 'echo tidied; exit 7' TERM; echo set; sleep 600 & wait");
    start(&mut client, &format!("trap '' TERM; {SLEEPER}; echo set; wait"));
    let stopped = client.sh("job wait 1 --for set && job wait 2 --for set && job stop 1 2").ok();
    assert_has(&stopped, &["with exit code 7", "was killed"]);
    assert_eq!(client.sh("job output 1").stdout, "tidied\n");
    assert_ends(scratch.pid_in("pid"));
}

#[test]
fn the_next_result_tells_of_an_end_once() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    start(&mut client, &format!("{AWAIT_GO}; echo bye; exit 9"));
    scratch.write("root/go", "");
    let mut news = String::new();
    eventually("a result tells of it", || {
        news = client.run(&["true"]).stderr;
        !news.is_empty()
    });
    assert_has(&news, &["job 1 (until", "exit code 9", "4 new bytes"]);
    client.run(&["true"]).ok();
}

#[test]
fn a_job_that_prints_for_ever_keeps_its_latest_output() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    start(&mut client, &format!("{AWAIT_GO}; seq 300000"));
    scratch.write("root/go", "");
    eventually("it ends", || listed(&mut client)[0]["state"] == "ended");
    let ran = client.run(&["job", "output", "1"]);
    assert!(ran.stdout.starts_with("[agentbox: 1464607 bytes omitted"), "{:.200}", ran.stdout);
    assert!(ran.stdout.ends_with("\n300000\n") && ran.json["truncated"] == true);
}

#[test]
fn a_terminal_takes_input_and_control_keys() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    let prompt = "[ -t 0 -a -t 1 -a -t 2 ] && while read -p '> ' line; do echo \"got $line\"; done";
    with(&mut client, prompt, &["background", "tty"]);
    client.sh("job wait 1 --for '> $'").ok();
    assert_eq!(client.sh("job input 1 --x; job wait 1 --for '> $'").ok(), "--x\ngot --x\n> ");
    client.run(&["job", "input", "1", &"x".repeat(5000)]).fails(2, &["4095 bytes"]);
    client.sh("job input 1 -n $'\\003'; job wait 1").fails(130, &[]);
    client.sh("job input 1 more").fails(2, &["has ended"]);
    start(&mut client, "sleep 600");
    client.sh("job input 2 x").fails(2, &["no terminal"]);
}

#[test]
fn a_call_on_a_terminal_gets_its_input_and_then_the_end() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let script = "tr a-z A-Z > out; stty size; echo $TERM > /dev/tty; cat out";
    let call = json!({"name": "sh", "args": ["-c", script], "tty": true, "stdin": "a\nb"});
    assert_eq!(client.run_tool(call).ok(), "a\nb40 160\ndumb\nA\nB");
}

#[test]
fn stty_changes_and_restores_a_calls_terminal() {
    let scratch = Scratch::new();
    let script =
        "{ stty sane; old=$(stty -g); stty raw -echo intr ^A tab3 9600 rows 7; stty; stty size
        stty echo bogus 2>&1; stty -a | grep -o -- '-echo '; stty $old; stty; } > out";
    scratch.serve(&[]).run_tool(json!({"name": "sh", "args": ["-c", script], "tty": true})).ok();
    let expected = "speed 9600 baud; line = 0;\nintr = ^A; min = 1; time = 0;\n-brkint -icrnl -imaxbel\n\
        -opost tab3\n-isig -icanon -echo\n7 160\nstty: invalid argument ‘bogus’\n\
        Try 'stty --help' for more information.\n-echo \nspeed 38400 baud; line = 0;\n";
    assert_eq!(scratch.read("root/out"), expected);
}

#[test]
fn kill_pgrep_and_pkill_reach_the_jobs_and_nothing_else() {
    for abi in ["2", "255"] {
        let scratch = Scratch::new();
        let mut command =
            scratch.command(&["mcp", "--config", &scratch.write("config.toml", JOBS)]);
        command.env("AGENTBOX_LANDLOCK_ABI", abi);
        let mut client = Client::start(command).initialized();
        let other = Client::start(scratch.command(&["sleep", "611"]));
        let foreground = client.begin_sh("echo $$ > call; exec sleep 612");
        start(&mut client, "sleep 613 & sleep 614 & sleep 615 & sleep 616 & wait");
        eventually("all four run", || client.sh("pgrep -cx sleep").stdout == "4\n");
        let pid = client.sh("pgrep -fx 'sleep 613'").ok().trim().to_owned();
        assert_eq!(
            client.sh("pgrep -af '^sleep 61[1-3]' | cat").ok(),
            format!("{pid} sleep 613\n")
        );
        for outsider in [other.pid(), scratch.pid_in("call"), client.pid()] {
            client.sh(&format!("kill -0 {outsider}")).fails(1, &["not permitted"]);
            client.run(&["kill", "-0", &outsider.to_string()]).fails(1, &["not permitted"]);
        }
        client.sh("pkill -0 -f 'sleep 61[12]'").fails(1, &[]);
        client
            .sh(&format!("kill -0 {pid} && kill {pid} && pkill -9 -f 'sleep 614$' && echo on"))
            .ok();
        client.sh("pgrep -f 'sleep 615$' | xargs kill -s HUP").ok();
        eventually("one is left", || client.sh("pgrep -c sleep").stdout == "1\n");
        client.sh("kill -- -$(pgrep -of 'sleep 613 & sleep'); job wait 1").fails(143, &[]);
        client.cancel(foreground);
    }
}

#[test]
fn pkill_passes_over_processes_that_end_meanwhile() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    // Each stage ends by itself once the one before it has.
    let script = format!("sleep 617{} &", " | cat".repeat(60));
    for _ in 0..10 {
        let job = client.sh(&script).json["job"].clone();
        eventually("all run", || client.sh("pgrep -cx cat").stdout == "60\n");
        assert_eq!(client.sh("pkill -x 'sleep|cat' 2>&1").stdout, "");
        client.sh(&format!("job wait {job}"));
    }
}

#[test]
fn a_job_stays_under_the_rules_and_has_nobody_to_ask() {
    let scratch = Scratch::new();
    let log = scratch.path("audit").display().to_string();
    let config = format!("{JOBS}audit_log = '{log}'\n[[rules]]\ntools = ['rm']\ndecision = 'ask'");
    let command = scratch.command(&["mcp", "--config", &scratch.write("config.toml", config)]);
    let mut client =
        Client::start(command).initialized_as("2025-11-25", json!({"elicitation": {}}));
    scratch.write("secret", "");
    start(&mut client, &format!("{AWAIT_GO}; cat ../secret; rm go"));
    scratch.write("root/go", "");
    let output = client.sh("job wait 1").fails(126, &[]).stdout;
    assert_has(&output, &["Permission denied", "nobody to ask", "agentbox: "]);
    let lines: Vec<Value> = scratch.read("audit").lines().flat_map(serde_json::from_str).collect();
    let of_job = |line: &&Value| line["args"][1].as_str().is_some_and(|it| it.ends_with("rm go"));
    assert_eq!(Vec::from_iter(lines.iter().filter(of_job).map(|it| &it["exit_code"])), [126]);
}

#[test]
fn only_a_reload_that_narrows_stops_a_job() {
    let scratch = Scratch::new();
    let wide = format!("{JOBS}sandbox.network = true\n");
    let mut client = scratch.serve_with(&wide, &[]);
    for (number, narrow) in [(1, JOBS.to_owned()), (2, format!("{wide}deny_tools = ['rm']"))] {
        start(&mut client, "sleep 600");
        scratch.write("config.toml", format!("{wide}sandbox.read = ['/etc']"));
        client.reload("reloaded");
        scratch.write("config.toml", &wide);
        client.reload("reloaded");
        client.sh(&format!("job output {number}")).fails(0, &["is running"]);
        scratch.write("config.toml", narrow);
        client.reload("reloaded");
        client.sh(&format!("job wait {number}")).fails(137, &["a reload narrowed"]);
        scratch.write("config.toml", &wide);
        client.reload("reloaded");
    }
}

#[test]
fn a_jobs_changes_are_listed_while_it_runs_and_undone_afterwards() {
    let scratch = Scratch::new();
    scratch.write("root/a", "old\n");
    let mut client = scratch.serve_with(JOBS, &[]);
    let first = client.sh("echo new > a; sleep 600 &");
    assert_eq!(first.json["changes"], json!({"id": 1, "modified": ["a"]}));
    assert_has(&client.sh("changes; changes 1").ok(), &["so far", "+new"]);
    client.sh("undo 1").fails(1, &["still running"]);
    assert_has(&client.sh("job stop 1").ok(), &["[changes 1: M a]"]);
    client.sh("undo 1").ok();
    assert_eq!(scratch.read("root/a"), "old\n");
}

#[test]
fn no_job_outlives_the_server() {
    for ending in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let scratch = Scratch::new();
        let mut client = scratch.serve_with(JOBS, &[]);
        with(&mut client, &format!("trap '' HUP; {SLEEPER}; wait"), &["background", "tty"]);
        client.sh("(set -m; sleep 600 & echo $! > daemon)");
        let pids = ["pid", "daemon"].map(|name| scratch.pid_in(name));
        assert!(pids.iter().all(|pid| fs::exists(format!("/proc/{pid}")).unwrap()));
        match ending {
            Some(ending) => signal(client.pid(), ending),
            None => client.end_input(),
        }
        assert_eq!(client.exit_status().success(), ending != Some(Signal::KILL));
        pids.into_iter().for_each(assert_ends);
    }
}

#[test]
fn mistakes_get_a_clear_error() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    for (command, message) in [
        ("job output 7", "there is no job 7"),
        ("job wait x", "job number"),
        ("job wait 1 --for '('", "--for"),
        ("job stop 1 --all", "goes with `job output`"),
        ("job begin", "usage: job list"),
    ] {
        client.sh(command).fails(2, &[message]);
    }
    scratch.run(&["job", "list"]).fails(2, &["agentbox mcp"]);
}

#[test]
fn a_later_call_reaches_the_port_that_the_list_gives() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &["--loopback", "--host", &program("peer")]);
    start(&mut client, "peer serve 127.0.0.1:0 port; exit");
    let port = scratch.pid_in("port");
    assert_eq!(listed(&mut client)[0]["ports"], json!([port]));
    assert_eq!(client.sh(&format!("peer fetch 127.0.0.1:{port}")).ok(), "hello\n");
    assert_has(&client.sh("job stop 1; job list --json").ok(), &[r#""ports":[]"#]);
}

#[test]
fn a_running_job_is_told_what_the_sandbox_refused() {
    let scratch = Scratch::new();
    scratch.write("secret", "");
    let mut client = scratch.serve_with(JOBS, &[]);
    start(&mut client, &format!("{AWAIT_GO}; cat ../secret; sleep 600"));
    assert_has(&client.sh("> go; job wait 1 --for ^agentbox:").ok(), &["refused to read"]);
}

#[test]
fn only_the_latest_jobs_that_have_ended_are_kept() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with("max_jobs = 30", &[]);
    let ids: Vec<_> = (0..30).map(|_| client.begin_sh("sleep 600 &")).collect();
    ids.into_iter().for_each(|id| _ = client.ran(id).ok());
    client.sh("job stop {1..30}").ok();
    assert_eq!(start(&mut client, "sleep 600"), 31);
    assert_eq!(listed(&mut client)[0]["number"], 7);
    client.sh("job output 6").fails(2, &["only the latest 24"]);
}

#[test]
fn a_process_that_ends_with_its_command_does_not_decide_the_exit_code() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(JOBS, &[]);
    // `tail` ends with its child, and never collects it.
    let script = "exec 3< <(exit 9); exec tail <&3";
    (0..20).for_each(|_| assert_eq!(client.sh(script).code, 0));
    start(&mut client, &format!("{AWAIT_GO}; {script}"));
    client.sh("> go; job wait 1").fails(0, &["exit code 0"]);
}
