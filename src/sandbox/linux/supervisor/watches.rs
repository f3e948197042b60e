//! Keeps inotify watches inside the walls.

use std::io;

use libc::AT_FDCWD;
use rustix::fs::Mode;
use rustix::fs::inotify::{self, WatchFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::lookup::Target;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{HANDLE, handle_path};

impl Caller<'_> {
    /// Landlock does not govern watches, which tell of each name in a folder as it is used.
    pub fn watch(&self) -> io::Result<Response> {
        let [fd, path, flags, ..] = self.notification.args;
        let flags = WatchFlags::from_bits_retain(flags as u32);
        let target = self.resolve(
            AT_FDCWD,
            self.string(path)?.as_bytes(),
            !flags.contains(WatchFlags::DONT_FOLLOW),
        )?;
        let handle = match target {
            _ if target.info().is_ok() && !self.walls.can_read(target.path()) => {
                return Err(Errno::ACCESS.into());
            }
            Target::Named(place, _) => place.open(HANDLE, Mode::empty())?,
            Target::Nameless(handle, _) => handle,
        };
        // Where the descriptor cannot be had, a watcher that races the check is better than none.
        let Ok(watcher) = self.borrow(fd as i32) else { return Ok(Response::Proceed) };
        self.confirm()?;
        Ok(Response::Done(
            inotify::add_watch(watcher, handle_path(&handle), flags - WatchFlags::DONT_FOLLOW)?
                .into(),
        ))
    }
}
