//! `id`, `groups`, `whoami` and `logname`: who a user is.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::accounts::Accounts;
use agentbox_sys::users::{self, User};
use agentbox_tool::options::Opt;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::process::{getegid, geteuid, getgid, getgroups, getuid};

use super::answer;
use crate::args::{self, exactly};
use crate::words::declare;

pub const ID: Tool =
    declare("id", id).synopsis("Print user and group identities").usage("id [-ugGn] [USER]...");

pub const GROUPS: Tool =
    declare("groups", groups).synopsis("Print a user's groups").usage("groups [USER]...");

pub const WHOAMI: Tool = declare("whoami", |call| {
    let ((), []) = exactly(call, &[])?;
    let (users, id) = (Accounts::users(), geteuid().as_raw());
    answer(call, users.name(id).ok_or_else(|| nameless("user", id))?)
})
.synopsis("Print the user's name");

pub const LOGNAME: Tool = declare("logname", |call| {
    let ((), []) = exactly(call, &[])?;
    answer(call, users::login_name().ok_or_else(|| Error::new("no login name"))?)
})
.synopsis("Print the login name");

fn nameless(kind: &str, id: u32) -> Error {
    Error::new(format!("cannot find name for {kind} ID {id}"))
}

/// The real and the effective of each, and the further groups.
struct Identity {
    user: [u32; 2],
    group: [u32; 2],
    groups: Vec<u32>,
}

impl Identity {
    fn own() -> io::Result<Self> {
        Ok(Self {
            user: [getuid(), geteuid()].map(|id| id.as_raw()),
            group: [getgid(), getegid()].map(|id| id.as_raw()),
            groups: getgroups()?.iter().map(|id| id.as_raw()).collect(),
        })
    }

    fn of(user: Option<User>, word: &OsStr) -> Result<Self> {
        let user = user.ok_or_else(|| Error::new(format!("{}: no such user", quote(word))))?;
        Ok(Self { user: [user.id; 2], group: [user.group; 2], groups: user.groups() })
    }

    /// Each once, starting with `first`.
    fn all_groups(&self, first: &[u32]) -> Vec<u32> {
        let mut seen = std::collections::BTreeSet::new();
        first.iter().chain(&self.groups).copied().filter(|&id| seen.insert(id)).collect()
    }
}

struct Names {
    users: Accounts,
    groups: Accounts,
}

impl Names {
    fn new() -> Self {
        Self { users: Accounts::users(), groups: Accounts::groups() }
    }

    /// A number that has no name is reported, and stands for itself.
    fn name(call: &mut Call, accounts: &Accounts, kind: &str, id: u32) -> String {
        let name = accounts.name(id).ok_or_else(|| call.report(nameless(kind, id)));
        name.map_or_else(|()| id.to_string(), String::from)
    }

    fn of_groups(&self, call: &mut Call, ids: &[u32]) -> Vec<String> {
        ids.iter().map(|&id| Self::name(call, &self.groups, "group", id)).collect()
    }

    fn summary(&self, it: &Identity) -> String {
        let show = |accounts: &Accounts, id| match accounts.name(id) {
            Some(name) => format!("{id}({name})"),
            None => id.to_string(),
        };
        let mut line = format!(
            "uid={} gid={}",
            show(&self.users, it.user[0]),
            show(&self.groups, it.group[0])
        );
        for (label, accounts, [real, effective]) in
            [("euid", &self.users, it.user), ("egid", &self.groups, it.group)]
        {
            if real != effective {
                line += &format!(" {label}={}", show(accounts, effective));
            }
        }
        let groups = it.all_groups(&it.group[1..]).into_iter().map(|id| show(&self.groups, id));
        format!("{line} groups={}", groups.collect::<Vec<_>>().join(","))
    }
}

fn groups(call: &mut Call) -> Result<Exit> {
    let (((), words), names) = (args::parse(call, &[])?, Names::new());
    let print = |call: &mut Call, label: &[u8], it: Identity| {
        let groups = names.of_groups(call, &it.all_groups(&it.group));
        answer(call, [label, groups.join(" ").as_bytes()].concat())
    };
    if words.is_empty() {
        return print(call, b"", Identity::own()?);
    }
    for word in &words {
        match Identity::of(User::named(word.as_bytes()), word) {
            Ok(it) => drop(print(call, &[word.as_bytes(), b" : "].concat(), it)?),
            Err(error) => call.report(error),
        }
    }
    Ok(call.status())
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    User,
    Group,
    Groups,
    Table,
    Entry,
    Context,
}

#[derive(Default)]
struct Args {
    forms: Vec<Form>,
    by_name: bool,
    real: bool,
    zero: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-u --user", "print only the user", |args| args.forms.push(Form::User)),
    Opt::flag("-g --group", "print only the group", |args| args.forms.push(Form::Group)),
    Opt::flag("-G --groups", "print only the groups", |args| args.forms.push(Form::Groups)),
    Opt::flag("-p", "print the names, a line each", |args| args.forms.push(Form::Table)),
    Opt::flag("-P", "print the user's line of /etc/passwd", |args| args.forms.push(Form::Entry)),
    Opt::flag("-Z --context", "", |args| args.forms.push(Form::Context)),
    Opt::flag("-n --name", "with -ugG, names for numbers", |args| args.by_name = true),
    Opt::flag("-r --real", "with -ug, the real for the effective", |args| args.real = true),
    Opt::flag("-z --zero", "with -ugG, end each with NUL", |args| args.zero = true),
    Opt::flag("-a --ignore", "accepted, as other systems have it", |_| {}),
];

impl Args {
    fn check(&self) -> Result<()> {
        Err(Error::new(match &self.forms[..] {
            forms if forms.contains(&Form::Context) => {
                "--context (-Z) works only on an SELinux-enabled kernel"
            }
            [first, others @ ..] if others.iter().any(|it| it != first) => {
                "cannot print \"only\" of more than one choice"
            }
            [] if self.by_name || self.real => {
                "cannot print only names or real IDs in default format"
            }
            [] if self.zero => "option --zero not permitted in default format",
            _ => return Ok(()),
        }))
    }

    fn describe(&self, call: &mut Call, names: &Names, it: &Identity) -> Vec<u8> {
        let (user, group) = (it.user[usize::from(!self.real)], it.group[usize::from(!self.real)]);
        let groups = |call: &mut Call, ids: &[u32]| match self.by_name {
            true => names.of_groups(call, ids),
            false => ids.iter().map(u32::to_string).collect(),
        };
        match self.forms.first() {
            Some(Form::User) if self.by_name => Names::name(call, &names.users, "user", user),
            Some(Form::User) => user.to_string(),
            Some(Form::Group) => groups(call, &[group]).concat(),
            Some(Form::Groups) => {
                groups(call, &it.all_groups(&it.group)).join(if self.zero { "\0" } else { " " })
            }
            Some(Form::Table) => {
                let groups = names.of_groups(call, &it.all_groups(&it.group)).join(" ");
                format!("uid\t{}\ngroups\t{groups}", Names::name(call, &names.users, "user", user))
            }
            Some(Form::Entry) => {
                let entry = User::with_id(user).ok_or_else(|| call.report(nameless("user", user)));
                return entry.map_or(Vec::new(), |it| {
                    let numbers = format!("x:{}:{}", it.id, it.group).into();
                    [it.name, numbers, it.comment, it.home, it.shell].join(&b':')
                });
            }
            _ => names.summary(it),
        }
        .into()
    }
}

fn id(call: &mut Call) -> Result<Exit> {
    let ((args, words), names) = (args::parse(call, OPTIONS)?, Names::new());
    args.check()?;
    let end: &[u8] = match args.zero {
        true if words.len() > 1 && args.forms[0] == Form::Groups => b"\0\0",
        true => b"\0",
        false => b"\n",
    };
    let own = words.is_empty().then(|| Ok(Identity::own()?));
    for identity in
        own.into_iter().chain(words.iter().map(|word| Identity::of(args::user(word), word)))
    {
        match identity {
            Ok(it) => {
                let line = args.describe(call, &names, &it);
                call.out.write_all(&[&line, end].concat())?
            }
            Err(error) => call.report(error),
        }
    }
    Ok(call.status())
}
