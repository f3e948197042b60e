//! A parsed script: a flat list of commands, in which blocks and labels have become jumps.

use std::ffi::OsString;

use agentbox_regex::Regex;

#[derive(Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub regexes: Vec<Regex>,
    /// The files of `w` and `W`, each once.
    pub written: Vec<OsString>,
    /// The files of `R`, each once.
    pub read: Vec<OsString>,
    /// Whether it starts with `#n`.
    pub is_quiet: bool,
}

/// An index into the script's regexes, or `None` for the one used last.
pub type Pattern = Option<usize>;

pub struct Command {
    pub selection: Selection,
    pub is_negated: bool,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Selection {
    All,
    One(Address),
    Range(Address, End),
}

#[derive(Clone, Copy)]
pub enum Address {
    Line(u64),
    /// `first~step`.
    Every {
        first: u64,
        step: u64,
    },
    Last,
    Match(Pattern),
}

#[derive(Clone, Copy)]
pub enum End {
    At(Address),
    /// `+N`.
    After(u64),
    /// `~N`.
    Multiple(u64),
}

pub enum Action {
    /// `{`, with the command after its `}`.
    Block(usize),
    Branch(When, usize),
    Append(Vec<u8>),
    Insert(Vec<u8>),
    Change(Vec<u8>),
    Delete,
    DeleteFirst,
    Execute(Vec<u8>),
    FileName,
    Get,
    GetAppend,
    Hold,
    HoldAppend,
    Exchange,
    LineNumber,
    List(Option<usize>),
    Next,
    NextAppend,
    Print(Part),
    Quit(u8),
    QuitSilently(u8),
    AppendFile(OsString),
    InsertFile(OsString),
    AppendLine(usize),
    Substitute(Box<Substitution>),
    Translate(Translation),
    Write(Part, usize),
    Clear,
}

#[derive(Clone, Copy)]
pub enum When {
    Always,
    Replaced,
    NotReplaced,
}

/// How much of the pattern space is written.
#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    FirstLine,
}

#[derive(Default)]
pub struct Substitution {
    pub pattern: Pattern,
    pub replacement: Vec<Piece>,
    /// How many matches are left as they are before the first that is replaced.
    pub skipped: u64,
    pub is_global: bool,
    pub prints_command: bool,
    pub executes: bool,
    pub prints: bool,
    pub writes: Option<usize>,
}

pub enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L`, or `\E` for none.
    Rest(Option<Case>),
    /// `\u` or `\l`.
    First(Case),
}

#[derive(Clone, Copy)]
pub enum Case {
    Upper,
    Lower,
}

pub enum Translation {
    Bytes(Box<[u8; 256]>),
    Characters(Vec<(Vec<u8>, Vec<u8>)>),
}

impl Script {
    /// The line after which no command can run, if line numbers alone settle that.
    pub fn last_active_line(&self) -> Option<u64> {
        let (mut last, mut index) = (0, 0);
        while let Some(command) = self.commands.get(index) {
            last = last.max(match command.selection {
                _ if command.is_negated => return None,
                Selection::One(Address::Line(line)) => line,
                Selection::Range(Address::Line(from), End::At(Address::Line(to))) => from.max(to),
                _ => return None,
            });
            index = if let Action::Block(after) = command.action { after } else { index + 1 };
        }
        Some(last)
    }
}
