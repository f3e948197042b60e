//! `printenv`: print environment variables.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Exit, Result, Tool};

pub const PRINTENV: Tool = crate::words::declare("printenv", run)
    .synopsis("Print environment variables")
    .usage("printenv [NAME]...")
    .shows_environment()
    .fails_with(2);

const OPTIONS: &[Opt<bool>] = &[Opt::flag("-0 --null", "end each with NUL", |zero| *zero = true)];

fn run(call: &mut Call) -> Result<Exit> {
    let (zero, names) = crate::args::parse_with(call, Parser::new(OPTIONS).stop_at_operand())?;
    let entries = agentbox_sys::environment::entries();
    let entries = || entries.iter().map(|entry| entry.as_bytes());
    let (mut found, mut status) =
        (Vec::from_iter(entries().filter(|_| names.is_empty())), Exit::SUCCESS);
    for name in names.iter().map(|name| name.as_bytes()) {
        let (before, is_name) = (found.len(), !name.is_empty() && !name.contains(&b'='));
        let values = entries().filter_map(|entry| entry.strip_prefix(name)?.strip_prefix(b"="));
        found.extend(values.filter(|_| is_name));
        if found.len() == before {
            status = Exit::FAILURE;
        }
    }
    for text in found {
        call.out.write_all(&[text, if zero { b"\0" } else { b"\n" }].concat())?;
    }
    Ok(status)
}
