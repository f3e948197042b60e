//! Small tools for looking at files: `tree`, `file`, `which`, `xxd`, `hexdump`, `strings`,
//! `column`, `rev` and `read_file`.

#![forbid(unsafe_code)]

mod column;
mod common;
mod file;
mod hexdump;
mod read_file;
mod rev;
mod strings;
mod tree;
mod which;
mod xxd;

use agentbox_tool::Tool;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[
    column::COLUMN,
    file::FILE,
    hexdump::HEXDUMP,
    read_file::READ_FILE,
    rev::REV,
    strings::STRINGS,
    tree::TREE,
    which::WHICH,
    xxd::XXD,
];

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap;

    #[test]
    fn only_a_call_with_an_output_file_is_destructive() {
        for (line, destroys) in [
            ("xxd in", false),
            ("xxd -cols 4 in", false),
            ("xxd in -", false),
            ("xxd in out", true),
            ("xxd -r - out", true),
            ("tree -I -o", false),
            ("tree -ao out", true),
        ] {
            let (name, rest) = line.split_once(' ').unwrap();
            let tool = super::TOOLS.iter().find(|tool| tool.name == name).unwrap();
            let caps = tool.caps_of(name, &Vec::from_iter(rest.split(' ').map(Into::into)));
            assert_eq!(caps.contains(&Cap::Destructive), destroys, "{line}");
        }
    }
}
