//! Builds values from tokens, without recursion.

use std::io::Read;
use std::rc::Rc;

use super::scan::{Scanner, Token};
use crate::value::{Object, Value};

const MAX_DEPTH: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Values,
    /// The `[path, leaf]` and `[path]` of `--stream`.
    Events,
}

/// An array or an object that has been opened.
struct Frame {
    is_object: bool,
    /// How many members it has so far. They are at the end of the reader's lists.
    count: usize,
    /// The key whose colon has been read.
    key: Option<Rc<str>>,
}

pub struct Reader<R> {
    pub scanner: Scanner<R>,
    mode: Mode,
    frames: Vec<Frame>,
    items: Vec<Value>,
    fields: Vec<(Rc<str>, Value)>,
    /// The value that has been read and not yet placed.
    pending: Option<Value>,
}

impl Frame {
    fn current_key(&self) -> Value {
        self.key.clone().map_or(self.count.into(), Value::String)
    }
}

impl<R: Read> Reader<R> {
    pub fn new(scanner: Scanner<R>, mode: Mode) -> Self {
        Self {
            scanner,
            mode,
            frames: Vec::new(),
            items: Vec::new(),
            fields: Vec::new(),
            pending: None,
        }
    }

    /// After a mistake, what was read of the value is forgotten.
    pub fn next_value(&mut self) -> Result<Option<Value>, String> {
        self.read().inspect_err(|_| {
            (self.frames, self.items, self.fields, self.pending) = Default::default();
        })
    }

    fn read(&mut self) -> Result<Option<Value>, String> {
        loop {
            if self.mode == Mode::Values && self.pending.is_none() {
                self.plain_members()?;
            }
            let is_key =
                self.frames.last().is_some_and(|frame| frame.is_object && frame.key.is_none());
            let step = match self.scanner.token(is_key)? {
                Token::Scalar(_) | Token::Mark(b'[' | b'{') if self.pending.is_some() => {
                    Err("Expected separator between values")
                }
                Token::Scalar(value)
                    if is_key || (self.frames.is_empty() && self.runs_on(&value)) =>
                {
                    self.pending = Some(value);
                    continue;
                }
                Token::Scalar(value) => Ok(self.leaf(value)),
                Token::Mark(mark @ (b'[' | b'{')) => self.open(mark == b'{').map(|()| None),
                Token::Mark(b':') => self.colon().map(|()| None),
                Token::Mark(b',') => self.place().map(|()| None),
                Token::Mark(mark @ (b']' | b'}')) => self.close(mark == b'}'),
                Token::Mark(_) if self.frames.is_empty() => continue,
                Token::Mark(_) => Err("Truncated value"),
                Token::End if self.frames.is_empty() => return Ok(None),
                Token::End => Err("Unfinished JSON term at EOF"),
            };
            if let Some(value) = step.map_err(|problem| self.scanner.locate(problem))? {
                return Ok(Some(value));
            }
        }
    }

    /// Takes the keys and the scalars that are directly followed by their colon or comma, which is
    /// most of a file. Any other scalar is left pending, as [`Self::read`] would leave it.
    #[inline]
    fn plain_members(&mut self) -> Result<(), String> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        loop {
            let is_key = frame.is_object && frame.key.is_none();
            let Some(value) = self.scanner.scalar(is_key)? else { return Ok(()) };
            match value {
                Value::String(key) if is_key && self.scanner.skip(b':') => frame.key = Some(key),
                value if !is_key && self.scanner.skip(b',') => {
                    frame.count += 1;
                    match frame.key.take() {
                        Some(key) => self.fields.push((key, value)),
                        None => self.items.push(value),
                    }
                }
                value => {
                    self.pending = Some(value);
                    return Ok(());
                }
            }
        }
    }

    /// Whether a word is directly followed by punctuation, as the `12` of `12:30` is.
    fn runs_on(&self, value: &Value) -> bool {
        value.as_str().is_none()
            && matches!(self.scanner.next_byte(), Some(b',' | b':' | b']' | b'}'))
    }

    fn path(&self) -> Value {
        self.frames.iter().map(Frame::current_key).collect()
    }

    /// Takes a complete value, and gives what is to be returned for it, if anything.
    #[inline]
    fn leaf(&mut self, value: Value) -> Option<Value> {
        if self.mode == Mode::Events {
            self.pending = self.frames.last().map(|_| Value::Null);
            return Some(vec![self.path(), value].into());
        }
        if self.frames.is_empty() {
            return Some(value);
        }
        self.pending = Some(value);
        None
    }

    fn open(&mut self, is_object: bool) -> Result<(), &'static str> {
        if self.frames.len() == MAX_DEPTH {
            return Err("Exceeds depth limit for parsing");
        }
        self.frames.push(Frame { is_object, count: 0, key: None });
        Ok(())
    }

    #[inline]
    fn colon(&mut self) -> Result<(), &'static str> {
        let frame = self.frames.last_mut().filter(|frame| frame.is_object && frame.key.is_none());
        match (self.pending.take(), frame) {
            (None, _) => return Err("Expected string key before ':'"),
            (_, None) => return Err("':' not as part of an object"),
            (Some(Value::String(key)), Some(frame)) => frame.key = Some(key),
            _ => return Err("Object keys must be strings"),
        }
        Ok(())
    }

    /// Makes the pending value a member of the innermost frame.
    #[inline]
    fn place(&mut self) -> Result<(), &'static str> {
        let (Some(value), Some(frame)) = (self.pending.take(), self.frames.last_mut()) else {
            return Err("Expected value before ','");
        };
        frame.count += 1;
        match frame.key.take() {
            None if frame.is_object => return Err("Objects must consist of key:value pairs"),
            _ if self.mode == Mode::Events => {}
            Some(key) => self.fields.push((key, value)),
            None => self.items.push(value),
        }
        Ok(())
    }

    fn close(&mut self, is_object: bool) -> Result<Option<Value>, &'static str> {
        let has_member = self.pending.is_some();
        match self.frames.last() {
            Some(frame) if is_object && has_member && frame.key.is_none() => {
                return Err("Objects must consist of key:value pairs");
            }
            Some(frame) if frame.is_object == is_object && (has_member || frame.key.is_none()) => {
                if !has_member && frame.count > 0 {
                    return Err(if is_object {
                        "Expected another key-value pair"
                    } else {
                        "Expected another array element"
                    });
                }
            }
            _ => return Err(if is_object { "Unmatched '}'" } else { "Unmatched ']'" }),
        }
        if has_member && self.mode == Mode::Events {
            let event = vec![self.path()].into();
            self.frames.pop();
            self.pending.take_if(|_| self.frames.is_empty());
            return Ok(Some(event));
        }
        if has_member {
            self.place()?;
        }
        let count = self.frames.pop().map_or(0, |frame| frame.count);
        let value = if is_object {
            self.fields.drain(self.fields.len() - count..).collect::<Object>().into()
        } else {
            self.items.drain(self.items.len() - count..).collect()
        };
        Ok(self.leaf(value))
    }
}
