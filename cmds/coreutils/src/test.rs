//! `test` and `[`: test files and compare values.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::condition::{self, LookUp};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use num_bigint::BigInt;

pub const TEST: Tool = Tool::new("test", run)
    .aliases(&["["])
    .synopsis("Test files and compare values")
    .usage("test EXPRESSION")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly])
    .fails_with(2);

const HELP: &str = "It exits 0 if EXPRESSION holds, and 1 if not.
  Texts:     -n -z, = != < >
  Integers:  -eq -ne -lt -le -gt -ge
  Files:     -e -f -d -L -s -r -w -x -b -c -p -S -u -g -k -O -G -N -t, -nt -ot -ef
  Logic:     ! -a -o ( )
";

const MOST_NESTED: usize = 1000;
const STATUS: LookUp = |name| rustix::fs::stat(name).ok();

fn run(call: &mut Call) -> Result<Exit> {
    let is_bracket = call.name() == "[";
    if is_bracket {
        crate::words::answer_alone(call, HELP)?;
    }
    let mut words: Vec<_> = call.args().iter().map(|word| word.as_bytes()).collect();
    if is_bracket && words.pop() != Some(b"]") {
        return Err(Error::new(format!("missing {}", quote("]"))));
    }
    let mut expression = Expression { rest: &words, depth: 0 };
    let holds = !words.is_empty() && expression.of_length(words.len())?;
    match expression.rest {
        [] => Ok(Exit::new((!holds).into())),
        [extra, ..] => Err(mistake(extra, "extra argument")),
    }
}

fn mistake(word: &[u8], what: &str) -> Error {
    Error::new(format!("{}: {what}", quote(OsStr::from_bytes(word))))
}

fn is_binary(word: &[u8]) -> bool {
    matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
        || condition::of_integers(word).is_some()
}

fn integer(word: &[u8]) -> Result<BigInt> {
    let text = str::from_utf8(word).ok().filter(|text| !text.contains('_'));
    text.and_then(|text| text.trim_matches([' ', '\t']).parse().ok())
        .ok_or_else(|| Error::new(format!("invalid integer {}", quote(OsStr::from_bytes(word)))))
}

struct Expression<'a> {
    rest: &'a [&'a [u8]],
    depth: usize,
}

impl<'a> Expression<'a> {
    fn take(&mut self) -> Result<&'a [u8]> {
        self.rest.split_off_first().copied().ok_or_else(|| Error::new("missing argument"))
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest.first().is_some_and(|first| *first == word.as_bytes()) && self.take().is_ok()
    }

    /// POSIX settles what up to four words mean by their number.
    fn of_length(&mut self, length: usize) -> Result<bool> {
        match self.rest[..length] {
            [] | [_] => Ok(!self.take()?.is_empty()),
            [_, operator, _] if is_binary(operator) => self.binary(),
            [b"!", ..] if length <= 4 => {
                self.take()?;
                Ok(!self.of_length(length - 1)?)
            }
            [_, _] => self.unary(),
            [b"(", .., b")"] if length <= 4 => self.group(length - 2),
            [_, word, _] if !matches!(word, b"-a" | b"-o") => {
                Err(mistake(word, "binary operator expected"))
            }
            _ => self.alternatives(),
        }
    }

    fn alternatives(&mut self) -> Result<bool> {
        let (mut any, mut all) = (false, self.term()?);
        loop {
            if self.eat("-a") {
                all &= self.term()?;
            } else if self.eat("-o") {
                (any, all) = (any || all, self.term()?);
            } else {
                return Ok(any || all);
            }
        }
    }

    fn term(&mut self) -> Result<bool> {
        let negations = std::iter::from_fn(|| self.eat("!").then_some(())).count();
        let holds = match *self.rest {
            [b"(", _, ref later @ ..] => {
                let end = later.iter().take(4).position(|word| word == b")");
                self.group(end.unwrap_or(later.len()) + 1)
            }
            [b"(", ..] => Err(Error::new("missing argument")),
            [b"-l", _, operator, _, ..] | [_, operator, _, ..] if is_binary(operator) => {
                self.binary()
            }
            [[b'-', _], ..] => self.unary(),
            _ => self.of_length(0),
        };
        Ok(holds? != (negations % 2 == 1))
    }

    /// An expression of about `length` words, and its parentheses.
    fn group(&mut self, length: usize) -> Result<bool> {
        if self.depth == MOST_NESTED {
            return Err(Error::new(format!("nested more than {MOST_NESTED} levels deep")));
        }
        self.take()?;
        self.depth += 1;
        let holds = self.of_length(length)?;
        self.depth -= 1;
        if self.eat(")") { Ok(holds) } else { Err(Error::new(format!("{} expected", quote(")")))) }
    }

    fn unary(&mut self) -> Result<bool> {
        match *self.take()? {
            [b'-', b't'] => Ok(i32::try_from(integer(self.take()?)?)
                .is_ok_and(|fd| rustix::termios::isatty(agentbox_sys::fd::borrow(fd)))),
            [b'-', letter] if b"bcdefgGhkLnNOprsSuwxz".contains(&letter) => {
                Ok(condition::of_one(letter, self.take()?, STATUS))
            }
            ref word => Err(mistake(word, "unary operator expected")),
        }
    }

    fn binary(&mut self) -> Result<bool> {
        let at = if is_binary(self.rest[1]) { 1 } else { 2 };
        let Some(holds) = condition::of_integers(self.rest[at]) else {
            self.rest = &self.rest[at - 1..];
            return Ok(condition::of_texts(self.take()?, self.take()?, self.take()?, STATUS));
        };
        let left = self.number(at == 2)?;
        self.take()?;
        Ok(holds(left.cmp(&self.number(self.rest.len() > 1)?)))
    }

    /// An integer, or where it `may_measure`, the length of the word after `-l`.
    fn number(&mut self, may_measure: bool) -> Result<BigInt> {
        if may_measure && self.eat("-l") {
            Ok(self.take()?.len().into())
        } else {
            integer(self.take()?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words of a random expression, and whether it holds.
    fn random(rng: &mut fastrand::Rng, depth: usize) -> (String, bool) {
        if depth == 0 {
            let (a, b) = (rng.i8(-2..3), rng.i8(-2..3));
            return (format!("{a} -lt {b}"), a < b);
        }
        let [(left, a), (right, b)] = [(); 2].map(|()| random(rng, depth - 1));
        match rng.u8(..3) {
            0 => (format!("! {left}"), !a),
            1 => (format!("( {left} -a {right} )"), a && b),
            _ => (format!("( {left} -o {right} )"), a || b),
        }
    }

    #[test]
    fn an_expression_has_the_value_that_it_was_built_to_have() {
        let mut rng = fastrand::Rng::with_seed(1);
        for depth in (0..4).cycle().take(400) {
            let (text, holds) = random(&mut rng, depth);
            let words: Vec<_> = text.split(' ').map(str::as_bytes).collect();
            let mut expression = Expression { rest: &words, depth: 0 };
            assert_eq!(expression.of_length(words.len()).ok(), Some(holds), "{text}");
            assert!(expression.rest.is_empty(), "{text}");
        }
    }
}
