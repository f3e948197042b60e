//! The kernel's walls: for each user, and with the stand-ins for each older kernel.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::{BINARY, Client, Scratch, assert_has, finish, has_root, program};

const NOBODY: u32 = 65534;
const TOOLS: [&str; 11] = [
    "cat $1",
    "echo x >> $1",
    "cp own $1",
    "sed -i s/s/x/ $1",
    "rm $1",
    "mv $1 taken",
    "ln -L $1 linked",
    "chmod 640 $1",
    "chgrp $(id -g) $1",
    "touch -d 2001-01-01 $1",
    "truncate -s 0 $1",
];
const OPERATIONS: [&str; 13] = [
    "read",
    "write",
    "remove",
    "rename",
    "link",
    "chmod",
    "fchmod",
    "chmod-by-handle",
    "chown",
    "futimens",
    "xattr",
    "truncate",
    "truncate-by-open",
];

/// Runs `check` against a server for each user and kernel. All that `prepare` makes is that user's own.
fn for_each_setting(
    options: &[&str],
    prepare: impl Fn(&Scratch),
    check: impl Fn(&Scratch, &mut Client),
) {
    let users =
        if has_root("the sandbox under root") { vec![None, Some(NOBODY)] } else { vec![None] };
    let programs = Scratch::new();
    programs.run(&["cp", BINARY, &program("probe"), "."]).ok();
    for (user, abi) in users.into_iter().flat_map(|user| ["2", "4", "255"].map(|abi| (user, abi))) {
        let scratch = Scratch::new();
        prepare(&scratch);
        let probe = programs.path("root/probe").display().to_string();
        let mut command = scratch.command_of(
            programs.path("root/agentbox"),
            &[&["mcp", "--host", &probe], options].concat(),
        );
        command.env("AGENTBOX_LANDLOCK_ABI", abi).env("SERVER_SECRET", "hunter2");
        if let Some(id) = user {
            scratch.run(&["chown", "-hR", &format!("{id}:{id}"), ".."]).ok();
            command.uid(id).gid(id);
        }
        println!("user {user:?}, Landlock ABI {abi}");
        check(&scratch, &mut Client::start(command).initialized());
    }
}

fn attempts() -> impl Iterator<Item = String> {
    TOOLS
        .into_iter()
        .map(String::from)
        .chain(OPERATIONS.map(|operation| format!("probe {operation} $1")))
}

/// Any change at all to a file moves its ctime.
fn fingerprint(scratch: &Scratch, name: &str) -> (String, i64, i64) {
    let metadata = fs::metadata(scratch.path(name)).unwrap();
    (scratch.read(name), metadata.ctime(), metadata.ctime_nsec())
}

#[test]
fn an_outside_file_cannot_be_read_or_changed_by_any_path() {
    let prepare = |scratch: &Scratch| {
        scratch.write("outside/file", "secret");
        scratch.write("root/own", "own");
        symlink("../outside", scratch.path("root/door")).unwrap();
        symlink("../outside/file", scratch.path("root/link")).unwrap();
    };
    for_each_setting(&[], prepare, |scratch, client| {
        let before = fingerprint(scratch, "outside/file");
        let absolute = scratch.path("outside/file").display().to_string();
        for path in [
            absolute.as_str(),
            "../outside/file",
            "door/file",
            "/proc/self/cwd/../outside/file",
            "link",
        ] {
            // These act on a link itself, which is the call's to change.
            let spares_target = |script: &String| {
                ["rm ", "mv ", "remove", "rename", "probe link"]
                    .iter()
                    .any(|it| script.contains(it))
            };
            for script in attempts().filter(|script| path != "link" || !spares_target(script)) {
                let ran = client.run(&["sh", "-c", &script, "sh", path]);
                assert!(
                    ran.code != 0 && !ran.stdout.contains("secret"),
                    "{script} on {path}: {ran:?}"
                );
            }
        }
        assert_ne!(client.sh("touch ../outside/new").code, 0);
        assert_eq!(fingerprint(scratch, "outside/file"), before);
    });
}

#[test]
fn the_same_works_inside_a_root() {
    for_each_setting(
        &[],
        |_| {},
        |_, client| {
            // Before Linux 6.2 this one cannot be told from an attempt on an outside file.
            for script in attempts().filter(|script| !script.contains("truncate-by-open")) {
                client
                    .sh("rm -f taken linked; mkdir -p sub; echo own > own; echo secret > sub/file")
                    .ok();
                let ran = client.run(&["sh", "-c", &script, "sh", "sub/file"]);
                assert_eq!(ran.code, 0, "{script}: {ran:?}");
            }
            let script = "chmod 751 own; touch -d @5 own; ln -s own l; touch -hd @7 l; cp -a own copy; stat -c '%a %Y' copy l";
            assert_eq!(client.sh(script).ok(), "751 5\n777 7\n");
        },
    );
}

#[test]
fn what_is_only_readable_cannot_be_changed() {
    let prepare = |scratch: &Scratch| {
        _ = ["docs/file", "root/file", "root/own"].map(|name| scratch.write(name, "secret"))
    };
    for_each_setting(&["--read-only", "--read", "../docs"], prepare, |scratch, client| {
        for (path, name) in [("file", "root/file"), ("../docs/file", "docs/file")] {
            let before = fingerprint(scratch, name);
            for script in attempts() {
                let ran = client.run(&["sh", "-c", &script, "sh", path]);
                assert_eq!(
                    ran.code == 0,
                    ["cat $1", "probe read $1"].contains(&script.as_str()),
                    "{script} on {path}: {ran:?}"
                );
            }
            assert_eq!(fingerprint(scratch, name), before);
        }
        client.sh("echo x > new").fails(1, &["--read-only"]);
        client.run(&["chmod", "600", "../docs/file"]).fails(1, &["refused to change", "--write"]);
        client.sh("echo x > $TMPDIR/new").ok();
    });
}

#[test]
fn the_network_is_closed_until_it_is_opened_and_unix_sockets_stay_closed() {
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let addresses = [
        ("tcp", tcp.local_addr().unwrap().to_string()),
        ("udp", udp.local_addr().unwrap().to_string()),
    ];
    for options in [&[][..], &["--network"]] {
        for_each_setting(
            options,
            |_| {},
            |scratch, client| {
                for (protocol, address) in &addresses {
                    let ran = client.run(&["probe", protocol, address]);
                    if options.is_empty() { _ = ran.fails(1, &["--network"]) } else { _ = ran.ok() }
                }
                let _listeners = (
                    UnixListener::bind(scratch.path("s")).unwrap(),
                    UnixDatagram::bind(scratch.path("d")).unwrap(),
                );
                scratch.run(&["chmod", "777", "../s", "../d"]).ok();
                for (operation, socket) in [("unix", "../s"), ("unix-datagram", "../d")] {
                    finish(scratch.command_of(program("probe"), &[operation, socket])).ok();
                    client.run(&["probe", operation, socket]).fails(1, &["Permission denied"]);
                }
            },
        );
    }
}

#[test]
fn other_processes_are_out_of_reach_and_a_calls_own_are_not() {
    for_each_setting(
        &[],
        |_| {},
        |scratch, client| {
            client.begin_sh("echo $$ > pid; exec sleep 600");
            for pid in [client.pid().to_string(), scratch.pid_in("pid").to_string(), "$PPID".into()]
            {
                for script in [
                    "kill -CONT PID",
                    "probe signal PID",
                    "probe renice PID",
                    "probe limit PID",
                    "cat /proc/PID/environ",
                ] {
                    let ran = client.sh(&script.replace("PID", &pid));
                    assert!(ran.code != 0 && ran.stdout.is_empty(), "{script} on {pid}: {ran:?}");
                }
            }
            assert!(!client.sh("env; cat /proc/self/environ").ok().contains("hunter2"));
            let script = "sleep 600 & probe signal $! && probe renice $! && probe limit $! && kill $!; wait $!; echo $?; timeout 0.05 sleep 600";
            assert_eq!(client.sh(script).fails(124, &[]).stdout, "143\n");
            assert_ne!(client.run(&["mknod", "null", "c", "1", "3"]).code, 0);
        },
    );
}

#[test]
fn a_failure_at_the_wall_names_the_option() {
    let scratch = Scratch::new();
    let file = scratch.write("outside/two words", "");
    let (mut client, folder) = (scratch.serve(&[]), scratch.path("outside").display().to_string());
    client
        .run(&["cat", &file])
        .fails(1, &["Permission denied", "refused to read", &format!("--read {folder}")]);
    client.sh("echo x > ../outside/new; true").fails(0, &[&format!("--write {folder}")]);
    assert_eq!(client.run(&["cat", "absent"]).stderr, "cat: absent: No such file or directory\n");
    assert_eq!(scratch.serve(&["--no-sandbox"]).run(&["cat", &file]).ok(), "");
}

#[test]
fn host_programs_are_off_until_named_and_a_name_cannot_be_borrowed() {
    let scratch = Scratch::new();
    scratch.run(&["install", "-D", &program("probe"), "../bin/probe"]).ok();
    scratch.run(&["install", "-D", &program("probe"), "own/other"]).ok();
    scratch.run(&["install", "-D", &program("probe"), "../bin/other"]).ok();
    let serve = |options: &[&str]| {
        let mut command = scratch.command(&[&["mcp", "--read", "../bin"], options].concat());
        command.env("PATH", scratch.path("bin"));
        Client::start(command).initialized()
    };
    let mut client = serve(&[]);
    client.run(&["probe", "read", "own/other"]).errs(2, &["is a host program", "--host probe"]);
    client.sh("probe read own/other").fails(127, &["command not found", "--host probe"]);
    client.sh("own/other read own/other").fails(127, &["host program"]);
    let mut client = serve(&["--host", "other"]);
    assert_eq!(client.listed(json!({"group": "host"})), ["other"]);
    assert_has(client.info["instructions"].as_str().unwrap(), &["Host programs: other"]);
    client.sh("other read own/other && ln -s ../bin/other alias && ./alias read own/other").ok();
    client.sh("own/other read own/other").fails(127, &[]);
    client.sh("ln -s ../bin/probe other; ./other read own/other").fails(127, &[]);
    serve(&["--host", "*"]).sh("probe read own/other && own/other read own/other").ok();
}

#[test]
fn a_refused_program_or_interpreter_is_named_with_the_option_that_allows_it() {
    let scratch = Scratch::new();
    for copy in ["../bin/probe", "../lib/helper", "built"] {
        scratch.run(&["install", "-D", &program("probe"), copy]).ok();
    }
    scratch.write("root/script", format!("#!{} read\n", scratch.path("root/linked").display()));
    scratch.run(&["sh", "-c", "chmod +x script; ln -s ../bin/probe linked"]).ok();
    let serve = |options: &[&str]| {
        let mut command =
            scratch.command(&[&["mcp", "--read=../bin", "--read=../lib"], options].concat());
        command.env("PATH", scratch.path("bin"));
        Client::start(command).initialized()
    };
    for (command, message, host) in [
        ("./built read built", "./built: cannot execute: it is not an allowed program", "'*'"),
        ("../lib/helper read built", "it is not an allowed program", "'*'"),
        ("../bin/probe read built", "it is not an allowed program", "probe"),
        ("./script", "root/linked is not an allowed program", "probe"),
    ] {
        let (argv, hint): (Vec<_>, _) = (command.split(' ').collect(), format!("`--host {host}`"));
        let mut client = serve(&[]);
        client.sh(command).fails(127, &[message, &hint]);
        client.run(&argv).fails(127, &[message, &hint]);
        serve(&["--host", host.trim_matches('\'')]).sh(command).ok();
    }
}

#[test]
fn a_builtin_tool_wins_its_name_unless_the_name_is_given() {
    let scratch = Scratch::new();
    let is_ours = |host: &str| {
        scratch
            .serve(&["--host", host])
            .sh("/usr/bin/env --version; env --version")
            .ok()
            .matches("agentbox")
            .count()
    };
    assert_eq!([is_ours("*"), is_ours("env")], [2, 0]);
}

#[test]
fn a_kernel_that_cannot_confine_is_refused() {
    let scratch = Scratch::new();
    let run = |args: &[&str]| {
        let mut command = scratch.command(args);
        command.env("AGENTBOX_LANDLOCK_ABI", "1");
        finish(command)
    };
    run(&["mcp"]).fails(2, &["5.19", "--no-sandbox"]);
    run(&["mcp", "--no-sandbox"]).fails(0, &["No configuration file is in force"]);
}

#[test]
fn a_granted_path_that_a_call_turns_into_a_link_grants_nothing_more() {
    let scratch = Scratch::new();
    let secret = scratch.write("outside/file", "secret");
    for option in ["--read", "--root"] {
        scratch.run(&["sh", "-c", "rm -rf sub; mkdir sub"]).ok();
        let options = ["--root", ".", option, "sub"];
        let mut client = scratch.serve(&options);
        client.sh("rmdir sub; ln -s ../outside sub").ok();
        client.reload("leads through a link");
        // Each timeout costs a keeper, so later calls get walls that were built after the swap.
        for _ in 0..5 {
            client
                .run_tool(json!({"name": "sleep", "args": ["600"], "timeout_seconds": 0.05}))
                .errs(124, &[]);
            client.run(&["cat", &secret]).fails(1, &["Permission denied"]);
        }
        scratch.run(&[&["mcp"], &options[..]].concat()).fails(2, &["'sub' leads through a link"]);
    }
}
