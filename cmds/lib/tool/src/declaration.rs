//! What a tool says of itself, once, for every surface.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::effects::{Effects, EffectsOf};
use crate::{Call, Exit, Result};

/// A command that runs as a plain function, in a process of its own.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Tool {
    /// The name that rules, lists and links use.
    pub name: &'static str,
    /// Other names that reach the same function. [`Call::name`] tells them apart.
    pub aliases: &'static [&'static str],
    /// What it does, in one short line.
    pub synopsis: &'static str,
    /// How it is called, in one line that begins with its name.
    pub usage: &'static str,
    /// The family that it is listed under.
    pub group: Option<Group>,
    /// What it can do by itself, apart from the commands that it starts.
    pub caps: &'static [Cap],
    pub(crate) effects: Option<EffectsOf>,
    pub(crate) failure: Exit,
    pub(crate) shows_environment: bool,
    pub(crate) rehearsal: Option<&'static [&'static str]>,
    pub(crate) entry: fn(&mut Call) -> Result<Exit>,
}

impl Tool {
    /// Declares a tool that runs `entry`.
    pub const fn new(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Self {
        Self {
            name,
            aliases: &[],
            synopsis: "",
            usage: name,
            group: None,
            caps: &[],
            effects: None,
            failure: Exit::FAILURE,
            shows_environment: false,
            rehearsal: None,
            entry,
        }
    }

    /// Sets the other names.
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Sets the one-line description.
    pub const fn synopsis(self, synopsis: &'static str) -> Self {
        Self { synopsis, ..self }
    }

    /// Sets the usage line.
    pub const fn usage(self, usage: &'static str) -> Self {
        Self { usage, ..self }
    }

    /// Sets the group.
    pub const fn group(self, group: Group) -> Self {
        Self { group: Some(group), ..self }
    }

    /// Sets the caps.
    pub const fn caps(self, caps: &'static [Cap]) -> Self {
        Self { caps, ..self }
    }

    /// Lets rules see what one invocation can do, where that is less than the caps say.
    #[doc(hidden)]
    pub const fn effects(self, effects: EffectsOf) -> Self {
        Self { effects: Some(effects), ..self }
    }

    /// Whether [`caps_of`](Self::caps_of) can differ from one invocation to the next.
    #[doc(hidden)]
    pub const fn has_varying_caps(&self) -> bool {
        self.effects.is_some()
    }

    /// The caps of one invocation, by the name or alias `name`.
    #[doc(hidden)]
    pub fn caps_of(&self, name: &str, args: &[OsString]) -> Vec<Cap> {
        let effects: Option<Effects> = self.effects.and_then(|effects| effects(name, args));
        effects.map_or_else(|| self.caps.to_vec(), |effects| effects.narrow(self.caps))
    }

    /// Sets the exit code of an [`Error`](crate::Error) that carries none. The default is 1.
    pub const fn fails_with(self, code: u8) -> Self {
        Self { failure: Exit::new(code), ..self }
    }

    /// Gives the tool the call's environment alone, with no default `PATH`, `HOME` or `TMPDIR`.
    pub const fn shows_environment(self) -> Self {
        Self { shows_environment: true, ..self }
    }

    /// Arguments with which the tool, on empty input, prints nothing and leaves its process as it
    /// was. An idle worker runs that, so that the tool's pages are mapped before the call comes.
    #[doc(hidden)]
    pub const fn rehearsal(self, args: &'static [&'static str]) -> Self {
        Self { rehearsal: Some(args), ..self }
    }

    /// The name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// The alias that a command word ends in, or else the name.
    pub(crate) fn name_in(&self, word: &OsStr) -> &'static str {
        let called = Path::new(word).file_name();
        self.names().find(|name| called == Some(name.as_ref())).unwrap_or(self.name)
    }
}

/// Declares an enum whose variants have names in listings and in the configuration.
macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $kind { $($(#[$about])* $variant,)* }

        impl $kind {
            /// Every value, in listing order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The name used in listings and in the configuration.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The value that has this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }
    };
}

named! {
    /// A family of tools.
    Group {
        /// Files and directories.
        Fileutils = "fileutils",
        /// The content of files.
        Textutils = "textutils",
        /// The system, and helpers for scripts.
        Shellutils = "shellutils",
        /// The shell.
        Shell = "shell",
        /// Archives and compression.
        Archive = "archive",
        /// Reading and changing source code.
        CodeIntel = "code-intel",
        /// Programs of the host that were allowed.
        Host = "host",
        /// Tools of bridged MCP servers.
        Mcp = "mcp",
    }
}

named! {
    /// Something that a tool can do, which rules can match on.
    Cap {
        /// It writes no file. In a listing: whatever its arguments.
        ReadOnly = "read-only",
        /// It can remove or overwrite data.
        Destructive = "destructive",
        /// It can print JSON.
        Json = "json",
        /// It can show a change without making it.
        DryRun = "dry-run",
        /// It can fit its output to a token budget.
        Budget = "budget",
        /// It can start other commands.
        SpawnsProcesses = "spawns-processes",
        /// It uses the network.
        NeedsNetwork = "needs-network",
    }
}
