//! What one call of a session hands to the next: variables, functions, aliases and options.
//!
//! The state is data. Taking it over runs no command, so it can get nothing past the rules. Only
//! the variables that differ from a fresh shell's are in it, so the server's own stay up to date.

use std::collections::BTreeMap;
use std::rc::Rc;

use agentbox_tool::output::write_stderr;
use agentbox_tool::server;
use rustix::fs::Mode;

use crate::exec::Function;
use crate::options::Switch;
use crate::shell::Shell;
use crate::syntax::print;
use crate::text::{Bytes, decimal, integer, path};
use crate::vars::{Attributes, Value, Variable};

/// These describe one shell's own run.
const PASSING_VARIABLES: [&[u8]; 3] = [b"BASH_EXECUTION_STRING", b"PWD", b"SHLVL"];
/// With one of these on, no later call could turn it off.
const PASSING_SWITCHES: [Switch; 2] = [Switch::NoExec, Switch::OneCommand];

/// A shell that is in a session.
pub struct Session {
    /// The entry of each variable that it would have had with none.
    fresh: BTreeMap<Bytes, Bytes>,
}

/// A list of fields, each after its length. The state is a list of entries, each a list itself.
fn pack<F: AsRef<[u8]>>(fields: impl IntoIterator<Item = F>) -> Bytes {
    let mut packed = Bytes::new();
    for field in fields {
        packed.extend((field.as_ref().len() as u32).to_ne_bytes());
        packed.extend(field.as_ref());
    }
    packed
}

fn unpack(mut packed: &[u8]) -> Vec<&[u8]> {
    let next = || {
        let (length, rest) = packed.split_first_chunk()?;
        let field;
        (field, packed) = rest.split_at_checked(u32::from_ne_bytes(*length) as usize)?;
        Some(field)
    };
    std::iter::from_fn(next).collect()
}

fn variable_entry(name: &[u8], variable: &Variable) -> Bytes {
    let is_set = if variable.has(Attributes::UNSET) { "" } else { "=" };
    let head = [b"variable".into(), name.into(), bytes![variable.letters(), is_set]];
    let items = variable.keys().into_iter().zip(variable.values()).flat_map(<[Bytes; 2]>::from);
    pack(head.into_iter().chain(items))
}

fn attributes(letters: &[u8]) -> Attributes {
    letters.iter().fold(Attributes::NONE, |all, &letter| all | Attributes::lettered(letter))
}

fn switches() -> impl Iterator<Item = &'static (&'static str, Switch)> {
    Switch::SET.iter().chain(Switch::SHOPT).filter(|(_, it)| !PASSING_SWITCHES.contains(it))
}

impl Shell {
    /// Takes over from the session's last call, if this call is in one.
    pub fn join_session(&mut self) {
        let Some(session) = server::current().and_then(|it| it.take_session()) else { return };
        let is_given = |name: &[u8]| session.given.iter().any(|given| given.as_bytes() == name);
        let mut fresh = self.variable_entries();
        fresh.retain(|name, _| !is_given(name));
        self.session = Some(Session { fresh });
        self.options.set(Switch::ExpandAliases, true);
        for entry in unpack(&session.state) {
            match unpack(entry)[..] {
                [b"variable" | b"unset", name, ..] if is_given(name) => {}
                ref fields => self.take_over(fields),
            }
        }
    }

    /// Hands over to the session's next call.
    pub fn leave_session(&self) {
        let session = self.session.as_ref().filter(|_| !self.is_subshell);
        let Some((session, server)) = session.zip(server::current()) else { return };
        if let Err(why) = server.keep_session(path(&self.directory), self.state(session)) {
            write_stderr(format!("agentbox: {why}\n").as_bytes());
        }
    }

    fn variable_entries(&self) -> BTreeMap<Bytes, Bytes> {
        let lasting = self.vars.globals().filter(|(name, _)| !PASSING_VARIABLES.contains(name));
        lasting.map(|(name, variable)| (name.into(), variable_entry(name, variable))).collect()
    }

    fn state(&self, Session { fresh }: &Session) -> Bytes {
        let variables = self.variable_entries();
        let removed = fresh.keys().filter(|name| !variables.contains_key(*name));
        let mut entries: Vec<_> = removed.map(|name| pack([&b"unset"[..], name])).collect();
        let changed = variables.into_iter().filter(|(name, entry)| fresh.get(name) != Some(entry));
        entries.extend(changed.map(|(_, entry)| entry));
        entries.extend(self.functions.iter().map(|(name, function)| {
            let has = |&letter: &u8| function.attributes.has(Attributes::lettered(letter));
            let letters: Bytes = b"rtx".iter().copied().filter(has).collect();
            let text = print::exported_function(&function.body);
            pack([&b"function"[..], name, &letters, &function.source, &text])
        }));
        entries.extend(self.aliases.iter().map(|(name, text)| pack([&b"alias"[..], name, text])));
        let directories = [&self.directory].into_iter().chain(&self.builtin_state.pushed);
        entries.push(pack([&b"directories".to_vec()].into_iter().chain(directories)));
        let on = switches().filter(|(_, switch)| self.has(*switch)).map(|(name, _)| *name);
        entries.push(pack(["options"].into_iter().chain(on)));
        let mask = rustix::process::umask(Mode::empty());
        rustix::process::umask(mask);
        entries.push(pack([&b"umask"[..], &decimal(mask.bits())]));
        pack(entries)
    }

    fn take_over(&mut self, entry: &[&[u8]]) {
        match *entry {
            [b"unset", name] => _ = self.vars.find(name).map(|id| self.vars.remove(id)),
            [b"variable", name, letters, ref items @ ..] => {
                let pairs = items.as_chunks().0.iter().map(|&[key, value]| (key, value.to_vec()));
                let value = if letters.contains(&b'A') {
                    Value::Associative(Box::new(pairs.map(|(key, it)| (key.into(), it)).collect()))
                } else if letters.contains(&b'a') {
                    Value::Indexed(
                        pairs.filter_map(|(key, it)| Some((integer(key)?, it))).collect(),
                    )
                } else {
                    Value::Scalar(items.last().copied().unwrap_or_default().into())
                };
                let id = self.vars.declare(name, 0);
                self.vars[id] = Variable { value, attributes: attributes(letters), scope: 0 };
                self.vars[id].mark(Attributes::UNSET, !letters.contains(&b'='));
            }
            [b"function", name, letters, source, text] => match self.parse_function_body(text) {
                Some(body) => {
                    let (source, attributes) = (source.into(), attributes(letters));
                    self.functions.insert(name.into(), Function { body, source, attributes });
                }
                None => self.warn(bytes![name, ": the session could not keep this function"]),
            },
            [b"alias", name, text] => {
                Rc::make_mut(&mut self.aliases).insert(name.into(), text.into());
            }
            [b"directories", current, ref pushed @ ..] => {
                // The server starts the call there, but by a path with no links in it.
                if crate::builtins::same_file(current, b".") {
                    self.directory = current.into();
                    self.vars.put("PWD", Value::Scalar(current.into()));
                }
                self.builtin_state.pushed = pushed.iter().map(|&dir| dir.into()).collect();
            }
            [b"options", ref on @ ..] => {
                for &(name, switch) in switches() {
                    if self.has(switch) != on.contains(&name.as_bytes()) {
                        self.options.set(switch, !self.has(switch));
                    }
                }
            }
            [b"umask", mask] => {
                _ = integer(mask).map(|it| rustix::process::umask(Mode::from_raw_mode(it as u32)));
            }
            _ => {}
        }
    }
}
