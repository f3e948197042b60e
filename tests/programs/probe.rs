//! A host program that tries one operation on a target which the test made, and exits 0 if it worked.

use std::fs::{self, File};
use std::io;
use std::net::{TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::time::SystemTime;

use rustix::fs::{Mode, OFlags, XattrFlags};
use rustix::process::{Pid, Resource, Rlimit, Signal};

fn main() -> io::Result<()> {
    let args: Vec<String> = std::env::args().collect();
    let target = args[2].as_str();
    let pid = || Pid::from_raw(target.parse().unwrap()).unwrap();
    let mode = || fs::Permissions::from_mode(0o640);
    match args[1].as_str() {
        "read" => fs::read(target).map(drop),
        "write" => fs::write(target, "changed"),
        "remove" => fs::remove_file(target),
        "rename" => fs::rename(target, "taken"),
        "link" => fs::hard_link(target, "linked"),
        "chmod" => fs::set_permissions(target, mode()),
        "fchmod" => File::open(target)?.set_permissions(mode()),
        "chmod-by-handle" => {
            let handle = rustix::fs::open(target, OFlags::PATH, Mode::empty())?;
            fs::set_permissions(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode())
        }
        "chown" => std::os::unix::fs::chown(target, None, Some(rustix::process::getgid().as_raw())),
        "futimens" => File::open(target)?.set_modified(SystemTime::UNIX_EPOCH),
        "xattr" => match rustix::fs::setxattr(target, "user.probe", b"1", XattrFlags::empty()) {
            // The request reached the file system, which is all that the walls decide.
            Err(rustix::io::Errno::NOTSUP) => Ok(()),
            result => Ok(result?),
        },
        "truncate" => {
            let path = std::ffi::CString::new(target)?;
            // SAFETY: the path is a C string.
            if unsafe { libc::truncate(path.as_ptr(), 0) } == 0 {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        }
        "truncate-by-open" => {
            Ok(rustix::fs::open(target, OFlags::RDONLY | OFlags::TRUNC, Mode::empty()).map(drop)?)
        }
        "create-set-uid" => {
            let flags = OFlags::CREATE | OFlags::WRONLY;
            Ok(rustix::fs::open(target, flags, Mode::RWXU | Mode::SUID).map(drop)?)
        }
        "tcp" => TcpStream::connect(target).map(drop),
        "udp" => UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", target).map(drop),
        "unix" => UnixStream::connect(target).map(drop),
        "unix-datagram" => UnixDatagram::pair()?.0.send_to(b"x", target).map(drop),
        "signal" => Ok(rustix::process::kill_process(pid(), Signal::CONT)?),
        "renice" => Ok(rustix::process::setpriority_process(Some(pid()), 19)?),
        "limit" => Ok(rustix::process::prlimit(
            Some(pid()),
            Resource::Core,
            Rlimit { current: Some(0), maximum: Some(0) },
        )
        .map(drop)?),
        "detach" => {
            rustix::process::setsid()?;
            fs::write("new", std::process::id().to_string())?;
            fs::rename("new", target)?;
            loop {
                std::thread::park();
            }
        }
        "allocate" => {
            let _held = std::hint::black_box(vec![1u8; target.parse::<usize>().unwrap() << 20]);
            loop {
                std::thread::park();
            }
        }
        other => panic!("no such operation: {other}"),
    }
}
