//! What several of these tools need: operands, sizes and JSON strings.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};
use rustix::fs::{FileType, SeekFrom};

/// The operands, or `-` if there are none.
pub fn or_stdin(operands: Vec<OsString>) -> Vec<OsString> {
    if operands.is_empty() { vec!["-".into()] } else { operands }
}

/// Hands over each line of each file, with its terminator. A file that cannot be read is reported.
pub fn for_each_line(
    call: &mut Call,
    files: Vec<OsString>,
    terminator: u8,
    mut take: impl FnMut(&mut Call, &[u8]) -> Result<()>,
) -> Result<()> {
    for file in or_stdin(files) {
        let failure = match Input::open(&file).map(|input| LineReader::new(input, terminator)) {
            Err(error) => Some(error),
            Ok(mut lines) => loop {
                match lines.next_line() {
                    Ok(Some(line)) => take(call, line)?,
                    end => break end.err(),
                }
            },
        };
        if let Some(error) = failure {
            call.report(Error::io(&file, &error));
        }
    }
    Ok(())
}

/// Passes over up to `count` bytes, and returns how many there were.
pub fn skip(input: &mut Input, count: u64) -> io::Result<u64> {
    let stat = rustix::fs::fstat(&*input)?;
    if FileType::from_raw_mode(stat.st_mode).is_file() && count < stat.st_size as u64 {
        rustix::fs::seek(&*input, SeekFrom::Current(count as i64))?;
        return Ok(count);
    }
    io::copy(&mut input.take(count), &mut io::sink())
}

/// A count such as `16`, `0x10` or `4K`. `what` names it in the error.
pub fn size(value: &OsStr, what: &str) -> Result<u64> {
    let size = value.to_str().and_then(agentbox_common::size::parse);
    size.ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(value))))
}

pub fn set<T>(slot: &mut T, value: T) -> Result<()> {
    *slot = value;
    Ok(())
}

pub fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

pub fn json_string(text: &[u8]) -> Vec<u8> {
    let mut json = vec![b'"'];
    for &byte in text {
        match byte {
            b'"' | b'\\' => json.extend([b'\\', byte]),
            8..=10 | 12 | 13 => json.extend([b'\\', b"btn_fr"[usize::from(byte - 8)]]),
            ..32 => json.extend(format!("\\u{byte:04x}").bytes()),
            _ => json.push(byte),
        }
    }
    json.push(b'"');
    json
}

/// A file's name with what cannot be printed written in octal.
pub fn visible(name: &[u8], utf8: bool) -> String {
    let octal = |byte: u8| format!("\\{byte:03o}");
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() || !(utf8 || character.is_ascii()) {
                text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(octal));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().copied().map(octal));
    }
    text
}
