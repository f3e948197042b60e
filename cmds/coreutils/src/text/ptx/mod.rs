//! `ptx`: make a permuted index.

mod args;
mod layout;

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::{Regex, RegexOptions, Syntax};
use agentbox_tool::effects::Effects;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool, input, options};

use super::destination::Destination;
use super::{or_stdin, skip};
use args::{Args, OPTIONS};
use layout::Layout;

pub const PTX: Tool = super::destroyer("ptx", run)
    .synopsis("Make a permuted index")
    .usage("ptx [FILE]...")
    .effects(|_, words| {
        let scan = options::scan(OPTIONS, words)?;
        Some(Effects::READS.destroys_if(scan.has("-G") && scan.operands.len() > 1))
    });

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// What a word is: a match, or else a run of these bytes.
struct Words {
    regex: Option<Regex>,
    is_letter: [bool; 256],
}

struct Text<'a> {
    name: &'a [u8],
    bytes: Vec<u8>,
    words: &'a Words,
}

impl Text<'_> {
    fn word_in(&self, range: Range<usize>) -> Result<Option<Range<usize>>> {
        let (bytes, is_letter) =
            (&self.bytes[..range.end], |byte: &u8| self.words.is_letter[usize::from(*byte)]);
        if let Some(regex) = &self.words.regex {
            return Ok(regex.find_at(bytes, range.start)?);
        }
        let start = skip(bytes, range.start, |byte| !is_letter(byte));
        Ok((start < bytes.len()).then(|| start..skip(bytes, start, is_letter)))
    }

    /// The place after the word that starts `at`, or else after one byte.
    fn step(&self, at: usize, limit: usize) -> Result<usize> {
        let may_start =
            self.words.regex.is_some() || self.words.is_letter[usize::from(self.bytes[at])];
        let word = may_start.then(|| self.word_in(at..limit)).transpose()?.flatten();
        Ok(word.filter(|word| word.start == at).map_or(at, |word| word.end).max(at + 1))
    }
}

struct Occurrence<'a> {
    text: &'a Text<'a>,
    /// The keyword, in the case in which it is compared.
    key: Vec<u8>,
    keyword: Range<usize>,
    context: Range<usize>,
    reference: Vec<u8>,
}

struct Index<'a> {
    args: &'a Args,
    sentence: Option<Regex>,
    ignored: HashSet<Vec<u8>>,
    only: HashSet<Vec<u8>>,
    found: Vec<Occurrence<'a>>,
    longest_word: usize,
    reference_width: usize,
}

impl<'a> Index<'a> {
    fn add(&mut self, text: &'a Text) -> Result<()> {
        let (args, bytes) = (self.args, &*text.bytes);
        let line_starts: Vec<_> =
            [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|at| at + 1)).collect();
        let first_field = |start| start..skip(bytes, start, |byte| !is_space(byte));
        let mut start = 0;
        while start < bytes.len() {
            let ending = self
                .sentence
                .as_ref()
                .map(|regex| regex.find_at(bytes, start))
                .transpose()?
                .flatten();
            let next = ending.map_or(bytes.len(), |ending| ending.end);
            if next == start {
                return Err(Error::new("error: regular expression has a match of length zero"));
            }
            let mut context = start
                ..next - bytes[start..next].iter().rev().take_while(|byte| is_space(byte)).count();
            let mut at = start;
            while at < context.end
                && let Some(keyword) = text.word_in(at..context.end)?
            {
                at = keyword.end.max(keyword.start + 1);
                self.longest_word = self.longest_word.max(keyword.len());
                let line = line_starts.partition_point(|&start| start <= keyword.start);
                let field = args.input_references.then(|| first_field(line_starts[line - 1]));
                let key = fold(args, &bytes[keyword.clone()]);
                let is_reference = field.as_ref().is_some_and(|field| field.end > keyword.start);
                if keyword.is_empty()
                    || is_reference
                    || self.ignored.contains(&key)
                    || !(self.only.is_empty() || self.only.contains(&key))
                {
                    continue;
                }
                if let Some(field) = field.as_ref().filter(|field| field.start == context.start) {
                    context.start = skip(&bytes[..context.end], field.end, is_space);
                }
                let reference = match args.automatic_references {
                    true => [text.name, format!(":{line}").as_bytes()].concat(),
                    false => bytes[field.unwrap_or_default()].into(),
                };
                // There is room for the number of the next line.
                let has_room = args.automatic_references && (line + 1).ilog10() > line.ilog10();
                self.reference_width =
                    self.reference_width.max(reference.len() + usize::from(has_room));
                self.found.push(Occurrence {
                    text,
                    key,
                    keyword,
                    context: context.clone(),
                    reference,
                });
            }
            start = next;
        }
        Ok(())
    }
}

fn fold(args: &Args, word: &[u8]) -> Vec<u8> {
    if args.ignore_case { word.to_ascii_uppercase() } else { word.into() }
}

fn read(name: &OsString) -> Result<Vec<u8>> {
    input::read(name).map_err(|error| Error::io(shell_word(name), &error))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, mut names): (Args, _) = crate::args::parse(call, OPTIONS)?;
    if let Some(extra) = names.get(2).filter(|_| args.traditional) {
        return Err(crate::args::extra_operand(extra));
    }
    let output = (args.traditional && names.len() == 2).then(|| names.remove(1));
    let names = or_stdin(names);
    let destination = Destination::new(output.as_deref(), &names)?;
    let options =
        RegexOptions::new(Syntax::Emacs).utf8(false).multi_line(true).ignore_case(args.ignore_case);
    let compile =
        |pattern: &[u8]| (!pattern.is_empty()).then(|| Regex::new(pattern, options)).transpose();
    let breaks = args.breaks.as_ref().map(read).transpose()?;
    let is_letter = std::array::from_fn(|byte| match (&breaks, byte as u8) {
        (_, b' ' | b'\t' | b'\n') if args.traditional => false,
        (Some(breaks), byte) => !breaks.contains(&byte),
        (None, byte) => args.traditional || byte.is_ascii_alphabetic(),
    });
    let words = Words { regex: compile(args.word.as_deref().unwrap_or_default())?, is_letter };
    let list = |name: &Option<OsString>| {
        let text = name.as_ref().map(read).transpose()?.unwrap_or_default();
        Result::<_>::Ok(
            text.split(|&byte| byte == b'\n')
                .filter(|word| !word.is_empty())
                .map(|word| fold(&args, word))
                .collect(),
        )
    };
    let usual: &[u8] = if args.traditional || args.input_references {
        b"\n"
    } else {
        b"[.?!][]\"')}]*\\($\\|\t\\|  \\)[ \t\n]*"
    };
    let sentence = compile(args.sentence.as_deref().unwrap_or(usual))?;
    let texts = names.iter().map(|name| {
        Ok(Text {
            name: if name == "-" { b"" } else { name.as_bytes() },
            bytes: read(name)?,
            words: &words,
        })
    });
    let texts: Vec<_> = texts.collect::<Result<_>>()?;
    let mut index = Index {
        args: &args,
        sentence,
        ignored: list(&args.ignored)?,
        only: list(&args.only)?,
        found: Vec::new(),
        longest_word: 0,
        reference_width: 0,
    };
    texts.iter().try_for_each(|text| index.add(text))?;
    index.found.sort_by(|a, b| a.key.cmp(&b.key));
    let layout = Layout::new(&args, index.reference_width, index.longest_word);
    destination.fill(call, |out| {
        index.found.into_iter().try_for_each(|it| {
            let fields = layout.fields(it.text, it.context, it.keyword)?;
            Ok(out.write_all(
                &[&*layout.line(&it.text.bytes, &fields, &it.reference), b"\n"].concat(),
            )?)
        })
    })
}
