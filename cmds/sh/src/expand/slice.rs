//! `${name:offset:length}`, of a string and of a list.

use crate::shell::{Flow, Shell};
use crate::syntax::Part;
use crate::text::Bytes;
use crate::vars::{Characters, Id, Key, Value};

/// A text, or the place of one that is too long to copy.
pub(super) enum SliceSource<'a> {
    Text(&'a [u8]),
    Variable(Id, Option<&'a Key>),
    Positional(usize),
}

impl Shell {
    pub(super) fn characters<'a>(&'a mut self, source: SliceSource<'a>) -> Characters<'a> {
        let encoding = self.vars.encoding();
        match source {
            SliceSource::Text(text) => Characters::new(text, encoding),
            SliceSource::Variable(id, key) => self.vars.characters(id, key),
            SliceSource::Positional(index) => self.positional.characters(index, encoding),
        }
    }

    pub(super) fn slice_text(
        &mut self,
        source: SliceSource,
        offset: &[Part],
        length: Option<&[Part]>,
    ) -> Flow<Bytes> {
        let encoding = self.vars.encoding();
        let offset = self.expand_arithmetic(offset)?;
        let length = length.map(|length| self.expand_arithmetic(length)).transpose()?;
        let characters = self.characters(source);
        let total = || characters.count() as i64;
        let start = if offset < 0 { offset + total() } else { offset };
        let Ok(skipped) = usize::try_from(start) else { return Ok(Bytes::new()) };
        let rest = characters.after(skipped);
        let count = match length {
            None => return Ok(rest.into()),
            Some(length @ 0..) => length,
            Some(_) if start > total() => 0,
            Some(length) if total() + length >= start => total() + length - start,
            Some(length) => return Err(self.fail(format!("{length}: substring expression < 0"))),
        };
        Ok(rest[..encoding.offset(rest, count as usize)].into())
    }

    /// The first index and the number of elements of a slice of a list that ends before `end`.
    pub(super) fn list_bounds(
        &mut self,
        end: i64,
        offset: &[Part],
        length: Option<&[Part]>,
    ) -> Flow<(i64, usize)> {
        let offset = self.expand_arithmetic(offset)?;
        let start = if offset < 0 { offset + end } else { offset };
        if !(0..end).contains(&start) {
            return Ok((0, 0));
        }
        match length.map_or(Ok(i64::MAX), |length| self.expand_arithmetic(length))? {
            length @ ..0 => Err(self.fail(format!("{length}: substring expression < 0"))),
            length => Ok((start, length as usize)),
        }
    }

    pub(super) fn slice_array(
        &mut self,
        id: Id,
        offset: &[Part],
        length: Option<&[Part]>,
    ) -> Flow<Vec<Bytes>> {
        let end = self.vars[id].end() + i64::from(self.vars[id].is_associative());
        let (start, count) = self.list_bounds(end, offset, length)?;
        Ok(match &self.vars[id].value {
            Value::Indexed(items) => {
                items.range(start..).take(count).map(|(_, item)| item.clone()).collect()
            }
            // bash counts the elements of an associative array from 1.
            _ => self.vars[id]
                .values()
                .into_iter()
                .skip(start.max(1) as usize - 1)
                .take(count)
                .collect(),
        })
    }
}
