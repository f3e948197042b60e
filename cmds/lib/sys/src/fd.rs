//! Descriptors by number, as a shell script names them.
//!
//! Nothing can tell whether a Rust value owns a number. What is checked is that no other thread
//! runs, so that no owner can be at work: for any but the standard streams, that is a panic.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use crate::check;
use crate::threads::assert_alone;

#[inline]
#[track_caller]
fn assert_unshared(fd: RawFd) {
    if fd > 2 {
        assert_alone();
    }
}

/// Lends a number to one system call, which fails if it is not open.
#[inline]
pub fn borrow(fd: RawFd) -> BorrowedFd<'static> {
    assert_unshared(fd);
    // SAFETY: the number is not -1, and no other thread can close it during the call.
    unsafe { BorrowedFd::borrow_raw(if fd < 0 { RawFd::MAX } else { fd }) }
}

/// Closes a number that no Rust value will use or drop again.
pub fn close(fd: RawFd) {
    assert_alone();
    // SAFETY: the call touches no memory, and no other thread is using the number.
    unsafe { libc::close(fd) };
}

/// The same for every number from `first` on.
pub fn close_from(first: u32) {
    assert_alone();
    // SAFETY: as in `close`.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) };
}

/// Makes descriptor `to` a copy of `from` that survives `exec`.
pub fn redirect(from: BorrowedFd<'_>, to: RawFd) -> io::Result<()> {
    assert_unshared(to);
    let from = from.as_raw_fd();
    // SAFETY: neither call touches memory, and `to` stays open throughout.
    check(unsafe {
        if from == to { libc::fcntl(to, libc::F_SETFD, 0) } else { libc::dup2(from, to) }
    })
    .map(drop)
}

/// Closes the descriptors that `exec` would close, other than `keep`.
pub(crate) fn close_those_for_exec(keep: Option<RawFd>) {
    // One `poll` finds the open descriptors of a block far faster than /proc, which may be absent.
    const BLOCK: usize = 128;
    for first in (3..).step_by(BLOCK) {
        let mut block: [libc::pollfd; BLOCK] = std::array::from_fn(|at| libc::pollfd {
            fd: first + at as RawFd,
            events: 0,
            revents: 0,
        });
        // SAFETY: `block` has BLOCK entries. If the call fails, each is taken as possibly open.
        unsafe { libc::poll(block.as_mut_ptr(), BLOCK as _, 0) };
        let mut any_open = false;
        for fd in block.iter().filter(|entry| entry.revents != libc::POLLNVAL).map(|entry| entry.fd)
        {
            // SAFETY: the call only reads the number's flags.
            let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
            any_open |= flags >= 0;
            if flags > 0 && keep != Some(fd) {
                close(fd);
            }
        }
        if !any_open && first > BLOCK as RawFd {
            break;
        }
    }
}
