//! edit, apply_patch and write_file.

#![forbid(unsafe_code)]

mod edit;
mod nearest;
mod patch;
mod substitute;
mod write_file;

use agentbox_tool::Tool;

#[doc(hidden)]
pub use patch::fuzz;

/// The tools of this family.
pub const TOOLS: &[Tool] = &[edit::EDIT, patch::APPLY_PATCH, write_file::WRITE_FILE];

/// The exit code of a mistake in the arguments. A change that is refused exits 1.
const USAGE: u8 = 2;

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap;

    #[test]
    fn only_a_dry_run_is_not_destructive() {
        for (tool, line, destroys) in [
            (0, "f --old a --new b", true),
            (0, "f --old a --new b --dry", false),
            (0, "f --old --dry-run --new b", true),
            (1, "", true),
            (1, "--dry-run", false),
            (1, "-- --dry-run", true),
            (1, "--dry-run --unknown", true),
        ] {
            let (tool, args) = (super::TOOLS[tool], line.split_whitespace().map(Into::into));
            let caps = tool.caps_of(tool.name, &args.collect::<Vec<_>>());
            assert_eq!(caps.contains(&Cap::Destructive), destroys, "{} {line}", tool.name);
        }
    }
}
