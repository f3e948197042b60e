//! The predefined variables, and assignments from the command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_sys::environment;

use super::execute::field_number;
use super::{Machine, Outcome, fatal, lossy};
use crate::bytecode::{Register, Special};
use crate::cli::{Dialect, Invocation};
use crate::lexer;
use crate::runtime::array::Key;
use crate::runtime::number::DEFAULT_FORMAT;
use crate::runtime::reader::Terminator;
use crate::runtime::split::{self, Splitter};
use crate::runtime::value::Value;

const DEFAULTS: &[(Special, &[u8])] = &[
    (Special::Fs, b" "),
    (Special::Rs, b"\n"),
    (Special::Ofs, b" "),
    (Special::Ors, b"\n"),
    (Special::Convfmt, DEFAULT_FORMAT),
    (Special::Ofmt, DEFAULT_FORMAT),
    (Special::Fpat, b"[^[:space:]]+"),
    (Special::Subsep, b"\x1c"),
    (Special::Filename, b""),
];

impl Machine<'_> {
    pub(super) fn predefine(&mut self, invocation: &Invocation) -> Outcome {
        for (special, text) in DEFAULTS {
            *self.special(*special) = Value::string(text);
        }
        for special in [
            Special::Nr,
            Special::Fnr,
            Special::Rstart,
            Special::Rlength,
            Special::Argind,
            Special::Ignorecase,
        ] {
            self.special(special).set_number(0.0);
        }
        self.special(Special::Edits).set_number(1.0);

        let count = invocation.operands.len() + 1;
        *self.special(Special::Argc) = count.into();
        let argv = self.array(Special::Argv as Register)?;
        let operands = invocation.operands.iter().map(|operand| operand.as_bytes());
        for (index, word) in (0..).zip([self.call.name().as_bytes()].into_iter().chain(operands)) {
            *argv.borrow_mut().slot(Key::Integer(index)) = Value::input(word);
        }
        if self.code.mentions(Special::Environ) {
            let environ = self.array(Special::Environ as Register)?;
            for (name, value) in std::env::vars_os() {
                environ.borrow_mut().insert(name.as_bytes(), Value::input(value.as_bytes()));
            }
        }
        if self.code.mentions(Special::Procinfo) {
            self.describe_process()?;
        }
        invocation.assignments.iter().try_for_each(|assignment| match self.assign(assignment)? {
            true => Ok(()),
            false => {
                fatal(format!("`{}' argument to `-v' not in `var=value' form", lossy(assignment)))
            }
        })
    }

    fn describe_process(&mut self) -> Outcome {
        use rustix::process::{getegid, geteuid, getgid, getpgrp, getuid};
        let procinfo = self.array(Special::Procinfo as Register)?;
        for (name, id) in [
            ("pid", std::process::id()),
            ("ppid", std::os::unix::process::parent_id()),
            ("pgrpid", getpgrp().as_raw_nonzero().get() as u32),
            ("uid", getuid().as_raw()),
            ("euid", geteuid().as_raw()),
            ("gid", getgid().as_raw()),
            ("egid", getegid().as_raw()),
        ] {
            procinfo.borrow_mut().insert(name.as_bytes(), Value::Number(id.into()));
        }
        for (name, text) in [
            ("FS", &b"FS"[..]),
            ("platform", b"posix"),
            ("strftime", super::builtins::TIME_FORMAT),
            // Programs read it to learn which of gawk's features they can use.
            ("version", b"5.2.1"),
        ] {
            procinfo.borrow_mut().insert(name.as_bytes(), Value::string(text));
        }
        Ok(())
    }

    /// Carries out `word` if it is `NAME=VALUE`, and says whether it was.
    pub(super) fn assign(&mut self, word: &[u8]) -> Outcome<bool> {
        let Some(equals) = memchr::memchr(b'=', word) else { return Ok(false) };
        let name = &word[..equals];
        if !lexer::is_name(name) {
            return Ok(false);
        }
        let (name, dialect) =
            (name.strip_prefix(b"awk::").unwrap_or(name), self.settings.reading.dialect);
        if lexer::is_reserved(name, dialect)
            || self.code.functions.iter().any(|it| it.name.as_bytes() == name)
        {
            return fatal(format!("cannot use `{}' as a variable name", lossy(name)));
        }
        let global = self.code.globals.iter().find(|(own, _)| own.as_bytes() == name);
        let special = Special::named(name, dialect).map(|special| special as Register);
        let Some(register) = special.or(global.map(|(_, register)| *register)) else {
            return Ok(true);
        };
        if let Value::Array(_) = self.get(register) {
            return fatal(format!("attempt to use array `{}' in a scalar context", lossy(name)));
        }
        *self.slot(register) = match &word[equals + 1..] {
            [b'@', b'/', source @ .., b'/'] if dialect == Dialect::Gnu => {
                self.typed_regex(source)?
            }
            text => Value::input(&lexer::unescape(text, dialect, |message| self.warn(&message))),
        };
        Special::watched(register).map_or(Ok(()), |special| self.changed(special)).map(|()| true)
    }

    /// The environment for commands, if the program may have changed it.
    pub(super) fn environment(&self) -> Option<Vec<OsString>> {
        let Value::Array(environ) = self.get(Special::Environ as Register) else { return None };
        let (environ, format) = (environ.borrow(), &self.settings.convfmt);
        let entry = |key: &Value| {
            let name = key.bytes(format);
            let value = environ
                .get(Key::from_text(&name))
                .filter(|value| !matches!(value, Value::Unset))?;
            Some(OsString::from_vec([name, value.bytes(format)].join(&b'=')))
        };
        Some(environ.keys().iter().filter_map(entry).collect())
    }

    /// Has the time functions follow what the program has done to `ENVIRON["TZ"]`.
    pub(super) fn export_zone(&self) {
        let Value::Array(environ) = self.get(Special::Environ as Register) else { return };
        let wanted = environ
            .borrow()
            .get(Key::Text(b"TZ"))
            .filter(|it| !matches!(it, Value::Unset))
            .map(|it| it.text(b""));
        if wanted.as_deref() != std::env::var_os("TZ").as_ref().map(|zone| zone.as_bytes()) {
            match wanted.filter(|zone| !zone.contains(&0)) {
                Some(zone) => environment::set("TZ", OsStr::from_bytes(&zone)),
                None => environment::replace(&self.environment().unwrap_or_default()),
            }
        }
    }

    /// Acts on a new value of `special`.
    pub(super) fn changed(&mut self, special: Special) -> Outcome {
        let register = special as Register;
        let text = self.text(register);
        match special {
            Special::Nf if self.number(register) < 0.0 => return fatal("NF set to negative value"),
            Special::Nf => self.record.set_count(field_number(self.number(register))?),
            Special::Ors => self.settings.ors = text,
            Special::Ofmt => self.settings.ofmt = text,
            Special::Ofs | Special::Convfmt => {
                let settings = &mut self.settings;
                *(if special == Special::Ofs {
                    &mut settings.ofs
                } else {
                    &mut settings.convfmt
                }) = text;
                self.record.set_style(settings.ofs.clone(), settings.convfmt.clone());
            }
            Special::Fs | Special::Fpat | Special::Fieldwidths => {
                self.settings.splitting = special;
                if let Value::Array(procinfo) = self.get(Special::Procinfo as Register) {
                    let name = Special::ALL[special as usize].1;
                    procinfo.borrow_mut().insert(b"FS", Value::string(name.as_bytes()));
                }
                let splitter = self.record_splitter()?;
                self.record.set_splitter(splitter);
            }
            Special::Rs => {
                self.settings.terminator = match text[..] {
                    [] => Terminator::BlankLines,
                    [byte] if !matches!(self.get(register), Value::Regex(_)) => {
                        Terminator::Byte(byte)
                    }
                    [byte, ..] if self.settings.reading.dialect != Dialect::Gnu => {
                        Terminator::Byte(byte)
                    }
                    _ => Terminator::Regex(self.regex(register)?),
                };
                self.changed(self.settings.splitting)?;
            }
            Special::Ignorecase => {
                self.settings.reading.ignore_case = self.get(register).is_true();
                self.changed(Special::Rs)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn record_splitter(&mut self) -> Outcome<Splitter> {
        let register = self.settings.splitting as Register;
        match self.settings.splitting {
            Special::Fpat => self.regex(register).map(Splitter::Content),
            Special::Fieldwidths => split::parse_widths(&self.text(register))
                .map_or_else(|| fatal("invalid FIELDWIDTHS value"), Ok),
            _ => Ok(match (self.splitter(register)?, &self.settings.terminator) {
                (Splitter::Bytes(byte, _), Terminator::BlankLines) => Splitter::Bytes(byte, b'\n'),
                (splitter, _) => splitter,
            }),
        }
    }

    /// What the value of `register` means as a field separator.
    pub(super) fn splitter(&mut self, register: Register) -> Outcome<Splitter> {
        let is_regex = matches!(self.get(register), Value::Regex(_));
        Ok(match self.text(register)[..] {
            [] if self.settings.reading.dialect != Dialect::Gnu => Splitter::Bytes(0, 0),
            [] => Splitter::Characters,
            [b' '] if !is_regex => Splitter::Blanks,
            [byte] if !is_regex || b" ,:;=/_-".contains(&byte) => Splitter::Bytes(byte, byte),
            _ => Splitter::Separator(self.regex(register)?),
        })
    }
}
