//! Built-in functions on regular expressions.

use std::ops::Range;
use std::rc::Rc;

use agentbox_regex::{Captures, Regex, RegexOptions, Syntax};
use foldhash::HashMap;

use super::{Hosted, Table};
use crate::eval::{Last, Sink};
use crate::host::Host;
use crate::signal::{Outcome, fail, unfit, unfit_pair};
use crate::value::{Object, Value};

/// The first two arguments of each are a pattern and its flags.
pub const TABLE: Table<Hosted> = &[
    ("test", 2, |host, input, arguments, _| {
        let search = Search::new(host, &input, arguments)?;
        let found =
            if search.skips_empty { !search.matches()?.is_empty() } else { search.is_match()? };
        Ok(Some(found.into()))
    }),
    ("match", 2, |host, input, arguments, out| {
        let search = Search::new(host, &input, arguments)?;
        let mut counted = (0, 0);
        search
            .matches()?
            .iter()
            .try_for_each(|found| out(search.describe(found, &mut counted)))
            .map(|()| None)
    }),
    ("_groups", 2, |host, input, arguments, out| {
        let search = Search::new(host, &input, arguments)?;
        search
            .matches()?
            .iter()
            .try_for_each(|found| out(search.named_groups(found)))
            .map(|()| None)
    }),
    ("split", 2, |host, input, arguments, _| {
        let search = Search { is_global: true, ..Search::new(host, &input, arguments)? };
        Ok(Some(search.gaps()?.into_iter().collect()))
    }),
    ("_substitute", 3, substitute),
];

/// A program can make patterns without end, so the cache starts afresh at this size.
const MAX_CACHED: usize = 1000;

#[derive(Default)]
pub struct Patterns(HashMap<(Rc<str>, Rc<str>), Rc<Compiled>>);

struct Compiled {
    regex: Regex,
    /// Each group's name, or null.
    names: Vec<Value>,
}

impl Compiled {
    fn new(pattern: &str, flags: &str) -> Outcome<Self> {
        let mut source = String::new();
        for flag in flags.chars() {
            source += match flag {
                'g' | 'n' | 's' => "",
                'i' => "(?i)",
                'x' => "(?x)",
                'm' | 'p' => "(?s)",
                'l' => return fail("the regex flag l is not supported"),
                _ => return fail(format!("{flags} is not a valid modifier string")),
            };
        }
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            match (character == '\\').then(|| characters.next()).flatten() {
                // These are classes in PCRE, and only letters in jq.
                Some(letter @ ('h' | 'H' | 'V')) => source.push(letter),
                escaped => source.extend([character].into_iter().chain(escaped)),
            }
        }
        let regex = Regex::new(source.as_bytes(), RegexOptions::new(Syntax::PerlUnicode))
            .map_err(failure)?;
        let name = |group| regex.group_name(group).map_or(Value::Null, Value::from);
        Ok(Self { names: (1..=regex.group_count()).map(name).collect(), regex })
    }
}

fn failure(error: agentbox_regex::Error) -> String {
    format!("Regex failure: {error}")
}

struct Search<'t> {
    text: &'t str,
    compiled: Rc<Compiled>,
    is_global: bool,
    skips_empty: bool,
}

impl<'t> Search<'t> {
    fn new(host: &Host, input: &'t Value, arguments: &[Value]) -> Outcome<Self> {
        let Some(text) = input.as_str() else {
            return unfit(input, "cannot be matched, as it is not a string");
        };
        let key = match (&arguments[0], &arguments[1]) {
            (Value::String(pattern), Value::String(flags)) => (pattern.clone(), flags.clone()),
            (Value::String(pattern), Value::Null) => (pattern.clone(), Rc::default()),
            (Value::String(_), other) | (other, _) => return unfit(other, "is not a string"),
        };
        let (is_global, skips_empty) = (key.1.contains('g'), key.1.contains('n'));
        let cache = &mut host.patterns.borrow_mut().0;
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        let compiled = match cache.get(&key) {
            Some(compiled) => compiled.clone(),
            None => Rc::new(Compiled::new(&key.0, &key.1)?),
        };
        cache.entry(key).or_insert_with(|| compiled.clone());
        Ok(Self { text, compiled, is_global, skips_empty })
    }

    fn is_match(&self) -> Outcome<bool> {
        Ok(self.compiled.regex.is_match(self.text.as_bytes()).map_err(failure)?)
    }

    fn matches(&self) -> Outcome<Vec<Captures>> {
        let (mut matches, mut start, mut found) = (Vec::new(), 0, Captures::default());
        while (self.is_global || matches.is_empty())
            && self
                .compiled
                .regex
                .captures_at(self.text.as_bytes(), start, &mut found)
                .map_err(failure)?
        {
            let whole = found.get(0).unwrap_or_default();
            start = whole.end;
            if whole.is_empty() {
                start += self.text[start..].chars().next().map_or(1, char::len_utf8);
            }
            if !(whole.is_empty() && self.skips_empty) {
                matches.push(std::mem::take(&mut found));
            }
        }
        Ok(matches)
    }

    /// What lies before, between and after the matches.
    fn gaps(&self) -> Outcome<Vec<&'t str>> {
        let end = self.text.len()..self.text.len();
        let (matches, mut start) = (self.matches()?, 0);
        let gap = |found: Range<usize>| {
            self.text.get(std::mem::replace(&mut start, found.end)..found.start).unwrap_or("")
        };
        Ok(matches.iter().filter_map(|found| found.get(0)).chain([end]).map(gap).collect())
    }

    fn named_groups(&self, found: &Captures) -> Value {
        let named = (1..).zip(&self.compiled.names).filter(|(_, name)| !name.is_null());
        let text = |group| found.get(group).map_or(Value::Null, |span| self.text[span].into());
        named.map(|(group, name)| (name.to_text(), text(group))).collect::<Object>().into()
    }

    /// The object for a match. `counted` is an earlier place, in bytes and in characters.
    fn describe(&self, found: &Captures, counted: &mut (usize, usize)) -> Value {
        let count = |span: Range<usize>| self.text[span].chars().count();
        let offset = |(bytes, characters), at| {
            if at < bytes { count(0..at) } else { characters + count(bytes..at) }
        };
        let whole = found.get(0).unwrap_or_default();
        *counted = (whole.start, offset(*counted, whole.start));
        let part = |span: Range<usize>, last| {
            let (start, text) = (offset(*counted, span.start), &self.text[span.clone()]);
            [
                ("offset", start.into()),
                ("length", count(span).into()),
                ("string", text.into()),
                last,
            ]
        };
        let group = |(number, name): (usize, &Value)| {
            let name = ("name", name.clone());
            let [offset, length, text, name] = match found.get(number) {
                Some(span) => part(span, name),
                None => {
                    [("offset", (-1.0).into()), ("length", 0.into()), ("string", Value::Null), name]
                }
            };
            // jq orders the keys of an empty group differently.
            Value::object(if length.1 == 0.into() {
                [offset, text, length, name]
            } else {
                [offset, length, text, name]
            })
        };
        Value::object(part(
            whole,
            ("captures", (1..).zip(&self.compiled.names).map(group).collect()),
        ))
    }
}

/// The third argument has the replacements for each match. Output N uses the Nth of each.
fn substitute(host: &Host, input: Value, arguments: &[Value], out: Sink) -> Last {
    let gaps = Search::new(host, &input, arguments)?.gaps()?;
    let choices: Vec<_> =
        arguments[2].as_array().unwrap_or_default().iter().filter_map(Value::as_array).collect();
    let outputs = choices.iter().map(|choice| choice.len()).max().unwrap_or(0);
    for output in 0..outputs {
        let mut text = String::new();
        for (gap, choice) in gaps.iter().zip(&choices) {
            match choice.get(output) {
                None => {}
                Some(Value::Null) => text.push_str(gap),
                Some(Value::String(replacement)) => text.extend([gap, &**replacement]),
                Some(other) => return unfit_pair(&(*gap).into(), other, "cannot be added"),
            }
        }
        out((text + gaps[gaps.len() - 1]).into())?;
    }
    Ok((outputs == 0).then(|| input.clone()))
}
