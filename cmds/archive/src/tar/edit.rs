//! Changing an archive that exists: finding its end, deleting members, and joining others to it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use agentbox_common::rewrite::Lock;
use agentbox_tool::input::Input;
use agentbox_tool::{Call, Error, Result};
use rustix::fs::{MemfdFlags, memfd_create};

use super::args::{Args, Operation};
use super::create::Existing;
use super::header::{BLOCK, Header};
use super::reader::{Item, Reader};
use super::report::cannot;
use super::select::Selection;
use crate::as_path;
use crate::codec::Codec;

pub fn compressed() -> Error {
    Error::new("Cannot update compressed archives")
}

/// Refuses a file that is compressed, and leaves it at its start.
fn require_plain(mut file: &File) -> Result<()> {
    let mut start = Vec::new();
    file.take(BLOCK as u64).read_to_end(&mut start)?;
    file.rewind()?;
    let is_plain = start.first_chunk().and_then(Header::parse).is_some();
    if is_plain || Codec::from_signature(&start) == Codec::None {
        Ok(())
    } else {
        Err(compressed())
    }
}

/// Reads an archive that is to be added to.
pub fn survey(file: &File, operation: Operation) -> Result<Existing> {
    require_plain(file)?;
    let (mut reader, mut existing) = (Reader::new(file), Existing::default());
    loop {
        match reader.next()? {
            Item::Member(header) if operation == Operation::Update => {
                let time = existing.times.entry(header.name).or_insert(header.modified);
                *time = header.modified.max(*time);
            }
            Item::Member(_) => {}
            Item::Damage => return Err(Error::new("This does not look like a tar archive")),
            Item::End => {
                return Ok(Existing { length: reader.offset, format: reader.format, ..existing });
            }
        }
    }
}

/// Writes the end of an archive that has `length` bytes so far.
pub fn write_end(out: &mut (impl Write + ?Sized), length: u64, record: u64) -> io::Result<()> {
    let end = (length + 2 * BLOCK as u64).next_multiple_of(record);
    io::copy(&mut io::repeat(0).take(end - length), out).map(drop)
}

/// Copies the archives that `args` names, with their ends, to `out`, after `length` bytes.
pub fn concatenate(
    call: &mut Call,
    args: &Args,
    mut length: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    for name in &args.names {
        let opened = File::open(name.directory.join(as_path(&name.text)));
        let opened = opened.map_err(|error| cannot("open", &name.text, &error));
        match opened.and_then(|file| survey(&file, Operation::Concatenate).map(|_| file)) {
            Ok(mut file) => {
                // The length is taken first, since the file may be the one that grows.
                let size = file.metadata()?.len();
                file.rewind()?;
                length += io::copy(&mut file.take(size), out)?;
            }
            Err(error) => call.report(error),
        }
    }
    write_end(out, length, args.record)
}

/// Replaces the archive with one that lacks the chosen members, or filters standard input.
pub fn delete(call: &mut Call, args: &Args) -> Result<()> {
    let name = super::archive_name(args);
    let lock = args.archive.as_ref().map(|path| Lock::open(Path::new(path))).transpose();
    let lock = lock.map_err(|error| cannot("open", name, &error))?;
    let mut file = match &lock {
        Some(lock) => lock.reader()?,
        None => {
            let mut copy =
                File::from(memfd_create("tar", MemfdFlags::CLOEXEC).map_err(io::Error::from)?);
            io::copy(&mut Input::stdin(), &mut copy)?;
            copy.rewind().map(|()| copy)?
        }
    };
    let end = survey(&file, Operation::Delete)?.length;
    file.rewind()?;
    let (mut reader, mut selection) = (Reader::new(&file), Selection::new(args));
    let (mut kept, mut from) = (Vec::new(), 0);
    while !args.names.is_empty() && selection.next(call, &mut reader)?.is_some() {
        kept.push(from..reader.start);
        from = reader.offset.next_multiple_of(BLOCK as u64);
    }
    kept.push(from..if args.ignore_zeros { file.metadata()?.len() } else { end });
    let write = |out: &mut dyn Write| {
        let mut length = 0;
        for range in &kept {
            (&file).seek(SeekFrom::Start(range.start))?;
            length += io::copy(&mut (&file).take(range.end.saturating_sub(range.start)), out)?;
        }
        write_end(out, length, args.record)
    };
    match lock {
        Some(lock) => {
            lock.overwrite().and_then(|mut new| write(&mut new).and_then(|()| new.commit()))
        }
        None => write(&mut call.out),
    }
    .map_err(|error| cannot("write", name, &error))
}
