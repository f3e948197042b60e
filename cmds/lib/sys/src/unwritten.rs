//! Writes out what a tool had printed into its buffer, when its call is stopped.

use std::ffi::c_int;
use std::io::ErrorKind;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

/// What a stopped call sends a built-in tool that catches or blocks it. Scripts trap the usual
/// signals, and must not go on because their call was stopped.
pub const STOP_SIGNAL: c_int = crate::signal::LAST;

const FLUSHING: u8 = 1;
const STOPPED: u8 = 2;

static START: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static LENGTH: AtomicUsize = AtomicUsize::new(0);
static STATE: AtomicU8 = AtomicU8::new(0);

/// Has the handler write from the start of this buffer, as much as was last [noted](note).
///
/// Only the kernel reads it, so a buffer that has moved or gone costs output and no more.
pub fn watch(buffer: &[u8]) {
    START.store(buffer.as_ptr().cast_mut(), Relaxed);
    // SAFETY: the handler makes only calls that are safe in one.
    unsafe { libc::signal(STOP_SIGNAL, stop as *const () as libc::sighandler_t) };
}

/// Notes how much of the buffer is waiting.
#[inline]
pub fn note(length: usize) {
    LENGTH.store(length, Release);
}

/// Runs the owner's own flush. A stop that comes meanwhile waits for it, or bytes would go out twice.
pub fn flushing<T>(flush: impl FnOnce() -> T) -> T {
    while STATE.fetch_or(FLUSHING, AcqRel) & STOPPED != 0 {
        // The handler runs on another thread, and is about to end the process.
        std::thread::park();
    }
    let result = flush();
    if STATE.fetch_and(!FLUSHING, AcqRel) & STOPPED != 0 {
        end();
    }
    result
}

extern "C" fn stop(_: c_int) {
    if STATE.fetch_or(STOPPED, AcqRel) != 0 {
        return;
    }
    let (mut left, mut next) = (LENGTH.load(Acquire), START.load(Relaxed));
    while left > 0 {
        // SAFETY: the kernel checks the range, and only reads it.
        match crate::check(unsafe { libc::write(1, next.cast(), left) }).map_err(|it| it.kind()) {
            Ok(written @ 1..) => {
                (left, next) = (left - written as usize, next.wrapping_offset(written))
            }
            Err(ErrorKind::Interrupted) => {}
            Err(ErrorKind::WouldBlock) => {
                let mut stdout = libc::pollfd { fd: 1, events: libc::POLLOUT, revents: 0 };
                // SAFETY: there is one entry.
                unsafe { libc::poll(&mut stdout, 1, -1) };
            }
            _ => break,
        }
    }
    end()
}

fn end() -> ! {
    crate::process::exit(128 + libc::SIGKILL as u8)
}
