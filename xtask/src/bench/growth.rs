//! Commands that are easily made quadratic, each beside itself on a tenth of the input.

use super::{Bench, Row, TENFOLD, spawn};
use crate::Result;

/// Both scripts run under agentbox's `sh` in a folder of their own, with the size in `N`.
struct Growth {
    name: &'static str,
    size: usize,
    /// Makes the input before each run, and is not timed.
    prepare: &'static str,
    timed: &'static str,
}

const fn row(
    name: &'static str,
    size: usize,
    prepare: &'static str,
    timed: &'static str,
) -> Growth {
    Growth { name, size, prepare, timed }
}

const LONG_PATCH: &str = r"seq -f '  l%g' $N >f
    { echo '*** Begin Patch'; echo '*** Update File: f'
      seq 1 5 $N | sed 's/.*/@@\n-l&\n+m&/'; echo '*** End Patch'; } >p";

#[rustfmt::skip]
const ROWS: &[Growth] = &[
    row("awk substr of UTF-8", 50_000, "", r#"awk -v n=$N 'BEGIN { s = sprintf("é%*s", n, ""); for (i = 1; i <= length(s); i++) c = substr(s, i, 1) }'"#),
    row("awk length while appending", 50_000, "seq $N >f", r#"awk '{ s = s $0 "é"; n = length(s) }' f"#),
    row("sh shift", 20_000, "", "set -- $(seq $N); while (($#)); do shift; done"),
    row("sh ${s//1*x/y}", 20_000, r"seq $N | tr -d '\n' >f", "s=$(<f); : ${s//1*x/y}"),
    row("sh ${s:i:1} of UTF-8", 5_000, r"seq $N | tr -d '\n' >f", "s=é$(<f); for ((i = 0; i < ${#s}; i++)); do c=${s:i:1}; done"),
    row("sh ${a[0]:i:1} and ${1:i:1}", 5_000, r"seq $N | tr -d '\n' >f", "a=(é$(<f)); set -- $a; for ((i = 0; i < ${#1}; i++)); do c=${a[0]:i:1}${1:i:1}; done"),
    row("grep -f", 5_000, "seq -f src/dir%g/file.py $N >p", "grep -cf p p"),
    row("edit --all", 50_000, r"yes $'a\nb x\nc' | head -n $N >f", "edit f --old x --new y --all"),
    row("apply_patch, many hunks", 20_000, LONG_PATCH, "apply_patch <p"),
    row("tar -T", 5_000, "seq $N >l; [ -e a.tar ] || { xargs touch <l; tar cf a.tar -T l; }", "tar tf a.tar -T l"),
    row("zip -d", 5_000, "seq $N >l; [ -e all.zip ] || { xargs touch <l; zip -q all -@ <l; }; cp all.zip z.zip", "zip -qd z -@ <l"),
];

pub fn run(bench: &Bench) -> Result {
    for growth in ROWS {
        let size = growth.size.div_ceil(bench.shrink.get());
        let name = format!("growth: {}, {} / {size}", growth.name, 10 * size);
        if !bench.wants(&name) {
            continue;
        }
        let side = |size: usize| -> Result<_> {
            let dir = tempfile::tempdir_in(bench.dir)?;
            Ok(move || {
                let sh = |script| {
                    let mut command = bench.command(&bench.binary, &["sh", "-ec", script]);
                    spawn(command.current_dir(dir.path()).env("N", size.to_string()))
                };
                sh(growth.prepare).and_then(|_| sh(growth.timed))
            })
        };
        Row { name: &name, target: TENFOLD, rounds: 3, same_output: false }
            .compare(1, [&mut side(10 * size)?, &mut side(size)?])?;
    }
    Ok(())
}
