//! The structure of Perl-compatible expressions: branches, groups and repetitions.

use super::{Facts, PatternCursor, Unit, check_nesting};
use crate::class::Class;
use crate::tree::{Look, Node, UNBOUNDED};
use crate::{Error, RegexOptions};

const MOST_REPEATS: u32 = 65535;
/// A condition is compiled twice, so those inside one another must stay few.
const MOST_CONDITION_HEIGHT: usize = 32;

/// Whether each branch of a group counts its own groups from the same number, as in `(?|`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Numbering {
    Running,
    Shared,
}

/// What `(?imsxU)` sets.
#[derive(Clone, Copy, Default)]
pub struct PerlFlags {
    pub fold: bool,
    multi_line: bool,
    dot_all: bool,
    spaced: bool,
    lazy: bool,
}

pub struct PerlParser<'a> {
    pub cursor: PatternCursor<'a>,
    pub options: RegexOptions,
    pub flags: PerlFlags,
    pub facts: &'a mut Facts,
    /// How many groups earlier patterns have.
    pub base: usize,
    pub highest_reference: usize,
    /// The names that a first reading found, so that one can be used before its group.
    pub later_names: Option<Vec<(String, usize)>>,
    /// Whether this is a first reading, and has met such a use.
    pub needs_later_names: bool,
    /// Whether the cursor is between `\Q` and `\E`.
    quoting: bool,
    depth: usize,
}

pub fn parse(pattern: &[u8], options: RegexOptions, facts: &mut Facts) -> Result<Node, Error> {
    read(pattern, options, facts, None)
}

fn read(
    pattern: &[u8],
    options: RegexOptions,
    facts: &mut Facts,
    later_names: Option<Vec<(String, usize)>>,
) -> Result<Node, Error> {
    let earlier_names = facts.names.len();
    let mut parser = PerlParser {
        cursor: PatternCursor { rest: pattern, utf8: options.utf8 },
        options,
        flags: PerlFlags {
            fold: options.ignore_case,
            multi_line: options.multi_line,
            ..PerlFlags::default()
        },
        base: facts.groups,
        facts,
        highest_reference: 0,
        later_names,
        needs_later_names: false,
        quoting: false,
        depth: 0,
    };
    if parser.cursor.eat("(*UCP)") {
        parser.options.syntax = crate::Syntax::PerlUnicode;
    }
    let node = Node::alternate(parser.branches(Numbering::Running)?);
    if !parser.cursor.rest.is_empty() {
        return Err(Error::new("unmatched closing parenthesis"));
    }
    if parser.needs_later_names {
        parser.facts.groups = parser.base;
        let names = facts.names.split_off(earlier_names);
        return read(pattern, options, facts, Some(names));
    }
    if parser.highest_reference > parser.facts.groups {
        return Err(no_such_group());
    }
    Ok(node)
}

pub fn no_such_group() -> Error {
    Error::new("reference to non-existent subpattern")
}

pub fn unsupported(what: &str) -> Error {
    Error::new(format!("{what} is not supported in a Perl-style pattern"))
}

impl PerlParser<'_> {
    fn branches(&mut self, numbering: Numbering) -> Result<Vec<Node>, Error> {
        let before = self.facts.groups;
        let mut branches = vec![self.branch()?];
        while self.cursor.eat("|") {
            let highest = self.facts.groups;
            if numbering == Numbering::Shared {
                self.facts.groups = before;
            }
            branches.push(self.branch()?);
            self.facts.groups = self.facts.groups.max(highest);
        }
        Ok(branches)
    }

    fn branch(&mut self) -> Result<Node, Error> {
        let mut nodes = Vec::new();
        loop {
            self.skip_padding();
            let atom = if self.quoting {
                self.cursor.unit().map(|unit| unit.node(self.flags.fold))
            } else {
                self.atom()?
            };
            let Some(atom) = atom else { return Ok(Node::concat(nodes)) };
            self.skip_padding();
            nodes.push(if self.quoting { atom } else { self.repeated(atom)? });
        }
    }

    /// Passes over what matches nothing: comments, `\Q`, `\E`, and space under `(?x)`.
    fn skip_padding(&mut self) {
        loop {
            let spaced = self.flags.spaced;
            if self.cursor.eat(r"\E") {
                self.quoting = false;
            } else if self.quoting {
                return;
            } else if self.cursor.eat(r"\Q") {
                self.quoting = true;
            } else if spaced && self.cursor.rest.first().is_some_and(u8::is_ascii_whitespace) {
                self.cursor.unit();
            } else if spaced && self.cursor.eat("#") {
                if self.cursor.until(b"\n").is_none() {
                    self.cursor.rest = &[];
                }
            } else if !self.cursor.sees("(?#") || self.cursor.until(b")").is_none() {
                return;
            }
        }
    }

    fn repeated(&mut self, node: Node) -> Result<Node, Error> {
        let Some((min, max)) = self.counts()? else { return Ok(node) };
        if matches!(node, Node::Look(_)) {
            return Err(nothing_to_repeat());
        }
        Ok(if self.cursor.eat("+") {
            Node::Atomic(Box::new(node.repeat(min, max, true)))
        } else {
            node.repeat(min, max, self.cursor.eat("?") == self.flags.lazy)
        })
    }

    fn counts(&mut self) -> Result<Option<(u32, u32)>, Error> {
        let mut cursor = self.cursor;
        let (min, max) = match cursor.unit() {
            Some(Unit::Char('*')) => (0, UNBOUNDED),
            Some(Unit::Char('+')) => (1, UNBOUNDED),
            Some(Unit::Char('?')) => (0, 1),
            Some(Unit::Char('{')) => {
                let Some(min) = cursor.number(10, usize::MAX) else { return Ok(None) };
                let max = if cursor.eat(",") { cursor.number(10, usize::MAX) } else { Some(min) };
                if !cursor.eat("}") {
                    return Ok(None);
                }
                if min.max(max.unwrap_or(0)) > MOST_REPEATS {
                    return Err(Error::new("number too big in {} quantifier"));
                }
                (min, max.unwrap_or(UNBOUNDED))
            }
            _ => return Ok(None),
        };
        if min > max {
            return Err(Error::new("numbers out of order in {} quantifier"));
        }
        self.cursor = cursor;
        Ok(Some((min, max)))
    }

    fn atom(&mut self) -> Result<Option<Node>, Error> {
        if self.counts()?.is_some() {
            return Err(nothing_to_repeat());
        }
        if self.cursor.sees("|") || self.cursor.sees(")") {
            return Ok(None);
        }
        let Some(unit) = self.cursor.unit() else { return Ok(None) };
        let PerlFlags { multi_line, dot_all, fold, .. } = self.flags;
        Ok(Some(match unit {
            Unit::Char('(') => self.group()?,
            Unit::Char('[') => Node::class(self.class()?),
            Unit::Char('\\') => self.escape()?,
            Unit::Char('.') => {
                Node::class(Class::except(if dot_all { b"" } else { b"\n" }, self.options.utf8))
            }
            Unit::Char('^') if multi_line => Node::Look(Look::LineStart(b'\n')),
            Unit::Char('$') if multi_line => Node::Look(Look::LineEnd(b'\n')),
            Unit::Char('^') => Node::Look(Look::Start),
            Unit::Char('$') => Node::Look(Look::End),
            unit => unit.node(fold),
        }))
    }

    fn group(&mut self) -> Result<Node, Error> {
        if self.cursor.eat("*SKIP)") {
            return Ok(Node::Skip);
        }
        if self.cursor.eat("*FAIL)") || self.cursor.eat("*F)") {
            return Ok(Node::class(Class::default()));
        }
        if let [b'*', b'A'..=b'Z', ..] = self.cursor.rest {
            return Err(unsupported("a (*VERB)"));
        }
        if !self.cursor.eat("?") {
            return self.capture();
        }
        for (opening, negated) in [("=", false), ("!", true), ("<=", false), ("<!", true)] {
            if self.cursor.eat(opening) {
                let mut branches = self.body()?;
                if opening.starts_with('<') {
                    let behind = branches.into_iter().map(|branch| self.behind(branch));
                    branches = behind.collect::<Result<_, _>>()?;
                }
                return Ok(Node::Around { node: Box::new(Node::alternate(branches)), negated });
            }
        }
        for (opening, closing) in [("<", ">"), ("P<", ">"), ("'", "'")] {
            if self.cursor.eat(opening) {
                let name = self.cursor.until(closing.as_bytes()).ok_or_else(|| {
                    Error::new("syntax error in subpattern name (missing terminator?)")
                })?;
                let name = String::from_utf8_lossy(name).into_owned();
                self.facts.names.push((name, self.facts.groups + 1));
                return self.capture();
            }
        }
        if self.cursor.eat("P=") {
            return self.reference_up_to(b")");
        }
        if self.cursor.eat(">") {
            return Ok(Node::Atomic(Box::new(Node::alternate(self.body()?))));
        }
        if self.cursor.eat("R)") {
            return self.call(b"0");
        }
        if self.cursor.eat("&")
            || self.cursor.eat("P>")
            || matches!(self.cursor.rest, [b'0'..=b'9', ..] | [b'+' | b'-', b'0'..=b'9', ..])
        {
            let name = self.cursor.until(b")").ok_or_else(unclosed)?;
            return self.call(name);
        }
        if self.cursor.eat("(") {
            return self.conditional();
        }
        if self.cursor.eat("|") {
            return Ok(Node::alternate(self.body_numbered(Numbering::Shared)?));
        }
        self.flagged()
    }

    /// A call of the group that has this name, number or distance.
    pub fn call(&mut self, name: &[u8]) -> Result<Node, Error> {
        match (name, self.base) {
            (b"0", 0) => Ok(Node::Call(0)),
            _ => self.group_number(name).map(Node::Call),
        }
    }

    /// `(?(condition)yes|no)`, after the second parenthesis.
    fn conditional(&mut self) -> Result<Node, Error> {
        let never = Node::class(Class::default());
        let condition = if self.cursor.eat("DEFINE)") {
            never
        } else if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.cursor.sees(opening)) {
            self.group()?
        } else {
            let name = match self.cursor.until(b")").ok_or_else(unclosed)? {
                [b'R'] | [b'R', b'&' | b'0'..=b'9', ..] => {
                    return Err(unsupported("a condition on recursion"));
                }
                [b'<', name @ .., b'>'] | [b'\'', name @ .., b'\''] | name => name,
            };
            Node::IsSet(self.group_number(name)?)
        };
        let mut branches = self.body()?.into_iter();
        let [yes, no] = [(); 2].map(|()| branches.next().unwrap_or(Node::EMPTY));
        if branches.next().is_some() {
            return Err(Error::new("conditional subpattern contains more than two branches"));
        }
        if condition.height() > MOST_CONDITION_HEIGHT {
            return Err(Error::too_big());
        }
        let otherwise = Node::Around { node: Box::new(condition.clone()), negated: true };
        Ok(Node::Alternate(vec![
            Node::Concat(vec![condition, yes]),
            Node::Concat(vec![otherwise, no]),
        ]))
    }

    /// `(?i)` or `(?i:...)`, after the question mark.
    fn flagged(&mut self) -> Result<Node, Error> {
        let outer = self.flags;
        let mut on = true;
        loop {
            match self.cursor.unit().ok_or_else(unclosed)? {
                Unit::Char('i') => self.flags.fold = on,
                Unit::Char('m') => self.flags.multi_line = on,
                Unit::Char('s') => self.flags.dot_all = on,
                Unit::Char('x') => self.flags.spaced = on,
                Unit::Char('U') => self.flags.lazy = on,
                Unit::Char('^') => self.flags = PerlFlags::default(),
                Unit::Char('-') => on = false,
                Unit::Char(')') => return Ok(Node::EMPTY),
                Unit::Char(':') => break,

                _ => return Err(Error::new("unrecognized character after (? or (?-")),
            }
        }
        let node = Node::alternate(self.body()?);
        self.flags = outer;
        // Unlike a bare anchor, one in a group may be repeated.
        Ok(if matches!(node, Node::Look(_)) { Node::Concat(vec![node]) } else { node })
    }

    fn capture(&mut self) -> Result<Node, Error> {
        self.facts.groups += 1;
        let index = self.facts.groups;
        Ok(Node::Group(index, Box::new(Node::alternate(self.body()?))))
    }

    /// The branches of a group, and its closing parenthesis.
    fn body(&mut self) -> Result<Vec<Node>, Error> {
        self.body_numbered(Numbering::Running)
    }

    fn body_numbered(&mut self, numbering: Numbering) -> Result<Vec<Node>, Error> {
        self.depth += 1;
        check_nesting(self.depth)?;
        let outer = self.flags;
        let branches = self.branches(numbering)?;
        self.flags = outer;
        self.depth -= 1;
        if self.cursor.eat(")") { Ok(branches) } else { Err(unclosed()) }
    }

    fn behind(&self, branch: Node) -> Result<Node, Error> {
        let width = self.width(&branch);
        let width = width.ok_or_else(|| Error::new("lookbehind assertion is not fixed length"))?;
        Ok(Node::Concat(vec![Node::Back(width), branch]))
    }

    /// How many characters `node` matches, if always the same.
    fn width(&self, node: &Node) -> Option<usize> {
        let mut widths = node.children().iter().map(|child| self.width(child));
        match node {
            Node::Literal { bytes, .. } => {
                Some(bytes.iter().filter(|&byte| !self.options.utf8 || byte & 0xc0 != 0x80).count())
            }
            Node::Class(_) => Some(1),
            Node::Around { .. } => Some(0),
            Node::Backref { .. } | Node::Keep | Node::Call(_) => None,
            Node::Repeat { min, max, .. } => {
                widths.next()?.filter(|_| min == max)?.checked_mul(*min as usize)
            }
            Node::Alternate(_) => widths.reduce(|a, b| a.filter(|_| a == b))?,
            _ => widths.try_fold(0usize, |sum, width| sum.checked_add(width?)),
        }
    }
}

fn unclosed() -> Error {
    Error::new("missing closing parenthesis")
}

fn nothing_to_repeat() -> Error {
    Error::new("quantifier does not follow a repeatable item")
}
