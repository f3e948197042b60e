//! A run of numbered lines that fits in a result, and says where the rest starts.

use std::io::{self, BufRead};

use agentbox_tool::text::sent_length;

const LONGEST_LINE: usize = 2000;
/// What is kept free for the last line, and for the server's own notes.
const RESERVE: usize = 500;
/// The lines of a larger file are not counted.
const MOST_COUNTED: u64 = 256 << 20;

pub struct Window {
    /// The number of the first line, from 1.
    pub first: u64,
    pub most_lines: u64,
    /// As escaped in JSON.
    pub most_bytes: Option<usize>,
    /// The size of the file, if it has one.
    pub size: Option<u64>,
}

impl Window {
    pub fn show(&self, mut file: impl BufRead) -> io::Result<String> {
        let skipped = skip_lines(&mut file, self.first - 1)?;
        if file.fill_buf()?.is_empty() {
            return match skipped {
                0 => Ok("[the file is empty]\n".into()),
                _ => Err(io::Error::other(format!(
                    "there is no line {}: the last is {skipped}",
                    self.first
                ))),
            };
        }
        let mut room = self.most_bytes.map_or(usize::MAX, |most| most.saturating_sub(RESERVE));
        let (mut text, mut next) = (String::new(), self.first);
        while let Some(line) = next_line(&mut file)? {
            let line = format!("{next:6}\t{line}\n");
            let length = sent_length(line.as_bytes());
            if next - self.first == self.most_lines || (length > room && next > self.first) {
                let total = match self.size {
                    Some(..=MOST_COUNTED) => {
                        format!(" of {}", next + skip_lines(&mut file, u64::MAX)?)
                    }
                    _ => String::new(),
                };
                let (first, last) = (self.first, next - 1);
                text +=
                    &format!("[lines {first}-{last}{total}; for the rest, give offset {next}]\n");
                break;
            }
            text += &line;
            (room, next) = (room.saturating_sub(length), next + 1);
        }
        Ok(text)
    }
}

/// Says how many there were to skip.
fn skip_lines(file: &mut impl BufRead, most: u64) -> io::Result<u64> {
    let mut count = 0;
    while count < most && file.skip_until(b'\n')? > 0 {
        count += 1;
    }
    Ok(count)
}

/// A line without its newline. Of a long one, only the start is ever in memory.
fn next_line(file: &mut impl BufRead) -> io::Result<Option<String>> {
    let (mut start, mut length) = (Vec::new(), 0);
    loop {
        let available = file.fill_buf()?;
        if available.is_empty() && length == 0 {
            return Ok(None);
        }
        let end = available.iter().position(|&byte| byte == b'\n');
        let part = &available[..end.unwrap_or(available.len())];
        start.extend(part.iter().take(LONGEST_LINE + 1 - start.len()));
        let (count, is_last) = (part.len(), end.is_some() || available.is_empty());
        file.consume(count + usize::from(end.is_some()));
        length += count;
        if is_last {
            break;
        }
    }
    if length <= LONGEST_LINE {
        return Ok(Some(String::from_utf8_lossy(&start).into_owned()));
    }
    let is_boundary = |&at: &usize| start[at] & 0xc0 != 0x80;
    let kept = (LONGEST_LINE - 3..=LONGEST_LINE).rfind(is_boundary).unwrap_or(LONGEST_LINE);
    let shown = String::from_utf8_lossy(&start[..kept]);
    Ok(Some(format!("{shown} [line cut: {} more bytes]", length - kept)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_the_offsets_gives_every_line_once_and_each_page_fits() {
        let mut rng = fastrand::Rng::with_seed(16);
        for _ in 0..100 {
            let lines: Vec<String> = (0..rng.usize(1..300))
                .map(|_| {
                    (0..rng.usize(..90)).map(|_| rng.choice(['a', '"', '語']).unwrap()).collect()
                })
                .collect();
            let file = lines.join("\n") + if rng.bool() { "\n" } else { "\nlast" };
            let (most_lines, most_bytes) = (rng.u64(1..200), rng.usize(1000..9000));
            let (mut first, mut seen) = (Some(1), Vec::new());
            while let Some(at) = first.take() {
                let size = Some(file.len() as u64);
                let window = Window { first: at, most_lines, most_bytes: Some(most_bytes), size };
                let page = window.show(io::BufReader::with_capacity(7, file.as_bytes())).unwrap();
                assert!(sent_length(page.as_bytes()) <= most_bytes);
                for line in page.lines() {
                    let Some((number, text)) = line.split_once('\t') else {
                        assert!(line.contains(&format!(" of {};", file.lines().count())), "{line}");
                        first = line.trim_end_matches(']').rsplit(' ').next().unwrap().parse().ok();
                        continue;
                    };
                    seen.push(text.to_owned());
                    assert_eq!(number.trim().parse(), Ok(seen.len()));
                }
            }
            assert_eq!(seen, file.lines().collect::<Vec<_>>());
        }
    }
}
