//! The message for a name that no tool has, the same on every surface.

use agentbox_tool::text::{nearest, shell_quote};

/// What only a shell can do, as agents most often try it outside one.
const SHELL_WORDS: [&str; 12] = [
    "cd", "export", "source", ".", "set", "unset", "alias", "type", "command", "eval", "exec",
    "wait",
];

pub(crate) fn unknown_tool<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    list_tools: &str,
) -> String {
    let name = &name[..name.floor_char_boundary(200)];
    let advice = match nearest(name, known.into_iter().filter(|known| may_be_slip(name, known))) {
        _ if name == "cd" => "; give `dir`, or use it in a script for sh.".into(),
        _ if SHELL_WORDS.contains(&name) => "; use it in a script for sh.".into(),
        Some(near) => format!("; did you mean '{near}'?"),
        None if name.contains(' ') => "; give the name alone, and its arguments apart.".into(),
        None => ".".into(),
    };
    format!(
        "unknown tool {}{advice} `agentbox --list` and {list_tools} give every name.",
        shell_quote(name)
    )
}

/// Commands have short names, so one that is a letter away is most often another program: `pip`
/// is not `zip`, nor `rsync` `sync`. A slip has the same letters, or begins right and is longer.
fn may_be_slip(name: &str, known: &str) -> bool {
    let letters = |word: &str| {
        let mut letters = word.as_bytes().to_vec();
        letters.sort_unstable();
        letters
    };
    let begins_alike = name.get(..2) == known.get(..2);
    (begins_alike && name.len().max(known.len()) >= 4)
        || (name.len() >= 10)
        || letters(name) == letters(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_gets_a_suggestion_and_another_program_none() {
        let known = ["cat", "cp", "grep", "ls", "sh", "sync", "test", "timeout", "zip"];
        let suggestion = |name| {
            let message = unknown_tool(name, known, "list_tools");
            message
                .split_once("mean '")
                .map(|(_, rest)| rest.split('\'').next().unwrap().to_owned())
        };
        for (slip, meant) in
            [("gerp", "grep"), ("sl", "ls"), ("catt", "cat"), ("timout", "timeout")]
        {
            assert_eq!(suggestion(slip).as_deref(), Some(meant));
        }
        for program in ["pytest", "cd", "pip", "rsync", "ssh", "jest", "ps", "cc", "zsh"] {
            assert_eq!(suggestion(program), None, "{program}");
        }
    }
}
