//! The instructions of the register machine.
//!
//! Every variable, constant and intermediate result has a register of its own, so an operand is
//! one index, and a result's string buffer can serve again on the next record. A function's
//! registers are set aside when it is entered recursively.

use std::ops::Range;

use crate::ast::{Arithmetic, Builtin, Comparison, Redirect, Style};
use crate::cli::Dialect;
use crate::runtime::value::Value;
use crate::source::Position;

pub type Register = u32;

/// An index into [`Code::ops`]. While compiling, the number of a label.
pub type Address = u32;

/// A run of [`Code::lists`].
#[derive(Clone, Copy, Debug)]
pub struct List {
    pub start: u32,
    pub end: u32,
}

/// A jump is taken when its test gives `when`.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Move {
        to: Register,
        from: Register,
    },
    Add {
        to: Register,
        left: Register,
        right: Register,
    },
    Calculate {
        operation: Arithmetic,
        to: Register,
        left: Register,
        right: Register,
    },
    Concat {
        to: Register,
        parts: List,
    },
    Append {
        to: Register,
        parts: List,
    },
    /// Joins subscripts with `SUBSEP`.
    Join {
        to: Register,
        parts: List,
    },

    Jump {
        target: Address,
    },
    JumpIf {
        when: bool,
        value: Register,
        target: Address,
    },
    JumpCompare {
        when: bool,
        test: Comparison,
        left: Register,
        right: Register,
        target: Address,
    },
    JumpMatch {
        when: bool,
        text: Register,
        pattern: Register,
        target: Address,
    },
    JumpMatchRecord {
        when: bool,
        pattern: Register,
        target: Address,
    },
    JumpIn {
        when: bool,
        array: Register,
        key: Register,
        target: Address,
    },

    Field {
        to: Register,
        index: Register,
    },
    SetField {
        index: Register,
        from: Register,
    },
    FieldCount {
        to: Register,
    },
    /// Follows an assignment to a variable that the machine acts on.
    Changed(Special),

    Element {
        to: Register,
        array: Register,
        key: Register,
    },
    /// As `Element`, where the element may be an array.
    AnyElement {
        to: Register,
        array: Register,
        key: Register,
        make_array: bool,
    },
    Subarray {
        to: Register,
        array: Register,
        key: Register,
    },
    SetElement {
        array: Register,
        key: Register,
        from: Register,
    },
    UpdateElement {
        operation: Arithmetic,
        to: Register,
        array: Register,
        key: Register,
        by: Register,
    },
    Delete {
        array: Register,
        key: Register,
    },
    Clear {
        array: Register,
    },
    /// Makes an unset variable an array, so that a function can fill it.
    MakeArray(Register),
    /// Makes an unset variable a scalar, and refuses an array.
    RequireScalar(Register),
    StartKeys {
        array: Register,
    },
    /// Jumps when no key is left.
    NextKey {
        to: Register,
        target: Address,
    },
    EndKeys,

    Call {
        to: Register,
        function: u32,
        arguments: List,
    },
    /// The first of `arguments` holds the function's name.
    CallNamed {
        to: Register,
        arguments: List,
    },
    Return(Register),
    /// `sub` and `gsub` leave the new text in the register of their last argument.
    Builtin {
        builtin: Builtin,
        to: Register,
        arguments: List,
    },
    Print {
        style: Style,
        items: List,
        redirect: Option<Redirect>,
        name: Register,
    },
    Getline {
        status: Register,
        into: Option<Register>,
        redirect: Option<Redirect>,
        name: Register,
    },
    Next,
    NextFile,
    Exit(Option<Register>),
    Halt,
}

impl Op {
    pub fn target_mut(&mut self) -> Option<&mut Address> {
        match self {
            Self::Jump { target }
            | Self::JumpIf { target, .. }
            | Self::JumpCompare { target, .. }
            | Self::JumpMatch { target, .. }
            | Self::JumpMatchRecord { target, .. }
            | Self::JumpIn { target, .. }
            | Self::NextKey { target, .. } => Some(target),
            _ => None,
        }
    }
}

macro_rules! specials {
    ($($variant:ident $name:literal,)*) => {
        /// The predefined variables, which have the first registers.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Special { $($variant,)* }

        impl Special {
            pub const ALL: &[(Self, &str)] = &[$((Self::$variant, $name),)*];
        }
    };
}

specials! {
    Nf "NF", Fs "FS", Rs "RS", Ofs "OFS", Ors "ORS", Convfmt "CONVFMT", Ofmt "OFMT", Fpat "FPAT",
    Fieldwidths "FIELDWIDTHS", Ignorecase "IGNORECASE", Nr "NR", Fnr "FNR", Filename "FILENAME",
    Subsep "SUBSEP", Rstart "RSTART", Rlength "RLENGTH", Rt "RT", Errno "ERRNO", Argc "ARGC",
    Argind "ARGIND", Argv "ARGV", Environ "ENVIRON", Procinfo "PROCINFO",
    Suffix "inplace::suffix", OldSuffix "INPLACE_SUFFIX", Edits "inplace::enable",
}

impl Special {
    /// The variable that has this name in `dialect`.
    pub fn named(name: &[u8], dialect: Dialect) -> Option<Self> {
        use Special::*;
        let &(special, _) = Self::ALL.iter().find(|(_, own)| own.as_bytes() == name)?;
        let is_gnus =
            matches!(special, Fpat | Fieldwidths | Ignorecase | Rt | Errno | Argind | Procinfo);
        (dialect == Dialect::Gnu || !is_gnus).then_some(special)
    }

    /// The variable in `register`, if assigning to it needs [`Op::Changed`].
    pub fn watched(register: Register) -> Option<Self> {
        (register <= Self::Ignorecase as Register).then(|| Self::ALL[register as usize].0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Begin,
    BeginFile,
    Rules,
    EndFile,
    End,
}

pub struct Function {
    pub name: String,
    pub entry: Address,
    pub parameters: Range<usize>,
    /// For each parameter, whether it is used as an array.
    pub takes_array: Vec<bool>,
    /// Its parameters and its intermediate results.
    pub registers: Vec<usize>,
}

#[derive(Default)]
pub struct Code {
    pub ops: Vec<Op>,
    /// For each instruction, where its statement starts.
    pub positions: Vec<Position>,
    pub lists: Vec<Register>,
    /// What each register starts with.
    pub registers: Vec<Value>,
    /// The variables that the program mentions.
    pub globals: Vec<(String, Register)>,
    pub parameters: Vec<(String, Register)>,
    pub functions: Vec<Function>,
    pub sections: [Option<Address>; 5],
}

impl Code {
    #[inline]
    pub fn list(&self, list: List) -> &[Register] {
        &self.lists[list.start as usize..list.end as usize]
    }

    pub fn mentions(&self, special: Special) -> bool {
        self.globals.iter().any(|(_, register)| *register == special as Register)
    }

    /// A variable's name in quotes, for a message.
    pub fn describe(&self, register: Register) -> String {
        let named = self.globals.iter().chain(&self.parameters).find(|(_, own)| *own == register);
        named.map_or_else(|| "element".to_owned(), |(name, _)| format!("`{name}'"))
    }
}
