//! Serves one client on this process's standard streams, be they pipes, sockets, files or a terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use agentbox_tool::input::Input;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage, ServerResult};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl};
use rustix::stdio::{stdin, stdout};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{Mutex, Notify};

use super::backlog::Backlog;
use super::handler::Handler;
use super::lines::{self, INVALID_REQUEST, Lines, Received};
use super::{Server, ServerState};
use crate::base::{Error, ErrorKind, lock};

/// How long calls may run on after the input ends. rmcp gives up on their replies at five seconds.
const DRAIN_TIME: Duration = Duration::from_millis(4900);

impl Server {
    /// Serves until the input ends or `shutdown` completes. At the end of the input, calls that
    /// were received get five seconds to finish; on `shutdown` they are stopped at once.
    pub async fn serve_stdio(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let _restore = [stdin(), stdout()].map(SavedFlags::remember);
        let transport = Stdio::new(self.0.clone())
            .map_err(|error| Error::io("cannot use the standard streams", &error))?;
        let _stop_calls = self.0.stopping.clone().drop_guard();
        let mut serving = std::pin::pin!(async {
            match Handler::new(self.0.clone())
                .serve_with_ct(transport, self.0.stopping.child_token())
                .await
            {
                Ok(running) => running
                    .waiting()
                    .await
                    .map(drop)
                    .map_err(|error| Error::new(ErrorKind::Peer, error)),
                Err(
                    ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled,
                ) => Ok(()),
                Err(error) => Err(Error::new(ErrorKind::Peer, error)),
            }
        });
        tokio::select! {
            result = &mut serving => return result,
            () = shutdown => self.0.stopping.cancel(),
        }
        serving.await
    }
}

/// Puts a stream's flags back on drop, since other processes may share them.
struct SavedFlags(BorrowedFd<'static>, Option<OFlags>);

impl SavedFlags {
    fn remember(fd: BorrowedFd<'static>) -> Self {
        Self(fd, fcntl_getfl(fd).ok())
    }
}

impl Drop for SavedFlags {
    fn drop(&mut self) {
        let _ = self.1.map(|flags| fcntl_setfl(self.0, flags));
    }
}

/// A non-blocking copy of `fd`, if it is a kind that the reactor can wait on.
fn pollable(fd: BorrowedFd<'_>) -> io::Result<Option<std::os::fd::OwnedFd>> {
    if !matches!(
        FileType::from_raw_mode(rustix::fs::fstat(fd)?.st_mode),
        FileType::Fifo | FileType::Socket
    ) {
        return Ok(None);
    }
    fcntl_setfl(fd, fcntl_getfl(fd)? | OFlags::NONBLOCK)?;
    fd.try_clone_to_owned().map(Some)
}

struct Stdio {
    shared: Arc<ServerState>,
    /// `None` once the input has ended.
    lines: Option<Lines<pipe::Receiver>>,
    output: Arc<Outbox>,
    /// The lines of the transport's own that are still on their way out.
    own_lines: tokio::task::JoinSet<io::Result<()>>,
    has_asked: bool,
    /// What the handshake settled on.
    revision: Option<String>,
}

struct Outbox {
    /// `None` for a file or a terminal, which is written directly.
    pipe: Mutex<Option<pipe::Sender>>,
    backlog: std::sync::Mutex<Backlog>,
    /// Told when the backlog has shrunk.
    eased: Notify,
}

impl Stdio {
    fn new(shared: Arc<ServerState>) -> io::Result<Self> {
        let input = match pollable(stdin())? {
            Some(fd) => fd,
            None => {
                let (read, mut write) = io::pipe()?;
                std::thread::spawn(move || io::copy(&mut Input::stdin(), &mut write));
                fcntl_setfl(read.as_fd(), OFlags::NONBLOCK)?;
                read.into()
            }
        };
        let lines = Lines::new(pipe::Receiver::from_owned_fd_unchecked(input)?);
        let pipe = pollable(stdout())?.map(pipe::Sender::from_owned_fd_unchecked).transpose()?;
        let output =
            Outbox { pipe: Mutex::new(pipe), backlog: Default::default(), eased: Notify::new() };
        Ok(Self {
            shared,
            lines: Some(lines),
            output: Arc::new(output),
            own_lines: Default::default(),
            has_asked: false,
            revision: None,
        })
    }

    fn write(&self, line: Option<Vec<u8>>) -> impl Future<Output = io::Result<()>> + use<> {
        let (output, length) = (self.output.clone(), line.as_ref().map_or(0, Vec::len));
        lock(&output.backlog).unsent_bytes += length;
        async move {
            let mut written = Ok(());
            if let Some(mut line) = line {
                line.push(b'\n');
                written = match &mut *output.pipe.lock().await {
                    Some(pipe) => pipe.write_all(&line).await,
                    None => agentbox_tool::output::write_all(stdout(), &line),
                };
                // The kernel wakes the client on this processor, and what is left to do here can wait.
                std::thread::yield_now();
            }
            lock(&output.backlog).unsent_bytes -= length;
            output.eased.notify_one();
            written
        }
    }

    fn write_own(&mut self, line: Option<Vec<u8>>) {
        if line.is_some() {
            self.own_lines.spawn(self.write(line));
        }
    }

    fn take(&mut self, message: lines::Parsed, length: usize) {
        let line = match message {
            // Before the handshake, rmcp would give up on a response to nothing.
            Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) if !self.has_asked => None,
            Ok(message) => lock(&self.output.backlog).push(message, length),
            Err(response) => Some(response.to_string().into()),
        };
        self.write_own(line);
    }

    fn take_batch(&mut self, members: Vec<Value>, length: usize) {
        let checked = match &self.revision {
            Some(revision) => lines::check_batch(members.len(), revision),
            None => Err("batches must follow the handshake; send one message a line".into()),
        };
        if let Err(why) = checked {
            return self.take(Err(lines::error(Value::Null, INVALID_REQUEST, &why)), 0);
        }
        let (mut messages, mut errors) = (Vec::new(), Vec::new());
        for member in &members {
            match lines::parse(member.to_string().as_bytes()) {
                Ok(message) => messages.push(message),
                Err(response) => errors.push(response.to_string().into()),
            }
        }
        let line = lock(&self.output.backlog).begin_batch(&messages, errors);
        self.write_own(line);
        messages.into_iter().for_each(|message| self.take(Ok(message), length / members.len()));
    }

    fn end_input(&mut self) {
        self.lines = None;
        self.shared.draining.cancel();
        let stopping = self.shared.stopping.clone();
        tokio::spawn(async move {
            tokio::time::sleep(DRAIN_TIME).await;
            stopping.cancel();
        });
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        let answered = match &message {
            JsonRpcMessage::Response(response) => {
                if let ServerResult::InitializeResult(result) = &response.result {
                    self.revision = Some(result.protocol_version.to_string());
                }
                Some(&response.id)
            }
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let mut line = serde_json::to_vec(&message).ok();
        if let Some(id) = answered {
            line = lock(&self.output.backlog).close(id, line);
        }
        self.write(line)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            while self.own_lines.join_next().await.is_some() {}
            let (has_room, is_empty) = {
                let mut backlog = lock(&self.output.backlog);
                if let Some(message) = backlog.pop() {
                    return Some(message);
                }
                (backlog.has_room(), backlog.is_empty())
            };
            let read = match &mut self.lines {
                None if is_empty => return None,
                Some(lines) if has_room => tokio::select! {
                    line = lines.next() => line,
                    () = self.output.eased.notified(), if !is_empty => continue,
                },
                _ => {
                    self.output.eased.notified().await;
                    continue;
                }
            };
            match read {
                Some((Received::Single(message), length)) => self.take(*message, length),
                Some((Received::Batch(members), length)) => self.take_batch(members, length),
                None => self.end_input(),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
