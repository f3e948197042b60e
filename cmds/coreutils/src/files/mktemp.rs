//! `mktemp`: make a temporary file or directory.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use crate::args::{self, set};
use crate::random::Random;

pub const MKTEMP: Tool = super::writer("mktemp", run)
    .synopsis("Make a temporary file or directory")
    .usage("mktemp [-d] [TEMPLATE]")
    .effects(|_, words| Some(Effects::READS.writes_if(!options::scan(OPTIONS, words)?.has("-u"))));

#[derive(Default)]
struct Args {
    directory: bool,
    dry_run: bool,
    quiet: bool,
    suffix: Option<OsString>,
    /// An empty one stands for the usual place.
    place: Option<OsString>,
    is_bare_name: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-d --directory", "make a directory", |args| args.directory = true),
    Opt::flag("-u --dry-run", "only print a name", |args| args.dry_run = true),
    Opt::flag("-q --quiet", "do not say why nothing was made", |args| args.quiet = true),
    Opt::value("--suffix", "TEXT", "end the name with TEXT", |args, text| {
        set(&mut args.suffix, text)
    }),
    Opt::value("-p", "DIR", "make it in DIR", |args, dir| set(&mut args.place, dir)),
    Opt::optional("--tmpdir", "DIR", "the same; the default is $TMPDIR or /tmp", |args, dir| {
        set(&mut args.place, dir.unwrap_or_default())
    }),
    Opt::flag("-t", "make it in $TMPDIR, or else in DIR or /tmp", |args| args.is_bare_name = true),
];

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const MOST_TRIES: usize = LETTERS.len().pow(3);

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse(call, OPTIONS)?;
    let (pattern, random_part) = args.pattern(&operands)?;
    let (mut name, mut random, mut tries) = (pattern.as_bytes().to_vec(), Random::new()?, 0);
    let path = loop {
        for letter in &mut name[random_part.clone()] {
            *letter = LETTERS[random.up_to(LETTERS.len() as u64 - 1)? as usize];
        }
        tries += 1;
        let path = Path::new(OsStr::from_bytes(&name));
        match args.make(path) {
            Ok(()) => break path,
            Err(error) if error.kind() == ErrorKind::AlreadyExists && tries < MOST_TRIES => {}
            Err(_) if args.quiet => return Ok(Exit::FAILURE),
            Err(error) => {
                let kind = if args.directory { "directory" } else { "file" };
                return Err(Error::io(
                    format!("failed to create {kind} via template {}", quote(pattern)),
                    &error,
                ));
            }
        }
    };
    let printed = call.out.write_all(&[&*name, b"\n"].concat()).and_then(|()| call.out.flush());
    // Nobody could find it to remove it.
    if printed.is_err() && !args.dry_run {
        let _ = if args.directory { fs::remove_dir(path) } else { fs::remove_file(path) };
    }
    Ok(printed.map(|()| Exit::SUCCESS)?)
}

impl Args {
    /// The whole path, and where its run of `X` is.
    fn pattern(&self, operands: &[OsString]) -> Result<(OsString, std::ops::Range<usize>)> {
        let mut template = match operands {
            [] => "tmp.XXXXXXXXXX".into(),
            [template] => template.clone(),
            _ => return Err(Error::usage("too many templates")),
        };
        let end = memchr::memrchr(b'X', template.as_bytes()).map_or(template.len(), |at| at + 1);
        if self.suffix.is_some() && !template.as_bytes().ends_with(b"X") {
            return Err(Error::new(format!(
                "with --suffix, template {} must end in X",
                quote(template)
            )));
        }
        template.extend(self.suffix.as_deref());
        let (stem, suffix) = template.as_bytes().split_at(end);
        let (count, shown) =
            (stem.iter().rev().take_while(|&&byte| byte == b'X').count(), quote(&template));
        let has_place = self.is_bare_name || self.place.is_some() || operands.is_empty();
        if suffix.contains(&b'/') {
            return Err(Error::new(format!(
                "invalid suffix {}, contains directory separator",
                quote(OsStr::from_bytes(suffix))
            )));
        } else if count < 3 {
            return Err(Error::new(format!("too few X's in template {shown}")));
        } else if self.is_bare_name && stem.contains(&b'/') {
            return Err(Error::new(format!(
                "invalid template, {shown}, contains directory separator"
            )));
        } else if has_place && stem.starts_with(b"/") {
            return Err(Error::new(format!(
                "invalid template, {shown}; with --tmpdir, it may not be absolute"
            )));
        }
        let mut places = [self.place.clone(), std::env::var_os("TMPDIR")];
        if self.is_bare_name {
            places.reverse();
        }
        let place =
            places.into_iter().flatten().find(|dir| !dir.is_empty()).unwrap_or("/tmp".into());
        let path =
            if has_place { Path::new(&place).join(&template).into() } else { template.clone() };
        let end = path.len() - suffix.len();
        Ok((path, end - count..end))
    }

    fn make(&self, path: &Path) -> io::Result<()> {
        match (self.dry_run, self.directory) {
            (true, _) => match path.symlink_metadata() {
                Ok(_) => Err(ErrorKind::AlreadyExists.into()),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                Err(error) => Err(error),
            },
            (_, true) => DirBuilder::new().mode(0o700).create(path),
            _ => File::options().write(true).create_new(true).mode(0o600).open(path).map(drop),
        }
    }
}
