//! The commands that read the content of files, and what they share.

pub mod basenc;
pub mod cat;
pub mod checksum;
pub mod comm;
pub mod csplit;
pub mod cut;
mod destination;
mod ends;
pub mod fmt;
pub mod fold;
mod follow;
pub mod head;
pub mod join;
pub mod nl;
pub mod numfmt;
pub mod od;
pub mod paste;
pub mod pr;
pub mod ptx;
pub mod shuf;
pub mod sort;
pub mod split;
pub mod tabs;
pub mod tac;
pub mod tail;
pub mod tee;
pub mod tr;
pub mod tsort;
pub mod uniq;
pub mod wc;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::AsFd;

use agentbox_tool::input::Input;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

const fn reader(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    Tool::new(name, entry).group(Group::Textutils).caps(&[Cap::ReadOnly])
}

const fn destroyer(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    reader(name, entry).caps(&[Cap::Destructive])
}

/// How much is read at a time: just under the size at which `malloc` turns to `mmap`.
const BLOCK: usize = 120 * 1024;

/// Appends one read to `buffer`, and returns its length. Only the pages that it fills are touched.
fn read_more(input: impl AsFd, buffer: &mut Vec<u8>) -> io::Result<usize> {
    if buffer.capacity() - buffer.len() < BLOCK / 4 {
        buffer.reserve(BLOCK);
    }
    loop {
        match rustix::io::read(&input, spare_capacity(buffer)) {
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&input, PollFlags::IN)], None)),
            result => return Ok(result?),
        }
    }
}

/// Why the work on one input stopped. After a failure to read, the next input is still tried.
enum Failure {
    Read(io::Error),
    Fatal(Error),
}

/// A bare I/O error is the output's.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Fatal(error.into())
    }
}

/// Hands each block of `input` to `take`.
fn each_block(input: &Input, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> Result<(), Failure> {
    let mut buffer = Vec::new();
    while read_more(input, &mut buffer).map_err(Failure::Read)? > 0 {
        take(&buffer)?;
        buffer.clear();
    }
    Ok(())
}

/// Prints at once, so that a slow input is passed on as it comes.
fn pass_on(call: &mut Call, bytes: &[u8]) -> io::Result<()> {
    call.out.write_all(bytes)?;
    call.out.flush()
}

/// What separates fields. A newline can be inside a line that ends with NUL.
fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

fn is_space_or_tab(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// The first place from `at` on whose byte is not `skipped`, or else the end.
fn skip(line: &[u8], at: usize, skipped: impl Fn(&u8) -> bool) -> usize {
    at + line[at..].iter().take_while(|byte| skipped(byte)).count()
}

fn or_stdin(operands: Vec<OsString>) -> Vec<OsString> {
    if operands.is_empty() { vec!["-".into()] } else { operands }
}

/// Opens each operand, or else standard input, and reports those that cannot be read.
fn each_input(
    call: &mut Call,
    operands: Vec<OsString>,
    mut work: impl FnMut(&mut Call, &OsStr, Input) -> Result<(), Failure>,
) -> Result<Exit> {
    for name in or_stdin(operands) {
        match Input::open(&name).map_err(Failure::Read).and_then(|input| work(call, &name, input)) {
            Ok(()) => {}
            Err(Failure::Read(error)) => call.report(Error::io(shell_word(name), &error)),
            Err(Failure::Fatal(error)) => return Err(error),
        }
    }
    Ok(call.status())
}

/// The status of an operand: `-` is standard input.
pub fn stat(name: &OsStr) -> io::Result<Stat> {
    Ok(if name == "-" { rustix::fs::fstat(Input::stdin()) } else { rustix::fs::stat(name) }?)
}

fn is_regular(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_file()
}

/// What is left to read of a regular file too large for one read. Smaller ones are not worth
/// seeking in, and among them are those of /proc and /sys, whose sizes are false.
fn large_remainder(input: &Input) -> Option<std::ops::Range<u64>> {
    let stat = rustix::fs::fstat(input).ok().filter(is_regular)?;
    let size = stat.st_size as u64;
    let start = if size > BLOCK as u64 { rustix::fs::tell(input).ok()? } else { return None };
    Some(start.min(size)..size)
}
