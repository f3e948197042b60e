//! A call's time limit, which stands still while a person is being asked.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio::time::Instant;

/// Counts the questions that are open.
#[derive(Default)]
pub(super) struct Clock(watch::Sender<usize>);

/// Keeps the clock stopped.
pub(super) struct Pause<'a>(&'a Clock);

impl Clock {
    pub fn pause(&self) -> Pause<'_> {
        self.0.send_modify(|open| *open += 1);
        Pause(self)
    }

    /// Completes when the clock has run for `limit`. While it stands still the call's slot is free
    /// for others, so that unanswered questions cannot stall the server.
    pub async fn run_for<'a>(
        &self,
        limit: Duration,
        slots: &'a Semaphore,
        slot: &mut Option<SemaphorePermit<'a>>,
    ) {
        let mut open = self.0.subscribe();
        let mut left = limit;
        loop {
            let since = Instant::now();
            if tokio::time::timeout(left, open.wait_for(|&open| open > 0)).await.is_err() {
                return;
            }
            left = left.saturating_sub(since.elapsed());
            drop(slot.take());
            let _ = open.wait_for(|&open| open == 0).await;
            // An answered command runs at once, whether or not there is a slot for it.
            *slot = slots.try_acquire().ok();
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|open| *open -= 1);
    }
}
