//! `seq`: print a sequence of numbers.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::format::Layout;
use agentbox_sys::float::LongDouble;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use bstr::ByteSlice;
use num_bigint::BigInt;

use crate::args::{self, set};

pub const SEQ: Tool = Tool::new("seq", run)
    .synopsis("Print a sequence of numbers")
    .usage("seq [FIRST [STEP]] LAST")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly]);

/// The range of `long double`, as a power of ten.
const MOST_EXPONENT: isize = 4950;

#[derive(Default)]
struct Args {
    format: Option<OsString>,
    separator: Option<OsString>,
    terminator: Option<OsString>,
    equal_width: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-f --format",
        "FORMAT",
        "print with one of printf's %e, %f and %g",
        |args, text| set(&mut args.format, text),
    ),
    Opt::value("-s --separator", "TEXT", "put TEXT between numbers", |args, text| {
        set(&mut args.separator, text)
    }),
    Opt::value("-t --terminator", "TEXT", "put TEXT after the last", |args, text| {
        set(&mut args.terminator, text)
    }),
    Opt::flag("-w --equal-width", "pad with zeros to one width", |args| args.equal_width = true),
];

struct Operand {
    value: LongDouble,
    /// Its exact value, if it has no places.
    integer: Option<BigInt>,
    /// The columns before its point.
    whole: usize,
    /// The digits after it, unless it is a hexadecimal fraction.
    places: Option<usize>,
}

impl Operand {
    fn parse(word: &OsStr) -> Result<Self> {
        let invalid = || Error::usage(format!("invalid floating point argument: {}", quote(word)));
        let (value, length) = LongDouble::parse(word.as_bytes());
        let text = word.to_str().filter(|text| length > 0 && length == text.len());
        let text = text.ok_or_else(invalid)?.trim_start().trim_start_matches('+').to_lowercase();
        if text.contains("nan") {
            return Err(Error::usage(format!("invalid 'not-a-number' argument: {}", quote(word))));
        } else if text.contains(['x', 'i']) && (value.is_finite() || text.contains('i')) {
            let places = (!text.contains(['.', 'p'])).then_some(0);
            return Ok(Self { value, integer: None, whole: 0, places });
        }
        let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let exponent = exponent.parse::<isize>().ok();
        let exponent = exponent.filter(|it| (-MOST_EXPONENT..=MOST_EXPONENT).contains(it));
        let exponent = exponent.filter(|_| value.is_finite()).ok_or_else(invalid)?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let zeros = usize::try_from(exponent).ok().and_then(|it| it.checked_sub(fraction.len()));
        let integer = zeros.map(|zeros| [whole, fraction, &"0".repeat(zeros)].concat());
        Ok(Self {
            value,
            integer: integer.filter(|it| !it.starts_with("-0")).and_then(|it| it.parse().ok()),
            whole: whole.len()
                + usize::from(matches!(whole, "" | "-"))
                + exponent.max(0).unsigned_abs(),
            places: Some(fraction.len().saturating_sub_signed(exponent)),
        })
    }
}

/// One conversion of a float, and the text on each side of it.
struct Format {
    around: [Vec<u8>; 2],
    layout: Layout,
    letter: u8,
}

impl Format {
    fn parse(given: &OsStr) -> Result<Self> {
        fn plain(text: &mut &[u8]) -> Vec<u8> {
            let mut plain = Vec::new();
            while let [byte @ b'%', b'%', rest @ ..] | [byte @ (..=b'$' | b'&'..), rest @ ..] =
                *text
            {
                plain.push(*byte);
                *text = rest;
            }
            plain
        }
        let bad = |fault: &str| Error::new(format!("format {} {fault}", quote(given)));
        let mut text = given.as_bytes();
        let before = plain(&mut text);
        text = text.strip_prefix(b"%").ok_or_else(|| bad("has no % directive"))?;
        let layout = Layout::take(&mut text, b"'");
        text = text.strip_prefix(b"L").unwrap_or(text);
        let letter = *text.split_off_first().ok_or_else(|| bad("ends in %"))?;
        let around = [before, plain(&mut text)];
        if !b"aAeEfFgG".contains(&letter) {
            Err(bad(&format!("has unknown %{} directive", [letter].as_bstr())))
        } else if !text.is_empty() {
            Err(bad("has too many % directives"))
        } else if i32::try_from(layout.size()).is_err() {
            Err(bad("is too wide"))
        } else {
            Ok(Self { around, layout, letter })
        }
    }

    /// As many places as the first number or the step has.
    fn suited_to([first, step, last]: &[Operand; 3], equal_width: bool) -> Self {
        let (mut layout, around) = (Layout::default(), Default::default());
        let (Some(a), Some(b), Some(_)) = (first.places, step.places, last.places) else {
            return Self { around, layout, letter: b'g' };
        };
        let places = a.max(b);
        layout.precision = Some(places);
        if equal_width {
            layout.zeros = true;
            layout.width = first.whole.max(last.whole) + places + usize::from(places > 0);
        }
        Self { around, layout, letter: b'f' }
    }

    fn number(&self, value: LongDouble) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        self.layout.float(&mut text, self.letter, value).map(|()| text)
    }
}

fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    let parser = || Parser::new(OPTIONS).stop_at_operand();
    let mut words = call.args().to_vec();
    // A negative number ends the options, unless it is the value of one.
    let negative = (0..words.len()).find(|&at| {
        matches!(words[at].as_bytes(), [b'-', b'0'..=b'9' | b'.' | b'i' | b'I', ..])
            && parser().scan(&words[..at]).is_some_and(|scan| scan.operands.is_empty())
    });
    if let Some(at) = negative.filter(|&at| at == 0 || words[at - 1] != "--") {
        words.insert(at, "--".into());
    }
    args::parse_words(call, parser(), words)
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, words) = parse(call)?;
    let one = &OsString::from("1");
    let [first, step, last] = match &*words {
        [] => return Err(args::missing_operand(&words)),
        [last] => [one, one, last],
        [first, last] => [first, one, last],
        [first, step, last] => [first, step, last],
        [_, _, _, extra, ..] => return Err(args::extra_operand(extra)),
    };
    let operands = [Operand::parse(first)?, Operand::parse(step)?, Operand::parse(last)?];
    if operands[1].value.rank() == 0 {
        return Err(Error::usage(format!("invalid Zero increment value: {}", quote(step))));
    }
    let format = match &args.format {
        Some(_) if args.equal_width => {
            return Err(Error::usage(
                "format string may not be specified when printing equal width strings",
            ));
        }
        Some(text) => Format::parse(text)?,
        None => Format::suited_to(&operands, args.equal_width),
    };
    let [separator, terminator] = [&args.separator, &args.terminator]
        .map(|text| text.as_ref().map_or(&b"\n"[..], |text| text.as_bytes()));
    let mut list = List { out: &mut call.out, separator, has_begun: false };
    match operands.each_ref().map(|it| it.integer.as_ref().filter(|_| args.format.is_none())) {
        [Some(first), Some(step), Some(last)] => {
            list.integers([first, step, last], format.layout.width)?
        }
        _ => list.floats(operands.map(|operand| operand.value), &format)?,
    }
    if list.has_begun {
        call.out.write_all(terminator)?;
    }
    Ok(Exit::SUCCESS)
}

struct List<'a, W> {
    out: &'a mut W,
    separator: &'a [u8],
    has_begun: bool,
}

impl<W: Write> List<'_, W> {
    #[inline]
    fn item(&mut self, text: &[u8]) -> io::Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            self.out.write_all(self.separator)?;
        }
        self.out.write_all(text)
    }

    fn integers(&mut self, [first, step, last]: [&BigInt; 3], width: usize) -> io::Result<()> {
        let rises = *step > BigInt::ZERO;
        if let [Ok(first), Ok(step), Ok(last)] = [first, step, last].map(i64::try_from)
            && width == 0
        {
            if step == 1 && (0..=last).contains(&first) {
                return self.count_up(first, last);
            }
            let mut digits = itoa::Buffer::new();
            return std::iter::successors(Some(first), |number| number.checked_add(step))
                .take_while(|&number| if rises { number <= last } else { number >= last })
                .try_for_each(|number| self.item(digits.format(number).as_bytes()));
        }
        std::iter::successors(Some(first.clone()), |number| Some(number + step))
            .take_while(|number| if rises { number <= last } else { number >= last })
            .try_for_each(|number| self.item(format!("{number:0width$}").as_bytes()))
    }

    /// The commonest case, counted in the digits themselves.
    fn count_up(&mut self, first: i64, last: i64) -> io::Result<()> {
        self.item(first.to_string().as_bytes())?;
        let (start, mut text) =
            (self.separator.len(), [self.separator, first.to_string().as_bytes()].concat());
        for _ in first..last {
            let nines = text[start..].iter().rev().take_while(|&&digit| digit == b'9').count();
            let carried = text.len() - nines;
            text[carried..].iter_mut().for_each(|digit| *digit = b'0');
            if carried == start {
                text.insert(start, b'1')
            } else {
                text[carried - 1] += 1
            }
            self.out.write_all(&text)?;
        }
        Ok(())
    }

    fn floats(&mut self, [first, step, last]: [LongDouble; 3], format: &Format) -> io::Result<()> {
        let mut previous = None;
        for index in 0.. {
            let value = if index == 0 { first } else { first + step * index.into() };
            let text = format.number(value)?;
            let is_past = (value.rank() - last.rank()).signum() == step.rank().signum();
            // Rounding can carry the last number a little too far. It counts if it reads as LAST.
            let reads_as_last = || LongDouble::parse(&text).0.rank() == last.rank();
            if !is_past || (previous.is_some_and(|old| old != text) && reads_as_last()) {
                self.item(&[&*format.around[0], &text, &format.around[1]].concat())?;
            }
            if is_past {
                break;
            }
            previous = Some(text);
        }
        Ok(())
    }
}
