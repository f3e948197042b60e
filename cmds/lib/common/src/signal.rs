//! The names of signals, and sending one to a process that may be a job's.

use std::io;

use agentbox_sys::signal::LAST;

const FIRST_REAL_TIME: i32 = 34;
const NAMES: [&str; 32] = [
    "EXIT", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV",
    "USR2", "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU",
    "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// The name without `SIG`, as bash has it.
pub fn name(signal: i32) -> Option<String> {
    Some(match signal {
        0..32 => NAMES[signal as usize].into(),
        FIRST_REAL_TIME => "RTMIN".into(),
        35..50 => format!("RTMIN+{}", signal - FIRST_REAL_TIME),
        50..LAST => format!("RTMAX-{}", LAST - signal),
        LAST => "RTMAX".into(),
        _ => return None,
    })
}

/// The signal that has this name, in any case and with or without `SIG`.
pub fn named(word: &[u8]) -> Option<i32> {
    let word = word.to_ascii_uppercase();
    let word = word.strip_prefix(b"SIG").unwrap_or(&word);
    (0..=LAST).find(|&signal| name(signal).is_some_and(|name| name.as_bytes() == word))
}

/// As `kill(2)`. The sandbox keeps signals inside one call, so the server passes on those for its jobs.
pub fn send(pid: i32, signal: i32) -> io::Result<()> {
    agentbox_sys::signal::send(pid, signal).or_else(|error| {
        let server = agentbox_tool::server::current();
        if server.is_some_and(|it| it.signal_job(pid, signal)) {
            return Ok(());
        }
        // It may have been a job's, and have ended before the server looked.
        let now = agentbox_sys::signal::send(pid, 0).err();
        Err(now.filter(|now| now.raw_os_error() == Some(libc::ESRCH)).unwrap_or(error))
    })
}
