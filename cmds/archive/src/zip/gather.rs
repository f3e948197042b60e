//! Finding the files that `zip` is to store.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use agentbox_common::directory::sorted_names;
use agentbox_tool::input::Input;
use bstr::ByteSlice;

use super::args::{Args, member_name};
use super::directory::Entry;
use super::newlines::{Conversion, Converted};
use super::patterns::Patterns;
use crate::as_path;

/// A file that is to be stored.
pub struct Source {
    pub name: Vec<u8>,
    pub path: PathBuf,
    /// `None` for standard input.
    pub stat: Option<Metadata>,
}

impl Source {
    pub fn identity(&self) -> Option<(u64, u64)> {
        self.stat.as_ref().map(|stat| (stat.dev(), stat.ino()))
    }

    pub fn content(&self, conversion: Option<Conversion>) -> io::Result<Box<dyn Read>> {
        let input = match &self.stat {
            None => Input::stdin(),
            Some(stat) if stat.is_dir() => return Ok(Box::new(io::empty())),
            Some(stat) if stat.is_symlink() => {
                return Ok(Box::new(io::Cursor::new(
                    self.path.read_link()?.into_os_string().into_vec(),
                )));
            }
            Some(_) => File::open(&self.path)?.into(),
        };
        let Some(conversion) = conversion else { return Ok(Box::new(input)) };
        let mut input = BufReader::new(input);
        let is_binary =
            input.fill_buf()?.iter().any(|byte| matches!(byte, 0..=6 | 14..=25 | 28..=31));
        Ok(if is_binary { Box::new(input) } else { Box::new(Converted::new(input, conversion)) })
    }
}

pub enum Trouble {
    Unmatched,
    Ignored(&'static str),
    Unreadable(io::Error),
}

pub struct Gatherer<'a> {
    args: &'a Args,
    excluded: Patterns<'a>,
    included: Patterns<'a>,
    ancestors: Vec<(u64, u64)>,
    pub sources: Vec<Source>,
    pub troubles: Vec<(Vec<u8>, Trouble)>,
}

impl<'a> Gatherer<'a> {
    pub fn new(args: &'a Args) -> Self {
        let [excluded, included] =
            [&args.excluded, &args.included].map(|it| Patterns::new(it, args.matching));
        Self {
            args,
            excluded,
            included,
            ancestors: Vec::new(),
            sources: Vec::new(),
            troubles: Vec::new(),
        }
    }

    pub fn takes(&self, name: &[u8], modified: i64) -> bool {
        !self.excluded.matches(name)
            && (self.included.is_empty() || self.included.matches(name))
            && (self.args.since.unwrap_or(i64::MIN)..self.args.before.unwrap_or(i64::MAX))
                .contains(&modified)
    }

    /// A name that no file has is a pattern for the members that there are.
    pub fn operands(&mut self, names: &[Vec<u8>], entries: &[Entry]) {
        if self.args.recurse_patterns {
            self.walk(b".");
            let patterns = Patterns::new(names, self.args.matching);
            return self.sources.retain(|Source { name, .. }| {
                patterns.matches(name)
                    || name.find_iter("/").any(|at| patterns.matches(&name[at + 1..]))
            });
        }
        let exists = |name: &[u8]| name == b"-" || as_path(name).symlink_metadata().is_ok();
        let missing: Vec<_> = names.iter().filter(|name| !exists(name)).cloned().collect();
        let patterns = Patterns::new(&missing, self.args.matching);
        let takes_all = names.is_empty() && self.args.only_newer;
        let members = entries
            .iter()
            .map(|entry| &entry.name)
            .filter(|name| takes_all || patterns.matches(name));
        names.iter().chain(members).filter(|name| exists(name)).for_each(|name| self.walk(name));
        self.troubles.extend(patterns.unmatched().map(|name| (name.to_vec(), Trouble::Unmatched)));
    }

    /// Finds the files at and below `name`.
    fn walk(&mut self, name: &[u8]) {
        let (args, path) = (self.args, as_path(name));
        if name == b"-" && self.ancestors.is_empty() {
            return self.sources.push(Source { name: name.into(), path: path.into(), stat: None });
        }
        let mut note = |trouble| self.troubles.push((name.to_vec(), trouble));
        let stat = match if args.keep_links { path.symlink_metadata() } else { path.metadata() } {
            Ok(stat) => stat,
            Err(error) if error.raw_os_error() == Some(libc::ENAMETOOLONG) => {
                return note(Trouble::Unreadable(error));
            }
            Err(_) => return note(Trouble::Unmatched),
        };
        let (identity, is_directory) = ((stat.dev(), stat.ino()), stat.is_dir());
        if !(is_directory || stat.is_file() || stat.is_symlink()) {
            return note(Trouble::Ignored("ignoring special file"));
        } else if self.ancestors.contains(&identity) {
            return note(Trouble::Ignored("ignoring a loop of directories"));
        }
        let whole = [name, if is_directory && !name.ends_with(b"/") { b"/" } else { b"" }].concat();
        let member = member_name(&whole);
        let stored = if args.junk_paths {
            member.rsplit_str("/").next().unwrap_or_default()
        } else {
            member
        };
        let is_left_out = stored.is_empty() || (is_directory && args.no_directories);
        if !is_left_out && self.takes(member, stat.mtime()) {
            self.sources.push(Source { name: stored.into(), path: path.into(), stat: Some(stat) });
        }
        if is_directory && (args.recursive || args.recurse_patterns) {
            let entries = sorted_names(path).unwrap_or_else(|error| {
                self.troubles.push((name.to_vec(), Trouble::Unreadable(error)));
                Vec::new()
            });
            self.ancestors.push(identity);
            let prefix =
                whole.strip_prefix(b"./").filter(|rest| !rest.is_empty()).unwrap_or(&whole);
            entries.iter().for_each(|entry| self.walk(&[prefix, entry.as_bytes()].concat()));
            self.ancestors.pop();
        }
    }
}
