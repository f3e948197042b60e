//! A file's mode: a change of it as `chmod` takes it, its letters as `ls` shows them, and the umask.

use rustix::fs::Mode;

const ALL: u32 = 0o7777;
const SET_ID: u32 = 0o6000;

#[derive(Clone, Copy)]
enum ClauseBits {
    /// These bits, and whether `X` is among the letters.
    Letters(u32, bool),
    /// The permissions that start at this bit.
    Copy(u32),
}

#[derive(Clone, Copy)]
struct Clause {
    /// With none, all the bits that the umask lets through.
    who: u32,
    operator: u8,
    source: ClauseBits,
    /// A directory keeps the set-ID bits that are not among these.
    named: u32,
}

/// An octal mode, or clauses such as `u+x,go-w`.
#[derive(Clone)]
pub struct ModeChange(Vec<Clause>);

impl ModeChange {
    /// To exactly this mode.
    pub fn exact(mode: u32) -> Self {
        Self(vec![Clause::number(b'=', mode & ALL, ALL)])
    }

    /// Reads one, if it is well formed.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.first()?.is_ascii_digit() {
            let bits = octal(text)?;
            let named = if text.len() < 5 { bits } else { ALL };
            return Some(Self(vec![Clause::number(b'=', bits, named)]));
        }
        let mut clauses = Vec::new();
        for part in text.split(|&byte| byte == b',') {
            let is_operator = |byte: &u8| b"+-=".contains(byte);
            let (who, mut rest) = part.split_at(part.iter().position(is_operator)?);
            let who = union(who, b"ugoa", &[0o4700, 0o2070, 0o1007, ALL])?;
            while let [operator, after @ ..] = rest {
                let letters;
                (letters, rest) =
                    after.split_at(after.iter().position(is_operator).unwrap_or(after.len()));
                let (source, named) = match letters {
                    [b'0'..=b'7', ..] if who == 0 && rest.is_empty() => {
                        clauses.push(Clause::number(*operator, octal(letters)?, ALL));
                        continue;
                    }
                    b"u" => (ClauseBits::Copy(6), 0),
                    b"g" => (ClauseBits::Copy(3), 0),
                    b"o" => (ClauseBits::Copy(0), 0),
                    _ => {
                        let bits =
                            union(letters, b"rwxXst", &[0o444, 0o222, 0o111, 0, SET_ID, 0o1000])?;
                        let named = if who == 0 { bits } else { bits & who };
                        (ClauseBits::Letters(bits, letters.contains(&b'X')), named)
                    }
                };
                clauses.push(Clause { who, operator: *operator, source, named });
            }
        }
        Some(Self(clauses))
    }

    /// The mode that it makes of `old`. A clause that names nobody spares the bits of `umask`.
    pub fn apply(&self, old: u32, is_dir: bool, umask: u32) -> u32 {
        self.0.iter().fold(old & ALL, |mode, clause| {
            let spared = if is_dir { SET_ID & !clause.named } else { 0 };
            let bits = match clause.source {
                ClauseBits::Copy(shift) => (mode >> shift & 7) * 0o111,
                ClauseBits::Letters(bits, true) if is_dir || mode & 0o111 != 0 => bits | 0o111,
                ClauseBits::Letters(bits, _) => bits,
            };
            let bits = bits & !spared & if clause.who == 0 { !umask } else { clause.who };
            match clause.operator {
                b'+' => mode | bits,
                b'-' => mode & !bits,
                _ if clause.who == 0 => mode & spared | bits,
                _ => mode & (spared | !clause.who) | bits,
            }
        })
    }
}

impl Clause {
    fn number(operator: u8, bits: u32, named: u32) -> Self {
        Self { who: ALL, operator, source: ClauseBits::Letters(bits, false), named }
    }
}

fn octal(digits: &[u8]) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, 8).ok().filter(|&bits| bits <= ALL)
}

fn union(letters: &[u8], names: &[u8], bits: &[u32]) -> Option<u32> {
    letters.iter().try_fold(0, |sum, &letter| Some(sum | bits[memchr::memchr(letter, names)?]))
}

/// A mode as `ls -l` shows it: `drwxr-xr-x`.
pub fn mode_letters(mode: u32) -> String {
    let mut letters = *b"?rwxrwxrwx";
    letters[0] = b"?pc?d?b?-?l?s???"[(mode >> 12 & 15) as usize];
    for bit in (0..9).filter(|bit| mode & (0o400 >> bit) == 0) {
        letters[bit + 1] = b'-';
    }
    for (bit, at, marks) in [(0o4000, 3, b"Ss"), (0o2000, 6, b"Ss"), (0o1000, 9, b"Tt")] {
        if mode & bit != 0 {
            letters[at] = marks[usize::from(letters[at] == b'x')];
        }
    }
    letters.into_iter().map(char::from).collect()
}

/// Sets the umask, and returns the old one.
pub fn set_umask(mask: u32) -> u32 {
    rustix::process::umask(Mode::from_raw_mode(mask)).bits()
}

/// The umask.
pub fn umask() -> u32 {
    let mask = set_umask(0o077);
    set_umask(mask);
    mask
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_spelled_in_letters_or_digits_is_reached_from_any_other() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (old, new) = (rng.u32(..=ALL), rng.u32(..0o1000));
            let letters = mode_letters(new).replace('-', " ");
            let text = format!("u={},g={},o={}", &letters[1..4], &letters[4..7], &letters[7..]);
            for text in [text.replace(' ', ""), format!("{new:o}"), format!("a=,+{new:o}")] {
                assert_eq!(ModeChange::parse(text.as_ref()).unwrap().apply(old, false, 0o22), new);
            }
        }
    }
}
