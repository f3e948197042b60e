//! The patterns after `as`.

use super::{Meaning, Parsed, Parser};
use crate::filter::{Binder, Filter, Pattern};

/// The name of a binding that no variable refers to.
const HIDDEN: &str = "";

impl Parser<'_> {
    /// The alternatives, and the variables that they bind, which are not yet in scope.
    pub(super) fn patterns(&mut self) -> Parsed<(Binder, Vec<String>)> {
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.cursor.eat("?//") {
            alternatives.push(self.nested(|parser| {
                let (outer, mut steps) = (parser.scope.len(), Vec::new());
                parser.pattern(&mut steps)?;
                Ok((steps, parser.scope.drain(outer..).map(|(name, _)| name).collect::<Vec<_>>()))
            })?);
        }
        let mut names: Vec<_> = alternatives.iter().flat_map(|(_, names)| names.clone()).collect();
        if names.len() == 1 {
            return Ok((Binder::Variable, names));
        }
        names.retain(|name| name != HIDDEN);
        let pattern = |(steps, own): (_, Vec<String>)| Pattern {
            steps,
            exports: names
                .iter()
                .map(|name| own.iter().rev().position(|own| own == name))
                .collect(),
        };
        Ok((Binder::Patterns(alternatives.into_iter().map(pattern).collect()), names))
    }

    /// Declares the binding that the last step makes, and adds the steps that take it apart.
    fn pattern(&mut self, steps: &mut Vec<Filter>) -> Parsed<()> {
        if self.cursor.eat("$") {
            return self.cursor.name().map(|name| self.declare(name, Meaning::Variable));
        }
        self.descend()?;
        self.declare(HIDDEN, Meaning::Variable);
        let (own, first) = (steps.len(), self.scope.len());
        let is_array = self.cursor.eat("[");
        if !is_array && !self.cursor.eat("{") {
            return Err(self.cursor.unexpected(", expecting '$' or '[' or '{'"));
        }
        for index in 0usize.. {
            let known = self.scope.len();
            let name =
                if !is_array && self.cursor.eat("$") { Some(self.cursor.name()?) } else { None };
            let key = match name {
                _ if is_array => Filter::constant(index),
                Some(name) => Filter::constant(name),
                None => self.key()?,
            };
            steps
                .push(Filter::Variable(steps.len() - own).pipe(Filter::Identity.index(key, false)));
            let has_pattern = match name {
                Some(name) => {
                    self.declare(name, Meaning::Variable);
                    let goes_on = self.cursor.eat(":");
                    steps.extend(goes_on.then_some(Filter::Variable(0)));
                    goes_on
                }
                None => is_array || self.cursor.expect(":").map(|()| true)?,
            };
            if has_pattern {
                crate::stack::guard(|| self.pattern(steps))?;
            }
            if !is_array {
                // Of two fields that bind one name, the first counts.
                let (earlier, later) = self.scope[first..].split_at_mut(known - first);
                later
                    .iter_mut()
                    .filter(|new| earlier.iter().any(|old| old.0 == new.0))
                    .for_each(|new| new.0.clear());
            }
            if !self.cursor.eat(",") {
                break;
            }
        }
        self.cursor.expect(if is_array { "]" } else { "}" })
    }
}
