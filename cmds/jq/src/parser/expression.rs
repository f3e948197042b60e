//! Operators, and the forms that begin with a keyword.

use super::{Meaning, Parsed, Parser};
use crate::filter::{Filter, Fold};
use crate::value::arithmetic::Operator;
use crate::value::number;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Pipe,
    Comma,
    Alternative,
    Assignment,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Term,
}

fn level(token: &str) -> Option<Level> {
    Some(match token {
        "|" => Level::Pipe,
        "," => Level::Comma,
        "//" => Level::Alternative,
        "=" | "|=" | "+=" | "-=" | "*=" | "/=" | "%=" | "//=" => Level::Assignment,
        "or" => Level::Or,
        "and" => Level::And,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => Level::Comparison,
        "+" | "-" => Level::Sum,
        "*" | "/" | "%" => Level::Product,
        _ => return None,
    })
}

/// The operation of a binary operator, or of the assignment made from it.
fn operator(token: &str) -> Option<Operator> {
    Some(match token {
        "+" | "+=" => Operator::Add,
        "-" | "-=" => Operator::Subtract,
        "*" | "*=" => Operator::Multiply,
        "/" | "/=" => Operator::Divide,
        "%" | "%=" => Operator::Modulo,
        "//=" => Operator::OrElse,
        "==" => Operator::Equal,
        "!=" => Operator::Unequal,
        "<" => Operator::Less,
        "<=" => Operator::AtMost,
        ">" => Operator::Greater,
        ">=" => Operator::AtLeast,
        _ => return None,
    })
}

fn combine(token: &str, level: Level, left: Filter, right: Filter) -> Filter {
    let truth = |filter: Filter| filter.choose(Filter::constant(true), Filter::constant(false));
    match (level, operator(token), left) {
        (Level::Pipe, _, left) => left.pipe(right),
        (Level::Comma, _, Filter::Comma(mut parts)) => {
            parts.push(right);
            Filter::Comma(parts)
        }
        (Level::Comma, _, left) => Filter::Comma(vec![left, right]),
        (Level::Or, _, left) => left.choose(Filter::constant(true), truth(right)),
        (Level::And, _, left) => left.choose(truth(right), Filter::constant(false)),
        (_, _, left) if token == "|=" => Filter::Update(Box::new(left), Box::new(right)),
        (Level::Assignment, operator, left) => {
            Filter::Assign(operator, Box::new(left), Box::new(right))
        }
        (_, Some(operator), left) => Filter::Binary(operator, Box::new(left), Box::new(right)),
        (_, None, left) => Filter::Alternative(Box::new(left), Box::new(right)),
    }
}

impl Parser<'_> {
    pub(super) fn pipe(&mut self) -> Parsed {
        self.binary(Level::Pipe)
    }

    pub(super) fn pipe_until(&mut self, end: &str) -> Parsed {
        let filter = self.pipe()?;
        self.cursor.expect(end).map(|()| filter)
    }

    pub(super) fn binary(&mut self, loosest: Level) -> Parsed {
        self.nested(|parser| {
            let mut left = parser.operand()?;
            while let Some(own) = level(parser.cursor.peek()).filter(|own| *own >= loosest) {
                let token = parser.cursor.take();
                let right = parser.binary(match own {
                    Level::Pipe => Level::Pipe,
                    Level::Comma | Level::Alternative => Level::Alternative,
                    Level::Assignment => Level::Or,
                    Level::Or => Level::And,
                    Level::And => Level::Comparison,
                    Level::Comparison => Level::Sum,
                    Level::Sum => Level::Product,
                    Level::Product | Level::Term => Level::Term,
                })?;
                if matches!(own, Level::Assignment | Level::Comparison)
                    && level(parser.cursor.peek()) == Some(own)
                {
                    return Err(parser.cursor.unexpected(""));
                }
                if own != Level::Comma {
                    parser.descend()?;
                }
                left = combine(token, own, left, right);
            }
            Ok(left)
        })
    }

    /// A term, or a form that reaches as far to the right as it can.
    fn operand(&mut self) -> Parsed {
        if self.cursor.peek() == "def" {
            while self.cursor.eat("def") {
                self.definition()?;
            }
            return if self.cursor.is_at_end() { Ok(Filter::Identity) } else { self.pipe() };
        }
        if self.cursor.eat("label") {
            self.cursor.expect("$")?;
            let name = self.cursor.name()?;
            self.declare(name, Meaning::Label);
            self.cursor.expect("|")?;
            return Ok(Filter::Label(Box::new(self.pipe()?)));
        }
        if self.cursor.eat("-") {
            return match self.binary(Level::Product)? {
                Filter::Constant(value) if let Some(negated) = number::negate(&value) => {
                    Ok(Filter::Constant(negated))
                }
                operand => Ok(operand.pipe(self.call("_negate", Vec::new())?)),
            };
        }
        if self.cursor.eat("try") {
            let body = self.binary(Level::Term)?;
            let handler =
                if self.cursor.eat("catch") { self.binary(Level::Term)? } else { Filter::Empty };
            return Ok(Filter::Try(Box::new(body), Box::new(handler)));
        }
        let term = self.term()?;
        if !self.cursor.eat("as") {
            return Ok(term);
        }
        let (binder, names) = self.patterns()?;
        self.cursor.expect("|")?;
        names.iter().for_each(|name| self.declare(name, Meaning::Variable));
        Ok(Filter::Bind(Box::new(term), binder, Box::new(self.pipe()?)))
    }

    /// What follows `if` or `elif`.
    pub(super) fn conditional(&mut self) -> Parsed {
        let (condition, then) = (self.pipe_until("then")?, self.pipe()?);
        let otherwise = if self.cursor.eat("elif") {
            self.nested(Self::conditional)?
        } else if self.cursor.eat("else") {
            self.pipe_until("end")?
        } else {
            self.cursor.expect("end").map(|()| Filter::Identity)?
        };
        Ok(condition.choose(then, otherwise))
    }

    /// What follows `keyword`, which is `reduce` or `foreach`.
    pub(super) fn fold(&mut self, keyword: &str) -> Parsed {
        let source = self.term()?;
        self.cursor.expect("as")?;
        let (binder, names) = self.patterns()?;
        self.cursor.expect("(")?;
        let initial = self.pipe_until(";")?;
        names.iter().for_each(|name| self.declare(name, Meaning::Variable));
        let update = self.pipe()?;
        let extract = match keyword {
            "reduce" => None,
            _ => Some(if self.cursor.eat(";") { self.pipe()? } else { Filter::Identity }),
        };
        self.cursor.expect(")")?;
        Ok(Filter::Fold(Box::new(Fold { source, binder, initial, update, extract })))
    }
}
