//! An option's value that is one of several words.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

/// The choice that `word` names or abbreviates.
pub fn choose<T: Copy + PartialEq>(option: &str, word: &OsStr, choices: &[(&str, T)]) -> Result<T> {
    let started = choices.iter().filter(|(name, _)| name.as_bytes().starts_with(word.as_bytes()));
    let mut meanings = started.clone().map(|&(_, choice)| choice);
    let fault = match (started.clone().find(|(name, _)| word == *name), meanings.next()) {
        (Some(&(_, exact)), _) => return Ok(exact),
        (None, Some(first)) if meanings.all(|other| other == first) => return Ok(first),
        (None, Some(_)) => "ambiguous",
        (None, None) => "invalid",
    };
    let valid: String = choices.iter().map(|(name, _)| format!("\n  - {}", quote(name))).collect();
    let (word, option) = (quote(word), quote(option));
    Err(Error::usage(format!("{fault} argument {word} for {option}\nValid arguments are:{valid}")))
}
