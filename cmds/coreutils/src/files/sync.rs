//! `sync`: flush cached writes to disk.

use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{self, Mode, OFlags};

use super::failure;
use crate::args;

pub const SYNC: Tool =
    super::writer("sync", run).synopsis("Flush cached writes to disk").usage("sync [FILE]...");

#[derive(Default)]
struct Args {
    data: bool,
    file_system: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-d --data", "flush the files' content alone", |args| args.data = true),
    Opt::flag("-f --file-system", "flush the file systems that hold them", |args| {
        args.file_system = true
    }),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    if args.data && args.file_system {
        return Err(Error::new("cannot specify both --data and --file-system"));
    }
    if names.is_empty() {
        if args.data {
            return Err(Error::new("--data needs at least one argument"));
        }
        fs::sync();
    }
    for name in &names {
        flush(&args, name.as_ref()).unwrap_or_else(|error| call.report(error));
    }
    Ok(call.status())
}

fn flush(args: &Args, name: &Path) -> Result<()> {
    let open = |access| fs::open(name, access | OFlags::NONBLOCK, Mode::empty());
    let file = open(OFlags::RDONLY).or_else(|error| open(OFlags::WRONLY).or(Err(error)));
    let file = file.map_err(|error| failure("error opening", name)(error.into()))?;
    let flushed = match args {
        Args { data: true, .. } => fs::fdatasync(file),
        Args { file_system: true, .. } => fs::syncfs(file),
        _ => fs::fsync(file),
    };
    flushed.map_err(|error| failure("error syncing", name)(error.into()))
}
