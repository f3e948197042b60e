//! The `job` tool. The server holds the jobs, and the patterns are matched here, inside the sandbox.

use std::ffi::{OsStr, OsString};
use std::io::Write;

use agentbox_regex::{Regex, RegexOptions, Syntax};
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::text::{cause, quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use serde_json::json;

use super::gate::ChannelGate;
use super::protocol::{
    Answer, JobEnd, JobOutput, JobQuery, JobSummary, Query, ReadFrom, ReadUntil,
};

pub(crate) const JOB_TOOL: Tool = Tool::new("job", run)
    .synopsis("List, read, wait for, type into or stop the background jobs, such as a server")
    .usage(
        "job list [--json] | output N [--all] | wait N [--for REGEX] | input N [-n] TEXT | stop N",
    )
    .group(Group::Shellutils)
    .caps(&[Cap::Destructive, Cap::Json])
    .effects(|_, words| {
        let only_looks = ["list", "output", "wait"]
            .iter()
            .any(|verb| words.first().is_some_and(|it| it == verb));
        only_looks.then_some(Effects::READS)
    })
    .fails_with(2);

/// A pattern is matched against so much of a line that has no end yet.
const LONGEST_OPEN_LINE: usize = 64 * 1024;

#[derive(Default)]
struct JobArgs {
    is_json: bool,
    is_all: bool,
    pattern: Option<OsString>,
    omits_enter: bool,
}

const OPTIONS: &[Opt<JobArgs>] = &[
    Opt::flag("--json", "list: give the list as JSON", |args| args.is_json = true),
    Opt::flag("--all", "output: all that is kept, not only what is new", |args| args.is_all = true),
    Opt::value(
        "--for",
        "REGEX",
        "wait: until the output matches, as for grep -P",
        |args, pattern| {
            args.pattern = Some(pattern);
            Ok(())
        },
    ),
    Opt::flag("-n", "input: do not press Enter, as for $'\\003', which is Ctrl-C", |args| {
        args.omits_enter = true
    }),
];

const NOTES: &str =
    "A call becomes a job when it is given `background`, or leaves processes running.";

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut words) = (JobArgs::default(), call.args().to_vec());
    // What is typed may look like an option.
    if let [verb, _, .., before, _] | [verb, before, _] = &words[..]
        && verb == "input"
        && before != "--"
    {
        words.insert(words.len() - 1, "--".into());
    }
    let operands = Parser::new(OPTIONS).notes(NOTES).parse_into(call, words, &mut args)?;
    let verb = operands.first().map_or("list".into(), |verb| verb.to_string_lossy());
    let owners = [
        ("list", "--json", args.is_json),
        ("output", "--all", args.is_all),
        ("wait", "--for", args.pattern.is_some()),
        ("input", "-n", args.omits_enter),
    ];
    if let Some((owner, option, _)) =
        owners.iter().find(|(owner, _, is_given)| *is_given && *owner != verb)
    {
        return Err(Error::usage(format!("{option} goes with `job {owner}`")));
    }
    match (&*verb, operands.get(1..).unwrap_or_default()) {
        ("list", []) => list(call, args.is_json),
        ("output", [job]) => output(call, number(job)?, args.is_all),
        ("wait", [job]) => wait(call, number(job)?, args.pattern.as_deref()),
        ("input", [job, text]) => {
            let mut keys = text.as_encoded_bytes().to_vec();
            keys.extend((!args.omits_enter).then_some(b'\r'));
            ask(JobQuery::Type { number: number(job)?, keys }).map(|_| Exit::SUCCESS)
        }
        ("stop", jobs @ [_, ..]) => {
            for job in jobs {
                match number(job).and_then(|number| ask(JobQuery::Stop(number))) {
                    Ok(Answer::JobStopped(message)) => writeln!(call.out, "{message}")?,
                    other => call.report(other.err().unwrap_or_else(out_of_turn)),
                }
            }
            Ok(call.status())
        }
        _ => Err(Error::usage(format!("usage: {}", JOB_TOOL.usage))),
    }
}

fn number(word: &OsStr) -> Result<u64> {
    options::number(word, "job number")
}

fn ask(query: JobQuery) -> Result<Answer> {
    let gate = ChannelGate::current()
        .ok_or_else(|| Error::new("only a call under `agentbox mcp` has jobs"))?;
    match gate.ask(&Query::Job(query)) {
        Ok(Answer::No(why)) => Err(Error::new(why)),
        Ok(answer) => Ok(answer),
        Err(error) => Err(Error::new(format!("cannot reach the server: {}", cause(&error)))),
    }
}

fn out_of_turn() -> Error {
    Error::new("the server answered another question")
}

fn list(call: &mut Call, is_json: bool) -> Result<Exit> {
    let Answer::Jobs(jobs) = ask(JobQuery::List)? else { return Err(out_of_turn()) };
    if is_json {
        let entry = |JobSummary { number, exit_code, seconds, command, ports }| {
            let state = if exit_code.is_some() { "ended" } else { "running" };
            json!({"number": number, "state": state, "exit_code": exit_code, "seconds": seconds, "command": command, "ports": ports})
        };
        writeln!(call.out, "{}", serde_json::Value::from_iter(jobs.into_iter().map(entry)))?;
        return Ok(Exit::SUCCESS);
    }
    for JobSummary { number, exit_code, seconds, command, ports } in jobs {
        let state = exit_code.map_or("running".into(), |code| format!("exit {code}"));
        let age = match seconds {
            ..120 => format!("{seconds}s"),
            120..7200 => format!("{}m", seconds / 60),
            _ => format!("{}h", seconds / 3600),
        };
        let ports: String = ports.iter().map(|port| format!("  [port {port}]")).collect();
        writeln!(call.out, "{number:<3} {state:8} {age:>4}  {command}{ports}")?;
    }
    Ok(Exit::SUCCESS)
}

/// Prints the next of a job's output.
fn read(
    call: &mut Call,
    number: u64,
    from: ReadFrom,
    until: ReadUntil,
) -> Result<(JobOutput, Option<JobEnd>)> {
    let Answer::JobRead(output, end) = ask(JobQuery::Read { number, from, until })? else {
        return Err(out_of_turn());
    };
    if output.dropped > 0 {
        writeln!(
            call.out,
            "[agentbox: {} bytes omitted; a job keeps only its latest output]",
            output.dropped
        )?;
    }
    call.out.write_all(&output.bytes)?;
    call.out.flush()?;
    Ok((output, end))
}

/// Says how the job ended, in place of the next result.
fn tell(call: &mut Call, number: u64, end: &JobEnd) -> Result<()> {
    call.warn(end.message.strip_prefix("job ").unwrap_or(&end.message));
    ask(JobQuery::Told { number, is_final: end.is_final }).map(drop)
}

fn output(call: &mut Call, number: u64, is_all: bool) -> Result<Exit> {
    let from = if is_all { ReadFrom::Start } else { ReadFrom::LastLook };
    match read(call, number, from, ReadUntil::Now)? {
        (_, Some(end)) => tell(call, number, &end)?,
        (output, None) if output.bytes.is_empty() => {
            call.warn(format!("{number} is running, and has printed nothing new"));
        }
        _ => {}
    }
    Ok(Exit::SUCCESS)
}

fn wait(call: &mut Call, number: u64, pattern: Option<&OsStr>) -> Result<Exit> {
    let bad_pattern = |error| Error::new(format!("--for: {error}"));
    let options = RegexOptions::new(Syntax::Perl).multi_line(true);
    let regex = pattern
        .map(|it| Regex::new(it.as_encoded_bytes(), options))
        .transpose()
        .map_err(bad_pattern)?;
    let event =
        if regex.is_some() { ReadUntil::OutputOrEnd } else { ReadUntil::OutputOrCommandEnd };
    let (mut from, mut until, mut text) = (ReadFrom::LastLook, ReadUntil::Now, Vec::new());
    loop {
        let (output, end) = read(call, number, from, until)?;
        (from, until) = (ReadFrom::Offset(output.next), event);
        if let Some(regex) = &regex {
            text.extend(
                output.shown_earlier.iter().chain(&output.bytes).filter(|&&it| it != b'\r'),
            );
            if !text.is_empty() && regex.is_match(&text).map_err(bad_pattern)? {
                return Ok(Exit::SUCCESS);
            }
            let open_line = memchr::memrchr(b'\n', &text).map_or(0, |at| at + 1);
            text.drain(..open_line.max(text.len().saturating_sub(LONGEST_OPEN_LINE)));
        }
        if let Some(end) = end.filter(|end| end.is_final || regex.is_none()) {
            tell(call, number, &end)?;
            let Some(pattern) = pattern else { return Ok(Exit::new(end.exit_code)) };
            return Err(Error::new(format!("no new output matched {}", quote(pattern)))
                .with_exit(end.exit_code.max(1)));
        }
    }
}
