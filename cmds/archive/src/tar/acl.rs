//! The access control lists of `--acls`, which an archive holds as text and Linux as attributes.

use std::io;
use std::path::Path;

use agentbox_common::accounts::Accounts;
use bstr::ByteSlice;
use rustix::fs::{XattrFlags, lgetxattr, lremovexattr, lsetxattr};

use crate::invalid;

/// A file's own list, and the one that a directory hands down.
pub type Acls = [Option<Vec<u8>>; 2];

pub const KEYS: [&[u8]; 2] = [b"SCHILY.acl.access", b"SCHILY.acl.default"];
const ATTRIBUTES: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];
const VERSION: [u8; 4] = 2u32.to_le_bytes();
/// For each bit of an entry's tag, its word and which accounts it names one of.
const TAGS: [(&str, Option<usize>); 6] = [
    ("user", None),
    ("user", Some(0)),
    ("group", None),
    ("group", Some(1)),
    ("mask", None),
    ("other", None),
];

fn to_text(value: &[u8], accounts: &[Accounts; 2]) -> Option<Vec<u8>> {
    let mut text = String::new();
    for &[tag, _, rights, _, id @ ..] in value.strip_prefix(&VERSION)?.as_chunks::<8>().0 {
        let ((word, kind), id) = (TAGS.get(tag.trailing_zeros() as usize)?, u32::from_le_bytes(id));
        let name = kind.map(|kind| accounts[kind].name(id).map_or(id.to_string(), String::from));
        let letters = [(4, 'r'), (2, 'w'), (1, 'x')]
            .map(|(bit, it)| if rights & bit == 0 { '-' } else { it });
        text += &format!("{word}:{}:{}\n", name.unwrap_or_default(), String::from_iter(letters));
    }
    Some(text.into())
}

fn from_text(text: &[u8], accounts: &[Accounts; 2]) -> Option<Vec<u8>> {
    let mut entries = Vec::new();
    for line in text.split(|byte| b",\n".contains(byte)).filter(|line| !line.is_empty()) {
        // Other programs add the number after the rights.
        let [word, name, letters, ref number @ ..] = Vec::from_iter(line.split_str(":"))[..] else {
            return None;
        };
        let bit = TAGS
            .iter()
            .position(|it| it.0.as_bytes() == word && it.1.is_none() == name.is_empty())?;
        let id = TAGS[bit].1.map_or(Some(u32::MAX), |kind| {
            accounts[kind]
                .id(name)
                .or_else(|| number.first().unwrap_or(&name).to_str().ok()?.parse().ok())
        })?;
        let rights =
            b"rwx".iter().fold(0, |all, letter| all << 1 | u8::from(letters.contains(letter)));
        entries.push((1u8 << bit, id, rights));
    }
    entries.sort_unstable();
    let entry = |(tag, id, rights): (u8, u32, u8)| [[tag, 0, rights, 0], id.to_le_bytes()].concat();
    Some(VERSION.into_iter().chain(entries.into_iter().flat_map(entry)).collect())
}

pub fn read(path: &Path, accounts: &[Accounts; 2]) -> Acls {
    let mut value = vec![0; 64 * 1024];
    ATTRIBUTES.map(|name| {
        let size = lgetxattr(path, name, &mut value[..]).ok()?;
        to_text(&value[..size], accounts)
    })
}

/// A list that the archive lacks is removed, since the file may have inherited one.
pub fn restore(path: &Path, acls: &Acls, accounts: &[Accounts; 2]) -> io::Result<()> {
    for (name, text) in ATTRIBUTES.into_iter().zip(acls) {
        match text.as_ref().map(|text| from_text(text, accounts)) {
            None => drop(lremovexattr(path, name)),
            Some(None) => return Err(invalid("malformed, or of an unknown user or group")),
            Some(Some(value)) => lsetxattr(path, name, &value, XattrFlags::empty())?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_put_in_order_and_read_back() {
        let accounts = [Accounts::users(), Accounts::groups()];
        let value =
            from_text(b"other::---,user:gone:rw-:54321,mask::r-x,group::r--,user::rwx", &accounts);
        let text = to_text(&value.unwrap(), &accounts).unwrap();
        assert_eq!(
            text.as_bstr(),
            "user::rwx\nuser:54321:rw-\ngroup::r--\nmask::r-x\nother::---\n"
        );
        assert_eq!(from_text(b"mask:root:rwx", &accounts), None);
    }
}
