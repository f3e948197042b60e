//! The way in for `tests/fuzz`.

use std::fs::File;
use std::io::{self, Read};

use super::directory::Archive;

const MOST_EXPANDED: u64 = 1 << 16;

/// Reads the directory of an archive, and the start of every member.
pub fn archive(file: File) {
    let Ok(Some(archive)) = Archive::read(file) else { return };
    for entry in &archive.entries {
        let _ = (entry.mode(), entry.owner(), entry.unicode_name(), entry.modified());
        if let Ok(content) = archive.content(entry) {
            let _ = io::copy(&mut content.take(MOST_EXPANDED), &mut io::sink());
        }
    }
}
