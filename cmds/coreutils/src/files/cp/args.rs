//! The options of `cp`.

use std::ffi::OsStr;

use agentbox_tool::options::{Opt, choose};
use agentbox_tool::{Error, Result};

use super::attributes::Preserve;
use super::content::When;
use crate::args;
use crate::files::Follow;
use crate::files::backup::Backup;
use crate::files::clobber::{Clobber, Update};
use crate::files::placing::Placing;
use crate::files::target::Target;

#[derive(Default)]
pub struct Args {
    pub recursive: bool,
    pub force: bool,
    pub clobber: Clobber,
    pub update: Update,
    pub attributes_only: bool,
    pub copies_special_contents: bool,
    pub reflink: When,
    pub sparse: When,
    pub removes_first: bool,
    pub backup: Backup,
    pub hard_links: bool,
    pub symbolic_links: bool,
    pub parents: bool,
    pub strips_slashes: bool,
    pub one_file_system: bool,
    pub verbose: bool,
    pub follow: Option<Follow>,
    pub preserve: Preserve,
    pub target: Target,
    /// Whether this is the first half of a move, which `-v` words otherwise.
    pub is_move: bool,
    /// What `-v` says of the backup that the move made.
    pub move_note: String,
}

impl Placing for Args {
    fn placing(&mut self) -> (&mut Backup, &mut Target) {
        (&mut self.backup, &mut self.target)
    }
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-r -R --recursive", "copy directories and what they hold", |args| {
        args.recursive = true
    }),
    Opt::flag("-a --archive", "-r -d --preserve=all", Args::archive),
    Opt::flag("-p", "keep the mode, owner and times", Args::preserve_basics),
    Opt::flag("--preserve-default-attributes", "the same", Args::preserve_basics),
    Opt::optional(
        "--preserve",
        "LIST",
        "keep mode, ownership, timestamps, links, xattr or all",
        |args, list| match list {
            Some(list) => args.set_preserved(&list, true),
            None => {
                args.preserve_basics();
                Ok(())
            }
        },
    ),
    Opt::value("--no-preserve", "LIST", "do not keep these", |args, list| {
        args.set_preserved(&list, false)
    }),
    Opt::flag("-d", "-P --preserve=links", |args| {
        (args.follow, args.preserve.links) = (Some(Follow::None), true)
    }),
    Opt::flag("-P --no-dereference", "follow no link", |args| args.follow = Some(Follow::None)),
    Opt::flag("-H", "follow links that are operands", |args| args.follow = Some(Follow::Operands)),
    Opt::flag("-L --dereference", "follow all links", |args| args.follow = Some(Follow::All)),
    Opt::flag("-f --force", "remove a file that cannot be opened", |args| args.force = true),
    Opt::flag("-i --interactive", "ask before replacing", |args| args.clobber = Clobber::Ask),
    Opt::flag("-n --no-clobber", "replace nothing", |args| args.clobber = Clobber::Never),
    Opt::flag("-u", "replace only older files", |args| args.update = Update::Older),
    Opt::optional("--update", "WHICH", "replace older, all, none or none-fail", |args, which| {
        args.update.set(which)
    }),
    Opt::flag("--remove-destination", "remove a file before replacing it", |args| {
        args.removes_first = true
    }),
    Args::BACKUP,
    Args::BACKUP_METHOD,
    Args::BACKUP_SUFFIX,
    Opt::flag("-l --link", "make hard links, not copies", |args| args.hard_links = true),
    Opt::flag("-s --symbolic-link", "make symbolic links, not copies", |args| {
        args.symbolic_links = true
    }),
    Opt::flag("--parents", "give each copy its source's whole name, under DEST", |args| {
        args.parents = true
    }),
    Opt::flag("--strip-trailing-slashes", "take them off each SOURCE", |args| {
        args.strips_slashes = true
    }),
    Opt::flag("-x --one-file-system", "stay on each operand's file system", |args| {
        args.one_file_system = true
    }),
    Opt::optional("--reflink", "WHEN", "share blocks: auto, always or never", |args, when| {
        when.map_or(Ok(When::Always), |when| When::parse("--reflink", &when))
            .map(|when| args.reflink = when)
    }),
    Opt::value("--sparse", "WHEN", "make holes: auto, always or never", |args, when| {
        When::parse("--sparse", &when).map(|when| args.sparse = when)
    }),
    Opt::flag("--attributes-only", "copy no content", |args| args.attributes_only = true),
    Opt::flag("--copy-contents", "with -r, read pipes and devices", |args| {
        args.copies_special_contents = true
    }),
    Opt::flag("-v --verbose --debug", "say what is done", |args| args.verbose = true),
    Args::NO_TARGET_DIRECTORY,
    Args::TARGET_DIRECTORY,
    args::default_context(),
    args::context(),
    args::progress(),
];

impl Args {
    pub fn archive(&mut self) {
        (self.recursive, self.follow) = (true, Some(Follow::None));
        self.preserve.set("all", true);
    }

    fn preserve_basics(&mut self) {
        ["mode", "ownership", "timestamps"].iter().for_each(|name| self.preserve.set(name, true));
    }

    fn set_preserved(&mut self, list: &OsStr, is_kept: bool) -> Result<()> {
        let names = ["mode", "ownership", "timestamps", "links", "context", "xattr", "all"]
            .map(|name| (name, name));
        for word in list.to_string_lossy().split(',') {
            let name = choose(
                if is_kept { "--preserve" } else { "--no-preserve" },
                word.as_ref(),
                &names,
            )?;
            if is_kept && name == "context" {
                return Err(Error::new("cannot preserve security context: no SELinux support"));
            }
            self.preserve.set(name, is_kept);
        }
        Ok(())
    }

    /// Settles what the options left open, and refuses those that contradict each other.
    pub fn complete(&mut self) -> Result<()> {
        if self.hard_links && self.symbolic_links {
            return Err(Error::usage("cannot make both hard and symbolic links"));
        }
        if self.reflink == When::Always && self.sparse != When::Auto {
            return Err(Error::usage("--reflink can be used only with --sparse=auto"));
        }
        let follows = !self.recursive || self.hard_links;
        self.follow.get_or_insert(if follows { Follow::All } else { Follow::None });
        self.backup.complete(Some(self.clobber))
    }
}
