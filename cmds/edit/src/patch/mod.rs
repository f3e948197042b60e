//! `apply_patch`: apply a patch in the `*** Begin Patch` format, to all of its files or none.

mod commit;
pub mod fuzz;
mod hunks;
mod parse;
mod plan;
mod search;

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser, scan};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, input};

use self::parse::Action;
use self::plan::Plan;
use crate::USAGE;

pub const APPLY_PATCH: Tool = Tool::new("apply_patch", run)
    .aliases(&["applypatch"])
    .synopsis("Apply a *** Begin Patch patch to all files or none")
    .usage("apply_patch [--dry-run] [PATCH]")
    .group(Group::CodeIntel)
    .caps(&[Cap::Destructive, Cap::DryRun])
    .effects(|_, args| Some(Effects::READS.destroys_if(!scan(OPTIONS, args)?.has("--dry-run"))));

#[derive(Default)]
struct Args {
    dry_run: bool,
}

const OPTIONS: &[Opt<Args>] =
    &[Opt::flag("--dry-run", "print a unified diff and change nothing", |args| {
        args.dry_run = true
    })];

const NOTES: &str = "\
PATCH is the text of the patch. Without it, standard input is read.

*** Begin Patch
*** Add File: PATH
+a line of the new file
*** Delete File: PATH
*** Update File: PATH
*** Move to: PATH (optional)
@@ a line above the change, such as its function's first (optional)
 a line that stays
-a line to remove
+a line to add
*** End Patch";

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = Parser::new(OPTIONS).usage_exit(USAGE).notes(NOTES).parse(call)?;
    let text = match &operands[..] {
        [text] if text != "-" => text.as_bytes().to_vec(),
        [] | [_] => input::read("-")?,
        _ => return Err(Error::usage("give the patch as one argument").with_exit(USAGE)),
    };
    let sections = parse::parse(&text)?;
    let plan = Plan::new(&sections)?;
    let mut warnings = plan.warnings.clone();
    let mut report = Vec::new();
    if args.dry_run {
        report = plan.diff();
    } else {
        warnings.extend(commit::commit(&plan)?);
        report.extend(b"Success. Updated the following files:\n");
        for section in &sections {
            let (mark, path) = match section.action {
                Action::Add(_) => (b"A ", section.path),
                Action::Delete => (b"D ", section.path),
                Action::Update { move_to, .. } => (b"M ", move_to.unwrap_or(section.path)),
            };
            report.extend([mark, path.as_os_str().as_bytes(), b"\n"].concat());
        }
    }
    drop(plan);
    warnings.iter().for_each(|warning| call.warn(warning));
    call.out.write_all(&report)?;
    Ok(Exit::SUCCESS)
}

/// `PATH: message`.
fn about(path: &Path, message: impl AsRef<[u8]>) -> Vec<u8> {
    [path.as_os_str().as_bytes(), b": ", message.as_ref()].concat()
}
