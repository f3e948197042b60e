//! `tar`, `gzip`, `zip` and their inverses.

#![forbid(unsafe_code)]

mod codec;
mod destination;
mod gzip;
mod lzw;
mod tar;
mod zip;

use std::ffi::OsStr;
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_common::time::Zone;
use agentbox_tool::{Cap, Group, Result, Tool};

#[doc(hidden)]
pub use {tar::fuzz as fuzz_tar, zip::fuzz as fuzz_zip};

/// The tools of this family.
pub const TOOLS: &[Tool] = &[
    Tool::new("gunzip", gzip::gunzip)
        .synopsis("Decompress .gz files")
        .usage("gunzip [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::Destructive])
        .effects(gzip::effects),
    Tool::new("gzip", gzip::gzip)
        .synopsis("Compress files to .gz")
        .usage("gzip [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::Destructive])
        .effects(gzip::effects),
    Tool::new("tar", tar::run)
        .synopsis("Create, list or extract a tar archive")
        .usage("tar -c|-t|-x|-d|-r|-u [-f ARCHIVE] [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::Destructive, Cap::SpawnsProcesses])
        .effects(tar::effects)
        .fails_with(2),
    Tool::new("unzip", zip::unzip::run)
        .synopsis("List, test or extract a zip archive")
        .usage("unzip [OPTION]... ARCHIVE [GLOB]... [-x GLOB...] [-d DIR]")
        .group(Group::Archive)
        .caps(&[Cap::Destructive])
        .effects(zip::unzip_effects)
        .fails_with(10),
    Tool::new("zcat", gzip::zcat)
        .synopsis("Print the content of .gz files")
        .usage("zcat [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::ReadOnly]),
    Tool::new("zip", zip::update::run)
        .synopsis("Create or update a zip archive")
        .usage("zip [OPTION]... ARCHIVE FILE... [-x GLOB...]")
        .group(Group::Archive)
        .caps(&[Cap::Destructive])
        .effects(zip::effects)
        .fails_with(16),
];

/// The size of the buffers that data passes through.
const BUFFER: usize = 64 * 1024;

/// The end of a copy at which it failed.
enum Fault {
    Read(io::Error),
    Write(io::Error),
}

/// Copies all that is left of `from`, and returns how much that was.
fn copy(from: &mut impl BufRead, to: &mut (impl Write + ?Sized)) -> Result<u64, Fault> {
    let mut total = 0;
    while let block @ [_, ..] = from.fill_buf().map_err(Fault::Read)? {
        to.write_all(block).map_err(Fault::Write)?;
        let count = block.len();
        from.consume(count);
        total += count as u64;
    }
    Ok(total)
}

/// A reader or a writer that counts the bytes which pass.
struct Counted<T> {
    inner: T,
    count: u64,
}

impl<T> Counted<T> {
    fn new(inner: T) -> Self {
        Self { inner, count: 0 }
    }
}

impl<R: io::Read> io::Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.count += count as u64)
    }
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&count| self.count += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// A time as `strftime` writes it, or as a number if no calendar holds it.
fn format_time(zone: Zone, seconds: i64, pattern: &str) -> String {
    let text = zone.format(seconds, pattern.as_bytes());
    text.map_or(seconds.to_string(), |text| String::from_utf8_lossy(&text).into_owned())
}

fn set<T>(slot: &mut T, value: T) -> Result<()> {
    *slot = value;
    Ok(())
}

fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_call_that_can_replace_or_remove_a_file_is_destructive() {
        let [reads, writes, destroys] = [&[Cap::ReadOnly][..], &[], &[Cap::Destructive]];
        for (line, expected) in [
            ("gzip -9", reads),
            ("gzip -c f", reads),
            ("gunzip -t f", reads),
            ("gzip -k f", writes),
            ("gzip -kf f", destroys),
            ("gunzip f", destroys),
            ("zip -r - d", reads),
            ("zip -sf a", reads),
            ("zip -m - f", destroys),
            ("zip -qFS a f", destroys),
            ("unzip -l a", reads),
            ("unzip -Z1 a", reads),
            ("unzip -n a", writes),
            ("unzip a -d -l", destroys),
        ] {
            let (name, rest) = line.split_once(' ').unwrap();
            let tool = TOOLS.iter().find(|tool| tool.name == name).unwrap();
            let words: Vec<_> = rest.split(' ').map(Into::into).collect();
            assert_eq!(tool.caps_of(name, &words), expected, "{line}");
        }
    }
}
