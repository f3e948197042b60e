//! One stream of a call: its two ends in memory, and the whole in a file once it is long.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use agentbox_tool::text::{cause, looks_binary, sent_length};

use super::binary::binary_kind;
use super::kept::{Kept, KeptFile};

/// The least of a stream's end that stays in memory, for hints to be found in.
pub(crate) const SHORTEST_TAIL: usize = 16 * 1024;

pub(super) struct Buffer {
    kept: Arc<Kept>,
    name: &'static str,
    /// How much of each end stays in memory.
    room: usize,
    head: Vec<u8>,
    /// The end of what follows `head`.
    tail: Vec<u8>,
    /// The copy of the whole, or why there can be none. A full disk costs the copy, not the call.
    copy: Option<Result<KeptFile, String>>,
    length: usize,
}

impl Buffer {
    pub fn new(kept: Arc<Kept>, name: &'static str, cap: usize) -> Self {
        let room = cap.max(SHORTEST_TAIL).saturating_add(char::MAX_LEN_UTF8);
        Self { kept, name, room, head: Vec::new(), tail: Vec::new(), copy: None, length: 0 }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (to_head, rest) = bytes.split_at(bytes.len().min(self.room - self.head.len()));
        self.head.extend(to_head);
        self.length += bytes.len();
        if rest.is_empty() {
            return;
        }
        if let Ok(file) = self.copy()
            && let Err(error) = file.append(rest)
        {
            self.copy = Some(Err(cause(&error)));
        }
        let rest = &rest[rest.len().saturating_sub(self.room)..];
        if self.tail.len() + rest.len() > 2 * self.room || rest.len() == self.room {
            self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.room));
        }
        self.tail.extend(rest);
    }

    /// The copy, which starts as the head.
    fn copy(&mut self) -> &mut Result<KeptFile, String> {
        let create = || {
            let mut file = self.kept.create(self.name)?;
            file.append(&self.head).map(|()| file)
        };
        self.copy.get_or_insert_with(|| create().map_err(|error| cause(&error)))
    }

    fn is_all_in_memory(&self) -> bool {
        self.head.len() + self.tail.len() == self.length
    }

    /// Up to `length` bytes from the end, of those that are in memory.
    pub fn end(&self, length: usize) -> Vec<u8> {
        let before: &[u8] = if self.is_all_in_memory() { &self.head } else { &[] };
        let tail = &self.tail[self.tail.len().saturating_sub(length)..];
        [&before[before.len().saturating_sub(length - tail.len())..], tail].concat()
    }

    /// The whole text, or where the middle was lost its two ends, in pieces.
    pub fn pieces(&self) -> Box<dyn Iterator<Item = String> + Send + '_> {
        const PIECE: usize = 64 * 1024;
        let file = match &self.copy {
            Some(Ok(copy)) => copy.file(),
            Some(Err(why)) if !self.is_all_in_memory() => {
                return Box::new([self.cut(self.room, Err(why))].into_iter());
            }
            _ => return Box::new([lossy(&self.end(usize::MAX))].into_iter()),
        };
        let mut offset = 0;
        Box::new(std::iter::from_fn(move || {
            let mut bytes = vec![0; PIECE.min(self.length - offset)];
            file.read_exact_at(&mut bytes, offset as u64).ok().filter(|()| !bytes.is_empty())?;
            // What looks broken at the end may be a character that the next piece completes.
            if offset + bytes.len() < self.length {
                bytes.truncate(bytes.len() - bytes.utf8_chunks().last()?.invalid().len());
            }
            offset += bytes.len();
            Some(lossy(&bytes))
        }))
    }

    /// The length of the text as it is sent, or more than the cap if it cannot fit.
    pub fn sent_length(&self) -> usize {
        sent_length(&self.head) + (self.length - self.head.len())
    }

    /// For output that is not text: the line that stands for it, and the file of its bytes. The
    /// buffer is then left with that line.
    pub fn describe_binary(&mut self) -> Option<PathBuf> {
        const SAMPLE: usize = 8192;
        /// So little is no flood, and may be what was asked for.
        const SHORT: usize = 256;
        let (start, end) = (&self.head[..self.head.len().min(SAMPLE)], || self.end(SAMPLE));
        let is_noise = || self.length > SHORT && looks_binary(&[start, &end()].concat());
        let kind = binary_kind(start).or_else(|| is_noise().then_some("binary data"))?;
        let path = self.copy().as_ref().map(KeptFile::path).map_err(String::clone);
        let place = match &path {
            Ok(path) => format!("they are in {}", path.display()),
            Err(why) => format!("they could not be kept: {why}"),
        };
        let line = format!("[agentbox: {} bytes of {kind}; {place}]\n", self.length);
        if let Some(Ok(file)) = self.copy.take() {
            file.keep();
        }
        (self.length, self.head, self.tail) = (line.len(), line.into(), Vec::new());
        path.ok()
    }

    /// The text, in at most `share` bytes as sent where a marker fits, and the file if the text is
    /// not exact.
    pub fn render(mut self, share: usize) -> (String, Option<PathBuf>) {
        let fits = self.sent_length() <= share;
        if fits {
            match String::from_utf8(std::mem::take(&mut self.head)) {
                Ok(text) => return (text, None),
                Err(error) => self.head = error.into_bytes(),
            }
        }
        let path = self.copy().as_ref().map(KeptFile::path).map_err(String::clone);
        let text = if fits { lossy(&self.head) } else { self.cut(share, path.as_ref()) };
        if let Some(Ok(file)) = self.copy {
            file.keep();
        }
        (text, path.ok())
    }

    fn cut(&self, share: usize, copy: Result<&PathBuf, &String>) -> String {
        let place = match copy {
            Ok(path) => format!("the whole {} is in {}", self.name, path.display()),
            Err(why) => format!("they could not be kept: {why}"),
        };
        let marker = |missing: usize| format!("\n[agentbox: {missing} bytes omitted; {place}]\n");
        let each = share.saturating_sub(sent_length(marker(self.length).as_bytes())) / 2;
        let head = &self.head[..fitting(characters(&self.head), each)];
        let tail = self.end((each + char::MAX_LEN_UTF8).min(self.length - head.len()));
        let backwards = characters(&tail).collect::<Vec<_>>().into_iter().rev();
        let tail = &tail[tail.len() - fitting(backwards, each)..];
        [lossy(head), marker(self.length - head.len() - tail.len()), lossy(tail)].concat()
    }
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The length of each character, in the stream and as it is sent.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let broken = (!chunk.invalid().is_empty())
            .then_some((chunk.invalid().len(), char::REPLACEMENT_CHARACTER.len_utf8()));
        let sizes = |c: char| (c.len_utf8(), sent_length(c.encode_utf8(&mut [0; 4]).as_bytes()));
        chunk.valid().chars().map(sizes).chain(broken)
    })
}

/// How many bytes of these characters fit in `room` bytes as sent.
fn fitting(characters: impl Iterator<Item = (usize, usize)>, room: usize) -> usize {
    let fits = |room: &mut usize, (raw, shown)| {
        *room = room.checked_sub(shown)?;
        Some(raw)
    };
    characters.scan(room, fits).sum()
}
