//! Messages on Unix stream sockets: a length, a body, and any descriptors that go with them.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::Interest;

const HEADER: usize = size_of::<u32>();
const MOST_DESCRIPTORS: usize = 3;
const LARGEST_BODY: usize = 80 << 20;

/// Sends some of `bytes`, with `fds` attached to the first.
pub(super) fn send_bytes(
    socket: impl AsFd,
    bytes: &[u8],
    fds: &[BorrowedFd<'_>],
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(fds));
    }
    let send =
        || rustix::net::sendmsg(&socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL);
    Ok(rustix::io::retry_on_intr(send)?)
}

/// Receives some bytes, and adds the descriptors that came with them to `fds`. The end is an error.
pub(super) fn receive_bytes(
    socket: impl AsFd,
    bytes: &mut [u8],
    fds: &mut Vec<OwnedFd>,
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive = || {
        rustix::net::recvmsg(
            &socket,
            &mut [IoSliceMut::new(bytes)],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )
    };
    let count = rustix::io::retry_on_intr(receive)?.bytes;
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            fds.extend(received);
        }
    }
    if count == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(count) }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; HEADER]).map_err(io::Error::other)?;
    let length = body_length(frame.len() - HEADER)? as u32;
    frame[..HEADER].copy_from_slice(&length.to_ne_bytes());
    Ok(frame)
}

fn body_length(length: usize) -> io::Result<usize> {
    let too_long =
        || io::Error::other(format!("a message passes the limit of {} MiB", LARGEST_BODY >> 20));
    Some(length).filter(|&length| length <= LARGEST_BODY).ok_or_else(too_long)
}

/// Sends a message, blocking until it is out.
pub(super) fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    fds: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let frame = encode(message)?;
    let sent = send_bytes(socket, &frame, fds)?;
    socket.write_all(&frame[sent..])
}

/// Receives a message, blocking until it is in.
pub(super) fn receive<M: DeserializeOwned>(
    mut socket: &UnixStream,
) -> io::Result<(M, Vec<OwnedFd>)> {
    let (mut header, mut fds) = ([0; HEADER], Vec::new());
    let count = receive_bytes(socket, &mut header, &mut fds)?;
    socket.read_exact(&mut header[count..])?;
    let mut body = vec![0; body_length(u32::from_ne_bytes(header) as usize)?];
    socket.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, fds))
}

/// A message as its receiver would have it.
pub(super) fn echo<M: Serialize + DeserializeOwned>(message: &M) -> io::Result<M> {
    postcard::from_bytes(&encode(message)?[HEADER..]).map_err(io::Error::other)
}

/// The server's end of a socket. Receiving can be cancelled and resumed without loss.
pub(super) struct Wire {
    socket: tokio::net::UnixStream,
    partial: Vec<u8>,
    fds: Vec<OwnedFd>,
}

impl Wire {
    pub fn new(socket: impl Into<UnixStream>) -> io::Result<Self> {
        let socket = socket.into();
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: tokio::net::UnixStream::from_std(socket)?,
            partial: Vec::new(),
            fds: Vec::new(),
        })
    }

    pub fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    pub async fn send(
        &self,
        message: &impl Serialize,
        mut fds: &[BorrowedFd<'_>],
    ) -> io::Result<()> {
        let frame = encode(message)?;
        let mut rest = frame.as_slice();
        while !rest.is_empty() {
            let send = || send_bytes(&self.socket, rest, fds);
            // Trying at once saves a turn of the reactor on a new socket.
            let sent = match send() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.socket.async_io(Interest::WRITABLE, send).await?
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
            let count = self
                .socket
                .async_io(Interest::READABLE, || receive_bytes(&self.socket, &mut chunk, &mut fds))
                .await?;
            self.partial.extend(&chunk[..count]);
            self.fds.extend(fds.into_iter().take(MOST_DESCRIPTORS.saturating_sub(self.fds.len())));
        }
    }

    /// Receives one byte outside any message, with the descriptor attached to it, if any.
    pub async fn receive_byte(&self) -> io::Result<(u8, Option<OwnedFd>)> {
        let (mut byte, mut fds) = ([0], Vec::new());
        self.socket
            .async_io(Interest::READABLE, || receive_bytes(&self.socket, &mut byte, &mut fds))
            .await?;
        Ok((byte[0], fds.pop()))
    }
}
