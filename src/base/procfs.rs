//! The process tree and its sockets, as `/proc` shows it.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::{IpAddr, SocketAddr};

/// Where a process stands in the tree.
pub(crate) struct Ancestry {
    pub parent: i32,
    pub group: i32,
}

/// The status of a process or thread, if there is one with this id.
pub(crate) fn status(pid: i32) -> Option<Ancestry> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before the last parenthesis is the process's own choice, and may hold anything.
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut numbers = after_name.split_whitespace().skip(1).map(|field| field.parse().ok());
    Some(Ancestry { parent: numbers.next()??, group: numbers.next()?? })
}

/// The name that a process goes by, in letters that are safe to print.
pub(crate) fn name(pid: i32) -> Option<String> {
    Some(fs::read(format!("/proc/{pid}/comm")).ok()?.trim_ascii().escape_ascii().to_string())
}

/// Whether `ancestor` is above `pid`.
pub(crate) fn descends_from(pid: i32, ancestor: i32) -> bool {
    let parent = |pid: &i32| status(*pid).map(|status| status.parent);
    let mut earlier_top = None;
    // A process that ends meanwhile cuts the way short, and those below it then have a new parent.
    loop {
        let mut top = pid;
        for above in std::iter::successors(parent(&pid), parent) {
            if above == ancestor {
                return true;
            }
            top = if above == 0 { top } else { above };
        }
        if earlier_top.replace(top) == Some(top) {
            return false;
        }
    }
}

/// The children of every thread of `pid`.
pub(crate) fn children(pid: i32) -> Vec<i32> {
    let lists: Vec<_> = numbered(&format!("/proc/{pid}/task"))
        .map(|thread| fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")))
        .collect();
    if lists.iter().all(Result::is_err) && fs::metadata("/proc/thread-self/children").is_err() {
        // This kernel keeps no such lists.
        return numbered("/proc")
            .filter(|&other| status(other).is_some_and(|it| it.parent == pid))
            .collect();
    }
    lists
        .iter()
        .flatten()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|id| id.parse().ok())
        .collect()
}

/// Whether this process is known to be the only child of a parent that has one thread.
pub(crate) fn is_only_child() -> bool {
    let (parent, mut list) = (std::os::unix::process::parent_id(), [0; 32]);
    let file = fs::File::open(format!("/proc/{parent}/task/{parent}/children"));
    file.and_then(|mut file| file.read(&mut list))
        .is_ok_and(|length| list[..length] == *format!("{} ", std::process::id()).as_bytes())
}

/// Every process below `pid`, parents first.
pub(crate) fn descendants(pid: i32) -> Vec<i32> {
    /// A tree that grows faster than it is read is cut off here.
    const MOST: usize = 1 << 16;
    let mut found = children(pid);
    let mut next = 0;
    while next < found.len().min(MOST) {
        found.extend(children(found[next]));
        next += 1;
    }
    found
}

/// The sum of these fields of a file such as `status`, which gives them in kilobytes, in bytes.
pub(crate) fn memory(pid: i32, file: &str, fields: [&str; 2]) -> Option<u64> {
    let text = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    let kilobytes = |line: &str| {
        let (name, value) = line.split_once(':')?;
        fields.contains(&name).then(|| value.trim().trim_end_matches(" kB").parse::<u64>().ok())?
    };
    Some(String::from_utf8_lossy(&text).lines().filter_map(kilobytes).sum::<u64>() * 1024)
}

/// Whether `pid` still runs, and blocks or catches this signal.
pub(crate) fn heeds(pid: i32, signal: i32) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let masks = status
        .lines()
        .filter_map(|line| line.strip_prefix("SigBlk:").or(line.strip_prefix("SigCgt:")));
    let mut masks = masks.filter_map(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    !status.contains("\nState:\tZ") && masks.any(|mask| mask >> (signal - 1) & 1 == 1)
}

/// A number in a process's or a thread's `status`.
pub(crate) fn number(pid: i32, field: &str, radix: u32) -> Option<u64> {
    number_in(&open_status(pid)?, field, radix)
}

pub(crate) fn open_status(pid: i32) -> Option<fs::File> {
    fs::File::open(format!("/proc/{pid}/status")).ok()
}

/// The same, as it is now, from a `status` that is open.
pub(crate) fn number_in(file: &fs::File, field: &str, radix: u32) -> Option<u64> {
    let mut status = [0; 4096];
    let length = std::os::unix::fs::FileExt::read_at(file, &mut status, 0).ok()?;
    let mut lines = status[..length].split(|&byte| byte == b'\n');
    let value = lines.find_map(|line| line.strip_prefix(field.as_bytes())?.strip_prefix(b":"))?;
    u64::from_str_radix(str::from_utf8(value).ok()?.trim(), radix).ok()
}

/// The number and the inode of each socket that a process has open.
pub(crate) fn sockets(pid: i32) -> impl Iterator<Item = (i32, u64)> {
    numbered(&format!("/proc/{pid}/fd")).filter_map(move |fd| {
        let link = fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?;
        Some((fd, link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()?))
    })
}

/// The address and the inode of each TCP socket on this machine that listens.
pub(crate) fn tcp_listeners() -> impl Iterator<Item = (SocketAddr, u64)> {
    let parse = |row: String| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let (ip, port) = fields.get(1).filter(|_| fields.get(3) == Some(&"0A"))?.split_once(':')?;
        let word = |at| Some(u32::from_str_radix(ip.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
        let ip = match word(8) {
            None => IpAddr::from(word(0)?),
            Some(second) => {
                <[u8; 16]>::try_from([word(0)?, second, word(16)?, word(24)?].concat()).ok()?.into()
            }
        };
        let address = SocketAddr::new(ip.to_canonical(), u16::from_str_radix(port, 16).ok()?);
        Some((address, fields.get(9)?.parse().ok()?))
    };
    // Listeners come first, and the rest are many.
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(fs::File::open);
    tables.flat_map(move |table| {
        BufReader::new(table).lines().skip(1).map_while(move |row| parse(row.ok()?))
    })
}

fn numbered(dir: &str) -> impl Iterator<Item = i32> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
