//! The name and the command line that `ps` and `pgrep` show for a fork that runs a tool.
//!
//! The kernel shows whatever lies where it first put the arguments, and the environment follows them.

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed};

use crate::environment;

/// The kernel shows no more of a title than this.
pub const LONGEST: usize = 4096;

static START: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static ARGUMENT_BYTES: AtomicUsize = AtomicUsize::new(0);
static ALL_BYTES: AtomicUsize = AtomicUsize::new(0);
static HAS_MOVED_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

/// The C library calls this before `main`. Only glibc passes it the arguments.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn(c_int, *const *mut c_char, *const *mut c_char) = {
    extern "C" fn measure(argc: c_int, argv: *const *mut c_char, envp: *const *mut c_char) {
        if cfg!(target_env = "gnu") && argc > 0 {
            // SAFETY: both are null-terminated arrays of C strings, and the first is not empty.
            let (start, arguments, all) = unsafe {
                let arguments = adjoining(*argv, 0, argv);
                (*argv, arguments, adjoining(*argv, arguments, envp))
            };
            START.store(start.cast(), Relaxed);
            ARGUMENT_BYTES.store(arguments, Relaxed);
            ALL_BYTES.store(all, Relaxed);
        }
    }
    measure
};

/// `length`, with that of each of `words` that begins where the bytes from `start` end so far.
///
/// # Safety
///
/// `words` is a null-terminated array of C strings.
unsafe fn adjoining(start: *mut c_char, mut length: usize, mut words: *const *mut c_char) -> usize {
    // SAFETY: by the caller's word. The terminator adjoins nothing, so the loop ends there.
    unsafe {
        while *words == start.wrapping_add(length) {
            length += CStr::from_ptr(*words).count_bytes() + 1;
            words = words.add(1);
        }
    }
    length
}

/// Shows this process as `name`, run as `argv`. From then on `std::env::args` gives `name` alone.
pub fn set(name: &str, argv: &[OsString]) {
    if let Ok(name) = CString::new(name) {
        // SAFETY: the call reads one C string.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
    let (start, arguments) = (START.load(Relaxed), ARGUMENT_BYTES.load(Relaxed));
    if start.is_null() {
        return;
    }
    environment::set_program_name(name);
    let words = argv.iter().flat_map(|word| [b" ", word.as_bytes()]).skip(1);
    let room = ALL_BYTES.load(Relaxed).min(LONGEST);
    let mut title: Vec<u8> = words.flatten().copied().take(room - 1).collect();
    title.push(0);
    if title.len() > arguments && !HAS_MOVED_ENVIRONMENT.swap(true, Relaxed) {
        environment::replace(&environment::entries());
    }
    // SAFETY: both writes are within the strings that the kernel laid out. No other thread runs, and
    // neither the arguments nor the environment point to the part that is written any more.
    unsafe {
        // With no NUL at the end of the arguments, the kernel reads up to the first one.
        start.add(arguments - 1).write(b' ');
        start.copy_from(title.as_ptr(), title.len());
    }
}
