//! The list of the calls that changed something.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use serde::Serialize;

use super::format::{Counts, JOURNAL, JournalLine, STORE_VERSION};
use super::record::Record;
use super::store::Store;
use crate::base::Error;

/// A call that changed something. It serialises as an item of `changes --json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RecordedCall {
    /// What `changes` and `undo` take.
    pub id: u64,
    /// When it first changed something, in UTC, as RFC 3339 has it.
    pub time: String,
    /// Its command line, cut short if that is long.
    pub command: String,
    /// How many paths are new.
    pub added: u64,
    /// How many changed.
    pub modified: u64,
    /// How many are gone.
    pub removed: u64,
    /// It has not ended, and the counts are so far.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
}

impl RecordedCall {
    fn new(
        id: u64,
        began: i64,
        command: String,
        Counts { added, modified, removed }: Counts,
    ) -> Self {
        let time =
            format!("{:.0}", jiff::Timestamp::from_nanosecond(began.into()).unwrap_or_default());
        Self { id, time, command, added, modified, removed, running: false }
    }
}

impl Store {
    /// Newest first, with an error for each record that cannot be read.
    pub fn list(&self) -> Vec<Result<RecordedCall, Error>> {
        self.expire();
        let slowly = |id| {
            let describe = |it: Record| RecordedCall {
                running: it.ended.is_none(),
                ..RecordedCall::new(id, it.began, it.command.clone(), it.counts())
            };
            self.load(id).map(|record| record.map(describe)).transpose()
        };
        self.ids()
            .into_iter()
            .rev()
            .filter_map(|id| self.by_its_ends(id).map(Ok).or_else(|| slowly(id)))
            .collect()
    }

    /// A finished record's first and last lines say all that the list needs.
    fn by_its_ends(&self, id: u64) -> Option<RecordedCall> {
        let journal = File::open(self.record_dir(id).join(JOURNAL)).ok()?;
        let (mut first, mut end) = (Vec::new(), [0; 256]);
        BufReader::new((&journal).take(1 << 16)).read_until(b'\n', &mut first).ok()?;
        let count =
            journal.read_at(&mut end, journal.metadata().ok()?.len().saturating_sub(256)).ok()?;
        let last = end[..count].strip_suffix(b"\n")?.rsplit(|&byte| byte == b'\n').next()?;
        match (serde_json::from_slice(&first).ok()?, serde_json::from_slice(last).ok()?) {
            (
                JournalLine::Begin { version: ..=STORE_VERSION, time, command },
                JournalLine::End { counts, .. },
            ) => Some(RecordedCall::new(id, time, command, counts)),
            _ => None,
        }
    }
}
