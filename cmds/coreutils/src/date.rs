//! `date`: print or set the date and time.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use agentbox_common::time::{Moment, Zone, now, parse_date};
use agentbox_sys::time::Tm;
use agentbox_tool::effects::Effects;
use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::{self, Opt, Parser, choose};
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Group, Result, Tool};
use rustix::time::{ClockId, Timespec, clock_getres, clock_settime};

use crate::args::{self, set, set_once};
use crate::calendar;

pub const DATE: Tool = Tool::new("date", run)
    .synopsis("Print or set the date and time")
    .usage("date [-u] [-d DATE] [+FORMAT]")
    .group(Group::Shellutils)
    .effects(|_, words| {
        let scan = options::scan(OPTIONS, words)?;
        let has_stamp = scan.operands.iter().any(|word| !word.as_bytes().starts_with(b"+"));
        Some(Effects::READS.writes_if(scan.has("-s") || has_stamp))
    });

#[derive(Default)]
struct Args {
    date: Option<OsString>,
    file: Option<OsString>,
    reference: Option<OsString>,
    resolution: bool,
    new: Option<OsString>,
    format: Option<Vec<u8>>,
    is_email: bool,
    utc: bool,
    debug: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-d --date",
        "DATE",
        "show DATE, such as @0, 2024-03-05 or '2 days ago'",
        |args, date| set(&mut args.date, date),
    ),
    Opt::value("-f --file", "FILE", "show the date on each line of FILE", |args, name| {
        set(&mut args.file, name)
    }),
    Opt::value("-r --reference", "FILE", "show when FILE was modified", |args, name| {
        set(&mut args.reference, name)
    }),
    Opt::flag("--resolution", "show the clock's resolution", |args| args.resolution = true),
    Opt::flag("-u --utc --universal --uct", "use universal time", |args| args.utc = true),
    Opt::optional(
        "-I --iso-8601",
        "UNIT",
        "ISO 8601, down to date, hours, minutes, seconds or ns",
        |args, unit| {
            let units = [
                ("hours", "T%H%:z"),
                ("minutes", "T%H:%M%:z"),
                ("date", ""),
                ("seconds", "T%T%:z"),
                ("ns", "T%T,%N%:z"),
            ];
            args.set_format(
                ["%Y-%m-%d", unit.map_or(Ok(""), |unit| choose("--iso-8601", &unit, &units))?]
                    .concat(),
            )
        },
    ),
    Opt::value("--rfc-3339", "UNIT", "RFC 3339, down to date, seconds or ns", |args, unit| {
        let units = [("date", ""), ("seconds", " %T%:z"), ("ns", " %T.%N%:z")];
        args.set_format(["%Y-%m-%d", choose("--rfc-3339", &unit, &units)?].concat())
    }),
    Opt::flag("-R --rfc-email --rfc-822 --rfc-2822", "as in e-mail", |args| args.is_email = true),
    Opt::value("-s --set", "DATE", "set the clock", |args, date| set(&mut args.new, date)),
    Opt::flag("--debug", "say on stderr how each date was read", |args| args.debug = true),
];

const NOTES: &str =
    "A FORMAT has strftime's conversions, and %N nanoseconds, %q quarter and %:z +hh:mm.
After the % may come - no padding, _ spaces, 0 zeros, ^ upper case, # other case, and a width.";

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut operands) = args::parse_with(call, Parser::new(OPTIONS).notes(NOTES))?;
    if args.is_email {
        args.set_format("%a, %d %b %Y %T %z")?;
    }
    let sources = [&args.date, &args.file, &args.reference].into_iter().flatten().count()
        + usize::from(args.resolution);
    if sources > 1 {
        return Err(Error::usage(
            "the options to specify dates for printing are mutually exclusive",
        ));
    } else if sources > 0 && args.new.is_some() {
        return Err(Error::usage("the options to print and set the time may not be used together"));
    } else if let Some(extra) = operands.get(1) {
        return Err(args::extra_operand(extra));
    }
    if let Some(format) = operands.pop_if(|word| word.as_bytes().starts_with(b"+")) {
        args.set_format(&format.into_vec()[1..])?;
    }
    if args.utc {
        agentbox_sys::environment::set("TZ", "UTC0");
    }
    let moment = if let Some(stamp) = operands.first() {
        if sources > 0 || args.new.is_some() {
            return Err(Error::usage(format!("the argument {} lacks a leading '+'", quote(stamp))));
        }
        (parse_stamp(stamp.as_bytes(), true).ok_or_else(|| invalid(stamp.as_bytes()))?, 0)
    } else if let Some(name) = &args.file {
        return args.print_each(call, name);
    } else if let Some(name) = &args.reference {
        crate::files::modified(
            &Path::new(name).metadata().map_err(|error| Error::io(shell_word(name), &error))?,
        )
    } else if let Some(date) = args.date.as_ref().or(args.new.as_ref()) {
        args.read(call, date.as_bytes())?
    } else if args.resolution {
        args.format.get_or_insert("%s.%N".into());
        let step = clock_getres(ClockId::Realtime);
        (step.tv_sec, step.tv_nsec)
    } else {
        now()
    };
    if (args.new.is_some() || !operands.is_empty())
        && let Err(error) =
            clock_settime(ClockId::Realtime, Timespec { tv_sec: moment.0, tv_nsec: moment.1 })
    {
        call.report(Error::io("cannot set date", &error.into()));
    }
    args.print(call, moment)?;
    Ok(call.status())
}

fn invalid(date: &[u8]) -> Error {
    Error::new(format!("invalid date {}", quote(OsStr::from_bytes(date))))
}

impl Args {
    fn set_format(&mut self, format: impl Into<Vec<u8>>) -> Result<()> {
        set_once(&mut self.format, format.into(), "multiple output formats specified")
    }

    fn read(&self, call: &mut Call, date: &[u8]) -> Result<Moment> {
        let moment = parse_date(date, now()).ok_or_else(|| invalid(date))?;
        if self.debug {
            call.warn(
                [b"read as ", &*calendar::format(b"%F %T.%N %z (@%s)", moment).unwrap_or_default()]
                    .concat(),
            );
        }
        Ok(moment)
    }

    fn print(&self, call: &mut Call, moment: Moment) -> Result<()> {
        let text = calendar::format(self.format.as_deref().unwrap_or(b"%a %b %e %T %Z %Y"), moment);
        let text = text.ok_or_else(|| {
            Error::new(format!("time {} is out of range", quote(moment.0.to_string())))
        })?;
        Ok(call.out.write_all(&[&*text, b"\n"].concat())?)
    }

    fn print_each(&self, call: &mut Call, name: &OsStr) -> Result<Exit> {
        let failed = |error| Error::io(shell_word(name), &error);
        let mut lines = LineReader::new(Input::open(name).map_err(failed)?, b'\n');
        while let Some(line) = lines.next_line().map_err(failed)? {
            match self.read(call, line.strip_suffix(b"\n").unwrap_or(line)) {
                Ok(moment) => self.print(call, moment)?,
                Err(error) => call.report(error),
            }
        }
        Ok(call.status())
    }
}

/// The seconds of `[[CC]YY]MMDDhhmm[.ss]`, or if the `year_is_last` of `MMDDhhmm[[CC]YY][.ss]`.
pub fn parse_stamp(text: &[u8], year_is_last: bool) -> Option<i64> {
    let (digits, seconds) = match text {
        [digits @ .., b'.', _, _] => (digits, &text[text.len() - 2..]),
        _ => (text, &b"00"[..]),
    };
    if !matches!(digits.len(), 8 | 10 | 12) || !digits.iter().chain(seconds).all(u8::is_ascii_digit)
    {
        return None;
    }
    let number =
        |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + i32::from(digit - b'0'));
    let (rest, year) = if year_is_last {
        digits.split_at(8)
    } else {
        (&digits[digits.len() - 8..], &digits[..digits.len() - 8])
    };
    let mut time = Zone::Local.split(now().0)?;
    time.tm_year = match (year.len(), number(year)) {
        (0, _) => time.tm_year,
        (2, year) => year + if year < 69 { 100 } else { 0 },
        (_, year) => year - 1900,
    };
    [time.tm_mon, time.tm_mday, time.tm_hour, time.tm_min] =
        [0, 2, 4, 6].map(|at| number(&rest[at..at + 2]));
    // A leap second is the first of the next minute.
    let leap = i32::from(number(seconds) == 60);
    (time.tm_mon, time.tm_sec, time.tm_isdst) = (time.tm_mon - 1, number(seconds) - leap, -1);
    let fields = |it: &Tm| [it.tm_year, it.tm_mon, it.tm_mday, it.tm_hour, it.tm_min, it.tm_sec];
    let given = fields(&time);
    let moment = Zone::Local.join(&mut time);
    (fields(&time) == given).then_some(moment + i64::from(leap))
}
