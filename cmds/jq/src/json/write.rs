//! Writes values.

use std::io::Write;
use std::rc::Rc;

use super::scan::plain_length;
use crate::stack;
use crate::value::{Value, number};

/// The SGR parameters for null, false, true, numbers, strings, arrays, objects and keys.
pub struct Palette([String; 8]);

const KEY: usize = 7;
const RESET: &[u8] = b"\x1b[0m";

impl Palette {
    /// The usual colours, with the first ones replaced from a value of `JQ_COLORS`.
    pub fn new(chosen: &str) -> Option<Self> {
        let mut colours = ["0;90", "0;39", "0;39", "0;39", "0;32", "1;39", "1;39", "1;34"];
        colours
            .iter_mut()
            .zip(chosen.split_terminator(':'))
            .for_each(|(colour, chosen)| *colour = chosen);
        let is_valid = chosen.bytes().all(|byte| matches!(byte, b'0'..=b';'));
        is_valid.then(|| Self(colours.map(|colour| format!("\x1b[{colour}m"))))
    }
}

#[derive(Default)]
pub struct Style {
    /// One level's. With none, everything is on one line.
    pub indent: String,
    pub sort_keys: bool,
    pub ascii: bool,
    pub palette: Option<Palette>,
}

impl Style {
    pub fn write(&self, value: &Value, out: &mut Vec<u8>) {
        self.value(value, 0, out);
    }

    #[inline]
    fn paint(&self, colour: usize, out: &mut Vec<u8>) {
        if let Some(palette) = &self.palette {
            out.extend_from_slice(palette.0[colour].as_bytes());
        }
    }

    #[inline]
    fn reset(&self, out: &mut Vec<u8>) {
        if self.palette.is_some() {
            out.extend_from_slice(RESET);
        }
    }

    fn value(&self, value: &Value, depth: usize, out: &mut Vec<u8>) {
        let colour = value.rank().into();
        self.paint(colour, out);
        match value {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Value::Number(number) => number::write(*number, out),
            Value::Literal(literal) => literal.write(out),
            Value::String(text) => self.string(text, out),
            Value::Array(items) => {
                self.members(*b"[]", items.iter().map(|item| (None, item)), colour, depth, out)
            }
            Value::Object(object) if self.sort_keys => {
                self.members(
                    *b"{}",
                    object.sorted().into_iter().map(|(key, value)| (Some(key), value)),
                    colour,
                    depth,
                    out,
                );
            }
            Value::Object(object) => {
                self.members(
                    *b"{}",
                    object.entries().iter().map(|(key, value)| (Some(key), value)),
                    colour,
                    depth,
                    out,
                );
            }
        }
        self.reset(out);
    }

    fn members<'v>(
        &self,
        [open, close]: [u8; 2],
        members: impl ExactSizeIterator<Item = (Option<&'v Rc<str>>, &'v Value)>,
        colour: usize,
        depth: usize,
        out: &mut Vec<u8>,
    ) {
        if members.len() == 0 {
            return out.extend([open, close]);
        }
        for (index, (key, value)) in members.enumerate() {
            out.push(if index == 0 { open } else { b',' });
            self.new_line(depth + 1, out);
            if let Some(key) = key {
                self.key(key, colour, out);
            }
            stack::guard(|| self.value(value, depth + 1, out));
            self.paint(colour, out);
        }
        self.new_line(depth, out);
        self.paint(colour, out);
        out.push(close);
    }

    fn key(&self, key: &str, colour: usize, out: &mut Vec<u8>) {
        self.reset(out);
        self.paint(KEY, out);
        self.string(key, out);
        self.reset(out);
        self.paint(colour, out);
        out.push(b':');
        out.extend((!self.indent.is_empty()).then_some(b' '));
        self.reset(out);
    }

    #[inline]
    fn new_line(&self, depth: usize, out: &mut Vec<u8>) {
        if let Some(byte) = self.indent.bytes().next() {
            out.push(b'\n');
            out.resize(out.len() + depth * self.indent.len(), byte);
        }
    }

    fn string(&self, text: &str, out: &mut Vec<u8>) {
        out.push(b'"');
        let is_literal = |c: char| {
            !matches!(c, '\0'..' ' | '"' | '\\' | '\x7f') && (c.is_ascii() || !self.ascii)
        };
        let is_usual = (!self.ascii || text.is_ascii()) && !text.as_bytes().contains(&0x7f);
        let mut rest = text;
        loop {
            let length = if is_usual {
                plain_length(rest.as_bytes())
            } else {
                rest.find(|c| !is_literal(c)).unwrap_or(rest.len())
            };
            out.extend_from_slice(&rest.as_bytes()[..length]);
            let mut characters = rest[length..].chars();
            let Some(character) = characters.next() else { break };
            match "\"\\\x08\x0c\n\r\t".find(character) {
                Some(known) => out.extend([b'\\', b"\"\\bfnrt"[known]]),
                None => character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|unit| drop(write!(out, "\\u{unit:04x}"))),
            }
            rest = characters.as_str();
        }
        out.push(b'"');
    }
}
