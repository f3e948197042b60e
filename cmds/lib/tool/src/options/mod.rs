//! Command-line options, parsed as GNU's `getopt_long` parses them.
//!
//! One table gives the parser and `--help`. Options are applied in the order
//! given, long ones may be abbreviated, and mistakes are worded as GNU's are.
//!
//! ```
//! use agentbox_tool::options::{self, Opt};
//! use agentbox_tool::{Call, Exit, Result};
//!
//! #[derive(Default)]
//! struct Args {
//!     quiet: bool,
//!     limit: Option<u64>,
//! }
//!
//! const OPTIONS: &[Opt<Args>] = &[
//!     Opt::flag("-q --quiet --silent", "print nothing", |args| args.quiet = true),
//!     Opt::value("-m --max-count", "NUM", "stop after NUM lines", |args, value| {
//!         options::number(&value, "max count").map(|limit| args.limit = Some(limit))
//!     }),
//! ];
//!
//! fn run(call: &mut Call) -> Result<Exit> {
//!     let (args, files) = options::parse(call, OPTIONS)?;
//!     Ok(call.status())
//! }
//! ```

mod grammar;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use crate::effects::Scan;
use crate::text::quote;
use crate::{Call, Error, Result};
use grammar::{Grammar, OptionForm, OptionItem, OptionSpelling};

/// One option of a tool whose settings are an `A`.
pub struct Opt<A> {
    spelling: OptionSpelling,
    action: OptAction<A>,
}

impl<A> Clone for Opt<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Opt<A> {}

impl<A> Clone for OptAction<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for OptAction<A> {}

enum OptAction<A> {
    Flag(fn(&mut A)),
    Value(fn(&mut A, OsString) -> Result<()>),
    Optional(fn(&mut A, Option<OsString>) -> Result<()>),
    Pair(fn(&mut A, OsString, OsString) -> Result<()>),
    Digits(fn(&mut A, u64)),
    /// It is `--help` or `--version`.
    None,
}

/// In each constructor `names` is the spellings, separated by spaces. An empty `help` keeps the
/// option out of `--help`.
impl<A> Opt<A> {
    /// An option that takes no value.
    pub const fn flag(names: &'static str, help: &'static str, set: fn(&mut A)) -> Self {
        Self {
            spelling: OptionSpelling { names, placeholder: "", help, form: OptionForm::Flag },
            action: OptAction::Flag(set),
        }
    }

    /// An option that takes a value, attached or as the next word.
    pub const fn value(
        names: &'static str,
        placeholder: &'static str,
        help: &'static str,
        set: fn(&mut A, OsString) -> Result<()>,
    ) -> Self {
        Self {
            spelling: OptionSpelling { names, placeholder, help, form: OptionForm::Value },
            action: OptAction::Value(set),
        }
    }

    /// An option that has a value only when one is attached: `-i.bak`, `--color=never`.
    pub const fn optional(
        names: &'static str,
        placeholder: &'static str,
        help: &'static str,
        set: fn(&mut A, Option<OsString>) -> Result<()>,
    ) -> Self {
        Self {
            spelling: OptionSpelling { names, placeholder, help, form: OptionForm::Optional },
            action: OptAction::Optional(set),
        }
    }

    /// An option that takes two words, as `jq --arg` does.
    pub const fn pair(
        names: &'static str,
        placeholder: &'static str,
        help: &'static str,
        set: fn(&mut A, OsString, OsString) -> Result<()>,
    ) -> Self {
        Self {
            spelling: OptionSpelling { names, placeholder, help, form: OptionForm::Pair },
            action: OptAction::Pair(set),
        }
    }

    /// A run of digits as an option: `-3`.
    pub const fn digits(help: &'static str, set: fn(&mut A, u64)) -> Self {
        Self {
            spelling: OptionSpelling {
                names: "-NUM",
                placeholder: "",
                help,
                form: OptionForm::Digits,
            },
            action: OptAction::Digits(set),
        }
    }

    /// Spellings of `--help`, for a tool that has a short one too.
    pub const fn help(names: &'static str) -> Self {
        Self { spelling: OptionSpelling::help(names), action: OptAction::None }
    }

    /// Spellings of `--version`, for a tool that has a short one too.
    pub const fn version(names: &'static str) -> Self {
        Self { spelling: OptionSpelling::version(names), action: OptAction::None }
    }
}

/// Parses the call's arguments into settings and operands. `--help` and `--version` print, and
/// return a silent error with status 0.
pub fn parse<A: Default>(call: &mut Call, options: &[Opt<A>]) -> Result<(A, Vec<OsString>)> {
    Parser::new(options).parse(call)
}

/// [`Parser::scan`], for a tool that calls [`parse`].
pub fn scan<A>(options: &[Opt<A>], words: &[OsString]) -> Option<Scan> {
    Parser::new(options).scan(words)
}

/// Parses an option's value as a number. `what` names it in the error.
pub fn number<N: FromStr>(value: &OsStr, what: &str) -> Result<N> {
    let number = value.to_str().and_then(|text| text.parse().ok());
    number.ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(value))))
}

/// The choice that an option's value names or abbreviates.
pub fn choose<T: Copy + PartialEq>(option: &str, word: &OsStr, choices: &[(&str, T)]) -> Result<T> {
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let are_alike = |first: usize, second: usize| choices[first].1 == choices[second].1;
    choose_among(option, word, &names, &are_alike).map(|at| choices[at].1)
}

fn choose_among(
    option: &str,
    word: &OsStr,
    names: &[&str],
    are_alike: &dyn Fn(usize, usize) -> bool,
) -> Result<usize> {
    let mut started =
        (0..names.len()).filter(|&at| names[at].as_bytes().starts_with(word.as_bytes()));
    let fault = match (names.iter().position(|name| word == *name), started.next()) {
        (Some(exact), _) => return Ok(exact),
        (None, Some(first)) if started.all(|other| are_alike(other, first)) => return Ok(first),
        (None, Some(_)) => "ambiguous",
        (None, None) => "invalid",
    };
    let valid: String = names.iter().map(|name| format!("\n  - {}", quote(name))).collect();
    let (word, option) = (quote(word), quote(option));
    Err(Error::usage(format!("{fault} argument {word} for {option}\nValid arguments are:{valid}")))
}

/// [`parse`], for a tool that needs more say.
pub struct Parser<'a, A> {
    options: &'a [Opt<A>],
    grammar: Grammar<'a>,
    on_operand: Option<fn(&mut A, OsString) -> Result<()>>,
}

impl<'a, A> Parser<'a, A> {
    /// A parser for these options, with `--help` and `--version`.
    pub fn new(options: &'a [Opt<A>]) -> Self {
        let spellings = options.iter().map(|option| &option.spelling).collect();
        Self {
            options,
            grammar: Grammar { options: spellings, ..Grammar::default() },
            on_operand: None,
        }
    }

    /// Takes everything from the first operand on as operands, as `xargs` and `env` do.
    pub fn stop_at_operand(self) -> Self {
        Self { grammar: Grammar { stop_at_operand: true, ..self.grammar }, ..self }
    }

    /// Reads `-A=3` as `-A3`, as ripgrep does.
    pub fn short_equals(self) -> Self {
        Self { grammar: Grammar { short_equals: true, ..self.grammar }, ..self }
    }

    /// Hands each operand to `take` in its place among the options, as `tar -C` needs.
    pub fn on_operand(self, take: fn(&mut A, OsString) -> Result<()>) -> Self {
        Self { on_operand: Some(take), ..self }
    }

    /// The exit code of a mistake in the options, where it is not the tool's usual one.
    pub fn usage_exit(self, code: u8) -> Self {
        Self { grammar: Grammar { usage_exit: Some(code), ..self.grammar }, ..self }
    }

    /// Text for the end of `--help`.
    pub fn notes(self, notes: &'static str) -> Self {
        Self { grammar: Grammar { notes, ..self.grammar }, ..self }
    }

    /// Parses the call's arguments.
    pub fn parse(&self, call: &mut Call) -> Result<(A, Vec<OsString>)>
    where
        A: Default,
    {
        let mut args = A::default();
        let words = call.args().to_vec();
        let operands = self.parse_into(call, words, &mut args)?;
        Ok((args, operands))
    }

    /// Applies `words` to `args`, and returns the operands.
    pub fn parse_into(
        &self,
        call: &mut Call,
        words: Vec<OsString>,
        args: &mut A,
    ) -> Result<Vec<OsString>> {
        self.apply_for(Some(call), words, args)
    }

    /// The same for words from a file or a variable, where `--help` and `--version` are mistakes.
    #[doc(hidden)]
    pub fn apply(&self, words: Vec<OsString>, args: &mut A) -> Result<Vec<OsString>> {
        self.apply_for(None, words, args)
    }

    fn apply_for(
        &self,
        call: Option<&mut Call>,
        words: Vec<OsString>,
        args: &mut A,
    ) -> Result<Vec<OsString>> {
        let mut operands = Vec::new();
        self.grammar.apply(call, words, &mut |item| {
            match item {
                OptionItem::Operand(word) => match self.on_operand {
                    Some(take) => take(args, word)?,
                    None => operands.push(word),
                },
                OptionItem::Number(at, number) => {
                    if let OptAction::Digits(set) = self.options[at].action {
                        set(args, number)
                    }
                }
                OptionItem::Option(at, [first, second]) => match self.options[at].action {
                    OptAction::Flag(set) => set(args),
                    OptAction::Value(set) => set(args, first.unwrap_or_default())?,
                    OptAction::Pair(set) => {
                        set(args, first.unwrap_or_default(), second.unwrap_or_default())?
                    }
                    OptAction::Optional(set) => set(args, first)?,
                    OptAction::Digits(_) | OptAction::None => {}
                },
            }
            Ok(())
        })?;
        Ok(operands)
    }

    /// Which options `words` give, without applying any. `None` means that they hold a mistake.
    pub fn scan(&self, words: &[OsString]) -> Option<Scan> {
        self.grammar.scan(words)
    }
}

/// Prints the usage line, the synopsis and `body`. The tool returns the result, which ends it.
pub fn print_help(call: &mut Call, body: &str) -> Error {
    let tool = call.tool;
    let usage = tool.usage.replacen(tool.name, call.name(), 1);
    finish(write!(call.out, "Usage: {usage}\n{}.\n\n{body}", tool.synopsis))
}

/// Prints the version. The tool returns the result, which ends it.
pub fn print_version(call: &mut Call) -> Error {
    let name = call.name();
    finish(writeln!(call.out, "{name} (agentbox) {}", env!("CARGO_PKG_VERSION")))
}

fn finish(printed: std::io::Result<()>) -> Error {
    printed.map_or_else(Error::from, |()| Error::silent(0))
}
