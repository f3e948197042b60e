//! Guessing the language of a text from its first line, or from telling lines near its start.

use agentbox_regex::{Regex, RegexOptions, Syntax};
use bstr::ByteSlice;

use super::Kind;
use super::text::Text;

/// How much of a text is searched.
const SEARCHED: usize = 8192;

/// In these names a `*` stands for the encoding.
const PYTHON: (&str, &str) = ("Python script, * text executable", "text/x-script.python");
const C: (&str, &str) = ("C source, * text", "text/x-c");
const CPP: (&str, &str) = ("C++ source, * text", "text/x-c++");
const HTML: (&str, &str) = ("HTML document, * text", "text/html");
const RUBY: (&str, &str) = ("Ruby script, * text", "text/x-ruby");
const MAKE: (&str, &str) = ("makefile script, * text", "text/x-makefile");
const DIFF: &str = "text/x-diff";

/// A word without which the pattern is not tried, the pattern, and the language. The first that
/// matches wins.
const SIGNS: &[(&str, &str, (&str, &str))] = &[
    ("\"\"\"", r#"\A""""#, PYTHON),
    ("<?php", r"\A<\?php", ("PHP script, * text", "text/x-php")),
    ("@", r"(?i)\A@(echo off|rem|set )", ("DOS batch file, * text", "text/x-msdos-batch")),
    ("<!", r"(?i)<!doctype\s+html", HTML),
    ("diff ", r"\Adiff ", ("diff output, * text", DIFF)),
    ("Only in ", r"\AOnly in ", ("diff output, * text", DIFF)),
    ("+++ ", r"\A--- .*\n\+\+\+ .*\n@@", ("unified diff output, * text", DIFF)),
    ("*** ", r"\A\*\*\* .*\n--- ", ("context diff output, * text", DIFF)),
    ("import", r"^from[ \t]+[\w.]+[ \t]+import", PYTHON),
    ("def __init__", r"def __init__[\s\S]{0,64}self", PYTHON),
    ("__main__", r#"if __name__.{0,64}['"]__main__"#, PYTHON),
    ("msgid ", r#"\nmsgid ""#, ("GNU gettext message catalogue, * text", "text/x-po")),
    (
        "#include",
        r"^#include[\s\S]*^(class\s+\w+.*\s*\{|\s*(template\s*<|namespace\s+\w*\s*\{|(public|private|protected):))",
        CPP,
    ),
    ("namespace", r"^(using\s+namespace\s+\w+\s*;|namespace\s+[\w:]+\s*\{)", CPP),
    ("#import", r#"^#import\s+["<]"#, ("Objective-C source, * text", "text/x-objective-c")),
    ("#include", r#"^#include\s*["<]"#, C),
    ("class ", r"^class [_[:alpha:]]+(\(.*\))? *:([ \t]+pass)?$", PYTHON),
    ("try:", r"try:[\s\S]*^\s*(except.*|finally):$", PYTHON),
    ("def ", r"^\s*def +[_a-zA-Z][\s\S]*\([[:alpha:]*_, ]*\):$", PYTHON),
    ("<", r"(?i)<(head|title|html|script|style|table)[ >]|<a href=", HTML),
    ("package", r"^package[ \t]+[\w:]+ *;", ("Perl5 module source, * text", "text/plain")),
    ("import", r"^import.*;$", ("Java source, * text", "text/x-java")),
    ("require", r"^[ \t]*require[ \t]'[A-Za-z_/.]+'", RUBY),
    ("end", r"^[ \t]*(class|module)[ \t][A-Z][\s\S]*^[ \t]*end$", RUBY),
    ("endif", r"^#\s*(ifn?def|if defined)[\s\S]*^#\s*endif$", C),
    ("define", r"^#\s*ifn?def[\s\S]*^#\s*define", C),
    ("pragma", r"^#\s*pragma", C),
    ("struct", r"^struct[ \t]", C),
    ("main", r"^\s*(int|void)\s+main\s*\(.*\)\s*\{", C),
    ("FLAGS", r"^(CFLAGS|LDFLAGS)", MAKE),
    ("all:", r"^all:", MAKE),
    (".PRECIOUS", r"^\.PRECIOUS", MAKE),
    ("\\", r"\\(documentclass)", ("LaTeX 2e document, * text", "text/x-tex")),
    ("\\", r"\\(begin|section|chapter)\{", ("LaTeX document, * text", "text/x-tex")),
    (".", r#"\A(\.\\"|'\\"|\.TH )"#, ("troff or preprocessor input, * text", "text/troff")),
];

pub fn identify(text: &Text) -> Kind {
    let start = &text.content.as_bytes()[..text.content.len().min(SEARCHED)];
    let has_sign = |(word, pattern, _): &&(&str, &str, _)| {
        let options = RegexOptions::new(Syntax::Perl).multi_line(true).utf8(false);
        start.contains_str(word)
            && Regex::new(pattern.as_bytes(), options).and_then(|regex| regex.is_match(start))
                == Ok(true)
    };
    let by_signs = || {
        let (words, mime) =
            SIGNS.iter().find(has_sign).map_or(("* text", "text/plain"), |sign| sign.2);
        Kind::new(words, mime)
    };
    let mut kind = script(start).or_else(|| xml(start)).unwrap_or_else(by_signs);
    if let Some((before, after)) = kind.words.rsplit_once('*') {
        kind.words = format!("{before}{}{after}{}", text.encoding, text.remarks());
    }
    kind
}

fn script(start: &[u8]) -> Option<Kind> {
    let line = start.strip_prefix(b"#!")?.lines().next()?.trim_ascii();
    let through_env = line.strip_prefix(b"/usr/bin/env ").map(<[u8]>::trim_ascii);
    let command = through_env.unwrap_or(line);
    let program = command.fields().next()?.rsplit_str("/").next()?;
    let shell = "text/x-shellscript";
    let (name, mime) = match program.trim_end_with(|c| c.is_ascii_digit() || c == '.') {
        b"python" => return Some(Kind::new(PYTHON.0, PYTHON.1)),
        b"perl" => return Some(Kind::new("Perl script text executable", "text/x-perl")),
        b"sh" if through_env.is_none() => ("POSIX shell", shell),
        b"bash" => ("Bourne-Again shell", shell),
        b"zsh" => ("Paul Falstad's zsh", shell),
        b"ksh" if through_env.is_none() => ("Korn shell", shell),
        b"csh" if through_env.is_none() => ("C shell", shell),
        b"node" | b"nodejs" => {
            return Some(Kind::new("Node.js script executable, * text", "application/javascript"));
        }
        b"ruby" => ("Ruby", "text/x-ruby"),
        b"php" => ("PHP", "text/x-php"),
        b"lua" => ("Lua", "text/x-lua"),
        b"awk" if through_env.is_none() => ("awk", "text/x-awk"),
        b"gawk" if through_env.is_none() => ("GNU awk", "text/x-gawk"),
        _ => (&*format!("a {}", super::c_string(command)), "text/plain"),
    };
    Some(Kind::new(format!("{name} script, * text executable"), mime))
}

fn xml(start: &[u8]) -> Option<Kind> {
    let declaration = start.strip_prefix(b"<?xml");
    if start.starts_with(b"<svg") || (declaration.is_some() && start.contains_str("<svg")) {
        return Some(Kind::new("SVG Scalable Vector Graphics image", "image/svg+xml"));
    }
    let version = declaration?.strip_prefix(b" version=").and_then(|rest| rest.get(1..4));
    let version = version.map_or(String::new(), |version| super::c_string(version) + " ");
    Some(Kind::new(format!("XML {version}document, * text"), "text/xml"))
}
