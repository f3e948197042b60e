//! The record of what calls changed, its store, and undo.
//!
//! A [`Recorder`] writes down what each path held just before a call first changes it, and keeps
//! the content that is about to be lost. When the call ends it adds what each path holds then.

mod commands;
mod diff;
mod finish;
mod format;
mod git_index;
mod history;
mod ignores;
mod listing;
mod prune;
mod record;
mod recorder;
mod store;
mod summary;
mod tools;
mod undo;

pub use listing::RecordedCall;
pub use summary::Changes;

pub(crate) use commands::{Invoker, Printed};
pub(crate) use recorder::Recorder;
pub(crate) use store::{Store, make_private_folder, project_dir, stores_folder};
pub(crate) use tools::{CHANGE_TOOLS, CHANGES_TOOL, ChangesRequest, UNDO_TOOL};

/// Nanoseconds since 1970, as every time in a record is.
fn now() -> i64 {
    jiff::Timestamp::now().as_nanosecond() as i64
}
