//! Numbering lines so that those which count as equal have one number.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::is_space;

/// Which white space is ignored. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    #[default]
    None,
    Trailing,
    Amount,
    All,
}

/// What makes two lines equal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Equality {
    pub ignore_case: bool,
    pub expand_tabs: bool,
    pub ignored: Spacing,
}

impl Equality {
    pub fn is_exact(self) -> bool {
        self == Self::default()
    }

    /// The form of a line that is the same for all the lines equal to it.
    fn key(self, mut line: &[u8], tab_size: usize) -> Cow<'_, [u8]> {
        if self.ignored != Spacing::None {
            line = &line[..line.iter().rposition(|&byte| !is_space(byte)).map_or(0, |at| at + 1)];
        }
        if !self.ignore_case && !self.expand_tabs && self.ignored <= Spacing::Trailing {
            return Cow::Borrowed(line);
        }
        let mut key = Vec::with_capacity(line.len());
        for &byte in line {
            match self.ignored {
                Spacing::All if is_space(byte) => {}
                Spacing::Amount if is_space(byte) => {
                    key.extend((key.last() != Some(&b' ')).then_some(b' '))
                }
                _ if byte == b'\t' && self.expand_tabs => {
                    key.resize((key.len() + 1).next_multiple_of(tab_size), b' ');
                }
                _ => key.push(if self.ignore_case { byte.to_ascii_lowercase() } else { byte }),
            }
        }
        Cow::Owned(key)
    }

    /// The number of each line of each file, and how many numbers there are.
    pub fn classify(self, files: [&[&[u8]]; 2], tab_size: usize) -> ([Vec<u32>; 2], usize) {
        let mut numbers = Numbers::new(files[0].len() + files[1].len());
        let classes = files
            .map(|lines| lines.iter().map(|line| numbers.of(self.key(line, tab_size))).collect());
        (classes, numbers.keys.len())
    }
}

/// A hash table whose slots are small, since on a large file the time goes in cache misses.
struct Numbers<'a> {
    keys: Vec<Cow<'a, [u8]>>,
    /// Part of a key's hash, and its number plus one. An empty slot has 0.
    slots: Vec<[u32; 2]>,
    hasher: RandomState,
    /// The number after the last one given. Files mostly agree, so it is often the next.
    expected: usize,
}

impl<'a> Numbers<'a> {
    fn new(most: usize) -> Self {
        let slots = vec![[0; 2]; (most + most / 8 + 1).next_power_of_two()];
        Self {
            keys: Vec::with_capacity(most / 2),
            slots,
            hasher: RandomState::default(),
            expected: 0,
        }
    }

    fn of(&mut self, key: Cow<'a, [u8]>) -> u32 {
        let is_expected = self.keys.get(self.expected) == Some(&key);
        let number = if is_expected { self.expected } else { self.find_or_add(key) };
        self.expected = number + 1;
        number as u32
    }

    fn find_or_add(&mut self, key: Cow<'a, [u8]>) -> usize {
        let (hash, mask) = (self.hasher.hash_one(&key), self.slots.len() - 1);
        let (mut at, tag) = (hash as usize & mask, (hash >> 32) as u32);
        while let [other, number @ 1..=u32::MAX] = self.slots[at] {
            if other == tag && self.keys[number as usize - 1] == key {
                return number as usize - 1;
            }
            at = (at + 1) & mask;
        }
        self.keys.push(key);
        self.slots[at] = [tag, self.keys.len() as u32];
        self.keys.len() - 1
    }
}
