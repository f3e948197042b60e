//! A hunk, whatever the format that it came in, and its form in a reject file.

use std::borrow::Cow;
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Unified,
    Context,
    Normal,
}

#[derive(Clone)]
pub struct Line<'a> {
    pub text: Cow<'a, [u8]>,
    /// A space for context; otherwise `-`, `+` or `!`.
    pub mark: u8,
}

impl Line<'_> {
    pub fn is_context(&self) -> bool {
        self.mark == b' '
    }
}

/// The lines of a hunk before or after the change. Both sides have the same lines of context.
#[derive(Default)]
pub struct Side<'a> {
    /// The number of the first line, or where there is none, of the line that follows.
    pub first: isize,
    pub lines: Vec<Line<'a>>,
}

#[derive(Default)]
pub struct Hunk<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    /// What follows the line numbers, with its leading space.
    pub heading: &'a [u8],
}

impl<'a> Hunk<'a> {
    pub fn reverse(&mut self) {
        std::mem::swap(&mut self.old, &mut self.new);
        for (side, mark) in [(&mut self.old, b'-'), (&mut self.new, b'+')] {
            side.lines
                .iter_mut()
                .filter(|line| b"+-".contains(&line.mark))
                .for_each(|line| line.mark = mark);
        }
    }

    /// Marks with `!`, as a context diff does, the lines that are replaced by others.
    pub fn mark_changes(&mut self) {
        let [old, new] =
            [&mut self.old, &mut self.new].map(|side| side.lines.split_mut(Line::is_context));
        for (removed, added) in old.zip(new).filter(|(old, new)| !old.is_empty() && !new.is_empty())
        {
            removed.iter_mut().chain(added).for_each(|line| line.mark = b'!');
        }
    }

    /// The number of lines of context before the first change, and after the last.
    pub fn context(&self) -> (isize, isize) {
        let is_context = |line: &&Line| line.is_context();
        let leading = |side: &Side| side.lines.iter().take_while(is_context).count() as isize;
        let trailing =
            |side: &Side| side.lines.iter().rev().take_while(is_context).count() as isize;
        (leading(&self.old).min(leading(&self.new)), trailing(&self.old).min(trailing(&self.new)))
    }

    /// The lines in the order of a unified diff, each with its mark there.
    pub fn merged(&self) -> impl Iterator<Item = (u8, &Line<'a>)> {
        let (mut old, mut new) =
            (self.old.lines.iter().peekable(), self.new.lines.iter().peekable());
        std::iter::from_fn(move || {
            let removed = old.next_if(|line| !line.is_context()).map(|line| (b'-', line));
            removed
                .or_else(|| new.next_if(|line| !line.is_context()).map(|line| (b'+', line)))
                .or_else(|| new.next().and(old.next()).map(|line| (b' ', line)))
        })
    }

    /// Prints the hunk as if it began `shift` lines further down.
    pub fn print(&self, out: &mut impl Write, format: Format, shift: isize) -> io::Result<()> {
        let place = |side: &Side| (side.first + shift, side.lines.len() as isize);
        if format == Format::Unified {
            let [old, new] = [&self.old, &self.new].map(|side| match place(side) {
                (first, 0) => format!("{},0", first - 1),
                (first, 1) => first.to_string(),
                (first, count) => format!("{first},{count}"),
            });
            write!(out, "@@ -{old} +{new} @@")?;
            out.write_all(&[self.heading, b"\n"].concat())?;
            return self.merged().try_for_each(|(mark, line)| print_line(out, &[mark], line));
        }
        out.write_all(&[b"***************", self.heading, b"\n"].concat())?;
        let ends = if format == Format::Normal { ["", " -----"] } else { [" ****", " ----"] };
        for (side, rule, end) in [(&self.old, "***", ends[0]), (&self.new, "---", ends[1])] {
            match place(side) {
                (_, 0) => writeln!(out, "{rule} 0{end}")?,
                (first, 1) => writeln!(out, "{rule} {first}{end}")?,
                (first, count) => writeln!(out, "{rule} {first},{}{end}", first + count - 1)?,
            }
            side.lines.iter().try_for_each(|line| print_line(out, &[line.mark, b' '], line))?;
        }
        Ok(())
    }
}

fn print_line(out: &mut impl Write, prefix: &[u8], line: &Line) -> io::Result<()> {
    let end: &[u8] =
        if line.text.ends_with(b"\n") { b"" } else { b"\n\\ No newline at end of file\n" };
    out.write_all(&[prefix, &line.text, end].concat())
}
