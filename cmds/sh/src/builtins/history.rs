//! `history` and `fc`. With no prompt, the list holds what a script has put there itself.

use std::io::Write;

use bstr::ByteSlice;

use crate::options::Switch;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::sys::cause;
use crate::text::{Bytes, integer, path};

/// `-a`, `-n`, `-r` and `-w`.
fn use_file(shell: &mut Shell, letter: u8, name: Option<&Bytes>) -> Flow {
    let usual = || {
        shell.vars.text("HISTFILE").map_or_else(
            || bytes![shell.vars.text("HOME").unwrap_or_default(), "/.history"],
            Bytes::from,
        )
    };
    let name = name.cloned().unwrap_or_else(usual);
    let is_recording = shell.has(Switch::History);
    let history = &mut shell.builtin_state.history;
    let result = match letter {
        b'a' if !is_recording => Ok(()),
        b'a' => return Err(shell.reject("-a: not supported under `set -o history'")),
        b'w' => std::fs::File::create(path(&name)).and_then(|mut file| {
            history.iter().try_for_each(|line| file.write_all(&bytes![line, "\n"]))
        }),
        _ => {
            // As in bash, a file that cannot be read fails without a word.
            let text = crate::exec::read_file(&name).map_err(|_| Unwind::Failed(1))?;
            let known = if letter == b'n' { history.len() } else { 0 };
            history
                .extend(text.lines().filter(|line| !line.is_empty()).skip(known).map(Bytes::from));
            Ok(())
        }
    };
    result.map_err(|error| shell.reject(bytes![name, ": ", cause(error)]))
}

pub fn history(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "acd:npsrw")?;
    let is_recording = shell.has(Switch::History);
    let history = &mut shell.builtin_state.history;
    if flags.has(b'c') {
        history.clear();
    }
    if is_recording && flags.last_of(b"sp").is_some() {
        history.pop();
    }
    if flags.has(b's') {
        history.extend((!flags.operands.is_empty()).then(|| flags.operands.join(&b' ')));
    } else if flags.has(b'p') {
        return shell.for_each(flags.operands, |shell, word| {
            if word.contains(&b'!') {
                return Err(shell.reject(bytes![word, ": history expansion is not supported"]));
            }
            shell.print_line(word);
            Ok(())
        });
    } else if let Some(text) = flags.value(b'd') {
        let count = history.len() as i64;
        match integer(text).map(|number| if number < 0 { count + number } else { number - 1 }) {
            Some(at) if (0..count).contains(&at) => drop(history.remove(at as usize)),
            _ => return Err(shell.reject(bytes![text, ": history position out of range"])),
        }
    } else if let Some(letter) = flags.last_of(b"anrw") {
        use_file(shell, letter, flags.operands.first())?;
    } else {
        let most = shell
            .sole_number(flags.operands)?
            .map_or(usize::MAX, |most| most.unsigned_abs() as usize);
        let history = shell.builtin_state.history.clone();
        for (at, line) in history.iter().enumerate().skip(history.len().saturating_sub(most)) {
            shell.print_line(bytes![format!("{:5}  ", at + 1), line]);
        }
    }
    Ok(0)
}

/// With no history, there is nothing to list, edit or run.
pub fn fc(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    if !shell.builtin_state.history.is_empty() {
        return Err(shell.reject("not supported; `history' lists the commands"));
    }
    if args.iter().any(|word| word == b"-s") {
        Err(shell.reject("no command found"))
    } else {
        Ok(0)
    }
}
