//! The formats of `stat`: reading one, and padding a value as its directive says.

use std::io::{self, Write};

use agentbox_common::escape;
use agentbox_common::format::{Layout, repeat};
use agentbox_common::time::Moment;

pub enum Piece {
    Byte(u8),
    Field(Directive),
    /// A directive that has flags and no letter. The text before it is still printed.
    Invalid(String),
}

#[derive(Default)]
pub struct Directive {
    layout: Layout,
    /// Whether it has a point with no digits after it.
    has_bare_point: bool,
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

pub fn parse(mut text: &[u8], has_escapes: bool) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let [first, after @ ..] = text {
        let piece;
        (piece, text) = match (first, after) {
            (b'%', [b'%', rest @ ..]) => (Piece::Byte(b'%'), rest),
            (b'%', [_, ..]) => directive(after),
            (b'\\', [letter, rest @ ..]) if has_escapes => {
                let (byte, rest) = escape::extended(after).unwrap_or((*letter, rest));
                (Piece::Byte(byte), rest)
            }
            _ => (Piece::Byte(*first), after),
        };
        pieces.push(piece);
    }
    pieces
}

fn directive(text: &[u8]) -> (Piece, &[u8]) {
    let mut rest = text;
    let layout = Layout::take(&mut rest, b"'I");
    let has_bare_point = text[..text.len() - rest.len()].ends_with(b".");
    let fits = i32::try_from(layout.size()).is_ok();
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
    (Piece::Field(Directive { layout, has_bare_point, half, letter }), rest)
}

impl Directive {
    pub fn write(&self, out: &mut impl Write, value: &Value) -> io::Result<()> {
        let layout = &self.layout;
        match *value {
            Value::Text(ref text) => layout.text(out, text),
            Value::Unsigned(number) => layout.integer(out, b'u', number.into()),
            Value::Signed(number) => layout.integer(out, b'd', number.into()),
            Value::Octal(number) => layout.integer(out, b'o', number.into()),
            Value::Hex(number) => layout.integer(out, b'x', number.into()),
            Value::Seconds((seconds, nanoseconds)) => {
                let places = if self.has_bare_point { 9 } else { layout.precision.unwrap_or(0) };
                let total = i128::from(seconds) * 1_000_000_000
                    + if places > 0 { nanoseconds.into() } else { 0 };
                let mut text =
                    format!("{}.{:09}", total.abs() / 1_000_000_000, total.abs() % 1_000_000_000);
                text.truncate(
                    text.len() - 9usize.saturating_sub(places) - usize::from(places == 0),
                );
                let zeros = places.saturating_sub(9);
                layout.justify(out, layout.sign(total < 0), text.len() + zeros, true, |out| {
                    out.write_all(text.as_bytes())?;
                    repeat(out, b'0', zeros)
                })
            }
        }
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
