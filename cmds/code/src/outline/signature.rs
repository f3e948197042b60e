//! The text that stands for a definition: its name, its owners, and its header on one line.

use std::ops::Range;

use bstr::ByteSlice;
use tree_sitter::Node;

use super::name_parts;
use crate::text::{LONGEST_SPAN, one_line};

/// Nodes that a signature leaves out, besides comments.
const NOISE: [&str; 5] =
    ["decorator", "annotation", "marker_annotation", "attribute_item", "line_continuation"];
const LONGEST_VALUE: usize = 80;

pub fn name(text: &[u8], node: Node) -> String {
    let written = &text[node.byte_range()];
    one_line(match node.kind() {
        "string" => written.trim_with(|c| c == '"' || c == '\''),
        "operator_cast" => written.split_once_str("(").map_or(written, |(name, _)| name),
        _ => written,
    })
}

/// The names in a qualifier such as `a::B<T>::`.
pub fn owners(written: &[u8]) -> Vec<String> {
    let mut depth = 0;
    let mut bare = one_line(written);
    bare.retain(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c != '>' && c != ' '
    });
    name_parts(&bare).map(String::from).collect()
}

/// `node` up to its `body`. With no body, its first line or so.
pub fn signature(text: &[u8], node: Node, name: Node, body: Option<usize>) -> String {
    let header = code(text, node, node.start_byte()..body.unwrap_or(node.end_byte()));
    let mut line = one_line(&header);
    if body.is_some_and(|body| name.start_byte() > body) {
        return format!("{line} {{...}} {}", self::name(text, name));
    }
    line.truncate(line.trim_end_matches([' ', '\t', ':', ';', '{']).len());
    // The value of a constant or an alias can be a whole table.
    if let (None, Some(value)) = (body, line.find(" = "))
        && let Some((cut, _)) = line[value..].char_indices().nth(LONGEST_VALUE)
    {
        line.replace_range(value + cut.., "...");
    }
    line
}

/// The text in `range` of `node`, without comments and decorators.
fn code(text: &[u8], node: Node, range: Range<usize>) -> Vec<u8> {
    let (mut kept, mut copied) = (Vec::new(), range.start);
    let mut cursor = node.walk();
    let plain = &text[range.start..range.end.min(range.start + LONGEST_SPAN)];
    let mut more = plain.find_byteset(b"#/@\\").is_some();
    while more {
        let next = cursor.node();
        if next.start_byte() >= range.end.min(copied + LONGEST_SPAN) {
            break;
        }
        if next.kind().ends_with("comment") || NOISE.contains(&next.kind()) {
            kept.extend_from_slice(&text[copied..next.start_byte()]);
            copied = next.end_byte().min(range.end);
            if text[copied..].starts_with(b" ") && kept.ends_with(b" ") {
                kept.pop();
            }
        } else if cursor.goto_first_child() {
            continue;
        }
        while more && !cursor.goto_next_sibling() {
            more = cursor.goto_parent();
        }
    }
    kept.extend_from_slice(&text[copied..range.end.min(copied + LONGEST_SPAN + 1)]);
    kept
}
