//! From operands to source files, and the run of one verb over them.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use agentbox_tool::{Call, Error, Exit, Result};
use ignore::WalkBuilder;

use crate::language::Lang;
use crate::parallel;
use crate::source::{Candidate, Skip, Source};

const MOST_NAMED_SKIPS: usize = 3;

/// The files that may be source, in the operands' order, and in byte order below a directory.
/// With `lang`, a file that is an operand is read as that language, and walks keep only its files.
pub fn candidates(call: &mut Call, operands: &[OsString], lang: Option<Lang>) -> Vec<Candidate> {
    let mut found = Vec::new();
    let here = operands.is_empty().then_some(Path::new("."));
    for root in operands.iter().map(Path::new).chain(here) {
        match fs::metadata(root) {
            Ok(metadata) if metadata.is_dir() => {
                found.extend(below(call, root).into_iter().map(|path| {
                    let path = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(&path);
                    Candidate { path: path.into(), lang, is_operand: false }
                }));
            }
            Ok(_) => found.push(Candidate { path: root.into(), lang, is_operand: true }),
            Err(error) => call.report(Error::io(root, &error)),
        }
    }
    if operands.len() > 1 {
        let mut seen = HashSet::new();
        found.retain(|file| seen.insert(fs::canonicalize(&file.path).unwrap_or(file.path.clone())));
    }
    found
}

fn below(call: &mut Call, root: &Path) -> Vec<PathBuf> {
    // An unpacked archive has its .gitignore honoured too. In a repository, those above it are not.
    let in_repository = fs::canonicalize(root)
        .is_ok_and(|root| root.ancestors().any(|above| above.join(".git").exists()));
    let mut paths = Vec::new();
    for entry in WalkBuilder::new(root).require_git(in_repository).build() {
        match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                let path = entry.into_path();
                if path.extension().is_none() || Lang::from_path(&path).is_some() {
                    paths.push(path);
                }
            }
            Err(ignore::Error::WithPath { path, err }) if err.depth().is_some() || err.is_io() => {
                // A directory whose path is too long cannot even be told from a file.
                if let Some(cause) = err.io_error().filter(|_| !path.is_file()) {
                    let again = path.read_dir().err();
                    call.report(Error::io(&path, &again.unwrap_or(cause.kind().into())));
                }
            }
            // A line of an ignore file that cannot be read is passed over, as git does.
            Ok(_) | Err(_) => {}
        }
    }
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

/// The files that were skipped for one reason.
#[derive(Default)]
struct Skipped {
    count: usize,
    names: String,
}

/// Reads each file and runs `work` on it, on every core. `take` gets the results in order.
pub fn each_source<R: Send>(
    call: &mut Call,
    files: &[Candidate],
    work: impl Fn(Source) -> Result<R, Skip> + Sync,
    mut take: impl FnMut(&mut Call, R) -> Result<()>,
) -> Result<()> {
    let mut skipped = BTreeMap::<&str, Skipped>::new();
    let read = |file: &Candidate| file.read().and_then(&work);
    parallel::map(files, read, |file, result| {
        match result {
            Ok(result) => take(call, result)?,
            Err(Skip::NotWanted) => {}
            Err(Skip::Failed(error)) => call.report(Error::io(&file.path, &error)),
            Err(Skip::NotCode(reason)) => skipped.entry(reason).or_default().count += 1,
            Err(Skip::Because(reason)) => {
                let Skipped { count, names } = skipped.entry(reason).or_default();
                *count += 1;
                match *count {
                    1 => *names = format!(": {}", file.path.display()),
                    ..=MOST_NAMED_SKIPS => *names += &format!(", {}", file.path.display()),
                    _ if names.ends_with(", ...") => {}
                    _ => *names += ", ...",
                }
            }
        }
        Ok(())
    })?;
    for (reason, Skipped { count, names }) in skipped {
        let files = if count == 1 { "file" } else { "files" };
        call.warn(format!("skipped {count} {files} ({reason}){names}"));
    }
    Ok(())
}

/// Prints what `render` makes of each source file below `operands`.
pub fn print_each(
    call: &mut Call,
    operands: &[OsString],
    lang: Option<Lang>,
    render: impl Fn(Source) -> Result<Vec<u8>, Skip> + Sync,
) -> Result<Exit> {
    let (files, mut matched) = (candidates(call, operands, lang), false);
    each_source(call, &files, render, |call, printed| {
        matched |= !printed.is_empty();
        Ok(call.out.write_all(&printed)?)
    })?;
    Ok(exit(call, matched))
}

/// The status of a search: an error that was reported comes first, then whether anything matched.
pub fn exit(call: &Call, matched: bool) -> Exit {
    call.status().max(if matched { Exit::SUCCESS } else { Exit::FAILURE })
}
