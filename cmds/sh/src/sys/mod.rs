//! The calls into the C library, behind safe functions. The shell has no other `unsafe` code.

pub mod fd;
pub mod libc_text;
pub mod signal;

use std::ffi::{CStr, CString};
use std::io;
use std::time::Duration;

use crate::text::Bytes;

pub type Pid = i32;

fn check<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// The description of an error, as messages give it.
pub fn cause(error: impl Into<io::Error>) -> String {
    agentbox_tool::text::cause(&error.into())
}

/// Waits for `pid`, or any child if it is -1. Without `block`, `None` means that none has ended.
pub fn wait(pid: Pid, block: bool) -> io::Result<Option<(Pid, std::process::ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` is a live integer.
    let pid =
        check(unsafe { libc::waitpid(pid, &mut status, if block { 0 } else { libc::WNOHANG }) })?;
    Ok((pid > 0).then(|| (pid, std::os::unix::process::ExitStatusExt::from_raw(status))))
}

/// User and system time: first the shell's own, then that of the children it has waited for.
pub fn cpu_times() -> [[Duration; 2]; 2] {
    [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| {
        // SAFETY: a zeroed `rusage` is valid, and the call only fills it.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime]
            .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
    })
}

pub struct Account {
    pub name: Bytes,
    pub home: Bytes,
}

/// The account of the user `name`, or of this process's user.
pub fn account(name: Option<&[u8]>) -> Option<Account> {
    let name = name.map(CString::new).transpose().ok()?;
    // SAFETY: the name is null-terminated. The entry and its strings are valid until the next
    // look-up, and are copied before that.
    unsafe {
        let entry = name
            .map_or_else(|| libc::getpwuid(libc::getuid()), |name| libc::getpwnam(name.as_ptr()));
        let entry = entry.as_ref()?;
        let text = |field| CStr::from_ptr(field).to_bytes().to_vec();
        Some(Account { name: text(entry.pw_name), home: text(entry.pw_dir) })
    }
}

pub fn host_name() -> Bytes {
    rustix::system::uname().nodename().to_bytes().into()
}

/// The soft and the hard limit of a resource.
pub fn resource_limit(resource: u32) -> io::Result<[u64; 2]> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is a live value of the right type.
    check(unsafe { libc::getrlimit(resource as _, &mut limit) })?;
    Ok([limit.rlim_cur, limit.rlim_max])
}

pub fn set_resource_limit(resource: u32, [rlim_cur, rlim_max]: [u64; 2]) -> io::Result<()> {
    // SAFETY: the limit is a live value of the right type.
    check(unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur, rlim_max }) }).map(drop)
}
