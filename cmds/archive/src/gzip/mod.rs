//! `gzip`, `gunzip` and `zcat`: one program, which names itself `gzip` when it reports on a file.

mod args;
mod convert;
mod members;

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use agentbox_common::directory::sorted_names;
use agentbox_common::replace::Replacement;
use agentbox_common::rewrite::Lock;
use agentbox_common::time::Zone;
use agentbox_tool::input::Input;
use agentbox_tool::options::Parser;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Exit, Result};
use bstr::ByteSlice;
use flate2::GzBuilder;
use rustix::termios::isatty;

use crate::destination::Attributes;
use crate::{Fault, as_path, format_time};
pub use args::effects;
use args::{Args, OPTIONS};
use convert::{Converted, Sizes};
pub use members::Members;

const WARNED: Exit = Exit::new(2);
const SUFFIXES: [&str; 7] = [".gz", ".z", ".taz", ".tgz", "-gz", "-z", "_z"];

pub fn builder() -> GzBuilder {
    const UNIX: u8 = 3;
    GzBuilder::new().operating_system(UNIX)
}

pub fn gzip(call: &mut Call) -> Result<Exit> {
    run(call, Args::default())
}

pub fn gunzip(call: &mut Call) -> Result<Exit> {
    run(call, Args { decompress: true, ..Args::default() })
}

pub fn zcat(call: &mut Call) -> Result<Exit> {
    run(call, Args { decompress: true, stdout: true, ..Args::default() })
}

fn run(call: &mut Call, mut args: Args) -> Result<Exit> {
    let words = call.args().to_vec();
    let has_variable = args::read_environment(&mut args)?;
    let mut files = Parser::new(OPTIONS).parse_into(call, words, &mut args)?;
    if args.level == Some(0) {
        return Err(Error::usage("invalid option -- '0'"));
    }
    if has_variable && !args.quiet {
        write_stderr(
            b"gzip: warning: GZIP environment variable is deprecated; use an alias or script\n",
        );
    }
    if files.is_empty() {
        files.push("-".into());
    }
    let mut gzip = Gzip { call, args: &args, exit: Exit::SUCCESS, listed: Vec::new() };
    files.iter().try_for_each(|file| gzip.operand(file.as_bytes()))?;
    if let ([_, _, ..], Some(last)) = (&*gzip.listed, gzip.listed.last().filter(|_| !args.quiet)) {
        let sum = |size: fn(&Sizes) -> u64| gzip.listed.iter().map(size).sum();
        let total =
            Sizes { packed: sum(|sizes| sizes.packed), plain: sum(|sizes| sizes.plain), ..*last };
        gzip.row("", total, b"(totals)")?;
    }
    Ok(gzip.exit)
}

struct Gzip<'a> {
    call: &'a mut Call,
    args: &'a Args,
    exit: Exit,
    listed: Vec<Sizes>,
}

impl Gzip<'_> {
    /// Prints `text` with a name in place of its `{}`.
    fn tell(&mut self, text: &str, name: &[u8]) {
        let _ = self.call.out.flush();
        write_stderr(&[&text.as_bytes().replacen("{}", name, 1)[..], b"\n"].concat());
    }

    fn warn(&mut self, text: &str, name: &[u8]) {
        if !self.args.quiet {
            self.tell(text, name);
        }
        if self.exit == Exit::SUCCESS {
            self.exit = WARNED;
        }
    }

    fn fail(&mut self, name: &[u8], error: &io::Error) {
        let lead = if error.raw_os_error().is_none() { "\n" } else { "" };
        self.tell(&format!("{lead}gzip: {{}}: {}", cause(error)), name);
        self.exit = Exit::FAILURE;
    }

    fn is_in_place(&self) -> bool {
        !(self.args.stdout || self.args.test || self.args.list)
    }

    fn suffix(&self) -> &[u8] {
        self.args.suffix.as_deref().unwrap_or(b".gz")
    }

    /// A compressed file's name without its suffix, and the suffix.
    fn split<'n>(&self, name: &'n [u8]) -> Option<(&'n [u8], &'n [u8])> {
        let known = [self.suffix()].into_iter().chain(SUFFIXES.map(str::as_bytes));
        let mut splits = known.filter_map(|suffix| {
            let (stem, end) = name.split_at(name.len().checked_sub(suffix.len())?);
            end.eq_ignore_ascii_case(suffix).then_some((stem, end))
        });
        splits.find(|(stem, _)| stem.last().is_some_and(|&last| last != b'/'))
    }

    fn plain_name(&self, name: &[u8]) -> Option<Vec<u8>> {
        let (stem, suffix) = self.split(name)?;
        let is_tar = [b".tgz", b".taz"].iter().any(|tar| suffix.eq_ignore_ascii_case(*tar));
        Some([stem, if is_tar { b".tar" } else { b"" }].concat())
    }

    fn operand(&mut self, name: &[u8]) -> Result<()> {
        let args = self.args;
        if name == b"-" {
            let (stream, way) = if args.decompress {
                (rustix::stdio::stdin(), "read from")
            } else {
                (rustix::stdio::stdout(), "written to")
            };
            if !args.force && isatty(stream) {
                return Err(Error::usage(format!(
                    "compressed data not {way} a terminal. Use -f to force it."
                )));
            }
            return self.stream(b"stdin", Input::stdin(), None);
        }
        let is_missing = args.decompress
            && self.split(name).is_none()
            && as_path(name).symlink_metadata().is_err();
        let suffixes =
            [self.suffix(), b".gz", b".z", b"-z", b".Z"].into_iter().filter(|_| is_missing);
        let guesses: Vec<_> = suffixes.map(|suffix| [name, suffix].concat()).collect();
        let guess =
            guesses.iter().find(|it| as_path(it).symlink_metadata().is_ok()).or(guesses.first());
        let name = guess.map_or(name, Vec::as_slice);
        // Opening a pipe that is then refused must not wait for a writer.
        let flags = match (self.is_in_place(), args.force) {
            (false, _) => 0,
            (true, true) => libc::O_NONBLOCK,
            (true, false) => libc::O_NONBLOCK | libc::O_NOFOLLOW,
        };
        let opened = File::options().read(true).custom_flags(flags).open(as_path(name));
        match opened.and_then(|file| Ok((file.metadata()?, file))) {
            Err(error) => self.fail(name, &error),
            Ok((stat, _)) if stat.is_dir() && args.recursive => match sorted_names(as_path(name)) {
                Ok(names) => {
                    // A link to a directory could lead round in a circle.
                    let paths = names.iter().map(|entry| as_path(name).join(entry));
                    for path in paths.filter(|path| !(path.is_symlink() && path.is_dir())) {
                        self.operand(path.as_os_str().as_bytes())?;
                    }
                }
                Err(error) => self.fail(name, &error),
            },
            Ok((stat, _)) if stat.is_dir() => self.warn("gzip: {} is a directory -- ignored", name),
            Ok(_)
                if args.recursive
                    && args.decompress
                    && !args.stdout
                    && self.split(name).is_none() => {}
            Ok((stat, file)) if !self.is_in_place() => {
                self.stream(name, file.into(), Some(&stat))?
            }
            Ok((stat, _)) if !stat.is_file() => {
                self.warn("gzip: {} is not a directory or a regular file - ignored", name)
            }
            Ok((stat, _)) if stat.mode() & 0o6000 != 0 => {
                let whose = if stat.mode() & libc::S_ISUID != 0 { "user" } else { "group" };
                self.warn(&format!("gzip: {{}} is set-{whose}-ID on execution - ignored"), name)
            }
            Ok((stat, _)) if stat.mode() & libc::S_ISVTX != 0 && !args.force => {
                self.warn("gzip: {} has the sticky bit set - file ignored", name)
            }
            Ok((stat, _)) if stat.nlink() > 1 && !args.force => {
                let (others, plural) = (stat.nlink() - 1, if stat.nlink() > 2 { "s" } else { "" });
                self.warn(
                    &format!("gzip: {{}} has {others} other link{plural} -- file ignored"),
                    name,
                );
            }
            Ok(_) => match Lock::open(as_path(name)).and_then(|lock| Ok((lock.reader()?, lock))) {
                Ok((file, lock)) => self.in_place(name, file, lock.metadata()),
                Err(error) => self.fail(name, &error),
            },
        }
        Ok(())
    }

    /// Converts a file to standard output, or only reads it.
    fn stream(&mut self, name: &[u8], input: Input, stat: Option<&Metadata>) -> Result<()> {
        let args = self.args;
        let time = self.saved_time(name, &input);
        let out: &mut dyn Write =
            if args.test || args.list { &mut io::sink() } else { &mut self.call.out };
        match convert(args, input, stat.map(|stat| (name, stat)), time, out) {
            Err(Fault::Write(error)) => return Err(error.into()),
            Err(Fault::Read(error)) => self.fail(name, &error),
            Ok(converted) => {
                self.note_garbage(&converted, name);
                if args.list {
                    self.list(name, stat, &converted)?;
                } else if args.verbose {
                    let saving = converted.sizes.saving();
                    match (stat, args.test) {
                        (None, true) => self.tell(" OK", name),
                        (None, false) if args.decompress => {}
                        (None, false) => self.tell(&saving, name),
                        (_, true) => self.tell("{}:\t OK", name),
                        _ => self.tell(&format!("{{}}:\t{saving} -- replaced with stdout"), name),
                    }
                }
            }
        }
        Ok(())
    }

    /// The time for a header, in which 0 stands for none.
    fn saved_time(&mut self, name: &[u8], input: &Input) -> u32 {
        let is_saved = !self.args.decompress && self.args.names != Some(false);
        let stat = is_saved.then(|| rustix::fs::fstat(input).ok()).flatten();
        match stat
            .filter(|stat| stat.st_mode & libc::S_IFMT == libc::S_IFREG)
            .map(|it| it.st_mtime.try_into())
        {
            Some(Ok(time @ 1..)) => return time,
            Some(_) => {
                self.warn("gzip: {}: warning: file timestamp out of range for gzip format", name)
            }
            None => {}
        }
        0
    }

    fn list(
        &mut self,
        name: &[u8],
        stat: Option<&Metadata>,
        converted: &Converted,
    ) -> io::Result<()> {
        let header = converted.header.as_ref().filter(|_| self.args.names == Some(true));
        let saved = header.and_then(|header| as_path(header.filename()?).file_name());
        let shown = match (saved, stat) {
            (Some(saved), _) => as_path(name).with_file_name(saved).as_os_str().as_bytes().to_vec(),
            (None, Some(_)) => self.plain_name(name).unwrap_or(name.to_vec()),
            (None, None) => b"stdout".to_vec(),
        };
        let time = header.map(|header| header.mtime().into()).filter(|&time| time > 0);
        let time =
            time.or(stat.map(Metadata::mtime)).unwrap_or_else(|| agentbox_common::time::now().0);
        let details =
            format!("defla {:08x} {}", converted.crc, format_time(Zone::Local, time, "%b %e %R"));
        self.row(&details, converted.sizes, &shown)?;
        self.listed.push(converted.sizes);
        Ok(())
    }

    fn note_garbage(&mut self, converted: &Converted, name: &[u8]) {
        if converted.has_garbage {
            self.warn("\ngzip: {}: decompression OK, trailing garbage ignored", name);
        }
    }

    fn row(&mut self, details: &str, sizes: Sizes, name: &[u8]) -> io::Result<()> {
        let out = &mut self.call.out;
        if self.listed.is_empty() && !self.args.quiet {
            out.write_all(if self.args.verbose { b"method  crc     date  time  " } else { b"" })?;
            writeln!(out, "{:>19} {:>19}  ratio uncompressed_name", "compressed", "uncompressed")?;
        }
        if self.args.verbose {
            write!(out, "{details:28}")?;
        }
        write!(out, "{:19} {:19} {} ", sizes.packed, sizes.plain, sizes.saving())?;
        out.write_all(&[name, b"\n"].concat())
    }

    /// Replaces a file with its other form. The old one goes only once the new one is whole.
    fn in_place(&mut self, name: &[u8], file: File, stat: &Metadata) {
        let args = self.args;
        let mut target = match (args.decompress, self.split(name)) {
            (true, None) if args.quiet => return,
            (true, None) => return self.warn("gzip: {}: unknown suffix -- ignored", name),
            (true, Some(_)) => self.plain_name(name).unwrap_or_default(),
            (false, Some(_)) if !args.force && (args.quiet || args.recursive) => return,
            (false, Some((_, suffix))) if !args.force => {
                return self.tell(
                    &format!("gzip: {{}} already has {} suffix -- unchanged", suffix.as_bstr()),
                    name,
                );
            }
            (false, _) => [name, self.suffix()].concat(),
        };
        let mut modified = (stat.mtime(), stat.mtime_nsec() as u32);
        if args.decompress
            && args.names == Some(true)
            && let Ok(again) = File::open(as_path(name))
            && let Some(header) = Members::new(BufReader::new(again)).header()
        {
            let saved = header.filename().and_then(|saved| as_path(saved).file_name());
            let saved = saved
                .map(|saved| as_path(name).with_file_name(saved).as_os_str().as_bytes().to_vec());
            target = saved.filter(|saved| saved != name).unwrap_or(target);
            modified = if header.mtime() > 0 { (header.mtime().into(), 0) } else { modified };
        }
        if !args.force && as_path(&target).symlink_metadata().is_ok() {
            return self.warn("gzip: {} already exists;\tnot overwritten", &target);
        }
        let attributes = Attributes {
            mode: stat.mode(),
            modified: Some(modified),
            accessed: Some((stat.atime(), stat.atime_nsec() as u32)),
            owner: Some((stat.uid(), stat.gid())),
        };
        let input = Input::from(file);
        let time = self.saved_time(name, &input);
        let new = Replacement::with_mode(as_path(&target), 0o600).map_err(Fault::Write);
        let written = new.and_then(|mut new| {
            let converted = convert(args, input, Some((name, stat)), time, &mut new)?;
            let finish = || {
                new.flush()?;
                attributes.apply(new.file())?;
                if !args.synchronous {
                    return new.commit();
                }
                new.file().sync_all()?;
                new.commit()?;
                File::open(as_path(&target).with_file_name("."))?.sync_all()
            };
            finish().map(|()| converted).map_err(Fault::Write)
        });
        match written {
            Err(Fault::Read(error)) => self.fail(name, &error),
            Err(Fault::Write(error)) => self.fail(&target, &error),
            Ok(converted) => {
                self.note_garbage(&converted, name);
                if !args.keep
                    && let Err(error) = fs::remove_file(as_path(name))
                {
                    self.fail(name, &error);
                } else if args.verbose {
                    let outcome = if args.keep { "created" } else { "replaced with" };
                    self.tell(
                        &format!(
                            "{{}}:\t{} -- {outcome} {}",
                            converted.sizes.saving(),
                            target.as_bstr()
                        ),
                        name,
                    );
                }
            }
        }
    }
}

/// Compresses or decompresses `input`, which is the file `origin` unless it is standard input.
fn convert(
    args: &Args,
    input: Input,
    origin: Option<(&[u8], &Metadata)>,
    time: u32,
    out: &mut dyn Write,
) -> Result<Converted, Fault> {
    if args.decompress {
        let passes = args.force && (args.stdout || args.test || origin.is_none()) && !args.list;
        return convert::decompress(input, passes, out);
    }
    let origin = origin.filter(|_| args.names != Some(false));
    convert::compress(
        args,
        input,
        origin.and_then(|(name, _)| name.rsplit_str("/").next()),
        time,
        out,
    )
}
