//! The one request that a tool can make of the sandbox's supervisor.
//!
//! It is an `ioctl` on no descriptor, which the sandbox's filter sends to the supervisor, and the
//! kernel otherwise refuses.

use std::io;

/// The number of the `ioctl`. Its further arguments are the address and the length of a message.
pub const REQUEST: u32 = 0x6162_0001;

/// Sends a message, and waits for the number that answers it.
pub fn request(message: &[u8]) -> io::Result<usize> {
    let (address, length) = (message.as_ptr(), message.len());
    // SAFETY: there is no such descriptor, and a supervisor only reads the message.
    crate::check(unsafe { libc::syscall(libc::SYS_ioctl, -1, REQUEST, address, length) })
        .map(|answer| answer as usize)
}
