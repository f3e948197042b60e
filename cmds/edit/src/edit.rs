//! `edit`: replace exact text in one file.

use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use agentbox_common::rewrite::{Locked, unified_diff};
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser, scan};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use bstr::ByteSlice;
use memchr::memchr_iter;

use crate::nearest::{self, push_clipped};
use crate::{USAGE, substitute};

pub const EDIT: Tool = Tool::new("edit", run)
    .synopsis("Replace exact text in a file and show the diff")
    .usage("edit FILE --old TEXT --new TEXT [--all] [--dry-run]")
    .group(Group::CodeIntel)
    .caps(&[Cap::Destructive, Cap::DryRun])
    .effects(|_, args| Some(Effects::READS.destroys_if(!scan(OPTIONS, args)?.has("--dry-run"))));

const MOST_DIFF_LINES: usize = 200;
const MOST_LINE_NUMBERS: usize = 20;

#[derive(Default)]
struct Args {
    old: Vec<Vec<u8>>,
    new: Vec<Vec<u8>>,
    all: bool,
    dry_run: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--old", "TEXT", "the text to replace, taken literally", |args, text| {
        args.old.push(text.into_vec());
        Ok(())
    }),
    Opt::value("--new", "TEXT", "the text to put in its place", |args, text| {
        args.new.push(text.into_vec());
        Ok(())
    }),
    Opt::flag("--all", "replace every match; without it there must be one", |args| args.all = true),
    Opt::flag("--dry-run", "print the whole diff and change nothing", |args| args.dry_run = true),
];

const NOTES: &str = "LF in --old matches CRLF in the file, and new lines get the file's endings.";

fn run(call: &mut Call) -> Result<Exit> {
    let (args, files) = Parser::new(OPTIONS).usage_exit(USAGE).notes(NOTES).parse(call)?;
    let ([file], [old], [new]) = (&files[..], &args.old[..], &args.new[..]) else {
        return Err(Error::usage("give one FILE, one --old and one --new").with_exit(USAGE));
    };
    let path = Path::new(file);
    let about = |message: &[u8]| [file.as_encoded_bytes(), b": ", message].concat();
    let locked = Locked::open(path).map_err(|error| Error::io(path, &error))?;
    let before = locked.content();
    let matches = choose(before, old, args.all).map_err(|reason| Error::new(about(&reason)))?;
    let after = substitute::replace(before, &matches, new);
    if after == before {
        return Err(Error::new(about(b"--new is the same as --old, so nothing would change")));
    }
    let diff = unified_diff((path, before), (path, &after));
    if args.dry_run {
        drop(locked);
        call.out.write_all(&diff)?;
        return Ok(Exit::SUCCESS);
    }
    let written = locked.stage(&after).and_then(|staged| staged.commit());
    written.map_err(|error| Error::io(path, &error))?;
    if let Some(warning) = locked.link_warning() {
        call.warn(about(warning.as_bytes()));
    }
    call.out.write_all(&shortened(&diff, matches.len()))?;
    Ok(Exit::SUCCESS)
}

/// The places to change, or the reason to refuse.
fn choose(text: &[u8], old: &[u8], all: bool) -> Result<Vec<Range<usize>>, Vec<u8>> {
    if let Some(encoding) = nearest::wide_encoding(text) {
        return Err(format!("the file is {encoding}; convert it to UTF-8 first").into());
    }
    if old.is_empty() && !text.is_empty() {
        return Err("--old is empty; to insert, give nearby text in both --old and --new".into());
    }
    let found = substitute::find(text, old);
    if found.matches.is_empty() {
        return Err([b"no match for --old", &nearest::explain(text, old)[..]].concat());
    }
    let starts = found.matches.iter().map(|found| found.start).chain(found.overlapping);
    let count = starts.clone().count();
    if all || count == 1 {
        return Ok(found.matches);
    }
    let (mut line, mut counted) = (1, 0);
    let mut lines = Vec::new();
    for start in starts.take(MOST_LINE_NUMBERS) {
        line += memchr_iter(b'\n', &text[counted..start]).count();
        counted = start;
        lines.push(line.to_string());
    }
    if count > MOST_LINE_NUMBERS {
        lines.push("...".into());
    }
    let lines = lines.join(", ");
    Err(format!("{count} matches, at lines {lines}; add nearby text to --old, or use --all").into())
}

fn shortened(diff: &[u8], replacements: usize) -> Vec<u8> {
    let mut out = Vec::new();
    let mut lines = diff.lines_with_terminator();
    for line in lines.by_ref().take(MOST_DIFF_LINES) {
        push_clipped(&mut out, &line[..line.len() - 1]);
    }
    if let left @ 1.. = lines.count() {
        out.extend(
            format!("[{left} more lines of diff; matches replaced: {replacements}]\n").bytes(),
        );
    }
    out
}
