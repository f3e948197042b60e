//! Parses the commands that hold other commands.

use super::parser::{Parsed, Parser};
use super::word::{Quoting, Stop};
use super::{AfterArm, Arm, Command, Iteration, Kind, List, Word};

impl Parser {
    /// The compound command that comes next, if one does, with its redirections.
    pub(super) fn compound(&mut self) -> Parsed<Option<Command>> {
        let opener = if self.skip_blanks() == Some(b'(') { b"(".into() } else { self.peek_word() };
        let read: fn(&mut Self) -> Parsed<Kind> = match &opener[..] {
            b"(" => Self::parenthesized,
            b"{" => |parser| Ok(Kind::Group(parser.body_until("}")?)),
            b"[[" => Self::double_brackets,
            b"if" => Self::branches,
            b"while" => |parser| parser.repetition(false),
            b"until" => |parser| parser.repetition(true),
            b"for" => Self::for_loop,
            b"select" => |parser| Ok(Kind::Select(parser.iteration()?)),
            b"case" => Self::case,
            _ => return Ok(None),
        };
        let mut line = self.line();
        for _ in opener {
            self.peek();
            self.at += 1;
        }
        let kind = self.nested(read)?;
        if matches!(kind, Kind::Subshell(_) | Kind::Arithmetic(_) | Kind::Condition(_)) {
            line = self.line();
        }
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Some(Command { kind, redirects, line }))
    }

    fn body_until(&mut self, closer: &str) -> Parsed<List> {
        let body = self.body()?;
        self.expect_word(closer)?;
        Ok(body)
    }

    fn parenthesized(&mut self) -> Parsed<Kind> {
        if let Some(expression) = self.double_parentheses()? {
            return Ok(Kind::Arithmetic(expression));
        }
        let body = self.body()?;
        self.expect(")")?;
        Ok(Kind::Subshell(body))
    }

    /// After a `(`: the expression of `((...))`, unless this is `((...) ...)`.
    pub(super) fn double_parentheses(&mut self) -> Parsed<Option<Word>> {
        if self.peek() != Some(b'(') {
            return Ok(None);
        }
        self.guess(|parser| {
            parser.eat("(");
            let expression = parser.word_until(Stop::Parenthesis, Quoting::Arithmetic)?;
            Ok(parser.eat("))").then_some(expression))
        })
    }

    fn branches(&mut self) -> Parsed<Kind> {
        let mut branches = vec![(self.body_until("then")?, self.body()?)];
        while self.eat_word("elif") {
            branches.push((self.body_until("then")?, self.body()?));
        }
        let otherwise = self.eat_word("else").then(|| self.body()).transpose()?;
        self.expect_word("fi")?;
        Ok(Kind::If { branches, otherwise })
    }

    fn repetition(&mut self, until: bool) -> Parsed<Kind> {
        Ok(Kind::While { until, condition: self.body_until("do")?, body: self.body_until("done")? })
    }

    fn for_loop(&mut self) -> Parsed<Kind> {
        self.skip_blanks();
        if !self.eat("((") {
            return Ok(Kind::For(self.iteration()?));
        }
        let mut clause = |closer| {
            self.take_while(|byte| byte.is_ascii_whitespace());
            let word = self.word_until(Stop::Clause, Quoting::Arithmetic)?;
            if self.eat(closer) {
                Ok(word)
            } else {
                Err(self.error("syntax error: arithmetic expression required"))
            }
        };
        let clauses = Box::new([clause(";")?, clause(";")?, clause("))")?]);
        Ok(Kind::Count { clauses, body: self.loop_body()? })
    }

    fn iteration(&mut self) -> Parsed<Iteration> {
        let name = self.required_word()?.raw;
        self.skip_newlines();
        let mut words = self.eat_word("in").then(Vec::new);
        while let Some(words) = &mut words
            && self.at_word()
        {
            words.push(self.word()?);
        }
        Ok(Iteration { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.skip_newlines();
        if self.eat_word("{") {
            return self.body_until("}");
        }
        self.expand_aliases();
        self.expect_word("do")?;
        self.body_until("done")
    }

    fn case(&mut self) -> Parsed<Kind> {
        let subject = self.required_word()?;
        self.skip_newlines();
        self.expect_word("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_newlines();
            if self.eat_word("esac") {
                return Ok(Kind::Case { subject, arms });
            }
            if self.peek().is_none() {
                return Err(self.unexpected());
            }
            self.eat("(");
            let mut patterns = vec![self.required_word()?];
            while self.skip_blanks() == Some(b'|') && self.eat("|") {
                patterns.push(self.required_word()?);
            }
            self.expect(")")?;
            let body = self.list()?;
            let endings = [
                (";;&", AfterArm::TestNext),
                (";;", AfterArm::Stop),
                (";&", AfterArm::FallThrough),
            ];
            let then = endings.into_iter().find(|(token, _)| self.eat(token)).map(|(_, then)| then);
            arms.push(Arm { patterns, body, then: then.unwrap_or(AfterArm::Stop) });
            if then.is_none() && self.peek_word() != b"esac" {
                return Err(self.unexpected());
            }
        }
    }
}
