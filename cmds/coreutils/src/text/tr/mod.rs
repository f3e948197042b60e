//! `tr`: translate or delete bytes.

mod set;

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::{pass_on, read_more};
use crate::args;
use set::Item;

pub const TR: Tool = super::reader("tr", run)
    .synopsis("Translate or delete characters")
    .usage("tr [-cds] SET1 [SET2]");

#[derive(Default)]
struct Args {
    complements: bool,
    deletes: bool,
    squeezes: bool,
    truncates: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-c -C --complement", "take the bytes that are not in SET1", |args| {
        args.complements = true
    }),
    Opt::flag("-d --delete", "delete the bytes of SET1", |args| args.deletes = true),
    Opt::flag("-s --squeeze-repeats", "keep one of each run of a byte of the last SET", |args| {
        args.squeezes = true
    }),
    Opt::flag("-t --truncate-set1", "cut SET1 to the length of SET2", |args| args.truncates = true),
];

const NOTES: &str = r"A SET has bytes, escapes such as \n and \177, ranges such as a-z, classes such as
[:alpha:], and in SET2 the repeats [C*COUNT] and [C*].";

type Runs = Vec<(u8, u64)>;

fn runs(items: &[Item], fill: u64) -> Runs {
    items.iter().flat_map(|item| item.runs(fill)).collect()
}

fn length(runs: &Runs) -> u64 {
    runs.iter().fold(0, |sum, run| sum.saturating_add(run.1))
}

fn members(runs: &Runs) -> [bool; 256] {
    let mut members = [false; 256];
    runs.iter().for_each(|run| members[usize::from(run.0)] = true);
    members
}

fn is_open(item: &&Item) -> bool {
    matches!(item, Item::Repeat(_, None))
}

/// Where each `[:upper:]` and `[:lower:]` starts.
fn cases(items: &[Item], fill: u64) -> Vec<u64> {
    let starts = items.iter().scan(0u64, |at, item| {
        Some(std::mem::replace(at, at.saturating_add(length(&item.runs(fill)))))
    });
    starts
        .zip(items)
        .filter(|(_, item)| matches!(item, Item::Class("upper" | "lower")))
        .map(|(at, _)| at)
        .collect()
}

impl Args {
    /// The second set, made as long as the first, whose bytes are `from`.
    fn targets(&self, first: &[Item], from: &Runs, second: &[Item]) -> Result<Runs> {
        let fill = length(from).saturating_sub(length(&runs(second, 0)));
        let mut to = runs(second, fill);
        let lack = if self.truncates { 0 } else { length(from).saturating_sub(length(&to)) };
        let is_class = |item: &Item| matches!(item, Item::Class(_));
        let is_uniform = length(&to).saturating_add(lack) == length(from)
            && to.iter().all(|run| run.0 == to[0].0);
        let mistake = if second.iter().any(|item| matches!(item, Item::Equivalent(_))) {
            "[=c=] expressions may not appear in string2 when translating"
        } else if second.iter().filter(|item| is_class(item)).count() > cases(second, fill).len() {
            "when translating, the only character classes that may appear in\nstring2 are 'upper' and 'lower'"
        } else if !self.complements
            && cases(second, fill)
                .iter()
                .any(|at| *at <= length(from) && !cases(first, 0).contains(at))
        {
            "misaligned [:upper:] and/or [:lower:] construct"
        } else if lack > 0 && to.is_empty() {
            "when not truncating set1, string2 must be non-empty"
        } else if lack > 0 && second.last().is_some_and(is_class) {
            "when translating with string1 longer than string2,\nthe latter string must not end with a character class"
        } else if self.complements && first.iter().any(is_class) && !is_uniform {
            "when translating with complemented character classes,\nstring2 must map all characters in the domain to one"
        } else {
            to.last_mut().into_iter().for_each(|last| last.1 = last.1.saturating_add(lack));
            return Ok(to);
        };
        Err(Error::new(mistake))
    }
}

/// What each byte becomes. One that comes twice in `from` takes the later place.
fn table(from: &Runs, mut to: Runs) -> [u8; 256] {
    let mut table = std::array::from_fn(|byte| byte as u8);
    to.reverse();
    for &(byte, mut count) in from {
        while count > 0
            && let Some((target, left)) = to.last_mut()
        {
            let step = count.min(*left);
            (table[usize::from(byte)], count, *left) = (*target, count - step, *left - step);
            to.pop_if(|run| run.1 == 0);
        }
    }
    table
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, words): (Args, _) =
        args::parse_with(call, Parser::new(OPTIONS).stop_at_operand().notes(NOTES))?;
    let (fewest, most) = (
        1 + usize::from(args.deletes == args.squeezes),
        2 - usize::from(args.deletes && !args.squeezes),
    );
    if words.len() < fewest {
        return Err(args::missing_operand(&words));
    } else if let Some(extra) = words.get(most) {
        return Err(args::extra_operand(extra));
    }
    let sets: Vec<_> = words
        .iter()
        .map(|word| set::parse(word, &mut |warning| call.warn(warning)))
        .collect::<Result<_>>()?;
    let open = [0, 1].map(|at| sets.get(at).map_or(0, |set| set.iter().filter(is_open).count()));
    match (open[0], open[1]) {
        (1.., _) => return Err(Error::new("the [c*] repeat construct may not appear in string1")),
        (_, 2..) => return Err(Error::new("only one [c*] repeat construct may appear in string2")),
        (_, 1) if args.deletes => {
            return Err(Error::new(
                "the [c*] construct may appear in string2 only when translating",
            ));
        }
        _ => {}
    }
    let mut from = runs(&sets[0], 0);
    if args.complements {
        let listed = members(&from);
        from = (0..=255).filter(|&byte| !listed[usize::from(byte)]).map(|byte| (byte, 1)).collect();
    }
    let translates = sets.len() == 2 && !args.deletes;
    let last = match sets.get(1) {
        Some(second) if translates => args.targets(&sets[0], &from, second)?,
        Some(second) => runs(second, 0),
        None => from.clone(),
    };
    let (deleted, squeezed) = (members(&from), members(&last));
    let table = translates.then(|| table(&from, last));
    let (input, mut block, mut previous) = (agentbox_tool::input::Input::stdin(), Vec::new(), None);
    while read_more(&input, &mut block).map_err(|error| Error::io("read error", &error))? > 0 {
        if let Some(table) = &table {
            block.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
        } else if args.deletes {
            keep(&mut block, |byte| !deleted[usize::from(byte)]);
        }
        if args.squeezes {
            keep(&mut block, |byte| {
                (previous.replace(byte) != Some(byte)) | !squeezed[usize::from(byte)]
            });
        }
        pass_on(call, &block)?;
        block.clear();
    }
    Ok(Exit::SUCCESS)
}

/// `Vec::retain`, with no branch to mispredict.
fn keep(block: &mut Vec<u8>, mut stays: impl FnMut(u8) -> bool) {
    let mut kept = 0;
    for at in 0..block.len() {
        let byte = block[at];
        block[kept] = byte;
        kept += usize::from(stays(byte));
    }
    block.truncate(kept);
}
