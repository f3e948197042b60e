//! Reads a uutils command line as `getopt_long` would, against the options that clap was given.
//!
//! Mistakes get GNU's words and the tool's name, and values that clap would misread are respelled.
//! clap itself parses the line here only if the reading leaves a doubt that it will be accepted.

use std::any::TypeId;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Command};

use super::Uutil;

/// A command line that has no mistake that could be seen.
#[derive(Default)]
pub struct Line {
    /// What to give to uutils.
    pub argv: Vec<OsString>,
    /// The options that were used, by their long names, and their values, overridden ones too.
    pub options: Vec<(String, Option<OsString>)>,
    pub operands: Vec<OsString>,
}

impl Line {
    pub fn repeats_stdin(&self) -> bool {
        self.operands.iter().filter(|operand| *operand == "-").count() > 1
    }

    /// The same options, of a tool that has a long name for each, and this one operand.
    pub fn argv_for(&self, operand: &OsStr) -> Vec<OsString> {
        let mut argv = self.argv[..1].to_vec();
        for (at, (name, value)) in self.options.iter().enumerate() {
            if self.options[at + 1..].iter().all(|(later, _)| later != name) {
                let mut word = OsString::from(format!("--{name}"));
                word.extend(value.iter().flat_map(|value| ["=".as_ref(), value.as_os_str()]));
                argv.push(word);
            }
        }
        argv.extend(["--".into(), operand.into()]);
        argv
    }
}

pub fn check(tool: &Uutil, name: &str, words: Vec<OsString>) -> Result<Line> {
    let unchanged = || [name.into()].into_iter().chain(words.iter().cloned()).collect();
    let app = (tool.app)();
    let mut reading = Reading {
        tool: tool.name,
        app: &app,
        rest: words.iter(),
        argv: vec![name.into()],
        options: Vec::new(),
        values: Vec::new(),
        operands: Vec::new(),
    };
    match reading.read() {
        Ok(()) => {
            let names = reading.options.iter().map(|it| it.get_long().unwrap_or_default().into());
            let options = names.zip(reading.values.clone()).collect();
            reading.drop_repeats();
            reading.verify(tool)?;
            let operands = reading.operands.iter().map(OsString::from).collect();
            Ok(Line { argv: reading.argv, options, operands })
        }
        Err(Stop::Irregular) => Ok(Line { argv: unchanged(), ..Line::default() }),
        Err(Stop::Mistake(message)) => Err(Error::usage(message)),
    }
}

enum Stop {
    /// The line asks for help, or uses an old syntax that the tool unravels before clap sees it.
    Irregular,
    Mistake(String),
}

struct Reading<'a> {
    tool: &'static str,
    app: &'a Command,
    rest: std::slice::Iter<'a, OsString>,
    argv: Vec<OsString>,
    options: Vec<&'a Arg>,
    /// The value of each of the options.
    values: Vec<Option<OsString>>,
    operands: Vec<&'a OsStr>,
}

fn needs_value(option: &Arg) -> bool {
    takes_value(option) && option.get_num_args().is_none_or(|count| count.min_values() > 0)
}

fn takes_value(option: &Arg) -> bool {
    option.get_action().takes_values()
}

impl<'a> Reading<'a> {
    fn read(&mut self) -> Result<(), Stop> {
        let mut options_ended = false;
        while let Some(word) = self.rest.next() {
            self.argv.push(word.clone());
            match word.as_bytes() {
                b"--" if !options_ended => options_ended = true,
                [b'-', b'-', ..] if !options_ended => self.long(word.as_bytes())?,
                [b'-', _, ..] if !options_ended => self.short(word.as_bytes())?,
                _ => self.operands.push(word),
            }
        }
        Ok(())
    }

    fn long(&mut self, word: &[u8]) -> Result<(), Stop> {
        let shown = String::from_utf8_lossy(word);
        let (given, has_value) =
            shown[2..].split_once('=').map_or((&shown[2..], false), |(given, _)| (given, true));
        let declared = self.app.get_arguments().flat_map(|option| {
            let aliases = option.get_all_aliases().unwrap_or_default();
            option.get_long().into_iter().chain(aliases).map(move |name| (name, option))
        });
        let candidates: Vec<_> = declared.filter(|(name, _)| name.starts_with(given)).collect();
        let exact = candidates.iter().find(|(name, _)| *name == given);
        let (name, option) = match (exact, &*candidates) {
            (Some(&exact), _) => exact,
            _ if "help".starts_with(given) || "version".starts_with(given) => {
                return Err(Stop::Irregular);
            }
            (None, []) => return Err(Stop::Mistake(format!("unrecognized option '{shown}'"))),
            (None, [first, others @ ..]) if others.iter().all(|other| other.1 == first.1) => *first,
            (None, _) => {
                let names: String =
                    candidates.iter().map(|(name, _)| format!(" '--{name}'")).collect();
                let message = format!("option '{shown}' is ambiguous; possibilities:{names}");
                return Err(Stop::Mistake(message));
            }
        };
        self.options.push(option);
        self.values
            .push(memchr::memchr(b'=', word).map(|at| OsStr::from_bytes(&word[at + 1..]).into()));
        if has_value && !takes_value(option) {
            return Err(Stop::Mistake(format!("option '--{name}' doesn't allow an argument")));
        }
        if !has_value && needs_value(option) && !self.take_value(option, "=") {
            return Err(Stop::Mistake(format!("option '--{name}' requires an argument")));
        }
        Ok(())
    }

    fn short(&mut self, word: &[u8]) -> Result<(), Stop> {
        for (at, letter) in word.iter().map(|&byte| char::from(byte)).enumerate().skip(1) {
            if self.tool == "stty" {
                return Err(Stop::Irregular);
            }
            let option = self.app.get_arguments().find(|option| {
                option.get_short() == Some(letter)
                    || option.get_all_short_aliases().is_some_and(|all| all.contains(&letter))
            });
            let option =
                option.ok_or_else(|| Stop::Mistake(format!("invalid option -- '{letter}'")))?;
            self.options.push(option);
            let attached =
                Some(&word[at + 1..]).filter(|rest| takes_value(option) && !rest.is_empty());
            self.values.push(attached.map(|value| OsStr::from_bytes(value).into()));
            if !takes_value(option) {
                continue;
            }
            let (letters, attached) = word.split_at(at + 1);
            if needs_value(option) && attached.starts_with(b"=") {
                // clap would drop the `=`.
                self.argv.pop();
                self.argv.extend([letters, attached].map(|word| OsStr::from_bytes(word).into()));
            } else if needs_value(option) && attached.is_empty() && !self.take_value(option, "") {
                return Err(Stop::Mistake(format!("option requires an argument -- '{letter}'")));
            }
            break;
        }
        Ok(())
    }

    /// Takes the next word as a value. One that clap would take for an option is joined to the last word.
    fn take_value(&mut self, option: &Arg, joint: &str) -> bool {
        let Some(value) = self.rest.next() else { return false };
        self.values.pop();
        self.values.push(Some(value.clone()));
        let is_misread =
            matches!(value.as_bytes(), [b'-', _, ..]) && !option.is_allow_hyphen_values_set();
        match self.argv.last_mut() {
            Some(last) if is_misread => {
                last.extend([joint.as_ref(), value.as_os_str()]);
            }
            _ => self.argv.push(value.clone()),
        }
        true
    }

    /// clap refuses most options that are given twice, so the line is written anew with the last of each.
    fn drop_repeats(&mut self) {
        let is_overridden = |at: usize| {
            let (option, later) = (self.options[at], &self.options[at + 1..]);
            let is_single = !matches!(option.get_action(), ArgAction::Append | ArgAction::Count);
            match self.tool {
                "uname" if self.options.iter().any(|other| other.get_short() == Some('a')) => {
                    option.get_short() != Some('a') || later.contains(&option)
                }
                _ => is_single && later.contains(&option),
            }
        };
        let kept: Vec<usize> = (0..self.options.len()).filter(|&at| !is_overridden(at)).collect();
        if kept.len() == self.options.len() {
            return;
        }
        (self.options, self.values) =
            kept.iter().map(|&at| (self.options[at], self.values[at].clone())).unzip();
        self.argv.truncate(1);
        for (option, value) in self.options.iter().zip(&self.values) {
            let short = || format!("-{}", option.get_short().unwrap_or('-'));
            let mut word =
                OsString::from(option.get_long().map_or_else(short, |long| format!("--{long}")));
            word.extend(value.iter().flat_map(|value| ["=".as_ref(), value.as_os_str()]));
            self.argv.push(word);
        }
        self.argv.push("--".into());
        self.argv.extend(self.operands.iter().map(OsString::from));
    }

    /// The fewest and the most operands that clap accepts.
    fn operand_limits(&self) -> (usize, usize) {
        self.app.get_positionals().fold((0, 0), |(fewest, most), operand| {
            let repeats = matches!(operand.get_action(), ArgAction::Append);
            let (least, greatest) = match operand.get_num_args() {
                Some(count) => (count.min_values(), count.max_values()),
                None => (1, if repeats { usize::MAX } else { 1 }),
            };
            (fewest + least * usize::from(operand.is_required_set()), most.saturating_add(greatest))
        })
    }

    fn verify(&self, tool: &Uutil) -> Result<()> {
        match self.leaves_doubt().then(|| (tool.app)().try_get_matches_from(&self.argv)) {
            Some(Err(error)) if error.use_stderr() => Err(self.reword(&error)),
            _ => Ok(()),
        }
    }

    fn missing_operand(&self) -> String {
        match self.operands.last() {
            Some(last) => format!("missing operand after {}", quote(last)),
            None => "missing operand".to_owned(),
        }
    }

    fn leaves_doubt(&self) -> bool {
        let (fewest, most) = self.operand_limits();
        let is_validated = |option: &&Arg| {
            let parser = option.get_value_parser();
            let plain = [TypeId::of::<String>(), TypeId::of::<OsString>(), TypeId::of::<PathBuf>()];
            takes_value(option)
                && (parser.possible_values().is_some()
                    || !plain.iter().any(|kind| parser.type_id() == *kind))
        };
        !(fewest..=most).contains(&self.operands.len())
            || self.argv.iter().any(|word| word.to_str().is_none_or(str::is_empty))
            || self.options.iter().any(is_validated)
            || (self.options.len() > 1 && self.options_may_conflict())
    }

    fn options_may_conflict(&self) -> bool {
        let uses = |other: &Arg| self.options.iter().filter(|option| **option == other).count();
        self.app.get_groups().next().is_some()
            || self.options.iter().any(|option| {
                uses(option) > 1
                    || self
                        .app
                        .get_arg_conflicts_with(option)
                        .into_iter()
                        .any(|other| uses(other) > 0)
            })
    }

    fn reword(&self, error: &clap::Error) -> Error {
        let (_, most) = self.operand_limits();
        let context = |kind| error.get(kind).map(ContextValue::to_string).unwrap_or_default();
        let subject = context(ContextKind::InvalidArg);
        let option = quote(subject.split([' ', '[', '=']).next().unwrap_or_default());
        let value = quote(context(ContextKind::InvalidValue));
        let message = match error.kind() {
            ErrorKind::TooManyValues | ErrorKind::UnknownArgument if self.operands.len() > most => {
                format!("extra operand {}", quote(self.operands[most]))
            }
            ErrorKind::MissingRequiredArgument | ErrorKind::TooFewValues
                if !subject.starts_with('-') =>
            {
                self.missing_operand()
            }
            _ if self.operands.iter().any(|operand| operand.is_empty()) => {
                return Error::new("'': No such file or directory");
            }
            ErrorKind::InvalidValue => {
                let mut message = format!("invalid argument {value} for {option}");
                if let Some(ContextValue::Strings(valid)) = error.get(ContextKind::ValidValue)
                    && !valid.is_empty()
                {
                    message += "\nValid arguments are:";
                    message.extend(valid.iter().map(|name| format!("\n  - {}", quote(name))));
                }
                return Error::usage(message).with_exit(1);
            }
            _ => {
                let text = error.to_string();
                let lines = text.trim_start_matches("error: ").lines().map(str::trim);
                lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
            }
        };
        Error::usage(message)
    }
}
