//! Which files grep reads: `--include`, `--exclude`, `-d` and `-D`.

use agentbox_regex::glob::{self, Pattern};
use rustix::fs::FileType;

use super::args::{Args, Devices, Directories, Rule};
use crate::walk::Selector;

pub struct Rules<'a> {
    args: &'a Args,
    files: Vec<(Rule, Pattern)>,
    directories: Vec<(Rule, Pattern)>,
}

impl<'a> Rules<'a> {
    pub fn new(args: &'a Args, utf8: bool) -> Self {
        let options = glob::GlobOptions { bytes: !utf8, ..glob::GlobOptions::default() };
        let rules = args.rules.iter().map(|(rule, glob)| (*rule, Pattern::new(glob, options)));
        let (directories, files) = rules.partition(|(rule, _)| *rule == Rule::ExcludeDirectory);
        Self { args, files, directories }
    }

    /// The last rule that matches decides. If none does, the opposite of the first holds.
    fn allows(&self, kind: FileType, matches: impl Fn(&Pattern) -> bool) -> bool {
        let rules = if kind == FileType::Directory { &self.directories } else { &self.files };
        match rules.iter().rfind(|(_, pattern)| matches(pattern)) {
            Some((rule, _)) => *rule == Rule::Include,
            None => rules.first().is_none_or(|(rule, _)| *rule != Rule::Include),
        }
    }
}

impl Selector for Rules<'_> {
    fn admits_operand(&mut self, path: &[u8], kind: FileType) -> bool {
        let is_skipped = match kind {
            FileType::RegularFile => false,
            FileType::Directory => self.args.directories == Directories::Skip,
            _ => self.args.devices == Some(Devices::Skip),
        };
        let tails = || memchr::memchr_iter(b'/', path).map(|at| &path[at + 1..]).chain([path]);
        !is_skipped && self.allows(kind, |pattern| tails().any(|tail| pattern.matches(tail)))
    }

    fn admits(&mut self, _path: &[u8], name: &[u8], kind: FileType) -> bool {
        let reads_devices =
            self.args.devices.map_or(self.args.follows_links, |devices| devices == Devices::Read);
        (reads_devices || matches!(kind, FileType::RegularFile | FileType::Directory))
            && self.allows(kind, |pattern| pattern.matches(name))
    }
}
