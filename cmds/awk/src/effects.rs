//! What one invocation of awk can do, for rules to judge.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;

use crate::cli::{self, Dialect};
use crate::source::Source;
use crate::{lexer, parser, program_files};

/// A longer program is not read, and counts as the worst.
const LONGEST_PROGRAM: usize = 64 * 1024;

pub fn of(_name: &str, words: &[OsString]) -> Option<Effects> {
    let scan = cli::parser().scan(words)?;
    let mut libraries = scan.values("-i").chain(scan.values("-l")).peekable();
    let in_place = libraries.peek().is_some();
    if ["-f", "-E", "-W"].iter().any(|option| scan.has(option))
        || !libraries.all(program_files::is_in_place)
    {
        return None;
    }
    let mut source = Source::default();
    let operand = scan.operands.first().filter(|_| !scan.has("-e")).map(OsString::as_os_str);
    scan.values("-e").chain(operand).for_each(|text| source.add("", 1, text.as_bytes()));
    if source.text.len() > LONGEST_PROGRAM {
        return None;
    }
    let dialect = Dialect::chosen(scan.has("-P"), scan.has("-c"));
    // A program with `@include` does not parse until that is replaced.
    let tokens = lexer::tokenize(&source.text, dialect, &mut Vec::new()).ok()?;
    let effects = crate::with_stack_for(tokens.len(), || {
        parser::parse(tokens).ok().map(|(_, effects)| effects)
    });
    Some(effects?.destroys_if(in_place))
}

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap::{self, Destructive, ReadOnly, SpawnsProcesses};

    #[test]
    fn caps_follow_the_options_and_the_program() {
        let worst = &[Destructive, SpawnsProcesses];
        let table: &[(&[&str], &[Cap])] = &[
            (&["-F:", "$3 > 5 || /system|x/ { print ($1 > 2) }", "-i"], &[ReadOnly]),
            (&["{ print > \"/dev/stderr\"; getline x < \"f\" }"], &[ReadOnly]),
            (&["{ print >> \"log\" }"], &[]),
            (&["{ print > $1 }"], &[Destructive]),
            (&["-e", "1", "-e", "function f() { printf 1 > \"/dev/null\" x }"], &[Destructive]),
            (&["-i", "inplace", "1", "f"], &[Destructive]),
            (&["--incl=inplace.awk", "1", "f"], &[Destructive]),
            (&["{ system($0) }"], &[SpawnsProcesses]),
            (&["{ print | \"sort\" }"], &[SpawnsProcesses]),
            (&["{ print |& \"sort\" }"], &[SpawnsProcesses]),
            (&["{ \"date\" | getline }"], &[SpawnsProcesses]),
            (&["{ f = \"system\"; @f($0) }"], &[SpawnsProcesses]),
            (&["@include \"inplace\"; 1", "f"], worst),
            (&["-i", "library", "1"], worst),
            (&["-f", "program", "1"], worst),
            (&["-E", "program"], worst),
            (&["-W", "exec=program", "1"], worst),
            (&["{"], worst),
        ];
        for (words, caps) in table {
            let args: Vec<_> = words.iter().map(Into::into).collect();
            assert_eq!(crate::TOOLS[0].caps_of("awk", &args), *caps, "{words:?}");
        }
    }
}
