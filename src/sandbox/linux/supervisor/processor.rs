//! Keeps a caller on its processor while it is handed a descriptor.
//!
//! The kernel has a caller and its supervisor take turns on one processor, but not for that step: it
//! wakes the caller on whichever is idle, away from its caches. That costs more than all the rest of
//! the exchange, and a compiler that writes many files runs a third slower for it.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// Holds a caller and this thread to the processor that this is on. It must be dropped before the
/// caller is answered, so that the caller never sees it.
pub(super) struct SharedProcessor([(Option<Pid>, CpuSet); 2]);

impl SharedProcessor {
    /// There is none where the caller may not run here, or can run nowhere else.
    pub fn hold(caller: i32) -> Option<Self> {
        let (caller, processor) = (Some(Pid::from_raw(caller)?), sched_getcpu());
        let is_free =
            |set: &CpuSet| processor < CpuSet::MAX_CPU && set.is_set(processor) && set.count() > 1;
        let theirs = sched_getaffinity(caller).ok().filter(is_free)?;
        let held = Self([(caller, theirs), (None, sched_getaffinity(None).ok()?)]);
        let mut only = CpuSet::new();
        only.set(processor);
        held.0.iter().try_for_each(|(thread, _)| sched_setaffinity(*thread, &only)).ok()?;
        Some(held)
    }
}

impl Drop for SharedProcessor {
    fn drop(&mut self) {
        for (thread, set) in &self.0 {
            let _ = sched_setaffinity(*thread, set);
        }
    }
}
