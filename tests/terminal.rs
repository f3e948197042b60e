//! What agentbox says and asks at a terminal.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Child;

use crate::approval::{CONFIG, SCRIPT};
use crate::support::{Scratch, assert_has};

/// `agentbox ARGS` on a terminal of its own, and the other end of that terminal.
fn on_terminal(scratch: &Scratch, args: &[&str]) -> (Child, File) {
    let open = |path: &str| {
        OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap()
    };
    let (master, mut number) = (open("/dev/ptmx"), 0u32);
    // SAFETY: the descriptor is a terminal's master, and the request writes one integer.
    assert!(unsafe {
        libc::unlockpt(master.as_raw_fd()) == 0
            && libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number) == 0
    });
    let slave = || open(&format!("/dev/pts/{number}"));
    let mut command = scratch.command(args);
    command.stdin(slave()).stdout(slave()).stderr(slave());
    let take_terminal = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure only makes two system calls.
    let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
    (child, master)
}

fn read_until(terminal: &mut File, end: &str) -> String {
    let (mut text, mut byte) = (String::new(), [0]);
    while !text.ends_with(end) {
        terminal.read_exact(&mut byte).unwrap_or_else(|_| panic!("{end:?} is not in {text:?}"));
        text.push(byte[0].into());
    }
    text
}

#[test]
fn run_asks_on_the_terminal() {
    let scratch = Scratch::new();
    let config = scratch.write("config.toml", CONFIG);
    let (mut child, mut terminal) =
        on_terminal(&scratch, &["run", "--config", &config, "sh", "-c", SCRIPT]);
    for (command, answer) in [("rm a", "y\n"), ("rm b", "\n")] {
        assert_has(&read_until(&mut terminal, "[y/N] "), &[command, "it destroys"]);
        terminal.write_all(answer.as_bytes()).unwrap();
    }
    read_until(&mut terminal, "126");
    assert!(child.wait().unwrap().success());
    assert!(!scratch.path("root/a").exists() && scratch.path("root/b").exists());
}

#[test]
fn the_server_says_at_a_terminal_what_it_waits_for() {
    let scratch = Scratch::new();
    let (mut child, mut terminal) = on_terminal(&scratch, &["mcp"]);
    read_until(&mut terminal, "waiting for an MCP client");
    terminal.write_all(b"\x04").unwrap();
    assert!(child.wait().unwrap().success());
}
