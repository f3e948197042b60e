//! Forking, waiting, and giving a fork the state that `exec` would have given it.
//!
//! Whatever changes the process here needs it to have one thread. A tool that
//! starts threads must not start commands or fork.

use std::ffi::{CString, OsString, c_char, c_int};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::Exit;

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
        let mut status = 0;
        // SAFETY: `status` is a live integer.
        while unsafe { libc::waitpid(self.0, &mut status, 0) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(ExitStatus::from_raw(status))
    }
}

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this process, as opposed to its ancestors, has called [`fork`].
pub fn has_forked() -> bool {
    HAS_FORKED.load(Relaxed)
}

/// Forks. The parent gets the child, and the child gets `None`.
pub fn fork() -> io::Result<Option<Child>> {
    // SAFETY: the process has one thread, so the child inherits no lock that is held.
    let pid = unsafe { libc::fork() };
    HAS_FORKED.store(pid != 0, Relaxed);
    match pid {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        pid => Ok(Some(Child(pid))),
    }
}

/// Ends the process at once, with no destructors and no exit handlers.
pub fn exit(status: Exit) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status.code().into()) }
}

/// Makes descriptor `to` a copy of `from` that survives `exec`.
pub fn redirect(from: BorrowedFd<'_>, to: RawFd) -> io::Result<()> {
    let from = from.as_raw_fd();
    // SAFETY: both calls act on descriptor numbers alone, and the caller gives up what `to` was.
    let result = unsafe {
        if from == to { libc::fcntl(to, libc::F_SETFD, 0) } else { libc::dup2(from, to) }
    };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// A null-terminated array of C strings, which is never freed. A NUL ends its word, as in C.
fn leak_array<'a>(words: impl Iterator<Item = &'a [u8]>) -> *const *const c_char {
    let leak = |word: &[u8]| [word, b"\0"].concat().leak().as_ptr().cast::<c_char>();
    words.map(leak).chain([std::ptr::null()]).collect::<Vec<_>>().leak().as_ptr()
}

/// Replaces the whole environment with these `NAME=VALUE` entries.
pub fn set_environment(entries: &[OsString]) {
    // SAFETY: the array is well formed and lives for ever, and no other thread reads `environ`.
    unsafe { environ = leak_array(entries.iter().map(|entry| entry.as_bytes())) };
}

/// Sets one variable. The name holds no `=`, and neither holds a NUL.
pub fn set_variable(name: impl AsRef<std::ffi::OsStr>, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var(name, value) };
}

/// The environment as `NAME=VALUE` entries, in order.
pub fn environment() -> Vec<OsString> {
    std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref())).collect()
}

/// Replaces the process with a program. It returns only with the reason why it could not.
pub(crate) fn execute(program: &Path, argv: &[OsString]) -> io::Error {
    let Ok(program) = CString::new(program.as_os_str().as_bytes()) else {
        return io::Error::from_raw_os_error(libc::ENOENT);
    };
    let argv = leak_array(argv.iter().map(|word| word.as_bytes()));
    // SAFETY: the path and both arrays are null-terminated.
    unsafe { libc::execve(program.as_ptr(), argv, environ) };
    io::Error::last_os_error()
}

/// Does what `exec` does to signal handlers and to close-on-exec descriptors other than `keep`.
pub(crate) fn shed_inheritance(keep: Option<RawFd>) {
    for signal in 1..32 {
        if !is_ignored_or_default(signal) {
            // SAFETY: the default disposition is always valid.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
    // One `poll` finds the open descriptors of a block far faster than /proc, which may be absent.
    const BLOCK: usize = 128;
    for first in (3..).step_by(BLOCK) {
        let mut block: [libc::pollfd; BLOCK] = std::array::from_fn(|at| libc::pollfd {
            fd: first + at as RawFd,
            events: 0,
            revents: 0,
        });
        // SAFETY: `block` has BLOCK entries. If the call fails, each is taken as possibly open.
        unsafe { libc::poll(block.as_mut_ptr(), BLOCK as _, 0) };
        let mut any_open = false;
        for fd in block.iter().filter(|entry| entry.revents != libc::POLLNVAL).map(|entry| entry.fd)
        {
            // SAFETY: the owners of these descriptors are the parent's code, which never runs again.
            unsafe {
                let flags = libc::fcntl(fd, libc::F_GETFD);
                any_open |= flags >= 0;
                if flags > 0 && keep != Some(fd) {
                    libc::close(fd);
                }
            }
        }
        if !any_open && first > BLOCK as RawFd {
            break;
        }
    }
}

fn disposition(signal: c_int) -> libc::sighandler_t {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn is_ignored_or_default(signal: c_int) -> bool {
    [libc::SIG_DFL, libc::SIG_IGN].contains(&disposition(signal))
}

static REAL_ARGV: AtomicPtr<*const c_char> = AtomicPtr::new(std::ptr::null_mut());
static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// glibc calls this before `main`, and so before Rust's runtime ignores `SIGPIPE`.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn(c_int, *mut *const c_char) = {
    extern "C" fn remember(argc: c_int, argv: *mut *const c_char) {
        if cfg!(target_env = "gnu") && argc > 0 {
            REAL_ARGV.store(argv, Relaxed);
        }
        SIGPIPE_WAS_IGNORED.store(disposition(libc::SIGPIPE) == libc::SIG_IGN, Relaxed);
    }
    remember
};

/// Gives `SIGPIPE` the disposition that the program was started with, so that a tool whose reader
/// has gone ends quietly.
pub fn restore_sigpipe() {
    if !SIGPIPE_WAS_IGNORED.load(Relaxed) {
        // SAFETY: the default disposition is always valid.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    }
}

/// Makes `std::env::args` give `name` alone, for libraries that read their own name from it.
pub fn set_program_name(name: &str) {
    let argv = REAL_ARGV.load(Relaxed);
    if !argv.is_null() {
        // SAFETY: the real array is writable and has at least one word and its terminator. The
        // standard library reads it afresh on each use, and stops at the first null.
        unsafe { argv.copy_from(leak_array([name.as_bytes()].into_iter()), 2) };
    }
}
