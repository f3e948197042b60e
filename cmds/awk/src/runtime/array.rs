//! Associative arrays.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::order;
use super::text::Text;
use super::value::Value;

/// A subscript. Text that spells a 32-bit integer in the usual way is that integer.
#[derive(Clone, Copy, PartialEq)]
pub enum Key<'a> {
    Integer(i32),
    Text(&'a [u8]),
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn from_text(text: &'a [u8]) -> Self {
        let (sign, digits) = match text {
            [b'0'] => return Self::Integer(0),
            [b'1'..=b'9', ..] if text.len() <= 10 => (1, text),
            [b'-', b'1'..=b'9', ..] if text.len() <= 11 => (-1, &text[1..]),
            _ => return Self::Text(text),
        };
        let size = digits.iter().try_fold(0i64, |size, digit| {
            digit.is_ascii_digit().then(|| size * 10 + i64::from(digit - b'0'))
        });
        size.and_then(|size| i32::try_from(sign * size).ok())
            .map_or(Self::Text(text), Self::Integer)
    }

    /// The subscript for `value`. Its text is made in `buffer` if it has none.
    #[inline(always)]
    pub fn new(value: &'a Value, format: &[u8], buffer: &'a mut Vec<u8>) -> Self {
        match value {
            Value::Number(number) if f64::from(*number as i32) == *number => {
                Self::Integer(*number as i32)
            }
            Value::String(text) | Value::Input(text) | Value::Index(text) => Self::from_text(text),
            _ => Self::formatted(value, format, buffer),
        }
    }

    #[inline(never)]
    fn formatted(value: &Value, format: &[u8], buffer: &'a mut Vec<u8>) -> Self {
        buffer.clear();
        value.write(format, buffer);
        Self::from_text(buffer)
    }

    #[inline]
    fn hash(self) -> u32 {
        let state = FixedState::default();
        (match self {
            Self::Integer(integer) => state.hash_one(integer),
            Self::Text(text) => state.hash_one(text),
        }) as u32
    }
}

/// The table takes its tags from the top bits and its buckets from the bottom.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub(super) struct Entry {
    /// With no text, the key is `integer`.
    text: Option<Text>,
    integer: i32,
    hash: u32,
    value: Value,
    /// Counts up as entries are added.
    pub serial: u64,
}

impl Entry {
    #[inline]
    pub fn key(&self) -> Key<'_> {
        self.text.as_deref().map_or(Key::Integer(self.integer), Key::Text)
    }

    pub fn key_as_string(&self) -> Value {
        let spell = || Text::new(itoa::Buffer::new().format(self.integer).as_bytes());
        Value::String(self.text.clone().unwrap_or_else(spell))
    }
}

const MAX_SPARE: usize = 128;

#[derive(Default)]
pub struct Array {
    /// The elements whose keys are its indices. It is used if the first key was a natural number.
    dense: Vec<Option<Value>>,
    dense_count: usize,
    spare: Vec<Value>,
    table: HashTable<Entry>,
    serial: u64,
    /// Whether the first key was something other than a natural number.
    is_hashed: bool,
}

impl Array {
    pub fn len(&self) -> usize {
        self.dense_count + self.table.len()
    }

    #[inline(always)]
    fn dense_index(&self, key: Key) -> Option<usize> {
        let Key::Integer(integer) = key else { return None };
        usize::try_from(integer).ok().filter(|index| *index < self.dense.len())
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&Value> {
        match self.dense_index(key) {
            Some(index) => self.dense[index].as_ref(),
            None => self
                .table
                .find(widen(key.hash()), |entry| entry.key() == key)
                .map(|entry| &entry.value),
        }
    }

    /// The element for `key`, which is added if it is missing.
    #[inline(always)]
    pub fn slot(&mut self, key: Key) -> &mut Value {
        match self.dense_index(key) {
            Some(index) => self.dense_slot(index),
            None => self.sparse_slot(key),
        }
    }

    #[inline(always)]
    fn dense_slot(&mut self, index: usize) -> &mut Value {
        self.dense[index].get_or_insert_with(|| {
            self.dense_count += 1;
            Value::Unset
        })
    }

    fn sparse_slot(&mut self, key: Key) -> &mut Value {
        let natural =
            if let Key::Integer(integer) = key { usize::try_from(integer).ok() } else { None };
        if self.len() == 0 {
            self.is_hashed = natural.is_none();
        }
        if let Some(index) = natural
            && self.table.is_empty()
            && index <= self.dense_count * 2 + 8
        {
            self.dense.resize(index + 1, None);
            return self.dense_slot(index);
        }
        let hash = key.hash();
        let found =
            self.table.entry(widen(hash), |entry| entry.key() == key, |entry| widen(entry.hash));
        let entry = found.or_insert_with(|| {
            self.serial += 1;
            let (text, integer) = match key {
                Key::Integer(integer) => (None, integer),
                Key::Text(text) => (Some(Text::new(text)), 0),
            };
            Entry { text, integer, hash, value: Value::Unset, serial: self.serial }
        });
        &mut entry.into_mut().value
    }

    pub fn insert(&mut self, key: &[u8], value: Value) {
        *self.slot(Key::from_text(key)) = value;
    }

    pub fn remove(&mut self, key: Key) {
        if let Some(index) = self.dense_index(key) {
            self.dense_count -= usize::from(self.dense[index].take().is_some());
        } else if let Ok(entry) =
            self.table.find_entry(widen(key.hash()), |entry| entry.key() == key)
        {
            entry.remove();
        }
        if self.len() == 0 {
            self.clear();
        }
    }

    pub fn clear(&mut self) {
        drop(self.refill(0));
    }

    /// Makes the keys 1 to `count`, and gives their elements, which may hold buffers to use again.
    pub fn refill(&mut self, count: usize) -> impl Iterator<Item = &mut Value> {
        if !self.table.is_empty() {
            self.table.clear();
            self.table.shrink_to(64, |entry| widen(entry.hash));
        }
        let length = count + usize::from(count > 0);
        // The next record often has more pieces again, so a few buffers are put by for it.
        if self.dense.len() > length && self.dense.len() + self.spare.len() <= MAX_SPARE {
            self.spare.extend(
                self.dense
                    .drain(length..)
                    .flatten()
                    .filter(|value| matches!(value, Value::Input(_))),
            );
        }
        self.dense.resize_with(length, || self.spare.pop());
        (self.dense_count, self.is_hashed) = (count, false);
        self.dense.first_mut().map(Option::take);
        self.dense.iter_mut().skip(1).map(Option::get_or_insert_default)
    }

    /// The keys in the order of `for (key in array)`.
    pub fn keys(&self) -> Vec<Value> {
        let mut naturals = Vec::new();
        let mut others = Vec::new();
        for entry in &self.table {
            match entry.key() {
                Key::Integer(integer @ 0..) if !self.is_hashed => naturals.push(integer as usize),
                _ => others.push(entry),
            }
        }
        naturals.sort_unstable();
        let dense = (0..self.dense.len()).filter(|&index| self.dense[index].is_some());
        let mut keys = order::hashed_keys(others);
        keys.extend(dense.chain(naturals).map(Value::from));
        keys
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn an_array_holds_what_a_map_holds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut array, mut model) = (Array::default(), BTreeMap::new());
            for step in 0..200 {
                let name = format!("{}{}", ["-", "0", ""][rng.usize(..40).min(2)], rng.u8(..30));
                if rng.bool() {
                    array.insert(name.as_bytes(), step.into());
                    model.insert(name.into_bytes(), step as f64);
                } else {
                    array.remove(Key::from_text(name.as_bytes()));
                    model.remove(name.as_bytes());
                }
            }
            let names = array.keys().into_iter().map(|key| key.bytes(b"").into_owned());
            let held = names
                .map(|name| (name.clone(), array.get(Key::from_text(&name)).unwrap().number()));
            assert_eq!(array.len(), model.len());
            assert_eq!(held.collect::<BTreeMap<_, _>>(), model);
        }
    }
}
