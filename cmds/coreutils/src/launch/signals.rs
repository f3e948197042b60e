//! The names of signals.

use std::ffi::c_int;

use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

/// The number of `TERM`, `SIGTERM` or `15`.
pub fn parse(word: &str) -> Result<c_int> {
    let number = uucore::signals::signal_by_name_or_value(word);
    number
        .map(|number| number as c_int)
        .ok_or_else(|| Error::usage(format!("{}: invalid signal", quote(word))))
}

/// A signal's name without `SIG`, or else its number.
pub fn name(signal: c_int) -> String {
    let name = uucore::signals::signal_name_by_value(signal as usize);
    name.map_or_else(|| signal.to_string(), |name| name.to_string())
}
