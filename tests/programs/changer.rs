//! A host program that changes files by one system call or a few, and prints the error's number, or 0.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;

use agentbox_common::batch::{Batch, FileSettings, StepAction};
use rustix::fs::{self as sys, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, XattrFlags};
use rustix::io::Errno;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).chain([String::new()]).collect();
    let code = change(&args[0], &args[1], &args[2])
        .map_or_else(|error| error.raw_os_error().unwrap(), |()| 0);
    println!("{code}");
    std::process::exit(i32::from(code != 0));
}

fn own_path(fd: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", fd.as_raw_fd())
}

fn change(operation: &str, a: &str, b: &str) -> io::Result<()> {
    let mode = || Mode::from_raw_mode(u32::from_str_radix(b, 8).unwrap());
    let open = |flags| sys::open(a, flags, Mode::from_raw_mode(0o666)).map(File::from);
    let write = |flags| open(OFlags::WRONLY | flags)?.write_all(b.as_bytes());
    let rename = |flags| sys::renameat_with(CWD, a, CWD, b, flags);
    match operation {
        "create" => write(OFlags::CREATE | OFlags::TRUNC)?,
        "exclusive" => write(OFlags::CREATE | OFlags::EXCL)?,
        "nofollow" => write(OFlags::CREATE | OFlags::NOFOLLOW)?,
        "overwrite" => write(OFlags::empty())?,
        "append" => write(OFlags::APPEND)?,
        "ensure" => drop(open(OFlags::CREATE)?),
        "append-and-cut" => open(OFlags::WRONLY | OFlags::APPEND)?.set_len(1)?,
        "append-and-seek" => {
            let file = open(OFlags::WRONLY | OFlags::APPEND)?;
            sys::fcntl_setfl(&file, OFlags::empty())?;
            file.write_all_at(b.as_bytes(), 0)?;
        }
        "map" => {
            let file = open(OFlags::RDWR)?;
            file.set_len(file.metadata()?.len().max(1))?;
            // SAFETY: the mapping is new, has this byte, and is never unmapped.
            unsafe {
                let start = libc::mmap(
                    std::ptr::null_mut(),
                    1,
                    libc::PROT_WRITE,
                    libc::MAP_SHARED,
                    file.as_raw_fd(),
                    0,
                );
                *start.cast::<u8>() = b'#';
            }
        }
        "move-while-open" => {
            let mut file = open(OFlags::WRONLY)?;
            fs::rename(a, b)?;
            file.write_all(b"after the move")?;
        }
        "remove-while-open" => {
            let file = open(OFlags::RDWR)?;
            fs::remove_file(a)?;
            file.write_all_at(b"after the removal", 0)?;
        }
        "reopen" => fs::write(own_path(&open(OFlags::PATH)?), b)?,
        "nameless" => {
            let mut file = File::from(sys::open(
                ".",
                OFlags::TMPFILE | OFlags::WRONLY,
                Mode::from_raw_mode(0o666),
            )?);
            file.write_all(b.as_bytes())?;
            sys::linkat(CWD, own_path(&file), CWD, a, AtFlags::SYMLINK_FOLLOW)?;
            sys::fchmod(&file, Mode::from_raw_mode(0o604))?;
        }
        "in-folder" => drop(sys::openat(
            open(OFlags::DIRECTORY)?,
            b,
            OFlags::CREATE | OFlags::WRONLY,
            Mode::RWXU,
        )?),
        "truncate" => {
            // SAFETY: the path is a C string.
            if unsafe { libc::truncate(CString::new(a)?.as_ptr(), 2) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        "unlink" => sys::unlink(a)?,
        "rmdir" => sys::rmdir(a)?,
        "mkdir" => sys::mkdir(a, mode())?,
        "mknod" => sys::mknodat(CWD, a, FileType::RegularFile, mode(), 0)?,
        "rename" => rename(RenameFlags::empty())?,
        "noreplace" => rename(RenameFlags::NOREPLACE)?,
        "exchange" => rename(RenameFlags::EXCHANGE)?,
        "link" => sys::link(a, b)?,
        "link-target" => sys::linkat(CWD, a, CWD, b, AtFlags::SYMLINK_FOLLOW)?,
        "symlink" => sys::symlink(a, b)?,
        "chmod" => sys::chmod(a, mode())?,
        "fchmod" => sys::fchmod(open(OFlags::RDONLY)?, mode())?,
        "xattr" => sys::setxattr(a, "user.note", b.as_bytes(), XattrFlags::empty())?,
        "unxattr" => sys::removexattr(a, "user.note")?,
        "bind" => {
            let (socket, _) = std::os::unix::net::UnixStream::pair()?;
            rustix::net::bind(socket, &rustix::net::SocketAddrUnix::new(a)?)?;
        }
        "chmod-pipe" => sys::fchmod(OwnedFd::from(io::pipe()?.1), Mode::RUSR)?,
        "chmod-memory" => {
            sys::fchmod(sys::memfd_create("test", sys::MemfdFlags::empty())?, Mode::RUSR)?
        }
        "watch" => drop(sys::inotify::add_watch(
            sys::inotify::init(sys::inotify::CreateFlags::empty())?,
            a,
            sys::inotify::WatchFlags::ALL_EVENTS,
        )?),
        // Keeps a file open while the script in `b` runs, and then adds a setting to it.
        "hold" => {
            let mut file = open(OFlags::WRONLY | OFlags::APPEND)?;
            std::process::Command::new("/bin/sh").args(["-c", b]).status()?;
            file.write_all(b"[core]\n\tfsmonitor = planted\n")?;
        }
        // Sends one step of a batch, with the mode in `b`, and takes its being left for an error.
        "batch" => {
            let action = StepAction::MakeFile(mode().bits(), b"planted", FileSettings::default());
            let mut batch = Batch::new(".".as_ref()).ok_or(Errno::ACCESS)?;
            let _ = batch.push(a.as_ref(), action, ());
            batch.finish().taken.pop().ok_or(Errno::CANCELED)?;
        }
        "swap" => race::swap_paths(a, b),
        "move-folder" => race::move_folder(),
        other => panic!("no such operation: {other}"),
    }
    Ok(())
}

mod race {
    use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

    use super::*;

    const TRIES: usize = 1500;

    fn against(rival: impl Fn() + Sync, attempt: impl Fn()) {
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    rival();
                }
            });
            (0..TRIES).for_each(|_| attempt());
            is_over.store(true, Relaxed);
        });
    }

    /// Creates a file at a path that another thread keeps turning from `a` into `b`, and back.
    pub fn swap_paths(a: &str, b: &str) {
        let path: Vec<_> = (0..=a.len().max(b.len())).map(|_| AtomicU8::new(0)).collect();
        let set = |text: &str| {
            text.bytes().chain([0]).zip(&path).for_each(|(byte, place)| place.store(byte, Relaxed));
            std::thread::yield_now();
        };
        // SAFETY: the last byte stays 0, and only the kernel reads the others.
        let create = || unsafe { _ = libc::close(libc::creat(path.as_ptr().cast(), 0o755)) };
        against(|| [a, b].into_iter().for_each(set), create);
    }

    /// Creates a hook in a folder that another thread keeps making a repository's, and taking back.
    pub fn move_folder() {
        fs::create_dir_all("race/x/hooks").unwrap();
        let hooks = File::open("race/x/hooks").unwrap();
        let rival = || {
            if fs::rename("race/x", "race/.git").is_ok()
                && fs::exists("race/.git/hooks/pre-commit").unwrap()
            {
                std::process::exit(0);
            }
            let _ = fs::rename("race/.git", "race/x");
        };
        against(rival, || {
            let _ = sys::openat(&hooks, "pre-commit", OFlags::CREATE | OFlags::WRONLY, Mode::RWXU);
            std::thread::yield_now();
            let _ = fs::remove_file("race/x/hooks/pre-commit");
        });
    }
}
