//! `compgen`, which scripts use to list names and to test a pattern against files.

use std::os::unix::ffi::OsStringExt;

use agentbox_common::accounts::Accounts;
use agentbox_tool::start::is_executable;

use super::BUILTINS;
use crate::exec::Event;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{Fragment, KEYWORDS};
use crate::text::{Bytes, path};
use crate::vars::{Attributes, Variable};

/// The paths in the directory that `start` ends in.
fn files(start: &[u8]) -> Vec<Bytes> {
    let directory = &start[..start.iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1)];
    let entries = path(&bytes![directory, "."]).read_dir().into_iter().flatten().flatten();
    entries.map(|entry| bytes![directory, entry.file_name().into_vec()]).collect()
}

fn names(shell: &mut Shell, action: &[u8], start: &[u8]) -> Flow<Vec<Bytes>> {
    let variables = |is_wanted: fn(&Variable) -> bool| {
        let ids = shell
            .vars
            .visible()
            .into_iter()
            .filter(|&id| !shell.vars[id].has(Attributes::UNSET) && is_wanted(&shell.vars[id]));
        ids.map(|id| shell.vars.name(id).into()).collect()
    };
    Ok(match action {
        b"alias" => shell.aliases.keys().cloned().collect(),
        b"builtin" | b"enabled" => BUILTINS.iter().map(|builtin| builtin.0.into()).collect(),
        b"keyword" => KEYWORDS.map(Bytes::from).into(),
        b"function" => shell
            .functions
            .keys()
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect(),
        b"variable" => variables(|_| true),
        b"export" => variables(|variable| variable.has(Attributes::EXPORTED)),
        b"arrayvar" => variables(Variable::is_array),
        b"setopt" => Switch::SET.iter().map(|(name, _)| (*name).into()).collect(),
        b"shopt" => Switch::SHOPT.iter().map(|(name, _)| (*name).into()).collect(),
        b"file" => files(start),
        b"user" => Accounts::users().listed().map(Bytes::from).collect(),
        b"group" => Accounts::groups().listed().map(Bytes::from).collect(),
        b"signal" => {
            let signals = (1..=crate::sys::signal::LAST).map(Event::Signal);
            let events = [Event::Exit].into_iter().chain(signals).chain([
                Event::Debug,
                Event::Error,
                Event::Return,
            ]);
            events.map(|event| event.name().into()).collect()
        }
        b"directory" => files(start).into_iter().filter(|name| path(name).is_dir()).collect(),
        b"command" => {
            let own = ["alias", "keyword", "function", "builtin"]
                .map(|action| names(shell, action.as_bytes(), start));
            let mut all = own.into_iter().collect::<Flow<Vec<_>>>()?.concat();
            all.extend(agentbox_tool::installed().names().into_iter().map(Bytes::from));
            for directory in shell.candidates(b"") {
                let programs =
                    files(&directory).into_iter().filter(|file| is_executable(path(file)));
                all.extend(programs.map(|file| file[directory.len()..].to_vec()));
            }
            all
        }
        _ => {
            shell.reject(bytes![action, ": action not supported"]);
            return Err(Unwind::Failed(2));
        }
    })
}

pub fn compgen(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "abcdefgjksuvA:G:W:X:P:S:")?;
    let start = flags.operands.first().map_or(&[][..], |word| word);
    let mut words = Vec::new();
    for &(letter, value) in &flags.found {
        match letter {
            b'A' => words.extend(names(shell, value, start)?),
            b'W' => {
                let list = shell.expand_fragment(value, Fragment::Word)?;
                words.extend(
                    list.split(|byte| shell.vars.separators().contains(byte))
                        .filter(|word| !word.is_empty())
                        .map(Bytes::from),
                );
            }
            _ if let Some((_, action)) =
                super::complete::LETTERED.iter().find(|(known, _)| *known == letter) =>
            {
                words.extend(names(shell, action.as_bytes(), start)?);
            }
            _ => {}
        }
    }
    words.retain(|word| word.starts_with(start));
    if let Some(pattern) = flags.value(b'G') {
        words.extend(shell.files_matching(pattern)?);
    }
    if let Some(filter) = flags.value(b'X') {
        let (pattern, keeps) =
            filter.strip_prefix(b"!").map_or((filter, false), |rest| (rest, true));
        let pattern = shell.pattern(pattern);
        words.retain(|word| pattern.matches(word) == keeps);
    }
    for word in &words {
        shell.print_line(bytes![
            flags.value(b'P').unwrap_or_default(),
            word,
            flags.value(b'S').unwrap_or_default()
        ]);
    }
    Ok((words.is_empty() && !flags.found.is_empty()).into())
}
