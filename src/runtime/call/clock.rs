//! A call's slot among the running ones, and its time limit, which stands still while a person is being asked.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;

use crate::base::lock;

pub(super) struct Clock {
    open_questions: watch::Sender<usize>,
    slots: Arc<Semaphore>,
    slot: Mutex<Option<OwnedSemaphorePermit>>,
}

/// Keeps the clock stopped.
pub(super) struct Pause<'a>(&'a Clock);

impl Clock {
    pub fn new(slots: Arc<Semaphore>) -> Self {
        Self { open_questions: watch::Sender::new(0), slots, slot: Mutex::default() }
    }

    /// Waits for a slot, unless the call has one.
    pub async fn take_slot(&self) {
        if lock(&self.slot).is_none() {
            let slot = self.slots.clone().acquire_owned().await.ok();
            *lock(&self.slot) = slot;
        }
    }

    pub fn free_slot(&self) {
        lock(&self.slot).take();
    }

    pub fn pause(&self) -> Pause<'_> {
        self.open_questions.send_modify(|open| *open += 1);
        Pause(self)
    }

    /// Completes when the clock has run for `limit`. While it stands still the call's slot is free
    /// for others, so that unanswered questions cannot stall the server.
    pub async fn run_for(&self, limit: Duration) {
        let mut open = self.open_questions.subscribe();
        let mut left = limit;
        loop {
            let since = Instant::now();
            if tokio::time::timeout(left, open.wait_for(|&open| open > 0)).await.is_err() {
                return;
            }
            left = left.saturating_sub(since.elapsed());
            self.free_slot();
            let _ = open.wait_for(|&open| open == 0).await;
            // An answered command runs at once, whether or not there is a slot for it.
            *lock(&self.slot) = self.slots.clone().try_acquire_owned().ok();
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.open_questions.send_modify(|open| *open -= 1);
    }
}
