//! `tail -f`: goes on printing files as they grow, shrink, vanish and are replaced.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::time::Duration;

use agentbox_tool::input::Input;
use agentbox_tool::text::{cause, shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, Mode, OFlags, SeekFrom, fstat, seek, tell};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::ends::{header, shown_name};
use super::{is_regular, pass_on, read_more};

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Descriptor,
    Name,
}

#[derive(Default)]
pub struct Following {
    pub by: Option<By>,
    pub retries: bool,
    pub pids: Vec<Pid>,
    pub interval: Option<Duration>,
}

/// Files are looked at this often, which works on every file system and costs a few calls each time.
const INTERVAL: Duration = Duration::from_millis(50);

pub struct Followed {
    pub name: OsString,
    pub input: Option<Input>,
}

impl Following {
    pub fn run(
        &self,
        call: &mut Call,
        mut files: Vec<Followed>,
        has_headers: bool,
    ) -> Result<Exit> {
        let mut last =
            files.iter().rfind(|file| file.input.is_some()).map(|file| file.name.clone());
        let kind = |file: &Followed| {
            Some(FileType::from_raw_mode(fstat(file.input.as_ref()?).ok()?.st_mode))
        };
        // A pipe on standard input has ended for good.
        files.retain(|file| {
            !(file.name == "-" && matches!(kind(file), Some(FileType::Fifo | FileType::Socket)))
        });
        if files.is_empty() {
            return Ok(call.status());
        }
        files.retain(|file| kind(file) != Some(FileType::Directory));
        let mut block = Vec::new();
        loop {
            files.retain(|file| self.retries || file.input.is_some());
            if files.is_empty() {
                return Err(Error::new("no files remaining"));
            }
            let is_last_round = !self.pids.is_empty()
                && self.pids.iter().all(|&pid| test_kill_process(pid) == Err(Errno::SRCH));
            let mut is_idle = true;
            for file in &mut files {
                block.clear();
                file.read(call, &mut block).map_err(|error| {
                    Error::io(
                        format!("error reading {}", shell_quote(shown_name(&file.name))),
                        &error,
                    )
                })?;
                if block.is_empty() {
                    is_idle &= !(file.name != "-"
                        && (self.by == Some(By::Name) || file.input.is_none())
                        && file.reopen(call));
                    continue;
                }
                if has_headers && last.as_ref() != Some(&file.name) {
                    header(call, &file.name, last.replace(file.name.clone()).is_none())?;
                }
                pass_on(call, &block)?;
                is_idle = false;
            }
            if is_idle && is_last_round {
                return Ok(call.status());
            } else if is_idle {
                call.out.flush()?;
                self.wait()?;
            }
        }
    }

    /// Ends the tool as a write would, once nobody reads its output.
    fn wait(&self) -> Result<()> {
        let mut output = [PollFd::from_borrowed_fd(rustix::stdio::stdout(), PollFlags::empty())];
        let interval =
            Timespec::try_from(self.interval.unwrap_or(INTERVAL).max(Duration::from_millis(1)))
                .ok();
        if poll(&mut output, interval.as_ref()) != Ok(1) {
            return Ok(());
        }
        let _ =
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::PIPE);
        Err(Error::silent(1))
    }
}

impl Followed {
    fn read(&self, call: &mut Call, block: &mut Vec<u8>) -> io::Result<()> {
        let Some(input) = &self.input else { return Ok(()) };
        let status = fstat(input)?;
        // The files of /proc have no size and no blocks, whatever they hold.
        let is_real = || rustix::fs::fstatvfs(input).is_ok_and(|system| system.f_blocks > 0);
        if is_regular(&status) && (status.st_size as u64) < tell(input)? && is_real() {
            call.warn(format!("{}: file truncated", shell_word(shown_name(&self.name))));
            seek(input, SeekFrom::Start(0))?;
        }
        if poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&Timespec::default())) == Ok(1) {
            read_more(input, block)?;
        }
        Ok(())
    }

    /// Turns to the file that has the name now. True if that is a new one.
    fn reopen(&mut self, call: &mut Call) -> bool {
        let identity = |file: rustix::fs::Stat| (file.st_dev, file.st_ino);
        let old = self.input.as_ref().and_then(|input| fstat(input).ok()).map(identity);
        if old.is_some() && rustix::fs::stat(&self.name).ok().map(identity) == old {
            return false;
        }
        let (new, name) = (open(&self.name), shell_quote(&self.name));
        match (&new, old) {
            (Ok(_), Some(_)) => call.warn(format!("{name} has been replaced;  following new file")),
            (Ok(_), None) => call.warn(format!("{name} has appeared;  following new file")),
            (Err(error), Some(_)) => {
                call.warn(format!("{name} has become inaccessible: {}", cause(error)))
            }
            (Err(_), None) => {}
        }
        self.input = new.ok();
        self.input.is_some()
    }
}

fn open(name: &OsStr) -> io::Result<Input> {
    let file = std::fs::File::from(rustix::fs::open(
        name,
        OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )?);
    if file.metadata()?.is_dir() { Err(Errno::ISDIR.into()) } else { Ok(file.into()) }
}
