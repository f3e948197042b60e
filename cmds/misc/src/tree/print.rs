//! Drawing a tree, or printing it as JSON.

use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use agentbox_common::accounts::Accounts;
use agentbox_common::mode::mode_letters;
use agentbox_common::time::{self, Zone};
use agentbox_tool::locale;
use bstr::ByteSlice;

use super::args::{Args, Order};
use super::color::Colors;
use super::{Closed, Node, whole};
use crate::common::{json_string, visible};

const HALF_A_YEAR: i64 = 6 * 31 * 24 * 60 * 60;

struct Printer<'a, W> {
    out: &'a mut W,
    args: &'a Args,
    utf8: bool,
    colors: Option<Colors>,
    users: Accounts,
    groups: Accounts,
    directories: usize,
    files: usize,
}

pub fn print(out: &mut impl Write, args: &Args, roots: &[Node]) -> io::Result<()> {
    let (users, groups) = (Accounts::users(), Accounts::groups());
    let mut printer = Printer {
        out,
        args,
        utf8: locale::is_utf8(),
        colors: args.color.then(Colors::from_environment),
        users,
        groups,
        directories: 0,
        files: 0,
    };
    for root in roots
        .iter()
        .filter(|root| root.stat.is_some() && (root.closed.is_some() || !root.children.is_empty()))
    {
        printer.count(root);
    }
    let total = roots.iter().map(|root| root.size).sum();
    if args.json {
        printer.json_document(roots, total)?;
    } else {
        for root in roots {
            printer.draw(root, whole(&root.path), &mut String::new())?;
        }
        printer.report(total)?;
    }
    out.flush()
}

impl<W: Write> Printer<'_, W> {
    fn count(&mut self, node: &Node) {
        let is_directory = node.is_directory() || !node.children.is_empty();
        *(if is_directory { &mut self.directories } else { &mut self.files }) += 1;
        node.children.iter().for_each(|child| self.count(child));
    }

    fn report(&mut self, total: u64) -> io::Result<()> {
        if self.args.no_report {
            return Ok(());
        }
        writeln!(self.out)?;
        if self.args.totals {
            let unit = if self.args.unit.is_some() { "" } else { " bytes" };
            write!(self.out, " {}{unit} used in ", self.size(total))?;
        }
        write!(
            self.out,
            "{} director{}",
            self.directories,
            if self.directories == 1 { "y" } else { "ies" }
        )?;
        if !self.args.directories_only {
            write!(self.out, ", {} file{}", self.files, if self.files == 1 { "" } else { "s" })?;
        }
        writeln!(self.out)
    }

    fn shown_name<'n>(&self, node: &'n Node) -> &'n [u8] {
        if self.args.full_path { whole(&node.path) } else { node.name() }
    }

    fn draw(&mut self, node: &Node, name: &[u8], margin: &mut String) -> io::Result<()> {
        let details = node.stat.as_ref().map_or(Vec::new(), |stat| self.details(stat, node.size));
        if !details.is_empty() {
            write!(self.out, "[{}]  ", details.join(" "))?;
        }
        let is_broken = node.link.as_ref().is_some_and(|(_, target)| target.is_none());
        self.name(name, node.stat.as_ref(), is_broken)?;
        if let Some((target, stat)) = &node.link {
            self.out.write_all(b" -> ")?;
            self.name(whole(target), stat.as_ref(), false)?;
        }
        if let Some(closed) = node.closed {
            write!(self.out, "  [{}]", explanation(closed))?;
        }
        writeln!(self.out)?;
        let [branch, last_branch, trunk, gap] = match self.args.utf8_lines.unwrap_or(self.utf8) {
            _ if self.args.no_lines => [""; 4],
            true => ["├── ", "└── ", "│\u{a0}\u{a0} ", "    "],
            false => ["|-- ", "`-- ", "|   ", "    "],
        };
        for (index, child) in node.children.iter().enumerate() {
            let (is_last, length) = (index + 1 == node.children.len(), margin.len());
            write!(self.out, "{margin}{}", if is_last { last_branch } else { branch })?;
            margin.push_str(if is_last { gap } else { trunk });
            self.draw(child, self.shown_name(child), margin)?;
            margin.truncate(length);
        }
        Ok(())
    }

    fn name(&mut self, name: &[u8], stat: Option<&Metadata>, is_broken: bool) -> io::Result<()> {
        let args = self.args;
        let mode = stat.map_or(0, Metadata::mode);
        let color = self.colors.as_ref().and_then(|colors| colors.of(name, mode, is_broken));
        let mark = match mode & libc::S_IFMT {
            libc::S_IFDIR if !args.directories_only => "/",
            libc::S_IFIFO => "|",
            libc::S_IFSOCK => "=",
            libc::S_IFREG if mode & 0o111 != 0 => "*",
            _ => "",
        };
        let text = if args.raw_names {
            name.to_vec()
        } else if args.question_marks {
            String::from_iter(
                name.chars().map(|c| if c.is_control() || c == '\u{fffd}' { '?' } else { c }),
            )
            .into()
        } else if self.utf8 {
            visible(name, true).into()
        } else {
            visible(&name.replace("\\", "\\\\"), false)
                .replace(' ', if args.quote { " " } else { "\\ " })
                .into()
        };
        let quote: &[u8] = if args.quote { b"\"" } else { b"" };
        if let Some(color) = color {
            write!(self.out, "\x1b[{}m", color.as_bstr())?;
        }
        self.out.write_all(&[quote, &text, quote].concat())?;
        write!(
            self.out,
            "{}{}",
            if color.is_some() { "\x1b[0m" } else { "" },
            if args.classify { mark } else { "" }
        )
    }

    fn details(&self, stat: &Metadata, size: u64) -> Vec<String> {
        let args = self.args;
        let columns = [
            args.inodes.then(|| format!("{:7}", stat.ino())),
            args.mode.then(|| mode_letters(stat.mode())),
            args.user.then(|| format!("{:8}", owner(&self.users, stat.uid()))),
            args.group.then(|| format!("{:8}", owner(&self.groups, stat.gid()))),
            args.size.then(|| self.size(size)),
            args.date.then(|| self.date(stat)),
        ];
        columns.into_iter().flatten().collect()
    }

    fn size(&self, mut size: u64) -> String {
        let Some(unit) = self.args.unit else { return format!("{size:11}") };
        if size < unit {
            return format!("{size:4}");
        }
        let mut letters = if unit == 1000 { "kMGTPE" } else { "KMGTPE" };
        while size >= unit * unit {
            (size, letters) = (size / unit, &letters[1..]);
        }
        let decimals = usize::from(size / unit < 10);
        format!("{:3.decimals$}{}", size as f32 / unit as f32, &letters[..1])
    }

    fn date(&self, stat: &Metadata) -> String {
        let seconds = if self.args.order == Order::Changed { stat.ctime() } else { stat.mtime() };
        let is_recent = (0..=HALF_A_YEAR).contains(&time::now().0.saturating_sub(seconds));
        let usual = if is_recent { "%b %e %H:%M" } else { "%b %e  %Y" };
        let format =
            self.args.time_format.as_ref().map_or(usual.as_bytes(), |format| format.as_bytes());
        let text = Zone::Local.format(seconds, format);
        text.unwrap_or_default().to_str_lossy().into_owned()
    }

    fn json_document(&mut self, roots: &[Node], total: u64) -> io::Result<()> {
        self.out.write_all(b"[")?;
        for (index, root) in roots.iter().enumerate() {
            self.out.write_all(if index > 0 { b"," } else { b"" })?;
            self.json(root, whole(&root.path), 1)?;
        }
        self.new_line(0)?;
        if !self.args.no_report {
            self.out.write_all(b",")?;
            self.new_line(1)?;
            let size = if self.args.totals { format!(",\"size\":{total}") } else { String::new() };
            let files = if self.args.directories_only {
                String::new()
            } else {
                format!(",\"files\":{}", self.files)
            };
            write!(
                self.out,
                "{{\"type\":\"report\"{size},\"directories\":{}{files}}}",
                self.directories
            )?;
        }
        self.new_line(0)?;
        self.out.write_all(b"]\n")
    }

    fn new_line(&mut self, depth: usize) -> io::Result<()> {
        if self.args.no_lines { Ok(()) } else { write!(self.out, "\n{}", "  ".repeat(depth)) }
    }

    fn json(&mut self, node: &Node, name: &[u8], depth: usize) -> io::Result<()> {
        let kind = match node.stat.as_ref().map_or(0, Metadata::mode) & libc::S_IFMT {
            libc::S_IFDIR => "directory",
            libc::S_IFREG => "file",
            libc::S_IFLNK => "link",
            libc::S_IFIFO => "fifo",
            libc::S_IFSOCK => "socket",
            libc::S_IFCHR => "char",
            libc::S_IFBLK => "block",
            _ => "unknown",
        };
        self.new_line(depth)?;
        write!(self.out, "{{\"type\":\"{kind}\"")?;
        self.member("name", name)?;
        if let Some((target, _)) = &node.link {
            self.member("target", whole(target))?;
        }
        if let Some(stat) = &node.stat {
            self.json_details(stat, node.size)?;
        }
        if let Some(closed) = node.closed {
            write!(self.out, ",\"contents\":[{{\"error\": \"{}\"}}]", explanation(closed))?;
        }
        for (index, child) in node.children.iter().enumerate() {
            self.out.write_all(if index > 0 { b"," } else { b",\"contents\":[" })?;
            self.json(child, self.shown_name(child), depth + 1)?;
        }
        if !node.children.is_empty() {
            self.new_line(depth)?;
            self.out.write_all(b"]")?;
        }
        self.out.write_all(b"}")
    }

    fn json_details(&mut self, stat: &Metadata, size: u64) -> io::Result<()> {
        if self.args.inodes {
            write!(self.out, ",\"inode\":{}", stat.ino())?;
        }
        if self.args.mode {
            self.member("mode", format!("{:04o}", stat.mode() & 0o7777))?;
            self.member("prot", mode_letters(stat.mode()))?;
        }
        if self.args.user {
            self.member("user", owner(&self.users, stat.uid()))?;
        }
        if self.args.group {
            self.member("group", owner(&self.groups, stat.gid()))?;
        }
        if self.args.unit.is_some() {
            self.member("size", self.size(size).trim_start())?;
        } else if self.args.size {
            write!(self.out, ",\"size\":{size}")?;
        }
        if self.args.date { self.member("time", self.date(stat)) } else { Ok(()) }
    }

    fn member(&mut self, key: &str, value: impl AsRef<[u8]>) -> io::Result<()> {
        write!(self.out, ",\"{key}\":")?;
        self.out.write_all(&json_string(value.as_ref()))
    }
}

fn owner(accounts: &Accounts, id: u32) -> String {
    accounts.name(id).map_or_else(|| id.to_string(), String::from)
}

fn explanation(closed: Closed) -> String {
    match closed {
        Closed::Unreadable => "error opening dir".into(),
        Closed::Recursive => "recursive, not followed".into(),
        Closed::Crowded(count) => format!("{count} entries exceeds filelimit, not opening dir"),
    }
}
