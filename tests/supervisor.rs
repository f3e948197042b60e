//! Programs do not notice that the supervisor makes their changes.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::{BINARY, Client, Scratch, assert_has, finish, program};

fn serve(scratch: &Scratch) -> Client {
    scratch.serve(&["--host", &program("changer")])
}

#[test]
fn what_has_no_name_or_is_reached_through_proc_can_be_changed() {
    let scratch = Scratch::new();
    let script = "changer chmod-pipe x && changer chmod-memory x && touch /dev/null f && chmod 600 /proc/self/cwd/f
        { echo a > /dev/stdout; echo b >> /dev/fd/1; } > out; changer bind s; stat -c '%a %F' f s; cat out";
    assert_eq!(
        serve(&scratch).sh(&format!("umask 22; {script}")).ok(),
        "0\n0\n0\n600 regular empty file\n755 socket\na\nb\n"
    );
}

#[test]
fn a_default_acl_takes_the_place_of_the_umask() {
    let scratch = Scratch::new();
    // The owner, the group and others may each do everything.
    let entries = [1u8, 4, 32].map(|tag| [tag, 0, 7, 0, 255, 255, 255, 255]).concat();
    let acl = [&2u32.to_le_bytes()[..], &entries].concat();
    rustix::fs::setxattr(
        scratch.path("root"),
        "system.posix_acl_default",
        &acl,
        rustix::fs::XattrFlags::empty(),
    )
    .unwrap();
    assert_eq!(
        serve(&scratch).sh("umask 77; : > f; changer mkdir d 777; stat -c %a f d").ok(),
        "0\n666\n777\n"
    );
}

#[test]
fn a_process_that_waits_on_a_fifo_holds_up_no_other_and_takes_its_signals() {
    let scratch = Scratch::new();
    let script = "mkfifo p q; echo late > p & for n in 1 2 3; do echo $n > f$n; done; cat f* p; timeout 0.2 tee q < /dev/null; echo $?";
    assert_eq!(serve(&scratch).sh(script).ok(), "1\n2\n3\nlate\n124\n");
}

#[test]
fn a_watch_outside_the_walls_is_refused() {
    let scratch = Scratch::new();
    scratch.write("outside/file", "");
    finish(scratch.command_of(program("changer"), &["watch", "../outside"])).ok();
    assert_eq!(serve(&scratch).sh("changer watch .; changer watch ../outside").stdout, "0\n13\n");
}

#[test]
fn a_file_with_a_name_outside_gets_a_copy_of_its_own() {
    for change in [
        "echo x >> a",
        "changer map a",
        "chmod 600 a",
        "truncate -s 1 a",
        "touch -d @5 a",
        "mv a $TMPDIR; echo x > $TMPDIR/a",
    ] {
        let scratch = Scratch::new();
        let cached = scratch.write("cache/file", "cached\n");
        ["root/a", "root/b"]
            .into_iter()
            .for_each(|name| fs::hard_link(&cached, scratch.path(name)).unwrap());
        let state = || {
            fs::metadata(&cached)
                .map(|it| (scratch.read("cache/file"), it.mode(), it.mtime()))
                .unwrap()
        };
        let before = state();
        serve(&scratch).sh(change).ok();
        assert_eq!(state(), before, "{change}");
        let inode = |name| fs::metadata(scratch.path(name)).map(|it| it.ino()).ok();
        assert!(inode("root/a").is_none() || inode("root/a") == inode("root/b"), "{change}");
    }
}

#[test]
fn a_link_to_the_temporary_folder_is_no_way_round_the_record() {
    let scratch = Scratch::new();
    scratch.write("root/a", "kept\n");
    let mut client = serve(&scratch);
    client.sh("ln a $TMPDIR/a; echo t > $TMPDIR/t; ln $TMPDIR/t b; ln $TMPDIR/t $TMPDIR/u; mv $TMPDIR/u c").ok();
    assert_eq!(client.sh("echo x | tee $TMPDIR/a $TMPDIR/t; cat a b c").ok(), "x\nkept\nt\nt\n");
}

#[test]
fn a_tree_deeper_than_any_path_is_changed_and_undone() {
    let scratch = Scratch::new();
    let descend = "for n in $(seq 25); do mkdir -p $NAME; cd -P $NAME; done"
        .replace("$NAME", &"d".repeat(200));
    let mut client = serve(&scratch);
    client.sh(&format!("{descend}; echo deep > f; chmod 600 f")).ok();
    let id = client.sh("chmod -R g+r d*; rm -r d*").json["changes"]["id"].to_string();
    client.run(&["undo", &id]).ok();
    assert_eq!(client.sh(&format!("{descend}; cat f; stat -c %a f")).ok(), "deep\n600\n");
}

#[test]
fn with_no_supervisor_to_be_had_it_refuses_to_start_and_names_the_cure() {
    let scratch = Scratch::new();
    scratch.write("root/file", "old\n");
    let mut client = scratch.serve(&["--host", BINARY]);
    client
        .sh("agentbox run true")
        .fails(2, &["one seccomp supervisor", "--unsupervised", "networkingMode"]);
    assert_eq!(client.sh("agentbox run --unsupervised sh -c 'sed -i s/old/new/ file; chmod 600 file; cat file'").ok(), "new\n");
}

#[test]
fn unsupervised_the_walls_hold_and_what_is_given_up_is_said() {
    let scratch = Scratch::new();
    let outside = scratch.write("outside", "");
    for options in [&["--unsupervised", "--host", "git"][..], &["--no-sandbox", "--host", "git"]] {
        let mut client = scratch.serve(options);
        assert_has(client.info["instructions"].as_str().unwrap(), &["nothing is being recorded"]);
        let ran = client.sh("git init -q . 2>&-; echo a > f; sed -i s/a/b/ f; chmod +x f");
        assert!(ran.code == 0 && ran.json.get("changes").is_none(), "{ran:?}");
        client.run(&["changes"]).fails(0, &["nothing is being recorded"]);
        assert_eq!(client.run(&["rm", &outside]).code == 0, options[0] == "--no-sandbox");
    }
    assert_has(&scratch.run(&["doctor", "--unsupervised"]).ok(), &["no path is protected"]);
}

#[test]
fn a_process_that_is_handed_files_keeps_its_processors() {
    let scratch = Scratch::new();
    let script = "own() { grep Cpus_allowed_list /proc/self/status; }; own; for n in $(seq 50); do own > f; cat f; done";
    let listed = serve(&scratch).sh(&format!("{{ {script}; }} | uniq -c")).ok();
    let free = scratch.run(&["grep", "Cpus_allowed_list", "/proc/self/status"]).ok();
    assert_eq!(listed.trim_start(), format!("51 {free}"));
}
