//! The builtins that say or change what a command's name means.

use std::rc::Rc;

use agentbox_tool::start::is_executable;

use super::{BUILTINS, is_special, named};
use crate::exec::Position;
use crate::options::Switch;
use crate::quote;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{KEYWORDS, print};
use crate::text::{Bytes, path};
use crate::vars::{Attributes, Value};

enum Meaning {
    Alias(Bytes),
    Keyword,
    Function(Bytes),
    Builtin,
    File(Bytes),
}

impl Meaning {
    fn kind(&self) -> &'static str {
        match self {
            Self::Alias(_) => "alias",
            Self::Keyword => "keyword",
            Self::Function(_) => "function",
            Self::Builtin => "builtin",
            Self::File(_) => "file",
        }
    }

    fn sentence(&self, shell: &Shell, name: &[u8]) -> Bytes {
        match self {
            Self::Alias(value) => bytes![name, " is aliased to `", value, "'"],
            Self::Keyword => bytes![name, " is a shell keyword"],
            Self::Function(text) => bytes![name, " is a function\n", text],
            Self::Builtin if shell.has(Switch::Posix) && is_special(name) => {
                bytes![name, " is a special shell builtin"]
            }
            Self::Builtin => bytes![name, " is a shell builtin"],
            Self::File(file) if shell.hashed.contains_key(name) => {
                bytes![name, " is hashed (", file, ")"]
            }
            Self::File(file) => bytes![name, " is ", file],
        }
    }
}

/// What `name` could mean, strongest first.
fn meanings(shell: &Shell, name: &[u8], all_files: bool) -> Vec<Meaning> {
    let alias = shell
        .aliases
        .get(name)
        .filter(|_| shell.has(Switch::ExpandAliases))
        .cloned()
        .map(Meaning::Alias);
    let keyword =
        KEYWORDS.iter().any(|keyword| keyword.as_bytes() == name).then_some(Meaning::Keyword);
    let function = shell
        .functions
        .get(name)
        .map(|function| Meaning::Function(print::function(name, &function.body)));
    let builtin = shell.find_builtin(name).map(|_| Meaning::Builtin);
    let mut files: Vec<_> =
        shell.candidates(name).filter(|file| all_files && is_executable(path(file))).collect();
    if files.is_empty() {
        // As in bash, a file that cannot be run is better than none.
        let unusable =
            || shell.find_script(name).filter(|file| !all_files && !is_executable(path(file)));
        files.extend(shell.locate_program(name).or_else(unusable));
    }
    [alias, keyword, function, builtin]
        .into_iter()
        .flatten()
        .chain(files.into_iter().map(Meaning::File))
        .collect()
}

fn not_found(shell: &mut Shell, name: &[u8]) -> Unwind {
    shell.reject(bytes![name, ": not found"])
}

/// `type`.
pub fn describe(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "afptP")?;
    let form = flags.last_of(b"ptP");
    shell.for_each(flags.operands, |shell, name| {
        let mut found = meanings(shell, name, flags.has(b'a'));
        found.retain(|meaning| match meaning {
            Meaning::File(_) => true,
            Meaning::Function(_) if flags.has(b'f') => false,
            _ => !flags.has(b'P'),
        });
        if found.is_empty() {
            return Err(if form.is_some() { Unwind::Failed(1) } else { not_found(shell, name) });
        }
        for meaning in &found[..if flags.has(b'a') { found.len() } else { 1 }] {
            match (form, meaning) {
                (Some(b't'), _) => shell.print_line(meaning.kind()),
                (Some(_), Meaning::File(file)) => shell.print_line(file),
                (Some(_), _) => {}
                (None, Meaning::File(file)) if flags.has(b'a') => {
                    shell.print_line(bytes![name, " is ", file])
                }
                (None, _) => shell.print_line(meaning.sentence(shell, name)),
            }
        }
        Ok(())
    })
}

pub fn command(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let ends_process = std::mem::take(&mut shell.builtin_state.ends_process);
    let flags = shell.flags(args, "pvV")?;
    let Some(name) = flags.operands.first() else { return Ok(0) };
    if flags.has(b'p') {
        let is_exported =
            shell.vars.find(b"PATH").is_some_and(|id| shell.vars[id].has(Attributes::EXPORTED));
        let id = shell.vars.declare(b"PATH", shell.vars.depth());
        shell.vars[id].set(Value::Scalar(b"/bin:/usr/bin".into()));
        shell.vars[id].mark(Attributes::EXPORTED, is_exported);
        shell.hashed.clear();
    }
    let Some(form) = flags.last_of(b"vV") else {
        return match shell.find_builtin(name) {
            Some(builtin) => crate::shell::settle(
                shell.deeper(|shell| shell.run_builtin(builtin, &flags.operands[1..])),
            ),
            None if ends_process => shell.run_program(flags.operands, &[], Position::Only),
            None => shell.run_program(flags.operands, &[], Position::Middle),
        };
    };
    let mut status = 1;
    for name in flags.operands {
        let Some(meaning) = meanings(shell, name, false).into_iter().next() else {
            if form == b'V' {
                not_found(shell, name);
            }
            continue;
        };
        status = 0;
        shell.print_line(match meaning {
            _ if form == b'V' => meaning.sentence(shell, name),
            Meaning::Alias(value) => alias_line(name, &value),
            Meaning::File(file) => file,
            _ => name.clone(),
        });
    }
    Ok(status)
}

fn not_a_builtin(shell: &mut Shell, name: &[u8]) -> Unwind {
    shell.reject(bytes![name, ": not a shell builtin"])
}

pub fn builtin(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let Some((name, args)) = shell.flags(args, "")?.operands.split_first() else { return Ok(0) };
    let builtin = shell.find_builtin(name).ok_or_else(|| not_a_builtin(shell, name))?;
    shell.deeper(|shell| shell.run_builtin(builtin, args))
}

pub fn enable(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "anps")?;
    for name in BUILTINS.iter().map(|builtin| builtin.0).filter(|_| flags.operands.is_empty()) {
        let is_off = shell.builtin_state.disabled.contains(name);
        if (flags.has(b'a') || is_off == flags.has(b'n'))
            && (!flags.has(b's') || is_special(name.as_bytes()))
        {
            shell.print_line(bytes![if is_off { "enable -n " } else { "enable " }, name]);
        }
    }
    shell.for_each(flags.operands, |shell, name| {
        let name = named(name).ok_or_else(|| not_a_builtin(shell, name))?.0;
        let disabled = &mut shell.builtin_state.disabled;
        if flags.has(b'n') {
            disabled.insert(name)
        } else {
            disabled.remove(name)
        };
        Ok(())
    })
}

pub fn hash(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "dlp:rt")?;
    if flags.has(b'r') {
        shell.hashed.clear();
    } else if flags.operands.is_empty() {
        list_hashed(shell, flags.has(b'l'));
    }
    shell.for_each(flags.operands, |shell, name| {
        if flags.has(b'd') {
            return shell.hashed.remove(name).map(drop).ok_or_else(|| not_found(shell, name));
        }
        if flags.has(b't') {
            let file = hashed_file(shell, name).ok_or_else(|| not_found(shell, name))?;
            shell.print_line(if flags.operands.len() > 1 {
                bytes![name, "\t", file]
            } else {
                file
            });
        } else if flags.has(b'p')
            || !(name.contains(&b'/')
                || shell.functions.contains_key(name)
                || named(name).is_some())
        {
            shell.hashed.remove(name);
            let file = flags.value(b'p').map(Bytes::from).or_else(|| shell.locate_program(name));
            let file = file.ok_or_else(|| not_found(shell, name))?;
            shell.hashed.insert(name.clone(), (file, 0));
        }
        Ok(())
    })
}

fn hashed_file(shell: &Shell, name: &[u8]) -> Option<Bytes> {
    let (file, _) = shell.hashed.get(name)?;
    if file.is_empty() { shell.locate_program(name) } else { Some(file.clone()) }
}

fn list_hashed(shell: &mut Shell, as_commands: bool) {
    if !as_commands {
        shell.print_line(if shell.hashed.is_empty() {
            "hash: hash table empty"
        } else {
            "hits\tcommand"
        });
    }
    for (name, (_, uses)) in shell.hashed.clone() {
        let file = hashed_file(shell, &name).unwrap_or_default();
        shell.print_line(if as_commands {
            bytes!["builtin hash -p ", file, " ", name]
        } else {
            bytes![format!("{uses:4}\t"), file]
        });
    }
}

fn alias_line(name: &[u8], value: &[u8]) -> Bytes {
    bytes![
        if name.starts_with(b"-") { "alias -- " } else { "alias " },
        name,
        "=",
        quote::single(value)
    ]
}

pub fn alias(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "p")?;
    let is_bare = shell.has(Switch::Posix) && !flags.has(b'p');
    let shown = |name: &[u8], value: &[u8]| {
        if is_bare { bytes![name, "=", quote::single(value)] } else { alias_line(name, value) }
    };
    if flags.operands.is_empty() || flags.has(b'p') {
        Rc::clone(&shell.aliases)
            .iter()
            .for_each(|(name, value)| shell.print_line(shown(name, value)));
    }
    shell.for_each(flags.operands, |shell, operand| {
        let Some(at) = operand.iter().position(|&byte| byte == b'=').filter(|&at| at > 0) else {
            let line = shell.aliases.get(operand).map(|value| shown(operand, value));
            return line
                .map(|line| shell.print_line(line))
                .ok_or_else(|| not_found(shell, operand));
        };
        if operand[..at].iter().any(|byte| b" \t\n;&|()<>'\"\\`$/".contains(byte)) {
            return Err(shell.reject(bytes!["`", operand[..at], "': invalid alias name"]));
        }
        Rc::make_mut(&mut shell.aliases).insert(operand[..at].into(), operand[at + 1..].into());
        Ok(())
    })
}

pub fn unalias(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "a")?;
    if flags.has(b'a') {
        shell.aliases = Rc::default();
        return Ok(0);
    }
    if flags.operands.is_empty() {
        return Err(shell.usage());
    }
    shell.for_each(flags.operands, |shell, name| {
        Rc::make_mut(&mut shell.aliases)
            .remove(name)
            .map(drop)
            .ok_or_else(|| not_found(shell, name))
    })
}
