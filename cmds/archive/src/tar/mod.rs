//! `tar`: open the archive, and carry out the operation on it.

mod args;
mod create;
mod extract;
mod header;
mod names;
mod reader;
mod report;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::input::Input;
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::termios::isatty;

use crate::codec::Codec;
use args::{Args, Operation};
use create::Existing;
use header::{BLOCK, Header};
use reader::{Item, Reader};
use report::cannot;

pub fn run(call: &mut Call) -> Result<Exit> {
    let args = Args::parse(call)?;
    let operation = match *args.operations {
        [] => return Err(Error::usage("You must specify one of the '-ctxru' options")),
        [Operation::Create] if args.names.is_empty() && !args.has_list => {
            return Err(Error::usage("Cowardly refusing to create an empty archive"));
        }
        [Operation::Extract] if args.absolute_names => {
            return Err(Error::usage("--absolute-names is not supported when extracting"));
        }
        [operation] => operation,
        _ => return Err(Error::usage("You may not specify more than one '-ctxru' option")),
    };
    let result = match operation {
        Operation::List | Operation::Extract => {
            extract::read(call, &args, operation).map(|()| Exit::SUCCESS)
        }
        _ => write(call, &args, operation),
    };
    match result {
        Err(error) => {
            call.report(error);
            Err(Error::new("Error is not recoverable: exiting now"))
        }
        Ok(_) if call.status() != Exit::SUCCESS => {
            Err(Error::new("Exiting with failure status due to previous errors"))
        }
        exit => exit,
    }
}

fn archive_name(args: &Args) -> &[u8] {
    args.archive.as_ref().map_or(b"-", |name| name.as_bytes())
}

/// Opens the archive for reading, through the codec that its first bytes call for.
fn open(args: &Args) -> Result<(Reader<Box<dyn Read>>, Codec)> {
    let name = archive_name(args);
    if args.archive.is_none() && isatty(rustix::stdio::stdin()) {
        return Err(Error::new(
            "Refusing to read archive contents from terminal (missing -f option?)",
        ));
    }
    let mut input =
        Input::open(crate::as_path(name)).map_err(|error| cannot("open", name, &error))?;
    let mut start = Vec::new();
    input
        .by_ref()
        .take(BLOCK as u64)
        .read_to_end(&mut start)
        .map_err(|error| cannot("read", name, &error))?;
    let is_plain = start.first_chunk().and_then(Header::parse).is_some();
    let codec = if is_plain { Codec::None } else { Codec::from_signature(&start) };
    if args.codec != Codec::None && args.codec != codec {
        return Err(Error::new(format!(
            "{}: not in {} format",
            report::escaped(name),
            args.codec.name()
        )));
    }
    Ok((Reader::new(codec.decoder(io::Cursor::new(start).chain(input))), codec))
}

fn write(call: &mut Call, args: &Args, operation: Operation) -> Result<Exit> {
    let name = archive_name(args);
    let suffix = args
        .archive
        .as_ref()
        .filter(|_| args.codec_from_name)
        .and_then(|name| Path::new(name).extension());
    let by_name = suffix.map(|suffix| Codec::from_word(suffix.as_bytes()));
    let codec = by_name.filter(|&codec| codec != Codec::None).unwrap_or(args.codec);
    for operand in &args.names {
        let given = operand
            .directory
            .strip_prefix(".")
            .unwrap_or(&operand.directory)
            .as_os_str()
            .as_bytes();
        operand.directory.metadata().map_err(|error| cannot("open", given, &error))?;
    }
    let mut existing = Existing::default();
    if operation != Operation::Create {
        existing = survey(args, codec, operation)?;
    }
    let opened = match &args.archive {
        None if isatty(rustix::stdio::stdout()) => {
            return Err(Error::new(
                "Refusing to write archive contents to terminal (missing -f option?)",
            ));
        }
        None => rustix::stdio::stdout().try_clone_to_owned().map(File::from),
        Some(path) => File::options()
            .write(true)
            .create(true)
            .truncate(operation == Operation::Create)
            .open(path),
    };
    let mut file = opened.map_err(|error| cannot("open", name, &error))?;
    let stat =
        rustix::fs::fstat(&file).ok().filter(|stat| stat.st_mode & libc::S_IFMT == libc::S_IFREG);
    existing.identity = stat.map(|stat| (stat.st_dev, stat.st_ino));
    if existing.length > 0 {
        file.seek(SeekFrom::Start(existing.length))?;
    }
    codec
        .encode(file, |out| create::write(call, args, &existing, out))
        .map_err(|error| cannot("write", name, &error))
}

/// Reads an archive that is to be added to.
fn survey(args: &Args, codec: Codec, operation: Operation) -> Result<Existing> {
    let compressed = || Error::new("Cannot update compressed archives");
    let mut existing = Existing::default();
    let mut reader = match &args.archive {
        None => return Err(Error::new("Options '-ru' are incompatible with '-f -'")),
        Some(_) if codec != Codec::None => return Err(compressed()),
        Some(path) if !Path::new(path).exists() => return Ok(existing),
        Some(_) => {
            Some(open(args)?).filter(|(_, codec)| *codec == Codec::None).ok_or_else(compressed)?.0
        }
    };
    loop {
        match reader.next()? {
            Item::Member(header) if operation == Operation::Update => {
                let time = existing.times.entry(header.name).or_insert(i64::MIN);
                *time = header.modified.0.max(*time);
            }
            Item::Member(_) => {}
            Item::Damage => return Err(Error::new("This does not look like a tar archive")),
            Item::End => return Ok(Existing { length: reader.offset, ..existing }),
        }
    }
}
