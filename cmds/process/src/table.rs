//! The processes that can be matched, as `/proc` describes them.

use std::{fs, io};

use agentbox_tool::server;

pub struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// The real user, then the effective one.
    pub users: [u32; 2],
    /// When it started, in ticks since the machine did.
    pub started: u64,
    pub name: Vec<u8>,
    /// Its arguments, joined by spaces.
    pub command: Vec<u8>,
    /// It is the shell that runs this very call, or a fork of it. Its script holds the pattern.
    pub is_own_script: bool,
}

impl Process {
    /// `None` for one that has ended.
    pub fn read(id: i32) -> Option<Self> {
        let file = |name: &str| fs::read(format!("/proc/{id}/{name}")).ok();
        let stat = file("stat")?;
        // The name is the process's own choice, and may hold anything.
        let open = stat.iter().position(|&byte| byte == b'(')?;
        let close = stat.iter().rposition(|&byte| byte == b')')?;
        let name = stat.get(open + 1..close)?.to_vec();
        let fields: Vec<_> = str::from_utf8(&stat[close + 1..]).ok()?.split_whitespace().collect();
        if *fields.first()? == "Z" {
            return None;
        }
        let number = |at: usize| fields.get(at)?.parse().ok();
        let status = file("status")?;
        let status = String::from_utf8_lossy(&status);
        let users = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
        let mut users = users.split_whitespace().map(|user| user.parse().ok());
        let mut command = file("cmdline")?;
        command.iter_mut().filter(|byte| matches!(byte, 0 | b'\n')).for_each(|byte| *byte = b' ');
        command.truncate(command.trim_ascii_end().len());
        Some(Self {
            id,
            parent: number(1)?,
            group: number(2)?,
            session: number(3)?,
            users: [users.next()??, users.next()??],
            started: fields.get(19)?.parse().ok()?,
            command: if command.is_empty() { name.clone() } else { command },
            name,
            is_own_script: false,
        })
    }
}

/// Every process but this one, by id. In a call those are the call's own and the server's jobs',
/// less the ones that this command runs under.
pub fn candidates(skips_ancestors: bool) -> io::Result<Vec<Process>> {
    let server = server::current();
    let mut ids = match server {
        Some(server) => server.processes()?,
        None => fs::read_dir("/proc")?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect(),
    };
    ids.sort_unstable();
    ids.dedup();
    let own = Process::read(std::process::id() as i32).ok_or(io::ErrorKind::NotFound)?;
    let (own_id, own_session) = (own.id, own.session);
    let mut line: Vec<_> =
        std::iter::successors(Some(own), |it| Process::read(it.parent)).collect();
    if server.is_none() && !skips_ancestors {
        line.truncate(1);
    }
    ids.retain(|&id| line.iter().all(|above| above.id != id));
    let mut processes: Vec<_> = ids.into_iter().filter_map(Process::read).collect();
    for process in processes.iter_mut().filter(|it| server.is_some() && it.session == own_session) {
        process.is_own_script =
            line.iter().any(|above| above.id != own_id && above.command == process.command);
    }
    Ok(processes)
}
