//! The standard streams of a running call.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::OFlags;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::terminal::PseudoTerminal;

/// Output that nobody waits for is read at 16 MB a second, so that it leaves the machine to others.
const TIME_A_BYTE: Duration = Duration::from_nanos(60);

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Takes a call's output. An error stops the call, and says why.
pub(crate) trait Sink: Send + 'static {
    /// A stream that it does not take is this process's own.
    fn takes(&self, _stream: Stream) -> bool {
        true
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), String>;
}

pub(crate) enum Stdin {
    Null,
    Bytes(Vec<u8>),
    /// This process's own.
    Inherited,
    /// A terminal, which takes the output too, and what is typed into it.
    Terminal(Arc<PseudoTerminal>, Vec<u8>),
}

impl Stdin {
    pub(super) fn open(self, tasks: &mut JoinSet<io::Result<()>>) -> io::Result<Option<OwnedFd>> {
        let bytes = match self {
            Self::Null => return Ok(None),
            Self::Inherited => return rustix::stdio::stdin().try_clone_to_owned().map(Some),
            Self::Bytes(bytes) => bytes,
            Self::Terminal(terminal, keys) => {
                terminal.check(&keys)?;
                let theirs = terminal.theirs()?;
                tasks.spawn(async move { terminal.type_in(&keys).await });
                return Ok(Some(theirs));
            }
        };
        let (read, write) = io::pipe()?;
        rustix::fs::fcntl_setfl(&write, OFlags::NONBLOCK)?;
        let sent = rustix::io::write(&write, &bytes).unwrap_or(0);
        if sent < bytes.len() {
            let mut sender = pipe::Sender::from_owned_fd_unchecked(write.into())?;
            tasks.spawn(async move { sender.write_all(&bytes[sent..]).await });
        }
        Ok(Some(read.into()))
    }
}

/// The server's end of a pipe that a worker writes to.
pub(super) fn receiver(pipe: OwnedFd) -> io::Result<pipe::Receiver> {
    rustix::fs::fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
    pipe::Receiver::from_owned_fd_unchecked(pipe)
}

pub(crate) struct Output<S> {
    /// Stdout and stderr, each until its end.
    pub pipes: [Option<pipe::Receiver>; 2],
    pub sink: S,
    pub overflow: Option<String>,
    /// Grows with the output, since a large one would cost a small call more than it saves.
    buffer: Vec<u8>,
    /// When more may be read, of output that is read slowly.
    resume: Option<Instant>,
}

impl<S: Sink> Output<S> {
    pub fn new(pipes: [Option<pipe::Receiver>; 2], sink: S) -> Self {
        Self { pipes, sink, overflow: None, buffer: Vec::new(), resume: None }
    }

    /// Waits for output, and passes on one piece from each stream that has some.
    pub async fn pump(&mut self, is_slow: bool) {
        if let Some(resume) = self.resume {
            sleep_until(resume).await;
        }
        // A call that never stops printing must not starve the others.
        tokio::task::consume_budget().await;
        std::future::poll_fn(|context| {
            let ready = self
                .pipes
                .iter()
                .flatten()
                .filter(|pipe| pipe.poll_read_ready(context).is_ready())
                .count();
            if ready > 0 { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
        let mut count = 0;
        for stream in [Stream::Stdout, Stream::Stderr] {
            if self.pass_on(stream, |pipe, buffer| pipe.try_io(|| read(pipe, buffer))) {
                count += self.buffer.len() as u32;
            }
        }
        self.resume = (is_slow && count > 0).then(|| Instant::now() + TIME_A_BYTE * count);
    }

    /// Passes on what the pipes still hold, once nothing writes to them.
    pub fn drain(&mut self) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            while self.pass_on(stream, read) {}
        }
    }

    fn pass_on(
        &mut self,
        stream: Stream,
        read: impl Fn(&pipe::Receiver, &mut Vec<u8>) -> io::Result<usize>,
    ) -> bool {
        let slot = &mut self.pipes[stream as usize];
        let (Some(pipe), None) = (&*slot, &self.overflow) else {
            return false;
        };
        let room = (4 * self.buffer.len()).clamp(4096, 64 * 1024);
        self.buffer.clear();
        self.buffer.reserve(room);
        match read(pipe, &mut self.buffer) {
            Ok(1..) => {
                self.overflow = self.sink.write(stream, &self.buffer).err();
                return true;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => *slot = None,
        }
        false
    }
}

fn read(pipe: &pipe::Receiver, buffer: &mut Vec<u8>) -> io::Result<usize> {
    Ok(rustix::io::read(pipe, rustix::buffer::spare_capacity(buffer))?)
}
