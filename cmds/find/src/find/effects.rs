//! What one invocation of find can do, for rules to judge.

use std::ffi::OsString;

use agentbox_tool::effects::Effects;

/// A word that spells an action counts as one wherever it stands, which can only overstate.
pub fn of(_name: &str, words: &[OsString]) -> Option<Effects> {
    let is_stream =
        |name: &OsString| ["/dev/stdout", "/dev/stderr", "/dev/null"].iter().any(|it| name == it);
    Some(words.iter().enumerate().fold(Effects::READS, |effects, (at, word)| match word.to_str() {
        Some("-delete") => effects.destroys_if(true),
        Some("-fprint" | "-fprint0" | "-fprintf" | "-fls") => {
            effects.destroys_if(!words.get(at + 1).is_some_and(is_stream))
        }
        Some("-exec" | "-execdir" | "-ok" | "-okdir") => effects.spawns_if(true),
        _ => effects,
    }))
}

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap::{self, Destructive, ReadOnly, SpawnsProcesses};

    #[test]
    fn caps_follow_the_actions() {
        let table: &[(&str, &[Cap])] = &[
            (". -name v", &[ReadOnly]),
            ("-printf %p -fprint /dev/stderr", &[ReadOnly]),
            ("-name v -delete", &[Destructive]),
            ("-fprint f", &[Destructive]),
            ("-fprint0 f", &[Destructive]),
            ("-fprintf f /dev/null", &[Destructive]),
            ("-fls f", &[Destructive]),
            ("-exec cat {} +", &[SpawnsProcesses]),
            ("-execdir cat ;", &[SpawnsProcesses]),
            ("-okdir cat ;", &[SpawnsProcesses]),
            ("-ok cat ; -delete", &[Destructive, SpawnsProcesses]),
        ];
        for (words, caps) in table {
            let args: Vec<_> = words.split(' ').map(Into::into).collect();
            assert_eq!(crate::find::FIND.caps_of("find", &args), *caps, "{words}");
        }
    }
}
