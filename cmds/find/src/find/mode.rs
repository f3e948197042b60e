//! The argument of `-perm`.

use agentbox_common::mode::ModeChange;
use rustix::fs::{FileType, Stat};

use super::entry;

enum Rule {
    Exactly,
    AllOf,
    AnyOf,
}

pub struct Permission {
    rule: Rule,
    for_file: u32,
    /// It differs where the mode has an `X`.
    for_directory: u32,
}

impl Permission {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (rule, mode) = match text {
            [b'-', mode @ ..] => (Rule::AllOf, mode),
            [b'/', mode @ ..] => (Rule::AnyOf, mode),
            _ => (Rule::Exactly, text),
        };
        // `+111` once meant what `/111` does, and must not be taken for a mode.
        let change =
            ModeChange::parse(mode).filter(|_| !matches!(text, [b'+', b'0'..=b'7', ..]))?;
        let [for_file, for_directory] = [false, true].map(|is_dir| change.apply(0, is_dir, 0));
        Some(Self { rule, for_file, for_directory })
    }

    pub fn allows(&self, stat: &Stat) -> bool {
        let wanted = if entry::type_of(stat) == FileType::Directory {
            self.for_directory
        } else {
            self.for_file
        };
        match self.rule {
            Rule::Exactly => stat.st_mode & 0o7777 == wanted,
            Rule::AllOf => stat.st_mode & wanted == wanted,
            Rule::AnyOf => wanted == 0 || stat.st_mode & wanted != 0,
        }
    }
}
