//! Properties of `diff` and `patch` together.

use crate::diff::args::{Args, Settings, Style};
use crate::diff::print::Comparison;
use crate::patch::apply::Editor;
use crate::patch::args::Args as PatchArgs;
use crate::patch::parse::Reader;

const LINES: [&[u8]; 10] = [
    b"a\n",
    b"b\n",
    b"}\n",
    b"\n",
    b"a\r\n",
    b"caf\xe9\n",
    b"-- x\n",
    b"@@ -1 +1 @@\n",
    b"\\ \0\n",
    b"\t*** 1\n",
];

fn text(rng: &mut fastrand::Rng, like: &[u8]) -> Vec<u8> {
    let mut lines = crate::split_lines(like);
    for _ in 0..rng.usize(1..6) {
        let start = rng.usize(..=lines.len());
        let end = (start + rng.usize(..3)).min(lines.len());
        let added: Vec<_> = (0..rng.usize(..8)).map(|_| LINES[rng.usize(..LINES.len())]).collect();
        lines.splice(start..end, added);
    }
    let mut text = lines.concat();
    text.truncate(text.len().saturating_sub(usize::from(rng.u8(..5) == 0)));
    text
}

fn diff(old: &[u8], new: &[u8], style: Style, context: usize) -> Vec<u8> {
    let mut args = Args::default();
    args.minimal = style == Style::Normal;
    let settings = Settings {
        style,
        context,
        horizon: context,
        ..Settings::new(args, String::new()).unwrap()
    };
    let mut output = Vec::new();
    Comparison::new([old, new], &settings)
        .unwrap()
        .print(&mut output, |_| b"name".to_vec())
        .unwrap();
    output
}

/// The result of a patch whose every hunk fits.
fn patched(text: &[u8], patch: &[u8], reverse: bool) -> Option<Vec<u8>> {
    let args = PatchArgs { file: Some("name".into()), ..PatchArgs::default() };
    let (mut reader, mut editor) = (Reader::new(patch), Editor::new(text, false));
    while let Some(diff) = reader.next_diff(&args).ok()? {
        while let Some(mut hunk) = reader.next_hunk(diff.format).ok()? {
            if reverse {
                hunk.reverse();
            }
            editor.apply(&hunk, editor.locate(&hunk, 0)?).then_some(())?;
        }
    }
    Some(editor.finish())
}

fn pairs(seed: u64) -> impl Iterator<Item = (Vec<u8>, Vec<u8>, fastrand::Rng)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..1500).map(move |_| {
        let old = text(&mut rng, b"");
        (old.clone(), text(&mut rng, &old), rng.fork())
    })
}

#[test]
fn a_diff_turns_each_text_into_the_other() {
    for (old, new, mut rng) in pairs(1) {
        for style in [Style::Normal, Style::Unified, Style::Context] {
            let patch = diff(&old, &new, style, rng.usize(..4));
            let shown = String::from_utf8_lossy(&patch);
            assert_eq!(patched(&old, &patch, false).as_ref(), Some(&new), "{shown}");
            assert_eq!(patched(&new, &patch, true).as_ref(), Some(&old), "{shown}");
        }
    }
}

#[test]
fn a_minimal_diff_keeps_a_longest_common_subsequence() {
    for (old, new, _) in pairs(2) {
        let (a, b) = (crate::split_lines(&old), crate::split_lines(&new));
        let mut row = vec![0; b.len() + 1];
        for line in &a {
            let above = row.clone();
            for (at, other) in b.iter().enumerate() {
                row[at + 1] =
                    if line == other { above[at] + 1 } else { row[at].max(above[at + 1]) };
            }
        }
        let patch = diff(&old, &new, Style::Normal, 0);
        let edits =
            crate::split_lines(&patch).iter().filter(|line| b"<>".contains(&line[0])).count();
        assert_eq!(edits, a.len() + b.len() - 2 * row[b.len()]);
    }
}

#[test]
fn a_damaged_patch_is_applied_or_refused_without_a_panic() {
    let mut refused = 0;
    for (old, new, mut rng) in pairs(3) {
        let style = [Style::Normal, Style::Unified, Style::Context][rng.usize(..3)];
        let mut patch = diff(&old, &new, style, 2);
        for _ in 0..patch.len().min(3) {
            let at = rng.usize(..patch.len());
            patch[at] = rng.choice(*b"0199,+- \n\\@*").unwrap();
        }
        refused += usize::from(patched(&old, &patch, rng.bool()).is_none());
    }
    assert!(refused > 500, "{refused}");
}
