//! Files of patterns.

use std::ffi::OsStr;

use agentbox_tool::{Error, Result, input};

/// The lines of a file of patterns or globs.
pub fn read(file: &OsStr) -> Result<Vec<Vec<u8>>> {
    let content = input::read(file).map_err(|error| Error::io(file, &error))?;
    let lines = content.split_inclusive(|&byte| byte == b'\n');
    Ok(lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec()).collect())
}
