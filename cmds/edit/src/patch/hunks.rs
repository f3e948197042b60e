//! Placing hunks in a file's lines, and making the new content from them.

use std::borrow::Cow;

use agentbox_common::rewrite::line_ending;
use bstr::ByteSlice;

use super::parse::{BOM, Hunk, Mark};
use super::search::{Leniency, Lines};
use crate::nearest::{self, wide_encoding};

type Marked<'a> = (Mark, &'a [u8]);

struct File<'a> {
    text: &'a [u8],
    /// With their endings.
    lines: Vec<&'a [u8]>,
    search: Lines<'a>,
}

/// A hunk, and the line at which it starts.
struct Placed<'a> {
    at: usize,
    leniency: Leniency,
    lines: Cow<'a, [Marked<'a>]>,
}

/// The lines that the file must have.
fn old_side<'a>(lines: &[Marked<'a>]) -> Vec<&'a [u8]> {
    let old = lines.iter().filter(|(mark, _)| *mark != Mark::Add);
    old.map(|(_, line)| line.strip_prefix(BOM).unwrap_or(line)).collect()
}

/// The hunk without an empty last line on either side, if its old side has one.
/// Such a line often stands for the file's final newline, or only sets two hunks apart.
fn without_last_blank<'a>(lines: &[Marked<'a>]) -> Option<Vec<Marked<'a>>> {
    let last_blank = |other_side: Mark| {
        let last = lines.iter().rposition(|(mark, _)| *mark != other_side);
        last.filter(|&at| lines[at].1.is_empty())
    };
    let (old, new) = (last_blank(Mark::Add)?, last_blank(Mark::Remove));
    let shortened = lines.iter().enumerate().filter_map(|(at, &(mark, line))| {
        match (mark != Mark::Add && at != old, mark != Mark::Remove && Some(at) != new) {
            (true, true) => Some((Mark::Keep, line)),
            (true, false) => Some((Mark::Remove, line)),
            (false, true) => Some((Mark::Add, line)),
            (false, false) => None,
        }
    });
    Some(shortened.collect())
}

impl File<'_> {
    /// Where `hunk` goes, given that the lines before `from` are dealt with. `None` is the end of
    /// the file, which leaves the next hunk free to go before it.
    fn place<'h>(&self, hunk: &'h Hunk, mut from: usize) -> Result<Option<Placed<'h>>, Vec<u8>> {
        let missing = |what: &str, wanted: &[&[u8]], from: usize| {
            let mut message = format!("no match for {what}").into_bytes();
            message.extend(match self.search.find_closest(wanted, 0) {
                Some((at, _)) if at < from => {
                    format!(" from line {} on; there is one earlier, at line {}", from + 1, at + 1)
                        .into()
                }
                _ => nearest::explain(self.text, &wanted.join(&b'\n')),
            });
            message
        };
        let mut is_anchor_partial = false;
        for &anchor in &hunk.anchors {
            let whole = self.search.find_closest(&[anchor], from).map(|(at, _)| at);
            let found = whole.or_else(|| self.search.find_start(anchor, from));
            from = found.ok_or_else(|| missing("its @@ line", &[anchor], from))? + 1;
            is_anchor_partial = whole.is_none();
        }
        let old = old_side(&hunk.lines);
        if old.is_empty() {
            let placed =
                Placed { at: from, leniency: Leniency::Nothing, lines: (&hunk.lines).into() };
            return Ok((!hunk.anchors.is_empty() && !hunk.ends_file).then_some(placed));
        }
        let start = |old: &[&[u8]]| match hunk.ends_file {
            true => from.max(self.lines.len().saturating_sub(old.len())),
            // A line that the anchor only begins may be given in full as the hunk's first.
            false => from - usize::from(is_anchor_partial),
        };
        let place = |lines: Cow<'h, [Marked<'h>]>| {
            let old = old_side(&lines);
            // With no line left to match, only an anchor can say where new lines go.
            let is_fixed = old.is_empty() && (lines.is_empty() || !hunk.anchors.is_empty());
            let fixed = (is_fixed && !hunk.ends_file).then_some((from, Leniency::Nothing));
            let (at, leniency) = fixed.or_else(|| self.search.find_closest(&old, start(&old)))?;
            Some(Placed { at, leniency, lines })
        };
        let placed =
            place((&hunk.lines).into()).or_else(|| place(without_last_blank(&hunk.lines)?.into()));
        placed.map(Some).ok_or_else(|| missing("its lines", &old, start(&old)))
    }
}

/// `content` after `hunks`, or why one has no place. What the user should check goes in `notes`.
pub fn apply(content: &[u8], hunks: &[Hunk], notes: &mut Vec<String>) -> Result<Vec<u8>, Vec<u8>> {
    if let Some(encoding) = wide_encoding(content).filter(|_| !hunks.is_empty()) {
        return Err(format!("the file is {encoding}; convert it to UTF-8 first").into());
    }
    let text = content.strip_prefix(BOM).unwrap_or(content);
    let file =
        File { text, lines: text.lines_with_terminator().collect(), search: Lines::new(text) };
    let mut out = Output { bytes: Vec::with_capacity(content.len()), ending: line_ending(text, 0) };
    let (mut done, mut starts, mut rivals) = (0, Vec::new(), Vec::new());
    let mut appended: Vec<&Marked> = Vec::new();
    for (number, hunk) in (1..).zip(hunks) {
        let placed = file
            .place(hunk, done)
            .map_err(|reason| [format!("hunk {number}: ").into_bytes(), reason].concat())?;
        let Some(Placed { at, leniency, lines }) = placed else {
            appended.extend(&hunk.lines);
            continue;
        };
        if leniency >= Leniency::Indentation {
            let line = at + 1;
            notes.push(format!(
                "hunk {number} differs from line {line} on in indentation or punctuation"
            ));
        }
        if hunk.anchors.is_empty() {
            let rival = file.search.find(&old_side(&lines), at + 1, leniency);
            rivals.extend(rival.map(|rival| (number, at, rival)));
        }
        starts.push(at);
        file.lines[done..at].iter().for_each(|line| out.keep(line));
        done = at;
        let mut is_replacing = false;
        for &(mark, line) in lines.iter() {
            is_replacing = mark == Mark::Remove || (is_replacing && mark == Mark::Add);
            // Additions after the last line stay in the order of their hunks.
            if done == file.lines.len() && !is_replacing {
                appended.drain(..).for_each(|(_, line)| out.add(line));
            }
            match mark {
                Mark::Keep => out.keep(file.lines[done]),
                Mark::Remove => out.pass(file.lines[done]),
                Mark::Add => out.add(line),
            }
            done += usize::from(mark != Mark::Add);
        }
    }
    file.lines[done..].iter().for_each(|line| out.keep(line));
    appended.iter().for_each(|(_, line)| out.add(line));
    for (number, at, rival) in rivals {
        if starts.binary_search(&rival).is_err() {
            let (at, rival) = (at + 1, rival + 1);
            notes
                .push(format!("hunk {number} went to line {at}, and also matches at line {rival}"));
        }
    }
    let mut bytes = out.bytes;
    if !text.is_empty() && !text.ends_with(b"\n") && bytes.ends_with(b"\n") {
        bytes.truncate(bytes.len() - line_ending(&bytes, bytes.len()).len());
    }
    let patch_gave_bom = bytes.starts_with(BOM) && !text.contains_str(BOM);
    if content.starts_with(BOM) && !patch_gave_bom {
        bytes.splice(..0, BOM.iter().copied());
    }
    Ok(bytes)
}

struct Output {
    bytes: Vec<u8>,
    /// That of the file's line that was passed last.
    ending: &'static [u8],
}

impl Output {
    fn pass(&mut self, line: &[u8]) {
        if line.ends_with(b"\n") {
            self.ending = line_ending(line, line.len());
        }
    }

    fn keep(&mut self, line: &[u8]) {
        self.pass(line);
        self.end_line();
        self.bytes.extend_from_slice(line);
    }

    fn add(&mut self, text: &[u8]) {
        self.end_line();
        self.bytes.extend(text.iter().chain(self.ending));
    }

    /// Only the file's last line can lack an ending.
    fn end_line(&mut self) {
        if self.bytes.last().is_some_and(|&last| last != b'\n') {
            self.bytes.extend_from_slice(self.ending);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use agentbox_common::rewrite::unified_diff;

    use super::super::parse::{Action, parse};
    use super::*;

    fn patched(content: &[u8], hunks: &[u8]) -> Option<Vec<u8>> {
        let patch = [b"*** Begin Patch\n*** Update File: f\n", hunks, b"*** End Patch\n"].concat();
        match &parse(&patch).ok()?[0].action {
            Action::Update { hunks, .. } => apply(content, hunks, &mut Vec::new()).ok(),
            _ => None,
        }
    }

    #[test]
    fn the_hunks_of_a_diff_make_its_new_side_with_either_ending() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let line = |mark: &str, n| [format!("{mark}{n}").as_bytes(), b"\xe9\0\n"].concat();
            let mut lines: Vec<_> = (0..rng.usize(5..300)).map(|n| line("old", n)).collect();
            let old = lines.concat();
            for n in 0..rng.usize(1..4) {
                match rng.bool() {
                    true => lines.insert(rng.usize(..=lines.len()), line("new", n)),
                    false => drop(lines.remove(rng.usize(..lines.len()))),
                }
            }
            let new =
                [&lines.concat()[..], if lines.concat() == old { b"end\n" } else { b"" }].concat();
            let diff = unified_diff((Path::new("f"), &old), (Path::new("f"), &new));
            let hunks = &diff[diff.find("@@").unwrap()..];
            for ending in ["\n", "\r\n"] {
                let result = patched(&old.replace("\n", ending), hunks);
                assert_eq!(result.unwrap(), new.replace("\n", ending));
            }
        }
    }

    #[test]
    fn a_patch_that_only_gives_context_changes_no_byte() {
        const HUNKS: &[&str] =
            &["@@\n", "@@ a\n", " a\n", " b\r\n", " \n", "\n", "*** End of File\n"];
        const FILE: &[&[u8]] = &[b"a\n", b"b\r\n", b"a", b" ", b"\n", b"\r", b"\xff", BOM];
        let mut rng = fastrand::Rng::with_seed(2);
        let mut applied = 0;
        for _ in 0..5_000 {
            let hunks: String = (0..rng.usize(1..5)).map(|_| *rng.choice(HUNKS).unwrap()).collect();
            let file: Vec<_> = (0..rng.usize(..12)).map(|_| *rng.choice(FILE).unwrap()).collect();
            if let Some(result) = patched(&file.concat(), hunks.as_bytes()) {
                assert_eq!(result.as_bstr(), file.concat().as_bstr(), "{hunks}");
                applied += 1;
            }
        }
        assert!(applied > 200);
    }
}
