//! Patterns written as code, matched by `ast-grep-core`.

use ast_grep_core::matcher::{PatternBuilder, PatternNode};
use ast_grep_core::meta_var::MetaVariable;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_core::{AstGrep, Language, Matcher, Pattern, PatternError};
use bstr::ByteSlice;
use tree_sitter::Tree;

use super::{Hit, Search};
use crate::language::Lang;
use crate::source::{Allowance, Skip, Source, TOO_SLOW};

/// Stands for `$` in variables, since every grammar allows it in an identifier.
const SIGIL: char = 'µ';
const ERROR_KIND: u16 = u16::MAX;

impl Language for Lang {
    fn expando_char(&self) -> char {
        SIGIL
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.grammar().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.grammar().field_id_for_name(field).map(u16::from)
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|code| StrDoc::try_new(code, *self))
    }
}

impl LanguageExt for Lang {
    fn get_ts_language(&self) -> tree_sitter::Language {
        self.grammar()
    }
}

/// The code to try around a pattern, in order. Alone, `f(x)` is a declaration to C's grammar and
/// `a.f(x)` a conversion to Go's, and a method is nothing outside a class.
fn surroundings(lang: Lang) -> &'static [(&'static str, &'static str)] {
    const ALONE: (&str, &str) = ("", "\n");
    match lang {
        Lang::C | Lang::Cpp => {
            &[("int f() { return ", "; }"), ALONE, ("int f() { ", " }"), ("int f() { ", "; }")]
        }
        Lang::Go => &[("var _ = ", "\n"), ("func f() { ", " }\n"), ALONE],
        Lang::Java => &[("class A { int a = ", "; }"), ALONE, ("", ";"), ("class A { ", " }")],
        Lang::JavaScript | Lang::Tsx | Lang::TypeScript => {
            &[ALONE, ("(", ")"), ("class A { ", " }"), ("({", "})")]
        }
        Lang::Rust => &[ALONE, ("", ";"), ("type A = ", ";"), ("fn f() { match a { ", " } }")],
        Lang::Python => &[ALONE, ("f(", ")"), ("", "\ndef f(): pass\n"), ("try: pass\n", "\n")],
        Lang::Bash | Lang::Ruby => &[ALONE],
    }
}

pub fn compile(written: &str, lang: Lang) -> Result<Pattern, String> {
    let code = with_sigils(written.trim());
    let mut readings: Vec<_> =
        surroundings(lang).iter().filter_map(|around| read(&code, *around, lang)).collect();
    readings.sort_by_key(|&(_, is_clean)| !is_clean);
    match readings.into_iter().next() {
        Some((pattern, _)) => match pattern.node {
            PatternNode::MetaVar {
                meta_var: MetaVariable::Multiple | MetaVariable::MultiCapture(_),
            } => Err("$$$ must be part of a larger pattern".into()),
            _ => Ok(pattern),
        },
        None => Err("the pattern is not one whole expression, statement or definition".into()),
    }
}

/// The innermost node that is `code`, and whether it parsed with no error at all. An error that
/// is only a `$$$` in place of statements or members does no harm.
fn read(code: &str, (before, after): (&str, &str), lang: Lang) -> Option<(Pattern, bool)> {
    let parsed = AstGrep::try_new(&[before, code, after].concat(), lang).ok()?;
    let (start, end) = (before.len(), before.len() + code.len());
    let root = parsed.root();
    // A preprocessor line takes in its newline, and a statement the `;` that was supplied.
    let reach = end + usize::from(after.starts_with(['\n', ';']));
    let is_code =
        |range: std::ops::Range<usize>| range.start == start && (end..=reach).contains(&range.end);
    let node = root.dfs().skip(1).filter(|node| node.is_named() && is_code(node.range())).last()?;
    let mut pattern = Pattern::from(node.clone());
    if let PatternNode::Internal { children, .. } = &mut pattern.node
        && node.range().end > end
    {
        children.pop_if(|last| last.is_trivial());
    }
    let is_clean = !root.get_inner_node().has_error();
    let is_elsewhere =
        root.dfs().any(|it| it.is_error() && (it.range().start <= start || it.range().end > end));
    let lacks_part = node.dfs().any(|it| it.is_missing() && it.kind() != ";");
    (!has_error(&pattern.node) && !is_elsewhere && !lacks_part).then_some((pattern, is_clean))
}

fn has_error(node: &PatternNode) -> bool {
    match node {
        PatternNode::MetaVar { .. } => false,
        PatternNode::Terminal { kind_id, .. } => *kind_id == ERROR_KIND,
        PatternNode::Internal { kind_id, children } => {
            *kind_id == ERROR_KIND || children.iter().any(has_error)
        }
    }
}

/// Respells `$A`, `$_` and `$$$`, and leaves any other `$` as code.
fn with_sigils(pattern: &str) -> String {
    let (mut code, mut rest) = (String::new(), pattern);
    while let Some(at) = rest.find('$') {
        let after = rest[at..].trim_start_matches('$');
        let count = rest.len() - at - after.len();
        let name = after.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("");
        let is_variable =
            super::template::is_variable(name.as_bytes()) || (count == 3 && name.is_empty());
        code.push_str(&rest[..at]);
        code.extend(std::iter::repeat_n(if is_variable { SIGIL } else { '$' }, count));
        rest = after;
    }
    code + rest
}

impl Search for Pattern {
    fn may_match(&self, text: &[u8]) -> bool {
        // Punctuation in a pattern need not be in the code.
        let word = self.fixed_string();
        !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            || text.contains_str(&*word)
    }

    fn defines(&self, variable: &str) -> bool {
        self.defined_vars().contains(variable)
    }

    fn hits(&self, source: &Source, tree: &Tree) -> Result<Vec<Hit>, Skip> {
        // The matcher needs UTF-8. Each stray byte becomes one byte, so that offsets hold.
        let mut src = String::with_capacity(source.text.len());
        for chunk in source.text.utf8_chunks() {
            src.push_str(chunk.valid());
            src.extend(chunk.invalid().iter().map(|byte| char::from(byte & 0x1f)));
        }
        let document = AstGrep::doc(StrDoc { src, lang: source.lang, tree: tree.clone() });
        let (mut hits, mut allowance) = (Vec::<Hit>::new(), Allowance::new());
        for found in document.root().find_all(self) {
            if allowance.check().is_break() {
                return Err(TOO_SLOW);
            }
            let (node, env) = (found.get_inner_node(), found.get_env());
            let mut captures = Vec::new();
            for name in self.defined_vars() {
                let many = env.get_multiple_matches(name);
                let span = many
                    .first()
                    .zip(many.last())
                    .map(|(first, last)| first.range().start..last.range().end);
                let range = env.get_match(name).map(|one| one.range()).or(span);
                captures.push((name.to_owned(), range.unwrap_or(0..0)));
            }
            captures.sort_by(|a, b| a.0.cmp(&b.0));
            // What the pattern does not reach, such as a final `;`, is no part of the match.
            let length = self.get_match_len(found.get_node().clone());
            let range = node.start_byte()
                ..length.map_or(node.end_byte(), |length| node.start_byte() + length);
            if hits.last().is_none_or(|last| last.range != range) {
                hits.push(Hit {
                    range,
                    start: node.start_position(),
                    end: node.end_position(),
                    captures,
                });
            }
        }
        Ok(hits)
    }
}
