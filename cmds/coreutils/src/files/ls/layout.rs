//! Lays the entries of a listing out in lines or columns.

use std::io::{self, Write};
use std::path::Path;

use agentbox_common::accounts::Accounts;
use agentbox_common::mode::mode_letters;
use agentbox_tool::Call;
use rustix::fs::{Stat, major, minor};

use super::Entry;
use super::args::{Args, Layout};
use super::color::Palette;
use super::names::Names;
use crate::files::cells::{self, Scale};
use crate::files::quoting::Style;

pub struct Printer<'a> {
    args: &'a Args,
    pub names: Names<'a>,
    users: Accounts,
    groups: Accounts,
    /// The line that is being set, and how many bytes came before it.
    line: Vec<u8>,
    written: usize,
    /// For `--dired`, where the names of files and of directories start and end.
    places: [Vec<usize>; 2],
}

/// One of the fields before a name.
enum Cell {
    Left(String),
    Right(String),
}

/// An entry, with the fields before its name.
type Item<'a> = (&'a Entry, String);

impl<'a> Printer<'a> {
    pub fn new(args: &'a Args, palette: Option<Palette>) -> Self {
        let (names, users, groups) =
            (Names::new(args, palette), Accounts::users(), Accounts::groups());
        Self {
            args,
            names,
            users,
            groups,
            line: Vec::new(),
            written: 0,
            places: Default::default(),
        }
    }

    fn disk_space(&self, blocks: u64) -> String {
        let kibibytes = Scale::plain(1024);
        cells::size(
            blocks.saturating_mul(512),
            self.args.block_scale.as_ref().unwrap_or(&kibibytes),
        )
    }

    fn indent(&mut self) {
        self.line.extend(if self.args.dired { &b"  "[..] } else { b"" });
    }

    fn flush(&mut self, call: &mut Call) -> io::Result<()> {
        self.written += self.line.len();
        call.out.write_all(self.line.drain(..).as_slice())
    }

    fn end_line(&mut self, call: &mut Call) -> io::Result<()> {
        self.line.push(if self.args.zero { 0 } else { b'\n' });
        self.flush(call)
    }

    fn note(&mut self, list: usize, place: [usize; 2]) {
        if self.args.dired {
            self.places[list].extend(place.map(|at| self.written + at));
        }
    }

    pub fn print_gap(&mut self, call: &mut Call) -> io::Result<()> {
        self.line.push(b'\n');
        self.flush(call)
    }

    pub fn print_heading(&mut self, call: &mut Call, dir: &Path) -> io::Result<()> {
        self.indent();
        let place = self.names.write_heading(&mut self.line, dir);
        self.note(1, place);
        self.line.extend(b":\n");
        self.flush(call)
    }

    pub fn print_total(&mut self, call: &mut Call, entries: &[Entry]) -> io::Result<()> {
        if self.args.layout != Layout::Long && !self.args.blocks {
            return Ok(());
        }
        let blocks = entries.iter().filter_map(|entry| Some(entry.status?.st_blocks as u64));
        self.indent();
        self.line.extend(format!("total {}", self.disk_space(blocks.sum())).bytes());
        self.end_line(call)
    }

    pub fn finish(&mut self, call: &mut Call) -> io::Result<()> {
        if let Some(palette) = &self.names.palette {
            palette.finish(&mut self.line);
        }
        if self.args.dired {
            for (label, places) in ["//DIRED//", "//SUBDIRED//"].iter().zip(&self.places) {
                let numbers: String = places.iter().map(|place| format!(" {place}")).collect();
                if !places.is_empty() {
                    writeln!(self.line, "{label}{numbers}")?;
                }
            }
            let style = self.args.quoting.unwrap_or(Style::Literal).name();
            writeln!(self.line, "//DIRED-OPTIONS// --quoting-style={style}")?;
        }
        self.flush(call)
    }

    /// Prints the entries that are wanted, with fields as wide as any of the entries needs.
    pub fn print(
        &mut self,
        call: &mut Call,
        dir: &Path,
        entries: &[Entry],
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> io::Result<()> {
        if !entries.iter().any(&is_wanted) {
            return Ok(());
        }
        let devices = entries.iter().filter_map(device);
        let minor_width = devices.map(|(_, minor)| minor.to_string().len()).max().unwrap_or(0);
        let rows: Vec<_> = entries.iter().map(|entry| self.cells(entry, minor_width)).collect();
        let length = |(Cell::Left(text) | Cell::Right(text)): &Cell| text.chars().count();
        let width_of = |column: usize| match self.args.layout {
            Layout::Commas => 0,
            _ => rows.iter().map(|row| length(&row[column])).max().unwrap_or(0),
        };
        let widths: Vec<_> = (0..rows[0].len()).map(width_of).collect();
        let pad = |(cell, &width): (&Cell, &usize)| match cell {
            Cell::Left(text) => format!("{text:<width$} "),
            Cell::Right(text) => format!("{text:>width$} "),
        };
        let wanted = entries.iter().zip(&rows).filter(|(entry, _)| is_wanted(entry));
        let mut items =
            wanted.map(|(entry, row)| (entry, row.iter().zip(&widths).map(pad).collect()));
        match self.args.layout {
            Layout::Lines | Layout::Long => items.try_for_each(|item| {
                self.write_item(dir, &item, 0);
                self.end_line(call)
            }),
            Layout::Commas => self.print_running(call, dir, items, b','),
            _ if self.args.width == Some(0) => self.print_running(call, dir, items, b' '),
            _ => self.print_columns(call, dir, &items.collect::<Vec<_>>()),
        }
    }

    fn cells(&mut self, entry: &Entry, minor_width: usize) -> Vec<Cell> {
        let (args, status) = (self.args, entry.status.as_ref());
        let known = |text: &dyn Fn(&Stat) -> String| Cell::Right(status.map_or("?".into(), text));
        let context = args.context.then(|| entry.context.clone().unwrap_or("?".into()));
        let mut row = Vec::new();
        row.extend(args.inodes.then(|| known(&|stat| stat.st_ino.to_string())));
        row.extend(args.blocks.then(|| known(&|stat| self.disk_space(stat.st_blocks as u64))));
        if args.layout != Layout::Long {
            row.extend(context.map(Cell::Right));
            return row;
        }
        let mut mode = match status {
            Some(stat) => mode_letters(stat.st_mode),
            None => mode_letters(entry.kind.as_raw_mode())[..1].to_owned() + "?????????",
        };
        mode.extend(entry.access);
        row.extend([Cell::Left(mode), known(&|stat| stat.st_nlink.to_string())]);
        let owner = |owners: &Accounts, id: Option<u32>| match id {
            Some(id)
                if !args.numeric
                    && let Some(name) = owners.name(id) =>
            {
                Cell::Left(name.into())
            }
            Some(id) => Cell::Right(id.to_string()),
            None => Cell::Left("?".into()),
        };
        let (user, group) = status.map(|stat| (stat.st_uid, stat.st_gid)).unzip();
        row.extend((!args.no_owner).then(|| owner(&self.users, user)));
        row.extend((!args.no_group).then(|| owner(&self.groups, group)));
        row.extend(args.author.then(|| owner(&self.users, user)));
        row.extend(context.map(Cell::Left));
        row.push(known(&|stat| match (device(entry), &args.scale) {
            (Some((major, minor)), _) => format!("{major}, {minor:minor_width$}"),
            (None, Some(scale)) => cells::size(stat.st_size as u64, scale),
            (None, None) => stat.st_size.to_string(),
        }));
        row
    }

    fn write_item(&mut self, dir: &Path, (entry, fields): &Item, mut column: usize) {
        if let Some(palette) = &mut self.names.palette {
            palette.start_entry(&mut self.line);
        }
        self.indent();
        let start = self.line.len();
        self.line.extend(fields.bytes());
        let is_long = self.args.layout == Layout::Long;
        if is_long {
            let show = |time| self.args.time_style.show(time);
            self.line.extend(entry.time.map(show).unwrap_or_else(|| {
                [vec![b' '; show((0, 0)).len().saturating_sub(1)], b"?".into()].concat()
            }));
            self.line.push(b' ');
            column = self.line.len() - start;
        }
        let place = self.names.write(&mut self.line, dir, entry, false, column);
        self.note(0, place);
        let mode = match &entry.link {
            Some(_) => {
                self.line.extend(b" -> ");
                self.names.write(
                    &mut self.line,
                    dir,
                    entry,
                    true,
                    column + place[1] - place[0] + 4,
                );
                entry.link_mode
            }
            None if entry.kind.is_symlink() && is_long => None,
            None => Some(entry.mode()),
        };
        self.line.extend(mode.map_or("", |mode| self.names.mark(mode)).bytes());
    }

    fn length(&self, (entry, fields): &Item) -> usize {
        fields.len() + self.names.width(&entry.name) + self.names.mark(entry.mode()).len()
    }

    /// Fills each line with as many items as fit, with `separator` and a space between them.
    fn print_running<'e>(
        &mut self,
        call: &mut Call,
        dir: &Path,
        items: impl Iterator<Item = Item<'e>>,
        separator: u8,
    ) -> io::Result<()> {
        let (width, mut column) = (self.args.width.unwrap_or(80), 0);
        for (at, item) in items.enumerate() {
            let length = self.length(&item);
            if at > 0 {
                self.line.push(separator);
                if width == 0 || column + length + 2 < width {
                    self.line.push(b' ');
                    column += 2;
                } else {
                    self.end_line(call)?;
                    column = 0;
                }
            }
            self.write_item(dir, &item, column);
            column += length;
        }
        self.end_line(call)
    }

    /// Uses as many columns as fit, with tabs to reach them where that saves spaces.
    fn print_columns(&mut self, call: &mut Call, dir: &Path, items: &[Item]) -> io::Result<()> {
        const NARROWEST: usize = 3;
        let line = self.args.width.unwrap_or(80);
        let tab = if self.names.palette.is_some() { 0 } else { self.args.tab_size.unwrap_or(8) };
        let lengths: Vec<_> = items.iter().map(|item| self.length(item)).collect();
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
                    let tabs = tab > 0 && start / tab > (reached + 1) / tab;
                    self.line.push(if tabs { b'\t' } else { b' ' });
                    reached += if tabs { tab - reached % tab } else { 1 };
                }
                self.write_item(dir, item, start);
                (reached, start) = (start + lengths[at], start + width);
            }
            self.end_line(call)?;
        }
        Ok(())
    }
}

fn device(entry: &Entry) -> Option<(u32, u32)> {
    let is_device = entry.kind.is_char_device() || entry.kind.is_block_device();
    entry.status.filter(|_| is_device).map(|stat| (major(stat.st_rdev), minor(stat.st_rdev)))
}
