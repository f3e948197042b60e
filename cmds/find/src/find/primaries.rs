//! The tests, actions and options of the expression, with their arguments.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::fs::File;
use std::io::BufWriter;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::time;
use agentbox_regex::{Extent, Regex, RegexOptions, glob};
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result, locale, options};
use bstr::ByteSlice;
use rustix::fs::{Access, CWD, FileType, Stat};

use super::entry::{self, Clock, Links, Nanoseconds, SECOND};
use super::exec::{Exec, Manner};
use super::expression::{Expression, Quantity, Sink, Style};
use super::format::Format;
use super::mode::Permission;
use super::parse::Parser;
use super::system::{Owner, decimal};
use super::{HELP, failure, quoted, regex_type};

const DAY: Nanoseconds = 86_400 * SECOND;

/// Splits `+N` and `-N`.
fn signed(word: &[u8]) -> (Ordering, &[u8]) {
    match word {
        [b'+', rest @ ..] => (Ordering::Greater, rest),
        [b'-', rest @ ..] => (Ordering::Less, rest),
        _ => (Ordering::Equal, word),
    }
}

fn invalid(word: &[u8], name: &str) -> Error {
    Error::new(format!("invalid argument `{}' to `{name}'", word.as_bstr()))
}

impl Parser<'_> {
    fn argument(&mut self, name: &str) -> Result<Vec<u8>> {
        self.words.pop_front().ok_or_else(|| Error::new(format!("missing argument to `{name}'")))
    }

    pub(super) fn primary(&mut self, name: &str) -> Result<Expression> {
        Ok(match name {
            "-true" | "-false" => Expression::Constant(name == "-true"),
            "-name" | "-iname" => Expression::Name(self.pattern(name)?),
            "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                Expression::Path(self.pattern(name)?)
            }
            "-lname" | "-ilname" => Expression::LinkTarget(self.pattern(name)?),
            "-regex" | "-iregex" => self.regex(name)?,
            "-type" => Expression::Type(self.types(name)?),
            "-xtype" => Expression::OtherType(self.types(name)?),
            "-empty" => Expression::Empty,
            "-size" => self.size()?,
            "-links" => self.number(name, Quantity::Links)?,
            "-inum" => self.number(name, Quantity::Inode)?,
            "-uid" => self.number(name, Quantity::Id(Owner::User))?,
            "-gid" => self.number(name, Quantity::Id(Owner::Group))?,
            "-user" => self.owner(name, Owner::User, "a known user")?,
            "-group" => self.owner(name, Owner::Group, "an existing group")?,
            "-nouser" => Expression::Nameless(Owner::User),
            "-nogroup" => Expression::Nameless(Owner::Group),
            "-atime" | "-ctime" | "-mtime" | "-amin" | "-cmin" | "-mmin" | "-used" => {
                self.age(name)?
            }
            "-newer" => self.newer(name, b"mm")?,
            "-anewer" => self.newer(name, b"am")?,
            "-cnewer" => self.newer(name, b"cm")?,
            _ if name.starts_with("-newer") && name.len() == 8 => {
                self.newer(name, &name.as_bytes()[6..])?
            }
            "-perm" => {
                let word = self.argument(name)?;
                let invalid = || Error::new(format!("invalid mode {}", quoted(&word)));
                Expression::Permission(Permission::parse(&word).ok_or_else(invalid)?)
            }
            "-readable" => Expression::Access(Access::READ_OK),
            "-writable" => Expression::Access(Access::WRITE_OK),
            "-executable" => Expression::Access(Access::EXEC_OK),
            "-samefile" => Expression::SameFile(entry::identity(&self.reference(name)?)),
            "-fstype" => Expression::FileSystem(self.argument(name)?),
            "-print" | "-print0" | "-printf" | "-ls" => {
                Expression::Print(Sink::Stdout, self.style(name)?)
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                Expression::Print(self.sink(name)?, self.style(name)?)
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => self.command(name)?,
            "-delete" => {
                self.settings.contents_first = true;
                Expression::Delete
            }
            "-prune" => Expression::Prune,
            "-quit" => Expression::Quit,
            _ => self.option(name).map(|()| Expression::Constant(true))?,
        })
    }

    fn option(&mut self, name: &str) -> Result<()> {
        match name {
            "-depth" | "-d" => self.settings.contents_first = true,
            "-maxdepth" => self.settings.max_depth = self.depth_limit(name)?,
            "-mindepth" => self.settings.min_depth = self.depth_limit(name)?,
            "-xdev" | "-mount" => self.settings.one_file_system = true,
            "-follow" => {
                (self.settings.root_links, self.settings.links) = (Links::Follow, Links::Follow)
            }
            "-daystart" => {
                self.end_of_day = self.effects.system.start_of_today().map(|start| start + DAY)
            }
            "-files0-from" => self.roots_file = Some(self.argument(name)?),
            "-ignore_readdir_race" => self.effects.ignore_vanished = true,
            "-noignore_readdir_race" => self.effects.ignore_vanished = false,
            "-warn" | "-nowarn" => self.warns = name == "-warn",
            // Link counts are never relied on.
            "-noleaf" => {}
            "-regextype" => {
                let word = self.argument(name)?;
                let known = regex_type::ALL.iter().find(|(known, _)| known.as_bytes() == word);
                self.regex_type = known.map(|(_, syntax)| *syntax).ok_or_else(|| {
                    let (word, valid) =
                        (quoted(&word), regex_type::ALL.map(|(known, _)| quote(known)).join(", "));
                    Error::new(format!(
                        "Unknown regular expression type {word}; valid types are {valid}."
                    ))
                })?;
            }
            "-help" | "--help" => return Err(options::print_help(self.call, HELP)),
            "-version" | "--version" => return Err(options::print_version(self.call)),
            "-context" => return Err(Error::new("the predicate `-context' is not supported")),
            _ => return Err(Error::new(format!("unknown predicate `{name}'"))),
        }
        Ok(())
    }

    fn depth_limit(&mut self, name: &str) -> Result<usize> {
        let word = self.argument(name)?;
        decimal(&word).map(|depth| depth as usize).ok_or_else(|| {
            Error::new(format!(
                "Expected a positive decimal integer argument to {name}, but got {}",
                quoted(&word)
            ))
        })
    }

    fn pattern(&mut self, name: &str) -> Result<glob::Pattern> {
        let word = self.argument(name)?;
        if word.len() > 1
            && word.ends_with(b"/")
            && (name.ends_with("path") || name.ends_with("wholename"))
        {
            let word = word.as_bstr();
            self.call.warn(format!(
                "warning: {name} {word} will not match anything because it ends with /."
            ));
        }
        if self.warns && matches!(name, "-name" | "-iname") && word.contains(&b'/') && word != b"/"
        {
            self.call.warn(format!("warning: {name} matches base names only, so a pattern with a / never matches; did you mean -wholename?"));
        }
        let (ignore_case, bytes) = (name.starts_with("-i"), !locale::is_utf8());
        Ok(glob::Pattern::new(
            &word,
            glob::GlobOptions { ignore_case, bytes, ..glob::GlobOptions::default() },
        ))
    }

    fn regex(&mut self, name: &str) -> Result<Expression> {
        let word = self.argument(name)?;
        let options =
            RegexOptions::new(self.regex_type.syntax).extent(Extent::Whole).utf8(locale::is_utf8());
        Regex::new(&self.regex_type.translate(&word), options.ignore_case(name == "-iregex"))
            .map(Expression::Regex)
            .map_err(|error| {
                Error::new(format!(
                    "failed to compile regular expression '{}': {error}",
                    word.as_bstr()
                ))
            })
    }

    fn types(&mut self, name: &str) -> Result<Vec<FileType>> {
        let word = self.argument(name)?;
        let mut kinds = Vec::new();
        for item in word.split_str(",") {
            let kind = entry::TYPES.iter().find(|(_, letter)| item.first() == Some(letter));
            let complaint = match (item, kind) {
                ([], _) if word.is_empty() => {
                    format!("Arguments to {name} should contain at least one letter")
                }
                ([], _) => format!(
                    "Last file type in list argument to {name} is missing, i.e., list is ending on: ','"
                ),
                ([letter, ..], None) => {
                    format!("Unknown argument to {name}: {}", char::from(*letter))
                }
                ([letter], Some((kind, ..))) if kinds.contains(kind) => {
                    format!(
                        "Duplicate file type '{}' in the argument list to {name}.",
                        char::from(*letter)
                    )
                }
                ([_], Some((kind, ..))) => {
                    kinds.push(*kind);
                    continue;
                }
                _ => format!("Must separate multiple arguments to {name} using: ','"),
            };
            return Err(Error::new(complaint));
        }
        Ok(kinds)
    }

    fn size(&mut self) -> Result<Expression> {
        let word = self.argument("-size")?;
        let (order, mut digits) = signed(&word);
        let suffix = digits.last().copied().filter(|last| !last.is_ascii_digit());
        digits = &digits[..digits.len() - suffix.iter().len()];
        let unit = match suffix {
            None | Some(b'b') => 512,
            Some(b'c') => 1,
            Some(b'w') => 2,
            Some(b'k') => 1 << 10,
            Some(b'M') => 1 << 20,
            Some(b'G') => 1 << 30,
            Some(other) => {
                return Err(Error::new(format!("invalid -size type `{}'", char::from(other))));
            }
        };
        let count = decimal(digits)
            .ok_or_else(|| Error::new(format!("Invalid argument `{}' to -size", word.as_bstr())))?;
        Ok(Expression::Number(Quantity::Size(unit), order, count))
    }

    fn number(&mut self, name: &str, quantity: Quantity) -> Result<Expression> {
        let word = self.argument(name)?;
        let (order, digits) = signed(&word);
        Ok(Expression::Number(
            quantity,
            order,
            decimal(digits).ok_or_else(|| invalid(&word, name))?,
        ))
    }

    fn owner(&mut self, name: &str, owner: Owner, what: &str) -> Result<Expression> {
        let word = self.argument(name)?;
        let id = self.effects.system.id(owner, &word);
        let id =
            id.ok_or_else(|| Error::new(format!("{} is not the name of {what}", quoted(&word))))?;
        Ok(Expression::Number(Quantity::Id(owner), Ordering::Equal, id))
    }

    /// An age in days is rounded down, and one in minutes up.
    fn age(&mut self, name: &str) -> Result<Expression> {
        let word = self.argument(name)?;
        let (order, digits) = signed(&word);
        let count = digits.to_str().ok().and_then(|digits| digits.parse::<f64>().ok());
        let count = count.filter(|count| count.abs() < 1e18).ok_or_else(|| invalid(&word, name))?;
        let now = self.end_of_day.unwrap_or(self.effects.system.started);
        let (unit, origin) = match name {
            "-used" => (DAY, 0),
            _ if name.ends_with("min") => (60 * SECOND, now),
            _ if order == Ordering::Less => (DAY, now - SECOND),
            _ => (DAY, now - DAY),
        };
        let edge = origin - (count * unit as f64) as Nanoseconds;
        let latest = if name == "-used" { 0 } else { Nanoseconds::MAX };
        let range = match order {
            Ordering::Greater => Nanoseconds::MIN..=edge - 1,
            Ordering::Less => edge + 1..=latest,
            Ordering::Equal => edge + 1..=latest.min(edge + unit),
        };
        Ok(match Clock::named(name.as_bytes()[1]) {
            Some(clock) => Expression::Time { clock, since: None, range },
            None => Expression::Time { clock: Clock::Change, since: Some(Clock::Access), range },
        })
    }

    fn reference(&mut self, name: &str) -> Result<Stat> {
        let path = self.argument(name)?;
        entry::examine(CWD, &path, self.settings.root_links).map_err(|error| failure(&path, error))
    }

    /// `letters` name the file's time and the reference's.
    fn newer(&mut self, name: &str, letters: &[u8]) -> Result<Expression> {
        let (clock, edge) = match (Clock::named(letters[0]), Clock::named(letters[1])) {
            (Some(clock), Some(other)) => (clock, other.of(&self.reference(name)?)),
            (Some(clock), None) if letters[1] == b't' => {
                let word = self.argument(name)?;
                let (seconds, fraction) =
                    time::parse_date(&word, time::now()).ok_or_else(|| {
                        Error::new(format!(
                            "I cannot figure out how to interpret {} as a date or time",
                            quoted(&word)
                        ))
                    })?;
                (clock, Nanoseconds::from(seconds) * SECOND + Nanoseconds::from(fraction))
            }
            _ if letters.contains(&b'B') => {
                return Err(Error::new(format!("{name}: birth times are not supported")));
            }
            _ => return Err(Error::new(format!("invalid predicate `{name}'"))),
        };
        Ok(Expression::Time { clock, since: None, range: edge + 1..=Nanoseconds::MAX })
    }

    fn sink(&mut self, name: &str) -> Result<Sink> {
        let path = self.argument(name)?;
        let files = &mut self.effects.files;
        Ok(match (&path[..], files.iter().position(|(opened, _)| *opened == path)) {
            (b"/dev/stdout", _) => Sink::Stdout,
            (b"/dev/stderr", _) => Sink::Stderr,
            (_, Some(index)) => Sink::File(index),
            (_, None) => {
                let file = File::create(OsStr::from_bytes(&path))
                    .map_err(|error| failure(&path, error))?;
                files.push((path, BufWriter::new(file)));
                Sink::File(files.len() - 1)
            }
        })
    }

    fn style(&mut self, name: &str) -> Result<Style> {
        Ok(match name.as_bytes().last() {
            Some(b'0') => Style::Path(0),
            Some(b's') => Style::Listing,
            Some(b'f') => Style::Format(Format::parse(&self.argument(name)?, |message| {
                self.call.warn(message)
            })?),
            _ => Style::Path(b'\n'),
        })
    }

    fn command(&mut self, name: &str) -> Result<Expression> {
        let mut manner = if name.starts_with("-ok") { Manner::Asking } else { Manner::Each };
        let mut words: Vec<Vec<u8>> = Vec::new();
        loop {
            let word = self.argument(name)?;
            let follows_braces = words.last().is_some_and(|last| last.contains_str("{}"));
            match &word[..] {
                b";" => break,
                b"+" if follows_braces && manner == Manner::Each => {
                    manner = Manner::Batched;
                    break;
                }
                _ => words.push(word),
            }
        }
        if let Some(last) = words.pop_if(|_| manner == Manner::Batched) {
            if words.iter().any(|word| word.contains_str("{}")) {
                return Err(Error::new(format!(
                    "Only one instance of {{}} is supported with {name} ... +"
                )));
            }
            if last != b"{}" {
                let (form, braces, last) =
                    (quote(format!("{name} ... {{}} +")), quote("{}"), quoted(&last));
                return Err(Error::new(format!(
                    "In {form} the {braces} must appear by itself, but you specified {last}"
                )));
            }
        }
        if words.is_empty() {
            return Err(invalid(b";", name));
        }
        if name.ends_with("dir") {
            super::exec::check_search_path(name)?;
        }
        self.effects.commands.push(Exec::new(
            words,
            manner,
            name.ends_with("dir"),
            self.traces_commands,
        ));
        Ok(Expression::Run(self.effects.commands.len() - 1))
    }
}
