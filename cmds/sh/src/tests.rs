//! Seeded properties of the parser and the expander, on generated scripts and on mangled ones.

use std::fs::File;

use fastrand::Rng;

use crate::options::Switch;
use crate::shell::Shell;
use crate::syntax::{Argument, Fragment, Kind, List, Parser, Part, SyntaxError, print};
use crate::text::{Bytes, Encoding};
use crate::vars::{Item, Value};
use crate::{limits, quote};

/// Each `W` in a template stands for a word, and each `C` for a command.
const WORDS: &[&str] = &[
    "a",
    "é",
    "1",
    "-2",
    "'q r'",
    "\\*",
    "$s",
    "$n",
    "$u",
    "$@",
    "\"$*\"",
    "$#",
    "$'\\x41\\n'",
    "~+",
    "${a[@]}",
    "\"${h[@]}\"",
    "${!a[@]}",
    "${#s}",
    "${!r}",
    "${s@Q}",
    "${a[@]@A}",
    "${s@P}",
    "{1..3}",
    "WW",
    "{W,W}",
    "${u:-W}",
    "\"${u-W}\"",
    "${s#W}",
    "${s%%W}",
    "${s//W/W}",
    "${a[@]^^W}",
    "${h[W]}",
    "${s:n:W}",
    "${@: -1}",
    "${a[W]}",
    "$((n*W))",
    "$((a[W]+=1))",
    "$((n<2?W:2**n))",
    "@(W|W)",
    "[!W]",
];
const COMMANDS: &[&str] = &[
    ": W W",
    "v=W",
    "a[W]=W",
    "declare -a v=(W [1]=W)",
    ": W >W 2>&1",
    "C; C",
    "C\nC",
    "C && C",
    "C | { C; }",
    ": & C",
    "( C )",
    "{ C; }",
    "if C; then C; elif C; then C; else C; fi",
    "while C; do C; done",
    "for v in W W; do C; done",
    "for ((;n;n--)); do C; done",
    "case W in W|W) C;; W) ;& esac",
    "[[ W == W || ! -n W ]]",
    "((n++))",
    "f() { C; }",
    ": $( C )",
    ": <( C )",
    "{ : <<E\nW\nE\n}",
];

fn generate(random: &mut Rng, templates: &[&str], depth: usize) -> Bytes {
    let fits = |template: &&&str| {
        depth > 0 || !template.contains(if templates == WORDS { 'W' } else { 'C' })
    };
    let choices: Vec<_> = templates.iter().filter(fits).collect();
    let template = choices[random.usize(..choices.len())];
    let expand = |byte| match byte {
        b'W' => generate(random, WORDS, depth.saturating_sub(1)),
        b'C' => generate(random, COMMANDS, depth - 1),
        _ => vec![byte],
    };
    template.bytes().flat_map(expand).collect()
}

fn mangle(random: &mut Rng, mut text: Bytes) -> Bytes {
    const NOISE: &[u8] = b"\\'\"`${}()[]<>|&;#!=*?@:/%-+~,\n\r \0\xff\xc39";
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=text.len());
        let end = text.len().min(at + random.usize(..3));
        match random.u8(..8) {
            0 => text.truncate(at),
            1..4 => drop(text.drain(at..end)),
            _ => drop(text.splice(at..end, [NOISE[random.usize(..NOISE.len())]])),
        }
    }
    text
}

fn shell() -> Shell {
    let mut shell = Shell::default();
    shell.import(std::iter::empty());
    [Switch::ExtGlob, Switch::NoGlob]
        .into_iter()
        .for_each(|switch| shell.options.set(switch, true));
    shell.positional = vec![b"p q".into(), Bytes::new()].into();
    for (name, text) in [("s", &b"a b\xff\xc3\xa9*\\"[..]), ("n", b"3"), ("r", b"a[1]")] {
        shell.vars.put(name, Value::Scalar(text.into()));
    }
    shell
        .vars
        .put("h", Value::Associative(Box::new([(b"a".into(), b"v".into())].into_iter().collect())));
    shell
        .assign_array(b"a", vec![Item::plain(b"1".into()), Item::plain(b"x y".into())], false)
        .unwrap();
    shell
}

fn parse(shell: &Shell, text: &[u8]) -> Result<List, SyntaxError> {
    let (mut parser, mut list) = (Parser::new(text.into(), 1, shell.dialect()), List::new());
    while let Some(line) = parser.next_line()? {
        list.extend(line);
    }
    Ok(list)
}

/// A script as the printed body of a function.
fn reprint(shell: &Shell, definition: &[u8]) -> Bytes {
    let list = parse(shell, definition).unwrap_or_else(|_| panic!("{}", definition.escape_ascii()));
    let Kind::Function { body, .. } = &list[0].first.commands[0].kind else {
        panic!("not a function")
    };
    print::function(b"f", body)
}

#[test]
fn a_printed_function_reads_back_the_same() {
    let (mut random, shell) = (Rng::with_seed(1), shell());
    for _ in 0..1500 {
        let printed = reprint(&shell, &bytes!["f() { ", generate(&mut random, COMMANDS, 3), "\n}"]);
        assert_eq!(
            reprint(&shell, &printed).escape_ascii().to_string(),
            printed.escape_ascii().to_string()
        );
    }
}

#[test]
fn a_mangled_script_parses_or_names_one_of_its_lines() {
    let (mut random, shell) = (Rng::with_seed(2), shell());
    for _ in 0..6000 {
        let script = generate(&mut random, COMMANDS, 3);
        let script = mangle(&mut random, script);
        match parse(&shell, &script) {
            Ok(list) => list.iter().for_each(|statement| drop(print::statement(statement))),
            Err(error) => {
                let lines = script.split(|&byte| byte == b'\n').count() as u32;
                assert!((1..=lines + 1).contains(&error.line), "{}", script.escape_ascii());
            }
        }
    }
}

#[test]
fn a_word_expands_or_fails_and_its_fields_can_be_quoted_back() {
    let mut random = Rng::with_seed(3);
    // The shell reports each failure on the descriptor itself, where the test runner cannot hide it.
    let stderr = rustix::io::dup(rustix::stdio::stderr()).unwrap();
    rustix::stdio::dup2_stderr(File::create("/dev/null").unwrap()).unwrap();
    let mut fields = Vec::new();
    for round in 0..8000 {
        let (mut shell, mut text) = (shell(), generate(&mut random, WORDS, 3));
        if round % 2 == 0 {
            text = mangle(&mut random, text);
        }
        // A test has threads, and so must not fork.
        let is_parenthesis = |at: usize| text.get(at) == Some(&b'(');
        let forks = (0..text.len()).any(|at| {
            text[at] == b'`'
                || (b"$<>".contains(&text[at]) && is_parenthesis(at + 1) && round % 2 == 0)
        });
        if let (false, Ok(list)) = (forks, parse(&shell, &bytes![": ", text]))
            && let Kind::Simple(simple) = &list[0].first.commands[0].kind
            && let Some(Argument::Word(word)) = simple.arguments.get(1)
        {
            fields.extend(shell.expand_words(std::slice::from_ref(word)).unwrap_or_default());
        }
    }
    rustix::stdio::dup2_stderr(stderr).unwrap();
    assert!(fields.len() > 2000);
    let mut shell = shell();
    for field in fields.iter().filter(|field| !field.contains(&0)) {
        for quote in [quote::always, quote::double, quote::if_needed, quote::backslashed] {
            let parts: Vec<Part> =
                Parser::fragment(&quote(field, Encoding::Utf8), Fragment::Word, shell.dialect())
                    .unwrap();
            assert_eq!(shell.expand_text(&parts).as_ref(), Ok(field));
        }
    }
}

#[test]
fn deep_nesting_is_refused_and_wrong_guesses_do_not_multiply() {
    let shell = shell();
    for opener in [
        "(",
        "{ ",
        "$(",
        "$((",
        "${a:-",
        "\"$(",
        "if ",
        "a[$(",
        "a=($(",
        "f() { ",
        "[[ ! ",
        "coproc { ",
    ] {
        assert!(
            parse(&shell, opener.repeat(50 * limits::SYNTAX_DEPTH).as_bytes()).is_err(),
            "{opener}"
        );
    }
    for (opener, closer) in [("$((", ") )"), ("a[$(", ")]"), ("declare a=$(", "){,}")] {
        assert!(
            parse(&shell, format!("{}:{}", opener.repeat(40), closer.repeat(40)).as_bytes())
                .is_ok(),
            "{opener}"
        );
    }
}
