//! Random changes give what they give unconfined, and undoing them gives back each earlier tree.

use std::os::unix::process::CommandExt;
use std::process::Command;

use fastrand::Rng;

use crate::support::tree::{assert_same_tree, snapshot};
use crate::support::{BINARY, Client, Scratch, finish, program};

const NOBODY: u32 = 65534;
const FIRST_TREE: &str = r"mkdir -p d/e f; echo one > a; echo two > b; echo three > d/a; echo four > d/e/b; ln a d/twin
    ln -s a l; ln -s d m; ln -s gone n; : > f/a; chmod 444 b; chmod 555 f; echo odd > $'\xff'; seq 60000 > log
    changer xattr d/a first > /dev/null";
const PATHS: [&str; 24] = [
    "a", "a", "b", "c", "d", "d", "d/a", "d/c", "d/e", "d/e/b", "d/twin", "f", "f/a", "f/c", "l",
    "m/a", "n", "c/a", "log", "log", "d/", "c/", "d/../a", r"$'\xff'",
];
/// `P` is a path, `W` a word and `M` a mode.
const COMMANDS: [&str; 50] = [
    "echo W > P",
    "echo W >> P",
    "echo W >> P",
    "rm -f P",
    "rm -rf P",
    "mv -f P P",
    "mv -f P P",
    "cp -r P P",
    "cp -a P P",
    "ln -f P P",
    "ln -sf P P",
    "mkdir -p P",
    "chmod M P",
    "chmod -R u+w P",
    "sed -i s/o/W/ P",
    "truncate -s 3 P",
    "touch P",
    "umask 0077",
    "umask 0",
    "echo W > /proc/self/cwd/P",
    "tar c P | tar x -C P",
    "changer create Q W",
    "changer exclusive Q W",
    "changer nofollow Q W",
    "changer overwrite Q W",
    "changer append Q W",
    "changer ensure Q",
    "changer append-and-cut Q",
    "changer append-and-seek Q W",
    "changer map Q",
    "changer move-while-open Q Q",
    "changer remove-while-open Q",
    "changer reopen Q W",
    "changer nameless Q W",
    "changer in-folder Q W",
    "changer truncate Q",
    "changer unlink Q",
    "changer rmdir Q",
    "changer mkdir Q M",
    "changer mknod Q M",
    "changer rename Q Q",
    "changer noreplace Q Q",
    "changer exchange Q Q",
    "changer link Q Q",
    "changer link-target Q Q",
    "changer symlink W Q",
    "changer chmod Q M",
    "changer fchmod Q M",
    "changer xattr Q W",
    "changer unxattr Q",
];

fn script(rng: &mut Rng) -> String {
    let mut script = String::from("exec 2> /dev/null\n");
    for _ in 0..rng.usize(1..8) {
        for letter in rng.choice(COMMANDS).unwrap().chars() {
            match letter {
                'P' => script += rng.choice(PATHS).unwrap(),
                // The program takes only text.
                'Q' => script += rng.choice(&PATHS[..PATHS.len() - 1]).unwrap(),
                'W' => script += rng.choice(["a", "c", "word", "one"]).unwrap(),
                'M' => script += rng.choice(["644", "755", "777", "500", "200", "0"]).unwrap(),
                _ => script.push(letter),
            }
        }
        script += "; echo $?\n";
    }
    script
}

fn check(seed: u64, programs: &Scratch) {
    let (mut rng, scratch) = (Rng::with_seed(seed), Scratch::new());
    let user = (seed % 2 == 1 && rustix::process::geteuid().is_root()).then_some(NOBODY);
    let command = |dir: &str, args: &[&str]| -> Command {
        let mut command = scratch.command_of(programs.path("root/agentbox"), args);
        command.current_dir(scratch.path(dir)).env("PATH", programs.path("root"));
        command.env("AGENTBOX_LANDLOCK_ABI", ["2", "255", "255"][seed as usize % 3]);
        user.inspect(|&id| _ = command.uid(id).gid(id));
        command
    };
    std::fs::create_dir(scratch.path("plain")).unwrap();
    user.inspect(|id| _ = scratch.run(&["chown", "-R", &format!("{id}:{id}"), ".."]).ok());
    ["plain", "root"]
        .into_iter()
        .for_each(|dir| _ = finish(command(dir, &["sh", "-c", FIRST_TREE])).ok());
    let mut client = Client::start(command("root", &["mcp", "--host", "changer"])).initialized();
    let tree = || snapshot(&scratch.path("root"));
    let (mut steps, mut story) = (Vec::new(), format!("seed {seed}\n"));
    for _ in 0..6 {
        let (script, before) = (script(&mut rng), tree());
        let (ran, plain) = (client.sh(&script), finish(command("plain", &["sh", "-c", &script])));
        story += &format!("{script}# {}\n", ran.json["changes"]);
        assert_eq!(ran.stdout, plain.stdout, "{story}");
        assert_same_tree(&tree(), &snapshot(&scratch.path("plain")), &story);
        assert!(ran.json["changes"].is_object() || before == tree(), "{story}");
        steps.extend(ran.json["changes"]["id"].as_u64().map(|id| (id.to_string(), before)));
    }
    let (last, Some((first_id, first))) = (tree(), steps.first()) else { return };
    let mut undo = |args: &[&str], expected| {
        // A person's undo and an agent's take turns.
        let args = [&["undo"], args].concat();
        let ran = if rng.bool() { client.run(&args) } else { finish(command("root", &args)) };
        story += &format!("{args:?}\n{}{}", ran.stdout, ran.stderr);
        assert_eq!(ran.code, 0, "{story}");
        assert_same_tree(&tree(), expected, &story);
        let listed: serde_json::Value =
            serde_json::from_str(&client.run(&["changes", "--json"]).ok()).unwrap();
        listed[0]["id"].to_string()
    };
    if seed % 4 < 2 {
        steps.iter().rev().for_each(|(id, before)| _ = undo(&[id], before));
    } else {
        let undone = undo(&["--since", first_id], first);
        if last != *first {
            undo(&[&undone], &last);
        }
    }
    finish(command("", &["chmod", "-R", "u+rwx", "plain", "root"]));
}

#[test]
fn changes_are_as_the_kernels_and_can_all_be_undone() {
    let programs = Scratch::new();
    programs.run(&["cp", BINARY, &program("changer"), "."]).ok();
    // `UNDO_SEEDS=100..900` tries others.
    let range = std::env::var("UNDO_SEEDS").unwrap_or("0..48".into());
    let (from, to) = range.split_once("..").unwrap();
    let seeds = from.parse().unwrap()..to.parse().unwrap();
    let fails = |&seed: &u64| std::panic::catch_unwind(|| check(seed, &programs)).is_err();
    assert_eq!(seeds.filter(fails).take(4).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}
