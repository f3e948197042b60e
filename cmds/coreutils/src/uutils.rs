//! Runs a uutils command in this process, with the set-up that its own `main` would have done.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::start::gate;
use agentbox_tool::{Call, Error, Exit, Result, locale, process};

type Main = fn(std::vec::IntoIter<OsString>) -> i32;

pub fn run(call: &mut Call, tool: &str, main: Main) -> Result<Exit> {
    let argv: Vec<OsString> =
        [call.name().into()].into_iter().chain(call.args().iter().cloned()).collect();
    if gate().is_some()
        && let Some(option) = option_that_starts_a_program(tool, &argv)
    {
        let advice = "it starts a program that policy cannot see; use a pipeline instead";
        return Err(Error::new(format!("{option} is refused: {advice}")).with_exit(126));
    }
    let is_unset = |name: &&str| std::env::var_os(name).is_none_or(|value| value.is_empty());
    if tool != "printenv" && locale::VARIABLES.iter().all(is_unset) {
        process::set_variable("LANG", "C.UTF-8");
    }
    process::set_program_name(call.name());
    let catalogue = if matches!(tool, "dir" | "vdir") { "ls" } else { tool };
    uucore::locale::setup_localization(catalogue).map_err(|error| Error::new(error.to_string()))?;
    Ok(Exit::new(main(argv.into_iter()) as u8))
}

fn option_that_starts_a_program(tool: &str, argv: &[OsString]) -> Option<&'static str> {
    // Any word that could abbreviate the option counts, wherever it stands.
    let abbreviated = |option: &'static str, shortest: usize| {
        let mut names =
            argv.iter().filter_map(|word| word.as_bytes().split(|&byte| byte == b'=').next());
        names
            .any(|name| name.len() >= shortest && option.as_bytes().starts_with(name))
            .then_some(option)
    };
    match tool {
        "sort" => abbreviated("--compress-program", "--co".len()),
        "split" => abbreviated("--filter", "--f".len()),
        "install" => {
            uucore::locale::setup_localization(tool).ok();
            let matches = uu_install::uu_app().try_get_matches_from(argv).ok()?;
            matches.get_flag("strip").then_some("--strip")
        }
        _ => None,
    }
}
