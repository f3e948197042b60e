//! What a tool can ask of the server whose call it runs in.

use std::io;
use std::path::Path;
use std::sync::OnceLock;

/// The server, as a process of one of its calls reaches it.
pub trait CallServer: Send + Sync {
    /// How many bytes of output, as escaped in JSON, a result holds uncut. `None` is any number.
    fn output_cap(&self) -> Option<usize>;

    /// Adds a PNG or JPEG image to the call's result. The error says why it will not be shown.
    fn show_image(&self, image: Vec<u8>) -> Result<(), String>;

    /// The processes of this call and of the server's jobs.
    fn processes(&self) -> io::Result<Vec<i32>>;

    /// Signals a process of a job, or with a negative `pid` a group. `false` means that it is no job's.
    fn signal_job(&self, pid: i32, signal: i32) -> bool;

    /// The session that this call belongs to. Only the first to ask gets it.
    fn take_session(&self) -> Option<Session>;

    /// Hands over what the session's next call starts with. The error says why it is not kept.
    fn keep_session(&self, dir: &Path, state: Vec<u8>) -> Result<(), String>;
}

/// What a shell takes over from the last call of its session.
pub struct Session {
    /// As that shell handed it over. It is empty in the first call.
    pub state: Vec<u8>,
    /// The variables that this call gave, which win over the state's.
    pub given: Vec<String>,
}

static SERVER: OnceLock<&dyn CallServer> = OnceLock::new();

/// Makes `server` this process's and its forks'.
pub fn install(server: &'static dyn CallServer) {
    SERVER.get_or_init(|| server);
}

/// The server that this process runs under. On the plain command line there is none.
pub fn current() -> Option<&'static dyn CallServer> {
    SERVER.get().copied()
}
