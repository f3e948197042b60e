//! Assembles a seccomp program from rules.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long,
    sock_filter,
};

#[cfg(target_arch = "x86_64")]
const NATIVE_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const NATIVE_ARCH: u32 = 0xc000_00b7;

const NUMBER_OFFSET: u32 = 0;
const ARCH_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Allow,
    Fail(i32),
    /// The supervisor decides.
    Notify,
}

/// Holds when the low 32 bits of an argument, under `mask`, equal `value`.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub argument: u32,
    pub mask: u32,
    pub value: u32,
    /// A further argument, and the value that it must have.
    pub and: Option<(u32, u32)>,
}

/// What happens to one system call: the action of the first test that holds, or else `otherwise`.
pub(super) struct SyscallRule {
    pub call: c_long,
    pub cases: Vec<(Test, Action)>,
    pub otherwise: Action,
}

/// Calls from `first_unknown` on, and those of a foreign ABI, do not exist. Calls with no rule are allowed.
pub(super) fn assemble(rules: &[SyscallRule], first_unknown: u32) -> Vec<sock_filter> {
    let absent = give(Action::Fail(libc::ENOSYS));
    let mut program = vec![load(ARCH_OFFSET), jump(BPF_JEQ, NATIVE_ARCH, 1, 0), absent];
    program.extend([load(NUMBER_OFFSET), jump(BPF_JGE, first_unknown, 0, 1), absent]);
    for rule in rules {
        let mut body = Vec::new();
        for &(test, action) in &rule.cases {
            if let Some((argument, value)) = test.and {
                body.extend([load(ARGUMENTS_OFFSET + 8 * argument), jump(BPF_JEQ, value, 0, 4)]);
            }
            body.push(load(ARGUMENTS_OFFSET + 8 * test.argument));
            body.push(statement(BPF_ALU | BPF_AND | BPF_K, test.mask));
            body.extend([jump(BPF_JEQ, test.value, 0, 1), give(action)]);
        }
        body.push(give(rule.otherwise));
        let length = u8::try_from(body.len()).expect("no rule has 40 cases");
        program.push(jump(BPF_JEQ, rule.call as u32, 0, length));
        program.extend(body);
    }
    program.push(give(Action::Allow));
    program
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(comparison: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(BPF_JMP | comparison | BPF_K, k) }
}

fn give(action: Action) -> sock_filter {
    let verdict = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Action::Notify => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET | BPF_K, verdict)
}
