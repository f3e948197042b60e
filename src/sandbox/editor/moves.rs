//! Renaming, within the roots and between a root and a private folder.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;

use rustix::fs::{self, Mode, RenameFlags};
use rustix::io::Errno;

use super::{Editor, STALE, Turn};
use crate::base::lock;
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::events::Change;
use crate::sandbox::place::{Cursor, FOLDER_MOVES, Place, Visit};
use crate::sandbox::protection::{Act, Hazard, Protected, Vetted, may_complete_repository};

impl Editor {
    pub fn rename(&self, from: &Place, to: &Place, flags: RenameFlags) -> io::Result<()> {
        let (source, target) = (from.existing()?, to.info()?);
        let is_exchange = flags.contains(RenameFlags::EXCHANGE);
        match target {
            _ if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) => {
                return Err(Errno::INVAL.into());
            }
            None if is_exchange => return Err(Errno::NOENT.into()),
            Some(_) if flags.contains(RenameFlags::NOREPLACE) => return Err(Errno::EXIST.into()),
            Some(target) if target.id == source.id && from.path == to.path => return Ok(()),
            _ if source.id.device != FileInfo::of(to.folder.as_fd())?.id.device
                && source.kind().is_dir() =>
            {
                return Err(Errno::XDEV.into());
            }
            _ => {}
        }
        let mut moves = vec![(from, to, source)];
        moves.extend(target.filter(|_| is_exchange).map(|target| (to, from, target)));
        if !is_exchange {
            self.announce(if target.is_some() { Change::Removal } else { Change::Entry }, to)?;
        }
        let renamed = self.announce_and_move(&moves, target.filter(|_| !is_exchange), flags);
        // Renaming a file onto another of its names does nothing.
        if target.is_some_and(|target| renamed.is_err() || target.id == source.id) {
            self.observer.not_removed(to);
        }
        renamed
    }

    /// Each move is a place, where it goes, and what is there. `replaced` is what the first goes over.
    fn announce_and_move(
        &self,
        moves: &[(&Place, &Place, FileInfo)],
        replaced: Option<FileInfo>,
        flags: RenameFlags,
    ) -> io::Result<()> {
        let (from, to, source) = moves[0];
        let is_crossing = self.is_in_root(from) != self.is_in_root(to);
        let judge = || {
            let mut vetted = Vec::new();
            for (from, to, info) in moves {
                self.check_departure(from)?;
                vetted.extend(self.check_arrival(Some(from), to, info.kind())?);
            }
            // What was vetted at `to` may take the place of what is there.
            if let Some(replaced) = replaced.filter(|_| !vetted.iter().any(|it| it.path == to.path))
            {
                self.check(Act::Remove, &to.path, replaced.kind())?;
            }
            io::Result::Ok(vetted)
        };
        if is_crossing {
            judge()?;
            moves.iter().try_for_each(|(from, ..)| self.separate_tree(from))?;
        }
        for (from, to, _) in moves {
            self.announce_move(
                from,
                to,
                if is_crossing { Change::Content } else { Change::Entry },
            )?;
        }
        let moves_folder = moves.iter().any(|(.., info)| info.kind().is_dir());
        let is_far_reaching = |(_, to, info): &(&Place, &Place, FileInfo)| {
            info.kind().is_symlink() || may_complete_repository(&to.path)
        };
        let turn = if moves_folder || is_crossing || moves.iter().any(is_far_reaching) {
            Turn::Alone
        } else {
            Turn::Shared
        };
        let places = [(from, Some(&source).filter(|_| !is_crossing)), (to, replaced.as_ref())];
        self.in_turn(turn, &places, || {
            let vetted = judge()?;
            if let Some(whole) = vetted.iter().find(|it| it.path == to.path) {
                // The file itself is never there, even for a moment: a call may be writing to it.
                if moves.len() > 1 {
                    return Err(io::Error::new(
                        io::ErrorKind::PermissionDenied,
                        Protected(to.path.clone(), Hazard::GitSettings),
                    ));
                }
                self.put_vetted(whole, from)?;
                fs::unlinkat(&from.folder, from.name(), fs::AtFlags::empty())?;
                return vetted
                    .iter()
                    .filter(|it| it.path != to.path)
                    .try_for_each(|it| self.reinstall(it));
            }
            // Those under a folder that moves are replaced before it does, for the same reason.
            for it in &vetted {
                let now = moves.iter().find_map(|(from, to, _)| {
                    Some(from.path.join(it.path.strip_prefix(&to.path).ok()?))
                });
                self.reinstall(&Vetted {
                    path: now.unwrap_or_else(|| it.path.clone()),
                    content: it.content.clone(),
                })?;
            }
            // Nothing that was not announced may be replaced.
            let is_new = replaced.is_none() && moves.len() == 1;
            if is_new && to.info()?.is_some() {
                return Err(STALE.into());
            }
            fs::renameat_with(&from.folder, from.name(), &to.folder, to.name(), flags)?;
            FOLDER_MOVES.fetch_add(moves_folder.into(), SeqCst);
            for (from, to, _) in
                moves.iter().filter(|(.., info)| info.kind().is_dir() || info.is_shared())
            {
                lock(&self.names).moved(&from.path, &to.path);
            }
            Ok(())
        })
    }

    fn check_departure(&self, from: &Place) -> io::Result<()> {
        if self.guard.is_none() || !self.is_in_root(from) {
            return Ok(());
        }
        from.walk(|Visit { place, kind, .. }| {
            self.check(
                if place.path == from.path { Act::Other } else { Act::MoveAlong },
                &place.path,
                *kind,
            )
        })
    }

    /// Announces each path that the tree at `from` leaves, and each that it comes to.
    fn announce_move(&self, from: &Place, to: &Place, leaving: Change) -> io::Result<()> {
        let mut cursor = Cursor::new(Mode::XUSR);
        let is_folder_there = to.info()?.is_some_and(|it| it.kind().is_dir());
        from.walk(|Visit { place, .. }| {
            self.announce(leaving, place)?;
            let path: PathBuf = to
                .path
                .iter()
                .chain(place.path.strip_prefix(&from.path).unwrap_or(&place.path))
                .collect();
            let there = if place.path == from.path {
                Some(to.clone())
            } else {
                is_folder_there.then(|| cursor.place(&path).ok()).flatten()
            };
            match there {
                Some(there) => self.announce(Change::Entry, &there),
                None if self.is_in_root(to) => self.observer.before_arrival(&path),
                None => Ok(()),
            }
        })
    }

    /// Nothing in a private folder may be another name for a file in a root.
    fn separate_tree(&self, top: &Place) -> io::Result<()> {
        top.walk(|Visit { place, .. }| match place.info()?.filter(FileInfo::is_shared) {
            Some(info) => self.separate(place, &info, &[]).map(drop),
            None => Ok(()),
        })
    }
}
