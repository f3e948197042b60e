//! Lays the entries of a listing out in lines or columns.

use std::io::{self, Write};

use agentbox_tool::listing::mode_letters;
use agentbox_tool::{Call, locale};
use rustix::fs::{FileType, Stat, major, minor};
use unicode_width::UnicodeWidthChar;

use super::Entry;
use super::args::{Args, Layout, Marks};
use crate::files::cells::{self, Owners, Scale};

pub struct Printer<'a> {
    args: &'a Args,
    users: Owners,
    groups: Owners,
}

/// One of the fields before a name.
enum Cell {
    Left(String),
    Right(String),
}

impl<'a> Printer<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self { args, users: Owners::users(), groups: Owners::groups() }
    }

    fn disk_space(&self, blocks: u64) -> String {
        let kibibytes = Scale::plain(1024);
        cells::size(blocks.saturating_mul(512), self.args.scale.as_ref().unwrap_or(&kibibytes))
    }

    pub fn print_total(&self, call: &mut Call, entries: &[Entry]) -> io::Result<()> {
        if self.args.layout != Layout::Long && !self.args.blocks {
            return Ok(());
        }
        let blocks = entries.iter().filter_map(|entry| Some(entry.status?.st_blocks as u64));
        writeln!(call.out, "total {}", self.disk_space(blocks.sum()))
    }

    /// Prints the entries that are wanted, with fields as wide as any of the entries needs.
    pub fn print(
        &mut self,
        call: &mut Call,
        entries: &[Entry],
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> io::Result<()> {
        if !entries.iter().any(&is_wanted) {
            return Ok(());
        }
        let minors = entries.iter().filter_map(device).map(|(_, minor)| minor.to_string().len());
        let minor_width = minors.max().unwrap_or(0);
        let rows: Vec<_> = entries.iter().map(|entry| self.cells(entry, minor_width)).collect();
        let width_of = |column: usize| {
            let texts = rows.iter().map(|row| &row[column]);
            texts
                .map(|(Cell::Left(text) | Cell::Right(text))| text.chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..rows[0].len()).map(width_of).collect();
        let mut items = Vec::new();
        for (entry, row) in entries.iter().zip(&rows).filter(|(entry, _)| is_wanted(entry)) {
            if matches!(self.args.layout, Layout::Down | Layout::Across) {
                let mut item = Vec::new();
                self.write_item(&mut item, entry, row, &widths)?;
                items.push(item);
            } else {
                self.write_item(&mut call.out, entry, row, &widths)?;
                call.out.write_all(b"\n")?;
            }
        }
        if items.is_empty() { Ok(()) } else { self.print_columns(call, &items) }
    }

    fn cells(&mut self, entry: &Entry, minor_width: usize) -> Vec<Cell> {
        let (args, status) = (self.args, entry.status.as_ref());
        let known = |text: &dyn Fn(&Stat) -> String| Cell::Right(status.map_or("?".into(), text));
        let mut row = Vec::new();
        row.extend(args.inodes.then(|| known(&|stat| stat.st_ino.to_string())));
        row.extend(args.blocks.then(|| known(&|stat| self.disk_space(stat.st_blocks as u64))));
        if args.layout != Layout::Long {
            return row;
        }
        let mut mode = match status {
            Some(stat) => mode_letters(stat.st_mode),
            None => mode_letters(entry.kind.as_raw_mode())[..1].to_owned() + "?????????",
        };
        mode.extend(entry.access);
        row.extend([Cell::Left(mode), known(&|stat| stat.st_nlink.to_string())]);
        let owner = |owners: &mut Owners, id: Option<u32>| match id {
            Some(id)
                if !args.numeric
                    && let Some(name) = owners.name(id) =>
            {
                Cell::Left(name)
            }
            Some(id) => Cell::Right(id.to_string()),
            None => Cell::Left("?".into()),
        };
        row.extend(
            (!args.no_owner).then(|| owner(&mut self.users, status.map(|stat| stat.st_uid))),
        );
        row.extend(
            (!args.no_group).then(|| owner(&mut self.groups, status.map(|stat| stat.st_gid))),
        );
        row.push(known(&|stat| match (device(entry), &args.scale) {
            (Some((major, minor)), _) => format!("{major}, {minor:minor_width$}"),
            (None, Some(scale)) => cells::size(stat.st_size as u64, scale),
            (None, None) => stat.st_size.to_string(),
        }));
        row
    }

    fn write_item(
        &self,
        out: &mut impl Write,
        entry: &Entry,
        row: &[Cell],
        widths: &[usize],
    ) -> io::Result<()> {
        for (cell, &width) in row.iter().zip(widths) {
            match cell {
                Cell::Left(text) => write!(out, "{text:<width$} ")?,
                Cell::Right(text) => write!(out, "{text:>width$} ")?,
            }
        }
        if self.args.layout == Layout::Long {
            let show = |time| cells::time(time, self.args.time_style);
            match entry.time(self.args.clock) {
                Some(time) => write!(out, "{} ", show(time))?,
                None => write!(out, "{:>1$} ", "?", show((0, 0)).len())?,
            }
        }
        out.write_all(&entry.name)?;
        let mode = match &entry.link {
            Some(link) => {
                out.write_all(&[b" -> ", &link[..]].concat())?;
                entry.link_mode
            }
            None if entry.kind.is_symlink() && self.args.layout == Layout::Long => None,
            None => Some(entry.status.map_or(entry.kind.as_raw_mode(), |stat| stat.st_mode)),
        };
        out.write_all(mode.map_or("", |mode| self.mark(mode)).as_bytes())
    }

    fn mark(&self, mode: u32) -> &'static str {
        match (self.args.marks, FileType::from_raw_mode(mode)) {
            (Marks::Directories | Marks::All, FileType::Directory) => "/",
            (Marks::All, FileType::Symlink) => "@",
            (Marks::All, FileType::Fifo) => "|",
            (Marks::All, FileType::Socket) => "=",
            (Marks::All, FileType::RegularFile) if mode & 0o111 != 0 => "*",
            _ => "",
        }
    }

    /// Uses as many columns as fit, with tabs to reach them where that saves spaces.
    fn print_columns(&self, call: &mut Call, items: &[Vec<u8>]) -> io::Result<()> {
        const NARROWEST: usize = 3;
        let from_environment =
            || std::env::var("COLUMNS").ok()?.parse().ok().filter(|&width| width > 0);
        let line: usize = self.args.width.or_else(from_environment).unwrap_or(80);
        let is_utf8 = locale::is_utf8();
        let lengths: Vec<_> = items.iter().map(|item| display_width(item, is_utf8)).collect();
        let is_down = self.args.layout == Layout::Down;
        let widths_of = |columns: usize| {
            let (mut widths, rows) = (vec![NARROWEST; columns], items.len().div_ceil(columns));
            for (at, length) in lengths.iter().enumerate() {
                let column = if is_down { at / rows } else { at % columns };
                widths[column] =
                    widths[column].max(length + if column + 1 < columns { 2 } else { 0 });
            }
            widths
        };
        let fits = |widths: &Vec<usize>| {
            widths.iter().sum::<usize>() < line || widths.iter().all(|&width| width == NARROWEST)
        };
        let most = line.div_ceil(NARROWEST).min(items.len());
        let widths = (2..=most).rev().map(widths_of).find(fits).unwrap_or_else(|| vec![0]);
        let rows = items.len().div_ceil(widths.len());
        for row in 0..rows {
            let (mut reached, mut start) = (0, 0);
            for (column, width) in widths.iter().enumerate() {
                let at = if is_down { column * rows + row } else { row * widths.len() + column };
                let Some(item) = items.get(at) else { break };
                while reached < start {
                    let tabs = start / 8 > (reached + 1) / 8;
                    call.out.write_all(if tabs { b"\t" } else { b" " })?;
                    reached += if tabs { 8 - reached % 8 } else { 1 };
                }
                call.out.write_all(item)?;
                (reached, start) = (start + lengths[at], start + width);
            }
            call.out.write_all(b"\n")?;
        }
        Ok(())
    }
}

fn device(entry: &Entry) -> Option<(u32, u32)> {
    let is_device = entry.kind.is_char_device() || entry.kind.is_block_device();
    entry.status.filter(|_| is_device).map(|stat| (major(stat.st_rdev), minor(stat.st_rdev)))
}

fn display_width(text: &[u8], is_utf8: bool) -> usize {
    if !is_utf8 {
        return text.iter().filter(|byte| (b' '..=b'~').contains(byte)).count();
    }
    let width =
        |valid: &str| valid.chars().filter_map(|character| character.width()).sum::<usize>();
    text.utf8_chunks().map(|chunk| width(chunk.valid()) + chunk.invalid().len()).sum()
}
