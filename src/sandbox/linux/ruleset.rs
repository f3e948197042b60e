//! The walls as Landlock rulesets.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, open, openat, openat2};

use super::SIGNAL_ABI;
use crate::sandbox::place::HANDLE;
use crate::sandbox::system::system_grants;
use crate::sandbox::walls::{Access, Walls};

type Rights = BitFlags<AccessFs>;

/// A handle on what an absolute path names, reached through no symbolic link.
pub(crate) fn open_exactly(path: &Path) -> io::Result<OwnedFd> {
    // Inside another agentbox this system call is absent.
    if let Ok(handle) = openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        return Ok(handle);
    }
    let step = |above, name| openat(above, name, HANDLE | OFlags::NOFOLLOW, Mode::empty());
    let handle = path.iter().skip(1).try_fold(open("/", HANDLE, Mode::empty())?, step)?;
    if FileType::from_raw_mode(fstat(&handle)?.st_mode).is_symlink() {
        return Err(rustix::io::Errno::LOOP.into());
    }
    Ok(handle)
}

fn version(walls: &Walls) -> ABI {
    ABI::from(i32::from(walls.abi.min(SIGNAL_ABI)))
}

fn rights(access: Access, abi: ABI) -> Rights {
    match access {
        Access::None => Rights::empty(),
        Access::List => AccessFs::ReadDir.into(),
        Access::Read => AccessFs::from_read(abi),
        _ => AccessFs::from_all(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
    }
}

/// A handle on each path that has at least this access. What is absent needs no rule.
fn handles(walls: &Walls, least: Access) -> impl Iterator<Item = (OwnedFd, Access)> {
    let is_wanted = move |(_, access): &(&Path, Access)| *access >= least;
    let system = system_grants().filter(is_wanted);
    let system =
        system.filter_map(|(path, access)| Some((open(path, HANDLE, Mode::empty()).ok()?, access)));
    // The walls' paths have no links in them, so one that is there now was put there by a call.
    let granted = walls.grants().filter(is_wanted);
    system.chain(granted.filter_map(|(path, access)| Some((open_exactly(path).ok()?, access))))
}

pub(super) fn for_calls(walls: &Walls) -> io::Result<OwnedFd> {
    let abi = version(walls);
    let own =
        |access| if access == Access::Root && walls.is_supervised { Access::Read } else { access };
    let rules =
        handles(walls, Access::List).map(|(handle, access)| (handle, rights(own(access), abi)));
    build(abi, AccessFs::from_all(abi), walls.abi >= SIGNAL_ABI, rules)
}

/// It governs changes alone. Calls are confined below it, so it could keep the supervisor from
/// reading nothing that they may read, and this program must be able to start wherever it lies.
pub(super) fn for_supervisor(walls: &Walls, private_dir: &Path) -> io::Result<OwnedFd> {
    let abi = version(walls);
    let rules =
        handles(walls, Access::Stream).map(|(handle, access)| (handle, rights(access, abi)));
    let terminals = |path| Some(Path::new(path)).filter(|_| walls.serves_programs());
    // The fork server removes the private folder if the server dies.
    let more = [
        (walls.store.as_deref().map(Path::new), rights(Access::Scratch, abi)),
        (Some(private_dir), rights(Access::Scratch, abi)),
        (private_dir.parent(), AccessFs::RemoveDir.into()),
        (terminals("/dev/ptmx"), rights(Access::Stream, abi)),
        (terminals("/dev/pts"), rights(Access::Stream, abi)),
    ];
    let more =
        more.into_iter().filter_map(|(path, rights)| Some((open_exactly(path?).ok()?, rights)));
    build(abi, AccessFs::from_write(abi), false, rules.chain(more))
}

/// It lets a socket be bound only under `folder`.
pub(super) fn for_binding(walls: &Walls, folder: OwnedFd) -> io::Result<OwnedFd> {
    let right = Rights::from(AccessFs::MakeSock);
    build(version(walls), right, false, [(folder, right)].into_iter())
}

fn build(
    abi: ABI,
    handled: Rights,
    is_scoped: bool,
    rules: impl Iterator<Item = (OwnedFd, Rights)>,
) -> io::Result<OwnedFd> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(handled)
        .map_err(io::Error::other)?;
    if is_scoped {
        ruleset = ruleset.scope(Scope::from_all(abi)).map_err(io::Error::other)?;
    }
    let mut ruleset = ruleset.create().map_err(io::Error::other)?;
    for (handle, rights) in rules {
        let is_dir = FileType::from_raw_mode(fstat(&handle)?.st_mode).is_dir();
        let rights = handled & if is_dir { rights } else { rights & AccessFs::from_file(abi) };
        ruleset = ruleset.add_rule(PathBeneath::new(handle, rights)).map_err(io::Error::other)?;
    }
    Option::<OwnedFd>::from(ruleset)
        .ok_or_else(|| io::Error::other("the kernel made no Landlock ruleset"))
}
