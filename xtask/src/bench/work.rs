//! Real work under `--dev`, with undo on, beside the same work unconfined.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Bench, Row, data, spawn, timed};
use crate::client::Client;
use crate::{Result, workspace};

/// Each side has a folder of its own. In the scripts, `../tree` is a copy of the source tree.
struct Work {
    name: &'static str,
    target: f64,
    needs: &'static str,
    /// Once, and then `reset` before each run. Neither is timed or confined.
    set_up: &'static str,
    reset: &'static str,
    timed: &'static str,
}

/// Both sides must leave the same names.
const RESULT: &str = r"find . -name .git -prune -o -name incremental -prune -o -printf '%y %p\n' | sed -E 's/[0-9a-f]{16}//g' | sort";

const PYTEST: &str = r#"for n in $(seq 40); do cat > test_$n.py <<E
import json, pytest
@pytest.mark.parametrize("size", range(25))
def test_round_trip(size, tmp_path):
    value = {str(key): list(range(key)) for key in range(size * 4)}
    (tmp_path / "value.json").write_text(json.dumps(value, indent=1))
    assert json.loads((tmp_path / "value.json").read_text()) == value
E
done"#;
const NPM: &str = r#"echo '{"name": "app"}' > package.json
    for dir in ../tree/*/; do name=p-$(basename "$dir" | tr -cd a-z0-9)
        cp -r "$dir" package; echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > package/package.json
        tar czf $name.tgz package; rm -r package
    done; npm install --offline --no-audit --no-fund ./*.tgz"#;
const GIT: &str = "git init -q -b empty; git config user.name Bench; git config user.email bench@example.com; git config gc.auto 0
    git commit -q --allow-empty -m empty; git switch -qc full; cp -r ../tree .; git add -f .; git commit -qm full; git gc -q";

const ROWS: [Work; 9] = [
    Work {
        name: "a C build / unconfined",
        target: 1.1,
        needs: "make",
        set_up: r#"cp -r "$C"/{src,include} .; printf 'CFLAGS = -O1 -Iinclude -Isrc -D_DEFAULT_SOURCE\nall: $(patsubst %%.c,%%.o,$(filter-out src/lib.c,$(wildcard src/*.c)))\n' > Makefile"#,
        reset: "rm -f src/*.o",
        timed: "make -s -j2",
    },
    Work {
        name: "a cargo build / unconfined",
        target: 1.1,
        needs: "cargo",
        set_up: r#"cp -r "$RUST"/src .; printf '[package]\nname = "bench"\nedition = "2021"\n[workspace]\n[features]\ndefault = ["std"]\nstd = []\n' > Cargo.toml"#,
        reset: "rm -rf target",
        timed: "cargo build -q --offline 2> /dev/null",
    },
    Work {
        name: "a pytest run / unconfined",
        target: 1.1,
        needs: "pytest",
        set_up: PYTEST,
        reset: "rm -rf __pycache__ .pytest_cache",
        timed: "pytest -q > /dev/null",
    },
    Work {
        name: "python -m compileall on the tree / unconfined",
        target: 1.25,
        needs: "python3",
        set_up: "cp -r ../tree .",
        reset: "find . -name __pycache__ -prune -exec rm -r {} +",
        timed: "python3 -m compileall -q tree",
    },
    Work {
        name: "git checkout of the tree / unconfined",
        target: 1.7,
        needs: "git",
        set_up: GIT,
        reset: "git checkout -q empty",
        timed: "git checkout -q full",
    },
    Work {
        name: "npm install of the tree, offline / unconfined",
        target: 1.7,
        needs: "npm",
        set_up: NPM,
        reset: "rm -rf node_modules",
        timed: "npm install --offline --no-audit --no-fund > /dev/null",
    },
    Work {
        name: "tar x of the tree / GNU tar, unconfined",
        target: 1.7,
        needs: "tar",
        set_up: "tar cf tree.tar -C .. tree",
        reset: "rm -rf tree",
        timed: "tar xf tree.tar",
    },
    Work {
        name: "cp -r of the tree / GNU cp, unconfined",
        target: 1.7,
        needs: "cp",
        set_up: "",
        reset: "rm -rf tree",
        timed: "cp -r ../tree .",
    },
    Work {
        name: "rm -r of the tree / GNU rm, unconfined",
        target: 1.7,
        needs: "rm",
        set_up: "",
        reset: "cp -r ../tree .",
        timed: "rm -r tree",
    },
];

pub fn run(bench: &Bench) -> Result {
    for work in &ROWS {
        if !bench.wants(work.name) || bench.peer(work.name, work.needs).is_none() {
            continue;
        }
        let root = tempfile::tempdir_in(bench.dir)?;
        let mut client = prepare(bench, root.path(), work.set_up)?;
        let around = |side: &str, act: &mut dyn FnMut() -> Result<(Duration, Vec<u8>)>| {
            let dir = root.path().join(side);
            spawn(&mut bash(bench, &dir, work.reset))?;
            let (time, _) = act()?;
            Ok((time, spawn(&mut bash(bench, &dir, RESULT))?.1))
        };
        let script = format!("cd inside; {}", work.timed);
        let mut inside = || around("inside", &mut || timed(|| client.run(&["sh", "-c", &script])));
        let mut outside = || {
            around("outside", &mut || {
                spawn(&mut bash(bench, &root.path().join("outside"), work.timed))
            })
        };
        Row { name: work.name, target: work.target, rounds: 7, same_output: true }
            .compare(1, [&mut inside, &mut outside])?;
    }
    undo(bench)
}

fn undo(bench: &Bench) -> Result {
    let name = "undo of rm -r of the tree / GNU cp -a, unconfined";
    if !bench.wants(name) {
        return Ok(());
    }
    let root = tempfile::tempdir_in(bench.dir)?;
    let mut client = prepare(bench, root.path(), "cp -a ../tree .")?;
    let [inside, outside] = ["inside", "outside"].map(|side| root.path().join(side));
    let mut undo = || {
        let removed =
            client.call(serde_json::json!({"name": "rm", "args": ["-r", "inside/tree"]}))?;
        let (time, _) = timed(|| client.run(&["undo", &removed["changes"]["id"].to_string()]))?;
        Ok((time, spawn(&mut bash(bench, &inside, RESULT))?.1))
    };
    let mut copy = || {
        fs::remove_dir_all(outside.join("tree"))?;
        let (time, _) = spawn(&mut bash(bench, &outside, "cp -a ../tree ."))?;
        Ok((time, spawn(&mut bash(bench, &outside, RESULT))?.1))
    };
    Row { name, target: 1.5, rounds: 7, same_output: true }.compare(1, [&mut undo, &mut copy])
}

/// Makes both sides' folders, and starts a server in the root above them.
fn prepare(bench: &Bench, root: &Path, set_up: &str) -> Result<Client> {
    workspace::output(Command::new("cp").arg("-r").arg(&bench.tree).arg(root.join("tree")))?;
    let (c, rust) = (data::source_of("tree-sitter")?, data::source_of("regex-syntax")?);
    for side in ["inside", "outside"] {
        fs::create_dir(root.join(side))?;
        spawn(bash(bench, &root.join(side), set_up).env("C", &c).env("RUST", &rust))?;
    }
    Client::start(bench.server(&[]).current_dir(root))
}

fn bash(bench: &Bench, dir: &Path, script: &str) -> Command {
    let mut command = bench.users_command("bash".as_ref(), &["-ec", script]);
    command.current_dir(dir);
    command
}
