//! The argument of `-perm`.

use rustix::fs::{FileType, Stat};

use super::entry;

enum Rule {
    Exactly,
    AllOf,
    AnyOf,
}

pub struct Permission {
    rule: Rule,
    for_file: u32,
    /// It differs where the mode has an `X`.
    for_directory: u32,
}

impl Permission {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (rule, mode) = match text {
            [b'-', mode @ ..] => (Rule::AllOf, mode),
            [b'/', mode @ ..] => (Rule::AnyOf, mode),
            _ => (Rule::Exactly, text),
        };
        Some(Self { rule, for_file: bits(mode, 0)?, for_directory: bits(mode, 0o111)? })
    }

    pub fn allows(&self, stat: &Stat) -> bool {
        let wanted = if entry::type_of(stat) == FileType::Directory {
            self.for_directory
        } else {
            self.for_file
        };
        match self.rule {
            Rule::Exactly => stat.st_mode & 0o7777 == wanted,
            Rule::AllOf => stat.st_mode & wanted == wanted,
            Rule::AnyOf => wanted == 0 || stat.st_mode & wanted != 0,
        }
    }
}

/// What `chmod` would make of a mode of 0. `X` always stands for at least `searchable`.
fn bits(text: &[u8], searchable: u32) -> Option<u32> {
    if text.first()?.is_ascii_digit() {
        return u32::from_str_radix(str::from_utf8(text).ok()?, 8)
            .ok()
            .filter(|mode| *mode <= 0o7777);
    }
    let mut mode = 0;
    for clause in text.split(|&byte| byte == b',') {
        let is_operator = |byte: &u8| b"+-=".contains(byte);
        let (who, actions) = clause.split_at(clause.iter().position(is_operator)?);
        let mask = |letter| {
            Some([0o4700, 0o2070, 0o1007, 0o7777][b"ugoa".iter().position(|own| own == letter)?])
        };
        let affected = who
            .iter()
            .try_fold(if who.is_empty() { 0o7777 } else { 0 }, |all, one| Some(all | mask(one)?))?;
        for action in actions.chunk_by(|_, next| !is_operator(next)) {
            let value = |letter: &u8| match letter {
                b'r' => Some(0o444),
                b'w' => Some(0o222),
                b'x' => Some(0o111),
                b'X' => Some(if mode & 0o111 != 0 { 0o111 } else { searchable }),
                b's' => Some(0o6000),
                b't' => Some(0o1000),
                _ => b"ogu"
                    .iter()
                    .position(|own| own == letter)
                    .map(|place| (mode >> (3 * place) & 7) * 0o111),
            };
            let named = action[1..].iter().try_fold(0, |all, letter| Some(all | value(letter)?))?
                & affected;
            mode = match action[0] {
                b'+' => mode | named,
                b'-' => mode & !named,
                _ => mode & !affected | named,
            };
        }
    }
    Some(mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbolic_mode_means_its_octal_one() {
        for mode in 0..0o1000 {
            let clause = |(who, shift): (char, u32)| {
                let letters =
                    "rwx".chars().zip([4, 2, 1]).filter(|(_, bit)| mode >> shift & bit != 0);
                format!("{who}={}", letters.map(|(letter, _)| letter).collect::<String>())
            };
            let text = format!("a+rwx,{}", [('u', 6), ('g', 3), ('o', 0)].map(clause).join(","));
            assert_eq!(bits(text.as_bytes(), 0), Some(mode), "{text}");
        }
    }
}
