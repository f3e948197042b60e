//! `umask`, `ulimit` and `times`.

use rustix::fs::Mode;

use crate::exec::seconds;
use crate::shell::{Flow, Shell, Status};
use crate::sys;
use crate::text::{Bytes, digits};

pub fn times(shell: &mut Shell, _: &[Bytes]) -> Flow<Status> {
    for [user, system] in sys::cpu_times() {
        shell.print_line(bytes![seconds(user, 3, true), " ", seconds(system, 3, true)]);
    }
    Ok(0)
}

const CLASSES: [(u8, u32); 3] = [(b'u', 0o700), (b'g', 0o070), (b'o', 0o007)];
const RIGHTS: [(u8, u32); 3] = [(b'r', 0o444), (b'w', 0o222), (b'x', 0o111)];

/// Applies clauses such as `u=rwx,go-w` to the rights that a mask allows.
fn apply_symbolic(text: &[u8], mut allowed: u32) -> Option<u32> {
    let bits = |table: &[(u8, u32)], letters: &[u8]| {
        letters.iter().try_fold(0, |all, letter| {
            Some(all | table.iter().find(|(known, _)| known == letter)?.1)
        })
    };
    for clause in text.split(|&byte| byte == b',') {
        let at = clause.iter().position(|byte| b"+-=".contains(byte))?;
        let who = if at == 0 {
            0o777
        } else {
            bits(&[&CLASSES[..], &[(b'a', 0o777)]].concat(), &clause[..at])?
        };
        let rights = bits(&RIGHTS, &clause[at + 1..])? & who;
        allowed = match clause[at] {
            b'+' => allowed | rights,
            b'-' => allowed & !rights,
            _ => allowed & !who | rights,
        };
    }
    Some(allowed)
}

pub fn umask(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "pS")?;
    let set = |mask| rustix::process::umask(Mode::from_raw_mode(mask)).bits();
    let mut mask = set(0o022);
    set(mask);
    if let Some(text) = flags.operands.first() {
        mask = if text.first().is_some_and(u8::is_ascii_digit) {
            let number = u32::from_str_radix(&String::from_utf8_lossy(text), 8)
                .ok()
                .filter(|&mask| mask <= 0o7777);
            number.ok_or_else(|| shell.reject(bytes![text, ": octal number out of range"]))? & 0o777
        } else {
            !apply_symbolic(text, !mask)
                .ok_or_else(|| shell.reject(bytes!["`", text, "': invalid symbolic mode"]))?
                & 0o777
        };
        set(mask);
    }
    if flags.has(b'p') && flags.operands.is_empty() {
        shell.print(if flags.has(b'S') { "umask -S " } else { "umask " });
    }
    if flags.has(b'S') {
        let clause = |(class, who): (u8, u32)| {
            let rights = RIGHTS
                .iter()
                .filter(|(_, right)| right & who & !mask != 0)
                .map(|&(letter, _)| letter);
            [class, b'='].into_iter().chain(rights).collect::<Bytes>()
        };
        shell.print_line(CLASSES.map(clause).join(&b','));
    } else if flags.operands.is_empty() {
        shell.print_line(format!("{mask:04o}"));
    }
    Ok(0)
}

/// Its option, its resource, its description, its unit, and the size of that unit.
struct Limit(u8, Option<u32>, &'static str, &'static str, u64);

const LIMITS: [Limit; 17] = [
    Limit(b'R', Some(libc::RLIMIT_RTTIME as _), "real-time non-blocking time", "microseconds, ", 1),
    Limit(b'c', Some(libc::RLIMIT_CORE as _), "core file size", "blocks, ", 1024),
    Limit(b'd', Some(libc::RLIMIT_DATA as _), "data seg size", "kbytes, ", 1024),
    Limit(b'e', Some(libc::RLIMIT_NICE as _), "scheduling priority", "", 1),
    Limit(b'f', Some(libc::RLIMIT_FSIZE as _), "file size", "blocks, ", 1024),
    Limit(b'i', Some(libc::RLIMIT_SIGPENDING as _), "pending signals", "", 1),
    Limit(b'l', Some(libc::RLIMIT_MEMLOCK as _), "max locked memory", "kbytes, ", 1024),
    Limit(b'm', Some(libc::RLIMIT_RSS as _), "max memory size", "kbytes, ", 1024),
    Limit(b'n', Some(libc::RLIMIT_NOFILE as _), "open files", "", 1),
    Limit(b'p', None, "pipe size", "512 bytes, ", 512),
    Limit(b'q', Some(libc::RLIMIT_MSGQUEUE as _), "POSIX message queues", "bytes, ", 1),
    Limit(b'r', Some(libc::RLIMIT_RTPRIO as _), "real-time priority", "", 1),
    Limit(b's', Some(libc::RLIMIT_STACK as _), "stack size", "kbytes, ", 1024),
    Limit(b't', Some(libc::RLIMIT_CPU as _), "cpu time", "seconds, ", 1),
    Limit(b'u', Some(libc::RLIMIT_NPROC as _), "max user processes", "", 1),
    Limit(b'v', Some(libc::RLIMIT_AS as _), "virtual memory", "kbytes, ", 1024),
    Limit(b'x', Some(libc::RLIMIT_LOCKS as _), "file locks", "", 1),
];

impl Limit {
    fn get(&self) -> [u64; 2] {
        self.1.map_or([libc::PIPE_BUF as u64; 2], |resource| {
            sys::resource_limit(resource).unwrap_or_default()
        })
    }

    /// `which` says whether to change the soft limit, and whether the hard one.
    fn set(&self, shell: &mut Shell, text: &[u8], which: [bool; 2]) -> Flow {
        let (Self(_, resource, name, _, unit), old) = (self, self.get());
        let value = match text {
            b"unlimited" => libc::RLIM_INFINITY,
            b"soft" => old[0],
            b"hard" => old[1],
            _ => {
                let number: u64 =
                    digits(text).ok_or_else(|| shell.reject(bytes![text, ": invalid number"]))?;
                number
                    .checked_mul(*unit)
                    .ok_or_else(|| shell.reject(bytes![text, ": limit out of range"]))?
            }
        };
        let new = [0, 1].map(|at| if which[at] { value } else { old[at] });
        let result = resource.map_or(Err(rustix::io::Errno::INVAL.into()), |resource| {
            sys::set_resource_limit(resource, new)
        });
        result.map_err(|error| {
            shell.reject(format!("{name}: cannot modify limit: {}", sys::cause(error)))
        })
    }

    fn show(&self, shell: &mut Shell, is_hard: bool, is_labelled: bool) {
        let Self(letter, _, name, unit_name, unit) = self;
        if is_labelled {
            shell.print(format!(
                "{name:20} {:>20}",
                format!("({unit_name}-{}) ", char::from(*letter))
            ));
        }
        match self.get()[usize::from(is_hard)] {
            libc::RLIM_INFINITY => shell.print_line("unlimited"),
            value => shell.print_line((value / unit).to_string()),
        }
    }
}

pub fn ulimit(shell: &mut Shell, mut args: &[Bytes]) -> Flow<Status> {
    let limit = |letter| LIMITS.iter().find(|limit| limit.0 == letter);
    let (mut requests, mut letters) = (Vec::new(), Bytes::new());
    // Each option may have a value after it.
    while !args.is_empty() {
        let flags = shell.flags(args, "SHaRcdefilmnpqrstuvx")?;
        let found = flags.found.iter().map(|&(letter, _)| letter);
        letters.extend(found.clone());
        requests.extend(found.filter_map(limit).map(|limit| (limit, None)));
        args = flags.operands;
        if let Some(value) = args.split_off_first() {
            requests.extend(limit(b'f').filter(|_| requests.is_empty()).map(|limit| (limit, None)));
            requests.last_mut().into_iter().for_each(|(_, given)| _ = given.get_or_insert(value));
        }
    }
    if letters.contains(&b'a') {
        requests = LIMITS.iter().map(|limit| (limit, None)).collect();
    }
    requests.extend(limit(b'f').filter(|_| requests.is_empty()).map(|limit| (limit, None)));
    let (soft, hard) = (letters.contains(&b'S'), letters.contains(&b'H'));
    for (limit, value) in &requests {
        match value {
            Some(text) => limit.set(shell, text, [soft || !hard, hard || !soft])?,
            None => limit.show(shell, hard && !soft, requests.len() > 1),
        }
    }
    Ok(0)
}
