//! rg's patterns, and the text that `--replace` puts for their matches.

use agentbox_regex::{Captures, Extent, Regex, RegexOptions, Syntax};
use agentbox_tool::{Error, Result};

use super::args::{Args, Case, Engine};

pub fn compile(args: &Args) -> Result<Regex> {
    let perl = || compile_as(Syntax::PerlUnicode, args);
    let regex = match args.engine {
        Engine::Perl => return perl(),
        Engine::Auto => compile_as(Syntax::Rust, args).or_else(|_| perl())?,
        Engine::Default => compile_as(Syntax::Rust, args).map_err(|error| match perl() {
            Ok(_) => Error::new(format!("{error}\n\nWith -P (--pcre2) the pattern is valid.")),
            Err(_) => error,
        })?,
    };
    if regex.names_terminator() && !args.multiline {
        let terminator = args.terminator().escape_ascii();
        return Err(Error::new(format!(
            "the literal \"{terminator}\" is not allowed in a regex\n\n\
             With -U (--multiline) a match can span lines."
        )));
    }
    Ok(regex)
}

fn compile_as(syntax: Syntax, args: &Args) -> Result<Regex> {
    let given = args.patterns.as_deref().unwrap_or_default();
    let ignore_case = match args.case {
        Case::Sensitive => false,
        Case::Ignored => true,
        Case::Smart => !given.iter().any(|pattern| has_capital(pattern, args.fixed)),
    };
    let options = RegexOptions::new(syntax)
        .ignore_case(ignore_case)
        .multi_line(true)
        .terminator(args.terminator())
        .extent(if args.words { Extent::Word } else { Extent::Any })
        .utf8(!args.no_unicode);
    let dot_all = if args.multiline && args.dot_all { "(?s)" } else { "" };
    let crlf = if args.crlf && syntax == Syntax::Rust { "(?R)" } else { "" };
    let (open, close) = if args.whole_lines { ("^(?:", ")$") } else { ("", "") };
    let dress = |pattern: &Vec<u8>| {
        let escaped = args.fixed.then(|| escape(pattern));
        let pattern = escaped.as_ref().unwrap_or(pattern);
        [dot_all.as_bytes(), crlf.as_bytes(), open.as_bytes(), pattern, close.as_bytes()].concat()
    };
    let patterns: Vec<_> = given.iter().map(dress).collect();
    Ok(Regex::any_of(&patterns.iter().map(Vec::as_slice).collect::<Vec<_>>(), options)?)
}

fn escape(text: &[u8]) -> Vec<u8> {
    let backslash = |byte: u8| regex_syntax::is_meta_character(byte.into()).then_some(b'\\');
    text.iter().flat_map(|&byte| backslash(byte).into_iter().chain([byte])).collect()
}

/// Whether a pattern matches a capital as such: `\W`, `\p{Lu}` and `(?P<Name>` do not count.
fn has_capital(pattern: &[u8], is_fixed: bool) -> bool {
    let pattern = String::from_utf8_lossy(pattern);
    let mut rest = pattern.chars();
    while let Some(c) = rest.next() {
        let ends: &[char] = match c {
            _ if c.is_uppercase() => return true,
            _ if is_fixed => continue,
            '\\' => match (rest.next(), rest.as_str().starts_with('{')) {
                (Some('p' | 'P' | 'x' | 'u'), true) => &['}'],
                (Some('p' | 'P'), false) => &[],
                _ => continue,
            },
            '(' if rest.as_str().starts_with("?P<") => &['>'],
            _ => continue,
        };
        rest.find(|c| ends.is_empty() || ends.contains(c));
    }
    false
}

/// Appends `template`, with `$1`, `$name` and `${name}` standing for groups of a match in `text`.
pub fn expand(
    mut template: &[u8],
    regex: &Regex,
    captures: &Captures,
    text: &[u8],
    to: &mut Vec<u8>,
) {
    while let Some(at) = memchr::memchr(b'$', template) {
        to.extend_from_slice(&template[..at]);
        template = &template[at + 1..];
        let braces = usize::from(template.starts_with(b"{"));
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let end = braces + template[braces..].iter().take_while(is_in_name).count();
        let name = &template[braces..end];
        if name.is_empty() || (braces == 1 && template.get(end) != Some(&b'}')) {
            to.push(b'$');
            template = template.strip_prefix(b"$").unwrap_or(template);
            continue;
        }
        let group = String::from_utf8_lossy(name).parse().ok().or_else(|| regex.group_named(name));
        let range = group.and_then(|group| captures.get(group));
        to.extend_from_slice(range.and_then(|range| text.get(range)).unwrap_or_default());
        template = &template[end + braces..];
    }
    to.extend_from_slice(template);
}
