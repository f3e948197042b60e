//! A call's two streams and agentbox's own notes, and how they share the cap.

use std::io::Write;
use std::sync::Arc;

use agentbox_tool::output::write_all;
use agentbox_tool::text::sent_length;

use super::buffer::Buffer;
use super::kept::Kept;
use super::outcome::Outcome;
use crate::exec::{Sink, Stream};

const MOST_BYTES_A_STREAM: usize = 256 << 20;

pub(crate) struct Capture {
    kept: Arc<Kept>,
    cap: usize,
    streams: [Buffer; 2],
    /// agentbox's own lines, which follow the call's stderr and are never cut.
    notes: String,
}

impl Sink for Capture {
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), String> {
        let buffer = &mut self.streams[stream as usize];
        let room = MOST_BYTES_A_STREAM - buffer.len();
        buffer.push(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room {
            return Err(format!(
                "{} passed the limit of {} MiB; filter it, or send it to a file",
                buffer.name(),
                MOST_BYTES_A_STREAM >> 20
            ));
        }
        Ok(())
    }
}

impl Capture {
    pub fn new(kept: Arc<Kept>, cap: usize) -> Self {
        let streams = ["stdout", "stderr"].map(|name| Buffer::new(kept.clone(), name, cap));
        Self { kept, cap, streams, notes: String::new() }
    }

    /// An empty one, under the same cap.
    pub fn fresh(&self) -> Self {
        Self::new(self.kept.clone(), self.cap)
    }

    pub fn note(&mut self, message: &str) {
        self.notes += &format!("agentbox: {message}\n");
    }

    /// Up to `length` bytes from the end of a stream.
    pub fn tail(&self, stream: Stream, length: usize) -> Vec<u8> {
        self.streams[stream as usize].end(length)
    }

    /// The whole text of a stream, notes included, in pieces.
    pub fn pieces(&self, stream: Stream) -> impl Iterator<Item = String> + Send {
        let notes = matches!(stream, Stream::Stderr).then(|| self.notes_on_a_new_line());
        self.streams[stream as usize].pieces().chain(notes)
    }

    /// Puts a stream of `other` in the place of this one's.
    pub fn take_stream(&mut self, stream: Stream, other: &mut Self) {
        std::mem::swap(&mut self.streams[stream as usize], &mut other.streams[stream as usize]);
        if matches!(stream, Stream::Stderr) {
            self.notes.clear();
        }
    }

    fn notes_on_a_new_line(&self) -> String {
        let is_mid_line = !matches!(self.tail(Stream::Stderr, 1)[..], [] | [b'\n']);
        if is_mid_line && !self.notes.is_empty() {
            format!("\n{}", self.notes)
        } else {
            self.notes.clone()
        }
    }

    /// Writes what was captured, with no cap, to this process's own streams.
    pub fn print(self) {
        let [stdout, stderr] = self.streams.map(|buffer| buffer.end(usize::MAX));
        let _ = write_all(rustix::stdio::stdout(), &stdout);
        let _ = std::io::stderr().write_all(&[&stderr, self.notes.as_bytes()].concat());
    }

    /// Gives the outcome its text, cut to the cap. A short stream stays whole, and the other gets the rest.
    pub fn fill(mut self, outcome: &mut Outcome) {
        let [binary_stdout, binary_stderr] = self.streams.each_mut().map(Buffer::describe_binary);
        let notes = self.notes_on_a_new_line();
        let [stdout, stderr] = self.streams;
        let [out_length, err_length] = [&stdout, &stderr].map(Buffer::sent_length);
        outcome.truncated = out_length + err_length > self.cap;
        let reserved = if outcome.truncated { sent_length(notes.as_bytes()) } else { 0 };
        let budget = self.cap.saturating_sub(reserved);
        let stderr_share = err_length.min(budget.saturating_sub(out_length).max(budget / 2));
        (outcome.stdout, outcome.stdout_file) = stdout.render(budget - stderr_share);
        (outcome.stderr, outcome.stderr_file) = stderr.render(stderr_share);
        outcome.stdout_file = binary_stdout.or(outcome.stdout_file.take());
        outcome.stderr_file = binary_stderr.or(outcome.stderr_file.take());
        outcome.stderr += &notes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_output_fits_as_sent_keeps_its_ends_and_loses_no_byte() {
        let dir = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        let [roomy, full] = [1 << 30, 0]
            .map(|limit| Arc::new(Kept::new(dir.path().canonicalize().unwrap(), limit)));
        let sent = |text: &str| serde_json::to_string(text).unwrap().len() - 2;
        for round in 0..200 {
            let (cap, has_room) = (rng.usize(600..2000), round % 3 > 0);
            let mut text = || -> String {
                let most = if rng.u8(..8) == 0 { 60_000 } else { 900 };
                let letters = ['a', '\n', '\0', '"', 'é', '語', '😀'];
                (0..rng.usize(..most)).map(|_| rng.choice(letters).unwrap()).collect()
            };
            let (stdout, stderr) = (text(), text());
            let mut capture = Capture::new(if has_room { &roomy } else { &full }.clone(), cap);
            for piece in stdout.as_bytes().chunks(rng.usize(1..40_000)) {
                capture.write(Stream::Stdout, piece).unwrap();
            }
            capture.write(Stream::Stderr, stderr.as_bytes()).unwrap();
            assert!(!has_room || capture.pieces(Stream::Stdout).collect::<String>() == stdout);
            let mut outcome = Outcome::default();
            capture.fill(&mut outcome);
            assert_eq!(outcome.truncated, sent(&stdout) + sent(&stderr) > cap);
            assert!(sent(&outcome.stdout) + sent(&outcome.stderr) <= cap);
            for (whole, shown, file) in [
                (stdout, outcome.stdout, outcome.stdout_file),
                (stderr, outcome.stderr, outcome.stderr_file),
            ] {
                let Some((head, rest)) = shown.split_once("\n[agentbox: ") else {
                    assert_eq!((shown, file), (whole, None));
                    continue;
                };
                let tail = rest.split_once("]\n").unwrap().1;
                assert!(whole.starts_with(head) && whole.ends_with(tail));
                let omitted = whole.len() - head.len() - tail.len();
                assert!(rest.starts_with(&format!("{omitted} bytes")));
                let copy = file.map(|file| std::fs::read_to_string(file).unwrap());
                assert_eq!(copy, has_room.then_some(whole));
            }
        }
    }
}
