//! Runs a uutils command in this process, with the set-up that its own `main` would have done.

pub mod effects;
mod getopt;
mod mistakes;

use std::ffi::OsString;

use agentbox_tool::input::Input;
use agentbox_tool::{Call, Error, Exit, Result, locale};

pub use mistakes::check_format;

/// One of uutils' commands.
pub struct Uutil {
    pub name: &'static str,
    pub main: fn(std::vec::IntoIter<OsString>) -> i32,
    pub app: fn() -> clap::Command,
}

impl Uutil {
    pub fn run(&self, call: &mut Call) -> Result<Exit> {
        agentbox_sys::environment::set_program_name(call.name());
        uucore::locale::setup_localization(self.name)
            .map_err(|error| Error::new(error.to_string()))?;
        let line = getopt::check(self, call.name(), call.args().to_vec())?;
        mistakes::refuse(self.name, &line)?;
        self.choose_locale();
        let status = match self.name {
            "tac"
                if line.repeats_stdin()
                    && let Ok(start) = rustix::fs::tell(Input::stdin()) =>
            {
                self.reread(&line, start)?
            }
            _ => (self.main)(line.argv.into_iter()),
        };
        // `mknod` returns the -1 of its system call.
        Ok(Exit::new(status.unsigned_abs() as u8))
    }

    /// Runs on each operand in turn, with standard input back at `start` for each `-`.
    fn reread(&self, line: &getopt::Line, start: u64) -> std::io::Result<i32> {
        line.operands.iter().try_fold(0, |worst, operand| {
            if operand == "-" {
                rustix::fs::seek(Input::stdin(), rustix::fs::SeekFrom::Start(start))?;
            }
            Ok((self.main)(line.argv_for(operand).into_iter()).max(worst))
        })
    }

    /// Every tool orders text by its bytes, whatever the locale's language.
    fn choose_locale(&self) {
        let name = match self.name {
            "printenv" => return,
            // GNU's counts bytes in every locale.
            "cut" => "C",
            _ if locale::is_utf8() => "C.UTF-8",
            _ => "C",
        };
        agentbox_sys::environment::set("LC_ALL", name);
    }
}
