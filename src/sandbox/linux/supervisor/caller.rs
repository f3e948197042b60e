//! The thread that made a system call: its memory, its descriptors and its state.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Weak;

use rustix::fs::{self, Mode};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::SupervisedCall;
use crate::base::{lock, procfs};
use crate::sandbox::events::{Need, Refusal, before_slow_work};
use crate::sandbox::linux::domain::SupervisorDomain;
use crate::sandbox::linux::sys::Notification;
use crate::sandbox::place::{Folder, HANDLE, Place, handle_path};
use crate::sandbox::walls::Walls;

pub(super) struct Caller<'a> {
    pub notification: &'a Notification<'a>,
    pub call: &'a SupervisedCall,
    pub walls: &'a Walls,
    pub keeper: i32,
    pub domain: &'a Weak<SupervisorDomain>,
}

/// As an error, it has the kernel run the caller's signal handler, and then do as the handler asks.
const RESTART: i32 = 512;

impl Caller<'_> {
    /// Makes sure that what was read came from the caller, and not from a later owner of its id.
    pub fn confirm(&self) -> io::Result<()> {
        Ok(self.notification.is_pending().then_some(()).ok_or(Errno::SRCH)?)
    }

    pub fn bytes(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if length > 0 && self.notification.read(address, &mut bytes)? < length {
            return Err(Errno::FAULT.into());
        }
        Ok(bytes)
    }

    pub fn string(&self, address: u64) -> io::Result<CString> {
        // Most are short, and each page that is read costs.
        for length in [256, libc::PATH_MAX as usize] {
            let mut bytes = vec![0; length];
            let count = self.notification.read(address, &mut bytes)?;
            match CStr::from_bytes_until_nul(&bytes[..count]) {
                Ok(string) => return Ok(string.to_owned()),
                Err(_) if count < length => return Err(Errno::FAULT.into()),
                Err(_) => {}
            }
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// A handle on what one of its descriptors is open on, or on its working directory.
    pub fn descriptor(&self, fd: i32) -> io::Result<OwnedFd> {
        let entry = if fd == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{fd}") };
        let opened =
            fs::open(format!("/proc/{}/{entry}", self.notification.thread), HANDLE, Mode::empty());
        Ok(opened.map_err(|error| if error == Errno::NOENT { Errno::BADF } else { error })?)
    }

    /// The very descriptor, which a socket needs. Some containers withhold this.
    pub fn borrow(&self, fd: i32) -> io::Result<OwnedFd> {
        // Only a process's first thread can be opened, and most callers are one.
        let open = |process| pidfd_open(process, PidfdFlags::empty());
        let first = Pid::from_raw(self.notification.thread).and_then(|thread| open(thread).ok());
        let process = first.map_or_else(|| open(self.process()?), Ok)?;
        Ok(pidfd_getfd(process, fd, PidfdGetfdFlags::empty())?)
    }

    pub fn process(&self) -> Result<Pid, Errno> {
        self.status("Tgid", 10).and_then(|id| Pid::from_raw(id as i32)).ok_or(Errno::SRCH)
    }

    /// Fails if the caller has gone, or a signal waits that this very thread will take.
    pub fn check_interrupted(&self) -> io::Result<()> {
        self.confirm()?;
        let set = |field| self.status(field, 16).unwrap_or(0);
        let shared = if self.status("Threads", 10) == Some(1) { set("ShdPnd") } else { 0 };
        match (set("SigPnd") | shared) & !set("SigBlk") {
            0 => Ok(()),
            _ => Err(io::Error::from_raw_os_error(RESTART)),
        }
    }

    /// Has the observer look for someone to allow this, while other processes go on.
    pub fn seek(&self, need: Need) -> bool {
        before_slow_work();
        self.call.observer.seek(need, &|| self.notification.is_pending())
    }

    /// Reports a change that Landlock is about to refuse, unless the user could not make it either.
    pub fn note_outside(&self, place: &Place) {
        let may_write = |name| {
            fs::accessat(&place.folder, name, fs::Access::WRITE_OK, fs::AtFlags::EACCESS).is_ok()
        };
        if may_write(place.name()) || may_write(".".as_ref()) {
            self.call.observer.refused(Refusal::Outside(place.path.clone()));
        }
    }

    pub fn status(&self, field: &str, radix: u32) -> Option<u64> {
        procfs::number(self.notification.thread, field, radix)
    }

    /// Has `make` create something in `folder`, with the mode that the caller's umask would leave.
    ///
    /// Threads share one umask, and a folder with a default ACL uses none. So where the caller's
    /// differs from this process's, the difference is made up through `handle`.
    pub fn with_umask<T>(
        &self,
        folder: &Folder,
        mode: u64,
        make: impl FnOnce(Mode) -> io::Result<T>,
        handle: impl FnOnce(&T) -> io::Result<OwnedFd>,
    ) -> io::Result<T> {
        let theirs = self.umask()?;
        self.with_given_umask(folder, (Mode::from_raw_mode(mode as u32), theirs), make, handle)
    }

    /// One thread usually makes many files in a row, so its `status` stays open.
    pub fn umask(&self) -> io::Result<Mode> {
        let (thread, last) = (self.notification.thread, &mut *lock(&self.call.last_status));
        let read = |status: &File| procfs::number_in(status, "Umask", 8);
        let mask =
            last.as_ref().filter(|(id, _)| *id == thread).and_then(|(_, status)| read(status));
        let mask = mask.or_else(|| read(&last.insert((thread, procfs::open_status(thread)?)).1));
        Ok(Mode::from_raw_mode(mask.ok_or(Errno::SRCH)? as u32))
    }

    pub fn with_given_umask<T>(
        &self,
        folder: &Folder,
        (mode, theirs): (Mode, Mode),
        make: impl FnOnce(Mode) -> io::Result<T>,
        handle: impl FnOnce(&T) -> io::Result<OwnedFd>,
    ) -> io::Result<T> {
        let has_default_acl =
            || fs::getxattr(handle_path(folder), "system.posix_acl_default", &mut [0; 0]).is_ok();
        let is_ours = Some(theirs)
            == *self.call.own_umask.get_or_init(|| umask_of(std::process::id() as i32));
        if is_ours || has_default_acl() {
            return make(mode);
        }
        let (wanted, made) = (mode - theirs, make(mode - theirs)?);
        let handle = handle(&made)?;
        let (has, rights) =
            (Mode::from_raw_mode(fs::fstat(&handle)?.st_mode), Mode::from_raw_mode(0o777));
        if !has.contains(wanted & rights) {
            fs::chmod(handle_path(&handle), has | (wanted & rights))?;
        }
        Ok(made)
    }
}

fn umask_of(thread: i32) -> Option<Mode> {
    procfs::number(thread, "Umask", 8).map(|mask| Mode::from_raw_mode(mask as u32))
}
