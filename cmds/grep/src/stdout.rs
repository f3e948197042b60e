//! What standard output is connected to.

use agentbox_tool::input::Input;
use rustix::fs::{self, FileType};

pub struct Stdout(Option<fs::Stat>);

impl Stdout {
    pub fn inspect() -> Self {
        Self(fs::fstat(rustix::stdio::stdout()).ok())
    }

    pub fn is_terminal() -> bool {
        rustix::termios::isatty(rustix::stdio::stdout())
    }

    pub fn shows_color() -> bool {
        Self::is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb")
    }

    fn of_kind(&self, kind: FileType) -> Option<&fs::Stat> {
        self.0.as_ref().filter(|status| FileType::from_raw_mode(status.st_mode) == kind)
    }

    pub fn is_null(&self) -> bool {
        self.of_kind(FileType::CharacterDevice).is_some_and(|own| own.st_rdev == fs::makedev(1, 3))
    }

    /// Whether `input` is the file that is being written, which would grow as it is read.
    pub fn is(&self, input: &Input) -> bool {
        self.of_kind(FileType::RegularFile).is_some_and(|own| {
            fs::fstat(input).is_ok_and(|its| (its.st_dev, its.st_ino) == (own.st_dev, own.st_ino))
        })
    }
}
