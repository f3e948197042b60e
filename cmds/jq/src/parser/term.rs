//! Terms: literals, calls and constructors, with the indexing that follows them.

use super::expression::Level;
use super::{Meaning, Parsed, Parser};
use crate::filter::Filter;
use crate::json;
use crate::value::Value;

const KEYWORDS: [&str; 12] = [
    "and", "as", "catch", "elif", "else", "end", "import", "include", "module", "or", "then",
    "__loc__",
];

impl Parser<'_> {
    pub(super) fn term(&mut self) -> Parsed {
        let mut term = self.primary()?;
        loop {
            let token = self.cursor.peek();
            let key = match token.as_bytes() {
                [b'?', ..] => {
                    self.cursor.eat_question_mark();
                    self.descend()?;
                    term = Filter::Try(Box::new(term), Box::new(Filter::Empty));
                    continue;
                }
                [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                    Some(Filter::constant(&self.cursor.take()[1..]))
                }
                [b'.'] => {
                    self.cursor.take();
                    if self.cursor.peek() == "[" { self.subscript()? } else { Some(self.string()?) }
                }
                [b'['] => self.subscript()?,
                _ => return Ok(term),
            };
            self.descend()?;
            let optional = self.cursor.eat_question_mark();
            term = match key {
                Some(key) => term.index(key, optional),
                None => term.pipe(Filter::Iterate { optional }),
            };
        }
    }

    /// The key in square brackets, or none for `[]`.
    fn subscript(&mut self) -> Parsed<Option<Filter>> {
        self.cursor.expect("[")?;
        if self.cursor.eat("]") {
            return Ok(None);
        }
        let start = if self.cursor.peek() == ":" { None } else { Some(self.pipe()?) };
        if !self.cursor.eat(":") {
            return self.cursor.expect("]").map(|()| start);
        }
        let end = if start.is_some() && self.cursor.eat("]") {
            None
        } else {
            Some(self.pipe_until("]")?)
        };
        let bound = |name: &str, bound: Option<Filter>| {
            (Filter::constant(name), bound.unwrap_or(Filter::Constant(Value::Null)))
        };
        Ok(Some(Filter::Object(vec![bound("start", start), bound("end", end)])))
    }

    fn primary(&mut self) -> Parsed {
        if let Some(number) = self.cursor.number() {
            return Ok(Filter::Constant(number));
        }
        let token = self.cursor.peek();
        match token.as_bytes() {
            [b'"' | b'@', ..] => return self.string(),
            [b'.'] if self.cursor.rest[1..].trim_start().starts_with(['"', '@']) => {
                return Ok(Filter::Identity);
            }
            [b'.', b'.'] | [b'.' | b'(' | b'[' | b'{' | b'$'] => {}
            [b'.', ..] => return Ok(Filter::Identity),
            _ if self.cursor.is_at_name() && !KEYWORDS.contains(&token) => {}
            _ => return Err(self.cursor.unexpected("")),
        }
        match self.cursor.take() {
            "." => Ok(Filter::Identity),
            ".." => self.call("recurse", Vec::new()),
            "(" => self.pipe_until(")"),
            "[" if self.cursor.eat("]") => Ok(Filter::constant(Vec::new())),
            "[" => Ok(Filter::Collect(Box::new(self.pipe_until("]")?))),
            "{" => self.object(),
            "$" => self.cursor.name().and_then(|name| self.variable(name)),
            "null" => Ok(Filter::Constant(Value::Null)),
            "true" | "false" => Ok(Filter::constant(token == "true")),
            "if" => self.conditional(),
            "reduce" | "foreach" => self.nested(|parser| parser.fold(token)),
            "break" => {
                self.cursor.expect("$")?;
                let name = self.cursor.name()?;
                let label = self.find(name, |meaning| matches!(meaning, Meaning::Label));
                let undefined = || self.cursor.mistake(&format!("$*label-{name} is not defined"));
                Ok(Filter::Break(label.ok_or_else(undefined)?.1))
            }
            name => {
                let mut arguments = Vec::new();
                if self.cursor.eat("(") {
                    while arguments.is_empty() || self.cursor.eat(";") {
                        arguments.push(self.pipe()?);
                    }
                    self.cursor.expect(")")?;
                }
                self.call(name, arguments)
            }
        }
    }

    /// A string, a format such as `@csv`, or a string after a format.
    pub(super) fn string(&mut self) -> Parsed {
        let format = self.cursor.rest.starts_with('@').then(|| &self.cursor.take()[1..]);
        let formatter = |parser: &mut Self| {
            parser.call("_format", vec![Filter::constant(format.unwrap_or("text"))])
        };
        if !self.cursor.rest.starts_with('"') {
            return if format.is_some() {
                formatter(self)
            } else {
                Err(self.cursor.unexpected(""))
            };
        }
        let mut parts = Vec::new();
        loop {
            // This passes the opening quote, or the parenthesis that ends an interpolation.
            let body = &self.cursor.rest[1..];
            let mut length = 0;
            let is_last = loop {
                length += match body.as_bytes().get(length..) {
                    Some([b'"', ..]) => break true,
                    Some([b'\\', b'(', ..]) => break false,
                    Some([b'\\', ..]) => 2,
                    Some([_, ..]) => 1,
                    _ => return Err(self.cursor.mistake("syntax error, unterminated string")),
                };
            };
            let text = json::unescape(&body.as_bytes()[..length])
                .map_err(|problem| self.cursor.mistake(problem))?;
            parts.push(Filter::Constant(Value::lossy(&text)));
            self.cursor.advance(length + if is_last { 2 } else { 3 });
            if is_last {
                return Ok(if parts.len() == 1 { parts.remove(0) } else { Filter::Text(parts) });
            }
            parts.push(self.pipe()?.pipe(formatter(self)?));
            if self.cursor.peek() != ")" {
                return Err(self.cursor.unexpected(", expecting ')'"));
            }
        }
    }

    /// A key that is not a variable.
    pub(super) fn key(&mut self) -> Parsed {
        let key = if self.cursor.eat("(") {
            self.pipe_until(")")?
        } else if self.cursor.is_at_name() {
            Filter::constant(self.cursor.take())
        } else {
            self.string()?
        };
        match key {
            Filter::Constant(key) if key.as_str().is_none() => {
                Err(self.cursor.mistake(&format!("Cannot use {} as object key", key.describe())))
            }
            key => Ok(key),
        }
    }

    fn object(&mut self) -> Parsed {
        let mut fields = Vec::new();
        while !self.cursor.eat("}") {
            fields.push(self.field()?);
            if !self.cursor.eat(",") {
                self.cursor.expect("}")?;
                break;
            }
        }
        Ok(Filter::Object(fields))
    }

    fn field(&mut self) -> Parsed<(Filter, Filter)> {
        let start = self.cursor.rest;
        let name = if self.cursor.eat("$") { Some(self.cursor.name()?) } else { None };
        let key = match name {
            Some(name) => self.variable(name)?,
            None => self.key()?,
        };
        match name {
            _ if self.cursor.eat(":") => Ok((key, self.field_value()?)),
            Some(name) => Ok((Filter::constant(name), key)),
            None if start.starts_with('(') => Err(self.cursor.unexpected(", expecting ':'")),
            None => {
                // `{key}` is `{key: .[key]}`, so the key is read a second time.
                self.cursor.rest = start;
                Ok((key, Filter::Identity.index(self.key()?, false)))
            }
        }
    }

    /// A pipe with no comma in it.
    fn field_value(&mut self) -> Parsed {
        let first = self.binary(Level::Alternative)?;
        Ok(if self.cursor.eat("|") { first.pipe(self.nested(Self::field_value)?) } else { first })
    }
}
