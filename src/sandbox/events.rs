//! What the supervisor tells of a call. It knows nothing of what is done with that.

use std::path::PathBuf;

/// Something that a call tried, and was not allowed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    Network,
    /// Making a program set-uid or set-gid, with root's rights.
    SetId,
    /// Changing the mode, owner or times of this file, which is in no writable place.
    Outside(PathBuf),
}

/// Hears of one call, on the supervisor's threads.
pub(crate) trait Observer: Send + Sync {
    fn refused(&self, refusal: Refusal);
}
