//! What an archive passes through on its way: a codec in this process, or a command.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use agentbox_sys::process::Child;
use agentbox_tool::start::Subprocess;
use agentbox_tool::{Exit, Result};
use bstr::ByteSlice;

use crate::codec::Codec;

#[derive(Clone, PartialEq)]
pub enum Filter {
    /// With its level.
    Codec(Codec, Option<u32>),
    Program(Vec<u8>),
}

/// Options of the compressors that change only their speed, or which bytes hold the same data.
const HARMLESS: &str = "-c -d -e -f -m -n -q --extreme --no-name --quiet --rsyncable --stdout \
    --ultra --long --adapt --threads --processes --fast -T -p";

impl Filter {
    pub const NONE: Self = Self::Codec(Codec::None, None);

    /// A compressor that is built in needs no process, unless it has an option that is not known.
    pub fn parse(command: &[u8]) -> Self {
        Self::built_in(command).unwrap_or_else(|| Self::Program(command.to_vec()))
    }

    fn built_in(command: &[u8]) -> Option<Self> {
        let mut words = command.to_str().ok()?.split_whitespace().peekable();
        let codec = match words.next()? {
            "gzip" | "gunzip" | "pigz" | "unpigz" => Codec::Gzip,
            "bzip2" | "bunzip2" | "pbzip2" | "lbzip2" => Codec::Bzip2,
            "xz" | "unxz" | "pixz" | "pxz" => Codec::Xz,
            "zstd" | "unzstd" | "zstdmt" | "pzstd" => Codec::Zstd,
            "lzma" => Codec::Lzma,
            "lzip" | "plzip" => Codec::Lzip,
            _ => return None,
        };
        let mut level = None;
        while let Some(word) = words.next() {
            let option = word.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('=');
            match word.strip_prefix('-')?.trim_end_matches(['e', 'n']).parse::<u32>() {
                Ok(number) => level = Some(number),
                _ if word == "--best" => level = Some(9),
                _ if word == "--fast" => level = Some(1),
                _ if !HARMLESS.split(' ').any(|known| known == option) => return None,
                _ => drop(words.next_if(|next| next.parse::<u32>().is_ok())),
            }
        }
        Some(Self::Codec(codec, level))
    }

    /// Sends what `write` writes through the filter to `sink`.
    pub fn encode<T>(
        &self,
        sink: File,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        match self {
            Self::Codec(codec, level) => codec.encode(*level, sink, write),
            Self::Program(script) => feed(Subprocess::script(script).stdout(sink), write)?,
        }
    }
}

/// Runs a command on what `write` writes. The outer error is the command's failure.
pub fn feed<T>(command: Subprocess, write: impl FnOnce(&mut dyn Write) -> T) -> io::Result<T> {
    let (source, mut pipe) = io::pipe()?;
    let child = start(command.stdin(source))?;
    // A command that stops reading must not end this process.
    let result = agentbox_sys::signal::ignoring(libc::SIGPIPE, || write(&mut pipe));
    drop(pipe);
    wait(child).map(|()| result)
}

pub fn start(command: Subprocess) -> io::Result<Child> {
    command.spawn().map_err(|error| io::Error::other(format!("sh: {error}")))
}

pub fn wait(child: Child) -> io::Result<()> {
    match Exit::from(child.wait()?).code() {
        0 => Ok(()),
        code => Err(io::Error::other(format!("Child returned status {code}"))),
    }
}

/// What `COMMAND -d` prints. Reading it fails at the end if the command has failed.
pub struct Decoded(PipeReader, Option<Child>);

impl Decoded {
    pub fn start(script: &[u8], input: impl AsFd) -> Result<Self> {
        let (output, pipe) = io::pipe()?;
        let input: OwnedFd = input.as_fd().try_clone_to_owned()?;
        let command = Subprocess::script(&[script, b" -d"].concat()).stdin(input).stdout(pipe);
        Ok(Self(output, Some(start(command)?)))
    }
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => self.1.take().map_or(Ok(()), wait).map(|()| 0),
            count => Ok(count),
        }
    }
}
