//! `shuf`: shuffle lines.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{self, Input, LineReader};
use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::destination::Destination;
use crate::args::{self, set, set_once};
use crate::random::Random;

pub const SHUF: Tool = super::destroyer("shuf", run)
    .synopsis("Shuffle lines")
    .usage("shuf [-n COUNT] [-o FILE] [FILE]")
    .effects(|_, words| args::destroys_with(OPTIONS, words, "-o"));

#[derive(Default)]
struct Args {
    echo: bool,
    /// The first number, and how many there are.
    range: Option<(u64, u64)>,
    count: Option<u64>,
    output: Option<OsString>,
    source: Option<OsString>,
    seed: Option<OsString>,
    repeats: bool,
    zero: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-e --echo", "take each operand as a line", |args| args.echo = true),
    Opt::value(
        "-i --input-range",
        "LOW-HIGH",
        "take each of these numbers as a line",
        |args, text| {
            let range = range(&text)
                .ok_or_else(|| Error::new(format!("invalid input range: {}", quote(&text))))?;
            args.range
                .replace(range)
                .map_or(Ok(()), |_| Err(Error::new("multiple -i options specified")))
        },
    ),
    Opt::value("-n --head-count", "COUNT", "print at most COUNT lines", |args, text| {
        let count = args::saturating(&text)
            .ok_or_else(|| Error::new(format!("invalid line count: {}", quote(&text))))?;
        let count = count.min(args.count.unwrap_or(count));
        set(&mut args.count, count)
    }),
    Opt::flag("-r --repeat", "a line can come again, for ever", |args| args.repeats = true),
    Opt::value("-o --output", "FILE", "write FILE, which may be the input", |args, name| {
        set_once(&mut args.output, name, "multiple output files specified")
    }),
    Opt::value("--random-source", "FILE", "take the randomness from FILE", |args, name| {
        set_once(&mut args.source, name, "multiple random sources specified")
    }),
    Opt::value("--random-seed", "TEXT", "give the same order for the same TEXT", |args, text| {
        set(&mut args.seed, text)
    }),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
];

fn range(text: &OsStr) -> Option<(u64, u64)> {
    let (low, high) = text.to_str()?.split_once('-')?;
    let (low, high) = (low.parse::<u64>().ok()?, high.parse::<u64>().ok()?);
    Some((low, (i128::from(high) + 1 - i128::from(low)).try_into().ok()?))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse(call, OPTIONS)?;
    if args.echo && args.range.is_some() {
        return Err(Error::usage("cannot combine -e and -i options"));
    }
    if let Some(extra) = operands.get(usize::from(args.range.is_none())).filter(|_| !args.echo) {
        return Err(args::extra_operand(extra));
    }
    let reads = !args.echo && args.range.is_none() && args.count != Some(0);
    let inputs = if reads { super::or_stdin(operands.clone()) } else { Vec::new() };
    let destination = Destination::new(args.output.as_deref(), &inputs)?;
    let mut random = match &args.seed {
        Some(seed) => Random::seeded(seed.as_bytes()),
        None => Random::open(args.source.as_deref())?,
    };
    let terminator = if args.zero { 0 } else { b'\n' };
    let text = inputs
        .first()
        .map(|name| args.read(name, terminator, &mut random))
        .transpose()?
        .unwrap_or_default();
    let lines: Vec<&[u8]> = match args.echo {
        true => operands.iter().map(|word| word.as_bytes()).collect(),
        false => text
            .split_inclusive(|&byte| byte == terminator)
            .map(|line| line.strip_suffix(&[terminator]).unwrap_or(line))
            .collect(),
    };
    let total = args.range.map_or(lines.len() as u64, |range| range.1);
    if args.repeats && total == 0 && args.count != Some(0) {
        return Err(Error::new("no lines to repeat"));
    }
    destination.fill(call, |out| {
        args.draw(total, &mut random, |at| {
            match args.range {
                Some((low, _)) => out.write_all(itoa::Buffer::new().format(low + at).as_bytes())?,
                None => out.write_all(lines[at as usize])?,
            }
            out.write_all(&[terminator])
        })
    })
}

impl Args {
    /// The input, or a fair sample of its lines where only so many are wanted.
    fn read(&self, name: &OsStr, terminator: u8, random: &mut Random) -> Result<Vec<u8>> {
        let failed = |error| Error::io(shell_word(name), &error);
        let Some(count) = self.count.filter(|_| !self.repeats && self.source.is_none()) else {
            return input::read(name).map_err(failed);
        };
        let mut lines = LineReader::new(Input::open(name).map_err(failed)?, terminator);
        let (mut sample, mut seen) = (Vec::<Vec<u8>>::new(), 0);
        while let Some(line) = lines.next_line().map_err(failed)? {
            let whole =
                || [line.strip_suffix(&[terminator]).unwrap_or(line), &[terminator]].concat();
            if seen < count {
                sample.push(whole());
            } else if let Some(slot) = sample.get_mut(random.up_to(seen)? as usize) {
                *slot = whole();
            }
            seen += 1;
        }
        Ok(sample.concat())
    }

    /// Hands `take` the places of the lines to print.
    fn draw(
        &self,
        total: u64,
        random: &mut Random,
        mut take: impl FnMut(u64) -> io::Result<()>,
    ) -> Result<()> {
        let count = self.count.unwrap_or(u64::MAX);
        if self.repeats {
            return (0..count).try_for_each(|_| Ok(take(random.up_to(total - 1)?)?));
        }
        // Fisher and Yates's shuffle. Where few of many are drawn, only the places that moved are kept.
        let is_dense = total / 8 <= count && total < 1 << 27;
        let mut places: Vec<u32> = if is_dense { (0..total as u32).collect() } else { Vec::new() };
        let mut moved = HashMap::new();
        for at in 0..count.min(total) {
            let other = at + random.up_to(total - 1 - at)?;
            take(if is_dense {
                places.swap(at as usize, other as usize);
                places[at as usize].into()
            } else {
                let here = moved.remove(&at).unwrap_or(at);
                if other == at { here } else { moved.insert(other, here).unwrap_or(other) }
            })?;
        }
        Ok(())
    }
}
