//! Listing and extracting the members of an archive.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::listing::Accounts;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;

use super::args::{Args, Clash, Operation};
use super::header::{BLOCK, Header, Kind};
use super::names::{Matcher, split_unsafe_prefix, strip_components};
use super::reader::{Item, Reader};
use super::report::{Report, cannot, escaped};
use crate::codec::Codec;
use crate::destination::{Attributes, Destination, Place, umask};
use crate::{Fault, as_path, copy};

struct Extractor<'a> {
    call: &'a mut Call,
    args: &'a Args,
    report: Report<'a>,
    destinations: HashMap<&'a Path, Destination>,
    accounts: [Accounts; 2],
    /// The bits of a mode that are restored.
    mode_mask: u32,
    restores_owners: bool,
    /// Whether the archive has checksums that can be, and have not yet been, verified in advance.
    is_unverified: bool,
}

/// An error is one that ends the reading.
pub fn read(call: &mut Call, args: &Args, operation: Operation) -> Result<()> {
    let (mut reader, codec) = super::open(args)?;
    let is_root = rustix::process::geteuid().is_root();
    let mut extractor = Extractor {
        call,
        args,
        report: Report::new(args, args.to_stdout),
        destinations: HashMap::new(),
        accounts: [Accounts::users(), Accounts::groups()],
        mode_mask: if args.same_permissions.unwrap_or(is_root) { 0o7777 } else { 0o777 & !umask() },
        restores_owners: args.same_owner.unwrap_or(is_root),
        is_unverified: codec != Codec::None
            && args.archive.as_ref().is_some_and(|name| Path::new(name).is_file()),
    };
    let result = extractor.members(&mut reader, operation);
    for (path, error) in extractor.destinations.into_values().flat_map(Destination::finish) {
        extractor.call.report(cannot("change mode", path.as_os_str().as_bytes(), &error));
    }
    result?;
    if codec != Codec::None {
        reader.drain()?;
    }
    Ok(())
}

impl<'a> Extractor<'a> {
    fn members(&mut self, reader: &mut Reader<impl Read>, operation: Operation) -> Result<()> {
        let args = self.args;
        let matchers: Vec<_> =
            args.names.iter().map(|name| Matcher::selecting(&name.text, name.matching)).collect();
        let mut found = vec![false; matchers.len()];
        loop {
            let header = match reader.next()? {
                Item::Member(header) => header,
                Item::End if args.ignore_zeros && !reader.is_exhausted()? => continue,
                Item::End => break,
                Item::Damage => {
                    if reader.offset == BLOCK as u64 {
                        self.call.report(Error::new("This does not look like a tar archive"));
                    }
                    if !reader.is_exhausted()? {
                        self.call.report(Error::new("Skipping to next header"));
                    }
                    continue;
                }
            };
            let mut directory = matchers.is_empty().then_some(&args.directory);
            for index in (0..matchers.len()).filter(|&index| matchers[index].matches(&header.name))
            {
                found[index] = true;
                directory = directory.or(Some(&args.names[index].directory));
            }
            match directory.filter(|_| !args.excludes(&header.name)) {
                Some(directory) if operation == Operation::Extract => {
                    self.extract(reader, &header, directory)?
                }
                Some(_) => {
                    self.report.relative(self.call, &header.name, "member names");
                    self.report.member(self.call, &header.name, &header)?;
                }
                None => {}
            }
        }
        let mut has_advised = false;
        for (name, _) in args.names.iter().zip(found).filter(|(_, found)| !found) {
            let looks_wild =
                name.matching.wildcards.is_none() && name.text.find_byteset("*?[").is_some();
            if looks_wild && !std::mem::replace(&mut has_advised, true) {
                self.call.warn("Pattern matching characters used in file names");
                self.call.warn("Use --wildcards to enable pattern matching, or --no-wildcards to suppress this warning");
            }
            self.call.report(Error::new(format!("{}: Not found in archive", escaped(&name.text))));
        }
        Ok(())
    }

    /// The name to extract to, or `None` if all of it is stripped.
    fn target(&mut self, name: &[u8], what: &str) -> Result<Option<Vec<u8>>> {
        let name = self.report.relative(self.call, name, what);
        strip_components(name, self.args.strip)
            .map(|name| self.args.transformed(name, false))
            .transpose()
    }

    fn extract(
        &mut self,
        reader: &mut Reader<impl Read>,
        header: &Header,
        directory: &'a Path,
    ) -> Result<()> {
        let Some(name) = self.target(&header.name, "member names")? else { return Ok(()) };
        let refusal = match header.kind {
            _ if split_unsafe_prefix(&header.name).0.contains(&b'.') => {
                Some("Member name contains '..'")
            }
            Kind::FILE | Kind::DIRECTORY | Kind::SYMLINK | Kind::HARD_LINK | Kind::FIFO => None,
            Kind::SPARSE => Some("Cannot extract: sparse files are not supported"),
            _ if header.is_device() => Some("Cannot mknod: Operation not permitted"),
            _ => Some("Cannot extract: unknown file type"),
        };
        if let Some(refusal) = refusal {
            self.call.report(Error::new(format!("{}: {refusal}", escaped(&header.name))));
            return Ok(());
        }
        self.report.member(self.call, &header.name, header)?;
        if self.args.to_stdout {
            return copy(reader, &mut self.call.out)
                .map(drop)
                .map_err(|(Fault::Read(error) | Fault::Write(error))| error.into());
        }
        if !self.destinations.contains_key(directory) {
            let given = directory.strip_prefix(".").unwrap_or(directory).as_os_str().as_bytes();
            directory.join(".").metadata().map_err(|error| cannot("open", given, &error))?;
        }
        let action = if header.kind == Kind::DIRECTORY { "mkdir" } else { "open" };
        match self.destination(directory).place(as_path(&name)) {
            Err(error) => self.call.report(cannot(action, &name, &error)),
            Ok(place) if self.may_replace(&place, &name, header)? => {
                self.create(reader, header, directory, place, &name)?
            }
            Ok(_) => {}
        }
        Ok(())
    }

    fn destination(&mut self, directory: &'a Path) -> &mut Destination {
        self.destinations.entry(directory).or_insert_with(|| Destination::new(directory.to_owned()))
    }

    fn may_replace(&mut self, place: &Place, name: &[u8], header: &Header) -> Result<bool> {
        let has_nothing_to_check = self.args.clash == Clash::Replace && !self.is_unverified;
        let Some(stat) = (!has_nothing_to_check).then(|| place.existing()).flatten() else {
            return Ok(true);
        };
        match self.args.clash {
            clash if stat.is_dir() && header.kind == Kind::DIRECTORY => {
                return Ok(clash == Clash::Replace);
            }
            Clash::Fail => {
                self.call.report(cannot("open", name, &io::Error::from_raw_os_error(libc::EEXIST)))
            }
            Clash::Skip => {}
            Clash::SkipIfNewer if stat.mtime() >= header.modified.0 => {
                self.call.warn(format!("Current {} is newer or same age", quote(as_path(name))));
            }
            _ => {
                // A checksum comes last, too late for the good files that bad data has replaced.
                if std::mem::take(&mut self.is_unverified) {
                    super::open(self.args)?.0.drain()?;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn create(
        &mut self,
        reader: &mut Reader<impl Read>,
        header: &Header,
        directory: &'a Path,
        place: Place,
        name: &[u8],
    ) -> Result<()> {
        let attributes = self.attributes(header);
        let (action, made) = match header.kind {
            Kind::DIRECTORY => {
                ("mkdir".into(), self.destination(directory).directory(place, attributes))
            }
            Kind::FIFO => ("mkfifo".into(), self.destination(directory).fifo(&place, attributes)),
            Kind::SYMLINK => {
                let target = self.args.transformed(&header.link, true)?;
                let made =
                    self.destination(directory).symlink(&place, as_path(&target), attributes);
                (format!("create symlink to {}", quote(as_path(&target))), made)
            }
            Kind::HARD_LINK => {
                let original = self.target(&header.link, "hard link targets")?.unwrap_or_default();
                let made = self.destination(directory).hard_link(&place, as_path(&original));
                (format!("hard link to {}", quote(as_path(&original))), made)
            }
            _ => match self.destination(directory).file(&place, reader, attributes) {
                Ok(()) => return Ok(()),
                Err(Fault::Read(error)) => return Err(error.into()),
                Err(Fault::Write(error)) => ("open".into(), Err(error)),
            },
        };
        if let Err(error) = made {
            self.call.report(cannot(&action, name, &error));
        }
        Ok(())
    }

    fn attributes(&self, header: &Header) -> Attributes {
        let id = |which: usize| {
            let named =
                (!self.args.numeric_owner).then(|| self.accounts[which].id(&header.owners[which]));
            named.flatten().unwrap_or(header.ids[which])
        };
        Attributes {
            mode: header.mode & self.mode_mask,
            modified: (!self.args.touch).then_some(header.modified),
            owner: self.restores_owners.then(|| (id(0), id(1))),
        }
    }
}
