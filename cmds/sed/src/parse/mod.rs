//! From the text of a script to its commands. Nothing is opened or changed here.

mod escapes;
mod operands;
mod reader;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::{Error, Result};

use self::reader::Reader;
use crate::BAD_IO;
use crate::args::Args;
use crate::script::{Action, Address, Command, End, Part, Script, Selection, When};

/// The version of GNU sed whose language this is, for the `v` command.
const VERSION: [u64; 2] = [4, 9];

struct Parser<'a> {
    args: &'a Args,
    reader: Reader<'a>,
    script: Script,
    /// Each `{` that is still open, and where it is.
    blocks: Vec<(usize, Reader<'a>)>,
    labels: HashMap<&'a [u8], usize>,
    branches: Vec<(usize, &'a [u8])>,
    /// The start of the last command's text, if it goes on in the next part of the script.
    unfinished: Option<Vec<u8>>,
}

pub fn parse(args: &Args) -> Result<Script> {
    let mut expressions = 0;
    let mut readers = args.sources.iter().map(|source| {
        expressions += usize::from(source.file.is_none());
        Reader::new(source, expressions)
    });
    let Some(reader) = readers.next() else { return Ok(Script::default()) };
    let is_quiet = reader.rest().starts_with(b"#n");
    let mut parser = Parser {
        args,
        reader,
        script: Script { is_quiet, ..Script::default() },
        blocks: Vec::new(),
        labels: HashMap::new(),
        branches: Vec::new(),
        unfinished: None,
    };
    parser.commands()?;
    for reader in readers {
        parser.reader = reader;
        parser.commands()?;
    }
    parser.finish()
}

fn index_of(names: &mut Vec<OsString>, name: OsString) -> usize {
    names.iter().position(|known| *known == name).unwrap_or_else(|| {
        names.push(name);
        names.len() - 1
    })
}

impl Parser<'_> {
    fn finish(mut self) -> Result<Script> {
        if let Some((_, place)) = self.blocks.last() {
            return Err(place.late_error("unmatched `{'"));
        }
        let end = self.script.commands.len();
        for (index, label) in self.branches {
            let found = if label.is_empty() { Some(&end) } else { self.labels.get(label) };
            let missing = || Error::new([b"can't find label for jump to `", label, b"'"].concat());
            if let Action::Branch(_, target) = &mut self.script.commands[index].action {
                *target = *found.ok_or_else(|| missing().with_exit(BAD_IO))?;
            }
        }
        Ok(self.script)
    }

    fn commands(&mut self) -> Result<()> {
        if let Some(start) = self.unfinished.take() {
            let whole = self.rest_of_text(start)?;
            if let Some(Command { action, .. }) = self.script.commands.last_mut()
                && let Action::Append(text)
                | Action::Insert(text)
                | Action::Change(text)
                | Action::Execute(text) = action
            {
                *text = whole;
            }
        }
        loop {
            self.reader.take_while(|byte| matches!(byte, b';' | b' ' | b'\t'..=b'\r'));
            if self.reader.peek().is_none() {
                return Ok(());
            }
            self.command()?;
        }
    }

    fn command(&mut self) -> Result<()> {
        let mut selection = self.selection()?;
        let next = self.reader.peek_word();
        let starts_at_zero = match selection {
            Selection::Range(_, End::At(Address::Match(_))) if !self.args.posix => false,
            Selection::One(Address::Line(0)) if next == Some(b'r') && !self.args.posix => false,
            Selection::One(Address::Line(0)) | Selection::Range(Address::Line(0), _) => true,
            _ => false,
        };
        if starts_at_zero {
            self.reader.next();
            return Err(self.reader.error("invalid usage of line address 0"));
        }
        let is_negated = self.reader.eat(b'!');
        if self.reader.eat(b'!') {
            return Err(self.reader.error("multiple `!'s"));
        }
        let letter = self.reader.next().ok_or_else(|| self.reader.error("missing command"))?;
        self.check_addresses(letter, selection)?;
        let action = match (self.action(letter)?, selection) {
            (None, _) => return Ok(()),
            (Some(Action::AppendFile(name)), Selection::One(Address::Line(0))) => {
                selection = Selection::One(Address::Line(1));
                Action::InsertFile(name)
            }
            (Some(action), _) => action,
        };
        self.script.commands.push(Command { selection, is_negated, action });
        Ok(())
    }

    fn check_addresses(&self, letter: u8, selection: Selection) -> Result<()> {
        let takes_one = b"qQ".contains(&letter) || (self.args.posix && b"ail=r".contains(&letter));
        Err(self.reader.error(match (letter, selection) {
            (_, Selection::All) => return Ok(()),
            (b'#', _) => "comments don't accept any addresses",
            (b':', _) => ": doesn't want any addresses",
            (b'}', _) if !self.blocks.is_empty() => "`}' doesn't want any addresses",
            (_, Selection::Range(..)) if takes_one => "command only uses one address",
            _ => return Ok(()),
        }))
    }

    /// Reads the rest of a command. Some, such as labels, leave nothing to run.
    fn action(&mut self, letter: u8) -> Result<Option<Action>> {
        let here = self.script.commands.len();
        if self.args.posix && b"eFvzQTRW".contains(&letter) {
            return Err(self.unknown(letter));
        }
        match letter {
            b'#' => _ = self.reader.line(),
            b':' => match self.reader.label() {
                [] => return Err(self.reader.error("\":\" lacks a label")),
                label => _ = self.labels.insert(label, here),
            },
            b'v' => self.check_version()?,
            b'}' => {
                let (open, _) =
                    self.blocks.pop().ok_or_else(|| self.reader.error("unexpected `}'"))?;
                self.script.commands[open].action = Action::Block(here);
                self.end_command()?;
            }
            _ => return self.action_with_operand(letter, here).map(Some),
        }
        Ok(None)
    }

    fn action_with_operand(&mut self, letter: u8, here: usize) -> Result<Action> {
        Ok(match letter {
            b'{' => {
                self.blocks.push((here, self.reader));
                Action::Block(here)
            }
            b'b' | b't' | b'T' => {
                self.branches.push((here, self.reader.label()));
                let when = match letter {
                    b'b' => When::Always,
                    b't' => When::Replaced,
                    _ => When::NotReplaced,
                };
                Action::Branch(when, here)
            }
            b'a' => Action::Append(self.text()?),
            b'i' => Action::Insert(self.text()?),
            b'c' => Action::Change(self.text()?),
            b'e' => {
                self.check_sandbox()?;
                let is_bare = matches!(self.reader.peek_word(), None | Some(b'\n'));
                Action::Execute(if is_bare { Vec::new() } else { self.text()? })
            }
            b'r' => Action::AppendFile(self.file_name()?),
            b'R' => {
                let name = self.file_name()?;
                Action::AppendLine(index_of(&mut self.script.read, name))
            }
            b'w' | b'W' => {
                let name = self.file_name()?;
                let part = if letter == b'w' { Part::Whole } else { Part::FirstLine };
                Action::Write(part, index_of(&mut self.script.written, name))
            }
            b's' => Action::Substitute(Box::new(self.substitution()?)),
            _ => {
                let action = self.simple_action(letter)?;
                self.end_command()?;
                action
            }
        })
    }

    /// A command that must be followed by the end of a command.
    fn simple_action(&mut self, letter: u8) -> Result<Action> {
        let mut number = || if self.args.posix { None } else { self.reader.number() };
        Ok(match letter {
            b'=' => Action::LineNumber,
            b'd' => Action::Delete,
            b'D' => Action::DeleteFirst,
            b'F' => Action::FileName,
            b'g' => Action::Get,
            b'G' => Action::GetAppend,
            b'h' => Action::Hold,
            b'H' => Action::HoldAppend,
            b'l' => Action::List(number().map(|width| width as usize)),
            b'n' => Action::Next,
            b'N' => Action::NextAppend,
            b'p' => Action::Print(Part::Whole),
            b'P' => Action::Print(Part::FirstLine),
            b'q' => Action::Quit(number().unwrap_or(0) as u8),
            b'Q' => Action::QuitSilently(number().unwrap_or(0) as u8),
            b'x' => Action::Exchange,
            b'y' => Action::Translate(self.translation()?),
            b'z' => Action::Clear,
            _ => return Err(self.unknown(letter)),
        })
    }

    fn unknown(&self, letter: u8) -> Error {
        self.reader.error([&b"unknown command: `"[..], &[letter, b'\'']].concat())
    }

    fn end_command(&mut self) -> Result<()> {
        if self.reader.ends_command() {
            return Ok(());
        }
        self.reader.next();
        Err(self.reader.error("extra characters after command"))
    }

    fn check_sandbox(&self) -> Result<()> {
        if self.args.sandbox {
            return Err(self.reader.error("e/r/w commands disabled in sandbox mode"));
        }
        Ok(())
    }

    fn check_version(&mut self) -> Result<()> {
        let wanted = String::from_utf8_lossy(self.reader.label());
        if wanted.split_terminator('.').map(|part| part.parse().unwrap_or(u64::MAX)).gt(VERSION) {
            return Err(self.reader.error("expected newer version of sed"));
        }
        Ok(())
    }

    fn file_name(&mut self) -> Result<OsString> {
        self.check_sandbox()?;
        match self.reader.line() {
            [] => Err(self.reader.error("missing filename in r/R/w/W commands")),
            name => Ok(OsStr::from_bytes(name).to_owned()),
        }
    }

    /// The text of `a`, `i`, `c` or `e`, with its final newline.
    fn text(&mut self) -> Result<Vec<u8>> {
        if !self.reader.eat(b'\\') {
            if self.reader.peek().is_none() || self.args.posix {
                self.reader.next();
                return Err(self.reader.error("expected \\ after `a', `c' or `i'"));
            }
            return self.rest_of_text(Vec::new());
        }
        match self.reader.next() {
            None if self.args.posix => Err(self.reader.error("incomplete command")),
            None => {
                self.unfinished = Some(Vec::new());
                Ok(Vec::new())
            }
            Some(b'\n') => self.rest_of_text(Vec::new()),
            Some(first) => self.rest_of_text(vec![first]),
        }
    }

    fn rest_of_text(&mut self, mut raw: Vec<u8>) -> Result<Vec<u8>> {
        let mut goes_on = false;
        while let Some(byte) = self.reader.next().filter(|&byte| byte != b'\n') {
            match (byte == b'\\').then(|| self.reader.next()) {
                None => raw.push(byte),
                Some(Some(escaped)) => raw.extend([byte, escaped]),
                Some(None) => goes_on = true,
            }
        }
        raw.push(b'\n');
        let text = escapes::text(&raw).map_err(|fault| self.reader.error(fault));
        self.unfinished = goes_on.then_some(raw);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Source;

    #[test]
    fn any_text_gives_a_sound_script_or_an_error_with_a_place() {
        let pieces = [
            "s/a/b/", "s", "y", "/", "/", "\\", "[", "]", "{", "}", ";", "\n", "1", "0", ",", "~",
            "+", "$", "!", "a", "b", ":", "p", "w", "g", "x", " ", "#", "é", "\\c", "\\x4", "&",
            "[:",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut parsed = 0;
        for _ in 0..30_000 {
            let mut source = || {
                let text: String =
                    (0..rng.u32(..7)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
                Source { text: text.into(), file: None }
            };
            let sources = vec![source(), source()];
            match parse(&Args { sources, utf8: rng.bool(), posix: rng.bool(), ..Args::default() }) {
                Ok(script) => {
                    parsed += 1;
                    for (index, command) in script.commands.iter().enumerate() {
                        match command.action {
                            Action::Block(after) => assert!(index < after),
                            Action::Branch(_, target) => assert!(target <= script.commands.len()),
                            _ => {}
                        }
                    }
                }
                Err(error) => {
                    let message = error.to_string();
                    let starts = ["-e expression #", "can't find label", "character class"];
                    assert!(starts.iter().any(|start| message.starts_with(start)), "{message}");
                }
            }
        }
        assert!(parsed > 1000);
    }
}
