//! `shred`: overwrite files. Every pass is random, but for the last one of `-z`.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use agentbox_common::size;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::args::{self, set};
use crate::random::Random;

pub const SHRED: Tool =
    super::destroyer("shred", run).synopsis("Overwrite files").usage("shred [-u] FILE...");

const BLOCK: u64 = 64 * 1024;

#[derive(Clone, Copy, PartialEq)]
enum Removal {
    Unlink,
    /// It is renamed to ever shorter names first.
    Wipe,
    /// And its directory is flushed after each.
    WipeAndSync,
}

#[derive(Default)]
struct Args {
    passes: Option<usize>,
    size: Option<u64>,
    removal: Option<Removal>,
    source: Option<OsString>,
    force: bool,
    exact: bool,
    zero: bool,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-n --iterations", "N", "overwrite N times (default 3)", |args, count| {
        let invalid = || Error::new(format!("invalid number of passes: {}", quote(&count)));
        set(&mut args.passes, count.to_str().and_then(|it| it.parse().ok()).ok_or_else(invalid)?)
    }),
    Opt::value("-s --size", "SIZE", "overwrite so many bytes", |args, text| {
        let size = text.to_str().and_then(|it| size::parse(it).or(size::decimal(it)));
        let invalid = || Error::new(format!("invalid file size: {}", quote(&text)));
        set(&mut args.size, size.ok_or_else(invalid)?)
    }),
    Opt::flag("-u", "then remove the file", |args| args.removal = Some(Removal::WipeAndSync)),
    Opt::optional("--remove", "HOW", "the same: unlink, wipe or wipesync", |args, how| {
        use Removal::*;
        let choices = [("unlink", Unlink), ("wipe", Wipe), ("wipesync", WipeAndSync)];
        let choose = |how: OsString| options::choose("--remove", &how, &choices);
        set(&mut args.removal, how.map_or(Ok(WipeAndSync), choose)?)
    }),
    Opt::value("--random-source", "FILE", "take random bytes from FILE", |args, name| {
        args::set_once(&mut args.source, name, "multiple random sources specified")
    }),
    Opt::flag("-f --force", "make it writable if need be", |args| args.force = true),
    Opt::flag("-x --exact", "do not round up to a whole block", |args| args.exact = true),
    Opt::flag("-z --zero", "end with a pass of zeros", |args| args.zero = true),
    Opt::flag("-v --verbose", "show progress", |args| args.verbose = true),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    if names.is_empty() {
        return Err(Error::usage("missing file operand"));
    }
    let mut random = Random::open(args.source.as_deref())?;
    for name in &names {
        let target = Target { args: &args, path: name.as_ref(), shown: shell_word(name) };
        target.shred(call, &mut random).unwrap_or_else(|error| call.report(error));
    }
    Ok(call.status())
}

struct Target<'a> {
    args: &'a Args,
    path: &'a Path,
    shown: String,
}

impl Target<'_> {
    fn say(&self, call: &mut Call, news: &str) {
        if self.args.verbose {
            call.warn(format!("{}: {news}", self.shown));
        }
    }

    fn failure(&self, what: &'static str) -> impl Fn(io::Error) -> Error {
        move |error| Error::io(format!("{}: {what}", self.shown), &error)
    }

    fn is_stdout(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    fn open(&self) -> io::Result<File> {
        if self.is_stdout() {
            return Ok(rustix::stdio::stdout().try_clone_to_owned()?.into());
        }
        let open = || File::options().write(true).open(self.path);
        match open() {
            Err(error) if self.args.force && error.kind() == ErrorKind::PermissionDenied => {
                std::fs::set_permissions(self.path, Permissions::from_mode(0o200))
                    .and_then(|()| open())
            }
            opened => opened,
        }
    }

    fn shred(&self, call: &mut Call, random: &mut Random) -> Result<()> {
        let mut file = self.open().map_err(self.failure("failed to open for writing"))?;
        let status = file.metadata()?;
        if status.file_type().is_fifo() || status.file_type().is_socket() || file.is_terminal() {
            return Err(Error::new(format!("{}: invalid file type", self.shown)));
        }
        if rustix::fs::fcntl_getfl(&file).is_ok_and(|it| it.contains(rustix::fs::OFlags::APPEND)) {
            let why = "cannot shred append-only file descriptor";
            return Err(Error::new(format!("{}: {why}", self.shown)));
        }
        let size = match self.args.size {
            Some(size) => size,
            None if !status.is_file() => file.seek(SeekFrom::End(0))?,
            None if self.args.exact => status.len(),
            None => status.len().next_multiple_of(status.blksize().max(1)),
        };
        let random_passes = self.args.passes.unwrap_or(3);
        let passes = random_passes.saturating_add(self.args.zero.into());
        for pass in (0..passes).take_while(|_| size > 0) {
            let is_random = pass < random_passes;
            let kind = if is_random { "random" } else { "000000" };
            self.say(call, &format!("pass {}/{passes} ({kind})...", pass + 1));
            self.overwrite(&file, size, is_random.then_some(random))?;
        }
        let Some(removal) = self.args.removal else { return Ok(()) };
        if status.is_file() {
            file.set_len(0).map_err(self.failure("error truncating"))?;
        }
        if self.is_stdout() { Ok(()) } else { self.remove(call, removal) }
    }

    fn overwrite(&self, file: &File, size: u64, mut random: Option<&mut Random>) -> Result<()> {
        let mut block = vec![0; BLOCK as usize];
        for offset in (0..size).step_by(BLOCK as usize) {
            let block = &mut block[..BLOCK.min(size - offset) as usize];
            random.as_mut().map_or(Ok(()), |random| random.fill(block))?;
            file.write_all_at(block, offset).map_err(self.failure("error writing"))?;
        }
        // Some devices have nothing to flush.
        match file.sync_data() {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            flushed => flushed.map_err(self.failure("fdatasync failed")),
        }
    }

    fn remove(&self, call: &mut Call, removal: Removal) -> Result<()> {
        self.say(call, "removing");
        let longest =
            self.path.file_name().filter(|_| removal != Removal::Unlink).map_or(0, |it| it.len());
        let folder = File::open(self.path.with_file_name(".")).ok();
        let flush = || {
            folder.iter().filter(|_| removal == Removal::WipeAndSync).try_for_each(File::sync_all)
        };
        let mut current = self.path.to_owned();
        for length in (1..=longest).rev() {
            let names = (0..10).map(|last| self.path.with_file_name(format!("{last:0length$}")));
            let rename =
                |name| (renameat_with(CWD, &current, CWD, &name, RenameFlags::NOREPLACE), name);
            if let Some((Ok(()), name)) =
                names.map(rename).find(|(done, _)| *done != Err(Errno::EXIST))
            {
                if self.args.verbose {
                    call.warn(format!(
                        "{}: renamed to {}",
                        shell_word(&current),
                        shell_word(&name)
                    ));
                }
                current = name;
                flush().map_err(self.failure("fsync failed"))?;
            }
        }
        std::fs::remove_file(&current).map_err(self.failure("failed to remove"))?;
        self.say(call, "removed");
        flush().map_err(self.failure("fsync failed"))
    }
}
