//! Sorted inputs and temporary files, and their merging.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::text::{shell_quote, shell_word};
use agentbox_tool::{Error, Result};

use super::args::Args;

/// At most this many runs are open. One more, and they are merged into one.
const MOST_RUNS: usize = 64;

/// Lines that are in order, read one at a time.
pub struct Run {
    name: OsString,
    lines: LineReader<Input>,
    terminator: u8,
    pub line: Vec<u8>,
}

pub fn open(name: &OsStr) -> Result<Input> {
    Input::open(name)
        .map_err(|error| Error::io(format!("cannot read: {}", shell_word(name)), &error))
}

pub fn read_failure(name: &OsStr, error: &io::Error) -> Error {
    Error::io(format!("read failed: {}", shell_word(name)), error)
}

impl Run {
    pub fn new(name: &OsStr, input: Input, terminator: u8) -> Self {
        Self {
            name: name.into(),
            lines: LineReader::new(input, terminator),
            terminator,
            line: Vec::new(),
        }
    }

    /// Reads the next line. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        let next = self.lines.next_line().map_err(|error| read_failure(&self.name, &error))?;
        let Some(next) = next else { return Ok(false) };
        next.strip_suffix(&[self.terminator]).unwrap_or(next).clone_into(&mut self.line);
        Ok(true)
    }
}

/// The runs so far, earliest first.
pub struct Runs<'a> {
    args: &'a Args,
    runs: Vec<Run>,
}

impl<'a> Runs<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self { args, runs: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn push(&mut self, run: Run) -> Result<()> {
        if self.runs.len() == self.args.batch_size.unwrap_or(MOST_RUNS).min(MOST_RUNS) {
            self.gather()?;
        }
        self.runs.push(run);
        Ok(())
    }

    /// Merges the runs into a temporary file, which becomes the only one.
    pub fn gather(&mut self) -> Result<()> {
        let args = self.args;
        let run = spill(args, |out| self.merge(out))?;
        self.runs.push(run);
        Ok(())
    }

    /// Writes all the lines in order, and leaves no run.
    pub fn merge(&mut self, out: &mut dyn Write) -> Result<()> {
        let order = &self.args.order;
        // The next to be written is last.
        let mut queue: Vec<(usize, Run)> = Vec::new();
        let enqueue = |queue: &mut Vec<(usize, Run)>, number: usize, mut run: Run| {
            if run.advance()? {
                let place = queue.partition_point(|(other, ahead)| {
                    order.compare(&ahead.line, &run.line).then(other.cmp(&number)).is_gt()
                });
                queue.insert(place, (number, run));
            }
            Ok::<(), Error>(())
        };
        for (number, run) in self.runs.drain(..).enumerate() {
            enqueue(&mut queue, number, run)?;
        }
        let mut written: Option<Vec<u8>> = None;
        while let Some((number, run)) = queue.pop() {
            if written.as_ref().is_none_or(|last| order.compare(last, &run.line).is_ne()) {
                out.write_all(&run.line)?;
                out.write_all(&[run.terminator])?;
                written = order.unique.then(|| run.line.clone());
            }
            enqueue(&mut queue, number, run)?;
        }
        Ok(())
    }
}

/// A run in a temporary file that has no name, of the lines that `fill` writes.
pub fn spill(args: &Args, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Run> {
    let dir = args.temporary.as_ref().map_or_else(std::env::temp_dir, PathBuf::from);
    let mut file = tempfile::tempfile_in(&dir).map_err(|error| {
        let cause = std::fs::metadata(&dir).err().unwrap_or(error);
        Error::io(format!("cannot create temporary file in {}", shell_quote(&dir)), &cause)
    })?;
    let mut out = BufWriter::with_capacity(64 * 1024, &mut file);
    fill(&mut out)?;
    out.flush()?;
    drop(out);
    file.rewind()?;
    Ok(Run::new(dir.as_os_str(), file.into(), args.terminator()))
}
