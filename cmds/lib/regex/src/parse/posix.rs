//! Basic and extended expressions, and their awk and Emacs relatives.

use super::{Facts, PatternCursor, Unit, anchors, bracket, check_nesting};
use crate::class::{Class, Named};
use crate::tree::{Edge, Look, Node, UNBOUNDED, Words};
use crate::{Dialect, Error, RegexOptions, Syntax};

/// `RE_DUP_MAX`.
const MOST_REPEATS: u32 = 32767;

/// How a syntax spells its operators.
struct OperatorSpelling {
    open: &'static str,
    close: &'static str,
    or: &'static str,
    plus: &'static str,
    optional: &'static str,
    interval: Option<(&'static str, &'static str)>,
}

const BASIC: OperatorSpelling = OperatorSpelling {
    open: r"\(",
    close: r"\)",
    or: r"\|",
    plus: r"\+",
    optional: r"\?",
    interval: Some((r"\{", r"\}")),
};
const EMACS: OperatorSpelling =
    OperatorSpelling { plus: "+", optional: "?", interval: None, ..BASIC };
const EXTENDED: OperatorSpelling =
    OperatorSpelling { open: "(", close: ")", or: "|", interval: Some(("{", "}")), ..EMACS };

struct PosixParser<'a> {
    cursor: PatternCursor<'a>,
    options: RegexOptions,
    spelling: &'static OperatorSpelling,
    facts: &'a mut Facts,
    /// How many groups earlier patterns have.
    base: usize,
    /// The groups that a back-reference may name here, one bit each.
    closed: u16,
    depth: usize,
}

pub fn parse(pattern: &[u8], options: RegexOptions, facts: &mut Facts) -> Result<Node, Error> {
    let spelling = match options.syntax {
        Syntax::Basic => &BASIC,
        Syntax::Emacs => &EMACS,
        _ => &EXTENDED,
    };
    let cursor = PatternCursor { rest: pattern, utf8: options.utf8 };
    let base = facts.groups;
    PosixParser { cursor, options, spelling, facts, base, closed: 0, depth: 0 }.alternatives()
}

fn misplaced() -> Error {
    Error::new("Invalid preceding regular expression")
}

impl PosixParser<'_> {
    fn is_extended(&self) -> bool {
        matches!(self.options.syntax, Syntax::Extended | Syntax::Awk)
    }

    fn is_egrep(&self) -> bool {
        self.options.syntax == Syntax::Extended && self.options.dialect == Dialect::Grep
    }

    fn is_strict(&self) -> bool {
        matches!(self.options.syntax, Syntax::Basic | Syntax::Extended)
            && self.options.dialect != Dialect::Grep
    }

    fn sees_interval(&self) -> bool {
        self.spelling.interval.is_some_and(|(open, _)| self.cursor.sees(open))
    }

    fn ends_branch(&self) -> bool {
        self.cursor.rest.is_empty()
            || self.cursor.sees(self.spelling.or)
            || (self.depth > 0 && self.cursor.sees(self.spelling.close))
    }

    fn alternatives(&mut self) -> Result<Node, Error> {
        let before = self.closed;
        let mut branches = vec![self.branch()?];
        while self.cursor.eat(self.spelling.or) {
            let earlier = std::mem::replace(&mut self.closed, before);
            branches.push(self.branch()?);
            self.closed |= earlier;
        }
        Ok(Node::alternate(branches))
    }

    fn branch(&mut self) -> Result<Node, Error> {
        let mut nodes = Vec::new();
        let mut has_text = false;
        while !self.ends_branch() {
            let atom = self.atom(nodes.is_empty())?;
            has_text |= !matches!(atom, Node::Look(_)) && atom != Node::EMPTY;
            let repeats = !matches!(atom, Node::Look(_))
                || self.is_egrep()
                || (has_text && self.options.dialect == Dialect::Grep);
            nodes.push(if repeats { self.repetitions(atom, has_text)? } else { atom });
        }
        Ok(Node::concat(nodes))
    }

    fn repetitions(&mut self, mut node: Node, mut has_text: bool) -> Result<Node, Error> {
        while let operator = self.cursor.rest
            && let Some((min, max)) = self.repetition()?
        {
            if !has_text {
                let shown = if operator[0] == b'{' { b"{...}" } else { &operator[..1] };
                let shown = String::from_utf8_lossy(shown);
                self.facts.warnings.push(format!("{shown} at start of expression"));
                has_text = operator[0] == b'{';
            }
            node = node.repeat(min, max, true);
            check_nesting(node.height() / 3)?;
            if self.is_strict()
                && !self.is_extended()
                && (self.cursor.sees("*") || self.sees_interval())
            {
                return Err(misplaced());
            }
        }
        Ok(node)
    }

    fn repetition(&mut self) -> Result<Option<(u32, u32)>, Error> {
        Ok(if self.cursor.eat("*") {
            Some((0, UNBOUNDED))
        } else if self.cursor.eat(self.spelling.plus) {
            Some((1, UNBOUNDED))
        } else if self.cursor.eat(self.spelling.optional) {
            Some((0, 1))
        } else {
            self.interval()?
        })
    }

    fn interval(&mut self) -> Result<Option<(u32, u32)>, Error> {
        let mut cursor = self.cursor;
        let Some((_, close)) = self.spelling.interval.filter(|(open, _)| cursor.eat(open)) else {
            return Ok(None);
        };
        let invalid = || Error::new(r"Invalid content of \{\}");
        let min = cursor.number(10, usize::MAX);
        let max =
            if cursor.eat(",") { cursor.number(10, usize::MAX).or(Some(UNBOUNDED)) } else { min };
        if !cursor.eat(close) {
            if self.is_extended() && !self.is_strict() {
                return Ok(None);
            }
            let is_closed = cursor.until(close.as_bytes()).is_some();
            return Err(if is_closed { invalid() } else { Error::new(r"Unmatched \{") });
        }
        let min = min.unwrap_or(0);
        let max = max.filter(|&max| min <= max).ok_or_else(invalid)?;
        if min > MOST_REPEATS || (max > MOST_REPEATS && max != UNBOUNDED) {
            return Err(Error::too_big());
        }
        self.cursor = cursor;
        Ok(Some((min, max)))
    }

    /// What an operator with nothing to repeat stands for, unless that is itself.
    fn stray_operator(&mut self) -> Result<Option<Node>, Error> {
        let is_sign = self.is_extended() && matches!(self.cursor.rest, [b'*' | b'+' | b'?', ..]);
        if self.is_strict() && (is_sign || self.sees_interval()) {
            return Err(misplaced());
        }
        if self.is_egrep() {
            let before = self.cursor;
            let found = self.repetition();
            self.cursor = before;
            return Ok(found.ok().flatten().map(|_| Node::EMPTY));
        }
        Ok(None)
    }

    fn atom(&mut self, is_first: bool) -> Result<Node, Error> {
        if let Some(node) = self.stray_operator()? {
            return Ok(node);
        }
        if self.cursor.eat(self.spelling.open) {
            return self.group();
        }
        let options = self.options;
        if self.cursor.sees(self.spelling.close)
            && (!self.is_extended() || options.dialect == Dialect::Sed)
        {
            return Err(Error::new(r"Unmatched ) or \)"));
        }
        Ok(match self.cursor.unit() {
            Some(Unit::Char('.')) => Node::class(Class::except(
                if options.multi_line { b"\n" } else { b"" },
                options.utf8,
            )),
            Some(Unit::Char('[')) => Node::class(bracket::parse(&mut self.cursor, options)?),
            Some(Unit::Char('^')) if is_first || self.is_extended() => {
                Node::Look(anchors(options).0)
            }
            Some(Unit::Char('$')) if self.ends_branch() || self.is_extended() => {
                Node::Look(anchors(options).1)
            }
            Some(Unit::Char('\\')) => self.escape()?,
            unit => unit.map_or(Node::EMPTY, |unit| unit.node(options.ignore_case)),
        })
    }

    fn group(&mut self) -> Result<Node, Error> {
        self.depth += 1;
        check_nesting(self.depth)?;
        self.facts.groups += 1;
        let index = self.facts.groups;
        let inner = self.alternatives()?;
        if !self.cursor.eat(self.spelling.close) {
            return Err(Error::new(r"Unmatched ( or \("));
        }
        self.depth -= 1;
        self.closed |= 1 << (index - self.base).min(10);
        Ok(Node::Group(index, Box::new(inner)))
    }

    fn escape(&mut self) -> Result<Node, Error> {
        let RegexOptions { utf8, ignore_case: fold, syntax, .. } = self.options;
        let word = |edge| Node::Look(Look::Word { edge, words: Words::of(self.options) });
        let unit = self.cursor.unit().ok_or_else(|| Error::new("Trailing backslash"))?;
        Ok(match unit {
            Unit::Char(digit @ '1'..='9') if syntax != Syntax::Awk => {
                let number = digit as usize - '0' as usize;
                if self.closed & 1 << number == 0 {
                    return Err(Error::new("Invalid back reference"));
                }
                Node::Backref { group: self.base + number, fold }
            }
            Unit::Char(letter @ ('w' | 'W' | 's' | 'S')) => {
                let named = if matches!(letter, 'w' | 'W') { Named::Word } else { Named::Space };
                let mut class = Class::default();
                class.add_named(named, utf8);
                Node::class(if letter.is_uppercase() { class.negate(utf8) } else { class })
            }
            Unit::Char('y') if syntax == Syntax::Awk => word(Edge::Either),
            Unit::Char('b') => word(Edge::Either),
            Unit::Char('B') => word(Edge::Neither),
            Unit::Char('<') => word(Edge::Start),
            Unit::Char('>') => word(Edge::End),
            Unit::Char('`') => Node::Look(Look::Start),
            Unit::Char('\'') => Node::Look(Look::End),
            unit => unit.node(fold),
        })
    }
}
