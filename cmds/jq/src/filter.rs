//! Filters, as they are evaluated. Every name has been resolved to a place.

use crate::builtins::Native;
use crate::value::Value;
use crate::value::arithmetic::Operator;

pub struct Program {
    pub main: Filter,
    pub functions: Vec<Filter>,
}

type Part = Box<Filter>;

/// A `usize` counts bindings back from the innermost.
#[derive(Default)]
pub enum Filter {
    #[default]
    Identity,
    Empty,
    Constant(Value),
    Variable(usize),
    Pipe(Part, Part),
    Comma(Vec<Filter>),
    Index {
        target: Part,
        key: Part,
        optional: bool,
    },
    Iterate {
        optional: bool,
    },
    GetPath(Part),

    Collect(Part),
    Object(Vec<(Filter, Filter)>),
    /// Joins strings.
    Text(Vec<Filter>),
    Binary(Operator, Part, Part),
    Native(Native, Vec<Filter>),
    Path(Part),
    /// `=`, or with an operator `+=` and its like.
    Assign(Option<Operator>, Part, Part),
    Update(Part, Part),

    If(Part, Part, Part),
    Alternative(Part, Part),
    Try(Part, Part),
    Label(Part),
    Break(usize),
    Limit(Part, Part),
    Bind(Part, Binder, Part),
    /// `reduce`, or with `extract` a `foreach`.
    Fold(Box<Fold>),
    /// The function sees the bindings from `outer` outwards, and then its arguments.
    Call {
        function: usize,
        outer: usize,
        arguments: Vec<Filter>,
    },
    Parameter(usize),
}

pub struct Fold {
    pub source: Filter,
    pub binder: Binder,
    pub initial: Filter,
    pub update: Filter,
    pub extract: Option<Filter>,
}

pub enum Binder {
    Variable,
    /// The patterns of `?//`, or just one.
    Patterns(Vec<Pattern>),
}

/// A pattern binds the whole value, and then the output of each step in turn.
pub struct Pattern {
    pub steps: Vec<Filter>,
    /// For each variable of any alternative, which of those bindings it is. The rest are null.
    pub exports: Vec<Option<usize>>,
}

impl Filter {
    pub fn constant(value: impl Into<Value>) -> Self {
        Self::Constant(value.into())
    }

    pub fn pipe(self, next: Self) -> Self {
        match self {
            Self::Identity => next,
            _ => Self::Pipe(Box::new(self), Box::new(next)),
        }
    }

    pub fn index(self, key: Self, optional: bool) -> Self {
        Self::Index { target: Box::new(self), key: Box::new(key), optional }
    }

    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        Self::If(Box::new(self), Box::new(then), Box::new(otherwise))
    }
}
