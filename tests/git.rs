//! Real git in the sandbox: as the user, with none of their credentials, in each kind of checkout.

use crate::support::{Client, Scratch, assert_has, finish};

const USER: &str = "[user]\n\tname = \"Zoë \\\"Z\\\" Example\"\n\temail = zoe@example.com\n";
const COMMIT: &str =
    "echo $RANDOM$RANDOM > a; git add -A && git commit -qm a && git log -1 --format=%ae";

/// Runs a script with the host's own shell and git, in the home folder.
fn outside(scratch: &Scratch, script: &str) -> String {
    let mut command = scratch.command_of("/bin/bash", &["-ec", script]);
    command.current_dir(scratch.path(""));
    let ran = finish(command);
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.stdout
}

fn serve_in(scratch: &Scratch, folder: &str, options: &[&str]) -> Client {
    scratch.serve(&[&["--root", &format!("../{folder}")], options].concat())
}

#[test]
fn git_has_the_users_name_ignore_file_and_line_endings_and_no_credential() {
    let scratch = Scratch::new();
    let secrets = "[credential]\nhelper = !echo CANARY\n[http]\nextraHeader = CANARY\n[url \"https://CANARY@example.com/\"]\n\
        insteadOf = x\n[github]\ntoken = CANARY\n[user]\nsigningKey = CANARY\n[commit]\ngpgSign = true\n\
        [filter \"lfs\"]\nclean = CANARY\n[includeIf \"hasconfig:remote.*.url:https://CANARY@example.com/**\"]\npath = more\n";
    scratch.write(".gitconfig", format!("{USER}[include]\npath = more\n{secrets}"));
    scratch.write(
        "more",
        format!("[core]\nautocrlf = input\nexcludesFile = ~/ignored\n{secrets}")
            .replace("path = more", ""),
    );
    scratch.write("ignored", ".env.local\n");
    let mut client = scratch.serve(&["--host", "git"]);
    let script = "git init -q -b main; printf 'a\\r\\n' > a; touch .env.local; git add -A 2> /dev/null; git commit -qm a
        git log --format='%an <%ae>' --name-only; git show HEAD:a";
    assert_eq!(client.sh(script).ok(), "Zoë \"Z\" Example <zoe@example.com>\n\na\na\n");
    client.sh("git config --list | grep CANARY || grep -r CANARY ~").fails(1, &[]);
    client.sh("cat ../.gitconfig || cat ../more").fails(1, &["Permission denied"]);
    assert_eq!(scratch.serve(&[]).sh("ls -A ~").ok(), "");
    // What a call has set outlasts a reload, until the user changes their own.
    client.sh("git config --global user.email own@example.com").ok();
    client.reload("reloaded");
    assert_eq!(client.sh("git config user.email").ok(), "own@example.com\n");
    scratch.write(".gitconfig", USER.replace("zoe@", "new@"));
    client.reload("reloaded");
    assert_eq!(client.sh("git config user.email").ok(), "new@example.com\n");
}

#[test]
fn conditional_includes_choose_as_they_do_outside() {
    let scratch = Scratch::new();
    let conditions = [
        "gitdir:~/root/work/",
        "gitdir/i:./ROOT/near/",
        "onbranch:release",
        "hasconfig:remote.*.url:https://example.com/**",
    ];
    let mut settings = USER.to_owned();
    for (number, condition) in conditions.iter().enumerate() {
        settings += &format!("[includeIf \"{condition}\"]\npath = .config/{number}\n");
        scratch
            .write(&format!(".config/{number}"), format!("[user]\nemail = {number}@example.com\n"));
    }
    scratch.write(".gitconfig", settings);
    outside(&scratch, "cd root; for r in plain work/a near remote; do git init -q $r; done; git init -q -b release branch
        git -C remote remote add origin https://example.com/a");
    let script = "for r in plain work/a near branch remote; do git -C $r config user.email; done";
    let inside = scratch.serve(&["--host", "git"]).sh(script).ok();
    assert_eq!(inside, outside(&scratch, &format!("cd root; {script}")));
    assert_eq!(inside.replace("@example.com\n", " "), "zoe 0 1 2 3 ");
}

#[test]
fn settings_that_lie_in_a_root_can_name_nothing_outside_it() {
    let scratch = Scratch::new();
    scratch.write("secret", "[user]\nname = CANARY\n");
    scratch.write(
        "root/gitconfig",
        format!("{USER}[core]\nexcludesFile = ~/secret\n[include]\npath = ~/secret\n"),
    );
    outside(
        &scratch,
        "ln -s root/gitconfig .gitconfig; mkdir -p .config/git; ln -s ~/root/ignore .config/git; ln -s ../secret root/ignore",
    );
    let mut client = scratch.serve(&["--host", "git"]);
    assert_eq!(client.sh("git config user.email; ! grep -r CANARY ~").ok(), "zoe@example.com\n");
    assert_has(
        &scratch.run(&["doctor", "--host", "git"]).stdout,
        &["problem  git does not get", "secret"],
    );
}

fn checkouts() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".gitconfig", USER);
    outside(&scratch, "git init -q lib; git -C lib commit -q --allow-empty -m a; git init -q main; cd main; mkdir part
        git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm a; git worktree add -q ../tree
        git -C sub worktree add -q ../../subtree; cd ..; git clone -q main clone; git clone -q --bare main bare.git
        git -C bare.git worktree add -q ../baretree");
    scratch
}

#[test]
fn a_commit_is_made_protected_and_undone_in_each_kind_of_checkout() {
    let scratch = checkouts();
    for root in ["clone", "tree", "main/sub", "subtree", "baretree"] {
        let head = || {
            outside(
                &scratch,
                &format!("cd {root}; git fsck --no-dangling; git rev-parse HEAD; git status -s"),
            )
        };
        let (before, mut client) = (head(), serve_in(&scratch, root, &["--dev"]));
        client.reload("reloaded");
        let ran = client.sh(COMMIT);
        let changes = ran.json["changes"].clone();
        assert_eq!(ran.ok(), "zoe@example.com\n");
        assert_eq!(
            (changes["added"].to_string(), changes.get("modified")),
            (r#"["a"]"#.into(), None)
        );
        assert_ne!(head(), before);
        for attempt in [
            "echo > $g/hooks/pre-commit",
            "rm $g/config",
            "mv $g/config $g/old",
            "git config core.fsmonitor x",
            "mv $g/hooks $g/old",
        ] {
            let ran = client.sh(&format!("g=$(git rev-parse --git-common-dir); ! {attempt}"));
            ran.fails(0, &["is protected"]);
        }
        client.run(&["undo", &changes["id"].to_string()]).ok();
        assert_eq!(head(), before);
        client
            .run(&["cat", scratch.path("main/.gitmodules").to_str().unwrap()])
            .fails(1, &["Permission denied"]);
    }
    let mut reader = serve_in(&scratch, "tree", &["--dev", "--read-only"]);
    assert_eq!(reader.sh("git log --format=%s").ok(), "a\n");
    reader.sh("git branch new").fails(128, &["Permission denied"]);
}

#[test]
fn a_git_folder_that_does_not_point_back_is_not_granted() {
    let scratch = checkouts();
    // Each is what a call with no supervisor could have left.
    let own = "mkdir -p worktrees/w; echo $PWD/.git > worktrees/w/gitdir; echo ~/main/.git > worktrees/w/commondir; echo 'gitdir: worktrees/w' > .git";
    for planted in [
        "cp ../tree/.git .",
        "echo 'gitdir: ../main/.git' > .git",
        "echo 'gitdir: ../main/.git/modules/sub' > .git",
        "ln -s ../tree/.git .",
        own,
    ] {
        outside(&scratch, &format!("cd root; rm -f .git; {planted}"));
        let mut client = scratch.serve(&["--dev"]);
        client
            .sh("cat ../main/.git/HEAD || cat ../main/.git/modules/sub/HEAD")
            .fails(1, &["Permission denied"]);
    }
}

#[test]
fn doctor_tells_of_git_that_is_out_of_reach() {
    let scratch = checkouts();
    let doctor = |root: &str, options: &[&str]| {
        scratch.run(&[&["doctor", "--root", &format!("../{root}")], options].concat())
    };
    assert_has(&doctor("tree", &["--dev"]).ok(), &["main/.git: it is the git folder of"]);
    assert_has(
        &doctor("tree", &["--host", "git"]).fails(1, &[]).stdout,
        &["git will fail", "--toolchains"],
    );
    assert_has(
        &doctor("main/part", &["--dev"]).fails(1, &[]).stdout,
        &["its repository starts above it"],
    );
    doctor("main/part", &["--dev", "--root", "../main"]).ok();
    outside(&scratch, "mv tree moved");
    assert_has(&doctor("moved", &["--dev"]).fails(1, &[]).stdout, &["git worktree repair"]);
}
