//! Assembles a seccomp program from rules.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
    c_long, sock_filter,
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

/// Calls from `first_unknown` on, and those of a foreign ABI, do not exist. A call has at most
/// one rule, and is allowed if it has none.
pub(super) fn assemble(rules: &[SyscallRule], first_unknown: u32) -> Vec<sock_filter> {
    let absent = give(Action::Fail(libc::ENOSYS));
    let mut program = vec![load(ARCH_OFFSET), jump(BPF_JEQ, NATIVE_ARCH, 1, 0), absent];
    program.extend([load(NUMBER_OFFSET), jump(BPF_JGE, first_unknown, 0, 1), absent]);
    let mut rules: Vec<_> = rules.iter().collect();
    rules.sort_by_key(|rule| rule.call);
    program.extend(search(&rules));
    program
}

/// Finds a call's rule by halves. The kernel runs the program for every call's number when it is
/// installed, so a long chain would slow the start of each keeper.
fn search(rules: &[&SyscallRule]) -> Vec<sock_filter> {
    const LONGEST_CHAIN: usize = 8;
    if rules.len() <= LONGEST_CHAIN {
        return rules.iter().flat_map(|rule| apply(rule)).chain([give(Action::Allow)]).collect();
    }
    let (lower, upper) = rules.split_at(rules.len() / 2);
    let (first_upper, lower) = (upper[0].call as u32, search(lower));
    let to_upper = statement(BPF_JMP | BPF_JA, lower.len() as u32);
    [vec![jump(BPF_JGE, first_upper, 0, 1), to_upper], lower, search(upper)].concat()
}

/// Gives the rule's action if the call is its own, and otherwise goes on.
fn apply(rule: &SyscallRule) -> Vec<sock_filter> {
    let mut body = Vec::new();
    for &(test, action) in &rule.cases {
        let mut case = vec![load(ARGUMENTS_OFFSET + 8 * test.argument)];
        case.extend(
            (test.mask != u32::MAX).then(|| statement(BPF_ALU | BPF_AND | BPF_K, test.mask)),
        );
        case.extend([jump(BPF_JEQ, test.value, 0, 1), give(action)]);
        if let Some((argument, value)) = test.and {
            let past = case.len() as u8;
            body.extend([load(ARGUMENTS_OFFSET + 8 * argument), jump(BPF_JEQ, value, 0, past)]);
        }
        body.extend(case);
    }
    body.push(give(rule.otherwise));
    let length = u8::try_from(body.len()).expect("no rule has 40 cases");
    body.insert(0, jump(BPF_JEQ, rule.call as u32, 0, length));
    body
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

#[cfg(test)]
mod tests {
    use super::*;

    /// What the kernel makes of a program, for a native call.
    fn verdict(program: &[sock_filter], call: u32, arguments: [u32; 3]) -> u32 {
        let (mut at, mut held) = (0, 0);
        loop {
            let sock_filter { code, jt, jf, k } = program[at];
            let branch = |holds| usize::from(if holds { jt } else { jf });
            match (u32::from(code), k) {
                (code, _) if code == BPF_RET | BPF_K => return k,
                (code, _) if code == BPF_ALU | BPF_AND => held &= k,
                (code, _) if code == BPF_JMP | BPF_JA => at += k as usize,
                (code, _) if code == BPF_JMP | BPF_JEQ => at += branch(held == k),
                (code, _) if code == BPF_JMP | BPF_JGE => at += branch(held >= k),
                (_, NUMBER_OFFSET) => held = call,
                (_, ARCH_OFFSET) => held = NATIVE_ARCH,
                _ => held = arguments[(k - ARGUMENTS_OFFSET) as usize / 8],
            }
            at += 1;
        }
    }

    #[test]
    fn a_program_does_what_its_rules_say() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (mut rules, share) = (Vec::new(), rng.u8(..));
            for call in 0..200 {
                let case = |rng: &mut fastrand::Rng| {
                    let (mask, and) = (
                        rng.choice([1, 3, u32::MAX]).unwrap(),
                        rng.bool().then(|| (rng.u32(..3), rng.u32(..2))),
                    );
                    (
                        Test { argument: rng.u32(..3), mask, value: rng.u32(..2), and },
                        Action::Fail(rng.i32(1..999)),
                    )
                };
                let cases = (0..rng.usize(..4)).map(|_| case(&mut rng)).collect();
                rules.extend((rng.u8(..) < share).then_some(SyscallRule {
                    call,
                    cases,
                    otherwise: Action::Notify,
                }));
            }
            rng.shuffle(&mut rules);
            let program = assemble(&rules, 205);
            for call in 0..210 {
                let arguments = [(); 3].map(|()| rng.u32(..4));
                let holds = |it: &Test| {
                    arguments[it.argument as usize] & it.mask == it.value
                        && it.and.is_none_or(|(at, value)| arguments[at as usize] == value)
                };
                let expected = match rules.iter().find(|rule| rule.call == c_long::from(call)) {
                    _ if call >= 205 => Action::Fail(libc::ENOSYS),
                    Some(rule) => {
                        rule.cases.iter().find(|it| holds(&it.0)).map_or(rule.otherwise, |it| it.1)
                    }
                    None => Action::Allow,
                };
                assert_eq!(verdict(&program, call, arguments), give(expected).k, "call {call}");
            }
        }
    }
}
