//! The latest of what a job has printed, and how far that has been read.

use std::collections::VecDeque;

use crate::worker::{JobOutput, ReadFrom};

const MOST_BYTES: usize = 512 * 1024;

/// Offsets count from the job's first byte.
#[derive(Default)]
pub(super) struct JobLog {
    latest: VecDeque<u8>,
    end: u64,
    read: u64,
    /// Where a pattern is looked for from. What the job's first result showed has been read, but
    /// is still searched: a wait for a line that came so early must not last for ever.
    searched: u64,
}

impl JobLog {
    pub fn push(&mut self, bytes: &[u8]) {
        self.end += bytes.len() as u64;
        let bytes = &bytes[bytes.len().saturating_sub(MOST_BYTES)..];
        self.latest.drain(..(self.latest.len() + bytes.len()).saturating_sub(MOST_BYTES));
        let needed = self.latest.len() + bytes.len();
        if needed > self.latest.capacity() {
            self.latest.reserve_exact(needed.next_power_of_two() - self.latest.len());
        }
        self.latest.extend(bytes);
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn unread(&self) -> u64 {
        self.end - self.read
    }

    /// The job's first result has shown all so far.
    pub fn mark_shown(&mut self) {
        self.read = self.end;
    }

    /// What has been read is no answer to what is typed next.
    pub fn mark_input(&mut self) {
        self.searched = self.read;
    }

    /// What is kept from one offset up to another.
    pub fn between(&self, from: u64, to: u64) -> Vec<u8> {
        let start = self.end - self.latest.len() as u64;
        let [from, to] = [from, to].map(|at| (at.clamp(start, self.end) - start) as usize);
        self.latest.range(from.min(to)..to).copied().collect()
    }

    pub fn take(&mut self, from: ReadFrom) -> JobOutput {
        let (searched, from) = match from {
            ReadFrom::Start => (0, 0),
            ReadFrom::LastLook => (self.searched, self.read),
            ReadFrom::Offset(offset) => (offset.min(self.end), offset.min(self.end)),
        };
        let bytes = self.between(from, self.end);
        (self.read, self.searched) = (self.end, self.end);
        JobOutput {
            shown_earlier: self.between(searched, from),
            dropped: self.end - from - bytes.len() as u64,
            bytes,
            next: self.end,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_read_once_or_counted_as_dropped_in_bounded_space() {
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut log, mut unread) = (JobLog::default(), Vec::new());
        for _ in 0..60 {
            let length =
                if rng.bool() { rng.usize(..100) } else { rng.usize(..MOST_BYTES * 5 / 4) };
            let piece = [vec![rng.u8(..); length], vec![rng.u8(..)]].concat();
            log.push(&piece);
            unread.extend(piece);
            assert!(log.latest.capacity() <= MOST_BYTES);
            if rng.bool() {
                let output = log.take(ReadFrom::LastLook);
                assert_eq!(output.bytes.len(), unread.len().min(MOST_BYTES));
                assert!(output.bytes == unread[output.dropped as usize..]);
                unread.clear();
            }
        }
    }
}
