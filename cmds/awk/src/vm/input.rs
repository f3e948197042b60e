//! The main input, which runs through the operands, and `getline`.

use std::io;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::cause;

use super::{Machine, Outcome, Stop, fatal, lossy};
use crate::ast::Redirect;
use crate::bytecode::{Register, Section, Special};
use crate::runtime::array::Key;
use crate::runtime::reader::Reader;
use crate::runtime::streams;
use crate::runtime::text::Text;
use crate::runtime::value::{Origin, Value};

enum Current {
    Between,
    Stdin,
    File(Reader),
}

pub struct MainInput {
    current: Current,
    name: Text,
    /// The index in `ARGV` of the last operand that was looked at.
    operand: i32,
    has_started: bool,
}

impl MainInput {
    pub fn new() -> Self {
        let (current, name) = (Current::Between, Text::new(b""));
        Self { current, name, operand: 0, has_started: false }
    }

    /// Closes the file that was edited, since it holds the lock for as long as it is open.
    pub fn release(&mut self) {
        self.current = Current::Between;
    }
}

/// Reads a record of `$reader` into the register `$into` or into `$0`. It borrows only the
/// fields of the machine that it needs, since the reader is in another.
macro_rules! read {
    ($machine:ident, $reader:expr, $into:expr) => {
        $reader.advance(&$machine.settings.terminator).inspect(|&found| {
            match $into {
                _ if !found => return,
                Some(into) => {
                    $machine.registers[into as usize].set_text(Origin::Input, $reader.record())
                }
                None => $machine.record.load($reader.record()),
            }
            if $machine.settings.sets_rt {
                $machine.registers[Special::Rt as usize]
                    .set_text(Origin::Program, $reader.terminator());
            }
        })
    };
}

impl Machine<'_> {
    #[inline(always)]
    fn count(&mut self, special: Special) {
        let counter = self.special(special);
        counter.set_number(counter.number() + 1.0);
    }

    /// Reads the next record of the main input, if there is one.
    #[inline]
    pub(super) fn next_record(&mut self, into: Option<Register>) -> Outcome<bool> {
        loop {
            let reader = match &mut self.input.current {
                Current::File(reader) => reader,
                Current::Stdin => &mut self.streams.stdin,
                Current::Between => match self.open_next()? {
                    true => continue,
                    false => return Ok(false),
                },
            };
            match read!(self, reader, into) {
                Ok(true) => break,
                Ok(false) => self.end_file()?,
                Err(error) => return self.input_failure("error reading input file", &error),
            }
        }
        self.count(Special::Nr);
        self.count(Special::Fnr);
        Ok(true)
    }

    pub(super) fn input_failure<T>(&mut self, what: &str, error: &io::Error) -> Outcome<T> {
        self.address = None;
        fatal(format!("{what} `{}': {}", lossy(&self.input.name), cause(error)))
    }

    /// Goes on to the next operand that names a file, and says whether there was one.
    #[cold]
    fn open_next(&mut self) -> Outcome<bool> {
        let argv = self.array(Special::Argv as Register)?;
        while self.input.operand + 1 < self.number(Special::Argc as Register) as i32 {
            self.input.operand += 1;
            let index = self.input.operand;
            let word = argv
                .borrow()
                .get(Key::Integer(index))
                .map(|word| word.text(&self.settings.convfmt));
            if let Some(word) = word.filter(|word| !word.is_empty())
                && !(self.invocation.operands_assign && self.assign(&word)?)
            {
                let is_operand =
                    || self.invocation.operands.iter().any(|it| *it.as_bytes() == *word);
                if self.invocation.is_sandboxed && !is_operand() {
                    self.outside_sandbox("adding a file to ARGV is")?;
                }
                self.special(Special::Argind).set_number(index.into());
                return self.begin_file(word).map(|()| true);
            }
        }
        if self.input.has_started {
            Ok(false)
        } else {
            self.begin_file(Text::new(b"-")).map(|()| true)
        }
    }

    fn begin_file(&mut self, name: Text) -> Outcome {
        (self.input.name, self.input.has_started) = (name.clone(), true);
        *self.special(Special::Filename) = Value::Input(name.clone());
        self.special(Special::Fnr).set_number(0.0);
        let opened = match self.start_edit(&name)? {
            Some(reader) => Ok(Current::File(reader)),
            None if streams::is_stdin(&name) => Ok(Current::Stdin),
            None => self
                .streams
                .with_descriptors(|| streams::open_for_reading(&name))
                .map(Current::File),
        };
        match &opened {
            Ok(_) => *self.special(Special::Errno) = Value::string(b""),
            Err(error) => self.set_errno(error),
        }
        if self.code.sections[Section::BeginFile as usize].is_some() {
            self.record.load(b"");
        }
        match (self.section(Section::BeginFile), opened) {
            (Ok(()), Ok(current)) => self.input.current = current,
            (Ok(()), Err(error)) if error.kind() == io::ErrorKind::IsADirectory => {
                self.call.warn(format!(
                    "warning: command line argument `{}' is a directory: skipped",
                    lossy(&name)
                ));
            }
            (Ok(()), Err(error)) => {
                self.address = None;
                return fatal(format!(
                    "cannot open file `{}' for reading: {}",
                    lossy(&name),
                    cause(&error)
                ));
            }
            (Err(Stop::NextFile), _) => self.edited = None,
            (Err(stop), _) => return Err(stop),
        }
        Ok(())
    }

    #[cold]
    pub(super) fn end_file(&mut self) -> Outcome {
        if let Current::Between = std::mem::replace(&mut self.input.current, Current::Between) {
            return Ok(());
        }
        self.section(Section::EndFile)?;
        self.finish_edit()
    }

    /// 1 for a record, 0 at the end, and -1 for a failure.
    #[inline(never)]
    pub(super) fn getline(
        &mut self,
        into: Option<Register>,
        from: Option<(Redirect, Register)>,
    ) -> Outcome<f64> {
        let Some((how, name)) = from else { return self.next_record(into).map(f64::from) };
        let name = self.text(name);
        if name.is_empty() {
            return fatal("expression for `getline' redirection has null string value");
        }
        if how == Redirect::Coprocess {
            self.streams.flush(&name).transpose()?;
        }
        let failure = loop {
            if let Some(reader) = self.streams.reader(&name) {
                match read!(self, reader, into) {
                    Ok(found) => return Ok(found.into()),
                    Err(error) => break error,
                }
            }
            match self.open_stream(how, &name)? {
                Ok(()) => {}
                Err(error) if how == Redirect::Read => break error,
                Err(error) => {
                    return fatal(format!(
                        "cannot open pipe `{}': {}",
                        lossy(&name),
                        cause(&error)
                    ));
                }
            }
        };
        self.set_errno(&failure);
        Ok(-1.0)
    }
}
