//! JSON as text.

mod read;
mod scan;
mod write;

pub use read::{Mode, Reader};
pub use scan::{Scanner, unescape};
pub use write::{Palette, Style};

use crate::value::Value;

pub fn compact(value: &Value) -> String {
    let mut text = Vec::new();
    Style::default().write(value, &mut text);
    String::from_utf8(text).unwrap_or_default()
}

pub fn parse_all(text: &[u8]) -> Result<Vec<Value>, String> {
    let mut reader = Reader::new(Scanner::whole(text), Mode::Values);
    std::iter::from_fn(|| reader.next_value().transpose()).collect()
}

/// Reads a text that must be one value.
pub fn parse(text: &[u8]) -> Result<Value, String> {
    let problem = match parse_all(text) {
        Ok(mut values) if values.len() == 1 => return Ok(values.remove(0)),
        Ok(values) if values.is_empty() => "Expected JSON value".to_owned(),
        Ok(_) => "Unexpected extra JSON values".to_owned(),
        Err(problem) => problem,
    };
    Err(format!("{problem} (while parsing '{}')", String::from_utf8_lossy(text)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Object;

    fn arbitrary(rng: &mut fastrand::Rng, depth: usize) -> Value {
        let text = |rng: &mut fastrand::Rng| -> String {
            (0..rng.usize(..12))
                .map(|_| ['a', 'b', '"', '\\', '\n', '\0', 'é', '😀'][rng.usize(..8)])
                .collect()
        };
        match rng.usize(..if depth == 0 { 4 } else { 6 }) {
            0 => [Value::Null, true.into(), false.into()][rng.usize(..3)].clone(),
            1 => (f64::from(rng.i32(..)) * 10f64.powi(rng.i32(-30..30))).into(),
            2 => (f64::from(rng.i16(..)) / 1000.0).into(),
            3 => text(rng).into(),
            4 => (0..rng.usize(..5)).map(|_| arbitrary(rng, depth - 1)).collect(),
            _ => (0..rng.usize(..40))
                .map(|_| (text(rng).into(), arbitrary(rng, depth - 1)))
                .collect::<Object>()
                .into(),
        }
    }

    /// Gives a few bytes at a time, so that tokens straddle reads.
    struct Trickle<'a>(&'a [u8], fastrand::Rng);

    impl std::io::Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            let most = buffer.len().min(self.1.usize(1..9));
            self.0.read(&mut buffer[..most])
        }
    }

    #[test]
    fn what_is_written_is_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (value, mut text) = (arbitrary(&mut rng, 2), Vec::new());
            let indent = ["", "\t"][rng.usize(..2)].to_owned();
            Style { indent, ascii: rng.bool(), sort_keys: rng.bool(), palette: None }
                .write(&value, &mut text);
            let mut reader = Reader::new(Scanner::new(Trickle(&text, rng.fork())), Mode::Values);
            assert!(reader.next_value() == Ok(Some(value)), "{}", String::from_utf8_lossy(&text));
            assert!(reader.next_value() == Ok(None));
        }
    }

    #[test]
    fn a_value_that_is_cut_short_is_refused() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let text = compact(&vec![arbitrary(&mut rng, 2)].into());
            assert!(parse(&text.as_bytes()[..rng.usize(..text.len())]).is_err(), "{text}");
        }
    }
}
