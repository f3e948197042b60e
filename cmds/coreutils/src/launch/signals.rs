//! Signals by name, and their dispositions and mask in this process.

use std::ffi::c_int;
use std::time::Duration;

use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

/// The number of `TERM`, `SIGTERM` or `15`.
pub fn parse(word: &str) -> Result<c_int> {
    let number = uucore::signals::signal_by_name_or_value(word);
    number
        .map(|number| number as c_int)
        .ok_or_else(|| Error::usage(format!("{}: invalid signal", quote(word))))
}

/// A signal's name without `SIG`, or else its number.
pub fn name(signal: c_int) -> String {
    let name = uucore::signals::signal_name_by_value(signal as usize);
    name.map_or_else(|| signal.to_string(), |name| name.to_string())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Handling {
    Default,
    Ignore,
    Block,
    Unblock,
}

/// Returns false for a signal that cannot be handled so.
pub fn set(signal: c_int, handling: Handling) -> bool {
    // SAFETY: neither disposition runs any code, and the set is initialised.
    unsafe {
        match handling {
            Handling::Default => libc::signal(signal, libc::SIG_DFL) != libc::SIG_ERR,
            Handling::Ignore => libc::signal(signal, libc::SIG_IGN) != libc::SIG_ERR,
            Handling::Block => {
                libc::sigprocmask(libc::SIG_BLOCK, &set_of(&[signal]), std::ptr::null_mut()) == 0
            }
            Handling::Unblock => {
                libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(&[signal]), std::ptr::null_mut()) == 0
            }
        }
    }
}

/// Whether `signal` is blocked, and whether it is ignored.
pub fn state(signal: c_int) -> (bool, bool) {
    // SAFETY: zeroed structures are valid, and with nothing new to set both calls only read.
    unsafe {
        let (mut mask, mut action) = (set_of(&[]), std::mem::zeroed::<libc::sigaction>());
        libc::sigprocmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
        libc::sigaction(signal, std::ptr::null(), &mut action);
        (libc::sigismember(&mask, signal) == 1, action.sa_sigaction == libc::SIG_IGN)
    }
}

/// Takes one of these blocked signals. `None` means that the time ran out, or the wait was interrupted.
pub fn take(signals: &[c_int], within: Duration) -> Option<c_int> {
    let limit = libc::timespec {
        tv_sec: within.as_secs().min(1 << 30) as _,
        tv_nsec: within.subsec_nanos() as _,
    };
    // SAFETY: the set and the limit are initialised, and no details are asked for.
    Some(unsafe { libc::sigtimedwait(&set_of(signals), std::ptr::null_mut(), &limit) })
        .filter(|&signal| signal > 0)
}

/// Sends `signal` as `kill` does, to a process that may have ended already.
pub fn send(pid: i32, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: a zeroed set is the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
