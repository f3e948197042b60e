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

pub(crate) const HEADER: usize = size_of::<u32>();
pub(crate) const MOST_DESCRIPTORS: usize = 3;
const LARGEST_BODY: usize = 80 << 20;

/// Sends some of `bytes`, with `fds` attached to the first.
pub(crate) fn send_bytes(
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
pub(crate) fn receive_bytes(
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

pub(crate) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, vec![0; HEADER]).map_err(io::Error::other)?;
    let length = body_length(frame.len() - HEADER)? as u32;
    frame[..HEADER].copy_from_slice(&length.to_ne_bytes());
    Ok(frame)
}

pub(crate) fn body_length(length: usize) -> io::Result<usize> {
    let too_long =
        || io::Error::other(format!("a message passes the limit of {} MiB", LARGEST_BODY >> 20));
    Some(length).filter(|&length| length <= LARGEST_BODY).ok_or_else(too_long)
}

/// Sends a message, blocking until it is out.
pub(crate) fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    fds: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let frame = encode(message)?;
    let sent = send_bytes(socket, &frame, fds)?;
    socket.write_all(&frame[sent..])
}

/// Receives a message, blocking until it is in.
pub(crate) fn receive<M: DeserializeOwned>(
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
pub(crate) fn echo<M: Serialize + DeserializeOwned>(message: &M) -> io::Result<M> {
    postcard::from_bytes(&encode(message)?[HEADER..]).map_err(io::Error::other)
}
