//! The pass over a tree. It keeps its own stack, so depth costs no recursion.

use std::ops::Range;
use std::sync::OnceLock;

use bstr::ByteSlice;
use tree_sitter::{Node, Tree};

use super::rules::{self, Found, Rule, Site};
use super::salvage::salvage;
use super::{Definition, Kind, Outline, Use, signature};
use crate::language::Lang;
use crate::source::{self, Skip, Source};

pub fn definitions(source: &Source) -> Result<Outline, Skip> {
    definitions_and_uses(source, |_| {})
}

/// Gives each use to `take`, in the order of the text.
pub fn definitions_and_uses(source: &Source, take: impl FnMut(Use)) -> Result<Outline, Skip> {
    let tree = source::parse(source.lang, &source.text)?;
    let mut visitor = Visitor {
        source,
        take,
        outline: Outline::default(),
        ancestors: Vec::new(),
        lead_lines: Vec::new(),
        open: Vec::new(),
        prose: tree.root_node().has_error().then(Vec::new),
    };
    visitor.walk(&tree);
    if let Some(prose) = &visitor.prose {
        salvage(&mut visitor.outline, source, prose);
    }
    Ok(visitor.outline)
}

/// The rule for each kind of node, by its id.
fn table(lang: Lang) -> &'static [Rule] {
    static TABLES: [OnceLock<Vec<Rule>>; Lang::ALL.len()] = [const { OnceLock::new() }; _];
    TABLES[lang as usize].get_or_init(|| {
        let grammar = lang.grammar();
        let rule = |id| match grammar.node_kind_for_id(id) {
            Some(kind) if grammar.node_kind_is_named(id) => rules::rule(lang, kind),
            _ => Rule::Nothing,
        };
        (0..grammar.node_kind_count() as u16).map(rule).collect()
    })
}

/// A definition that the pass is inside.
struct Open {
    index: usize,
    depth: usize,
    /// Where the name that it defines starts.
    name_start: Option<usize>,
}

struct Visitor<'t, F> {
    source: &'t Source,
    take: F,
    outline: Outline,
    ancestors: Vec<Node<'t>>,
    /// For each ancestor, the row of the first attribute or doc comment right before it.
    lead_lines: Vec<Option<usize>>,
    open: Vec<Open>,
    /// The strings and comments so far, if the file has syntax errors.
    prose: Option<Vec<Range<usize>>>,
}

impl<'t, F: FnMut(Use)> Visitor<'t, F> {
    fn walk(&mut self, tree: &'t Tree) {
        let rules = table(self.source.lang);
        let (mut cursor, mut lead) = (tree.walk(), None);
        loop {
            let node = cursor.node();
            let rule = rules.get(usize::from(node.kind_id())).unwrap_or(&Rule::Nothing);
            if let Some(prose) = &mut self.prose
                && rules::is_prose(node)
                && prose.last().is_none_or(|last| last.end <= node.start_byte())
            {
                prose.push(node.byte_range());
            }
            let before = lead.take();
            match *rule {
                Rule::Nothing => {}
                Rule::Defines(kind) => self.define(node, self.site(node).named(kind), before),
                Rule::Custom(find) => self.define(node, find(&self.site(node)), before),
                Rule::Attribute => lead = before.or(Some(node.start_position().row)),
                Rule::Comment => lead = before.or(self.doc_comment_row(node)),
                Rule::Identifier => self.identifier(node),
                Rule::MacroBody => self.macro_body(node),
            }
            if cursor.goto_first_child() {
                self.ancestors.push(node);
                self.lead_lines.push(before.or(lead.take()));
                lead = None;
                continue;
            }
            loop {
                self.open.pop_if(|open| open.depth == self.ancestors.len());
                if cursor.goto_next_sibling() {
                    break;
                }
                let Some(parent) = self.ancestors.pop() else { return };
                cursor.goto_parent();
                let rule = rules.get(usize::from(parent.kind_id()));
                let leads = matches!(rule, Some(Rule::Attribute | Rule::Comment));
                lead = self.lead_lines.pop().flatten().filter(|_| leads);
            }
        }
    }

    fn doc_comment_row(&self, node: Node) -> Option<usize> {
        let comment = &self.source.text[node.byte_range()];
        let is_doc = comment.starts_with(b"///") || comment.starts_with(b"/**");
        is_doc.then(|| node.start_position().row)
    }

    fn enclosing(&self) -> Option<usize> {
        self.open.last().map(|open| open.index)
    }

    fn site(&self, node: Node<'t>) -> Site<'_, 't> {
        let enclosing = self.enclosing().map(|index| self.outline.0[index].kind);
        Site { node, ancestors: &self.ancestors, text: &self.source.text, enclosing }
    }

    fn define(&mut self, node: Node<'t>, found: Option<Found<'t>>, lead: Option<usize>) {
        let Some(found) = found.filter(|found| !found.name.byte_range().is_empty()) else { return };
        let (site, text) = (self.site(node), &self.source.text);
        let up =
            (found.up..).find(|up| !rules::is_wrapper(site.ancestor_kind(up + 1))).unwrap_or(0);
        let depth = self.ancestors.len();
        let (whole, lead) = match up {
            0 => (node, lead),
            _ => (self.ancestors[depth - up], self.lead_lines[depth - up]),
        };
        let owners = found.owner.map_or_else(Vec::new, |owner| signature::owners(&text[owner]));
        let is_member = !owners.is_empty() || site.enclosing.is_some_and(Kind::has_methods);
        let kind =
            if found.kind == Kind::Function && is_member { Kind::Method } else { found.kind };
        // `typedef struct s {...} t` defines two names side by side.
        let enclosing = self.enclosing().and_then(|outer| match &self.outline.0[outer] {
            alias if alias.kind == Kind::Type && kind.has_methods() => alias.enclosing,
            _ => Some(outer),
        });
        let definition = Definition {
            name: signature::name(text, found.name),
            kind,
            range: if found.up == 0 { whole.byte_range() } else { node.byte_range() },
            line: found.name.start_position().row + 1,
            first_line: lead.unwrap_or(whole.start_position().row) + 1,
            end_line: self.last_row(whole).max(found.name.start_position().row) + 1,
            enclosing,
            owners,
            signature: signature::signature(text, whole, found.name, found.body),
        };
        let name_start = (kind != Kind::Impl).then(|| found.name.start_byte());
        self.open.push(Open { index: self.outline.0.len(), depth, name_start });
        self.outline.0.push(definition);
    }

    fn last_row(&self, mut node: Node) -> usize {
        // A Python block takes in the comments that follow its last statement.
        while self.source.lang == Lang::Python
            && let Some(last) =
                node.children(&mut node.walk()).filter(|child| child.kind() != "comment").last()
        {
            node = last;
        }
        let end = node.end_position();
        end.row.saturating_sub(usize::from(end.column == 0))
    }

    fn identifier(&mut self, node: Node) {
        let (mut range, start) = (node.byte_range(), node.start_position());
        // The name of a typedef comes after the struct that it encloses, which has closed by then.
        let is_defined = self.open.last().is_some_and(|open| open.name_start == Some(range.start));
        if is_defined || range.is_empty() || node.child_count() > 1 {
            return;
        }
        let sigil =
            usize::from(self.source.lang == Lang::Ruby && self.source.text[range.start] == b':');
        range.start += sigil;
        (self.take)(Use { range, line: start.row + 1, column: start.column + sigil });
    }

    /// Finds the words of a C macro's body that are outside its strings and comments.
    fn macro_body(&mut self, node: Node) {
        let (text, start) = (&self.source.text[..node.end_byte()], node.start_position());
        let (mut at, mut line) = (node.start_byte(), start.row + 1);
        let mut line_start = at.saturating_sub(start.column);
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
        while let Some(rest @ [first, ..]) = text.get(at..) {
            let length = match rest {
                [b'/', b'/', ..] => rest.len(),
                [b'/', b'*', ..] => rest.find("*/").map_or(rest.len(), |end| end + 2),
                [b'"' | b'\'', inner @ ..] => {
                    let mut escaped = false;
                    let closes = |byte: &u8| {
                        let closes = byte == first && !escaped;
                        escaped = *byte == b'\\' && !escaped;
                        closes
                    };
                    inner.iter().position(closes).map_or(rest.len(), |end| end + 2)
                }
                _ => rest.iter().take_while(|byte| is_word(byte)).count().max(1),
            };
            if is_word(first) && !first.is_ascii_digit() {
                (self.take)(Use { range: at..at + length, line, column: at - line_start });
            }
            for newline in memchr::memchr_iter(b'\n', &rest[..length]) {
                (line, line_start) = (line + 1, at + newline + 1);
            }
            at += length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(lang: Lang, text: Vec<u8>) -> Outline {
        let lines = text.lines().count();
        let source = Source { path: "".into(), lang, text };
        let check =
            |found: Use| assert!(found.line <= lines && !source.text[found.range].is_empty());
        let outline = definitions_and_uses(&source, check).ok().unwrap();
        for (index, it) in outline.0.iter().enumerate() {
            assert!(it.first_line <= it.line && it.line <= it.end_line && it.end_line <= lines);
            assert!(it.enclosing.is_none_or(|outer| outer < index));
            assert!(!it.signature.contains('\n'));
        }
        outline
    }

    #[test]
    fn any_text_gives_definitions_that_lie_inside_it() {
        let words =
            b"def|class|fn|func|function|struct|impl|typedef|#define|const|type|end|export|\
            int|A|b|A::b|(|)|()|{|}|{}|:|;|=|=>|*|@a|#[a]|/** d */|# c|\"|\n|\r\n|\n  |\xe9|\\\n";
        let words: Vec<_> = words.split_str("|").collect();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for lang in Lang::ALL.repeat(200) {
            let text: Vec<_> =
                (0..rng.usize(..30)).map(|_| words[rng.usize(..words.len())]).collect();
            found += outline(lang, text.join(&b' ')).0.len();
        }
        assert!(found > 50, "{found}");
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let text = "function f() {\n".repeat(20_000) + &"}\n".repeat(20_000);
        assert_eq!(outline(Lang::JavaScript, text.into()).0.len(), 20_000);
    }
}
