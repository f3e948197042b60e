//! Work spread over every core, with the results in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use agentbox_common::rewrite::SignalsHeld;
use agentbox_tool::{Error, Result};

/// Enough for the recursion that `ast` allows. Only the pages that are touched cost anything.
const STACK: usize = 64 << 20;

/// Runs `work` on each item, and hands the results to `take` on this thread, in the items' order.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(&T, R) -> Result<()>,
) -> Result<()> {
    let threads = match items.len() {
        few @ (0 | 1) => few,
        many => thread::available_parallelism().map_or(1, usize::from).min(many),
    };
    let (next, work) = (&AtomicUsize::new(0), &work);
    thread::scope(|scope| {
        // The bound holds the workers back while a slow reader blocks the output.
        let (sender, receiver) = mpsc::sync_channel(256);
        // The workers inherit this, so that a signal waits while `take` replaces a file.
        let held = SignalsHeld::new();
        for started in 0..threads {
            let sender = sender.clone();
            let worker = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, move || {
                let claim = || next.fetch_add(1, Ordering::Relaxed);
                for index in std::iter::repeat_with(claim).take_while(|&index| index < items.len())
                {
                    if sender.send((index, work(&items[index]))).is_err() {
                        break;
                    }
                }
            });
            if let (Err(error), 0) = (worker, started) {
                return Err(Error::io("cannot start a thread", &error));
            }
        }
        drop((sender, held));
        let (mut waiting, mut due) = (BTreeMap::new(), 0);
        for (index, result) in receiver {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&due) {
                take(&items[due], result)?;
                due += 1;
            }
        }
        Ok(())
    })
}
