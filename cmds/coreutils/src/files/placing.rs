//! The options by which `cp`, `mv`, `ln` and `install` are told where a file goes, and what becomes
//! of one that is in the way.

use agentbox_tool::options::Opt;

use super::backup::Backup;
use super::target::Target;

/// The arguments of such a command.
pub trait Placing: Sized {
    fn placing(&mut self) -> (&mut Backup, &mut Target);

    const BACKUP: Opt<Self> =
        Opt::flag("-b", "keep a file that is in the way, as NAME~", |args| args.placing().0.want());

    const BACKUP_METHOD: Opt<Self> = Opt::optional(
        "--backup",
        "METHOD",
        "the same: none, simple, numbered or existing",
        |args, method| args.placing().0.set_method(method),
    );

    const BACKUP_SUFFIX: Opt<Self> =
        Opt::value("-S --suffix", "SUFFIX", "end backups with SUFFIX", |args, suffix| {
            args.placing().0.set_suffix(suffix)
        });

    const NO_TARGET_DIRECTORY: Opt<Self> = Opt::flag(
        "-T --no-target-directory",
        "the last operand is the new name, even if it is a directory",
        |args| args.placing().1.is_exact = true,
    );

    const TARGET_DIRECTORY: Opt<Self> =
        Opt::value("-t --target-directory", "DIR", "put every operand into DIR", |args, dir| {
            args.placing().1.set_directory(dir)
        });
}
