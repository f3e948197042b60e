//! Runs a uutils command in this process, with the set-up that its own `main` would have done.

mod getopt;
mod inputs;
mod respell;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::start::gate;
use agentbox_tool::{Call, Error, Exit, Result, locale, process};

/// One of uutils' commands.
pub struct Uutil {
    pub name: &'static str,
    pub main: fn(std::vec::IntoIter<OsString>) -> i32,
    pub app: fn() -> clap::Command,
}

/// The [`Uutil`] of a `uu_*` crate.
macro_rules! uutil {
    ($implementation:ident) => {
        $crate::uutils::Uutil {
            name: stringify!($implementation).split_at("uu_".len()).1,
            main: $implementation::uumain,
            app: $implementation::uu_app,
        }
    };
}
pub(crate) use uutil;

/// Parses the call's arguments with those of a command's options that are implemented here. `None`
/// means that nothing has happened, and that the command line is uutils' to run or to refuse.
pub fn parse_common<A: Default>(call: &mut Call, options: &[Opt<A>]) -> Option<(A, Vec<OsString>)> {
    let asks_about_the_command = |word: &OsString| {
        word.len() > "--".len()
            && ["--help", "--version"]
                .iter()
                .any(|name| name.as_bytes().starts_with(word.as_bytes()))
    };
    if call.args().iter().any(asks_about_the_command) {
        return None;
    }
    Parser::new(options).parse(call).ok()
}

/// What an option returns to leave the command line to uutils, under [`parse_common`].
pub fn uncommon() -> Error {
    Error::new("")
}

impl Uutil {
    pub fn run(&self, call: &mut Call) -> Result<Exit> {
        let words = call.args().to_vec();
        self.run_with(call, words)
    }

    /// Runs it with `words` in place of the call's arguments.
    pub fn run_with(&self, call: &mut Call, words: Vec<OsString>) -> Result<Exit> {
        process::set_program_name(call.name());
        let catalogue = if matches!(self.name, "dir" | "vdir") { "ls" } else { self.name };
        uucore::locale::setup_localization(catalogue)
            .map_err(|error| Error::new(error.to_string()))?;
        let mut line = getopt::check(self, call.name(), words)?;
        respell::respell(self.name, &mut line);
        if gate().is_some()
            && let Some(option) = self.option_that_starts_a_program(&line.argv)
        {
            let advice = "it starts a program that policy cannot see; use a pipeline instead";
            return Err(Error::new(format!("{option} is refused: {advice}")).with_exit(126));
        }
        if let Some(answer) = inputs::settle(self.name, &line) {
            return answer;
        }
        self.choose_locale();
        Ok(Exit::new((self.main)(line.argv.into_iter()) as u8))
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
        process::set_variable("LC_ALL", name);
    }

    fn option_that_starts_a_program(&self, argv: &[OsString]) -> Option<&'static str> {
        // Any word that could abbreviate the option counts, wherever it stands.
        let abbreviated = |option: &'static str, shortest: usize| {
            let mut names =
                argv.iter().filter_map(|word| word.as_bytes().split(|&byte| byte == b'=').next());
            names
                .any(|name| name.len() >= shortest && option.as_bytes().starts_with(name))
                .then_some(option)
        };
        match self.name {
            "sort" => abbreviated("--compress-program", "--co".len()),
            "split" => abbreviated("--filter", "--f".len()),
            "install" => {
                let matches = (self.app)().try_get_matches_from(argv).ok()?;
                matches.get_flag("strip").then_some("--strip")
            }
            _ => None,
        }
    }
}
