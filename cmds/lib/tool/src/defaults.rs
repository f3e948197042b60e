//! Variables that a call did not give, held back until a command that may need them starts.
//!
//! `env` alone then prints only what the call gave, while `env sh` still has a `PATH`.

use std::ffi::{OsStr, OsString};
use std::sync::{Mutex, MutexGuard, PoisonError};

use agentbox_sys::environment;

static HELD: Mutex<Vec<(OsString, OsString)>> = Mutex::new(Vec::new());

fn held() -> MutexGuard<'static, Vec<(OsString, OsString)>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds these variables for this process and its forks.
pub fn hold(variables: Vec<(OsString, OsString)>) {
    *held() = variables;
}

/// Drops the held variables whose names match, as `env -i` and `env -u` must.
pub fn forget(matches: impl Fn(&OsStr) -> bool) {
    held().retain(|(name, _)| !matches(name));
}

pub(crate) fn get(name: &str) -> Option<OsString> {
    held().iter().find(|(held, _)| held == name).map(|(_, value)| value.clone())
}

/// Moves the held variables into the environment, where it lacks them.
pub(crate) fn supply() {
    let held = std::mem::take(&mut *held());
    let absent = held.iter().filter(|(name, _)| std::env::var_os(name).is_none());
    environment::add(absent.map(|(name, value)| (name.as_os_str(), value.as_os_str())));
    // Freeing them would only copy the pages that they share with the keeper.
    std::mem::forget(held);
}
