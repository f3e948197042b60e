//! Calls are apart from each other, and leave nothing behind however they end.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    BINARY, Client, Scratch, assert_ends, children, eventually, is_idle, program, signal,
    with_time_enough,
};

/// Starts a process in a session of its own, which writes its id to `pid`.
const DETACH: &str = "(probe detach pid &); until [ -s pid ]; do sleep 0.01; done";

#[test]
fn two_hundred_calls_at_once_keep_their_own_output() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let ids: Vec<_> = (0..200)
        .map(|n| (n, client.begin_sh(&format!("yes {n} | head -500; echo {n} >&2; exit {n}"))))
        .collect();
    for (n, id) in ids {
        let ran = client.ran(id);
        assert_eq!(
            (ran.stdout, ran.stderr, ran.code),
            (format!("{n}\n").repeat(500), format!("{n}\n"), n)
        );
    }
}

#[test]
fn sixty_four_calls_run_at_once_and_more_wait() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let ids: Vec<_> =
        (0..65).map(|n| client.begin_sh(&format!(": > {n}; exec sleep 600"))).collect();
    let started = || scratch.path("root").read_dir().unwrap().count();
    eventually("64 calls run", || started() >= 64);
    client.listed(json!({}));
    assert_eq!(started(), 64);
    client.cancel(ids[0]);
    eventually("the last call runs", || started() == 65);
}

#[test]
fn a_detached_process_ends_with_its_call_however_that_ends() {
    for options in [&[][..], &["--no-sandbox"]] {
        let endings: [fn(&mut Client, &Scratch, u64); 5] = [
            |client, scratch, id| {
                assert_eq!((scratch.write("root/done", ""), client.ran(id).code).1, 0)
            },
            |client, _, id| client.cancel(id),
            |client, _, _| signal(client.pid(), Signal::KILL),
            |client, _, _| signal(client.pid(), Signal::TERM),
            |client, _, _| {
                children(children(client.pid())[0])
                    .into_iter()
                    .for_each(|keeper| signal(keeper, Signal::KILL))
            },
        ];
        for end in endings {
            let scratch = Scratch::new();
            let mut client = scratch.serve(&[&["--host", &program("probe")], options].concat());
            let id = client.begin_sh(&format!("{DETACH}; until [ -e done ]; do sleep 0.01; done"));
            let pid = scratch.pid_in("pid");
            end(&mut client, &scratch, id);
            assert_ends(pid);
        }
    }
}

#[test]
fn a_detached_process_ends_at_the_timeout() {
    let scratch = Scratch::new();
    with_time_enough("the process detaches", |seconds| {
        let options = ["--host", &program("probe"), "--timeout", &seconds.to_string()];
        let mut client = scratch.serve(&options);
        client.sh(&format!("{DETACH}; sleep 600")).errs(124, &[]);
        let has_detached = scratch.path("root/pid").exists();
        let is_alive = || std::fs::exists(format!("/proc/{}", scratch.pid_in("pid"))).unwrap();
        assert!(!(has_detached && is_alive()));
        has_detached
    });
}

#[test]
fn a_killed_server_leaves_no_process_and_no_folder() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let temporary = client.sh("mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; echo $TMPDIR").ok();
    let fork_server = children(client.pid())[0];
    let keepers = children(fork_server);
    signal(client.pid(), Signal::KILL);
    keepers.into_iter().chain([fork_server]).for_each(assert_ends);
    assert!(!std::fs::exists(temporary.trim()).unwrap());
}

#[test]
fn the_fork_server_is_replaced_even_after_the_binary_was() {
    let scratch = Scratch::new();
    scratch.run(&["cp", BINARY, "../agentbox"]).ok();
    let mut client =
        Client::start(scratch.command_of(scratch.path("agentbox"), &["mcp"])).initialized();
    client.sh("echo kept > $TMPDIR/file").ok();
    std::fs::rename(scratch.write("other", "not a program"), scratch.path("agentbox")).unwrap();
    let fork_server = children(client.pid())[0];
    signal(fork_server, Signal::KILL);
    assert_ends(fork_server);
    for _ in 0..4 {
        assert_eq!(client.sh("chmod 600 $TMPDIR/file && cat $TMPDIR/file").ok(), "kept\n");
    }
}

#[test]
fn calls_leave_no_descriptor_or_process_behind() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let pid = client.pid();
    let census = || {
        (
            std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
            children(children(pid)[0]).len(),
        )
    };
    client.run(&["true"]).ok();
    let (descriptors, _) = census();
    let left: Vec<_> = (0..60).map(|_| client.begin_sh("sleep 600 & echo a | cat")).collect();
    for id in left {
        client.ran(id).fails(0, &["was stopped"]);
        client
            .run_tool(json!({"name": "sleep", "args": ["600"], "timeout_seconds": 0.001}))
            .errs(124, &[]);
    }
    // Up to four keepers may be idle, with up to eight descriptors each. A leak would be 60 or more.
    eventually("the counts are small", || census().0 <= descriptors + 4 * 8 && census().1 <= 4);
}

#[test]
fn a_call_that_passes_a_limit_is_stopped() {
    let scratch = Scratch::new();
    let mut client = scratch.serve_with(
        "[sandbox]\nmax_memory_mb = 100\nmax_processes = 20",
        &["--host", &program("probe")],
    );
    client.sh("probe allocate 60 & probe allocate 60").errs(137, &["max_memory_mb", "100"]);
    client.sh("for i in {1..30}; do sleep 600 & done; wait").errs(137, &["max_processes", "20"]);
    client.sh("for i in {1..10}; do sleep 0.2 & done; wait").ok();
}

#[test]
fn a_worker_that_has_waited_starts_as_clean_as_a_new_process() {
    let scratch = Scratch::new();
    let mut client = scratch.serve(&[]);
    let script =
        "grep -E 'Sig(Blk|Ign|Cgt)' /proc/self/status | tr -d 0; ls /proc/$$/fd; echo $SHLVL $x";
    for _ in 0..3 {
        eventually("the worker waits", || is_idle(client.pid()));
        let state = client.run(&["sh", "-c", script]).ok();
        assert!(
            state.starts_with("SigBlk:\t\nSigIgn:\t\n") && state.ends_with("\n0\n1\n2\n250\n1\n"),
            "{state}"
        );
        assert_eq!(client.run(&["env"]).ok(), "");
    }
}

#[test]
fn an_edit_that_is_stopped_leaves_the_folder_as_it_was() {
    let scratch = Scratch::new();
    scratch.write("root/file", "a\n");
    let mut client = scratch.serve(&[]);
    with_time_enough("the edit begins", |seconds| {
        let args = ["-i", "-e", "p;w /dev/stderr", "-e", ":a;ba", "file"];
        let call = json!({"name": "sed", "args": args, "timeout_seconds": seconds});
        client.run_tool(call).errs(124, &[]).stderr.starts_with("a\n")
    });
    assert_eq!(client.sh("ls -A; cat file").ok(), "file\na\n");
}
