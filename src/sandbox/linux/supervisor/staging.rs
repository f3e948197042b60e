//! Lets a call write a git file directly, as `git worktree add` and `cp -r` do, and still examines it whole.
//!
//! The call gets a file in memory, under a descriptor number whose `close` the filter sends here.
//! Only then is the content judged, and a copy put in place.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use libc::c_long;
use rustix::fs::{self, MemfdFlags, Mode, RenameFlags};
use rustix::io::Errno;

use super::SupervisedCall;
use super::caller::Caller;
use crate::base::lock;
use crate::sandbox::attributes::{FileId, FileInfo};
use crate::sandbox::events::Refusal;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{Place, handle_path};
use crate::sandbox::protection::{Hazard, LONGEST_GIT_FILE, Protected};

/// The last descriptors below the usual limit, which few programs ever reach.
pub(crate) const FIRST_STAGING_FD: i32 = 1008;
pub(crate) const STAGING_SLOTS: i32 = 16;

/// The calls that close or copy the descriptor in their first argument.
#[rustfmt::skip]
pub(crate) const DESCRIPTOR_CALLS: &[c_long] = &[
    libc::SYS_close, libc::SYS_dup, libc::SYS_dup3,
    #[cfg(target_arch = "x86_64")] libc::SYS_dup2,
];

pub(super) struct StagedFile {
    id: FileId,
    /// The file and its place, until it has been put there or refused.
    pending: Option<(File, Place)>,
}

fn refusal(place: &Place) -> Protected {
    let is_pointer = !place.name().to_string_lossy().to_lowercase().starts_with("con");
    Protected(place.path.clone(), if is_pointer { Hazard::GitPointer } else { Hazard::GitSettings })
}

impl SupervisedCall {
    /// Reports each file that was never closed, and so never put in place.
    pub(super) fn abandon_staged(&self) {
        for (_, place) in lock(&self.staged).drain(..).filter_map(|it| it.pending) {
            let Protected(path, hazard) = refusal(&place);
            self.observer.refused(Refusal::Protected(path, hazard));
        }
    }
}

impl Caller<'_> {
    pub fn stage(&self, place: &Place, mode: u64, close_on_exec: bool) -> io::Result<Response> {
        let mut staged = lock(&self.call.staged);
        // A `close` that was refused has left its descriptor open, though the program thinks it gone.
        let is_spent = |id| staged.iter().any(|it| it.id == id && it.pending.is_none());
        let is_free = |&fd: &i32| self.staged_id(fd).is_none_or(is_spent);
        let number = (FIRST_STAGING_FD..FIRST_STAGING_FD + STAGING_SLOTS).find(is_free);
        let waiting = staged.iter().filter(|it| it.pending.is_some()).count();
        let number = number.filter(|_| waiting < 4 * STAGING_SLOTS as usize).ok_or(Errno::MFILE)?;
        let file = File::from(fs::memfd_create("staged", MemfdFlags::CLOEXEC)?);
        fs::fchmod(&file, Mode::from_raw_mode(mode as u32) - self.umask()?)?;
        let theirs = file.try_clone()?.into();
        staged.push(StagedFile {
            id: FileInfo::of(file.as_fd())?.id,
            pending: Some((file, place.clone())),
        });
        Ok(Response::Opened { file: theirs, close_on_exec, number: Some(number) })
    }

    fn staged_id(&self, fd: i32) -> Option<FileId> {
        Some(FileInfo::of(self.descriptor(fd).ok()?.as_fd()).ok()?.id)
    }

    /// The answer to a call on `fd`, if that closes or copies a staged file.
    pub fn use_staged(&self, fd: i32) -> io::Result<Option<Response>> {
        let (call, command) = (self.notification.call, self.notification.args[1] as i32);
        let copies =
            call == libc::SYS_fcntl && [libc::F_DUPFD, libc::F_DUPFD_CLOEXEC].contains(&command);
        if fd < FIRST_STAGING_FD || !(copies || DESCRIPTOR_CALLS.contains(&call)) {
            return Ok(None);
        }
        let id = self.staged_id(fd);
        let pending = lock(&self.call.staged)
            .iter_mut()
            .find(|it| Some(it.id) == id)
            .and_then(|it| it.pending.take());
        let Some((file, place)) = pending else { return Ok(None) };
        // Nobody would hear when a copy was closed, and a shell's redirection is one.
        if call != libc::SYS_close || file.metadata()?.len() > LONGEST_GIT_FILE {
            let Protected(path, hazard) = refusal(&place);
            self.call.observer.refused(Refusal::Protected(path, hazard));
            return Err(Errno::PERM.into());
        }
        let install = || {
            self.call.editor.install_copy(
                &place,
                File::open(handle_path(&file))?,
                RenameFlags::empty(),
            )
        };
        // A bare error is final. Trying the `close` again would find nothing staged, and report success.
        self.persist(install)
            .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::PERM))?;
        Ok(Some(Response::Proceed))
    }
}
