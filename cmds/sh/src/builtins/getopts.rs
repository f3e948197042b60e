//! `getopts`.

use agentbox_tool::output::write_stderr;

use crate::shell::{Flow, Shell, Status};
use crate::text::{Bytes, decimal, digits, is_name};

enum Step {
    End,
    Found(u8, Option<Bytes>),
    Unknown(u8),
    Incomplete(u8),
}

/// The word that comes next, counted from 0, and how much of it has been read.
struct Place {
    word: usize,
    offset: usize,
}

impl Place {
    fn step(&mut self, words: &[Bytes], known: &[u8]) -> Step {
        let Some(word) = words.get(self.word) else {
            *self = Self { word: words.len(), offset: 0 };
            return Step::End;
        };
        if self.offset == 0 || self.offset >= word.len() {
            self.offset = 0;
            self.word += usize::from(word == b"--");
            if word == b"--" || !matches!(word[..], [b'-', _, ..]) {
                return Step::End;
            }
            self.offset = 1;
        }
        let (letter, rest) = (word[self.offset], &word[self.offset + 1..]);
        let at = known.iter().position(|&known| known == letter && letter != b':');
        let takes_value = at.is_some_and(|at| known.get(at + 1) == Some(&b':'));
        self.offset += 1;
        if rest.is_empty() || takes_value {
            *self = Self { word: self.word + 1, offset: 0 };
        }
        match (at, takes_value, words.get(self.word)) {
            (None, ..) => Step::Unknown(letter),
            (_, false, _) => Step::Found(letter, None),
            _ if !rest.is_empty() => Step::Found(letter, Some(rest.into())),
            (.., Some(next)) => {
                self.word += 1;
                Step::Found(letter, Some(next.clone()))
            }
            (.., None) => Step::Incomplete(letter),
        }
    }
}

pub fn getopts(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let [known, name, words @ ..] = shell.flags(args, "")?.operands else {
        return Err(shell.usage());
    };
    let word = shell.vars.text("OPTIND").and_then(digits::<usize>).unwrap_or(1).saturating_sub(1);
    let mut place = Place { word, offset: shell.builtin_state.option_offset };
    let step = place.step(if words.is_empty() { &shell.positional } else { words }, known);
    shell.assign(b"OPTIND", decimal(place.word + 1))?;
    shell.builtin_state.option_offset = place.offset;
    let (status, is_silent) = (matches!(step, Step::End).into(), known.starts_with(b":"));
    let complain = |what: &str, letter: u8| {
        if shell.vars.text("OPTERR") != Some(b"0") {
            write_stderr(&bytes![shell.name, ": ", what, " -- ", [letter, b'\n']]);
        }
        (b'?', None)
    };
    let (letter, value) = match step {
        Step::End => (b'?', None),
        Step::Found(letter, value) => (letter, value),
        Step::Unknown(letter) if is_silent => (b'?', Some(vec![letter])),
        Step::Incomplete(letter) if is_silent => (b':', Some(vec![letter])),
        Step::Unknown(letter) => complain("illegal option", letter),
        Step::Incomplete(letter) => complain("option requires an argument", letter),
    };
    match value {
        Some(value) => shell.assign(b"OPTARG", value)?,
        None => shell.vars.find(b"OPTARG").map_or(Ok(()), |id| shell.unset(id))?,
    }
    if !is_name(name) {
        return Err(shell.not_an_identifier(name));
    }
    shell.assign(name, vec![letter]).map(|()| status)
}
