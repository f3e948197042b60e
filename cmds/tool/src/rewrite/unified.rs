//! The unified diff that shows what a tool did to a file.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};
use memchr::{memchr_iter, memrchr_iter};

const CONTEXT: u32 = 3;

/// The change from `old` to `new`, each a name and its content, in the form that `patch -p0` reads.
pub fn unified_diff(old: (&Path, &[u8]), new: (&Path, &[u8])) -> Vec<u8> {
    let mut out = Vec::new();
    for (mark, name) in [(b"--- ", old.0), (b"+++ ", new.0)] {
        let name = name.as_os_str().as_bytes();
        // Without the tab, `patch` ends a name at its first space.
        let end: &[u8] = if name.contains(&b' ') { b"\t\n" } else { b"\n" };
        out.extend([mark, name, end].concat());
    }
    let (head, tail) = common_ends(old.1, new.1);
    let skipped = memchr_iter(b'\n', &old.1[..head]).count();
    let input =
        InternedInput::new(&old.1[head..old.1.len() - tail], &new.1[head..new.1.len() - tail]);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let changes: Vec<Hunk> = diff.hunks().collect();
    let print = |out: &mut Vec<u8>, mark: u8, lines: &[Token], range: Range<u32>| {
        for &line in &lines[range.start as usize..range.end as usize] {
            out.push(mark);
            out.extend_from_slice(input.interner[line]);
            if !out.ends_with(b"\n") {
                out.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    };
    for hunk in changes.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let lead = CONTEXT.min(first.before.start);
        let trail = CONTEXT.min(input.before.len() as u32 - last.before.end);
        let before = span(skipped, first.before.start - lead..last.before.end + trail);
        let after = span(skipped, first.after.start - lead..last.after.end + trail);
        out.extend(format!("@@ -{before} +{after} @@\n").bytes());
        let mut at = first.before.start - lead;
        for change in hunk {
            print(&mut out, b' ', &input.before, at..change.before.start);
            print(&mut out, b'-', &input.before, change.before.clone());
            print(&mut out, b'+', &input.after, change.after.clone());
            at = change.before.end;
        }
        print(&mut out, b' ', &input.before, at..at + trail);
    }
    out
}

/// How many bytes of whole lines at each end are alike and too far from a change to be shown.
fn common_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    // A change among repeated lines can slide, so more is left than its context needs.
    const MARGIN: usize = 64;
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(|(a, b)| a == b).count();
    (
        memrchr_iter(b'\n', &old[..head]).nth(MARGIN).map_or(0, |at| at + 1),
        memchr_iter(b'\n', &old[old.len() - tail..]).nth(MARGIN).map_or(0, |at| tail - at - 1),
    )
}

fn span(skipped: usize, lines: Range<u32>) -> String {
    let start = skipped + lines.start as usize;
    match lines.len() {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        count => format!("{},{count}", start + 1),
    }
}
