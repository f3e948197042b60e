//! GNU coreutils. uutils implements most. Written here are those that start a command, those
//! that run so often that uutils' start-up would be most of their cost, and those where uutils
//! differs from GNU in ordinary use.

mod files;
mod launch;
mod table;
mod text;
mod uutils;
mod words;

pub use table::TOOLS;
