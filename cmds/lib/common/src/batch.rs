//! Has the sandbox's supervisor make many changes in one exchange, where each would take several.
//!
//! The supervisor takes the steps in order, and stops at the first that is not plain: a name that is
//! taken, a link on the way, a protected path, any error. The tool then does what is left in its usual
//! way. So a batch changes how long a tool takes, and never what it does or says.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread::JoinHandle;

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize, Serializer};

/// The most content that a step can have.
pub const LARGEST_FILE: u64 = 256 * 1024;
/// The most that a supervisor reads.
pub const LONGEST_MESSAGE: usize = 1 << 20;
/// A message is sent once it has this many steps, or is half as long as it may be.
const MOST_STEPS: usize = 128;

/// After this many refusals in a row the tool is working where no supervisor does, and stops asking.
const MOST_REFUSALS: u8 = 8;
static REFUSALS: AtomicU8 = AtomicU8::new(0);

/// What a message begins with.
#[derive(Serialize, Deserialize)]
pub struct BatchStart<'a> {
    /// The steps' paths start here. It must lie in a root.
    #[serde(serialize_with = "whole")]
    pub folder: &'a [u8],
    /// The tool's.
    pub umask: u32,
}

/// One change.
#[derive(Serialize, Deserialize)]
pub struct BatchStep<'a> {
    /// Names alone, with one slash between two.
    #[serde(serialize_with = "whole")]
    pub path: &'a [u8],
    /// What is done there.
    #[serde(borrow)]
    pub action: StepAction<'a>,
}

/// What a step does. A mode has no set-id or sticky bit.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum StepAction<'a> {
    /// As `open` with this mode would, where nothing is. If any part fails, nothing is left.
    MakeFile(u32, #[serde(serialize_with = "whole")] &'a [u8], FileSettings),
    /// As `mkdir` with this mode would.
    MakeFolder(u32),
    /// Gives these to a folder.
    SetFolder(FileSettings),
    /// Removes a folder and all that is in it. If it fails, part of that may have gone.
    RemoveTree,
}

/// What a file is given. What is `None` stays as it is.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct FileSettings {
    /// A user and a group.
    pub owner: Option<(u32, u32)>,
    /// The umask does not apply.
    pub mode: Option<u32>,
    /// In seconds and nanoseconds.
    pub accessed: Option<(i64, u32)>,
    /// Likewise.
    pub modified: Option<(i64, u32)>,
}

/// serde would take the bytes one at a time.
fn whole<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// The parts of a message. The steps end where it stops making sense.
pub fn read(message: &[u8]) -> Option<(BatchStart<'_>, impl Iterator<Item = BatchStep<'_>>)> {
    let (start, mut rest) = postcard::take_from_bytes(message).ok()?;
    let steps = std::iter::from_fn(move || {
        let step;
        (step, rest) = postcard::take_from_bytes(rest).ok()?;
        Some(step)
    });
    Some((start, steps))
}

fn append(message: &mut Vec<u8>, part: &impl Serialize) {
    postcard::to_io(part, message).expect("a vector takes any bytes");
}

/// A message with no step yet, unless nobody would take it.
fn begin(folder: &Path) -> Option<Vec<u8>> {
    // The supervisor is not bound by this process's limit.
    (REFUSALS.load(Relaxed) < MOST_REFUSALS && getrlimit(Resource::Fsize).current.is_none()).then(
        || {
            let (mut message, folder) = (Vec::new(), folder.as_os_str().as_bytes());
            append(&mut message, &BatchStart { folder, umask: crate::mode::umask() });
            message
        },
    )
}

/// How many of the steps were taken, if a supervisor works in the folder.
fn send(message: &[u8]) -> Option<usize> {
    let count = agentbox_sys::supervisor::request(message).ok();
    let refusals = count.map_or(REFUSALS.load(Relaxed).saturating_add(1), |_| 0);
    REFUSALS.store(refusals, Relaxed);
    count
}

/// Whether a file of this size is worth holding in memory for [`try_alone`].
pub fn is_offered(size: u64) -> bool {
    size <= LARGEST_FILE && REFUSALS.load(Relaxed) < MOST_REFUSALS
}

/// Has one step taken at `path`, and says whether it was.
pub fn try_alone(path: &Path, action: StepAction<'_>) -> bool {
    let path = path.as_os_str().as_bytes();
    let (folder, path) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1));
    begin(std::ffi::OsStr::from_bytes(folder).as_ref()).is_some_and(|mut message| {
        append(&mut message, &BatchStep { path, action });
        send(&message) == Some(1)
    })
}

/// Steps under one folder, each with a note of the tool's own. While some are being taken a thread
/// waits for them, so the tool must [`finish`](Self::finish) before it starts a command.
pub struct Batch<T> {
    start: Vec<u8>,
    message: Vec<u8>,
    notes: Vec<T>,
    under_way: Option<UnderWay<T>>,
}

struct UnderWay<T> {
    message: Arc<Vec<u8>>,
    notes: Vec<T>,
    taken: std::io::Result<JoinHandle<Option<usize>>>,
}

/// What has become of some steps, in their order.
#[must_use]
pub struct BatchOutcome<T> {
    /// Those that were taken.
    pub taken: Vec<T>,
    /// Those that the tool must take itself, each with its content. If there is any, no other waits.
    pub left: Vec<(T, Vec<u8>)>,
}

impl<T> BatchOutcome<T> {
    fn add(&mut self, message: &[u8], notes: Vec<T>, taken: Option<usize>) {
        let (mut notes, taken) = (notes.into_iter(), taken.unwrap_or(0));
        self.taken.extend(notes.by_ref().take(taken));
        let steps = read(message).into_iter().flat_map(|(_, steps)| steps).skip(taken);
        self.left.extend(notes.zip(steps.map(|step| match step.action {
            StepAction::MakeFile(_, content, _) => content.to_vec(),
            _ => Vec::new(),
        })));
    }
}

impl<T> Batch<T> {
    /// There is one only where a supervisor makes the changes to `folder`.
    pub fn new(folder: &Path) -> Option<Self> {
        let start = begin(folder).filter(|start| send(start).is_some())?;
        Some(Self { message: start.clone(), start, notes: Vec::new(), under_way: None })
    }

    /// Adds a step. The outcome is that of earlier ones, and of this one only if it is left.
    pub fn push(&mut self, path: &Path, action: StepAction<'_>, note: T) -> BatchOutcome<T> {
        append(&mut self.message, &BatchStep { path: path.as_os_str().as_bytes(), action });
        self.notes.push(note);
        if self.notes.len() < MOST_STEPS && self.message.len() < LONGEST_MESSAGE / 2 {
            return BatchOutcome { taken: Vec::new(), left: Vec::new() };
        }
        let mut outcome = self.wait();
        let (message, notes) = self.take();
        if outcome.left.is_empty() {
            let (message, thread) = (Arc::new(message), std::thread::Builder::new());
            let sent = message.clone();
            let taken = thread.spawn(move || send(&sent));
            self.under_way = Some(UnderWay { message, notes, taken });
        } else {
            outcome.add(&message, notes, None);
        }
        outcome
    }

    /// Settles every step. More can be added afterwards.
    pub fn finish(&mut self) -> BatchOutcome<T> {
        let mut outcome = self.wait();
        if !self.notes.is_empty() {
            let (message, notes) = self.take();
            let taken = outcome.left.is_empty().then(|| send(&message)).flatten();
            outcome.add(&message, notes, taken);
        }
        outcome
    }

    fn take(&mut self) -> (Vec<u8>, Vec<T>) {
        (std::mem::replace(&mut self.message, self.start.clone()), std::mem::take(&mut self.notes))
    }

    fn wait(&mut self) -> BatchOutcome<T> {
        let mut outcome = BatchOutcome { taken: Vec::new(), left: Vec::new() };
        if let Some(UnderWay { message, notes, taken }) = self.under_way.take() {
            outcome.add(&message, notes, taken.ok().and_then(|thread| thread.join().ok()?));
        }
        outcome
    }
}
