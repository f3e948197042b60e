//! Writing files to an archive.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;

use agentbox_tool::listing::Accounts;
use agentbox_tool::{Call, Error, Exit};

use super::args::Args;
use super::header::{BLOCK, Header, Kind};
use super::names::{Name, without_trailing_slashes};
use super::report::{Report, cannot, escaped};
use crate::{BUFFER, Counted, Fault, as_path, copy, sorted_names};

/// An archive's length is a multiple of this.
const RECORD: u64 = 20 * BLOCK as u64;

type Identity = (u64, u64);

/// The archive that is written to.
#[derive(Default)]
pub struct Existing {
    pub identity: Option<Identity>,
    /// How much of it is kept.
    pub length: u64,
    /// The times of the members that only a newer file may follow.
    pub times: HashMap<Vec<u8>, i64>,
}

struct Writer<'a, 'w> {
    call: &'a mut Call,
    args: &'a Args,
    out: Counted<BufWriter<&'w mut dyn Write>>,
    report: Report<'a>,
    existing: &'a Existing,
    accounts: [Accounts; 2],
    /// The names under which files were first stored.
    stored: HashMap<Identity, Vec<u8>>,
    ancestors: Vec<Identity>,
    has_changed: bool,
}

/// Trouble with a file is reported, and only that with the archive is returned.
pub fn write(
    call: &mut Call,
    args: &Args,
    existing: &Existing,
    out: &mut dyn Write,
) -> io::Result<Exit> {
    let mut writer = Writer {
        call,
        args,
        out: Counted { inner: BufWriter::with_capacity(BUFFER, out), count: existing.length },
        report: Report::new(args, args.archive.is_none()),
        existing,
        accounts: [Accounts::users(), Accounts::groups()],
        stored: HashMap::new(),
        ancestors: Vec::new(),
        has_changed: false,
    };
    args.names
        .iter()
        .try_for_each(|name| writer.add(name, without_trailing_slashes(&name.text)))?;
    let end = (writer.out.count + 2 * BLOCK as u64).next_multiple_of(RECORD);
    writer.pad_to(end)?;
    writer.out.inner.into_inner()?;
    Ok(Exit::new(writer.has_changed.into()))
}

impl Writer<'_, '_> {
    fn pad_to(&mut self, end: u64) -> io::Result<()> {
        while self.out.count < end {
            self.out.write_all(&[0; BLOCK][..(end - self.out.count).min(BLOCK as u64) as usize])?;
        }
        Ok(())
    }

    fn unreadable(&mut self, action: &str, name: &[u8], error: &io::Error) -> io::Result<()> {
        if self.args.ignore_failed_read {
            self.call.warn(cannot(action, name, error).to_string().replacen(
                ": Cannot",
                ": Warning: Cannot",
                1,
            ));
        } else {
            self.call.report(cannot(action, name, error));
        }
        Ok(())
    }

    fn leave_out(&mut self, name: &[u8], why: &str) -> io::Result<()> {
        self.call.warn(format!("{}: {why}", escaped(name)));
        Ok(())
    }

    /// Adds `name`, which is `operand` or lies below it. The limit on a path's length bounds the depth.
    fn add(&mut self, operand: &Name, name: &[u8]) -> io::Result<()> {
        if self.args.excludes(name) {
            return Ok(());
        }
        let path = if name.is_empty() { "".into() } else { operand.directory.join(as_path(name)) };
        let stat =
            match if self.args.dereference { path.metadata() } else { path.symlink_metadata() } {
                Ok(stat) => stat,
                Err(error) => return self.unreadable("stat", name, &error),
            };
        let identity = (stat.dev(), stat.ino());
        if self.existing.identity == Some(identity) {
            return self.leave_out(name, "file is the archive; not dumped");
        }
        let mut header = self.header(name, &stat).map_err(io::Error::other)?;
        let is_current =
            self.existing.times.get(&header.name).is_some_and(|&time| stat.mtime() <= time);
        if stat.is_dir() {
            return self.directory(operand, name, Some(&header).filter(|_| !is_current), identity);
        } else if is_current {
            return Ok(());
        }
        let mut content = None;
        match (self.stored.get(&identity), stat.mode() & libc::S_IFMT) {
            (Some(first), _) => (header.kind, header.link) = (Kind::HARD_LINK, first.clone()),
            (_, libc::S_IFREG) => match File::open(&path) {
                Ok(file) => (header.size, content) = (stat.len(), Some(file)),
                Err(error) => return self.unreadable("open", name, &error),
            },
            (_, libc::S_IFLNK) => match path.read_link() {
                Ok(target) => {
                    let target = self.args.transformed(&target.into_os_string().into_vec(), true);
                    (header.kind, header.link) = (Kind::SYMLINK, target.map_err(io::Error::other)?);
                }
                Err(error) => return self.unreadable("readlink", name, &error),
            },
            (_, libc::S_IFIFO) => header.kind = Kind::FIFO,
            (_, libc::S_IFCHR) => header.kind = Kind::CHARACTER_DEVICE,
            (_, libc::S_IFBLK) => header.kind = Kind::BLOCK_DEVICE,
            _ => return self.leave_out(name, "socket ignored"),
        }
        self.report.member(self.call, name, &header)?;
        header.write(&mut self.out)?;
        if stat.nlink() > 1 || self.args.names.len() > 1 || self.args.dereference {
            self.stored.entry(identity).or_insert(header.name);
        }
        content.map_or(Ok(()), |file| self.content(name, &file, &stat))
    }

    fn header(&mut self, name: &[u8], stat: &Metadata) -> Result<Header, Error> {
        let args = self.args;
        let mut header = Header {
            name: args.transformed(self.report.relative(self.call, name, "member names"), false)?,
            kind: if stat.is_dir() { Kind::DIRECTORY } else { Kind::FILE },
            mode: stat.mode() & 0o7777,
            ids: [stat.uid(), stat.gid()],
            modified: (args.time.unwrap_or(stat.mtime()), 0),
            device: (libc::major(stat.rdev()), libc::minor(stat.rdev())),
            ..Header::default()
        };
        if header.name.is_empty() {
            header.name.push(b'.');
        }
        if stat.is_dir() && !header.name.ends_with(b"/") {
            header.name.push(b'/');
        }
        for (which, given) in args.owners.iter().enumerate() {
            header.ids[which] = given.as_ref().and_then(|(_, id)| *id).unwrap_or(header.ids[which]);
            let known = || self.accounts[which].name(header.ids[which]).unwrap_or_default().into();
            if !args.numeric_owner {
                header.owners[which] = given.as_ref().map_or_else(known, |(name, _)| name.clone());
            }
        }
        Ok(header)
    }

    fn directory(
        &mut self,
        operand: &Name,
        name: &[u8],
        header: Option<&Header>,
        identity: Identity,
    ) -> io::Result<()> {
        if self.ancestors.contains(&identity) {
            return self.unreadable("stat", name, &io::Error::from_raw_os_error(libc::ELOOP));
        }
        let prefix = [name.strip_suffix(b"/").unwrap_or(name), b"/"].concat();
        if let Some(header) = header {
            self.report.member(self.call, &prefix, header)?;
            header.write(&mut self.out)?;
        }
        let is_elsewhere = self.args.one_file_system
            && self.ancestors.first().is_some_and(|top| top.0 != identity.0);
        if operand.matching.no_recursion || is_elsewhere {
            return Ok(());
        }
        let entries = match sorted_names(&operand.directory.join(as_path(name))) {
            Ok(entries) => entries,
            Err(error) => return self.unreadable("open", name, &error),
        };
        self.ancestors.push(identity);
        entries
            .iter()
            .try_for_each(|entry| self.add(operand, &[&prefix, entry.as_bytes()].concat()))?;
        self.ancestors.pop();
        Ok(())
    }

    /// Writes as many bytes as the header promised, whatever has become of the file.
    fn content(&mut self, name: &[u8], file: &File, stat: &Metadata) -> io::Result<()> {
        let end = (self.out.count + stat.len()).next_multiple_of(BLOCK as u64);
        let mut reader =
            BufReader::with_capacity(BUFFER.min(stat.len() as usize), file.take(stat.len()));
        let version = |stat: &Metadata| (stat.len(), stat.mtime(), stat.mtime_nsec());
        match copy(&mut reader, &mut self.out) {
            Err(Fault::Write(error)) => return Err(error),
            Err(Fault::Read(error)) => self.unreadable("read", name, &error)?,
            Ok(count)
                if count < stat.len()
                    || file.metadata().is_ok_and(|now| version(&now) != version(stat)) =>
            {
                self.has_changed = true;
                self.call.warn(format!("{}: file changed as we read it", escaped(name)));
            }
            Ok(_) => {}
        }
        self.pad_to(end)
    }
}
