//! Examples of each construct, and agreement between the two matchers.

use super::*;

fn check(options: GlobOptions, cases: &[(&str, &str, bool)]) {
    for &(pattern, text, expected) in cases {
        let got = Pattern::new(pattern.as_bytes(), options).matches(text.as_bytes());
        assert_eq!(got, expected, "{pattern} on {text}");
    }
}

#[test]
fn wildcards_and_brackets() {
    check(
        GlobOptions::default(),
        &[
            ("*.c", "a/.b.c", true),
            ("*.c", "a.cc", false),
            ("?", "é", true),
            ("a\\*", "a*", true),
            ("a\\*", "ab", false),
            ("[]-a]", "^", true),
            ("[!a-c]", "b", false),
            ("[[:digit:]x-]", "-", true),
            ("[\\]]", "]", true),
            ("[a", "[a", true),
            ("@(a)", "@(a)", true),
        ],
    );
}

#[test]
fn options_change_what_matches() {
    let none = GlobOptions::default();
    check(GlobOptions { bytes: true, ..none }, &[("?", "é", false), ("??", "é", true)]);
    check(GlobOptions { ignore_case: true, ..none }, &[("É[A-C]", "éb", true)]);
    check(GlobOptions { no_escape: true, ..none }, &[("\\*", "\\a", true)]);
    check(GlobOptions { leading_dir: true, ..none }, &[("a?", "ab/c", true), ("a", "ab/c", false)]);
    check(
        GlobOptions { pathname: true, period: true, ..none },
        &[("*", "a/b", false), ("*/*", "a/b", true), ("*/*", "a/.b", false), ("*.b", ".b", false)],
    );
}

#[test]
fn groups_repeat_choose_and_negate() {
    let long = "a".repeat(60);
    check(
        GlobOptions { extended: true, ..GlobOptions::default() },
        &[
            ("+(ab|c)d", "abcabd", true),
            ("?(a)b", "aab", false),
            ("!(*.c|*.h)", "a.h", false),
            ("!(*.c|*.h)", "a.o", true),
            ("@(a|[|)])", ")", true),
            ("*(*(*(*(*(*(a))))))b", &long, false),
            ("*a*a*a*a*a*a*a*a*a*a*b", &long, false),
        ],
    );
}

#[test]
fn a_pattern_matches_the_same_inside_a_group() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut string = |pieces: &[&str]| -> String {
        (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    };
    for round in 0..20_000 {
        let pattern = string(&["a", "é", "*", "?", "[!a]", "/", "."]);
        let text = string(&["a", "é", "/", "."]);
        let (pathname, period) = (round & 1 != 0, round & 2 != 0);
        let options = GlobOptions { extended: true, pathname, period, ..GlobOptions::default() };
        let answers = |pattern: &str| {
            let (pattern, text) = (Pattern::new(pattern.as_bytes(), options), text.as_bytes());
            let prefixes =
                [GlobExtent::Shortest, GlobExtent::Longest].map(|e| pattern.prefix(text, e));
            let suffixes =
                [GlobExtent::Shortest, GlobExtent::Longest].map(|e| pattern.suffix(text, e));
            (pattern.matches(text), prefixes, suffixes, pattern.find(text))
        };
        assert_eq!(answers(&pattern), answers(&format!("@({pattern})")), "{pattern} on {text}");
    }
}
