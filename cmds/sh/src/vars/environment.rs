//! The variables that a shell starts with, and the environment that it gives to commands.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::rc::Rc;

use agentbox_common::time::Zone;

use super::{Attributes, Id, Value, table};
use crate::options::Switch;
use crate::shell::Shell;
use crate::syntax::{Command, Kind, Parser, print};
use crate::sys;
use crate::text::{Bytes, decimal, integer, is_name, path};

pub const VERSION: &str = "5.2.15(1)-release";
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin:.";

impl Shell {
    /// Takes in `environment`, and sets the variables that every shell has.
    pub fn import(&mut self, environment: impl Iterator<Item = (OsString, OsString)>) {
        self.declare_specials();
        self.dynamic.last_argument = self.name.clone();
        for (name, value) in environment {
            self.import_one(name.into_vec(), value.into_vec());
        }
        let text = |text: &str| Value::Scalar(text.into());
        let machine = format!("{}-pc-linux-gnu", std::env::consts::ARCH);
        let defaults = [
            ("PATH", DEFAULT_PATH),
            ("TERM", "dumb"),
            ("SHELL", "/bin/bash"),
            ("PS4", "+ "),
            ("OSTYPE", "linux-gnu"),
            ("HOSTTYPE", std::env::consts::ARCH),
            ("MACHTYPE", &machine),
        ];
        for (name, value) in defaults {
            if self.vars.text(name).is_none() {
                self.vars.put(name, text(value));
            }
        }
        if self.has(Switch::Posix) && self.vars.text("POSIXLY_CORRECT").is_none() {
            self.vars.put("POSIXLY_CORRECT", text("y"));
        }
        if self.vars.text("HOSTNAME").is_none() {
            self.vars.put("HOSTNAME", Value::Scalar(sys::host_name()));
        }
        for (name, value) in [
            ("IFS", " \t\n"),
            ("OPTERR", "1"),
            ("BASH", "/usr/bin/bash"),
            ("BASH_VERSION", VERSION),
        ] {
            self.vars.put(name, text(value));
        }
        self.vars.put("OPTIND", text("1")).mark(Attributes::INTEGER, true);
        let version = ["5", "2", "15", "1", "release", &machine].map(Bytes::from);
        self.vars.put("BASH_VERSINFO", Value::list(version)).mark(Attributes::READ_ONLY, true);
        let parent = rustix::process::Pid::as_raw(rustix::process::getppid()) as u32;
        let users =
            [rustix::process::getuid(), rustix::process::geteuid()].map(|user| user.as_raw());
        for (name, number) in [("PPID", parent), ("UID", users[0]), ("EUID", users[1])] {
            self.vars
                .put(name, Value::Scalar(decimal(number)))
                .mark(Attributes::INTEGER | Attributes::READ_ONLY, true);
        }
        self.change_level(1);
        self.import_directories();
    }

    fn import_one(&mut self, name: Bytes, value: Bytes) {
        match &name[..] {
            b"_" => return self.dynamic.last_argument = value,
            b"PS1" | b"PS2" => return,
            b"SHELLOPTS" | b"BASHOPTS" => {
                let table = if name == b"SHELLOPTS" { Switch::SET } else { Switch::SHOPT };
                let switches =
                    value.split(|&byte| byte == b':').filter_map(|name| Switch::named(table, name));
                switches.for_each(|switch| self.options.set(switch, true));
            }
            _ if is_name(&name) => {}
            _ => {
                let function =
                    name.strip_prefix(b"BASH_FUNC_").and_then(|name| name.strip_suffix(b"%%"));
                if function.is_none_or(|function| !self.import_function(function, &value)) {
                    self.vars.foreign.push(bytes![name, "=", value]);
                }
                return;
            }
        }
        let id = self.vars.declare(&name, 0);
        self.vars[id].set(Value::Scalar(value));
        self.vars[id].mark(Attributes::EXPORTED, true);
        if matches!(&name[..], b"POSIXLY_CORRECT" | b"SECONDS" | b"BASH_COMPAT") {
            self.after_change(id);
        }
    }

    fn import_function(&mut self, name: &[u8], text: &[u8]) -> bool {
        let Some(body) = self.parse_function_body(text).filter(|_| !name.contains(&b'/')) else {
            return false;
        };
        let (source, attributes) = (b"environment"[..].into(), Attributes::EXPORTED);
        self.functions.insert(name.into(), crate::exec::Function { body, source, attributes });
        true
    }

    /// The body that `text` holds, if that is one definition and nothing more. It runs nothing.
    pub fn parse_function_body(&self, text: &[u8]) -> Option<Rc<Command>> {
        let mut parser = Parser::new(bytes!["f ", text], 1, self.dialect());
        (parser.dialect.extended_glob, parser.dialect.aliases) = (true, None);
        if text.starts_with(b"() {")
            && let Ok(Some(list)) = parser.next_line()
            && let ([statement], true) = (&list[..], parser.is_finished())
            && let ([command], []) = (&statement.first.commands[..], &statement.rest[..])
            && let Kind::Function { body, .. } = &command.kind
        {
            return Some(body.clone());
        }
        None
    }

    fn import_directories(&mut self) {
        let inherited = self
            .vars
            .text("PWD")
            .filter(|dir| dir.starts_with(b"/") && crate::builtins::same_file(dir, b"."));
        self.directory = inherited
            .map(Bytes::from)
            .or_else(|| crate::builtins::physical_directory().ok())
            .unwrap_or_default();
        self.vars
            .put("PWD", Value::Scalar(self.directory.clone()))
            .mark(Attributes::EXPORTED, true);
        let id = self.vars.declare(b"OLDPWD", 0);
        if !self.vars[id].text().is_some_and(|dir| path(dir).is_dir()) {
            self.vars[id].value = Value::Scalar(Bytes::new());
            self.vars[id].attributes = Attributes::UNSET | Attributes::EXPORTED;
        }
    }

    /// Adds to `SHLVL`.
    pub fn change_level(&mut self, change: i64) {
        let level =
            self.vars.text("SHLVL").and_then(integer).unwrap_or(0).saturating_add(change).max(0);
        self.vars.put("SHLVL", Value::Scalar(decimal(level))).mark(Attributes::EXPORTED, true);
    }

    /// The exported variables and functions, in bash's order.
    pub fn environment(&mut self) -> Vec<OsString> {
        let mut exported = Vec::new();
        for (slot, entry) in self.vars.slots.iter().enumerate().rev() {
            // A local with no value does not hide an exported variable from commands.
            let level = entry.variables.iter().rposition(|variable| {
                variable.has(Attributes::EXPORTED) && !variable.has(Attributes::UNSET)
            });
            exported.extend(level.map(|level| Id { slot, level }));
        }
        exported.iter().for_each(|&id| self.refresh(id));
        exported.retain(|&id| !self.vars[id].is_array() && self.vars.name(id) != b"_");
        exported.sort_by_cached_key(|&id| {
            (!self.vars[id].has(Attributes::TEMPORARY), table::bucket(self.vars.name(id), 0))
        });
        let variables = exported
            .iter()
            .map(|&id| bytes![self.vars.name(id), "=", self.vars[id].text().unwrap_or_default()]);
        let functions = self
            .functions
            .iter()
            .filter(|(_, function)| function.attributes.has(Attributes::EXPORTED));
        let functions = functions.map(|(name, function)| {
            bytes!["BASH_FUNC_", name, "%%=", print::exported_function(&function.body)]
        });
        variables
            .chain(self.vars.foreign.iter().cloned())
            .chain(functions)
            .map(OsString::from_vec)
            .collect()
    }

    /// Formats a time in the zone that an exported `TZ` names.
    pub fn format_time(&mut self, format: &[u8], seconds: i64) -> Bytes {
        let zone = self
            .vars
            .find(b"TZ")
            .map(|id| &self.vars[id])
            .filter(|zone| zone.has(Attributes::EXPORTED));
        if zone.and_then(|zone| zone.text())
            != std::env::var_os("TZ").map(OsString::into_vec).as_deref()
        {
            agentbox_sys::environment::replace(&self.environment());
        }
        let format = if format.is_empty() { b"%X" } else { format };
        let text = Zone::Local.format(seconds, format);
        // bash has this much room, and prints nothing for a longer result.
        text.filter(|text| text.len() < 128).unwrap_or_default()
    }
}
