//! How well names, signatures and paths answer the words of a query.

use super::File;

#[derive(Default)]
pub struct Query(Vec<Term>);

struct Term {
    written: String,
    lower: String,
}

/// Each figure is from 0 to 1.
pub struct Relevance {
    pub definitions: Vec<f64>,
    pub path: f64,
    /// The best of the others.
    pub overall: f64,
}

impl Query {
    pub fn add(&mut self, text: &str) {
        let words =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        self.0.extend(words.map(|word| Term { written: word.into(), lower: word.to_lowercase() }));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One for each file.
    pub fn relevance(&self, files: &[File]) -> Vec<Relevance> {
        let blank = |file: &File| Relevance {
            definitions: vec![0.0; file.outline.0.len()],
            path: 0.0,
            overall: 0.0,
        };
        let mut all: Vec<Relevance> = files.iter().map(blank).collect();

        for term in &self.0 {
            let mut hits = Vec::new();
            for (index, file) in files.iter().enumerate() {
                let names = file.outline.0.iter().map(|definition| {
                    term.fit(&definition.name).max(0.4 * term.fit(&definition.signature))
                });
                hits.extend(
                    names
                        .enumerate()
                        .filter(|hit| hit.1 > 0.0)
                        .map(|(at, fit)| (index, Some(at), fit)),
                );
                let path = file.path.with_extension("");
                let parts = path.iter().rev().zip([1.0, 0.5, 0.3]);
                let fit = parts
                    .map(|(part, near)| term.fit(&part.to_string_lossy()) * near)
                    .fold(0.0, f64::max);
                hits.extend((fit > 0.0).then_some((index, None, fit)));
            }
            // A word that many names hold says less.
            let weight = 1.0 / (2.0 + hits.len() as f64).ln();
            for (index, definition, fit) in hits {
                let file = &mut all[index];
                *definition.map_or(&mut file.path, |at| &mut file.definitions[at]) += fit * weight;
            }
        }
        let figures = all.iter().flat_map(|file| file.definitions.iter().chain([&file.path]));
        let best = figures.copied().fold(f64::MIN_POSITIVE, f64::max);
        for file in &mut all {
            for figure in file.definitions.iter_mut().chain([&mut file.path]) {
                *figure /= best;
                file.overall = file.overall.max(*figure);
            }
        }
        all
    }
}

impl Term {
    fn fit(&self, name: &str) -> f64 {
        if name == self.written {
            return 1.0;
        }
        let lower = name.to_lowercase();
        let starts_word = |at: usize| {
            let before = name.get(..at).and_then(|before| before.chars().next_back());
            before.is_none_or(|c| !c.is_alphabetic())
                || name.get(at..).is_some_and(|rest| rest.starts_with(char::is_uppercase))
        };
        if lower == self.lower {
            0.4
        } else if self.lower.len() > 2
            && lower.match_indices(&self.lower).any(|(at, _)| starts_word(at))
        {
            let same_case = if name.contains(&self.written) { 0.1 } else { 0.0 };
            0.05 + same_case + 0.15 * self.lower.len() as f64 / lower.len() as f64
        } else {
            0.0
        }
    }
}
