//! The processes of one running call, as the server sees them from outside.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use agentbox_sys::signal::send_through;
use rustix::process::{self as kernel, Pid, PidfdFlags};
use tokio::sync::watch;

use crate::base::procfs;

#[derive(Default)]
pub(crate) struct ProcessTree {
    /// The keeper's id while the call runs, and otherwise 0.
    keeper: AtomicI32,
    /// The exit code of the call's command, if that has left processes running.
    left_behind: watch::Sender<Option<u8>>,
    is_in_background: AtomicBool,
}

/// While this lives, the tree is what is below one keeper.
pub(super) struct Rooted<'a>(&'a ProcessTree);

impl Drop for Rooted<'_> {
    fn drop(&mut self) {
        self.0.keeper.store(0, Relaxed);
    }
}

impl ProcessTree {
    pub(super) fn root_at(&self, keeper: i32) -> Rooted<'_> {
        self.keeper.store(keeper, Relaxed);
        Rooted(self)
    }

    fn keeper(&self) -> Option<i32> {
        Some(self.keeper.load(Relaxed)).filter(|&keeper| keeper != 0)
    }

    /// Parents first.
    pub fn processes(&self) -> Vec<i32> {
        self.keeper().map(procfs::descendants).unwrap_or_default()
    }

    /// As `kill(2)` on a process or a group of this tree. `false` means that it has none such.
    pub fn signal(&self, target: i32, signal: i32) -> bool {
        if target > 0 {
            return self.signal_one(target, signal);
        }
        let is_member = |pid: &i32| procfs::status(*pid).is_some_and(|it| -it.group == target);
        let members = self.processes().into_iter().filter(is_member);
        members.filter(|&pid| self.signal_one(pid, signal)).count() > 0
    }

    /// Asks every process to end.
    pub fn terminate(&self) {
        let processes = self.processes();
        for signal in [libc::SIGTERM, libc::SIGCONT] {
            processes.iter().for_each(|&pid| _ = self.signal_one(pid, signal));
        }
    }

    fn signal_one(&self, pid: i32, signal: i32) -> bool {
        // The handle comes first, so that the id cannot pass to another process after the check.
        let handle = Pid::from_raw(pid).map(|pid| kernel::pidfd_open(pid, PidfdFlags::empty()));
        let (Some(Ok(handle)), Some(keeper)) = (handle, self.keeper()) else { return false };
        procfs::descends_from(pid, keeper) && send_through(handle.as_fd(), signal).is_ok()
    }

    pub(super) fn note_left_behind(&self, exit_code: u8) {
        self.move_to_background();
        self.left_behind.send_replace(Some(exit_code));
    }

    /// The exit code of the call's command, if it has ended and left processes running.
    pub fn command_exit(&self) -> Option<u8> {
        *self.left_behind.borrow()
    }

    /// Completes when there is a [`command_exit`](Self::command_exit).
    pub async fn left_behind(&self) -> u8 {
        let _ = self.left_behind.subscribe().wait_for(Option::is_some).await;
        self.command_exit().unwrap_or_default()
    }

    /// From now on it gives way to the calls that someone waits for.
    pub fn move_to_background(&self) {
        self.is_in_background.store(true, Relaxed);
    }

    pub(super) fn is_in_background(&self) -> bool {
        self.is_in_background.load(Relaxed)
    }
}
