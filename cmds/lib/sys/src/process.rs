//! Forking, executing and waiting, and what a process may use and has used.

use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::environment::leak_array;
use crate::{check, threads};

/// A process that this one started. Dropping it neither waits nor kills.
#[derive(Debug)]
pub struct Child(libc::pid_t);

impl Child {
    /// Its process id.
    pub fn id(&self) -> i32 {
        self.0
    }

    /// Waits for it to end.
    pub fn wait(self) -> io::Result<ExitStatus> {
        self.wait_into(None)
    }

    /// The same, and gives what it has used.
    pub fn wait_with_usage(self) -> io::Result<(ExitStatus, libc::rusage)> {
        let mut usage = no_usage();
        Ok((self.wait_into(Some(&mut usage))?, usage))
    }

    fn wait_into(self, usage: Option<&mut libc::rusage>) -> io::Result<ExitStatus> {
        let (mut status, usage) = (0, usage.map_or(std::ptr::null_mut(), std::ptr::from_mut));
        // SAFETY: `status` is live, and `usage` is live or null.
        while let Err(error) = check(unsafe { libc::wait4(self.0, &mut status, 0, usage) }) {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(ExitStatus::from_raw(status))
    }
}

/// Waits for `pid`, or any child if it is -1, until a signal is caught. Without `block`, `None`
/// means that none has ended.
pub fn wait(pid: i32, block: bool) -> io::Result<Option<(i32, ExitStatus)>> {
    let (mut status, flags) = (0, if block { 0 } else { libc::WNOHANG });
    // SAFETY: `status` is a live integer.
    let pid = check(unsafe { libc::waitpid(pid, &mut status, flags) })?;
    Ok((pid > 0).then(|| (pid, ExitStatus::from_raw(status))))
}

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this process, as opposed to its ancestors, has called [`fork`].
pub fn has_forked() -> bool {
    HAS_FORKED.load(Relaxed)
}

/// Forks, unless another thread is running. The parent gets the child, and the child gets `None`.
pub fn fork() -> io::Result<Option<Child>> {
    if !threads::is_alone() {
        return Err(io::Error::other("cannot fork a process that has several threads"));
    }
    // SAFETY: the process has one thread, so the child inherits no lock that is held.
    let pid = unsafe { libc::fork() };
    HAS_FORKED.store(pid != 0, Relaxed);
    Ok((check(pid)? != 0).then_some(Child(pid)))
}

/// Ends the process at once, with no destructors and no exit handlers.
pub fn exit(status: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// Replaces the process with a program. It returns only with the reason why it could not.
pub fn execute(program: &Path, argv: &[OsString]) -> io::Error {
    let Ok(program) = CString::new(program.as_os_str().as_bytes()) else {
        return io::Error::from_raw_os_error(libc::ENOENT);
    };
    let argv = leak_array(argv.iter().map(|word| word.as_bytes()));
    // SAFETY: the path and the array are null-terminated.
    unsafe { libc::execv(program.as_ptr(), argv) };
    io::Error::last_os_error()
}

/// Does what `exec` does to signal handlers and to close-on-exec descriptors other than `keep`, and
/// exits with the status that `main` gives. The owners of those descriptors never run again.
pub fn start_afresh(keep: Option<std::os::fd::RawFd>, main: impl FnOnce() -> u8) -> ! {
    crate::signal::drop_handlers();
    crate::fd::close_those_for_exec(keep);
    let status = std::panic::catch_unwind(std::panic::AssertUnwindSafe(main));
    exit(status.unwrap_or(PANICKED))
}

/// The exit code of a panic, as Rust programs give it.
pub const PANICKED: u8 = 101;

fn no_usage() -> libc::rusage {
    // SAFETY: zeros are valid for every field.
    unsafe { std::mem::zeroed() }
}

/// User and system time: first this process's own, then that of the children it has waited for.
pub fn cpu_times() -> [[Duration; 2]; 2] {
    [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| {
        let mut usage = no_usage();
        // SAFETY: the call only fills `usage`.
        unsafe { libc::getrusage(who, &mut usage) };
        [usage.ru_utime, usage.ru_stime]
            .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
    })
}

/// The soft and the hard limit of a resource.
pub fn resource_limit(resource: u32) -> io::Result<[u64; 2]> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a live value of the right type.
    check(unsafe { libc::getrlimit(resource as _, &mut limit) })?;
    Ok([limit.rlim_cur, limit.rlim_max])
}

/// Sets the soft and the hard limit of a resource.
pub fn set_resource_limit(resource: u32, [rlim_cur, rlim_max]: [u64; 2]) -> io::Result<()> {
    // SAFETY: the limit is a live value of the right type.
    check(unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur, rlim_max }) }).map(drop)
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use crate::{environment, fd};

    #[test]
    fn what_changes_the_whole_process_is_refused_beside_another_thread() {
        let attempts: [fn(); 5] = [
            || environment::set("NEVER", "set"),
            || environment::replace(&[]),
            || fd::close(900),
            || _ = fd::borrow(900),
            || _ = fd::redirect(fd::borrow(2), 900),
        ];
        // This thread outlives each of the others.
        let threads = attempts.map(|attempt| std::thread::spawn(move || catch_unwind(attempt)));
        let fork = std::thread::spawn(super::fork);
        assert!(fork.join().unwrap().unwrap_err().to_string().contains("several threads"));
        assert_eq!(threads.map(|thread| thread.join().unwrap().is_err()), [true; 5]);
        assert_eq!(std::env::var_os("NEVER"), None);
    }
}
