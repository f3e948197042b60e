//! `pr`: lay text out in pages and columns.

mod args;
mod row;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::Parser;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use unicode_width::UnicodeWidthStr;

use super::or_stdin;
use args::{Args, MARGIN, OPTIONS};
use row::{Cell, Row};

pub const PR: Tool = super::reader("pr", run)
    .synopsis("Lay text out in pages or columns")
    .usage("pr [-t] [-COLUMNS] [FILE]...");

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, _) = Parser::new(OPTIONS).on_operand(Args::take_operand).parse(call)?;
    args.check()?;
    let names = or_stdin(std::mem::take(&mut args.files));
    for names in names.chunks(if args.merge { names.len() } else { 1 }) {
        let mut sources = Vec::new();
        for name in names {
            match Input::open(name) {
                Ok(input) => {
                    sources.push(Source { name, lines: LineReader::new(input, b'\n'), count: 0 })
                }
                Err(_) if args.quiet => call.report(Error::silent(1)),
                Err(error) => call.report(Error::io(shell_word(name), &error)),
            }
        }
        if !sources.is_empty() {
            print(call, &args, &mut sources)?;
        }
    }
    Ok(call.status())
}

struct Source<'a> {
    name: &'a OsString,
    lines: LineReader<Input>,
    count: u64,
}

impl Source<'_> {
    fn next(&mut self) -> Result<Option<Cell>> {
        let line =
            self.lines.next_line().map_err(|error| Error::io(shell_word(self.name), &error))?;
        let Some(line) = line else { return Ok(None) };
        if line.contains(&b'\x0c') {
            return Err(Error::new(format!(
                "{}: a form feed in the text is not supported",
                shell_word(self.name)
            )));
        }
        self.count += 1;
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        Ok(Some(Cell { number: self.count, text: text.into(), has_newline: text != line }))
    }

    /// The rows of the next page. The first columns take the lines that do not divide evenly.
    fn page(&mut self, args: &Args, columns: usize) -> Result<Vec<Vec<Cell>>> {
        let cells = std::iter::from_fn(|| self.next().transpose())
            .take(args.rows().saturating_mul(columns));
        let cells: Vec<_> = cells.collect::<Result<_>>()?;
        let (short, extra) = (cells.len() / columns, cells.len() % columns);
        let down = (0..columns).flat_map(|column| 0..short + usize::from(column < extra));
        let mut rows = vec![Vec::new(); cells.len().div_ceil(columns)];
        for ((at, cell), row) in cells.into_iter().enumerate().zip(down) {
            rows[if args.across { at / columns } else { row }].push(cell);
        }
        Ok(rows)
    }
}

fn merged_page(args: &Args, sources: &mut [Source]) -> Result<Vec<Vec<Cell>>> {
    let mut rows = Vec::new();
    while rows.len() < args.rows() {
        let cells: Vec<_> = sources.iter_mut().map(Source::next).collect::<Result<_>>()?;
        let Some(number) = cells.iter().flatten().map(|cell| cell.number).next() else { break };
        rows.push(
            cells
                .into_iter()
                .map(|cell| cell.unwrap_or(Cell { number, text: Vec::new(), has_newline: false }))
                .collect(),
        );
    }
    Ok(rows)
}

fn print(call: &mut Call, args: &Args, sources: &mut [Source]) -> Result<()> {
    let columns = args.columns.unwrap_or(sources.len());
    let (row, header) = (Row::new(args, columns)?, Header::new(args, sources[0].name));
    let pages = args.pages.clone().unwrap_or(1..=u64::MAX);
    for number in 1..=*pages.end() {
        let page = if args.merge {
            merged_page(args, sources)?
        } else {
            sources[0].page(args, columns)?
        };
        if page.is_empty() {
            if *pages.start() > 1 && number <= *pages.start() {
                call.warn(format!(
                    "starting page number {} exceeds page count {}",
                    pages.start(),
                    (number - 1).max(1)
                ));
            }
            break;
        }
        if pages.contains(&number) {
            print_page(
                call,
                args,
                args.has_headers().then(|| [row.margin(), header.text(args, number)].concat()),
                &page,
                &row,
            )?;
        }
    }
    Ok(())
}

fn print_page(
    call: &mut Call,
    args: &Args,
    header: Option<Vec<u8>>,
    page: &[Vec<Cell>],
    row: &Row,
) -> Result<()> {
    let spacing = 1 + usize::from(args.double_spaced);
    call.out.write_all(header.as_deref().unwrap_or_default())?;
    for (at, cells) in page.iter().enumerate() {
        call.out.write_all(&row.join(cells))?;
        let is_exhausted = match args.columns {
            Some(columns @ 2..) if !args.across => {
                at + 1 == page.len()
                    && (page.len() < args.rows()
                        || cells.len() < columns
                        || cells.iter().any(|cell| !cell.has_newline))
            }
            Some(columns) if cells.len() < columns => true,
            _ if args.merge => cells.iter().all(|cell| !cell.has_newline),
            _ => cells.iter().any(|cell| !cell.has_newline),
        };
        let ends_bare_page = header.is_none() && is_exhausted;
        call.out.write_all(&b"\n\n"[..if ends_bare_page { 1 } else { spacing }])?;
        // GNU's finds the end of the text on a further row, and spaces that too.
        let ends_early = at + 1 == page.len() && page.len() < args.rows() && !is_exhausted;
        if ends_early && args.double_spaced && args.form_feed && header.is_some() {
            call.out.write_all(b"\n")?;
        }
    }
    match header {
        Some(_) if args.form_feed => call.out.write_all(b"\x0c")?,
        Some(_) => (0..(args.rows() - page.len()) * spacing + MARGIN)
            .try_for_each(|_| call.out.write_all(b"\n"))?,
        None => {}
    }
    Ok(())
}

struct Header<'a> {
    date: Vec<u8>,
    title: &'a [u8],
}

impl<'a> Header<'a> {
    fn new(args: &'a Args, name: &'a OsStr) -> Self {
        let name = Some(name).filter(|name| *name != "-" && !args.merge);
        let modified =
            name.and_then(|name| std::fs::metadata(name).ok()).as_ref().map(crate::files::modified);
        let moment = modified.unwrap_or_else(agentbox_common::time::now);
        let format =
            args.date_format.as_ref().map_or(&b"%Y-%m-%d %H:%M"[..], |format| format.as_bytes());
        let date = crate::calendar::format(format, moment).unwrap_or_default();
        Self { date, title: args.title.as_deref().or(name).unwrap_or_default().as_bytes() }
    }

    fn text(&self, args: &Args, page: u64) -> Vec<u8> {
        let page = format!("Page {page}\n\n\n");
        let used = [&*self.date, self.title, page.trim_end().as_bytes()]
            .map(|text| String::from_utf8_lossy(text).width());
        let room = args.width.unwrap_or(72).saturating_sub(used.iter().sum());
        let [indent, left, right] = [args.indent, (room / 2).max(1), room.div_ceil(2).max(1)]
            .map(|count| vec![b' '; count]);
        [&b"\n\n"[..], &indent, &self.date, &left, self.title, &right, page.as_bytes()].concat()
    }
}
