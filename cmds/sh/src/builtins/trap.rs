//! `trap` and `kill`.

use super::operands;
use crate::exec::Event;
use crate::options::Switch;
use crate::quote;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::sys::{self, Pid, signal};
use crate::text::{Bytes, decimal, digits, integer};

fn bad_signal(shell: &mut Shell, word: &[u8]) -> Unwind {
    shell.reject(bytes![word, ": invalid signal specification"])
}

fn list_signals(shell: &mut Shell) -> Flow<Status> {
    if shell.has(Switch::Posix) && shell.builtin == Some("kill") {
        shell.print_line(bstr::join(" ", (1..=signal::LAST).filter_map(signal::name)));
        return Ok(0);
    }
    let named = (1..=signal::LAST).filter_map(|number| Some((number, signal::name(number)?)));
    for (index, (number, name)) in named.enumerate() {
        shell.print(format!("{number:2}) SIG{name}{}", if index % 5 == 4 { '\n' } else { '\t' }));
    }
    shell.print("\n");
    Ok(0)
}

pub fn trap(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "lp")?;
    let parse =
        |shell: &mut Shell, word: &Bytes| Event::parse(word).ok_or_else(|| bad_signal(shell, word));
    let (action, events) = match flags.operands {
        _ if flags.has(b'l') => return list_signals(shell),
        words if words.is_empty() || flags.has(b'p') => {
            let listed = shell.traps.listed();
            let show = |shell: &mut Shell, event: Event| {
                let action = listed.get(&event).map(|action| quote::single(action));
                if let Some(action) =
                    action.or_else(|| shell.has(Switch::Posix).then(|| b"-".into()))
                {
                    let name = event.name();
                    let name = name
                        .strip_prefix("SIG")
                        .filter(|_| shell.has(Switch::Posix))
                        .unwrap_or(&name);
                    shell.print_line(bytes!["trap -- ", action, " ", name]);
                }
            };
            if words.is_empty() && flags.has(b'p') && shell.has(Switch::Posix) {
                Event::all().for_each(|event| show(shell, event));
            } else if words.is_empty() {
                listed.keys().for_each(|&event| show(shell, event));
            }
            return shell
                .for_each(words, |shell, word| parse(shell, word).map(|event| show(shell, event)));
        }
        words @ [first, rest @ ..]
            if Event::parse(first).is_some()
                && ((rest.is_empty() && !shell.has(Switch::Posix))
                    || digits::<u8>(first).is_some()) =>
        {
            (None, words)
        }
        [action, events @ ..] if !events.is_empty() => {
            (Some(action).filter(|action| *action != b"-"), events)
        }
        _ => return Err(shell.usage()),
    };
    shell.for_each(events, |shell, word| {
        let event = parse(shell, word)?;
        if event == Event::Signal(libc::SIGCHLD) {
            shell.jobs.take_uncounted();
        }
        shell.traps.set(event, action.cloned());
        Ok(())
    })
}

/// `kill -l`: the name for a number or an exit status, and the number for a name.
fn translate(shell: &mut Shell, word: &[u8]) -> Flow {
    let answer = match digits::<i32>(word) {
        Some(number) => {
            signal::name(if number > 128 { number - 128 } else { number }).map(Bytes::from)
        }
        None => signal::parse(word).map(decimal),
    };
    answer.map(|answer| shell.print_line(answer)).ok_or_else(|| bad_signal(shell, word))
}

pub fn kill(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let first = args.first().map_or(&[][..], |word| word);
    let (name, targets) = match (first, args) {
        (b"-l" | b"-L", [_]) => return list_signals(shell),
        (b"-l" | b"-L", [_, words @ ..]) => {
            return shell.for_each(operands(words), |shell, word| translate(shell, word));
        }
        (b"-s" | b"-n", [_]) => {
            return Err(shell.reject(bytes![first, ": option requires an argument"]));
        }
        (b"-s" | b"-n", [_, name, rest @ ..]) => (&name[..], rest),
        ([b'-', b's' | b'n', name @ ..], [_, rest @ ..]) if signal::parse(name).is_some() => {
            (name, rest)
        }
        ([b'-', name @ ..], [_, rest @ ..]) if name != b"-" => (name, rest),
        _ => (&b"TERM"[..], args),
    };
    let number = signal::parse(name).ok_or_else(|| bad_signal(shell, name))?;
    if operands(targets).is_empty() {
        return Err(shell.usage());
    }
    shell.jobs.collect();
    let mut status = 1;
    for word in operands(targets) {
        if let Ok(()) = send(shell, word, number) {
            status = 0;
        }
    }
    Ok(status)
}

fn send(shell: &mut Shell, word: &[u8], number: signal::Signal) -> Flow {
    let pids = match integer(word).and_then(|pid| Pid::try_from(pid).ok()) {
        Some(pid) => vec![pid],
        None if word.starts_with(b"%") && shell.has(Switch::Monitor) => {
            vec![-shell.job(word)?.pids[0]]
        }
        None if word.starts_with(b"%") => shell
            .job(word)?
            .pids
            .into_iter()
            .filter(|pid| !shell.jobs.ended.contains_key(pid))
            .collect(),
        None => return Err(shell.reject(bytes![word, ": arguments must be process or job IDs"])),
    };
    pids.into_iter().try_for_each(|pid| {
        signal::send(pid, number)
            .map_err(|error| shell.reject(format!("({pid}) - {}", sys::cause(error))))
    })
}
