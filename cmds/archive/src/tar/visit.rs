//! The operations that read an archive through: listing, comparing and extracting.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use agentbox_common::accounts::Accounts;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Exit, Result};

use super::args::{Args, Operation};
use super::compare::differences;
use super::create::Source;
use super::extract::Extractor;
use super::header::{Header, Kind};
use super::names::{strip_components, without_trailing_slashes};
use super::progress::Metered;
use super::reader::{Item, Reader};
use super::report::{Report, cannot, escaped};
use super::select::Selection;
use super::transform::Role;
use crate::{Fault, as_path};

/// An error is one that ends the reading.
pub fn read(
    call: &mut Call,
    args: &Args,
    report: &mut Report,
    operation: Operation,
) -> Result<Exit> {
    let (source, is_compressed) = super::open(args)?;
    let mut source = Metered::new(source, args, false);
    let (mut reader, mut selection) = (Reader::new(&mut source), Selection::new(args));
    let accounts = [Accounts::users(), Accounts::groups()];
    let (mut extractor, mut is_same) = (Extractor::new(args, &accounts, is_compressed), true);
    let mut entered = None;
    let mut visit_all = || {
        while let Some((stored, directory)) = selection.next(call, &mut reader)? {
            let mut header = renamed(call, args, report, &stored)?;
            if operation == Operation::Extract && !extractor.accepts(call, &stored) {
                continue;
            }
            if header.name.is_empty() && operation != Operation::List {
                continue;
            }
            if entered.replace(directory) != Some(directory) {
                extractor.end_batch(call, report)?;
                super::require_directory(directory)?;
            }
            let shown = if args.show_transformed { &header } else { &stored };
            report.member(call, &shown.name, shown, reader.start)?;
            for which in (0..2).filter(|_| !args.numeric_owner) {
                header.ids[which] =
                    accounts[which].id(&header.owners[which]).unwrap_or(header.ids[which]);
            }
            if operation == Operation::Extract {
                extractor.extract(call, report, &mut reader, &header, directory)?;
            } else if operation == Operation::Compare {
                let [path, original] =
                    [&header.name, &header.link].map(|it| directory.join(as_path(it)));
                is_same &= compare(call, args, report, &mut reader, &header, [&path, &original])?;
            }
        }
        Ok(report.end(call, reader.offset)?)
    };
    let result: Result<()> = visit_all();
    let settled = extractor.end_batch(call, report);
    extractor.finish(call);
    settled.and(result)?;
    if is_compressed || args.totals {
        reader.drain()?;
    }
    drop(reader);
    if args.totals {
        write_stderr(source.totals().as_bytes());
    }
    Ok(Exit::new((!is_same).into()))
}

/// A member with the names that it has on disk. Its own is empty if all of that is stripped.
fn renamed(call: &mut Call, args: &Args, report: &mut Report, stored: &Header) -> Result<Header> {
    let mut rename = |name: &[u8], role: Role, what: &str| -> Result<Vec<u8>> {
        let is_directory = name.ends_with(b"/");
        let name = args.transforms.apply(without_trailing_slashes(name), role)?;
        if name.is_empty() {
            report.warn_once(call, "Substituting `.' for empty member name".into());
        }
        let name = report.relative(call, if name.is_empty() { b"." } else { &name }, what);
        let Some(name) = strip_components(name, args.strip).filter(|name| !name.is_empty()) else {
            return Ok(Vec::new());
        };
        let top = args.top_level.as_deref().filter(|top| {
            !as_path(name.strip_prefix(b"./").unwrap_or(name)).starts_with(as_path(top))
        });
        let name = top.map_or(name.to_vec(), |top| [top, name].join(&b'/'));
        Ok([&name[..], if is_directory && !name.ends_with(b"/") { b"/" } else { b"" }].concat())
    };
    let name = rename(&stored.name, Role::Member, "member names")?;
    let link = match stored.kind {
        Kind::HARD_LINK => rename(&stored.link, Role::HardLinkTarget, "hard link targets")?,
        Kind::SYMLINK => args.transforms.apply(&stored.link, Role::SymlinkTarget)?,
        _ => Vec::new(),
    };
    Ok(Header { name, link, ..stored.clone() })
}

/// Says how a member differs from the file at `path`, and returns whether they are the same.
fn compare(
    call: &mut Call,
    args: &Args,
    report: &mut Report,
    reader: &mut Reader<impl Read>,
    header: &Header,
    [path, original]: [&Path; 2],
) -> Result<bool> {
    let name = without_trailing_slashes(&header.name);
    let stat = match if args.dereference { path.metadata() } else { path.symlink_metadata() } {
        _ if header.kind == Kind::LABEL => return Ok(true),
        Ok(stat) => Ok(stat),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            call.warn(format!("{}: Warning: Cannot stat: {}", escaped(name), cause(&error)));
            return Ok(false);
        }
        Err(error) => Err(Fault::Write(error)),
    };
    match stat.and_then(|stat| differences(reader, header, (path, &stat), original)) {
        Ok(found) => {
            for what in &found {
                report.say(call, format!("{}: {what}\n", escaped(name)).as_bytes())?;
            }
            Ok(found.is_empty())
        }
        Err(Fault::Read(error)) => Err(error.into()),
        Err(Fault::Write(error)) => {
            call.report(cannot(
                if header.kind == Kind::SYMLINK { "readlink" } else { "open" },
                name,
                &error,
            ));
            Ok(false)
        }
    }
}

/// Whether the members from `offset` on are the same as the files that they were made from.
pub fn verify(
    call: &mut Call,
    args: &Args,
    report: &mut Report,
    offset: u64,
    sources: &[Source],
) -> Result<bool> {
    let (mut source, _) = super::open(args)?;
    io::copy(&mut source.by_ref().take(offset), &mut io::sink())?;
    let (mut reader, mut sources, mut is_same) = (Reader::new(source), sources.iter(), true);
    while let Item::Member(header) = reader.next()? {
        let Some(source) = (header.kind != Kind::LABEL).then(|| sources.next()).flatten() else {
            continue;
        };
        if args.verbosity > 0 {
            report.say(call, b"Verify ")?;
            report.member(call, &source.name, &header, offset + reader.start)?;
        }
        is_same &= compare(call, args, report, &mut reader, &header, [&source.path; 2])?;
    }
    Ok(is_same && sources.len() == 0)
}
