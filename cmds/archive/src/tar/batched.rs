//! Extracting in the sandbox, where plain files and directories are made in batches.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use agentbox_common::batch::{self, Batch, BatchOutcome, StepAction};
use agentbox_tool::{Call, Result};

use super::args::Clash;
use super::extract::Extractor;
use super::header::{Header, Kind};
use super::reader::Reader;
use super::report::Report;
use crate::{Fault, as_path, copy};

fn plain_name(header: &Header) -> PathBuf {
    as_path(&header.name).components().filter(|part| *part != Component::CurDir).collect()
}

impl<'a> Extractor<'a> {
    /// What follows a new directory is likely to be new too.
    pub fn begin_batch(&mut self, directory: &'a Path) {
        let args = self.args;
        let is_watched =
            args.verbosity > 0 || args.checkpoint.is_some() || !args.checkpoint_actions.is_empty();
        let needs_more = args.xattrs.is_on || args.acls || args.clash == Clash::Overwrite;
        if self.batch.is_none() && !is_watched && !needs_more {
            self.batch = Batch::new(directory).map(|batch| (batch, directory));
        }
    }

    /// Whether the member is dealt with. If not, neither does any earlier one wait.
    pub fn add_to_batch(
        &mut self,
        call: &mut Call,
        report: &mut Report,
        reader: &mut Reader<impl Read>,
        header: &Header,
    ) -> Result<bool> {
        let (attributes, mut content) = (self.attributes(header), Vec::new());
        let Some((batch, _)) = &mut self.batch else { return Ok(false) };
        let action = match header.kind {
            Kind::DIRECTORY => StepAction::MakeFolder(0o777),
            Kind::FILE if header.pieces.is_none() && batch::is_offered(header.size) => {
                copy(reader, &mut content).map_err(|(Fault::Read(it) | Fault::Write(it))| it)?;
                StepAction::MakeFile(attributes.mode, &content, attributes.settings())
            }
            _ => return self.settle(call, report, Batch::finish).map(|()| false),
        };
        let outcome = batch.push(&plain_name(header), action, header.clone());
        self.settle(call, report, |_| outcome).map(|()| true)
    }

    pub fn end_batch(&mut self, call: &mut Call, report: &mut Report) -> Result<()> {
        let settled = self.settle(call, report, Batch::finish);
        self.batch = None;
        settled
    }

    fn settle(
        &mut self,
        call: &mut Call,
        report: &mut Report,
        outcome: impl FnOnce(&mut Batch<Header>) -> BatchOutcome<Header>,
    ) -> Result<()> {
        let Some((batch, directory)) = &mut self.batch else { return Ok(()) };
        let (BatchOutcome { taken, left }, directory) = (outcome(batch), *directory);
        for header in taken.iter().filter(|header| header.kind == Kind::DIRECTORY) {
            let attributes = self.attributes(header);
            self.destination(directory).adopt_directory(&plain_name(header), attributes);
        }
        if !left.is_empty() {
            self.batch = None;
        }
        left.iter().try_for_each(|(header, content)| {
            self.make(call, report, header, directory, |it, _, place| {
                let (attributes, destination) = (it.attributes(header), it.destination(directory));
                match header.kind {
                    Kind::DIRECTORY => {
                        destination.directory(place, attributes).map_err(Fault::Write)
                    }
                    _ => destination.sized_file(&place, attributes, header.size, |out| {
                        out.write_all(content).map_err(Fault::Write)
                    }),
                }
            })
        })
    }
}
