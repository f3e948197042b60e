//! What one invocation of sed can do, for rules to judge.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;
use agentbox_tool::options;

use crate::args::{Args, OPTIONS, Source};
use crate::script::Action;

/// A longer script is not read, and counts as the worst.
const LONGEST_SCRIPT: usize = 64 * 1024;

pub fn of(_name: &str, words: &[OsString]) -> Option<Effects> {
    let scan = options::scan(OPTIONS, words)?;
    let in_place = Effects::READS.destroys_if(scan.has("-i"));
    if scan.has("--sandbox") {
        return Some(in_place);
    }
    let mut texts: Vec<&OsStr> = scan.values("-e").collect();
    if texts.is_empty() {
        texts.extend(scan.operands.first().map(OsString::as_os_str));
    }
    if scan.has("-f") || texts.iter().map(|text| text.len() + 1).sum::<usize>() > LONGEST_SCRIPT {
        return None;
    }
    let source = |text: &OsStr| Source { text: text.as_bytes().into(), file: None };
    let script = crate::parse::parse(&Args {
        sources: texts.into_iter().map(source).collect(),
        posix: scan.has("--posix"),
        utf8: true,
        skips_patterns: true,
        ..Args::default()
    })
    .ok()?;
    let is_stream =
        |name: &OsString| ["/dev/stdout", "/dev/stderr", "/dev/null"].iter().any(|it| name == it);
    let executes = script.commands.iter().any(|command| match &command.action {
        Action::Substitute(substitution) => substitution.executes,
        action => matches!(action, Action::Execute(_)),
    });
    Some(in_place.destroys_if(!script.written.iter().all(is_stream)).spawns_if(executes))
}

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap::{self, Destructive, ReadOnly, SpawnsProcesses};

    #[test]
    fn caps_follow_the_options_and_the_script() {
        let table: &[(&[&str], &[Cap])] = &[
            (&["-n", "p", "f"], &[ReadOnly]),
            (&["s/w/e/;a w x", "w"], &[ReadOnly]),
            (&["-n", "s/a/b/w /dev/stdout"], &[ReadOnly]),
            (&["-e", "a\\", "-e", "w f"], &[ReadOnly]),
            (&["--sandbox", "-f", "s"], &[ReadOnly]),
            (&["p", "--", "-i"], &[ReadOnly]),
            (&["-ni.bak", "p", "f"], &[Destructive]),
            (&["p", "f", "--in-pl"], &[Destructive]),
            (&["--sandbox", "-i", "p", "f"], &[Destructive]),
            (&["-e", "p", "-e", "1{W f", "-e", "}"], &[Destructive]),
            (&["s/[/]/b/gw f"], &[Destructive]),
            (&["1e ls"], &[SpawnsProcesses]),
            (&["s/a/b/e"], &[SpawnsProcesses]),
            (&["-f", "s", "p"], &[Destructive, SpawnsProcesses]),
            (&["s/a"], &[Destructive, SpawnsProcesses]),
        ];
        for (words, caps) in table {
            let args: Vec<_> = words.iter().map(Into::into).collect();
            assert_eq!(crate::TOOLS[0].caps_of("sed", &args), *caps, "{words:?}");
        }
    }
}
