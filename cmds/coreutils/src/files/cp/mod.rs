//! `cp`: copy files and directories.

mod args;
mod attributes;
mod batched;
mod content;
mod copier;

use std::ffi::OsStr;
use std::fs::{DirBuilder, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use agentbox_tool::effects::Effects;
use agentbox_tool::{Call, Error, Exit, Result, Tool, options};

use super::{failure, without_trailing_slashes};
use args::{Args, OPTIONS};
pub use content::{When, transfer};
use copier::Copier;
pub use copier::Twins;

pub const CP: Tool = super::destroyer("cp", run)
    .synopsis("Copy files and directories")
    .usage("cp [-ar] SOURCE... DEST")
    .effects(|_, words| {
        let keeps = options::scan(OPTIONS, words)?.last_of(&["-n", "-i"]) == Some("-n");
        Some(Effects::READS.writes_if(true).destroys_if(!keeps))
    });

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, operands) = crate::args::parse(call, OPTIONS)?;
    args.complete()?;
    let mut pairs = args.target.pairs(&operands)?;
    let mistake = || Error::usage("with --parents, the destination must be a directory");
    let dir =
        args.parents.then(|| args.target.directory(&operands).ok_or_else(mistake)).transpose()?;
    let mut copier = Copier::new(call, &args);
    for (source, copy) in &mut pairs {
        if args.strips_slashes {
            *source =
                OsStr::from_bytes(without_trailing_slashes(source.as_os_str().as_bytes())).into();
        }
        match dir {
            Some(dir) => copy_with_parents(&mut copier, source, dir)
                .unwrap_or_else(|error| copier.call.report(error)),
            None => copier.copy_operand(source, copy),
        }
    }
    Ok(call.status())
}

/// Copies a file or tree with all that it has, as `mv` must between file systems. With a `note` it
/// says what it does. False after an error.
pub fn copy_for_move(
    call: &mut Call,
    source: &Path,
    copy: &Path,
    note: Option<String>,
    twins: &mut Twins,
) -> bool {
    let verbose = note.is_some();
    let mut args =
        Args { verbose, is_move: true, move_note: note.unwrap_or_default(), ..Args::default() };
    args.archive();
    let mut copier = Copier::new(call, &args);
    copier.twins = std::mem::take(twins);
    copier.copy_operand(source, copy);
    *twins = copier.twins;
    !copier.has_failed
}

/// `--parents`: the copy has the source's whole name, under `dir`.
fn copy_with_parents(copier: &mut Copier, source: &Path, dir: &Path) -> Result<()> {
    let under = |source: &Path| {
        let name = without_trailing_slashes(source.as_os_str().as_bytes());
        dir.join(OsStr::from_bytes(&name[name.iter().take_while(|&&byte| byte == b'/').count()..]))
    };
    let (args, name) = (copier.args, without_trailing_slashes(source.as_os_str().as_bytes()));
    let mut parents: Vec<(&Path, Metadata, PathBuf, bool)> = Vec::new();
    for slash in memchr::memchr_iter(b'/', name).filter(|&slash| slash > 0) {
        let parent = Path::new(OsStr::from_bytes(&name[..slash]));
        let original =
            parent.join(".").metadata().map_err(failure("failed to get attributes of", parent))?;
        let copy = under(parent);
        let is_new = !copy.is_dir();
        if is_new {
            let mode = args.preserve.first_mode(&original) | 0o700;
            DirBuilder::new()
                .mode(mode)
                .create(&copy)
                .map_err(failure("cannot make directory", &copy))?;
            if args.verbose {
                let names = [parent, &copy].map(|path| path.as_os_str().as_bytes());
                copier.call.out.write_all(&[names[0], b" -> ", names[1], b"\n"].concat())?;
            }
        }
        parents.push((parent, original, copy, is_new));
    }
    copier.copy_operand(source, &under(source));
    parents.iter().rev().try_for_each(|(parent, original, copy, is_new)| {
        args.preserve.apply(parent, original, copy, *is_new)
    })
}
