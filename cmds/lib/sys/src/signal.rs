//! Signals: their dispositions, the thread's mask, and the set that has been caught.

use std::ffi::{CStr, c_int};
use std::io;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::check;

/// The highest signal's number.
pub const LAST: c_int = 64;

/// What the arrival of a signal does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    /// What the system does by itself.
    Default,
    /// Nothing.
    Ignore,
    /// It is noted for [`pending`], and interrupts a system call.
    Catch,
}

fn action(handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: zeros are valid for every field.
    libc::sigaction { sa_sigaction: handler, ..unsafe { std::mem::zeroed() } }
}

fn current_action(signal: c_int) -> libc::sigaction {
    let mut current = action(libc::SIG_DFL);
    // SAFETY: with no new action the call only fills `current`.
    unsafe { libc::sigaction(signal, null(), &mut current) };
    current
}

/// Sets a signal's disposition, and says whether the signal can have it.
pub fn set(signal: c_int, disposition: Disposition) -> bool {
    let action = action(match disposition {
        Disposition::Default => libc::SIG_DFL,
        Disposition::Ignore => libc::SIG_IGN,
        Disposition::Catch => note as *const () as libc::sighandler_t,
    });
    // SAFETY: the only handler changes an atomic.
    unsafe { libc::sigaction(signal, &action, null_mut()) == 0 }
}

/// Whether the signal is ignored.
pub fn is_ignored(signal: c_int) -> bool {
    current_action(signal).sa_sigaction == libc::SIG_IGN
}

/// Runs `body` with a signal ignored.
pub fn ignoring<T>(signal: c_int, body: impl FnOnce() -> T) -> T {
    let before = current_action(signal);
    set(signal, Disposition::Ignore);
    let result = body();
    // SAFETY: it is the action that was in force.
    unsafe { libc::sigaction(signal, &before, null_mut()) };
    result
}

/// Does what `exec` does to handlers.
pub(crate) fn drop_handlers() {
    for signal in 1..32 {
        if ![libc::SIG_DFL, libc::SIG_IGN].contains(&current_action(signal).sa_sigaction) {
            set(signal, Disposition::Default);
        }
    }
}

/// Undoes whatever this process's parent ignored or blocked.
pub fn reset_all() {
    crate::threads::assert_alone();
    // The raw call also reaches the two signals that glibc keeps for threads, and ignores when it spawns.
    for signal in 1..=LAST {
        // SAFETY: a zeroed action is the default one.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &[0u64; 4], 0usize, size_of::<u64>())
        };
    }
    change_mask(libc::SIG_SETMASK, &set_of(&[]));
}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// The C library calls this before `main`, and so before Rust's runtime ignores `SIGPIPE`.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = {
    extern "C" fn remember() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(libc::SIGPIPE), Relaxed);
    }
    remember
};

/// Gives `SIGPIPE` the disposition that the program was started with, so that a tool whose reader
/// has gone ends quietly.
pub fn restore_sigpipe() {
    if !SIGPIPE_WAS_IGNORED.load(Relaxed) {
        set(libc::SIGPIPE, Disposition::Default);
    }
}

static ARRIVED: AtomicU64 = AtomicU64::new(0);

extern "C" fn note(signal: c_int) {
    ARRIVED.fetch_or(1 << (signal - 1), Relaxed);
}

/// The lowest signal that has been caught and not yet acknowledged.
#[inline]
pub fn pending() -> Option<c_int> {
    let arrived = ARRIVED.load(Relaxed);
    (arrived != 0).then(|| arrived.trailing_zeros() as c_int + 1)
}

/// Takes a signal out of those that are [`pending`].
pub fn acknowledge(signal: c_int) {
    ARRIVED.fetch_and(!(1 << (signal - 1)), Relaxed);
}

/// Drops what the parent of this process had caught.
pub fn forget_pending() {
    ARRIVED.store(0, Relaxed);
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: a zeroed set is the empty set, and `sigaddset` checks the number.
    unsafe {
        let mut set = std::mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Gives the mask as it was.
fn change_mask(how: c_int, signals: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of(&[]);
    // SAFETY: both sets are live.
    unsafe { libc::pthread_sigmask(how, signals, &mut before) };
    before
}

/// Makes a signal to this thread wait.
pub fn block(signal: c_int) {
    change_mask(libc::SIG_BLOCK, &set_of(&[signal]));
}

/// Lets a signal through to this thread.
pub fn unblock(signal: c_int) {
    change_mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
}

/// Whether this thread blocks the signal.
pub fn is_blocked(signal: c_int) -> bool {
    let mask = change_mask(libc::SIG_BLOCK, &set_of(&[]));
    // SAFETY: the set is live, and the call checks the number.
    unsafe { libc::sigismember(&mask, signal) == 1 }
}

/// Takes one of these blocked signals. `None` means that the time ran out, or the wait was interrupted.
pub fn take(signals: &[c_int], within: Duration) -> Option<c_int> {
    let limit = libc::timespec {
        tv_sec: within.as_secs().min(1 << 30) as _,
        tv_nsec: within.subsec_nanos() as _,
    };
    // SAFETY: the set and the limit are live, and no details are asked for.
    check(unsafe { libc::sigtimedwait(&set_of(signals), null_mut(), &limit) }).ok()
}

/// While this lives, a signal to this thread waits, and takes effect when it is dropped.
///
/// A call that is cancelled gets `SIGKILL` two seconds after its `SIGTERM`, so slow work belongs
/// before this. Another thread could still take the signal: start threads while one of these lives,
/// and they never do.
pub struct SignalsHeld {
    before: libc::sigset_t,
    /// The mask belongs to a thread.
    _not_send: PhantomData<*const ()>,
}

impl SignalsHeld {
    /// Blocks every signal that can be blocked.
    #[expect(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        let mut all = set_of(&[]);
        // SAFETY: the set is live.
        unsafe { libc::sigfillset(&mut all) };
        Self { before: change_mask(libc::SIG_BLOCK, &all), _not_send: PhantomData }
    }
}

impl Drop for SignalsHeld {
    fn drop(&mut self) {
        change_mask(libc::SIG_SETMASK, &self.before);
    }
}

/// Sends a signal as `kill` does, where 0 and negative numbers name groups.
pub fn send(pid: i32, signal: c_int) -> io::Result<()> {
    // SAFETY: the call takes plain numbers.
    check(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// The same through a descriptor of the process, which cannot come to mean another.
pub fn send_through(process: std::os::fd::BorrowedFd<'_>, signal: c_int) -> io::Result<()> {
    let process = std::os::fd::AsRawFd::as_raw_fd(&process);
    // SAFETY: with no information attached, the call reads no memory.
    check(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, process, signal, 0usize, 0) })
        .map(drop)
}

/// The C library's words for a signal, such as `Terminated`.
pub fn description(signal: c_int) -> String {
    // SAFETY: `strsignal` gives a null-terminated string for any number, in a constant or in this
    // thread's own buffer.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}
