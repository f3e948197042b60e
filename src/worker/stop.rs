//! Ends the processes of a call.
//!
//! They are killed at once, but for a built-in tool that blocks or catches the stop signal. That one is
//! renaming the files of one change, or writing out what it had printed, and gets a moment to finish.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use agentbox_sys::unwritten::STOP_SIGNAL;
use rustix::process::{self as kernel, Pid, Signal, WaitOptions};

use crate::base::procfs;

/// The longest that a tool gets to finish.
pub(crate) const FINISHING_TIME: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_micros(200);

fn signal(pid: i32, signal: Signal) {
    let _ = Pid::from_raw(pid).map(|pid| kernel::kill_process(pid, signal));
}

/// Ends these processes, parents first, and waits for those that have something to finish.
pub(super) fn end_gently(mut processes: Vec<i32>) {
    let program = |link: &str| std::fs::metadata(link).ok().map(|file| (file.dev(), file.ino()));
    let (own, began) = (program("/proc/self/exe"), Instant::now());
    // Nothing may go on to its next command, or run a trap, because another process has died.
    processes.iter().for_each(|&pid| signal(pid, Signal::STOP));
    processes.retain(|&pid| {
        let may_finish =
            procfs::heeds(pid, STOP_SIGNAL) && program(&format!("/proc/{pid}/exe")) == own;
        if may_finish {
            drop(agentbox_sys::signal::send(pid, STOP_SIGNAL))
        } else {
            signal(pid, Signal::KILL)
        }
        may_finish
    });
    processes.iter().for_each(|&pid| signal(pid, Signal::CONT));
    while !processes.is_empty() && began.elapsed() < FINISHING_TIME {
        std::thread::sleep(PAUSE);
        processes.retain(|&pid| procfs::heeds(pid, STOP_SIGNAL));
    }
}

/// Kills and reaps everything below this process, which is a subreaper.
pub(super) fn end_descendants() {
    while has_children() {
        for pid in procfs::descendants(std::process::id() as i32) {
            signal(pid, Signal::KILL);
        }
        // A process that was born after the list was read is found in the next round.
        std::thread::sleep(PAUSE);
    }
}

/// Reaps the children that have ended, and says whether any is left.
pub(super) fn has_children() -> bool {
    loop {
        match kernel::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            left => return left.is_ok(),
        }
    }
}
