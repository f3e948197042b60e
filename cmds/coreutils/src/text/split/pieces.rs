//! Names the pieces of `split`, and makes each as a file or as the input of a command.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use agentbox_sys::process::Child;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::{shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result};

use super::Args;
use crate::files::{Identity, identity};

pub struct Names {
    prefix: OsString,
    symbols: &'static [u8],
    /// The next suffix, or `None` when all are used.
    digits: Option<Vec<usize>>,
    /// Whether the last symbol, in the first place, starts longer suffixes.
    grows: bool,
}

impl Names {
    /// `count` is the number of pieces, where that is known.
    pub fn new(args: &Args, prefix: &OsStr, count: Option<u64>) -> Result<Self> {
        let symbols = args.symbols.unwrap_or(b"abcdefghijklmnopqrstuvwxyz");
        let (base, first) = (symbols.len() as u64, args.first.unwrap_or(0));
        let length_of =
            |number: u64| number.checked_ilog(base).map_or(1, |power| power as usize + 1);
        let needed = count.map_or(0, |count| {
            length_of((count - 1).saturating_add(if first < count { first } else { 0 }))
        });
        let length = args.suffix_length.unwrap_or(needed.max(2));
        if length < needed {
            return Err(Error::new(format!("the suffix length needs to be at least {needed}")));
        } else if length < length_of(first) {
            return Err(Error::usage(
                "numerical suffix start value is too large for the suffix length",
            ));
        }
        let digit =
            |place| base.checked_pow(place).map_or(0, |weight| (first / weight % base) as usize);
        let digits = Some((0..length as u32).rev().map(digit).collect());
        let grows = args.suffix_length.is_none() && args.first.is_none() && count.is_none();
        Ok(Self { prefix: prefix.into(), symbols, digits, grows })
    }

    fn next(&mut self) -> Option<OsString> {
        let (mut digits, last) = (self.digits.take()?, self.symbols.len() - 1);
        if self.grows && digits[0] == last {
            self.prefix.push(OsStr::from_bytes(&self.symbols[last..]));
            digits = vec![0; digits.len() + 1];
        }
        let mut name = self.prefix.clone();
        name.push(OsStr::from_bytes(
            &digits.iter().map(|&digit| self.symbols[digit]).collect::<Vec<_>>(),
        ));
        if let Some(at) = digits.iter().rposition(|&digit| digit < last) {
            digits[at] += 1;
            digits[at + 1..].fill(0);
            self.digits = Some(digits);
        }
        Some(name)
    }
}

pub struct Piece {
    name: OsString,
    /// `None` while it is closed, to spare descriptors.
    file: Option<BufWriter<File>>,
    filter: Option<Child>,
}

pub struct Pieces<'a> {
    pub call: &'a mut Call,
    pub args: &'a Args,
    pub names: Names,
    pub input: Identity,
}

impl Pieces<'_> {
    pub fn start(&mut self) -> Result<Piece> {
        let mut name =
            self.names.next().ok_or_else(|| Error::new("output file suffixes exhausted"))?;
        name.push(&self.args.additional_suffix);
        if self.args.verbose {
            match self.args.filter {
                Some(_) => writeln!(self.call.out, "executing with FILE={}", shell_word(&name))?,
                None => writeln!(self.call.out, "creating file {}", shell_quote(&name))?,
            }
        }
        let (file, filter) = if let Some(script) = &self.args.filter {
            self.call.out.flush()?;
            agentbox_sys::environment::set("FILE", &name);
            let (reader, writer) = io::pipe()?;
            let child = Subprocess::script(script.as_bytes())
                .stdin(reader)
                .spawn()
                .map_err(|error| error.about("failed to run the filter"))?;
            (File::from(OwnedFd::from(writer)), Some(child))
        } else if std::fs::metadata(&name)
            .is_ok_and(|old| identity(&old) == self.input && old.is_file())
        {
            return Err(Error::new(format!(
                "{} would overwrite input; aborting",
                shell_quote(name)
            )));
        } else {
            (File::create(&name).map_err(|error| Error::io(shell_word(&name), &error))?, None)
        };
        Ok(Piece { name, file: Some(BufWriter::new(file)), filter })
    }
}

impl Piece {
    /// A filter need not read all that it is given.
    fn check(&self, outcome: io::Result<()>) -> Result<()> {
        match outcome {
            Err(error) if self.filter.is_none() || error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::io(shell_word(&self.name), &error))
            }
            _ => Ok(()),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let outcome = match &mut self.file {
            Some(file) if self.filter.is_some() => {
                crate::launch::without_sigpipe(|| file.get_mut().write_all(bytes))
            }
            Some(file) => file.write_all(bytes),
            None => File::options()
                .append(true)
                .open(&self.name)
                .and_then(|mut file| file.write_all(bytes)),
        };
        self.check(outcome)
    }

    pub fn flush(&mut self) -> Result<()> {
        let outcome = self.file.as_mut().map_or(Ok(()), Write::flush);
        self.check(outcome)
    }

    /// After this each write opens the file again.
    pub fn close(&mut self) -> Result<()> {
        self.flush().map(|()| self.file = None)
    }

    pub fn finish(mut self) -> Result<()> {
        self.close()?;
        let Some(status) = self.filter.map(Child::wait).transpose()? else { return Ok(()) };
        if status.success() || status.signal() == Some(libc::SIGPIPE) {
            return Ok(());
        }
        let code = Exit::from(status).code();
        Err(Error::new(format!("with FILE={}, exit {code} from command", shell_word(self.name)))
            .with_exit(code))
    }
}
