//! The parts of a script that hold patterns: addresses, and the `s` and `y` commands.

use agentbox_regex::{Dialect, Regex, RegexOptions, Syntax, utf8};
use agentbox_tool::{Error, Result};

use super::{Parser, escapes, index_of};
use crate::script::{Address, End, Pattern, Piece, Selection, Substitution, Translation};

#[derive(Clone, Copy, Default)]
struct Modifiers {
    ignore_case: bool,
    multi_line: bool,
}

impl Parser<'_> {
    pub fn selection(&mut self) -> Result<Selection> {
        let start = match self.address()? {
            None => return Ok(Selection::All),
            Some(End::At(start)) => start,
            Some(End::After(0) | End::Multiple(0)) => Address::Every { first: 1, step: 1 },
            Some(_) => return Err(self.reader.error("invalid usage of +N or ~N as first address")),
        };
        if !self.reader.eat(b',') {
            return Ok(Selection::One(start));
        }
        let Some(end) = self.address()? else {
            self.reader.next();
            return Err(self.reader.error("unexpected `,'"));
        };
        Ok(Selection::Range(start, end))
    }

    fn address(&mut self) -> Result<Option<End>> {
        let allows_steps = !self.args.posix;
        let reader = &mut self.reader;
        Ok(Some(if let Some(first) = reader.number() {
            match (allows_steps && reader.eat(b'~')).then(|| reader.number()).flatten() {
                Some(step @ 1..) => End::At(Address::Every { first, step }),
                _ => End::At(Address::Line(first)),
            }
        } else if allows_steps && reader.eat(b'+') {
            End::After(reader.number().unwrap_or(0))
        } else if allows_steps && reader.eat(b'~') {
            End::Multiple(reader.number().unwrap_or(0))
        } else if reader.eat(b'$') {
            End::At(Address::Last)
        } else if reader.eat(b'\\') || reader.peek() == Some(b'/') {
            End::At(Address::Match(self.address_pattern()?))
        } else {
            return Ok(None);
        }))
    }

    fn address_pattern(&mut self) -> Result<Pattern> {
        let delimiter = self.reader.delimiter(self.args.utf8)?;
        let text = delimiter.and_then(|delimiter| self.reader.delimited(delimiter, true));
        let text = text.ok_or_else(|| self.reader.error("unterminated address regex"))?;
        let mut modifiers = Modifiers::default();
        loop {
            match self.reader.peek_word().filter(|_| !self.args.posix) {
                Some(b'I') => modifiers.ignore_case = true,
                Some(b'M') => modifiers.multi_line = true,
                _ => return self.compile(&text, modifiers),
            }
            self.reader.next();
        }
    }

    fn compile(&mut self, text: &[u8], modifiers: Modifiers) -> Result<Pattern> {
        if text.is_empty() {
            if modifiers.ignore_case || modifiers.multi_line {
                return Err(self.reader.error("cannot specify modifiers on empty regexp"));
            }
            return Ok(None);
        }
        let args = self.args;
        if args.skips_patterns {
            return Ok(None);
        }
        let options =
            RegexOptions::new(if args.extended { Syntax::Extended } else { Syntax::Basic })
                .dialect(if args.posixly_correct { Dialect::Libc } else { Dialect::Sed })
                .ignore_case(modifiers.ignore_case)
                .multi_line(modifiers.multi_line)
                .terminator(args.terminator())
                .utf8(args.utf8);
        let text = escapes::pattern(text, args).map_err(|fault| self.reader.error(fault))?;
        let regex = Regex::new(&text, options).map_err(|fault| match fault.to_string() {
            // GNU sed gives this one no position.
            message if message.starts_with("character class syntax") => Error::new(message),
            message => self.reader.error(message),
        })?;
        self.script.regexes.push(regex);
        Ok(Some(self.script.regexes.len() - 1))
    }

    /// The two texts of `s` or `y`.
    fn sides(&mut self, command: char) -> Result<(Vec<u8>, Vec<u8>)> {
        let reader = &mut self.reader;
        let sides = reader.delimiter(self.args.utf8)?.and_then(|delimiter| {
            Some((
                reader.delimited(delimiter, command == 's')?,
                reader.delimited(delimiter, false)?,
            ))
        });
        sides.ok_or_else(|| reader.error(format!("unterminated `{command}' command")))
    }

    pub fn substitution(&mut self) -> Result<Substitution> {
        let (pattern, replacement) = self.sides('s')?;
        let replacement = escapes::replacement(&replacement, self.args);
        let replacement = replacement.map_err(|fault| self.reader.error(fault))?;
        let mut command = Substitution { replacement, ..Substitution::default() };
        let modifiers = self.flags(&mut command)?;
        command.pattern = self.compile(&pattern, modifiers)?;
        let groups = command.replacement.iter().filter_map(|piece| match piece {
            Piece::Group(group) => Some(*group),
            _ => None,
        });
        if let (Some(index), Some(group)) = (command.pattern, groups.max())
            && group > self.script.regexes[index].group_count()
            && !self.args.posixly_correct
        {
            return Err(self
                .reader
                .error(format!("invalid reference \\{group} on `s' command's RHS")));
        }
        if command.executes {
            self.check_sandbox()?;
        }
        Ok(command)
    }

    fn flags(&mut self, command: &mut Substitution) -> Result<Modifiers> {
        let mut modifiers = Modifiers::default();
        let mut has_number = false;
        let allows_extensions = !self.args.posix;
        while !self.reader.ends_command() {
            if has_number && self.reader.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                self.reader.next();
                return Err(self.reader.error("multiple number options to `s' command"));
            }
            if let Some(number) = self.reader.number() {
                let zero = || self.reader.error("number option to `s' command may not be zero");
                command.skipped = number.checked_sub(1).ok_or_else(zero)?;
                has_number = true;
                continue;
            }
            let repeated = |flag| format!("multiple `{flag}' options to `s' command");
            match self.reader.next() {
                Some(b'g') if command.is_global => return Err(self.reader.error(repeated('g'))),
                Some(b'p') if command.prints => return Err(self.reader.error(repeated('p'))),
                Some(b'g') => command.is_global = true,
                Some(b'p') => command.prints = true,
                Some(b'i' | b'I') if allows_extensions => modifiers.ignore_case = true,
                Some(b'm' | b'M') if allows_extensions => modifiers.multi_line = true,
                Some(b'e') if allows_extensions => {
                    command.executes = true;
                    command.prints_command |= std::mem::take(&mut command.prints);
                }
                Some(b'w') => {
                    let name = self.file_name()?;
                    command.writes = Some(index_of(&mut self.script.written, name));
                    break;
                }
                Some(b'\r') if self.reader.peek() == Some(b'\n') => {}
                _ => return Err(self.reader.error("unknown option to `s'")),
            }
        }
        Ok(modifiers)
    }

    pub fn translation(&mut self) -> Result<Translation> {
        let (from, to) = self.sides('y')?;
        let characters = |side: &[u8]| {
            let text = escapes::text(side).map_err(|fault| self.reader.error(fault))?;
            let mut rest = text.as_slice();
            let next = || rest.split_off(..if self.args.utf8 { utf8::step(rest) } else { 1 });
            Result::<Vec<_>>::Ok(std::iter::from_fn(next).map(<[u8]>::to_vec).collect())
        };
        let (from, to) = (characters(&from)?, characters(&to)?);
        if from.len() != to.len() {
            return Err(self.reader.error("strings for `y' command are different lengths"));
        }
        let mut pairs: Vec<_> = from.into_iter().zip(to).collect();
        if self.args.utf8 {
            if !pairs.iter().all(|(from, to)| from.is_ascii() && to.len() == 1) {
                return Ok(Translation::Characters(pairs));
            }
            // Of two entries for one character, the first holds in UTF-8 and the last otherwise.
            pairs.reverse();
        }
        let mut table = std::array::from_fn(|byte| byte as u8);
        pairs.iter().for_each(|(from, to)| table[usize::from(from[0])] = to[0]);
        Ok(Translation::Bytes(Box::new(table)))
    }
}
