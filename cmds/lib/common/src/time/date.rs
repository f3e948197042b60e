//! Reads a date as `date -d` does. The `parse_datetime` crate takes an offset after a time for a
//! count, lets a weekday move a full date, and accepts times that the clocks skipped.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_sys::environment;
use agentbox_sys::time::Tm;
use rustix::time::{ClockId, clock_gettime};

use super::words::Token::*;
use super::words::{CalendarUnit, Number, Token, tokens};
use super::{Zone, format};

/// Seconds since the epoch, and nanoseconds past them.
pub type Moment = (i64, i64);

const SECOND: i128 = 1_000_000_000;

/// The present.
pub fn now() -> Moment {
    let now = clock_gettime(ClockId::Realtime);
    (now.tv_sec, now.tv_nsec)
}

/// The moment that `text` names. What it leaves open, or counts from, is taken from `start`.
/// A text that starts with `TZ="ZONE"` changes the environment for a while, so it needs one thread.
pub fn parse_date(text: &[u8], start: Moment) -> Option<Moment> {
    let Some(quoted) = text.trim_ascii_start().strip_prefix(b"TZ=\"") else {
        return parse_local(text, start);
    };
    let (zone, rest) = quoted.split_at(quoted.iter().position(|&byte| byte == b'"')?);
    if zone.contains(&0) {
        return None;
    }
    let before = environment::entries();
    environment::set("TZ", OsStr::from_bytes(zone));
    let moment = parse_local(&rest[1..], start);
    environment::replace(&before);
    moment
}

fn parse_local(text: &[u8], start: Moment) -> Option<Moment> {
    let tokens = tokens(text, &local_names(start.0))?;
    let mut date = Date::default();
    match *tokens {
        [Mark(b'@'), Plain(number) | Signed(number, _)] => return Some((number.value, 0)),
        [Mark(b'@'), Fraction(nanoseconds, _)] => return moment(nanoseconds),
        _ => {}
    }
    let mut rest = &*tokens;
    while !rest.is_empty() {
        rest = date.item(rest)?;
    }
    date.resolve(start)
}

fn moment(nanoseconds: i128) -> Option<Moment> {
    Some((nanoseconds.div_euclid(SECOND).try_into().ok()?, nanoseconds.rem_euclid(SECOND) as i64))
}

/// The local zone's name now, and its other one within the coming year.
fn local_names(now: i64) -> Vec<(Vec<u8>, i32)> {
    let quarters = (0..4).map(|quarter| now.saturating_add(quarter * 90 * 86_400));
    let times = quarters.filter_map(|seconds| Zone::Local.split(seconds));
    let mut names: Vec<_> = times.map(|time| (format(b"%Z", &time), time.tm_isdst)).collect();
    names.dedup_by_key(|name| name.1);
    if let [first, second, ..] = &mut *names
        && first.0 == second.0
    {
        first.1 = -1;
    }
    names
}

#[derive(Clone, Copy)]
enum GivenZone {
    /// Minutes east.
    Offset(i64),
    /// The local zone, with a `tm_isdst`.
    Local(i32),
}

#[derive(Default)]
struct Date {
    year: Option<Number>,
    month_and_day: Option<(i64, i64)>,
    /// Hours, minutes and nanoseconds.
    time: Option<(i64, i64, i128)>,
    /// Which one from now, and the day from Sunday.
    weekday: Option<(i64, i64)>,
    place: Option<GivenZone>,
    /// Years, months, days and nanoseconds to add, if any were given.
    relative: Option<[i128; 4]>,
}

/// Fills a part of a date, which may be given only once.
fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

type Rest<'a> = Option<&'a [Token]>;

impl Date {
    /// Takes one item, and returns what follows it.
    fn item<'a>(&mut self, tokens: &'a [Token]) -> Rest<'a> {
        let (done, rest) = match *tokens {
            [Plain(_), Half(_) | Mark(b':'), ..] => return self.time(tokens),
            [Plain(a), Mark(b'/'), Plain(b), Mark(b'/'), Plain(c), ref rest @ ..] => match a.digits
            {
                4.. => (self.day(Some(a), b.value, c.value), rest),
                _ => (self.day(Some(c), a.value, b.value), rest),
            },
            [Plain(month), Mark(b'/'), Plain(day), ref rest @ ..] => {
                (self.day(None, month.value, day.value), rest)
            }
            [Plain(year), Signed(month, _), Signed(day, _), ref rest @ ..] => {
                self.day(Some(year), -month.value, -day.value)?;
                return match rest {
                    [Mark(b'T'), Plain(_), Mark(b':') | Signed(..), ..] => self.time(&rest[1..]),
                    [Mark(b'T'), ..] => None,
                    _ => Some(rest),
                };
            }
            [Plain(number), Signed(count, _), CalendarUnit(unit, size), ref rest @ ..] => {
                self.number(number)?;
                (self.add(unit, whole(count.value, size)), rest)
            }
            [Plain(_), Signed(..), ..] => return self.time(tokens),
            [Plain(day), Month(month), Plain(year), ref rest @ ..] => {
                (self.day(Some(year), month, day.value), rest)
            }
            [Plain(day), Month(month), Signed(year, _), ref rest @ ..] => {
                (self.day(Some(Number { value: -year.value, ..year }), month, day.value), rest)
            }
            [Month(month), Signed(day, _), Signed(year, _), ref rest @ ..] => {
                (self.day(Some(Number { value: -year.value, ..year }), month, -day.value), rest)
            }
            [Month(month), Plain(day), Mark(b','), Plain(year), ref rest @ ..] => {
                (self.day(Some(year), month, day.value), rest)
            }
            [Plain(day), Month(month), ref rest @ ..]
            | [Month(month), Plain(day), ref rest @ ..] => (self.day(None, month, day.value), rest),
            [Weekday(day), Mark(b','), ref rest @ ..] | [Weekday(day), ref rest @ ..] => {
                (once(&mut self.weekday, (0, day)), rest)
            }
            [Plain(Number { value: nth, .. }) | Ordinal(nth), Weekday(day), ref rest @ ..] => {
                (once(&mut self.weekday, (nth, day)), rest)
            }
            [Plain(count) | Signed(count, _), CalendarUnit(unit, size), ref rest @ ..] => {
                return self.directed(unit, whole(count.value, size), rest);
            }
            [Ordinal(count), CalendarUnit(unit, size), ref rest @ ..] => {
                return self.directed(unit, whole(count, size), rest);
            }
            [Fraction(amount, _), CalendarUnit(CalendarUnit::Second, _), ref rest @ ..] => {
                return self.directed(CalendarUnit::Second, amount, rest);
            }
            [CalendarUnit(unit, size), ref rest @ ..] => {
                return self.directed(unit, whole(1, size), rest);
            }
            [Shift(days), ref rest @ ..] => (self.add(CalendarUnit::Day, whole(days, 1)), rest),
            [Plain(number), ref rest @ ..] => (self.number(number), rest),
            _ => return self.zone(tokens),
        };
        done.map(|()| rest)
    }

    fn zone<'a>(&mut self, tokens: &'a [Token]) -> Rest<'a> {
        let (place, rest) = match *tokens {
            [Local(_), Dst, ref rest @ ..] => (GivenZone::Local(1), rest),
            [Local(is_dst), ref rest @ ..] => (GivenZone::Local(is_dst), rest),
            [Mark(b'J'), ref rest @ ..] => (GivenZone::Local(-1), rest),
            [Mark(b'T'), ref rest @ ..] => (GivenZone::Offset(-7 * 60), rest),
            [Zone(east, false), Dst, ref rest @ ..] => (GivenZone::Offset(east + 60), rest),
            [Zone(east, false), Signed(count, _), CalendarUnit(unit, size), ref rest @ ..] => {
                self.add(unit, whole(count.value, size))?;
                (GivenZone::Offset(east), rest)
            }
            [Zone(east, false), Signed(..), ..] => {
                let (further, rest) = offset(&tokens[1..])?;
                (GivenZone::Offset(east + further), rest)
            }
            [Zone(east, _), ref rest @ ..] => (GivenZone::Offset(east), rest),
            _ => return None,
        };
        once(&mut self.place, place).map(|()| rest)
    }

    fn day(&mut self, year: Option<Number>, month: i64, day: i64) -> Option<()> {
        self.year = year;
        once(&mut self.month_and_day, (month, day))
    }

    fn time<'a>(&mut self, tokens: &'a [Token]) -> Rest<'a> {
        let [Plain(Number { value: mut hour, .. }), ref rest @ ..] = *tokens else { return None };
        let (minute, rest) = match rest {
            [Mark(b':'), Plain(minute), rest @ ..] => (minute.value, rest),
            _ => (0, rest),
        };
        let (nanoseconds, mut rest) = match rest {
            [Mark(b':'), Plain(second), rest @ ..] => (whole(second.value, 1), rest),
            [Mark(b':'), Fraction(nanoseconds, false), rest @ ..] => (*nanoseconds, rest),
            _ => (0, rest),
        };
        if let [Half(half), after @ ..] = rest {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + half)?;
            rest = after;
        } else if let [Signed(..), ..] = rest {
            let east;
            (east, rest) = offset(rest)?;
            once(&mut self.place, GivenZone::Offset(east))?;
        }
        once(&mut self.time, (hour, minute, nanoseconds)).map(|()| rest)
    }

    /// A number by itself is a year, a whole date or a time, by what came before and by its length.
    fn number(&mut self, number: Number) -> Option<()> {
        let Number { value, digits } = number;
        let lacks_year = self.month_and_day.is_some() && self.year.is_none();
        if lacks_year && self.relative.is_none() && (self.time.is_some() || digits > 2) {
            return once(&mut self.year, number);
        }
        match digits {
            ..=2 => once(&mut self.time, (value, 0, 0)),
            3 | 4 => once(&mut self.time, (value / 100, value % 100, 0)),
            _ => {
                let year = Number { value: value / 10_000, digits: digits - 4 };
                self.day(Some(year), value / 100 % 100, value % 100)
            }
        }
    }

    fn directed<'a>(&mut self, unit: CalendarUnit, amount: i128, rest: &'a [Token]) -> Rest<'a> {
        match rest {
            [Direction(sign), rest @ ..] => {
                self.add(unit, amount * i128::from(*sign)).map(|()| rest)
            }
            _ => self.add(unit, amount).map(|()| rest),
        }
    }

    /// `amount` is in billionths of the unit.
    fn add(&mut self, unit: CalendarUnit, amount: i128) -> Option<()> {
        let (at, amount) = match unit {
            CalendarUnit::Year => (0, amount / SECOND),
            CalendarUnit::Month => (1, amount / SECOND),
            CalendarUnit::Day => (2, amount / SECOND),
            CalendarUnit::Hour => (3, amount * 3600),
            CalendarUnit::Minute => (3, amount * 60),
            CalendarUnit::Second => (3, amount),
        };
        let sum = &mut self.relative.get_or_insert_default()[at];
        sum.checked_add(amount).map(|new| *sum = new)
    }

    fn resolve(&self, start: Moment) -> Option<Moment> {
        let mut time = Zone::Local.split(start.0)?;
        let names_a_day = self.month_and_day.is_some() || self.weekday.is_some();
        let mut nanoseconds = i128::from(start.1);
        if let Some(Number { value, digits }) = self.year {
            let century = if value < 69 { 2000 } else { 1900 };
            let year = if digits == 2 && value >= 0 { value + century } else { value };
            time.tm_year = year.checked_sub(1900)?.try_into().ok()?;
        }
        if let Some((month, day)) = self.month_and_day {
            time.tm_mon = month.checked_sub(1)?.try_into().ok()?;
            time.tm_mday = day.try_into().ok()?;
        }
        if self.time.is_some() || names_a_day || self.relative.is_none() {
            let (hour, minute, fine) = self.time.unwrap_or_default();
            (time.tm_hour, time.tm_min) = (hour.try_into().ok()?, minute.try_into().ok()?);
            (time.tm_sec, nanoseconds) = ((fine / SECOND).try_into().ok()?, fine % SECOND);
            time.tm_isdst = -1;
        }
        let (zone, east) = match self.place {
            Some(GivenZone::Offset(east)) => (Zone::Utc, east),
            Some(GivenZone::Local(is_dst)) => {
                time.tm_isdst = is_dst;
                (Zone::Local, 0)
            }
            None => (Zone::Local, 0),
        };
        let join = |time: &mut Tm| {
            Some(zone.join(time)).filter(|&at| at != -1 || matches!(time.tm_year, 69 | 70))
        };
        let fields =
            |it: &Tm| [it.tm_year, it.tm_mon, it.tm_mday, it.tm_hour, it.tm_min, it.tm_sec];
        let given = time;
        let mut seconds = join(&mut time).filter(|_| fields(&time) == fields(&given))?;
        let plus = |field: i32, more: i128| i32::try_from(more.checked_add(field.into())?).ok();
        if let Some((nth, day)) = self.weekday.filter(|_| self.month_and_day.is_none()) {
            let ahead = (day - i64::from(time.tm_wday)).rem_euclid(7);
            let weeks = i128::from(nth) - i128::from(nth > 0 && ahead != 0);
            (time.tm_mday, time.tm_isdst) = (plus(time.tm_mday, weeks * 7 + ahead as i128)?, -1);
            seconds = join(&mut time)?;
        }
        let [years, months, days, fine] = self.relative.unwrap_or_default();
        if [years, months, days] != [0; 3] {
            time = Tm {
                tm_year: plus(time.tm_year, years)?,
                tm_mon: plus(time.tm_mon, months)?,
                tm_mday: plus(time.tm_mday, days)?,
                ..given
            };
            seconds = join(&mut time)?;
        }
        moment((whole(seconds, 1) - whole(east, 60) + nanoseconds).checked_add(fine)?)
    }
}

/// So many times `size`, in billionths.
fn whole(count: i64, size: i64) -> i128 {
    i128::from(count) * i128::from(size) * SECOND
}

/// The minutes east of `+5`, `+0530` or `+05:30`, and what follows.
fn offset(tokens: &[Token]) -> Option<(i64, &[Token])> {
    let [Signed(number, is_west), ref rest @ ..] = *tokens else { return None };
    let size = number.value.abs().min(9999);
    let (minutes, rest) = match rest {
        [Mark(b':'), Plain(minutes), rest @ ..] => (size * 60 + minutes.value.min(9999), rest),
        _ if number.digits <= 2 => (size * 60, rest),
        _ => (size / 100 * 60 + size % 100, rest),
    };
    (minutes <= 24 * 60).then_some((if is_west { -minutes } else { minutes }, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_time_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let seconds = rng.i64(-20_000_000_000..400_000_000_000);
            let time = Zone::Utc.split(seconds).unwrap();
            for pattern in ["%Y-%m-%dT%TZ", "%a, %d %b %Y %T +0000", "%b %e %r UTC %Y"] {
                let text = format(pattern.as_bytes(), &time);
                assert_eq!(parse_date(&text, (0, 0)), Some((seconds, 0)), "{pattern} {seconds}");
            }
        }
    }

    #[test]
    fn no_mix_of_words_panics() {
        let words = "1 -3 +0530 9223372036854775807 -9223372036854775807 2.5 : / , T @ ( may fri pm UTC ago years hours fortnight next";
        let words: Vec<_> = words.split(' ').collect();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut is_date = |_: &u32| {
            let text: Vec<_> = (0..rng.usize(..6)).map(|_| *rng.choice(&words).unwrap()).collect();
            parse_date(text.join(" ").as_bytes(), (0, 0)).is_some()
        };
        assert!((0..20_000).filter(&mut is_date).count() > 1000);
    }
}
