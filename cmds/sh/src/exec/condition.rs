//! Evaluates `[[ ... ]]`.

use agentbox_regex::glob::{self, Pattern};
use agentbox_regex::{Captures, Regex, RegexOptions, Syntax};

use crate::builtins::compare_texts;
use crate::expand::Purpose;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status};
use crate::syntax::{Condition, Word};
use crate::text::{Bytes, Encoding};
use crate::vars::Value;

/// The status of a test whose regular expression is malformed.
const BAD_REGEX: Status = 2;

fn shown(text: &[u8]) -> &[u8] {
    if text.is_empty() { b"''" } else { text }
}

impl Shell {
    pub(super) fn run_condition(&mut self, condition: &Condition) -> Flow<Status> {
        self.test_condition(condition, "")
    }

    /// `negation` is what a trace shows before the test.
    fn test_condition(&mut self, condition: &Condition, negation: &str) -> Flow<Status> {
        match condition {
            Condition::Any(terms) | Condition::All(terms) => {
                let mut status = 0;
                for term in terms {
                    status = self.run_condition(term)?;
                    if (status == 0) == matches!(condition, Condition::Any(_)) {
                        break;
                    }
                }
                Ok(status)
            }
            Condition::Not(inner) => Ok((self.test_condition(inner, "! ")? == 0).into()),
            Condition::Group(inner) => self.run_condition(inner),
            Condition::Unary(letter, operand) => {
                // The subscript is expanded when it is looked up, so what it expands to now is quoted.
                let purpose = if *letter == b'v' { Purpose::Arithmetic } else { Purpose::Text };
                let operand = self.expand_for(purpose, &operand.parts)?;
                self.trace(|_| {
                    bytes!["[[ ", negation, [b'-', *letter, b' '], shown(&operand), " ]]"]
                })?;
                Ok((!self.test_unary(*letter, &operand)?).into())
            }
            Condition::Binary(test) => self.test_binary(&test.0, &test.1, &test.2, negation),
        }
    }

    fn test_binary(
        &mut self,
        left: &Word,
        operator: &[u8],
        right: &Word,
        negation: &str,
    ) -> Flow<Status> {
        let comparison = agentbox_common::condition::of_integers(operator);
        let purposes = match operator {
            b"=" | b"==" | b"!=" => (Purpose::Text, Purpose::Pattern),
            b"=~" => (Purpose::Text, Purpose::Regex),
            _ if comparison.is_some() => (Purpose::Arithmetic, Purpose::Arithmetic),
            _ => (Purpose::Text, Purpose::Text),
        };
        let left = self.expand_for(purposes.0, &left.parts)?;
        let right = self.expand_for(purposes.1, &right.parts)?;
        self.trace(|_| {
            bytes!["[[ ", negation, shown(&left), " ", operator, " ", shown(&right), " ]]"]
        })?;
        let holds = match (purposes.1, comparison) {
            (Purpose::Regex, _) => return Ok(self.test_regex(&left, right)),
            (Purpose::Pattern, _) => {
                let options = glob::GlobOptions {
                    extended: true,
                    ..self.glob_options(self.has(Switch::NoCaseMatch))
                };
                Pattern::new(&right, options).matches(&left) != (operator == b"!=")
            }
            (_, Some(holds)) => match self.evaluate_for("[[", &left)? {
                Some(left) => {
                    self.evaluate_for("[[", &right)?.is_some_and(|right| holds(left.cmp(&right)))
                }
                None => false,
            },
            _ => compare_texts(&left, operator, &right),
        };
        Ok((!holds).into())
    }

    fn test_regex(&mut self, text: &[u8], pattern: Bytes) -> Status {
        const MOST_REMEMBERED: usize = 64;
        let options = RegexOptions::new(Syntax::Extended)
            .ignore_case(self.has(Switch::NoCaseMatch))
            .utf8(self.vars.encoding() == Encoding::Utf8);
        let (known, key) = (&mut self.regexes, (pattern, options));
        if !known.contains_key(&key) {
            let Ok(regex) = Regex::new(&key.0, options) else { return BAD_REGEX };
            if known.len() == MOST_REMEMBERED {
                known.clear();
            }
            known.insert(key.clone(), regex);
        }
        let (regex, mut captures) = (&known[&key], Captures::default());
        let count = match regex.captures_at(text, 0, &mut captures) {
            Ok(true) => regex.group_count() + 1,
            Ok(false) => 0,
            Err(error) => {
                self.warn(format!("[[: {error}"));
                return BAD_REGEX;
            }
        };
        let groups = (0..count).map(|group| text[captures.get(group).unwrap_or_default()].to_vec());
        let id = self.vars.declare(b"BASH_REMATCH", 0);
        self.vars[id].set(Value::list(groups));
        (count == 0).into()
    }
}
