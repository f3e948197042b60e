//! Keeps recursion over deep programs and values from overflowing the stack.
//!
//! Asking the system for the stack's extent costs more than a small query does, so the first
//! stretch is taken on trust, and further segments are allocated only once it is used up.

use std::cell::Cell;

const TRUSTED: usize = 512 << 10;
const SEGMENT: usize = 16 << 20;
/// What may be used between two checks.
const MARGIN: usize = 512 << 10;
/// How much stack a program's recursion may take.
pub const LIMIT: usize = 512 << 20;

thread_local! {
    static FLOOR: Cell<usize> = const { Cell::new(0) };
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
fn position() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

/// Starts the trusted stretch here.
pub fn anchor() {
    FLOOR.set(position().saturating_sub(TRUSTED));
}

#[inline(always)]
pub fn is_low() -> bool {
    position() < FLOOR.get()
}

pub fn is_at_limit() -> bool {
    ALLOCATED.get() >= LIMIT
}

/// Runs `work` on a new segment.
#[cold]
#[inline(never)]
pub fn extend<T>(work: impl FnOnce() -> T) -> T {
    let floor = FLOOR.get();
    ALLOCATED.set(ALLOCATED.get() + SEGMENT);
    let result = stacker::grow(SEGMENT, || {
        FLOOR.set(position() - (SEGMENT - MARGIN));
        work()
    });
    ALLOCATED.set(ALLOCATED.get() - SEGMENT);
    FLOOR.set(floor);
    result
}

/// Runs one level of a recursion.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> T {
    if is_low() { extend(work) } else { work() }
}

/// For the destructor of a recursive type, whose `children` are about to be dropped.
#[inline(always)]
pub fn release<T: Default>(children: &mut T) {
    if is_low() {
        extend(|| drop(std::mem::take(children)));
    }
}
