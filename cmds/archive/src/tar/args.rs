//! The settings of `tar`, from all three styles of command line, `TAR_OPTIONS` and lists of names.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use agentbox_common::mode::ModeChange;
use agentbox_tool::effects::{Effects, Scan};
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;

use super::encode::{Format, PaxOptions};
use super::exclude::Exclusion;
use super::filter::Filter;
use super::header::Time;
use super::names::{Matcher, Matching, Name};
use super::options::{GENERAL, POSITIONAL, VALUED};
use super::progress::Action;
use super::report::Quoting;
use super::transform::Transforms;
use super::values::{self, Backup, Owner};
use super::xattrs::Xattrs;
use crate::codec::Codec;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Create,
    Append,
    Update,
    Concatenate,
    Delete,
    List,
    Extract,
    Compare,
}

/// What extraction does about a file that exists.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clash {
    #[default]
    Replace,
    /// The same, but a directory keeps its attributes.
    KeepDirectories,
    Overwrite,
    Fail,
    Skip,
    SkipIfNewer,
}

#[derive(Default)]
pub struct Args {
    pub operations: Vec<Operation>,
    pub archive: Option<OsString>,
    pub filters: Vec<Filter>,
    pub codec_from_name: bool,

    /// Where the `-C` options so far lead.
    pub directory: PathBuf,
    pub names: Vec<Name>,
    /// The lists of names that were read. With one, having no names means no files.
    pub lists: Vec<OsString>,
    pub null: bool,
    pub verbatim: bool,
    pub no_unquote: bool,
    pub matching: Matching,
    pub exclusions: Vec<Exclusion>,
    /// The options since the last name that apply only to names after them.
    pub idle_options: Vec<String>,
    pub occurrence: Option<u64>,
    pub starting_file: Option<Vec<u8>>,
    /// The threshold, and whether a change of status counts too.
    pub newer: Option<(Time, bool)>,
    pub transforms: Transforms,
    pub strip: usize,
    pub absolute_names: bool,

    pub top_level: Option<Vec<u8>>,
    pub to_stdout: bool,
    pub to_command: Option<OsString>,
    pub ignore_command_error: bool,
    pub clash: Clash,
    /// Each choice of that which was given.
    pub clashes: Vec<Clash>,
    pub keep_directory_links: bool,
    pub recursive_unlink: bool,
    pub backup: Option<Backup>,
    pub suffix: Option<OsString>,
    pub same_permissions: Option<bool>,
    pub same_owner: Option<bool>,
    pub numeric_owner: bool,
    pub touch: bool,
    pub ignore_zeros: bool,

    pub dereference: bool,
    pub hard_dereference: bool,
    pub check_links: bool,
    pub ignore_failed_read: bool,
    pub one_file_system: bool,
    pub remove_files: bool,
    pub verify: bool,
    pub sparse: bool,
    pub keep_access_times: bool,
    /// The user and the group to record.
    pub owners: [Option<Owner>; 2],
    pub owner_maps: [HashMap<u32, Owner>; 2],
    pub mode: Option<ModeChange>,
    pub time: Option<Time>,
    pub clamp_time: bool,
    pub sort_by_inode: bool,
    pub format: Option<Format>,
    pub is_old: bool,
    pub pax: PaxOptions,
    pub xattrs: Xattrs,
    pub acls: bool,
    pub label: Option<Vec<u8>>,
    /// An archive's length is a multiple of this.
    pub record: u64,

    pub verbosity: u8,
    pub full_time: bool,
    pub utc: bool,
    pub block_numbers: bool,
    pub show_transformed: bool,
    pub quoting: Quoting,
    pub index_file: Option<OsString>,
    pub totals: bool,
    pub checkpoint: Option<u64>,
    pub checkpoint_actions: Vec<Action>,
    pub warnings: Vec<(&'static str, bool)>,
}

fn all_options() -> Vec<Opt<Args>> {
    [GENERAL, POSITIONAL].concat()
}

/// In the old style the first word is letters, whose values follow it in their order.
fn modernised(words: &[OsString]) -> Result<Vec<OsString>> {
    let (mut given, mut words) = (words.iter().cloned().peekable(), Vec::new());
    let letters = given.next_if(|word| !word.as_bytes().starts_with(b"-")).unwrap_or_default();
    for &letter in letters.as_bytes() {
        words.push(OsString::from_vec(vec![b'-', letter]));
        if VALUED.contains(&letter) {
            let missing = format!("Old option '{}' requires an argument.", char::from(letter));
            words.push(given.next().ok_or_else(|| Error::usage(missing))?);
        }
    }
    words.extend(given);
    Ok(words)
}

pub fn effects(_name: &str, words: &[OsString]) -> Option<Effects> {
    Some(effects_of(&Parser::new(&all_options()).scan(&modernised(words).ok()?)?))
}

fn effects_of(scan: &Scan) -> Effects {
    let any = |options: &[&str]| options.iter().any(|option| scan.has(option));
    let has_file = scan.values("-f").any(|name| name != "-");
    let extracts = scan.has("-x") && !any(&["-O", "--to-command"]);
    let is_program = |text: &OsStr| matches!(Filter::parse(text.as_bytes()), Filter::Program(_));
    let is_command = |text: &OsStr| text.as_bytes().starts_with(b"exec");
    Effects::READS
        .writes_if(scan.has("--atime-preserve"))
        .destroys_if(extracts || any(&["--remove-files", "--index-file"]))
        // Appending overwrites whatever follows the first block of zeros.
        .destroys_if(has_file && any(&["-c", "--delete", "-r", "-u", "-A"]))
        .spawns_if(scan.has("--to-command") || scan.values("-I").any(is_program))
        .spawns_if(scan.values("--checkpoint-action").any(is_command))
}

impl Args {
    pub fn parse(call: &mut Call) -> Result<Self> {
        let options = all_options();
        let parser = Parser::new(&options).usage_exit(64).on_operand(Self::name);
        let words = modernised(call.args())?;
        let mut args = Self { directory: ".".into(), record: 20 * 512, ..Self::default() };
        if let Some(text) = env::var_os("TAR_OPTIONS") {
            let defaults = values::words(text.as_bytes());
            let given = parser.scan(&words).map(|scan| effects_of(&scan));
            let whole = parser.scan(&[&defaults[..], &words].concat());
            // Rules judge a call by its arguments alone.
            if agentbox_tool::start::gate().is_some()
                && given.zip(whole).is_some_and(|(given, whole)| given != effects_of(&whole))
            {
                return Err(Error::new("TAR_OPTIONS changes what the call can write or start"));
            }
            parser.parse_into(call, defaults, &mut args)?;
            args.idle_options.clear();
        }
        parser.parse_into(call, words, &mut args)?;
        args.settle()
    }

    /// Fills in what depends on several options, and refuses those that do not go together.
    fn settle(mut self) -> Result<Self> {
        self.operations.dedup();
        self.filters.dedup();
        self.clashes.dedup();
        self.clash = self.clashes.first().copied().unwrap_or_default();
        let is_creating = self.operations == [Operation::Create];
        if self.archive.is_none() && env::var_os("TAPE").is_some_and(|name| name != "-") {
            return Err(Error::usage("TAPE is not supported; name the archive with -f"));
        }
        self.archive = self.archive.filter(|name| name != "-");
        self.verbosity = if self.utc { 2 } else { self.verbosity };
        self.pax.default_to(self.time);
        let needs_pax = self.pax.is_given || self.xattrs.is_on || self.acls;
        let implied = (self.is_old && is_creating).then_some(Format::V7);
        self.format = self.format.or(implied).or(needs_pax.then_some(Format::Pax));
        if let Some(top) = self.top_level.as_mut().filter(|top| top.is_empty()) {
            let name = self.archive.as_deref().unwrap_or_default().as_bytes();
            *top = values::archive_stem(name).map(Vec::from).ok_or_else(|| {
                Error::usage("Cannot deduce top-level directory name; use --one-top-level=DIR")
            })?;
        }
        let has_no_extensions = matches!(self.format, Some(Format::Ustar | Format::V7));
        let problem = if self.filters.len() > 1 {
            "Conflicting compression options"
        } else if self.clashes.len() > 1 {
            "Conflicting options for files that exist"
        } else if self.clamp_time && self.time.is_none() {
            "--clamp-mtime needs a date specified using --mtime"
        } else if self.occurrence.is_some() && self.names.is_empty() {
            "--occurrence is meaningless without a file list"
        } else if needs_pax && is_creating && self.format != Some(Format::Pax) {
            "--pax-option, --acls and --xattrs can be used only on POSIX archives"
        } else if has_no_extensions && (self.sparse || self.label.is_some()) {
            "GNU features wanted on incompatible archive format"
        } else if self.verify && (self.archive.is_none() || !self.filters.is_empty()) {
            "Cannot verify compressed archives, or standard output"
        } else if self.top_level.is_some() && self.absolute_names {
            "'--one-top-level' cannot be used with '--absolute-names'"
        } else {
            return Ok(self);
        };
        Err(Error::usage(problem))
    }

    pub fn warns_of(&self, kind: &str) -> bool {
        let last = self.warnings.iter().rfind(|(given, _)| [kind, "all"].contains(given));
        let needs_verbosity = ["cachedir", "file-unchanged", "existing-file", "xdev"];
        last.is_none_or(|&(_, is_on)| is_on)
            && (self.verbosity > 0 || !needs_verbosity.contains(&kind))
    }

    pub fn be_more_verbose(&mut self) {
        self.verbosity = self.verbosity.saturating_add(1);
    }

    pub fn compress(&mut self, codec: Codec) {
        self.filters.push(Filter::Codec(codec, None));
    }

    pub fn name(&mut self, name: OsString) -> Result<()> {
        let name = name.into_vec();
        self.add_name(if self.no_unquote { name } else { values::unquote(&name) });
        Ok(())
    }

    fn add_name(&mut self, text: Vec<u8>) {
        let (directory, exclusions) = (self.directory.clone(), self.exclusions.len());
        self.names.push(Name { text, directory, matching: self.matching, exclusions });
        self.idle_options.clear();
    }

    pub fn note_positional(&mut self, option: &str, value: Option<&OsStr>) -> &mut Self {
        let value = value.map_or(String::new(), |value| format!(" {}", quote(value)));
        self.idle_options.push(format!("{option}{value}"));
        self
    }

    pub fn exclude(&mut self, pattern: &[u8]) {
        // A trailing slash is compared with names that have none, so such a pattern matches nothing.
        if !pattern.ends_with(b"/") {
            self.exclusions.push(Exclusion::Pattern(Matcher::excluding(pattern, self.matching)));
        }
    }

    pub fn exclude_all(&mut self, patterns: &str) {
        patterns.split(' ').for_each(|pattern| self.exclude(pattern.as_bytes()));
    }

    /// Takes in the names of a file, and the positional options among them.
    pub fn read_list(&mut self, file: OsString) -> Result<()> {
        if self.lists.contains(&file) {
            return Err(Error::new(format!("{}: file list already read", file.display())));
        }
        let mut lines = values::lines(&file, if self.null { 0 } else { b'\n' })?;
        let has_nuls = lines.iter().any(|line| line.contains(&0));
        if has_nuls {
            write_stderr(
                format!("tar: {}: file name read contains nul character\n", file.display())
                    .as_bytes(),
            );
            let text = lines.join(&b'\n');
            lines = text.split_str("\0").filter(|it| !it.is_empty()).map(Vec::from).collect();
        }
        self.lists.push(file);
        for line in lines {
            if self.verbatim || has_nuls {
                self.add_name(line);
            } else if line.trim_ascii_start().starts_with(b"-") {
                let parser = Parser::new(POSITIONAL).on_operand(Self::name);
                parser.apply(values::words(&line), self)?;
            } else {
                self.name(OsString::from_vec(line))?;
            }
        }
        self.idle_options.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn effects_follow_the_operation_and_its_destination() {
        let reads = Effects::READS;
        for (line, expected) in [
            ("tvf a", reads),
            ("-df a", reads),
            ("xOf a", reads),
            ("-cz d", reads),
            ("cf - d -I pigz", reads),
            ("rf a d", reads.destroys_if(true)),
            ("cf a d", reads.destroys_if(true)),
            ("--extr", reads.destroys_if(true)),
            ("--delete -f a d", reads.destroys_if(true)),
            ("-c --remove-files d", reads.destroys_if(true)),
            ("-t --index-file=f", reads.destroys_if(true)),
            ("-x --to-command=cat", reads.spawns_if(true)),
            ("tI lz4", reads.spawns_if(true)),
            ("-t --checkpoint-action=exec=date", reads.spawns_if(true)),
        ] {
            let words: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(effects("tar", &words), Some(expected), "{line}");
        }
    }
}
