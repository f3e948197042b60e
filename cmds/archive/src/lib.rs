//! `tar`, `gzip`, `zip` and their inverses. All compression runs in this process.

mod codec;
mod destination;
mod gzip;
mod tar;
mod zip;

use std::ffi::OsStr;
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::{Cap, Group, Result, Tool};

/// The tools of this family.
pub const TOOLS: &[Tool] = &[
    Tool::new("gunzip", gzip::gunzip)
        .synopsis("Decompress .gz files")
        .usage("gunzip [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::Destructive]),
    Tool::new("gzip", gzip::gzip)
        .synopsis("Compress files to .gz")
        .usage("gzip [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::Destructive]),
    Tool::new("tar", tar::run)
        .synopsis("Create, list or extract a tar archive")
        .usage("tar -c|-t|-x|-r|-u [-f ARCHIVE] [OPTION]... [FILE]...")
        .group(Group::Archive)
        .caps(&[Cap::Destructive])
        .fails_with(2),
    Tool::new("unzip", zip::unzip::run)
        .synopsis("List, test or extract a zip archive")
        .usage("unzip [OPTION]... ARCHIVE [GLOB]... [-x GLOB...] [-d DIR]")
        .group(Group::Archive)
        .caps(&[Cap::Destructive])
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

/// The names in a directory, in byte order.
fn sorted_names(directory: &Path) -> io::Result<Vec<std::ffi::OsString>> {
    let mut names = directory
        .read_dir()?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

/// The time in the local zone.
fn local_time(seconds: i64) -> jiff::Zoned {
    jiff::Timestamp::from_second(seconds).unwrap_or_default().to_zoned(jiff::tz::TimeZone::system())
}

fn set<T>(slot: &mut T, value: T) -> Result<()> {
    *slot = value;
    Ok(())
}

fn invalid(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}
