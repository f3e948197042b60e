//! The line that `-ls` prints.

use std::io::Write;

use agentbox_common::mode::mode_letters;
use bstr::ByteSlice;
use rustix::fs::{FileType, major, minor};

use super::entry::{Clock, Entry, SECOND};
use super::system::{Owner, System};

const HOUR: i128 = 3600 * SECOND;
const HALF_YEAR: i128 = 180 * 24 * HOUR;

pub fn write(entry: &Entry, system: &System, out: &mut Vec<u8>) -> rustix::io::Result<()> {
    let stat = entry.stat()?;
    let size = match entry.kind {
        FileType::BlockDevice | FileType::CharacterDevice => {
            format!("{:3}, {:3}", major(stat.st_rdev), minor(stat.st_rdev))
        }
        _ => stat.st_size.to_string(),
    };
    let modified = Clock::Modification.of(stat);
    let is_recent = (-HOUR..=HALF_YEAR).contains(&(system.started - modified));
    let cells = [
        stat.st_ino.to_string(),
        ((stat.st_blocks + 1) / 2).to_string(),
        stat.st_nlink.to_string(),
        system.name_or_id(Owner::User, stat).as_bstr().to_string(),
        system.name_or_id(Owner::Group, stat).as_bstr().to_string(),
        size,
    ];
    let mut widths = system.columns.get();
    widths
        .iter_mut()
        .zip(&cells)
        .for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    system.columns.set(widths);
    let ([inode, blocks, links, user, group, size], [a, b, c, d, e, f]) = (cells, widths);
    // Writing to a vector cannot fail.
    let _ = write!(
        out,
        "{inode:>a$} {blocks:>b$} {} {links:>c$} {user:d$} {group:e$} {size:>f$} {} ",
        mode_letters(stat.st_mode),
        system.format_time(modified, if is_recent { "%b %e %H:%M" } else { "%b %e  %Y" }).as_bstr(),
    );
    escape(entry.path, out);
    if let Some(target) = entry.link_target()? {
        out.extend_from_slice(b" -> ");
        escape(&target, out);
    }
    out.push(b'\n');
    Ok(())
}

fn escape(name: &[u8], out: &mut Vec<u8>) {
    for &byte in name {
        match byte {
            b'\\' | b' ' | b'"' => out.extend([b'\\', byte]),
            8..=10 | 12 | 13 => out.extend([b'\\', b"btnvfr"[usize::from(byte - 8)]]),
            b'!'..=b'~' => out.push(byte),
            _ => out.extend(format!("\\{byte:03o}").bytes()),
        }
    }
}
