//! `ln`, where it replaces nothing.

use std::io::{ErrorKind, Write};
use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::text::{shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result};

use super::target::Target;
use crate::uutils::{Uutil, parse_common};

#[derive(Default)]
struct Args {
    symbolic: bool,
    verbose: bool,
    target: Target,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-s --symbolic", "", |args| args.symbolic = true),
    Opt::flag("-v --verbose", "", |args| args.verbose = true),
    Opt::value("-t --target-directory", "", "", |args, dir| {
        args.target.choose(Target::Directory(dir))
    }),
];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((args, mut operands)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    if operands.len() == 1 && matches!(args.target, Target::Last) {
        operands.push(".".into());
    }
    for (source, name) in args.target.pairs(&operands)? {
        let made = if args.symbolic { symbolic(&source, &name) } else { hard(&source, &name) };
        match made {
            Ok(()) if args.verbose => {
                let arrow = if args.symbolic { "->" } else { "=>" };
                writeln!(call.out, "{} {arrow} {}", shell_quote(name), shell_quote(source))?;
            }
            Ok(()) => {}
            Err(error) => call.report(error),
        }
    }
    Ok(call.status())
}

fn symbolic(source: &Path, name: &Path) -> Result<()> {
    std::os::unix::fs::symlink(source, name).map_err(|error| {
        Error::io(format!("failed to create symbolic link {}", shell_quote(name)), &error)
    })
}

fn hard(source: &Path, name: &Path) -> Result<()> {
    let file = source
        .symlink_metadata()
        .map_err(|error| Error::io(format!("failed to access {}", shell_quote(source)), &error))?;
    if file.is_dir() {
        return Err(Error::new(format!(
            "{}: hard link not allowed for directory",
            shell_word(source)
        )));
    }
    std::fs::hard_link(source, name).map_err(|error| {
        let mut subject = format!("failed to create hard link {}", shell_quote(name));
        if error.kind() != ErrorKind::AlreadyExists {
            subject += &format!(" => {}", shell_quote(source));
        }
        Error::io(subject, &error)
    })
}
