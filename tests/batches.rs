//! In the sandbox, `tar`, `cp` and `rm` work in batches. They do and say what they do outside it.

use crate::support::tree::{assert_same_tree, snapshot};
use crate::support::{Scratch, finish, program};

/// Enough for several messages, with something that no batch takes here and there.
const TREE: &str = "mkdir t; cd t
    for n in $(seq 50); do mkdir -p $n/sub; for m in 1 2 3 4 5 6; do seq $m $n > $n/sub/$m; done; done
    seq 100000 > 7/large; truncate -s 200K 8/holes; ln 9/sub/1 30/twin; ln -s ../9 10/link; mkfifo 11/pipe
    chmod 751 12/sub/1; chmod 500 13/sub; chmod 1777 14; chmod 2755 15; mkdir -p 16/$(seq -s / 40)
    git init -q 17; find . -depth -exec touch -h -d @5 {} +; cd ..; tar cf t.tar t";

#[test]
fn the_tree_the_output_and_the_exit_code_are_those_of_the_same_work_unconfined() {
    let twice =
        "mkdir -p a/d/x b/d/l b/d/f e; : > a/d/f; ln -s ../../../e a/d/l; : > b/d/l/in; : > b/d/x
        tar cf 2.tar -C a d; tar rf 2.tar -C b d; mkdir x";
    for script in [
        "cp -r t c; cp -a t a; (umask 27; cp -r t p); cp -r --preserve=timestamps t s; cp -rL t/10 l",
        "rm -r t/17; cp -r t t/20/in; cp -r t/. t/21/; cp -r t c; cp -r t/. c",
        "mkdir x y; tar xf t.tar -C x; (umask 77; tar xmf t.tar --no-same-permissions -C y)",
        "mkdir -p x/t/40/sub; echo old > x/t/40/sub/3; : > x/t/3; tar xkf t.tar -C x; tar xf t.tar -C x --exclude=.git",
        "mkdir x; head -c 200000 t.tar | tar x -C x",
        "mkdir x; tar xf t.tar -C x t/4 -C t/4 t/5 --exclude=t/5/sub/2",
        &format!("{twice}; tar xf 2.tar -C x"),
        "ln -s t/1 l; rm -r l/ t/2/ t/3/. ./t/4//; rm -r t",
    ] {
        let times = "find [asx]* -newermt @6 -type f | sort";
        let script = format!("{script}; echo $?; {times}");
        let scratch = Scratch::new();
        let run = |dir: &str, script: &str| {
            let mut command = scratch.command(&["sh", "-c", script]);
            command.current_dir(scratch.path(dir));
            finish(command)
        };
        scratch.write("free/.keep", "");
        run("free", &format!("set -e; {TREE}; cp -a . ../root")).ok();
        let (free, confined) = (run("free", &script), scratch.serve(&[]).sh(&script));
        let said = |text: &str| {
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            lines.sort();
            lines
        };
        assert_eq!(said(&confined.stderr), said(&free.stderr), "{script}");
        assert_eq!(confined.stdout, free.stdout, "{script}");
        let [confined, free] = ["root", "free"].map(|dir| snapshot(&scratch.path(dir)));
        assert_same_tree(&confined, &free, &script);
    }
}

#[test]
fn a_protected_path_is_passed_over_and_named_and_all_around_it_is_done() {
    let scratch = Scratch::new();
    scratch
        .run(&["sh", "-ec", &format!("{TREE}; mkdir t/25/kept; : > t/25/kept/f; tar cf t.tar t")])
        .ok();
    let mut client = scratch.serve(&["--protect", "kept"]);
    let count = "find t -name kept -prune -o -print | wc -l";
    let expected = client.sh(count).ok();
    for make in ["mkdir c; cd c; cp -r ../t .", "mkdir x; cd x; tar xf ../t.tar"] {
        let ran = client.sh(&format!("{make}; echo $?; {count}; ls t/25"));
        assert!(!ran.stdout.starts_with('0') && ran.stderr.contains("is protected"), "{ran:?}");
        assert_eq!(ran.stdout[2..], format!("{expected}sub\n"));
    }
    let ran = client.sh("chmod u+w t/13/sub; rm -r t; find t");
    assert_eq!(ran.stdout, "t\nt/25\nt/25/kept\nt/25/kept/f\n");
    assert!(ran.stderr.contains("is protected"), "{ran:?}");
}

#[test]
fn a_batch_gives_a_program_no_more_than_its_system_calls_would() {
    let scratch = Scratch::new();
    scratch.write("outside/file", "");
    let mut client = scratch.serve(&["--host", &program("changer"), "--read", "../outside"]);
    client.sh("mkdir d; ln -s ../outside out").ok();
    assert_eq!(client.sh("changer batch d/f 644; cat d/f").ok(), "0\nplanted");
    let outside = scratch.path("outside/new").display().to_string();
    for step in [
        "../outside/new 644",
        "d/../../outside/new 644",
        "out/new 644",
        ".envrc 644",
        "s 4755",
        "d/f 644",
        &format!("{outside} 644"),
    ] {
        assert_eq!(client.sh(&format!("changer batch {step}")).stdout, "125\n", "{step}");
    }
    assert_eq!(client.sh("cd out; changer batch new 644").stdout, "13\n");
    assert_eq!(client.sh("ls -A . out/").ok(), ".:\nd\nout\n\nout/:\nfile\n");
}
