//! Searching files on every core, and printing the results in the order of the walk.
//!
//! The calling thread walks and queues batches of files, and searches too when it is far enough
//! ahead. A batch's output is held until its turn; one that has much to say waits for it.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use agentbox_tool::{Call, Result};

use crate::search::{Flow, GO_ON, STOP};
use crate::walk::Item;

const BATCH: usize = 24;
/// So many batches are searched before threads are thought worth starting.
const BATCHES_ALONE: usize = 2;
/// How many batches, for each thread, may be begun and not yet printed.
const WINDOW: usize = 8;
/// How much output a batch may hold.
const MOST_HELD: usize = 128 * 1024;
const MOST_THREADS: usize = 32;
const STACK: usize = 8 << 20;

/// What a tool does with each step of the walk. Each thread has a clone, made before any step.
pub trait Worker: Clone + Send {
    fn visit(&mut self, item: Item, out: &mut Output);
}

enum Mark {
    Separator,
    Message(Vec<u8>),
    End,
}

#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    marks: Vec<(usize, Mark)>,
}

/// The output of one batch.
pub struct Output<'a, 'c> {
    held: Held,
    ticket: usize,
    pool: &'a Pool<'c>,
}

impl Output<'_, '_> {
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        if self.held.bytes.len() + bytes.len() >= MOST_HELD {
            self.put_and_flush(bytes);
        } else if !bytes.is_empty() {
            self.held.bytes.extend_from_slice(bytes);
        }
    }

    #[cold]
    fn put_and_flush(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(MOST_HELD) {
            self.held.bytes.extend_from_slice(piece);
            if self.held.bytes.len() >= MOST_HELD {
                self.flush();
            }
        }
    }

    /// Prints the separator here, unless nothing comes before.
    pub fn separate(&mut self) {
        self.mark(Mark::Separator);
    }

    /// Prints a message on stderr.
    pub fn warn(&mut self, message: impl Into<Vec<u8>>) {
        self.mark(Mark::Message(message.into()));
    }

    /// Ends the whole search here.
    pub fn end(&mut self) {
        self.mark(Mark::End);
        self.flush();
    }

    /// Says whether more lines are wanted.
    #[inline]
    pub fn after_line(&mut self, flushes: bool) -> Flow {
        if flushes {
            self.flush();
        }
        if self.pool.has_ended() { STOP } else { GO_ON }
    }

    /// Waits for this batch's turn, and prints what it holds.
    pub fn flush(&mut self) {
        let mut state = self.pool.lock();
        while state.turn != self.ticket && !self.pool.has_ended() {
            state = self.pool.wait(state);
        }
        self.pool.print(&mut state, &mut self.held, true);
    }

    fn mark(&mut self, mark: Mark) {
        self.held.marks.push((self.held.bytes.len(), mark));
    }
}

struct Pool<'c> {
    state: Mutex<State<'c>>,
    changed: Condvar,
    ended: AtomicBool,
    separator: &'c [u8],
}

struct State<'c> {
    call: &'c mut Call,
    queue: VecDeque<(usize, Vec<Item>)>,
    is_walk_over: bool,
    /// The batch that prints next.
    turn: usize,
    finished: BTreeMap<usize, Held>,
    has_printed: bool,
    waiting: usize,
    written: std::io::Result<()>,
}

/// Visits every item, and returns the workers with what they have counted.
pub fn run<W: Worker>(
    call: &mut Call,
    mut items: impl Iterator<Item = Item>,
    mut worker: W,
    separator: &[u8],
    threads: Option<usize>,
) -> Result<Vec<W>> {
    let state = State {
        call,
        queue: VecDeque::new(),
        is_walk_over: false,
        turn: 0,
        finished: BTreeMap::new(),
        has_printed: false,
        waiting: 0,
        written: Ok(()),
    };
    let (changed, ended) = (Condvar::new(), AtomicBool::new(false));
    let pool = Pool { state: Mutex::new(state), changed, ended, separator };
    let fresh = worker.clone();
    let next_batch = || {
        let batch: Vec<_> = items.by_ref().take(BATCH).collect();
        Some(batch).filter(|batch| !batch.is_empty() && !pool.has_ended())
    };
    let mut batches = std::iter::from_fn(next_batch).fuse().enumerate().peekable();
    batches.by_ref().take(BATCHES_ALONE).for_each(|batch| pool.search(batch, &mut worker));
    let mut workers = Vec::new();
    if batches.peek().is_some() {
        let cores =
            || rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count() as usize);
        let threads = threads.unwrap_or_else(cores).clamp(1, MOST_THREADS);
        workers.resize(threads - 1, fresh);
        thread::scope(|scope| {
            for helper in &mut workers {
                // Where no thread can be started, this one does all the work.
                let _ = thread::Builder::new()
                    .stack_size(STACK)
                    .spawn_scoped(scope, || pool.serve(helper));
            }
            let _guard = EndOnPanic(&pool);
            batches.for_each(|batch| pool.submit(batch, WINDOW * threads, &mut worker));
            pool.lock().is_walk_over = true;
            pool.changed.notify_all();
            pool.serve(&mut worker);
        });
    }
    workers.push(worker);
    std::mem::replace(&mut pool.lock().written, Ok(()))?;
    Ok(workers)
}

/// Keeps the other threads from waiting for one that has panicked.
struct EndOnPanic<'a, 'c>(&'a Pool<'c>);

impl Drop for EndOnPanic<'_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.end(&self.0.lock());
        }
    }
}

impl<'c> Pool<'c> {
    fn lock(&self) -> MutexGuard<'_, State<'c>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, mut state: MutexGuard<'a, State<'c>>) -> MutexGuard<'a, State<'c>> {
        state.waiting += 1;
        state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state
    }

    fn wake(&self, state: &State) {
        if state.waiting > 0 {
            self.changed.notify_all();
        }
    }

    fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Relaxed)
    }

    fn end(&self, state: &State) {
        self.ended.store(true, Ordering::Relaxed);
        self.wake(state);
    }

    fn submit(&self, batch: (usize, Vec<Item>), window: usize, worker: &mut impl Worker) {
        let mut state = self.lock();
        while batch.0 >= state.turn + window && !self.has_ended() {
            state = self.work_or_wait(state, worker);
        }
        state.queue.push_back(batch);
        if state.waiting > 0 {
            self.changed.notify_one();
        }
    }

    fn serve(&self, worker: &mut impl Worker) {
        let _guard = EndOnPanic(self);
        let mut state = self.lock();
        while !(self.has_ended() || (state.is_walk_over && state.queue.is_empty())) {
            state = self.work_or_wait(state, worker);
        }
    }

    fn work_or_wait<'a>(
        &'a self,
        mut state: MutexGuard<'a, State<'c>>,
        worker: &mut impl Worker,
    ) -> MutexGuard<'a, State<'c>> {
        let Some(batch) = state.queue.pop_front() else { return self.wait(state) };
        drop(state);
        self.search(batch, worker);
        self.lock()
    }

    fn search(&self, (ticket, items): (usize, Vec<Item>), worker: &mut impl Worker) {
        let mut out = Output { held: Held::default(), ticket, pool: self };
        for item in items.into_iter().take_while(|_| !self.has_ended()) {
            worker.visit(item, &mut out);
        }
        let state = &mut *self.lock();
        state.finished.insert(ticket, out.held);
        while let Some(mut held) = state.finished.remove(&state.turn) {
            self.print(state, &mut held, false);
            state.turn += 1;
        }
        self.wake(state);
    }

    fn print(&self, state: &mut State, held: &mut Held, flushes: bool) {
        let mut from = 0;
        for (at, mark) in held.marks.drain(..) {
            self.write(state, &held.bytes[from..at]);
            from = at;
            match mark {
                _ if self.has_ended() => {}
                Mark::Separator if state.has_printed => self.write(state, self.separator),
                Mark::Separator => state.has_printed = true,
                Mark::Message(message) => state.call.warn(message),
                Mark::End => self.end(state),
            }
        }
        self.write(state, &held.bytes[from..]);
        held.bytes.clear();
        if flushes && !self.has_ended() {
            // A failure is met again at the next write, or when the tool returns.
            let _ = state.call.out.flush();
        }
    }

    fn write(&self, state: &mut State, bytes: &[u8]) {
        if !bytes.is_empty() && !self.has_ended() {
            state.has_printed = true;
            state.written = state.call.out.write_all(bytes);
            if state.written.is_err() {
                self.end(state);
            }
        }
    }
}
