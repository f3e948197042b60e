//! Changing a file that others may be changing too, and showing the change.
//!
//! Every tool that rewrites a file does it here. It takes the [`Lock`] before it reads the file, and
//! holds it until the new content is in place, so that concurrent changes all land. The file keeps
//! its [`FileAttributes`]. A tool that is stopped leaves the old content or the new, and no other file.
//!
//! A tool that streams turns the lock into a [`Rewrite`]:
//!
//! ```no_run
//! # use agentbox_common::rewrite::Lock;
//! # fn main() -> std::io::Result<()> {
//! let lock = Lock::open("notes.txt".as_ref())?;
//! let mut old = lock.reader()?;
//! let mut new = lock.replace_name()?;
//! std::io::copy(&mut old, &mut new)?;
//! new.commit() // Dropping it instead leaves the file as it was.
//! # }
//! ```
//!
//! | Method | For | A symbolic link | Other hard links |
//! |---|---|---|---|
//! | [`Lock::replace_name`] | `sed -i`, `awk -i inplace`, `patch` | becomes a file | keep the old content |
//! | [`Lock::replace_file`] | `sed -i --follow-symlinks` | stays | keep the old content |
//! | [`Lock::overwrite`] | `sort -o`, `shuf -o` | stays | get the new content |
//!
//! A tool that works on the whole content uses [`Locked`]. One that changes several files together
//! writes them all first, and then commits them under one [`SignalsHeld`].

mod attributes;
mod lock;
mod locked;
mod unified;

pub use agentbox_sys::signal::SignalsHeld;
pub use attributes::FileAttributes;
pub use lock::{Lock, Rewrite};
pub use locked::Locked;
pub use unified::unified_diff;

use memchr::{memchr, memrchr};

/// The ending of the line that holds `offset`. A last line with none takes that of the line before.
pub fn line_ending(text: &[u8], offset: usize) -> &'static [u8] {
    let after = memchr(b'\n', &text[offset..]).map(|at| offset + at);
    match after.or_else(|| memrchr(b'\n', &text[..offset])) {
        Some(at) if text[..at].ends_with(b"\r") => b"\r\n",
        _ => b"\n",
    }
}

/// Appends `text`, with `ending` in place of each LF that has no CR before it.
pub fn push_with_ending(out: &mut Vec<u8>, text: &[u8], ending: &[u8]) {
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\n") {
            Some(body) if !body.ends_with(b"\r") => out.extend(body.iter().chain(ending)),
            _ => out.extend_from_slice(line),
        }
    }
}
