//! Makes a small file for a built-in tool in one exchange, where opening it, and setting its owner, mode
//! and times, would take four.

use std::fs::File;
use std::io::{self, Write};

use agentbox_sys::whole_file::{LARGEST, RawWholeFile};
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::caller::Caller;
use crate::sandbox::linux::sys::Response;
use crate::sandbox::walls::Access;

impl Caller<'_> {
    /// After any failure nothing is left, and the tool takes the usual way, which has the right error.
    pub fn create_whole(&self) -> Response {
        self.try_create_whole().map_or(Response::Fail(libc::EAGAIN), |()| Response::Done(0))
    }

    fn try_create_whole(&self) -> io::Result<()> {
        let request = self.bytes(self.notification.args[2], size_of::<RawWholeFile>())?;
        let request = RawWholeFile::from_bytes(&request)
            .filter(|it| it.length <= LARGEST as u64)
            .ok_or(Errno::INVAL)?;
        let (place, has_slash) =
            self.entry(libc::AT_FDCWD, self.string(request.path)?.as_bytes())?;
        if has_slash || self.walls.access(&place.folder.path) != Access::Root {
            return Err(Errno::ACCESS.into());
        }
        let content = self.bytes(request.content, request.length as usize)?;
        self.confirm()?;
        let mode = Mode::from_raw_mode(request.mode as u32 & 0o777);
        let fill = |mut file: File| {
            file.write_all(&content)?;
            let made = fs::fstat(&file)?;
            if let Some((user, group)) =
                request.owner().filter(|&it| it != (made.st_uid, made.st_gid))
            {
                fs::fchown(&file, Some(Uid::from_raw(user)), Some(Gid::from_raw(group)))?;
            }
            match request.umask() {
                None if Mode::from_raw_mode(made.st_mode) != mode => fs::fchmod(&file, mode)?,
                _ => {}
            }
            if let Some((tv_sec, tv_nsec)) = request.modified() {
                let last_access = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_OMIT };
                fs::futimens(
                    &file,
                    &Timestamps { last_access, last_modification: Timespec { tv_sec, tv_nsec } },
                )?;
            }
            io::Result::Ok(())
        };
        let open = |mode| place.open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode);
        self.call.editor.create(&place, FileType::RegularFile, || {
            let file = match request.umask() {
                Some(umask) => self.with_given_umask(
                    &place.folder,
                    (mode, Mode::from_raw_mode(umask)),
                    open,
                    |it| it.try_clone(),
                ),
                None => open(mode),
            }?;
            fill(file.into())
                .inspect_err(|_| _ = fs::unlinkat(&place.folder, place.name(), AtFlags::empty()))
        })
    }
}
