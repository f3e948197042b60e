//! What the `%` formats of tools have in common with C's `printf`: flags, width and precision, and
//! how they lay out an integer or a text. What a letter stands for is each tool's own.

use std::io::{self, Write};

use agentbox_sys::float::{Conversion, LongDouble};

/// What lies between a `%` and its letter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// The flag `-`.
    pub left: bool,
    /// The flag `0`.
    pub zeros: bool,
    /// The flag `#`.
    pub alternate: bool,
    /// What a signed number that is not negative starts with, by the flags `+` and space.
    pub positive: &'static str,
    /// The least number of columns.
    pub width: usize,
    /// The least number of digits, or the most bytes of a text.
    pub precision: Option<usize>,
}

/// Takes decimal digits from the start of `text`. None are 0, and too many are `usize::MAX`.
#[inline]
pub fn take_size(text: &mut &[u8]) -> usize {
    let mut size = 0usize;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        size = size.saturating_mul(10).saturating_add(usize::from(digit - b'0'));
        *text = rest;
    }
    size
}

/// What `strtoimax`, or else `strtoumax`, finds at the start of `text`: the value, its length, and
/// whether it fits. One that does not is the nearest that does.
pub fn parse_integer(text: &[u8], is_signed: bool) -> (i128, usize, bool) {
    let (sign, unsigned) = match text.trim_ascii_start() {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    };
    let (radix, digits) = match unsigned {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let values = digits.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    let (size, count) = values.fold((0_i128, 0), |(size, count), digit| {
        (size.saturating_mul(radix.into()).saturating_add(digit.into()), count + 1)
    });
    let value = match is_signed {
        true => (sign * size).clamp(i64::MIN.into(), i64::MAX.into()),
        false if size > u64::MAX.into() => u64::MAX.into(),
        false => sign * size,
    };
    (value, if count == 0 { 0 } else { text.len() - digits.len() + count }, value == sign * size)
}

impl Layout {
    /// Takes one from the start of `text`. Flags that are among `ignored` are passed over.
    pub fn take(text: &mut &[u8], ignored: &[u8]) -> Self {
        Self::take_with(text, ignored, |_| None)
    }

    /// The same, where `given` may take a width or a precision in another form, such as `*`.
    pub fn take_with(
        text: &mut &[u8],
        ignored: &[u8],
        mut given: impl FnMut(&mut &[u8]) -> Option<i64>,
    ) -> Self {
        let mut layout = Self::default();
        while let [flag, rest @ ..] = *text
            && (layout.set_flag(*flag) || ignored.contains(flag))
        {
            *text = rest;
        }
        let width = given(text);
        layout.left |= width.is_some_and(i64::is_negative);
        layout.width = width.map_or_else(|| take_size(text), |it| it.unsigned_abs() as usize);
        if let Some(rest) = text.strip_prefix(b".") {
            *text = rest;
            layout.precision =
                given(text).map_or_else(|| Some(take_size(text)), |it| it.try_into().ok());
        }
        layout
    }

    /// Sets one of the flags `-0#+` and space, and says whether it is one.
    #[inline]
    pub fn set_flag(&mut self, flag: u8) -> bool {
        match flag {
            b'-' => self.left = true,
            b'0' => self.zeros = true,
            b'#' => self.alternate = true,
            b'+' => self.positive = "+",
            b' ' if self.positive.is_empty() => self.positive = " ",
            _ => return flag == b' ',
        }
        true
    }

    /// The greater of the width and the precision, which a tool holds to its limit.
    #[inline]
    pub fn size(&self) -> usize {
        self.width.max(self.precision.unwrap_or(0))
    }

    /// What a signed number starts with.
    #[inline]
    pub fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative { "-" } else { self.positive }
    }

    /// Writes `text` as `%s` does.
    pub fn text(&self, out: &mut impl Write, text: &[u8]) -> io::Result<()> {
        self.pad(out, &text[..text.len().min(self.precision.unwrap_or(usize::MAX))])
    }

    /// Writes all of `text` in the width.
    pub fn pad(&self, out: &mut impl Write, text: &[u8]) -> io::Result<()> {
        self.justify(out, "", text.len(), false, |out| out.write_all(text))
    }

    /// Writes `value` as the conversion `letter` of `diouxX` does. Only its low 64 bits count,
    /// but for the sign of a `d` or an `i`.
    #[inline]
    pub fn integer(&self, out: &mut impl Write, letter: u8, value: i128) -> io::Result<()> {
        let is_signed = matches!(letter, b'd' | b'i');
        let size = if is_signed { value.unsigned_abs() as u64 } else { value as u64 };
        let (mut decimal, mut binary) = (itoa::Buffer::new(), [0; 22]);
        let digits = match letter {
            _ if size == 0 && self.precision == Some(0) => b"",
            b'o' => in_power_of_two(size, 3, b"0123456789abcdef", &mut binary),
            b'x' => in_power_of_two(size, 4, b"0123456789abcdef", &mut binary),
            b'X' => in_power_of_two(size, 4, b"0123456789ABCDEF", &mut binary),
            _ => decimal.format(size).as_bytes(),
        };
        let prefix = match letter {
            _ if is_signed => self.sign(value < 0),
            _ if !self.alternate || digits == b"0" => "",
            b'o' if self.precision.unwrap_or(0) <= digits.len() => "0",
            b'x' if size != 0 => "0x",
            b'X' if size != 0 => "0X",
            _ => "",
        };
        self.digits(out, prefix, digits)
    }

    /// Writes `value` as the conversion `letter` of `aAeEfFgG` does.
    pub fn float(&self, out: &mut impl Write, letter: u8, value: LongDouble) -> io::Result<()> {
        let (Self { precision, alternate, .. }, mut text) = (*self, Vec::new());
        value.write(Conversion { letter, precision, alternate }, &mut text);
        let unsigned = text.strip_prefix(b"-").unwrap_or(&text);
        let (base, body) = match unsigned {
            [b'0', b'x', body @ ..] => ("0x", body),
            [b'0', b'X', body @ ..] => ("0X", body),
            body => ("", body),
        };
        let prefix = [self.sign(unsigned.len() < text.len()), base].concat();
        self.justify(out, &prefix, body.len(), value.is_finite(), |out| out.write_all(body))
    }

    /// Writes an integer whose sign or prefix, and digits, are known.
    #[inline]
    pub fn digits(&self, out: &mut impl Write, prefix: &str, digits: &[u8]) -> io::Result<()> {
        let length = digits.len().max(self.precision.unwrap_or(0));
        self.justify(out, prefix, length, self.precision.is_none(), |out| {
            repeat(out, b'0', length - digits.len())?;
            out.write_all(digits)
        })
    }

    /// Writes `prefix`, and the `length` columns that `body` writes, in the width. The flag `0`
    /// counts if it `takes_zeros`.
    #[inline(always)]
    pub fn justify<W: Write>(
        &self,
        out: &mut W,
        prefix: &str,
        length: usize,
        takes_zeros: bool,
        body: impl FnOnce(&mut W) -> io::Result<()>,
    ) -> io::Result<()> {
        let room = self.width.saturating_sub(length.saturating_add(prefix.len()));
        let [before, zeros, after] = match (self.left, takes_zeros && self.zeros) {
            (true, _) => [0, 0, room],
            (_, true) => [0, room, 0],
            _ => [room, 0, 0],
        };
        repeat(out, b' ', before)?;
        if !prefix.is_empty() {
            out.write_all(prefix.as_bytes())?;
        }
        repeat(out, b'0', zeros)?;
        body(out)?;
        repeat(out, b' ', after)
    }
}

/// The digits of `value` at so many `bits` each.
#[inline]
fn in_power_of_two<'b>(
    mut value: u64,
    bits: u32,
    alphabet: &[u8; 16],
    buffer: &'b mut [u8; 22],
) -> &'b [u8] {
    let mut start = buffer.len();
    loop {
        start -= 1;
        buffer[start] = alphabet[(value & ((1 << bits) - 1)) as usize & 15];
        value >>= bits;
        if value == 0 {
            return &buffer[start..];
        }
    }
}

/// Writes `byte` so many times, in constant memory.
#[inline(always)]
pub fn repeat(out: &mut impl Write, byte: u8, mut count: usize) -> io::Result<()> {
    if count == 0 {
        return Ok(());
    }
    let block = [byte; 32];
    while count > block.len() {
        out.write_all(&block)?;
        count -= block.len();
    }
    out.write_all(&block[..count])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(directive: &str, value: i64) -> String {
        let (mut text, mut out) = (directive.as_bytes(), Vec::new());
        Layout::take(&mut text, b"").integer(&mut out, text[0], value.into()).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn an_integer_is_laid_out_as_in_c() {
        for (directive, value, expected) in [
            ("+ 05d", 42, "+0042"),
            ("-05d", -42, "-42  "),
            ("07.3d", -4, "   -004"),
            (".0d", 0, ""),
            ("+u", -1, "18446744073709551615"),
            ("#.0o", 0, "0"),
            ("#o", 0, "0"),
            ("#.3o", 8, "010"),
            ("#.2o", 8, "010"),
            ("#05o", 8, "00010"),
            ("#06X", 255, "0X00FF"),
            ("#.0x", 0, ""),
        ] {
            assert_eq!(printed(directive, value), expected, "%{directive}");
        }
    }

    #[test]
    fn an_integer_fills_its_width_and_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let flags: String =
                (0..rng.usize(..3)).filter_map(|_| rng.choice(['-', '+', ' ', '0'])).collect();
            let (letter, radix) = rng.choice([('d', 10), ('o', 8), ('x', 16), ('X', 16)]).unwrap();
            let (width, value) = (rng.usize(1..90), rng.i64(..) >> rng.u32(..64));
            let text = printed(&format!("{flags}{width}{letter}"), value);
            assert!(text.len() >= width, "{text}");
            assert_eq!(i128::from_str_radix(text.trim(), radix).map(|it| it as i64), Ok(value));
        }
    }
}
