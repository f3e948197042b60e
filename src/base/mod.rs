//! What every layer shares, and which knows none of them.

mod error;
pub mod names;
pub(crate) mod private_dir;
pub(crate) mod procfs;
pub(crate) mod schema;

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, ErrorKind};

pub(crate) use error::{suggest, unknown_word};
pub(crate) use names::{bridged, exposed, strip};
pub(crate) use private_dir::PrivateDir;

/// What the asynchronous methods of this crate's traits return.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The largest MCP request, and the largest message taken from a bridged server.
pub(crate) const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Locks a mutex whose data stays sound even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
