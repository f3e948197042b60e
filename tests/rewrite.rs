//! What the tools that rewrite a file keep: concurrent changes, attributes, and all or nothing.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use rustix::process::Signal;

use crate::support::{BINARY, Scratch, eventually, finish, has_root, signal};

const NOBODY: u32 = 65534;
const ACL: &str = "system.posix_acl_access";

/// Scripts that rewrite `f.py`, which holds `b` and `a`, each with the file that results.
const REWRITES: &[(&str, &str)] = &[
    ("edit f.py --old a --new c", "f.py"),
    ("apply_patch '*** Begin Patch\n*** Update File: f.py\n-a\n+c\n*** End Patch'", "f.py"),
    (
        "apply_patch '*** Begin Patch\n*** Update File: f.py\n*** Move to: d/g\n-a\n+c\n*** End Patch'",
        "d/g",
    ),
    ("printf '2c2\\n< a\\n---\\n> c\\n' | patch f.py", "f.py"),
    #[cfg(feature = "code-intel")]
    ("ast a --rewrite c --write f.py", "f.py"),
];

/// An ACL that lets user 7 write and the file's group do nothing, in the kernel's form.
fn acl() -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] =
        [(1, 7, !0), (2, 6, 7), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
    let mut bytes = 2u32.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        bytes.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    bytes
}

fn attributes(path: &Path) -> (u32, u32, u32, [Option<Vec<u8>>; 2]) {
    let value = |name| {
        let mut value = [0; 256];
        getxattr(path, name, &mut value).ok().map(|size| value[..size].to_vec())
    };
    let status = fs::metadata(path).unwrap();
    (status.uid(), status.gid(), status.mode(), [ACL, "user.note"].map(value))
}

/// Runs each of [`REWRITES`], plainly and in the sandbox, and under root as an ordinary user too.
fn check_attributes_stay(prepare: impl Fn(&Path)) {
    let is_root = has_root("that another user's file stays theirs");
    // An ordinary user may be unable to reach the build directory.
    let program = Scratch::new();
    let binary = program.path("agentbox");
    fs::hard_link(BINARY, &binary).or_else(|_| fs::copy(BINARY, &binary).map(drop)).unwrap();
    for user in [None].into_iter().chain(is_root.then_some(Some(NOBODY))) {
        for way in [&["sh", "-c"][..], &["run", "sh", "-c"]] {
            for (script, result) in REWRITES {
                let scratch = Scratch::new();
                let file = Path::new(&scratch.write("root/f.py", "b\na\n")).to_owned();
                for name in ["", "root", "root/f.py"].iter().filter(|_| is_root) {
                    chown(scratch.path(name), Some(NOBODY), Some(NOBODY)).unwrap();
                }
                prepare(&file);
                let before = attributes(&file);
                let mut command = scratch.command_of(&binary, &[way, &[script]].concat());
                if let Some(user) = user {
                    command.uid(user).gid(user);
                }
                finish(command).ok();
                let result = scratch.path("root").join(result);
                assert_ne!(fs::read(&result).unwrap(), b"b\na\n", "{script}");
                assert_eq!(attributes(&result), before, "{user:?} {way:?} {script}");
            }
        }
    }
}

#[test]
fn the_owner_the_acl_and_extended_attributes_stay() {
    check_attributes_stay(|file| {
        setxattr(file, "user.note", b"kept", XattrFlags::empty()).unwrap();
        setxattr(file, ACL, &acl(), XattrFlags::empty()).unwrap();
    });
}

#[test]
fn a_file_with_no_acl_does_not_get_its_directorys() {
    check_attributes_stay(|file| {
        fs::set_permissions(file, Permissions::from_mode(0o660)).unwrap();
        let directory = file.parent().unwrap();
        setxattr(directory, "system.posix_acl_default", &acl(), XattrFlags::empty()).unwrap();
    });
}

#[test]
fn tar_carries_acls_and_extended_attributes_when_asked() {
    let scratch = Scratch::new();
    let file = Path::new(&scratch.write("root/f", "a\n")).to_owned();
    setxattr(&file, "user.note", b"kept", XattrFlags::empty()).unwrap();
    setxattr(&file, ACL, &acl(), XattrFlags::empty()).unwrap();
    let script = "mkdir d; tar --acls --xattrs -c f | tar --acls --xattrs -xp -C d";
    scratch.run(&["sh", "-c", script]).ok();
    assert_eq!(attributes(&scratch.path("root/d/f")), attributes(&file));
}

#[test]
fn concurrent_changes_all_land() {
    let scratch = Scratch::new();
    let script = r#"
        seq -f old%g. 60 > f
        for n in $(seq 1 3 60); do
            edit f --old old$n. --new new$n. &
            n=$((n + 1)); printf '%s\n' ${n}c$n "< old$n." --- "> new$n." | patch f &
            n=$((n + 1)); printf '%s\n' '*** Begin Patch' '*** Update File: f' -old$n. +new$n. '*** End Patch' | apply_patch &
        done > /dev/null
        wait; grep -c new f; ls -A"#;
    assert_eq!(scratch.run(&["sh", "-c", script]).ok(), "60\nf\n");
}

#[test]
fn concurrent_additions_to_an_archive_all_land() {
    let scratch = Scratch::new();
    let script = "touch $(seq 0 20); zip -q a.zip 0; tar cf a.tar 0
        for n in $(seq 20); do zip -q a.zip $n & tar rf a.tar $n & done
        wait; unzip -Z1 a.zip | wc -l; tar tf a.tar | wc -l";
    assert_eq!(scratch.run(&["sh", "-c", script]).ok(), "21\n21\n");
}

#[test]
fn a_lock_that_the_caller_passes_down_is_not_waited_for() {
    let scratch = Scratch::new();
    let file = File::open(scratch.write("root/f", "a\n")).unwrap();
    file.lock().unwrap();
    let mut command = scratch.command(&["edit", "f", "--old", "a", "--new", "b"]);
    command.stdin(file);
    finish(command).ok();
    assert_eq!(scratch.read("root/f"), "b\n");
}

/// Starts `command`, and stops it as soon as `has_begun`.
fn stop(mut command: Command, mut has_begun: impl FnMut() -> bool) {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("the work begins", || (0..1000).any(|_| has_begun()));
    signal(child.id(), Signal::TERM);
    child.wait().unwrap();
}

#[test]
fn a_patch_that_is_stopped_among_its_renames_is_finished() {
    const FILES: usize = 300;
    let scratch = Scratch::new();
    let mut patch = String::from("*** Begin Patch\n");
    for number in 0..FILES {
        scratch.write(&format!("root/{number:03}"), "old\n");
        patch += &format!("*** Update File: {number:03}\n-old\n+new\n");
    }
    let command = scratch.command(&["apply_patch", &(patch + "*** End Patch")]);
    stop(command, || scratch.read("root/000") == "new\n");
    let entries = fs::read_dir(scratch.path("root")).unwrap();
    let contents: Vec<_> =
        entries.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    assert_eq!(contents, ["new\n"; FILES]);
}
