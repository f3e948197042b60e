//! Evaluates integer expressions as it reads them, after their text has been expanded.

use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Unwind};
use crate::text::{Reference, continues_name, decimal, starts_name};
use crate::vars::Location;

impl Shell {
    pub fn evaluate(&mut self, text: &[u8]) -> Flow<i64> {
        evaluate(self, text, 0)
    }

    /// For subscripts and integer variables, where an error drops the line even inside a builtin.
    pub fn evaluate_or_abandon(&mut self, text: &[u8]) -> Flow<i64> {
        if let Some(number) = plain_number(text) {
            return Ok(number);
        }
        let result = self.deeper(|shell| shell.evaluate(text));
        result.map_err(
            |unwind| if matches!(unwind, Unwind::Failed(_)) { Unwind::Abandon } else { unwind },
        )
    }
}

/// The value of a short decimal number, which most operands are.
#[inline]
fn plain_number(text: &[u8]) -> Option<i64> {
    if text.len() > 18 || matches!(text, [b'0', _, ..]) {
        return None;
    }
    text.iter().try_fold(0, |value, byte| {
        byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0'))
    })
}

fn evaluate(shell: &mut Shell, text: &[u8], depth: usize) -> Flow<i64> {
    let mut reader = Reader { shell, text, at: 0, token: 0, skipping: false, depth };
    if reader.rest().is_empty() {
        return Ok(0);
    }
    let value = reader.sequence()?;
    reader.check_operator()?;
    if reader.rest().is_empty() {
        Ok(value)
    } else {
        Err(reader.error("syntax error in expression"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Binary {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Left,
    Right,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Binary {
    /// The operator that `text` starts with, its length, and its precedence.
    #[inline]
    fn read(text: &[u8]) -> Option<(Self, usize, u8)> {
        Some(match text {
            [b'|', b'|', ..] => (Self::Or, 2, 1),
            [b'&', b'&', ..] => (Self::And, 2, 2),
            [b'|', ..] => (Self::BitOr, 1, 3),
            [b'^', ..] => (Self::BitXor, 1, 4),
            [b'&', ..] => (Self::BitAnd, 1, 5),
            [b'=', b'=', ..] => (Self::Equal, 2, 6),
            [b'!', b'=', ..] => (Self::NotEqual, 2, 6),
            [b'<', b'<', ..] => (Self::Left, 2, 8),
            [b'>', b'>', ..] => (Self::Right, 2, 8),
            [b'<', b'=', ..] => (Self::AtMost, 2, 7),
            [b'>', b'=', ..] => (Self::AtLeast, 2, 7),
            [b'<', ..] => (Self::Less, 1, 7),
            [b'>', ..] => (Self::Greater, 1, 7),
            [b'+', ..] => (Self::Add, 1, 9),
            [b'-', ..] => (Self::Subtract, 1, 9),
            [b'*', b'*', ..] => (Self::Power, 2, 11),
            [b'*', ..] => (Self::Multiply, 1, 10),
            [b'/', ..] => (Self::Divide, 1, 10),
            [b'%', ..] => (Self::Remainder, 1, 10),
            _ => return None,
        })
    }

    fn apply(self, left: i64, right: i64) -> Result<i64, &'static str> {
        Ok(match self {
            Self::Or => (left != 0 || right != 0).into(),
            Self::And => (left != 0 && right != 0).into(),
            Self::BitOr => left | right,
            Self::BitXor => left ^ right,
            Self::BitAnd => left & right,
            Self::Equal => (left == right).into(),
            Self::NotEqual => (left != right).into(),
            Self::Less => (left < right).into(),
            Self::AtMost => (left <= right).into(),
            Self::Greater => (left > right).into(),
            Self::AtLeast => (left >= right).into(),
            Self::Left => left.wrapping_shl(right as u32),
            Self::Right => left.wrapping_shr(right as u32),
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide | Self::Remainder if right == 0 => return Err("division by 0"),
            Self::Divide => left.wrapping_div(right),
            Self::Remainder => left.wrapping_rem(right),
            Self::Power if right < 0 => return Err("exponent less than 0"),
            Self::Power => {
                let high = left
                    .wrapping_pow(1 << 16)
                    .wrapping_pow(1 << 16)
                    .wrapping_pow((right >> 32) as u32);
                high.wrapping_mul(left.wrapping_pow(right as u32))
            }
        })
    }
}

/// The `=` or compound assignment that `text` starts with, and its length.
fn assignment_operator(text: &[u8]) -> Option<(Option<Binary>, usize)> {
    match Binary::read(text) {
        Some((operator, length, 3..=5 | 8..=10)) if text.get(length) == Some(&b'=') => {
            Some((Some(operator), length + 1))
        }
        None if text.first() == Some(&b'=') => Some((None, 1)),
        _ => None,
    }
}

struct Reader<'a> {
    shell: &'a mut Shell,
    text: &'a [u8],
    at: usize,
    /// The start of the latest token, which an error shows.
    token: usize,
    /// Whether this is the side of `&&`, `||` or `?:` that is not taken.
    skipping: bool,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// What is left, from the next token on.
    #[inline]
    fn rest(&mut self) -> &'a [u8] {
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        if !rest.is_empty() {
            self.token = self.at;
        }
        rest
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.rest().first() == Some(&byte);
        self.at += usize::from(found);
        found
    }

    fn error(&mut self, what: &str) -> Unwind {
        let token = &self.text[self.token..];
        self.shell.reject(bytes![
            self.text.trim_ascii_start(),
            ": ",
            what,
            " (error token is \"",
            token,
            "\")"
        ])
    }

    fn nested(&mut self, skips: bool, read: impl FnOnce(&mut Self) -> Flow<i64>) -> Flow<i64> {
        if self.depth >= limits::ARITHMETIC_DEPTH {
            return Err(self.error("expression recursion level exceeded"));
        }
        let was_skipping = self.skipping;
        (self.skipping, self.depth) = (was_skipping || skips, self.depth + 1);
        let value = limits::with_stack(|| read(self));
        (self.skipping, self.depth) = (was_skipping, self.depth - 1);
        value
    }

    /// Refuses a character after an operand that is no part of the language.
    fn check_operator(&mut self) -> Flow {
        match self.rest().first() {
            Some(&byte) if !continues_name(byte) && !b"():!~,".contains(&byte) => {
                Err(self.error("syntax error: invalid arithmetic operator"))
            }
            _ => Ok(()),
        }
    }

    fn sequence(&mut self) -> Flow<i64> {
        loop {
            let value = self.assignment()?;
            if !self.eat(b',') {
                return Ok(value);
            }
        }
    }

    fn assignment(&mut self) -> Flow<i64> {
        if let Some((reference, rest)) = Reference::split(self.rest())
            && let rest = rest.trim_ascii_start()
            && let Some((operator, length)) = assignment_operator(rest)
        {
            self.at = self.text.len() - rest.len() + length;
            let location = if operator.is_some() { self.locate(reference)? } else { None };
            let old = self.load(location.as_ref())?;
            let right = self.nested(false, Self::assignment)?;
            self.check_operator()?;
            let value = operator.map_or(Ok(right), |operator| self.apply(operator, old, right))?;
            let location = if operator.is_some() { location } else { self.locate(reference)? };
            return self.store(location.as_ref(), value);
        }
        let value = self.choice()?;
        match assignment_operator(self.rest()) {
            Some(_) => Err(self.error("attempted assignment to non-variable")),
            None => Ok(value),
        }
    }

    fn choice(&mut self) -> Flow<i64> {
        let condition = self.binary(1)?;
        if !self.eat(b'?') {
            return Ok(condition);
        }
        let first = self.nested(condition == 0, Self::sequence)?;
        if !self.eat(b':') {
            return Err(self.error("`:' expected for conditional expression"));
        }
        let second = self.nested(condition != 0, Self::choice)?;
        Ok(if condition != 0 { first } else { second })
    }

    fn binary(&mut self, lowest: u8) -> Flow<i64> {
        let mut left = self.unary()?;
        while let rest = self.rest()
            && let Some((operator, length, precedence)) = Binary::read(rest)
            && precedence >= lowest
            && assignment_operator(rest).is_none()
        {
            self.at += length;
            let skips =
                (operator == Binary::And && left == 0) || (operator == Binary::Or && left != 0);
            let tighter = precedence + u8::from(operator != Binary::Power);
            let right = self.nested(skips, |reader| reader.binary(tighter))?;
            left = self.apply(operator, left, right)?;
        }
        Ok(left)
    }

    fn apply(&mut self, operator: Binary, left: i64, right: i64) -> Flow<i64> {
        operator
            .apply(left, right)
            .or_else(|what| if self.skipping { Ok(0) } else { Err(self.error(what)) })
    }

    fn unary(&mut self) -> Flow<i64> {
        match self.rest() {
            [byte, ..] if starts_name(*byte) => self.variable(None),
            [b'0'..=b'9', ..] => self.number(),
            rest @ [_, _, after @ ..]
                if let Some(step) = step(rest)
                    && after.trim_ascii_start().first().is_some_and(|&byte| starts_name(byte)) =>
            {
                self.at += 2;
                self.variable(Some(step))
            }
            [sign @ (b'+' | b'-' | b'!' | b'~'), ..] => {
                self.at += 1;
                let value = self.nested(false, Self::unary)?;
                Ok(match sign {
                    b'+' => value,
                    b'-' => value.wrapping_neg(),
                    b'!' => (value == 0).into(),
                    _ => !value,
                })
            }
            [b'(', ..] => {
                self.at += 1;
                let value = self.nested(false, Self::sequence)?;
                if self.eat(b')') { Ok(value) } else { Err(self.error("missing `)'")) }
            }
            _ => Err(self.error("syntax error: operand expected")),
        }
    }

    /// A variable, with `++` or `--` before it or after it.
    fn variable(&mut self, before: Option<i64>) -> Flow<i64> {
        let (reference, rest) =
            Reference::split(self.rest()).ok_or_else(|| self.error("bad array subscript"))?;
        self.at = self.text.len() - rest.len();
        let location = self.locate(reference)?;
        let value = self.load(location.as_ref())?;
        if let Some(step) = before {
            return self.store(location.as_ref(), value.wrapping_add(step));
        }
        if let Some(step) = step(self.rest()) {
            self.at += 2;
            self.store(location.as_ref(), value.wrapping_add(step))?;
        }
        Ok(value)
    }

    fn locate(&mut self, reference: Reference<'a>) -> Flow<Option<Location<'a>>> {
        (!self.skipping).then(|| self.shell.locate_reference(reference)).transpose()
    }

    fn load(&mut self, location: Option<&Location>) -> Flow<i64> {
        let Some(location) = location else { return Ok(0) };
        match self.shell.load(location) {
            Some(text) if let Some(number) = plain_number(text) => Ok(number),
            Some(text) => {
                let text = text.to_vec();
                self.nested(false, |reader| evaluate(reader.shell, &text, reader.depth))
            }
            None if self.shell.has(Switch::NoUnset)
                && (location.key.is_none() || location.id.is_none()) =>
            {
                Err(self.shell.fatal(bytes![location.name, ": unbound variable"]))
            }
            None => {
                self.shell.check_key(location);
                Ok(0)
            }
        }
    }

    fn store(&mut self, location: Option<&Location>, value: i64) -> Flow<i64> {
        match location {
            Some(location) if location.key.as_ref().is_some_and(|key| key.is_bad()) => {
                self.shell.check_key(location)
            }
            Some(location) => self.shell.store(location, decimal(value), false)?,
            None => {}
        }
        Ok(value)
    }

    fn number(&mut self) -> Flow<i64> {
        let rest = self.rest();
        let length = rest
            .iter()
            .take_while(|&&byte| continues_name(byte) || matches!(byte, b'#' | b'@'))
            .count();
        self.at += length;
        plain_number(&rest[..length]).map_or_else(|| based_number(&rest[..length]), Ok).map_err(
            |what| {
                self.text = &self.text[..self.at];
                self.error(what)
            },
        )
    }
}

fn step(text: &[u8]) -> Option<i64> {
    match text {
        [b'+', b'+', ..] => Some(1),
        [b'-', b'-', ..] => Some(-1),
        _ => None,
    }
}

/// `0x1f`, `017` or `BASE#DIGITS`.
fn based_number(text: &[u8]) -> Result<i64, &'static str> {
    let (base, digits) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', digits @ ..] => (8, digits),
        _ if let Some(at) = memchr::memchr(b'#', text) => match plain_number(&text[..at]) {
            Some(2..=64) if at + 1 == text.len() => return Err("invalid integer constant"),
            Some(base @ 2..=64) => (base as u8, &text[at + 1..]),
            _ => return Err("invalid arithmetic base"),
        },
        _ => (10, text),
    };
    digits.iter().try_fold(0_i64, |value, &byte| {
        let digit = match byte {
            b'0'..=b'9' => byte - b'0',
            b'a'..=b'z' => byte - b'a' + 10,
            b'A'..=b'Z' => byte - b'A' + if base > 36 { 36 } else { 10 },
            b'@' => 62,
            b'_' => 63,
            _ => return Err("invalid number"),
        };
        if digit >= base {
            return Err("value too great for base");
        }
        Ok(value.wrapping_mul(base.into()).wrapping_add(digit.into()))
    })
}
