//! Signals: their names, their dispositions, and the set that has arrived.

use std::ffi::CStr;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Pid, check};

pub type Signal = i32;

pub const LAST: Signal = 64;
const FIRST_REAL_TIME: Signal = 34;
const NAMES: [&str; 32] = [
    "EXIT", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV",
    "USR2", "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU",
    "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// The name without `SIG`.
pub fn name(signal: Signal) -> Option<String> {
    Some(match signal {
        0..32 => NAMES[signal as usize].into(),
        FIRST_REAL_TIME => "RTMIN".into(),
        35..50 => format!("RTMIN+{}", signal - FIRST_REAL_TIME),
        50..LAST => format!("RTMAX-{}", LAST - signal),
        LAST => "RTMAX".into(),
        _ => return None,
    })
}

/// The signal that a number or a name, in any case and with or without `SIG`, stands for.
pub fn parse(word: &[u8]) -> Option<Signal> {
    if let Some(number) = crate::text::integer(word) {
        return (0..=LAST).find(|&signal| i64::from(signal) == number);
    }
    let word = word.to_ascii_uppercase();
    let word = word.strip_prefix(b"SIG").unwrap_or(&word);
    (0..=LAST).find(|&signal| name(signal).is_some_and(|name| name.as_bytes() == word))
}

pub fn description(signal: Signal) -> String {
    // SAFETY: `strsignal` gives a null-terminated string for any number.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

static ARRIVED: AtomicU64 = AtomicU64::new(0);

extern "C" fn note(signal: Signal) {
    ARRIVED.fetch_or(1 << (signal - 1), Relaxed);
}

/// The lowest signal that has been caught and not yet acted on.
#[inline]
pub fn pending() -> Option<Signal> {
    let arrived = ARRIVED.load(Relaxed);
    (arrived != 0).then(|| arrived.trailing_zeros() as Signal + 1)
}

pub fn acknowledge(signal: Signal) {
    ARRIVED.fetch_and(!(1 << (signal - 1)), Relaxed);
}

/// Drops what the parent of this process had caught.
pub fn forget_pending() {
    ARRIVED.store(0, Relaxed);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignore,
    /// It is noted for [`pending`], and interrupts a system call.
    Catch,
}

pub fn set(signal: Signal, disposition: Disposition) {
    // SAFETY: a zeroed `sigaction` is valid, and the handler only changes an atomic.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = match disposition {
            Disposition::Default => libc::SIG_DFL,
            Disposition::Ignore => libc::SIG_IGN,
            Disposition::Catch => note as *const () as libc::sighandler_t,
        };
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn send(pid: Pid, signal: Signal) -> io::Result<()> {
    // SAFETY: the call takes plain numbers.
    check(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// Runs `body` with signals held back, so that a fork can settle its dispositions first.
pub fn deferred<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: zeroed sets are valid, and the calls only read and fill them.
    unsafe {
        let [mut all, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_BLOCK, &all, &mut before);
        let result = body();
        libc::sigprocmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
