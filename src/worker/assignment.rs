//! A worker: waits for one assignment, takes on its streams, directory and environment, and runs it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use agentbox_sys::environment;
use agentbox_sys::fd;
use agentbox_tool::output::write_stderr;
use agentbox_tool::start::{self, Gate, Subprocess};
use agentbox_tool::text::{cause, shell_quote};
use agentbox_tool::{Exit, Tool, defaults};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::fork_server::FORK_SERVER_NAME;
use super::gate::ChannelGate;
use super::protocol::{Assignment, Setup};
use super::wire;
use crate::base::lock;

/// Above the descriptors that scripts name, and below those that make the kernel's table grow again.
const CHANNEL_FD: i32 = 250;

/// `outputs` become stdout and stderr, unless the assignment brings others.
pub(super) fn serve(
    channel: UnixStream,
    outputs: [OwnedFd; 2],
    keeper_socket: &UnixStream,
    mut setup: Setup,
) -> ! {
    // Its owner is a frame that this process never returns to.
    fd::close(keeper_socket.as_raw_fd());
    let channel = match rustix::io::fcntl_dupfd_cloexec(&channel, CHANNEL_FD) {
        Ok(moved) => {
            drop(channel);
            UnixStream::from(moved)
        }
        Err(_) => channel,
    };
    let channel: &'static UnixStream = Box::leak(Box::new(channel));
    let held = std::mem::take(&mut setup.defaults);
    let gate = ChannelGate::install(channel, setup);
    if take_empty_stdin().is_err() {
        agentbox_tool::exit(Exit::FAILURE);
    }
    rehearse(channel, &held);
    defaults::hold(held);
    let received = take_streams(outputs.into(), &[1, 2]).and_then(|()| receive(channel));
    let Ok((assignment, streams)) = received else { agentbox_tool::exit(Exit::FAILURE) };
    if let Err(error) = adopt(&assignment, streams) {
        fail(
            format!("cannot work in {}: {}", shell_quote(&assignment.dir), cause(&error)),
            Exit::new(2),
        );
    }
    *lock(&gate.session) = assignment.session;
    match builtin(&assignment.argv[0]) {
        Some(tool) => {
            agentbox_sys::title::set(&assignment.argv[0].to_string_lossy(), &assignment.argv);
            let exit = agentbox_tool::run(tool, assignment.argv);
            gate.exiting(exit);
            agentbox_tool::exit(exit)
        }
        None => {
            let word = assignment.argv[0].clone();
            match Subprocess::new(assignment.argv).authorize() {
                Ok(command) => command.exec(),
                Err(error) => {
                    let is_there =
                        word.as_encoded_bytes().contains(&b'/') && Path::new(&word).exists();
                    let missing = if is_there {
                        "cannot execute: its interpreter was not found"
                    } else {
                        "No such file or directory"
                    };
                    fail(format!("{}: {}", word.display(), error.describe(missing)), error.exit())
                }
            }
        }
    }
}

/// The server checks the walls while this process wakes. One more byte says that they still hold.
fn receive(channel: &UnixStream) -> io::Result<(Assignment, Vec<OwnedFd>)> {
    let received = wire::receive(channel)?;
    wire::receive_bytes(channel, &mut [0], &mut Vec::new())?;
    Ok(received)
}

/// A fork maps each page of the program anew at its first use, which is most of a small call's
/// time. So until the assignment comes, the worker goes through the motions of one.
fn rehearse(channel: &UnixStream, held: &[(OsString, OsString)]) {
    /// Calls that come back to back have no time to spare for it.
    const LULL: Timespec = Timespec { tv_sec: 0, tv_nsec: 300_000 };
    let stays_idle = |time| poll(&mut [PollFd::new(channel, PollFlags::IN)], Some(&time)) == Ok(0);
    if stays_idle(LULL) {
        let assignment =
            Assignment { argv: vec!["true".into()], dir: "/".into(), ..Assignment::default() };
        if let Ok(assignment) = wire::echo(&assignment) {
            let _ = adopt(&assignment, Vec::new());
            std::hint::black_box(builtin(&assignment.argv[0]));
        }
        agentbox_sys::title::set("agentbox", &[FORK_SERVER_NAME.into()]);
        defaults::hold(held.to_vec());
        agentbox_tool::rehearse(|| stays_idle(Timespec::default()));
    }
}

/// `/dev/null`, or where there is none, the ended pipe that the keeper left in its place.
fn take_empty_stdin() -> io::Result<()> {
    File::open("/dev/null").map_or(Ok(()), |null| fd::redirect(null.as_fd(), 0))
}

fn take_streams(streams: Vec<OwnedFd>, numbers: &[RawFd]) -> io::Result<()> {
    streams
        .into_iter()
        .zip(numbers)
        .try_for_each(|(stream, &number)| fd::redirect(stream.as_fd(), number))
}

fn adopt(assignment: &Assignment, streams: Vec<OwnedFd>) -> io::Result<()> {
    take_streams(streams, &assignment.streams)?;
    if assignment.has_terminal {
        rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
    }
    environment::replace(&assignment.environment);
    std::env::set_current_dir(&assignment.dir)
}

/// The registry's tool of this name, unless a host program was given the name.
fn builtin(word: &OsString) -> Option<&'static Tool> {
    let name = word.to_str()?;
    agentbox_tool::installed()
        .get(name)
        .filter(|_| start::gate().is_some_and(|gate| gate.host_programs().file(name).is_none()))
}

fn fail(message: String, exit: Exit) -> ! {
    write_stderr(format!("agentbox: {message}\n").as_bytes());
    agentbox_tool::exit(exit)
}
