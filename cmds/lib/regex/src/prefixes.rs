//! Joins the branches of a long alternation where they start alike, so that a list of thousands of
//! patterns is not tried one pattern at a time.

use std::collections::HashMap;

use crate::tree::Node;

/// An alternation with more branches than this is worth the work.
const FEW: usize = 8;
/// How many times a list is divided, which bounds the height of the tree.
const MOST_DIVISIONS: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PrefixStep<'a> {
    Byte { byte: u8, fold: bool },
    Other(&'a Node),
}

fn add_steps<'a>(node: &'a Node, steps: &mut Vec<PrefixStep<'a>>) {
    match node {
        Node::Literal { bytes, fold } => {
            steps.extend(bytes.iter().map(|&byte| PrefixStep::Byte { byte, fold: *fold }))
        }
        Node::Concat(nodes) => nodes.iter().for_each(|node| add_steps(node, steps)),
        other => steps.push(PrefixStep::Other(other)),
    }
}

fn node_of(step: &PrefixStep) -> Node {
    match *step {
        PrefixStep::Byte { byte, fold } => Node::Literal { bytes: vec![byte], fold },
        PrefixStep::Other(node) => node.clone(),
    }
}

fn joined(rows: &[&[PrefixStep]], divisions: usize) -> Node {
    let first = rows[0];
    let shared = (0..first.len())
        .take_while(|&at| rows.iter().all(|row| row.get(at) == Some(&first[at])))
        .count();
    let head = first[..shared].iter().map(node_of);
    if rows.iter().all(|row| row.len() == shared) {
        return Node::concat(head);
    }
    let (mut families, mut numbers) = (Vec::<Vec<&[PrefixStep]>>::new(), HashMap::new());
    for row in rows {
        let fresh = families.len();
        let number = if divisions < MOST_DIVISIONS {
            *numbers.entry(row.get(shared)).or_insert(fresh)
        } else {
            fresh
        };
        families.resize_with(fresh.max(number + 1), Vec::new);
        families[number].push(&row[shared..]);
    }
    let branches = families.iter().map(|family| joined(family, divisions + 1)).collect();
    Node::concat(head.chain([Node::alternate(branches)]))
}

impl Node {
    /// Rewrites its long alternations. It matches the same texts, but in another order of preference.
    /// Lists of plain words are left alone, since the matchers have faster ways with those.
    pub fn share_prefixes(&mut self) {
        match self {
            Self::Alternate(nodes)
                if nodes.len() > FEW
                    && !nodes.iter().all(|node| matches!(node, Self::Literal { .. })) =>
            {
                let has_group = |node: &Self| node.any(&|node| matches!(node, Self::Group(..)));
                let (mut kept, plain): (Vec<_>, Vec<_>) = nodes.drain(..).partition(has_group);
                let rows: Vec<_> = plain
                    .iter()
                    .map(|node| {
                        let mut steps = Vec::new();
                        add_steps(node, &mut steps);
                        steps
                    })
                    .collect();
                let rows: Vec<_> = rows.iter().map(Vec::as_slice).collect();
                kept.extend((!rows.is_empty()).then(|| joined(&rows, 0)));
                *self = Self::alternate(kept);
            }
            Self::Concat(nodes) | Self::Alternate(nodes) => {
                nodes.iter_mut().for_each(Self::share_prefixes)
            }
            Self::Group(_, node) | Self::Repeat { node, .. } => node.share_prefixes(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Regex, RegexOptions, Syntax};

    #[test]
    fn a_long_list_finds_the_leftmost_longest_of_its_patterns() {
        let pieces = ["a", "b", "ab", ".", "[bc]", "b*", "(c)", "\\<"];
        let (mut rng, options) = (fastrand::Rng::with_seed(1), RegexOptions::new(Syntax::Extended));
        for _ in 0..200 {
            let mut pattern = || -> String {
                (0..rng.u32(2..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
            };
            let patterns: Vec<_> = (0..12).map(|_| pattern()).collect();
            let patterns: Vec<_> = patterns.iter().map(String::as_bytes).collect();
            let text: Vec<u8> = (0..rng.u32(..12)).map(|_| b"abc "[rng.usize(..4)]).collect();
            let find =
                |list: &[&[u8]]| Regex::any_of(list, options).unwrap().find_at(&text, 0).unwrap();
            let best = patterns
                .chunks(1)
                .filter_map(find)
                .min_by_key(|it| (it.start, usize::MAX - it.end));
            assert_eq!(find(&patterns), best, "{patterns:?} {text:?}");
        }
    }
}
