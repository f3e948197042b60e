//! The state of a running shell, the ways that control leaves a command, and error messages.

use std::collections::BTreeMap;
use std::rc::Rc;

use agentbox_regex::glob::{self, Pattern};
use agentbox_tool::output::write_stderr;

use crate::builtins::{BuiltinState, DeclaredArray};
use crate::exec::{Frame, Function, Jobs, Saved, Traps};
use crate::expand::Attached;
use crate::options::{Options, Switch};
use crate::syntax::{Aliases, Command, Dialect};
use crate::sys::{Pid, fd};
use crate::text::{Bytes, Encoding, decimal};
use crate::vars::{Characters, Dynamic, LandmarkCache, Store};

pub type Status = u8;

/// Why the commands in progress are being left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    Break {
        levels: usize,
        status: Status,
    },
    Continue(usize),
    Return(Status),
    Exit(Status),
    /// An error has been reported. A builtin ends with this status; otherwise the line is dropped.
    Failed(Status),
    /// An error has been reported, and the line is dropped even from inside a builtin.
    Abandon,
}

pub type Flow<T = ()> = Result<T, Unwind>;

/// Where the shell's own commands come from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Argument,
    File,
    Stdin,
}

/// `$1` and the rest, from which `shift` takes without moving the others.
#[derive(Default)]
pub struct Positional(std::vec::IntoIter<Bytes>, LandmarkCache);

impl Positional {
    pub fn shift(&mut self, count: usize) {
        self.0.by_ref().take(count).for_each(drop);
    }

    /// The word at `index`, with its landmarks.
    pub fn characters(&mut self, index: usize, encoding: Encoding) -> Characters<'_> {
        self.1.characters(self.0.as_slice().get(index).map_or(&[], Vec::as_slice), encoding)
    }
}

impl From<Vec<Bytes>> for Positional {
    fn from(words: Vec<Bytes>) -> Self {
        Self(words.into_iter(), LandmarkCache::default())
    }
}

impl std::ops::Deref for Positional {
    type Target = [Bytes];

    fn deref(&self) -> &[Bytes] {
        self.0.as_slice()
    }
}

#[derive(Default)]
pub struct Shell {
    pub origin: Origin,
    /// `$0`.
    pub name: Bytes,
    pub positional: Positional,
    /// `$$`.
    pub pid: Pid,
    /// `$?`.
    pub status: Status,
    pub options: Options,
    pub vars: Store,
    pub dynamic: Dynamic,
    pub functions: foldhash::HashMap<Bytes, Function>,
    pub aliases: Aliases,
    /// The logical working directory.
    pub directory: Bytes,
    /// The programs that were found on `PATH`, each with the number of its uses.
    pub hashed: BTreeMap<Bytes, (Bytes, usize)>,
    /// The regular expressions that `=~` has compiled lately.
    pub regexes: foldhash::HashMap<(Bytes, agentbox_regex::RegexOptions), agentbox_regex::Regex>,
    pub traps: Traps,
    pub jobs: Jobs,
    pub session: Option<crate::session::Session>,

    pub line: u32,
    pub command: Option<Rc<Command>>,
    /// The functions and sourced files in progress, outermost first.
    pub frames: Vec<Frame>,
    pub loop_depth: usize,
    /// Whether a failure now is being tested, so that it neither exits nor runs the `ERR` trap.
    pub is_tested: bool,
    /// Whether this process is a fork of the shell that was started.
    pub is_subshell: bool,
    /// How many times a trace repeats the first character of `PS4`, less one.
    pub trace_depth: usize,
    /// The status of the latest command substitution in the present command.
    pub substitution_status: Option<Status>,
    /// What redirections have replaced, oldest first.
    pub saved: Vec<Saved>,
    /// The process substitutions of the commands in progress.
    pub attached: Vec<Attached>,

    /// The builtin that is running, whose name its messages start with.
    pub builtin: Option<&'static str>,
    /// What that builtin has printed and not yet written.
    pub out: Bytes,
    /// The array values among that builtin's operands.
    pub declared_arrays: Vec<DeclaredArray>,
    pub builtin_state: BuiltinState,
}

impl Shell {
    #[inline]
    pub fn has(&self, switch: Switch) -> bool {
        self.options.has(switch)
    }

    pub fn dialect(&self) -> Dialect {
        let expands = self.has(Switch::ExpandAliases) && !self.aliases.is_empty();
        Dialect {
            aliases: expands.then(|| Rc::clone(&self.aliases)),
            extended_glob: self.has(Switch::ExtGlob),
            posix: self.has(Switch::Posix),
            encoding: self.vars.encoding(),
        }
    }

    pub fn glob_options(&self, ignore_case: bool) -> glob::GlobOptions {
        let bytes = self.vars.encoding() == crate::text::Encoding::Bytes;
        glob::GlobOptions {
            ignore_case,
            extended: self.has(Switch::ExtGlob),
            bytes,
            ..Default::default()
        }
    }

    /// A pattern as `case` matches it.
    pub fn pattern(&self, text: &[u8]) -> Pattern {
        Pattern::new(text, self.glob_options(self.has(Switch::NoCaseMatch)))
    }

    /// The file whose commands are running, or else `$0`.
    pub fn script_name(&self) -> &[u8] {
        self.frames.last().map_or(&self.name, |frame| &frame.source)
    }

    /// Adds to the running builtin's output.
    pub fn print(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
    }

    pub fn print_line(&mut self, text: impl AsRef<[u8]>) {
        self.print(text);
        self.out.push(b'\n');
    }

    pub fn flush(&mut self) -> Flow {
        let result = fd::write_all(1, &self.out);
        self.out.clear();
        result.map_err(|error| self.reject(bytes!["write error: ", crate::sys::cause(error)]))
    }

    /// Prints `bash: line N: message`.
    pub fn warn(&mut self, message: impl AsRef<[u8]>) {
        // Output that cannot be written gives way to the message in hand.
        let _ = fd::write_all(1, &std::mem::take(&mut self.out));
        write_stderr(&bytes![
            self.script_name(),
            if self.has(Switch::GnuErrFmt) && self.builtin.is_none() { ":" } else { ": line " },
            decimal(self.line),
            ": ",
            message,
            "\n"
        ]);
    }

    pub fn fail(&mut self, message: impl AsRef<[u8]>) -> Unwind {
        self.warn(message);
        Unwind::Failed(1)
    }

    /// The same, with the name of the running builtin before the message.
    pub fn reject(&mut self, message: impl AsRef<[u8]>) -> Unwind {
        match self.builtin {
            Some(name) => self.fail(bytes![name, ": ", message]),
            None => self.fail(message),
        }
    }

    /// Reports an error that drops the line, and under `set -e` ends the shell even if it is tested.
    pub fn abort(&mut self, message: impl AsRef<[u8]>) -> Unwind {
        if self.has(Switch::ErrExit) || self.has(Switch::Posix) {
            self.fatal(message)
        } else {
            self.fail(message)
        }
    }

    /// Reports an error that ends the shell.
    pub fn fatal(&mut self, message: impl AsRef<[u8]>) -> Unwind {
        self.warn(message);
        self.fatal_exit()
    }

    /// How the shell ends after such an error.
    pub fn fatal_exit(&self) -> Unwind {
        let is_whole_argument = self.origin == Origin::Argument && !self.is_subshell;
        Unwind::Exit(if is_whole_argument && !self.has(Switch::ErrExit) { 127 } else { 1 })
    }

    /// Refuses text that has outgrown the limit.
    pub fn check_size(&mut self, size: usize) -> Flow {
        if size <= crate::limits::TEXT_BYTES {
            return Ok(());
        }
        self.warn(format!("text is longer than the limit of {} bytes", crate::limits::TEXT_BYTES));
        Err(Unwind::Exit(2))
    }
}

/// Turns a reported error into its status.
pub fn settle(result: Flow<Status>) -> Flow<Status> {
    match result {
        Err(Unwind::Failed(status)) => Ok(status),
        other => other,
    }
}
