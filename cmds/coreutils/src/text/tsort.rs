//! `tsort`: sort topologically.

use std::collections::VecDeque;
use std::io::Write;

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool, input};

use super::{is_blank, or_stdin};
use crate::args;

pub const TSORT: Tool =
    super::reader("tsort", run).synopsis("Sort topologically").usage("tsort [FILE]");

const OPTIONS: &[Opt<()>] = &[Opt::flag("-w", "accepted, as POSIX asks", |()| {})];

/// Items are numbered in the order of their names.
#[derive(Clone, Default)]
struct Item {
    successors: Vec<usize>,
    predecessors: Vec<usize>,
    /// How many of those are still to be printed.
    awaited: usize,
}

fn run(call: &mut Call) -> Result<Exit> {
    let operands = or_stdin(args::parse(call, OPTIONS)?.1);
    args::at_most(&operands, 1)?;
    let file = shell_word(&operands[0]);
    let text = input::read(&operands[0]).map_err(|error| Error::io(&file, &error))?;
    let words: Vec<_> = text.split(is_blank).filter(|word| !word.is_empty()).collect();
    let (pairs, []) = words.as_chunks::<2>() else {
        return Err(Error::new(format!("{file}: input contains an odd number of tokens")));
    };
    let mut names = words.clone();
    names.sort_unstable();
    names.dedup();
    let mut items = vec![Item::default(); names.len()];
    for pair in pairs.iter().filter(|[before, after]| before != after) {
        let [before, after] = pair.map(|word| names.partition_point(|name| *name < word));
        items[before].successors.push(after);
        items[after].predecessors.push(before);
        items[after].awaited += 1;
    }
    let mut ready: VecDeque<_> = (0..items.len()).filter(|&at| items[at].awaited == 0).collect();
    let mut first_left = 0;
    loop {
        while let Some(at) = ready.pop_front() {
            call.out.write_all(&[names[at], b"\n"].concat())?;
            for after in std::mem::take(&mut items[at].successors).into_iter().rev() {
                release(&mut items, after, &mut ready);
            }
        }
        let Some(left) = (first_left..items.len()).find(|&at| items[at].awaited > 0) else {
            return Ok(call.status());
        };
        first_left = left;
        call.report(Error::new(format!("{file}: input contains a loop:")));
        let circle = find_loop(&items, left);
        circle.iter().rev().for_each(|&at| call.warn(names[at]));
        let (before, after) = (circle[0], circle[circle.len() - 1]);
        remove_last(&mut items[before].successors, after);
        remove_last(&mut items[after].predecessors, before);
        release(&mut items, after, &mut ready);
    }
}

fn release(items: &mut [Item], at: usize, ready: &mut VecDeque<usize>) {
    items[at].awaited -= 1;
    ready.extend((items[at].awaited == 0).then_some(at));
}

fn remove_last(list: &mut Vec<usize>, item: usize) {
    list.iter().rposition(|&it| it == item).map(|at| list.remove(at));
}

/// Items of which each comes after the next, and the last after the first. Going back from one that
/// is not ready must lead to such a loop, since each waits for another.
fn find_loop(items: &[Item], start: usize) -> Vec<usize> {
    let back = |at: usize| {
        let waiting = items[at].predecessors.iter().filter(|&&it| items[it].awaited > 0);
        waiting.copied().min_by_key(|&it| (it < at, it)).unwrap_or(at)
    };
    let (mut at, mut path, mut places) =
        (back(start), Vec::new(), std::collections::HashMap::new());
    while *places.entry(at).or_insert(path.len()) == path.len() {
        path.push(at);
        at = back(at);
    }
    path.split_off(places[&at])
}
