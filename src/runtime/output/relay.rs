//! Passes a call's stderr on to this process's own, and remembers its end to explain a failure by.

use agentbox_tool::output::write_stderr;
use rustix::fs::fstat;
use rustix::stdio::{stderr, stdout};

use crate::exec::{Sink, Stream};
use crate::runtime::call::SEARCHED_BYTES;

pub(crate) struct StderrRelay {
    /// `None` when the call writes to stderr directly.
    pub tail: Option<Vec<u8>>,
}

impl StderrRelay {
    /// A terminal must stay one, and two streams to one place must stay in order, so those are not relayed.
    pub fn new() -> Self {
        let [out, err] =
            [stdout(), stderr()].map(|fd| fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino)));
        Self { tail: (out != err && !rustix::termios::isatty(stderr())).then(Vec::new) }
    }
}

impl Sink for StderrRelay {
    fn takes(&self, stream: Stream) -> bool {
        matches!(stream, Stream::Stderr) && self.tail.is_some()
    }

    fn write(&mut self, _: Stream, bytes: &[u8]) -> Result<(), String> {
        write_stderr(bytes);
        if let Some(tail) = &mut self.tail {
            tail.extend(bytes);
            tail.drain(..tail.len().saturating_sub(SEARCHED_BYTES));
        }
        Ok(())
    }
}
