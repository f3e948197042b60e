//! The text that replaces a match, made from the file's own bytes, indentation and line endings.

use std::ops::Range;

use agentbox_common::rewrite::{line_ending, push_with_ending};
use bstr::ByteSlice;
use tree_sitter::Tree;

use super::Hit;
use crate::outline::is_prose;

pub struct Template(Vec<Part>);

enum Part {
    Text(Vec<u8>),
    Variable(String),
}

/// Whether `$name` is a variable rather than code.
pub fn is_variable(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name
            .iter()
            .all(|&byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

impl Template {
    pub fn new(mut rest: &[u8]) -> Self {
        let (mut parts, mut text) = (Vec::new(), Vec::new());
        while let [first, after @ ..] = rest {
            let sigils = rest.iter().take(3).take_while(|&&byte| byte == b'$').count();
            let word = rest[sigils..]
                .iter()
                .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let name = &rest[sigils..sigils + word.count()];
            if sigils > 0 && (is_variable(name) || (sigils == 3 && name.is_empty())) {
                let variable =
                    if name.is_empty() { "$$".into() } else { name.to_str_lossy().into() };
                parts.extend([Part::Text(std::mem::take(&mut text)), Part::Variable(variable)]);
                rest = &rest[sigils + name.len()..];
            } else if let Some(after) = rest.strip_prefix(b"\\$") {
                text.push(b'$');
                rest = after;
            } else {
                text.push(*first);
                rest = after;
            }
        }
        parts.push(Part::Text(text));
        Self(parts)
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Variable(name) => Some(name.as_str()),
            Part::Text(_) => None,
        })
    }

    pub fn fill(&self, text: &[u8], tree: &Tree, hit: &Hit) -> Vec<u8> {
        let (base, ending) =
            (indentation(text, hit.range.start), line_ending(text, hit.range.start));
        // Beginning with the match's indentation lets the first line be measured as the others are.
        let mut out = base.to_vec();
        for part in &self.0 {
            match part {
                Part::Text(literal) => {
                    for (index, line) in literal.split_str("\n").enumerate() {
                        if index > 0 {
                            push_with_ending(&mut out, b"\n", ending);
                            out.extend_from_slice(base);
                        }
                        out.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
                    }
                }
                Part::Variable(name) => {
                    let capture = hit.captures.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
                    push_moved(
                        &mut out,
                        text,
                        tree,
                        capture.map_or(0..0, |(_, range)| range.clone()),
                    );
                }
            }
        }
        out.split_off(base.len())
    }
}

/// Appends `range` of `text`, shifting its later lines as far as its first has moved.
fn push_moved(out: &mut Vec<u8>, text: &[u8], tree: &Tree, range: Range<usize>) {
    let (from, to) = (indentation(text, range.start), indentation(out, out.len()).to_vec());
    let mut at = range.start;
    for line in text[range.clone()].lines_with_terminator() {
        match line.strip_prefix(from) {
            Some(code)
                if at > range.start
                    && from != to
                    && !code.trim_ascii().is_empty()
                    && !is_in_string(tree, at) =>
            {
                out.extend(to.iter().chain(code));
            }
            _ => out.extend_from_slice(line),
        }
        at += line.len();
    }
}

/// Whether the line that starts at `offset` continues a string, so that its indentation is data.
fn is_in_string(tree: &Tree, offset: usize) -> bool {
    let node = tree.root_node().descendant_for_byte_range(offset - 1, offset + 1);
    node.is_some_and(is_prose)
}

/// The blanks that begin the line that holds `offset`.
fn indentation(text: &[u8], offset: usize) -> &[u8] {
    let line = &text[text[..offset].rfind_byte(b'\n').map_or(0, |at| at + 1)..offset];
    &line[..line.find_not_byteset(b" \t").unwrap_or(line.len())]
}
