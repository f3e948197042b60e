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
    let changes = changes(&input);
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

/// Myers' algorithm takes quadratic time where many lines change among lines that repeat, so long
/// texts are compared a window at a time.
fn changes(input: &InternedInput<&[u8]>) -> Vec<Hunk> {
    const WINDOW: u32 = 256;
    let (old, new) = (&input.before[..], &input.after[..]);
    let mut diff = Diff::default();
    if old.len().max(new.len()) <= 8 * WINDOW as usize {
        diff = Diff::compute(Algorithm::Myers, input);
        diff.postprocess_lines(input);
        return diff.hunks().collect();
    }
    let (mut changes, mut at, mut window) = (Vec::<Hunk>::new(), [0, 0], WINDOW);
    let lengths = [old.len() as u32, new.len() as u32];
    while at != lengths {
        let ends = [0, 1].map(|side| lengths[side].min(at[side].saturating_add(window)));
        let mut part = InternedInput::<u32>::default();
        part.update_before(old[at[0] as usize..ends[0] as usize].iter().map(|line| line.0));
        part.update_after(new[at[1] as usize..ends[1] as usize].iter().map(|line| line.0));
        diff.compute_with(Algorithm::Myers, &part.before, &part.after, part.interner.num_tokens());
        let mut found: Vec<Hunk> = diff.hunks().collect();
        let mut taken = [0, 1].map(|side| ends[side] - at[side]);
        if ends != lengths {
            // The last change may only be there because the window ends.
            let reaches_end = |last: &mut Hunk| [last.before.end, last.after.end] == taken;
            if let Some(last) = found.pop_if(reaches_end) {
                taken = [last.before.start, last.after.start];
            }
            // A change that fills the window needs a wider one. Lines that match nothing cost little.
            let changed: u32 = found.iter().map(|hunk| hunk.before.len() as u32).sum();
            if taken[0] - changed < WINDOW / 16 {
                window = window.saturating_mul(4);
                continue;
            }
        }
        for Hunk { before, after } in found {
            let before = at[0] + before.start..at[0] + before.end;
            let after = at[1] + after.start..at[1] + after.end;
            match changes.last_mut().filter(|last| last.before.end == before.start) {
                Some(last) => (last.before.end, last.after.end) = (before.end, after.end),
                None => changes.push(Hunk { before, after }),
            }
        }
        (at, window) = ([at[0] + taken[0], at[1] + taken[1]], WINDOW);
    }
    changes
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_changes_of_a_long_text_turn_the_old_lines_into_the_new() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..30 {
            let variety = [2, 50, 100_000][rng.usize(..3)];
            let mut old: Vec<_> = (0..3_000).map(|_| format!("{}\n", rng.u32(..variety))).collect();
            let (text, mut edited) = (old.concat(), 0);
            for _ in 0..rng.usize(1..9) {
                let (at, most) = (rng.usize(..old.len()), [3, 400][rng.usize(..2)]);
                let (end, added) = (old.len().min(at + rng.usize(..most)), rng.usize(..most));
                old.splice(at..end, (0..added).map(|line| format!("new {at} {line}\n")));
                edited += end - at + added;
            }
            let new = old.concat();
            let input = InternedInput::new(text.as_bytes(), new.as_bytes());
            let (mut lines, mut shown) = (input.before.clone(), 0);
            for Hunk { before, after } in changes(&input).into_iter().rev() {
                shown += before.len() + after.len();
                let added = &input.after[after.start as usize..after.end as usize];
                lines.splice(before.start as usize..before.end as usize, added.iter().copied());
            }
            assert_eq!(lines, input.after);
            assert!(variety < 100_000 || shown <= edited, "{shown} lines for {edited}");
        }
    }
}
