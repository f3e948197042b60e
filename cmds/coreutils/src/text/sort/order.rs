//! How lines compare, and their sorting in memory.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::thread;

use agentbox_tool::{Error, Result, locale};
use bstr::ByteSlice;

use super::key::{Key, Modifiers};
use crate::files::quoting::display_width;
use crate::random::Random;

/// Fewer lines than this are not worth a second thread.
const FEWEST_TO_SHARE: usize = 50_000;

#[derive(Default)]
pub struct Order {
    pub keys: Vec<Key>,
    pub modifiers: Modifiers,
    pub separator: Option<u8>,
    pub stable: bool,
    pub unique: bool,
    pub threads: Option<NonZeroUsize>,
}

/// A line, with its first key found once.
pub struct Line<'a> {
    rank: u64,
    part: &'a [u8],
    pub text: &'a [u8],
}

impl Order {
    /// Gives the keys the options' modifiers.
    pub fn complete(&mut self, random_source: Option<&OsStr>) -> Result<()> {
        if self.keys.is_empty() {
            self.keys.push(Key::default());
        }
        let inherited = self.keys.iter_mut().try_for_each(|key| key.inherit(self.modifiers));
        inherited
            .map_err(|letters| Error::new(format!("options '-{letters}' are incompatible")))?;
        if self.keys.iter().any(Key::is_random) {
            let salt = Random::open(random_source)?.up_to(u64::MAX)?;
            self.keys.iter_mut().for_each(|key| key.salt = salt);
        }
        Ok(())
    }

    /// Writes a line as `--debug` shows it: with each part that is compared underlined.
    pub fn explain(&self, line: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let shown = line.replace("\t", ">");
        out.write_all(&[&*shown, b"\n"].concat())?;
        let is_whole_compared =
            !(self.stable || self.unique || (self.keys.len() == 1 && self.keys[0].is_plain()));
        let width = |text| display_width(text, locale::is_utf8());
        for part in self
            .keys
            .iter()
            .map(|key| key.deciding(line, self.separator))
            .chain(is_whole_compared.then_some(0..line.len()))
        {
            let mark = match width(&shown[part.clone()]) {
                0 => "^ no match for key".into(),
                columns => "_".repeat(columns),
            };
            writeln!(out, "{}{mark}", " ".repeat(width(&shown[..part.start])))?;
        }
        Ok(())
    }

    fn line<'a>(&self, text: &'a [u8]) -> Line<'a> {
        let part = self.keys[0].find(text, self.separator);
        Line { rank: self.keys[0].rank(part), part, text }
    }

    /// The lines of `text`, each of which ends in `terminator`, in order.
    pub fn sort<'a>(&self, text: &'a [u8], terminator: u8) -> Vec<Line<'a>> {
        let mut start = 0;
        let line = |end| self.line(&text[std::mem::replace(&mut start, end + 1)..end]);
        let mut lines: Vec<_> = memchr::memchr_iter(terminator, text).map(line).collect();
        let available = || thread::available_parallelism().ok();
        let threads = (lines.len() >= FEWEST_TO_SHARE).then(|| self.threads.or_else(available));
        self.arrange(&mut lines, threads.flatten().map_or(1, NonZeroUsize::get).min(8));
        if self.unique {
            lines.dedup_by(|a, b| self.by_keys(a, b).is_eq());
        }
        lines
    }

    fn arrange(&self, lines: &mut [Line], threads: usize) {
        let keeps_places = self.stable || self.unique;
        let compare = |a: &Line, b: &Line| match self.compare_lines(a, b) {
            Ordering::Equal if keeps_places => a.text.as_ptr().cmp(&b.text.as_ptr()),
            order => order,
        };
        if threads < 2 || lines.len() < FEWEST_TO_SHARE {
            return lines.sort_unstable_by(compare);
        }
        let (low, _, high) = lines.select_nth_unstable_by(lines.len() / 2, compare);
        let was_shared = thread::scope(|scope| {
            let helper =
                thread::Builder::new().spawn_scoped(scope, || self.arrange(low, threads / 2));
            self.arrange(high, threads - threads / 2);
            helper.is_ok()
        });
        if !was_shared {
            self.arrange(low, 1);
        }
    }

    /// Lines that are equal keep the order in which they came, or under `-u` only the first stays.
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        self.compare_lines(&self.line(a), &self.line(b))
    }

    #[inline]
    fn compare_lines(&self, a: &Line, b: &Line) -> Ordering {
        self.by_keys(a, b).then_with(|| match self.modifiers.reverse {
            _ if self.stable || self.unique => Ordering::Equal,
            true => b.text.cmp(a.text),
            false => a.text.cmp(b.text),
        })
    }

    #[inline]
    fn by_keys(&self, a: &Line, b: &Line) -> Ordering {
        let by_later = |key: &Key| {
            key.compare(key.find(a.text, self.separator), key.find(b.text, self.separator))
        };
        a.rank.cmp(&b.rank).then_with(|| self.keys[0].compare(a.part, b.part)).then_with(|| {
            let mut orders = self.keys[1..].iter().map(by_later);
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        })
    }
}
