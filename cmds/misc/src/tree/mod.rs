//! `tree`: read directories into a tree of what is to be listed.

mod args;
mod color;
mod filter;
mod print;

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::BufWriter;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use args::{Args, Order};
use filter::Rule;

pub const TREE: Tool = Tool::new("tree", run)
    .synopsis("List directories as a tree")
    .usage("tree [OPTION]... [DIRECTORY]...")
    .group(Group::Fileutils)
    .caps(&[Cap::Destructive, Cap::Json])
    .effects(args::effects);

struct Node {
    path: PathBuf,
    /// `None` for an operand that does not exist.
    stat: Option<Metadata>,
    /// Where a link points, and what is there.
    link: Option<(PathBuf, Option<Metadata>)>,
    size: u64,
    children: Vec<Node>,
    /// Why a directory was not opened.
    closed: Option<Closed>,
}

#[derive(Clone, Copy, PartialEq)]
enum Closed {
    Unreadable,
    Recursive,
    Crowded(usize),
}

impl Node {
    fn new(path: PathBuf, stat: Option<Metadata>) -> Self {
        let is_link = stat.as_ref().is_some_and(Metadata::is_symlink);
        let link = is_link.then(|| (path.read_link().unwrap_or_default(), path.metadata().ok()));
        let size = stat.as_ref().map_or(0, Metadata::len);
        Self { path, stat, link, size, children: Vec::new(), closed: None }
    }

    fn name(&self) -> &[u8] {
        self.path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    fn followed(&self) -> Option<&Metadata> {
        self.link.as_ref().map_or(self.stat.as_ref(), |(_, target)| target.as_ref())
    }

    fn is_directory(&self) -> bool {
        self.followed().is_some_and(Metadata::is_dir)
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, mut operands) = args::parse(call)?;
    if operands.is_empty() {
        operands.push(".".into());
    }
    let create = |path| File::create(path).map_err(|error| Error::io(path, &error));
    let output = args.output.as_ref().map(create).transpose()?;
    let mut walk = Walk {
        args: &args,
        wanted: Rule::from_options(&args.wanted, args.ignore_case),
        ignored: Rule::from_options(&args.ignored, args.ignore_case),
        gitignored: Vec::new(),
        visited: HashSet::new(),
        failed: false,
    };
    let mut roots = Vec::new();
    for operand in operands {
        let mut path = PathBuf::from(operand);
        if args.full_path {
            path = path.components().as_path().to_owned();
        }
        let mut root = Node::new(path.clone(), path.symlink_metadata().ok());
        walk.open(&mut root, 0, false);
        root.link = root.link.filter(|_| root.children.is_empty());
        roots.push(root);
    }
    match output {
        Some(file) => print::print(&mut BufWriter::new(file), &args, &roots)?,
        None => print::print(&mut call.out, &args, &roots)?,
    }
    Ok(Exit::new(if walk.failed { 2 } else { 0 }))
}

struct Walk<'a> {
    args: &'a Args,
    wanted: Vec<Rule>,
    ignored: Vec<Rule>,
    /// The rules of the directories that are open, outermost first.
    gitignored: Vec<Rule>,
    visited: HashSet<(u64, u64)>,
    failed: bool,
}

impl Walk<'_> {
    /// Fills in a directory's children. The system's limit on a path's length bounds the depth.
    fn open(&mut self, node: &mut Node, depth: usize, is_matched: bool) {
        let (args, outer_rules) = (self.args, self.gitignored.len());
        let Ok(entries) = fs::read_dir(&node.path) else {
            node.closed = Some(Closed::Unreadable);
            self.failed |= node.stat.is_none() || node.is_directory();
            return;
        };
        if args.gitignore {
            self.gitignored.extend(Rule::from_gitignore(&node.path));
        }
        self.visited.extend(node.followed().map(|stat| (stat.dev(), stat.ino())));
        let entries = entries
            .flatten()
            .filter(|entry| args.all || !entry.file_name().as_bytes().starts_with(b"."));
        let mut children: Vec<Node> = entries
            .map(|entry| Node::new(entry.path(), entry.metadata().ok()))
            .filter(|child| self.lists(child, is_matched))
            .collect();
        if args.file_limit.is_some_and(|limit| children.len() > limit) {
            node.closed = Some(Closed::Crowded(children.len()));
            self.failed |= depth > 0;
            children.clear();
        }
        self.sort(&mut children);
        let device = node.followed().map(Metadata::dev);
        children.retain_mut(|child| {
            let Some(stat) = child.followed().filter(|stat| stat.is_dir()) else { return true };
            let is_matched = args.match_directories
                && self.wanted.iter().any(|rule| rule.matches(&child.path, true));
            let descends = args.depth.is_none_or(|most| depth + 1 < most)
                && (args.follow || child.link.is_none())
                && !(args.one_file_system && device != Some(stat.dev()));
            if descends && child.link.is_some() && self.visited.contains(&(stat.dev(), stat.ino()))
            {
                child.closed = Some(Closed::Recursive);
            } else if descends {
                self.open(child, depth + 1, is_matched);
            }
            !args.prune
                || args.directories_only
                || is_matched
                || child.link.is_some()
                || !child.children.is_empty()
        });
        if args.totals {
            node.size += children.iter().map(|child| child.size).sum::<u64>();
            self.sort(&mut children);
        }
        node.children = children;
        self.gitignored.truncate(outer_rules);
    }

    fn lists(&self, node: &Node, in_matched_directory: bool) -> bool {
        let is_directory = node.is_directory();
        let matches = |rule: &Rule| rule.matches(&node.path, is_directory);
        let is_entered = is_directory && (node.link.is_none() || self.args.follow);
        (is_directory || !self.args.directories_only)
            && (self.args.wanted.iter().all(|pattern| pattern.is_empty())
                || is_entered
                || in_matched_directory
                || self.wanted.iter().any(matches))
            && !self.ignored.iter().any(matches)
            && self.gitignored.iter().rfind(|rule| matches(rule)).is_none_or(|rule| rule.is_negated)
    }

    fn sort(&self, nodes: &mut [Node]) {
        let args = self.args;
        let kind = |node: &Node| args.directories_first.map(|first| node.is_directory() != first);
        let by_key = |a: &Node, b: &Node| {
            let time = |read: fn(&Metadata) -> i64| {
                a.stat.as_ref().map(read).cmp(&b.stat.as_ref().map(read))
            };
            match args.order {
                Order::Version => by_version(a.name(), b.name()),
                Order::Size => b.size.cmp(&a.size),
                Order::Modified => time(Metadata::mtime),
                Order::Changed => time(Metadata::ctime),
                Order::Name | Order::Unsorted => Ordering::Equal,
            }
            .then_with(|| whole(&a.path).cmp(whole(&b.path)))
        };
        if args.order != Order::Unsorted {
            nodes.sort_by(|a, b| {
                kind(a)
                    .cmp(&kind(b))
                    .then_with(|| if args.reverse { by_key(b, a) } else { by_key(a, b) })
            });
        }
    }
}

fn whole(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Orders runs of digits by their value. One with a leading zero counts as a fraction.
fn by_version(a: &[u8], b: &[u8]) -> Ordering {
    fn pieces(name: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| match piece {
            [b'0', _, ..] => (b'0', 0, piece),
            [b'0'..=b'9', ..] => (b'0', piece.len(), piece),
            _ => (piece[0], 0, piece),
        })
    }
    pieces(a).cmp(pieces(b))
}
