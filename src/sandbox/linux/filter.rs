//! Which system calls are refused, and which go to the supervisor.

use std::io;
use std::os::fd::OwnedFd;

use agentbox_sys::supervisor::REQUEST;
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
    libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_semctl, libc::SYS_msgsnd, libc::SYS_msgrcv, libc::SYS_msgctl,
    libc::SYS_mq_open, libc::SYS_mq_unlink, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl,
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd, libc::SYS_syslog, libc::SYS_setns,
    libc::SYS_fanotify_init,
];

/// The calls that a use of System V's objects begins with. They are refused too.
pub(super) const SYSTEM_V: &[c_long] = &[libc::SYS_shmget, libc::SYS_semget, libc::SYS_msgget];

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
const TIOCGPTPEER: i32 = 0x5441;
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
        filter.always(SYSTEM_V, filter.reported(EPERM));
        filter.always(ABSENT, Fail(ENOSYS));
        filter.always(METADATA_CALLS, Notify);
        if !walls.programs {
            filter.always(&[libc::SYS_execve, libc::SYS_execveat], Fail(EACCES));
        }
        let ioctls = REFUSED_IOCTLS.map(|request| (equals(1, request as i32), Fail(EPERM)));
        filter.when(libc::SYS_ioctl, &ioctls, Allow);
        // Programs then open the terminal by its name, which the supervisor sees.
        filter.when(libc::SYS_ioctl, &[(equals(1, TIOCGPTPEER), Fail(ENOSYS))], Allow);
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
        filter.sockets(walls);
        if walls.serves_programs() {
            filter.shared_memory();
        }
        filter.opening(walls.abi < TRUNCATE_ABI, is_privileged());
        if walls.abi < SIGNAL_ABI {
            filter.signals();
        }
        if walls.is_supervised {
            filter.files();
        }
        filter
    }

    /// A refusal that the supervisor makes and reports, where there is one.
    fn reported(&self, errno: i32) -> Action {
        if self.is_supervised { Notify } else { Fail(errno) }
    }

    fn sockets(&mut self, walls: &Walls) {
        use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_SEQPACKET, SOCK_STREAM};
        let of_kind = |family, kind| masked(1, 0xf, kind).and(0, family);
        let mut cases = Vec::new();
        if walls.network {
            cases.extend([AF_INET, AF_INET6, AF_NETLINK].map(|it| (equals(0, it), Allow)));
        }
        if walls.programs {
            // With no privilege this only lists the interfaces, as `/proc` does.
            cases.push((equals(2, libc::NETLINK_ROUTE).and(0, AF_NETLINK), Allow));
        }
        if walls.programs && walls.has_sockets {
            self.always(&[libc::SYS_getsockname], Notify);
            cases.extend([SOCK_STREAM, SOCK_SEQPACKET].map(|it| (of_kind(AF_UNIX, it), Allow)));
        }
        if walls.has_judged_tcp() {
            for family in [AF_INET, AF_INET6] {
                let protocols = [0, libc::IPPROTO_TCP];
                // Every kind but a stream has one of these bits.
                cases.extend([2, 4, 8].map(|bit| (masked(1, bit, bit).and(0, family), Notify)));
                cases.extend(protocols.map(|it| (equals(2, it).and(0, family), Allow)));
                // Go tries multipath TCP first.
                cases.push((of_kind(family, SOCK_STREAM), Fail(libc::EPROTONOSUPPORT)));
            }
            self.judged_tcp();
        }
        cases.extend([AF_INET, AF_INET6, AF_UNIX].map(|it| (equals(0, it), self.reported(EACCES))));
        self.when(libc::SYS_socket, &cases, Fail(EACCES));
        if walls.has_judged_tcp() || (walls.programs && walls.has_sockets) {
            self.always(&[libc::SYS_connect], Notify);
        }
        // A datagram pair could still send to any address.
        let connected =
            [libc::SOCK_STREAM, libc::SOCK_SEQPACKET].map(|kind| (masked(1, 0xf, kind), Allow));
        self.when(libc::SYS_socketpair, &connected, Fail(EACCES));
    }

    /// Closes the ways to connect without `connect`, or to send a connection elsewhere than it names.
    fn judged_tcp(&mut self) {
        use libc::{IPPROTO_IPV6, IPPROTO_TCP, MSG_FASTOPEN, SOL_SOCKET};
        self.always(&[libc::SYS_listen], Notify);
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            let fast_open = masked(flags, MSG_FASTOPEN, MSG_FASTOPEN);
            self.when(call, &[(fast_open, Fail(libc::EOPNOTSUPP))], Allow);
        }
        let options = [
            (IPPROTO_TCP, libc::TCP_FASTOPEN_CONNECT, Fail(libc::ENOPROTOOPT)),
            (IPPROTO_IPV6, libc::IPV6_RTHDR, Fail(EPERM)),
            (IPPROTO_IPV6, libc::IPV6_2292PKTOPTIONS, Fail(EPERM)),
            (SOL_SOCKET, libc::SO_BINDTODEVICE, Fail(EPERM)),
            (SOL_SOCKET, libc::SO_BINDTOIFINDEX, Fail(EPERM)),
            (SOL_SOCKET, libc::SO_REUSEPORT, Notify),
        ];
        let cases = options.map(|(level, name, action)| (equals(2, name).and(1, level), action));
        self.when(libc::SYS_setsockopt, &cases, Allow);
    }

    /// `shm_open` only to read is the one such open that must leave the kernel. Few others have its flags.
    fn shared_memory(&mut self) {
        let wanted = libc::O_NOFOLLOW | libc::O_CLOEXEC;
        let mask = wanted
            | libc::O_ACCMODE
            | libc::O_TRUNC
            | libc::O_CREAT
            | libc::O_DIRECTORY
            | libc::O_PATH
            | libc::O_NOCTTY;
        self.when(
            libc::SYS_openat,
            &[(masked(2, mask, wanted).and(0, libc::AT_FDCWD), Notify)],
            Notify,
        );
        #[cfg(target_arch = "x86_64")]
        self.when(libc::SYS_open, &[(masked(1, mask, wanted), Notify)], Notify);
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
        self.when(libc::SYS_ioctl, &[(equals(1, REQUEST as i32).and(0, -1), Notify)], Allow);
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
    Test { argument, mask: mask as u32, value: value as u32, and: None }
}

impl Test {
    fn and(self, argument: u32, value: i32) -> Self {
        Self { and: Some((argument, value as u32)), ..self }
    }
}
