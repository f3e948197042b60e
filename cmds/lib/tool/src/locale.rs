//! The one thing that tools ask of the locale: whether text is UTF-8 or bytes.

use std::os::unix::ffi::OsStrExt;

/// The variables that choose the character set, strongest first.
pub const VARIABLES: [&str; 3] = ["LC_ALL", "LC_CTYPE", "LANG"];

/// Whether the environment asks for UTF-8. With no locale set, it does.
pub fn is_utf8() -> bool {
    let chosen = VARIABLES.iter().filter_map(std::env::var_os).find(|value| !value.is_empty());
    chosen.is_none_or(|name| names_utf8(name.as_bytes()))
}

/// Whether a locale's name, such as `en_US.UTF-8`, asks for UTF-8.
pub fn names_utf8(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    name.contains("utf-8") || name.contains("utf8")
}
