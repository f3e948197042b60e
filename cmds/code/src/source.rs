//! Reading a source file and parsing it, within limits.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::time::{ClockId, clock_gettime};
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::language::Lang;

/// A tree takes some fifty times the memory of its text.
const LARGEST: usize = 16 << 20;
/// As much of a file as is searched for a NUL, which is git's test.
const START: usize = 8000;
const MINIFIED_LINE: usize = 500;
const MOST_CPU: Duration = Duration::from_secs(10);
pub const TOO_SLOW: Skip = Skip::Because("over 10 s to parse or search");

/// A file that may turn out to be source.
pub struct Candidate {
    pub path: PathBuf,
    /// The value of `--lang`.
    pub lang: Option<Lang>,
    pub is_operand: bool,
}

/// Why a file gave no result.
pub enum Skip {
    /// It is of no interest, and nothing is said.
    NotWanted,
    /// Most projects have such files, so they are only counted on stderr, under this reason.
    NotCode(&'static str),
    /// It is counted and named on stderr, under this reason.
    Because(&'static str),
    Failed(io::Error),
}

impl From<io::Error> for Skip {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Source {
    pub path: PathBuf,
    pub lang: Lang,
    pub text: Vec<u8>,
}

impl Candidate {
    pub fn read(&self) -> Result<Source, Skip> {
        let is_header = self.path.extension().is_some_and(|extension| extension == "h");
        let named = match self.lang {
            Some(lang) if self.is_operand || (is_header && lang.family() == Lang::C) => Some(lang),
            _ => Lang::from_path(&self.path),
        };
        let is_wanted = |lang| self.lang.is_none_or(|wanted| wanted == lang);
        if named.is_some_and(|lang| !is_wanted(lang)) {
            return Err(Skip::NotWanted);
        }
        let (mut file, mut text) = (File::open(&self.path)?, Vec::with_capacity(START));
        file.by_ref().take(START as u64).read_to_end(&mut text)?;
        let mut lang = match named.or_else(|| Lang::from_shebang(&text)) {
            Some(lang) if is_wanted(lang) => lang,
            None if self.is_operand && text.contains(&0) => return Err(Skip::NotCode("binary")),
            None if self.is_operand => return Err(Skip::Because("no known language; see --lang")),
            _ => return Err(Skip::NotWanted),
        };
        if text.contains(&0) {
            return Err(Skip::NotCode("binary"));
        }
        file.take(LARGEST as u64).read_to_end(&mut text)?;
        if text.len() > LARGEST {
            return Err(Skip::Because("over 16 MiB"));
        }
        if self.is_minified(&text) {
            return Err(Skip::NotCode("minified"));
        }
        if is_header && self.lang.is_none() {
            lang = Lang::of_header(&text);
        }
        Ok(Source { path: self.path.clone(), lang, text })
    }

    fn is_minified(&self, text: &[u8]) -> bool {
        let stem = self.path.file_stem().unwrap_or_default().as_encoded_bytes();
        let lines = text.lines().count();
        stem.ends_with(b".min") || text.len() > (lines * MINIFIED_LINE).max(4 * MINIFIED_LINE)
    }
}

/// Parses `text`. Syntax errors become nodes of the tree.
pub fn parse(lang: Lang, text: &[u8]) -> Result<Tree, Skip> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    if lang == Lang::Ruby && has_long_heredoc_word(text) {
        return Err(Skip::Because("a here-document's delimiter is too long"));
    }
    PARSER.with_borrow_mut(|parser| {
        parser.set_language(&lang.grammar()).map_err(io::Error::other)?;
        let mut allowance = Allowance::new();
        let mut progress = |_: &ParseState| allowance.check();
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |at: usize, _| text.get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options)).ok_or(TOO_SLOW)
    })
}

/// Ruby's grammar keeps the length of a delimiter in a byte, and aborts on a longer one.
fn has_long_heredoc_word(text: &[u8]) -> bool {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    (0..text.len()).filter(|&at| text[at..].starts_with(b"<<")).any(|at| {
        let start = at + 2 + usize::from(matches!(text.get(at + 2), Some(b'-' | b'~')));
        match text.get(start..start + 256) {
            Some([quote @ (b'"' | b'\'' | b'`'), word @ ..]) => {
                !word.contains(quote) && text[start + 1..].contains(quote)
            }
            word => word.is_some_and(|word| word.iter().all(is_word)),
        }
    })
}

/// The processor time that this thread may spend on a step for one file. Error recovery and
/// queries can take quadratic time, and a busy machine must not change the answer.
pub struct Allowance {
    deadline: Duration,
    checks: u32,
    pub is_spent: bool,
}

impl Allowance {
    pub fn new() -> Self {
        Self { deadline: thread_time() + MOST_CPU, checks: 0, is_spent: false }
    }

    /// Cheap enough to call often: this clock needs a system call, so it is seldom read.
    pub fn check(&mut self) -> ControlFlow<()> {
        self.checks = self.checks.wrapping_add(1);
        self.is_spent |= self.checks.is_multiple_of(4) && thread_time() > self.deadline;
        if self.is_spent { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
