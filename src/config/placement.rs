//! Finds a key that was typed below the wrong table's header.
//!
//! TOML gives a key to the last header above it. A table such as `[env]` takes any name, so a
//! setting that lands there would silently not be in force.

use toml::de::{DeTable, DeValue};

const TOP: [&str; 15] = [
    "safe_names",
    "typed",
    "allow_tools",
    "deny_tools",
    "host_programs",
    "default_decision",
    "default_timeout_seconds",
    "max_output_bytes",
    "audit_log",
    "tool_timeouts",
    "sandbox",
    "rules",
    "hooks",
    "servers",
    "prefix",
];
const SANDBOX: [&str; 7] = [
    "supervised",
    "protect",
    "unprotect",
    "read_only",
    "network",
    "max_memory_mb",
    "max_processes",
];

/// Settings whose names could as well be a variable's or a program's, so that only their type tells.
const TOP_FLAGS: [&str; 3] = ["dev", "toolchains", "ask_for_access"];
const TOP_NUMBERS: [&str; 2] = ["max_jobs", "max_timeout_seconds"];
const SANDBOX_FLAGS_AND_LISTS: [&str; 3] = ["loopback", "write", "connect"];

/// The offset of the first misplaced key, and what to do about it.
pub(super) fn misplaced_key(file: &DeTable<'_>) -> Option<(usize, String)> {
    file.iter().find_map(|(name, value)| search(name.get_ref(), value.get_ref()))
}

fn search(table: &str, value: &DeValue<'_>) -> Option<(usize, String)> {
    if let DeValue::Array(items) = value {
        return items.iter().find_map(|item| search(table, item.get_ref()));
    }
    value.as_table()?.iter().find_map(|(key, value)| {
        let (name, value) = (&**key.get_ref(), value.get_ref());
        let advice = match name {
            // A server can have any name, and `prefix` or `network` is a variable like any other.
            _ if table == "servers" && value.is_table() => None,
            _ if value.is_str() && !name.contains('_') && table.ends_with("env") => None,
            _ if value.is_str() && table.ends_with("headers") && !name.contains('_') => None,
            _ if TOP.contains(&name) => Some("above the first table"),
            _ if SANDBOX.contains(&name) && table != "sandbox" => Some("below [sandbox]"),
            _ if TOP_FLAGS.contains(&name) && value.is_bool() => Some("above the first table"),
            _ if TOP_NUMBERS.contains(&name) && !value.is_str() => Some("above the first table"),
            _ if SANDBOX_FLAGS_AND_LISTS.contains(&name) && table != "sandbox" => {
                (value.is_bool() || value.is_array()).then_some("below [sandbox]")
            }
            _ => None,
        };
        match advice {
            Some(place) => Some((
                key.span().start,
                format!("`{name}` is below [{table}], where it is not a setting; move it {place}"),
            )),
            None => search(&format!("{table}.{name}"), value),
        }
    })
}
