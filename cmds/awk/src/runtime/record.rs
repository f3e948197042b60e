//! The current record and its fields, each made from the other only when it is asked for.

use super::chars::Encoding;
use super::split::{Fields, Splitter};
use super::text::Text;
use super::value::{Origin, Value};

/// The type of `$0`, which is that of what was last assigned to it.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unread,
    Input,
    String,
    Number(f64),
}

pub struct Record {
    text: Text,
    kind: Kind,
    fields: Fields,
    /// The fields that were assigned to, by index. It may be shorter than `fields`.
    assigned: Vec<Option<Value>>,
    /// The fields from this index on were added by an assignment to `NF` or to a later field.
    first_added: usize,
    /// Whether `text` has yet to take in the assignments.
    is_stale: bool,
    splitter: Splitter,
    encoding: Encoding,
    joint: Text,
    number_format: Text,
    buffer: Vec<u8>,
}

impl Record {
    pub fn new(encoding: Encoding, number_format: Text) -> Self {
        Self {
            text: Text::new(b""),
            kind: Kind::Unread,
            fields: Fields::default(),
            assigned: Vec::new(),
            first_added: usize::MAX,
            is_stale: false,
            splitter: Splitter::Blanks,
            encoding,
            joint: Text::new(b" "),
            number_format,
            buffer: Vec::new(),
        }
    }

    #[inline]
    pub fn load(&mut self, text: &[u8]) {
        self.text.set(text);
        self.kind = Kind::Input;
        self.fields.reset();
        self.assigned.clear();
        self.first_added = usize::MAX;
        self.is_stale = false;
    }

    /// The new splitter applies from the next record on.
    pub fn set_splitter(&mut self, splitter: Splitter) {
        self.count();
        self.splitter = splitter;
    }

    /// Sets `CONVFMT`, and `OFS` for later assignments.
    pub fn set_style(&mut self, joint: Text, number_format: Text) {
        if *joint != *self.joint {
            self.text();
        }
        (self.joint, self.number_format) = (joint, number_format);
    }

    #[inline]
    pub fn text(&mut self) -> &Text {
        if self.is_stale {
            self.rebuild();
        }
        &self.text
    }

    #[inline]
    pub fn count(&mut self) -> usize {
        self.fields.find(usize::MAX, &self.text, &self.splitter, self.encoding);
        self.fields.spans.len()
    }

    pub fn set_count(&mut self, count: usize) {
        self.first_added = self.count().min(count).min(self.first_added);
        self.fields.spans.resize(count, 0..0);
        self.assigned.truncate(count);
        (self.is_stale, self.kind) = (true, Kind::String);
    }

    #[inline]
    pub fn get(&mut self, number: usize, into: &mut Value) {
        let Some(index) = number.checked_sub(1) else {
            return *into = match self.kind {
                Kind::Unread => Value::Unassigned,
                Kind::Input => Value::Input(self.text().clone()),
                Kind::String => Value::String(self.text().clone()),
                Kind::Number(number) => Value::Number(number),
            };
        };
        if let Some(Some(value)) = self.assigned.get(index) {
            return into.set(value);
        }
        self.fields.find(number, &self.text, &self.splitter, self.encoding);
        match self.fields.spans.get(index).filter(|_| index < self.first_added) {
            Some(span) => into.set_text(Origin::Input, &self.text[span.clone()]),
            None => {
                into.set_text(Origin::Input, b"");
                into.mark_missing();
            }
        }
    }

    pub fn set(&mut self, number: usize, value: &Value) {
        if number == 0 {
            self.load(&value.bytes(&self.number_format));
            if value.is_missing() {
                Value::Input(self.text.clone()).mark_missing();
            }
            return self.kind = match value {
                Value::Input(_) => Kind::Input,
                Value::Unset | Value::Unassigned => Kind::Unread,
                Value::Number(number) => Kind::Number(*number),
                _ => Kind::String,
            };
        }
        let count = self.count();
        self.set_count(count.max(number));
        if self.assigned.len() < number {
            self.assigned.resize(number, None);
        }
        self.assigned[number - 1] = Some(value.clone());
    }

    fn rebuild(&mut self) {
        let buffer = &mut self.buffer;
        buffer.clear();
        for (index, span) in self.fields.spans.iter_mut().enumerate() {
            match self.joint[..] {
                _ if index == 0 => {}
                [byte] => buffer.push(byte),
                _ => buffer.extend_from_slice(&self.joint),
            }
            let start = buffer.len();
            match self.assigned.get(index) {
                Some(Some(value)) => value.write(&self.number_format, buffer),
                _ => buffer.extend_from_slice(&self.text[span.clone()]),
            }
            *span = start..buffer.len();
        }
        self.text.set(buffer);
        self.is_stale = false;
    }
}
