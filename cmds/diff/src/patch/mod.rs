//! `patch`: apply each diff of a patch to its file, and report how it went.

pub mod apply;
pub mod args;
mod choose;
mod files;
pub mod fuzz;
mod header;
mod hunk;
pub mod parse;
mod save;

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use agentbox_common::beneath;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::{cause, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, input};

use apply::Editor;
use args::{Args, ReadOnly, Verbosity};
use choose::Target;
use files::{Content, Files, is_link};
use header::{Header, Move, Presence};
use hunk::{Format, Hunk};
use parse::{Diff, Reader};

fn fatal(message: impl AsRef<[u8]>) -> Error {
    Error::new([b"**** ", message.as_ref()].concat())
}

/// Words the failure of `action` on a file.
fn cannot(action: &str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |error| fatal(format!("Can't {action} {} : {}", shell_word(path.as_ref()), cause(&error)))
}

pub fn run(call: &mut Call) -> Result<Exit> {
    let args = args::parse(call)?;
    if let Some(directory) = &args.directory {
        std::env::set_current_dir(directory).map_err(cannot("change to directory", directory))?;
    }
    let name = args.input.as_deref().unwrap_or("-".as_ref());
    let text = input::read(name).map_err(cannot("open patch file", name))?;
    let mut patcher = Patcher {
        call,
        args: &args,
        reader: Reader::new(&text),
        files: Files::new(&args),
        earlier: HashMap::new(),
        arrived: HashSet::new(),
        exit: Exit::SUCCESS,
    };
    let mut count = 0;
    while let Some(diff) = patcher.reader.next_diff(&args)? {
        patcher.introduce(&diff, count);
        patcher.patch(&diff)?;
        count += 1;
    }
    patcher.notice_unfinished_line();
    if let Some(output) = args.output.as_ref().filter(|_| count == 0) {
        let mut content = Content::default();
        if let Some(file) = args.file.as_ref().filter(|_| text.is_empty()) {
            patcher.remark(format!(
                "patching file {} (read from {})\n",
                shell_word(output),
                shell_word(file)
            ));
            content = patcher.files.read(file).map_err(cannot("open file", file))?;
        }
        patcher.emit(output, &content.bytes)?;
    }
    if count == 0 && !text.is_empty() {
        return Err(fatal("Only garbage was found in the patch input."));
    }
    patcher.detail(if count == 0 {
        "Hmm...  I can't seem to find a patch in there anywhere.\n"
    } else {
        "done\n"
    });
    Ok(patcher.exit)
}

struct Patcher<'a> {
    call: &'a mut Call,
    args: &'a Args,
    reader: Reader<'a>,
    files: Files<'a>,
    /// What files held before the current commit's git diffs, which is what its copies start from.
    earlier: HashMap<PathBuf, Content>,
    /// The files that those diffs have renamed or copied something to.
    arrived: HashSet<PathBuf>,
    exit: Exit,
}

/// How one diff is going.
#[derive(Default)]
struct Course {
    reversed: bool,
    skipped: bool,
    /// Whether anything fitted less than exactly.
    inexact: bool,
    hunks: usize,
    failures: usize,
    rejects: Vec<u8>,
}

impl Course {
    /// The side of the diff that the file should look like now.
    fn old_side(&self) -> usize {
        self.reversed.into()
    }
}

impl Patcher<'_> {
    /// Prints a message at any verbosity.
    fn say(&mut self, text: impl AsRef<[u8]>) {
        if self.args.output.as_deref() == Some(Path::new("-")) {
            write_stderr(text.as_ref());
        } else {
            // The failure is met again when the output is flushed, and must not stop a patch halfway.
            let _ = self.call.out.write_all(text.as_ref());
        }
    }

    fn remark(&mut self, text: impl AsRef<[u8]>) {
        if self.args.verbosity != Verbosity::Silent {
            self.say(text);
        }
    }

    fn detail(&mut self, text: impl AsRef<[u8]>) {
        if self.args.verbosity == Verbosity::Verbose {
            self.say(text);
        }
    }

    fn notice_unfinished_line(&mut self) {
        if self.reader.met_unfinished_line() {
            self.say("patch unexpectedly ends in middle of line\n");
        }
    }

    fn introduce(&mut self, diff: &Diff, count: usize) {
        let kind = match diff.format {
            Format::Unified => "unified",
            Format::Context => "new-style context",
            Format::Normal => "normal",
        };
        let subject = if count == 0 { "Looks" } else { "The next patch looks" };
        self.detail(format!("Hmm...  {subject} like a {kind} diff to me...\n"));
        if let indent @ 1.. = self.reader.indent {
            self.remark(format!("(Patch is indented {indent} space{}.)\n", plural(indent == 1)));
        }
        if self.reader.strips_cr {
            self.remark("(Stripping trailing CRs from patch; use --binary to disable.)\n");
        }
        if self.args.verbosity == Verbosity::Verbose {
            self.show_preamble(diff);
        }
    }

    fn patch(&mut self, diff: &Diff) -> Result<()> {
        let header = &diff.header;
        if header.starts_commit {
            self.earlier.clear();
            self.arrived.clear();
        }
        let mut course = Course { reversed: self.args.reverse, ..Course::default() };
        let target = self.choose(header, &mut course);
        let mut rejects_beside = None;
        match &target {
            None => self.report_missing_file(diff),
            Some(_) if course.skipped => {}
            Some(target) => match self.objection(header, target) {
                Some(objection) => self.say(objection),
                None if self.is_of_its_kind(header, target)
                    && self.passes_as_writable(&target.source) =>
                {
                    self.check_prerequisite(header, &target.source)?;
                    return self.patch_file(diff, target, course);
                }
                None => rejects_beside = Some(&*target.result),
            },
        }
        course.skipped = true;
        self.apply_hunks(diff, b"", &mut course)?;
        self.reject(diff, &course, rejects_beside)
    }

    /// Why the diff must not touch its files at all.
    fn objection(&self, header: &Header, target: &Target) -> Option<String> {
        let is_inside = |path: &Path| {
            matches!(beneath::resolve(Path::new("."), path.parent().unwrap_or(path)), Ok(Some(_)))
        };
        let outside = [&target.source, &target.result]
            .into_iter()
            .find(|path| self.args.file.is_none() && !is_inside(path));
        match outside {
            Some(path) => {
                Some(format!("Invalid file name {} -- skipping patch\n", shell_word(path)))
            }
            None if header.is_binary => Some(format!(
                "File {}: git binary diffs are not supported.\n",
                shell_word(&target.result)
            )),
            None => None,
        }
    }

    fn is_of_its_kind(&mut self, header: &Header, target: &Target) -> bool {
        let (kind, name) = match self.files.stat(&target.source).map(|(mode, _)| mode) {
            _ if names_link(header) => (libc::S_IFLNK, "symbolic link"),
            // git renames a link without saying that it is one.
            mode if is_link(mode)
                && header.moved.is_some()
                && !header.files.iter().any(|file| file.mode.is_some()) =>
            {
                return true;
            }
            _ => (libc::S_IFREG, "regular file"),
        };
        let fits =
            self.files.stat(&target.source).is_none_or(|(mode, _)| mode & libc::S_IFMT == kind);
        if !fits {
            self.say(format!(
                "File {} is not a {name} -- refusing to patch\n",
                shell_word(&target.source)
            ));
        }
        fits
    }

    fn patch_file(&mut self, diff: &Diff, target: &Target, mut course: Course) -> Result<()> {
        let (header, source) = (&diff.header, &target.source);
        let output = self.args.output.as_ref().unwrap_or(&target.result);
        let origin = match header.moved {
            _ if target.was_renamed => {
                let from = header.files[course.old_side()].name.as_deref().unwrap_or(source);
                format!(" (already renamed from {})", shell_word(from))
            }
            _ if source == output => String::new(),
            Some(Move::Rename) => format!(" (renamed from {})", shell_word(source)),
            Some(Move::Copy) => format!(" (copied from {})", shell_word(source)),
            None => format!(" (read from {})", shell_word(source)),
        };
        let verb = if self.args.dry_run { "checking" } else { "patching" };
        let kind = if names_link(header) { "symbolic link" } else { "file" };
        self.remark(format!("{verb} {kind} {}{origin}\n", shell_word(output)));
        self.detail("Using Plan A...\n");

        let _lock = self.files.lock(source).map_err(cannot("open file", source))?;
        let starts_from_earlier = header.moved == Some(Move::Copy)
            || (header.moved.is_some() && self.arrived.contains(source));
        let before = match self.earlier.get(source).filter(|_| starts_from_earlier) {
            Some(content) => content.clone(),
            None => self.files.read(source).map_err(cannot("open file", source))?,
        };
        let bytes = self.apply_hunks(diff, &before.bytes, &mut course)?;
        if self.args.output.is_some() {
            self.emit(output, if course.skipped { &[] } else { &bytes })?;
        } else if !course.skipped {
            let after = Content { bytes, ..before };
            self.save(header, target, after, &course).map_err(cannot("write file", output))?;
        }
        self.reject(diff, &course, Some(output))
    }

    /// Adds to the file of `-o`.
    fn emit(&mut self, output: &Path, bytes: &[u8]) -> Result<()> {
        if output == Path::new("-") {
            return Ok(self.call.out.write_all(bytes)?);
        }
        self.files.accumulate(output, bytes).map_err(cannot("create file", output))
    }

    /// Whether a file may be patched, as far as its permissions go.
    fn passes_as_writable(&mut self, path: &Path) -> bool {
        let is_writable = rustix::fs::access(path, rustix::fs::Access::WRITE_OK)
            != Err(rustix::io::Errno::ACCESS);
        if is_writable || self.args.output.is_some() || self.args.read_only == ReadOnly::Ignore {
            return true;
        }
        let passes = self.args.read_only == ReadOnly::Warn;
        let outcome = if passes { "trying to patch anyway" } else { "refusing to patch" };
        self.say(format!("File {} is read-only; {outcome}\n", shell_word(path)));
        passes
    }

    /// Fails unless the file has the word that a `Prereq:` line asks for.
    fn check_prerequisite(&mut self, header: &Header, path: &Path) -> Result<()> {
        let Some(word) = &header.prerequisite else { return Ok(()) };
        let text = self.files.read(path).map_err(cannot("open file", path))?.bytes;
        let problem =
            format!("file doesn't appear to be the {} version", String::from_utf8_lossy(word));
        if text.split(|&byte| crate::is_space(byte)).any(|found| found == word) {
            Ok(())
        } else if self.args.force {
            self.remark(format!("Warning: this {problem} -- patching anyway.\n"));
            Ok(())
        } else {
            Err(fatal(format!("This {problem} -- aborting.")))
        }
    }

    /// Applies the diff's hunks to `text`, and gathers those that do not fit.
    fn apply_hunks(&mut self, diff: &Diff, text: &[u8], course: &mut Course) -> Result<Vec<u8>> {
        let mut editor = Editor::new(text, self.args.loose);
        editor.condition = self.args.condition.as_deref();
        while let Some(mut hunk) = self.reader.next_hunk(diff.format)? {
            course.hunks += 1;
            if course.reversed {
                hunk.reverse();
            }
            let found = self.locate(&editor, &mut hunk, course);
            let (number, growth) = (course.hunks, editor.growth);
            let line = found.map_or(hunk.old.first, |(at, _)| at) + growth;
            if let Some((at, fuzz)) = found {
                editor.offset = at - hunk.old.first;
                let is_inexact = fuzz > 0 || editor.offset != 0;
                course.inexact |= is_inexact;
                let creates = diff.header.files[course.old_side()].presence == Presence::Absent;
                if !(creates && at == 1 && !text.is_empty()) {
                    if editor.apply(&hunk, at) {
                        let report = success(number, line, fuzz, editor.offset);
                        if is_inexact {
                            self.remark(report)
                        } else {
                            self.detail(report)
                        }
                        continue;
                    }
                    self.say("misordered hunks! output would be garbled\n");
                }
            }
            course.failures += 1;
            if diff.format == Format::Unified {
                hunk.mark_changes();
            }
            hunk.print(
                &mut course.rejects,
                match (self.args.reject_format, diff.format) {
                    (Some(Format::Context) | None, Format::Normal) => Format::Normal,
                    (given, own) => given.unwrap_or(own),
                },
                growth,
            )?;
            if course.skipped {
                self.detail(format!("Hunk #{number} ignored at {line}.\n"));
            } else {
                let why = if editor.has_other_line_endings(&hunk) {
                    " (different line endings)"
                } else {
                    ""
                };
                self.remark(format!("Hunk #{number} FAILED at {line}{why}.\n"));
            }
        }
        self.notice_unfinished_line();
        Ok(editor.finish())
    }

    /// Where a hunk fits with the least fuzz. A first hunk that fits only in reverse raises a doubt.
    fn locate(
        &mut self,
        editor: &Editor,
        hunk: &mut Hunk,
        course: &mut Course,
    ) -> Option<(isize, isize)> {
        if course.skipped {
            return None;
        }
        let (leading, trailing) = hunk.context();
        for fuzz in 0..=leading.max(trailing).min(self.args.fuzz.unwrap_or(2) as isize) {
            if let Some(at) = editor.locate(hunk, fuzz) {
                return Some((at, fuzz));
            }
            course.inexact = true;
            if course.hunks == 1 && !self.args.force && course.reversed == self.args.reverse {
                hunk.reverse();
                if let Some(at) = editor.locate(hunk, fuzz) {
                    let kind = if course.reversed {
                        "Unreversed"
                    } else {
                        "Reversed (or previously applied)"
                    };
                    self.settle(&format!("{kind} patch detected!"), course);
                    if course.skipped {
                        hunk.reverse();
                        return None;
                    }
                    return Some((at, fuzz));
                }
                hunk.reverse();
            }
        }
        None
    }
}

fn names_link(header: &Header) -> bool {
    header.files.iter().any(|file| is_link(file.mode))
}

fn plural(is_one: bool) -> &'static str {
    if is_one { "" } else { "s" }
}

fn success(number: usize, line: isize, fuzz: isize, offset: isize) -> String {
    let mut text = format!("Hunk #{number} succeeded at {line}");
    if fuzz > 0 {
        text += &format!(" with fuzz {fuzz}");
    }
    if offset != 0 {
        text += &format!(" (offset {offset} line{})", plural(offset == 1));
    }
    text + ".\n"
}
