//! Which files rg reads: globs, ignore files, types, and whether they are hidden.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::{Error, Result};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use rustix::fs::FileType;

use super::args::{Args, TypeRule};
use crate::walk::{self, Entry, Item, Selector, as_path};

/// Where rules come from, the strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    RgIgnore,
    Ignore,
    GitIgnore,
    GitExclude,
    GitGlobal,
    Option,
}

/// The rules of one ignore file.
struct Layer {
    source: Source,
    rules: Gitignore,
    /// How many directories were open once its own was.
    level: usize,
    /// A path of the walk is relative to the file once `skip` bytes are replaced by `lead`.
    skip: usize,
    lead: Vec<u8>,
}

pub struct Rules<'a> {
    args: &'a Args,
    globs: Override,
    types: Types,
    /// The strongest first.
    layers: Vec<Layer>,
    /// For each open directory, and each above the operand, whether it is a repository's root.
    levels: Vec<bool>,
    /// How many of the levels are above the operand.
    above: usize,
    problems: Vec<Item>,
}

fn failure(error: ignore::Error) -> Error {
    Error::new(error.to_string())
}

pub fn types(args: &Args) -> Result<Types> {
    let mut builder = TypesBuilder::new();
    if args.lists_types || !args.types.is_empty() {
        builder.add_defaults();
    }
    for (rule, name) in &args.types {
        match rule {
            TypeRule::Select => _ = builder.select(name),
            TypeRule::Negate => _ = builder.negate(name),
            TypeRule::Clear => _ = builder.clear(name),
            TypeRule::Add => builder.add_def(name).map_err(failure)?,
        }
    }
    builder.build().map_err(failure)
}

fn globs(args: &Args) -> Result<Override, ignore::Error> {
    if args.globs.is_empty() {
        return Ok(Override::empty());
    }
    let mut builder = OverrideBuilder::new(std::env::current_dir()?);
    for wanted in [false, true] {
        builder.case_insensitive(wanted || args.globs_fold)?;
        for (glob, _) in args.globs.iter().filter(|(_, folds)| *folds == wanted) {
            builder.add(glob)?;
        }
    }
    builder.build()
}

impl<'a> Rules<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        Ok(Self {
            args,
            globs: globs(args).map_err(failure)?,
            types: types(args)?,
            layers: Vec::new(),
            levels: Vec::new(),
            above: 0,
            problems: Vec::new(),
        })
    }

    fn load(&mut self, source: Source, file: &Path, skip: usize, lead: &[u8]) {
        let mut builder = GitignoreBuilder::new(".");
        let _ = builder.case_insensitive(self.args.ignore_files_fold);
        let problem = builder.add(file);
        let kind = problem.as_ref().and_then(ignore::Error::io_error).map(io::Error::kind);
        if kind == Some(io::ErrorKind::InvalidFilename) {
            // Past the longest path the walk goes on, but its rules cannot be read.
            let name = file.as_os_str().as_bytes().to_vec();
            return self.problems.push(Item::Failed(name, rustix::io::Errno::NAMETOOLONG.into()));
        }
        let problem = problem.filter(|problem| source == Source::Option || !problem.is_io());
        if let Some(problem) = problem.filter(|_| !self.args.no_ignore_messages) {
            self.problems.push(Item::Notice(problem.to_string()));
        }
        match builder.build() {
            Ok(rules) if rules.is_empty() => {}
            Ok(rules) => {
                let layer =
                    Layer { source, rules, level: self.levels.len(), skip, lead: lead.to_vec() };
                self.layers.insert(self.layers.partition_point(|it| it.source < source), layer);
            }
            Err(error) => {
                let name = file.as_os_str().as_bytes().to_vec();
                self.problems.push(Item::Failed(name, io::Error::other(error)));
            }
        }
    }

    fn obeys_git(&self) -> bool {
        !self.args.no_ignore.vcs && (self.args.no_require_git || self.levels.contains(&true))
    }

    fn push_level(
        &mut self,
        directory: &Path,
        has: impl Fn(&str) -> bool,
        skip: usize,
        lead: &[u8],
    ) {
        let no = self.args.no_ignore;
        let is_root = !no.vcs && has(".git");
        self.levels.push(is_root);
        if no.parent && self.levels.len() <= self.above {
            return;
        }
        for (source, name, is_obeyed) in [
            (Source::RgIgnore, ".rgignore", !no.dot),
            (Source::Ignore, ".ignore", !no.dot),
            (Source::GitIgnore, ".gitignore", self.obeys_git()),
        ] {
            if is_obeyed && has(name) {
                self.load(source, &directory.join(name), skip, lead);
            }
        }
        if is_root && !no.exclude {
            self.load(
                Source::GitExclude,
                &git_directory(directory).join("info/exclude"),
                skip,
                lead,
            );
        }
    }

    /// Reads the rules that hold for a whole operand.
    fn start_operand(&mut self, prefix: &[u8]) {
        self.layers.clear();
        self.levels.clear();
        let no = self.args.no_ignore;
        let skip = if prefix.starts_with(b"./") { 2 } else { 0 };
        for file in self.args.ignore_files.iter().filter(|_| !no.files) {
            self.load(Source::Option, Path::new(file), skip, b"");
        }
        if !no.vcs
            && !no.global
            && let Some(file) = gitconfig_excludes_path()
        {
            self.load(Source::GitGlobal, &file, skip, b"");
        }
        let absolute =
            if no.dot && no.vcs { None } else { as_path(prefix).join(".").canonicalize().ok() };
        let absolute = absolute.unwrap_or_default();
        let parents: Vec<_> = absolute.ancestors().skip(1).collect();
        self.above = parents.len();
        for parent in parents.into_iter().rev() {
            let below = absolute.strip_prefix(parent).unwrap_or(&absolute);
            let lead = [below.as_os_str().as_bytes(), b"/"].concat();
            self.push_level(parent, |name| parent.join(name).exists(), prefix.len(), &lead);
        }
    }

    /// Whether ignore files let `path` in, if they mention it.
    fn verdict(&self, path: &[u8], is_directory: bool) -> Option<bool> {
        let root = || self.levels.iter().rposition(|&is_root| is_root).map_or(0, |index| index + 1);
        self.layers.iter().find_map(|layer| {
            let applies = match layer.source {
                Source::GitIgnore | Source::GitExclude => layer.level >= root(),
                Source::GitGlobal => self.obeys_git(),
                _ => true,
            };
            let rest = applies.then(|| &path[layer.skip..])?;
            decision(if layer.lead.is_empty() {
                layer.rules.matched(as_path(rest), is_directory)
            } else {
                layer.rules.matched(as_path(&[&layer.lead, rest].concat()), is_directory)
            })
        })
    }

    fn is_too_large(&self, path: &[u8]) -> bool {
        let size = || walk::status(path).map_or(0, |status| status.len());
        self.args.max_size.is_some_and(|most| size() > most)
    }
}

fn decision<T>(found: Match<T>) -> Option<bool> {
    (!found.is_none()).then(|| found.is_whitelist())
}

/// Where a repository keeps `info`. In a linked work tree, `.git` is a file that leads there.
fn git_directory(root: &Path) -> PathBuf {
    let line = |file: PathBuf| Some(std::fs::read_to_string(file).ok()?.trim_end().to_owned());
    let linked = || {
        let own = root.join(line(root.join(".git"))?.strip_prefix("gitdir: ")?);
        Some(own.join(line(own.join("commondir")).unwrap_or_default()))
    };
    linked().unwrap_or_else(|| root.join(".git"))
}

impl Selector for Rules<'_> {
    fn admits_operand(&mut self, _path: &[u8], _kind: FileType) -> bool {
        true
    }

    fn admits(&mut self, path: &[u8], name: &[u8], kind: FileType) -> bool {
        let is_directory = kind == FileType::Directory;
        let by_other_rules = || {
            let by_files = self.verdict(path, is_directory);
            let by_type = decision(self.types.matched(as_path(name), is_directory));
            match (by_files, by_type) {
                (None, None) => self.args.hidden || !name.starts_with(b"."),
                _ => by_files != Some(false) && by_type != Some(false),
            }
        };
        (is_directory || kind == FileType::RegularFile)
            && decision(self.globs.matched(as_path(path), is_directory))
                .unwrap_or_else(by_other_rules)
            && (is_directory || !self.is_too_large(path))
    }

    fn enter(&mut self, prefix: &[u8], entries: &[Entry]) -> Vec<Item> {
        if self.levels.len() == self.above {
            self.start_operand(prefix);
        }
        let has = |name: &str| entries.iter().any(|entry| entry.name == name.as_bytes());
        self.push_level(as_path(prefix), has, prefix.len(), b"");
        std::mem::take(&mut self.problems)
    }

    fn leave(&mut self) {
        self.levels.pop();
        self.layers.retain(|layer| layer.level <= self.levels.len());
    }
}
