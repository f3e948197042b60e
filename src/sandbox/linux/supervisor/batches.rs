//! Takes the steps of a built-in tool's batch, each judged and recorded as its system calls would be.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::batch::{self, BatchStep, FileSettings, LONGEST_MESSAGE, StepAction};
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::caller::Caller;
use super::lookup::is_name;
use super::opening::reopen;
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::events::{Change, before_slow_work};
use crate::sandbox::linux::sys::Response;
use crate::sandbox::place::{Cursor, HANDLE, Place};
use crate::sandbox::protection::Act;
use crate::sandbox::walls::Access;

/// More steps than this are slow work.
const QUICK: usize = 32;
/// Each level of a tree that is being removed holds one of the server's descriptors.
const DEEPEST: usize = 32;

impl Caller<'_> {
    /// The answer is how many steps were taken. The tool takes the rest in the usual way, which has the right error.
    pub fn take_batch(&self) -> io::Result<Response> {
        let [_, _, address, length, ..] = self.notification.args;
        let length = Some(length as usize).filter(|&length| length <= LONGEST_MESSAGE);
        let message = self.bytes(address, length.ok_or(Errno::INVAL)?)?;
        let (start, steps) = batch::read(&message).ok_or(Errno::INVAL)?;
        let top = self.folder_at(start.folder)?;
        if self.walls.access(&top.path) != Access::Root {
            return Err(Errno::ACCESS.into());
        }
        let (mut cursor, umask) = (Cursor::new(Mode::empty()), Mode::from_raw_mode(start.umask));
        let mut take = |count, BatchStep { path, action }| {
            self.pace(count)?;
            let mut names = path.split(|&byte| byte == b'/').map(OsStr::from_bytes);
            names.all(is_name).then_some(()).ok_or(Errno::INVAL)?;
            let place = top.place(OsStr::from_bytes(path));
            let place = if path.contains(&b'/') { cursor.place(&place.path)? } else { place };
            self.take_step(&place, action, umask)
        };
        let taken = steps.enumerate().map_while(|(count, step)| take(count, step).ok());
        Ok(Response::Done(taken.count() as i64))
    }

    /// Comes before each piece of a long piece of work. It fails once the caller no longer wants it.
    fn pace(&self, count: usize) -> io::Result<()> {
        if count == QUICK {
            before_slow_work();
        }
        if count % 256 == 255 { self.check_interrupted() } else { self.confirm() }
    }

    fn take_step(&self, place: &Place, action: StepAction<'_>, umask: Mode) -> io::Result<()> {
        let editor = &self.call.editor;
        match action {
            StepAction::MakeFile(mode, content, settings) => {
                let modes = (plain(mode)?, umask);
                let open = |mode| place.open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode);
                editor.create(place, FileType::RegularFile, || {
                    let file =
                        self.with_given_umask(&place.folder, modes, open, OwnedFd::try_clone);
                    let mut file = File::from(file?);
                    file.write_all(content).and_then(|()| apply(settings, &file)).inspect_err(
                        |_| _ = fs::unlinkat(&place.folder, place.name(), AtFlags::empty()),
                    )
                })
            }
            StepAction::MakeFolder(mode) => {
                let modes = (plain(mode)?, umask);
                let make = |mode| Ok(fs::mkdirat(&place.folder, place.name(), mode)?);
                let handle = |(): &()| place.open(HANDLE, Mode::empty());
                editor.create(place, FileType::Directory, || {
                    self.with_given_umask(&place.folder, modes, make, handle)
                })
            }
            StepAction::SetFolder(settings) => {
                let info = Some(place.existing()?).filter(|info| info.kind().is_dir());
                let info = info.ok_or(Errno::NOTDIR)?;
                editor.modify((place, &info), Act::Other, Some(Change::Entry), |handle| {
                    apply(settings, &reopen(handle, OFlags::DIRECTORY)?.into())
                })
            }
            StepAction::RemoveTree => self.remove_tree(place),
        }
    }

    fn remove_tree(&self, top: &Place) -> io::Result<()> {
        let entered =
            |place: &Place| Ok::<_, io::Error>((place.clone(), place.entries(Mode::empty())?));
        let (mut levels, mut count) = (vec![entered(top)?], 0);
        while let Some((folder, entries)) = levels.last_mut() {
            count += 1;
            self.pace(count)?;
            match entries.pop() {
                Some(entry) if !entry.kind.is_dir() => {
                    self.call.editor.remove(&entry.place, AtFlags::empty())?
                }
                Some(entry) => {
                    (levels.len() < DEEPEST).then_some(()).ok_or(Errno::LOOP)?;
                    levels.push(entered(&entry.place)?);
                }
                None => {
                    self.call.editor.remove(folder, AtFlags::REMOVEDIR)?;
                    levels.pop();
                }
            }
        }
        Ok(())
    }
}

fn plain(mode: u32) -> io::Result<Mode> {
    Ok((mode <= 0o777).then(|| Mode::from_raw_mode(mode)).ok_or(Errno::INVAL)?)
}

fn apply(settings: FileSettings, file: &File) -> io::Result<()> {
    let FileSettings { owner, mode, accessed, modified } = settings;
    if owner.is_some() || mode.is_some() {
        let now = FileInfo::of(file.as_fd())?;
        if let Some((user, group)) = owner.filter(|&it| it != (now.user, now.group)) {
            // An id of all ones is nobody's.
            (user.max(group) < u32::MAX).then_some(()).ok_or(Errno::INVAL)?;
            fs::fchown(file, Some(Uid::from_raw(user)), Some(Gid::from_raw(group)))?;
        }
        if let Some(mode) = mode.map(plain).transpose()?.filter(|&it| it != now.permissions()) {
            fs::fchmod(file, mode)?;
        }
    }
    if accessed.or(modified).is_some() {
        let [last_access, last_modification] = [accessed, modified].map(|time| {
            let (tv_sec, tv_nsec) = time.map_or((0, fs::UTIME_OMIT), |it| (it.0, it.1.into()));
            Timespec { tv_sec, tv_nsec }
        });
        fs::futimens(file, &Timestamps { last_access, last_modification })?;
    }
    Ok(())
}
