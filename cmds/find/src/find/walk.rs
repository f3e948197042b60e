//! The depth-first walk, in each directory's own order, as GNU find goes.
//!
//! Files are reached through their directory's descriptor, so a path may be of any length, and a
//! directory that is swapped for a link cannot lead `-delete` out of the tree.

use std::cell::OnceCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use agentbox_tool::{Error, Result};
use rustix::fs::{self, CWD, FileType, Mode, OFlags, RawDir, Stat};
use rustix::io::Errno;

use super::entry::{self, Entry, Identity, Links};
use super::evaluate::{Evaluator, Next};
use super::expression::Expression;
use super::{failure, quoted};

/// Ancestors further up than this give back their descriptors, and are opened again through `..`.
const OPEN_ANCESTORS: usize = 128;

pub struct Settings {
    pub root_links: Links,
    pub links: Links,
    pub min_depth: usize,
    pub max_depth: usize,
    pub contents_first: bool,
    pub one_file_system: bool,
}

/// A directory that is being walked.
struct Level {
    descriptor: Option<OwnedFd>,
    /// From before it was read or emptied.
    stat: Stat,
    /// Where its name is in the path, which it ends.
    name: Range<usize>,
    names: Vec<u8>,
    /// Those yet to visit, last first.
    children: Vec<(Range<usize>, FileType)>,
}

struct Walker<'a, 'c> {
    settings: &'a Settings,
    expression: &'a Expression,
    evaluator: &'a mut Evaluator<'c>,
    path: Vec<u8>,
    levels: Vec<Level>,
}

pub fn walk(
    roots: &[Vec<u8>],
    settings: &Settings,
    expression: &Expression,
    evaluator: &mut Evaluator,
) -> Result<()> {
    let mut walker =
        Walker { settings, expression, evaluator, path: Vec::new(), levels: Vec::new() };
    for root in roots {
        walker.path.clone_from(root);
        walker.visit(0, FileType::Unknown)?;
        while walker.evaluator.next != Next::Quit && walker.step()? {}
        if walker.evaluator.next == Next::Quit {
            break;
        }
    }
    Ok(())
}

pub fn open_directory(
    parent: BorrowedFd,
    name: &[u8],
    links: Links,
) -> rustix::io::Result<OwnedFd> {
    let follow = if links == Links::Follow { OFlags::empty() } else { OFlags::NOFOLLOW };
    fs::openat(parent, name, OFlags::DIRECTORY | OFlags::CLOEXEC | follow, Mode::empty())
}

/// Gives each name but `.` and `..` to `take`, until that returns false.
pub fn read_names(
    directory: &OwnedFd,
    mut take: impl FnMut(&[u8], FileType) -> bool,
) -> rustix::io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
    let mut reader = RawDir::new(directory, &mut buffer);
    while let Some(child) = reader.next().transpose()? {
        let name = child.file_name().to_bytes();
        if !matches!(name, b"." | b"..") && !take(name, child.file_type()) {
            break;
        }
    }
    Ok(())
}

impl Level {
    fn open(entry: &Entry, name: Range<usize>) -> rustix::io::Result<Self> {
        let descriptor = open_directory(entry.directory, entry.name, entry.links)?;
        let stat = entry.stat.get().copied().map_or_else(|| fs::fstat(&descriptor), Ok)?;
        let (mut names, mut children) = (Vec::new(), Vec::new());
        read_names(&descriptor, |name, kind| {
            children.push((names.len()..names.len() + name.len(), kind));
            names.extend_from_slice(name);
            true
        })?;
        children.reverse();
        Ok(Self { descriptor: Some(descriptor), stat, name, names, children })
    }

    fn identity(&self) -> Identity {
        entry::identity(&self.stat)
    }
}

/// The entry for the end of `path`, which is in the last of `levels`.
fn entry<'a>(
    path: &'a [u8],
    name_start: usize,
    kind: FileType,
    levels: &'a [Level],
    settings: &Settings,
) -> Entry<'a> {
    Entry {
        path,
        root_length: levels.first().map_or(path.len(), |root| root.name.end),
        depth: levels.len(),
        directory: levels
            .last()
            .and_then(|level| level.descriptor.as_ref())
            .map_or(CWD, AsFd::as_fd),
        name: &path[name_start..],
        kind,
        links: if levels.is_empty() { settings.root_links } else { settings.links },
        stat: OnceCell::new(),
    }
}

impl Walker<'_, '_> {
    /// Visits the next file or leaves a directory, if the walk is not over.
    fn step(&mut self) -> Result<bool> {
        let Some(level) = self.levels.last_mut() else { return Ok(false) };
        self.path.truncate(level.name.end);
        let Some((name, kind)) = level.children.pop() else { return self.leave().map(|()| true) };
        if !self.path.ends_with(b"/") {
            self.path.push(b'/');
        }
        let name_start = self.path.len();
        self.path.extend_from_slice(&level.names[name]);
        self.visit(name_start, kind).map(|()| true)
    }

    fn visit(&mut self, name_start: usize, listed: FileType) -> Result<()> {
        let Self { settings, expression, evaluator, path, levels } = self;
        let mut entry = entry(path, name_start, listed, levels, settings);
        let needs_examining = match listed {
            FileType::Unknown => true,
            FileType::Symlink => entry.links == Links::Follow,
            FileType::Directory => entry.links == Links::Follow || settings.one_file_system,
            _ => false,
        };
        if needs_examining {
            match entry.stat() {
                Ok(stat) => entry.kind = entry::type_of(stat),
                Err(error) => {
                    evaluator.report(&entry, error);
                    return Ok(());
                }
            }
        }
        if let Some(error) = cycle(&entry, levels) {
            evaluator.call.report(error);
            return Ok(());
        }
        let is_wanted = entry.depth >= settings.min_depth;
        evaluator.next = Next::Descend;
        if is_wanted && !settings.contents_first {
            evaluator.evaluate(expression, &entry)?;
        }
        let is_elsewhere = |(stat, root): (&Stat, &Level)| stat.st_dev != root.stat.st_dev;
        if entry.kind == FileType::Directory
            && entry.depth < settings.max_depth
            && evaluator.next == Next::Descend
            && !(settings.one_file_system
                && entry.stat.get().zip(levels.first()).is_some_and(is_elsewhere))
        {
            match Level::open(&entry, name_start..path.len()) {
                Ok(level) => {
                    levels.push(level);
                    if let Some(far) = levels.len().checked_sub(OPEN_ANCESTORS + 1)
                        && settings.links == Links::Keep
                    {
                        levels[far].descriptor = None;
                    }
                    return Ok(());
                }
                Err(error) => evaluator.report(&entry, error),
            }
        }
        if is_wanted && settings.contents_first {
            evaluator.evaluate(expression, &entry)?;
        }
        Ok(())
    }

    fn leave(&mut self) -> Result<()> {
        let Some(level) = self.levels.pop() else { return Ok(()) };
        if let (Some(parent), Some(own)) = (self.levels.last_mut(), &level.descriptor)
            && parent.descriptor.is_none()
        {
            let reopened = open_directory(own.as_fd(), b"..", Links::Keep).and_then(|descriptor| {
                let is_same = entry::identity(&fs::fstat(&descriptor)?) == parent.identity();
                if is_same { Ok(descriptor) } else { Err(Errno::NOENT) }
            });
            parent.descriptor =
                Some(reopened.map_err(|error| failure(&self.path[..parent.name.end], error))?);
        }
        if self.settings.contents_first && self.levels.len() >= self.settings.min_depth {
            let mut entry = entry(
                &self.path,
                level.name.start,
                FileType::Directory,
                &self.levels,
                self.settings,
            );
            entry.stat = level.stat.into();
            self.evaluator.evaluate(self.expression, &entry)?;
        }
        Ok(())
    }
}

/// The complaint, if `entry` is one of its own ancestors.
fn cycle(entry: &Entry, levels: &[Level]) -> Option<Error> {
    let identity = entry::identity(entry.stat.get()?);
    let ancestor = levels.iter().find(|level| level.identity() == identity)?;
    let (path, ancestor) = (quoted(entry.path), quoted(&entry.path[..ancestor.name.end]));
    Some(Error::new(format!(
        "File system loop detected; {path} is part of the same file system loop as {ancestor}."
    )))
}
