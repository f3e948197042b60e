//! The listings of `unzip -l`, `-v` and `-Z`.

use std::io::{self, Write};

use agentbox_tool::listing::mode_letters;

use super::directory::{BZIP2, DEFLATED, ENCRYPTED, Entry, HAS_DESCRIPTOR, STORED};
use super::{saving, shown};
use crate::local_time;

#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    Short,
    Verbose,
    Info,
    Names,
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
        Listing::Info | Listing::Names => "",
    };
    out.write_all(if is_framed { heading.as_bytes() } else { b"" })?;
    for entry in entries {
        out.write_all(&[columns(listing, entry).as_bytes(), &shown(&entry.name), b"\n"].concat())?;
    }
    let sum = |part: fn(&Entry) -> u64| {
        entries.iter().fold(0u64, |sum, entry| sum.saturating_add(part(entry)))
    };
    let (size, packed) = (sum(|entry| entry.size), sum(|entry| entry.packed));
    let files = format!("{} file{}", entries.len(), if entries.len() == 1 { "" } else { "s" });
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
        Listing::Info if is_framed => {
            let saved = saving(size, packed, 1000) as f64 / 10.0;
            writeln!(
                out,
                "{files}, {size} bytes uncompressed, {packed} bytes compressed:  {saved:.1}%"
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
fn columns(listing: Listing, entry: &Entry) -> String {
    let Entry { size, packed, crc, .. } = *entry;
    let time = |format: &str| local_time(entry.modified()).strftime(format).to_string();
    let effort = char::from(b"NXFS"[usize::from(entry.flags >> 1 & 3)]);
    let (method, brief) = match entry.method {
        STORED => ("Stored".into(), "stor".into()),
        DEFLATED => (format!("Defl:{effort}"), format!("def{effort}")),
        BZIP2 => ("BZip2".into(), "bzp2".into()),
        other => (format!("Unk:{other:03}"), format!("u{other:03}")),
    };
    match listing {
        Listing::Names => String::new(),
        Listing::Short => format!("{size:9}  {}   ", time("%F %R")),
        Listing::Verbose => format!(
            "{size:8}  {method:7}{packed:8} {:3}% {} {crc:08x}  ",
            percent(size, packed),
            time("%F %R")
        ),
        Listing::Info => {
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
                "{mode} {major:2}.{minor} {system} {size:8} {text}{extra} {brief} {} ",
                time("%y-%b-%d %R")
            )
        }
    }
}
