//! A call's output: held in memory up to the cap, and beyond it in a file that later calls can read.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use agentbox_tool::output::write_all;
use agentbox_tool::text::cause;

use super::Outcome;
use super::kept::{Kept, KeptFile};
use crate::exec::{Sink, Stream};

const MOST_BYTES_A_STREAM: usize = 256 << 20;

pub(super) struct Capture<'a> {
    kept: &'a Kept,
    cap: usize,
    streams: [Buffer<'a>; 2],
    /// agentbox's own lines, which follow the call's stderr and are never cut.
    notes: String,
}

#[derive(Default)]
struct Buffer<'a> {
    /// Everything, until there is a file.
    memory: Vec<u8>,
    file: Option<KeptFile<'a>>,
    length: usize,
}

impl Sink for Capture<'_> {
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), String> {
        let name = stream_name(stream);
        let buffer = &mut self.streams[stream as usize];
        let taken = &bytes[..bytes.len().min(MOST_BYTES_A_STREAM - buffer.length)];
        let unkept = |error| {
            format!("{name} is too long to return, and cannot be kept in a file: {}", cause(&error))
        };
        if buffer.length + taken.len() > self.cap {
            buffer.spill(self.kept, name).and_then(|file| file.append(taken)).map_err(unkept)?;
        } else {
            buffer.memory.extend(taken);
        }
        buffer.length += taken.len();
        if taken.len() < bytes.len() {
            return Err(format!(
                "{name} passed the limit of {} MiB; filter it, or send it to a file",
                MOST_BYTES_A_STREAM >> 20
            ));
        }
        Ok(())
    }
}

fn stream_name(stream: Stream) -> &'static str {
    ["stdout", "stderr"][stream as usize]
}

impl<'a> Capture<'a> {
    pub fn new(kept: &'a Kept, cap: usize) -> Self {
        Self { kept, cap, streams: Default::default(), notes: String::new() }
    }

    pub fn note(&mut self, message: &str) {
        self.notes += &format!("agentbox: {message}\n");
    }

    /// Up to `length` bytes from the end of a stream.
    pub fn tail(&self, stream: Stream, length: usize) -> Vec<u8> {
        let buffer = &self.streams[stream as usize];
        buffer.read(buffer.length.saturating_sub(length), buffer.length)
    }

    /// The whole of a stream, notes included.
    pub fn text(&self, stream: Stream) -> String {
        let text = String::from_utf8_lossy(&self.tail(stream, usize::MAX)).into_owned();
        if matches!(stream, Stream::Stderr) { self.with_notes(text) } else { text }
    }

    pub fn replace(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), String> {
        self.streams[stream as usize] = Buffer::default();
        if matches!(stream, Stream::Stderr) {
            self.notes.clear();
        }
        self.write(stream, bytes)
    }

    fn with_notes(&self, mut stderr: String) -> String {
        if !self.notes.is_empty() && !stderr.is_empty() && !stderr.ends_with('\n') {
            stderr.push('\n');
        }
        stderr + &self.notes
    }

    /// Writes what was captured to this process's own streams.
    pub fn print(self) {
        let _ = write_all(rustix::stdio::stdout(), &self.streams[0].memory);
        let _ =
            std::io::stderr().write_all(&[&self.streams[1].memory, self.notes.as_bytes()].concat());
    }

    /// Gives the outcome its text, cut to the cap. A short stream stays whole, and the other gets the rest.
    pub fn fill(mut self, outcome: &mut Outcome) {
        let [stdout, stderr] = std::mem::take(&mut self.streams);
        let [out_length, err_length] = [&stdout, &stderr].map(Buffer::text_length);
        outcome.truncated = out_length + err_length > self.cap;
        let budget =
            if outcome.truncated { self.cap.saturating_sub(self.notes.len()) } else { self.cap };
        let stderr_share = err_length.min(budget.saturating_sub(out_length).max(budget / 2));
        (outcome.stdout, outcome.stdout_file) =
            stdout.render(budget - stderr_share, self.kept, "stdout");
        let (text, file) = stderr.render(stderr_share, self.kept, "stderr");
        (outcome.stderr, outcome.stderr_file) = (self.with_notes(text), file);
    }
}

impl<'a> Buffer<'a> {
    fn spill(&mut self, kept: &'a Kept, name: &str) -> std::io::Result<&mut KeptFile<'a>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                let mut file = kept.create(name)?;
                file.append(&self.memory)?;
                self.memory = Vec::new();
                file
            }
        };
        Ok(self.file.insert(file))
    }

    /// At least the length: a byte that is not UTF-8 takes three in the text.
    fn text_length(&self) -> usize {
        String::from_utf8_lossy(&self.memory).len().max(self.length)
    }

    fn read(&self, start: usize, end: usize) -> Vec<u8> {
        let Some(file) = &self.file else { return self.memory[start..end].to_vec() };
        let mut bytes = vec![0; end - start];
        file.file().read_exact_at(&mut bytes, start as u64).map_or(Vec::new(), |()| bytes)
    }

    /// The text, in at most `share` bytes where a marker fits, and the file if the text is not exact.
    fn render(mut self, share: usize, kept: &'a Kept, name: &str) -> (String, Option<PathBuf>) {
        let fits = self.text_length() <= share;
        if fits && self.file.is_none() {
            match String::from_utf8(std::mem::take(&mut self.memory)) {
                Ok(text) => return (text, None),
                Err(error) => self.memory = error.into_bytes(),
            }
        }
        let path = self.spill(kept, name).map(|file| file.path());
        let text = if fits {
            String::from_utf8_lossy(&self.read(0, self.length)).into_owned()
        } else {
            let place = match &path {
                Ok(path) => format!("the whole {name} is in {}", path.display()),
                Err(error) => format!("they could not be kept: {}", cause(error)),
            };
            self.cut(share, &place)
        };
        if let Some(file) = self.file {
            file.keep();
        }
        (text, path.ok())
    }

    fn cut(&self, share: usize, place: &str) -> String {
        let marker = |missing: usize| format!("\n[agentbox: {missing} bytes omitted; {place}]\n");
        let each = share.saturating_sub(marker(self.length).len()) / 2;
        let head = self.read(0, (each + 3).min(self.length));
        let head_length = fitting(characters(&head), each);
        let tail = self.read(self.length.saturating_sub(each + 3).max(head_length), self.length);
        let tail_length = fitting(characters(&tail).collect::<Vec<_>>().into_iter().rev(), each);
        let (head, tail) = (&head[..head_length], &tail[tail.len() - tail_length..]);
        let marker = marker(self.length - head_length - tail_length);
        [String::from_utf8_lossy(head), marker.into(), String::from_utf8_lossy(tail)].concat()
    }
}

/// The length of each character, in the bytes and in the text, where a broken one takes three.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let broken = (!chunk.invalid().is_empty())
            .then_some((chunk.invalid().len(), char::REPLACEMENT_CHARACTER.len_utf8()));
        chunk.valid().chars().map(|c| (c.len_utf8(), c.len_utf8())).chain(broken)
    })
}

/// How many bytes of these characters fit in `room` bytes of text.
fn fitting(characters: impl Iterator<Item = (usize, usize)>, room: usize) -> usize {
    let fits = |room: &mut usize, (raw, shown)| {
        *room = room.checked_sub(shown)?;
        Some(raw)
    };
    characters.scan(room, fits).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cut_output_fits_keeps_its_ends_and_loses_no_byte() {
        let dir = tempfile::tempdir().unwrap();
        let kept = Kept::new(dir.path().into(), 1 << 30).unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..200 {
            let cap = rng.usize(600..2000);
            let mut text = || -> String {
                (0..rng.usize(..900))
                    .map(|_| rng.choice(['a', '\n', 'é', '語', '😀']).unwrap())
                    .collect()
            };
            let (stdout, stderr) = (text(), text());
            let mut capture = Capture::new(&kept, cap);
            stdout
                .as_bytes()
                .chunks(97)
                .for_each(|piece| capture.write(Stream::Stdout, piece).unwrap());
            capture.write(Stream::Stderr, stderr.as_bytes()).unwrap();
            let mut outcome = Outcome::default();
            capture.fill(&mut outcome);
            assert_eq!(outcome.truncated, stdout.len() + stderr.len() > cap);
            assert!(outcome.stdout.len() + outcome.stderr.len() <= cap);
            for (whole, shown, file) in [
                (stdout, outcome.stdout, outcome.stdout_file),
                (stderr, outcome.stderr, outcome.stderr_file),
            ] {
                let Some(file) = file else {
                    assert_eq!(shown, whole);
                    continue;
                };
                let (head, rest) = shown.split_once("\n[agentbox: ").unwrap();
                let tail = rest.split_once("]\n").unwrap().1;
                assert!(whole.starts_with(head) && whole.ends_with(tail));
                assert!(
                    rest.starts_with(&format!("{} bytes", whole.len() - head.len() - tail.len()))
                );
                assert_eq!(std::fs::read_to_string(file).unwrap(), whole);
            }
        }
    }
}
