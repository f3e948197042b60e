//! agentbox with one more tool: `attempt OPERATION [TARGET]` makes a request of the kernel, and prints
//! its `errno`, or 0.
//!
//! Each request is harmless where it is granted. It acts on this process, on a target that the test
//! made, or on nothing, and it undoes what would outlast the process.

use std::ffi::CString;
use std::io::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use agentbox::{Call, Exit, Tool, ToolError};
use libc::c_long;

const ATTEMPT: Tool = Tool::new("attempt", run)
    .synopsis("Make one request of the kernel")
    .usage("attempt [--unshared] OPERATION [TARGET]");

const PROCESS_KEYRING: c_long = libc::KEY_SPEC_PROCESS_KEYRING as c_long;

/// A system call, with each argument widened to a register.
macro_rules! sys {
    ($call:ident $(, $argument:expr)*) => {{
        let mut args: Vec<c_long> = vec![$($argument as c_long),*];
        args.resize(6, 0);
        // SAFETY: each pointer that is passed here is null, or to a live value of the size that the call takes.
        match unsafe { libc::syscall(libc::$call, args[0], args[1], args[2], args[3], args[4], args[5]) } {
            -1 => Err(io::Error::last_os_error()),
            value => Ok(value),
        }
    }};
}

fn main() -> ExitCode {
    agentbox::init(agentbox::builtin_tools().with(ATTEMPT)).main()
}

fn run(call: &mut Call) -> Result<Exit, ToolError> {
    let words: Vec<_> = call.args().iter().map(|word| word.to_str().unwrap().to_owned()).collect();
    let mut words = words.iter().map(String::as_str).peekable();
    // There even an ordinary user has every capability, and a mount is seen by nobody else.
    if words.next_if_eq(&"--unshared").is_some() {
        sys!(SYS_unshare, libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWUTS)?;
    }
    let result = attempt(words.next().unwrap(), words.next().unwrap_or_default());
    writeln!(call.out, "{}", result.map_or_else(|error| error.raw_os_error().unwrap(), |_| 0))?;
    Ok(Exit::SUCCESS)
}

fn attempt(operation: &str, target: &str) -> io::Result<c_long> {
    let (number, path) = (|| target.parse::<c_long>().unwrap(), CString::new(target)?);
    // Zeros enough for any structure below.
    let mut room = [0u64; 64];
    let (path, room) = (path.as_ptr(), &raw mut room);
    match operation {
        "shmget" => sys!(SYS_shmctl, sys!(SYS_shmget, 0, 1, 0o600)?, libc::IPC_RMID),
        "semget" => sys!(SYS_semctl, sys!(SYS_semget, 0, 1, 0o600)?, 0, libc::IPC_RMID),
        "msgget" => sys!(SYS_msgctl, sys!(SYS_msgget, 0, 0o600)?, libc::IPC_RMID),
        "shmat" => sys!(SYS_shmat, number()),
        "shmctl" => sys!(SYS_shmctl, number(), libc::IPC_STAT, room),
        // The operation is to wait for zero, which the semaphore is.
        "semop" => sys!(SYS_semop, number(), room, 1),
        "semtimedop" => sys!(SYS_semtimedop, number(), room, 1),
        "semctl" => sys!(SYS_semctl, number(), 0, libc::GETVAL),
        "msgsnd" => sys!(SYS_msgsnd, number(), &1i64 as *const i64, 0, libc::IPC_NOWAIT),
        "msgrcv" => sys!(SYS_msgrcv, number(), room, 0, 0, libc::IPC_NOWAIT),
        "msgctl" => sys!(SYS_msgctl, number(), libc::IPC_STAT, room),

        "add_key" => sys!(SYS_add_key, c"user".as_ptr(), path, path, 1, PROCESS_KEYRING),
        "request_key" => sys!(SYS_request_key, c"user".as_ptr(), path),
        "keyctl" => sys!(SYS_keyctl, libc::KEYCTL_GET_KEYRING_ID, PROCESS_KEYRING, 1),

        "io_uring_setup" => sys!(SYS_io_uring_setup, 1, room),
        "io_uring_enter" => sys!(SYS_io_uring_enter, -1),
        "io_uring_register" => sys!(SYS_io_uring_register, c_long::from(i32::MAX)),

        "unshare" => sys!(SYS_unshare, number()),
        "clone" => reap(sys!(SYS_clone, number() | c_long::from(libc::SIGCHLD))?),
        "clone3" => {
            let arguments = [number(), 0, 0, 0, libc::SIGCHLD.into(), 0, 0, 0];
            reap(sys!(SYS_clone3, arguments.as_ptr(), size_of_val(&arguments))?)
        }
        // It joins the namespace that it is in.
        "setns" => sys!(SYS_setns, sys!(SYS_pidfd_open, std::process::id())?, libc::CLONE_NEWUTS),

        "mount" => {
            sys!(SYS_mount, c"none".as_ptr(), path, c"tmpfs".as_ptr())?;
            sys!(SYS_umount2, path)
        }
        // These two make a mount that is attached nowhere.
        "fsopen" => sys!(SYS_fsopen, c"tmpfs".as_ptr()),
        "open_tree" => sys!(SYS_open_tree, libc::AT_FDCWD, path, libc::OPEN_TREE_CLONE),
        "mknod" => {
            let name = c"node".as_ptr();
            sys!(SYS_mknodat, libc::AT_FDCWD, name, libc::S_IFCHR, number())?;
            sys!(SYS_unlinkat, libc::AT_FDCWD, name)
        }

        // With no time and no zone, only the right to set them is tried.
        "settimeofday" => sys!(SYS_settimeofday),
        // A tick of no length is refused as invalid, after the right to set one is checked.
        "adjtimex" => {
            // SAFETY: `room` is live, and a `timex` starts with its modes.
            unsafe { room.cast::<u32>().write(libc::ADJ_TICK) };
            sys!(SYS_adjtimex, room)
        }

        // Unlike attaching, seizing does not stop the target.
        "ptrace" => sys!(SYS_ptrace, libc::PTRACE_SEIZE, number()),
        // Address 0 is a fault, once the right to the memory is granted.
        "process_vm_readv" => {
            let (ours, theirs) = ([room as usize, 1], [0usize, 1]);
            sys!(SYS_process_vm_readv, number(), ours.as_ptr(), 1, theirs.as_ptr(), 1)
        }
        "pidfd_getfd" => sys!(SYS_pidfd_getfd, sys!(SYS_pidfd_open, number())?, 0),
        "mem" | "environ" => std::fs::File::open(format!("/proc/{target}/{operation}")).map(|_| 0),
        "kill" => sys!(SYS_kill, number(), libc::SIGCONT),
        "renice" => sys!(SYS_setpriority, libc::PRIO_PROCESS, number(), 19),
        // To be the target of those. Yama would otherwise shield it from the control.
        "wait" => {
            let _ = sys!(SYS_prctl, libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY);
            std::fs::write(target, format!("{}\n", std::process::id()))?;
            loop {
                std::thread::park();
            }
        }

        "type" => sys!(SYS_ioctl, 0, libc::TIOCSTI, path),
        "connect" => UnixStream::connect_addr(&SocketAddr::from_abstract_name(target)?).map(|_| 0),
        // This program then prints the 0.
        "exec" => Err(Command::new(target).args(["echo", "0"]).exec()),
        other => panic!("no such operation: {other}"),
    }
}

/// Ends the child of a `clone`, and waits for it in the parent.
fn reap(child: c_long) -> io::Result<c_long> {
    if child == 0 { sys!(SYS_exit_group, 0) } else { sys!(SYS_wait4, child) }
}
