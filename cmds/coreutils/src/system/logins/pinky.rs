//! `pinky`: describe logged-in users, or named ones at length.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_sys::users::User;
use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use bstr::ByteSlice;

use super::{DAY, Record, hours_and_minutes, time_width};

pub const PINKY: Tool = crate::words::declare("pinky", run)
    .synopsis("Describe logged-in users")
    .usage("pinky [USER]...");

#[derive(Default)]
struct Args {
    is_long: bool,
    hides_home: bool,
    hides_project: bool,
    hides_plan: bool,
    hides_heading: bool,
    hides_name: bool,
    hides_origin: bool,
    hides_idle: bool,
    looks_up: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-l", "describe each USER at length", |args| args.is_long = true),
    Opt::flag("-b", "with -l, no home or shell", |args| args.hides_home = true),
    Opt::flag("-h", "with -l, no .project", |args| args.hides_project = true),
    Opt::flag("-p", "with -l, no .plan", |args| args.hides_plan = true),
    Opt::flag("-s", "a line for each login (default)", |args| args.is_long = false),
    Opt::flag("-f", "no heading", |args| args.hides_heading = true),
    Opt::flag("-w", "no full name", |args| args.hides_name = true),
    Opt::flag("-i", "nor host", |args| (args.hides_name, args.hides_origin) = (true, true)),
    Opt::flag("-q", "nor idle time", |args| {
        (args.hides_name, args.hides_origin, args.hides_idle) = (true, true, true)
    }),
    Opt::flag("--lookup", "give hosts their canonical names", |args| args.looks_up = true),
];

/// In the account's comment, `&` stands for the login name.
fn full_name(user: &User) -> String {
    let mut login = user.name.clone();
    login.iter_mut().take(1).for_each(u8::make_ascii_uppercase);
    let name = user.comment.split_str(",").next().unwrap_or_default();
    name.replace("&", login).to_str_lossy().into()
}

impl Args {
    fn describe(&self, out: &mut impl Write, login: &OsStr) -> io::Result<()> {
        write!(out, "Login name: {:28}In real life:  ", login.to_string_lossy())?;
        let Some(user) = User::named(login.as_bytes()) else { return writeln!(out, "???") };
        writeln!(out, "{}", full_name(&user))?;
        if !self.hides_home {
            let (home, shell) = (user.home.to_str_lossy(), user.shell.to_str_lossy());
            writeln!(out, "Directory: {home:29}Shell:  {shell}")?;
        }
        for (is_hidden, label, file) in
            [(self.hides_project, "Project: ", ".project"), (self.hides_plan, "Plan:\n", ".plan")]
        {
            if !is_hidden
                && let Ok(text) = std::fs::read(Path::new(OsStr::from_bytes(&user.home)).join(file))
            {
                out.write_all(&[label.as_bytes(), &text].concat())?;
            }
        }
        writeln!(out)
    }

    fn lay_out(&self, [login, name, line, idle, when, origin]: [&str; 6]) -> String {
        let cells = [
            Some(format!("{login:8}")),
            (!self.hides_name).then(|| format!("{name:19.19}")),
            Some(format!("{line:9}")),
            (!self.hides_idle).then(|| format!("{idle:6}")),
            Some(format!("{when:width$}", width = time_width())),
            (!self.hides_origin && !origin.is_empty()).then(|| origin.into()),
        ];
        cells.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn row(&self, it: &Record) -> String {
        let name =
            User::named(it.user.as_bytes()).map_or(format!("{:>19}", "???"), |it| full_name(&it));
        let terminal = it.terminal();
        let mark = terminal.map_or('?', |(is_open, _)| if is_open { ' ' } else { '*' });
        let idle = match terminal {
            None => "?????".into(),
            Some((_, ..60)) => String::new(),
            Some((_, seconds @ 60..DAY)) => hours_and_minutes(seconds),
            Some((_, seconds)) => format!("{}d", seconds / DAY),
        };
        let line = format!("{mark}{}", it.line);
        self.lay_out([&it.user, &name, &line, &idle, &it.when(), &it.origin(self.looks_up)])
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, logins) = crate::args::parse(call, OPTIONS)?;
    if args.is_long {
        if logins.is_empty() {
            return Err(Error::usage(
                "no username specified; at least one must be specified when using -l",
            ));
        }
        logins.iter().try_for_each(|login| args.describe(&mut call.out, login))?;
        return Ok(Exit::SUCCESS);
    }
    if !args.hides_heading {
        writeln!(call.out, "{}", args.lay_out(["Login", "Name", " TTY", "Idle", "When", "Where"]))?;
    }
    let is_wanted =
        |it: &&Record| logins.is_empty() || logins.iter().any(|login| *login == *it.user);
    for record in Record::all(None)?.iter().filter(|it| it.is_user()).filter(is_wanted) {
        writeln!(call.out, "{}", args.row(record))?;
    }
    Ok(Exit::SUCCESS)
}
