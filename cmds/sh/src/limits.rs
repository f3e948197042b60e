//! The limits that stop a runaway script with a message rather than a crash.
//!
//! The counts are statics on purpose: a shell that a shell starts runs in a fork with no `exec`,
//! on top of its parent's stack, and goes on counting from where the parent was.

use std::cell::Cell;

/// Commands, quotes and expansions inside one another in the text of a script.
pub const SYNTAX_DEPTH: usize = 200;
/// Functions, `eval`, `source`, traps and shells running inside one another.
pub const CALL_DEPTH: usize = 4096;
/// Processes that are each a fork of the one before.
pub const FORK_DEPTH: usize = 256;
/// Parentheses, operators and variables inside one another in arithmetic, as in bash.
pub const ARITHMETIC_DEPTH: usize = 1024;
/// Words from the brace expansion of one word.
pub const BRACE_WORDS: usize = 1 << 24;
/// Bytes in one expanded word, in one variable, or in all the words of one brace expansion.
pub const TEXT_BYTES: usize = 1 << 30;
/// Name references that lead to one another, as in bash.
pub const REFERENCE_DEPTH: usize = 8;

thread_local! {
    static FRAMES: Cell<usize> = const { Cell::new(0) };
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static FORKS: Cell<usize> = const { Cell::new(0) };
}

/// Runs one level of a recursion, on a new stack if this one is nearly full.
#[inline]
pub fn with_stack<T>(body: impl FnOnce() -> T) -> T {
    // Finding the size of the stack reads /proc, which costs more than a short script does.
    const SHALLOW: usize = 24;
    let frames = FRAMES.get();
    FRAMES.set(frames + 1);
    let result =
        if frames < SHALLOW { body() } else { stacker::maybe_grow(1 << 20, 8 << 20, body) };
    FRAMES.set(frames);
    result
}

/// Runs one more call inside the present ones, unless there are too many.
pub fn call<T>(body: impl FnOnce() -> T) -> Option<T> {
    let calls = CALLS.get();
    (calls < CALL_DEPTH).then(|| {
        CALLS.set(calls + 1);
        let result = with_stack(body);
        CALLS.set(calls);
        result
    })
}

pub fn may_fork() -> bool {
    FORKS.get() < FORK_DEPTH
}

/// Notes that this process is a new fork.
pub fn count_fork() {
    FORKS.set(FORKS.get() + 1);
}
