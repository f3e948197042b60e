//! `grep`, `egrep` and `fgrep`: print the lines that match, as GNU grep does.

mod args;
mod colors;
mod print;
mod select;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::{Dialect, Extent, Regex, RegexOptions, Syntax};
use agentbox_tool::input::Input;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, locale};
use rustix::fs::{FileType, SeekFrom};

use self::args::{Args, BinaryFiles, Directories, Report};
use self::colors::Colors;
use self::print::Printer;
use self::select::Rules;
use crate::decode::Encoding;
use crate::pool::{self, Output, Worker};
use crate::search::{self, Nul, Settings};
use crate::stdout::Stdout;
use crate::walk::{self, Item, Walk, as_path};

const fn declare(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    Tool::new(name, entry).group(Group::Textutils).caps(&[Cap::ReadOnly]).fails_with(2)
}

pub const GREP: Tool = declare("grep", |call| run(call, None))
    .synopsis("Print the lines that match a pattern")
    .usage("grep [OPTION]... PATTERNS [FILE]...")
    .rehearsal(&["-n", "word"]);

pub const EGREP: Tool = declare("egrep", |call| run(call, Some(Syntax::Extended)))
    .synopsis("Print the lines that match an extended pattern")
    .usage("egrep [OPTION]... PATTERNS [FILE]...");

pub const FGREP: Tool = declare("fgrep", |call| run(call, Some(Syntax::Fixed)))
    .synopsis("Print the lines that hold a string")
    .usage("fgrep [OPTION]... STRINGS [FILE]...");

/// What all threads share.
struct Search {
    args: Args,
    colors: Colors,
    settings: Settings,
    stdout: Stdout,
    utf8: bool,
    has_several_operands: bool,
}

fn run(call: &mut Call, syntax: Option<Syntax>) -> Result<Exit> {
    let (args, mut files) = args::parse(call, syntax)?;
    if selects_nothing(&args) && args.report() != Report::OtherFiles {
        return Ok(Exit::FAILURE);
    }
    let utf8 = locale::is_utf8();
    let regex = compile(&args, utf8)?;
    regex.warnings().iter().for_each(|warning| call.warn(format!("warning: {warning}")));
    let recurses = args.directories == Directories::Recurse;
    if files.is_empty() && !recurses {
        files.push("-".into());
    }
    let search = Search {
        colors: if args.color {
            Colors::from_environment(call, args.invert)
        } else {
            Colors::default()
        },
        settings: settings(&args),
        stdout: Stdout::inspect(),
        utf8,
        has_several_operands: files.len() > 1,
        args,
    };
    let walking = walk::Settings {
        max_depth: recurses.then_some(usize::MAX),
        follows_links: search.args.follows_links,
        stays_on_device: false,
    };
    let items = Walk::new(files, walking, Rules::new(&search.args, utf8));
    let grep =
        Grep { search: &search, regex, buffer: Vec::new(), has_selected: false, has_failed: false };
    let workers = pool::run(call, items, grep, &group_separator(&search), None)?;
    let has_selected = workers.iter().any(|grep| grep.has_selected);
    let is_excused = has_selected && search.args.report() == Report::Nothing;
    let has_failed = !is_excused && workers.iter().any(|grep| grep.has_failed);
    Ok(Exit::new(if has_failed { 2 } else { u8::from(!has_selected) }))
}

/// Whether the arguments alone show that no file need be read.
fn selects_nothing(args: &Args) -> bool {
    let patterns = args.patterns.as_deref().unwrap_or_default();
    let matches_all = !patterns.is_empty() && patterns.iter().all(Vec::is_empty);
    args.max_count == Some(0)
        || if args.invert {
            matches_all && !args.words && !args.whole_lines
        } else {
            patterns.is_empty()
        }
}

fn compile(args: &Args, utf8: bool) -> Result<Regex> {
    let patterns: Vec<_> = args.patterns.iter().flatten().map(Vec::as_slice).collect();
    let syntax = args.syntax.unwrap_or(Syntax::Basic);
    if syntax == Syntax::Perl && patterns.iter().any(|pattern| *pattern != patterns[0]) {
        return Err(Error::new("the -P option only supports a single pattern"));
    }
    let extent = match (args.whole_lines, args.words) {
        (true, _) => Extent::Whole,
        (_, true) => Extent::Word,
        _ => Extent::Any,
    };
    let options = RegexOptions::new(syntax)
        .dialect(Dialect::Grep)
        .extent(extent)
        .ignore_case(args.ignore_case)
        .terminator(args.terminator())
        .utf8(utf8);
    Ok(Regex::any_of(&patterns, options)?)
}

fn settings(args: &Args) -> Settings {
    let prints_lines = args.report() == Report::Lines;
    let context = |side: Option<u64>| side.or(args.context).filter(|_| prints_lines).unwrap_or(0);
    Settings {
        invert: args.invert,
        before: context(args.before),
        after: context(args.after),
        passthru: false,
        stops_at_gap: false,
        max_count: args.max_count.unwrap_or(u64::MAX),
        terminator: args.terminator(),
        numbers_lines: args.line_number && prints_lines,
        multiline: false,
        nul: match args.binary_files {
            _ if args.null_data => Nul::Text,
            BinaryFiles::Text => Nul::Text,
            BinaryFiles::Binary => Nul::Split,
            BinaryFiles::WithoutMatch => Nul::Stop,
        },
        encoding: Encoding::Raw,
        chunk: 96 * 1024,
    }
}

fn group_separator(search: &Search) -> Vec<u8> {
    let color = &search.colors.separator;
    match search.args.group_separator.as_deref().unwrap_or(b"--\n") {
        [text @ .., _] => [color.start.as_bytes(), text, color.end.as_bytes(), b"\n"].concat(),
        [] => Vec::new(),
    }
}

#[derive(Clone)]
struct Grep<'a> {
    search: &'a Search,
    regex: Regex,
    buffer: Vec<u8>,
    has_selected: bool,
    has_failed: bool,
}

impl Worker for Grep<'_> {
    fn visit(&mut self, item: Item, out: &mut Output) {
        let args = &self.search.args;
        let is_found = matches!(item, Item::Found(_));
        let (input, name) = match item {
            Item::Stdin => {
                let label = args.label.as_ref().map(|label| label.as_bytes());
                (Ok(Input::stdin()), label.unwrap_or(b"(standard input)").to_vec())
            }
            Item::Operand(path) | Item::Found(path) => (walk::open(&path), path),
            Item::Failed(path, error) => (Err(error), path),
            Item::Notice(message) => return out.warn(message),
            Item::Loop(_) if args.no_messages => return,
            Item::Loop(path) => {
                return out.warn([&path[..], b": warning: recursive directory loop"].concat());
            }
        };
        match input {
            Ok(input) => self.file(&input, &name, is_found, out),
            Err(error) => self.fail(&name, &error, out),
        }
    }
}

impl Grep<'_> {
    fn fail(&mut self, name: &[u8], error: &io::Error, out: &mut Output) {
        self.has_failed = true;
        if !self.search.args.no_messages {
            out.warn(Error::io(as_path(name), error).message());
        }
    }

    fn file(&mut self, input: &Input, name: &[u8], is_found: bool, out: &mut Output) {
        let search @ Search { args, colors, settings, stdout, .. } = self.search;
        let report = args.report();
        if report == Report::Lines && settings.max_count > 1 && stdout.is(input) {
            return self.fail(name, &io::Error::other("input file is also the output"), out);
        }
        let shows_name = args.with_filename.unwrap_or(is_found || search.has_several_operands);
        let mut printer = Printer {
            search,
            regex: &self.regex,
            out,
            name: shows_name.then_some(name),
            width: if args.initial_tab { number_width(input, args) } else { 0 },
            has_withheld: false,
        };
        let mut summary = search::search(
            &self.regex,
            settings,
            search::Source::Descriptor(input.as_fd()),
            &mut self.buffer,
            &mut printer,
        );
        if let Some(error) = &summary.failure {
            self.has_failed = true;
            if !args.no_messages || error.raw_os_error().is_none() {
                printer.out.warn(Error::io(as_path(name), error).message());
            }
        }
        if input.is_stdin() && summary.selected == settings.max_count {
            // The next reader goes on after the last match, if the input can seek.
            let unread = (summary.bytes_read - summary.selected_to) as i64;
            let _ = rustix::fs::seek(input, SeekFrom::Current(-unread));
        }
        if settings.nul == Nul::Stop && summary.first_nul.is_some() {
            summary.selected = 0;
        }
        self.has_selected |= summary.selected > 0;
        match (report, summary.selected) {
            (Report::Count, count) => {
                printer.name(b":");
                printer.out.put(format!("{count}\n").as_bytes());
            }
            (Report::MatchingFiles, 1..) | (Report::OtherFiles, 0) => {
                printer.paint(&colors.name, name);
                printer.out.put(if args.null { b"\0" } else { b"\n" });
            }
            (Report::Nothing, 1..) => printer.out.end(),
            _ => {}
        }
        if printer.has_withheld && args.binary_files == BinaryFiles::Binary && !stdout.is_null() {
            out.warn([name, b": binary file matches"].concat());
        }
    }
}

/// The width of the largest line number or offset that `input` could have.
fn number_width(input: &Input, args: &Args) -> usize {
    let status = rustix::fs::fstat(input).ok();
    let file = status.filter(|status| FileType::from_raw_mode(status.st_mode).is_file());
    let largest =
        file.map_or(i64::MAX, |file| file.st_size.saturating_add(args.line_number.into()));
    largest.to_string().len()
}
