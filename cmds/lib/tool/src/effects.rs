//! What one invocation of a tool can do, so that a rule can tell `sed -n p` from `sed -i`.
//!
//! A tool's caps list the worst that any arguments can make it do. Its effects narrow them:
//!
//! ```
//! use std::ffi::OsString;
//!
//! use agentbox_tool::effects::Effects;
//! use agentbox_tool::options::{self, Opt};
//! use agentbox_tool::{Cap, Exit, Tool};
//!
//! const OPTIONS: &[Opt<()>] = &[Opt::value("-o --output", "FILE", "write FILE", |_, _| Ok(()))];
//!
//! fn effects(_name: &str, args: &[OsString]) -> Option<Effects> {
//!     Some(Effects::READS.destroys_if(options::scan(OPTIONS, args)?.has("-o")))
//! }
//!
//! let tool = Tool::new("t", |_| Ok(Exit::SUCCESS)).caps(&[Cap::Destructive]).effects(effects);
//! assert_eq!(tool.caps_of("t", &["in".into()]), [Cap::ReadOnly]);
//! assert_eq!(tool.caps_of("t", &["--out=f".into()]), [Cap::Destructive]);
//! assert_eq!(tool.caps_of("t", &["--unknown".into()]), [Cap::Destructive]);
//! ```

use std::ffi::{OsStr, OsString};

use crate::Cap;

/// Gives the effects of the name that a tool was called by and its arguments, or `None` where they
/// cannot be known, which counts as the worst.
///
/// It runs in the server, outside the sandbox and in another environment and directory than the
/// tool's. So it reads no file and no variable, and takes time and stack in proportion to its input.
pub type EffectsOf = fn(&str, &[OsString]) -> Option<Effects>;

/// What an invocation can do by itself, apart from what the commands that it starts do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    writes: bool,
    destroys: bool,
    spawns: bool,
}

impl Effects {
    /// It changes no file and starts no command.
    pub const READS: Self = Self { writes: false, destroys: false, spawns: false };

    /// It can also make files, append to them or change their attributes, if `condition` holds.
    #[must_use]
    pub const fn writes_if(self, condition: bool) -> Self {
        Self { writes: self.writes | condition, ..self }
    }

    /// It can also remove or overwrite data, if `condition` holds.
    #[must_use]
    pub const fn destroys_if(self, condition: bool) -> Self {
        Self { destroys: self.destroys | condition, ..self.writes_if(condition) }
    }

    /// It can also start commands, if `condition` holds.
    #[must_use]
    pub const fn spawns_if(self, condition: bool) -> Self {
        Self { spawns: self.spawns | condition, ..self }
    }

    /// A tool's caps, with those that depend on the arguments set as for this invocation.
    pub(crate) fn narrow(self, declared: &[Cap]) -> Vec<Cap> {
        let holds = |cap: &Cap| match cap {
            Cap::ReadOnly => !self.writes && !self.spawns,
            Cap::Destructive => self.destroys,
            Cap::SpawnsProcesses => self.spawns,
            other => declared.contains(other),
        };
        Cap::ALL.iter().copied().filter(holds).collect()
    }
}

/// The options and operands of a command line, read by [`scan`](crate::options::scan).
#[derive(Debug, Default)]
pub struct Scan {
    /// Each option's spellings, separated by spaces, and its first value.
    pub(crate) options: Vec<(&'static str, Option<OsString>)>,
    /// The words that are not options.
    pub operands: Vec<OsString>,
}

impl Scan {
    /// Whether the option that has this among its spellings was given, in any of them.
    pub fn has(&self, spelling: &str) -> bool {
        self.given(spelling).next().is_some()
    }

    /// The values that it was given, in order.
    pub fn values(&self, spelling: &str) -> impl Iterator<Item = &OsStr> {
        self.given(spelling).flatten()
    }

    /// The last that was given of several options which override each other.
    pub fn last_of<'s>(&self, spellings: &[&'s str]) -> Option<&'s str> {
        let among = |names: &str| spellings.iter().copied().find(|it| is_spelling(names, it));
        self.options.iter().rev().find_map(|(names, _)| among(names))
    }

    fn given(&self, spelling: &str) -> impl Iterator<Item = Option<&OsStr>> {
        let options = self.options.iter().filter(move |(names, _)| is_spelling(names, spelling));
        options.map(|(_, value)| value.as_deref())
    }
}

fn is_spelling(names: &str, spelling: &str) -> bool {
    names.split(' ').any(|name| name == spelling)
}
