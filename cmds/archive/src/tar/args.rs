//! The options of `tar`, in all three of their styles.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use agentbox_tool::listing::Accounts;
use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result, input};
use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::names::{Matcher, Matching, Name, Transform};
use crate::codec::Codec;
use crate::set;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Create,
    Append,
    Update,
    List,
    Extract,
}

/// What extraction does about a file that exists.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clash {
    #[default]
    Replace,
    Fail,
    Skip,
    SkipIfNewer,
}

#[derive(Default)]
pub struct Args {
    pub operations: Vec<Operation>,
    pub archive: Option<OsString>,
    pub codec: Codec,
    pub codec_from_name: bool,
    pub verbosity: u8,
    /// Where the `-C` options so far lead.
    pub directory: PathBuf,
    pub names: Vec<Name>,
    /// Whether `-T` was given, so that having no names means no files.
    pub has_list: bool,
    null: bool,
    matching: Matching,
    pub excluded: Vec<Matcher>,
    pub transforms: Vec<Transform>,
    pub strip: usize,
    pub to_stdout: bool,
    pub clash: Clash,
    pub same_permissions: Option<bool>,
    pub same_owner: Option<bool>,
    pub numeric_owner: bool,
    pub touch: bool,
    pub dereference: bool,
    pub absolute_names: bool,
    pub ignore_zeros: bool,
    pub ignore_failed_read: bool,
    pub one_file_system: bool,
    pub full_time: bool,
    /// The user and the group to record, each as a name and perhaps a number.
    pub owners: [Option<(Vec<u8>, Option<u32>)>; 2],
    pub time: Option<i64>,
}

const VCS_NAMES: &str = "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules .arch-ids {arch} \
                         .bzr .bzrignore .bzrtags .hg .hgignore .hgtags _darcs";

/// The letters that take a value.
const VALUED: &[u8] = b"fCTXIH";

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-c --create", "make an archive", |a| a.operations.push(Operation::Create)),
    Opt::flag("-t --list", "list its members", |a| {
        a.operations.push(Operation::List);
        a.be_more_verbose();
    }),
    Opt::flag("-x --extract --get", "extract them", |a| a.operations.push(Operation::Extract)),
    Opt::flag("-r --append", "add files to its end", |a| a.operations.push(Operation::Append)),
    Opt::flag("-u --update", "add those that are newer", |a| a.operations.push(Operation::Update)),
    Opt::value("-f --file", "ARCHIVE", "use ARCHIVE, not standard input or output", |a, v| {
        set(&mut a.archive, Some(v))
    }),
    Opt::value("-C --directory", "DIR", "go to DIR for the names that follow", |a, v| {
        a.directory.push(v);
        Ok(())
    }),
    Opt::flag("-v --verbose", "name each member; twice, with details", Args::be_more_verbose),
    Opt::flag("--full-time", "show seconds", |a| a.full_time = true),
    Opt::flag("-z --gzip --gunzip --ungzip", "compress with gzip", |a| a.codec = Codec::Gzip),
    Opt::flag("-j --bzip2", "compress with bzip2", |a| a.codec = Codec::Bzip2),
    Opt::flag("-J --xz", "compress with xz", |a| a.codec = Codec::Xz),
    Opt::flag("--zstd", "compress with zstd", |a| a.codec = Codec::Zstd),
    Opt::flag("-a --auto-compress", "compress as the archive's suffix says", |a| {
        a.codec_from_name = true
    }),
    Opt::value(
        "-I --use-compress-program",
        "NAME",
        "gzip, bzip2, xz or zstd, run in process",
        |a, v| match Codec::from_word(v.as_bytes()) {
            Codec::None => {
                Err(Error::usage(format!("--use-compress-program: {} is not supported", quote(v))))
            }
            codec => set(&mut a.codec, codec),
        },
    ),
    Opt::value("-T --files-from", "FILE", "read names from FILE", |a, v| {
        a.has_list = true;
        a.lines(&v)?.into_iter().try_for_each(|name| {
            match name.strip_prefix(b"-").filter(|_| !a.null) {
                Some(_) => Err(Error::usage(format!(
                    "options in a list of files are not supported: {}",
                    name.as_bstr()
                ))),
                None => a.name(OsString::from_vec(name)),
            }
        })
    }),
    Opt::flag("--null", "such names end in NUL", |a| a.null = true),
    Opt::value("--exclude", "GLOB", "leave out what matches", |a, v| {
        a.exclude(v.as_bytes());
        Ok(())
    }),
    Opt::value("-X --exclude-from", "FILE", "leave out what matches a line of FILE", |a, v| {
        a.lines(&v).map(|lines| lines.iter().for_each(|line| a.exclude(line.trim_ascii_end())))
    }),
    Opt::flag("--exclude-vcs", "leave out version control's files", |a| {
        VCS_NAMES.split(' ').for_each(|name| a.exclude(name.as_bytes()))
    }),
    Opt::flag("--wildcards", "take member names as globs", |a| a.matching.wildcards = Some(true)),
    Opt::flag("--no-wildcards", "take exclusions as plain names", |a| {
        a.matching.wildcards = Some(false)
    }),
    Opt::flag("--anchored", "match from the start of a name", |a| a.matching.anchored = Some(true)),
    Opt::flag("--no-anchored", "match after any slash too", |a| a.matching.anchored = Some(false)),
    Opt::flag("--ignore-case", "match in either case", |a| a.matching.ignore_case = true),
    Opt::flag("--wildcards-match-slash", "", |a| a.matching.wildcards_stop_at_slash = false),
    Opt::flag("--no-wildcards-match-slash", "let no wildcard match a slash", |a| {
        a.matching.wildcards_stop_at_slash = true
    }),
    Opt::flag("--recursion", "", |a| a.matching.no_recursion = false),
    Opt::flag("--no-recursion", "take a directory without its content", |a| {
        a.matching.no_recursion = true
    }),
    Opt::value("--strip-components", "NUM", "drop NUM leading parts of each name", |a, v| {
        set(&mut a.strip, options::number(&v, "number of elements")?)
    }),
    Opt::value("--transform --xform", "EXPR", "change names with s/OLD/NEW/", |a, v| {
        Transform::parse_all(v.as_bytes()).map(|transforms| a.transforms.extend(transforms))
    }),
    Opt::flag("-O --to-stdout", "extract to standard output", |a| a.to_stdout = true),
    Opt::flag("-k --keep-old-files", "fail rather than replace a file", |a| a.clash = Clash::Fail),
    Opt::flag("--skip-old-files", "quietly replace no file", |a| a.clash = Clash::Skip),
    Opt::flag("--keep-newer-files", "replace only older files", |a| a.clash = Clash::SkipIfNewer),
    Opt::flag("--overwrite -U --unlink-first", "", |a| a.clash = Clash::Replace),
    Opt::flag("-p --preserve-permissions --same-permissions", "ignore the umask", |a| {
        a.same_permissions = Some(true)
    }),
    Opt::flag("--no-same-permissions", "apply it, even as root", |a| {
        a.same_permissions = Some(false)
    }),
    Opt::flag("--same-owner", "restore owners", |a| a.same_owner = Some(true)),
    Opt::flag("-o --no-same-owner", "do not, even as root", |a| a.same_owner = Some(false)),
    Opt::flag("--numeric-owner", "use numbers for users and groups", |a| a.numeric_owner = true),
    Opt::flag("-m --touch", "do not restore times", |a| a.touch = true),
    Opt::flag("-i --ignore-zeros", "read on past the end of an archive", |a| a.ignore_zeros = true),
    Opt::flag("-h --dereference", "archive what links point to", |a| a.dereference = true),
    Opt::flag("-P --absolute-names", "archive names with their leading / and ..", |a| {
        a.absolute_names = true
    }),
    Opt::flag("--ignore-failed-read", "only warn of unreadable files", |a| {
        a.ignore_failed_read = true
    }),
    Opt::flag("--one-file-system", "stay on one file system", |a| a.one_file_system = true),
    Opt::value("--owner", "NAME[:ID]", "record this user", |a, v| {
        set(&mut a.owners[0], Some(owner(&v, &Accounts::users())))
    }),
    Opt::value("--group", "NAME[:ID]", "record this group", |a, v| {
        set(&mut a.owners[1], Some(owner(&v, &Accounts::groups())))
    }),
    Opt::value("--mtime", "TIME", "record @SECONDS or an ISO date as the time", |a, v| {
        let time = v
            .to_str()
            .and_then(time)
            .ok_or_else(|| Error::usage(format!("unsupported date {}", quote(&v))))?;
        set(&mut a.time, Some(time))
    }),
    Opt::value("--sort", "name", "sort directories, as always", |_, v| {
        only(&v, "--sort", &["name", "none"])
    }),
    Opt::value("-H --format", "gnu", "write GNU's format, as always", |_, v| {
        only(&v, "--format", &["gnu"])
    }),
];

fn only(value: &OsStr, option: &str, allowed: &[&str]) -> Result<()> {
    let is_allowed = allowed.iter().any(|word| value == *word);
    if is_allowed {
        Ok(())
    } else {
        Err(Error::usage(format!("{option}={} is not supported", value.display())))
    }
}

fn owner(value: &OsStr, accounts: &Accounts) -> (Vec<u8>, Option<u32>) {
    let number = |text: &[u8]| text.to_str().ok()?.parse().ok();
    match (value.as_bytes().split_once_str(":"), number(value.as_bytes())) {
        (Some((name, id)), _) => (name.to_vec(), number(id)),
        (None, Some(id)) => (accounts.name(id).unwrap_or_default().into(), Some(id)),
        (None, None) => (value.as_bytes().to_vec(), accounts.id(value.as_bytes())),
    }
}

fn time(text: &str) -> Option<i64> {
    if let Some(seconds) = text.strip_prefix('@') {
        return seconds.parse().ok();
    }
    let zone = if text.contains("UTC") || text.ends_with('Z') {
        TimeZone::UTC
    } else {
        TimeZone::system()
    };
    let civil = || text.replace("UTC", "").trim_matches([' ', 'Z']).parse::<DateTime>().ok();
    Some(text.parse::<Timestamp>().ok().or_else(|| zone.to_timestamp(civil()?).ok())?.as_second())
}

impl Args {
    pub fn parse(call: &mut Call) -> Result<Self> {
        let mut given = call.args().iter().cloned().peekable();
        let mut words = Vec::new();
        // In the old style the first word is letters, whose values follow it in their order.
        let letters = given.next_if(|word| !word.as_bytes().starts_with(b"-")).unwrap_or_default();
        for &letter in letters.as_bytes() {
            words.push(OsString::from_vec(vec![b'-', letter]));
            if VALUED.contains(&letter) {
                let missing = || {
                    Error::usage(format!(
                        "Old option '{}' requires an argument.",
                        char::from(letter)
                    ))
                };
                words.push(given.next().ok_or_else(missing)?);
            }
        }
        words.extend(given);
        let mut args = Self { directory: ".".into(), ..Self::default() };
        Parser::new(OPTIONS)
            .usage_exit(64)
            .on_operand(Self::name)
            .parse_into(call, words, &mut args)?;
        args.operations.dedup();
        args.archive = args.archive.filter(|name| name != "-");
        Ok(args)
    }

    pub fn excludes(&self, name: &[u8]) -> bool {
        self.excluded.iter().any(|matcher| matcher.matches(name))
    }

    /// A name, or the target of a symbolic link, after `--transform`.
    pub fn transformed(&self, name: &[u8], is_symlink_target: bool) -> Result<Vec<u8>> {
        let mut transforms =
            self.transforms.iter().filter(|each| each.applies_to_symlinks || !is_symlink_target);
        transforms.try_fold(name.to_vec(), |name, transform| transform.apply(&name))
    }

    fn be_more_verbose(&mut self) {
        self.verbosity = self.verbosity.saturating_add(1);
    }

    fn name(&mut self, name: OsString) -> Result<()> {
        self.names.push(Name {
            text: name.into_vec(),
            directory: self.directory.clone(),
            matching: self.matching,
        });
        Ok(())
    }

    fn exclude(&mut self, pattern: &[u8]) {
        // A trailing slash is compared with names that have none, so such a pattern matches nothing.
        if !pattern.ends_with(b"/") {
            self.excluded.push(Matcher::excluding(pattern, self.matching));
        }
    }

    fn lines(&self, file: &OsStr) -> Result<Vec<Vec<u8>>> {
        let text = input::read(file).map_err(|error| Error::io(file, &error))?;
        let terminator = if self.null { 0 } else { b'\n' };
        Ok(text
            .split(|&byte| byte == terminator)
            .filter(|line| !line.is_empty())
            .map(Vec::from)
            .collect())
    }
}
