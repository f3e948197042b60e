//! Keeps signals, priorities and limits among the processes of one call.

use crate::base::procfs;
use crate::sandbox::linux::filter::{ON_PROCESS, SIGNALS};
use crate::sandbox::linux::sys::{Notification, Response};

/// The answer to a system call that acts on a process, or `None` for any other. The call's
/// processes are the descendants of `keeper`.
pub(super) fn answer(notification: &Notification, keeper: i32) -> Option<Response> {
    const PRIO_PROCESS: i32 = 0;
    const IOPRIO_WHO_PROCESS: i32 = 1;
    let [first, second] = [0, 1].map(|at| notification.args[at] as i32);
    let on_process = |pid| match pid {
        0 => Response::Proceed,
        _ if procfs::descends_from(pid, keeper) => Response::Proceed,
        _ if procfs::status(pid).is_none() => Response::Fail(libc::ESRCH),
        _ => Response::Fail(libc::EPERM),
    };
    Some(match notification.call {
        libc::SYS_setpriority if first == PRIO_PROCESS => on_process(second),
        libc::SYS_ioprio_set if first == IOPRIO_WHO_PROCESS => on_process(second),
        libc::SYS_setpriority | libc::SYS_ioprio_set => Response::Fail(libc::EPERM),
        // A call has sessions of its own, so a group with one member inside is wholly inside.
        libc::SYS_kill if first < 0 => {
            let is_member = |pid| procfs::status(pid).is_some_and(|status| -status.group == first);
            match procfs::descendants(keeper).into_iter().any(is_member) {
                true => Response::Proceed,
                false => Response::Fail(libc::ESRCH),
            }
        }
        call if ON_PROCESS.contains(&call) || SIGNALS.contains(&call) => on_process(first),
        _ => return None,
    })
}
