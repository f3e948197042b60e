//! Numbering lines so that those which count as equal have one number.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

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
        let mut numbers = HashMap::with_capacity(files[0].len().max(files[1].len()));
        let classes = files.map(|lines| {
            let number = |&line| {
                let next = numbers.len() as u32;
                *numbers.entry(self.key(line, tab_size)).or_insert(next)
            };
            lines.iter().map(number).collect()
        });
        (classes, numbers.len())
    }
}
