//! `--checkpoint` and `--totals`: reporting on the bytes of an archive as they pass.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Instant;

use agentbox_sys::environment;
use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Subprocess;
use agentbox_tool::{Error, Result};
use bstr::ByteSlice;

use super::args::Args;
use super::{filter, values};

pub enum Action {
    Dot,
    Echo(Vec<u8>),
    Terminal(Vec<u8>),
    Totals,
    Exec(Vec<u8>),
}

impl Action {
    pub fn parse(text: &[u8]) -> Result<Self> {
        Ok(match text.split_once_str("=").unwrap_or((text, b"")) {
            (b"dot" | b".", b"") => Self::Dot,
            (b"totals", b"") => Self::Totals,
            (b"echo", format) => Self::Echo(values::unquote(format)),
            (b"ttyout", format) => Self::Terminal(values::unquote(format)),
            (b"exec", script) => Self::Exec(script.to_vec()),
            _ => return Err(Error::new(format!("{}: unknown checkpoint action", text.as_bstr()))),
        })
    }
}

/// A reader or a writer of an archive, as it is when not compressed.
pub struct Metered<'a, T> {
    inner: T,
    args: &'a Args,
    is_writing: bool,
    count: u64,
    start: Instant,
}

/// A size as `10KiB` or `1.5MiB`, rounded up.
fn readable(mut size: f64) -> String {
    let mut unit = 0;
    while size >= 1024.0 && unit < 4 {
        (size, unit) = (size / 1024.0, unit + 1);
    }
    let (tenths, name) = ((size * 10.0).ceil(), ["B", "KiB", "MiB", "GiB", "TiB"][unit]);
    if unit > 0 && tenths < 100.0 {
        format!("{:.1}{name}", tenths / 10.0)
    } else {
        format!("{}{name}", size.ceil())
    }
}

impl<'a, T> Metered<'a, T> {
    pub fn new(inner: T, args: &'a Args, is_writing: bool) -> Self {
        Self { inner, args, is_writing, count: 0, start: Instant::now() }
    }

    fn amount(&self) -> String {
        let (size, seconds) = (self.count as f64, self.start.elapsed().as_secs_f64().max(1e-6));
        format!("{} ({}, {}/s)", self.count, readable(size), readable(size / seconds))
    }

    pub fn totals(&self) -> String {
        let verb = if self.is_writing { "written" } else { "read" };
        format!("Total bytes {verb}: {}\n", self.amount())
    }

    fn expand(&self, format: &[u8], number: u64) -> Vec<u8> {
        let (verb, letter) = if self.is_writing { ("write", "W") } else { ("read", "R") };
        let usual = format!("{} checkpoint %u", if self.is_writing { "Write" } else { "Read" });
        let format = if format.is_empty() { usual.as_bytes() } else { format };
        format
            .replace("%u", number.to_string())
            .replace("%s", verb)
            .replace("%d", self.start.elapsed().as_secs().to_string())
            .replace("%T", format!("{letter}: {}", self.amount()))
    }

    fn advance(&mut self, bytes: usize) {
        let (args, end) = (self.args, self.count + bytes as u64);
        let usual = [Action::Echo(Vec::new())];
        let (every, actions) = match (args.checkpoint, &args.checkpoint_actions[..]) {
            (None, []) | (Some(0), _) => return self.count = end,
            (Some(every), []) => (every, &usual[..]),
            (every, actions) => (every.unwrap_or(10), actions),
        };
        let numbers = self.count.div_ceil(args.record) + 1..=end.div_ceil(args.record);
        for number in numbers.filter(|number| number.is_multiple_of(every)) {
            self.count = (number - u64::from(self.is_writing)) * args.record;
            actions.iter().for_each(|action| self.act(action, number));
        }
        self.count = end;
    }

    /// A report that cannot be made does not stop the work.
    fn act(&self, action: &Action, number: u64) {
        let is_stdout_taken =
            self.args.to_stdout || (self.is_writing && self.args.archive.is_none());
        match action {
            Action::Dot if is_stdout_taken => write_stderr(b"."),
            Action::Dot => drop(rustix::io::write(rustix::stdio::stdout(), b".")),
            Action::Totals => write_stderr(self.totals().as_bytes()),
            Action::Echo(format) => {
                write_stderr(&[b"tar: ", &self.expand(format, number)[..], b"\n"].concat())
            }
            Action::Terminal(format) => {
                let terminal = File::options().write(true).open("/dev/tty");
                let _ = terminal.and_then(|mut it| it.write_all(&self.expand(format, number)));
            }
            Action::Exec(script) => {
                environment::set("TAR_CHECKPOINT", number.to_string());
                environment::set("TAR_ARCHIVE", crate::as_path(super::archive_name(self.args)));
                if let Err(error) =
                    filter::start(Subprocess::script(script)).and_then(|it| it.wait())
                {
                    write_stderr(format!("tar: {error}\n").as_bytes());
                }
            }
        }
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.advance(count))
    }
}

impl<W: Write> Write for Metered<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&count| self.advance(count))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
