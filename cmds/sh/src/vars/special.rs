//! The variables that the shell works out when they are read, or acts on when they change.

use std::time::{Duration, SystemTime};

use super::{Attributes, Id, Store, Value};
use crate::options::Switch;
use crate::shell::{Shell, Status};
use crate::syntax::print;
use crate::text::{Bytes, decimal, integer};

macro_rules! specials {
    ($($variant:ident $name:literal,)*) => {
        /// These take the first slots of a store, so that the shell finds them with no hashing.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Special { $($variant,)* }

        const SPECIALS: &[(Special, &str)] = &[$((Special::$variant, $name)),*];
    };
}

// Those from `Random` on are dynamic.
specials! {
    Separators "IFS", LocaleAll "LC_ALL", LocaleCharacters "LC_CTYPE", Language "LANG", Path "PATH",
    OptionIndex "OPTIND", Posix "POSIXLY_CORRECT", NestingLimit "FUNCNEST", GlobIgnore "GLOBIGNORE",
    Compatibility "BASH_COMPAT",
    Random "RANDOM", SecureRandom "SRANDOM", Seconds "SECONDS", Line "LINENO", Pid "BASHPID",
    EpochSeconds "EPOCHSECONDS", EpochRealTime "EPOCHREALTIME", Subshell "BASH_SUBSHELL",
    Command "BASH_COMMAND", Name "BASH_ARGV0", LastArgument "_", PipeStatus "PIPESTATUS",
    Functions "FUNCNAME", Sources "BASH_SOURCE", Lines "BASH_LINENO", Directories "DIRSTACK",
    Groups "GROUPS", Aliases "BASH_ALIASES", Hashed "BASH_CMDS", SetOptions "SHELLOPTS",
    ShoptOptions "BASHOPTS", ArgumentCounts "BASH_ARGC", Arguments "BASH_ARGV",
}

/// What the dynamic variables are worked out from.
#[derive(Default)]
pub struct Dynamic {
    pub last_argument: Bytes,
    pub pipe_status: Vec<Status>,
    pub subshells: usize,
    /// The shell's own arguments, as they were when `BASH_ARGV` was first needed.
    arguments: Option<Vec<Bytes>>,
    /// When the shell started, in seconds since the epoch.
    pub started: i64,
    /// The time at which `SECONDS` was 0.
    zero: i64,
    /// The generator's state and its last number. A new process draws a new seed.
    pub random: Option<(u32, u32)>,
}

/// Whether the shell can follow a locale in full. Of any other it takes only the encoding.
fn is_available(locale: &[u8]) -> bool {
    matches!(locale, b"" | b"C" | b"POSIX")
        || (locale.starts_with(b"C.") && agentbox_tool::locale::names_utf8(locale))
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn secure_random() -> u32 {
    let mut bytes = now().subsec_nanos().to_ne_bytes();
    let _ = rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty());
    u32::from_ne_bytes(bytes)
}

impl Dynamic {
    pub fn now() -> i64 {
        now().as_secs() as i64
    }

    /// The minimal standard generator, folded as bash folds it, so that a seed gives bash's numbers.
    fn next_random(&mut self) -> u32 {
        let (mut seed, last) = self.random.unwrap_or_else(|| (secure_random(), 0));
        loop {
            seed = (u64::from(if seed == 0 { 123_459_876 } else { seed }) * 16_807 % 0x7fff_ffff)
                as u32;
            let number = (seed >> 16 ^ seed) & 0x7fff;
            if number != last {
                self.random = Some((seed, number));
                return number;
            }
        }
    }
}

impl Store {
    #[inline]
    pub fn special(&self, special: Special) -> Option<&[u8]> {
        self[self.innermost(special as usize)?].text()
    }
}

impl Shell {
    /// Gives the special variables their slots. It comes before any other use of the store.
    pub(super) fn declare_specials(&mut self) {
        self.vars.numbers.reserve(128);
        self.vars.slots.reserve(128);
        for &(special, name) in SPECIALS {
            self.vars.slot(name.as_bytes());
            if special >= Special::Random {
                let id = self.vars.declare(name.as_bytes(), 0);
                self.vars[id].attributes = match special {
                    Special::Random | Special::SecureRandom | Special::Pid | Special::Seconds => {
                        Attributes::INTEGER
                    }
                    Special::SetOptions | Special::ShoptOptions => Attributes::READ_ONLY,
                    _ => Attributes::NONE,
                } | Attributes::DYNAMIC;
            }
        }
        self.dynamic.started = Dynamic::now();
        self.dynamic.zero = self.dynamic.started;
    }

    /// Brings a dynamic variable up to date.
    pub fn refresh(&mut self, id: Id) {
        let Some(&(special, _)) =
            SPECIALS.get(id.slot).filter(|_| self.vars[id].has(Attributes::DYNAMIC))
        else {
            return;
        };
        if matches!(special, Special::Arguments | Special::ArgumentCounts) {
            self.note_arguments();
        }
        let value = self
            .dynamic_array(special)
            .unwrap_or_else(|| Value::Scalar(self.dynamic_text(special)));
        let is_unset = special == Special::Functions
            && matches!(&value, Value::Indexed(names) if names.is_empty());
        self.vars[id].value = value;
        self.vars[id].mark(Attributes::UNSET, is_unset);
    }

    /// Keeps the shell's own arguments for `BASH_ARGV`, unless a function's hide them.
    pub fn note_arguments(&mut self) {
        if self.dynamic.arguments.is_none() && self.vars.function_scope() == 0 {
            self.dynamic.arguments = Some(self.positional.to_vec());
        }
    }

    fn dynamic_text(&mut self, special: Special) -> Bytes {
        match special {
            Special::Random => decimal(self.dynamic.next_random()),
            Special::SecureRandom => decimal(secure_random()),
            Special::Seconds => decimal(Dynamic::now().wrapping_sub(self.dynamic.zero)),
            Special::Line => decimal(self.line),
            Special::Pid => decimal(std::process::id()),
            Special::EpochSeconds => decimal(Dynamic::now()),
            Special::EpochRealTime => {
                let now = now();
                format!("{}.{:06}", now.as_secs(), now.subsec_micros()).into()
            }
            Special::Subshell => decimal(self.dynamic.subshells),
            Special::Command => self.command.as_deref().map(print::heading).unwrap_or_default(),
            Special::Name => self.name.clone(),
            Special::SetOptions => self.options.names(Switch::SET),
            Special::ShoptOptions => self.options.names(Switch::SHOPT),
            _ => self.dynamic.last_argument.clone(),
        }
    }

    fn dynamic_array(&self, special: Special) -> Option<Value> {
        let frames = self.frames.iter().rev();
        let arguments = frames.clone().filter_map(|frame| frame.arguments.as_ref());
        let arguments = arguments.chain(&self.dynamic.arguments);
        Some(match special {
            Special::PipeStatus => {
                Value::list(self.dynamic.pipe_status.iter().map(|&status| decimal(status)))
            }
            Special::Functions if self.vars.function_scope() == 0 => Value::list([]),
            Special::Functions => Value::list(frames.map(|frame| frame.name.clone())),
            Special::Sources => Value::list(frames.map(|frame| frame.source.to_vec())),
            Special::Lines => Value::list(frames.map(|frame| decimal(frame.call_line))),
            Special::ArgumentCounts => Value::list(arguments.map(|list| decimal(list.len()))),
            Special::Arguments => {
                Value::list(arguments.flat_map(|list| list.iter().rev().cloned()))
            }
            Special::Directories => Value::list(self.directory_stack()),
            Special::Groups => {
                let own = rustix::process::getgid();
                let others = rustix::process::getgroups()
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|&group| group != own);
                Value::list([own].into_iter().chain(others).map(|group| decimal(group.as_raw())))
            }
            Special::Aliases => {
                Value::Associative(Box::new((*self.aliases).clone().into_iter().collect()))
            }
            Special::Hashed => {
                let entries =
                    self.hashed.iter().map(|(name, (file, _))| (name.clone(), file.clone()));
                Value::Associative(Box::new(entries.collect()))
            }
            _ => return None,
        })
    }

    /// Acts on an assignment to the variable, or on its removal.
    #[inline]
    pub(super) fn after_change(&mut self, id: Id) {
        let Some(&(special, _)) = SPECIALS.get(id.slot) else { return };
        let text = self.vars.special(special);
        let number = || text.and_then(integer).unwrap_or(0);
        match special {
            Special::LocaleAll | Special::LocaleCharacters
                if let Some(locale) = text.filter(|locale| !is_available(locale)) =>
            {
                let name = SPECIALS[id.slot].1;
                self.warn(bytes![
                    "warning: setlocale: ",
                    name,
                    ": cannot change locale (",
                    locale,
                    ")"
                ]);
            }
            Special::Compatibility
                if let Some(level) = text.filter(|it| !matches!(*it, b"" | b"52" | b"5.2")) =>
            {
                self.warn(bytes!["BASH_COMPAT: ", level, ": not supported: this is bash 5.2"]);
            }
            Special::Path => self.hashed.clear(),
            Special::OptionIndex => self.builtin_state.option_offset = 0,
            Special::Posix => self.options.set(Switch::Posix, text.is_some()),
            Special::GlobIgnore if text != Some(b"") => {
                self.options.set(Switch::DotGlob, text.is_some())
            }
            Special::Random => self.dynamic.random = Some((number() as u32, 0)),
            Special::Seconds => self.dynamic.zero = Dynamic::now().wrapping_sub(number()),
            Special::Name if let Some(name) = text => self.name = name.into(),
            Special::Directories if let Some(id) = self.vars.innermost(id.slot) => {
                let new = self.vars[id].values().into_iter().skip(1);
                self.builtin_state.pushed.iter_mut().zip(new).for_each(|(old, new)| *old = new);
            }
            Special::Hashed if let Some(id) = self.vars.innermost(id.slot) => {
                for (name, file) in self.vars[id].keys().into_iter().zip(self.vars[id].values()) {
                    self.hashed.entry(name).or_default().0 = file;
                }
            }
            Special::Aliases if let Some(id) = self.vars.innermost(id.slot) => {
                let variable = &self.vars[id];
                self.aliases =
                    std::rc::Rc::new(variable.keys().into_iter().zip(variable.values()).collect());
            }
            _ => {}
        }
    }

    /// Closes the innermost scope.
    pub fn pop_scope(&mut self) {
        self.vars.pop_scope(|name, _| match name {
            b"PATH" => self.hashed.clear(),
            b"OPTIND" => self.builtin_state.option_offset = 0,
            b"GLOBIGNORE" => self.options.set(Switch::DotGlob, false),
            b"POSIXLY_CORRECT" => self.options.set(Switch::Posix, false),
            _ => {}
        });
        let (state, depth) = (&mut self.builtin_state, self.vars.depth());
        while let Some((_, offset)) = state.outer_option_offsets.pop_if(|(scope, _)| *scope > depth)
        {
            state.option_offset = offset;
        }
    }
}
