//! `fmt`: fill paragraphs to a width.

mod breaks;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::{or_stdin, skip};
use breaks::{Shape, Word};

pub const FMT: Tool = super::reader("fmt", run)
    .synopsis("Fill paragraphs to a width")
    .usage("fmt [-w WIDTH] [FILE]...");

const WIDEST: usize = 2500;
/// No more of a paragraph is weighed at once, as in GNU `fmt`.
const MOST_WORDS: usize = 998;
const MOST_BYTES: usize = 5000;

#[derive(Default)]
struct Args {
    crown: bool,
    tagged: bool,
    split_only: bool,
    uniform: bool,
    prefix: Prefix,
    width: Option<usize>,
    goal: Option<usize>,
}

/// What a line must start with to be filled.
#[derive(Default)]
struct Prefix {
    least_indent: usize,
    text: Vec<u8>,
    least_gap: usize,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-w --width", "WIDTH", "lines are shorter than this (75)", |args, value| {
        width(&value).map(|width| args.width = Some(width))
    }),
    Opt::digits("the same", |args, width| args.width = Some(width as usize)),
    Opt::value("-g --goal", "WIDTH", "aim for this (93% of the width)", |args, value| {
        width(&value).map(|goal| args.goal = Some(goal))
    }),
    Opt::flag("-s --split-only", "split long lines, and join none", |args| args.split_only = true),
    Opt::flag("-u --uniform-spacing", "one space after a word, two after a sentence", |args| {
        args.uniform = true
    }),
    Opt::flag("-c --crown-margin", "keep the indents of a paragraph's first two lines", |args| {
        args.crown = true
    }),
    Opt::flag("-t --tagged-paragraph", "the same, where they differ", |args| args.tagged = true),
    Opt::value("-p --prefix", "TEXT", "fill only lines that start with TEXT", |args, text| {
        let text = text.into_vec();
        let least_indent = skip(&text, 0, |&byte| byte == b' ');
        let least_gap = text[least_indent..].iter().rev().take_while(|&&byte| byte == b' ').count();
        let text = text[least_indent..text.len() - least_gap].into();
        args.prefix = Prefix { least_indent, text, least_gap };
        Ok(())
    }),
];

fn width(value: &OsStr) -> Result<usize> {
    options::number(value, "width")
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse(call, OPTIONS)?;
    for (given, most) in [(args.width, WIDEST), (args.goal, args.width.unwrap_or(75))] {
        if let Some(given) = given.filter(|&given| given > most) {
            let given = quote(given.to_string());
            return Err(Error::new(format!(
                "invalid width: {given}: Numerical result out of range"
            )));
        }
    }
    let width = args.width.or(args.goal.map(|goal| goal + 10)).unwrap_or(75);
    let goal = args.goal.unwrap_or(width * 187 / 200);
    for name in or_stdin(operands) {
        match Input::open(&name) {
            Ok(input) => {
                let shape = Shape { indents: [0, 0], goal, width, previous: None };
                let lines = LineReader::new(input, b'\n');
                Filler { args: &args, name: &name, lines, shape, has_tabs: false }
                    .fill(&mut call.out)?;
            }
            Err(error) => call.report(Error::io(
                format!("cannot open {} for reading", shell_quote(name)),
                &error,
            )),
        }
    }
    Ok(call.status())
}

/// A line, parted where its margin ends.
struct Line {
    /// The column of the prefix.
    margin: usize,
    /// The column of the text.
    indent: usize,
    text: Vec<u8>,
    has_newline: bool,
}

/// The words of a paragraph that are not yet printed.
struct Paragraph {
    margin: usize,
    words: Vec<Word>,
    /// The sum of their lengths.
    bytes: usize,
}

struct Filler<'a> {
    args: &'a Args,
    name: &'a OsStr,
    lines: LineReader<Input>,
    shape: Shape,
    /// Once the input has had a tab among its blanks, so does the output.
    has_tabs: bool,
}

impl Filler<'_> {
    fn fill(&mut self, out: &mut impl Write) -> Result<()> {
        let mut next = self.read()?;
        while let Some(first) = next {
            if !self.is_fillable(&first) {
                out.write_all(&self.unfilled(&first))?;
                next = self.read()?;
                continue;
            }
            let words = self.words(&first);
            next = self.read()?;
            let second = next.as_ref().filter(|line| self.follows(&first, line));
            self.choose_indents(first.indent, second.map(|line| line.indent));
            let mut paragraph = Paragraph { margin: first.margin, words: Vec::new(), bytes: 0 };
            self.shape.previous = None;
            self.add(words, &mut paragraph, out)?;
            let Args { split_only, tagged, crown, .. } = *self.args;
            let stands_alone = split_only
                || (tagged && !crown && second.is_some_and(|line| line.indent == first.indent));
            let indent = self.shape.indents[1];
            while let Some(line) = next.take_if(|line| {
                !stands_alone && self.follows(&first, line) && line.indent == indent
            }) {
                let words = self.words(&line);
                self.add(words, &mut paragraph, out)?;
                next = self.read()?;
            }
            if let Some(last) = paragraph.words.last_mut() {
                last.ends_sentence = true;
            }
            self.print(breaks::lines(&paragraph.words, &self.shape), &mut paragraph, out)?;
        }
        Ok(())
    }

    fn read(&mut self) -> Result<Option<Line>> {
        let failed = |error| Error::io(format!("error reading {}", shell_quote(self.name)), &error);
        let Some(line) = self.lines.next_line().map_err(failed)? else { return Ok(None) };
        let (mut rest, has_newline) =
            line.strip_suffix(b"\n").map_or((line, false), |rest| (rest, true));
        let prefix = &self.args.prefix;
        let mut indent = pass_blanks(&mut rest, 0, &mut self.has_tabs);
        let margin = if prefix.text.is_empty() { indent.min(prefix.least_indent) } else { indent };
        let matched = rest.iter().zip(&prefix.text).take_while(|(a, b)| a == b).count();
        (rest, indent) = (&rest[matched..], indent + matched);
        if matched == prefix.text.len() {
            indent = pass_blanks(&mut rest, indent, &mut self.has_tabs);
        }
        Ok(Some(Line { margin, indent, text: rest.into(), has_newline }))
    }

    fn is_fillable(&self, line: &Line) -> bool {
        let prefix = &self.args.prefix;
        !line.text.is_empty()
            && line.margin >= prefix.least_indent
            && line.indent >= line.margin + prefix.text.len() + prefix.least_gap
    }

    fn follows(&self, first: &Line, line: &Line) -> bool {
        line.margin == first.margin && self.is_fillable(line)
    }

    fn choose_indents(&mut self, first: usize, second: Option<usize>) {
        let (args, before) = (self.args, self.shape.indents[1]);
        let others = match second {
            _ if args.split_only => first,
            _ if args.crown => second.unwrap_or(first),
            _ if !args.tagged => first,
            Some(second) if second != first => second,
            // A tag with no second line hangs as the last one did, if that differs from it.
            _ if before != first => before,
            _ => {
                if first == 0 {
                    3
                } else {
                    0
                }
            }
        };
        self.shape.indents = [first, others];
    }

    fn words(&mut self, line: &Line) -> Vec<Word> {
        let mut words = Vec::new();
        let (mut rest, mut column) = (&line.text[..], line.indent);
        while !rest.is_empty() {
            let text;
            (text, rest) =
                rest.split_at(skip(rest, 1, |byte| !matches!(byte, b' ' | b'\t'..=b'\r')));
            let end = column + text.len();
            column = pass_blanks(&mut rest, end, &mut self.has_tabs);
            let mut word = Word { text: text.into(), gap: column - end, ends_sentence: false };
            word.ends_sentence = word.has_stop() && (rest.is_empty() || word.gap > 1);
            if rest.is_empty() || self.args.uniform {
                word.gap = 1 + usize::from(word.ends_sentence);
            }
            words.push(word);
        }
        words
    }

    /// Adds words to the paragraph, and prints its start when it is full.
    fn add(
        &mut self,
        words: Vec<Word>,
        to: &mut Paragraph,
        out: &mut impl Write,
    ) -> io::Result<()> {
        for word in words {
            while to.words.len() == MOST_WORDS
                || (to.bytes + word.text.len() > MOST_BYTES && !to.words.is_empty())
            {
                self.print(breaks::first_lines(&to.words, &self.shape), to, out)?;
            }
            to.bytes += word.text.len();
            to.words.push(word);
        }
        Ok(())
    }

    fn row(&self) -> Row {
        Row { text: Vec::new(), column: 0, uses_tabs: self.has_tabs }
    }

    /// Prints these lines, and takes their words out of the paragraph.
    fn print(
        &mut self,
        lines: Vec<Range<usize>>,
        paragraph: &mut Paragraph,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let count = lines.last().map_or(0, |line| line.end);
        let mut words = paragraph.words.drain(..count);
        for (number, line) in lines.into_iter().enumerate() {
            let mut row = self.row();
            row.move_to(paragraph.margin);
            row.push(&self.args.prefix.text);
            let mut column = self.shape.indents[number.min(1)];
            for word in words.by_ref().take(line.len()) {
                paragraph.bytes -= word.text.len();
                row.move_to(column);
                row.push(&word.text);
                column = row.column + word.gap;
            }
            self.shape.previous = Some(row.column);
            row.push(b"\n");
            out.write_all(&row.text)?;
        }
        Ok(())
    }

    /// A line that is empty or lacks the prefix. It loses only blanks that nothing follows.
    fn unfilled(&self, line: &Line) -> Vec<u8> {
        let (mut row, prefix) = (self.row(), &self.args.prefix.text);
        let matched = prefix.len().min(line.indent - line.margin);
        let has_margin = line.indent > line.margin;
        if has_margin || !line.text.is_empty() {
            row.move_to(line.margin);
            row.push(&prefix[..matched]);
        }
        if !line.text.is_empty() {
            row.move_to(line.indent);
            row.push(&line.text);
        }
        if line.has_newline || (line.text.is_empty() && has_margin && matched == prefix.len()) {
            row.push(b"\n");
        }
        row.text
    }
}

/// Moves past the blanks that `text` starts with, from `column` to the one that is returned.
fn pass_blanks(text: &mut &[u8], mut column: usize, has_tabs: &mut bool) -> usize {
    while let [blank @ (b' ' | b'\t'), rest @ ..] = *text {
        *has_tabs |= *blank == b'\t';
        column += if *blank == b'\t' { 8 - column % 8 } else { 1 };
        *text = rest;
    }
    column
}

/// A line of output.
struct Row {
    text: Vec<u8>,
    column: usize,
    uses_tabs: bool,
}

impl Row {
    fn push(&mut self, text: &[u8]) {
        self.text.extend(text);
        self.column += text.len();
    }

    fn move_to(&mut self, column: usize) {
        let stop = column - column % 8;
        if self.uses_tabs && stop > self.column + 1 {
            self.text.resize(self.text.len() + stop / 8 - self.column / 8, b'\t');
            self.column = stop;
        }
        self.push(&b" ".repeat(column.saturating_sub(self.column)));
    }
}
