//! The names of signals.

use std::ffi::c_int;

use agentbox_common::signal;
use agentbox_sys::signal::LAST;
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

const OLD_NAMES: [(&str, c_int); 3] =
    [("IOT", libc::SIGABRT), ("CLD", libc::SIGCHLD), ("POLL", libc::SIGIO)];

/// The number of `TERM`, `SIGTERM` or `15`.
pub fn parse(word: &str) -> Result<c_int> {
    let number = word.parse().ok().filter(|number| (0..=LAST).contains(number));
    number
        .or_else(|| signal::named(word.as_bytes()))
        .or_else(|| {
            OLD_NAMES
                .iter()
                .find(|old| word.to_uppercase().trim_start_matches("SIG") == old.0)
                .map(|old| old.1)
        })
        .ok_or_else(|| Error::usage(format!("{}: invalid signal", quote(word))))
}

/// A signal's name without `SIG`, or else its number.
pub fn name(number: c_int) -> String {
    signal::name(number).unwrap_or_else(|| number.to_string())
}
