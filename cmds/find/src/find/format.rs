//! The formats of `-printf`.

use agentbox_common::escape;
use agentbox_common::format::Layout;
use agentbox_common::mode::mode_letters;
use agentbox_tool::{Error, Result};
use rustix::fs::{self, AtFlags, FileType, Stat};
use rustix::io::Errno;

use super::entry::{self, Clock, Entry, SECOND};
use super::system::{Owner, System};

const MAX_WIDTH: usize = 1 << 20;

/// GNU find gives seconds ten decimals.
const CTIME: &str = "%a %b %e %H:%M:%S.%9f0 %Y";

pub struct Format(Vec<Piece>);

enum Piece {
    Byte(u8),
    Field(Layout, Field),
}

enum Field {
    Letter(u8),
    Time(Clock, String),
    Seconds(Clock),
}

impl Format {
    pub fn parse(mut text: &[u8], mut warn: impl FnMut(String)) -> Result<Self> {
        let mut pieces = Vec::new();
        loop {
            let start = text;
            let piece = match text.split_off_first() {
                None => break,
                Some(b'\\') if text.starts_with(b"c") => break,
                Some(b'\\') => escape(&mut text).map(Piece::Byte).ok_or("escape"),
                Some(b'%') => directive(&mut text)?.ok_or("format directive"),
                Some(byte) => Ok(Piece::Byte(*byte)),
            };
            match piece {
                Ok(piece) => pieces.push(piece),
                Err(what) => {
                    let taken = &start[..start.len() - text.len()];
                    warn(format!(
                        "warning: unrecognized {what} `{}'",
                        String::from_utf8_lossy(taken)
                    ));
                    pieces.extend(taken.iter().copied().map(Piece::Byte));
                }
            }
        }
        Ok(Self(pieces))
    }

    pub fn write(
        &self,
        entry: &Entry,
        system: &System,
        out: &mut Vec<u8>,
    ) -> rustix::io::Result<()> {
        for piece in &self.0 {
            // Writing to a vector cannot fail.
            let _ = match piece {
                Piece::Byte(byte) => {
                    out.push(*byte);
                    continue;
                }
                Piece::Field(layout, Field::Letter(b'd')) => {
                    layout.integer(out, b'd', entry.depth as i128)
                }
                Piece::Field(layout, Field::Letter(b'm')) => {
                    layout.integer(out, b'o', (entry.stat()?.st_mode & 0o7777).into())
                }
                Piece::Field(layout, Field::Letter(letter)) => {
                    layout.text(out, &field(*letter, entry, system)?)
                }
                Piece::Field(layout, Field::Time(clock, format)) => {
                    layout.text(out, &system.format_time(clock.of(entry.stat()?), format))
                }
                Piece::Field(layout, Field::Seconds(clock)) => {
                    let time = clock.of(entry.stat()?);
                    let text =
                        format!("{}.{:09}0", time.div_euclid(SECOND), time.rem_euclid(SECOND));
                    layout.text(out, text.as_bytes())
                }
            };
        }
        Ok(())
    }
}

fn escape(text: &mut &[u8]) -> Option<u8> {
    let Some((byte, rest)) = escape::standard(text) else {
        text.split_off_first();
        return None;
    };
    *text = rest;
    Some(byte)
}

fn directive(text: &mut &[u8]) -> Result<Option<Piece>> {
    let layout = Layout::take(text, b"");
    if layout.size() > MAX_WIDTH {
        return Err(Error::new(format!("a width or precision is greater than {MAX_WIDTH}")));
    }
    let letter =
        *text.split_off_first().ok_or_else(|| Error::new("error: % at end of format string"))?;
    let clock = Clock::named(letter.to_ascii_lowercase());
    let clock = clock.unwrap_or(Clock::Modification);
    let field = match letter {
        b'%' => return Ok(Some(Piece::Byte(b'%'))),
        b'a' | b'c' | b't' => Field::Time(clock, CTIME.to_owned()),
        b'A' | b'C' | b'T' => match text.split_off_first() {
            Some(b'@') => Field::Seconds(clock),
            Some(&kind) => match time_format(kind) {
                Some(format) => Field::Time(clock, format),
                None => return Ok(None),
            },
            None => return Ok(None),
        },
        b'B' | b'Z' | b'{' | b'[' | b'(' => {
            return Err(Error::new(format!(
                "the format directive `%{}' is not supported",
                char::from(letter)
            )));
        }
        _ if b"bdDfFgGhHiklmMnpPsSuUyY".contains(&letter) => Field::Letter(letter),
        _ => return Ok(None),
    };
    Ok(Some(Piece::Field(layout, field)))
}

fn time_format(kind: u8) -> Option<String> {
    Some(match kind {
        b'+' => "%F+%T.%9f0".to_owned(),
        b'S' => "%S.%9f0".to_owned(),
        b'T' | b'X' => "%T.%9f0".to_owned(),
        b'c' => "%a %b %e %T %Y".to_owned(),
        b'r' => "%I:%M:%S %p".to_owned(),
        b'x' => "%m/%d/%y".to_owned(),
        _ if kind.is_ascii_graphic() => {
            format!("%{}", char::from(kind))
        }
        _ => return None,
    })
}

fn type_letter(kind: FileType) -> u8 {
    entry::TYPES.iter().find(|(own, _)| *own == kind).map_or(b'U', |(_, letter)| *letter)
}

fn field(letter: u8, entry: &Entry, system: &System) -> rustix::io::Result<Vec<u8>> {
    let (root, below) = entry.path.split_at(entry.root_length);
    Ok(match letter {
        b'p' => entry.path.to_vec(),
        b'f' => entry.path[entry.base_start()..].to_vec(),
        b'h' => match memchr::memrchr(b'/', entry.trimmed_path())
            .or(memchr::memrchr(b'/', entry.path))
        {
            Some(slash) => entry.path[..slash].to_vec(),
            None => b".".to_vec(),
        },
        b'H' => root.to_vec(),
        b'P' => below.strip_prefix(b"/").unwrap_or(below).to_vec(),
        b'l' => entry.link_target()?.unwrap_or_default(),
        b'Y' if entry.kind == FileType::Symlink => {
            vec![match fs::statat(entry.directory, entry.name, AtFlags::empty()) {
                Ok(target) => type_letter(entry::type_of(&target)),
                Err(Errno::NOENT | Errno::NOTDIR) => b'N',
                Err(Errno::LOOP) => b'L',
                Err(_) => b'?',
            }]
        }
        b'y' | b'Y' => vec![type_letter(entry.kind)],
        b'u' => system.name_or_id(Owner::User, entry.stat()?),
        b'g' => system.name_or_id(Owner::Group, entry.stat()?),
        b'F' => system.file_system(entry.stat()?).to_vec(),
        b'M' => mode_letters(entry.stat()?.st_mode).into_bytes(),
        _ => figure(letter, entry.stat()?).into_bytes(),
    })
}

fn figure(letter: u8, stat: &Stat) -> String {
    match letter {
        b'b' => stat.st_blocks.to_string(),
        b'k' => ((stat.st_blocks + 1) / 2).to_string(),
        b'D' => stat.st_dev.to_string(),
        b'i' => stat.st_ino.to_string(),
        b'n' => stat.st_nlink.to_string(),
        b'U' => stat.st_uid.to_string(),
        b'G' => stat.st_gid.to_string(),
        b'S' if stat.st_size == 0 && stat.st_blocks == 0 => "1".to_owned(),
        b'S' => {
            let ratio = 512.0 * stat.st_blocks as f64 / stat.st_size as f64;
            format!("{ratio:.5e}").parse().unwrap_or(ratio).to_string()
        }
        _ => stat.st_size.to_string(),
    }
}
