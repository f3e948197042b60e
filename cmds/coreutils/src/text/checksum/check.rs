//! `-c`: compares files with a list of their checksums.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::text::{cause, shell_word};
use agentbox_tool::{Call, Error, Exit, Result};
use bstr::ByteSlice;

use super::algorithm::Algorithm;
use super::escape;
use crate::text::or_stdin;

/// How much is said. Each says all that the one before it does.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Verbosity {
    Status,
    Failures,
    #[default]
    Files,
    BadLines,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Checking {
    pub verbosity: Verbosity,
    pub strict: bool,
    pub ignore_missing: bool,
}

/// What a list may hold.
pub struct Expected {
    /// With none, each line must name its own.
    pub algorithm: Option<Algorithm>,
    pub allows_base64: bool,
}

#[derive(Default)]
struct Tally {
    entries: u64,
    bad_lines: u64,
    unread: u64,
    matched: u64,
    mismatched: u64,
}

pub fn run(
    call: &mut Call,
    how: Checking,
    expected: &Expected,
    lists: Vec<OsString>,
) -> Result<Exit> {
    for name in or_stdin(lists) {
        let shown =
            shell_word(if name == "-" { "standard input".as_ref() } else { name.as_os_str() });
        let outcome = Input::open(&name)
            .map_err(|error| Error::io(&shown, &error))
            .and_then(|list| check_list(call, how, expected, list, &shown))
            .and_then(|tally| tally.conclude(call, how, &shown));
        if let Err(error) = outcome {
            call.report(error);
        }
    }
    Ok(call.status())
}

fn check_list(
    call: &mut Call,
    how: Checking,
    expected: &Expected,
    list: Input,
    shown: &str,
) -> Result<Tally> {
    let is_stdin = list.is_stdin();
    let (mut lines, mut tally, mut number) = (LineReader::new(list, b'\n'), Tally::default(), 0u64);
    let mut has_marks = None;
    while let Some(line) =
        lines.next_line().map_err(|_| Error::new(format!("{shown}: read error")))?
    {
        number += 1;
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if matches!(line, [] | [b'#', ..]) {
            continue;
        }
        let Some(((algorithm, sum), name)) =
            expected.parse(line, &mut has_marks).filter(|(_, name)| !(is_stdin && name == b"-"))
        else {
            tally.bad_lines += 1;
            if how.verbosity == Verbosity::BadLines {
                call.warn(format!(
                    "{shown}: {number}: improperly formatted {}checksum line",
                    expected.algorithm.map(|it| it.label() + " ").unwrap_or_default()
                ));
            }
            continue;
        };
        tally.entries += 1;
        let path = OsStr::from_bytes(&name);
        let (count, verdict, least) = match Input::open(path).and_then(|file| algorithm.sum(&file))
        {
            Ok((found, _)) if found == sum => (&mut tally.matched, "OK", Verbosity::Files),
            Ok(_) => (&mut tally.mismatched, "FAILED", Verbosity::Failures),
            Err(error) if how.ignore_missing && error.kind() == ErrorKind::NotFound => continue,
            Err(error) => {
                call.warn(format!("{}: {}", shell_word(path), cause(&error)));
                (&mut tally.unread, "FAILED open or read", Verbosity::Failures)
            }
        };
        *count += 1;
        if how.verbosity >= least {
            let name = if name.contains(&b'\n') { [b"\\", &*escape(&name)].concat() } else { name };
            call.out.write_all(&name)?;
            writeln!(call.out, ": {verdict}")?;
        }
    }
    Ok(tally)
}

/// A sum with its algorithm, and a name.
type Entry = ((Algorithm, Vec<u8>), Vec<u8>);

impl Expected {
    /// Reads `SUM  NAME`, `SUM *NAME`, `SUM NAME` or `LABEL (NAME) = SUM`. A list's first line says
    /// whether it `has_marks` before its names, and the others must agree.
    fn parse(&self, line: &[u8], has_marks: &mut Option<bool>) -> Option<Entry> {
        let line = line.trim_ascii_start();
        let (line, is_escaped) =
            line.strip_prefix(b"\\").map_or((line, false), |rest| (rest, true));
        let (first, rest) = line.split_at(line.find_byteset(b" \t(")?);
        let (sum, name) = match (Algorithm::from_label(first.to_str().ok()?), rest) {
            (Some(named), [b' ', b'(', inside @ ..] | [b'(', inside @ ..]) => {
                let agrees =
                    |given: Algorithm| given.0 == named.0 && (given.1.is_none() || given == named);
                let (name, rest) =
                    inside.rsplit_once_str(")").filter(|_| self.algorithm.is_none_or(agrees))?;
                (
                    named.read(
                        rest.trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start(),
                        self.allows_base64,
                    )?,
                    name,
                )
            }
            (None, [b' ' | b'\t', name @ ..]) if !name.is_empty() => {
                let sum = self.algorithm?.read(first, self.allows_base64)?;
                match (matches!(name, [b' ' | b'*', _, ..]), *has_marks) {
                    (false, Some(true)) => return None,
                    (is_marked, _) => {
                        (sum, &name[usize::from(*has_marks.get_or_insert(is_marked))..])
                    }
                }
            }
            _ => return None,
        };
        Some((sum, if is_escaped { unescape(name)? } else { name.into() }))
    }
}

fn unescape(name: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut plain) = (name.iter(), Vec::new());
    while let Some(&byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()) {
            None => byte,
            Some(Some(b'\\')) => b'\\',
            Some(Some(b'n')) => b'\n',
            Some(Some(b'r')) => b'\r',
            Some(_) => return None,
        });
    }
    Some(plain)
}

impl Tally {
    fn conclude(&self, call: &mut Call, how: Checking, list: &str) -> Result<()> {
        if self.entries == 0 {
            return Err(Error::new(format!("{list}: no properly formatted checksum lines found")));
        }
        if how.verbosity > Verbosity::Status {
            for (count, one, several, fault) in [
                (self.bad_lines, "line is", "lines are", "improperly formatted"),
                (self.unread, "listed file", "listed files", "could not be read"),
                (self.mismatched, "computed checksum", "computed checksums", "did NOT match"),
            ] {
                if count > 0 {
                    call.warn(format!(
                        "WARNING: {count} {} {fault}",
                        if count == 1 { one } else { several }
                    ));
                }
            }
            if how.ignore_missing && self.matched == 0 {
                call.warn(format!("{list}: no file was verified"));
            }
        }
        let faults = self.unread + self.mismatched + if how.strict { self.bad_lines } else { 0 };
        if self.matched > 0 && faults == 0 { Ok(()) } else { Err(Error::silent(1)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_line_reads_back_and_a_cut_one_does_not_panic() {
        let expected = Expected { algorithm: Algorithm::named("blake2b"), allows_base64: false };
        let sum = (Algorithm::from_label("BLAKE2b-16").unwrap(), vec![0x0a, 0x1b]);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let name: Vec<u8> =
                (0..rng.usize(1..8)).map(|_| b"a *\\\n\r()=\xff"[rng.usize(..10)]).collect();
            let escaped = escape(&name);
            for line in [
                [b"\\0a1B  ", &*escaped].concat(),
                [b"\\BLAKE2b-16 (", &*escaped, b") = 0a1B"].concat(),
            ] {
                assert_eq!(expected.parse(&line, &mut None), Some((sum.clone(), name.clone())));
                expected.parse(&line[..rng.usize(..line.len())], &mut None);
            }
        }
    }
}
