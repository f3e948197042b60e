//! The machine that runs bytecode: its state, and a program's course from `BEGIN` to `END`.

mod builtins;
mod calls;
mod execute;
mod in_place;
mod input;
mod output;
mod sort;
mod strings;
mod variables;

use std::borrow::Cow;
use std::io;
use std::rc::Rc;

use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Exit};

use crate::bytecode::{Code, Register, Section, Special};
use crate::cli::Invocation;
use crate::runtime::array::Key;
use crate::runtime::chars::{Encoding, Reading};
use crate::runtime::number::DEFAULT_FORMAT;
use crate::runtime::pattern::{Pattern, Patterns};
use crate::runtime::reader::Terminator;
use crate::runtime::record::Record;
use crate::runtime::split::Fields;
use crate::runtime::streams::Streams;
use crate::runtime::text::Text;
use crate::runtime::value::Value;

/// Why a section was left before its end.
enum Stop {
    Next,
    NextFile,
    Exit,
    Fatal(Box<str>),
}

type Outcome<T = ()> = Result<T, Stop>;

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Fatal(message.into())
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        cause(&error).into()
    }
}

#[cold]
fn fatal<T>(message: impl Into<String>) -> Outcome<T> {
    Err(message.into().into())
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// The predefined variables in the form in which they are used.
struct Settings {
    reading: Reading,
    convfmt: Text,
    ofmt: Text,
    ofs: Text,
    ors: Text,
    terminator: Terminator,
    /// Whichever of `FS`, `FPAT` and `FIELDWIDTHS` was assigned last.
    splitting: Special,
    sets_rt: bool,
}

pub struct Machine<'a> {
    code: &'a Code,
    invocation: &'a Invocation,
    call: &'a mut Call,
    registers: Vec<Value>,
    /// The instruction being run, for messages.
    address: Option<usize>,
    calls: calls::Calls,
    /// The keys that each `for (key in array)` has yet to visit.
    loops: Vec<std::vec::IntoIter<Value>>,
    settings: Settings,
    record: Record,
    input: input::MainInput,
    streams: Streams,
    /// Takes the place of standard output while a file is edited in place.
    edited: Option<in_place::Edit>,
    patterns: Patterns,
    random: builtins::Random,
    buffer: Vec<u8>,
    pieces: Fields,
    status: Exit,
}

pub fn run(call: &mut Call, code: &Code, invocation: &Invocation) -> Result<Exit, Error> {
    let encoding = invocation.reading.encoding;
    let number_format = Text::new(DEFAULT_FORMAT);
    let mut machine = Machine {
        code,
        invocation,
        call,
        registers: code.registers.clone(),
        address: None,
        calls: calls::Calls::new(code),
        loops: Vec::new(),
        settings: Settings {
            reading: invocation.reading,
            convfmt: number_format.clone(),
            ofmt: number_format.clone(),
            ofs: Text::new(b" "),
            ors: Text::new(b"\n"),
            terminator: Terminator::Byte(b'\n'),
            splitting: Special::Fs,
            sets_rt: code.mentions(Special::Rt),
        },
        record: Record::new(encoding, number_format),
        input: input::MainInput::new(),
        streams: Streams::new(),
        edited: None,
        patterns: Patterns::default(),
        random: builtins::Random::new(1.0),
        buffer: Vec::new(),
        pieces: Fields::default(),
        status: Exit::SUCCESS,
    };
    let ended = match machine.whole_program(invocation) {
        Err(Stop::Fatal(message)) => {
            Err(Error::new(format!("{}fatal: {message}", machine.place())))
        }
        Err(Stop::Next | Stop::NextFile) => {
            Err(Error::new("fatal: `next' and `nextfile' can be called only from a main rule"))
        }
        Ok(()) | Err(Stop::Exit) => Ok(machine.status),
    };
    let closed = machine.streams.close_outputs().map_err(|(name, error)| {
        Error::new(format!("fatal: close of \"{}\" failed: {}", lossy(&name), cause(&error)))
    });
    // Freeing large arrays element by element would only delay the end of the process.
    std::mem::forget(machine.registers);
    ended.and_then(|status| closed.map(|()| status))
}

impl Machine<'_> {
    fn whole_program(&mut self, invocation: &Invocation) -> Outcome {
        self.predefine(invocation)?;
        match self.section(Section::Begin).and_then(|()| self.main_rules()) {
            Ok(()) | Err(Stop::Exit) => self.finish_edit()?,
            stopped => return stopped,
        }
        self.section(Section::End)
    }

    fn main_rules(&mut self) -> Outcome {
        let reads_input =
            self.code.sections[Section::BeginFile as usize..].iter().any(Option::is_some);
        while reads_input && self.next_record(None)? {
            match self.section(Section::Rules) {
                Ok(()) | Err(Stop::Next) => {}
                Err(Stop::NextFile) => self.end_file()?,
                stopped => return stopped,
            }
        }
        Ok(())
    }

    #[inline]
    fn section(&mut self, section: Section) -> Outcome {
        self.code.sections[section as usize].map_or(Ok(()), |entry| self.run_from(entry as usize))
    }

    #[inline(always)]
    fn get(&self, register: Register) -> &Value {
        &self.registers[register as usize]
    }

    #[inline(always)]
    fn slot(&mut self, register: Register) -> &mut Value {
        &mut self.registers[register as usize]
    }

    #[inline(always)]
    fn special(&mut self, special: Special) -> &mut Value {
        self.slot(special as Register)
    }

    #[inline(always)]
    fn number(&self, register: Register) -> f64 {
        self.get(register).number()
    }

    #[inline]
    fn text(&self, register: Register) -> Text {
        self.get(register).text(&self.settings.convfmt)
    }

    fn encoding(&self) -> Encoding {
        self.settings.reading.encoding
    }

    #[inline]
    fn regex(&mut self, register: Register) -> Outcome<Rc<Pattern>> {
        let Settings { reading, convfmt, .. } = &self.settings;
        Ok(match &self.registers[register as usize] {
            Value::Regex(pattern) if !reading.ignore_case => pattern.clone(),
            other => self.patterns.get(&other.bytes(convfmt), *reading)?,
        })
    }

    fn typed_regex(&mut self, source: &[u8]) -> Outcome<Value> {
        Ok(Value::Regex(self.patterns.get(source, self.invocation.reading)?))
    }

    /// Where the program is, as the start of a message.
    fn place(&self) -> String {
        let Some(address) = self.address else { return String::new() };
        let line = self.invocation.source.locate(self.code.positions[address]);
        match self.number(Special::Fnr as Register) {
            0.0 => format!("{line}: "),
            fnr => format!(
                "{line}: (FILENAME={} FNR={fnr}) ",
                lossy(&self.text(Special::Filename as Register))
            ),
        }
    }

    fn warn(&mut self, message: &str) {
        self.call.warn(format!("{}warning: {message}", self.place()));
    }

    /// An entry of `PROCINFO`, if the program has that array.
    fn process_setting(&self, key: &[u8]) -> Option<Value> {
        let Value::Array(procinfo) = self.get(Special::Procinfo as Register) else { return None };
        procinfo.borrow().get(Key::Text(key)).cloned()
    }

    /// Refuses `what` under `--sandbox`.
    fn outside_sandbox(&self, what: &str) -> Outcome {
        if self.invocation.is_sandboxed {
            fatal(format!("{what} not allowed in sandbox mode"))
        } else {
            Ok(())
        }
    }

    fn set_errno(&mut self, error: &io::Error) {
        *self.special(Special::Errno) = Value::string(cause(error).as_bytes());
    }
}
