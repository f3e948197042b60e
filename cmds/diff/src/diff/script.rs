//! From two lists of lines to the changes between them.
//!
//! The search is given less than the whole files, and its answer is tidied. Both steps decide
//! which of several equally good diffs is printed, and both choose as GNU diff does.

use std::ops::Range;

use super::args::Settings;
use super::myers::{self, Effort};

/// A run of old lines and the new lines that take their place. One may be empty.
#[derive(Clone)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub fn changes([old, new]: [&[&[u8]]; 2], settings: &Settings) -> Vec<Change> {
    let same = |(a, b): &(&&[u8], &&[u8])| a == b;
    let start = old.iter().zip(new).take_while(same).count().saturating_sub(settings.horizon);
    let (old, new) = (&old[start..], &new[start..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(same).count();
    let middles =
        [old, new].map(|lines| &lines[..lines.len() - tail.saturating_sub(settings.horizon)]);
    let (classes, count) = settings.args.equality.classify(middles, settings.tab_size);

    let (effort, mut changed) = if settings.args.minimal {
        (Effort::Exhaustive, middles.map(|lines| vec![false; lines.len()]))
    } else {
        (Effort::Bounded, [0, 1].map(|side| hopeless(&classes[side], &classes[1 - side], count)))
    };
    let kept = [0, 1].map(|side| -> Vec<usize> {
        (0..changed[side].len()).filter(|&line| !changed[side][line]).collect()
    });
    let [a, b] = [0, 1]
        .map(|side| -> Vec<u32> { kept[side].iter().map(|&line| classes[side][line]).collect() });
    myers::edits(&a, &b, effort, |side, index| changed[side][kept[side][index]] = true);

    let [removed, added] = &mut changed;
    slide(&classes[0], removed, added);
    slide(&classes[1], added, removed);
    let (mut changes, mut x, mut y) = (Vec::new(), 0, 0);
    while x < removed.len() || y < added.len() {
        let (x_end, y_end) = (run_end(removed, x), run_end(added, y));
        if (x, y) != (x_end, y_end) {
            changes.push(Change { old: start + x..start + x_end, new: start + y..start + y_end });
        }
        (x, y) = (x_end + 1, y_end + 1);
    }
    changes
}

/// The end of the run of changed lines that starts at `at`, which may be empty.
fn run_end(changed: &[bool], mut at: usize) -> usize {
    while changed.get(at) == Some(&true) {
        at += 1;
    }
    at
}

/// How often a line occurs in the other file.
#[derive(Clone, Copy, PartialEq)]
enum Matches {
    None,
    Few,
    Many,
}

/// Marks the lines that are not worth searching for: those that the other file lacks, and very
/// common ones, such as blank lines, that are scattered deep among them.
fn hopeless(lines: &[u32], other: &[u32], classes: usize) -> Vec<bool> {
    let mut counts = vec![0u32; classes];
    other.iter().for_each(|&class| counts[class as usize] += 1);
    let many = 5 * rough_root(lines.len() / 64);
    let matches = |&class: &u32| match counts[class as usize] as usize {
        0 => Matches::None,
        count if count > many => Matches::Many,
        _ => Matches::Few,
    };
    let mut kinds: Vec<Matches> = lines.iter().map(matches).collect();
    for stretch in kinds.split_mut(|&kind| kind == Matches::Few) {
        let is_unmatched = |kind: &Matches| *kind == Matches::None;
        let start = stretch.iter().position(is_unmatched).unwrap_or(0);
        let end = stretch.iter().rposition(is_unmatched).map_or(0, |at| at + 1);
        stretch[..start].fill(Matches::Few);
        stretch[end..].fill(Matches::Few);
        spare_common_lines(&mut stretch[start..end]);
    }
    kinds.into_iter().map(|kind| kind != Matches::Few).collect()
}

/// The largest power of two whose square is at most `number`, or 1.
fn rough_root(number: usize) -> usize {
    1 << (number.max(1).ilog2() / 2)
}

/// In a stretch of unmatched and common lines, gives the common ones back to the search where
/// they are frequent, bunched, or near an end.
fn spare_common_lines(stretch: &mut [Matches]) {
    let common = stretch.iter().filter(|&&kind| kind == Matches::Many).count();
    let longest = if common * 4 > stretch.len() { 0 } else { rough_root(stretch.len() / 4) };
    for bunch in stretch.split_mut(|&kind| kind == Matches::None) {
        if bunch.len() > longest {
            bunch.fill(Matches::Few);
        }
    }
    spare_edge(stretch.iter_mut());
    spare_edge(stretch.iter_mut().rev());
}

/// The edge ends at three unmatched lines in a row, or at the first one after eight lines.
fn spare_edge<'a>(kinds: impl Iterator<Item = &'a mut Matches>) {
    let mut in_a_row = 0;
    for (depth, kind) in kinds.enumerate() {
        if *kind != Matches::None {
            (*kind, in_a_row) = (Matches::Few, 0);
        } else if depth >= 8 || in_a_row == 2 {
            return;
        } else {
            in_a_row += 1;
        }
    }
}

/// Slides each run of changed lines over equal lines: to join its neighbours if it can, then to
/// face a change in the other file, and failing that as far down as it goes.
fn slide(classes: &[u32], changed: &mut [bool], other: &[bool]) {
    // Unchanged lines pair up, so the gaps between them can be numbered alike in both files.
    let faces_change: Vec<bool> =
        other.split(|&changed| !changed).map(|run| !run.is_empty()).collect();
    let mut run = Run { changed, start: 0, end: 0, gap: 0 };
    while run.end < classes.len() {
        if !run.changed[run.end] {
            (run.end, run.gap) = (run.end + 1, run.gap + 1);
            continue;
        }
        (run.start, run.end) = (run.end, run_end(run.changed, run.end));
        let (mut length, mut facing) = (0, None);
        while length != run.end - run.start {
            length = run.end - run.start;
            while run.start > 0 && classes[run.start - 1] == classes[run.end - 1] {
                run.up();
            }
            facing = faces_change[run.gap].then_some(run.end);
            while classes.get(run.end) == Some(&classes[run.start]) {
                run.down();
                facing = faces_change[run.gap].then_some(run.end).or(facing);
            }
        }
        while facing.is_some_and(|end| end < run.end) {
            run.up();
        }
    }
}

/// A run of changed lines on the move. It swallows any run that it touches.
struct Run<'a> {
    changed: &'a mut [bool],
    start: usize,
    end: usize,
    /// How many unchanged lines are above it.
    gap: usize,
}

impl Run<'_> {
    fn up(&mut self) {
        (self.start, self.end, self.gap) = (self.start - 1, self.end - 1, self.gap - 1);
        self.changed.swap(self.start, self.end);
        while self.start > 0 && self.changed[self.start - 1] {
            self.start -= 1;
        }
    }

    fn down(&mut self) {
        self.changed.swap(self.start, self.end);
        (self.start, self.end, self.gap) =
            (self.start + 1, run_end(self.changed, self.end), self.gap + 1);
    }
}
