//! The syntax tree.

use std::ops::RangeInclusive;

use crate::source::Position;

#[derive(Debug, Default)]
pub struct Program<'a> {
    pub begin: Vec<Statement<'a>>,
    pub begin_file: Vec<Statement<'a>>,
    pub rules: Vec<Statement<'a>>,
    pub end_file: Vec<Statement<'a>>,
    pub end: Vec<Statement<'a>>,
    pub functions: Vec<Function<'a>>,
}

impl<'a> Program<'a> {
    /// The statements outside functions, in the order of [`crate::bytecode::Section`].
    pub fn sections(&self) -> [&[Statement<'a>]; 5] {
        [&self.begin, &self.begin_file, &self.rules, &self.end_file, &self.end]
    }
}

#[derive(Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub parameters: Vec<&'a str>,
    pub body: Statement<'a>,
}

#[derive(Debug)]
pub struct Statement<'a> {
    pub at: Position,
    pub action: Action<'a>,
}

type Body<'a> = Box<Statement<'a>>;

#[derive(Debug)]
pub enum Action<'a> {
    Evaluate(Expr<'a>),
    Print(Style, Vec<Expr<'a>>, Option<(Redirect, Expr<'a>)>),
    Block(Vec<Statement<'a>>),
    If(Expr<'a>, Body<'a>, Option<Body<'a>>),
    /// A rule with two patterns.
    Range(Expr<'a>, Expr<'a>, Body<'a>),
    Loop {
        condition: Option<Expr<'a>>,
        step: Option<Body<'a>>,
        body: Body<'a>,
    },
    Do(Body<'a>, Expr<'a>),
    ForIn {
        variable: Expr<'a>,
        array: Expr<'a>,
        body: Body<'a>,
    },
    /// The default case has no label.
    Switch(Expr<'a>, Vec<(Option<Expr<'a>>, Statement<'a>)>),
    /// With no subscripts, the whole array.
    Delete(Expr<'a>, Vec<Expr<'a>>),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expr<'a>>),
    Return(Option<Expr<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Plain,
    Formatted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Redirect {
    Write,
    Append,
    ToCommand,
    Read,
    FromCommand,
    /// `|&`, in either direction.
    Coprocess,
}

type Operand<'a> = Box<Expr<'a>>;

#[derive(Debug)]
pub enum Expr<'a> {
    Number(f64),
    String(Vec<u8>),
    /// `/re/`, which outside a pattern's place tests the record.
    Regex(&'a [u8], Position),
    /// `@/re/`, which is a value.
    TypedRegex(&'a [u8], Position),
    Variable(&'a str),
    Field(Operand<'a>),
    Element(Operand<'a>, Vec<Expr<'a>>),
    In(Operand<'a>, Vec<Expr<'a>>),
    Assign(Operand<'a>, Operand<'a>),
    /// `+=` and its like, and `++` and `--` before a place.
    Update(Arithmetic, Operand<'a>, Operand<'a>),
    PostStep(Arithmetic, Operand<'a>),
    Arithmetic(Arithmetic, Operand<'a>, Operand<'a>),
    Compare(Comparison, Operand<'a>, Operand<'a>),
    Match(Operand<'a>, Operand<'a>),
    And(Operand<'a>, Operand<'a>),
    Or(Operand<'a>, Operand<'a>),
    Not(Operand<'a>),
    Choose(Operand<'a>, Operand<'a>, Operand<'a>),
    Concat(Vec<Expr<'a>>),
    Call(&'a str, Vec<Expr<'a>>),
    /// `@name(...)`: the variable that holds a function's name, and then the arguments.
    IndirectCall(Vec<Expr<'a>>),
    Builtin(Builtin, Vec<Expr<'a>>),
    Getline {
        from: Option<(Redirect, Operand<'a>)>,
        into: Option<Operand<'a>>,
    },
}

impl Expr<'_> {
    pub fn record() -> Self {
        Self::Field(Box::new(Self::Number(0.0)))
    }

    pub fn is_place(&self) -> bool {
        matches!(self, Self::Variable(_) | Self::Field(_) | Self::Element(..))
    }

    pub fn for_each_operand<'e>(&'e self, mut visit: impl FnMut(&'e Self)) {
        match self {
            Self::Number(_) | Self::String(_) | Self::Variable(_) => {}
            Self::Regex(..) | Self::TypedRegex(..) => {}
            Self::Field(a) | Self::PostStep(_, a) | Self::Not(a) => visit(a),
            Self::Element(a, list) | Self::In(a, list) => {
                [&**a].into_iter().chain(list).for_each(visit)
            }
            Self::Assign(a, b)
            | Self::Update(_, a, b)
            | Self::Arithmetic(_, a, b)
            | Self::Compare(_, a, b)
            | Self::Match(a, b)
            | Self::And(a, b)
            | Self::Or(a, b) => [&**a, b].into_iter().for_each(visit),
            Self::Choose(a, b, c) => [&**a, b, c].into_iter().for_each(visit),
            Self::Concat(list)
            | Self::Call(_, list)
            | Self::IndirectCall(list)
            | Self::Builtin(_, list) => {
                list.iter().for_each(visit);
            }
            Self::Getline { from, into } => {
                from.iter().map(|(_, name)| name).chain(into).for_each(|operand| visit(operand));
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

/// How a function takes one of its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Scalar,
    Array,
    Either,
    /// As `Either`, but an element that is unset becomes an array for a function to fill.
    Shared,
    Pattern,
}

macro_rules! builtins {
    ($($variant:ident $name:literal $arity:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Builtin { $($variant,)* }

        impl Builtin {
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn arity(self) -> RangeInclusive<usize> {
                match self { $(Self::$variant => $arity,)* }
            }
        }
    };
}

builtins! {
    And "and" 2..=usize::MAX, Asort "asort" 1..=3, Asorti "asorti" 1..=3, Atan2 "atan2" 2..=2,
    Close "close" 1..=2, Compl "compl" 1..=1, Cos "cos" 1..=1, Exp "exp" 1..=1,
    Fflush "fflush" 0..=1, Gensub "gensub" 3..=4, Gsub "gsub" 2..=3, Index "index" 2..=2,
    Int "int" 1..=1, Isarray "isarray" 1..=1, Length "length" 0..=1, Log "log" 1..=1,
    Lshift "lshift" 2..=2, Match "match" 2..=3, Mktime "mktime" 1..=2, Or "or" 2..=usize::MAX,
    Patsplit "patsplit" 2..=4, Rand "rand" 0..=0, Rshift "rshift" 2..=2, Sin "sin" 1..=1,
    Split "split" 2..=4, Sprintf "sprintf" 1..=usize::MAX, Sqrt "sqrt" 1..=1, Srand "srand" 0..=1,
    Strftime "strftime" 0..=3, Strtonum "strtonum" 1..=1, Sub "sub" 2..=3, Substr "substr" 2..=3,
    System "system" 1..=1, Systime "systime" 0..=0, Tolower "tolower" 1..=1,
    Toupper "toupper" 1..=1, Typeof "typeof" 1..=1, Xor "xor" 2..=usize::MAX,
}

impl Builtin {
    pub fn role(self, argument: usize) -> Role {
        match (self, argument) {
            (Self::Split | Self::Patsplit, 1 | 3)
            | (Self::Match, 2)
            | (Self::Asort | Self::Asorti, 0 | 1) => Role::Array,
            (Self::Split | Self::Patsplit, 2)
            | (Self::Match, 1)
            | (Self::Sub | Self::Gsub | Self::Gensub, 0) => Role::Pattern,
            (Self::Length | Self::Isarray | Self::Typeof, _) => Role::Either,
            _ => Role::Scalar,
        }
    }

    /// Whether POSIX leaves the name free, so that a program may use it for its own function.
    pub fn is_extension(self) -> bool {
        use Builtin::*;
        matches!(self, And | Or | Xor | Compl | Lshift | Rshift | Asort | Asorti | Gensub)
            || matches!(self, Isarray | Mktime | Patsplit | Strftime | Strtonum | Systime | Typeof)
    }
}
