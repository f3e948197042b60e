//! Writes the names in a listing: quoted, coloured, marked and linked.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::locale;
use rustix::fs::FileType;

use super::Entry;
use super::args::{Args, Layout, Marks};
use super::color::Palette;
use crate::files::canonical::{Existence, canonicalize};
use crate::files::quoting::{Style, display_width, pieces};

pub struct Names<'a> {
    args: &'a Args,
    pub palette: Option<Palette>,
    is_utf8: bool,
    /// Whether names with no quotation marks get a space, to line up with those that have them.
    pads: bool,
}

impl<'a> Names<'a> {
    pub fn new(args: &'a Args, palette: Option<Palette>) -> Self {
        Self { args, palette, is_utf8: locale::is_utf8(), pads: false }
    }

    /// Looks over the entries that are about to be listed together.
    pub fn prepare(&mut self, entries: &[Entry]) {
        let is_aligned = match self.args.layout {
            Layout::Long => true,
            Layout::Down | Layout::Across => self.args.width != Some(0),
            Layout::Lines | Layout::Commas => false,
        };
        self.pads = is_aligned
            && self.args.quoting.is_some_and(Style::varies)
            && entries.iter().any(|entry| self.is_quoted(&entry.name));
    }

    fn special(&self) -> &'static str {
        match (self.args.quoting == Some(Style::Escape), self.args.marks) {
            (true, Marks::Kinds) => " *=>@|",
            (true, Marks::All) => " =>@|",
            (true, _) => " ",
            (false, Marks::Kinds) => "*=>@|",
            (false, Marks::All) => "=>@|",
            (false, _) => "",
        }
    }

    fn is_quoted(&self, name: &[u8]) -> bool {
        self.args.quoting.is_some_and(|style| style.quote(name, self.special()) != name)
    }

    fn shown<'n>(&self, name: &'n [u8], special: &str) -> Cow<'n, [u8]> {
        let text =
            self.args.quoting.map_or(name.into(), |style| Cow::from(style.quote(name, special)));
        if !self.args.hides_controls {
            return text;
        }
        let pieces = pieces(&text, self.is_utf8).into_iter();
        pieces
            .flat_map(|(shown, bytes)| if shown.is_some() { bytes } else { b"?" })
            .copied()
            .collect()
    }

    /// The columns that a name takes.
    pub fn width(&self, name: &[u8]) -> usize {
        display_width(&self.shown(name, self.special()), self.is_utf8)
            + usize::from(self.pads && !self.is_quoted(name))
    }

    /// Each of these returns where in `out` the name itself is.
    pub fn write_heading(&self, out: &mut Vec<u8>, dir: &Path) -> [usize; 2] {
        self.write_linked(out, &self.shown(dir.as_os_str().as_bytes(), ":"), dir, false)
    }

    /// Writes an entry's name, or the one that it links to, from `column` on.
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        dir: &Path,
        entry: &Entry,
        is_target: bool,
        column: usize,
    ) -> [usize; 2] {
        let name = entry.link.as_ref().filter(|_| is_target).unwrap_or(&entry.name);
        let is_padded = self.pads && !is_target && !self.is_quoted(name);
        out.extend(is_padded.then_some(b' '));
        let code = self.palette.as_ref().and_then(|palette| palette.choose(entry, is_target));
        if let (Some(palette), Some(code)) = (&mut self.palette, &code) {
            palette.start_name(out, code);
        }
        let text = self.shown(name, self.special());
        let path = self.args.hyperlinks.then(|| dir.join(OsStr::from_bytes(&entry.name)));
        let skips_marks = self.pads && self.is_quoted(name);
        let place = self.write_linked(out, &text, &path.unwrap_or_default(), skips_marks);
        if let Some(palette) = &mut self.palette {
            let line = |column: usize| column.checked_div(self.args.width.unwrap_or(80));
            let end = (column + text.len() + usize::from(is_padded)).saturating_sub(1);
            palette.end_name(out, code.is_some(), line(column) != line(end));
        }
        place
    }

    fn write_linked(
        &self,
        out: &mut Vec<u8>,
        text: &[u8],
        path: &Path,
        skips_marks: bool,
    ) -> [usize; 2] {
        let real = self.args.hyperlinks.then(|| canonicalize(path, Existence::None, true).ok());
        let Some(real) = real.flatten() else {
            out.extend(text);
            return [out.len() - text.len(), out.len()];
        };
        let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/~-._".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02x}"),
        };
        let system = rustix::system::uname();
        let address = system.nodename().to_bytes().iter().chain(real.as_os_str().as_bytes());
        let start = format!("\x1b]8;;file://{}\x07", address.map(encode).collect::<String>());
        let (before, rest) = text.split_at(usize::from(skips_marks));
        let (inside, after) = rest.split_at(rest.len() - usize::from(skips_marks));
        out.extend([before, start.as_bytes(), inside, b"\x1b]8;;\x07", after].concat());
        [out.len(); 2]
    }

    pub fn mark(&self, mode: u32) -> &'static str {
        let (least, mark) = match FileType::from_raw_mode(mode) {
            FileType::Directory => (Marks::Directories, "/"),
            FileType::Symlink => (Marks::Kinds, "@"),
            FileType::Fifo => (Marks::Kinds, "|"),
            FileType::Socket => (Marks::Kinds, "="),
            FileType::RegularFile if mode & 0o111 != 0 => (Marks::All, "*"),
            _ => return "",
        };
        if self.args.marks >= least { mark } else { "" }
    }
}
