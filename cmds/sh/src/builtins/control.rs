//! The builtins that steer a script: leaving loops, functions and the shell, and running more text.

use super::operands;
use crate::exec::Script;
use crate::options::Switch;
use crate::shell::{Flow, Origin, Shell, Status, Unwind};
use crate::text::{Bytes, decimal, digits, os, path};

fn leave_loop(shell: &mut Shell, args: &[Bytes], leave: fn(usize) -> Unwind) -> Flow<Status> {
    if shell.loop_depth == 0 {
        if !shell.has(Switch::Posix) {
            shell.reject("only meaningful in a `for', `while', or `until' loop");
        }
        return Ok(0);
    }
    Err(match shell.sole_number(args) {
        Ok(Some(count @ ..=0)) => {
            shell.reject(format!("{count}: loop count out of range"));
            Unwind::Break { levels: shell.loop_depth, status: 1 }
        }
        Ok(count) => leave(shell.loop_depth.min(count.unwrap_or(1) as usize)),
        Err(Unwind::Failed(_)) => Unwind::Exit(shell.status | 128),
        Err(other) => other,
    })
}

pub fn break_loop(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    leave_loop(shell, args, |levels| Unwind::Break { levels, status: 0 })
}

pub fn continue_loop(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    leave_loop(shell, args, Unwind::Continue)
}

fn chosen_status(shell: &mut Shell, args: &[Bytes], default: Status) -> Flow<Status> {
    match shell.sole_number(args) {
        Err(Unwind::Failed(_)) => Ok(2),
        number => Ok(number?.map_or(default, |number| number as Status)),
    }
}

pub fn exit(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    Err(Unwind::Exit(chosen_status(
        shell,
        args,
        shell.traps.status_before().unwrap_or(shell.status),
    )?))
}

pub fn logout(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    if shell.has(Switch::LoginShell) {
        exit(shell, args)
    } else {
        Err(shell.reject("not login shell: use `exit'"))
    }
}

pub fn return_from(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let status = chosen_status(shell, args, shell.status)?;
    if shell.frames.len() > usize::from(shell.origin == Origin::File) {
        return Err(Unwind::Return(status));
    }
    shell.reject("can only `return' from a function or sourced script");
    Err(Unwind::Failed(2))
}

pub fn eval(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let text = shell.flags(args, "")?.operands.join(&b' ');
    shell.run_text(text, Script::Eval)
}

pub fn source(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let Some((name, arguments)) = shell.flags(args, "")?.operands.split_first() else {
        return Err(shell.misuse("filename argument required"));
    };
    let found = shell.find_script(name).filter(|_| shell.has(Switch::SourcePath));
    if found.is_none() && shell.has(Switch::Posix) && !name.contains(&b'/') {
        return Err(shell.reject(bytes![name, ": file not found"]));
    }
    let file = found.as_ref().unwrap_or(name);
    if path(file).is_dir() {
        return Err(shell.reject(bytes![file, ": is a directory"]));
    }
    shell.run_file(file, arguments)
}

pub fn exec(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "cla:")?;
    shell.builtin_state.keeps_redirections = true;
    let Some(name) = flags.operands.first() else { return Ok(0) };
    let own_name =
        bytes![if flags.has(b'l') { "-" } else { "" }, flags.value(b'a').unwrap_or(name)];
    shell.leave_session();
    shell.change_level(-1);
    let cleared = shell.authorize(flags.operands, |command| {
        let command = if own_name == *name { command } else { command.arg0(os(&own_name)) };
        if flags.has(b'c') { command.environment(Vec::new()) } else { command }
    });
    let error = match cleared {
        Ok(cleared) => cleared.exec(),
        Err(error) => error,
    };
    shell.change_level(1);
    shell.reject(bytes![name, ": ", error.describe("not found")]);
    let status = error.exit().code();
    if shell.has(Switch::ExecFail) && !shell.is_subshell {
        Ok(status)
    } else {
        Err(Unwind::Exit(status))
    }
}

/// `let`.
pub fn evaluate(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let mut value = None;
    for expression in operands(args) {
        value = Some(shell.evaluate(expression)?);
    }
    value.map(|value| (value == 0).into()).ok_or_else(|| shell.reject("expression expected"))
}

pub fn caller(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let operand = shell.flags(args, "")?.operands.first();
    let depth = operand
        .map(|text| digits(text).ok_or_else(|| shell.misuse(bytes![text, ": invalid number"])))
        .transpose()?;
    let mut frames = shell.frames.iter().rev().skip(depth.unwrap_or(0));
    let line = match (frames.next(), frames.next(), depth) {
        (Some(callee), Some(caller), Some(_)) => {
            bytes![decimal(callee.call_line), " ", caller.name, " ", caller.source]
        }
        (Some(callee), caller, None) => bytes![
            decimal(callee.call_line),
            " ",
            caller.map_or(&b"NULL"[..], |caller| &caller.source)
        ],
        _ => return Ok(1),
    };
    shell.print_line(line);
    Ok(0)
}
