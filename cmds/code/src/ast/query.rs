//! Searching with a tree-sitter query.

use std::cmp::Reverse;

use tree_sitter::{
    Query, QueryCursor, QueryCursorOptions, QueryCursorState, StreamingIterator, Tree,
};

use super::{Hit, Search};
use crate::language::Lang;
use crate::source::{Allowance, Skip, Source, TOO_SLOW};

/// The capture that is the match. Without it, the widest capture is.
const MATCH: &str = "match";

pub fn compile(written: &str, lang: Lang) -> Result<Query, String> {
    let compile = |text: &str| {
        Query::new(&lang.grammar(), text).map_err(|error| {
            let (kind, line, column) = (error.kind, error.row + 1, error.column + 1);
            let detail = error.message.lines().next().unwrap_or_default();
            format!("{kind:?} error at {line}:{column} of the query: {detail}")
        })
    };
    let mut query = compile(written)?;
    if query.capture_names().is_empty() {
        query = compile(&format!("{written}\n@{MATCH}"))?;
    }
    for index in 0..query.pattern_count() {
        if let Some(predicate) = query.general_predicates(index).first() {
            return Err(format!("the predicate #{} is not supported", predicate.operator));
        }
        if !query.property_predicates(index).is_empty() {
            return Err("the predicates #is? and #is-not? are not supported".into());
        }
        if query
            .capture_quantifiers(index)
            .iter()
            .all(|&count| count == tree_sitter::CaptureQuantifier::Zero)
        {
            return Err(format!("pattern {} of the query needs a @capture", index + 1));
        }
    }
    Ok(query)
}

impl Search for Query {
    fn may_match(&self, _: &[u8]) -> bool {
        true
    }

    fn defines(&self, variable: &str) -> bool {
        self.capture_names().iter().any(|name| name.eq_ignore_ascii_case(variable))
    }

    fn hits(&self, source: &Source, tree: &Tree) -> Result<Vec<Hit>, Skip> {
        let (mut hits, mut allowance, mut cursor) =
            (Vec::new(), Allowance::new(), QueryCursor::new());
        let mut progress = |_: &QueryCursorState| allowance.check();
        let options = QueryCursorOptions::new().progress_callback(&mut progress);
        let mut matches =
            cursor.matches_with_options(self, tree.root_node(), &source.text[..], options);
        while let Some(found) = matches.next() {
            let named = found
                .captures()
                .iter()
                .map(|it| (self.capture_names()[it.index as usize], it.node));
            let mut captures: Vec<(String, std::ops::Range<usize>)> = Vec::new();
            for (name, node) in named.clone() {
                match captures.iter_mut().find(|(known, _)| known == name) {
                    Some((_, range)) => range.end = range.end.max(node.end_byte()),
                    None => captures.push((name.into(), node.byte_range())),
                }
            }
            let main = named.min_by_key(|(name, node)| {
                (*name != MATCH, name.starts_with('_'), Reverse(node.byte_range().len()))
            });
            hits.extend(main.map(|(_, node)| Hit {
                range: node.byte_range(),
                start: node.start_position(),
                end: node.end_position(),
                captures,
            }));
        }
        drop(matches);
        hits.sort_by_key(|hit| (hit.range.start, Reverse(hit.range.end)));
        hits.dedup_by(|a, b| a.range == b.range && a.captures == b.captures);
        if allowance.is_spent { Err(TOO_SLOW) } else { Ok(hits) }
    }
}
