//! The names of signals, as bash has them, beside the calls that act on signals.

pub use agentbox_sys::signal::*;

pub type Signal = i32;

const FIRST_REAL_TIME: Signal = 34;
const NAMES: [&str; 32] = [
    "EXIT", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV",
    "USR2", "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU",
    "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// The name without `SIG`.
pub fn name(signal: Signal) -> Option<String> {
    Some(match signal {
        0..32 => NAMES[signal as usize].into(),
        FIRST_REAL_TIME => "RTMIN".into(),
        35..50 => format!("RTMIN+{}", signal - FIRST_REAL_TIME),
        50..LAST => format!("RTMAX-{}", LAST - signal),
        LAST => "RTMAX".into(),
        _ => return None,
    })
}

/// The signal that a number or a name, in any case and with or without `SIG`, stands for.
pub fn parse(word: &[u8]) -> Option<Signal> {
    if let Some(number) = crate::text::integer(word) {
        return (0..=LAST).find(|&signal| i64::from(signal) == number);
    }
    let word = word.to_ascii_uppercase();
    let word = word.strip_prefix(b"SIG").unwrap_or(&word);
    (0..=LAST).find(|&signal| name(signal).is_some_and(|name| name.as_bytes() == word))
}
