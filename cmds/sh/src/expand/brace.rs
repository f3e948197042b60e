//! Brace expansion, which works on the text of a word before anything in it is expanded.

use bstr::ByteSlice;

use crate::limits;
use crate::text::Bytes;

type Words = Result<Vec<Bytes>, String>;

/// The words that `raw` stands for. `marks` are the offsets of its unquoted braces and commas.
pub(super) fn expand(raw: &[u8], marks: &[usize]) -> Words {
    // The closing brace of each opening one, by index in `marks`.
    let (mut closers, mut open) = (vec![None; marks.len()], Vec::new());
    for (index, &at) in marks.iter().enumerate() {
        match raw[at] {
            b'{' if open.len() == limits::SYNTAX_DEPTH => {
                return Err(format!(
                    "brace expansion: nested more than {} levels deep",
                    limits::SYNTAX_DEPTH
                ));
            }
            b'{' => open.push(index),
            b'}' if let Some(opener) = open.pop() => closers[opener] = Some(index),
            _ => {}
        }
    }
    Braces { raw, marks, closers }.span(0, raw.len(), 0)
}

fn check_size(words: u128, bytes: u128) -> Result<(), String> {
    let (most_words, most_bytes) = (limits::BRACE_WORDS, limits::TEXT_BYTES);
    if words > most_words as u128 || bytes > most_bytes as u128 {
        return Err(format!(
            "brace expansion: more than the limit of {most_words} words or {most_bytes} bytes"
        ));
    }
    Ok(())
}

fn size(words: &[Bytes]) -> (u128, u128) {
    (words.len() as u128, words.iter().map(|word| word.len() as u128).sum())
}

struct Braces<'a> {
    raw: &'a [u8],
    marks: &'a [usize],
    closers: Vec<Option<usize>>,
}

impl Braces<'_> {
    /// Expands `raw[start..end]`, whose first mark is at `index`.
    fn span(&self, mut start: usize, end: usize, mut index: usize) -> Words {
        let mut factors = Vec::new();
        let (mut words, mut bytes) = (1, 0);
        let mut add = |factor: Vec<Bytes>| {
            let (count, length) = size(&factor);
            (words, bytes) = (words * count, bytes * count + length * words);
            factors.push(factor);
            check_size(words, bytes)
        };
        while self.marks.get(index).is_some_and(|&at| at < end) {
            if let Some(closer) = self.closers[index]
                && let Some(choices) = limits::with_stack(|| self.choices(index, closer))?
            {
                add(vec![self.raw[start..self.marks[index]].into()])?;
                add(choices)?;
                (start, index) = (self.marks[closer] + 1, closer);
            }
            index += 1;
        }
        add(vec![self.raw[start..end].into()])?;
        factors.retain(|factor| factor != &[b""]);
        let product = factors.into_iter().reduce(|heads, tails| {
            heads.iter().flat_map(|head| tails.iter().map(move |tail| bytes![head, tail])).collect()
        });
        Ok(product.unwrap_or_else(|| vec![Bytes::new()]))
    }

    /// What a pair of braces stands for, unless it stands for itself.
    fn choices(&self, opener: usize, closer: usize) -> Result<Option<Vec<Bytes>>, String> {
        let (mut bounds, mut index) = (vec![opener], opener + 1);
        while index < closer {
            match self.closers[index] {
                Some(inner_closer) => index = inner_closer,
                None => bounds.push(index),
            }
            index += 1;
        }
        if bounds.len() == 1 {
            return sequence(&self.raw[self.marks[opener] + 1..self.marks[closer]]).transpose();
        }
        bounds.push(closer);
        let (mut choices, mut bytes) = (Vec::new(), 0);
        for pair in bounds.windows(2) {
            let words = self.span(self.marks[pair[0]] + 1, self.marks[pair[1]], pair[0] + 1)?;
            bytes += size(&words).1;
            choices.extend(words);
            check_size(choices.len() as u128, bytes)?;
        }
        Ok(Some(choices))
    }
}

/// `FIRST..LAST` or `FIRST..LAST..STEP`, of numbers or of letters.
fn sequence(text: &[u8]) -> Option<Words> {
    let number = |text: &[u8]| str::from_utf8(text).ok()?.parse::<i64>().ok().map(i128::from);
    let mut pieces = text.splitn_str(3, "..");
    let ends = [pieces.next()?, pieces.next()?];
    let step = pieces.next().map_or(Some(1), number)?.abs().max(1);
    let (first, last, is_letters) = match ends {
        [&[first], &[last]] if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() => {
            (first.into(), last.into(), true)
        }
        _ => (number(ends[0])?, number(ends[1])?, false),
    };
    let is_padded = ends.iter().any(|end| matches!(end, [b'0', _, ..] | [b'-', b'0', _, ..]));
    let width = if is_padded { ends[0].len().max(ends[1].len()) } else { 0 };
    let count = (last - first).abs() / step + 1;
    let word = |index| match first + index * step * (last - first).signum() {
        value if !is_letters => format!("{value:0width$}").into(),
        value if value == b'\\'.into() => b"''".into(),
        value if value == b'`'.into() => b"\\`".into(),
        value => vec![value as u8],
    };
    Some(
        check_size(count as u128, count as u128 * width as u128)
            .map(|()| (0..count).map(word).collect()),
    )
}
