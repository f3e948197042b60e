//! The built-in functions that search, cut and rewrite strings.

use std::rc::Rc;

use super::{Machine, Outcome, fatal, lossy};
use crate::ast::Builtin;
use crate::bytecode::{Register, Special};
use crate::cli::Dialect;
use crate::runtime::array::{Array, Key};
use crate::runtime::split::{Span, Splitter};
use crate::runtime::value::{Origin, Value};

/// Appends the replacement of `sub` and `gsub`.
fn expand(mut replacement: &[u8], matched: &[u8], dialect: Dialect, out: &mut Vec<u8>) {
    loop {
        let (text, length): (&[u8], _) = match replacement {
            [] => return,
            [b'&', ..] => (matched, 1),
            [b'\\', b'\\', ..] if dialect == Dialect::Posix => (b"\\", 2),
            [b'\\', b'\\', b'\\', last @ (b'&' | b'\\'), ..] => (&[b'\\', *last], 4),
            [b'\\', b'\\', b'&', ..] => (b"\\", 2),
            [b'\\', b'&', ..] => (b"&", 2),
            [byte, ..] => (&[*byte], 1),
        };
        out.extend_from_slice(text);
        replacement = &replacement[length..];
    }
}

/// Appends the replacement of `gensub`.
fn expand_groups<'t>(mut replacement: &[u8], group: impl Fn(usize) -> &'t [u8], out: &mut Vec<u8>) {
    loop {
        let (text, length): (&[u8], _) = match replacement {
            [] => return,
            [b'&', ..] => (group(0), 1),
            [b'\\', digit @ b'0'..=b'9', ..] => (group(usize::from(digit - b'0')), 2),
            [b'\\', byte, ..] => (&[*byte], 2),
            [byte, ..] => (&[*byte], 1),
        };
        out.extend_from_slice(text);
        replacement = &replacement[length..];
    }
}

/// Fills `array` with what lies between `spans`, and if `margins` says so around them.
fn store_separators(
    array: &mut Array,
    text: &[u8],
    spans: &[Span],
    margins: impl Fn(&[u8]) -> bool,
) {
    array.clear();
    let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
    let ends = spans.iter().map(|span| span.start).chain([text.len()]);
    for (index, (start, end)) in starts.zip(ends).enumerate() {
        if (1..spans.len()).contains(&index) || margins(&text[start..end]) {
            *array.slot(Key::Integer(index as i32)) = Value::input(&text[start..end]);
        }
    }
}

impl Machine<'_> {
    pub(super) fn length(&self, argument: Register) -> usize {
        if let Value::Array(array) = self.get(argument) {
            return array.borrow().len();
        }
        let text = self.text(argument);
        self.encoding().length(&text)
    }

    pub(super) fn substring(&mut self, to: Register, arguments: &[Register]) {
        let text = self.text(arguments[0]);
        let encoding = self.encoding().of(&text);
        let skipped = (self.number(arguments[1]) as usize).saturating_sub(1);
        let count = arguments.get(2).map_or(usize::MAX, |&count| self.number(count) as usize);
        let rest = &text[encoding.offset(&text, skipped)..];
        self.slot(to).set_text(Origin::Program, &rest[..encoding.skip(rest, count)]);
    }

    pub(super) fn index(&self, text: Register, part: Register) -> usize {
        let (text, part, reading) = (self.text(text), self.text(part), self.settings.reading);
        let folded = reading.fold(&text);
        let found = match &*reading.fold(&part) {
            [byte] => memchr::memchr(*byte, &folded),
            part => memchr::memmem::find(&folded, part),
        };
        found.map_or(0, |at| reading.encoding.of(&text).count(&folded[..at]) + 1)
    }

    pub(super) fn find_match(&mut self, arguments: &[Register]) -> Outcome<usize> {
        let (text, regex) = (self.text(arguments[0]), self.regex(arguments[1])?);
        let encoding = self.encoding().of(&text);
        let measure =
            |span: Span| (encoding.count(&text[..span.start]) + 1, encoding.count(&text[span]));
        let found = regex.find_at(&text, 0);
        if let Some(&groups) = arguments.get(2) {
            let (groups, joint) = (self.array(groups)?, self.text(Special::Subsep as Register));
            let mut groups = groups.borrow_mut();
            groups.clear();
            let spans = found.as_ref().map(|found| regex.groups(&text, found.start));
            for (number, span) in (0..).zip(spans.into_iter().flatten()) {
                let Some(span) = span else { continue };
                *groups.slot(Key::Integer(number)) = Value::input(&text[span.clone()]);
                let (start, length) = measure(span);
                for (name, value) in [("start", start), ("length", length)] {
                    groups.insert(
                        &[number.to_string().as_bytes(), &joint, name.as_bytes()].concat(),
                        value.into(),
                    );
                }
            }
        }
        let found = found.map(measure);
        let start = found.map_or(0, |(start, _)| start);
        self.special(Special::Rstart).set_number(start as f64);
        self.special(Special::Rlength).set_number(found.map_or(-1.0, |(_, length)| length as f64));
        Ok(start)
    }

    pub(super) fn split(&mut self, builtin: Builtin, arguments: &[Register]) -> Outcome<usize> {
        let given = arguments.get(2).copied();
        let splitter = match builtin {
            Builtin::Split => self.splitter(given.unwrap_or(Special::Fs as Register))?,
            _ => Splitter::Content(self.regex(given.unwrap_or(Special::Fpat as Register))?),
        };
        let (text, array) = (self.text(arguments[0]), self.array(arguments[1])?);
        self.pieces.reset();
        self.pieces.find(usize::MAX, &text, &splitter, self.encoding());
        if let Some(&separators) = arguments.get(3) {
            let separators = self.array(separators)?;
            if Rc::ptr_eq(&array, &separators) {
                return fatal(format!("{}: the two arrays must differ", builtin.name()));
            }
            let margins = |margin: &[u8]| {
                !margin.is_empty() || (builtin == Builtin::Patsplit && !text.is_empty())
            };
            store_separators(&mut separators.borrow_mut(), &text, &self.pieces.spans, margins);
        }
        let spans = &self.pieces.spans;
        for (element, span) in array.borrow_mut().refill(spans.len()).zip(spans) {
            element.set_text(Origin::Input, &text[span.clone()]);
        }
        Ok(spans.len())
    }

    pub(super) fn substitute(
        &mut self,
        builtin: Builtin,
        arguments: &[Register],
    ) -> Outcome<usize> {
        let (regex, replacement, text) =
            (self.regex(arguments[0])?, self.text(arguments[1]), self.text(arguments[2]));
        let most = if builtin == Builtin::Sub { 1 } else { usize::MAX };
        let (mut count, mut copied) = (0, 0);
        self.buffer.clear();
        for found in regex.matches(&text).take(most) {
            self.buffer.extend_from_slice(&text[copied..found.start]);
            (count, copied) = (count + 1, found.end);
            match replacement[..] {
                [byte] if byte != b'&' => self.buffer.push(byte),
                _ => expand(
                    &replacement,
                    &text[found],
                    self.settings.reading.dialect,
                    &mut self.buffer,
                ),
            }
        }
        if count > 0 {
            self.buffer.extend_from_slice(&text[copied..]);
            drop(text);
            if let Value::Regex(_) = self.get(arguments[2]) {
                *self.slot(arguments[2]) = self.typed_regex(&self.buffer.clone())?;
            } else {
                self.registers[arguments[2] as usize].set_text(Origin::Program, &self.buffer);
            }
        }
        Ok(count)
    }

    /// `gensub`. A value in which nothing matches is given back with its type.
    pub(super) fn general_substitute(&mut self, to: Register, arguments: &[Register]) -> Outcome {
        let regex = self.regex(arguments[0])?;
        let [replacement, how, text] = [1, 2, 3].map(|index| self.text(arguments[index]));
        let (skipped, most) =
            match (how.first(), (self.number(arguments[2]) as usize).checked_sub(1)) {
                (Some(b'g' | b'G'), _) => (0, usize::MAX),
                (_, Some(skipped)) => (skipped, 1),
                (_, None) => {
                    self.warn(&format!("gensub: third argument `{}' treated as 1", lossy(&how)));
                    (0, 1)
                }
            };
        if let Value::Input(_) = self.get(arguments[3])
            && !regex.is_match(&text)
        {
            *self.slot(to) = Value::Input(text);
            return Ok(());
        }
        self.buffer.clear();
        let mut copied = 0;
        for found in regex.matches(&text).skip(skipped).take(most) {
            self.buffer.extend_from_slice(&text[copied..found.start]);
            copied = found.end;
            let spans = std::cell::LazyCell::new(|| regex.groups(&text, found.start));
            let span = |number: usize| {
                if number == 0 { Some(found.clone()) } else { spans.get(number)?.clone() }
            };
            expand_groups(
                &replacement,
                |number| &text[span(number).unwrap_or_default()],
                &mut self.buffer,
            );
        }
        self.buffer.extend_from_slice(&text[copied..]);
        self.registers[to as usize].set_text(Origin::Program, &self.buffer);
        Ok(())
    }
}
