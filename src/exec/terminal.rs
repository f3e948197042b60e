//! A pseudo-terminal for a call, of which the server holds the far end.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Winsize};
use tokio::io::Interest;
use tokio::net::unix::pipe;

const SIZE: Winsize = Winsize { ws_row: 40, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
/// The kernel drops the rest of a longer line, unless the program reads key by key.
const LONGEST_LINE: usize = 4095;

pub(crate) struct PseudoTerminal(pipe::Sender);

impl PseudoTerminal {
    pub fn open() -> io::Result<Self> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let ours = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
        termios::tcsetwinsize(&ours, SIZE)?;
        // No screen needs a carriage return before each newline.
        let mut modes = termios::tcgetattr(&ours)?;
        modes.output_modes.remove(OutputModes::ONLCR);
        termios::tcsetattr(&ours, OptionalActions::Now, &modes)?;
        pipe::Sender::from_owned_fd_unchecked(ours).map(Self)
    }

    pub fn master(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// The end that the call holds.
    pub(super) fn theirs(&self) -> io::Result<OwnedFd> {
        agentbox_sys::terminal::open_peer(self.0.as_fd())
    }

    /// What the call prints, and the echo of what is typed.
    pub(super) fn output(&self) -> io::Result<pipe::Receiver> {
        pipe::Receiver::from_owned_fd_unchecked(self.0.as_fd().try_clone_to_owned()?)
    }

    /// Refuses keys of which some would be lost.
    pub fn check(&self, keys: &[u8]) -> io::Result<()> {
        let mut lines = keys.split(|key| b"\r\n".contains(key));
        if termios::tcgetattr(&self.0)?.local_modes.contains(LocalModes::ICANON)
            && lines.any(|line| line.len() > LONGEST_LINE)
        {
            let why = format!("a terminal takes lines of up to {LONGEST_LINE} bytes; use a file");
            return Err(io::Error::other(why));
        }
        Ok(())
    }

    /// Waits while the terminal is full.
    pub async fn type_in(&self, mut keys: &[u8]) -> io::Result<()> {
        while !keys.is_empty() {
            if self.0.ready(Interest::WRITABLE).await?.is_write_closed() {
                return Err(io::Error::other("nothing has its terminal open any more"));
            }
            match self.0.try_write(keys) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                count => keys = &keys[count?..],
            }
        }
        Ok(())
    }
}
