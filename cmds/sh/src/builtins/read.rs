//! `read` and `mapfile`, which take from a descriptor no more than they were asked for.

use std::io;
use std::time::{Duration, Instant};

use agentbox_tool::output::write_stderr;
use rustix::termios::{self, LocalModes, OptionalActions};

use super::Flags;
use crate::exec::Script;
use crate::expand::Separators;
use crate::quote;
use crate::shell::{Flow, Shell, Status};
use crate::sys::cause;
use crate::sys::fd::{self, Fd};
use crate::text::{Bytes, Encoding, Reference, decimal, digits, is_name};
use crate::vars::{Item, Key, Location};

const TIMED_OUT: Status = 128 + libc::SIGALRM as Status;
const BLOCK: usize = 512;

/// Gives a descriptor's bytes one at a time. It reads ahead only where it can step back.
pub struct LineReader {
    source: Fd,
    buffer: [u8; BLOCK],
    at: usize,
    end: usize,
    /// How much to ask for at once.
    block: usize,
    deadline: Option<Instant>,
}

impl LineReader {
    pub fn new(source: Fd) -> Self {
        let block = if fd::step_back(source, 0) { BLOCK } else { 1 };
        Self { source, buffer: [0; BLOCK], at: 0, end: 0, block, deadline: None }
    }

    #[inline]
    pub fn byte(&mut self) -> io::Result<Option<u8>> {
        if self.at == self.end {
            if let Some(deadline) = self.deadline
                && (Instant::now() >= deadline
                    || !fd::wait_for_input(self.source, Some(deadline - Instant::now()))?)
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
            (self.at, self.end) = (0, fd::read(self.source, &mut self.buffer[..self.block])?);
            if self.end == 0 {
                return Ok(None);
            }
        }
        self.at += 1;
        Ok(Some(self.buffer[self.at - 1]))
    }

    /// Takes what has been read ahead, up to the first byte that `is_special`.
    fn run(&mut self, is_special: impl Fn(u8) -> bool) -> &[u8] {
        let ahead = &self.buffer[self.at..self.end];
        let length = ahead.iter().position(|&byte| is_special(byte)).unwrap_or(ahead.len());
        self.at += length;
        &ahead[..length]
    }

    fn give_back(&mut self) {
        if self.at < self.end {
            fd::step_back(self.source, self.end - self.at);
            self.at = self.end;
        }
    }
}

impl Drop for LineReader {
    fn drop(&mut self) {
        self.give_back();
    }
}

impl Shell {
    /// The next byte. Traps run while it waits.
    #[inline]
    fn next_byte(&mut self, reader: &mut LineReader) -> Flow<io::Result<Option<u8>>> {
        loop {
            match reader.byte() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    self.act_on_signals()?
                }
                result => return Ok(result),
            }
        }
    }

    fn count_option(&mut self, flags: &Flags, letter: u8, what: &str) -> Flow<Option<usize>> {
        let number = |text| crate::text::integer(text)?.try_into().ok();
        flags
            .value(letter)
            .map(|text| number(text).ok_or_else(|| self.reject(bytes![text, ": invalid ", what])))
            .transpose()
    }

    fn input_option(&mut self, flags: &Flags) -> Flow<Fd> {
        let Some(text) = flags.value(b'u') else { return Ok(0) };
        match digits(text) {
            Some(number) if self.is_usable(number) => Ok(number),
            Some(_) => {
                Err(self.reject(bytes![text, ": invalid file descriptor: Bad file descriptor"]))
            }
            None => Err(self.reject(bytes![text, ": invalid file descriptor specification"])),
        }
    }
}

fn delimiter(flags: &Flags) -> u8 {
    flags.value(b'd').map_or(b'\n', |text| text.first().copied().unwrap_or(0))
}

/// What `read` has read.
#[derive(Default)]
struct Line {
    text: Bytes,
    /// The offsets of the bytes that came after a backslash.
    escaped: Vec<usize>,
}

impl Line {
    fn fill(
        &mut self,
        shell: &mut Shell,
        reader: &mut LineReader,
        flags: &Flags,
        most: Option<usize>,
    ) -> Flow<Status> {
        let (delimiter, is_raw) = ((!flags.has(b'N')).then(|| delimiter(flags)), flags.has(b'r'));
        let counts_characters = most.is_some() && shell.vars.encoding() == Encoding::Utf8;
        let (mut count, mut owed, mut after_backslash) = (0, 0, false);
        while owed > 0 || Some(count) != most {
            if most.is_none() && !after_backslash {
                let run = reader.run(|byte| matches!(byte, 0 | b'\\') || Some(byte) == delimiter);
                self.text.extend_from_slice(run);
            }
            let byte = match shell.next_byte(reader)? {
                Ok(Some(byte)) => byte,
                Ok(None) => return Ok(1),
                Err(error) if error.kind() == io::ErrorKind::TimedOut => return Ok(TIMED_OUT),
                Err(error) => {
                    return Err(shell.reject(format!(
                        "read error: {}: {}",
                        reader.source,
                        cause(error)
                    )));
                }
            };
            match (byte, std::mem::take(&mut after_backslash)) {
                (b'\n', true) => continue,
                (b'\\', false) if !is_raw => {
                    after_backslash = true;
                    continue;
                }
                (_, false) if Some(byte) == delimiter => break,
                (0, _) => continue,
                (_, true) => self.escaped.push(self.text.len()),
                (_, false) => {}
            }
            self.text.push(byte);
            shell.check_size(self.text.len())?;
            if owed > 0 && byte & 0xc0 == 0x80 {
                owed -= 1;
            } else {
                (count, owed) = (
                    count + 1,
                    if counts_characters { byte.leading_ones().saturating_sub(1) } else { 0 },
                );
            }
        }
        Ok(0)
    }

    /// Splits it into at most `most` fields, of which the last takes what is left.
    fn split(&self, separators: Separators, most: usize) -> Vec<Bytes> {
        let text = &self.text;
        let separator = |at: usize| {
            separators.at_start(&text[at..]).filter(|_| self.escaped.binary_search(&at).is_err())
        };
        let is_blank = |at: usize| separator(at).is_some() && separators.is_blank(text[at]);
        let skip_blanks =
            |from: usize| (from..text.len()).find(|&at| !is_blank(at)).unwrap_or(text.len());
        let (mut fields, mut start) = (Vec::new(), skip_blanks(0));
        while start < text.len() {
            let mut end =
                (start..text.len()).find(|&at| separator(at).is_some()).unwrap_or(text.len());
            let mut next = skip_blanks(end);
            next = skip_blanks(next + separator(next).unwrap_or(0));
            if fields.len() + 1 == most && next < text.len() {
                end = (start..text.len())
                    .rfind(|&at| !separators.is_blank(text[at]))
                    .map_or(start, |last| last + 1);
                next = text.len();
            }
            fields.push(text[start..end].to_vec());
            start = next;
        }
        fields
    }
}

/// Runs `body` with a terminal's echo or line editing off, as the options ask.
fn with_terminal<T>(source: Fd, flags: &Flags, body: impl FnOnce() -> T) -> T {
    let mut off = LocalModes::empty();
    off.set(LocalModes::ECHO, flags.has(b's'));
    off.set(LocalModes::ICANON, flags.last_of(b"dnN").is_some());
    let terminal = fd::borrow(source);
    let Some(before) = (!off.is_empty()).then(|| termios::tcgetattr(terminal).ok()).flatten()
    else {
        return body();
    };
    let mut during = before.clone();
    during.local_modes -= off;
    let _ = termios::tcsetattr(terminal, OptionalActions::Drain, &during);
    let result = body();
    let _ = termios::tcsetattr(terminal, OptionalActions::Drain, &before);
    result
}

pub fn read(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "ersa:d:i:n:N:p:t:u:")?;
    let most = shell.count_option(&flags, flags.last_of(b"nN").unwrap_or(b'n'), "number")?;
    let source = shell.input_option(&flags)?;
    let seconds = |text| Duration::try_from_secs_f64(str::from_utf8(text).ok()?.parse().ok()?).ok();
    let limit = flags.value(b't').map(|text| {
        seconds(text).ok_or_else(|| shell.reject(bytes![text, ": invalid timeout specification"]))
    });
    let limit = limit.transpose()?;
    if limit == Some(Duration::ZERO) {
        return Ok((!fd::wait_for_input(source, limit).unwrap_or(false)).into());
    }
    if let Some(name) =
        flags.operands.first().filter(|name| Reference::parse(&shell.operand(name)).is_none())
    {
        return Err(shell.not_an_identifier(name));
    }
    if let Some(prompt) = flags.value(b'p').filter(|_| termios::isatty(fd::borrow(source))) {
        write_stderr(prompt);
    }
    let (mut line, mut reader) = (Line::default(), LineReader::new(source));
    reader.deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    let status = with_terminal(source, &flags, || line.fill(shell, &mut reader, &flags, most))?;
    drop(reader);
    let split = |shell: &Shell, most| {
        if flags.has(b'N') { vec![line.text.clone()] } else { line.split(shell.separators(), most) }
    };
    match (flags.value(b'a'), flags.operands) {
        (Some(name), _) => {
            check_indexed(shell, name)?;
            shell.assign_array(
                name,
                split(shell, usize::MAX).into_iter().map(Item::plain).collect(),
                false,
            )?;
        }
        (None, []) => shell.assign(b"REPLY", line.text)?,
        (None, names) => {
            let mut fields = split(shell, names.len()).into_iter();
            names.iter().try_for_each(|name| {
                shell.assign_operand(name, fields.next().unwrap_or_default())
            })?;
        }
    }
    Ok(status)
}

fn check_indexed(shell: &mut Shell, name: &[u8]) -> Flow {
    if !is_name(name) {
        return Err(shell.not_an_identifier(name));
    }
    match shell.resolve(name).id {
        Some(id) if shell.vars[id].is_associative() => {
            Err(shell.reject(bytes![name, ": not an indexed array"]))
        }
        _ => Ok(()),
    }
}

pub fn mapfile(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "d:n:O:s:tu:C:c:")?;
    let most = shell.count_option(&flags, b'n', "line count")?.filter(|&most| most > 0);
    let skipped = shell.count_option(&flags, b's', "line count")?.unwrap_or(0);
    let origin = shell.count_option(&flags, b'O', "array origin")?;
    let quantum = shell.count_option(&flags, b'c', "callback quantum")?.unwrap_or(5000);
    if quantum == 0 {
        return Err(shell.reject("0: invalid callback quantum"));
    }
    let name = flags.operands.first().map_or(&b"MAPFILE"[..], |name| name);
    check_indexed(shell, name)?;
    let (mut reader, delimiter) = (LineReader::new(shell.input_option(&flags)?), delimiter(&flags));
    if most.is_none() && !flags.has(b'C') {
        reader.block = BLOCK;
    }
    shell.assign_array(name, Vec::new(), origin.is_some())?;
    let mut total = 0;
    for number in 0..most.map_or(usize::MAX, |most| most.saturating_add(skipped)) {
        let mut line = Bytes::new();
        while line.last() != Some(&delimiter)
            && let Some(byte) = shell.next_byte(&mut reader)?.unwrap_or(None)
        {
            line.push(byte);
            total += 1;
            shell.check_size(total)?;
        }
        if line.is_empty() {
            break;
        }
        let Some(count) = number.checked_sub(skipped) else { continue };
        line.pop_if(|last| flags.has(b't') && *last == delimiter);
        line.truncate(memchr::memchr(0, &line).unwrap_or(line.len()));
        let index = (origin.unwrap_or(0) + count) as i64;
        if let Some(callback) = flags.value(b'C').filter(|_| (count + 1) % quantum == 0) {
            reader.give_back();
            shell.run_text(
                bytes![callback, " ", decimal(index), " ", quote::single(&line)],
                Script::Eval,
            )?;
        }
        let location = Location { key: Some(Key::Index(index)), ..shell.locate(name, None)? };
        shell.store(&location, line, false)?;
    }
    Ok(0)
}
