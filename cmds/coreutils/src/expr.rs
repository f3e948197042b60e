//! `expr`: evaluate an expression.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::{Dialect, Regex, RegexOptions, Syntax};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, locale};
use bstr::ByteSlice;
use num_bigint::BigInt;

use crate::args;

pub const EXPR: Tool = Tool::new("expr", run)
    .synopsis("Evaluate an expression")
    .usage("expr EXPRESSION")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly])
    .fails_with(2);

const HELP: &str = r"Operators, loosest first:  |   &   < <= = != >= >   + -   * / %   :
  TEXT : REGEX, match TEXT REGEX  what \( \) matched at the start, or the match's length
  substr TEXT START LENGTH        a part, counted from 1
  index TEXT CHARACTERS           where the first of them is, or 0
  length TEXT                     the number of characters
  + WORD                          WORD, even if it is an operator
  ( EXPRESSION )
The status is 1 if the value is empty or 0, and 2 after a mistake.
";

const LEVELS: [&[&str]; 6] = [
    &["|"],
    &["&"],
    &["<", "<=", "=", "==", "!=", ">=", ">"],
    &["+", "-"],
    &["*", "/", "%"],
    &[":"],
];
const DEEPEST: usize = 500;

fn run(call: &mut Call) -> Result<Exit> {
    crate::words::answer_alone(call, HELP)?;
    let words = call.args().strip_prefix(&["--".into()]).unwrap_or(call.args());
    if words.is_empty() {
        return Err(args::missing_operand(&[]));
    }
    let value = evaluate(words)?;
    call.out.write_all(&[&*value, b"\n"].concat())?;
    Ok(Exit::new(is_null(&value).into()))
}

fn evaluate(words: &[OsString]) -> Result<Vec<u8>> {
    let mut reader = Reader { words, at: 0, depth: 0, is_utf8: locale::is_utf8() };
    let value = reader.binary(0, true)?;
    words
        .get(reader.at)
        .map_or(Ok(value), |word| Err(syntax(format!("unexpected argument {}", quote(word)))))
}

fn syntax(fault: String) -> Error {
    Error::new(format!("syntax error: {fault}"))
}

fn integer(text: &[u8]) -> Option<BigInt> {
    let is_plain = text.strip_prefix(b"-").unwrap_or(text).iter().all(u8::is_ascii_digit);
    is_plain.then(|| BigInt::parse_bytes(text, 10)).flatten()
}

fn is_null(text: &[u8]) -> bool {
    text != b"-" && text.strip_prefix(b"-").unwrap_or(text).iter().all(|&byte| byte == b'0')
}

fn show(number: impl ToString) -> Vec<u8> {
    number.to_string().into()
}

struct Reader<'a> {
    words: &'a [OsString],
    at: usize,
    depth: usize,
    is_utf8: bool,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<&'a OsStr> {
        let missing = || {
            syntax(format!("missing argument after {}", quote(&self.words[self.words.len() - 1])))
        };
        let word = self.words.get(self.at).ok_or_else(missing)?;
        self.at += 1;
        Ok(word)
    }

    /// Reads operators from this level on. A part that is not `needed` is read, but cannot fail.
    fn binary(&mut self, least: usize, needed: bool) -> Result<Vec<u8>> {
        let mut left = self.operand(needed)?;
        while let Some(operator) = self.words.get(self.at).and_then(|word| word.to_str())
            && let Some(level) = LEVELS
                .iter()
                .position(|level| level.contains(&operator))
                .filter(|&level| level >= least)
        {
            self.at += 1;
            let is_settled =
                (operator == "|" && !is_null(&left)) || (operator == "&" && is_null(&left));
            let right = self.binary(level + 1, needed && !is_settled)?;
            if needed {
                left = self.apply(operator, left, right)?;
            }
        }
        Ok(left)
    }

    fn operand(&mut self, needed: bool) -> Result<Vec<u8>> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Error::new(format!("the expression is nested more than {DEEPEST} deep")));
        }
        let value = match self.next()?.as_bytes() {
            b"+" => self.next()?.as_bytes().into(),
            b")" => return Err(syntax("unexpected ')'".into())),
            b"(" => {
                let value = self.binary(0, needed)?;
                match self.words.get(self.at) {
                    Some(word) if word == ")" => self.at += 1,
                    Some(word) => {
                        return Err(syntax(format!("expecting ')' instead of {}", quote(word))));
                    }
                    None => {
                        return Err(syntax(format!(
                            "expecting ')' after {}",
                            quote(&self.words[self.at - 1])
                        )));
                    }
                }
                value
            }
            b"length" => {
                let text = self.operand(needed)?;
                show(self.characters(&text).len())
            }
            b"match" => {
                let (text, pattern) = (self.operand(needed)?, self.operand(needed)?);
                if needed { self.matched(&text, &pattern)? } else { text }
            }
            b"index" => {
                let (text, set) = (self.operand(needed)?, self.operand(needed)?);
                let set: std::collections::HashSet<_> = self.characters(&set).into_iter().collect();
                show(
                    self.characters(&text)
                        .iter()
                        .position(|it| set.contains(it))
                        .map_or(0, |at| at + 1),
                )
            }
            b"substr" => {
                let (text, start, length) =
                    (self.operand(needed)?, self.operand(needed)?, self.operand(needed)?);
                let size = |word: &[u8]| {
                    integer(word)
                        .filter(|it| *it > BigInt::ZERO)
                        .map(|it| usize::try_from(it).unwrap_or(usize::MAX))
                };
                let (start, length) = size(&start).zip(size(&length)).unwrap_or((1, 0));
                self.characters(&text)
                    .into_iter()
                    .skip(start - 1)
                    .take(length)
                    .flatten()
                    .copied()
                    .collect()
            }
            word => word.into(),
        };
        self.depth -= 1;
        Ok(value)
    }

    fn characters<'t>(&self, text: &'t [u8]) -> Vec<&'t [u8]> {
        let pieces = crate::files::quoting::pieces(text, self.is_utf8);
        pieces.into_iter().map(|(_, bytes)| bytes).collect()
    }

    fn matched(&self, text: &[u8], pattern: &[u8]) -> Result<Vec<u8>> {
        let regex = Regex::new(
            pattern,
            RegexOptions::new(Syntax::Basic).dialect(Dialect::Grep).utf8(self.is_utf8),
        )?;
        let mut groups = agentbox_regex::Captures::default();
        let is_found = regex.captures_at(text, 0, &mut groups)?
            && groups.get(0).is_some_and(|whole| whole.start == 0);
        let group =
            |number| groups.get(number).filter(|_| is_found).map_or(&[][..], |range| &text[range]);
        Ok(if regex.group_count() > 0 {
            group(1).into()
        } else {
            show(self.characters(group(0)).len())
        })
    }

    fn apply(&self, operator: &str, left: Vec<u8>, right: Vec<u8>) -> Result<Vec<u8>> {
        let numbers = || integer(&left).zip(integer(&right));
        Ok(match operator {
            "|" => [left, right].into_iter().find(|value| !is_null(value)).unwrap_or(show(0)),
            "&" if is_null(&left) || is_null(&right) => show(0),
            "&" => left,
            ":" => self.matched(&left, &right)?,
            "+" | "-" | "*" | "/" | "%" => {
                let (a, b) = numbers().ok_or_else(|| Error::new("non-integer argument"))?;
                show(match operator {
                    "+" => a + b,
                    "-" => a - b,
                    "*" => a * b,
                    _ if b == BigInt::ZERO => return Err(Error::new("division by zero")),
                    "/" => a / b,
                    _ => a % b,
                })
            }
            _ => {
                let order = numbers()
                    .map_or_else(|| left.as_bstr().cmp(right.as_bstr()), |(a, b)| a.cmp(&b));
                let sign = ['<', '=', '>'][(order as i8 + 1) as usize];
                show(u8::from(if operator == "!=" {
                    order.is_ne()
                } else {
                    operator.contains(sign)
                }))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_and_products_group_as_they_do_in_rust() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [a, b, c, d] = [(); 4].map(|()| rng.i64(1..1000) * rng.choice([-1, 1]).unwrap());
            let text = format!("{a} - {b} * ( {c} + {d} ) % {a} - {c} / {d}");
            let words: Vec<_> = text.split(' ').map(OsString::from).collect();
            assert_eq!(evaluate(&words).unwrap(), show(a - b * (c + d) % a - c / d));
            assert!(evaluate(&words[..rng.usize(5..9)]).is_err());
        }
    }
}
