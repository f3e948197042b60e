//! Reads a hook's reply in bounded memory, however long the output in it is.
//!
//! The strings at `result.stdout` and `result.stderr` are decoded and passed on piece by piece.
//! What is left, with those two empty, is parsed as a whole.

use crate::exec::Stream;

const PIECE: usize = 64 * 1024;

/// Takes the next piece of a stream's text. An error ends the reading.
pub(super) type TextSink<'a> = &'a mut (dyn FnMut(Stream, &str) -> Result<(), String> + Send);

#[derive(Default)]
pub(super) struct ReplyReader {
    /// The reply so far, without the text of the two streams.
    pub rest: Vec<u8>,
    depth: usize,
    /// The last key that was read in the outermost object, and in the one below it.
    keys: [Vec<u8>; 2],
    is_after_colon: bool,
    string: Option<OpenString>,
}

#[derive(Default)]
struct OpenString {
    stream: Option<Stream>,
    /// What has not been passed on yet, still escaped.
    raw: Vec<u8>,
    is_after_backslash: bool,
    hex_digits_left: u8,
}

impl ReplyReader {
    pub fn feed(&mut self, bytes: &[u8], sink: TextSink<'_>) -> Result<(), String> {
        for &byte in bytes {
            match &mut self.string {
                Some(string) if byte != b'"' || string.is_after_backslash => {
                    if string.raw.len() >= PIECE && string.can_be_cut_before(byte) {
                        string.pass_on(sink)?;
                    }
                    string.push(byte);
                }
                Some(_) => self.end_string(sink)?,
                None => self.take_structure(byte),
            }
        }
        Ok(())
    }

    /// How much of the reply is in memory.
    pub fn held(&self) -> usize {
        self.rest.len() + self.string.as_ref().map_or(0, |string| string.raw.len())
    }

    fn take_structure(&mut self, byte: u8) {
        self.rest.push(byte);
        match byte {
            b'"' => {
                let is_result = self.is_after_colon && self.depth == 2 && self.keys[0] == b"result";
                let stream = match &self.keys[1][..] {
                    b"stdout" if is_result => Some(Stream::Stdout),
                    b"stderr" if is_result => Some(Stream::Stderr),
                    _ => None,
                };
                self.string = Some(OpenString { stream, ..OpenString::default() });
                return;
            }
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => return,
            _ => {}
        }
        self.is_after_colon = byte == b':';
    }

    fn end_string(&mut self, sink: TextSink<'_>) -> Result<(), String> {
        let mut string = self.string.take().unwrap_or_default();
        string.pass_on(sink)?;
        self.rest.extend(string.raw.iter().chain(b"\""));
        if let (false, 1..=2) = (std::mem::take(&mut self.is_after_colon), self.depth) {
            self.keys[self.depth - 1] = string.raw;
        }
        Ok(())
    }
}

impl OpenString {
    fn push(&mut self, byte: u8) {
        self.hex_digits_left = match byte {
            b'u' if self.is_after_backslash => 4,
            _ => self.hex_digits_left.saturating_sub(1),
        };
        self.is_after_backslash = byte == b'\\' && !self.is_after_backslash;
        self.raw.push(byte);
    }

    /// Not inside a character, an escape, or the pair of escapes that makes one character.
    fn can_be_cut_before(&self, byte: u8) -> bool {
        let may_be_half = matches!(
            self.raw[..],
            [.., b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _]
        );
        !(self.is_after_backslash || self.hex_digits_left > 0 || may_be_half || byte & 0xc0 == 0x80)
    }

    fn pass_on(&mut self, sink: TextSink<'_>) -> Result<(), String> {
        let Some(stream) = self.stream else { return Ok(()) };
        let quoted = [b"\"", &self.raw[..], b"\""].concat();
        self.raw.clear();
        let text = serde_json::from_slice::<String>(&quoted);
        sink(stream, &text.map_err(|error| format!("its output is not a JSON string: {error}"))?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_streams_come_out_whole_and_the_rest_is_left() {
        let mut rng = fastrand::Rng::with_seed(15);
        let spellings = ["a", "é", "\\\"", "\\\\", "\\\\u", "\\u0000", "\\ud83d\\ude00", ":", "}"];
        for _ in 0..20 {
            let mut text = |most| -> String {
                (0..rng.usize(..most)).map(|_| rng.choice(spellings).unwrap()).collect()
            };
            let (stdout, stderr, other) = (text(50_000), text(9), text(9));
            let reply = format!(
                r#"{{"call": {{"stdout": "{other}", "args": ["result", "stdout"]}},
                    "result" : {{"stderr": "{stderr}", "exit_code": 1, "stdout" : "{stdout}"}}}}"#
            );
            let (mut reader, mut streams) = (ReplyReader::default(), <[String; 2]>::default());
            let mut sink = |stream: Stream, text: &str| {
                streams[stream as usize] += text;
                Ok(())
            };
            for piece in reply.as_bytes().chunks(rng.usize(1..5000)) {
                reader.feed(piece, &mut sink).unwrap();
                assert!(reader.held() < PIECE + 1000);
            }
            let mut expected: Value = serde_json::from_str(&reply).unwrap();
            for (name, text) in ["stdout", "stderr"].into_iter().zip(streams) {
                assert_eq!(std::mem::replace(&mut expected["result"][name], json!("")), text);
            }
            assert_eq!(serde_json::from_slice::<Value>(&reader.rest).unwrap(), expected);
        }
    }
}
