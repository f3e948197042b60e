//! The builtin commands: the table of them, and what they share.

mod compgen;
mod complete;
mod control;
mod declare;
mod directory;
mod getopts;
mod history;
mod jobs;
mod lookup;
mod printf;
mod read;
mod resources;
mod set;
mod test;
mod trap;
mod unset;

use std::collections::BTreeSet;

use agentbox_tool::output::write_stderr;
use agentbox_tool::start::permit_builtin;
pub use declare::DeclaredArray;
pub use directory::{physical_directory, same_file, stack_index};
pub use read::{LineReader, read};
pub use test::compare_texts;

use crate::shell::{Flow, Shell, Status, Unwind};
use crate::text::{Bytes, integer, os};

/// What builtins remember between calls.
#[derive(Default)]
pub struct BuiltinState {
    /// How far `getopts` is into a word such as `-abc`.
    pub option_offset: usize,
    /// What it was when each `local OPTIND` in force was declared, with that variable's scope.
    pub outer_option_offsets: Vec<(usize, usize)>,
    /// The operands of `unset` that were written as `name[key]`, whose keys are expanded already.
    pub expanded_elements: BTreeSet<Bytes>,
    /// Whether the process has nothing to do after the `command` builtin that is starting.
    pub ends_process: bool,
    pub history: Vec<Bytes>,
    completions: std::collections::BTreeMap<Bytes, complete::Completion>,
    /// Set by `exec`, whose redirections are not undone.
    pub keeps_redirections: bool,
    /// The directories of `pushd`, latest first, without the working directory.
    pub pushed: Vec<Bytes>,
    disabled: BTreeSet<&'static str>,
}

/// Its name, its function, and what follows its name in its usage.
pub struct Builtin(&'static str, fn(&mut Shell, &[Bytes]) -> Flow<Status>, &'static str);

const DECLARE: &str = "[-aAfFgiIlnprtux] [name[=value] ...]";
const MAPFILE: &str =
    "[-d delim] [-n count] [-O origin] [-s count] [-t] [-u fd] [-C callback] [-c quantum] [array]";

/// In byte order.
const BUILTINS: &[Builtin] = &[
    Builtin(".", control::source, "filename [arguments]"),
    Builtin(":", |_, _| Ok(0), ""),
    Builtin("[", test::bracket, "arg... ]"),
    Builtin("alias", lookup::alias, "[-p] [name[=value] ... ]"),
    Builtin("bg", jobs::background, "[job_spec ...]"),
    Builtin(
        "bind",
        complete::bind,
        "[-m keymap] [-f filename] [-u name] [-r keyseq] [-x keyseq:shell-command] [keyseq:function]",
    ),
    Builtin("break", control::break_loop, "[n]"),
    Builtin("builtin", lookup::builtin, "[shell-builtin [arg ...]]"),
    Builtin("caller", control::caller, "[expr]"),
    Builtin("cd", directory::cd, "[-L|[-P [-e]]] [dir]"),
    Builtin("command", lookup::command, "[-pVv] command [arg ...]"),
    Builtin(
        "compgen",
        compgen::compgen,
        "[-abcdefkv] [-A action] [-W wordlist] [-X filterpat] [-P prefix] [-S suffix] [word]",
    ),
    Builtin(
        "complete",
        complete::complete,
        "[-abcdefgjksuv] [-pr] [-DEI] [-o option] [-A action] [-GWFCXPS value] [name ...]",
    ),
    Builtin("compopt", complete::compopt, "[-o|+o option] [-DEI] [name ...]"),
    Builtin("continue", control::continue_loop, "[n]"),
    Builtin("declare", declare::declare, DECLARE),
    Builtin("dirs", directory::dirs, "[-clpv] [+N] [-N]"),
    Builtin("disown", jobs::disown, "[-h] [-ar] [jobspec ... | pid ...]"),
    Builtin("echo", printf::echo, "[-neE] [arg ...]"),
    Builtin("enable", lookup::enable, "[-a] [-nps] [name ...]"),
    Builtin("eval", control::eval, "[arg ...]"),
    Builtin("exec", control::exec, "[-cl] [-a name] [command [argument ...]] [redirection ...]"),
    Builtin("exit", control::exit, "[n]"),
    Builtin("export", declare::export, "[-fn] [name[=value] ...] or export -p"),
    Builtin("false", |_, _| Ok(1), ""),
    Builtin("fc", history::fc, "-l [-nr]"),
    Builtin("fg", jobs::foreground, "[job_spec]"),
    Builtin("getopts", getopts::getopts, "optstring name [arg ...]"),
    Builtin("hash", lookup::hash, "[-lr] [-p pathname] [-dt] [name ...]"),
    Builtin("help", help, "[-s] [name ...]"),
    Builtin(
        "history",
        history::history,
        "[-c] [-d offset] [n] or history -anrw [filename] or history -ps arg [arg...]",
    ),
    Builtin("jobs", jobs::jobs, "[-lprs] [jobspec ...]"),
    Builtin(
        "kill",
        trap::kill,
        "[-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]",
    ),
    Builtin("let", control::evaluate, "arg [arg ...]"),
    Builtin("local", declare::local, DECLARE),
    Builtin("logout", control::logout, "[n]"),
    Builtin("mapfile", read::mapfile, MAPFILE),
    Builtin("popd", directory::popd, "[-n] [+N | -N]"),
    Builtin("printf", printf::printf, "[-v var] format [arguments]"),
    Builtin("pushd", directory::pushd, "[-n] [+N | -N | dir]"),
    Builtin("pwd", directory::pwd, "[-LP]"),
    Builtin(
        "read",
        read::read,
        "[-ers] [-a array] [-d delim] [-n nchars] [-N nchars] [-p prompt] [-t timeout] [-u fd] [name ...]",
    ),
    Builtin("readarray", read::mapfile, MAPFILE),
    Builtin("readonly", declare::readonly, "[-aAf] [name[=value] ...] or readonly -p"),
    Builtin("return", control::return_from, "[n]"),
    Builtin("set", set::set, "[-abefhmnptuvxBCEHPT] [-o option-name] [--] [-] [arg ...]"),
    Builtin("shift", set::shift, "[n]"),
    Builtin("shopt", set::shopt, "[-pqsu] [-o] [optname ...]"),
    Builtin("source", control::source, "filename [arguments]"),
    Builtin("suspend", jobs::no_job_control, "[-f]"),
    Builtin("test", test::test, "[expr]"),
    Builtin("times", resources::times, ""),
    Builtin("trap", trap::trap, "[-lp] [[arg] signal_spec ...]"),
    Builtin("true", |_, _| Ok(0), ""),
    Builtin("type", lookup::describe, "[-afptP] name [name ...]"),
    Builtin("typeset", declare::declare, DECLARE),
    Builtin("ulimit", resources::ulimit, "[-SHacdefilmnpqrstuvxR] [limit]"),
    Builtin("umask", resources::umask, "[-p] [-S] [mode]"),
    Builtin("unalias", lookup::unalias, "[-a] name [name ...]"),
    Builtin("unset", unset::unset, "[-f] [-v] [-n] [name ...]"),
    Builtin("wait", jobs::wait, "[-fn] [-p var] [id ...]"),
];

fn named(name: &[u8]) -> Option<&'static Builtin> {
    BUILTINS
        .binary_search_by(|builtin| builtin.0.bytes().cmp(name.iter().copied()))
        .ok()
        .map(|at| &BUILTINS[at])
}

/// Whether POSIX counts it as special.
pub fn is_special(name: &[u8]) -> bool {
    matches!(name, b"." | b":" | b"break" | b"continue" | b"eval" | b"exec" | b"exit" | b"export")
        || matches!(
            name,
            b"readonly" | b"return" | b"set" | b"shift" | b"source" | b"times" | b"trap" | b"unset"
        )
}

fn help(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let topics = shell.flags(args, "s")?.operands;
    if let Some(topic) = topics.iter().find(|topic| named(topic).is_none()) {
        return Err(shell.reject(bytes!["no help topics match `", topic, "'"]));
    }
    for Builtin(name, _, usage) in BUILTINS {
        if topics.is_empty() || topics.iter().any(|topic| topic == name.as_bytes()) {
            shell.print_line(format!("{name}: {name} {usage}").trim_end());
        }
    }
    Ok(0)
}

/// The options that a builtin was given, in order, and its operands.
struct Flags<'a> {
    found: Vec<(u8, &'a [u8])>,
    operands: &'a [Bytes],
}

impl<'a> Flags<'a> {
    fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.found.iter().rfind(|(found, _)| *found == letter).map(|&(_, value)| value)
    }

    fn has(&self, letter: u8) -> bool {
        self.value(letter).is_some()
    }

    /// Which of some options that exclude one another came last.
    fn last_of(&self, letters: &[u8]) -> Option<u8> {
        self.found.iter().map(|&(letter, _)| letter).rfind(|letter| letters.contains(letter))
    }
}

/// The operands after any `--`.
fn operands(args: &[Bytes]) -> &[Bytes] {
    &args[usize::from(args.first().is_some_and(|first| first == b"--"))..]
}

impl Shell {
    pub fn find_builtin(&self, name: &[u8]) -> Option<&'static Builtin> {
        named(name).filter(|builtin| !self.builtin_state.disabled.contains(builtin.0))
    }

    /// The one way to run a builtin. One that shares its name with a tool is judged as that tool.
    pub fn run_builtin(&mut self, Builtin(name, run, _): &Builtin, args: &[Bytes]) -> Flow<Status> {
        if let Err(refusal) =
            permit_builtin(name, || args.iter().map(|arg| os(arg).into()).collect())
        {
            self.warn(format!("{name}: {refusal}"));
            return Ok(refusal.exit().code());
        }
        let outer = self.builtin.replace(name);
        let result = run(self, args);
        let flushed = if self.out.is_empty() { Ok(()) } else { self.flush() };
        self.builtin = outer;
        flushed.and(result)
    }

    /// Reads options by a `getopt` specification.
    fn flags<'a>(&mut self, mut args: &'a [Bytes], known: &str) -> Flow<Flags<'a>> {
        let mut found = Vec::new();
        while let Some([b'-', letters @ ..]) =
            args.first().map(Vec::as_slice).filter(|word| word.len() > 1)
        {
            let mut letters = letters;
            args = &args[1..];
            if letters == b"-" {
                break;
            }
            if letters == b"-help" {
                let name = self.builtin.unwrap_or_default();
                return help(self, &[name.into()]).and(Err(Unwind::Failed(2)));
            }
            while let Some(&letter) = letters.split_off_first() {
                let Some(at) = known.bytes().position(|known| known == letter && letter != b':')
                else {
                    return Err(self.misuse(bytes![[b'-', letter], ": invalid option"]));
                };
                let value = match known.as_bytes().get(at + 1) {
                    Some(b':') if letters.is_empty() => args.split_off_first().map(Vec::as_slice),
                    Some(b':') => Some(std::mem::take(&mut letters)),
                    _ => Some(&[][..]),
                };
                found.push((
                    letter,
                    value.ok_or_else(|| {
                        self.misuse(bytes![[b'-', letter], ": option requires an argument"])
                    })?,
                ));
            }
        }
        Ok(Flags { found, operands: args })
    }

    /// Reports a mistake in a builtin's arguments, and then its usage.
    fn misuse(&mut self, message: impl AsRef<[u8]>) -> Unwind {
        self.reject(message);
        self.usage()
    }

    fn usage(&self) -> Unwind {
        if let Some(Builtin(name, _, usage)) = self.builtin.and_then(|name| named(name.as_bytes()))
        {
            write_stderr(format!("{name}: usage: {name} {usage}\n").as_bytes());
        }
        Unwind::Failed(2)
    }

    /// The one optional number of `exit`, `shift` and their like.
    fn sole_number(&mut self, args: &[Bytes]) -> Flow<Option<i64>> {
        let Some((first, rest)) = operands(args).split_first() else { return Ok(None) };
        let number = integer(first)
            .ok_or_else(|| self.reject(bytes![first, ": numeric argument required"]))?;
        if !rest.is_empty() {
            self.reject("too many arguments");
            return Err(Unwind::Abandon);
        }
        Ok(Some(number))
    }

    /// Acts on each operand in turn. A reported error fails the builtin, but does not stop it.
    fn for_each<T>(
        &mut self,
        operands: impl IntoIterator<Item = T>,
        mut act: impl FnMut(&mut Self, T) -> Flow,
    ) -> Flow<Status> {
        operands.into_iter().try_fold(0, |status, operand| {
            crate::shell::settle(act(self, operand).map(|()| status))
        })
    }
}
