//! A call while it runs: feeds its input, drains its output, and carries its queries.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::OFlags;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::pool::{Keeper, Pool, Standby};
use super::protocol::{Answer, Ending, Job, Query};
use super::wire::{self, Wire};
use crate::BoxFuture;
use crate::sandbox::Refusals;

/// How often the keeper checks a call's memory and processes.
const LIMIT_CHECK: Duration = Duration::from_millis(50);
/// How long a stopped call's processes get to vanish before the server moves on.
const STOP_GRACE: Duration = super::stop::GRACE.saturating_mul(2);
const MOST_OPEN_QUERIES: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Takes a call's output. An error stops the call, and says why.
pub(crate) trait Sink: Send {
    /// A stream that it does not take is this process's own.
    fn takes(&self, _stream: Stream) -> bool {
        true
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), String>;
}

/// Answers what a call's processes ask.
pub(crate) trait Answerer: Send + Sync {
    fn answer(&self, query: Query) -> BoxFuture<'_, Answer>;
}

pub(crate) enum Stdin {
    Null,
    Bytes(Vec<u8>),
    /// This process's own.
    Inherited,
}

pub(crate) struct Run<'a, F> {
    pub job: Job,
    pub stdin: Stdin,
    pub sink: &'a mut dyn Sink,
    pub answerer: Arc<dyn Answerer>,
    /// Stops the call when it completes.
    pub stop: F,
}

pub(crate) struct Finished {
    pub ending: Ending,
    /// Why the sink stopped the call, if it did.
    pub overflow: Option<String>,
    pub refusals: Refusals,
}

impl Pool {
    /// Runs one call to its end. Dropping the future ends every process of the call.
    pub async fn run(&self, run: Run<'_, impl Future<Output = ()>>) -> io::Result<Finished> {
        let mut tasks = JoinSet::new();
        let stdin = open_stdin(run.stdin, &mut tasks)?;
        let Standby { mut keeper, channel, pipes } =
            self.dispatch(&run.job, stdin, run.sink).await?;
        let mut output = Output {
            pipes: pipes.map(|pipe| Some(pipe.ours)),
            sink: run.sink,
            overflow: None,
            buffer: Vec::new(),
        };
        let mut channel = Some(channel);
        let mut stop = std::pin::pin!(run.stop);
        let mut next_check = std::pin::pin!(sleep_until(Instant::now() + LIMIT_CHECK));
        let ending = loop {
            tokio::select! {
                biased;
                () = &mut stop => break stop_call(&mut keeper, &mut output).await,
                () = &mut next_check => {
                    let _ = wire::send_bytes(keeper.wire.socket(), &[0], &[]);
                    next_check.as_mut().reset(Instant::now() + LIMIT_CHECK);
                }
                Some(_) = tasks.join_next() => {}
                knock = next_knock(channel.as_ref()), if tasks.len() < MOST_OPEN_QUERIES => match knock {
                    Ok((_, Some(socket))) => drop(tasks.spawn(answer(socket, run.answerer.clone()))),
                    Ok((code, None)) => break Ending::Exited(code),
                    Err(_) => channel = None,
                },
                ending = keeper.ended() => break ending?,
                () = output.pump() => if output.overflow.is_some() {
                    break stop_call(&mut keeper, &mut output).await;
                },
            }
        };
        output.drain();
        let refusals = keeper.take_refusals();
        if !matches!(ending, Ending::Stopped) {
            self.give_back(keeper, (channel, output.pipes));
        }
        // A failure here will be met again, and reported, by the next call.
        let _ = self.top_up();
        Ok(Finished { ending, overflow: output.overflow, refusals })
    }

    /// A worker that was killed while it waited is passed over: it cannot have begun the job.
    async fn dispatch(
        &self,
        job: &Job,
        stdin: Option<OwnedFd>,
        sink: &mut dyn Sink,
    ) -> io::Result<Standby> {
        let own =
            [(Stream::Stdout, rustix::stdio::stdout()), (Stream::Stderr, rustix::stdio::stderr())];
        let mut attempts = 0;
        loop {
            let standby = self.take().await?;
            let outputs = own.map(|(stream, own)| {
                if sink.takes(stream) { standby.pipes[stream as usize].theirs.as_fd() } else { own }
            });
            let fds: Vec<_> = outputs.into_iter().chain(stdin.as_ref().map(AsFd::as_fd)).collect();
            match standby.channel.send(job, &fds).await {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe && attempts < 8 => {
                    attempts += 1
                }
                sent => return sent.map(|()| standby),
            }
        }
    }
}

async fn next_knock(channel: Option<&Wire>) -> io::Result<(u8, Option<OwnedFd>)> {
    match channel {
        Some(channel) => channel.receive_byte().await,
        None => std::future::pending().await,
    }
}

async fn stop_call(keeper: &mut Keeper, output: &mut Output<'_>) -> Ending {
    let _ = rustix::net::shutdown(keeper.wire.socket(), rustix::net::Shutdown::Write);
    // A tool that writes out its buffer must not wait on a full pipe.
    let pump = async {
        while output.overflow.is_none() {
            output.pump().await;
        }
        output.pipes = [None, None];
        std::future::pending().await
    };
    tokio::select! {
        _ = tokio::time::timeout(STOP_GRACE, keeper.ended()) => {}
        () = pump => {}
    }
    Ending::Stopped
}

/// Answers one query, unless the process that asked goes away first.
async fn answer(socket: OwnedFd, answerer: Arc<dyn Answerer>) -> io::Result<()> {
    let mut wire = Wire::new(socket)?;
    let (query, _) = wire.receive().await?;
    tokio::select! {
        answer = answerer.answer(query) => wire.send(&answer, &[]).await,
        _ = wire.receive_byte() => Ok(()),
    }
}

fn open_stdin(stdin: Stdin, tasks: &mut JoinSet<io::Result<()>>) -> io::Result<Option<OwnedFd>> {
    let bytes = match stdin {
        Stdin::Null => return Ok(None),
        Stdin::Inherited => return rustix::stdio::stdin().try_clone_to_owned().map(Some),
        Stdin::Bytes(bytes) => bytes,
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

struct Output<'a> {
    /// Stdout and stderr, each until its end.
    pipes: [Option<pipe::Receiver>; 2],
    sink: &'a mut dyn Sink,
    overflow: Option<String>,
    /// Grows with the output, since a large one would cost a small call more than it saves.
    buffer: Vec<u8>,
}

impl Output<'_> {
    /// Waits for output, and passes on one piece from each stream that has some.
    async fn pump(&mut self) {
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
        for stream in [Stream::Stdout, Stream::Stderr] {
            self.pass_on(stream, |pipe, buffer| pipe.try_io(|| read(pipe, buffer)));
        }
    }

    /// Passes on what the pipes still hold, once nothing writes to them.
    fn drain(&mut self) {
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
