//! The few process-wide resets that have no safe wrapper.

/// Closes every descriptor from `first` on. Nothing in this process may own one.
pub(super) fn close_from(first: u32) {
    // SAFETY: the caller has opened none, so these are only what the parent left open.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) };
}

/// Undoes whatever the server's own parent ignored or blocked, so that calls start alike everywhere.
pub(super) fn reset_signals() {
    // SAFETY: a zeroed action is the default one, and a zeroed set is the empty set.
    unsafe {
        // The raw call also reaches the two signals that glibc keeps to itself, and ignores when it spawns.
        for signal in 1..=64 {
            libc::syscall(libc::SYS_rt_sigaction, signal, &[0u64; 4], 0usize, size_of::<u64>());
        }
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
    }
}

/// Closes a descriptor whose owner is a frame that this process will never return to.
pub(super) fn close_abandoned(fd: std::os::fd::BorrowedFd<'_>) {
    // SAFETY: by the caller's word, nothing uses or drops the owner again.
    unsafe { libc::close(std::os::fd::AsRawFd::as_raw_fd(&fd)) };
}
