//! `print` and `printf`, with their redirections.

use super::{Parsed, Parser};
use crate::ast::{Action, Expr, Redirect, Style};
use crate::lexer::Token;
use crate::source::Mistake;

/// The names that can be written to without changing a file.
const STREAMS: [&[u8]; 5] =
    [b"/dev/stdout", b"/dev/stderr", b"/dev/fd/1", b"/dev/fd/2", b"/dev/null"];

impl<'a> Parser<'a> {
    pub(super) fn print(&mut self, style: Style) -> Parsed<Action<'a>> {
        let ends_list = |token: &Token| {
            matches!(token, Token::Fixed(";" | "\n" | "}" | ")" | ">" | ">>" | "|" | "|&"))
        };
        self.in_print = true;
        let items = if ends_list(self.peek()) {
            Vec::new()
        } else if self.fixed() == "(" && ends_list(self.after_parentheses()) {
            self.enclosed_list("(", ")")?
        } else {
            self.list()?
        };
        if style == Style::Formatted && items.is_empty() {
            return Err(Mistake::new(self.position(), "printf: no arguments"));
        }
        let redirect = [
            (">", Redirect::Write),
            (">>", Redirect::Append),
            ("|", Redirect::ToCommand),
            ("|&", Redirect::Coprocess),
        ]
        .into_iter()
        .find(|(operator, _)| self.eat(operator));
        let target = match redirect {
            Some((_, redirect)) => Some((redirect, self.concatenation()?)),
            None => None,
        };
        self.effects = match &target {
            None => self.effects,
            Some((Redirect::ToCommand | Redirect::Coprocess, _)) => self.effects.spawns_if(true),
            Some((_, Expr::String(name))) if STREAMS.contains(&&name[..]) => self.effects,
            Some((how, _)) => self.effects.writes_if(true).destroys_if(*how == Redirect::Write),
        };
        self.in_print = false;
        Ok(Action::Print(style, items, target))
    }

    /// The token after the parenthesis that closes the next one.
    fn after_parentheses(&self) -> &Token<'a> {
        let mut open = 0;
        let close = self.tokens[self.next..].iter().position(|(token, _)| {
            open += i64::from(*token == Token::Fixed("(")) - i64::from(*token == Token::Fixed(")"));
            open == 0
        });
        close.map_or(&Token::End, |close| self.peek_at(close + 1))
    }
}
