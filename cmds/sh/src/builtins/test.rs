//! `test` and `[`, and the tests that `[[` shares with them.

use agentbox_common::condition;
use rustix::fs::Stat;

use crate::exec::named_descriptor;
use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{is_binary_test, is_unary_test};
use crate::sys::fd;
use crate::text::{Bytes, Reference, digits, integer, path};

/// Compares two strings, or the files that they name.
pub fn compare_texts(left: &[u8], operator: &[u8], right: &[u8]) -> bool {
    condition::of_texts(left, operator, right, status)
}

fn status(name: &[u8]) -> Option<Stat> {
    rustix::fs::stat(path(name))
        .ok()
        .or_else(|| rustix::fs::fstat(fd::borrow(named_descriptor(name)?)).ok())
}

impl Shell {
    pub fn test_unary(&mut self, letter: u8, operand: &[u8]) -> Flow<bool> {
        Ok(match letter {
            b'o' => Switch::named(Switch::SET, operand).is_some_and(|switch| self.has(switch)),
            b'v' if self.builtin.is_some() => {
                let operand = self.operand(operand);
                self.is_set(&operand)?
            }
            b'v' => self.is_set(operand)?,
            b'R' => self.vars.is_reference(operand),
            b't' => integer(operand)
                .and_then(|number| number.try_into().ok())
                .is_some_and(|number| rustix::termios::isatty(fd::borrow(number))),
            _ => condition::of_one(letter, operand, status),
        })
    }

    fn is_set(&mut self, operand: &[u8]) -> Flow<bool> {
        let Some(reference) = Reference::parse(operand) else {
            return Ok(
                digits::<usize>(operand).is_some_and(|number| number <= self.positional.len())
            );
        };
        let id = self.resolve(reference.name).id;
        if matches!(reference.subscript, Some(b"@" | b"*"))
            && !id.is_some_and(|id| self.vars[id].is_associative())
        {
            return Ok(id.is_some_and(|id| self.vars[id].count() > 0));
        }
        let location = self.locate_reference(reference)?;
        self.check_key(&location);
        Ok(self.load(&location).is_some())
    }
}

pub fn bracket(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    match args {
        [args @ .., last] if last == b"]" => test(shell, args),
        _ => Err(malformed(shell, "missing `]'")),
    }
}

pub fn test(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    Ok((!by_count(shell, args)?).into())
}

fn malformed(shell: &mut Shell, message: impl AsRef<[u8]>) -> Unwind {
    shell.reject(message);
    Unwind::Failed(2)
}

/// POSIX settles what up to four arguments mean by their number.
fn by_count(shell: &mut Shell, args: &[Bytes]) -> Flow<bool> {
    match args {
        [] => Ok(false),
        [only] => Ok(!only.is_empty()),
        [left, operator, right] if is_binary_test(operator) => binary(shell, left, operator, right),
        [left, operator, right] if operator == b"-a" => Ok(!left.is_empty() && !right.is_empty()),
        [left, operator, right] if operator == b"-o" => Ok(!left.is_empty() || !right.is_empty()),
        [not, rest @ ..] if not == b"!" && rest.len() <= 3 => Ok(!by_count(shell, rest)?),
        [operator, operand] => match is_unary_test(operator) {
            Some(letter) => shell.test_unary(letter, operand),
            None => Err(malformed(shell, bytes![operator, ": unary operator expected"])),
        },
        [open, inner @ .., close] if open == b"(" && close == b")" && inner.len() <= 2 => {
            by_count(shell, inner)
        }
        [_, operator, _] => Err(malformed(shell, bytes![operator, ": binary operator expected"])),
        _ => {
            let mut reader = Expression { shell, rest: args, depth: 0 };
            match (reader.alternatives()?, reader.rest.first()) {
                (holds, None) => Ok(holds),
                (_, Some(word)) if word.starts_with(b"-") => {
                    Err(malformed(reader.shell, bytes!["syntax error: `", word, "' unexpected"]))
                }
                _ => Err(malformed(reader.shell, "too many arguments")),
            }
        }
    }
}

fn binary(shell: &mut Shell, left: &[u8], operator: &[u8], right: &[u8]) -> Flow<bool> {
    let Some(holds) = condition::of_integers(operator) else {
        return Ok(compare_texts(left, operator, right));
    };
    let mut number = |text| {
        integer(text).ok_or_else(|| malformed(shell, bytes![text, ": integer expression expected"]))
    };
    Ok(holds(number(left)?.cmp(&number(right)?)))
}

struct Expression<'a> {
    shell: &'a mut Shell,
    rest: &'a [Bytes],
    depth: usize,
}

impl Expression<'_> {
    fn eat(&mut self, word: &str) -> bool {
        self.rest.first().is_some_and(|first| first == word.as_bytes())
            && self.rest.split_off_first().is_some()
    }

    fn alternatives(&mut self) -> Flow<bool> {
        let mut any = false;
        loop {
            let mut all = self.term()?;
            while self.eat("-a") {
                all &= self.term()?;
            }
            any |= all;
            if !self.eat("-o") {
                return Ok(any);
            }
        }
    }

    fn term(&mut self) -> Flow<bool> {
        let mut negated = false;
        while self.eat("!") {
            negated = !negated;
        }
        let (holds, rest) = match self.rest {
            [] => return Err(malformed(self.shell, "argument expected")),
            [open, ..] if open == b"(" => return Ok(self.group()? != negated),
            [left, operator, right, rest @ ..] if is_binary_test(operator) => {
                (binary(self.shell, left, operator, right)?, rest)
            }
            [operator, operand, rest @ ..] if let Some(letter) = is_unary_test(operator) => {
                (self.shell.test_unary(letter, operand)?, rest)
            }
            [word, rest @ ..] => (!word.is_empty(), rest),
        };
        self.rest = rest;
        Ok(holds != negated)
    }

    fn group(&mut self) -> Flow<bool> {
        if self.depth == limits::SYNTAX_DEPTH {
            return Err(malformed(
                self.shell,
                format!("nested more than {} levels deep", limits::SYNTAX_DEPTH),
            ));
        }
        self.eat("(");
        self.depth += 1;
        let holds = limits::with_stack(|| self.alternatives())?;
        self.depth -= 1;
        if self.eat(")") { Ok(holds) } else { Err(malformed(self.shell, "`)' expected")) }
    }
}
