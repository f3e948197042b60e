//! Finding, by keyword and indentation, the definitions that a syntax error hid from the grammar.
//!
//! One bracket that is left open can turn the rest of a file into a single error.

use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashSet;

use super::{Definition, Kind, Outline};
use crate::language::Lang;
use crate::source::Source;
use crate::text::one_line;

const MODIFIERS: [&str; 13] = [
    "abstract",
    "async",
    "const",
    "default",
    "export",
    "final",
    "private",
    "pub",
    "pub(crate)",
    "pub(super)",
    "public",
    "static",
    "unsafe",
];

fn keywords(lang: Lang) -> &'static [(&'static str, Kind)] {
    use Kind::*;
    match lang {
        Lang::Python => &[("def", Function), ("class", Class)],
        Lang::Ruby => &[("def", Function), ("class", Class), ("module", Module)],
        Lang::Rust => &[("fn", Function), ("struct", Struct), ("enum", Enum), ("trait", Trait)],
        Lang::Go => &[("func", Function)],
        Lang::Java | Lang::JavaScript | Lang::Tsx | Lang::TypeScript => {
            &[("function", Function), ("class", Class), ("interface", Interface), ("enum", Enum)]
        }
        Lang::Bash => &[("function", Function)],
        Lang::C | Lang::Cpp => &[],
    }
}

struct Line<'a> {
    /// Of `code`.
    range: Range<usize>,
    indent: usize,
    /// Empty if the line is blank, or starts in a string or a comment.
    code: &'a [u8],
}

/// Adds what the grammar missed. `prose` is the strings and comments, in order.
pub fn salvage(outline: &mut Outline, source: &Source, prose: &[Range<usize>]) {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in source.text.lines_with_terminator() {
        let (indent, code) = (line.len() - line.trim_ascii_start().len(), line.trim_ascii());
        let at = start + indent;
        let is_prose =
            prose.get(prose.partition_point(|it| it.end <= at)).is_some_and(|it| it.start <= at);
        lines.push(Line {
            range: at..at + code.len(),
            indent,
            code: if is_prose { b"" } else { code },
        });
        start += line.len();
    }
    let known: HashSet<usize> = outline.0.iter().map(|definition| definition.line).collect();
    let unknown = (1..).zip(&lines).filter(|(number, _)| !known.contains(number));
    let mut found: Vec<_> =
        unknown.filter_map(|(number, line)| read(source.lang, number, line)).collect();
    if found.is_empty() {
        return;
    }
    // The grammar's extents are in doubt too, once it has lost its way.
    for definition in outline.0.iter_mut().filter(|it| it.end_line > it.line).chain(&mut found) {
        definition.end_line = block_end(&lines, definition.line);
        definition.range.end = lines[definition.end_line - 1].range.end;
    }
    outline.0.append(&mut found);
    outline.0.sort_by_key(|definition| definition.range.start);
    for index in 0..outline.0.len() {
        let start = outline.0[index].range.start;
        let enclosing = index
            .checked_sub(1)
            .and_then(|last| outline.outwards(last).find(|&it| outline.0[it].range.end > start));
        if outline.0[index].kind == Kind::Function
            && enclosing.is_some_and(|it| outline.0[it].kind.has_methods())
        {
            outline.0[index].kind = Kind::Method;
        }
        outline.0[index].enclosing = enclosing;
    }
}

/// The definition that `line` begins, if it begins one.
fn read(lang: Lang, number: usize, line: &Line) -> Option<Definition> {
    let mut words =
        line.code.fields().skip_while(|word| MODIFIERS.iter().any(|it| it.as_bytes() == *word));
    let keyword = words.next()?;
    let &(_, kind) = keywords(lang).iter().find(|(word, _)| word.as_bytes() == keyword)?;
    let written = words.next()?.to_str_lossy();
    let name = written
        .trim_start_matches("self.")
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()?;
    (!name.is_empty()).then(|| Definition {
        name: name.into(),
        kind,
        range: line.range.clone(),
        line: number,
        first_line: number,
        end_line: number,
        enclosing: None,
        owners: Vec::new(),
        signature: one_line(line.code).trim_end_matches([' ', ':', '{']).into(),
    })
}

/// The last line that is indented under line `first`, or that closes it.
fn block_end(lines: &[Line], first: usize) -> usize {
    let (indent, mut last) = (lines[first - 1].indent, first);
    for (number, line) in
        (first + 1..).zip(&lines[first..]).filter(|(_, line)| !line.code.is_empty())
    {
        match line.code {
            _ if line.indent > indent => last = number,
            _ if line.indent < indent => break,
            [b'}', ..] | b"end" => return number,
            [b')' | b'{', ..] | b"where" => last = number,
            _ => break,
        }
    }
    last
}
