//! `chroot`: run a command with another root directory.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use agentbox_sys::users;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use rustix::thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid};

pub const CHROOT: Tool = Tool::new("chroot", run)
    .synopsis("Run a command with another root directory")
    .usage("chroot [--userspec=USER:GROUP] DIR [COMMAND [ARG]...]")
    .group(Group::Shellutils)
    .caps(&[Cap::SpawnsProcesses])
    .fails_with(super::CANNOT_START);

#[derive(Default)]
struct Args {
    userspec: String,
    groups: Option<String>,
    skip_chdir: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--userspec", "USER:GROUP", "the user and group to run as", |args, spec| {
        args.userspec = spec.to_string_lossy().into_owned();
        Ok(())
    }),
    Opt::value("--groups", "LIST", "the supplementary groups", |args, list| {
        args.groups = Some(list.to_string_lossy().into_owned());
        Ok(())
    }),
    Opt::flag("--skip-chdir", "keep the working directory", |args| args.skip_chdir = true),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, mut argv) = Parser::new(OPTIONS).stop_at_operand().parse(call)?;
    if argv.is_empty() {
        return Err(Error::usage("missing operand"));
    }
    let root = argv.remove(0);
    if args.skip_chdir && !Path::new(&root).canonicalize().is_ok_and(|root| root == Path::new("/"))
    {
        return Err(Error::usage("option --skip-chdir only permitted if NEWROOT is old '/'"));
    }
    let outside = Identity::look_up(&args);
    std::os::unix::fs::chroot(&root).map_err(|error| {
        Error::io(format!("cannot change root directory to {}", shell_quote(&root)), &error)
    })?;
    if !args.skip_chdir {
        std::env::set_current_dir("/")
            .map_err(|error| Error::io("cannot chdir to root directory", &error))?;
    }
    Identity::look_up(&args).or(outside)?.assume()?;
    if argv.is_empty() {
        argv = vec![
            std::env::var_os("SHELL").unwrap_or_else(|| OsString::from("/bin/sh")),
            "-i".into(),
        ];
    }
    Err(super::become_command(Subprocess::new(&argv), &argv[0]))
}

#[derive(Default)]
struct Identity {
    user: Option<u32>,
    group: Option<u32>,
    groups: Option<Vec<u32>>,
}

impl Identity {
    fn look_up(args: &Args) -> Result<Self> {
        let group_id = |name: &str| {
            users::group_id(name.as_bytes())
                .or_else(|| name.parse().ok())
                .ok_or_else(|| Error::new(format!("invalid group {}", quote(name))))
        };
        let (user, group) = args.userspec.split_once(':').unwrap_or((&args.userspec, ""));
        let mut identity = Self::default();
        if !user.is_empty() {
            identity = match (crate::args::user(user.as_ref()), user.parse()) {
                (Some(entry), _) => Self {
                    user: Some(entry.id),
                    group: Some(entry.group),
                    groups: Some(entry.groups()),
                },
                (_, Ok(id)) if !group.is_empty() => {
                    Self { user: Some(id), group: None, groups: Some(Vec::new()) }
                }
                (_, Ok(id)) => {
                    return Err(Error::new(format!("no group specified for unknown uid: {id}")));
                }
                _ => return Err(Error::new("invalid user")),
            };
        }
        if !group.is_empty() {
            identity.group = Some(group_id(group)?);
        }
        if let Some(list) = &args.groups {
            identity.groups = Some(
                list.split(',')
                    .filter(|name| !name.is_empty())
                    .map(group_id)
                    .collect::<Result<_>>()?,
            );
        }
        Ok(identity)
    }

    fn assume(self) -> Result<()> {
        let failed =
            |what| move |error| Error::io(format!("failed to set {what}"), &io::Error::from(error));
        if let Some(groups) = self.groups {
            let groups: Vec<_> = groups.into_iter().map(Gid::from_raw_unchecked).collect();
            set_thread_groups(&groups).map_err(failed("supplemental groups"))?;
        }
        self.group
            .map(Gid::from_raw_unchecked)
            .map_or(Ok(()), set_thread_gid)
            .map_err(failed("group-ID"))?;
        self.user
            .map(Uid::from_raw_unchecked)
            .map_or(Ok(()), set_thread_uid)
            .map_err(failed("user-ID"))
    }
}
