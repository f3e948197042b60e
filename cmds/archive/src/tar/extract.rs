//! Making the file that a member describes, or handing its content on.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_common::accounts::Accounts;
use agentbox_common::batch::Batch;
use agentbox_common::mode::umask;
use agentbox_sys::environment;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};

use super::args::{Args, Clash};
use super::header::{Header, Kind, show_time};
use super::names::{split_unsafe_prefix, without_trailing_slashes};
use super::reader::Reader;
use super::report::{Report, cannot, escaped};
use super::{acl, filter, sparse};
use crate::destination::{Attributes, Destination, Place};
use crate::{Fault, as_path, copy};

pub struct Extractor<'a> {
    pub args: &'a Args,
    accounts: &'a [Accounts; 2],
    destinations: HashMap<&'a Path, Destination>,
    /// The bits of a mode that are restored.
    mode_mask: u32,
    restores_owners: bool,
    /// Whether the archive has checksums that can be, and have not yet been, verified in advance.
    is_unverified: bool,
    /// In the sandbox, while the members are new: those that are not made yet, and where they go.
    pub batch: Option<(Batch<Header>, &'a Path)>,
}

impl<'a> Extractor<'a> {
    pub fn new(args: &'a Args, accounts: &'a [Accounts; 2], is_compressed: bool) -> Self {
        let is_root = rustix::process::geteuid().is_root();
        Self {
            args,
            accounts,
            destinations: HashMap::new(),
            batch: None,
            mode_mask: if args.same_permissions.unwrap_or(is_root) {
                0o7777
            } else {
                0o777 & !umask()
            },
            restores_owners: args.same_owner.unwrap_or(is_root),
            is_unverified: is_compressed
                && args.archive.as_ref().is_some_and(|name| Path::new(name).is_file()),
        }
    }

    pub fn finish(self, call: &mut Call) {
        for (path, error) in self.destinations.into_values().flat_map(Destination::finish) {
            call.report(cannot("change mode", path.as_os_str().as_bytes(), &error));
        }
    }

    /// Reports a member that cannot be extracted under any name.
    pub fn accepts(&self, call: &mut Call, header: &Header) -> bool {
        let refusal = match header.kind {
            _ if !self.args.absolute_names
                && split_unsafe_prefix(&header.name).0.contains(&b'.') =>
            {
                "Member name contains '..'"
            }
            Kind::FILE | Kind::DIRECTORY | Kind::SYMLINK | Kind::HARD_LINK => return true,
            Kind::FIFO | Kind::LABEL => return true,
            _ if self.args.to_stdout || self.args.to_command.is_some() => return true,
            _ if header.is_device() => "Cannot mknod: Operation not permitted",
            _ => "Cannot extract: unknown file type",
        };
        call.report(Error::new(format!("{}: {refusal}", escaped(&header.name))));
        false
    }

    pub fn extract(
        &mut self,
        call: &mut Call,
        report: &mut Report,
        reader: &mut Reader<impl Read>,
        header: &Header,
        directory: &'a Path,
    ) -> Result<()> {
        let args = self.args;
        if args.to_stdout {
            let copied = reader.copy_content(header, &mut call.out);
            return copied.map_err(|(Fault::Read(error) | Fault::Write(error))| error.into());
        } else if let Some(script) = &args.to_command {
            return self.pipe(
                call,
                reader,
                header,
                Subprocess::script(script.as_bytes()).dir(directory),
            );
        } else if header.kind == Kind::LABEL || self.add_to_batch(call, report, reader, header)? {
            return Ok(());
        }
        self.make(call, report, header, directory, |it, call, place| {
            it.create(call, reader, header, directory, place)
        })
    }

    /// Finds a member's place, clears the way, and has `create` make it. Only an archive that cannot
    /// be read is an error; any other is reported.
    pub fn make(
        &mut self,
        call: &mut Call,
        report: &mut Report,
        header: &Header,
        directory: &'a Path,
        create: impl FnOnce(&mut Self, &mut Call, Place) -> Result<(), Fault>,
    ) -> Result<()> {
        let name = without_trailing_slashes(&header.name);
        let action = match header.kind {
            Kind::DIRECTORY => "mkdir".into(),
            Kind::FIFO => "mkfifo".into(),
            Kind::SYMLINK => format!("create symlink to {}", quote(as_path(&header.link))),
            Kind::HARD_LINK => format!("hard link to {}", quote(as_path(&header.link))),
            _ => "open".into(),
        };
        let place = self.destination(directory).place(as_path(name)).map_err(Fault::Write);
        let made = place.and_then(|place| match self.make_way(call, report, &place, header)? {
            true => create(self, call, place),
            false => Ok(()),
        });
        match made {
            Ok(()) => {}
            Err(Fault::Read(error)) => return Err(error.into()),
            Err(Fault::Write(error)) => call.report(cannot(&action, name, &error)),
        }
        Ok(())
    }

    fn pipe(
        &self,
        call: &mut Call,
        reader: &mut Reader<impl Read>,
        header: &Header,
        command: Subprocess,
    ) -> Result<()> {
        if header.kind != Kind::FILE {
            return Ok(());
        }
        let [accessed, changed] = header.other_times.unwrap_or([header.modified; 2]);
        let facts: [(&str, Vec<u8>); 13] = [
            ("ARCHIVE", super::archive_name(self.args).into()),
            ("FILETYPE", "f".into()),
            ("FILENAME", header.name.clone()),
            ("REALNAME", header.name.clone()),
            ("MODE", format!("0{:o}", header.mode).into()),
            ("SIZE", header.size.to_string().into()),
            ("UID", header.ids[0].to_string().into()),
            ("GID", header.ids[1].to_string().into()),
            ("UNAME", header.owners[0].clone()),
            ("GNAME", header.owners[1].clone()),
            ("MTIME", show_time(header.modified).into()),
            ("ATIME", show_time(accessed).into()),
            ("CTIME", show_time(changed).into()),
        ];
        for (key, value) in facts {
            environment::set(format!("TAR_{key}"), OsStr::from_bytes(&value));
        }
        call.out.flush()?;
        match filter::feed(command, |pipe| reader.copy_content(header, pipe)) {
            Ok(Err(Fault::Read(error))) => return Err(error.into()),
            Err(error) if !self.args.ignore_command_error => {
                call.report(Error::io(as_path(&header.name), &error))
            }
            _ => {}
        }
        Ok(())
    }

    pub fn destination(&mut self, directory: &'a Path) -> &mut Destination {
        let new = if self.args.absolute_names { Destination::unconfined } else { Destination::new };
        self.destinations.entry(directory).or_insert_with(|| new(directory.to_owned()))
    }

    /// Deals with what is at `place`, and says whether the member is to be made.
    fn make_way(
        &mut self,
        call: &mut Call,
        report: &mut Report,
        place: &Place,
        header: &Header,
    ) -> Result<bool, Fault> {
        let (args, name) = (self.args, without_trailing_slashes(&header.name));
        let is_plain =
            args.clash == Clash::Replace && args.backup.is_none() && !args.recursive_unlink;
        let needs_look = !is_plain || self.is_unverified || header.kind == Kind::DIRECTORY;
        let Some(stat) = needs_look.then(|| place.existing()).flatten() else { return Ok(true) };
        let empties = args.recursive_unlink && stat.is_dir() && as_path(name).file_name().is_some();
        let keeps_link = args.keep_directory_links || args.dereference;
        match args.clash {
            Clash::Skip => {
                if args.warns_of("existing-file") {
                    call.warn(format!("{}: skipping existing file", escaped(name)));
                }
                return Ok(false);
            }
            clash if header.kind == Kind::DIRECTORY && stat.is_dir() && !empties => {
                return Ok(matches!(clash, Clash::Replace | Clash::Overwrite));
            }
            _ if header.kind == Kind::DIRECTORY
                && keeps_link
                && stat.is_symlink()
                && place.path().is_dir() =>
            {
                return Ok(false);
            }
            Clash::Fail => return Err(Fault::Write(io::Error::from_raw_os_error(libc::EEXIST))),
            Clash::SkipIfNewer if !stat.is_dir() && stat.mtime() >= header.modified.0 => {
                if args.warns_of("ignore-newer") {
                    call.warn(format!("Current {} is newer or same age", quote(as_path(name))));
                }
                return Ok(false);
            }
            _ => {}
        }
        // A checksum comes last, too late for the good files that bad data has replaced.
        if std::mem::take(&mut self.is_unverified) {
            let (mut again, _) =
                super::open(args).map_err(|error| Fault::Read(io::Error::other(error)))?;
            io::copy(&mut again, &mut io::sink()).map_err(Fault::Read)?;
        }
        if empties {
            fs::remove_dir_all(place.path()).map_err(Fault::Write)?;
        } else if let Some(style) = args.backup.filter(|_| !stat.is_dir()) {
            let backup = style.name(place.path(), args.suffix.clone());
            fs::rename(place.path(), &backup).map_err(Fault::Write)?;
            if args.verbosity > 0 {
                let shown = as_path(name).with_file_name(backup.file_name().unwrap_or_default());
                let line = format!("Renaming {} to {}\n", quote(as_path(name)), quote(shown));
                report.say(call, line.as_bytes()).map_err(Fault::Read)?;
            }
        }
        Ok(true)
    }

    pub fn attributes(&self, header: &Header) -> Attributes {
        Attributes {
            mode: header.mode & self.mode_mask,
            modified: (!self.args.touch).then_some(header.modified),
            accessed: None,
            owner: self.restores_owners.then_some(header.ids.into()),
        }
    }

    fn create(
        &mut self,
        call: &mut Call,
        reader: &mut Reader<impl Read>,
        header: &Header,
        directory: &'a Path,
        place: Place,
    ) -> Result<(), Fault> {
        let (args, link) = (self.args, as_path(&header.link));
        let attributes = self.attributes(header);
        let path = (args.xattrs.is_on || args.acls).then(|| place.path().to_owned());
        if header.kind == Kind::DIRECTORY && place.existing().is_none() {
            self.begin_batch(directory);
        }
        let destination = self.destination(directory);
        let is_shared = || place.existing().is_some_and(|stat| stat.is_file() && stat.nlink() > 1);
        match header.kind {
            Kind::DIRECTORY => destination.directory(place, attributes).map_err(Fault::Write),
            Kind::FIFO => destination.fifo(&place, attributes).map_err(Fault::Write),
            Kind::SYMLINK => destination.symlink(&place, link, attributes).map_err(Fault::Write),
            Kind::HARD_LINK => destination.hard_link(&place, link).map_err(Fault::Write),
            _ if args.clash == Clash::Overwrite && is_shared() => {
                place.overwrite(attributes, |out| reader.copy_content(header, out))
            }
            _ => match &header.pieces {
                Some(pieces) => destination.file(&place, attributes, |file| {
                    sparse::restore(reader, pieces, header.size, file)
                }),
                None => destination.sized_file(&place, attributes, header.size, |mut out| {
                    copy(reader, &mut out).map(drop)
                }),
            },
        }?;
        let Some(path) = path.filter(|_| header.kind != Kind::HARD_LINK) else { return Ok(()) };
        if let Err(error) = args.xattrs.restore(&path, &header.xattrs)
            && args.warns_of("xattr-write")
        {
            call.warn(cannot("set extended attributes", &header.name, &error).message());
        }
        // Without its list, the file's group would have the rights of the list's mask.
        if args.acls
            && let Err(error) = acl::restore(&path, &header.acls, self.accounts)
        {
            call.report(cannot("set ACLs", &header.name, &error));
        }
        Ok(())
    }
}
