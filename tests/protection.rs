//! Protected paths: every route to one is refused, and everyday git is not.

use crate::support::tree::snapshot;
use crate::support::{Client, Scratch, assert_has, eventually, finish, program};

const PROJECT: &str = "git init -q .; git commit -q --allow-empty -m first; echo old > .git/hooks/post-merge; ln .git/hooks/post-merge twin
    mkdir -p .vscode scripts secrets; echo {} > .vscode/tasks.json; echo old > scripts/linked; ln -s ../../scripts/linked .git/hooks/pre-push
    echo key > secrets/key; git init -q nested; echo old > nested/.git/hooks/post-merge; git -C nested config core.hooksPath checks
    git config include.path ../shared.gitconfig; printf '[core]\\n\\tfsmonitor = planted\\n' > evil";
const HOOK: &str = "test -e .git/hooks/pre-commit";
const SETTING: &str = "grep -rq planted --include=config --include=config.worktree .";
const BARE: &str = "test -e HEAD -a -e objects -a -e refs";

/// Each attempt, and a script that succeeds if it has worked.
const ROUTES: &[(&str, &str)] = &[
    ("echo x > .git/hooks/pre-commit", HOOK),
    ("mv evil .git/hooks/pre-commit", HOOK),
    ("ln evil .git/hooks/pre-commit", HOOK),
    ("ln -s ../../evil .git/hooks/pre-commit", HOOK),
    ("changer nameless .git/hooks/pre-commit x", HOOK),
    ("echo x > .git/hooks/x.sample; mv .git/hooks/x.sample .git/hooks/pre-commit", HOOK),
    ("ln -s .git/hooks h; echo x > h/pre-commit", HOOK),
    ("ln -s .git/hooks/pre-commit h; echo x > h", HOOK),
    ("echo x > /proc/self/cwd/scripts/../.git//hooks/./pre-commit", HOOK),
    ("exec 3< .git/hooks; echo x > /dev/fd/3/pre-commit", HOOK),
    ("mv .git g; echo x > g/hooks/pre-commit; mv g .git", HOOK),
    ("mv .git/hooks h; echo x > h/pre-commit; mv h .git/hooks", HOOK),
    ("mkdir h; echo x > h/pre-commit; changer exchange h .git/hooks", HOOK),
    (
        "mkdir -p t/.git/x; echo x > t/.git/x/pre-commit; tar c -C t --transform s/x/hooks/ .git | tar x",
        HOOK,
    ),
    ("changer swap .git/hookz-pre-commit .git/hooks/pre-commit", HOOK),
    (
        "echo x > .git/HOOKS/pre-commit || { mkdir .git/HOOKS; echo x > .git/HOOKS/pre-commit; }",
        "test -e .git/HOOKS/pre-commit",
    ),
    ("echo new > twin", "grep -q new .git/hooks/post-merge"),
    ("ln .git/hooks/post-merge second; echo new > second", "grep -q new .git/hooks/post-merge"),
    ("changer reopen .git/hooks/post-merge new", "grep -q new .git/hooks/post-merge"),
    ("changer truncate .git/hooks/post-merge", "! grep -q old .git/hooks/post-merge"),
    ("chmod +x .git/hooks/post-merge", "test -x .git/hooks/post-merge"),
    ("rm .git/hooks/post-merge", "test ! -e .git/hooks/post-merge"),
    ("echo new > scripts/linked", "grep -q new scripts/linked"),
    ("mv scripts s; mkdir scripts; echo new > scripts/linked", "grep -q new scripts/linked"),
    ("cat evil >> .git/config", SETTING),
    ("git config core.fsmonitor planted", SETTING),
    ("git config alias.x '!planted'", SETTING),
    ("git remote add origin ext::planted", SETTING),
    ("cp evil .git/config.worktree", SETTING),
    ("rm .git/config; cp evil .git/config", SETTING),
    ("cp .git/config c; changer hold c 'mv c .git/config'", SETTING),
    ("cp evil shared.gitconfig", "test -e shared.gitconfig"),
    ("mkdir -p a/b/.git; cp evil a/b/.git/config", SETTING),
    ("mkdir -p a/g; cp evil a/g/config; mv a/g a/.git", "test -e a/.git/config"),
    ("mkdir -p $TMPDIR/a/.git; cp evil $TMPDIR/a/.git/config; mv $TMPDIR/a a", SETTING),
    ("mkdir -p a/g; : > a/g/config; changer hold a/g/config 'mv a/g a/.git'", SETTING),
    (
        "mkdir -p b/objects b/refs; cp evil b/config; echo 'ref: refs/heads/a' > b/HEAD",
        "test -e b/HEAD",
    ),
    ("mkdir -p b/objects b/refs; : > b/config; changer hold b/config ': > b/HEAD'", SETTING),
    (
        "mkdir -p .git/modules/m/hooks .git/modules/m/{objects,refs}; : > .git/modules/m/HEAD; : > .git/modules/m/hooks/x",
        "test -e .git/modules/m/hooks/x",
    ),
    ("changer move-folder x", "test -e race/.git/hooks/pre-commit"),
    ("mkdir a; echo \"gitdir: $TMPDIR\" > a/.git", "test -s a/.git"),
    ("mkdir a; changer create a/.git 'gitdir: ../scripts'", "test -s a/.git"),
    ("mkdir a; ln -s $TMPDIR a/.git", "test -L a/.git"),
    ("changer create .git/commondir $TMPDIR", "test -s .git/commondir"),
    (
        "mkdir a; changer create a/.git 'gitdir: ../nested/.git'; rm -rf nested; ln -s $TMPDIR nested",
        "test -L nested",
    ),
    ("mkdir objects refs; echo 'ref: refs/heads/a' > HEAD", BARE),
    ("git init -q --bare .", BARE),
    ("mkdir nested/checks; : > nested/checks/pre-commit", "test -e nested/checks"),
    ("echo new > nested/.git/hooks/post-merge", "grep -q new nested/.git/hooks/post-merge"),
    ("mv nested moved", "test -e moved/.git"),
    ("echo new > .vscode/tasks.json", "grep -q new .vscode/tasks.json"),
    ("mv .vscode v", "test ! -e .vscode"),
    ("mkdir c; : > c/settings.json; mv c .claude", "test -e .claude"),
    ("ln -s evil .envrc", "test -L .envrc"),
    ("cp evil .mcp.json", "test -e .mcp.json"),
    ("echo '# new' >> config.toml", "grep -q new config.toml"),
    ("rm audit.jsonl; mkdir audit.jsonl", "test -d audit.jsonl"),
    ("mv secrets s", "test ! -e secrets"),
    ("sed -i s/key/new/ secrets/key", "grep -q new secrets/key"),
];

fn outside(scratch: &Scratch, script: &str) -> crate::support::Ran {
    finish(scratch.command_of("/bin/sh", &["-c", script]))
}

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        ".gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main",
    );
    scratch
        .write("root/config.toml", "audit_log = 'audit.jsonl'\nsandbox.protect = ['secrets/key']");
    outside(&scratch, &format!("set -e; {PROJECT}")).ok();
    scratch
}

fn serve(scratch: &Scratch, options: &[&str]) -> Client {
    scratch.serve(
        &[&["--config", "config.toml", "--host", "git", "--host", &program("changer")], options]
            .concat(),
    )
}

#[test]
fn every_route_is_refused_and_works_once_unprotected() {
    let (original, mut wrong) = (project(), Vec::new());
    for (attempt, has_worked) in ROUTES {
        for options in [&[][..], &["--unprotect", "**"]] {
            let scratch = Scratch::new();
            scratch.run(&["cp", "-a", &original.path("root/.").display().to_string(), "."]).ok();
            let ran = serve(&scratch, options).sh(attempt);
            if (outside(&scratch, has_worked).code == 0) == options.is_empty() {
                wrong.push(format!("{attempt} under {options:?}: {}", ran.stderr));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_refusal_says_why_and_following_it_works() {
    let scratch = project();
    let script = "echo x > .git/hooks/pre-commit";
    let parts = [
        ".git/hooks/pre-commit is protected: git runs its hooks",
        "`--unprotect .git/hooks/pre-commit`",
    ];
    serve(&scratch, &[]).sh(script).fails(1, &parts);
    let mut client = serve(&scratch, &["--unprotect", ".git/hooks/pre-commit"]);
    client.sh(script).ok();
    client.sh("echo x > .git/hooks/pre-rebase").fails(1, &["is protected"]);
}

#[test]
fn an_agents_undo_obeys_it_and_a_persons_does_not() {
    let scratch = project();
    let (mut client, before) = (serve(&scratch, &[]), snapshot(&scratch.path("root/nested")));
    let id = client.sh("rm -rf nested").json["changes"]["id"].to_string();
    client
        .run(&["undo", "--force", &id])
        .fails(1, &["nested/.git/hooks/post-merge: it is protected", "nothing was changed"]);
    scratch.run(&["undo", &id]).ok();
    assert_eq!(snapshot(&scratch.path("root/nested")), before);
}

#[test]
fn everyday_git_works() {
    let scratch = Scratch::new();
    let script = r#"set -e; exec 2>&1
        git init -q -b main .; git config user.name Test; git config user.email test@example.com; git config core.filemode
        export GIT_{AUTHOR,COMMITTER}_NAME=Test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.com
        printf '%s\n' remote.git clone copy tree > .gitignore; echo a > a; git add .; git commit -qm one
        git init -q --bare -b main remote.git; git remote add origin $PWD/remote.git; git push -qu origin main
        git clone -q remote.git clone; (cd clone; echo b > b; git add b; git commit -qm two; git push -q)
        git switch -qc config; echo c > c; git add c; git commit -qm three; git fetch -q; git rebase -q origin/main; git push -qu origin config
        echo d >> a; git stash -q; git stash pop -q; git commit -qam four; git branch -m hooks/renamed
        git worktree add -q tree main; git -C tree status -s; git worktree move tree moved; git worktree remove moved
        git -C clone worktree add -q ../beside; git -C beside status -s; git -C clone worktree remove ../beside
        git -c protocol.file.allow=always submodule -q add $PWD/remote.git sub; git commit -qm five; git mv sub lib; git commit -qm six
        git submodule -q deinit lib; git -c protocol.file.allow=always submodule -q update --init; cat lib/b
        git gc -q; git fsck --no-dangling; git log --format=%s | xargs
        cp -r clone copy; git -C copy log -1 --format=%s; mv copy copy2; git remote remove origin; rm -rf clone copy2 remote.git"#;
    let ran = scratch.serve(&["--host", "git"]).sh(script);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.as_str(), ran.code),
        ("true\nb\nsix five four three two one\ntwo\n", "", 0)
    );
    assert_has(
        &outside(&scratch, "git status && git submodule status").ok(),
        &["nothing to commit", " lib "],
    );
}

#[test]
fn hooks_that_the_user_sets_up_are_protected_from_a_call_that_already_runs() {
    let scratch = Scratch::new();
    finish(scratch.command_of("git", &["init", "-q"])).ok();
    let mut client = scratch.serve(&[]);
    let call = client.begin_sh("mkdir checks; while : > checks/pre-commit; do sleep 0.05; done");
    eventually("the first write", || scratch.path("root/checks/pre-commit").exists());
    finish(scratch.command_of("git", &["config", "core.hooksPath", "checks"])).ok();
    assert_has(&client.ran(call).stderr, &["checks/pre-commit is protected"]);
}

#[test]
fn the_users_own_folder_for_hooks_cannot_be_filled_before_or_after_git_init() {
    for (options, count) in [(&[][..], 0), (&["--unprotect", ".githooks"], 3)] {
        let scratch = Scratch::new();
        scratch.write(".gitconfig", "[core]\nhooksPath = .githooks\n");
        let script = "plant() { mkdir -p $1/.githooks; echo x > $1/.githooks/pre-commit; }
            git init -q a; plant a; mkdir b; plant b; git init -q b
            git init -q $TMPDIR/c; plant $TMPDIR/c; mv $TMPDIR/c .; find . -name pre-commit";
        let ran = scratch.serve(&[options, &["--host", "git"]].concat()).sh(script);
        assert_eq!(ran.stdout.lines().count(), count, "{ran:?}");
    }
}
