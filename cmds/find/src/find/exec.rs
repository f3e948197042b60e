//! `-exec` and its relatives.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;

use agentbox_tool::input::confirm;
use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Subprocess;
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;

use super::entry::Entry;
use super::quoted;
use crate::{USUAL_COMMAND_SIZE, empty_input};

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Each,
    /// For each file, if the user agrees.
    Asking,
    /// For many files at once, which follow the words.
    Batched,
}

pub struct Exec {
    words: Vec<Vec<u8>>,
    manner: Manner,
    /// Whether the command runs in the file's directory.
    beside_file: bool,
    is_traced: bool,
    waiting: Vec<Vec<u8>>,
    waiting_size: usize,
    directory: Vec<u8>,
}

/// A relative entry would let each directory of the tree choose what `action` runs.
pub fn check_search_path(action: &str) -> Result<()> {
    let path = std::env::var_os("PATH");
    match path.iter().flat_map(std::env::split_paths).find(|folder| folder.is_relative()) {
        Some(folder) => Err(Error::new(format!(
            "The relative path {} is included in the PATH environment variable, which is insecure \
             in combination with the {action} action of find.  Please remove that entry from $PATH",
            quoted(folder.as_os_str().as_bytes())
        ))),
        None => Ok(()),
    }
}

impl Exec {
    pub fn new(words: Vec<Vec<u8>>, manner: Manner, beside_file: bool, is_traced: bool) -> Self {
        Self {
            words,
            manner,
            beside_file,
            is_traced,
            waiting: Vec::new(),
            waiting_size: 0,
            directory: Vec::new(),
        }
    }

    /// `flush` is called before any command starts.
    pub fn apply(
        &mut self,
        entry: &Entry,
        call: &mut Call,
        flush: impl FnOnce(&mut Call) -> Result<()>,
    ) -> Result<bool> {
        let (directory, name) =
            entry.path.split_at(if self.beside_file { entry.base_start() } else { 0 });
        let prefix: &[u8] = if self.beside_file && !name.starts_with(b"/") { b"./" } else { b"" };
        let file = [prefix, name].concat();
        if self.manner == Manner::Batched {
            let fixed_size: usize = self.words.iter().map(|word| word.len() + 1).sum();
            if directory != self.directory
                || fixed_size + self.waiting_size + file.len() >= USUAL_COMMAND_SIZE
            {
                flush(call)?;
                self.run_waiting(call)?;
                self.directory = directory.to_vec();
            }
            self.waiting_size += file.len() + 1;
            self.waiting.push(file);
            return Ok(true);
        }
        flush(call)?;
        let question = || [b"< ", &self.words[0][..], b" ... ", entry.path, b" > ? "].concat();
        if self.manner == Manner::Asking && !confirm(&question(), call.stdin()) {
            return Ok(false);
        }
        self.directory = directory.to_vec();
        self.run(self.words.iter().map(|word| word.replace("{}", &file)).collect(), call)
    }

    pub fn run_waiting(&mut self, call: &mut Call) -> Result<()> {
        if !self.waiting.is_empty() {
            let words = self.words.iter().cloned().chain(self.waiting.drain(..)).collect();
            self.waiting_size = 0;
            if !self.run(words, call)? {
                call.report(Error::silent(1));
            }
        }
        Ok(())
    }

    fn run(&self, words: Vec<Vec<u8>>, call: &mut Call) -> Result<bool> {
        let name = words[0].clone();
        if self.is_traced {
            let shown: Vec<_> = words.iter().map(|word| quoted(word)).collect();
            write_stderr(
                format!(
                    "DebugExec: launching process (argc={}): {}\n",
                    words.len(),
                    shown.join(" ")
                )
                .as_bytes(),
            );
        }
        let mut command = Subprocess::new(words.into_iter().map(OsString::from_vec));
        if !self.directory.is_empty() {
            command = command.dir(OsStr::from_bytes(&self.directory));
        }
        if self.manner == Manner::Asking {
            command = command.stdin(empty_input()?);
        }
        let status = command.status();
        match status.as_ref().map(ExitStatusExt::signal) {
            Ok(None) => {}
            Ok(Some(signal)) => {
                call.warn(format!("{} terminated by signal {signal}", quoted(&name)))
            }
            Err(error) => call.warn(format!("{}: {error}", quoted(&name))),
        }
        Ok(status.is_ok_and(|status| status.success()))
    }
}
