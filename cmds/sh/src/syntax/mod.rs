//! The syntax tree of a script. The parser makes it from bytes, and knows nothing of running it.

mod assignment;
mod command;
mod compound;
mod condition;
mod parameter;
mod parser;
pub mod print;
mod redirect;
mod word;

use std::cell::OnceCell;
use std::rc::Rc;

use agentbox_regex::glob::GlobExtent;
pub use command::KEYWORDS;
pub use condition::{is_binary_test, is_unary_test};
pub use parser::{Aliases, Dialect, Parser, SyntaxError};
pub use word::Fragment;

use crate::text::{Bytes, Case};

pub type List = Vec<Statement>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub struct Statement {
    pub first: Pipeline,
    pub rest: Vec<(Connector, Pipeline)>,
    pub background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    And,
    Or,
}

#[derive(Debug, Default)]
pub struct Pipeline {
    /// Empty after a lone `!` or `time`.
    pub commands: Vec<Rc<Command>>,
    pub negated: bool,
    pub timing: Option<Timing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Default,
    Portable,
}

#[derive(Debug)]
pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
    pub line: u32,
}

#[derive(Debug)]
pub enum Kind {
    Simple(Simple),
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: Option<List>,
    },
    While {
        until: bool,
        condition: List,
        body: List,
    },
    For(Iteration),
    Select(Iteration),
    /// `for ((start; condition; step))`.
    Count {
        clauses: Box<[Word; 3]>,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<Arm>,
    },
    Arithmetic(Word),
    Condition(Condition),
    Function {
        name: Bytes,
        body: Rc<Command>,
    },
    Coprocess {
        name: Bytes,
        body: Rc<Command>,
    },
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<Assignment>,
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
pub enum Argument {
    Word(Word),
    /// An operand of `declare` or its kin, which is neither split nor matched against files.
    Assignment(Assignment),
}

#[derive(Debug)]
pub struct Assignment {
    pub name: Bytes,
    pub subscript: Option<Word>,
    pub append: bool,
    pub value: Assigned,
}

#[derive(Debug)]
pub enum Assigned {
    Scalar(Word),
    Array(Vec<Element>),
}

/// `value` or `[key]=value`, between the parentheses of an array.
#[derive(Debug)]
pub struct Element {
    pub key: Option<Word>,
    pub append: bool,
    pub value: Word,
}

#[derive(Debug)]
pub struct Iteration {
    pub name: Bytes,
    /// `None` stands for the positional parameters.
    pub words: Option<Vec<Word>>,
    pub body: List,
}

#[derive(Debug)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub then: AfterArm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterArm {
    Stop,
    FallThrough,
    TestNext,
}

/// What is between `[[` and `]]`.
#[derive(Debug)]
pub enum Condition {
    Any(Vec<Condition>),
    All(Vec<Condition>),
    Not(Box<Condition>),
    Group(Box<Condition>),
    /// The letter of an operator such as `-f`, and its operand.
    Unary(u8, Word),
    Binary(Box<(Word, Bytes, Word)>),
}

#[derive(Debug)]
pub struct Redirect {
    pub descriptor: Descriptor,
    pub action: Action,
    /// The file, descriptor, string or delimiter.
    pub word: Word,
}

#[derive(Debug)]
pub enum Descriptor {
    Default,
    Number(i32),
    /// `{name}`.
    Variable(Bytes),
}

#[derive(Debug)]
pub enum Action {
    Read,
    Write,
    Clobber,
    Append,
    ReadWrite,
    WriteBoth,
    AppendBoth,
    CopyInput,
    CopyOutput,
    HereString,
    HereDocument(Rc<HereDocument>),
}

#[derive(Debug)]
pub struct HereDocument {
    pub delimiter: Bytes,
    pub strips_tabs: bool,
    pub is_literal: bool,
    /// Set when the parser reaches the end of the command's line.
    pub body: OnceCell<Bytes>,
}

#[derive(Debug, Default)]
pub struct Word {
    pub parts: Vec<Part>,
    /// The word as it was written.
    pub raw: Bytes,
    /// Where `raw` has an unquoted `{`, `,` or `}`. Empty if there can be no brace expansion.
    pub braces: Vec<usize>,
}

impl Word {
    /// Its text, if nothing in it is quoted or expanded.
    pub fn literal(&self) -> Option<&[u8]> {
        match &self.parts[..] {
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub enum Part {
    Literal(Bytes),
    /// Text that was in single quotes or after a backslash.
    Quoted(Bytes),
    DoubleQuoted(Vec<Part>),
    /// What follows the `~`.
    Tilde(Bytes),
    Parameter(Box<Parameter>),
    Command(List),
    /// Like bash, the shell parses this only when it runs it.
    Backquoted(Bytes),
    Arithmetic(Vec<Part>),
    Process(Direction, List),
    /// A malformed `${...}`, which is an error only if it is expanded.
    Bad(Bytes),
}

/// Whether the shell's command reads from a process substitution or writes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: Name,
    pub subscript: Option<Subscript>,
    pub indirect: bool,
    pub operator: Operator,
}

#[derive(Debug)]
pub enum Name {
    Variable(Bytes),
    Positional(usize),
    /// `$@` or `$*`.
    All(Join),
    Special(u8),
}

#[derive(Debug)]
pub enum Subscript {
    All(Join),
    Element(Word),
}

/// What double quotes make of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    /// `@`.
    Apart,
    /// `*`.
    Together,
}

#[derive(Debug)]
pub enum Operator {
    None,
    Length,
    /// `${!name[@]}`.
    Keys,
    /// `${!prefix@}`.
    Names(Join),
    /// `colon` makes an empty value count as missing.
    Fallback {
        kind: Fallback,
        colon: bool,
        word: Vec<Part>,
    },
    Remove {
        side: Side,
        extent: GlobExtent,
        pattern: Vec<Part>,
    },
    Replace {
        all: bool,
        pattern: Vec<Part>,
        replacement: Vec<Part>,
    },
    Slice {
        offset: Vec<Part>,
        length: Option<Vec<Part>>,
    },
    Case {
        case: Case,
        all: bool,
        pattern: Vec<Part>,
    },
    /// The letter after `@`.
    Transform(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Use,
    Assign,
    Fail,
    Alternative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Start,
    End,
}
