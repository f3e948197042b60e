//! `nice`: print the niceness, or run a command with a changed one.

use std::ffi::OsString;
use std::io::Write;

use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use rustix::process::{getpriority_process, setpriority_process};

pub const NICE: Tool = Tool::new("nice", run)
    .synopsis("Run a command at a lower priority")
    .usage("nice [-n N] [COMMAND [ARG]...]")
    .group(Group::Shellutils)
    .caps(&[Cap::SpawnsProcesses])
    .fails_with(super::CANNOT_START);

const OPTIONS: &[Opt<Option<i64>>] = &[Opt::value(
    "-n --adjustment",
    "N",
    "add N to the niceness (default 10)",
    |adjustment, value| {
        options::number(&value, "adjustment").map(|number| *adjustment = Some(number))
    },
)];

fn run(call: &mut Call) -> Result<Exit> {
    let mut words = call.args().to_vec();
    // The old spellings: `-5` adds 5 and `--5` takes 5 away.
    for word in &mut words {
        let Some(number) =
            word.to_str().and_then(|word| word.strip_prefix('-')?.parse::<i64>().ok())
        else {
            break;
        };
        *word = OsString::from(format!("-n{number}"));
    }
    let mut adjustment = None;
    let argv = Parser::new(OPTIONS).stop_at_operand().parse_into(call, words, &mut adjustment)?;
    let current = getpriority_process(None).map_err(std::io::Error::from)?;
    let Some(word) = argv.first().cloned() else {
        if adjustment.is_some() {
            return Err(Error::usage("a command must be given with an adjustment"));
        }
        writeln!(call.out, "{current}")?;
        return Ok(Exit::SUCCESS);
    };
    if let Err(error) =
        setpriority_process(None, current + adjustment.unwrap_or(10).clamp(-39, 39) as i32)
    {
        call.warn(Error::io("cannot set niceness", &error.into()).message());
    }
    Subprocess::new(argv).authorize().map_err(|error| error.about(quote(word)))?.exec()
}
