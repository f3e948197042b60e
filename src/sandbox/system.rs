//! What every call can reach of the system.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::walls::Access;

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

/// A call has sessions of its own, so `/dev/tty` is never the user's terminal.
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub(super) fn system_grants() -> impl Iterator<Item = (&'static Path, Access)> {
    let readable = SYSTEM.split_whitespace().map(|path| (Path::new(path), Access::Read));
    readable.chain(DEVICES.map(|path| (Path::new(path), Access::Stream)))
}

/// Those that this machine has, with their links resolved.
pub(super) fn resolved_system_grants() -> &'static [(PathBuf, Access)] {
    static RESOLVED: OnceLock<Vec<(PathBuf, Access)>> = OnceLock::new();
    let resolve = |(path, access): (&Path, _)| Some((path.canonicalize().ok()?, access));
    RESOLVED.get_or_init(|| system_grants().filter_map(resolve).collect())
}
