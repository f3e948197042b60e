//! `tar`: open the archive, and carry out the operation on it.

mod acl;
mod args;
mod batched;
mod compare;
mod create;
mod edit;
mod encode;
mod exclude;
mod extract;
mod filter;
pub mod fuzz;
mod header;
mod names;
mod options;
mod progress;
mod reader;
mod report;
mod select;
mod sparse;
mod transform;
mod values;
mod visit;
mod xattrs;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_common::rewrite::Lock;
use agentbox_tool::input::Input;
use agentbox_tool::output::write_stderr;
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::termios::isatty;

use crate::codec::Codec;
pub use args::effects;
use args::{Args, Operation};
use create::{Existing, Written};
use filter::{Decoded, Filter};
use header::{BLOCK, Header};
use progress::Metered;
use report::{Report, cannot};

pub fn run(call: &mut Call) -> Result<Exit> {
    let args = Args::parse(call)?;
    let operation = match *args.operations {
        [] => {
            return Err(Error::usage(
                "You must specify one of the '-Acdtrux' or '--delete' options",
            ));
        }
        [Operation::Create] if args.names.is_empty() && args.lists.is_empty() => {
            return Err(Error::usage("Cowardly refusing to create an empty archive"));
        }
        [operation] => operation,
        _ => {
            return Err(Error::usage(
                "You may not specify more than one '-Acdtrux' or '--delete' option",
            ));
        }
    };
    let is_writing = matches!(operation, Operation::Create | Operation::Append | Operation::Update);
    let is_stdout_taken = args.to_stdout || (is_writing && args.archive.is_none());
    let result = Report::new(&args, is_stdout_taken).and_then(|mut report| match operation {
        Operation::List | Operation::Extract | Operation::Compare => {
            visit::read(call, &args, &mut report, operation)
        }
        Operation::Delete if !args.filters.is_empty() => Err(edit::compressed()),
        Operation::Delete => edit::delete(call, &args).map(|()| Exit::SUCCESS),
        _ => write(call, &args, &mut report, operation),
    });
    if is_writing && result.is_ok() && !args.idle_options.is_empty() && !args.names.is_empty() {
        call.warn(
            "The following options were used after any non-optional arguments in archive create or \
             update mode.  These options are positional and affect only arguments that follow them.  \
             Please, rearrange them properly.",
        );
        args.idle_options
            .iter()
            .for_each(|it| call.report(Error::new(format!("{it} has no effect"))));
    }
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

/// Opens the archive for reading, through the codec that its first bytes call for, and says
/// whether it is compressed.
fn open(args: &Args) -> Result<(Box<dyn Read>, bool)> {
    let name = archive_name(args);
    if args.archive.is_none() && isatty(rustix::stdio::stdin()) {
        return Err(Error::new(
            "Refusing to read archive contents from terminal (missing -f option?)",
        ));
    }
    let mut input =
        Input::open(crate::as_path(name)).map_err(|error| cannot("open", name, &error))?;
    if let [Filter::Program(script)] = &args.filters[..] {
        return Ok((Box::new(Decoded::start(script, input)?), true));
    }
    let mut start = Vec::new();
    let first = input.by_ref().take(BLOCK as u64).read_to_end(&mut start);
    first.map_err(|error| cannot("read", name, &error))?;
    if start.is_empty() {
        return Err(Error::new("This does not look like a tar archive"));
    }
    let is_plain = start.first_chunk().and_then(Header::parse).is_some();
    let codec = if is_plain { Codec::None } else { Codec::from_signature(&start) };
    if let [Filter::Codec(wanted, _)] = args.filters[..]
        && wanted != codec
        // Debian's tar writes xz's format for `--lzma`.
        && (wanted, codec) != (Codec::Lzma, Codec::Xz)
    {
        return Err(Error::new(format!(
            "{}: not in {} format",
            report::escaped(name),
            wanted.name()
        )));
    }
    Ok((codec.decoder(io::Cursor::new(start).chain(input))?, codec != Codec::None))
}

/// Fails unless a `-C` option leads to a directory.
fn require_directory(directory: &Path) -> Result<()> {
    let given = directory.strip_prefix(".").unwrap_or(directory).as_os_str().as_bytes();
    directory.join(".").metadata().map(drop).map_err(|error| cannot("open", given, &error))
}

fn output_filter(args: &Args) -> Result<Filter> {
    let name = args.archive.as_ref().filter(|_| args.codec_from_name);
    let suffix = name.and_then(|name| Path::new(name).extension()).unwrap_or_default();
    match (Codec::from_word(suffix.as_bytes()), args.filters.first()) {
        _ if suffix == "lzo" => Err(Error::new("lzop is not supported; name a command with -I")),
        (Codec::Compress, _) | (Codec::None, Some(Filter::Codec(Codec::Compress, _))) => {
            Err(Error::new("the format of compress is only read; name a command with -I"))
        }
        (Codec::None, given) => Ok(given.cloned().unwrap_or(Filter::NONE)),
        (codec, _) => Ok(Filter::Codec(codec, None)),
    }
}

fn write(call: &mut Call, args: &Args, report: &mut Report, operation: Operation) -> Result<Exit> {
    let (name, filter, is_new) =
        (archive_name(args), output_filter(args)?, operation == Operation::Create);
    args.names.iter().try_for_each(|name| require_directory(&name.directory))?;
    let opened = match &args.archive {
        _ if !is_new && filter != Filter::NONE => return Err(edit::compressed()),
        None if !is_new => return Err(Error::new("Options '-Aru' are incompatible with '-f -'")),
        None if isatty(rustix::stdio::stdout()) => {
            return Err(Error::new(
                "Refusing to write archive contents to terminal (missing -f option?)",
            ));
        }
        None => rustix::stdio::stdout().try_clone_to_owned().map(File::from),
        Some(path) => {
            File::options().append(!is_new).write(true).create(true).truncate(is_new).open(path)
        }
    };
    let mut file = opened.map_err(|error| cannot("open", name, &error))?;
    let (mut existing, mut _lock) = (Existing::default(), None);
    if !is_new {
        let lock =
            Lock::open(crate::as_path(name)).map_err(|error| cannot("open", name, &error))?;
        existing = edit::survey(&lock.reader()?, operation)?;
        // The name may have passed to another file while the lock was waited for.
        file = File::options().write(true).open(crate::as_path(name))?;
        file.seek(SeekFrom::Start(existing.length))?;
        _lock = Some(lock);
    }
    let stat = file.metadata().ok().filter(|stat| stat.is_file());
    existing.identity = stat.map(|stat| (stat.dev(), stat.ino()));
    let written = filter.encode(file, |out| {
        let (mut out, mut written) = (Metered::new(out, args, true), Written::default());
        match operation {
            Operation::Concatenate => edit::concatenate(call, args, existing.length, &mut out)?,
            _ => written = create::write(call, args, report, &existing, &mut out)?,
        }
        if args.totals {
            write_stderr(out.totals().as_bytes());
        }
        Ok(written)
    });
    let written = written.map_err(|error| cannot("write", name, &error))?;
    if args.verify && !visit::verify(call, args, report, existing.length, &written.sources)? {
        return Ok(Exit::FAILURE);
    }
    if args.remove_files {
        create::remove(call, &written.sources);
    }
    Ok(Exit::new(written.has_changed.into()))
}
