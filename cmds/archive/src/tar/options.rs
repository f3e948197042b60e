//! The options of `tar`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_common::accounts::Accounts;
use agentbox_common::mode::ModeChange;
use agentbox_tool::options::{Opt, choose, number};
use agentbox_tool::{Error, Result};

use super::args::{Args, Clash, Operation};
use super::encode::Format;
use super::exclude::{Exclusion, Omit};
use super::filter::Filter;
use super::progress::Action;
use super::report::Quoting;
use super::values::{self, Backup};
use crate::codec::Codec;
use crate::set;

/// The letters that take a value.
pub const VALUED: &[u8] = b"bfCHIKNTVX";

const VCS_NAMES: &str = "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules \
    .arch-ids {arch} =RELEASE-ID =meta-update =update .bzr .bzrignore .bzrtags .hg .hgignore \
    .hgtags _darcs";

const WARNINGS: &str = "all alone-zero-block bad-dumpdir cachedir contiguous-cast file-changed \
    file-ignored file-removed file-shrank file-unchanged filename-with-nuls ignore-archive \
    ignore-newer new-directory rename-directory symlink-cast timestamp unknown-cast \
    unknown-keyword xdev decompress-program existing-file xattr-write record-size failed-read";

/// These apply to the names that follow them, and may stand in a list of names too.
pub const POSITIONAL: &[Opt<Args>] = &[
    Opt::value("-C --directory", "DIR", "go to DIR for the names that follow", |a, v| {
        a.note_positional("-C", Some(&v)).directory.push(v);
        Ok(())
    }),
    Opt::value("--add-file", "FILE", "a name, which may start with a dash", Args::name),
    Opt::value("-T --files-from", "FILE", "read names from FILE", Args::read_list),
    Opt::flag("--null", "such names end in NUL", |a| (a.null, a.verbatim) = (true, true)),
    Opt::flag("--no-null", "", |a| (a.null, a.verbatim) = (false, false)),
    Opt::flag("--verbatim-files-from", "none of them is an option", |a| a.verbatim = true),
    Opt::flag("--no-verbatim-files-from", "", |a| a.verbatim = false),
    Opt::flag("--unquote", "", |a| a.no_unquote = false),
    Opt::flag("--no-unquote", "leave backslashes in names alone", |a| a.no_unquote = true),
    Opt::value("--exclude", "GLOB", "leave out what matches", |a, v| {
        a.note_positional("--exclude", Some(&v)).exclude(v.as_bytes());
        Ok(())
    }),
    Opt::value("-X --exclude-from", "FILE", "leave out what matches a line of FILE", |a, v| {
        let lines = values::lines(&v, b'\n')?;
        a.note_positional("--exclude-from", Some(&v));
        lines.iter().for_each(|line| a.exclude(line.trim_ascii_end()));
        Ok(())
    }),
    Opt::flag("--exclude-vcs", "leave out version control's files", |a| {
        a.note_positional("--exclude-vcs", None).exclude_all(VCS_NAMES)
    }),
    Opt::flag("--exclude-backups", "leave out editors' backups", |a| {
        a.note_positional("--exclude-backups", None).exclude_all(".#* *~ #*#")
    }),
    Opt::flag("--exclude-vcs-ignores", "leave out what .gitignore and its like name", |a| {
        let files = [".cvsignore", ".gitignore", ".bzrignore", ".hgignore"];
        let lists = files.map(|file| Exclusion::List(file.into(), file != ".cvsignore"));
        a.note_positional("--exclude-vcs-ignores", None).exclusions.extend(lists);
    }),
    Opt::value(
        "--exclude-ignore --exclude-ignore-recursive",
        "FILE",
        "leave out what a directory's FILE names",
        |a, v| push(&mut a.exclusions, Exclusion::List(v, true)),
    ),
    Opt::value("--exclude-tag", "FILE", "of a directory with FILE, take only that", |a, v| {
        push(&mut a.exclusions, Exclusion::Tag(Some(v), Omit::Others))
    }),
    Opt::value("--exclude-tag-under", "FILE", "take it empty", |a, v| {
        push(&mut a.exclusions, Exclusion::Tag(Some(v), Omit::Content))
    }),
    Opt::value("--exclude-tag-all", "FILE", "leave it out", |a, v| {
        push(&mut a.exclusions, Exclusion::Tag(Some(v), Omit::Directory))
    }),
    Opt::flag("--exclude-caches", "--exclude-tag for CACHEDIR.TAG; also -under, -all", |a| {
        let tag = Exclusion::Tag(None, Omit::Others);
        a.note_positional("--exclude-caches", None).exclusions.push(tag)
    }),
    Opt::flag("--exclude-caches-under", "", |a| {
        let tag = Exclusion::Tag(None, Omit::Content);
        a.note_positional("--exclude-caches-under", None).exclusions.push(tag)
    }),
    Opt::flag("--exclude-caches-all", "", |a| {
        let tag = Exclusion::Tag(None, Omit::Directory);
        a.note_positional("--exclude-caches-all", None).exclusions.push(tag)
    }),
    Opt::flag("--wildcards", "take member names as globs", |a| a.matching.wildcards = Some(true)),
    Opt::flag("--no-wildcards", "take exclusions as plain names", |a| {
        a.matching.wildcards = Some(false)
    }),
    Opt::flag("--anchored", "match from the start of a name", |a| a.matching.anchored = Some(true)),
    Opt::flag("--no-anchored", "match after any slash too", |a| a.matching.anchored = Some(false)),
    Opt::flag("--ignore-case", "match in either case", |a| a.matching.ignore_case = true),
    Opt::flag("--no-ignore-case", "", |a| a.matching.ignore_case = false),
    Opt::flag("--wildcards-match-slash", "", |a| a.matching.wildcards_stop_at_slash = false),
    Opt::flag("--no-wildcards-match-slash", "let no wildcard match a slash", |a| {
        a.matching.wildcards_stop_at_slash = true
    }),
    Opt::flag("--recursion", "", |a| a.matching.no_recursion = false),
    Opt::flag("--no-recursion", "take a directory without its content", |a| {
        a.note_positional("--no-recursion", None).matching.no_recursion = true
    }),
];

pub const GENERAL: &[Opt<Args>] = &[
    Opt::flag("-c --create", "make an archive", |a| a.operations.push(Operation::Create)),
    Opt::flag("-t --list", "list its members", |a| {
        a.operations.push(Operation::List);
        a.be_more_verbose();
    }),
    Opt::flag("-x --extract --get", "extract them", |a| a.operations.push(Operation::Extract)),
    Opt::flag("-d --diff --compare", "compare them with the files", |a| {
        a.operations.push(Operation::Compare)
    }),
    Opt::flag("--delete", "delete them", |a| a.operations.push(Operation::Delete)),
    Opt::flag("-r --append", "add files to its end", |a| a.operations.push(Operation::Append)),
    Opt::flag("-u --update", "add those that are newer", |a| a.operations.push(Operation::Update)),
    Opt::flag("-A --catenate --concatenate", "add other archives", |a| {
        a.operations.push(Operation::Concatenate)
    }),
    Opt::value("-f --file", "ARCHIVE", "use ARCHIVE, not standard input or output", |a, v| match a
        .archive
        .replace(v)
    {
        Some(_) => Err(Error::usage("Multiple archive files require '-M' option").with_exit(2)),
        None => Ok(()),
    }),
    // Compression
    Opt::flag("-z --gzip --gunzip --ungzip", "compress with gzip", |a| a.compress(Codec::Gzip)),
    Opt::flag("-j --bzip2", "compress with bzip2", |a| a.compress(Codec::Bzip2)),
    Opt::flag("-J --xz", "compress with xz", |a| a.compress(Codec::Xz)),
    Opt::flag("--zstd", "compress with zstd", |a| a.compress(Codec::Zstd)),
    Opt::flag("--lzma", "compress with lzma", |a| a.compress(Codec::Lzma)),
    Opt::flag("--lzip", "compress with lzip", |a| a.compress(Codec::Lzip)),
    Opt::flag("-Z --compress --uncompress", "", |a| a.compress(Codec::Compress)),
    Opt::value("-I --use-compress-program", "COMMAND", "compress with COMMAND", |a, v| {
        push(&mut a.filters, Filter::parse(v.as_bytes()))
    }),
    Opt::flag("-a --auto-compress", "compress as the archive's suffix says", |a| {
        a.codec_from_name = true
    }),
    Opt::flag("--no-auto-compress", "", |a| a.codec_from_name = false),
    // Choosing and renaming members
    Opt::optional("--occurrence", "NUM", "take only that member of each name", |a, v| {
        set(&mut a.occurrence, Some(v.map_or(Ok(1), |v| number(&v, "number"))?))
    }),
    Opt::value("-K --starting-file", "NAME", "start at this member", |a, v| {
        set(&mut a.starting_file, Some(v.into_vec()))
    }),
    Opt::value("-N --newer --after-date", "DATE", "take what changed since DATE", |a, v| {
        set(&mut a.newer, Some((values::date(&v)?, true)))
    }),
    Opt::value("--newer-mtime", "DATE", "take what was written since DATE", |a, v| {
        set(&mut a.newer, Some((values::date(&v)?, false)))
    }),
    Opt::value("--strip-components", "NUM", "drop NUM leading parts of each name", |a, v| {
        set(&mut a.strip, number(&v, "number of elements")?)
    }),
    Opt::value("--transform --xform", "EXPR", "change names with s/OLD/NEW/", |a, v| {
        a.transforms.add(v.as_bytes())
    }),
    Opt::flag("-P --absolute-names", "keep a leading / or .., and follow any link", |a| {
        a.absolute_names = true
    }),
    // Extraction
    Opt::optional("--one-top-level", "DIR", "extract into DIR, or the archive's name", |a, v| {
        set(&mut a.top_level, Some(v.unwrap_or_default().into_vec()))
    }),
    Opt::flag("-O --to-stdout", "extract to standard output", |a| a.to_stdout = true),
    Opt::value("--to-command", "COMMAND", "pipe each file to COMMAND", |a, v| {
        set(&mut a.to_command, Some(v))
    }),
    Opt::flag("--ignore-command-error", "let it fail", |a| a.ignore_command_error = true),
    Opt::flag("--no-ignore-command-error", "", |a| a.ignore_command_error = false),
    Opt::flag("-k --keep-old-files", "fail rather than replace a file", |a| {
        a.clashes.push(Clash::Fail)
    }),
    Opt::flag("--skip-old-files", "quietly replace no file", |a| a.clashes.push(Clash::Skip)),
    Opt::flag("--keep-newer-files", "replace only older files", |a| {
        a.clashes.push(Clash::SkipIfNewer)
    }),
    Opt::flag("--overwrite", "write into a file, and so its hard links", |a| {
        a.clashes.push(Clash::Overwrite)
    }),
    Opt::flag("-U --unlink-first", "", |a| a.clashes.push(Clash::Replace)),
    Opt::flag("--overwrite-dir", "", |a| a.clashes.push(Clash::Replace)),
    Opt::flag("--no-overwrite-dir", "keep the modes and owners of directories", |a| {
        a.clashes.push(Clash::KeepDirectories)
    }),
    Opt::flag("--keep-directory-symlink", "keep links to directories", |a| {
        a.keep_directory_links = true
    }),
    Opt::flag("--recursive-unlink", "empty a directory first", |a| a.recursive_unlink = true),
    Opt::optional("--backup", "STYLE", "keep what is replaced: simple or numbered", |a, v| {
        set(&mut a.backup, Backup::parse(v)?)
    }),
    Opt::value("--suffix", "TEXT", "keep it with this suffix, not ~", |a, v| {
        a.backup = a.backup.or(Backup::parse(None)?);
        set(&mut a.suffix, Some(v))
    }),
    Opt::flag("-p --preserve-permissions --same-permissions", "ignore the umask", |a| {
        a.same_permissions = Some(true)
    }),
    Opt::flag("--no-same-permissions", "apply it, even as root", |a| {
        a.same_permissions = Some(false)
    }),
    Opt::flag("--same-owner", "restore owners", |a| a.same_owner = Some(true)),
    Opt::flag("--no-same-owner", "do not, even as root", |a| a.same_owner = Some(false)),
    Opt::flag("-o", "the same; with -c, --format=v7", |a| {
        (a.same_owner, a.is_old) = (Some(false), true)
    }),
    Opt::flag("--numeric-owner", "use numbers for users and groups", |a| a.numeric_owner = true),
    Opt::flag("-m --touch", "do not restore times", |a| a.touch = true),
    Opt::flag("-i --ignore-zeros", "read on past the end of an archive", |a| a.ignore_zeros = true),
    // Creation
    Opt::flag("-h --dereference", "archive what links point to", |a| a.dereference = true),
    Opt::flag("--hard-dereference", "archive each hard link whole", |a| a.hard_dereference = true),
    Opt::flag("-l --check-links", "warn of hard links that are left out", |a| a.check_links = true),
    Opt::flag("--ignore-failed-read", "only warn of unreadable files", |a| {
        a.ignore_failed_read = true
    }),
    Opt::flag("--one-file-system", "stay on one file system", |a| a.one_file_system = true),
    Opt::flag("--remove-files", "remove the files once the archive is whole", |a| {
        a.remove_files = true
    }),
    Opt::flag("-W --verify", "compare the archive with them first", |a| a.verify = true),
    Opt::flag("-S --sparse", "leave out the holes in files", |a| a.sparse = true),
    Opt::value("--sparse-version", "1.0", "", |a, v| {
        choose("--sparse-version", &v, &[("1.0", ())]).map(|()| a.sparse = true)
    }),
    Opt::value("--hole-detection", "seek", "", |a, v| {
        choose("--hole-detection", &v, &[("seek", ())]).map(|()| a.sparse = true)
    }),
    Opt::optional("--atime-preserve", "METHOD", "keep the times of access", |a, v| {
        let methods = [("replace", ()), ("system", ())];
        v.map_or(Ok(()), |v| choose("--atime-preserve", &v, &methods))?;
        set(&mut a.keep_access_times, true)
    }),
    Opt::value("--owner", "NAME[:ID]", "record this user", |a, v| {
        set(&mut a.owners[0], Some(values::owner(v.as_bytes(), &Accounts::users())))
    }),
    Opt::value("--group", "NAME[:ID]", "record this group", |a, v| {
        set(&mut a.owners[1], Some(values::owner(v.as_bytes(), &Accounts::groups())))
    }),
    Opt::value("--owner-map", "FILE", "record users as FILE's lines, OLD NEW, say", |a, v| {
        set(&mut a.owner_maps[0], values::owner_map(&v, &Accounts::users())?)
    }),
    Opt::value("--group-map", "FILE", "the same for groups", |a, v| {
        set(&mut a.owner_maps[1], values::owner_map(&v, &Accounts::groups())?)
    }),
    Opt::value("--mode", "CHANGES", "record modes as chmod would change them", |a, v| {
        let change = ModeChange::parse(v.as_bytes());
        set(&mut a.mode, Some(change.ok_or_else(|| Error::new("Invalid mode given on option"))?))
    }),
    Opt::value("--mtime", "DATE", "record this time, or that of a ./FILE", |a, v| {
        set(&mut a.time, Some(values::date(&v)?))
    }),
    Opt::flag("--clamp-mtime", "only for files that are newer", |a| a.clamp_time = true),
    Opt::value("--sort", "ORDER", "sort directories by name (the default) or inode", |a, v| {
        let orders = [("none", false), ("name", false), ("inode", true)];
        set(&mut a.sort_by_inode, choose("--sort", &v, &orders)?)
    }),
    Opt::value("-H --format", "NAME", "write gnu, oldgnu, pax, posix, ustar or v7", |a, v| {
        let invalid = || Error::usage(format!("{}: Invalid archive format", v.display()));
        set(&mut a.format, Some(Format::named(v.as_bytes()).ok_or_else(invalid)?))
    }),
    Opt::flag("--posix", "", |a| a.format = Some(Format::Pax)),
    Opt::flag("--old-archive --portability", "", |a| a.format = Some(Format::V7)),
    Opt::value("--pax-option", "KEY=VALUE,...", "add to pax headers, or delete=GLOB", |a, v| {
        a.pax.add(v.as_bytes())
    }),
    Opt::flag("--acls", "store and restore access control lists", |a| a.acls = true),
    Opt::flag("--no-acls", "", |a| a.acls = false),
    Opt::flag("--xattrs", "store and restore extended attributes", |a| a.xattrs.is_on = true),
    Opt::flag("--no-xattrs", "", |a| a.xattrs.is_on = false),
    Opt::value("--xattrs-include", "GLOB", "only these; user.* is restored", |a, v| {
        a.xattrs.add(v.as_bytes(), true)
    }),
    Opt::value("--xattrs-exclude", "GLOB", "not these", |a, v| a.xattrs.add(v.as_bytes(), false)),
    Opt::value("-V --label", "TEXT", "name the archive, or require that name", |a, v| {
        set(&mut a.label, Some(v.into_vec()))
    }),
    Opt::value("-b --blocking-factor", "NUM", "pad to NUM blocks of 512 bytes (20)", |a, v| {
        set(&mut a.record, record(number::<u64>(&v, "blocking factor")?.checked_mul(512), &v)?)
    }),
    Opt::value("--record-size", "SIZE", "", |a, v| {
        set(&mut a.record, record(v.to_str().and_then(agentbox_common::size::parse), &v)?)
    }),
    // Reports
    Opt::flag("-v --verbose", "name each member; twice, with details", Args::be_more_verbose),
    Opt::flag("--full-time", "show seconds", |a| a.full_time = true),
    Opt::flag("--utc", "show details, with universal times", |a| a.utc = true),
    Opt::flag("-R --block-number", "show where each member starts", |a| a.block_numbers = true),
    Opt::flag("--show-transformed-names --show-stored-names", "show the new names", |a| {
        a.show_transformed = true
    }),
    Opt::value("--quoting-style", "STYLE", "show names as escape, literal, shell or c", |a, v| {
        set(&mut a.quoting, choose("--quoting-style", &v, Quoting::NAMES)?)
    }),
    Opt::value("--index-file", "FILE", "write the names to FILE", |a, v| {
        set(&mut a.index_file, Some(v))
    }),
    Opt::flag("--totals", "print the archive's size at the end", |a| a.totals = true),
    Opt::optional("--checkpoint", "[.]NUM", "report every NUM records (10)", |a, v| {
        let given = v.unwrap_or("10".into());
        let count = given.as_bytes().strip_prefix(b".");
        a.checkpoint_actions.extend(count.map(|_| Action::Dot));
        let count = count.map_or(&*given, OsStr::from_bytes);
        set(&mut a.checkpoint, Some(number(count, "--checkpoint value")?))
    }),
    Opt::value(
        "--checkpoint-action",
        "ACTION",
        "dot, totals, echo=TEXT or exec=COMMAND",
        |a, v| push(&mut a.checkpoint_actions, Action::parse(v.as_bytes())?),
    ),
    Opt::value("--warning", "[no-]KIND", "print these warnings, or do not", warning),
    // These ask for what is always done, or matter only to tapes.
    Opt::flag("--no-selinux --force-local --restrict", "", |_| ()),
    Opt::flag("-B --read-full-records -n --seek --no-seek", "", |_| ()),
    Opt::flag("-s --preserve-order --same-order", "", |_| ()),
    Opt::flag("--delay-directory-restore --no-delay-directory-restore", "", |_| ()),
    Opt::help("-? --help --usage"),
];

fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.push(item);
    Ok(())
}

fn record(size: Option<u64>, given: &OsStr) -> Result<u64> {
    size.filter(|size| (1..=1 << 30).contains(size) && size.is_multiple_of(512))
        .ok_or_else(|| Error::usage(format!("{}: Invalid record size", given.display())))
}

fn warning(args: &mut Args, word: OsString) -> Result<()> {
    let word = if word == "none" { b"no-all" } else { word.as_bytes() };
    let kind = word.strip_prefix(b"no-");
    let kinds: Vec<_> = WARNINGS.split(' ').map(|kind| (kind, kind)).collect();
    let chosen = choose("--warning", OsStr::from_bytes(kind.unwrap_or(word)), &kinds)?;
    push(&mut args.warnings, (chosen, kind.is_none()))
}
