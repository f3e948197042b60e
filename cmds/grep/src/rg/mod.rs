//! `rg`: search a tree as ripgrep does, but in the same order on each run.

mod args;
mod colors;
mod compressed;
mod json;
mod pattern;
mod print;
mod select;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Instant;

use agentbox_regex::Regex;
use agentbox_tool::input::Input;
use agentbox_tool::{Call, Cap, Exit, Group, Result, Tool};
use rustix::fs::FileType;

use self::args::{Args, Report, SortKey};
use self::json::Stats;
use self::print::{Layout, Printer};
use self::select::Rules;
use crate::pool::{self, Output, Worker};
use crate::search::{self, Nul, Settings, Source};
use crate::stdout::Stdout;
use crate::walk::{self, Item, Walk};

pub const RG: Tool = Tool::new("rg", run)
    .synopsis("Search a tree for a pattern, skipping ignored files")
    .usage("rg [OPTION]... PATTERN [PATH]...")
    .group(Group::Textutils)
    .caps(&[Cap::ReadOnly, Cap::Json])
    .fails_with(2);

/// What all threads share.
struct Search {
    args: Args,
    layout: Layout,
    settings: Settings,
    stdout: Stdout,
    has_several_operands: bool,
}

fn run(call: &mut Call) -> Result<Exit> {
    let started = Instant::now();
    let (args, mut paths) = args::parse(call)?;
    if args.lists_types {
        return list_types(call, &args);
    }
    if args.max_count == Some(0) {
        return Ok(Exit::FAILURE);
    }
    let regex = pattern::compile(&args)?;
    if paths.is_empty() && !args.lists_files && !args.has_read_stdin && stdin_has_data() {
        paths.push("-".into());
    }
    let layout = Layout::new(&args, paths == ["-"]);
    let settings = settings(&args, &layout, &regex);
    let (has_no_operand, has_several_operands) = (paths.is_empty(), paths.len() > 1);
    let search = Search { args, layout, settings, stdout: Stdout::inspect(), has_several_operands };
    let Search { args, layout, .. } = &search;
    let walking = walk::Settings {
        max_depth: args.max_depth.or(Some(usize::MAX)),
        follows_links: args.follow,
        stays_on_device: args.one_file_system,
    };
    let items = in_order(Walk::new(paths, walking, Rules::new(args)?), args);
    let separator =
        if layout.has_heading { args.line_end().to_vec() } else { context_separator(args) };
    let threads = if args.lists_files { Some(1) } else { args.threads };
    let rg = Rg { search: &search, regex, buffer: Vec::new(), tally: Tally::default() };
    let mut total = Tally::default();
    for Rg { tally, .. } in pool::run(call, items, rg, &separator, threads)? {
        total.stats.add(&tally.stats);
        total.has_succeeded |= tally.has_succeeded;
        total.has_failed |= tally.has_failed;
    }
    if !args.lists_files {
        if has_no_operand && total.stats.searches == 0 {
            total.has_failed = true;
            call.warn(
                "No files were searched: a glob, a type or an ignore file left out all there are",
            );
        }
        if args.report == Report::Json {
            call.out.write_all(json::summary(&total.stats, started.elapsed()).as_bytes())?;
        } else if args.stats {
            call.out.write_all(total.stats.text(started.elapsed()).as_bytes())?;
        }
    }
    let has_failed = total.has_failed && !(args.quiet && total.has_succeeded);
    Ok(Exit::new(if has_failed { 2 } else { u8::from(!total.has_succeeded) }))
}

fn list_types(call: &mut Call, args: &Args) -> Result<Exit> {
    for kind in select::types(args)?.definitions() {
        writeln!(call.out, "{}: {}", kind.name(), kind.globs().join(", "))?;
    }
    Ok(Exit::SUCCESS)
}

/// Whether standard input was redirected from something other than a device.
fn stdin_has_data() -> bool {
    let kind =
        rustix::fs::fstat(Input::stdin()).map(|status| FileType::from_raw_mode(status.st_mode));
    matches!(kind, Ok(FileType::RegularFile | FileType::Fifo | FileType::Socket))
}

fn settings(args: &Args, layout: &Layout, regex: &Regex) -> Settings {
    let prints_lines = matches!(args.report, Report::Lines | Report::Json);
    let context = |side: Option<u64>| side.or(args.context).filter(|_| prints_lines).unwrap_or(0);
    Settings {
        invert: args.invert,
        before: context(args.before),
        after: context(args.after),
        passthru: args.passthru && prints_lines,
        stops_at_gap: args.stop_on_nonmatch,
        max_count: args.max_count.unwrap_or(u64::MAX),
        terminator: args.terminator(),
        numbers_lines: layout.has_numbers && prints_lines,
        multiline: args.multiline && regex.may_span_lines(),
        nul: if args.text || args.null_data { Nul::Text } else { Nul::Split },
        encoding: args.encoding,
        chunk: 64 * 1024,
    }
}

fn context_separator(args: &Args) -> Vec<u8> {
    if args.no_context_separator {
        return Vec::new();
    }
    [args.context_separator.as_deref().unwrap_or(b"--"), args.line_end()].concat()
}

fn in_order<'a>(walk: Walk<Rules<'a>>, args: &Args) -> Box<dyn Iterator<Item = Item> + 'a> {
    let Some(key) = args.sort else { return Box::new(walk) };
    let mut items: Vec<_> = walk.collect();
    items.sort_by_cached_key(|item| {
        let (Item::Operand(path) | Item::Found(path)) = item else { return None };
        let status = || walk::status(path);
        match key {
            SortKey::Path => None,
            SortKey::Modified => status().and_then(|status| status.modified()).ok(),
            SortKey::Accessed => status().and_then(|status| status.accessed()).ok(),
            SortKey::Created => status().and_then(|status| status.created()).ok(),
        }
    });
    if args.reverse {
        items.reverse();
    }
    Box::new(items.into_iter())
}

#[derive(Clone, Default)]
struct Tally {
    stats: Stats,
    has_succeeded: bool,
    has_failed: bool,
}

impl Tally {
    fn fail(&mut self, path: &[u8], error: &io::Error, args: &Args, out: &mut Output) {
        self.has_failed = true;
        if !args.no_messages {
            out.warn([path, format!(": {error}").as_bytes()].concat());
        }
    }
}

#[derive(Clone)]
struct Rg<'a> {
    search: &'a Search,
    regex: Regex,
    buffer: Vec<u8>,
    tally: Tally,
}

impl Worker for Rg<'_> {
    fn visit(&mut self, item: Item, out: &mut Output) {
        let search @ Search { args, .. } = self.search;
        let (path, is_found) = match &item {
            Item::Stdin => (&b"<stdin>"[..], false),
            Item::Operand(path) => (&path[..], false),
            Item::Found(path) => (&path[..], true),
            Item::Failed(path, error) => return self.tally.fail(path, error, args, out),
            Item::Loop(path) => {
                return self.tally.fail(
                    path,
                    &io::Error::other("file system loop found"),
                    args,
                    out,
                );
            }
            Item::Notice(_) if args.no_messages => return,
            Item::Notice(message) => return out.warn(message.as_bytes()),
        };
        let is_stdin = matches!(item, Item::Stdin);
        let shows_path = is_found || search.has_several_operands || args.vimgrep;
        let mut printer = Printer {
            search,
            regex: &self.regex,
            out,
            path,
            shows_path: args.with_filename.unwrap_or(shows_path),
            stats: Stats::default(),
        };
        if args.lists_files {
            self.tally.has_succeeded = true;
            return if args.quiet { out.end() } else { printer.path(b"\n") };
        }
        let input = match if is_stdin { Ok(Input::stdin()) } else { walk::open(path) } {
            Ok(input) if search.stdout.is(&input) => return,
            Ok(input) => input,
            Err(error) => return self.tally.fail(path, &error, args, out),
        };
        let decompressed = || compressed::reader(path, input.as_fd());
        let source = match args.search_zip.then(decompressed).flatten() {
            Some(Ok(reader)) => Source::Decompressed(reader),
            Some(Err(error)) => return self.tally.fail(path, &error, args, out),
            None => Source::Descriptor(input.as_fd()),
        };
        let skips_binary = search.settings.nul == Nul::Split && is_found && !args.binary;
        let nul = if skips_binary { Nul::Stop } else { search.settings.nul };
        let settings = Settings { nul, ..search.settings };
        let keeps_stats = args.stats || args.report == Report::Json;
        let started = keeps_stats.then(Instant::now);
        let summary =
            search::search(&self.regex, &settings, source, &mut self.buffer, &mut printer);
        printer.stats = Stats {
            elapsed: started.map(|started| started.elapsed()).unwrap_or_default(),
            searches: 1,
            searches_with_match: (summary.selected > 0).into(),
            bytes_searched: summary.bytes_read,
            ..printer.stats
        };
        let is_success = printer.finish(&summary, skips_binary);
        self.tally.stats.add(&printer.stats);
        self.tally.has_succeeded |= is_success;
        if let Some(error) = &summary.failure {
            self.tally.fail(path, error, args, out);
        }
        if is_success && args.quiet && !keeps_stats {
            out.end();
        }
    }
}
