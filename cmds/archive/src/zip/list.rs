//! The listings of `unzip -l`, `-v` and `-Z`.

use std::io::{self, Write};

use agentbox_common::mode::mode_letters;
use agentbox_common::time::Zone;

use super::directory::{BZIP2, DEFLATED, ENCRYPTED, Entry, HAS_DESCRIPTOR, STORED};
use super::{saving, shown};
use crate::format_time;

#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Short,
    Verbose,
    Info,
    InfoWithSaving,
    InfoWithSize,
    Names,
    FramedNames,
}

/// What the options after `-Z` ask for.
#[derive(Clone, Copy, Default)]
pub struct Info {
    pub listing: Option<Listing>,
    pub heading: bool,
    pub totals: bool,
    pub sortable_times: bool,
}

impl Info {
    /// With what is shown by default, which depends on whether members are named.
    pub fn settled(self, has_patterns: bool) -> Self {
        let is_bare = !self.heading && !self.totals;
        match self.listing {
            Some(Listing::Names) => Self { heading: false, totals: false, ..self },
            Some(Listing::FramedNames) => self,
            None if !is_bare && !has_patterns => self,
            listing => Self {
                listing: listing.or(Some(Listing::Info)),
                heading: self.heading || !has_patterns,
                totals: self.totals || !has_patterns,
                ..self
            },
        }
    }

    pub fn print(self, out: &mut impl Write, entries: &[&Entry]) -> io::Result<()> {
        self.listing.map_or(Ok(()), |listing| rows(out, listing, entries, self.sortable_times))?;
        let (size, packed, files) = totals(entries);
        let saved = saving(size, packed, 1000) as f64 / 10.0;
        let line = format!(
            "{files}, {size} bytes uncompressed, {packed} bytes compressed:  {saved:.1}%\n"
        );
        out.write_all(if self.totals { line.as_bytes() } else { b"" })
    }
}

fn rows(
    out: &mut impl Write,
    listing: Listing,
    entries: &[&Entry],
    sortable_times: bool,
) -> io::Result<()> {
    entries.iter().try_for_each(|entry| {
        out.write_all(
            &[columns(listing, entry, sortable_times).as_bytes(), &shown(&entry.name), b"\n"]
                .concat(),
        )
    })
}

fn totals(entries: &[&Entry]) -> (u64, u64, String) {
    let sum = |part: fn(&Entry) -> u64| {
        entries.iter().fold(0u64, |sum, entry| sum.saturating_add(part(entry)))
    };
    let files = format!("{} file{}", entries.len(), if entries.len() == 1 { "" } else { "s" });
    (sum(|entry| entry.size), sum(|entry| entry.packed), files)
}

/// `is_framed` adds the headings and the totals.
pub fn print(
    out: &mut impl Write,
    listing: Listing,
    entries: &[&Entry],
    is_framed: bool,
) -> io::Result<()> {
    let heading = match listing {
        Listing::Short => {
            "  Length      Date    Time    Name\n---------  ---------- -----   ----\n"
        }
        Listing::Verbose => concat!(
            " Length   Method    Size  Cmpr    Date    Time   CRC-32   Name\n",
            "--------  ------  ------- ---- ---------- ----- --------  ----\n"
        ),
        _ => "",
    };
    out.write_all(if is_framed { heading.as_bytes() } else { b"" })?;
    rows(out, listing, entries, false)?;
    let (size, packed, files) = totals(entries);
    match listing {
        Listing::Short if is_framed => {
            writeln!(out, "---------{:21}-------\n{size:9}{:21}{files}", "", "")
        }
        Listing::Verbose if is_framed => {
            writeln!(out, "--------          -------  ---{:28}-------", "")?;
            writeln!(
                out,
                "{size:8}         {packed:8} {:3}%{:28}{files}",
                percent(size, packed),
                ""
            )
        }
        _ => Ok(()),
    }
}

fn percent(size: u64, packed: u64) -> i128 {
    let tenths = saving(size, packed, 1000);
    (tenths + 5 * tenths.signum()) / 10
}

/// What comes before a member's name.
fn columns(listing: Listing, entry: &Entry, sortable_times: bool) -> String {
    let Entry { size, packed, crc, .. } = *entry;
    let time = |format: &str| format_time(Zone::Local, entry.modified(), format);
    let effort = char::from(b"NXFS"[usize::from(entry.flags >> 1 & 3)]);
    let (method, brief) = match entry.method {
        STORED => ("Stored".into(), "stor".into()),
        DEFLATED => (format!("Defl:{effort}"), format!("def{effort}")),
        BZIP2 => ("BZip2".into(), "bzp2".into()),
        other => (format!("Unk:{other:03}"), format!("u{other:03}")),
    };
    match listing {
        Listing::Names | Listing::FramedNames => String::new(),
        Listing::Short => format!("{size:9}  {}   ", time("%F %R")),
        Listing::Verbose => format!(
            "{size:8}  {method:7}{packed:8} {:3}% {} {crc:08x}  ",
            percent(size, packed),
            time("%F %R")
        ),
        Listing::Info | Listing::InfoWithSaving | Listing::InfoWithSize => {
            let more = match listing {
                Listing::InfoWithSaving => format!("{:3}%", (saving(size, packed, 1000) + 5) / 10),
                Listing::InfoWithSize => format!(" {packed:8}"),
                _ => String::new(),
            };
            let dos = if entry.is_directory() { "drwx---   " } else { "-rw----   " };
            let (mode, system) =
                entry.mode().map_or((dos.into(), "fat"), |mode| (mode_letters(mode), "unx"));
            let text = char::from(
                b"btBT"[usize::from(entry.is_text) + 2 * usize::from(entry.flags & ENCRYPTED)],
            );
            let extra = char::from(
                b"-xlX"[usize::from(!entry.extra.is_empty())
                    + 2 * usize::from(entry.flags & HAS_DESCRIPTOR != 0)],
            );
            let (major, minor) = ((entry.made_by & 255) / 10, (entry.made_by & 255) % 10);
            format!(
                "{mode} {major:2}.{minor} {system} {size:8} {text}{extra}{more} {brief} {} ",
                time(if sortable_times { "%Y%m%d.%H%M%S" } else { "%y-%b-%d %R" })
            )
        }
    }
}
