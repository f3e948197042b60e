//! GNU coreutils.

#![forbid(unsafe_code)]

mod args;
mod calendar;
mod date;
mod expr;
mod factor;
mod files;
mod launch;
mod printf;
mod random;
mod seq;
mod system;
mod table;
mod test;
mod text;
mod version;
mod words;

pub use table::TOOLS;
