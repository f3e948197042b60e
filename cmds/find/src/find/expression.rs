//! The expression, as it is evaluated.

use std::cmp::Ordering;

use agentbox_regex::Regex;
use agentbox_regex::glob::Pattern;
use rustix::fs::{Access, FileType};

use super::entry::{Clock, Identity, Nanoseconds};
use super::format::Format;
use super::mode::Permission;
use super::system::Owner;

pub enum Expression {
    All(Vec<Self>),
    Any(Vec<Self>),
    /// The comma operator.
    Each(Vec<Self>),
    Not(Box<Self>),
    Constant(bool),

    Name(Pattern),
    Path(Pattern),
    LinkTarget(Pattern),
    Regex(Regex),
    Type(Vec<FileType>),
    /// The type with links followed if they usually are not, and the reverse.
    OtherType(Vec<FileType>),
    Empty,
    Number(Quantity, Ordering, u64),
    /// The time, less that of `since` if given, is in a range.
    Time {
        clock: Clock,
        since: Option<Clock>,
        range: std::ops::RangeInclusive<Nanoseconds>,
    },
    Permission(Permission),
    Access(Access),
    Nameless(Owner),
    SameFile(Identity),
    FileSystem(Vec<u8>),

    Print(Sink, Style),
    /// An index into the search's commands.
    Run(usize),
    Delete,
    Prune,
    Quit,
}

#[derive(Clone, Copy)]
pub enum Quantity {
    /// In units of this many bytes, rounded up.
    Size(u64),
    Links,
    Inode,
    Id(Owner),
}

#[derive(Clone, Copy)]
pub enum Sink {
    Stdout,
    Stderr,
    /// An index into the search's files.
    File(usize),
}

pub enum Style {
    /// The path, and this byte.
    Path(u8),
    Listing,
    Format(Format),
}
