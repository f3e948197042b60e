//! Finding and replacing literal text in a file whose line endings the request does not know.

use std::borrow::Cow;
use std::ops::Range;

use agentbox_common::rewrite::{line_ending, push_with_ending};
use bstr::ByteSlice;
use memchr::{memchr, memmem};

/// Where a text occurs.
pub struct Found {
    /// The matches that do not overlap, from the left.
    pub matches: Vec<Range<usize>>,
    /// Where a second match starts inside the only one, as `aa` does in `aaa`.
    pub overlapping: Option<usize>,
}

/// Finds `old` in `text`. Its LFs match CRLF too, unless it spells out a CR.
pub fn find(text: &[u8], old: &[u8]) -> Found {
    let mut folded = Cow::Borrowed(text);
    // The offsets in `folded` of the LFs that lost a CR.
    let mut folds = Vec::new();
    if old.contains(&b'\n') && !old.contains(&b'\r') {
        folds.extend(memmem::find_iter(text, b"\r\n").enumerate().map(|(lost, at)| at - lost));
        if !folds.is_empty() {
            folded = Cow::Owned(text.replace(b"\r\n", b"\n"));
        }
    }
    let unfold = |offset: usize| offset + folds.partition_point(|&fold| fold < offset);
    let starts: Vec<usize> = memmem::find_iter(&folded, old).collect();
    let overlapping = match starts[..] {
        [only] if !old.is_empty() => folded[only + 1..].find(old).map(|at| unfold(only + 1 + at)),
        _ => None,
    };
    let matches = starts.iter().map(|&start| unfold(start)..unfold(start + old.len())).collect();
    Found { matches, overlapping }
}

/// `text` with `new` in place of each match.
pub fn replace(text: &[u8], matches: &[Range<usize>], new: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + new.len());
    let mut copied = 0;
    // Kept from match to match, so that many matches on one long line scan it once.
    let (mut ending, mut line_end): (&[u8], usize) = (b"\n", 0);
    for found in matches {
        if found.start >= line_end {
            ending = line_ending(text, found.start);
            line_end =
                memchr(b'\n', &text[found.start..]).map_or(usize::MAX, |at| found.start + at + 1);
        }
        out.extend_from_slice(&text[copied..found.start]);
        push_lines(&mut out, &text[found.clone()], new, ending);
        copied = found.end;
    }
    out.extend_from_slice(&text[copied..]);
    out
}

/// Appends `new` in place of `matched`. Where endings are mixed, the lines at either end that stay
/// as they were keep their own, and the others take those of the lines they replace.
fn push_lines<'a>(out: &mut Vec<u8>, matched: &'a [u8], new: &[u8], mut ending: &'a [u8]) {
    if !new.contains(&b'\n') {
        return out.extend_from_slice(new);
    }
    let old: Vec<&[u8]> = matched.lines_with_terminator().collect();
    let new: Vec<&[u8]> = new.lines_with_terminator().collect();
    let stays = |(old, new): &(&&[u8], &&[u8])| {
        old == new
            || old.strip_suffix(b"\r\n").is_some_and(|old| new.strip_suffix(b"\n") == Some(old))
    };
    let head = old.iter().zip(&new).take_while(stays).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(stays).count();
    let (old, kept) = old.split_at(old.len() - tail);
    for (index, line) in new[..new.len() - tail].iter().enumerate() {
        if let Some(replaced) = old.get(index).filter(|line| line.ends_with(b"\n")) {
            ending = line_ending(replaced, 0);
        }
        push_with_ending(out, line, ending);
    }
    out.extend(kept.concat());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(rng: &mut fastrand::Rng, pieces: &[&[u8]], length: Range<usize>) -> Vec<u8> {
        (0..rng.usize(length)).flat_map(|_| pieces[rng.usize(..pieces.len())]).copied().collect()
    }

    const FILE: &[&[u8]] =
        &[b"a", b"b", b" ", b"\n", b"\r\n", b"\r", b"\xe9", b"\xff\xfe", b"\0", b"\xef\xbb\xbf"];
    const REQUEST: &[&[u8]] = &[b"a", b"b", b"\n", b"\xe9", b"\0"];

    /// The end of a match of `old` at `start`, found a byte at a time.
    fn match_at(text: &[u8], start: usize, old: &[u8]) -> Option<usize> {
        old.iter().try_fold(start, |at, &byte| match &text[at..] {
            [b'\r', b'\n', ..] if byte == b'\n' => Some(at + 2),
            rest => (rest.first() == Some(&byte)).then_some(at + 1),
        })
    }

    #[test]
    fn the_matches_are_those_of_a_plain_scan() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let (file, old) = (text(&mut rng, FILE, 0..40), text(&mut rng, REQUEST, 1..4));
            let (mut expected, mut at) = (Vec::new(), 0);
            while at < file.len() {
                let end = match_at(&file, at, &old);
                expected.extend(end.map(|end| at..end));
                at = end.unwrap_or(at + 1);
            }
            assert_eq!(find(&file, &old).matches, expected, "{:?}", file.as_bstr());
        }
    }

    #[test]
    fn nothing_outside_the_matches_changes() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut replaced = 0;
        for _ in 0..5_000 {
            let (file, old) = (text(&mut rng, FILE, 0..40), text(&mut rng, REQUEST, 1..4));
            let new = text(&mut rng, REQUEST, 0..6);
            let matches = find(&file, &old).matches;
            // The brackets, which no file holds, show where each replacement lies.
            let new = [b"<", &new[..], b">"].concat();
            let result = replace(&file, &matches, &new);
            let (mut rest, mut copied) = (&result[..], 0);
            for found in &matches {
                rest = rest.strip_prefix(&file[copied..found.start]).unwrap();
                let (inserted, after) = rest.split_at(rest.find(">").unwrap() + 1);
                assert_eq!(inserted.replace("\r\n", "\n"), new);
                (rest, copied) = (after, found.end);
            }
            assert_eq!(rest, &file[copied..]);
            assert_eq!(replace(&file, &matches, &old), file, "{:?}", old.as_bstr());
            replaced += matches.len();
        }
        assert!(replaced > 1_000);
    }

    #[test]
    fn a_crlf_file_is_edited_as_its_lf_twin_is() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5_000 {
            let lf = [text(&mut rng, REQUEST, 0..30), b"\n".into(), text(&mut rng, REQUEST, 0..3)];
            let (lf, old) = (lf.concat(), text(&mut rng, REQUEST, 1..4));
            let new = text(&mut rng, REQUEST, 0..6);
            let crlf = lf.replace("\n", "\r\n");
            let edited = replace(&crlf, &find(&crlf, &old).matches, &new);
            assert_eq!(edited, lf.replace(&old, &new).replace("\n", "\r\n"));
        }
    }
}
