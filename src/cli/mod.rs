//! The command line: a tool by name, or one of agentbox's own subcommands.

mod args;
mod doctor;
mod entry;
mod links;
mod log;
mod run;
mod serve;
mod tools;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use agentbox_sys::signal;
use agentbox_tool::output::{write_all, write_stderr};
use agentbox_tool::{Exit, Tool, installed};
use clap::{CommandFactory, FromArgMatches};

pub use entry::{Agentbox, builtin_tools, init};

use crate::base::Error;
use crate::runtime::unknown_tool;
use args::{Cli, Subcommand};

/// The exit code of a mistake in the command line or the configuration.
const MISTAKE: Exit = Exit::new(2);

/// A tool is dispatched before anything else is set up: no parser, no logging, no async runtime.
pub(crate) fn main(agentbox: Agentbox) -> Exit {
    let mut argv: Vec<OsString> = std::env::args_os().collect();
    let named = |word: &OsStr| installed().get(word.to_str()?);
    if let Some(tool) = argv.first().and_then(|word| named(Path::new(word).file_name()?)) {
        run_tool(tool, argv);
    }
    if let Some(tool) = argv.get(1).and_then(|word| named(word)) {
        argv.remove(0);
        run_tool(tool, argv);
    }
    own_command(agentbox, argv).unwrap_or_else(|error| {
        write_stderr(format!("agentbox: {error}\n").as_bytes());
        MISTAKE
    })
}

fn run_tool(tool: &Tool, argv: Vec<OsString>) -> ! {
    signal::restore_sigpipe();
    agentbox_tool::exit(agentbox_tool::run(tool, argv))
}

fn command(agentbox: Agentbox) -> clap::Command {
    Cli::command().name(agentbox.name).bin_name(agentbox.name).version(agentbox.version)
}

fn own_command(agentbox: Agentbox, argv: Vec<OsString>) -> Result<Exit, Error> {
    let cli = Cli::from_arg_matches(&command(agentbox).get_matches_from(argv))
        .unwrap_or_else(|error| error.exit());
    match cli.subcommand {
        Some(Subcommand::Mcp(args)) => block_on(serve::main(agentbox, args)),
        Some(Subcommand::Run(args)) => block_on(run::main(agentbox, args)),
        Some(Subcommand::Tools(args)) => block_on(tools::main(agentbox, args)),
        Some(Subcommand::Doctor(options)) => block_on(doctor::main(agentbox, options)),
        Some(Subcommand::Completions { shell }) => print(&completions(agentbox, shell)),
        Some(Subcommand::Tool(words)) => {
            let known = installed().names().into_iter().chain([
                "mcp",
                "run",
                "tools",
                "doctor",
                "completions",
            ]);
            Err(Error::invalid(unknown_tool(&words[0].to_string_lossy(), known, "list_tools")))
        }
        None => match (cli.install, cli.uninstall) {
            (Some(words), _) => links::install(words[0].as_ref(), &words[1..]),
            (_, Some(dir)) => links::uninstall(&dir),
            _ => print(
                &installed().names().iter().map(|name| format!("{name}\n")).collect::<String>(),
            ),
        },
    }
}

fn completions(agentbox: Agentbox, shell: clap_complete::Shell) -> String {
    // `[` would be syntax in the script, and nobody needs it completed.
    let tools = installed().names().into_iter().filter(|&name| name != "[").filter_map(|name| {
        let files = clap::Arg::new("ARG").num_args(0..).value_hint(clap::ValueHint::AnyPath);
        Some(clap::Command::new(name).about(installed().get(name)?.synopsis).arg(files))
    });
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut command(agentbox).subcommands(tools),
        agentbox.name,
        &mut script,
    );
    String::from_utf8_lossy(&script).into_owned()
}

/// Writes to stdout. A reader that has gone is no error.
fn print(text: &str) -> Result<Exit, Error> {
    match write_all(rustix::stdio::stdout(), text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::io("write error", &error))
        }
        _ => Ok(Exit::SUCCESS),
    }
}

/// One thread is enough: the work is done in other processes.
fn block_on(main: impl Future<Output = Result<Exit, Error>>) -> Result<Exit, Error> {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let tokio = tokio.map_err(|error| Error::io("cannot start", &error))?;
    let result = tokio.block_on(main);
    // A read of the terminal that nobody will answer must not hold up the exit.
    tokio.shutdown_timeout(std::time::Duration::from_millis(100));
    result
}
