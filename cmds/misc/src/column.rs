//! `column`: arrange a list in columns, or line up the fields of a table.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, locale};
use unicode_width::UnicodeWidthChar;

use crate::common::{for_each_line, json_string, set, size};

pub const COLUMN: Tool = Tool::new("column", run)
    .synopsis("Arrange lines in columns, or align a table")
    .usage("column [OPTION]... [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::ReadOnly, Cap::Json]);

const TAB: usize = 8;

#[derive(Default)]
struct Args {
    table: bool,
    json: bool,
    across: bool,
    keep_empty: bool,
    no_headings: bool,
    width: Option<usize>,
    limit: Option<usize>,
    separators: Option<String>,
    joint: Option<OsString>,
    table_name: Option<String>,
    names: Vec<String>,
    right: Vec<String>,
    hidden: Vec<String>,
    order: Vec<String>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-t --table", "align the fields of each line", |a| a.table = true),
    Opt::value("-s --separator", "CHARS", "split fields at each of CHARS", |a, v| {
        set(&mut a.separators, Some(text(&v)))
    }),
    Opt::value("-o --output-separator", "TEXT", "put TEXT between fields", |a, v| {
        set(&mut a.joint, Some(v))
    }),
    Opt::value("-N --table-columns", "NAMES", "name the columns", |a, v| {
        set(&mut a.names, list(&v))
    }),
    Opt::flag("-d --table-noheadings", "do not print the names", |a| a.no_headings = true),
    Opt::value("-R --table-right", "COLUMNS", "align these to the right", |a, v| {
        set(&mut a.right, list(&v))
    }),
    Opt::value("-H --table-hide", "COLUMNS", "leave these out", |a, v| {
        set(&mut a.hidden, list(&v))
    }),
    Opt::value("-O --table-order", "COLUMNS", "put these first", |a, v| {
        set(&mut a.order, list(&v))
    }),
    Opt::value("-l --table-columns-limit", "NUM", "split into at most NUM fields", |a, v| {
        set(&mut a.limit, Some(size(&v, "columns limit")? as usize))
    }),
    Opt::flag("-J --json", "print the table as JSON", |a| (a.json, a.table) = (true, true)),
    Opt::value("-n --table-name", "NAME", "name the JSON table", |a, v| {
        set(&mut a.table_name, Some(text(&v)))
    }),
    Opt::flag("-L --keep-empty-lines --table-empty-lines", "keep empty lines", |a| {
        a.keep_empty = true
    }),
    Opt::value("-c --output-width --columns", "NUM", "fill NUM columns of text", |a, v| {
        set(&mut a.width, Some(size(&v, "columns argument")? as usize))
    }),
    Opt::flag("-x --fillrows", "fill rows before columns", |a| a.across = true),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

fn text(value: &OsString) -> String {
    value.to_string_lossy().into_owned()
}

fn list(value: &OsString) -> Vec<String> {
    text(value).split(',').map(String::from).collect()
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, files) = options::parse(call, OPTIONS)?;
    if !args.table
        && [&args.names, &args.right, &args.hidden, &args.order].iter().any(|list| !list.is_empty())
    {
        return Err(Error::new("option --table required for all --table-*"));
    }
    if args.table && args.across {
        return Err(Error::new("mutually exclusive arguments: --table --fillrows"));
    }
    let (mut lines, utf8) = (Vec::new(), locale::is_utf8());
    for_each_line(call, files, b'\n', |_, line| {
        if !line.trim_ascii().is_empty() {
            lines.push(decoded(line.strip_suffix(b"\n").unwrap_or(line), utf8));
        } else if args.keep_empty {
            lines.push(String::new());
        }
        Ok(())
    })?;
    if args.table && !lines.is_empty() {
        table(&mut call.out, &args, &lines)?;
    } else {
        fill(&mut call.out, &args, &lines)?;
    }
    Ok(call.status())
}

/// A line with each byte that is not a character written as `\xNN`.
fn decoded(line: &[u8], utf8: bool) -> String {
    let escaped = |byte: &u8| {
        if byte.is_ascii() { char::from(*byte).into() } else { format!("\\x{byte:02x}") }
    };
    if !utf8 && !line.is_ascii() {
        return line.iter().map(escaped).collect();
    }
    let mut text = String::with_capacity(line.len());
    for chunk in line.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(escaped));
    }
    text
}

/// The room that a text takes. Sequences that set a colour take none.
fn width(text: &str) -> usize {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next();
    let rest = pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, shown)| shown));
    first.into_iter().chain(rest).flat_map(str::chars).filter_map(UnicodeWidthChar::width).sum()
}

fn screen_width() -> usize {
    let terminal =
        rustix::termios::tcgetwinsize(rustix::stdio::stdout()).ok().map(|size| size.ws_col.into());
    let variable = || std::env::var("COLUMNS").ok()?.parse().ok();
    terminal.filter(|&width| width > 0).or_else(variable).filter(|&width| width > 0).unwrap_or(80)
}

fn fill(out: &mut impl Write, args: &Args, lines: &[String]) -> io::Result<()> {
    let cell = (lines.iter().map(|line| width(line)).max().unwrap_or(0) + 1).next_multiple_of(TAB);
    let columns = (args.width.unwrap_or_else(screen_width) / cell).clamp(1, lines.len().max(1));
    let rows = lines.len().div_ceil(columns);
    for row in 0..rows {
        let (first, step) = if args.across { (row * columns, 1) } else { (row, rows) };
        let mut tabs = 0;
        for line in lines[first..].iter().step_by(step).take(columns) {
            write!(out, "{}{line}", "\t".repeat(tabs))?;
            tabs = (cell - width(line)).div_ceil(TAB);
        }
        writeln!(out)?;
    }
    Ok(())
}

fn fields<'a>(line: &'a str, args: &Args) -> Vec<&'a str> {
    let limit = args.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    if let Some(separators) = &args.separators {
        return line.splitn(limit, |c| separators.contains(c)).collect();
    }
    let (mut fields, mut rest) = (Vec::new(), line);
    loop {
        let whole = rest;
        rest = rest.trim_start_matches([' ', '\t']);
        if rest.is_empty() {
            return fields;
        }
        if fields.len() + 1 == limit {
            // The last field starts after the one blank that ended the field before it.
            fields.push(&whole[usize::from(limit > 1)..]);
            return fields;
        }
        let end = rest.find([' ', '\t']).unwrap_or(rest.len());
        fields.push(&rest[..end]);
        rest = &rest[end..];
    }
}

/// The indexes of the columns in a list of names and numbers. `0` is all, and `-` the unnamed.
fn chosen(list: &[String], names: &[String], count: usize) -> Result<Vec<usize>> {
    let mut indexes = Vec::new();
    for item in list {
        match (item.parse::<usize>(), names.iter().position(|name| name == item)) {
            (Ok(0), _) => indexes.extend(0..count),
            (Ok(number), _) => indexes.extend(Some(number - 1).filter(|&index| index < count)),
            (_, Some(index)) => indexes.push(index),
            _ if item == "-" => indexes.extend(names.len()..count),
            _ => return Err(Error::new(format!("undefined column name '{item}'"))),
        }
    }
    Ok(indexes)
}

fn table(out: &mut impl Write, args: &Args, lines: &[String]) -> Result<()> {
    let mut rows: Vec<Vec<&str>> = lines.iter().map(|line| fields(line, args)).collect();
    let count = rows.iter().map(Vec::len).fold(args.names.len(), usize::max);
    let [right, hidden, mut shown] = [
        chosen(&args.right, &args.names, count)?,
        chosen(&args.hidden, &args.names, count)?,
        chosen(&args.order, &args.names, count)?,
    ];
    let first = shown.clone();
    shown.extend((0..count).filter(|column| !first.contains(column)));
    shown.retain(|column| !hidden.contains(column));
    if args.json {
        return json(out, args, &rows, &shown);
    }
    if !args.names.is_empty() && !args.no_headings {
        rows.insert(0, args.names.iter().map(String::as_str).collect());
    }
    let mut widths = vec![0; count];
    for (column, field) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = width(field).max(widths[column]);
    }
    let joint = args.joint.as_ref().map_or(&b"  "[..], |joint| joint.as_bytes());
    for row in &rows {
        for (place, &column) in shown.iter().enumerate() {
            let field = row.get(column).copied().unwrap_or_default();
            let (gap, is_last) =
                (" ".repeat(widths[column] - width(field)), place + 1 == shown.len());
            match (right.contains(&column), is_last) {
                (true, _) if !field.is_empty() => write!(out, "{gap}{field}")?,
                (_, false) => write!(out, "{field}{gap}")?,
                (_, true) => write!(out, "{field}")?,
            }
            out.write_all(if is_last { b"" } else { joint })?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn json(out: &mut impl Write, args: &Args, rows: &[Vec<&str>], shown: &[usize]) -> Result<()> {
    if let Some(column) = shown.iter().find(|&&column| column >= args.names.len()) {
        return Err(Error::new(format!(
            "JSON needs a name for column {}: give --table-columns",
            column + 1
        )));
    }
    let key = |name: &str| json_string(name.to_ascii_lowercase().as_bytes());
    out.write_all(
        &[b"{\n   ", &key(args.table_name.as_deref().unwrap_or("table"))[..], b": [\n      {"]
            .concat(),
    )?;
    for (number, row) in rows.iter().enumerate() {
        let member = |&column: &usize| {
            let field = row.get(column).filter(|field| !field.is_empty());
            let value = field.map_or(b"null".to_vec(), |field| json_string(field.as_bytes()));
            [b"\n         ", &key(&args.names[column])[..], b": ", &value].concat()
        };
        out.write_all(if number == 0 { b"" } else { b",{" })?;
        out.write_all(&shown.iter().map(member).collect::<Vec<_>>().join(&b','))?;
        out.write_all(b"\n      }")?;
    }
    Ok(out.write_all(b"\n   ]\n}\n")?)
}
