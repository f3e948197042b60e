//! The Landlock ruleset: which files a call can read and write.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, fstat, open, openat};

use super::{SIGNAL_ABI, Walls};

/// What programs need of the system. It holds no user's data, and no key or password.
const SYSTEM: &str = "
    /bin /sbin /lib /lib32 /lib64 /nix/store
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share
    /usr/local/bin /usr/local/sbin /usr/local/lib /usr/local/lib64 /usr/local/libexec
    /usr/local/include /usr/local/share
    /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/alternatives
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime /etc/timezone /etc/locale.alias
    /etc/os-release /etc/debian_version /etc/mime.types /etc/terminfo /etc/gitconfig /etc/gitattributes
    /etc/hosts /etc/host.conf /etc/resolv.conf /etc/gai.conf /etc/services /etc/protocols
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
    /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf
    /proc /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage";

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub(super) fn system_paths() -> impl Iterator<Item = &'static Path> {
    SYSTEM.split_whitespace().chain(DEVICES).map(Path::new)
}

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A handle on what an absolute path names, reached through no symbolic link.
///
/// `openat2` would do it in one step, but inside another agentbox it is absent.
pub(crate) fn open_exactly(path: &Path) -> io::Result<OwnedFd> {
    let step = |above, name| openat(above, name, HANDLE | OFlags::NOFOLLOW, Mode::empty());
    let handle = path.iter().skip(1).try_fold(open("/", HANDLE, Mode::empty())?, step)?;
    if FileType::from_raw_mode(fstat(&handle)?.st_mode).is_symlink() {
        return Err(rustix::io::Errno::LOOP.into());
    }
    Ok(handle)
}

pub(super) fn ruleset(walls: &Walls) -> Result<OwnedFd, Box<dyn std::error::Error + Send + Sync>> {
    let abi = ABI::from(i32::from(walls.abi.min(SIGNAL_ABI)));
    let all = AccessFs::from_all(abi);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all)?;
    if walls.abi >= SIGNAL_ABI {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let read = AccessFs::from_read(abi);
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    // The walls' paths have no links in them, so one that is there now was put there by a call.
    type Opener = fn(&Path) -> io::Result<OwnedFd>;
    let (system, exact): (Opener, Opener) =
        (|path| Ok(open(path, HANDLE, Mode::empty())?), open_exactly);
    let grants = (SYSTEM.split_whitespace().map(|path| (Path::new(path), system, read)))
        .chain(DEVICES.iter().map(|path| (Path::new(path), system, write)))
        .chain(walls.readable.iter().map(|path| (Path::new(path), exact, read)))
        .chain(
            walls.writable.iter().chain(&walls.streams).map(|path| (Path::new(path), exact, write)),
        );
    let mut ruleset = ruleset.create()?;
    for (path, open, rights) in grants {
        // What is absent needs no rule.
        let Ok(fd) = open(path) else { continue };
        let is_dir = FileType::from_raw_mode(fstat(&fd)?.st_mode).is_dir();
        let rights = if is_dir { rights } else { rights & AccessFs::from_file(abi) };
        ruleset = ruleset.add_rule(PathBeneath::new(fd, rights))?;
    }
    Option::<OwnedFd>::from(ruleset).ok_or_else(|| "the kernel made no Landlock ruleset".into())
}
