//! Putting off signals for the few steps that must not be cut short.

use std::marker::PhantomData;

/// While this lives, a signal to this thread waits, and takes effect when it is dropped.
///
/// A call that is cancelled gets `SIGKILL` two seconds after its `SIGTERM`, so slow work belongs
/// before this. Another thread could still take the signal: start threads while one of these lives,
/// and they never do.
pub struct SignalsHeld {
    before: libc::sigset_t,
    /// The mask belongs to a thread.
    _not_send: PhantomData<*const ()>,
}

impl SignalsHeld {
    /// Blocks every signal that can be blocked.
    #[expect(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        // SAFETY: a zeroed set is valid, and both sets outlive the calls.
        unsafe {
            let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            Self { before, _not_send: PhantomData }
        }
    }
}

impl Drop for SignalsHeld {
    fn drop(&mut self) {
        // SAFETY: the set is one that the system gave.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, std::ptr::null_mut()) };
    }
}
