//! Reads a command line by the options' names alone.
//!
//! Nothing here depends on the type of a tool's settings, so all tools share one copy of it.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::{print_help, print_version};
use crate::effects::Scan;
use crate::{Call, Error, Result};

/// How an option is written and described.
#[derive(Clone, Copy)]
pub(super) struct OptionSpelling {
    pub names: &'static str,
    pub placeholder: &'static str,
    pub help: &'static str,
    pub form: OptionForm,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OptionForm {
    Flag,
    Value,
    Optional,
    Pair,
    Digits,
    Help,
    Version,
}

impl OptionSpelling {
    pub const fn help(names: &'static str) -> Self {
        Self { names, placeholder: "", help: "print this help", form: OptionForm::Help }
    }

    pub const fn version(names: &'static str) -> Self {
        Self { names, placeholder: "", help: "print the version", form: OptionForm::Version }
    }

    fn is_named(&self, wanted: &[u8]) -> bool {
        self.names.as_bytes().split(|&byte| byte == b' ').any(|name| name == wanted)
    }

    fn takes_value(&self) -> bool {
        matches!(self.form, OptionForm::Value | OptionForm::Optional | OptionForm::Pair)
    }
}

const STANDARD: &[OptionSpelling] =
    &[OptionSpelling::help("--help"), OptionSpelling::version("--version")];

#[derive(Default)]
pub(super) struct Grammar<'a> {
    pub options: Vec<&'a OptionSpelling>,
    pub stop_at_operand: bool,
    pub short_equals: bool,
    pub usage_exit: Option<u8>,
    pub notes: &'static str,
}

type UnreadWords = std::vec::IntoIter<OsString>;

/// One thing that a command line says. An option is given by its place in the table.
pub(super) enum OptionItem {
    Option(usize, [Option<OsString>; 2]),
    Number(usize, u64),
    Operand(OsString),
}

type OnItem<'v> = &'v mut dyn FnMut(OptionItem) -> Result<()>;

impl Grammar<'_> {
    /// Answers `--help` and `--version` to `call`, and has `take` deal with all else.
    pub fn apply(
        &self,
        mut call: Option<&mut Call>,
        words: Vec<OsString>,
        take: OnItem<'_>,
    ) -> Result<()> {
        self.read(words, &mut |item| {
            let OptionItem::Option(at, _) = item else { return take(item) };
            let OptionSpelling { form, names, .. } = self.option(at);
            match (form, call.as_deref_mut()) {
                (OptionForm::Help, Some(call)) => Err(print_help(call, &self.help_text())),
                (OptionForm::Version, Some(call)) => Err(print_version(call)),
                (OptionForm::Help | OptionForm::Version, None) => {
                    Err(self.mistake(format!("{names} is not allowed here")))
                }
                _ => take(item),
            }
        })
    }

    pub fn scan(&self, words: &[OsString]) -> Option<Scan> {
        let mut scan = Scan::default();
        let mut note = |item| {
            match item {
                OptionItem::Operand(word) => scan.operands.push(word),
                OptionItem::Option(at, [value, _]) => {
                    scan.options.push((self.option(at).names, value))
                }
                OptionItem::Number(..) => {}
            }
            Ok(())
        };
        self.read(words.to_vec(), &mut note).ok()?;
        Some(scan)
    }

    fn read(&self, words: Vec<OsString>, visit: OnItem) -> Result<()> {
        let mut words = words.into_iter();
        let mut options_ended = false;
        while let Some(word) = words.next() {
            match word.as_bytes() {
                b"--" if !options_ended => options_ended = true,
                [b'-', b'-', ..] if !options_ended => {
                    self.long(word.as_bytes(), &mut words, visit)?
                }
                [b'-', letters @ ..] if !options_ended && !letters.is_empty() => {
                    self.short(letters, &mut words, visit)?;
                }
                _ => {
                    options_ended |= self.stop_at_operand;
                    visit(OptionItem::Operand(word))?;
                }
            }
        }
        Ok(())
    }

    /// The standard options have the places after the tool's own.
    fn option(&self, at: usize) -> &OptionSpelling {
        self.options.get(at).copied().unwrap_or_else(|| &STANDARD[at - self.options.len()])
    }

    fn all(&self) -> impl Iterator<Item = (usize, &OptionSpelling)> {
        let is_redeclared = |standard: &OptionSpelling| {
            self.options.iter().any(|it| it.is_named(standard.names.as_bytes()))
        };
        (0..self.options.len() + STANDARD.len())
            .map(|at| (at, self.option(at)))
            .filter(move |&(at, option)| at < self.options.len() || !is_redeclared(option))
    }

    fn mistake(&self, message: String) -> Error {
        let error = Error::usage(message);
        if let Some(code) = self.usage_exit { error.with_exit(code) } else { error }
    }

    fn long(&self, word: &[u8], rest: &mut UnreadWords, visit: OnItem) -> Result<()> {
        let (given, value) = match memchr::memchr(b'=', word) {
            Some(at) => (&word[..at], Some(OsString::from_vec(word[at + 1..].to_vec()))),
            None => (word, None),
        };
        let candidates: Vec<_> = self
            .all()
            .flat_map(|(at, option)| option.names.split(' ').map(move |name| (name, at)))
            .filter(|(name, _)| name.as_bytes().starts_with(given))
            .collect();
        let shown = String::from_utf8_lossy(word);
        let (name, at) =
            match (candidates.iter().find(|(name, _)| name.len() == given.len()), &*candidates) {
                (Some(&exact), _) => exact,
                (None, []) => return Err(self.mistake(format!("unrecognized option '{shown}'"))),
                (None, [first, others @ ..]) if others.iter().all(|other| other.1 == first.1) => {
                    *first
                }
                (None, _) => {
                    let names: String =
                        candidates.iter().map(|(name, _)| format!(" '{name}'")).collect();
                    return Err(self
                        .mistake(format!("option '{shown}' is ambiguous; possibilities:{names}")));
                }
            };
        if value.is_some() && !self.option(at).takes_value() {
            return Err(self.mistake(format!("option '{name}' doesn't allow an argument")));
        }
        let missing = || format!("option '{name}' requires an argument");
        visit(self.with_values(at, value, rest, &missing)?)
    }

    fn short(&self, mut letters: &[u8], rest: &mut UnreadWords, visit: OnItem) -> Result<()> {
        while let [letter, attached @ ..] = letters {
            let shown = char::from(*letter);
            let named = self.options.iter().position(|option| option.is_named(&[b'-', *letter]));
            let Some(at) = named else {
                let (number, after) = self
                    .digits(letters)
                    .ok_or_else(|| self.mistake(format!("invalid option -- '{shown}'")))?;
                visit(number)?;
                letters = after;
                continue;
            };
            let text =
                attached.strip_prefix(b"=").filter(|_| self.short_equals).unwrap_or(attached);
            let value = (self.option(at).takes_value() && !attached.is_empty())
                .then(|| OsString::from_vec(text.to_vec()));
            letters = if value.is_some() { &[] } else { attached };
            let missing = || format!("option requires an argument -- '{shown}'");
            visit(self.with_values(at, value, rest, &missing)?)?;
        }
        Ok(())
    }

    /// The number that `letters` starts with, and what follows it.
    fn digits<'w>(&self, letters: &'w [u8]) -> Option<(OptionItem, &'w [u8])> {
        let (digits, after) =
            letters.split_at(letters.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let at = self.options.iter().position(|option| option.form == OptionForm::Digits);
        let at = at.filter(|_| !digits.is_empty())?;
        let number = digits
            .iter()
            .fold(0u64, |n, digit| n.saturating_mul(10).saturating_add(u64::from(digit - b'0')));
        Some((OptionItem::Number(at, number), after))
    }

    /// An option with as many values as it takes: the attached one, and then the next words.
    fn with_values(
        &self,
        at: usize,
        mut attached: Option<OsString>,
        rest: &mut UnreadWords,
        missing: &dyn Fn() -> String,
    ) -> Result<OptionItem> {
        let mut next =
            || attached.take().or_else(|| rest.next()).ok_or_else(|| self.mistake(missing()));
        let values = match self.option(at).form {
            OptionForm::Value => [Some(next()?), None],
            OptionForm::Pair => [Some(next()?), Some(next()?)],
            _ => [attached, None],
        };
        Ok(OptionItem::Option(at, values))
    }

    fn help_text(&self) -> String {
        let mut text = String::from("Options:\n");
        for (_, option) in self.all().filter(|(_, option)| !option.help.is_empty()) {
            let indent = if option.names.starts_with("--") { "    " } else { "" };
            let joint = if option.names.contains("--") { "=" } else { "" };
            let value = match option.form {
                OptionForm::Optional => format!("[{joint}{}]", option.placeholder),
                OptionForm::Value | OptionForm::Pair => format!(" {}", option.placeholder),
                _ => String::new(),
            };
            let spelling = format!("{indent}{}{value}", option.names.replace(' ', ", "));
            text += &format!("  {spelling:<28}  {}\n", option.help);
        }
        if self.notes.is_empty() { text } else { format!("{text}\n{}\n", self.notes.trim_end()) }
    }
}
