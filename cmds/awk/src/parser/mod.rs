//! Turns tokens into a syntax tree: rules, functions and statements.

mod expression;
mod print;

use agentbox_tool::effects::Effects;

use crate::ast::{Action, Builtin, Expr, Function, Program, Statement, Style};
use crate::lexer::Token;
use crate::source::{Mistake, Position};

/// The greatest height of the tree, which bounds the recursion of every later pass.
pub const MAX_DEPTH: usize = 10_000;

type Parsed<T> = Result<T, Mistake>;

/// What the statement being parsed is inside.
#[derive(Clone, Copy, Default)]
struct Context {
    /// `BEGIN` or one of its like.
    special_rule: Option<&'static str>,
    function: bool,
    can_break: bool,
    can_continue: bool,
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Position)>,
    next: usize,
    depth: usize,
    context: Context,
    /// In the list of a `print`, outside parentheses, `>` and `|` redirect.
    in_print: bool,
    effects: Effects,
}

/// The program, and what it can do when it runs.
pub fn parse(tokens: Vec<(Token<'_>, Position)>) -> Parsed<(Program<'_>, Effects)> {
    let mut parser = Parser {
        tokens,
        next: 0,
        depth: 0,
        context: Context::default(),
        in_print: false,
        effects: Effects::READS,
    };
    parser.release_redefined_builtins();
    let mut program = Program::default();
    loop {
        parser.skip_terminators();
        if *parser.peek() == Token::End {
            return Ok((program, parser.effects));
        }
        parser.item(&mut program)?;
    }
}

impl<'a> Parser<'a> {
    fn release_redefined_builtins(&mut self) {
        let redefined: Vec<_> = (self.tokens.windows(2))
            .filter_map(|pair| match (&pair[0].0, &pair[1].0) {
                (Token::Fixed("function"), Token::Builtin(builtin)) => Some(*builtin),
                _ => None,
            })
            .filter(|builtin| builtin.is_extension())
            .collect();
        for (token, _) in &mut self.tokens {
            if let Token::Builtin(builtin) = token
                && redefined.contains(builtin)
            {
                *token = Token::Callee(builtin.name());
            }
        }
    }

    /// Makes a built-in function's name a parameter's, up to the end of the function being read.
    fn release_for_function(&mut self, builtin: Builtin) {
        let mut open = 0;
        for (token, _) in &mut self.tokens[self.next..] {
            match token {
                Token::Fixed("{") => open += 1,
                Token::Fixed("}") if open <= 1 => return,
                Token::Fixed("}") => open -= 1,
                Token::Builtin(own) if *own == builtin => *token = Token::Name(builtin.name()),
                _ => {}
            }
        }
    }

    fn peek_at(&self, ahead: usize) -> &Token<'a> {
        self.tokens.get(self.next + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn peek(&self) -> &Token<'a> {
        self.peek_at(0)
    }

    /// The next token if it is a keyword or an operator, otherwise the empty string.
    fn fixed(&self) -> &'static str {
        if let Token::Fixed(text) = self.peek() { text } else { "" }
    }

    fn position(&self) -> Position {
        self.tokens[self.next.min(self.tokens.len() - 1)].1
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.fixed() == text;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Mistake {
        let message = match self.peek() {
            Token::End | Token::Fixed("\n") => "unexpected newline or end of string",
            Token::Fixed("@") if matches!(self.peek_at(1), Token::Name("load" | "namespace")) => {
                "@load and @namespace are not supported"
            }
            _ => "syntax error",
        };
        Mistake::new(self.position(), message)
    }

    fn skip_newlines(&mut self) {
        while self.eat("\n") {}
    }

    fn skip_terminators(&mut self) {
        while self.eat("\n") || self.eat(";") {}
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("program is nested more than {MAX_DEPTH} levels deep");
            return Err(Mistake::new(self.position(), message));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        self.descend()?;
        let parsed = parse(self);
        self.depth = depth;
        parsed
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let (Token::Name(name) | Token::Callee(name)) = *self.peek() else {
            return Err(self.unexpected());
        };
        self.next += 1;
        Ok(name)
    }

    fn item(&mut self, program: &mut Program<'a>) -> Parsed<()> {
        self.context = Context::default();
        let keyword = self.fixed();
        let section = match keyword {
            "BEGIN" => &mut program.begin,
            "BEGINFILE" => &mut program.begin_file,
            "ENDFILE" => &mut program.end_file,
            "END" => &mut program.end,
            "function" | "func" => {
                let function = self.function(&program.functions)?;
                program.functions.push(function);
                return Ok(());
            }
            _ => return self.rule().map(|rule| program.rules.push(rule)),
        };
        self.next += 1;
        if self.fixed() != "{" {
            let message = format!("{keyword} blocks must have an action part");
            return Err(Mistake::new(self.position(), message));
        }
        self.context.special_rule = Some(keyword);
        section.push(self.statement()?);
        Ok(())
    }

    fn function(&mut self, earlier: &[Function]) -> Parsed<Function<'a>> {
        self.next += 1;
        let at = self.position();
        let name = self.name()?;
        if earlier.iter().any(|function| function.name == name) {
            return Err(Mistake::new(at, format!("function name `{name}' previously defined")));
        }
        self.expect("(")?;
        let mut parameters = Vec::new();
        while !self.eat(")") {
            if !parameters.is_empty() {
                self.expect(",")?;
                self.skip_newlines();
            }
            let at = self.position();
            if let Token::Builtin(builtin) = *self.peek()
                && builtin.is_extension()
            {
                self.release_for_function(builtin);
            }
            let parameter = self.name()?;
            if parameter == name || parameters.contains(&parameter) {
                return Err(Mistake::new(
                    at,
                    format!("function `{name}': `{parameter}' is used twice"),
                ));
            }
            parameters.push(parameter);
        }
        self.skip_newlines();
        self.context.function = true;
        if self.fixed() != "{" {
            return Err(self.unexpected());
        }
        Ok(Function { name, parameters, body: self.statement()? })
    }

    fn rule(&mut self) -> Parsed<Statement<'a>> {
        if self.fixed() == "{" {
            return self.statement();
        }
        let at = self.position();
        let first = self.expression()?;
        let last = if self.eat(",") { Some(self.continued_expression()?) } else { None };
        let body = Box::new(match self.fixed() {
            "{" => self.statement()?,
            "\n" | ";" => Statement { at, action: Action::Print(Style::Plain, Vec::new(), None) },
            _ => return Err(self.unexpected()),
        });
        let action = match last {
            Some(last) => Action::Range(first, last, body),
            None => Action::If(first, body, None),
        };
        Ok(Statement { at, action })
    }

    /// Statements up to the end of a block or of a case.
    fn statements(&mut self) -> Parsed<Action<'a>> {
        let mut statements = Vec::new();
        loop {
            self.skip_terminators();
            if matches!(self.fixed(), "}" | "case" | "default") {
                return Ok(Action::Block(statements));
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Parsed<Statement<'a>> {
        self.skip_newlines();
        let at = self.position();
        let parse = match self.fixed() {
            "{" => Self::block,
            "if" => Self::conditional,
            "while" => Self::while_loop,
            "do" => Self::do_loop,
            "for" => Self::for_loop,
            "switch" => Self::switch,
            _ => Self::terminated,
        };
        Ok(Statement { at, action: self.nested(parse)? })
    }

    fn block(&mut self) -> Parsed<Action<'a>> {
        self.expect("{")?;
        let block = self.statements()?;
        self.expect("}").map(|()| block)
    }

    /// A keyword and the parenthesised expression after it.
    fn heading(&mut self, keyword: &str) -> Parsed<Expr<'a>> {
        self.expect(keyword)?;
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")").map(|()| condition)
    }

    fn conditional(&mut self) -> Parsed<Action<'a>> {
        let condition = self.heading("if")?;
        let then = Box::new(self.statement()?);
        self.skip_newlines();
        let otherwise = if self.eat("else") { Some(Box::new(self.statement()?)) } else { None };
        Ok(Action::If(condition, then, otherwise))
    }

    fn loop_body(&mut self) -> Parsed<Box<Statement<'a>>> {
        let outer = self.context;
        self.context = Context { can_break: true, can_continue: true, ..outer };
        let body = self.statement()?;
        self.context = outer;
        Ok(Box::new(body))
    }

    fn while_loop(&mut self) -> Parsed<Action<'a>> {
        let condition = Some(self.heading("while")?);
        Ok(Action::Loop { condition, step: None, body: self.loop_body()? })
    }

    fn do_loop(&mut self) -> Parsed<Action<'a>> {
        self.expect("do")?;
        let body = self.loop_body()?;
        self.skip_terminators();
        let condition = self.heading("while")?;
        self.eat(";");
        Ok(Action::Do(body, condition))
    }

    fn for_loop(&mut self) -> Parsed<Action<'a>> {
        self.expect("for")?;
        self.expect("(")?;
        let start = match self.clause(";")? {
            Some(Statement { action: Action::Evaluate(Expr::In(array, mut keys)), .. })
                if matches!(keys[..], [Expr::Variable(_)]) && self.eat(")") =>
            {
                let variable = keys.remove(0);
                return Ok(Action::ForIn { variable, array: *array, body: self.loop_body()? });
            }
            start => start,
        };
        let at = self.position();
        self.expect(";")?;
        self.skip_newlines();
        let condition = if self.fixed() == ";" { None } else { Some(self.expression()?) };
        self.expect(";")?;
        self.skip_newlines();
        let step = self.clause(")")?.map(Box::new);
        self.expect(")")?;
        let action = Action::Loop { condition, step, body: self.loop_body()? };
        Ok(Action::Block(start.into_iter().chain([Statement { at, action }]).collect()))
    }

    /// The first or last part of the heading of a `for`, which is empty if `end` comes next.
    fn clause(&mut self, end: &str) -> Parsed<Option<Statement<'a>>> {
        let at = self.position();
        if self.fixed() == end {
            Ok(None)
        } else {
            Ok(Some(Statement { at, action: self.simple()? }))
        }
    }

    fn switch(&mut self) -> Parsed<Action<'a>> {
        let subject = self.heading("switch")?;
        self.skip_newlines();
        self.expect("{")?;
        self.skip_newlines();
        let outer = self.context;
        self.context.can_break = true;
        let mut cases = Vec::new();
        while !self.eat("}") {
            let at = self.position();
            let label = if self.eat("case") {
                Some(self.unary()?)
            } else {
                self.expect("default").map(|()| None)?
            };
            self.expect(":")?;
            cases.push((label, Statement { at, action: self.statements()? }));
        }
        self.context = outer;
        Ok(Action::Switch(subject, cases))
    }

    fn at_terminator(&self) -> bool {
        matches!(self.fixed(), ";" | "\n" | "}")
    }

    /// A statement that a semicolon, a newline or a brace must follow.
    fn terminated(&mut self) -> Parsed<Action<'a>> {
        let keyword = self.fixed();
        let Context { special_rule, function, can_break, can_continue } = self.context;
        let misplaced = match (keyword, special_rule) {
            ("break", _) if !can_break => Some("outside a loop or switch".to_owned()),
            ("continue", _) if !can_continue => Some("outside a loop".to_owned()),
            ("return", _) if !function => Some("outside a function".to_owned()),
            ("nextfile", Some("BEGINFILE")) => None,
            ("next" | "nextfile", Some(rule)) => Some(format!("in a {rule} action")),
            _ => None,
        };
        if let Some(place) = misplaced {
            return Err(Mistake::new(
                self.position(),
                format!("`{keyword}' is not allowed {place}"),
            ));
        }
        let action = match keyword {
            ";" => Action::Block(Vec::new()),
            _ if self.eat("break") => Action::Break,
            _ if self.eat("continue") => Action::Continue,
            _ if self.eat("next") => Action::Next,
            _ if self.eat("nextfile") => Action::NextFile,
            _ if self.eat("exit") => Action::Exit(self.optional_expression()?),
            _ if self.eat("return") => Action::Return(self.optional_expression()?),
            _ => self.simple()?,
        };
        if !self.at_terminator() {
            return Err(self.unexpected());
        }
        self.eat(";");
        Ok(action)
    }

    fn optional_expression(&mut self) -> Parsed<Option<Expr<'a>>> {
        if self.at_terminator() { Ok(None) } else { self.expression().map(Some) }
    }

    fn simple(&mut self) -> Parsed<Action<'a>> {
        if self.eat("print") {
            self.print(Style::Plain)
        } else if self.eat("printf") {
            self.print(Style::Formatted)
        } else if self.eat("delete") {
            let at = self.position();
            match self.unary()? {
                Expr::Element(array, subscripts) => Ok(Action::Delete(*array, subscripts)),
                array @ Expr::Variable(_) => Ok(Action::Delete(array, Vec::new())),
                _ => Err(Mistake::new(at, "syntax error")),
            }
        } else {
            self.expression().map(Action::Evaluate)
        }
    }
}
