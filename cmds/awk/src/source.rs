//! The program's text, and messages that point into it.

/// An offset into the program's text.
pub type Position = usize;

/// A mistake found before the program runs.
#[derive(Debug)]
pub struct Mistake {
    pub at: Position,
    pub message: String,
}

impl Mistake {
    pub fn new(at: Position, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }
}

/// The pieces given on the command line and in files, joined by newlines.
#[derive(Default)]
pub struct Source {
    pub text: Vec<u8>,
    /// Where each starts, its name, and the number of its first line.
    pieces: Vec<(Position, String, usize)>,
}

impl Source {
    pub fn add(&mut self, name: &str, first_line: usize, text: &[u8]) {
        self.pieces.push((self.text.len(), name.into(), first_line));
        self.text.extend_from_slice(text);
        self.text.push(b'\n');
    }

    /// `NAME:LINE`.
    pub fn locate(&self, at: Position) -> String {
        let Some((start, name, first)) = self.pieces.iter().rfind(|(start, ..)| *start <= at)
        else {
            return String::new();
        };
        format!("{name}:{}", memchr::memchr_iter(b'\n', &self.text[*start..at]).count() + first)
    }

    /// Two messages: the line of the mistake, and a caret under its column.
    pub fn explain(&self, mistake: &Mistake) -> [String; 2] {
        const CONTEXT: usize = 200;
        let at = mistake.at.min(self.text.len().saturating_sub(1));
        let start = memchr::memrchr(b'\n', &self.text[..at]).map_or(0, |newline| newline + 1);
        let end = at + memchr::memchr(b'\n', &self.text[at..]).unwrap_or(0);
        let lossy = |from, to| String::from_utf8_lossy(&self.text[from..to]);
        let column = lossy(start, at).chars().count() + 1;
        let shown = start.max(at.saturating_sub(CONTEXT));
        let indent: String =
            lossy(shown, at).chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
        let place = self.locate(at);
        [
            format!("{place}: {}", lossy(shown, end.min(at + CONTEXT))),
            format!("{place}: {indent}^ {} (column {column})", mistake.message),
        ]
    }
}
