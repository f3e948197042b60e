//! `kill`, `pgrep` and `pkill`. In a call they reach that call's processes and the server's jobs.

#![forbid(unsafe_code)]

mod kill;
mod pgrep;
mod table;

use std::ffi::OsStr;

use agentbox_common::signal;
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result, Tool};

/// The tools of this family.
pub const TOOLS: &[Tool] = &[kill::KILL, pgrep::PGREP, pgrep::PKILL];

/// The signal that a number or a name stands for.
fn parse_signal(word: &OsStr) -> Result<i32> {
    let number = word.to_str().and_then(|text| text.parse::<u8>().ok()).map(i32::from);
    let found = number.filter(|&number| number <= agentbox_sys::signal::LAST);
    found
        .or_else(|| signal::named(word.as_encoded_bytes()))
        .ok_or_else(|| Error::usage(format!("{}: invalid signal", quote(word))))
}

/// The signal of a word such as `-9` or `-TERM`.
fn signal_option(word: &OsStr) -> Option<i32> {
    parse_signal(word.to_str()?.strip_prefix('-')?.as_ref()).ok()
}

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap;

    #[test]
    fn kill_is_destructive_only_when_it_sends_a_signal() {
        let harmless = ["-l", "-l 9", "-0 1", "-s 0 1"].map(|line| (line, false));
        let harmful = ["1", "-9 1", "-0 -s 9 1", "-9 1 -l", "--bad"].map(|line| (line, true));
        for (line, destroys) in harmless.into_iter().chain(harmful) {
            let args = Vec::from_iter(line.split(' ').map(Into::into));
            let caps = super::kill::KILL.caps_of("kill", &args);
            assert_eq!(caps.contains(&Cap::Destructive), destroys, "{line}");
        }
    }
}
