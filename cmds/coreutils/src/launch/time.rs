//! `time`: run a command, and say what it used.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use agentbox_sys::process::Child;
use agentbox_sys::signal::{self, Disposition};
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use crate::args::set;

pub const TIME: Tool = Tool::new("time", run)
    .synopsis("Run a command and show the time and memory that it used")
    .usage("time [-pv] [-f FORMAT] [-o FILE] COMMAND [ARG]...")
    .group(Group::Shellutils)
    .caps(&[Cap::Destructive, Cap::SpawnsProcesses])
    .effects(|_, words| {
        let scan = Parser::new(OPTIONS).stop_at_operand().scan(words)?;
        Some(
            Effects::READS
                .spawns_if(true)
                .writes_if(scan.has("-o"))
                .destroys_if(scan.has("-o") && !scan.has("-a")),
        )
    })
    .fails_with(super::CANNOT_START);

#[derive(Default)]
struct Args {
    format: Option<OsString>,
    output: Option<OsString>,
    append: bool,
    quiet: bool,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-f --format", "FORMAT", "print FORMAT; the default is $TIME", |args, text| {
        set(&mut args.format, text)
    }),
    Opt::flag("-p --portability", "print POSIX's three lines", |args| {
        args.format = Some(PORTABLE.into())
    }),
    Opt::flag("-v --verbose", "print everything", |args| args.verbose = true),
    Opt::value("-o --output", "FILE", "print to FILE, not stderr", |args, name| {
        set(&mut args.output, name)
    }),
    Opt::flag("-a --append", "add to FILE", |args| args.append = true),
    Opt::flag("-q --quiet", "do not say that the command failed", |args| args.quiet = true),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

const NOTES: &str =
    "In a FORMAT: %e %E elapsed, %U user and %S system time, %P share of a processor,
%M most memory in KiB, %F %R page faults, %c %w switches, %I %O blocks, %x status, %C command.";

const PORTABLE: &str = "real %e\nuser %U\nsys %S";
const USUAL: &str = "%Uuser %Ssystem %Eelapsed %PCPU (%Xavgtext+%Davgdata %Mmaxresident)k\n%Iinputs+%Ooutputs (%Fmajor+%Rminor)pagefaults %Wswaps";
const VERBOSE: &str = "\tCommand being timed: \"%C\"
\tUser time (seconds): %U
\tSystem time (seconds): %S
\tPercent of CPU this job got: %P
\tElapsed (wall clock) time (h:mm:ss or m:ss): %E
\tAverage shared text size (kbytes): %X
\tAverage unshared data size (kbytes): %D
\tAverage stack size (kbytes): %p
\tAverage total size (kbytes): %K
\tMaximum resident set size (kbytes): %M
\tAverage resident set size (kbytes): %t
\tMajor (requiring I/O) page faults: %F
\tMinor (reclaiming a frame) page faults: %R
\tVoluntary context switches: %w
\tInvoluntary context switches: %c
\tSwaps: %W
\tFile system inputs: %I
\tFile system outputs: %O
\tSocket messages sent: %s
\tSocket messages received: %r
\tSignals delivered: %k
\tPage size (bytes): %Z
\tExit status: %x";

struct Outcome {
    status: ExitStatus,
    elapsed: Duration,
    usage: libc::rusage,
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, argv) = Parser::new(OPTIONS).stop_at_operand().notes(NOTES).parse(call)?;
    let word = argv.first().ok_or_else(|| Error::usage("missing program to run"))?;
    let open = |name| {
        let file = File::options()
            .create(true)
            .write(true)
            .append(args.append)
            .truncate(!args.append)
            .open(name);
        file.map_err(|error| Error::io(shell_word(name), &error))
    };
    let output = args.output.as_ref().map(open).transpose()?;
    let authorized = Subprocess::new(&argv)
        .authorize()
        .map_err(|error| error.about(format_args!("cannot run {}", word.display())))?;
    let start = Instant::now();
    let outcome = wait(authorized.spawn()?, start)?;
    let format = args.format.or_else(|| std::env::var_os("TIME")).unwrap_or(USUAL.into());
    let format = if args.verbose { VERBOSE.into() } else { format };
    let failure = match (outcome.status.code(), outcome.status.signal()) {
        _ if args.quiet || format == PORTABLE => String::new(),
        (Some(code @ 1..), _) => format!("Command exited with non-zero status {code}\n"),
        (_, Some(signal)) => format!("Command terminated by signal {signal}\n"),
        _ => String::new(),
    };
    let report = [failure.into(), outcome.describe(format.as_bytes(), &argv), "\n".into()].concat();
    match output {
        Some(mut file) => file.write_all(&report)?,
        None => write_stderr(&report),
    }
    Ok(outcome.status.into())
}

fn wait(child: Child, start: Instant) -> io::Result<Outcome> {
    // A key that ends the command must leave this process to report on it.
    signal::set(libc::SIGINT, Disposition::Ignore);
    signal::set(libc::SIGQUIT, Disposition::Ignore);
    let (status, usage) = child.wait_with_usage()?;
    Ok(Outcome { status, elapsed: start.elapsed(), usage })
}

impl Outcome {
    fn describe(&self, mut format: &[u8], argv: &[OsString]) -> Vec<u8> {
        let mut out = Vec::new();
        while let [first, after @ ..] = format {
            format = after.get(usize::from(b"%\\".contains(first))..).unwrap_or_default();
            match (first, after.first()) {
                (b'%', Some(b'C')) => out.extend(argv.join(OsStr::new(" ")).as_bytes()),
                (b'%', Some(&letter)) => {
                    out.extend(self.field(letter).map_or(vec![b'?', letter], Vec::from))
                }
                (b'%', None) => out.push(b'?'),
                (b'\\', Some(b'n')) => out.push(b'\n'),
                (b'\\', Some(b't')) => out.push(b'\t'),
                (b'\\', Some(b'\\')) => out.push(b'\\'),
                (b'\\', letter) => out.extend(b"?\\".iter().chain(letter)),
                _ => out.push(*first),
            }
        }
        out
    }

    fn field(&self, letter: u8) -> Option<String> {
        let usage = &self.usage;
        let milliseconds =
            |time: libc::timeval| time.tv_sec as u128 * 1000 + time.tv_usec as u128 / 1000;
        let (user, system, real) =
            (milliseconds(usage.ru_utime), milliseconds(usage.ru_stime), self.elapsed.as_millis());
        let seconds = |time: u128| format!("{}.{:02}", time / 1000, time % 1000 / 10);
        Some(match letter {
            b'%' => "%".into(),
            b'e' => seconds(real),
            b'U' => seconds(user),
            b'S' => seconds(system),
            b'E' if real >= 3_600_000 => {
                format!("{}:{:02}:{:02}", real / 3_600_000, real / 60_000 % 60, real / 1000 % 60)
            }
            b'E' => format!("{}:{:0>5}", real / 60_000, seconds(real % 60_000)),
            b'P' => ((user + system) * 100)
                .checked_div(real)
                .map_or("?%".into(), |share| format!("{share}%")),
            b'M' => usage.ru_maxrss.to_string(),
            b'F' => usage.ru_majflt.to_string(),
            b'R' => usage.ru_minflt.to_string(),
            b'I' => usage.ru_inblock.to_string(),
            b'O' => usage.ru_oublock.to_string(),
            b'c' => usage.ru_nivcsw.to_string(),
            b'w' => usage.ru_nvcsw.to_string(),
            // Linux keeps no count of these.
            b'D' | b'K' | b'W' | b'X' | b'k' | b'p' | b'r' | b's' | b't' => "0".into(),
            b'Z' => rustix::param::page_size().to_string(),
            b'x' => self.status.code().unwrap_or(0).to_string(),
            _ => return None,
        })
    }
}
