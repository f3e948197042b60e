//! Where `sort` and `shuf` write: standard output, or the file of `-o`, which may be an input too.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufWriter, Write};

use agentbox_common::rewrite::Lock;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result};

use super::{is_regular, stat};

pub struct Destination<'a> {
    name: Option<&'a OsStr>,
    /// Held where the file is an input, which is then changed whole or not at all.
    lock: Option<Lock>,
}

impl<'a> Destination<'a> {
    /// To be called before any of the `inputs` is opened.
    pub fn new(name: Option<&'a OsStr>, inputs: &[OsString]) -> Result<Self> {
        let is_input = |name: &&OsStr| {
            let output = rustix::fs::stat(*name)
                .ok()
                .filter(is_regular)
                .map(|file| (file.st_dev, file.st_ino));
            output.is_some()
                && inputs.iter().any(|input| {
                    stat(input).is_ok_and(|file| Some((file.st_dev, file.st_ino)) == output)
                })
        };
        let lock = name
            .filter(is_input)
            .map(|name| Lock::open(name.as_ref()).map_err(failed("open failed", name)));
        Ok(Self { name, lock: lock.transpose()? })
    }

    pub fn fill(
        self,
        call: &mut Call,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Exit> {
        match (self.name, self.lock) {
            (None, _) => write(&mut call.out)?,
            (Some(name), Some(lock)) => {
                let mut new = lock.overwrite().map_err(failed("open failed", name))?;
                write(&mut new)?;
                new.commit().map_err(failed("write failed", name))?;
            }
            (Some(name), None) => {
                let mut out =
                    BufWriter::new(File::create(name).map_err(failed("open failed", name))?);
                write(&mut out)?;
                out.flush().map_err(failed("write failed", name))?;
            }
        }
        Ok(Exit::SUCCESS)
    }
}

fn failed(what: &str, name: &OsStr) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::io(format!("{what}: {}", shell_word(name)), &error)
}
