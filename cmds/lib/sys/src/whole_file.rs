//! Asks the sandbox's supervisor to make a small file in one exchange.
//!
//! The request is an `ioctl` on no descriptor, which the sandbox's filter sends to the supervisor,
//! and the kernel otherwise refuses.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The number of the `ioctl`.
pub const REQUEST: u32 = 0x6162_0001;
/// The most content that a request can have.
pub const LARGEST: usize = 256 * 1024;

/// After this many refusals in a row the tool is working where no supervisor does, and stops asking.
const MOST_REFUSALS: u8 = 8;
const NONE: u64 = u64::MAX;
static REFUSALS: AtomicU8 = AtomicU8::new(0);

/// A regular file that is to be made where nothing is.
pub struct WholeFile<'a> {
    /// At most [`LARGEST`] bytes.
    pub content: &'a [u8],
    /// Its rights, with no set-id or sticky bit.
    pub mode: u32,
    /// With one, the mode is narrowed as `open` would. With none it is exact.
    pub umask: Option<u32>,
    /// A user and a group.
    pub owner: Option<(u32, u32)>,
    /// In seconds and nanoseconds.
    pub modified: Option<(i64, u32)>,
}

/// A [`WholeFile`] and its path, as the supervisor reads them from the tool's memory.
#[repr(C)]
pub struct RawWholeFile {
    /// The address of a C string.
    pub path: u64,
    /// An address.
    pub content: u64,
    /// Of the content.
    pub length: u64,
    /// See [`WholeFile::mode`].
    pub mode: u64,
    umask: u64,
    owner: u64,
    seconds: u64,
    nanoseconds: u64,
}

/// Whether a file of this size is worth asking for.
pub fn is_offered(size: u64) -> bool {
    // The supervisor is not bound by this process's limit.
    let is_unlimited = || {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the call writes the structure.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        limit.rlim_cur == libc::RLIM_INFINITY
    };
    size <= LARGEST as u64 && REFUSALS.load(Relaxed) < MOST_REFUSALS && is_unlimited()
}

impl WholeFile<'_> {
    /// Whether it was made. If not, nothing was done.
    pub fn create(&self, path: &Path) -> bool {
        let (Ok(path), ..=0o777) = (CString::new(path.as_os_str().as_bytes()), self.mode) else {
            return false;
        };
        let request = RawWholeFile {
            path: path.as_ptr() as u64,
            content: self.content.as_ptr() as u64,
            length: self.content.len() as u64,
            mode: self.mode.into(),
            umask: self.umask.map_or(NONE, Into::into),
            owner: self
                .owner
                .map_or(NONE, |(user, group)| u64::from(user) << 32 | u64::from(group)),
            seconds: self.modified.map_or(0, |it| it.0 as u64),
            nanoseconds: self.modified.map_or(NONE, |it| it.1.into()),
        };
        // SAFETY: there is no such descriptor, and a supervisor only reads what the request points to.
        let is_made = unsafe { libc::ioctl(-1, REQUEST as _, &request) } == 0;
        REFUSALS.store(if is_made { 0 } else { REFUSALS.load(Relaxed).saturating_add(1) }, Relaxed);
        is_made
    }
}

impl RawWholeFile {
    /// `None` unless these are as many bytes as it has.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let words: [[u8; 8]; 8] = bytes.as_chunks().0.try_into().ok()?;
        let [path, content, length, mode, umask, owner, seconds, nanoseconds] =
            words.map(u64::from_ne_bytes);
        Some(Self { path, content, length, mode, umask, owner, seconds, nanoseconds })
    }

    /// See [`WholeFile::umask`].
    pub fn umask(&self) -> Option<u32> {
        self.umask.try_into().ok()
    }

    /// An id of all ones is nobody's.
    pub fn owner(&self) -> Option<(u32, u32)> {
        Some(((self.owner >> 32) as u32, self.owner as u32))
            .filter(|&(user, group)| user.max(group) != u32::MAX)
    }

    /// In seconds and nanoseconds.
    pub fn modified(&self) -> Option<(i64, i64)> {
        (self.nanoseconds != NONE).then_some((self.seconds as i64, self.nanoseconds as i64))
    }
}
