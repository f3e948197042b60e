//! What one small call costs, beside spawning the GNU tool from the same client.

use std::time::Duration;

use super::{Bench, Row, data, spawn, timed};
use crate::Result;
use crate::client::Client;

const PIPELINE: [&str; 3] = ["bash", "-c", "cat small | grep error | wc -l"];
const CAT: [&str; 2] = ["cat", "small"];
const SED: [&str; 4] = ["sed", "-n", "2,9p", "small"];
/// It changes the file each time.
const EDIT: [&str; 4] = ["sed", "-i", "1y/0123456789/1234567890/", "edited"];
const APART: Duration = Duration::from_millis(2);

pub fn run(bench: &Bench) -> Result {
    ["small", "edited"].iter().try_for_each(|name| data::text(&bench.dir.join(name), 2000))?;
    for (name, argv, gap, target) in [
        ("run_tool cat, 2 ms apart / GNU cat", &CAT[..], APART, 0.35),
        ("run_tool cat, 2 ms apart, Landlock ABI 2 / GNU cat", &CAT, APART, 0.6),
        ("run_tool sed -n 2,9p, 2 ms apart / GNU sed", &SED, APART, 0.6),
        ("run_tool cat, back to back / GNU cat", &CAT, Duration::ZERO, 1.0),
        ("run_tool sed -n 2,9p, back to back / GNU sed", &SED, Duration::ZERO, 1.0),
        ("run_tool sh 'cat | grep | wc -l' / bash and GNU", &PIPELINE, APART, 0.35),
        ("run_tool sed -i, recorded / GNU sed", &EDIT, APART, 0.8),
    ] {
        let Some(peer) = bench.wants(name).then(|| bench.peer(name, argv[0])).flatten() else {
            continue;
        };
        let abi = name.contains("ABI 2").then_some(("AGENTBOX_LANDLOCK_ABI", "2"));
        let mut client = Client::start(bench.server(&[]).envs(abi))?;
        let mut peer = bench.command(&peer, &argv[1..]);
        let mut ours = || {
            std::thread::sleep(gap);
            timed(|| client.run(argv))
        };
        let mut theirs = || {
            std::thread::sleep(gap);
            spawn(&mut peer)
        };
        // Turns are long, so that back to back no worker is prepared in the peer's time.
        Row { name, target, rounds: 10, same_output: true }
            .compare(100, [&mut ours, &mut theirs])?;
    }
    sandbox(bench)?;
    edit_in_large_tree(bench)?;
    start_up(bench)
}

fn sandbox(bench: &Bench) -> Result {
    let name = "run_tool cat, in the sandbox / with --no-sandbox";
    if !bench.wants(name) {
        return Ok(());
    }
    let calls_of = |mut client: Client| {
        move || {
            std::thread::sleep(APART);
            timed(|| client.run(&CAT))
        }
    };
    let (mut confined, mut free) =
        (calls_of(bench.serve(&[])?), calls_of(bench.serve(&["--no-sandbox"])?));
    Row { name, target: 1.1, rounds: 30, same_output: true }.compare(30, [&mut confined, &mut free])
}

fn edit_in_large_tree(bench: &Bench) -> Result {
    let name = "run_tool sed -i among 100,000 files / among 100";
    if !bench.wants(name) {
        return Ok(());
    }
    let edits_among = |folders: usize| -> Result<_> {
        let root = tempfile::tempdir_in(bench.dir)?;
        let script = format!(
            "for n in $(seq {folders}); do mkdir $n; touch $n/{{1..100}}; done; cp ../edited ."
        );
        spawn(bench.command(&bench.binary, &["sh", "-ec", &script]).current_dir(&root))?;
        let mut client = Client::start(bench.server(&[]).current_dir(&root))?;
        Ok(move || {
            let _kept = &root;
            std::thread::sleep(APART);
            timed(|| client.run(&EDIT))
        })
    };
    let (mut large, mut small) = (edits_among(1000)?, edits_among(1)?);
    Row { name, target: 1.1, rounds: 30, same_output: true }.compare(30, [&mut large, &mut small])
}

fn start_up(bench: &Bench) -> Result {
    let mut serve = || {
        let mut server = None;
        timed(|| {
            server
                .insert(Client::start(
                    &mut bench.command(&bench.binary, &["mcp", "--config", "/dev/null"]),
                )?)
                .run(&CAT)
        })
    };
    let mut discover = || {
        let mut server = None;
        timed(|| server.insert(bench.serve(&[])?).run(&CAT))
    };
    let mut fixed = || spawn(&mut bench.command(&bench.static_binary, &CAT));
    let mut plain = || spawn(&mut bench.command(&bench.binary, &CAT));
    let rows: [(_, _, super::Side); 4] = [
        ("server start to first result / GNU cat", 5.0, &mut serve),
        ("server start to first result, --dev / GNU cat", 8.0, &mut discover),
        ("agentbox cat, the dist binary / GNU cat", 1.3, &mut fixed),
        ("agentbox cat, as cargo installs it / GNU cat", 2.0, &mut plain),
    ];
    for (name, target, ours) in rows {
        let Some(peer) = bench.wants(name).then(|| bench.peer(name, "cat")).flatten() else {
            continue;
        };
        let mut theirs = || spawn(&mut bench.command(&peer, &CAT[1..]));
        Row { name, target, rounds: 30, same_output: true }.compare(10, [ours, &mut theirs])?;
    }
    Ok(())
}
