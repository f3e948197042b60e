//! A file's definitions and uses of names, found in one pass over its syntax tree.

mod c;
mod javascript;
mod rules;
mod salvage;
mod signature;
mod visit;

use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};

pub use self::rules::is_prose;
pub use self::visit::{definitions, definitions_and_uses};

/// As many names as a qualified one shows.
const MOST_QUALIFIERS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Class,
    Constant,
    Enum,
    Function,
    Interface,
    Macro,
    Method,
    Module,
    Prototype,
    Struct,
    Trait,
    Type,
    Union,
    Variable,
    /// A block that adds members to a type defined elsewhere. It is a parent, and is not listed.
    Impl,
}

impl Kind {
    pub const LISTED: [Self; 14] = {
        use Kind::*;
        [
            Class, Constant, Enum, Function, Interface, Macro, Method, Module, Prototype, Struct,
            Trait, Type, Union, Variable,
        ]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Class => "class",
            Self::Constant => "constant",
            Self::Enum => "enum",
            Self::Function => "function",
            Self::Interface => "interface",
            Self::Macro => "macro",
            Self::Method => "method",
            Self::Module => "module",
            Self::Prototype => "prototype",
            Self::Struct => "struct",
            Self::Trait => "trait",
            Self::Type => "type",
            Self::Union => "union",
            Self::Variable => "variable",
            Self::Impl => "impl",
        }
    }

    pub fn has_methods(self) -> bool {
        use Kind::*;
        matches!(self, Class | Enum | Interface | Struct | Trait | Union | Impl)
    }

    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }
}

/// Lines count from 1.
pub struct Definition {
    pub name: String,
    pub kind: Kind,
    /// In bytes.
    pub range: Range<usize>,
    /// The line that holds the name.
    pub line: usize,
    /// The first line, with any decorators, attributes and doc comments.
    pub first_line: usize,
    pub end_line: usize,
    /// The index of the definition that it is written in.
    pub enclosing: Option<usize>,
    /// The names that it is qualified with, outermost first: the `A` of `void A::f() {}`.
    pub owners: Vec<String>,
    pub signature: String,
}

/// An identifier in code, other than the name in a definition.
pub struct Use {
    pub range: Range<usize>,
    pub line: usize,
    /// In bytes, from 0.
    pub column: usize,
}

/// The definitions of one file, in the order in which they start.
#[derive(Default)]
pub struct Outline(pub Vec<Definition>);

impl Outline {
    /// Each definition that is listed, with its index.
    pub fn listed(&self) -> impl Iterator<Item = (usize, &Definition)> {
        self.0.iter().enumerate().filter(|(_, definition)| definition.kind != Kind::Impl)
    }

    /// `index`, and then those of the definitions around it.
    pub fn outwards(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&inner| self.0[inner].enclosing)
    }

    /// The innermost definition that holds the byte at `offset`.
    pub fn at(&self, offset: usize) -> Option<usize> {
        let last =
            self.0.partition_point(|definition| definition.range.start <= offset).checked_sub(1)?;
        self.outwards(last).find(|&index| self.0[index].range.end > offset)
    }

    /// A definition's name, its parent's, and so on.
    pub fn names(&self, index: usize) -> impl Iterator<Item = &str> {
        let definitions = self.outwards(index).map(|index| &self.0[index]);
        definitions
            .flat_map(|it| [&it.name].into_iter().chain(it.owners.iter().rev()))
            .map(String::as_str)
    }

    /// As in `Class.method`.
    pub fn qualified_name(&self, index: usize) -> String {
        let mut names: Vec<_> = self.names(index).take(MOST_QUALIFIERS).collect();
        names.reverse();
        names.join(".")
    }

    pub fn json(&self, path: &Path, index: usize) -> Value {
        let definition = &self.0[index];
        json!({
            "path": path.to_string_lossy(),
            "name": definition.name,
            "kind": definition.kind.name(),
            "line": definition.line,
            "end_line": definition.end_line,
            "parent": self.names(index).nth(1),
            "signature": definition.signature,
        })
    }
}

/// The parts of `A.b`, `A::b` or `A#b`, outermost first.
pub fn name_parts(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    // A `#` after a dot begins a private name in JavaScript.
    name.split(['.', ':'])
        .flat_map(|part| match part.split_once('#') {
            Some((class, method)) if !class.is_empty() => [class, method],
            _ => [part, ""],
        })
        .filter(|part| !part.is_empty())
}
