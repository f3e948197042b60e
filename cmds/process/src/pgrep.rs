//! `pgrep` and `pkill`: find processes by name, and signal them.

use std::ffi::{OsStr, OsString};
use std::io::Write;

use agentbox_common::accounts::Accounts;
use agentbox_common::signal;
use agentbox_regex::{Extent, Regex, RegexOptions, Syntax};
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::{cause, quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, input};

use crate::table::{self, Process};
use crate::{parse_signal, signal_option};

pub const PGREP: Tool = Tool::new("pgrep", pgrep)
    .synopsis("Find running processes by name or command line")
    .usage("pgrep [-aflx] PATTERN")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly])
    .fails_with(2);

pub const PKILL: Tool = Tool::new("pkill", pkill)
    .synopsis("Signal or stop processes by name or command line")
    .usage("pkill [-SIGNAL] [-fx] PATTERN")
    .group(Group::Shellutils)
    .caps(&[Cap::Destructive])
    .fails_with(2);

/// The kernel keeps this much of a process's name.
const LONGEST_NAME: usize = 15;

#[derive(Clone, Copy, PartialEq)]
enum Age {
    Newest,
    Oldest,
}

#[derive(Default)]
struct Args {
    is_full: bool,
    is_exact: bool,
    ignores_case: bool,
    is_inverse: bool,
    skips_ancestors: bool,
    age: Option<Age>,
    ids: Option<Vec<i32>>,
    parents: Option<Vec<i32>>,
    groups: Option<Vec<i32>>,
    sessions: Option<Vec<i32>>,
    users: [Option<Vec<u32>>; 2],
    counts: bool,
    lists_name: bool,
    lists_command: bool,
    delimiter: Option<OsString>,
    signal: Option<i32>,
    echoes: bool,
}

const SHARED: &[Opt<Args>] = &[
    Opt::flag("-f --full", "match the whole command line, not the name", |a| a.is_full = true),
    Opt::flag("-x --exact", "the pattern must match all of it", |a| a.is_exact = true),
    Opt::flag("-i --ignore-case", "ignore case", |a| a.ignores_case = true),
    Opt::flag("-n --newest", "take only the newest", |a| a.age = Some(Age::Newest)),
    Opt::flag("-o --oldest", "take only the oldest", |a| a.age = Some(Age::Oldest)),
    Opt::flag("-c --count", "print how many match", |a| a.counts = true),
    Opt::flag("-A --ignore-ancestors", "leave out what this command runs under", |a| {
        a.skips_ancestors = true
    }),
    Opt::value("-P --parent", "PID,...", "only children of these", |a, list| {
        numbers(&list).map(|list| a.parents = Some(list))
    }),
    Opt::value("-g --pgroup", "PGID,...", "only these process groups", |a, list| {
        numbers(&list).map(|list| a.groups = Some(list))
    }),
    Opt::value("-s --session", "SID,...", "only these sessions", |a, list| {
        numbers(&list).map(|list| a.sessions = Some(list))
    }),
    Opt::value("-U --uid", "USER,...", "only these real users", |a, list| {
        users(&list).map(|list| a.users[0] = Some(list))
    }),
    Opt::value("-u --euid", "USER,...", "only these effective users", |a, list| {
        users(&list).map(|list| a.users[1] = Some(list))
    }),
    Opt::value("-F --pidfile", "FILE", "only the process whose id is in FILE", |a, file| {
        let text = input::read(&file).map_err(|error| Error::io(&file, &error))?;
        numbers(String::from_utf8_lossy(&text).trim().as_ref()).map(|list| a.ids = Some(list))
    }),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

const LISTING: &[Opt<Args>] = &[
    Opt::flag("-l --list-name", "print each name too", |a| a.lists_name = true),
    Opt::flag("-a --list-full", "print each command line too", |a| a.lists_command = true),
    Opt::flag("-v --inverse", "take those that do not match", |a| a.is_inverse = true),
    Opt::value("-d --delimiter", "TEXT", "print TEXT between them, not a newline", |a, text| {
        a.delimiter = Some(text);
        Ok(())
    }),
];

const SIGNALLING: &[Opt<Args>] = &[
    Opt::value("--signal", "SIGNAL", "send this, not TERM; also -SIGNAL", |a, word| {
        parse_signal(&word).map(|signal| a.signal = Some(signal))
    }),
    Opt::flag("-e --echo", "print what is signalled", |a| a.echoes = true),
];

const NOTES: &str = "In a call, only that call's processes and the server's jobs are seen.";

fn each<T>(list: &OsStr, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let items = list.to_str().and_then(|text| text.split(',').map(parse).collect());
    items.ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(list))))
}

fn numbers(list: &OsStr) -> Result<Vec<i32>> {
    each(list, "number", |word| word.parse().ok())
}

fn users(list: &OsStr) -> Result<Vec<u32>> {
    let accounts = Accounts::users();
    each(list, "user name", |word| accounts.parse(word.as_bytes()))
}

fn pgrep(call: &mut Call) -> Result<Exit> {
    let (mut args, words) = (Args::default(), call.args().to_vec());
    let found = select(call, LISTING, words, &mut args)?;
    if args.counts {
        writeln!(call.out, "{}", found.len())?;
    }
    let delimiter = args.delimiter.as_ref().map_or(&b"\n"[..], |text| text.as_encoded_bytes());
    for (at, process) in found.iter().enumerate().filter(|_| !args.counts) {
        write!(call.out, "{}", process.id)?;
        if args.lists_command || args.lists_name {
            let text = if args.lists_command { &process.command } else { &process.name };
            call.out.write_all(&[b" ", &text[..]].concat())?;
        }
        call.out.write_all(if at + 1 < found.len() { delimiter } else { b"\n" })?;
    }
    Ok(Exit::new(found.is_empty().into()))
}

fn pkill(call: &mut Call) -> Result<Exit> {
    let (mut args, mut words) = (Args::default(), call.args().to_vec());
    let mut options = words.iter().take_while(|word| *word != "--");
    if let Some(at) = options.position(|word| signal_option(word).is_some()) {
        args.signal = signal_option(&words.remove(at));
    }
    let (found, mut signalled) = (select(call, SIGNALLING, words, &mut args)?, 0);
    for process in &found {
        match signal::send(process.id, args.signal.unwrap_or(libc::SIGTERM)) {
            Ok(()) => {
                signalled += 1;
                if args.echoes {
                    call.out.write_all(&process.name)?;
                    writeln!(call.out, " killed (pid {})", process.id)?;
                }
            }
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => {
                call.warn(format!("killing pid {} failed: {}", process.id, cause(&error)))
            }
        }
    }
    if args.counts {
        writeln!(call.out, "{}", found.len())?;
    }
    Ok(Exit::new((signalled == 0).into()))
}

/// Reads the command line, and gives the processes that it describes.
fn select(
    call: &mut Call,
    own_options: &[Opt<Args>],
    words: Vec<OsString>,
    args: &mut Args,
) -> Result<Vec<Process>> {
    let options = [own_options, SHARED].concat();
    let patterns = Parser::new(&options).notes(NOTES).parse_into(call, words, args)?;
    let is_narrowed =
        [&args.ids, &args.parents, &args.groups, &args.sessions].iter().any(|list| list.is_some())
            || args.users.iter().any(Option::is_some)
            || args.age.is_some();
    let pattern = match &patterns[..] {
        [] if is_narrowed => None,
        [] => return Err(Error::usage("no matching criteria specified")),
        [pattern] => Some(pattern.as_encoded_bytes()),
        _ => return Err(Error::usage("only one pattern can be provided")),
    };
    let regex = pattern.map(|pattern| compile(pattern, args)).transpose()?;
    // A group or a session of 0 is this command's own.
    if let Some(own) = Process::read(std::process::id() as i32) {
        for (list, id) in [(&mut args.groups, own.group), (&mut args.sessions, own.session)] {
            list.iter_mut().flatten().filter(|it| **it == 0).for_each(|it| *it = id);
        }
    }
    let all = table::candidates(args.skips_ancestors);
    let mut found = all.map_err(|error| Error::io("/proc", &error).with_exit(3))?;
    found.retain(|process| matches(process, regex.as_ref(), args) != args.is_inverse);
    if let Some(age) = args.age {
        found.sort_by_key(|process| (process.started, process.id));
        let at = if age == Age::Newest { found.len().saturating_sub(1) } else { 0 };
        found = found.into_iter().skip(at).take(1).collect();
    }
    if found.is_empty() && !args.is_full && pattern.is_some_and(|it| it.len() > LONGEST_NAME) {
        call.warn(format!(
            "a name has at most {LONGEST_NAME} characters; -f matches the command line"
        ));
    }
    Ok(found)
}

fn compile(pattern: &[u8], args: &Args) -> Result<Regex> {
    let options = RegexOptions::new(Syntax::Extended).ignore_case(args.ignores_case);
    let options = if args.is_exact { options.extent(Extent::Whole) } else { options };
    Regex::new(pattern, options).map_err(|error| Error::new(format!("regex error: {error}")))
}

fn matches(process: &Process, regex: Option<&Regex>, args: &Args) -> bool {
    fn admits<T: PartialEq>(list: &Option<Vec<T>>, value: T) -> bool {
        list.as_ref().is_none_or(|list| list.contains(&value))
    }
    let text =
        if args.is_full && !process.is_own_script { &process.command } else { &process.name };
    admits(&args.ids, process.id)
        && admits(&args.parents, process.parent)
        && admits(&args.groups, process.group)
        && admits(&args.sessions, process.session)
        && args.users.iter().zip(process.users).all(|(list, user)| admits(list, user))
        && regex.is_none_or(|regex| regex.is_match(text).unwrap_or(false))
}
