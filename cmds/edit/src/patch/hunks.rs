//! Placing hunks in a file's lines, and making the new content from them.

use std::borrow::Cow;
use std::cell::OnceCell;

use agentbox_tool::rewrite::line_ending;
use bstr::ByteSlice;
use memchr::memmem;

use super::parse::{BOM, Hunk, Mark};
use crate::nearest;

/// What may differ between a line of the patch and one of the file.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Leniency {
    Nothing,
    TrailingSpace,
    Indentation,
    /// Typographic dashes, quotes and spaces, which models tend to write in ASCII.
    Punctuation,
}

impl Leniency {
    const ALL: [Self; 4] =
        [Self::Nothing, Self::TrailingSpace, Self::Indentation, Self::Punctuation];

    fn reduce(self, line: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Nothing => line.into(),
            Self::TrailingSpace => line.trim_ascii_end().into(),
            Self::Punctuation if !line.is_ascii() => {
                let mut plain = Vec::new();
                for (start, end, character) in line.char_indices() {
                    plain.extend_from_slice(match character {
                        '\u{2010}'..='\u{2015}' | '\u{2212}' => b"-",
                        '\u{2018}'..='\u{201b}' => b"'",
                        '\u{201c}'..='\u{201f}' => b"\"",
                        _ if character.is_whitespace() => b" ",
                        _ => &line[start..end],
                    });
                }
                plain.trim_ascii().to_vec().into()
            }
            Self::Indentation | Self::Punctuation => line.trim_ascii().into(),
        }
    }
}

/// Lines with an LF on both sides of each, so that a run of them is found in linear time.
struct Joined {
    text: Vec<u8>,
    /// The offset of the LF before each line, and of the last one.
    starts: Vec<usize>,
}

impl Joined {
    fn new<'a>(lines: impl Iterator<Item = &'a [u8]>, leniency: Leniency) -> Self {
        let mut joined = Self { text: vec![b'\n'], starts: vec![0] };
        for line in lines {
            joined.text.extend_from_slice(&leniency.reduce(line));
            joined.starts.push(joined.text.len());
            joined.text.push(b'\n');
        }
        joined
    }
}

struct File<'a> {
    text: &'a [u8],
    /// With their endings.
    lines: Vec<&'a [u8]>,
    joined: [OnceCell<Joined>; 4],
}

impl File<'_> {
    /// The first line from `from` on where `wanted` stands.
    fn find(&self, wanted: &[&[u8]], from: usize, leniency: Leniency) -> Option<usize> {
        let file =
            self.joined[leniency as usize].get_or_init(|| Joined::new(self.text.lines(), leniency));
        let wanted = Joined::new(wanted.iter().copied(), leniency);
        let start = *file.starts.get(from)?;
        let offset = start + memmem::find(&file.text[start..], &wanted.text)?;
        Some(file.starts.partition_point(|&start| start < offset))
    }

    fn find_closest(&self, wanted: &[&[u8]], from: usize) -> Option<(usize, Leniency)> {
        Leniency::ALL.into_iter().find_map(|how| Some((self.find(wanted, from, how)?, how)))
    }

    /// An anchor is a whole line, or failing that the start of one.
    fn find_anchor(&self, anchor: &[u8], from: usize) -> Option<usize> {
        let anchor = anchor.trim_ascii();
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let begins = |line: &&[u8]| {
            let rest = line.trim_ascii().strip_prefix(anchor);
            rest.is_some_and(|rest| {
                !(anchor.last().is_some_and(is_word) && rest.first().is_some_and(is_word))
            })
        };
        self.find(&[anchor], from, Leniency::Punctuation)
            .or_else(|| Some(from + self.lines[from..].iter().position(begins)?))
    }

    /// Where `hunk` goes, given that the lines before `from` are dealt with.
    fn place(&self, hunk: &Hunk, old: &[&[u8]], from: usize) -> Result<(usize, Leniency), Vec<u8>> {
        let missing = |what: &str, wanted: &[&[u8]], from: usize| {
            let mut message = format!("no match for {what}").into_bytes();
            message.extend(match self.find_closest(wanted, 0) {
                Some((at, _)) if at < from => {
                    format!(" from line {} on; there is one earlier, at line {}", from + 1, at + 1)
                        .into()
                }
                _ => nearest::explain(self.text, &wanted.join(&b'\n')),
            });
            message
        };
        let mut start = from;
        // Whether the line before `start` is an anchor, which the hunk may repeat as its first.
        let mut follows_anchor = false;
        for &anchor in &hunk.anchors {
            match self.find_anchor(anchor, start) {
                Some(at) => (start, follows_anchor) = (at + 1, true),
                // Several hunks in one function each name it.
                None if !old.is_empty() && self.find_anchor(anchor, 0).is_some() => {}
                None => return Err(missing("its @@ line", &[anchor], start)),
            }
        }
        if old.is_empty() {
            let at = if follows_anchor && !hunk.ends_file { start } else { self.lines.len() };
            return Ok((at, Leniency::Nothing));
        }
        start -= usize::from(follows_anchor);
        if hunk.ends_file {
            start = start.max(self.lines.len().saturating_sub(old.len()));
        }
        self.find_closest(old, start).ok_or_else(|| missing("its lines", old, start))
    }
}

/// `content` after `hunks`, or why one has no place. What the user should check goes in `notes`.
pub fn apply(content: &[u8], hunks: &[Hunk], notes: &mut Vec<String>) -> Result<Vec<u8>, Vec<u8>> {
    let text = content.strip_prefix(BOM).unwrap_or(content);
    let file =
        File { text, lines: text.lines_with_terminator().collect(), joined: Default::default() };
    let mut out = Output { bytes: Vec::with_capacity(content.len()), ending: line_ending(text, 0) };
    let (mut done, mut starts, mut rivals) = (0, Vec::new(), Vec::new());
    for (number, hunk) in (1..).zip(hunks) {
        let old = hunk.lines.iter().filter(|(mark, _)| *mark != Mark::Add);
        let old: Vec<&[u8]> = old.map(|(_, line)| line.strip_prefix(BOM).unwrap_or(line)).collect();
        let (at, leniency) = file
            .place(hunk, &old, done)
            .map_err(|reason| [format!("hunk {number}: ").into_bytes(), reason].concat())?;
        if leniency >= Leniency::Indentation {
            let line = at + 1;
            notes.push(format!(
                "hunk {number} differs from line {line} on in indentation or punctuation"
            ));
        }
        if hunk.anchors.is_empty() && !old.is_empty() {
            rivals.extend(file.find(&old, at + 1, leniency).map(|rival| (number, at, rival)));
        }
        starts.push(at);
        file.lines[done..at].iter().for_each(|line| out.keep(line));
        done = at;
        for &(mark, line) in &hunk.lines {
            match mark {
                Mark::Keep => out.keep(file.lines[done]),
                Mark::Remove => out.pass(file.lines[done]),
                Mark::Add => out.add(line),
            }
            done += usize::from(mark != Mark::Add);
        }
    }
    file.lines[done..].iter().for_each(|line| out.keep(line));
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

    use agentbox_tool::rewrite::unified_diff;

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
