//! Every matcher against a naive one, on seeded random patterns, and the corners of each syntax.

use std::ops::Range;

use fastrand::Rng;

use crate::engine::program::Program;
use crate::engine::{Goal, UNSET, pike};
use crate::regex::WORTH_A_FILTER;
use crate::tree::{Node, UNBOUNDED};
use crate::{Captures, Dialect, Extent, Regex, RegexOptions, Syntax, utf8};

/// Where a way through the pattern has come to, and its groups.
type Way = (usize, Vec<Option<Range<usize>>>);

/// Every way to match `node`, in order of preference.
fn ways(node: &Node, text: &[u8], way: Way) -> Vec<Way> {
    let at = way.0;
    let moved = |end: Option<usize>| end.map(|end| (end, way.1.clone())).into_iter().collect();
    let after = |bytes: &[u8]| text[at..].starts_with(bytes).then_some(at + bytes.len());
    let mut all: Vec<Way> = match node {
        Node::Literal { bytes, .. } => moved(after(bytes)),
        Node::Class(class) => moved(class.step(text, at)),
        Node::Look(look) => moved(look.holds(text, at).then_some(at)),
        Node::Backref { group, .. } => moved(way.1[*group].clone().and_then(|r| after(&text[r]))),
        Node::Around { node, negated } => {
            moved((ways(node, text, way.clone()).is_empty() == *negated).then_some(at))
        }
        Node::Atomic(node) => ways(node, text, way).into_iter().take(1).collect(),
        Node::Group(group, node) => {
            let mut inner = ways(node, text, way);
            inner.iter_mut().for_each(|(end, groups)| groups[*group] = Some(at..*end));
            inner
        }
        Node::Concat(nodes) => nodes.iter().fold(vec![way], |so_far, node| {
            so_far.into_iter().flat_map(|way| ways(node, text, way)).collect()
        }),
        Node::Alternate(nodes) => nodes.iter().flat_map(|n| ways(n, text, way.clone())).collect(),
        Node::Repeat { max: 0, .. } => vec![way],
        &Node::Repeat { ref node, min, max, greedy } => {
            let fewer = if max == UNBOUNDED { max } else { max - 1 };
            let rest = (**node).clone().repeat(min.saturating_sub(1), fewer, greedy);
            let first = ways(node, text, way.clone()).into_iter();
            let mut more: Vec<_> = first.flat_map(|way| ways(&rest, text, way)).collect();
            if min == 0 {
                more.insert(if greedy { more.len() } else { 0 }, way);
            }
            more
        }
        Node::Back(1) => moved((0..at).rfind(|&before| !utf8::splits(text, before))),
        Node::Back(_) | Node::Keep | Node::Origin | Node::Skip | Node::IsSet(_) | Node::Call(_) => {
            unreachable!("not generated")
        }
    };
    let mut seen = std::collections::HashSet::new();
    all.retain(|way| seen.insert(way.clone()));
    all
}

fn naive(regex: &Regex, text: &[u8]) -> Option<Vec<Option<Range<usize>>>> {
    (0..=text.len()).filter(|&at| !utf8::splits(text, at)).find_map(|start| {
        let mut all = ways(&regex.shared.tree, text, (start, vec![None; regex.group_count() + 1]));
        if regex.shared.options.wants_longest() {
            all.sort_by_key(|way| std::cmp::Reverse(way.0));
        }
        let (end, mut groups) = all.into_iter().next()?;
        groups[0] = Some(start..end);
        Some(groups)
    })
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn pattern(rng: &mut Rng, depth: u32, perl: bool) -> String {
    let piece = |rng: &mut Rng| {
        let atom = match rng.u32(..12) {
            0 => return pick(rng, &["^", "$", r"\b", r"\B", r"\1"]).to_owned(),
            1 if perl => {
                return pick(rng, &["(?=a)", "(?<=b)", "(?<!a|é)", "(?!b|é)", "(?>a|ab)", "a*+"])
                    .to_owned();
            }
            1 => return pick(rng, &[r"\<", r"\>"]).to_owned(),
            2 | 3 if depth > 0 => format!("({})", pattern(rng, depth - 1, perl)),
            4 if depth > 0 => {
                format!("({}|{})", pattern(rng, depth - 1, perl), pattern(rng, depth - 1, perl))
            }
            _ => {
                pick(rng, &["a", "a", "b", "é", " ", ".", "[ab]", "[^a]", r"\w", r"\W"]).to_owned()
            }
        };
        let count = pick(rng, &["", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}"]);
        let laziness = if perl && !count.is_empty() && rng.bool() { "?" } else { "" };
        format!("{atom}{count}{laziness}")
    };
    (0..rng.u32(1..4)).map(|_| piece(rng)).collect()
}

/// The syntaxes differ in how a loop over nothing ends, which the naive matcher leaves out.
fn loops_over_nothing(node: &Node) -> bool {
    matches!(node, Node::Repeat { node, max: 2.., .. } if node.may_be_empty())
        || node.children().iter().any(loops_over_nothing)
}

fn check_all_matchers(regex: &Regex, text: &[u8], about: &str) {
    let expected = naive(regex, text);
    let whole = expected.as_ref().and_then(|groups| groups[0].clone());
    let groups = 0..=regex.group_count();
    for work in [0, WORTH_A_FILTER] {
        let regex = regex.clone();
        regex.scratch.borrow_mut().work = work;
        let mut captures = Captures::default();
        let is_found = regex.captures_at(text, 0, &mut captures).unwrap();
        let found = is_found.then(|| groups.clone().map(|group| captures.get(group)).collect());
        assert_eq!(found, expected, "{about}");
        assert_eq!(regex.is_match(text).unwrap(), expected.is_some(), "{about}");
        let mut start = 0;
        let line = text.split_inclusive(|&byte| byte == b'\n').find_map(|line| {
            let content = line.strip_suffix(b"\n").unwrap_or(line);
            let range = start..start + content.len();
            start += line.len();
            naive(&regex, content).map(|_| range)
        });
        assert_eq!(regex.find_line(text, 0).unwrap(), line, "{about}");
    }
    let (tree, options) = (&regex.shared.tree, regex.shared.options);
    if tree.is_regular() {
        let program = Program::for_pike(tree, regex.group_count(), options).unwrap();
        let goal = if options.wants_longest() { Goal::Longest } else { Goal::First };
        let mut slots = vec![UNSET; program.reported_slots];
        let is_found = pike::search(&program, text, 0, goal, &mut slots);
        assert_eq!(is_found.then(|| slots[0]..slots[1]), whole, "{about}");
        let found = slots.chunks(2).map(|pair| (pair[1] != UNSET).then(|| pair[0]..pair[1]));
        assert_eq!(is_found.then(|| found.collect()), expected, "{about}");
    }
}

#[test]
fn every_matcher_agrees_with_the_naive_one() {
    let mut rng = Rng::with_seed(1);
    let mut tried = 0;
    while tried < 2500 {
        let syntax = pick(&mut rng, &[Syntax::Extended, Syntax::PerlUnicode]);
        let pattern = pattern(&mut rng, 2, syntax != Syntax::Extended);
        let extent = pick(&mut rng, &[Extent::Any, Extent::Any, Extent::Word, Extent::Whole]);
        let options = RegexOptions::new(syntax).multi_line(rng.bool()).extent(extent);
        let compiled = Regex::new(pattern.as_bytes(), options).ok();
        let Some(regex) = compiled.filter(|regex| !loops_over_nothing(&regex.shared.tree)) else {
            continue;
        };
        tried += 1;
        for _ in 0..4 {
            let pieces = [&b"a"[..], b"a", b"b", b" ", b"\n", "é".as_bytes(), b"\xe9"];
            let text: Vec<u8> =
                (0..rng.u32(..8)).flat_map(|_| pick(&mut rng, &pieces)).copied().collect();
            check_all_matchers(
                &regex,
                &text,
                &format!("{pattern} on {} {options:?}", text.escape_ascii()),
            );
        }
    }
}

#[test]
fn a_list_of_words_gives_the_longest() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..200 {
        let mut word = |most| (0..rng.u32(1..most)).map(|_| rng.u8(b'a'..b'd')).collect::<Vec<_>>();
        let (words, text): (Vec<_>, _) = ((0..20).map(|_| word(6)).collect(), word(12));
        let words: Vec<_> = words.iter().map(Vec::as_slice).collect();
        let regex = Regex::any_of(&words, RegexOptions::new(Syntax::Fixed)).unwrap();
        check_all_matchers(&regex, &text, &format!("{words:?} on {text:?}"));
    }
}

#[test]
fn no_pattern_makes_a_parser_or_matcher_panic() {
    let mut rng = Rng::with_seed(3);
    let mut compiled = 0;
    for _ in 0..20_000 {
        let signs = b"\\\\\\(())[]{}|*+?^$.-:=<!,012abpgkxKQE\xc3\xa9";
        let pattern: Vec<u8> = (0..rng.u32(..9)).map(|_| pick(&mut rng, signs)).collect();
        let syntaxes = [Syntax::Basic, Syntax::Extended, Syntax::Awk, Syntax::Perl, Syntax::Emacs];
        let options = RegexOptions::new(pick(&mut rng, &syntaxes))
            .dialect(pick(&mut rng, &[Dialect::Libc, Dialect::Grep, Dialect::Sed]))
            .ignore_case(rng.bool())
            .utf8(rng.bool());
        if let Ok(regex) = Regex::new(&pattern, options) {
            compiled += 1;
            let found = regex.find_at(signs, 0).unwrap();
            assert_eq!(regex.is_match(signs).unwrap(), found.is_some());
        }
    }
    assert!(compiled > 5000);
}

fn first(syntax: Syntax, pattern: &str, text: &str) -> String {
    let found = Regex::new(pattern.as_bytes(), RegexOptions::new(syntax))
        .and_then(|regex| regex.find_at(text.as_bytes(), 0));
    found.map_or_else(|error| error.to_string(), |found| found.map_or("none", |r| &text[r]).into())
}

#[test]
fn each_syntax_has_its_own_operators() {
    for (syntax, pattern, text, expected) in [
        (Syntax::Basic, r"*a\+\(b\|c\)\{2\}", "*aabc", "*aabc"),
        (Syntax::Basic, r"a^b$c+", "a^b$c+", "a^b$c+"),
        (Syntax::Basic, r"\(a*\)*b\1", "b", "b"),
        (Syntax::Basic, r"\(a\)\|\1", "", "Invalid back reference"),
        (Syntax::Extended, "(a*)*(a|b*)+c", "aabc", "aabc"),
        (Syntax::Extended, "a{1", "", r"Unmatched \{"),
        (Syntax::Extended, "[z-a]", "", "Invalid range end"),
        (Syntax::Awk, r"\y[\]\/\t]+\101{", "x]/\tA{", "]/\tA{"),
        (Syntax::Emacs, r"\(a\|b\)+{2}", "ab{2}", "ab{2}"),
        (Syntax::Perl, r"(?<=é|ab)\d+?\K.(?i)X", "é12x", "2x"),
        (Syntax::Perl, r"(?<q>['x])\Q.*\E\k<q>", "'.*'", "'.*'"),
        (Syntax::Perl, "(|a)*", "aa", ""),
        (Syntax::Rust, r"[\w&&[^a]]+", "aéb", "éb"),
    ] {
        assert_eq!(first(syntax, pattern, text), expected, "{pattern}");
    }
}

#[test]
fn costly_patterns_end_in_an_answer_or_an_error() {
    let text = "a".repeat(3000);
    assert_eq!(first(Syntax::Extended, "(a|aa)*(a*)*[bc]", &text), "none");
    assert_eq!(first(Syntax::Extended, "(a|aa)*", &format!("{text}b")), text);
    assert_eq!(first(Syntax::Extended, "((ab){999}){999}", ""), "Regular expression too big");
    let nested = "regular expression nested over 200 deep";
    assert_eq!(first(Syntax::Extended, &"(".repeat(100_000), ""), nested);
    assert_eq!(first(Syntax::Extended, &format!("a{}", "?".repeat(100_000)), ""), nested);
    assert_eq!(
        first(Syntax::Extended, r"(a|b)*\1c", &("a".repeat(4_000_000) + "c")),
        "regular expression exceeded the backtracking limit"
    );
}
