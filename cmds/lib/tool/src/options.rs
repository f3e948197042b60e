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

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::str::FromStr;

use crate::effects::Scan;
use crate::text::quote;
use crate::{Call, Error, Result};

/// One option of a tool whose settings are an `A`.
pub struct Opt<A> {
    names: &'static str,
    placeholder: &'static str,
    help: &'static str,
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
    Help,
    Version,
}

/// In each constructor `names` is the spellings, separated by spaces. An empty `help` keeps the
/// option out of `--help`.
impl<A> Opt<A> {
    /// An option that takes no value.
    pub const fn flag(names: &'static str, help: &'static str, set: fn(&mut A)) -> Self {
        Self { names, placeholder: "", help, action: OptAction::Flag(set) }
    }

    /// An option that takes a value, attached or as the next word.
    pub const fn value(
        names: &'static str,
        placeholder: &'static str,
        help: &'static str,
        set: fn(&mut A, OsString) -> Result<()>,
    ) -> Self {
        Self { names, placeholder, help, action: OptAction::Value(set) }
    }

    /// An option that has a value only when one is attached: `-i.bak`, `--color=never`.
    pub const fn optional(
        names: &'static str,
        placeholder: &'static str,
        help: &'static str,
        set: fn(&mut A, Option<OsString>) -> Result<()>,
    ) -> Self {
        Self { names, placeholder, help, action: OptAction::Optional(set) }
    }

    /// An option that takes two words, as `jq --arg` does.
    pub const fn pair(
        names: &'static str,
        placeholder: &'static str,
        help: &'static str,
        set: fn(&mut A, OsString, OsString) -> Result<()>,
    ) -> Self {
        Self { names, placeholder, help, action: OptAction::Pair(set) }
    }

    /// A run of digits as an option: `-3`.
    pub const fn digits(help: &'static str, set: fn(&mut A, u64)) -> Self {
        Self { names: "-NUM", placeholder: "", help, action: OptAction::Digits(set) }
    }

    /// Spellings of `--help`, for a tool that has a short one too.
    pub const fn help(names: &'static str) -> Self {
        Self { names, placeholder: "", help: "print this help", action: OptAction::Help }
    }

    /// Spellings of `--version`, for a tool that has a short one too.
    pub const fn version(names: &'static str) -> Self {
        Self { names, placeholder: "", help: "print the version", action: OptAction::Version }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> + use<A> {
        self.names.split(' ')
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
    let started = choices.iter().filter(|(name, _)| name.as_bytes().starts_with(word.as_bytes()));
    let mut meanings = started.clone().map(|&(_, choice)| choice);
    let fault = match (started.clone().find(|(name, _)| word == *name), meanings.next()) {
        (Some(&(_, exact)), _) => return Ok(exact),
        (None, Some(first)) if meanings.all(|other| other == first) => return Ok(first),
        (None, Some(_)) => "ambiguous",
        (None, None) => "invalid",
    };
    let valid: String = choices.iter().map(|(name, _)| format!("\n  - {}", quote(name))).collect();
    let (word, option) = (quote(word), quote(option));
    Err(Error::usage(format!("{fault} argument {word} for {option}\nValid arguments are:{valid}")))
}

/// [`parse`], for a tool that needs more say.
pub struct Parser<'a, A> {
    options: &'a [Opt<A>],
    standard: [Opt<A>; 2],
    stop_at_operand: bool,
    short_equals: bool,
    on_operand: Option<fn(&mut A, OsString) -> Result<()>>,
    usage_exit: Option<u8>,
    notes: &'static str,
}

type UnreadWords = std::vec::IntoIter<OsString>;

/// One thing that a command line says.
enum Item<'a, A> {
    Option(&'a Opt<A>, [Option<OsString>; 2]),
    Number(fn(&mut A, u64), u64),
    Operand(OsString),
}

type OnItem<'v, A> = &'v mut dyn FnMut(Item<'_, A>) -> Result<()>;

impl<'a, A> Parser<'a, A> {
    /// A parser for these options, with `--help` and `--version`.
    pub fn new(options: &'a [Opt<A>]) -> Self {
        let standard = [Opt::help("--help"), Opt::version("--version")];
        Self {
            options,
            standard,
            stop_at_operand: false,
            short_equals: false,
            on_operand: None,
            usage_exit: None,
            notes: "",
        }
    }

    /// Takes everything from the first operand on as operands, as `xargs` and `env` do.
    pub fn stop_at_operand(self) -> Self {
        Self { stop_at_operand: true, ..self }
    }

    /// Reads `-A=3` as `-A3`, as ripgrep does.
    pub fn short_equals(self) -> Self {
        Self { short_equals: true, ..self }
    }

    /// Hands each operand to `take` in its place among the options, as `tar -C` needs.
    pub fn on_operand(self, take: fn(&mut A, OsString) -> Result<()>) -> Self {
        Self { on_operand: Some(take), ..self }
    }

    /// The exit code of a mistake in the options, where it is not the tool's usual one.
    pub fn usage_exit(self, code: u8) -> Self {
        Self { usage_exit: Some(code), ..self }
    }

    /// Text for the end of `--help`.
    pub fn notes(self, notes: &'static str) -> Self {
        Self { notes, ..self }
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
        mut call: Option<&mut Call>,
        words: Vec<OsString>,
        args: &mut A,
    ) -> Result<Vec<OsString>> {
        let mut operands = Vec::new();
        self.read(words, &mut |item| {
            match item {
                Item::Operand(word) => match self.on_operand {
                    Some(take) => take(args, word)?,
                    None => operands.push(word),
                },
                Item::Number(set, number) => set(args, number),
                Item::Option(option, [first, second]) => match option.action {
                    OptAction::Flag(set) => set(args),
                    OptAction::Value(set) => set(args, first.unwrap_or_default())?,
                    OptAction::Pair(set) => {
                        set(args, first.unwrap_or_default(), second.unwrap_or_default())?
                    }
                    OptAction::Optional(set) => set(args, first)?,
                    OptAction::Digits(_) => {}
                    OptAction::Help | OptAction::Version => {
                        return Err(match (call.as_deref_mut(), option.action) {
                            (Some(call), OptAction::Help) => print_help(call, &self.help_text()),
                            (Some(call), _) => print_version(call),
                            (None, _) => {
                                self.mistake(format!("{} is not allowed here", option.names))
                            }
                        });
                    }
                },
            }
            Ok(())
        })?;
        Ok(operands)
    }

    /// Which options `words` give, without applying any. `None` means that they hold a mistake.
    pub fn scan(&self, words: &[OsString]) -> Option<Scan> {
        let mut scan = Scan::default();
        let mut note = |item: Item<'_, A>| {
            match item {
                Item::Operand(word) => scan.operands.push(word),
                Item::Option(option, [value, _]) => scan.options.push((option.names, value)),
                Item::Number(..) => {}
            }
            Ok(())
        };
        self.read(words.to_vec(), &mut note).ok()?;
        Some(scan)
    }

    fn read(&self, words: Vec<OsString>, visit: OnItem<'_, A>) -> Result<()> {
        let mut words = words.into_iter();
        let mut options_ended = false;
        while let Some(word) = words.next() {
            match word.as_bytes() {
                b"--" if !options_ended => options_ended = true,
                [b'-', b'-', ..] if !options_ended => {
                    self.long(word.as_bytes(), &mut words, visit)?
                }
                [b'-', letters @ ..] if !options_ended && !letters.is_empty() => {
                    self.short(letters, &mut words, visit)?;
                }
                _ => {
                    options_ended |= self.stop_at_operand;
                    visit(Item::Operand(word))?;
                }
            }
        }
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &Opt<A>> {
        let is_redeclared = |standard: &Opt<A>| {
            self.options.iter().flat_map(Opt::names).any(|name| name == standard.names)
        };
        self.options.iter().chain(self.standard.iter().filter(move |option| !is_redeclared(option)))
    }

    fn mistake(&self, message: String) -> Error {
        let error = Error::usage(message);
        if let Some(code) = self.usage_exit { error.with_exit(code) } else { error }
    }

    fn long(&self, word: &[u8], rest: &mut UnreadWords, visit: OnItem<'_, A>) -> Result<()> {
        let (given, value) = match memchr::memchr(b'=', word) {
            Some(at) => (&word[..at], Some(OsString::from_vec(word[at + 1..].to_vec()))),
            None => (word, None),
        };
        let candidates: Vec<_> = self
            .all()
            .flat_map(|option| option.names().map(move |name| (name, option)))
            .filter(|(name, _)| name.as_bytes().starts_with(given))
            .collect();
        let shown = String::from_utf8_lossy(word);
        let (name, option) =
            match (candidates.iter().find(|(name, _)| name.len() == given.len()), &*candidates) {
                (Some(&exact), _) => exact,
                (None, []) => return Err(self.mistake(format!("unrecognized option '{shown}'"))),
                (None, [first, others @ ..])
                    if others.iter().all(|other| std::ptr::eq(other.1, first.1)) =>
                {
                    *first
                }
                (None, _) => {
                    let names: String =
                        candidates.iter().map(|(name, _)| format!(" '{name}'")).collect();
                    return Err(self
                        .mistake(format!("option '{shown}' is ambiguous; possibilities:{names}")));
                }
            };
        if value.is_some() && !option.takes_value() {
            return Err(self.mistake(format!("option '{name}' doesn't allow an argument")));
        }
        let missing = || format!("option '{name}' requires an argument");
        visit(self.with_values(option, value, rest, missing)?)
    }

    fn short(
        &self,
        mut letters: &[u8],
        rest: &mut UnreadWords,
        visit: OnItem<'_, A>,
    ) -> Result<()> {
        while let [letter, attached @ ..] = letters {
            let shown = char::from(*letter);
            let spelling = [b'-', *letter];
            let named = self
                .options
                .iter()
                .find(|option| option.names().any(|name| name.as_bytes() == spelling));
            let Some(option) = named else {
                let (number, after) = self
                    .digits(letters)
                    .ok_or_else(|| self.mistake(format!("invalid option -- '{shown}'")))?;
                visit(number)?;
                letters = after;
                continue;
            };
            let text =
                attached.strip_prefix(b"=").filter(|_| self.short_equals).unwrap_or(attached);
            let value = (option.takes_value() && !attached.is_empty())
                .then(|| OsString::from_vec(text.to_vec()));
            letters = if value.is_some() { &[] } else { attached };
            let missing = || format!("option requires an argument -- '{shown}'");
            visit(self.with_values(option, value, rest, missing)?)?;
        }
        Ok(())
    }

    /// The number that `letters` starts with, and what follows it.
    fn digits<'w>(&self, letters: &'w [u8]) -> Option<(Item<'_, A>, &'w [u8])> {
        let (digits, after) =
            letters.split_at(letters.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let set = self.options.iter().find_map(|option| match option.action {
            OptAction::Digits(set) if !digits.is_empty() => Some(set),
            _ => None,
        })?;
        let number = digits
            .iter()
            .fold(0u64, |n, digit| n.saturating_mul(10).saturating_add(u64::from(digit - b'0')));
        Some((Item::Number(set, number), after))
    }

    /// `option` with as many values as it takes: the attached one, and then the next words.
    fn with_values<'o>(
        &self,
        option: &'o Opt<A>,
        mut attached: Option<OsString>,
        rest: &mut UnreadWords,
        missing: impl Fn() -> String,
    ) -> Result<Item<'o, A>> {
        let mut next =
            || attached.take().or_else(|| rest.next()).ok_or_else(|| self.mistake(missing()));
        let values = match option.action {
            OptAction::Value(_) => [Some(next()?), None],
            OptAction::Pair(_) => [Some(next()?), Some(next()?)],
            _ => [attached, None],
        };
        Ok(Item::Option(option, values))
    }

    fn help_text(&self) -> String {
        let mut text = String::from("Options:\n");
        for option in self.all().filter(|option| !option.help.is_empty()) {
            let indent = if option.names.starts_with("--") { "    " } else { "" };
            let joint = if option.names.contains("--") { "=" } else { "" };
            let value = match option.action {
                OptAction::Optional(_) => format!("[{joint}{}]", option.placeholder),
                OptAction::Value(_) | OptAction::Pair(_) => format!(" {}", option.placeholder),
                _ => String::new(),
            };
            let spelling = format!("{indent}{}{value}", option.names.replace(' ', ", "));
            text += &format!("  {spelling:<28}  {}\n", option.help);
        }
        if self.notes.is_empty() { text } else { format!("{text}\n{}\n", self.notes.trim_end()) }
    }
}

impl<A> Opt<A> {
    fn takes_value(&self) -> bool {
        matches!(self.action, OptAction::Value(_) | OptAction::Optional(_) | OptAction::Pair(_))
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
