//! What a running program reaches outside itself: its inputs, and compiled patterns.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{self, Read};

use agentbox_tool::input::Input;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;

use crate::builtins::Patterns;
use crate::json::{Mode, Reader, Scanner};
use crate::value::Value;

pub struct Host {
    pub inputs: RefCell<Inputs>,
    pub patterns: RefCell<Patterns>,
}

/// The input files, read as one stream.
pub struct Files {
    waiting: std::vec::IntoIter<OsString>,
    current: Option<Input>,
    name: Option<String>,
    has_failed: bool,
    /// Whether a file was begun since this was last cleared.
    is_fresh: bool,
}

impl Files {
    fn complain(&mut self, message: &str) {
        write_stderr(format!("jq: error: {message}\n").as_bytes());
        self.has_failed = true;
    }
}

impl Read for Files {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.current.as_mut().map(|input| input.read(buffer)) {
                None | Some(Ok(0)) => {}
                Some(Err(error)) => self.complain(&cause(&error)),
                Some(count) => return count,
            }
            self.current = None;
            let Some(path) = self.waiting.next() else { return Ok(0) };
            let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
            match Input::open(&path) {
                Ok(input) => {
                    (self.current, self.name, self.is_fresh) = (Some(input), Some(name), true)
                }
                Err(error) => {
                    self.complain(&format!("Could not open file {name}: {}", cause(&error)))
                }
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub raw: bool,
    pub slurp: bool,
    pub stream: bool,
    pub sequence: bool,
}

pub struct Inputs {
    reader: Reader<Files>,
    reading: Reading,
    is_finished: bool,
    /// How many lines came before the current file.
    earlier_lines: usize,
}

impl Inputs {
    pub fn new(mut paths: Vec<OsString>, reading: Reading) -> Self {
        if paths.is_empty() {
            paths.push("-".into());
        }
        let files = Files {
            waiting: paths.into_iter(),
            current: None,
            name: None,
            has_failed: false,
            is_fresh: false,
        };
        let mode = if reading.stream { Mode::Events } else { Mode::Values };
        Self {
            reader: Reader::new(Scanner::new(files), mode),
            reading,
            is_finished: false,
            earlier_lines: 0,
        }
    }

    /// Nothing is read after a mistake.
    pub fn next_input(&mut self) -> Result<Option<Value>, String> {
        if self.is_finished {
            return Ok(None);
        }
        let next = match self.reading {
            Reading { slurp: false, .. } => self.next_item(),
            Reading { raw: true, .. } => {
                let mut text = Vec::new();
                let read = self.reader.scanner.source.read_to_end(&mut text);
                read.map(|_| Some(Value::lossy(&text))).map_err(|error| cause(&error))
            }
            _ => std::iter::from_fn(|| self.next_item().transpose())
                .collect::<Result<_, _>>()
                .map(Some),
        };
        self.is_finished = self.reading.slurp || next.is_err();
        next
    }

    fn next_item(&mut self) -> Result<Option<Value>, String> {
        let passed =
            self.reader.scanner.lines + usize::from(self.reader.scanner.next_byte() == Some(b'\n'));
        let item = if self.reading.raw {
            let line = self.reader.scanner.line()?;
            Ok((!line.is_empty()).then(|| Value::lossy(line.strip_suffix(b"\n").unwrap_or(line))))
        } else {
            self.next_json()
        };
        if std::mem::take(&mut self.reader.scanner.source.is_fresh) {
            self.earlier_lines = passed;
        }
        item
    }

    fn next_json(&mut self) -> Result<Option<Value>, String> {
        loop {
            match self.reader.next_value() {
                Err(problem) if self.reading.sequence => {
                    write_stderr(format!("jq: ignoring parse error: {problem}\n").as_bytes());
                    if !problem.starts_with("Truncated") {
                        self.reader.scanner.skip_to_separator()?;
                    }
                }
                next => return next,
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        self.reader.scanner.source.has_failed
    }

    pub fn file_name(&self) -> Option<&str> {
        self.reader.scanner.source.name.as_deref()
    }

    pub fn line_number(&self) -> usize {
        self.reader.scanner.line_number().saturating_sub(self.earlier_lines)
    }

    pub fn place(&self) -> String {
        self.file_name()
            .map_or_else(|| "<unknown>".to_owned(), |name| format!("{name}:{}", self.line_number()))
    }
}
