//! `tty`: print the name of the terminal on standard input.

use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Exit, Result, Tool};
use rustix::stdio::stdin;
use rustix::termios::{isatty, ttyname};

pub const TTY: Tool = crate::words::declare("tty", run)
    .synopsis("Print the terminal's name")
    .usage("tty [-s]")
    .fails_with(2);

const OPTIONS: &[Opt<bool>] =
    &[Opt::flag("-s --silent --quiet", "answer by the exit code alone", |silent| *silent = true)];

pub fn terminal_name() -> Option<Vec<u8>> {
    ttyname(stdin(), Vec::new()).ok().map(std::ffi::CString::into_bytes)
}

fn run(call: &mut Call) -> Result<Exit> {
    let (is_silent, []) = crate::args::exactly(call, OPTIONS)?;
    match terminal_name() {
        _ if is_silent => Ok(Exit::new((!isatty(stdin())).into())),
        Some(name) => super::answer(call, name),
        None => super::answer(call, "not a tty").and(Ok(Exit::FAILURE)),
    }
}
