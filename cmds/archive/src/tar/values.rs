//! The values that `tar`'s options take: owners, dates, lists and styles of backup.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentbox_common::accounts::Accounts;
use agentbox_common::escape;
use agentbox_common::replace::last_backup_number;
use agentbox_common::time;
use agentbox_tool::options::choose;
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result, input};
use bstr::ByteSlice;

use super::header::Time;
use super::report::cannot;
use crate::codec::Codec;

/// A name, and perhaps a number.
pub type Owner = (Vec<u8>, Option<u32>);

pub fn owner(value: &[u8], accounts: &Accounts) -> Owner {
    let number = |text: &[u8]| text.to_str().ok()?.parse().ok();
    let name_of = |id| accounts.name(id).unwrap_or_default().into();
    match (value.split_once_str(":"), number(value)) {
        (Some((b"", id)), _) => (number(id).map(name_of).unwrap_or_default(), number(id)),
        (Some((name, id)), _) => (name.to_vec(), number(id).or_else(|| accounts.id(name))),
        (None, Some(id)) => (name_of(id), Some(id)),
        (None, None) => (value.to_vec(), accounts.id(value)),
    }
}

pub fn owner_map(file: &OsStr, accounts: &Accounts) -> Result<HashMap<u32, Owner>> {
    let mut map = HashMap::new();
    for line in lines(file, b'\n')? {
        let fields: Vec<_> = line.fields().take_while(|field| field[0] != b'#').collect();
        let entry = match fields[..] {
            [] => continue,
            [old, new] => owner(old, accounts).1.map(|id| (id, owner(new, accounts))),
            _ => None,
        };
        let malformed = || format!("{}: malformed line: {}", file.display(), line.as_bstr());
        map.extend([entry.ok_or_else(|| Error::new(malformed()))?]);
    }
    Ok(map)
}

/// A date, or the time of a file whose name starts with a slash or a dot.
pub fn date(value: &OsStr) -> Result<Time> {
    let (seconds, nanoseconds) = if matches!(value.as_bytes(), [b'/' | b'.', ..]) {
        let stat = Path::new(value).symlink_metadata();
        let stat = stat.map_err(|error| cannot("stat", value.as_bytes(), &error))?;
        (stat.mtime(), stat.mtime_nsec())
    } else {
        time::parse_date(value.as_bytes(), time::now())
            .ok_or_else(|| Error::usage(format!("unknown date format {}", quote(value))))?
    };
    Ok((seconds, nanoseconds as u32))
}

/// The lines of a file that are not empty.
pub fn lines(file: &OsStr, terminator: u8) -> Result<Vec<Vec<u8>>> {
    let text = input::read(file).map_err(|error| Error::io(file, &error))?;
    let lines = text.split(|&byte| byte == terminator);
    Ok(lines.filter(|line| !line.is_empty()).map(Vec::from).collect())
}

/// Splits text at the blanks that no quotation mark or backslash protects.
pub fn words(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut open) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if open.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\'' | b'"' if open.is_none() => open = Some(byte),
            _ if open == Some(byte) => open = None,
            b'\\' if open != Some(b'\'') => word.extend(bytes.next()),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// A name with the escapes of a listing undone.
pub fn unquote(mut text: &[u8]) -> Vec<u8> {
    let mut name = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let byte;
        (byte, text) = match (first, rest) {
            (b'\\', [b'?', rest @ ..]) => (0x7f, rest),
            (b'\\', _) => escape::standard(rest).unwrap_or((*first, rest)),
            _ => (*first, rest),
        };
        name.push(byte);
    }
    name
}

/// An archive's name without its directories and suffixes.
pub fn archive_stem(name: &[u8]) -> Option<&[u8]> {
    let (stem, suffix) = name.rsplit_str("/").next()?.rsplit_once_str(".")?;
    let is_known = suffix == b"tar" || Codec::from_word(suffix) != Codec::None;
    Some(stem.strip_suffix(b".tar").unwrap_or(stem)).filter(|stem| is_known && !stem.is_empty())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Backup {
    Simple,
    Numbered,
    NumberedIfAlready,
}

impl Backup {
    pub fn parse(style: Option<OsString>) -> Result<Option<Self>> {
        let [simple, numbered, existing] =
            [Self::Simple, Self::Numbered, Self::NumberedIfAlready].map(Some);
        let styles = [
            ("none", None),
            ("off", None),
            ("simple", simple),
            ("never", simple),
            ("existing", existing),
            ("nil", existing),
            ("numbered", numbered),
            ("t", numbered),
        ];
        let style = style.or_else(|| env::var_os("VERSION_CONTROL")).filter(|it| !it.is_empty());
        style.map_or(Ok(existing), |style| choose("--backup", &style, &styles))
    }

    pub fn name(self, path: &Path, suffix: Option<OsString>) -> PathBuf {
        let last = (self != Self::Simple).then(|| last_backup_number(path)).flatten();
        let suffix = if self == Self::Numbered || last.is_some() {
            format!(".~{}~", last.unwrap_or(0).saturating_add(1)).into()
        } else {
            let suffix = suffix.or_else(|| env::var_os("SIMPLE_BACKUP_SUFFIX"));
            suffix
                .filter(|it| !it.is_empty() && !it.as_bytes().contains(&b'/'))
                .unwrap_or("~".into())
        };
        OsString::from_iter([path.as_os_str(), &suffix]).into()
    }
}
