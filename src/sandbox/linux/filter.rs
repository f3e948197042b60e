//! Which system calls are refused, and which go to the supervisor.

use std::io;
use std::os::fd::OwnedFd;

use libc::{EACCES, ENOSYS, EPERM, c_long};

use super::bpf::Action::{Allow, Fail, Notify};

use super::bpf::{self, Action, SyscallRule, Test};
use super::supervisor::{
    DESCRIPTOR_CALLS, FIRST_STAGING_FD, METADATA_CALLS, NAME_CALLS, STAGING_SLOTS, SYS_FCHMODAT2,
};
use super::{SIGNAL_ABI, TRUNCATE_ABI, is_privileged, sys};
use crate::sandbox::walls::Walls;

/// `setxattrat`. It and the calls after it change attributes in ways that the supervisor does not
/// know, or are newer than this list. Programs fall back to the older calls.
const FIRST_UNKNOWN: u32 = 463;

/// Calls that reach shared kernel objects, or new namespaces, without naming a file.
#[rustfmt::skip]
const REFUSED: &[c_long] = &[
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_semctl, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl,
    libc::SYS_mq_open, libc::SYS_mq_unlink, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl,
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog, libc::SYS_setns,
    libc::SYS_fanotify_init,
];

/// Calls whose arguments a filter cannot see.
const ABSENT: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_clone3,
];

/// Calls that act on the process in their first argument, where 0 is the caller.
pub(super) const ON_PROCESS: &[c_long] = &[
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

/// Calls that signal the process in their first argument.
pub(super) const SIGNALS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];

/// Requests that type into a terminal, or change a file through a descriptor opened for reading.
const REFUSED_IOCTLS: [u32; 11] = [
    0x5412,      // TIOCSTI
    0x541c,      // TIOCLINUX
    0x4008_6602, // FS_IOC_SETFLAGS
    0x4004_6602, // FS_IOC32_SETFLAGS
    0x4008_7602, // FS_IOC_SETVERSION
    0x4008_6604, // EXT4_IOC_SETVERSION
    0x401c_5820, // FS_IOC_FSSETXATTR
    0x4080_6685, // FS_IOC_ENABLE_VERITY
    0x800c_6613, // FS_IOC_SET_ENCRYPTION_POLICY
    0x8901,      // FIOSETOWN
    0x8902,      // SIOCSPGRP
];
const F_SETOWN_EX: i32 = 15;

const RWF_NOAPPEND: i32 = 0x20;

pub(super) struct Filter {
    rules: Vec<SyscallRule>,
    is_supervised: bool,
}

impl Filter {
    pub fn new(walls: &Walls) -> Self {
        let mut filter = Self { rules: Vec::new(), is_supervised: walls.is_supervised };
        filter.always(REFUSED, Fail(EPERM));
        filter.always(ABSENT, Fail(ENOSYS));
        filter.always(METADATA_CALLS, Notify);
        if !walls.programs {
            filter.always(&[libc::SYS_execve, libc::SYS_execveat], Fail(EACCES));
        }
        let ioctls = REFUSED_IOCTLS.map(|request| (equals(1, request as i32), Fail(EPERM)));
        filter.when(libc::SYS_ioctl, &ioctls, Allow);
        for call in [libc::SYS_clone, libc::SYS_unshare] {
            filter.when(
                call,
                &[(masked(0, libc::CLONE_NEWUSER, libc::CLONE_NEWUSER), Fail(EPERM))],
                Allow,
            );
        }
        for &call in ON_PROCESS {
            filter.when(call, &[(equals(0, 0), Allow)], Notify);
        }
        filter.always(&[libc::SYS_setpriority, libc::SYS_ioprio_set], Notify);
        filter.sockets(walls.network);
        filter.opening(walls.abi < TRUNCATE_ABI, is_privileged());
        if walls.abi < SIGNAL_ABI {
            filter.signals();
        }
        if walls.is_supervised {
            filter.files();
        }
        filter
    }

    fn sockets(&mut self, network: bool) {
        let family = |family| equals(0, family);
        let families = if network {
            [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|it| (family(it), Allow)).to_vec()
        } else {
            // The supervisor refuses, and notes that the call wanted the network.
            vec![(family(libc::AF_INET), if self.is_supervised { Notify } else { Fail(EACCES) })]
        };
        self.when(libc::SYS_socket, &families, Fail(EACCES));
        // A datagram pair could still send to any address.
        let connected =
            [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].map(|kind| (masked(1, 0xf, kind), Allow));
        self.when(libc::SYS_socketpair, &connected, Fail(EACCES));
    }

    /// `O_TRUNC` empties a file even when it is opened for reading, or for neither. And a file can be
    /// set-uid from its birth.
    fn opening(&mut self, guards_truncation: bool, guards_set_id: bool) {
        let set_id = |mode| {
            let bits = [libc::S_ISUID, libc::S_ISGID].into_iter().filter(|_| guards_set_id);
            bits.map(|bit| (masked(mode, bit as i32, bit as i32), Fail(EPERM))).collect::<Vec<_>>()
        };
        let creating = libc::O_CREAT | (libc::O_TMPFILE & !libc::O_DIRECTORY);
        let cases = |flags| {
            let reading = (masked(flags, libc::O_ACCMODE | libc::O_TRUNC | creating, 0), Allow);
            let modes = [libc::O_RDONLY, libc::O_ACCMODE].into_iter().filter(|_| guards_truncation);
            let mask = libc::O_TRUNC | libc::O_ACCMODE;
            let truncations =
                modes.map(|mode| (masked(flags, mask, libc::O_TRUNC | mode), Fail(EACCES)));
            let no_mode = (masked(flags, creating, 0), Notify);
            [reading]
                .into_iter()
                .chain(truncations)
                .chain([no_mode])
                .chain(set_id(flags + 1))
                .collect::<Vec<_>>()
        };
        #[cfg(target_arch = "x86_64")]
        {
            self.when(libc::SYS_open, &cases(1), Notify);
            self.when(libc::SYS_creat, &set_id(1), Notify);
            self.when(libc::SYS_mknod, &set_id(1), Notify);
        }
        self.when(libc::SYS_openat, &cases(2), Notify);
        self.when(libc::SYS_mknodat, &set_id(2), Notify);
        self.always(&[libc::SYS_openat2], Fail(ENOSYS));
        self.always(&[libc::SYS_truncate], Notify);
        if !self.is_supervised {
            // These go through with no supervisor to ask, but never to make a file set-id.
            self.when(libc::SYS_fchmod, &set_id(1), Notify);
            self.when(libc::SYS_fchmodat, &set_id(2), Notify);
            self.when(SYS_FCHMODAT2, &set_id(2), Notify);
            #[cfg(target_arch = "x86_64")]
            self.when(libc::SYS_chmod, &set_id(1), Notify);
        }
    }

    /// The other ways to change a root.
    fn files(&mut self) {
        self.always(NAME_CALLS, Notify);
        self.always(&[libc::SYS_bind, libc::SYS_inotify_add_watch], Notify);
        // These let a descriptor that was opened to append do more than that.
        self.always(&[libc::SYS_ftruncate, libc::SYS_fallocate], Notify);
        self.when(
            libc::SYS_pwritev2,
            &[(masked(5, RWF_NOAPPEND, RWF_NOAPPEND), Fail(libc::EOPNOTSUPP))],
            Allow,
        );
        let staged = [(masked(0, !(STAGING_SLOTS - 1), FIRST_STAGING_FD), Notify)];
        self.when(
            libc::SYS_fcntl,
            &[
                staged[0],
                (masked(2, libc::O_APPEND, libc::O_APPEND), Allow),
                (equals(1, libc::F_SETFL), Notify),
            ],
            Allow,
        );
        DESCRIPTOR_CALLS.iter().for_each(|&call| self.when(call, &staged, Allow));
        // The supervisor could not read the paths of a process that hid its memory.
        self.when(libc::SYS_prctl, &[(equals(0, libc::PR_SET_DUMPABLE), Fail(0))], Allow);
    }

    fn signals(&mut self) {
        self.always(SIGNALS, Notify);
        self.always(&[libc::SYS_pidfd_send_signal], Fail(ENOSYS));
        let owners = [libc::F_SETOWN, F_SETOWN_EX].map(|command| (equals(1, command), Fail(EPERM)));
        self.when(libc::SYS_fcntl, &owners, Allow);
    }

    fn always(&mut self, calls: &[c_long], action: Action) {
        calls.iter().for_each(|&call| self.when(call, &[], action));
    }

    /// The cases come after any that the call has already.
    fn when(&mut self, call: c_long, cases: &[(Test, Action)], otherwise: Action) {
        let is_supervised = self.is_supervised;
        let settle =
            |action| if matches!(action, Notify) && !is_supervised { Allow } else { action };
        let (cases, otherwise) =
            (cases.iter().map(|&(test, action)| (test, settle(action))), settle(otherwise));
        match self.rules.iter_mut().find(|rule| rule.call == call) {
            Some(rule) => rule.cases.extend(cases),
            None => self.rules.push(SyscallRule { call, cases: cases.collect(), otherwise }),
        }
    }

    /// Binds this process and all that it starts, and returns the supervisor's descriptor.
    pub fn install(self) -> io::Result<Option<OwnedFd>> {
        let program = bpf::assemble(&self.rules, FIRST_UNKNOWN);
        match self.is_supervised {
            true => sys::install_supervised_filter(&program).map(Some),
            false => sys::install_filter(&program).map(|()| None),
        }
    }
}

fn equals(argument: u32, value: i32) -> Test {
    masked(argument, -1, value)
}

fn masked(argument: u32, mask: i32, value: i32) -> Test {
    Test { argument, mask: mask as u32, value: value as u32 }
}
