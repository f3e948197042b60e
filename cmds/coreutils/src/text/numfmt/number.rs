//! Reads and writes a number with a unit. The steps are in `long double`, which decides how ties round.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_sys::float::{Conversion, LongDouble};
use agentbox_tool::text::quote;
use bstr::ByteSlice;

use super::args::{Args, Round, Scale};
use crate::text::skip;

const UNITS: &[u8] = b"KMGTPEZYRQ";
/// The most digits that are printed with no unit, and that are read.
const MOST_EXACT: usize = 18;
const MOST_DIGITS: usize = 33;

fn power(base: i64, exponent: usize) -> LongDouble {
    (0..exponent).fold(1.into(), |product, _| product * base.into())
}

fn is_below(value: LongDouble, limit: i64) -> bool {
    value.rank().abs() < LongDouble::from(limit).rank()
}

/// Divides until less than `base` is left, and says how often.
fn reduce(mut value: LongDouble, base: i64) -> (LongDouble, usize) {
    let mut count = 0;
    while !is_below(value, base) {
        (value, count) = (value / base.into(), count + 1);
    }
    (value, count)
}

/// The value, and how many places it is written with.
pub fn read(args: &Args, text: &[u8]) -> Result<(LongDouble, usize), String> {
    let shown = |text| quote(OsStr::from_bytes(text));
    let start = usize::from(text.starts_with(b"-"));
    let point = skip(text, start, u8::is_ascii_digit);
    let end = if text.get(point) == Some(&b'.') {
        skip(text, point + 1, u8::is_ascii_digit)
    } else {
        point
    };
    let (whole, fraction) = (&text[start..point], text.get(point + 1..end).unwrap_or_default());
    if if end > point { fraction } else { whole }.is_empty() {
        return Err(format!("invalid number: {}", shown(text)));
    }
    if [whole, fraction].iter().any(|part| part.trim_start_with(|it| it == '0').len() > MOST_DIGITS)
    {
        return Err(format!("value too large to be converted: {}", shown(text)));
    }
    let sign = LongDouble::from(if start == 0 { 1 } else { -1 });
    let integer = |digits: &[u8]| {
        digits
            .iter()
            .fold(LongDouble::from(0), |sum, digit| sum * 10.into() + i64::from(digit & 15).into())
    };
    let mut value = sign * (integer(whole) + integer(fraction) / power(10, fraction.len()));
    let mut places = fraction.len();
    let mut rest = match &args.unit_separator {
        Some(gap) => text[end..].strip_prefix(&**gap).unwrap_or(&text[end..]),
        None => &text[skip(text, end, |byte| b" \t".contains(byte))..],
    };
    if let [letter, after @ ..] = rest {
        let unit = UNITS.find_byte(if *letter == b'k' { b'K' } else { *letter });
        let unit = unit.ok_or_else(|| format!("invalid suffix in input: {}", shown(text)))?;
        let base;
        (base, rest) = match (args.from, after) {
            (Scale::None, _) => {
                return Err(format!(
                    "rejecting suffix in input: {} (consider using --from)",
                    shown(text)
                ));
            }
            (Scale::Auto | Scale::IecI, [b'i', after @ ..]) => (1024, after),
            (Scale::IecI, _) => {
                return Err(format!("missing 'i' suffix in input: {} (e.g Ki/Mi/Gi)", shown(text)));
            }
            (Scale::Iec, _) => (1024, after),
            (Scale::Auto | Scale::Si, _) => (1000, after),
        };
        (value, places) = (value * power(base, unit + 1), 0);
    }
    if !rest.iter().all(|byte| b" \t".contains(byte)) {
        return Err(format!("invalid suffix in input {}: {}", shown(text), shown(rest)));
    }
    let [from, to] = [args.from_unit, args.to_unit].map(|size| LongDouble::from(size.unwrap_or(1)));
    Ok((value * from / to, places))
}

fn round(value: LongDouble, places: usize, method: Round) -> LongDouble {
    let scale = power(10, places);
    let (value, sign) = (value * scale, value.rank().signum() as i64);
    let nudge = if method == Round::Nearest { sign } else { 0 };
    let Some(whole) = (value + LongDouble::from(nudge) / 2.into()).truncated() else {
        return value / scale;
    };
    let goes_out = match method {
        Round::Up => sign > 0,
        Round::Down => sign < 0,
        Round::FromZero => true,
        Round::TowardsZero | Round::Nearest => false,
    };
    let step = if goes_out && LongDouble::from(whole).rank() != value.rank() { sign } else { 0 };
    (LongDouble::from(whole) + step.into()) / scale
}

fn text(value: LongDouble, letter: u8, precision: Option<usize>) -> Vec<u8> {
    let mut text = Vec::new();
    value.write(Conversion { letter, precision, alternate: false }, &mut text);
    text
}

/// The number and its unit. `places` counts where neither a unit nor the format decides.
pub fn write(args: &Args, value: LongDouble, places: usize) -> Result<Vec<u8>, String> {
    let (given, shown) = (args.format.places, || text(value, b'g', None).as_bstr().to_string());
    let digits = if value.is_finite() { reduce(value, 10).1 } else { usize::MAX };
    if digits >= MOST_DIGITS {
        return Err(format!(
            "value too large to be printed: '{}' (cannot handle values > 999Q)",
            shown()
        ));
    }
    let (value, places, unit) = match (args.to, given.unwrap_or(places)) {
        (Scale::None, places) if digits + places > MOST_EXACT => {
            let (what, shown) = match places {
                0 => ("value", shown()),
                _ => ("value/precision", format!("{}/{places}", shown())),
            };
            return Err(format!("{what} too large to be printed: '{shown}' (consider using --to)"));
        }
        (Scale::None, places) => (round(value, places, args.round), places, 0),
        _ => {
            let base = if args.to == Scale::Si { 1000 } else { 1024 };
            let (value, unit) = reduce(value, base);
            let kept = given.map_or(usize::from(is_below(value, 10)), |it| it.min(unit * 3));
            let (value, carry) = reduce(round(value, kept, args.round), base);
            let has_tenths = unit + carry > 0 && is_below(value, 10);
            (value, given.unwrap_or(has_tenths.into()), unit + carry)
        }
    };
    let mut out = text(value, b'f', Some(places));
    let sign = usize::from(out.starts_with(b"-"));
    out.splice(sign..sign, vec![b'0'; args.format.zeros.saturating_sub(out.len())]);
    if let Some(index) = unit.checked_sub(1) {
        let too_large = || format!("value too large to be printed: '{}'", shown());
        out.extend(args.unit_separator.iter().flatten());
        out.push(match *UNITS.get(index).ok_or_else(too_large)? {
            b'K' if args.to == Scale::Si => b'k',
            letter => letter,
        });
        out.extend((args.to == Scale::IecI).then_some(b'i'));
    }
    Ok(out)
}
