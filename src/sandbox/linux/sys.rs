//! The system calls of Landlock and seccomp, behind safe functions.

use std::ffi::{c_long, c_ulong};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn check(result: i32) -> io::Result<()> {
    checked(result.into()).map(drop)
}

/// The kernel's Landlock version, or 0.
pub(super) fn landlock_abi() -> u8 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no attributes.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    abi.clamp(0, 255) as u8
}

pub(super) fn enter_landlock(ruleset: &OwnedFd) -> io::Result<()> {
    // SAFETY: the call takes a descriptor and flags.
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
        .map(drop)
}

/// Narrows this thread's capabilities. Under `no_new_privs`, `exec` cannot bring any back.
pub(super) fn keep_only_capabilities(kept: CapabilitySet) -> io::Result<()> {
    let held = capabilities(None)?;
    let (effective, permitted) = (held.effective & kept, held.permitted & kept);
    Ok(set_capabilities(
        None,
        CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() },
    )?)
}

pub(super) fn has_seccomp_notification() -> bool {
    let action = libc::SECCOMP_RET_USER_NOTIF;
    // SAFETY: the call reads one `u32`.
    unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0 }
}

pub(super) fn is_filtered() -> bool {
    // SAFETY: the call takes no arguments.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) != 0 }
}

/// Whether any process has the file open for writing. `false` only where that is certain.
pub(crate) fn may_have_writer(file: &std::fs::File) -> bool {
    const F_SETSIG: i32 = 10;
    let fd = file.as_raw_fd();
    // SAFETY: the calls take integers. A writer that comes during the lease sends a signal that is ignored.
    unsafe {
        libc::fcntl(fd, F_SETSIG, libc::SIGURG) != 0
            || libc::fcntl(fd, libc::F_SETLEASE, libc::F_RDLCK) != 0
            || libc::fcntl(fd, libc::F_SETLEASE, libc::F_UNLCK) != 0
    }
}

/// Binds to an address as a caller spelt it.
pub(super) fn bind(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the call reads that many bytes.
    check(unsafe { libc::bind(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) })
}

/// Connects to an address as a caller spelt it.
pub(super) fn connect(socket: &OwnedFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the call reads that many bytes.
    check(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) })
}

pub(super) fn tie_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    let (fd, name) = (socket.as_raw_fd(), c"lo");
    // SAFETY: the call reads the name's three bytes.
    check(unsafe {
        libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_BINDTODEVICE, name.as_ptr().cast(), 3)
    })
}

/// The number under `/dev/pts` of the terminal whose other side this is.
pub(super) fn terminal_number(master: &OwnedFd) -> io::Result<u32> {
    let mut number = 0u32;
    // SAFETY: the call writes one `u32`.
    check(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number) }).map(|()| number)
}

/// Gives this thread a working directory and a umask that no other shares.
pub(super) fn leave_shared_directory() -> io::Result<()> {
    // SAFETY: the call takes flags, and this one leaves descriptors and memory shared.
    check(unsafe { libc::unshare(libc::CLONE_FS) })
}

fn seccomp(program: &[libc::sock_filter], flags: c_ulong) -> io::Result<c_long> {
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel copies the program, which outlives the call.
    checked(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
}

pub(super) fn install_filter(program: &[libc::sock_filter]) -> io::Result<()> {
    seccomp(program, 0).map(drop)
}

pub(super) fn install_supervised_filter(program: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: with these flags the result is a new descriptor that nothing else owns.
    seccomp(program, flags).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

const RECEIVE: c_ulong = 0xc050_2100;
const SEND: c_ulong = 0xc018_2101;
const IS_VALID: c_ulong = 0x4008_2102;
const ADD_FD: c_ulong = 0x4018_2103;
const SET_FLAGS: c_ulong = 0x4008_2104;

/// From Linux 6.6 on, has the caller and the supervisor take turns on one processor, which is quicker.
pub(super) fn wake_synchronously(listener: &OwnedFd) -> bool {
    // SAFETY: the call takes flags.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS as _, 1u64) == 0 }
}

/// A system call that waits for the supervisor's answer.
pub(super) struct Notification<'a> {
    listener: &'a OwnedFd,
    id: u64,
    /// The calling thread.
    pub thread: i32,
    pub call: c_long,
    pub args: [u64; 6],
}

pub(super) enum Response {
    /// The supervisor made the call itself.
    Done(i64),
    /// It opened this file, which becomes the caller's.
    Opened {
        file: OwnedFd,
        close_on_exec: bool,
        number: Option<i32>,
    },
    Fail(i32),
    /// The kernel makes the call. The caller can change its memory meanwhile, so this is safe only
    /// where that was not read, or where Landlock judges again.
    Proceed,
}

impl From<io::Error> for Response {
    fn from(error: io::Error) -> Self {
        Self::Fail(error.raw_os_error().unwrap_or(libc::EPERM))
    }
}

impl<'a> Notification<'a> {
    pub fn receive(listener: &'a OwnedFd) -> io::Result<Self> {
        // SAFETY: the kernel requires the structure zeroed, and fills it in.
        let raw = unsafe {
            let mut raw: libc::seccomp_notif = std::mem::zeroed();
            checked(libc::ioctl(listener.as_raw_fd(), RECEIVE as _, &mut raw).into())?;
            raw
        };
        Ok(Self {
            listener,
            id: raw.id,
            thread: raw.pid as i32,
            call: raw.data.nr.into(),
            args: raw.data.args,
        })
    }

    /// Whether the caller still waits, and so whether `thread` still means the caller.
    pub fn is_pending(&self) -> bool {
        // SAFETY: the call reads one `u64`.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), IS_VALID as _, &self.id) == 0 }
    }

    /// Copies the caller's memory. The count is short where its mapping ends.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: `local` is our buffer, and the kernel checks `remote`.
        let count = unsafe { libc::process_vm_readv(self.thread, &local, 1, &remote, 1, 0) };
        checked(count as c_long).map(|count| count as usize)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let local =
            libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: `local` is only read, and the kernel checks `remote`.
        let count = unsafe { libc::process_vm_writev(self.thread, &local, 1, &remote, 1, 0) };
        checked(count as c_long).map(drop)
    }

    /// `held` is dropped after a file has been handed over, and before the caller goes on.
    pub fn respond(self, response: Response, held: Option<impl Sized>) {
        let (val, error, flags) = match response {
            Response::Done(value) => (value, 0, 0),
            Response::Fail(errno) => (0, -errno, 0),
            Response::Proceed => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Response::Opened { file, close_on_exec, number } => {
                // A program cannot start while anyone has it open for writing, so our copy goes first.
                let is_program =
                    || rustix::fs::fstat(&file).is_ok_and(|it| it.st_mode & 0o111 != 0);
                let responds = held.is_none() && !is_program();
                match self.hand_over(file, close_on_exec, number, responds) {
                    Ok(_) if responds => return,
                    Ok(number) => (number, 0, 0),
                    Err(error) => return self.respond(error.into(), held),
                }
            }
        };
        drop(held);
        let response = libc::seccomp_notif_resp { id: self.id, val, error, flags };
        // SAFETY: the call reads the structure. It fails only if the caller has died.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), SEND as _, &response) };
    }

    fn hand_over(
        &self,
        file: OwnedFd,
        close_on_exec: bool,
        number: Option<i32>,
        responds: bool,
    ) -> io::Result<i64> {
        let flag = |holds: bool, flag: c_ulong| if holds { flag as u32 } else { 0 };
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: flag(responds, libc::SECCOMP_ADDFD_FLAG_SEND)
                | flag(number.is_some(), libc::SECCOMP_ADDFD_FLAG_SETFD),
            srcfd: file.as_raw_fd() as u32,
            newfd: number.unwrap_or(0) as u32,
            newfd_flags: flag(close_on_exec, libc::O_CLOEXEC as c_ulong),
        };
        // SAFETY: the call reads the structure.
        checked(unsafe { libc::ioctl(self.listener.as_raw_fd(), ADD_FD as _, &request) }.into())
    }
}
