//! The environment and the arguments of this process. To change them with another thread running
//! is a panic.

use std::ffi::{OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::threads::assert_alone;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// A null-terminated array of C strings, which is never freed. A NUL ends its word, as in C.
pub(crate) fn leak_array<'a>(words: impl Iterator<Item = &'a [u8]>) -> *const *const c_char {
    let leak = |word: &[u8]| [word, b"\0"].concat().leak().as_mut_ptr().cast_const().cast();
    words.map(leak).chain([std::ptr::null()]).collect::<Vec<_>>().leak().as_mut_ptr()
}

/// The environment as `NAME=VALUE` entries, in order.
pub fn entries() -> Vec<OsString> {
    std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref())).collect()
}

/// Replaces the whole environment with these `NAME=VALUE` entries.
pub fn replace(entries: &[OsString]) {
    assert_alone();
    // SAFETY: the array is well formed and lives for ever, and no other thread reads `environ`.
    unsafe { environ = leak_array(entries.iter().map(|entry| entry.as_bytes())) };
}

/// Adds variables that are absent, in one block of memory. A NUL ends its word, as in C.
pub fn add<'a>(variables: impl Iterator<Item = (&'a OsStr, &'a OsStr)>) {
    let (mut block, mut starts) = (Vec::new(), Vec::new());
    for (name, value) in variables {
        starts.push(block.len());
        [name.as_bytes(), b"=", value.as_bytes(), b"\0"]
            .iter()
            .for_each(|part| block.extend_from_slice(part));
    }
    if starts.is_empty() {
        return;
    }
    assert_alone();
    let block = block.leak().as_mut_ptr();
    // SAFETY: `environ` is null or ends in a null, and no other thread uses it. The new array is well
    // formed, each start lies within the block, and both live for ever.
    unsafe {
        let old = (0..).map_while(|at| {
            (!environ.is_null()).then(|| *environ.add(at)).filter(|it| !it.is_null())
        });
        let new = starts.iter().map(|&start| block.add(start).cast_const().cast());
        environ = old.chain(new).chain([std::ptr::null()]).collect::<Vec<_>>().leak().as_mut_ptr();
    }
}

/// Sets one variable. It panics if the name holds a `=`, or either holds a NUL.
pub fn set(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
    assert_alone();
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var(name, value) };
}

static REAL_ARGV: AtomicPtr<*const c_char> = AtomicPtr::new(std::ptr::null_mut());

/// The C library calls this before `main`. Only glibc passes it the arguments.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn(c_int, *mut *const c_char) = {
    extern "C" fn remember(argc: c_int, argv: *mut *const c_char) {
        if cfg!(target_env = "gnu") && argc > 0 {
            REAL_ARGV.store(argv, Relaxed);
        }
    }
    remember
};

/// Makes `std::env::args` give `name` alone, so that the real arguments can be overwritten.
pub(crate) fn set_program_name(name: &str) {
    assert_alone();
    let argv = REAL_ARGV.load(Relaxed);
    if !argv.is_null() {
        // SAFETY: the real array is writable and has at least one word and its terminator. The
        // standard library reads it afresh on each use, and stops at the first null.
        unsafe { argv.copy_from(leak_array([name.as_bytes()].into_iter()), 2) };
    }
}
