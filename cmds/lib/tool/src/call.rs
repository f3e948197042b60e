//! One run of a tool: its arguments, its output, and the place where its errors are printed.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use agentbox_sys::process;

use crate::input::Input;
use crate::output::{Out, write_stderr};
use crate::{Error, Exit, Tool};

/// What a tool's function is given.
#[non_exhaustive]
pub struct Call {
    /// Standard output, buffered. It is flushed when the tool returns.
    pub out: Out,
    pub(crate) tool: Tool,
    name: &'static str,
    argv: Vec<OsString>,
    status: Exit,
}

impl Call {
    /// The name or alias that the tool was called by.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The command word as it was given, which may be a path.
    pub fn arg0(&self) -> &OsStr {
        &self.argv[0]
    }

    /// The arguments after the command word.
    pub fn args(&self) -> &[OsString] {
        &self.argv[1..]
    }

    /// Standard input, unbuffered.
    pub fn stdin(&self) -> impl Read + use<> {
        Input::stdin()
    }

    /// Prints `NAME: message` on stderr, after whatever output is pending.
    pub fn warn(&mut self, message: impl AsRef<[u8]>) {
        // A failure to flush is reported by the next write, or when the tool returns.
        let _ = self.out.flush();
        write_stderr(&[self.name.as_bytes(), b": ", message.as_ref(), b"\n"].concat());
    }

    /// Prints `error` and remembers it in [`status`](Self::status), for a tool that goes on.
    pub fn report(&mut self, error: Error) {
        if !error.message.is_empty() {
            self.warn(&error.message);
        }
        if error.points_to_help {
            write_stderr(format!("Try '{} --help' for more information.\n", self.name).as_bytes());
        }
        self.status = error.exit.unwrap_or(self.tool.failure);
    }

    /// Success, or the exit code of the last error that was reported.
    pub fn status(&self) -> Exit {
        self.status
    }
}

/// Ends the process at once, with no destructors and no exit handlers.
pub fn exit(status: Exit) -> ! {
    process::exit(status.code())
}

/// Runs `tool` in this process, which it may leave in any state. `argv` starts with the command word.
pub fn run(tool: &Tool, mut argv: Vec<OsString>) -> Exit {
    if argv.is_empty() {
        argv.push(tool.name.into());
    }
    if !tool.shows_environment {
        crate::defaults::supply();
    }
    let name = tool.name_in(&argv[0]);
    let mut call = Call { out: Out::stdout(), tool: *tool, name, argv, status: Exit::SUCCESS };
    // In a fork, unwinding further would run the parent's code a second time.
    let exit = match catch_unwind(AssertUnwindSafe(|| (tool.entry)(&mut call))) {
        Ok(Ok(exit)) => exit,
        Ok(Err(error)) => {
            let explained = !error.message.is_empty();
            call.report(error);
            if explained {
                return call.status;
            }
            call.status
        }
        Err(_) => Exit::new(process::PANICKED),
    };
    match call.out.flush().and_then(|()| io::stdout().flush()) {
        Ok(()) => exit,
        Err(error) => {
            call.out.discard();
            call.report(error.into());
            call.status
        }
    }
}

/// Runs each installed tool's rehearsal, for as long as `is_idle` holds.
pub fn rehearse(mut is_idle: impl FnMut() -> bool) {
    for tool in crate::installed().tools() {
        let Some(args) = tool.rehearsal else { continue };
        if !is_idle() {
            return;
        }
        run(tool, [tool.name].iter().chain(args).map(OsString::from).collect());
    }
}
