//! `changes` and `undo`, for an agent and for a person, and the store behind them.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::tree::{assert_same_tree, snapshot};
use crate::support::{Client, Ran, Scratch, assert_ends, assert_has, eventually, finish, signal};

fn outside(scratch: &Scratch, script: &str) -> String {
    scratch.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main",
    );
    finish(scratch.command_of("/bin/sh", &["-ec", script])).ok()
}

/// A repository with uncommitted work and a secret.
fn project() -> Scratch {
    let scratch = Scratch::new();
    let script = "git init -q; mkdir src docs; echo a > src/a.py; echo d > docs/d; printf '.env\\nbuild/\\n*.o\\n' > .gitignore
        git add .; git commit -qm first; echo work >> src/a.py; echo new > src/new.py; echo KEY=1 > .env; mkdir build; echo 1 > build/out";
    outside(&scratch, script);
    scratch
}

fn id_of(ran: Ran) -> String {
    assert!(ran.json["changes"]["id"].is_u64(), "{ran:?}");
    ran.json["changes"]["id"].to_string()
}

fn store(scratch: &Scratch) -> PathBuf {
    scratch.path(".local/state/agentbox/undo").read_dir().unwrap().next().unwrap().unwrap().path()
}

fn store_size(scratch: &Scratch) -> u64 {
    scratch
        .run(&["du", "-sb", store(scratch).to_str().unwrap()])
        .ok()
        .split('\t')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_result_names_what_matters_and_counts_the_rest() {
    let scratch = project();
    let mut client = scratch.serve(&["--host", "git"]);
    assert_has(client.info["instructions"].as_str().unwrap(), &["`undo ID`"]);
    let script = "echo b >> src/a.py; rm -r .env docs; mv src/new.py moved.py; mkdir -p n/e; : > n/e/w; : > x.o; : > build/more; git tag v1";
    let expected = json!({"id": 1, "added": ["moved.py", "n/"], "modified": ["src/a.py"], "removed": [".env", "docs/", "src/new.py"], "more": 3});
    assert_eq!(client.sh(script).json["changes"], expected);
    for idle in [
        "cat src/a.py",
        "touch src/a.py",
        ": > t; rm t",
        "cp src/a.py $TMPDIR; cat $TMPDIR/a.py > src/a.py",
        "rmdir src",
        ": >> moved.py",
    ] {
        assert_eq!(client.sh(idle).json.get("changes"), None, "{idle}");
    }
    let many = client.sh("touch $(seq 30); rm moved.py").json["changes"].take();
    assert_eq!(
        json!([many["removed"], many["added"].as_array().unwrap().len(), many["more"]]),
        json!([["moved.py"], 19, 11])
    );
    let mut typed = |script| {
        client.call("shell", json!({"script": script}))["result"]["content"][0]["text"].take()
    };
    let id = many["id"].as_u64().unwrap() + 1;
    assert_eq!(
        typed("echo hi; rm 1; echo >> 2; : > y.o; : > z"),
        format!("hi\n[changes {id}: M 2, A z, D 1, 1 more]")
    );
    assert_eq!(typed(": > z.o"), "");
    let script = "mkdir -p objects/sub mixed empty hidden; : > objects/sub/a.o; : > mixed/a.o; : > mixed/b; echo '*' > hidden/.gitignore";
    let folders = client.sh(script).json["changes"].take();
    assert_eq!(
        json!([folders["added"], folders["more"]]),
        json!([["empty/", "hidden/", "mixed/"], 1])
    );
}

#[test]
fn a_wrecked_project_comes_back_after_the_server_is_killed() {
    let scratch = project();
    let before = snapshot(&scratch.path("root"));
    let mut client = scratch.serve(&["--host", "git"]);
    client.begin_sh(
        "git clean -qfdx; git checkout -q .; rm -rf .git/objects src; echo $$ > pid; sleep 600",
    );
    let pid = scratch.pid_in("pid");
    signal(client.pid(), Signal::KILL);
    [pid, client.pid()].into_iter().for_each(assert_ends);
    let mut elsewhere = scratch.command(&["changes"]);
    elsewhere.current_dir(scratch.path("root/docs"));
    assert_has(&finish(elsewhere).ok(), &["1  20", "git clean -qfdx", "removed)"]);
    assert_has(
        &scratch.run(&["undo", "1"]).ok(),
        &["restored .env\n", "removed pid\n", "`undo 2` redoes it"],
    );
    assert_same_tree(&snapshot(&scratch.path("root")), &before, "");
    outside(&scratch, "git fsck 2>&1");
}

#[test]
fn a_call_that_is_cancelled_or_times_out_can_be_undone() {
    let scratch = project();
    let mut client = scratch.serve(&[]);
    let id = client.begin_sh("rm .env; echo $$ > pid; sleep 600");
    scratch.pid_in("pid");
    assert_eq!(
        serde_json::from_str::<Value>(&client.run(&["changes", "--json"]).ok()).unwrap()[0]["running"],
        true
    );
    client.run(&["undo", "1"]).fails(1, &["still running"]);
    client.cancel(id);
    eventually("it can be undone", || client.run(&["undo", "1"]).code == 0);
    assert_eq!(client.sh("cat .env; ls pid").stdout, "KEY=1\n");
}

#[test]
fn the_diff_is_one_that_patch_takes_whatever_has_happened_since() {
    let scratch = project();
    let setup = "printf 'no end' > tail; : > empty; ln -s a link; echo s > 'two words'; echo m > mode; cp -a . ../copy";
    outside(&scratch, setup);
    let mut client = scratch.serve(&[]);
    let script = r#"echo b >> src/a.py; rm -r docs empty; echo ! >> tail; ln -sf b link; echo t >> 'two words'; chmod +x mode
        mv .env .env.local; : > hollow; echo odd > $'\xff\t"'"#;
    let id = id_of(client.sh(script));
    let after = snapshot(&scratch.path("root"));
    outside(&scratch, "echo later >> src/a.py; rm .env.local");
    scratch.write("diff", client.run(&["changes", &id]).ok());
    outside(&scratch, "patch -s -p1 -d ../copy < ../diff");
    assert_same_tree(&snapshot(&scratch.path("copy")), &after, &scratch.read("diff"));
    assert_eq!(
        client.run(&["changes", "--names", &id, "docs", "tail"]).ok(),
        "docs/\ndocs/d\ntail\n"
    );
}

#[test]
fn a_file_that_has_changed_since_stops_it_until_it_is_forced() {
    let scratch = project();
    let mut client = scratch.serve(&[]);
    let id = id_of(client.sh("echo agent >> src/a.py; rm .env; mkdir pkg; : > pkg/a"));
    outside(&scratch, "echo person >> src/a.py; : > pkg/mine");
    let changed = snapshot(&scratch.path("root"));
    client.run(&["undo", &id]).fails(1, &["src/a.py: it has changed since", "pkg/mine", "--force"]);
    assert_eq!(client.run(&["undo", "--dry-run", &id, ".env"]).ok(), "would restore .env\n");
    assert_eq!(snapshot(&scratch.path("root")), changed);
    let forced = id_of(client.run(&["undo", "--force", &id]));
    assert_eq!(client.sh("cat src/a.py .env; ls pkg").ok(), "a\nwork\nKEY=1\nmine\n");
    client.run(&["undo", &forced]).ok();
    assert_eq!(snapshot(&scratch.path("root")), changed);
    // An edit between two calls is nobody's to undo either.
    let first = id_of(client.sh("echo 1 >> docs/d"));
    outside(&scratch, "echo person >> docs/d");
    client.sh("echo 2 >> docs/d").ok();
    client.run(&["undo", "--since", &first]).fails(1, &["docs/d: it has changed since"]);
}

#[test]
fn git_status_and_a_test_run_do_not_stand_in_its_way() {
    let scratch = project();
    let mut client = scratch.serve(&["--host", "git"]);
    let commit = "git -c user.name=T -c user.email=t@example.com commit -qam second";
    let id =
        id_of(client.sh(&format!(
            "echo b >> docs/d; {commit}; echo 2 > build/out; mkdir pkg; : > pkg/m.py"
        )));
    outside(
        &scratch,
        "touch -d 2001-01-01 .gitignore; git status; git diff; echo 3 > build/out; mkdir pkg/__pycache__; : > pkg/__pycache__/m.pyc",
    );
    let old = fs::metadata(scratch.path("root/docs/d")).unwrap().modified().unwrap();
    assert_has(&client.run(&["undo", &id]).ok(), &["left build/out"]);
    assert_eq!(
        outside(&scratch, "git log --format=%s; git status -s; git fsck 2>&1"),
        "first\n M src/a.py\n?? src/new.py\n"
    );
    assert!(!scratch.path("root/pkg").exists());
    assert!(fs::metadata(scratch.path("root/docs/d")).unwrap().modified().unwrap() > old);
}

#[test]
fn objects_that_a_later_commit_needs_are_left() {
    let scratch = project();
    let mut client = scratch.serve(&["--host", "git"]);
    let id = id_of(client.sh("git hash-object -w src/new.py; : > other"));
    outside(&scratch, "sleep 0.02; git add src; git commit -qm second");
    assert_has(&client.run(&["undo", &id]).ok(), &["removed other", "left .git/objects"]);
    outside(&scratch, "git fsck 2>&1");
}

#[test]
fn calls_side_by_side_and_two_servers_keep_their_changes_apart() {
    let scratch = project();
    let [mut first, mut second] = [(); 2].map(|()| scratch.serve(&[]));
    let slow =
        first.begin_sh("echo slow >> docs/d; echo $$ > pid; until [ -e go ]; do sleep 0.01; done");
    scratch.pid_in("pid");
    assert_eq!(id_of(second.sh("echo quick >> docs/d")), "2");
    scratch.write("root/go", "");
    assert_eq!(id_of(first.ran(slow)), "1");
    assert!(!first.run(&["changes", "1"]).ok().contains("quick"));
    first.run(&["undo", "1"]).fails(1, &["docs/d: it has changed since"]);
    first.sh("undo 2 && undo 1").ok();
    assert_eq!(scratch.read("root/docs/d"), "d\n");
}

#[test]
fn a_huge_file_is_not_copied_to_be_added_to_or_moved() {
    let scratch = Scratch::new();
    let log = "line\n".repeat(1 << 20);
    scratch.write("root/d/log", &log);
    let mut client = scratch.serve_with("undo.max_mb = 1", &[]);
    let ids = ["echo more >> d/log", "mv d e", "echo most >> e/log"]
        .map(|script| client.sh(script).json["changes"].take());
    assert!(ids.iter().all(|it| it.get("not_kept").is_none()) && store_size(&scratch) < 100_000);
    let undone = ids
        .iter()
        .rev()
        .map(|it| id_of(client.run(&["undo", &it["id"].to_string()])))
        .last()
        .unwrap();
    assert!(scratch.read("root/d/log") == log && store_size(&scratch) < 100_000);
    client.run(&["undo", "--force", &undone]).ok();
    assert!(scratch.read("root/d/log") == log + "more\n");
}

#[test]
fn what_passes_the_store_is_said_and_never_pushes_out_source() {
    let scratch = project();
    scratch.write("root/huge", vec![1; 2 << 20]);
    let mut client = scratch.serve_with("undo.max_mb = 1", &[]);
    let ran = client.sh("rm huge src/new.py");
    assert!(ran.code == 0 && ran.json["changes"]["not_kept"] == json!(["huge"]), "{ran:?}");
    for round in 0..8 {
        client.sh(&format!("yes {round} | head -c 400000 > build/out")).ok();
    }
    assert!(store_size(&scratch) < 1_200_000);
    client.run(&["undo", "1"]).fails(1, &["huge: cannot be brought back"]);
    assert_eq!(scratch.read("root/src/new.py"), "new\n");
}

#[test]
fn a_store_that_takes_no_more_costs_the_record_and_not_the_change() {
    let scratch = project();
    let mut client = scratch.serve(&[]);
    client.sh(": > first").ok();
    fs::remove_file(store(&scratch).join("ledger")).unwrap();
    std::os::unix::fs::symlink("/dev/full", store(&scratch).join("ledger")).unwrap();
    let ran = client.sh("rm .env");
    assert!(ran.code == 0 && ran.json["changes"]["not_kept"] == json!([".env"]), "{ran:?}");
}

#[test]
fn the_store_can_be_on_another_file_system() {
    let (scratch, memory) = (project(), tempfile::tempdir_in("/dev/shm").unwrap());
    assert_ne!(
        memory.path().metadata().unwrap().dev(),
        scratch.path("root").metadata().unwrap().dev()
    );
    let before = snapshot(&scratch.path("root"));
    let config =
        scratch.write(".config/agentbox/config.toml", format!("undo.dir = {:?}", memory.path()));
    scratch.serve(&[]).sh("rm -r src .env").ok();
    scratch.write(&config, format!("mistake = 1\nundo.dir = {:?}", memory.path()));
    scratch.run(&["undo", "1"]).ok();
    assert_eq!(snapshot(&scratch.path("root")), before);
}

#[test]
fn with_nowhere_lasting_the_store_lasts_as_long_as_the_server() {
    for (config, why) in [
        ("undo.dir = '/proc/absent'", "cannot be written"),
        ("undo.dir = 'root/state'", "calls could read"),
    ] {
        let scratch = project();
        let mut client = scratch.serve_with(config, &[]);
        assert_has(
            client.info["instructions"].as_str().unwrap(),
            &["only as long as this server", why],
        );
        client.sh("rm .env").ok();
        client.sh("undo 1; cat .env").ok();
        assert_eq!(client.sh("mkdir -p state/undo").code == 0, why != "calls could read");
    }
}

#[test]
fn the_store_is_private_and_only_a_person_can_empty_it() {
    let scratch = project();
    let mut client = scratch.serve(&[]);
    client.sh("rm .env").ok();
    let store = store(&scratch);
    assert_eq!(store.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for attempt in [
        "cat S/1/*",
        "rm -r S",
        "echo >> S/format",
        "chmod 777 S",
        "ln S/format f",
        "mv S/format f",
        "changes --forget",
    ] {
        assert_ne!(client.sh(&attempt.replace('S', store.to_str().unwrap())).code, 0, "{attempt}");
    }
    scratch.run(&["changes", "--forget"]).ok();
    assert_eq!(scratch.run(&["grep", "-r", "KEY", store.to_str().unwrap()]).code, 1);
    client.run(&["undo", "1"]).fails(1, &["no record 1"]);
    assert_eq!(id_of(client.sh(": > new")), "2");
}

#[test]
fn rules_bind_undo_and_a_read_only_server_cannot() {
    let scratch = project();
    scratch.serve(&[]).sh("rm .env").ok();
    let mut client =
        scratch.serve_with("[[rules]]\ncaps = ['destructive']\ndecision = 'deny'", &[]);
    client.sh("changes 1; undo -n 1").ok();
    client.sh("undo 1").fails(126, &["refused by policy"]);
    scratch.serve(&["--read-only"]).run(&["undo", "1"]).fails(1, &["no root that can be written"]);
    assert!(!scratch.path("root/.env").exists());
}

#[test]
fn an_old_record_goes_and_a_damaged_or_newer_one_stays() {
    let scratch = project();
    let mut client: Client = scratch.serve(&[]);
    (1..=4).for_each(|n| _ = client.sh(&format!("echo {n} > docs/d")).ok());
    let journal = |id: u32| store(&scratch).join(format!("{id}/journal")).display().to_string();
    scratch.run(&["sed", "-i", "2s/before/bfore/; $d", &journal(2)]).ok();
    scratch.run(&["sed", "-i", "1s/\"version\":1/\"version\":2/", &journal(3)]).ok();
    scratch.run(&["touch", "-d", "8 days ago", &journal(1), &journal(2), &journal(3)]).ok();
    let listed = scratch.run(&["changes"]).fails(
        1,
        &["record 2 is damaged at line 2", "record 3 has format 2, from a newer agentbox"],
    );
    assert!(listed.stdout.starts_with("4  ") && listed.stdout.lines().count() == 1);
    scratch.run(&["undo", "--since", "2"]).fails(1, &["damaged"]);
    assert_eq!([1, 2, 3].map(|id| fs::exists(journal(id)).unwrap()), [false, true, true]);
    fs::write(store(&scratch).join("format"), "2\n").unwrap();
    scratch.run(&["undo", "4"]).fails(1, &["from a newer agentbox"]);
    assert_has(
        scratch.serve(&[]).info["instructions"].as_str().unwrap(),
        &["from a newer agentbox"],
    );
}

/// The journal is as the first release of the store wrote it, and must open in every later one.
#[test]
fn a_record_of_format_1_is_undone() {
    let scratch = Scratch::new();
    scratch.serve(&[]).sh(": > any").ok();
    let (path, user, group) = (
        scratch.path("root/gone"),
        rustix::process::geteuid().as_raw(),
        rustix::process::getegid().as_raw(),
    );
    let journal = format!(
        r#"{{"begin":{{"version":1,"time":1798000000000000000,"command":"rm gone"}}}}
{{"before":{{"path":{path:?},"time":1798000000000000001,"state":{{"mode":33184,"user":{user},"group":{group},"links":1,"version":{{"file":[7,9],"size":5,"modified":3}},"extended":[["user.note",[255]]]}}}}}}
{{"kept":{{"file":[7,9],"content":{{"whole":5}}}}}}
{{"after":{{"path":{path:?},"state":null,"class":"named"}}}}
{{"end":{{"time":1798000000000000002,"counts":{{"added":0,"modified":0,"removed":1}}}}}}
"#
    );
    scratch.write(store(&scratch).join("9/journal").to_str().unwrap(), journal);
    scratch.write(store(&scratch).join("9/7-9").to_str().unwrap(), "back\n");
    scratch.run(&["undo", "9"]).ok();
    assert_has(
        &snapshot(&scratch.path("root"))[&PathBuf::from("gone")],
        &["100640", "xff", "back\\n"],
    );
}

#[test]
fn a_large_tree_is_unpacked_copied_removed_and_brought_back_exactly() {
    let scratch = Scratch::new();
    let make = "mkdir t; cd t; for n in $(seq 60); do mkdir $n $n.d; for m in 1 2 3 4 5 6 7 8; do seq $m $n > $n/$m; done; done
        chmod 751 1/1; touch -d @5 1/2; seq 100000 > large; cd ..; tar cf t.tar t";
    outside(&scratch, make);
    let (original, mut client) = (snapshot(&scratch.path("root/t")), scratch.serve(&[]));
    let ran = client.sh("mkdir x; tar xpf t.tar -C x; cp -r t c; (umask 77; cp t/1/1 private); rm -r t; stat -c '%a %Y' x/t/1/2; stat -c %a private");
    let mode = original[&PathBuf::from("1/2")][3..6].to_owned();
    assert_eq!(
        (&ran.stdout, &ran.json["changes"]["added"]),
        (&format!("{mode} 5\n700\n"), &json!(["c/", "private", "x/"]))
    );
    ["root/x/t", "root/c"]
        .iter()
        .for_each(|copy| assert_same_tree(&snapshot(&scratch.path(copy)), &original, copy));
    client.run(&["undo", &id_of(ran)]).ok();
    assert_same_tree(&snapshot(&scratch.path("root/t")), &original, "");
    assert_eq!(client.sh("ls").ok(), "t\nt.tar\n");
}
