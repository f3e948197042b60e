//! What find does on its walk: which files it examines, when it evaluates, and where it descends.

use std::os::unix::ffi::OsStrExt;

use agentbox_common::walk::{self, Course, Visitor, walk_verbatim};
use agentbox_tool::{Error, Result};
use rustix::fs::FileType;
use rustix::io::Errno;

use super::entry::{self, Entry, Links};
use super::evaluate::{Evaluator, Next};
use super::expression::Expression;
use super::quoted;

pub struct Settings {
    pub root_links: Links,
    pub links: Links,
    pub min_depth: usize,
    pub max_depth: usize,
    pub contents_first: bool,
    pub one_file_system: bool,
}

struct Walker<'a, 'c> {
    settings: &'a Settings,
    expression: &'a Expression,
    evaluator: &'a mut Evaluator<'c>,
    root_length: usize,
    root_device: Option<u64>,
}

pub fn walk(
    roots: &[Vec<u8>],
    settings: &Settings,
    expression: &Expression,
    evaluator: &mut Evaluator,
) -> Result<()> {
    for root in roots {
        let root_length = root.len();
        let mut walker = Walker { settings, expression, evaluator, root_length, root_device: None };
        walk_verbatim(root, &mut walker)?;
        if evaluator.next == Next::Quit {
            break;
        }
    }
    Ok(())
}

impl Walker<'_, '_> {
    fn entry<'a>(&self, found: &walk::Entry<'a>) -> Entry<'a> {
        Entry {
            path: found.path.as_os_str().as_bytes(),
            root_length: self.root_length,
            depth: found.depth,
            directory: found.parent,
            name: found.name,
            kind: found.kind,
            links: if found.depth == 0 { self.settings.root_links } else { self.settings.links },
            stat: Default::default(),
        }
    }

    /// Evaluates the expression, if the settings want it at this depth and this side of the contents.
    fn evaluate(&mut self, entry: &Entry, is_after_contents: bool) -> Result<()> {
        if entry.depth >= self.settings.min_depth
            && self.settings.contents_first == is_after_contents
        {
            self.evaluator.evaluate(self.expression, entry)?;
        }
        Ok(())
    }
}

impl Visitor for Walker<'_, '_> {
    /// The commands that find runs may move what lies above them.
    const MOST_OPEN: usize = 128;

    fn enter(&mut self, found: &walk::Entry) -> Result<Course> {
        if self.evaluator.next == Next::Quit {
            return Ok(Course::Stop);
        }
        let (settings, mut entry) = (self.settings, self.entry(found));
        let follows = entry.links == Links::Follow;
        let needs_examining = match entry.kind {
            FileType::Unknown => true,
            FileType::Symlink => follows,
            FileType::Directory => follows || settings.one_file_system,
            _ => false,
        };
        let mut is_elsewhere = false;
        if needs_examining {
            let stat = match entry.stat() {
                Ok(stat) => stat,
                Err(error) => {
                    self.evaluator.report(&entry, error);
                    return Ok(Course::Next);
                }
            };
            if let Some(ancestor) = found.ancestor(stat) {
                let (path, ancestor) = (quoted(entry.path), quoted(ancestor));
                self.evaluator.call.report(Error::new(format!(
                    "File system loop detected; {path} is part of the same file system loop as {ancestor}."
                )));
                return Ok(Course::Next);
            }
            is_elsewhere = *self.root_device.get_or_insert(stat.st_dev) != stat.st_dev;
            entry.kind = entry::type_of(stat);
        }
        self.evaluator.next = Next::Descend;
        self.evaluate(&entry, false)?;
        if entry.kind == FileType::Directory
            && entry.depth < settings.max_depth
            && self.evaluator.next == Next::Descend
            && !(settings.one_file_system && is_elsewhere)
        {
            return Ok(Course::Descend { follows });
        }
        self.evaluate(&entry, true).map(|()| Course::Next)
    }

    fn leave(&mut self, found: &walk::Entry, unread: Option<Errno>) -> Result<()> {
        if self.evaluator.next == Next::Quit {
            return Ok(());
        }
        let stat = found.opened.map(|&stat| stat.into()).unwrap_or_default();
        let entry = Entry { kind: FileType::Directory, stat, ..self.entry(found) };
        if let Some(error) = unread {
            self.evaluator.report(&entry, error);
        }
        self.evaluate(&entry, true)
    }
}
