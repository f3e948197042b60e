//! A call while it runs. A task of its own feeds its input, drains its output, carries its queries
//! and enforces its limits, whether or not anyone awaits it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::TaskTracker;

use super::pool::{Keeper, Pool, Standby};
use super::socket::MessageSocket;
use super::streams::{Output, Sink, Stdin, Stream};
use super::task::spawn_eagerly;
use super::tree::ProcessTree;
use crate::base::BoxFuture;
use crate::sandbox::{Attachment, Observer, Protection, Supervisor};
use crate::worker::{Answer, Assignment, Ending, FINISHING_TIME, Query, wire};

/// How often the keeper checks a call's memory and processes.
const LIMIT_CHECK: Duration = Duration::from_millis(50);
/// A job may sit idle all day.
const BACKGROUND_LIMIT_CHECK: Duration = Duration::from_millis(200);
/// How long a stopped call's processes get to vanish before the server moves on.
const STOP_PATIENCE: Duration = FINISHING_TIME.saturating_mul(2);
const MOST_OPEN_QUERIES: usize = 64;

/// Answers what a call's processes ask.
pub(crate) trait Answerer: Send + Sync {
    fn answer(&self, query: Query) -> BoxFuture<'_, Answer>;
}

/// Makes again what a cleaner of temporary files or of caches has removed.
pub(crate) trait Mender: Send + Sync {
    fn mend(&self);
}

/// A call to run, and where its output, its queries and the supervisor's events go.
pub(crate) struct Work<S> {
    pub assignment: Assignment,
    pub stdin: Stdin,
    pub sink: S,
    pub tree: Arc<ProcessTree>,
    pub answerer: Arc<dyn Answerer>,
    pub mender: Arc<dyn Mender>,
    pub observer: Arc<dyn Observer>,
    pub protection: Arc<Protection>,
}

pub(crate) struct Finished<S> {
    pub ending: Ending,
    /// Why the sink stopped the call, if it did.
    pub overflow: Option<String>,
    pub sink: S,
}

/// A handle on a running call. Dropping it ends every process of the call.
pub(crate) struct Running<S: Sink> {
    task: Option<JoinHandle<io::Result<Finished<S>>>>,
    /// Dropping it stops the call.
    go_on: Option<oneshot::Sender<()>>,
    cancelled: TaskTracker,
}

impl<S: Sink> Running<S> {
    pub async fn finished(&mut self) -> io::Result<Finished<S>> {
        let finished = self.task.as_mut().ok_or(io::ErrorKind::NotFound)?.await;
        self.task = None;
        finished?
    }

    /// Has every process ended, without waiting for that.
    pub fn stop(&mut self) {
        self.go_on = None;
    }
}

impl<S: Sink> Drop for Running<S> {
    fn drop(&mut self) {
        if let (Some(task), Ok(tokio)) = (self.task.take(), tokio::runtime::Handle::try_current()) {
            self.cancelled.spawn_on(task, &tokio);
        }
    }
}

impl Pool {
    /// Starts a call, which is stopped when `deadline` completes.
    pub fn start<S: Sink>(
        self: &Arc<Self>,
        work: Work<S>,
        deadline: impl Future<Output = ()> + Send + 'static,
    ) -> Running<S> {
        let (pool, (cancel, cancelled)) = (self.clone(), oneshot::channel());
        let stop = async move {
            tokio::select! {
                () = deadline => {}
                _ = cancelled => {}
            }
        };
        let task = spawn_eagerly(Box::pin(async move { pool.run(work, stop).await }));
        Running { task: Some(task), go_on: Some(cancel), cancelled: self.cancelled.clone() }
    }

    async fn run<S: Sink>(
        self: &Arc<Self>,
        work: Work<S>,
        stop: impl Future<Output = ()>,
    ) -> io::Result<Finished<S>> {
        let Work { mut assignment, stdin, sink, tree, answerer, mender, observer, protection } =
            work;
        let attach =
            |supervisor: &Supervisor| supervisor.attach(observer.clone(), protection.clone());
        let mut tasks = JoinSet::new();
        let terminal = if let Stdin::Terminal(it, _) = &stdin { Some(it.output()?) } else { None };
        let stdin = stdin.open(&mut tasks)?;
        let captured = [Stream::Stdout, Stream::Stderr].map(|stream| sink.takes(stream));
        let (Standby { mut keeper, keeper_id, channel, pipes }, attachment) =
            self.dispatch(&mut assignment, stdin, captured, &*mender, attach).await?;
        let pipes = terminal.map_or_else(|| pipes.map(Some), |terminal| [Some(terminal), None]);
        let mut output = Output::new(pipes, sink);
        let (rooted, mut counted) = (tree.root_at(keeper_id), None);
        let mut channel = Some(channel);
        let mut stop = std::pin::pin!(stop);
        let mut next_check = std::pin::pin!(sleep_until(Instant::now() + LIMIT_CHECK));
        let ending = loop {
            let is_slow = tree.is_in_background();
            if is_slow && counted.replace(self.in_background.clone()).is_none() {
                let _ = self.top_up();
            }
            tokio::select! {
                biased;
                () = &mut stop => break stop_call(&mut keeper, &tree, &mut output).await,
                () = &mut next_check => {
                    let _ = wire::send_bytes(keeper.socket.as_fd(), &[0], &[]);
                    let pause = if is_slow { BACKGROUND_LIMIT_CHECK } else { LIMIT_CHECK };
                    next_check.as_mut().reset(Instant::now() + pause);
                }
                Some(_) = tasks.join_next() => {}
                byte = next_byte(channel.as_ref()), if tasks.len() < MOST_OPEN_QUERIES => match byte {
                    Ok((_, Some(socket))) => drop(tasks.spawn(answer(socket, answerer.clone()))),
                    Ok((code, None)) => break Ending::Exited(code),
                    Err(_) => channel = None,
                },
                ending = keeper.ended(&tree) => break ending?,
                () = output.pump(is_slow) => if output.overflow.is_some() {
                    break stop_call(&mut keeper, &tree, &mut output).await;
                },
            }
        };
        output.drain();
        drop((attachment, rooted, counted));
        if matches!(ending, Ending::Stopped) {
            drop(keeper);
            let _ = self.top_up();
        } else {
            self.give_back(keeper, (channel, output.pipes));
        }
        Ok(Finished { ending, overflow: output.overflow, sink: output.sink })
    }

    /// A worker that was killed while it waited, or whose walls are out of date, is passed over. It
    /// cannot have begun the call.
    async fn dispatch(
        &self,
        assignment: &mut Assignment,
        stdin: Option<OwnedFd>,
        captured: [bool; 2],
        mender: &dyn Mender,
        attach: impl Fn(&Supervisor) -> Attachment,
    ) -> io::Result<(Standby, Option<Attachment>)> {
        let stdin = stdin.as_ref().map(AsFd::as_fd);
        let output = |own, is_captured: bool| match stdin {
            Some(terminal) if assignment.has_terminal => Some(terminal),
            _ => (!is_captured).then_some(own),
        };
        let streams = [
            stdin,
            output(rustix::stdio::stdout(), captured[0]),
            output(rustix::stdio::stderr(), captured[1]),
        ];
        let fds: Vec<_>;
        (assignment.streams, fds) =
            (0..).zip(streams).filter_map(|(number, fd)| Some((number, fd?))).unzip();
        let mut attempts = 0;
        loop {
            let standby = self.take().await?;
            let Standby { keeper, channel, .. } = &standby;
            let sent = channel.send(assignment, &fds).await;
            let may_retry = attempts < 8;
            attempts += 1;
            if !keeper.fork_server.check_paths(|| mender.mend()) && may_retry {
                continue;
            }
            let attachment = keeper.supervisor.as_ref().map(&attach);
            let begun = if sent.is_ok() { channel.send_all(&[0], &[]).await } else { sent };
            match begun {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe && may_retry => {}
                begun => return begun.map(|()| (standby, attachment)),
            }
        }
    }
}

async fn next_byte(channel: Option<&MessageSocket>) -> io::Result<(u8, Option<OwnedFd>)> {
    match channel {
        Some(channel) => channel.receive_byte().await,
        None => std::future::pending().await,
    }
}

async fn stop_call(
    keeper: &mut Keeper,
    tree: &ProcessTree,
    output: &mut Output<impl Sink>,
) -> Ending {
    let _ = rustix::net::shutdown(keeper.socket.as_fd(), rustix::net::Shutdown::Write);
    // A tool that writes out its buffer must not wait on a full pipe.
    let pump = async {
        while output.overflow.is_none() {
            output.pump(false).await;
        }
        output.pipes = [None, None];
        std::future::pending().await
    };
    tokio::select! {
        _ = tokio::time::timeout(STOP_PATIENCE, keeper.ended(tree)) => {}
        () = pump => {}
    }
    Ending::Stopped
}

/// Answers one query, unless the process that asked goes away first.
async fn answer(socket: OwnedFd, answerer: Arc<dyn Answerer>) -> io::Result<()> {
    let mut socket = MessageSocket::new(socket)?;
    let (query, _) = socket.receive().await?;
    tokio::select! {
        answer = answerer.answer(query) => socket.send(&answer, &[]).await,
        _ = socket.receive_byte() => Ok(()),
    }
}
