//! `uptime`: show how long the system has run, as procps does.

use agentbox_common::time::{Zone, now};
use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Exit, Result, Tool};
use rustix::time::{ClockId, clock_gettime};

use super::{DAY, Record, user_names};
use crate::system::answer;

pub const UPTIME: Tool = crate::words::declare("uptime", run)
    .synopsis("Show how long the system has run")
    .usage("uptime [-ps]");

#[derive(Default)]
enum Form {
    #[default]
    Summary,
    Words,
    Start,
}

const OPTIONS: &[Opt<Form>] = &[
    Opt::flag("-p --pretty", "only that, in words", |form| *form = Form::Words),
    Opt::flag("-s --since", "when it started", |form| *form = Form::Start),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (form, []) = crate::args::exactly(call, OPTIONS)?;
    let (now, up) = (now().0, clock_gettime(ClockId::Boottime).tv_sec);
    let clock =
        |time, pattern: &str| Zone::Local.format(time, pattern.as_bytes()).unwrap_or_default();
    match form {
        Form::Words => answer(call, format!("up {}", in_words(up))),
        Form::Start => answer(call, clock(now - up, "%Y-%m-%d %H:%M:%S")),
        Form::Summary => {
            let users = user_names(&Record::all(None)?).len();
            let loads =
                rustix::system::sysinfo().loads.map(|it| format!("{:.2}", it as f64 / 65536.0));
            let (up, plural, loads) =
                (in_short(up), if users > 1 { "s" } else { "" }, loads.join(", "));
            let rest = format!(" up {up}, {users:2} user{plural},  load average: {loads}");
            answer(call, [clock(now, " %H:%M:%S"), rest.into()].concat())
        }
    }
}

fn counted(count: i64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

fn in_short(seconds: i64) -> String {
    let days = if seconds < DAY { String::new() } else { counted(seconds / DAY, "day") + ", " };
    match (seconds % DAY / 3600, seconds % 3600 / 60) {
        (0, minutes) => format!("{days}{minutes} min"),
        (hours, minutes) => format!("{days}{hours:2}:{minutes:02}"),
    }
}

fn in_words(mut seconds: i64) -> String {
    let units =
        [("year", 365 * DAY), ("week", 7 * DAY), ("day", DAY), ("hour", 3600), ("minute", 60)];
    let parts = units.into_iter().filter_map(|(unit, length)| {
        let count = seconds / length;
        seconds %= length;
        (count > 0).then(|| counted(count, unit))
    });
    parts.reduce(|all, part| format!("{all}, {part}")).unwrap_or_else(|| counted(0, "minute"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_given_in_its_largest_units() {
        for (seconds, short, words) in [
            (59, "0 min", "0 minutes"),
            (3660, " 1:01", "1 hour, 1 minute"),
            (DAY + 120, "1 day, 2 min", "1 day, 2 minutes"),
            (16 * DAY + 36_000, "16 days, 10:00", "2 weeks, 2 days, 10 hours"),
        ] {
            assert_eq!([in_short(seconds), in_words(seconds)], [short, words]);
        }
    }
}
