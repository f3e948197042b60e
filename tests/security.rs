//! The promises of `docs/security.md`, above all those about the kernel's objects. `sandbox` has those about files.
//!
//! Each request is made twice by the same user. The control, unconfined, shows that the request is
//! well formed and that nothing but the sandbox is in its way.

use std::fs::{self, File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use libc::{EACCES, EBADF, EFAULT, EINVAL, ENOKEY, ENOSYS, ENOTTY, EPERM};

use crate::support::{Client, Ran, Scratch, finish, has_root, program};

const NOBODY: u32 = 65534;
const GRANTED: i32 = 0;

/// A user, a version of Landlock, and a folder of that user's own.
struct Setting {
    scratch: Scratch,
    probe: PathBuf,
    user: Option<u32>,
    abi: &'static str,
}

fn for_each_setting(check: impl Fn(&Setting, &mut Client)) {
    // An ordinary user may be unable to reach the build directory.
    let programs = Scratch::new();
    programs.run(&["cp", &program("kernel-probe"), "agentbox"]).ok();
    let users =
        [None].into_iter().chain(has_root("the sandbox under root").then_some(Some(NOBODY)));
    for (user, abi) in users.flat_map(|user| ["2", "255"].map(|abi| (user, abi))) {
        let (scratch, probe) = (Scratch::new(), programs.path("root/agentbox"));
        if let Some(id) = user {
            scratch.run(&["chown", "-R", &format!("{id}:{id}"), ".."]).ok();
        }
        println!("user {user:?}, Landlock ABI {abi}");
        let setting = Setting { scratch, probe, user, abi };
        check(&setting, &mut setting.serve(&[]));
    }
}

impl Setting {
    fn is_root(&self) -> bool {
        self.user.is_none() && rustix::process::geteuid().is_root()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.scratch.command_of(&self.probe, args);
        command.env("AGENTBOX_LANDLOCK_ABI", self.abi);
        if let Some(id) = self.user {
            command.uid(id).gid(id);
        }
        command
    }

    fn serve(&self, options: &[&str]) -> Client {
        Client::start(self.command(&[&["mcp"], options].concat())).initialized()
    }

    /// Asserts the `errno` of a request that is not confined.
    #[track_caller]
    fn control(&self, request: &str, expected: i32) {
        let ran = finish(self.command(&words(request)));
        assert_eq!(errno(ran), expected, "the control of {request}");
    }
}

fn words(request: &str) -> Vec<&str> {
    ["attempt"].into_iter().chain(request.split(' ')).collect()
}

#[track_caller]
fn errno(ran: Ran) -> i32 {
    ran.stdout.trim().parse().unwrap_or_else(|_| panic!("{ran:?}"))
}

#[track_caller]
fn assert_refused(server: &mut Client, request: &str, expected: i32) {
    assert_eq!(errno(server.run(&words(request))), expected, "{request}");
}

/// A segment, a semaphore and a queue that have no key, and that any user may use.
struct SystemV([i32; 3]);

impl SystemV {
    fn new() -> Self {
        let key = libc::IPC_PRIVATE;
        // SAFETY: these take only numbers.
        Self(unsafe {
            [libc::shmget(key, 1, 0o666), libc::semget(key, 1, 0o666), libc::msgget(key, 0o666)]
        })
    }
}

impl Drop for SystemV {
    fn drop(&mut self) {
        // SAFETY: removal reads no buffer.
        unsafe {
            libc::shmctl(self.0[0], libc::IPC_RMID, std::ptr::null_mut());
            libc::semctl(self.0[1], 0, libc::IPC_RMID);
            libc::msgctl(self.0[2], libc::IPC_RMID, std::ptr::null_mut());
        }
    }
}

#[test]
fn system_v_objects_can_be_neither_made_nor_used() {
    let objects = SystemV::new();
    let [segment, semaphore, queue] = objects.0;
    for_each_setting(|setting, server| {
        for (operations, id) in [
            ("shmget shmat shmctl", segment),
            ("semget semop semtimedop semctl", semaphore),
            ("msgget msgsnd msgrcv msgctl", queue),
        ] {
            for request in operations.split(' ').map(|operation| format!("{operation} {id}")) {
                setting.control(&request, GRANTED);
                assert_refused(server, &request, EPERM);
            }
        }
    });
}

#[test]
fn keyrings_are_closed() {
    for_each_setting(|setting, server| {
        for (request, unconfined) in [
            ("add_key agentbox-test", GRANTED),
            ("request_key agentbox-test", ENOKEY),
            ("keyctl", GRANTED),
        ] {
            setting.control(request, unconfined);
            assert_refused(server, request, EPERM);
        }
    });
}

#[test]
fn io_uring_seems_absent() {
    for_each_setting(|setting, server| {
        for (request, unconfined) in
            [("io_uring_setup", GRANTED), ("io_uring_enter", EBADF), ("io_uring_register", EBADF)]
        {
            setting.control(request, unconfined);
            assert_refused(server, request, ENOSYS);
        }
    });
}

#[test]
fn no_namespace_can_be_made_or_joined() {
    use libc::{CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS};
    use libc::{CLONE_NEWPID, CLONE_NEWUSER, CLONE_NEWUTS};
    let kinds =
        [CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNET, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWUTS];
    for_each_setting(|setting, server| {
        for (call, refusal) in [("unshare", EPERM), ("clone", EPERM), ("clone3", ENOSYS)] {
            // A user namespace needs no privilege, and brings the right to make any other.
            for flags in [0].into_iter().chain(kinds).map(|kind| kind | CLONE_NEWUSER) {
                setting.control(&format!("{call} {flags}"), GRANTED);
                assert_refused(server, &format!("{call} {flags}"), refusal);
            }
            for kind in kinds {
                setting.control(&format!("--unshared {call} {kind}"), GRANTED);
                assert_refused(server, &format!("{call} {kind}"), refusal);
            }
        }
        setting.control("--unshared setns", GRANTED);
        assert_refused(server, "setns", EPERM);
    });
}

#[test]
fn nothing_can_be_mounted_even_in_a_root() {
    for_each_setting(|setting, server| {
        server.run(&["mkdir", "point"]).ok();
        for request in ["mount point", "fsopen", "open_tree point"] {
            setting.control(&format!("--unshared {request}"), GRANTED);
            assert_refused(server, request, EPERM);
        }
    });
}

#[test]
fn no_device_node_can_be_made_even_in_a_root() {
    for_each_setting(|setting, server| {
        let null_device = format!("mknod {}", libc::makedev(1, 3));
        setting.control(&null_device, if setting.is_root() { GRANTED } else { EPERM });
        assert_refused(server, &null_device, EACCES);
    });
}

#[test]
fn the_clock_cannot_be_set() {
    for_each_setting(|setting, server| {
        for (request, as_root) in [("settimeofday", GRANTED), ("adjtimex", EINVAL)] {
            setting.control(request, if setting.is_root() { as_root } else { EPERM });
            assert_refused(server, request, EPERM);
        }
    });
}

#[test]
fn no_other_process_can_be_traced_read_signalled_or_reniced() {
    for_each_setting(|setting, server| {
        // A client ends its process when it is dropped.
        let _bystander = Client::start(setting.command(&words("wait outside")));
        server.begin_sh("attempt wait call");
        let [outside, call] = ["outside", "call"].map(|name| setting.scratch.pid_in(name));
        for (operation, unconfined, refusal) in [
            ("ptrace", GRANTED, EPERM),
            ("process_vm_readv", EFAULT, EPERM),
            ("pidfd_getfd", GRANTED, EPERM),
            ("mem", GRANTED, EACCES),
            ("environ", GRANTED, EACCES),
            ("kill", GRANTED, EPERM),
            ("renice", GRANTED, EPERM),
        ] {
            for pid in [outside, call, server.pid()] {
                assert_refused(server, &format!("{operation} {pid}"), refusal);
            }
            setting.control(&format!("{operation} {outside}"), unconfined);
        }
    });
}

/// A new terminal's master and slave.
fn terminal() -> (File, File) {
    let open = |path: &str| {
        OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    let (master, mut number) = (open("/dev/ptmx"), 0u32);
    // SAFETY: the descriptor is a terminal's master, and the request writes one integer.
    assert!(unsafe {
        libc::unlockpt(master.as_raw_fd()) == 0
            && libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number) == 0
    });
    (master, open(&format!("/dev/pts/{number}")))
}

#[test]
fn a_call_cannot_type_into_its_terminal() {
    let is_left_to_root = fs::read("/proc/sys/dev/tty/legacy_tiocsti").is_ok_and(|it| it == b"0\n");
    for_each_setting(|setting, server| {
        let type_newline = |way: &[&str]| {
            let (_master, slave) = terminal();
            let mut command = setting.command(&[way, &words("type \n")].concat());
            let take_terminal = || {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            };
            // SAFETY: the closure only makes two system calls.
            unsafe { command.stdin(slave.try_clone().unwrap()).pre_exec(take_terminal) };
            (errno(finish(command)), rustix::io::ioctl_fionread(&slave).unwrap())
        };
        let may_type = setting.is_root() || !is_left_to_root;
        assert_eq!(type_newline(&[]), if may_type { (GRANTED, 1) } else { (libc::EIO, 0) });
        assert_eq!(type_newline(&["run"]), (EPERM, 0));
        // The request itself is refused, before the kernel asks whose terminal it is.
        setting.control("type x", ENOTTY);
        assert_refused(server, "type x", EPERM);
    });
}

#[test]
fn an_abstract_socket_is_closed_even_with_the_network() {
    for_each_setting(|setting, server| {
        let name = setting.scratch.path("socket").display().to_string();
        let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap());
        let request = format!("connect {name}");
        setting.control(&request, GRANTED);
        assert_refused(server, &request, EACCES);
        assert_refused(&mut setting.serve(&["--network"]), &request, EACCES);
    });
}

#[test]
fn even_a_tool_that_asks_nobody_executes_nothing_until_a_host_program_is_named() {
    for_each_setting(|setting, server| {
        let probe = setting.probe.to_str().unwrap();
        let request = format!("exec {probe}");
        setting.control(&request, GRANTED);
        assert_refused(server, &request, EACCES);
        assert_refused(&mut setting.serve(&["--read", probe]), &request, EACCES);
        assert_eq!(errno(setting.serve(&["--host", probe]).run(&words(&request))), GRANTED);
    });
}

#[test]
fn the_home_and_the_temporary_folder_are_each_servers_own() {
    for_each_setting(|setting, server| {
        let mut other = setting.serve(&[]);
        for folder in ["$HOME", "$TMPDIR"] {
            let file = server.sh(&format!("echo mine > {folder}/f; printf %s {folder}/f")).ok();
            assert_eq!(server.run(&["cat", &file]).ok(), "mine\n");
            assert_eq!(finish(setting.command(&["cat", &file])).ok(), "mine\n");
            other.run(&["cat", &file]).fails(1, &["Permission denied"]);
        }
    });
}

#[test]
fn what_programs_need_of_the_system_can_be_read() {
    let script = "head -c1 /etc/passwd /usr/bin/env /proc/self/stat /dev/{zero,urandom} >/dev/null";
    for_each_setting(|_, server| _ = server.sh(script).ok());
}

#[test]
fn a_script_needs_its_interpreter_named_and_a_name_covers_each_installed_copy() {
    let scratch = Scratch::new();
    for copy in ["../one/probe", "../two/probe", "probe"] {
        scratch.run(&["install", "-D", &program("probe"), copy]).ok();
    }
    let interpreter = scratch.path("one/probe").display().to_string();
    scratch.write("root/script", format!("#!{interpreter} read\n"));
    scratch.run(&["chmod", "+x", "script"]).ok();
    let serve = |options: &[&str]| {
        let readable = ["mcp", "--read", "../one", "--read", "../two"];
        let mut command = scratch.command(&[&readable, options].concat());
        command.env("PATH", scratch.path("one"));
        Client::start(command).initialized()
    };
    let (mut unnamed, mut named) = (serve(&[]), serve(&["--host", "probe"]));
    for script in ["./script", "../two/probe read script"] {
        unnamed.sh(script).fails(127, &["--host probe"]);
        named.sh(script).ok();
    }
    named.sh("./probe read script").fails(127, &[]);
}

#[test]
fn without_the_sandbox_the_rules_and_the_limits_remain() {
    let scratch = Scratch::new();
    let config = "deny_tools = ['rm']\n[sandbox]\nmax_processes = 20";
    let mut server = scratch.serve_with(config, &["--no-sandbox"]);
    server.sh("touch ../file; for i in {1..10}; do true & done; wait").ok();
    server.sh("rm ../file").fails(126, &["not among the allowed"]);
    assert!(scratch.path("file").exists());
    server.sh("for i in {1..30}; do sleep 600 & done; wait").errs(137, &["max_processes"]);
}
