//! The TCP ports that some processes listen on, as `/proc` shows them.

use std::collections::{BTreeSet, HashMap};
use std::fs;

/// The port of each listening socket, by what a descriptor of it links to.
pub(super) struct ListeningPorts(HashMap<String, u16>);

impl ListeningPorts {
    pub fn read() -> Self {
        const LISTENING: &str = "0A";
        let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/net/{name}")));
        let entry = |line: &str| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let [_, address, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else {
                return None;
            };
            let port = u16::from_str_radix(address.rsplit(':').next()?, 16).ok()?;
            Some((format!("socket:[{inode}]"), port))
        };
        Self(tables.iter().flatten().flat_map(|table| table.lines()).filter_map(entry).collect())
    }

    pub fn of(&self, processes: &[i32]) -> Vec<u16> {
        let folders =
            processes.iter().filter_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).ok());
        let links = folders.flatten().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        let ports: BTreeSet<_> = links.filter_map(|link| self.0.get(link.to_str()?)).collect();
        ports.into_iter().copied().collect()
    }
}
