//! What the supervisor tells of a call. It knows nothing of what is done with that.

use std::cell::Cell;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};

use super::place::Place;
use super::protection::Hazard;

/// Something that a call tried, and was not allowed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    /// Making a TCP socket, where nothing could be reached with one.
    Network,
    /// Making a UDP socket that does not block, as a resolver does.
    Lookup,
    /// Making any other socket that sends without connecting.
    Datagrams,
    /// Making a Unix socket, where the supervisor cannot act on sockets.
    UnixSocket,
    Listen,
    /// Connecting to this, as `--connect` would name it.
    Connect(String),
    SystemV,
    /// Making a program set-uid or set-gid, with root's rights.
    SetId,
    /// Changing this file, which is in no writable place.
    Outside(PathBuf),
    Protected(PathBuf, Hazard),
}

/// What a call is connecting to, other than one of the server's own calls.
#[derive(Clone, Copy)]
pub(crate) enum Remote<'a> {
    Address(SocketAddr),
    /// With no links in its path.
    Socket(&'a Path),
}

/// What a call needs, and a person could allow.
pub(crate) enum Need {
    /// To connect to someone else's server on localhost.
    Port(SocketAddr),
    Change(PathBuf, Hazard),
}

/// What is about to happen at a place in a root.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    /// A file is made where there was none a moment ago.
    Creation,
    /// A file comes, moves to another name or gets other attributes. No content is lost.
    Entry,
    /// The content may be added to at its end, and stays otherwise.
    Append,
    Content,
    /// The file loses this name.
    Removal,
}

/// Hears of one call, on the supervisor's threads.
pub(crate) trait Observer: Send + Sync {
    fn refused(&self, refusal: Refusal);

    /// The change waits for this, and an error stops it.
    fn before(&self, change: Change, place: &Place) -> io::Result<()>;

    /// Something is about to come to a path that has no folder yet, with a folder that moves.
    fn before_arrival(&self, path: &Path) -> io::Result<()>;

    /// A [`Change::Removal`] did not happen after all.
    fn not_removed(&self, place: &Place);

    /// Whether any file is open that [`Change::Append`] was not followed by [`Change::Content`] for.
    fn relies_on_appending(&self) -> bool;

    fn may_reach(&self, _: Remote<'_>) -> bool {
        false
    }

    /// Whether this protected path is the call's to change after all.
    fn is_exempt(&self, _: &Path) -> bool {
        false
    }

    /// Waits for a need to be met, for as long as `is_wanted` holds, and says whether it was.
    fn seek(&self, _: Need, _is_wanted: &dyn Fn() -> bool) -> bool {
        false
    }

    /// Takes the other end of a connection that the call made to the proxy's address.
    fn serve_proxy(&self, _: TcpStream) {}

    /// The call's processes have gone.
    fn ended(&self) {}
}

thread_local! {
    /// Passes this thread's duties to another.
    pub(super) static HAND_OVER: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

/// Says that this thread is about to be busy for long, so that no other process need wait for it.
pub(crate) fn before_slow_work() {
    if let Some(hand_over) = HAND_OVER.take() {
        hand_over();
    }
}
