//! What several families of tools do in the same way.

#![forbid(unsafe_code)]

pub mod accounts;
pub mod batch;
pub mod beneath;
pub mod condition;
pub mod directory;
pub mod escape;
pub mod format;
pub mod mode;
pub mod replace;
pub mod rewrite;
pub mod signal;
pub mod size;
pub mod time;
pub mod walk;
