//! The options of `cp` that are implemented here.

use std::ffi::{OsStr, OsString};

use agentbox_tool::options::{Opt, choose};
use agentbox_tool::{Error, Result};

use super::attributes::Preserve;
use crate::files::Follow;
use crate::files::backup::Backup;
use crate::files::clobber::Clobber;
use crate::files::target::Target;
use crate::uutils::uncommon;

#[derive(Default)]
pub struct Args {
    pub recursive: bool,
    pub force: bool,
    pub clobber: Clobber,
    pub update: bool,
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
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-r -R --recursive", "", |args| args.recursive = true),
    Opt::flag("-a --archive", "", Args::archive),
    Opt::flag("-p", "", Args::preserve_basics),
    Opt::optional("--preserve", "", "", |args, list| match list {
        Some(list) => args.set_preserved(&list, true),
        None => {
            args.preserve_basics();
            Ok(())
        }
    }),
    Opt::value("--no-preserve", "", "", |args, list| args.set_preserved(&list, false)),
    Opt::flag("-d", "", |args| (args.follow, args.preserve.links) = (Some(Follow::None), true)),
    Opt::flag("-P --no-dereference", "", |args| args.follow = Some(Follow::None)),
    Opt::flag("-H", "", |args| args.follow = Some(Follow::Operands)),
    Opt::flag("-L --dereference", "", |args| args.follow = Some(Follow::All)),
    Opt::flag("-f --force", "", |args| args.force = true),
    Opt::flag("-i --interactive", "", |args| args.clobber = Clobber::Ask),
    Opt::flag("-n --no-clobber", "", |args| args.clobber = Clobber::Never),
    Opt::flag("-u --update", "", |args| args.update = true),
    Opt::flag("--remove-destination", "", |args| args.removes_first = true),
    Opt::flag("-b", "", |args| args.backup.want()),
    Opt::optional("--backup", "", "", |args, method| args.backup.set_method(method)),
    Opt::value("-S --suffix", "", "", |args, suffix| args.backup.set_suffix(suffix)),
    Opt::flag("-l --link", "", |args| args.hard_links = true),
    Opt::flag("-s --symbolic-link", "", |args| args.symbolic_links = true),
    Opt::flag("--parents", "", |args| args.parents = true),
    Opt::flag("--strip-trailing-slashes", "", |args| args.strips_slashes = true),
    Opt::flag("-x --one-file-system", "", |args| args.one_file_system = true),
    Opt::optional("--reflink", "", "", |_, when| only_auto(when)),
    Opt::value("--sparse", "", "", |_, when| only_auto(Some(when))),
    Opt::flag("-v --verbose", "", |args| args.verbose = true),
    Opt::flag("-T --no-target-directory", "", |args| args.target.is_exact = true),
    Opt::value("-t --target-directory", "", "", |args, dir| args.target.set_directory(dir)),
];

/// Blocks are shared, and holes kept, wherever that can be done.
fn only_auto(when: Option<OsString>) -> Result<()> {
    when.filter(|when| when == "auto").map(drop).ok_or_else(uncommon)
}

impl Args {
    pub fn archive(&mut self) {
        (self.recursive, self.follow) = (true, Some(Follow::None));
        self.preserve.set("all", true);
    }

    fn preserve_basics(&mut self) {
        ["mode", "ownership", "timestamps"].iter().for_each(|name| self.preserve.set(name, true));
    }

    fn set_preserved(&mut self, list: &OsStr, is_kept: bool) -> Result<()> {
        let names =
            ["mode", "ownership", "timestamps", "links", "xattr", "all"].map(|name| (name, name));
        for word in list.to_string_lossy().split(',') {
            self.preserve.set(choose("", word.as_ref(), &names)?, is_kept);
        }
        Ok(())
    }

    /// Settles what the options left open, and refuses those that contradict each other.
    pub fn complete(&mut self) -> Result<()> {
        if self.hard_links && self.symbolic_links {
            return Err(Error::usage("cannot make both hard and symbolic links"));
        }
        let follows = !self.recursive || self.hard_links;
        self.follow.get_or_insert(if follows { Follow::All } else { Follow::None });
        self.backup.complete(Some(self.clobber))
    }
}
