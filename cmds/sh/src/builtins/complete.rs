//! `complete`, `compopt` and `bind`, which start-up files call. With no prompt nothing is ever
//! completed, so they only keep what they were told.

use std::collections::{BTreeMap, BTreeSet};

use super::Flags;
use crate::quote;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::text::Bytes;

const OPTIONS: [&str; 8] =
    ["bashdefault", "default", "dirnames", "filenames", "noquote", "nosort", "nospace", "plusdirs"];

/// The actions that have a letter, and then the others, in the order of listings.
pub(super) const LETTERED: [(u8, &str); 12] = [
    (b'a', "alias"),
    (b'b', "builtin"),
    (b'c', "command"),
    (b'd', "directory"),
    (b'e', "export"),
    (b'f', "file"),
    (b'g', "group"),
    (b'j', "job"),
    (b'k', "keyword"),
    (b's', "service"),
    (b'u', "user"),
    (b'v', "variable"),
];
const UNLETTERED: [&str; 12] = [
    "arrayvar",
    "binding",
    "disabled",
    "enabled",
    "function",
    "helptopic",
    "hostname",
    "running",
    "setopt",
    "shopt",
    "signal",
    "stopped",
];

/// How the arguments of one command would be completed.
#[derive(Clone, Default)]
pub(super) struct Completion {
    options: BTreeSet<&'static str>,
    actions: BTreeSet<&'static str>,
    values: BTreeMap<u8, Bytes>,
}

fn known(shell: &mut Shell, names: &[&'static str], name: &[u8], kind: &str) -> Flow<&'static str> {
    names.iter().copied().find(|known| known.as_bytes() == name).ok_or_else(|| {
        shell.reject(bytes![name, ": invalid ", kind, " name"]);
        Unwind::Failed(2)
    })
}

impl Completion {
    fn read(shell: &mut Shell, flags: &Flags) -> Flow<Self> {
        let actions = [LETTERED.map(|(_, name)| name), UNLETTERED].concat();
        let mut completion = Self::default();
        for &(letter, value) in &flags.found {
            match letter {
                b'o' => _ = completion.options.insert(known(shell, &OPTIONS, value, "option")?),
                b'A' => _ = completion.actions.insert(known(shell, &actions, value, "action")?),
                _ if b"GWPSXCF".contains(&letter) => {
                    _ = completion.values.insert(letter, value.into())
                }
                _ => completion
                    .actions
                    .extend(LETTERED.iter().find(|it| it.0 == letter).map(|it| it.1)),
            }
        }
        Ok(completion)
    }

    /// The command that would make it again.
    fn command(&self, name: &[u8]) -> Bytes {
        let has = |action: &str| self.actions.contains(action);
        let options = self.options.iter().map(|option| bytes!["-o ", option]);
        let lettered = LETTERED.iter().filter(|it| has(it.1)).map(|it| vec![b'-', it.0]);
        let others = UNLETTERED.iter().filter(|it| has(it)).map(|it| bytes!["-A ", it]);
        let values = b"GWPSXCF".iter().filter_map(|&letter| {
            let value = self.values.get(&letter)?;
            Some(bytes![
                [b'-', letter, b' '],
                if letter == b'F' { value.clone() } else { quote::single(value) }
            ])
        });
        let words = options.chain(lettered).chain(others).chain(values).chain([name.into()]);
        bytes!["complete ", bstr::join(" ", words)]
    }
}

/// The commands that are meant. `-D`, `-E` and `-I` are kept under those spellings.
fn subjects(flags: &Flags) -> Vec<Bytes> {
    let special = b"DEI".iter().find(|&&letter| flags.has(letter));
    special.map_or_else(|| flags.operands.to_vec(), |&letter| vec![vec![b'-', letter]])
}

fn unknown(shell: &mut Shell, name: &[u8]) -> Unwind {
    shell.reject(bytes![name, ": no completion specification"])
}

pub fn complete(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "abcdefgjksuvprDEIo:A:G:W:P:S:X:F:C:")?;
    let (completion, mut names) = (Completion::read(shell, &flags)?, subjects(&flags));
    let lists = flags.has(b'p') || args.is_empty();
    if names.is_empty() {
        if !(lists || flags.has(b'r')) {
            return Err(shell.usage());
        }
        names.extend(shell.builtin_state.completions.keys().cloned());
    }
    shell.for_each(names, |shell, name| {
        let completions = &mut shell.builtin_state.completions;
        if lists {
            let line = completions.get(&name).map(|completion| completion.command(&name));
            line.map(|line| shell.print_line(line)).ok_or_else(|| unknown(shell, &name))
        } else if flags.has(b'r') {
            completions.remove(&name).map(drop).ok_or_else(|| unknown(shell, &name))
        } else {
            completions.insert(name, completion.clone());
            Ok(())
        }
    })
}

pub fn compopt(shell: &mut Shell, mut args: &[Bytes]) -> Flow<Status> {
    let mut changes = Vec::new();
    while let [sign, name, rest @ ..] = args
        && matches!(&sign[..], b"-o" | b"+o")
    {
        changes.push((known(shell, &OPTIONS, name, "option")?, sign == b"-o"));
        args = rest;
    }
    let names = subjects(&shell.flags(args, "DEI")?);
    if names.is_empty() {
        return Err(shell.reject("not currently executing completion function"));
    }
    shell.for_each(names, |shell, name| {
        let Some(Completion { options, .. }) = shell.builtin_state.completions.get_mut(&name)
        else {
            return Err(unknown(shell, &name));
        };
        for &(option, on) in &changes {
            if on {
                options.insert(option)
            } else {
                options.remove(option)
            };
        }
        if changes.is_empty() {
            let shown =
                OPTIONS.map(|it| bytes![if options.contains(it) { "-o " } else { "+o " }, it, " "]);
            shell.print_line(bytes!["compopt ", shown.concat(), name]);
        }
        Ok(())
    })
}

pub fn bind(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    shell.reject("warning: line editing not enabled");
    match shell.flags(args, "lpsvPSVXq:m:f:u:r:x:")?.last_of(b"lpsvPSVXq") {
        Some(letter) => Err(shell
            .reject(bytes![[b'-', letter], ": not supported: there are no key bindings to list"])),
        None => Ok(0),
    }
}
