//! The formats of `stat`: reading one, and padding a value as its directive says.

use std::io::{self, Read, Write};

use agentbox_tool::time::Moment;

use crate::words::escaped;

pub enum Piece {
    Byte(u8),
    Field(Directive),
    /// A directive that has flags and no letter. The text before it is still printed.
    Invalid(String),
}

#[derive(Default)]
pub struct Directive {
    flags: Vec<u8>,
    width: usize,
    /// A point with no digits after it is `Some(None)`.
    precision: Option<Option<usize>>,
    /// `H` or `L`, for the major or minor half of a device's number.
    pub half: Option<u8>,
    pub letter: u8,
}

pub enum Value {
    Text(Vec<u8>),
    Unsigned(u64),
    Signed(i64),
    Octal(u32),
    Hex(u64),
    Seconds(Moment),
}

fn number(text: &[u8]) -> (Option<usize>, &[u8]) {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let value = digits.iter().fold(0, |sum: usize, digit| {
        sum.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
    });
    ((!digits.is_empty()).then_some(value), rest)
}

pub fn parse(mut text: &[u8], has_escapes: bool) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let [first, after @ ..] = text {
        let piece;
        (piece, text) = match (first, after) {
            (b'%', [b'%', rest @ ..]) => (Piece::Byte(b'%'), rest),
            (b'%', [_, ..]) => directive(after),
            (b'\\', [letter, rest @ ..]) if has_escapes => {
                let (byte, rest) = escaped(after).unwrap_or((*letter, rest));
                (Piece::Byte(byte), rest)
            }
            _ => (Piece::Byte(*first), after),
        };
        pieces.push(piece);
    }
    pieces
}

fn directive(text: &[u8]) -> (Piece, &[u8]) {
    let (flags, rest) =
        text.split_at(text.iter().take_while(|byte| b"'-+ #0I".contains(byte)).count());
    let (width, rest) = number(rest);
    let (precision, rest) = rest
        .strip_prefix(b".")
        .map(number)
        .map_or((None, rest), |(digits, rest)| (Some(digits), rest));
    let fits = width.max(precision.flatten()).is_none_or(|size| i32::try_from(size).is_ok());
    let (half, letter, rest) = match rest {
        [half @ (b'H' | b'L'), letter @ (b'd' | b'r'), rest @ ..] if fits => {
            (Some(*half), *letter, rest)
        }
        [letter, rest @ ..] if *letter != b'%' && fits => (None, *letter, rest),
        _ => {
            let end = text.len() - rest.len().saturating_sub(1);
            return (Piece::Invalid(format!("%{}", String::from_utf8_lossy(&text[..end]))), &[]);
        }
    };
    (
        Piece::Field(Directive {
            flags: flags.into(),
            width: width.unwrap_or(0),
            precision,
            half,
            letter,
        }),
        rest,
    )
}

fn repeat(out: &mut impl Write, byte: u8, count: usize) -> io::Result<()> {
    if count > 0 {
        io::copy(&mut io::repeat(byte).take(count as u64), out)?;
    }
    Ok(())
}

impl Directive {
    pub fn write(&self, out: &mut impl Write, value: &Value) -> io::Result<()> {
        let has = |flag| self.flags.contains(&flag);
        let sign = |is_negative| {
            [(is_negative, "-"), (has(b'+'), "+"), (has(b' '), " ")]
                .iter()
                .find(|sign| sign.0)
                .map_or("", |sign| sign.1)
        };
        let precision = self.precision.map(Option::unwrap_or_default);
        let (prefix, mut digits) = match *value {
            Value::Text(ref text) => {
                return self.pad(
                    out,
                    "",
                    0,
                    &text[..text.len().min(precision.unwrap_or(usize::MAX))],
                    0,
                    false,
                );
            }
            Value::Seconds((seconds, nanoseconds)) => {
                let places = self.precision.map_or(0, |digits| digits.unwrap_or(9));
                let total = i128::from(seconds) * 1_000_000_000
                    + if places > 0 { nanoseconds.into() } else { 0 };
                let mut text =
                    format!("{}.{:09}", total.abs() / 1_000_000_000, total.abs() % 1_000_000_000);
                text.truncate(
                    text.len() - 9usize.saturating_sub(places) - usize::from(places == 0),
                );
                return self.pad(
                    out,
                    sign(total < 0),
                    0,
                    text.as_bytes(),
                    places.saturating_sub(9),
                    has(b'0'),
                );
            }
            Value::Unsigned(number) => ("", number.to_string()),
            Value::Signed(number) => (sign(number < 0), number.unsigned_abs().to_string()),
            Value::Octal(number) if has(b'#') && number != 0 => ("", format!("0{number:o}")),
            Value::Octal(number) => ("", format!("{number:o}")),
            Value::Hex(number) => {
                (if has(b'#') && number != 0 { "0x" } else { "" }, format!("{number:x}"))
            }
        };
        if precision == Some(0) && digits == "0" {
            digits.clear();
        }
        let zeros = precision.unwrap_or(0).saturating_sub(digits.len());
        self.pad(out, prefix, zeros, digits.as_bytes(), 0, has(b'0') && precision.is_none())
    }

    /// Writes `body` between so many zeros, in the field's width.
    fn pad(
        &self,
        out: &mut impl Write,
        prefix: &str,
        before: usize,
        body: &[u8],
        after: usize,
        with_zeros: bool,
    ) -> io::Result<()> {
        let room = self.width.saturating_sub(prefix.len() + before + body.len() + after);
        let [left, zeros, right] = match (self.flags.contains(&b'-'), with_zeros) {
            (true, _) => [0, 0, room],
            (_, true) => [0, room, 0],
            _ => [room, 0, 0],
        };
        repeat(out, b' ', left)?;
        out.write_all(prefix.as_bytes())?;
        repeat(out, b'0', zeros + before)?;
        out.write_all(body)?;
        repeat(out, b'0', after)?;
        repeat(out, b' ', right)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_fills_its_width_and_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let flags: String = (0..rng.usize(..3))
                .map(|_| rng.choice(['-', '+', ' ', '0', '#']).unwrap())
                .collect();
            let (width, number) = (rng.usize(1..30), rng.i64(-99_999..99_999));
            let text = format!("%{flags}{width}.{}Y", rng.usize(1..12));
            let [Piece::Field(directive)] = &*parse(text.as_bytes(), rng.bool()) else {
                panic!("{text}")
            };
            for value in [Value::Signed(number), Value::Seconds((number, 0))] {
                let mut out = Vec::new();
                directive.write(&mut out, &value).unwrap();
                assert!(out.len() >= width, "{text}");
                assert_eq!(
                    str::from_utf8(&out).unwrap().trim().parse(),
                    Ok(number as f64),
                    "{text}"
                );
            }
        }
    }
}
