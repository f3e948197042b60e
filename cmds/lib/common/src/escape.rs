//! The pieces of C's backslash escapes. Tools differ in which they take, so each has its own table.

/// The letters of the control characters 7 to 13.
const LETTERS: &[u8; 7] = b"abtnvfr";

/// The control character that a letter stands for after a backslash, as `n` does for a newline.
#[inline]
pub fn control(letter: u8) -> Option<u8> {
    LETTERS.iter().position(|&known| known == letter).map(|at| 7 + at as u8)
}

/// The escape that stands for a control character, if it has a letter.
#[inline]
pub fn named(byte: u8) -> Option<[u8; 2]> {
    LETTERS.get(usize::from(byte).checked_sub(7)?).map(|&letter| [b'\\', letter])
}

/// The value of up to `most` digits at the start of `text`, and how many there are.
pub fn number(text: &[u8], radix: u32, most: usize) -> (u32, usize) {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
}

/// The same as a byte, with the rest of `text`. It is `None` if there are no digits.
pub fn byte(text: &[u8], radix: u32, most: usize) -> Option<(u8, &[u8])> {
    let (value, count) = number(text, radix, most);
    (count > 0).then(|| (value as u8, &text[count..]))
}

/// The byte that the text after a backslash stands for, and what follows: a control character's
/// letter, a backslash, or up to three octal digits.
pub fn standard(text: &[u8]) -> Option<(u8, &[u8])> {
    match *text {
        [b'\\', ref rest @ ..] => Some((b'\\', rest)),
        [letter, ref rest @ ..] if let Some(byte) = control(letter) => Some((byte, rest)),
        _ => byte(text, 8, 3),
    }
}

/// The same, with GNU's `\e` and `\xHH` too.
pub fn extended(text: &[u8]) -> Option<(u8, &[u8])> {
    match text {
        [b'e', rest @ ..] => Some((0x1b, rest)),
        [b'x', digits @ ..] => byte(digits, 16, 2),
        _ => standard(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_byte_is_read_back_and_no_further() {
        for byte in 0..=u8::MAX {
            let spellings = [format!("{byte:03o}"), format!("x{byte:02x}")].map(String::into_bytes);
            for text in spellings.into_iter().chain(named(byte).map(|it| it[1..].to_vec())) {
                assert_eq!(extended(&[&text[..], b"7"].concat()), Some((byte, &b"7"[..])));
            }
        }
        assert_eq!(named(b'\n'), Some(*br"\n"));
        assert_eq!([extended(b"xg"), extended(b"8"), standard(b"x41"), standard(b"")], [None; 4]);
    }
}
