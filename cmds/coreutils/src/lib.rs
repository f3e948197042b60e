//! GNU coreutils. Each command has one implementation: uutils', or else one that is written here,
//! whose file says why.

#![forbid(unsafe_code)]

mod args;
mod calendar;
mod date;
mod expr;
mod files;
mod launch;
mod printf;
mod random;
mod seq;
mod table;
mod test;
mod text;
mod uutils;
mod words;

pub use table::TOOLS;
