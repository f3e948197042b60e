//! Expressions, by precedence climbing.

use super::{Parsed, Parser};
use crate::ast::{Arithmetic, Builtin, Comparison, Expr, Redirect};
use crate::lexer::Token;
use crate::source::Mistake;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Choice,
    Or,
    And,
    In,
    Match,
    Comparison,
    Pipe,
    Concat,
    Sum,
    Product,
    Unary,
}

fn arithmetic(operator: &str) -> Option<Arithmetic> {
    Some(match operator {
        "+" | "++" => Arithmetic::Add,
        "-" | "--" => Arithmetic::Subtract,
        "*" => Arithmetic::Multiply,
        "/" => Arithmetic::Divide,
        "%" => Arithmetic::Modulo,
        "^" | "**" => Arithmetic::Power,
        _ => return None,
    })
}

fn comparison(operator: &str) -> Option<Comparison> {
    Some(match operator {
        "<" => Comparison::Less,
        "<=" => Comparison::AtMost,
        "==" => Comparison::Equal,
        "!=" => Comparison::Unequal,
        ">=" => Comparison::AtLeast,
        ">" => Comparison::Greater,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Parsed<Expr<'a>> {
        self.binary(Level::Choice)
    }

    /// An expression that may start on a later line.
    pub(super) fn continued_expression(&mut self) -> Parsed<Expr<'a>> {
        self.skip_newlines();
        self.expression()
    }

    pub(super) fn concatenation(&mut self) -> Parsed<Expr<'a>> {
        self.binary(Level::Concat)
    }

    pub(super) fn list(&mut self) -> Parsed<Vec<Expr<'a>>> {
        let mut items = vec![self.expression()?];
        while self.eat(",") {
            items.push(self.continued_expression()?);
        }
        Ok(items)
    }

    pub(super) fn enclosed_list(&mut self, open: &str, close: &str) -> Parsed<Vec<Expr<'a>>> {
        self.expect(open)?;
        let in_print = std::mem::take(&mut self.in_print);
        let items = self.list()?;
        self.in_print = in_print;
        self.expect(close).map(|()| items)
    }

    /// The level of the operator that comes next.
    fn level(&self) -> Option<Level> {
        Some(match self.peek() {
            Token::End => return None,
            Token::Fixed(operator) => match *operator {
                ">" | "|" | "|&" if self.in_print => return None,
                "?" => Level::Choice,
                "||" => Level::Or,
                "&&" => Level::And,
                "in" => Level::In,
                "~" | "!~" => Level::Match,
                "<" | "<=" | "==" | "!=" | ">=" | ">" => Level::Comparison,
                "|" | "|&" => Level::Pipe,
                "$" | "(" | "!" | "@" | "++" | "--" => Level::Concat,
                "+" | "-" => Level::Sum,
                "*" | "/" | "%" => Level::Product,
                _ => return None,
            },
            _ => Level::Concat,
        })
    }

    fn binary(&mut self, loosest: Level) -> Parsed<Expr<'a>> {
        self.nested(|parser| {
            let mut left = parser.unary()?;
            while let Some(level) = parser.level().filter(|level| *level >= loosest) {
                left = if level == Level::Concat {
                    let mut parts = if let Expr::Concat(parts) = left { parts } else { vec![left] };
                    parts.push(parser.binary(Level::Sum)?);
                    Expr::Concat(parts)
                } else {
                    parser.descend()?;
                    parser.infix(level, Box::new(left))?
                };
            }
            Ok(left)
        })
    }

    fn operand(&mut self, loosest: Level) -> Parsed<Box<Expr<'a>>> {
        self.binary(loosest).map(Box::new)
    }

    fn infix(&mut self, level: Level, left: Box<Expr<'a>>) -> Parsed<Expr<'a>> {
        let operator = self.fixed();
        self.next += 1;
        if level <= Level::And {
            self.skip_newlines();
        }
        if let Some(operation) = arithmetic(operator) {
            let tighter = if level == Level::Sum { Level::Product } else { Level::Unary };
            let (at, right) = (self.position(), self.operand(tighter)?);
            if let (Arithmetic::Divide | Arithmetic::Modulo, Expr::Number(0.0)) =
                (operation, &*right)
            {
                return Err(Mistake::new(at, "division by zero attempted"));
            }
            return Ok(Expr::Arithmetic(operation, left, right));
        }
        if let Some(comparison) = comparison(operator) {
            let right = self.operand(Level::Pipe)?;
            if self.level() == Some(Level::Comparison) {
                return Err(self.unexpected());
            }
            return Ok(Expr::Compare(comparison, left, right));
        }
        Ok(match operator {
            "?" => {
                let then = self.operand(Level::Choice)?;
                self.expect(":")?;
                Expr::Choose(left, then, Box::new(self.continued_expression()?))
            }
            "||" => Expr::Or(left, self.operand(Level::And)?),
            "&&" => Expr::And(left, self.operand(Level::In)?),
            "in" => Expr::In(Box::new(self.variable()?), vec![*left]),
            "~" => Expr::Match(left, self.operand(Level::Comparison)?),
            "!~" => Expr::Not(Box::new(Expr::Match(left, self.operand(Level::Comparison)?))),
            _ => {
                self.expect("getline")?;
                let into = self.getline_target()?;
                self.effects = self.effects.spawns_if(true);
                let how = if operator == "|" { Redirect::FromCommand } else { Redirect::Coprocess };
                Expr::Getline { from: Some((how, left)), into }
            }
        })
    }

    /// Applies `!`, `-` or `+`, if one comes next, to what `operand` parses.
    fn signed(&mut self, operand: fn(&mut Self) -> Parsed<Expr<'a>>) -> Parsed<Option<Expr<'a>>> {
        let operator = self.fixed();
        if !(self.eat("!") || self.eat("-") || self.eat("+")) {
            return Ok(None);
        }
        let sign = if operator == "-" { -1.0 } else { 1.0 };
        Ok(Some(match self.nested(operand)? {
            operand if operator == "!" => Expr::Not(Box::new(operand)),
            Expr::Number(number) => Expr::Number(sign * number),
            operand => Expr::Arithmetic(
                Arithmetic::Multiply,
                Box::new(operand),
                Box::new(Expr::Number(sign)),
            ),
        }))
    }

    /// An operand of `*`. An assignment is parsed here, since it may end any expression.
    pub(super) fn unary(&mut self) -> Parsed<Expr<'a>> {
        if let Some(signed) = self.signed(Self::unary)? {
            return Ok(signed);
        }
        let is_grouped = self.fixed() == "(";
        let mut operand = self.primary()?;
        if operand.is_place() && !is_grouped {
            let operator = self.fixed();
            if self.eat("=") {
                return Ok(Expr::Assign(Box::new(operand), self.operand(Level::Choice)?));
            }
            if let Some(operation) = operator.strip_suffix('=').and_then(arithmetic) {
                self.next += 1;
                return Ok(Expr::Update(
                    operation,
                    Box::new(operand),
                    self.operand(Level::Choice)?,
                ));
            }
            if let ("++" | "--", Some(operation)) = (operator, arithmetic(operator)) {
                self.next += 1;
                operand = Expr::PostStep(operation, Box::new(operand));
            }
        }
        if self.eat("^") || self.eat("**") {
            let exponent = Box::new(self.nested(Self::unary)?);
            return Ok(Expr::Arithmetic(Arithmetic::Power, Box::new(operand), exponent));
        }
        Ok(operand)
    }

    fn field_number(&mut self) -> Parsed<Expr<'a>> {
        self.signed(Self::field_number)?.map_or_else(|| self.primary(), Ok)
    }

    /// A name and any subscripts.
    fn variable(&mut self) -> Parsed<Expr<'a>> {
        let at = self.position();
        let name = self.name()?;
        if matches!(name, "SYMTAB" | "FUNCTAB") {
            return Err(Mistake::new(at, format!("{name} is not supported")));
        }
        self.nested(|parser| {
            let mut place = Expr::Variable(name);
            while parser.fixed() == "[" {
                parser.descend()?;
                place = Expr::Element(Box::new(place), parser.enclosed_list("[", "]")?);
            }
            Ok(place)
        })
    }

    fn primary(&mut self) -> Parsed<Expr<'a>> {
        let at = self.position();
        let token = self.peek().clone();
        match token {
            Token::Name(_) => return self.variable(),
            Token::Fixed("(") => return self.group(),
            _ => self.next += 1,
        }
        Ok(match (token, self.peek()) {
            (Token::Number(number), _) => Expr::Number(number),
            (Token::String(text), _) => Expr::String(text),
            (Token::Regex(pattern), _) => Expr::Regex(pattern, at),
            (Token::Fixed("@"), &Token::Regex(pattern)) => {
                self.next += 1;
                Expr::TypedRegex(pattern, at)
            }
            (Token::Fixed("@"), &Token::Callee(name)) => {
                self.next += 1;
                // The name may be `system`.
                self.effects = self.effects.spawns_if(true);
                Expr::IndirectCall(
                    [Expr::Variable(name)].into_iter().chain(self.arguments()?).collect(),
                )
            }
            (Token::Callee(name), _) => Expr::Call(name, self.arguments()?),
            (Token::Builtin(builtin), _) => self.builtin(builtin)?,
            (Token::Fixed("$"), _) => Expr::Field(Box::new(self.nested(Self::field_number)?)),
            (Token::Fixed(operator @ ("++" | "--")), _) => {
                let place = self.nested(Self::primary)?;
                let operation = arithmetic(operator).filter(|_| place.is_place());
                let operation = operation.ok_or_else(|| Mistake::new(at, "syntax error"))?;
                Expr::Update(operation, Box::new(place), Box::new(Expr::Number(1.0)))
            }
            (Token::Fixed("getline"), _) => {
                let into = self.getline_target()?;
                let file = if self.eat("<") { Some(self.operand(Level::Sum)?) } else { None };
                Expr::Getline { from: file.map(|file| (Redirect::Read, file)), into }
            }
            _ => {
                self.next -= 1;
                return Err(self.unexpected());
            }
        })
    }

    fn group(&mut self) -> Parsed<Expr<'a>> {
        let mut items = self.enclosed_list("(", ")")?;
        if items.len() == 1 {
            return Ok(items.remove(0));
        }
        self.expect("in")?;
        Ok(Expr::In(Box::new(self.variable()?), items))
    }

    fn getline_target(&mut self) -> Parsed<Option<Box<Expr<'a>>>> {
        let is_place = matches!(self.peek(), Token::Name(_) | Token::Fixed("$"));
        is_place.then(|| self.primary().map(Box::new)).transpose()
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr<'a>>> {
        if self.fixed() == "(" && *self.peek_at(1) == Token::Fixed(")") {
            self.next += 2;
            return Ok(Vec::new());
        }
        self.enclosed_list("(", ")")
    }

    /// A call of a built-in function, with `$0` where it is the default for an argument.
    fn builtin(&mut self, builtin: Builtin) -> Parsed<Expr<'a>> {
        let at = self.position();
        self.effects = self.effects.spawns_if(builtin == Builtin::System);
        let is_bare = builtin == Builtin::Length && self.fixed() != "(";
        let mut arguments = if is_bare { Vec::new() } else { self.arguments()? };
        let (name, count) = (builtin.name(), arguments.len());
        if !builtin.arity().contains(&count) {
            let message = format!("{count} is invalid as number of arguments for {name}");
            return Err(Mistake::new(at, message));
        }
        match (builtin, &arguments[..]) {
            (Builtin::Length, [])
            | (Builtin::Sub | Builtin::Gsub, [_, _])
            | (Builtin::Gensub, [_, _, _]) => arguments.push(Expr::record()),
            (Builtin::Sub | Builtin::Gsub, [_, _, target])
                if !target.is_place() && !matches!(target, Expr::String(_)) =>
            {
                let message = format!("{name} third parameter is not a changeable object");
                return Err(Mistake::new(at, message));
            }
            _ => {}
        }
        Ok(Expr::Builtin(builtin, arguments))
    }
}
