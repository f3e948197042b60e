//! Answers the system calls that the filter cannot judge by their arguments alone.
//!
//! Landlock lets a call only read its roots, so every change to one comes here and is made on the
//! call's behalf. What is not recognised as such a change goes back to the kernel, where Landlock
//! judges it. A race or a slip therefore gains nothing.

mod batches;
mod caller;
mod devices;
mod lookup;
mod metadata;
mod names;
mod opening;
mod processes;
mod processor;
mod sockets;
mod staging;
mod stand_ins;
mod tcp;
mod unix;
mod watches;

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Mode;
use rustix::io::Errno;

pub(crate) use metadata::{METADATA_CALLS, SYS_FCHMODAT2};
pub(crate) use names::NAME_CALLS;
pub(crate) use staging::{DESCRIPTOR_CALLS, FIRST_STAGING_FD, STAGING_SLOTS};
pub(crate) use tcp::PROXY_ADDRESS;

use super::domain::{SupervisorDomain, spawn_thread};
use super::filter::SYSTEM_V;
use super::sys::{self, Notification, Response};
use crate::base::lock;
use crate::sandbox::attributes::FileId;
use crate::sandbox::editor::{Editor, STALE};
use crate::sandbox::events::{HAND_OVER, Need, Observer, Refusal};
use crate::sandbox::protection::{Protected, Protection};
use crate::sandbox::walls::Walls;
use caller::Caller;
use processor::SharedProcessor;
use staging::StagedFile;

/// The call that a supervisor works for.
pub(super) struct SupervisedCall {
    observer: Arc<dyn Observer>,
    editor: Editor,
    staged: Mutex<Vec<StagedFile>>,
    /// The last few files that it created.
    latest_files: Mutex<VecDeque<FileId>>,
    has_needed_editor: AtomicBool,
    own_umask: OnceLock<Option<Mode>>,
    last_status: Mutex<Option<(i32, std::fs::File)>>,
    /// It has set `SO_REUSEPORT` on some socket.
    shares_ports: AtomicBool,
}

impl SupervisedCall {
    fn note_created(&self, file: FileId) {
        const MOST: usize = 16;
        let mut latest = lock(&self.latest_files);
        latest.truncate(MOST - 1);
        // With no time of birth, the id could come to mean an older file's new copy.
        if file.born != 0 {
            latest.push_front(file);
        }
    }
}

type Current = Arc<Mutex<Option<Arc<SupervisedCall>>>>;

/// Supervises the calls of one keeper, one after another.
pub(crate) struct Supervisor {
    domain: Arc<SupervisorDomain>,
    current: Current,
}

/// While this lives, the supervisor works for one call. With none it changes nothing.
pub(crate) struct Attachment(Current);

impl Drop for Attachment {
    fn drop(&mut self) {
        let call = lock(&self.0).take();
        if let Some(call) = call.filter(|call| call.has_needed_editor.load(SeqCst)) {
            call.editor.close();
            call.abandon_staged();
            call.observer.ended();
        }
    }
}

impl Supervisor {
    pub fn new(domain: Arc<SupervisorDomain>) -> Self {
        Self { domain, current: Arc::default() }
    }

    pub fn attach(&self, observer: Arc<dyn Observer>, protection: Arc<Protection>) -> Attachment {
        let editor = Editor::new(self.domain.walls.roots(), Some(protection), observer.clone());
        let call = SupervisedCall {
            observer,
            editor,
            staged: Mutex::default(),
            latest_files: Mutex::default(),
            has_needed_editor: false.into(),
            own_umask: OnceLock::new(),
            last_status: Mutex::default(),
            shares_ports: false.into(),
        };
        *lock(&self.current) = Some(Arc::new(call));
        Attachment(self.current.clone())
    }

    /// Serves `listener` on a thread of its own, until no process is left under its filter.
    /// The call's processes are the descendants of `keeper`.
    pub fn serve(&self, listener: OwnedFd, keeper: i32) {
        let post = Arc::new(Post {
            takes_turns: sys::wake_synchronously(&listener).into(),
            listener,
            keeper,
            walls: self.domain.walls.clone(),
            current: self.current.clone(),
            domain: Arc::downgrade(&self.domain),
        });
        // With no thread the listener closes, and whatever needs a supervisor fails.
        self.domain.send(move || drop(spawn_thread(move || post.attend())));
    }
}

/// A listener. One thread attends it at a time, and leaves it to a new one before anything slow.
struct Post {
    listener: OwnedFd,
    keeper: i32,
    walls: Arc<Walls>,
    current: Current,
    domain: Weak<SupervisorDomain>,
    /// Whether a caller and this thread take turns on one processor, and may be held to it.
    takes_turns: AtomicBool,
}

impl Post {
    fn attend(self: Arc<Self>) {
        let is_relieved = std::rc::Rc::new(std::cell::Cell::new(false));
        while !is_relieved.get() {
            let mut state = [PollFd::new(&self.listener, PollFlags::IN)];
            let is_ready =
                poll(&mut state, None).map(|_| state[0].revents().contains(PollFlags::IN));
            if is_ready == Ok(false) {
                return;
            }
            let Some(Ok(notification)) =
                is_ready.is_ok().then(|| Notification::receive(&self.listener))
            else {
                continue;
            };
            let (post, relieved) = (self.clone(), is_relieved.clone());
            HAND_OVER.set(Some(Box::new(move || {
                relieved.set(spawn_thread(move || post.attend()).is_ok())
            })));
            let response = processes::answer(&notification, self.keeper)
                .unwrap_or_else(|| self.answer(&notification));
            HAND_OVER.take();
            self.respond(notification, response);
        }
    }

    fn respond(&self, notification: Notification, response: Response) {
        // A choice that one thread makes for another could be lost while that one is held.
        if notification.call == libc::SYS_sched_setaffinity {
            self.takes_turns.store(false, SeqCst);
        }
        let hands_over =
            matches!(response, Response::Opened { .. }) && self.takes_turns.load(SeqCst);
        let held = hands_over.then(|| SharedProcessor::hold(notification.thread)).flatten();
        notification.respond(response, held);
    }

    fn answer(&self, notification: &Notification) -> Response {
        let current =
            lock(&self.current).clone().inspect(|call| call.has_needed_editor.store(true, SeqCst));
        let Some(call) = current else { return Response::Fail(libc::EPERM) };
        let (walls, domain) = (&*self.walls, &self.domain);
        let caller = Caller { notification, call: &call, walls, keeper: self.keeper, domain };
        caller.persist(|| caller.answer()).unwrap_or_else(Response::from)
    }
}

impl Caller<'_> {
    /// Makes an `attempt` again where its place has changed meanwhile, or a person has now allowed it.
    fn persist<T>(&self, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
        const MOST_TRIES: usize = 100;
        for _ in 0..MOST_TRIES {
            let error = match attempt() {
                Err(error) => error,
                done => return done,
            };
            let is_curable = match error.get_ref().and_then(|it| it.downcast_ref()) {
                Some(Protected(path, hazard)) => self.seek(Need::Change(path.clone(), *hazard)),
                None => error.raw_os_error() == Some(STALE.raw_os_error()),
            };
            if !is_curable {
                return Err(error);
            }
        }
        Err(Errno::AGAIN.into())
    }

    fn answer(&self) -> io::Result<Response> {
        match self.notification.call {
            libc::SYS_socket => self.make_socket(),
            libc::SYS_bind | libc::SYS_listen | libc::SYS_connect | libc::SYS_setsockopt => {
                self.use_socket()
            }
            call if SYSTEM_V.contains(&call) => {
                self.call.observer.refused(Refusal::SystemV);
                Ok(Response::Fail(libc::EPERM))
            }
            libc::SYS_getsockname => self.name_socket(),
            libc::SYS_ioctl => self.take_batch(),
            libc::SYS_inotify_add_watch => self.watch(),
            libc::SYS_ftruncate | libc::SYS_fallocate | libc::SYS_fcntl => self.use_descriptor(),
            call if DESCRIPTOR_CALLS.contains(&call) => self.use_descriptor(),
            call if METADATA_CALLS.contains(&call) || call == libc::SYS_truncate => {
                self.change_metadata()
            }
            _ => self.change_name(),
        }
    }
}
