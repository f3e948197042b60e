//! What a running program works with: values, arrays, records and streams.

pub mod array;
pub mod chars;
pub mod format;
pub mod number;
mod order;
pub mod pattern;
pub mod reader;
pub mod record;
pub mod split;
pub mod streams;
pub mod text;
pub mod value;
