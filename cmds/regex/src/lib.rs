//! POSIX and GNU regular expressions and shell patterns.

pub mod glob;
