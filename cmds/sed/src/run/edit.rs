//! The commands that rewrite text: `s`, `y` and `l`.

use agentbox_common::escape;
use agentbox_regex::{Captures, Regex, utf8};
use agentbox_tool::Result;

use crate::script::{Case, Piece, Substitution, Translation};

/// Memory that serves one edit after another.
#[derive(Default)]
pub struct Editor {
    spare: Vec<u8>,
    captures: Captures,
    is_utf8: bool,
}

impl Editor {
    pub fn new(is_utf8: bool) -> Self {
        Self { is_utf8, ..Self::default() }
    }

    /// Returns whether anything was replaced.
    pub fn substitute(
        &mut self,
        command: &Substitution,
        regex: &Regex,
        text: &mut Vec<u8>,
    ) -> Result<bool> {
        let mut matches = regex.matches(text, 0);
        for _ in 0..command.skipped {
            if matches.next(None)?.is_none() {
                return Ok(false);
            }
        }
        self.spare.clear();
        let mut copied = None;
        while let Some(found) = matches.next(Some(&mut self.captures))? {
            self.spare.extend_from_slice(&text[copied.unwrap_or(0)..found.start]);
            self.expand(&command.replacement, text);
            copied = Some(found.end);
            if !command.is_global {
                break;
            }
        }
        let Some(copied) = copied else { return Ok(false) };
        self.spare.extend_from_slice(&text[copied..]);
        std::mem::swap(text, &mut self.spare);
        Ok(true)
    }

    #[inline]
    fn expand(&mut self, pieces: &[Piece], text: &[u8]) {
        let (mut first, mut rest) = (None, None);
        for piece in pieces {
            let mut part = match piece {
                Piece::Text(part) => part.as_slice(),
                Piece::Group(group) => &text[self.captures.get(*group).unwrap_or_default()],
                Piece::Rest(case) => {
                    rest = *case;
                    continue;
                }
                Piece::First(case) => {
                    first = Some(*case);
                    continue;
                }
            };
            if let Some(case) = first.take_if(|_| !part.is_empty()) {
                let head;
                (head, part) = part.split_at(if self.is_utf8 { utf8::step(part) } else { 1 });
                self.push_in_case(head, case);
            }
            match rest {
                None => self.spare.extend_from_slice(part),
                Some(case) => self.push_in_case(part, case),
            }
        }
    }

    fn push_in_case(&mut self, text: &[u8], case: Case) {
        if !self.is_utf8 || text.is_ascii() {
            return self.spare.extend(text.iter().map(|byte| match case {
                Case::Upper => byte.to_ascii_uppercase(),
                Case::Lower => byte.to_ascii_lowercase(),
            }));
        }
        let convert = match case {
            Case::Upper => utf8::upper,
            Case::Lower => utf8::lower,
        };
        for chunk in text.utf8_chunks() {
            self.spare.extend(chunk.valid().chars().map(convert).collect::<String>().bytes());
            self.spare.extend_from_slice(chunk.invalid());
        }
    }

    pub fn translate(&mut self, translation: &Translation, text: &mut Vec<u8>) {
        match translation {
            Translation::Bytes(table) => {
                text.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)])
            }
            Translation::Characters(pairs) => {
                self.spare.clear();
                let mut rest = text.as_slice();
                while let Some(character) = rest.split_off(..utf8::step(rest)) {
                    let pair =
                        pairs.iter().find(|(from, _)| from[0] == character[0] && from == character);
                    self.spare.extend_from_slice(pair.map_or(character, |(_, to)| to));
                }
                std::mem::swap(text, &mut self.spare);
            }
        }
    }

    /// `text` with every byte made visible, in rows narrower than `width` unless that is 0.
    pub fn list(&mut self, text: &[u8], width: usize, terminator: u8) -> &[u8] {
        self.spare.clear();
        let mut column = 0;
        for &byte in text {
            let shown: &[u8] = match byte {
                b'\\' => br"\\",
                b' '..=b'~' => &[byte],
                _ if let Some(named) = escape::named(byte) => &{ named },
                _ => &[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)],
            };
            if width > 0 && column + shown.len() >= width {
                self.spare.extend([b'\\', terminator]);
                column = 0;
            }
            self.spare.extend_from_slice(shown);
            column += shown.len();
        }
        self.spare.extend([b'$', terminator]);
        &self.spare
    }
}
