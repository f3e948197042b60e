//! `chown` and `chgrp`: change the owner and group of files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::accounts::Accounts;
use agentbox_common::walk::{Course, Entry, Visitor, walk};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use bstr::ByteSlice;
use rustix::fs::{AtFlags, FileType, Gid, Uid, chownat};
use rustix::io::Errno;

use super::Follow;
use super::reach::{Args, OPTIONS};
use crate::args;

pub const CHOWN: Tool = super::writer("chown", run)
    .synopsis("Change the owner of files")
    .usage("chown [-R] OWNER[:GROUP] FILE...");

pub const CHGRP: Tool = super::writer("chgrp", run)
    .synopsis("Change the group of files")
    .usage("chgrp [-R] GROUP FILE...");

/// A user and a group, either of which may be left open.
#[derive(Default)]
struct Ownership {
    ids: [Option<u32>; 2],
    /// How `-v` shows each. A group that is given by its name alone has an empty user.
    names: [Option<String>; 2],
}

struct Names([Accounts; 2]);

impl Names {
    fn name(&self, which: usize, id: u32) -> String {
        self.0[which].name(id).map_or_else(|| id.to_string(), String::from)
    }

    fn find(&self, words: [&[u8]; 2], given: &OsStr) -> Result<Ownership> {
        let mut found = Ownership::default();
        for (which, what) in
            ["user", "group"].into_iter().enumerate().filter(|(which, _)| !words[*which].is_empty())
        {
            let invalid = || Error::new(format!("invalid {what}: {}", quote(given)));
            found.ids[which] = Some(self.0[which].parse(words[which]).ok_or_else(invalid)?);
            found.names[which] = Some(words[which].to_str_lossy().trim_start_matches('+').into());
        }
        Ok(found)
    }

    fn parse(&self, call: &mut Call, given: &OsStr) -> Result<Ownership> {
        let text = given.as_bytes();
        let dotted = || text.split_once_str(".").filter(|_| self.0[0].parse(text).is_none());
        let Some((user, group)) = text.split_once_str(":").or_else(dotted) else {
            return self.find([text, b""], given);
        };
        let mut found = self.find([user, group], given)?;
        if group.is_empty() && !user.is_empty() {
            let login = agentbox_sys::users::User::named(user).map(|user| user.group);
            let id = login.ok_or_else(|| Error::new(format!("invalid spec: {}", quote(given))))?;
            (found.ids[1], found.names[1]) = (Some(id), Some(self.name(1, id)));
        } else if user.is_empty() && self.0[1].id(group).is_some() {
            found.names[0] = Some(String::new());
        }
        if !text.contains(&b':') {
            call.warn(format!("warning: '.' should be ':': {}", quote(given)));
        }
        Ok(found)
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse(call, OPTIONS)?;
    let (is_chown, accounts) =
        (call.name() == "chown", Names([Accounts::users(), Accounts::groups()]));
    let follow = args.follow.filter(|_| args.recursive).unwrap_or(Follow::None);
    let is_physical = args.recursive && follow == Follow::None;
    if is_physical && args.dereference == Some(true) {
        return Err(Error::new("-R --dereference requires either -H or -L"));
    }
    let mut parse = |word: &OsStr| match is_chown {
        true => accounts.parse(call, word),
        false => accounts.find([b"", word.as_bytes()], word),
    };
    let from = args.from.as_deref().map(&mut parse).transpose()?.unwrap_or_default();
    let (new, names) = match (args.reference()?, &*operands) {
        (Some(file), [_, ..]) => {
            let ids = [is_chown.then_some(file.st_uid), Some(file.st_gid)];
            let names = [0, 1].map(|which| ids[which].map(|id| accounts.name(which, id)));
            (Ownership { ids, names }, &*operands)
        }
        (None, [owner, _, ..]) => (parse(owner)?, &operands[1..]),
        _ => return Err(args::missing_operand(&operands)),
    };
    let dereferences = !is_physical && args.dereference != Some(false);
    let mut changer = Changer { call, args: &args, accounts, from, new, follow, dereferences };
    names.iter().try_for_each(|name| walk(name, &mut changer))?;
    Ok(call.status())
}

struct Changer<'a> {
    call: &'a mut Call,
    args: &'a Args,
    accounts: Names,
    from: Ownership,
    new: Ownership,
    follow: Follow,
    dereferences: bool,
}

impl Visitor for Changer<'_> {
    /// A directory changes last, while what it holds can still be reached.
    fn enter(&mut self, entry: &Entry) -> Result<Course> {
        let follows = self.follow.follows(entry.depth == 0);
        let may_be_directory =
            matches!(entry.kind, FileType::Directory | FileType::Symlink | FileType::Unknown);
        match (self.args.recursive && may_be_directory).then(|| entry.status(follows)) {
            Some(Ok(file)) if self.args.refuses(self.call, entry, &file) => Ok(Course::Next),
            Some(Ok(file)) if self.args.descends(entry, &file) => Ok(Course::Descend { follows }),
            _ => self.apply(entry).map(|()| Course::Next),
        }
    }

    fn leave(&mut self, entry: &Entry, unread: Option<Errno>) -> Result<()> {
        let Some(error) = unread else { return self.apply(entry) };
        self.args.report(self.call, entry.failure("cannot read directory", error));
        Ok(())
    }
}

fn joined(names: &[Option<String>; 2]) -> String {
    names.iter().flatten().cloned().collect::<Vec<_>>().join(":")
}

impl Changer<'_> {
    fn apply(&mut self, entry: &Entry) -> Result<()> {
        let (args, new) = (self.args, &self.new);
        let what = if matches!(new.names, [None, Some(_)]) { "group" } else { "ownership" };
        let file = match entry.status(self.dereferences) {
            Ok(file) => file,
            Err(error) => {
                let action = if entry.status(false).is_ok() {
                    "cannot dereference"
                } else {
                    "cannot access"
                };
                args.report(self.call, entry.failure(action, error));
                return Ok(args.say(self.call, entry, false, |name| match joined(&new.names) {
                    after if after.is_empty() => format!("failed to change {what} of {name}"),
                    after => format!("failed to change {what} of {name} to {after}"),
                })?);
            }
        };
        if args.refuses(self.call, entry, &file) {
            return Ok(());
        }
        let old = [file.st_uid, file.st_gid];
        let has = |wanted: &Ownership| {
            wanted.ids.iter().zip(old).all(|(id, old)| id.is_none_or(|id| id == old))
        };
        let flags = if self.dereferences { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        let (user, group) = (new.ids[0].map(Uid::from_raw), new.ids[1].map(Gid::from_raw));
        let outcome =
            has(&self.from).then(|| chownat(entry.parent, entry.name, user, group, flags));
        if let Some(Err(error)) = outcome {
            let action = if user.is_some() { "changing ownership of" } else { "changing group of" };
            args.report(self.call, entry.failure(action, error));
        }
        let is_change = outcome == Some(Ok(())) && !has(new);
        Ok(args.say(self.call, entry, is_change, |name| {
            let before = [0, 1].map(|which| {
                new.names[which].as_ref().map(|_| self.accounts.name(which, old[which]))
            });
            let (before, after) = (joined(&before), joined(&new.names));
            match outcome {
                Some(Err(_)) => {
                    format!("failed to change {what} of {name} from {before} to {after}")
                }
                _ if is_change => format!("changed {what} of {name} from {before} to {after}"),
                _ if after.is_empty() => format!("{what} of {name} retained"),
                _ => format!("{what} of {name} retained as {before}"),
            }
        })?)
    }
}
