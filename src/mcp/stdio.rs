//! Serves one client on this process's standard streams, be they pipes, sockets, files or a terminal.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use agentbox_tool::input::Input;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl};
use rustix::stdio::{stdin, stdout};
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::Mutex;

use super::handler::Handler;
use super::lines::Lines;
use super::{Server, Shared};
use crate::Error;

/// How long calls may run on after the input ends. rmcp gives up on their replies at five seconds.
const DRAIN_TIME: Duration = Duration::from_millis(4900);

impl Server {
    /// Serves until the input ends or `shutdown` completes. At the end of the input, calls that
    /// were received get five seconds to finish; on `shutdown` they are stopped at once.
    pub async fn serve_stdio(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let _restore = [stdin(), stdout()].map(Flags::remember);
        let transport = Stdio::new(self.0.clone())
            .map_err(|error| Error::io("cannot use the standard streams", &error))?;
        let _stop_calls = self.0.stopping.clone().drop_guard();
        let mut serving = std::pin::pin!(async {
            match Handler::new(self.0.clone())
                .serve_with_ct(transport, self.0.stopping.child_token())
                .await
            {
                Ok(running) => {
                    running.waiting().await.map(drop).map_err(|error| Error::new(error.to_string()))
                }
                Err(
                    ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled,
                ) => Ok(()),
                Err(error) => Err(Error::new(error.to_string())),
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
struct Flags(BorrowedFd<'static>, Option<OFlags>);

impl Flags {
    fn remember(fd: BorrowedFd<'static>) -> Self {
        Self(fd, fcntl_getfl(fd).ok())
    }
}

impl Drop for Flags {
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
    shared: Arc<Shared>,
    lines: Lines<pipe::Receiver>,
    /// `None` for a file or a terminal, which is written directly.
    output: Arc<Mutex<Option<pipe::Sender>>>,
    /// An error response that is still on its way out.
    complaint: Option<tokio::task::JoinHandle<io::Result<()>>>,
    has_asked: bool,
}

impl Stdio {
    fn new(shared: Arc<Shared>) -> io::Result<Self> {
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
        let output = pollable(stdout())?.map(pipe::Sender::from_owned_fd_unchecked).transpose()?;
        Ok(Self {
            shared,
            lines,
            output: Arc::new(Mutex::new(output)),
            complaint: None,
            has_asked: false,
        })
    }

    fn write<M: Serialize>(&self, message: &M) -> impl Future<Output = io::Result<()>> + use<M> {
        let (line, output) = (serde_json::to_vec(message), self.output.clone());
        async move {
            let mut line = line?;
            line.push(b'\n');
            match &mut *output.lock().await {
                Some(pipe) => pipe.write_all(&line).await,
                None => agentbox_tool::output::write_all(stdout(), &line),
            }
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        self.write(&message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(complaint) = &mut self.complaint {
                let _ = complaint.await;
                self.complaint = None;
            }
            match self.lines.next().await {
                // Before the handshake, rmcp would give up on a response to nothing.
                Some(Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)))
                    if !self.has_asked => {}
                Some(Ok(message)) => return Some(message),
                Some(Err(response)) => self.complaint = Some(tokio::spawn(self.write(&response))),
                None => break,
            }
        }
        self.shared.draining.cancel();
        let stopping = self.shared.stopping.clone();
        tokio::spawn(async move {
            tokio::time::sleep(DRAIN_TIME).await;
            stopping.cancel();
        });
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
