//! `truncate`: set the size of files.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use agentbox_common::size;
use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::failure;
use crate::args::{self, set};

pub const TRUNCATE: Tool = super::destroyer("truncate", run)
    .synopsis("Set the size of files")
    .usage("truncate -s SIZE FILE...");

#[derive(Default)]
struct Args {
    size: Option<u64>,
    /// One of `+-<>/%`, which makes the size relative.
    operator: Option<char>,
    reference: Option<OsString>,
    in_blocks: bool,
    no_create: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-s --size",
        "SIZE",
        "after + or -, the change; < or >, a bound; / or %, a multiple to round down or up to",
        |args, text| args.set_size(&text),
    ),
    Opt::value("-r --reference", "FILE", "start from the size of FILE", |args, name| {
        set(&mut args.reference, name)
    }),
    Opt::flag("-o --io-blocks", "count SIZE in blocks", |args| args.in_blocks = true),
    Opt::flag("-c --no-create", "create no file", |args| args.no_create = true),
];

impl Args {
    fn set_size(&mut self, given: &OsStr) -> Result<()> {
        let text = given.to_str().unwrap_or_default().trim_start();
        let operator = text.chars().next().filter(|first| "+-<>/%".contains(*first));
        let number = text[usize::from(operator.is_some())..].trim_start();
        let size = size::decimal(number).filter(|&size| i64::try_from(size).is_ok());
        self.size = size.filter(|_| !number.starts_with('+') && !number.ends_with('b'));
        if self.operator.is_some() && matches!(operator, Some('+' | '-')) {
            return Err(Error::usage("multiple relative modifiers specified"));
        }
        self.operator = operator.or(self.operator);
        match (self.operator, self.size) {
            (_, None) => Err(Error::new(format!("Invalid number: {}", quote(given)))),
            (Some('/' | '%'), Some(0)) => Err(Error::new("division by zero")),
            _ => Ok(()),
        }
    }

    fn resize(&self, mut file: File, reference: Option<u64>) -> io::Result<()> {
        let unit = if self.in_blocks { file.metadata()?.blksize() } else { 1 };
        let old = match reference {
            None if self.operator.is_some() => file.seek(SeekFrom::End(0))?,
            _ => reference.unwrap_or(0),
        };
        let new = self.size.unwrap_or(old).checked_mul(unit).and_then(|size| match self.operator {
            Some('+') => old.checked_add(size),
            Some('-') => Some(old.saturating_sub(size)),
            Some('<') => Some(old.min(size)),
            Some('>') => Some(old.max(size)),
            Some('/') => Some(old - old % size),
            Some(_) => old.checked_next_multiple_of(size),
            None => Some(size),
        });
        file.set_len(new.ok_or(io::ErrorKind::FileTooLarge)?)
    }
}

/// Only a seek tells the size of a device.
fn size_of(path: &Path) -> io::Result<u64> {
    let status = fs::metadata(path)?;
    if status.is_file() {
        return Ok(status.len());
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?.seek(SeekFrom::End(0))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    let mistake = match (&args.reference, args.size) {
        (None, None) => Some("you must specify either '--size' or '--reference'"),
        (Some(_), Some(_)) if args.operator.is_none() => {
            Some("you must specify a relative '--size' with '--reference'")
        }
        (_, None) if args.in_blocks => Some("'--io-blocks' was specified but '--size' was not"),
        _ => names.is_empty().then_some("missing file operand"),
    };
    mistake.map_or(Ok(()), |mistake| Err(Error::usage(mistake)))?;
    let reference = args.reference.as_ref().map(Path::new);
    let reference =
        reference.map(|path| size_of(path).map_err(failure("cannot stat", path))).transpose()?;
    let mut options = File::options();
    options.write(true).create(!args.no_create).custom_flags(libc::O_NONBLOCK);
    for path in names.iter().map(Path::new) {
        match options.open(path).map(|file| args.resize(file, reference)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => call.report(failure("failed to truncate", path)(error)),
            Err(error) if args.no_create && error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => call.report(Error::io(
                format!("cannot open {} for writing", shell_quote(path)),
                &error,
            )),
        }
    }
    Ok(call.status())
}
