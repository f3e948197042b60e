//! Whether this process has one thread.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;

// glibc has this flag since 2.32, and musl lacks it. Only assembly can make a reference weak.
std::arch::global_asm!(
    ".weak __libc_single_threaded",
    ".pushsection .data.rel.ro.agentbox_never_threaded, \"aw\"",
    ".balign 8",
    ".globl agentbox_never_threaded",
    ".hidden agentbox_never_threaded",
    "agentbox_never_threaded: .dc.a __libc_single_threaded",
    ".popsection",
);

// SAFETY: it is null, or the address of a byte that the C library keeps for good.
unsafe extern "C" {
    #[link_name = "agentbox_never_threaded"]
    safe static NEVER_THREADED: Option<&'static AtomicU8>;
}

/// It costs one load in a process that has never started a thread.
#[inline]
pub fn is_alone() -> bool {
    NEVER_THREADED.is_some_and(|flag| flag.load(Relaxed) != 0) || kernel_lists_one()
}

#[cold]
fn kernel_lists_one() -> bool {
    // The kernel still lists a thread for a moment after it was joined.
    for pause in (0..10).map(|round| Duration::from_millis(1 << round)) {
        // The directory has two links of its own, and one for each thread.
        match std::fs::metadata("/proc/self/task").map(|tasks| tasks.nlink()) {
            Ok(..=3) => return true,
            Ok(_) => std::thread::sleep(pause),
            // With neither the flag nor /proc there is no way to know, and a shell must still run.
            Err(_) => return NEVER_THREADED.is_none(),
        }
    }
    false
}

#[inline]
#[track_caller]
pub fn assert_alone() {
    assert!(is_alone(), "this needs a process with one thread");
}
