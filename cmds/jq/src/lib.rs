//! The jq language, as jq 1.7 has it.
//!
//! The parser and the evaluator are ours rather than jaq's. jaq defines assignment without paths,
//! so its updates, its errors and the order of some outputs are not jq's; and it compiles its whole
//! library at each start, where this reads only the definitions that a program calls.

#![forbid(unsafe_code)]

mod builtins;
mod cli;
mod eval;
mod filter;
#[doc(hidden)]
pub mod fuzz;
mod host;
mod json;
mod parser;
mod signal;
mod stack;
mod value;

use std::io::Write;

use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use cli::Args;
use eval::Evaluator;
use host::{Host, Inputs};
use json::Style;
use signal::{Outcome, Signal, fail};
use value::Value;

/// The tools of this crate.
pub const TOOLS: &[Tool] = &[Tool::new("jq", run)
    .synopsis("Query and transform JSON")
    .usage("jq [-cenrRsS] [--arg NAME TEXT]... FILTER [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::ReadOnly, Cap::Json])
    .fails_with(BAD_USAGE)
    .shows_environment()];

const LAST_WAS_FALSE: u8 = 1;
const BAD_USAGE: u8 = 2;
const BAD_PROGRAM: u8 = 3;
const NO_OUTPUT: u8 = 4;
const FAILED: u8 = 5;

fn run(call: &mut Call) -> Result<Exit> {
    stack::anchor();
    let mut args = cli::parse(call)?;
    let setting =
        parser::Setting { arguments: &args.variables(), library_path: &args.library_path };
    let program = parser::parse(&args.filter()?, &setting).map_err(|mistake| {
        Error::new(format!("error: {mistake}\njq: 1 compile error")).with_exit(BAD_PROGRAM)
    })?;
    let inputs = Inputs::new(std::mem::take(&mut args.files), args.reading);
    let host = Host { inputs: inputs.into(), patterns: Default::default() };
    let mut printer = Printer { style: args.style(call), args: &args, call, buffer: Vec::new() };
    let code = process(&Evaluator::new(&program, &host), &host, &mut printer)?;
    let has_failed = host.inputs.borrow().has_failed();
    Ok(Exit::new(if has_failed { BAD_USAGE } else { code }))
}

/// Runs the program on each input, and gives the exit code.
fn process(evaluator: &Evaluator, host: &Host, printer: &mut Printer) -> Result<u8> {
    let args = printer.args;
    let next_input = || match args.null_input {
        true => Ok(Some(Value::Null)),
        false => host.inputs.borrow_mut().next_input(),
    };
    let (mut last_truth, mut last_failed) = (None, false);
    while let Some(input) = next_input()
        .map_err(|problem| Error::new(format!("parse error: {problem}")).with_exit(FAILED))?
    {
        let outcome = evaluator.run(input, &mut |output| {
            last_truth = Some(output.is_true());
            printer.print(&output)
        });
        last_failed = outcome.is_err();
        match outcome {
            Ok(()) | Err(Signal::Break(_)) => {}
            Err(Signal::Halt(code)) => return Ok(code),
            Err(Signal::Fatal(error)) => return Err(*error),
            Err(Signal::Error(error)) => {
                let remark = if error.as_str().is_some() { "" } else { " (not a string)" };
                printer.call.warn(format!(
                    "error (at {}){remark}: {}",
                    host.inputs.borrow().place(),
                    error.to_text()
                ));
            }
        }
        if args.null_input {
            break;
        }
    }
    Ok(match last_truth {
        _ if last_failed => FAILED,
        Some(false) if args.exit_status => LAST_WAS_FALSE,
        None if args.exit_status => NO_OUTPUT,
        _ => 0,
    })
}

struct Printer<'a> {
    call: &'a mut Call,
    args: &'a Args,
    style: Style,
    buffer: Vec<u8>,
}

impl Printer<'_> {
    fn print(&mut self, value: &Value) -> Outcome<()> {
        let terminator = self.args.terminator.unwrap_or("\n");
        self.buffer.clear();
        match value.as_str().filter(|_| self.args.raw_output) {
            Some(text) if terminator == "\0" && text.contains('\0') => {
                return fail("Cannot dump a string containing NUL with --raw-output0 option");
            }
            Some(text) if !self.style.ascii => self.buffer.extend_from_slice(text.as_bytes()),
            _ => {
                self.buffer.extend(self.args.reading.sequence.then_some(0x1e));
                self.style.write(value, &mut self.buffer);
            }
        }
        self.buffer.extend_from_slice(terminator.as_bytes());
        self.call.out.write_all(&self.buffer)?;
        if self.args.unbuffered {
            self.call.out.flush()?;
        }
        Ok(())
    }
}
