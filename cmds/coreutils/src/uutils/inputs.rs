//! The inputs that uutils gets wrong, looked at before it runs.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use agentbox_tool::input::Input;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Error, Exit, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::FileType;

use super::getopt::Line;
use crate::text::stat;

/// The tool's answer, where its inputs alone settle it.
pub fn settle(tool: &str, line: &Line) -> Option<Result<Exit>> {
    let refuse = |prefix: &str, name: &OsStr, error: io::Error| {
        Err(Error::io(format!("{prefix}{}", shell_word(name)), &error))
    };
    let directory = |name: &OsStr| {
        let is_dir = FileType::from_raw_mode(stat(name).ok()?.st_mode).is_dir();
        is_dir.then(|| io::Error::from_raw_os_error(libc::EISDIR))
    };
    let mut names = line.operands.iter();
    match tool {
        _ if !line.is_understood
            || line.options.iter().any(|id| id == "help" || id == "version") =>
        {
            None
        }
        // uutils takes a directory for a sorted file, or names it in a thread with no catalogue.
        "sort" => names.find_map(|name| Some(refuse("read failed: ", name, directory(name)?))),
        // uutils does not say which file is missing.
        "paste" if !line.options.iter().any(|id| id == "serial") => {
            names.find_map(|name| Some(refuse("", name, stat(name).err()?)))
        }
        // uutils makes one empty piece of nothing.
        "split" => {
            let name = names.next().map_or("-".as_ref(), |name| name.as_os_str());
            let makes_none = !line.options.iter().any(|id| id == "number") && is_empty(name);
            directory(name)
                .map(|error| refuse("", name, error))
                .or(makes_none.then_some(Ok(Exit::SUCCESS)))
        }
        _ => None,
    }
}

/// Takes nothing from the input, but waits until a pipe has data or has ended.
fn is_empty(name: &OsStr) -> bool {
    let Ok(file) = stat(name) else { return false };
    match FileType::from_raw_mode(file.st_mode) {
        FileType::RegularFile => {
            Input::open(name).is_ok_and(|input| rustix::io::pread(input, &mut [0; 1], 0) == Ok(0))
        }
        FileType::Fifo if name == "-" => {
            let input = Input::stdin();
            let mut watched = [PollFd::from_borrowed_fd(input.as_fd(), PollFlags::IN)];
            poll(&mut watched, None).is_ok() && !watched[0].revents().contains(PollFlags::IN)
        }
        _ => false,
    }
}
