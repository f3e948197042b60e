//! The cycle: read a line, run the commands, print what is left.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::start::Subprocess;
use agentbox_tool::{Call, Error, Result};

use super::edit::Editor;
use super::output::{Output, Written};
use super::select::Progress;
use super::stream::Stream;
use super::{Space, phrase};
use crate::args::Args;
use crate::script::{Action, Part, Script, Substitution, When};

/// What is written when the cycle ends.
enum Appended<'a> {
    Text(&'a [u8]),
    Line(Vec<u8>),
    File(&'a OsStr),
}

/// Where the script goes after a command.
enum Step {
    Next,
    Jump(usize),
    /// The cycle is over, and nothing more is printed.
    End,
    Quit(u8),
}

pub struct Machine<'a> {
    args: &'a Args,
    pub script: &'a Script,
    pub stream: Stream<'a>,
    pub out: Output<'a>,
    pub pattern: Space,
    hold: Space,
    pub progress: Vec<Progress>,
    pub last_regex: Option<usize>,
    has_replaced: bool,
    is_quiet: bool,
    appended: Vec<Appended<'a>>,
    written: Vec<Written<'a>>,
    /// The files of `R`. One that cannot be opened counts as empty.
    read: Vec<Option<LineReader<Input>>>,
    editor: Editor,
}

fn open(name: &OsStr) -> Option<Input> {
    if name == "/dev/stdin" { Some(Input::stdin()) } else { File::open(name).ok().map(Input::from) }
}

impl<'a> Machine<'a> {
    pub fn new(call: &'a mut Call, args: &'a Args, script: &'a Script) -> Result<Self> {
        Ok(Self {
            args,
            script,
            stream: Stream::new(args, Vec::new()),
            out: Output {
                call,
                edited: None,
                owes_terminator: false,
                terminator: args.terminator(),
            },
            pattern: Space::default(),
            hold: Space { text: Vec::new(), is_terminated: true },
            progress: Vec::new(),
            last_regex: None,
            has_replaced: false,
            is_quiet: args.quiet || script.is_quiet,
            appended: Vec::new(),
            written: script
                .written
                .iter()
                .map(|name| Written::create(name))
                .collect::<Result<_>>()?,
            read: Vec::new(),
            editor: Editor::new(args.utf8),
        })
    }

    /// Runs the script over a stream from a fresh start. Returns the status of a `q` or `Q`.
    pub fn run(&mut self, stream: Stream<'a>) -> Result<Option<u8>> {
        let script = self.script;
        self.stream = stream;
        self.hold.text.clear();
        self.progress = script.commands.iter().map(|it| Progress::at_start(it.selection)).collect();
        let lines = |name: &_| open(name).map(|input| LineReader::new(input, self.out.terminator));
        self.read = script.read.iter().map(|name| lines(name.as_os_str())).collect();
        let last_active = script.last_active_line().filter(|_| self.is_quiet);
        while !self.stream.is_at_end(self.out.call)? {
            if Some(self.stream.line_number) == last_active && self.stream.may_be_dropped() {
                break;
            }
            self.pattern.text.clear();
            self.read_line()?;
            if let Some(status) = self.cycle()? {
                return Ok(Some(status));
            }
            self.write_appended()?;
        }
        Ok(None)
    }

    #[inline]
    fn read_line(&mut self) -> Result<()> {
        self.has_replaced = false;
        self.stream.append_line(&mut self.pattern)
    }

    #[inline]
    fn cycle(&mut self) -> Result<Option<u8>> {
        let mut index = 0;
        while let Some(command) = self.script.commands.get(index) {
            if self.selects(&command.selection, index)? == command.is_negated {
                index = if let Action::Block(after) = command.action { after } else { index + 1 };
                continue;
            }
            index = match self.act(&command.action, index)? {
                Step::Next => index + 1,
                Step::Jump(target) => target,
                Step::End => return Ok(None),
                Step::Quit(status) => return Ok(Some(status)),
            };
        }
        self.print_unless_quiet().map(|()| None)
    }

    #[inline]
    fn act(&mut self, action: &'a Action, index: usize) -> Result<Step> {
        let terminator = self.out.terminator;
        match action {
            Action::Block(_) => {}
            Action::Branch(when, target) => {
                let is_taken = match when {
                    When::Always => true,
                    When::Replaced => std::mem::take(&mut self.has_replaced),
                    When::NotReplaced => !std::mem::take(&mut self.has_replaced),
                };
                return Ok(if is_taken { Step::Jump(*target) } else { Step::Next });
            }
            Action::Append(text) => self.appended.push(Appended::Text(text)),
            Action::AppendFile(name) => self.appended.push(Appended::File(name)),
            Action::AppendLine(file) => self.append_line(*file)?,
            Action::Insert(text) => self.insert(text)?,
            Action::InsertFile(name) => self.copy_file(name)?,
            Action::Change(_) if matches!(self.progress[index], Progress::Within(_)) => {
                return Ok(Step::End);
            }
            Action::Change(text) => return self.insert(text).map(|()| Step::End),
            Action::Delete => return Ok(Step::End),
            Action::DeleteFirst => {
                let Some(end) = memchr::memchr(terminator, &self.pattern.text) else {
                    return Ok(Step::End);
                };
                self.pattern.text.drain(..=end);
                return Ok(Step::Jump(0));
            }
            Action::Execute(script) if script.is_empty() => self.execute_pattern()?,
            Action::Execute(script) => execute(script, &mut self.out, None)?,
            Action::FileName => self.out.line(self.stream.name.as_bytes(), true)?,
            Action::LineNumber => {
                self.out.line(self.stream.line_number.to_string().as_bytes(), true)?
            }
            Action::Get => self.pattern.copy(&self.hold),
            Action::Hold => self.hold.copy(&self.pattern),
            Action::GetAppend => self.pattern.append(&self.hold, terminator),
            Action::HoldAppend => self.hold.append(&self.pattern, terminator),
            Action::Exchange => std::mem::swap(&mut self.pattern, &mut self.hold),
            Action::Clear => self.pattern.text.clear(),
            Action::List(width) => {
                let width = width.or(self.args.line_length).unwrap_or(70);
                self.out.text(self.editor.list(&self.pattern.text, width, terminator))?;
            }
            Action::Next => return self.next(),
            Action::NextAppend => return self.next_append(),
            Action::Print(part) => self.print(*part)?,
            Action::Write(part, file) => self.write(*part, *file)?,
            Action::Quit(status) => {
                self.print_unless_quiet()?;
                self.out.text(b"")?;
                return self.write_appended().map(|()| Step::Quit(*status));
            }
            Action::QuitSilently(status) => return Ok(Step::Quit(*status)),
            Action::Substitute(command) => self.substitute(command)?,
            Action::Translate(table) => self.editor.translate(table, &mut self.pattern.text),
        }
        Ok(Step::Next)
    }

    fn next(&mut self) -> Result<Step> {
        self.print_unless_quiet()?;
        if self.stream.is_at_end(self.out.call)? {
            return Ok(Step::End);
        }
        self.write_appended()?;
        self.pattern.text.clear();
        self.read_line().map(|()| Step::Next)
    }

    fn next_append(&mut self) -> Result<Step> {
        if self.stream.is_at_end(self.out.call)? {
            if !self.args.posixly_correct {
                self.print_unless_quiet()?;
            }
            return Ok(Step::End);
        }
        self.write_appended()?;
        self.pattern.text.push(self.out.terminator);
        self.read_line().map(|()| Step::Next)
    }

    #[inline]
    fn print_unless_quiet(&mut self) -> Result<()> {
        if self.is_quiet { Ok(()) } else { self.print(Part::Whole) }
    }

    #[inline]
    fn print(&mut self, part: Part) -> Result<()> {
        let (text, is_terminated) = self.pattern.part(part, self.out.terminator);
        self.out.line(text, is_terminated)?;
        if self.args.unbuffered {
            self.out.flush()?;
        }
        Ok(())
    }

    fn write(&mut self, part: Part, file: usize) -> Result<()> {
        let (text, is_terminated) = self.pattern.part(part, self.out.terminator);
        self.written[file].line(text, is_terminated, &mut self.out)
    }

    fn insert(&mut self, text: &[u8]) -> Result<()> {
        text.split_last().map_or(Ok(()), |(_newline, text)| self.out.line(text, true))
    }

    #[inline]
    fn substitute(&mut self, command: &Substitution) -> Result<()> {
        let regex = self.regex(command.pattern)?;
        if !self.editor.substitute(command, regex, &mut self.pattern.text)? {
            return Ok(());
        }
        self.has_replaced = true;
        if command.prints_command {
            self.print(Part::Whole)?;
        }
        if command.executes {
            self.execute_pattern()?;
        }
        if command.prints {
            self.print(Part::Whole)?;
        }
        command.writes.map_or(Ok(()), |file| self.write(Part::Whole, file))
    }

    fn execute_pattern(&mut self) -> Result<()> {
        let script = std::mem::take(&mut self.pattern.text);
        execute(&script, &mut self.out, Some(&mut self.pattern.text))?;
        self.pattern.text.pop_if(|byte| *byte == self.out.terminator);
        Ok(())
    }

    fn append_line(&mut self, file: usize) -> Result<()> {
        let Some(lines) = &mut self.read[file] else { return Ok(()) };
        let line =
            lines.next_line().map_err(|error| read_error(&self.script.read[file], &error))?;
        self.appended.extend(line.map(|line| Appended::Line(line.to_vec())));
        Ok(())
    }

    fn copy_file(&mut self, name: &OsStr) -> Result<()> {
        let copied = open(name).map_or(Ok(0), |mut input| io::copy(&mut input, &mut self.out));
        copied.map(drop).map_err(|error| read_error(name, &error))
    }

    #[inline]
    fn write_appended(&mut self) -> Result<()> {
        if self.appended.is_empty() {
            return Ok(());
        }
        self.out.text(b"")?;
        std::mem::take(&mut self.appended).into_iter().try_for_each(|appended| match appended {
            Appended::Text(text) => self.out.text(text),
            Appended::Line(line) => self.out.text(&line),
            Appended::File(name) => self.copy_file(name),
        })
    }
}

/// A failure to write what was read is passed on as it is.
fn read_error(name: &OsStr, error: &io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::io(phrase("read error on ", name), error),
        None => Error::new(error.to_string()),
    }
}

/// Runs a shell script. What it prints goes to `captured`, or else to the output.
fn execute(script: &[u8], out: &mut Output, captured: Option<&mut Vec<u8>>) -> Result<()> {
    out.flush()?;
    let (mut reader, writer) = io::pipe()?;
    let child =
        Subprocess::script(script).stdout(writer).spawn().map_err(|error| error.about("sh"))?;
    match captured {
        Some(captured) => io::copy(&mut reader, captured)?,
        None => {
            out.text(b"")?;
            io::copy(&mut reader, out)?
        }
    };
    child.wait()?;
    Ok(())
}
