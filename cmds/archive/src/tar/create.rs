//! Writing files to an archive.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, File, FileTimes, Metadata};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentbox_common::accounts::Accounts;
use agentbox_common::directory::sorted_names;
use agentbox_common::mode::umask;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error};

use super::args::Args;
use super::encode::{Encoder, Format};
use super::exclude::{self, Ignored, Omit};
use super::header::{BLOCK, Header, Kind, Time};
use super::names::{Name, without_trailing_slashes};
use super::report::{Report, cannot, escaped};
use super::transform::Role;
use super::{acl, edit, sparse};
use crate::{BUFFER, Counted, Fault, as_path, copy};

type Identity = (u64, u64);

/// The archive that is written to.
#[derive(Default)]
pub struct Existing {
    pub identity: Option<Identity>,
    /// How much of it is kept.
    pub length: u64,
    pub format: Option<Format>,
    /// The times of the members that only a newer file may follow.
    pub times: HashMap<Vec<u8>, Time>,
}

/// The file that a member was made from.
pub struct Source {
    pub name: Vec<u8>,
    pub path: PathBuf,
    /// Whether the archive holds all that the file does.
    is_whole: bool,
}

#[derive(Default)]
pub struct Written {
    /// One for each member, if they are to be verified or removed.
    pub sources: Vec<Source>,
    pub has_changed: bool,
}

struct Writer<'a, 'r, 'w> {
    call: &'a mut Call,
    args: &'a Args,
    out: Counted<BufWriter<&'w mut dyn Write>>,
    encoder: Encoder<'a>,
    report: &'a mut Report<'r>,
    existing: &'a Existing,
    accounts: [Accounts; 2],
    /// The names under which files were first stored, and how many of their links are yet to come.
    stored: HashMap<Identity, (Vec<u8>, u64)>,
    ancestors: Vec<(Identity, Ignored)>,
    written: Written,
}

/// Trouble with a file is reported, and only that with the archive is returned.
pub fn write(
    call: &mut Call,
    args: &Args,
    report: &mut Report,
    existing: &Existing,
    out: &mut dyn Write,
) -> io::Result<Written> {
    let format = args.format.or(existing.format).unwrap_or_default();
    let mut writer = Writer {
        call,
        args,
        out: Counted { inner: BufWriter::with_capacity(BUFFER, out), count: existing.length },
        encoder: Encoder { format, pax: &args.pax },
        report,
        existing,
        accounts: [Accounts::users(), Accounts::groups()],
        stored: HashMap::new(),
        ancestors: Vec::new(),
        written: Written::default(),
    };
    if existing.length == 0 {
        writer.out.write_all(&writer.encoder.opening(args.label.as_deref()))?;
    }
    args.names
        .iter()
        .try_for_each(|name| writer.add(name, without_trailing_slashes(&name.text)))?;
    let length = writer.out.count;
    edit::write_end(&mut writer.out, length, args.record)?;
    writer.out.inner.into_inner()?;
    let mut parted: Vec<_> =
        writer.stored.values().filter(|it| args.check_links && it.1 > 0).collect();
    parted.sort_unstable();
    parted
        .iter()
        .for_each(|it| writer.call.warn(format!("Missing links to {}.", quote(as_path(&it.0)))));
    Ok(writer.written)
}

/// Removes the files that an archive holds, each directory after its content.
pub fn remove(call: &mut Call, sources: &[Source]) {
    let mut directories = Vec::new();
    for Source { name, path, .. } in sources.iter().filter(|source| source.is_whole) {
        match path.symlink_metadata() {
            Ok(stat) if stat.is_dir() => directories.push((name, path)),
            Ok(_) => {
                fs::remove_file(path).unwrap_or_else(|it| call.report(cannot("unlink", name, &it)))
            }
            Err(_) => {}
        }
    }
    directories.sort_by(|a, b| b.1.cmp(a.1));
    directories.dedup_by_key(|it| it.1);
    for (name, path) in directories {
        // `DIR/.` can only be removed as `DIR`.
        if let Err(error) = fs::remove_dir(path.components().as_path()) {
            call.report(cannot("rmdir", name, &error));
        }
    }
}

fn modified(stat: &Metadata) -> Time {
    (stat.mtime(), stat.mtime_nsec() as u32)
}

fn changed(stat: &Metadata) -> Time {
    (stat.ctime(), stat.ctime_nsec() as u32)
}

impl Writer<'_, '_, '_> {
    fn unreadable(&mut self, action: &str, name: &[u8], error: &io::Error) -> io::Result<()> {
        let failure = cannot(action, name, error);
        if error.kind() == ErrorKind::NotFound && !self.ancestors.is_empty() {
            self.written.has_changed = true;
            return self.warn("file-removed", name, "File removed before we read it");
        } else if !self.args.ignore_failed_read {
            self.call.report(failure);
        } else if self.args.warns_of("failed-read") {
            self.call.warn(failure.to_string().replacen(": Cannot", ": Warning: Cannot", 1));
        }
        Ok(())
    }

    fn warn(&mut self, kind: &str, name: &[u8], text: &str) -> io::Result<()> {
        if self.args.warns_of(kind) {
            self.call.warn(format!("{}: {text}", escaped(name)));
        }
        Ok(())
    }

    /// Adds `name`, which is `operand` or lies below it. The limit on a path's length bounds the depth.
    fn add(&mut self, operand: &Name, name: &[u8]) -> io::Result<()> {
        let args = self.args;
        let mut lists = self.ancestors.iter().rev().enumerate();
        if exclude::excludes(&args.exclusions[..operand.exclusions], name)
            || lists.any(|(height, (_, list))| list.matches(name, height > 0))
        {
            return Ok(());
        }
        let path = if name.is_empty() { "".into() } else { operand.directory.join(as_path(name)) };
        let stat = match if args.dereference { path.metadata() } else { path.symlink_metadata() } {
            Ok(stat) => stat,
            Err(error) => return self.unreadable("stat", name, &error),
        };
        let identity = (stat.dev(), stat.ino());
        let is_old = args.newer.is_some_and(|(edge, counts_status)| {
            modified(&stat) < edge && !(counts_status && changed(&stat) >= edge)
        });
        if is_old && !stat.is_dir() {
            return self.warn("file-unchanged", name, "file is unchanged; not dumped");
        } else if self.existing.identity == Some(identity) {
            return self.warn("ignore-archive", name, "file is the archive; not dumped");
        }
        let mut header = self.header(name, &path, &stat).map_err(io::Error::other)?;
        let is_current = self.existing.times.get(&header.name).is_some_and(|&time| {
            if time.1 == 0 { stat.mtime() <= time.0 } else { modified(&stat) <= time }
        });
        if stat.is_dir() {
            return self.directory(operand, name, Some(&header).filter(|_| !is_current), identity);
        } else if is_current {
            return Ok(());
        }
        let mut content = None;
        match (self.stored.get_mut(&identity), stat.mode() & libc::S_IFMT) {
            (Some((first, missing)), _) => {
                (header.kind, header.link) = (Kind::HARD_LINK, first.clone());
                *missing = missing.saturating_sub(1);
            }
            (_, libc::S_IFREG) => match File::open(&path) {
                Ok(file) => {
                    let has_holes = args.sparse && stat.blocks() * 512 < stat.len();
                    header.pieces =
                        has_holes.then(|| sparse::find(&file, stat.len())).transpose()?;
                    (header.size, content) = (stat.len(), Some(file));
                }
                Err(error) => return self.unreadable("open", name, &error),
            },
            (_, libc::S_IFLNK) => match path.read_link() {
                Ok(target) => {
                    let target = args
                        .transforms
                        .apply(&target.into_os_string().into_vec(), Role::SymlinkTarget);
                    (header.kind, header.link) = (Kind::SYMLINK, target.map_err(io::Error::other)?);
                }
                Err(error) => return self.unreadable("readlink", name, &error),
            },
            (_, libc::S_IFIFO) => header.kind = Kind::FIFO,
            (_, libc::S_IFCHR) => header.kind = Kind::CHARACTER_DEVICE,
            (_, libc::S_IFBLK) => header.kind = Kind::BLOCK_DEVICE,
            _ => return self.warn("file-ignored", name, "socket ignored"),
        }
        if !self.start_member(name, path, &header)? {
            return Ok(());
        }
        let may_recur = stat.nlink() > 1 || args.names.len() > 1 || args.dereference;
        if may_recur && !args.hard_dereference && header.kind != Kind::HARD_LINK {
            let relative = self.report.relative(self.call, name, "member names");
            let first =
                args.transforms.apply(relative, Role::HardLinkTarget).map_err(io::Error::other)?;
            let first = if first == relative {
                first
            } else {
                self.report.relative(self.call, &first, "hard link targets").to_vec()
            };
            self.stored.insert(identity, (first, stat.nlink().saturating_sub(1)));
        }
        content.map_or(Ok(()), |file| self.content(name, &header, &file, &stat))
    }

    /// Writes a member's headers, unless the format cannot hold it.
    fn start_member(&mut self, name: &[u8], path: PathBuf, header: &Header) -> io::Result<bool> {
        let blocks = match self.encoder.member(header) {
            Ok(blocks) => blocks,
            Err(why) => {
                self.call.report(Error::new(format!("{}: {why}; not dumped", escaped(name))));
                return Ok(false);
            }
        };
        let shown = if self.args.show_transformed { &header.name } else { name };
        self.report.member(self.call, shown, header, self.out.count)?;
        if self.args.verify || self.args.remove_files {
            self.written.sources.push(Source { name: name.into(), path, is_whole: true });
        }
        self.out.write_all(&blocks).map(|()| true)
    }

    fn header(&mut self, name: &[u8], path: &Path, stat: &Metadata) -> Result<Header, Error> {
        let (args, mode) = (self.args, stat.mode() & 0o7777);
        let relative = self.report.relative(self.call, name, "member names");
        let given_time = args.time.filter(|&time| !args.clamp_time || time < modified(stat));
        let follows = args.dereference && (args.acls || args.xattrs.is_on);
        let resolved = if follows { Cow::Owned(path.canonicalize()?) } else { Cow::Borrowed(path) };
        let mut header = Header {
            name: args.transforms.apply(relative, Role::Member)?,
            mode: args.mode.as_ref().map_or(mode, |it| it.apply(mode, stat.is_dir(), umask())),
            ids: [stat.uid(), stat.gid()],
            modified: given_time.unwrap_or(modified(stat)),
            other_times: Some([(stat.atime(), stat.atime_nsec() as u32), changed(stat)]),
            device: (libc::major(stat.rdev()), libc::minor(stat.rdev())),
            xattrs: args.xattrs.read(&resolved),
            acls: if args.acls { acl::read(&resolved, &self.accounts) } else { [None, None] },
            ..Header::of(if stat.is_dir() { Kind::DIRECTORY } else { Kind::FILE })
        };
        if stat.is_dir() && !header.name.ends_with(b"/") {
            header.name.push(b'/');
        }
        for which in 0..2 {
            let given =
                args.owner_maps[which].get(&header.ids[which]).or(args.owners[which].as_ref());
            header.ids[which] = given.and_then(|(_, id)| *id).unwrap_or(header.ids[which]);
            let known = || self.accounts[which].name(header.ids[which]).unwrap_or_default().into();
            if !args.numeric_owner && self.encoder.format != Format::V7 {
                header.owners[which] = given.map_or_else(known, |(name, _)| name.clone());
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
        if self.ancestors.iter().any(|ancestor| ancestor.0 == identity) {
            return self.unreadable("stat", name, &io::Error::from_raw_os_error(libc::ELOOP));
        }
        let (args, path) = (self.args, operand.directory.join(as_path(name)));
        let exclusions = &args.exclusions[..operand.exclusions];
        let prefix = [name.strip_suffix(b"/").unwrap_or(name), b"/"].concat();
        let tag = exclude::tag(exclusions, &path);
        if let Some(header) = header.filter(|_| !matches!(tag, Some((_, Omit::Directory))))
            && !self.start_member(&prefix, path.clone(), header)?
        {
            return Ok(());
        }
        if args.one_file_system && self.ancestors.first().is_some_and(|top| top.0.0 != identity.0) {
            return self.warn("xdev", &prefix, "file is on a different filesystem; not dumped");
        } else if operand.matching.no_recursion {
            return Ok(());
        }
        let mut entries = match tag {
            Some((tag, omit)) => {
                let what = if omit == Omit::Directory { "directory" } else { "contents" };
                let text =
                    format!("contains a cache directory tag {}; {what} not dumped", tag.display());
                self.warn("cachedir", &prefix, &text)?;
                Vec::from_iter((omit == Omit::Others).then(|| tag.to_owned()))
            }
            None => match sorted_names(&path) {
                Ok(entries) => entries,
                Err(error) => return self.unreadable("open", name, &error),
            },
        };
        if args.sort_by_inode {
            entries
                .sort_by_cached_key(|it| path.join(it).symlink_metadata().map(|it| it.ino()).ok());
        }
        self.ancestors.push((identity, Ignored::read(exclusions, &path)));
        entries
            .iter()
            .try_for_each(|entry| self.add(operand, &[&prefix, entry.as_bytes()].concat()))?;
        self.ancestors.pop();
        Ok(())
    }

    /// Writes as many bytes as the header promised, whatever has become of the file.
    fn content(
        &mut self,
        name: &[u8],
        header: &Header,
        mut file: &File,
        stat: &Metadata,
    ) -> io::Result<()> {
        let whole = [(0, header.size)];
        let pieces = header.pieces.as_deref().unwrap_or(&whole);
        let end = self.out.count + sparse::stored_size(pieces);
        let copied = pieces.iter().try_for_each(|&(start, length)| {
            if header.pieces.is_some() {
                file.seek(SeekFrom::Start(start)).map_err(Fault::Read)?;
            }
            let mut reader =
                BufReader::with_capacity(BUFFER.min(length as usize), file.take(length));
            copy(&mut reader, &mut self.out).map(drop)
        });
        let version = |stat: &Metadata| (stat.len(), modified(stat));
        let is_whole = copied.is_ok()
            && self.out.count == end
            && file.metadata().is_ok_and(|now| version(&now) == version(stat));
        match copied {
            Err(Fault::Write(error)) => return Err(error),
            Err(Fault::Read(error)) => self.unreadable("read", name, &error)?,
            Ok(()) if is_whole => {}
            Ok(()) => {
                self.written.has_changed = true;
                self.warn("file-changed", name, "file changed as we read it")?;
            }
        }
        if let Some(source) = self.written.sources.last_mut() {
            source.is_whole = is_whole;
        }
        if self.args.keep_access_times
            && let Err(error) = file.set_times(FileTimes::new().set_accessed(stat.accessed()?))
        {
            self.call.report(cannot("utime", name, &error));
        }
        let padding = end.next_multiple_of(BLOCK as u64) - self.out.count;
        io::copy(&mut io::repeat(0).take(padding), &mut self.out).map(drop)
    }
}
