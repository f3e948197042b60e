//! `patch`: apply each diff of a patch to its file, and report how it went.

pub mod apply;
pub mod args;
mod choose;
mod files;
mod header;
mod hunk;
pub mod parse;

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::output::write_stderr;
use agentbox_tool::text::{cause, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, beneath, input};

use apply::Editor;
use args::{Args, Verbosity};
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
    if count == 0 && !text.is_empty() {
        return Err(fatal("Only garbage was found in the patch input."));
    }
    patcher.detail("done\n");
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
                None if self.is_of_its_kind(header, target) => {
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
        if output == Path::new("-") {
            self.call.out.write_all(&bytes)?;
        } else if self.args.output.is_some() {
            self.files.accumulate(output, &bytes).map_err(cannot("create file", output))?;
        } else if !course.skipped {
            let after = Content { bytes, ..before };
            self.save(header, target, after, &course).map_err(cannot("write file", output))?;
        }
        self.reject(diff, &course, Some(output))
    }

    /// Applies the diff's hunks to `text`, and gathers those that do not fit.
    fn apply_hunks(&mut self, diff: &Diff, text: &[u8], course: &mut Course) -> Result<Vec<u8>> {
        let mut editor = Editor::new(text, self.args.loose);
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
            hunk.print(
                &mut course.rejects,
                self.args.reject_format.unwrap_or(diff.format),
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

    /// Writes, renames or removes the patched file.
    fn save(
        &mut self,
        header: &Header,
        target: &Target,
        mut content: Content,
        course: &Course,
    ) -> io::Result<()> {
        let Target { source, result, .. } = target;
        let [old, new] = [course.old_side(), 1 - course.old_side()].map(|side| &header.files[side]);
        let deletes = new.presence == Presence::Absent;
        let is_left_over = deletes && !content.bytes.is_empty();
        if is_left_over {
            self.remark(format!(
                "Not deleting file {} as content differs from patch\n",
                shell_word(result)
            ));
            self.exit = Exit::FAILURE;
        }
        let is_inexact = course.inexact || course.failures > 0 || is_left_over;
        let backs_up = self.args.backup || (is_inexact && !self.args.no_backup_if_mismatch);
        if backs_up {
            self.files.back_up(result)?;
        }
        if header.is_git
            && !self.earlier.contains_key(result)
            && self.files.stat(result).is_some_and(|(mode, _)| mode & libc::S_IFMT == libc::S_IFREG)
        {
            self.earlier.insert(result.clone(), self.files.read(result)?);
        }
        if content.bytes.is_empty() && (deletes || self.args.remove_empty) {
            self.detail(format!("Removing file {}\n", shell_word(result)));
            return self.files.remove(result);
        }
        let changes_mode = new.mode.is_some() && new.mode != old.mode;
        if changes_mode {
            content.mode = new.mode.map(|mode| mode & (libc::S_IFMT | 0o777));
        }
        if course.failures < course.hunks || course.hunks == 0 || changes_mode || source != result {
            self.files.write(result, content)?;
        }
        if source != result {
            self.arrived.insert(result.clone());
            if header.moved == Some(Move::Rename) && !self.arrived.contains(source) {
                if backs_up {
                    self.files.back_up(source)?;
                }
                self.earlier.insert(source.clone(), self.files.read(source)?);
                self.files.remove(source)?;
            }
        }
        Ok(())
    }

    /// Counts the hunks that were not applied, and saves them if they belong to a file.
    fn reject(&mut self, diff: &Diff, course: &Course, beside: Option<&Path>) -> Result<()> {
        let Course { hunks, failures, .. } = *course;
        if course.skipped || failures > 0 {
            self.exit = Exit::FAILURE;
        }
        if failures == 0 {
            return Ok(());
        }
        let fate = if course.skipped { "ignored" } else { "FAILED" };
        self.say(format!("{failures} out of {hunks} hunk{} {fate}", plural(hunks == 1)));
        let path = beside.map(|path| {
            self.args.reject_file.clone().unwrap_or_else(|| files::suffixed(path, ".rej"))
        });
        let Some(path) = path.filter(|path| !self.args.dry_run && path != Path::new("-")) else {
            self.say("\n");
            return Ok(());
        };
        self.say(format!(" -- saving rejects to file {}\n", shell_word(&path)));
        let is_unified = self.args.reject_format.unwrap_or(diff.format) == Format::Unified;
        let mut text = Vec::new();
        if let Some(index) = &diff.header.index {
            text.extend([b"Index: ", index.as_os_str().as_bytes(), b"\n"].concat());
        }
        for (side, mark) in
            (if is_unified { [b"--- ", b"+++ "] } else { [b"*** ", b"--- "] }).iter().enumerate()
        {
            let file = &diff.header.files[side ^ course.old_side()];
            let named =
                file.name.as_ref().map(|name| [name.as_os_str().as_bytes(), &file.time].concat());
            text.extend([&mark[..], named.as_deref().unwrap_or(b"/dev/null"), b"\n"].concat());
        }
        text.extend(&course.rejects);
        self.files.accumulate(&path, &text).map_err(cannot("create file", &path))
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
