//! `join`: pair the lines of two sorted files that agree in a field.

mod args;

use std::cmp::Ordering;
use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::{is_blank, skip};
use args::{Args, Column};

pub const JOIN: Tool = super::reader("join", run)
    .synopsis("Join two sorted files on a field")
    .usage("join [-t CHAR] [-j FIELD] FILE1 FILE2");

struct Line {
    text: Vec<u8>,
    fields: Vec<Range<usize>>,
    key: usize,
}

impl Line {
    /// An empty line has no field. Blanks at the start separate nothing, but those at the end do.
    fn new(text: &[u8], separator: Option<u8>, key: usize) -> Self {
        let mut at = if separator.is_none() { skip(text, 0, is_blank) } else { 0 };
        let mut fields = Vec::new();
        let mut has_more = at < text.len();
        while has_more {
            let end = match separator {
                Some(b'\n') => text.len(),
                Some(separator) => skip(text, at, |&byte| byte != separator),
                None => skip(text, at, |byte| !is_blank(byte)),
            };
            fields.push(at..end);
            has_more = end < text.len();
            at = if separator.is_some() { end + 1 } else { skip(text, end, is_blank) };
        }
        Self { text: text.into(), fields, key }
    }

    fn field(&self, number: usize) -> &[u8] {
        self.fields.get(number).map_or(b"", |range| &self.text[range.clone()])
    }

    fn key(&self) -> &[u8] {
        self.field(self.key)
    }
}

struct Side {
    name: OsString,
    lines: LineReader<Input>,
    number: u64,
    /// The line that waits for a partner.
    next: Option<Line>,
    first_width: usize,
    was_reported: bool,
}

struct Join<'a> {
    call: &'a mut Call,
    args: Args,
    terminator: u8,
    sides: [Side; 2],
    has_unpaired: bool,
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, [first, second]) = Args::parse(call)?;
    let terminator = if args.zero { 0 } else { b'\n' };
    let open = |name: OsString| {
        let input = Input::open(&name).map_err(|error| Error::io(shell_word(&name), &error))?;
        let lines = LineReader::new(input, terminator);
        Ok::<_, Error>(Side {
            name,
            lines,
            number: 0,
            next: None,
            first_width: 0,
            was_reported: false,
        })
    };
    let sides = [open(first)?, open(second)?];
    let mut join = Join { call, args, terminator, sides, has_unpaired: false };
    join.start()?;
    join.pair()?;
    join.finish()
}

impl Join<'_> {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        match self.args.ignore_case {
            true => a.iter().map(u8::to_ascii_uppercase).cmp(b.iter().map(u8::to_ascii_uppercase)),
            false => a.cmp(b),
        }
    }

    fn read(&mut self, at: usize) -> Result<Option<Line>> {
        let side = &mut self.sides[at];
        let text = side.lines.next_line().map_err(|error| Error::io("read error", &error))?;
        side.number += 1;
        let text = text.map(|text| text.strip_suffix(&[self.terminator]).unwrap_or(text));
        Ok(text.map(|text| Line::new(text, self.args.separator, self.args.keys[at].unwrap_or(0))))
    }

    /// Reads the line after `current`, and checks that it does not sort before it.
    fn advance(&mut self, at: usize, current: &Line) -> Result<()> {
        self.sides[at].next = self.read(at)?;
        let side = &self.sides[at];
        if let Some(next) = &side.next
            && self.args.checks_order.unwrap_or(self.has_unpaired)
            && !side.was_reported
            && self.compare(current.key(), next.key()).is_gt()
        {
            let place = format!(":{}: is not sorted: ", side.number);
            let message = [side.name.as_bytes(), place.as_bytes(), &next.text].concat();
            if self.args.checks_order.is_some() {
                return Err(Error::new(message));
            }
            self.call.warn(message);
            self.sides[at].was_reported = true;
        }
        Ok(())
    }

    fn start(&mut self) -> Result<()> {
        let mut first = [self.read(0)?, self.read(1)?];
        for (side, line) in self.sides.iter_mut().zip(&first) {
            side.first_width = line.as_ref().map_or(0, |line| line.fields.len());
        }
        if self.args.header && first.iter().any(Option::is_some) {
            self.print(first.each_ref().map(Option::as_ref))?;
            first = [self.read(0)?, self.read(1)?];
        }
        [self.sides[0].next, self.sides[1].next] = first;
        Ok(())
    }

    /// Goes on until one file ends.
    fn pair(&mut self) -> Result<()> {
        while let [Side { next: Some(first), .. }, Side { next: Some(second), .. }] = &self.sides {
            match self.compare(first.key(), second.key()) {
                Ordering::Equal => {
                    let key = first.key().to_vec();
                    let (firsts, seconds) = (self.group(0, &key)?, self.group(1, &key)?);
                    if self.args.hides_pairs {
                        continue;
                    }
                    for first in &firsts {
                        seconds
                            .iter()
                            .try_for_each(|second| self.print([Some(first), Some(second)]))?;
                    }
                }
                order => {
                    self.pass_over(order.is_gt().into())?;
                    self.has_unpaired = true;
                }
            }
        }
        Ok(())
    }

    /// Takes the next lines for as long as they have this key.
    fn group(&mut self, at: usize, key: &[u8]) -> Result<Vec<Line>> {
        let mut group = Vec::new();
        while let Some(line) = self.sides[at].next.take() {
            if self.compare(line.key(), key).is_ne() {
                self.sides[at].next = Some(line);
                break;
            }
            self.advance(at, &line)?;
            group.push(line);
        }
        Ok(group)
    }

    /// Moves past a line that has no partner.
    fn pass_over(&mut self, at: usize) -> Result<()> {
        let Some(line) = self.sides[at].next.take() else { return Ok(()) };
        if self.args.prints_unpaired[at] {
            self.print([0, 1].map(|side| (side == at).then_some(&line)))?;
        }
        self.advance(at, &line)
    }

    fn finish(&mut self) -> Result<Exit> {
        for at in 0..2 {
            let (prints, checks) =
                (self.args.prints_unpaired[at], self.args.checks_order != Some(false));
            while self.sides[at].next.is_some()
                && (prints || (checks && !self.sides[at].was_reported))
            {
                self.pass_over(at)?;
            }
        }
        match self.sides.iter().any(|side| side.was_reported) {
            true => Err(Error::new("input is not in sorted order")),
            false => Ok(Exit::SUCCESS),
        }
    }

    fn print(&mut self, lines: [Option<&Line>; 2]) -> io::Result<()> {
        let args = &self.args;
        let others = |at: usize| {
            let width = match args.keeps_shape {
                true => self.sides[at].first_width,
                false => lines[at].map_or(0, |line| line.fields.len()),
            };
            let fields = (0..width).filter(move |&field| field != args.keys[at].unwrap_or(0));
            fields.map(move |field| Column::Field(at, field))
        };
        let usual = [Column::Key].into_iter().chain(others(0)).chain(others(1));
        let columns =
            args.columns.iter().copied().chain(usual.take_while(|_| args.columns.is_empty()));
        for (number, column) in columns.enumerate() {
            let text = match column {
                Column::Key => lines[0].or(lines[1]).map(Line::key),
                Column::Field(at, field) => lines[at].map(|line| line.field(field)),
            };
            if number > 0 {
                self.call.out.write_all(&[args.separator.unwrap_or(b' ')])?;
            }
            self.call
                .out
                .write_all(text.filter(|text| !text.is_empty()).unwrap_or(&args.filler))?;
        }
        self.call.out.write_all(&[self.terminator])
    }
}
