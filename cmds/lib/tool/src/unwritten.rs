//! Writes out what a tool had printed into its buffer, when its call is stopped.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};

/// What a stopped call sends a built-in tool that catches or blocks it. Scripts trap the usual
/// signals, and must not go on because their call was stopped.
pub const STOP_SIGNAL: c_int = 64;

const FLUSHING: u8 = 1;
const STOPPED: u8 = 2;

static START: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static LENGTH: AtomicUsize = AtomicUsize::new(0);
static STATE: AtomicU8 = AtomicU8::new(0);

/// Has the handler write from this buffer.
///
/// # Safety
///
/// The buffer must not move or go while the length that was [noted](note) is above 0.
pub(crate) unsafe fn watch(buffer: *const u8) {
    START.store(buffer.cast_mut(), Relaxed);
    // SAFETY: the handler makes only calls that are safe in one.
    unsafe { libc::signal(STOP_SIGNAL, stop as *const () as libc::sighandler_t) };
}

/// Notes how much of the buffer is waiting.
#[inline]
pub(crate) fn note(length: usize) {
    LENGTH.store(length, Release);
}

/// Runs the owner's own flush. A stop that comes meanwhile waits for it, or bytes would go out twice.
pub(crate) fn flushing<T>(flush: impl FnOnce() -> T) -> T {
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
    let (length, start) = (LENGTH.load(Acquire), START.load(Relaxed));
    // SAFETY: `watch` was given a buffer that holds this much, and its owner can only add to it now.
    let waiting = unsafe { std::slice::from_raw_parts(start, length) };
    let _ = crate::output::write_all(rustix::stdio::stdout(), waiting);
    end()
}

fn end() -> ! {
    crate::process::exit(crate::Exit::new(128 + libc::SIGKILL as u8))
}
