//! `who`: show who is logged in.

use std::io::Write;

use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Exit, Result, Tool};
use libc::{BOOT_TIME, DEAD_PROCESS, INIT_PROCESS, LOGIN_PROCESS, NEW_TIME, RUN_LVL, USER_PROCESS};

use super::{DAY, Record, hours_and_minutes, time_width, user_names};
use crate::args;
use crate::system::tty::terminal_name;

pub const WHO: Tool =
    crate::words::declare("who", run).synopsis("Show who is logged in").usage("who [-a] [FILE]");

#[derive(Default)]
struct Args {
    /// The kinds of record that were asked for.
    kinds: Vec<i16>,
    heading: bool,
    looks_up: bool,
    only_mine: bool,
    counts: bool,
    is_short: bool,
    shows_mesg: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --all", "-bdlprtTu", |args| {
        args.kinds.extend(RUN_LVL..=DEAD_PROCESS);
        args.shows_mesg = true;
    }),
    Opt::flag("-b --boot", "when the system started", |args| args.kinds.push(BOOT_TIME)),
    Opt::flag("-d --dead", "processes that have ended", |args| args.kinds.push(DEAD_PROCESS)),
    Opt::flag("-l --login", "terminals that await a login", |args| args.kinds.push(LOGIN_PROCESS)),
    Opt::flag("-p --process", "processes that init started", |args| args.kinds.push(INIT_PROCESS)),
    Opt::flag("-r --runlevel", "the run level", |args| args.kinds.push(RUN_LVL)),
    Opt::flag("-t --time", "changes of the clock", |args| args.kinds.push(NEW_TIME)),
    Opt::flag("-u --users", "users, with idle times", |args| args.kinds.push(USER_PROCESS)),
    Opt::flag("-H --heading", "name the columns", |args| args.heading = true),
    Opt::flag("--lookup", "give hosts their canonical names", |args| args.looks_up = true),
    Opt::flag("-m", "only the terminal on standard input", |args| args.only_mine = true),
    Opt::flag("-q --count", "only the names, and how many", |args| args.counts = true),
    Opt::flag("-s --short", "no idle times or process ids (default)", |args| args.is_short = true),
    Opt::flag("-T -w --mesg --message --writable", "whether each takes messages", |args| {
        args.shows_mesg = true
    }),
];

#[derive(Default)]
struct Row {
    user: String,
    mesg: Option<char>,
    line: String,
    when: String,
    idle: String,
    pid: String,
    comment: String,
    ending: String,
}

impl Args {
    fn wants(&self, kind: i16) -> bool {
        self.kinds.contains(&kind)
    }

    fn row(&self, it: &Record) -> Option<Row> {
        let event = |line: String| Row { line, when: it.when(), ..Row::default() };
        let process = Row {
            pid: it.pid.to_string(),
            comment: format!("id={}", it.id),
            ..event(it.line.clone())
        };
        Some(match it.kind {
            _ if it.is_user() && (self.kinds.is_empty() || self.wants(USER_PROCESS)) => {
                let (terminal, origin) = (it.terminal(), it.origin(self.looks_up));
                let idle = match terminal {
                    None => "  ?".into(),
                    Some((_, 0..60)) => "  .".into(),
                    Some((_, seconds @ 60..DAY)) => hours_and_minutes(seconds),
                    Some(_) => " old".into(),
                };
                let mesg =
                    Some(terminal.map_or('?', |(is_open, _)| if is_open { '+' } else { '-' }));
                let comment = if origin.is_empty() { origin } else { format!("({origin})") };
                Row { user: it.user.clone(), mesg, idle, comment, ..process }
            }
            kind if !self.wants(kind) => return None,
            BOOT_TIME => event("system boot".into()),
            NEW_TIME => event("clock change".into()),
            RUN_LVL => {
                let [level, last, ..] = it.pid.to_le_bytes().map(char::from);
                let comment = match last {
                    'N' => "last=S".into(),
                    ' '..='~' => format!("last={last}"),
                    _ => String::new(),
                };
                Row { comment, ..event(format!("run-level {level}")) }
            }
            INIT_PROCESS => process,
            LOGIN_PROCESS => Row { user: "LOGIN".into(), ..process },
            DEAD_PROCESS => {
                Row { ending: format!("term={} exit={}", it.ending[0], it.ending[1]), ..process }
            }
            _ => return None,
        })
    }

    fn lay_out(&self, row: &Row) -> String {
        let has_endings = self.wants(DEAD_PROCESS);
        let is_long = has_endings || !(self.is_short || self.kinds.is_empty());
        let has_idle =
            [DEAD_PROCESS, LOGIN_PROCESS, RUN_LVL, USER_PROCESS].iter().any(|&it| self.wants(it));
        let cells = [
            Some(format!("{:8}", row.user)),
            self.shows_mesg.then(|| row.mesg.unwrap_or(' ').into()),
            Some(format!("{:12} {:width$}", row.line, row.when, width = time_width())),
            (is_long && has_idle).then(|| format!("{:6}", row.idle)),
            is_long.then(|| format!("{:>10}", row.pid)),
            Some(format!("{:8}", row.comment)),
            has_endings.then(|| row.ending.clone()),
        ];
        cells.into_iter().flatten().collect::<Vec<_>>().join(" ").trim_end().into()
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse(call, OPTIONS)?;
    args::at_most(&operands, 2)?;
    // Any two operands are `who am i`.
    let mut records = Record::all(operands.first().filter(|_| operands.len() == 1))?;
    if args.counts {
        let names = user_names(&records);
        return crate::system::answer(
            call,
            format!("{}\n# users={}", names.join(" "), names.len()),
        );
    }
    if args.only_mine || operands.len() == 2 {
        let mine = terminal_name();
        records.retain(|it| {
            mine.as_ref().is_some_and(|mine| *mine == format!("/dev/{}", it.line).as_bytes())
        });
    }
    let heading = args.heading.then(|| {
        let [user, line, when, idle, pid, comment, ending] =
            ["NAME", "LINE", "TIME", "IDLE", "PID", "COMMENT", "EXIT"].map(String::from);
        Row { user, mesg: None, line, when, idle, pid, comment, ending }
    });
    for row in heading.into_iter().chain(records.iter().filter_map(|it| args.row(it))) {
        writeln!(call.out, "{}", args.lay_out(&row))?;
    }
    Ok(Exit::SUCCESS)
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use libc::utmpx;

    use super::*;

    #[test]
    fn each_kind_of_record_has_its_row() {
        let users = Args::default();
        let all =
            Args { kinds: (RUN_LVL..=DEAD_PROCESS).collect(), shows_mesg: true, ..Args::default() };
        for (args, kind, expected) in [
            (&users, USER_PROCESS, Some("root     pts/absent   WHEN (example.com:0)")),
            (&users, BOOT_TIME, None),
            (
                &all,
                USER_PROCESS,
                Some("root     ? pts/absent   WHEN   ?         20021 (example.com:0)"),
            ),
            (&all, RUN_LVL, Some("           run-level 5  WHEN                   last=S")),
            (
                &all,
                DEAD_PROCESS,
                Some("           pts/absent   WHEN             20021 id=ts/3  term=0 exit=0"),
            ),
        ] {
            let mut bytes = [0; size_of::<utmpx>()];
            for (at, field) in [
                (offset_of!(utmpx, ut_type), &kind.to_ne_bytes()[..]),
                (offset_of!(utmpx, ut_pid), &20021i32.to_ne_bytes()),
                (offset_of!(utmpx, ut_line), b"pts/absent"),
                (offset_of!(utmpx, ut_id), b"ts/3"),
                (offset_of!(utmpx, ut_user), b"root"),
                (offset_of!(utmpx, ut_host), b"example.com:0"),
            ] {
                bytes[at..][..field.len()].copy_from_slice(field);
            }
            let record = Record::read(&bytes);
            let line =
                args.row(&record).map(|row| args.lay_out(&row).replace(&record.when(), "WHEN"));
            assert_eq!(line.as_deref(), expected);
        }
    }
}
