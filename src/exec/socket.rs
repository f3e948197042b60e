//! The server's end of a socket to a keeper or a worker.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::unix::pipe;

use crate::worker::{HEADER, MOST_DESCRIPTORS, body_length, encode, receive_bytes, send_bytes};

/// The server's end of a socket. Receiving can be cancelled and resumed without loss.
pub(super) struct MessageSocket {
    /// Only read from, as far as the reactor knows, or it would wake each time that the peer reads.
    socket: pipe::Receiver,
    partial: Vec<u8>,
    fds: Vec<OwnedFd>,
}

impl MessageSocket {
    pub fn new(socket: impl Into<UnixStream>) -> io::Result<Self> {
        let socket = socket.into();
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: pipe::Receiver::from_owned_fd_unchecked(socket.into())?,
            partial: Vec::new(),
            fds: Vec::new(),
        })
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub async fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        self.send_all(&encode(message)?, fds).await
    }

    pub async fn send_all(&self, mut rest: &[u8], mut fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        while !rest.is_empty() {
            let sent = match send_bytes(&self.socket, rest, fds) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let copy = self.as_fd().try_clone_to_owned()?;
                    pipe::Sender::from_owned_fd_unchecked(copy)?.writable().await?;
                    continue;
                }
                sent => sent?,
            };
            (rest, fds) = (&rest[sent..], &[]);
        }
        Ok(())
    }

    pub async fn receive<M: DeserializeOwned>(&mut self) -> io::Result<(M, Vec<OwnedFd>)> {
        loop {
            let length =
                self.partial.first_chunk().map(|&header| u32::from_ne_bytes(header) as usize);
            let missing = HEADER + body_length(length.unwrap_or(0))? - self.partial.len();
            if missing == 0 {
                let message = postcard::from_bytes(&std::mem::take(&mut self.partial)[HEADER..]);
                return Ok((message.map_err(io::Error::other)?, std::mem::take(&mut self.fds)));
            }
            let (mut chunk, mut fds) = (vec![0; missing.min(64 * 1024)], Vec::new());
            let count = self.receive_some(&mut chunk, &mut fds).await?;
            self.partial.extend(&chunk[..count]);
            self.fds.extend(fds.into_iter().take(MOST_DESCRIPTORS.saturating_sub(self.fds.len())));
        }
    }

    /// Receives one byte outside any message, with the descriptor attached to it, if any.
    pub async fn receive_byte(&self) -> io::Result<(u8, Option<OwnedFd>)> {
        let (mut byte, mut fds) = ([0], Vec::new());
        self.receive_some(&mut byte, &mut fds).await?;
        Ok((byte[0], fds.pop()))
    }

    async fn receive_some(&self, bytes: &mut [u8], fds: &mut Vec<OwnedFd>) -> io::Result<usize> {
        loop {
            tokio::task::consume_budget().await;
            self.socket.readable().await?;
            match self.socket.try_io(|| receive_bytes(&self.socket, bytes, fds)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                received => return received,
            }
        }
    }
}
