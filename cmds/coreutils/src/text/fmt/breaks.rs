//! Chooses where a paragraph's lines end: the way of least cost, under the weights of GNU `fmt`.

use std::ops::Range;

pub struct Word {
    pub text: Vec<u8>,
    /// The columns between it and the next word on a line.
    pub gap: usize,
    pub ends_sentence: bool,
}

impl Word {
    /// Whether it ends in a full stop or the like, perhaps inside brackets or quotes.
    pub fn has_stop(&self) -> bool {
        let last = self.text.iter().rfind(|byte| !b")]'\"".contains(byte));
        last.is_some_and(|last| b".?!".contains(last))
    }

    fn width(&self) -> i64 {
        self.text.len() as i64
    }
}

pub struct Shape {
    /// The indent of the first line, and of the others.
    pub indents: [usize; 2],
    pub goal: usize,
    pub width: usize,
    /// The length of the line before, if part of the paragraph has been printed.
    pub previous: Option<usize>,
}

/// The best way to set the words from one on: its cost, and its first line.
#[derive(Clone, Copy)]
struct Plan {
    cost: i64,
    end: usize,
    length: usize,
}

/// The words of each line.
pub fn lines(words: &[Word], shape: &Shape) -> Vec<Range<usize>> {
    follow(&plan(words, shape)).collect()
}

/// The same for the start of a paragraph that goes on. It stops short of a line that is cheap, and
/// late among those, so that the words still to come would hardly have changed what is before.
pub fn first_lines(words: &[Word], shape: &Shape) -> Vec<Range<usize>> {
    let plans = plan(words, shape);
    let mut lines: Vec<_> = follow(&plans).collect();
    let cost =
        |&at: &usize| plans[lines[at].start].cost - plans[lines[at].end].cost - 9 * at as i64;
    lines.truncate((1..lines.len()).min_by_key(cost).unwrap_or(lines.len()));
    lines
}

fn follow(plans: &[Plan]) -> impl Iterator<Item = Range<usize>> {
    let starts = std::iter::successors(Some(0), |&start| Some(plans[start].end));
    starts.take_while(|&start| start + 1 < plans.len()).map(|start| start..plans[start].end)
}

/// A plan for each word, and one for the end.
fn plan(words: &[Word], shape: &Shape) -> Vec<Plan> {
    let count = words.len();
    let mut plans = vec![Plan { cost: 0, end: count, length: 0 }; count + 1];
    for start in (0..count).rev() {
        let mut length = shape.indents[start.min(1)];
        let mut best = Plan { cost: i64::MAX, end: count, length };
        for end in start + 1..=count {
            length += words[end - 1].text.len();
            if end > start + 1 && length >= shape.width {
                break;
            }
            let rest = plans[end];
            // Nothing is held against the length of the last line.
            let miss = if end < count { square(length, shape.goal) * 100 } else { 0 };
            let raggedness = if rest.end < count { square(length, rest.length) * 50 } else { 0 };
            let step =
                shape.previous.filter(|_| start == 0).map_or(0, |it| square(length, it) * 50);
            let cost = rest.cost + miss + raggedness + step;
            if cost < best.cost {
                best = Plan { cost, end, length };
            }
            length += words[end - 1].gap;
        }
        plans[start] = Plan { cost: best.cost + cost_of_starting(words, start), ..best };
    }
    plans
}

fn square(a: usize, b: usize) -> i64 {
    (a.abs_diff(b).min(1 << 16) as i64).pow(2)
}

/// What it costs to start a line at a word. A sentence's end is the best place, and the stop of an
/// abbreviation the worst. A sentence's first or last word should not be cut off from the rest.
fn cost_of_starting(words: &[Word], at: usize) -> i64 {
    let behind = match &words[..at] {
        [.., last] if last.has_stop() && last.ends_sentence => -2_500,
        [.., last] if last.has_stop() => 360_000,
        [.., last] if last.text.last().is_some_and(u8::is_ascii_punctuation) => -1_600,
        [.., before, last] if before.ends_sentence => 40_000 / (last.width() + 2),
        _ => 0,
    };
    let ahead = match &words[at] {
        word if b"(['`\"".contains(&word.text[0]) => -1_600,
        word if word.ends_sentence => 22_500 / (word.width() + 2),
        _ => 0,
    };
    4_900 + behind + ahead
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_is_set_once_and_only_a_lone_word_passes_the_width() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let width = rng.usize(1..40);
            let shape = Shape {
                indents: [rng.usize(..6), rng.usize(..6)],
                goal: rng.usize(..=width),
                width,
                previous: None,
            };
            let word = |rng: &mut fastrand::Rng| Word {
                text: (0..rng.usize(1..9)).map(|_| b"ab(.,)"[rng.usize(..6)]).collect(),
                gap: rng.usize(..3),
                ends_sentence: rng.bool(),
            };
            let words: Vec<_> = (0..rng.usize(..30)).map(|_| word(&mut rng)).collect();
            let lines = lines(&words, &shape);
            assert!(lines.iter().cloned().flatten().eq(0..words.len()));
            for line in lines.into_iter().filter(|line| line.len() > 1) {
                let filled: usize =
                    words[line.clone()].iter().map(|word| word.text.len() + word.gap).sum();
                assert!(
                    shape.indents[line.start.min(1)] + filled - words[line.end - 1].gap < width
                );
            }
        }
    }
}
