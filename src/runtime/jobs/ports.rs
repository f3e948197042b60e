//! The TCP ports that some processes listen on, as `/proc` shows them.

use std::collections::{BTreeSet, HashMap};

use crate::base::procfs;

/// The port of each listening socket, by its inode.
pub(super) struct ListeningPorts(HashMap<u64, u16>);

impl ListeningPorts {
    pub fn read() -> Self {
        Self(procfs::tcp_listeners().map(|(address, inode)| (inode, address.port())).collect())
    }

    pub fn of(&self, processes: &[i32]) -> Vec<u16> {
        let sockets = processes.iter().flat_map(|&pid| procfs::sockets(pid));
        let ports: BTreeSet<_> = sockets.filter_map(|(_, inode)| self.0.get(&inode)).collect();
        ports.into_iter().copied().collect()
    }
}
