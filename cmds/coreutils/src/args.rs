//! What the commands' option tables share.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_sys::users::User;
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::start::gate;
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Error, Result, input};

/// Parses the call's arguments. By themselves, `-h` and `-V` are `--help` and `--version` for a
/// command that has no other use for them.
pub fn parse<A: Default>(call: &mut Call, options: &[Opt<A>]) -> Result<(A, Vec<OsString>)> {
    parse_with(call, Parser::new(options))
}

/// [`parse`], with a parser that has been given more say.
pub fn parse_with<A: Default>(call: &mut Call, parser: Parser<A>) -> Result<(A, Vec<OsString>)> {
    parse_words(call, parser, call.args().to_vec())
}

/// [`parse_with`], for words that take the place of the call's.
pub fn parse_words<A: Default>(
    call: &mut Call,
    parser: Parser<A>,
    words: Vec<OsString>,
) -> Result<(A, Vec<OsString>)> {
    let words = match &*words {
        [word] if word == "-h" && parser.scan(&words).is_none() => vec!["--help".into()],
        [word] if word == "-V" && parser.scan(&words).is_none() => vec!["--version".into()],
        _ => words,
    };
    let mut args = A::default();
    parser.parse_into(call, words, &mut args).map(|operands| (args, operands))
}

/// [`parse`], for a command that takes exactly so many operands.
pub fn exactly<A: Default, const COUNT: usize>(
    call: &mut Call,
    options: &[Opt<A>],
) -> Result<(A, [OsString; COUNT])> {
    let (args, operands) = parse(call, options)?;
    let mistake = |given: Vec<OsString>| match given.get(COUNT) {
        Some(extra) => extra_operand(extra),
        None => missing_operand(&given),
    };
    Ok((args, operands.try_into().map_err(mistake)?))
}

/// Stores an option's value.
pub fn set<T>(slot: &mut Option<T>, value: T) -> Result<()> {
    *slot = Some(value);
    Ok(())
}

/// Adds an option's value to those before it.
pub fn push<T>(list: &mut Vec<T>, value: T) -> Result<()> {
    list.push(value);
    Ok(())
}

/// The effects of a command that only reads, unless it is given this option.
pub fn destroys_with<A>(options: &[Opt<A>], words: &[OsString], option: &str) -> Option<Effects> {
    Some(Effects::READS.destroys_if(options::scan(options, words)?.has(option)))
}

/// Refuses an option that starts a program, for a command whose caps say that it starts none.
pub fn refuse_under_policy(option: &str) -> Result<()> {
    let refusal = || {
        Error::new(format!(
            "{option} is refused under policy: run the program in a pipeline instead"
        ))
    };
    gate().map_or(Ok(()), |_| Err(refusal().with_exit(126)))
}

/// A decimal number. One that is too large to hold is the largest.
pub fn saturating(text: &OsStr) -> Option<u64> {
    match text.to_str()?.trim_start().parse::<u64>() {
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Some(u64::MAX),
        number => number.ok(),
    }
}

/// A separator, which may be written `\0`.
pub fn one_byte(text: &OsStr, what: &str) -> Result<u8> {
    match text.as_bytes() {
        br"\0" => Ok(0),
        &[byte] => Ok(byte),
        [] => Err(Error::new(format!("empty {what}"))),
        _ => Err(Error::new(format!("multi-character {what} {}", quote(text)))),
    }
}

/// Stores a value that may be given again, but not changed.
pub fn set_once<T: PartialEq>(slot: &mut Option<T>, value: T, conflict: &str) -> Result<()> {
    match slot {
        Some(old) if *old != value => Err(Error::new(conflict)),
        _ => set(slot, value),
    }
}

/// A decimal count with an optional unit. `what` names it in the error.
pub fn count(text: &OsStr, what: &str) -> Result<u64> {
    let count = text.to_str().and_then(size::decimal);
    count.ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(text))))
}

/// A number of seconds, or with `m`, `h` or `d` of minutes, hours or days.
pub fn seconds(word: &OsStr) -> Result<f64> {
    let (number, length) = agentbox_sys::float::parse(word.as_bytes());
    let unit = match &word.as_bytes()[length..] {
        b"" | b"s" => 1.0,
        b"m" => 60.0,
        b"h" => 3600.0,
        b"d" => 86400.0,
        _ => f64::NAN,
    };
    let seconds = Some(number * unit).filter(|&seconds| length > 0 && seconds >= 0.0);
    seconds.ok_or_else(|| Error::usage(format!("invalid time interval {}", quote(word))))
}

/// Refuses a `format` whose width or precision is `size`, if that is more than `most`.
pub fn limit_field(format: &OsStr, size: usize, most: usize) -> Result<()> {
    let refusal = || format!("a width or precision in {} is more than {most}", quote(format));
    if size > most { Err(Error::new(refusal())) } else { Ok(()) }
}

/// Refuses the first operand past so many.
pub fn at_most(operands: &[OsString], count: usize) -> Result<()> {
    operands.get(count).map_or(Ok(()), |extra| Err(extra_operand(extra)))
}

/// The user that has this name, or else this number.
pub fn user(word: &OsStr) -> Option<User> {
    User::named(word.as_bytes()).or_else(|| User::with_id(word.to_str()?.parse().ok()?))
}

pub fn extra_operand(word: &OsStr) -> Error {
    Error::usage(format!("extra operand {}", quote(word)))
}

/// The mistake of ending after `operands`.
pub fn missing_operand(operands: &[OsString]) -> Error {
    Error::usage(match operands.last() {
        Some(last) => format!("missing operand after {}", quote(last)),
        None => "missing operand".to_owned(),
    })
}

/// The names in the file of `--files0-from`, which takes the place of operands.
pub fn listed_names(list: &OsStr, operands: &[OsString]) -> Result<Vec<OsString>> {
    if let Some(extra) = operands.first() {
        let extra = extra_operand(extra);
        return Err(Error::usage(format!(
            "{extra}\nfile operands cannot be combined with --files0-from"
        )));
    }
    let text = input::read(list).map_err(|error| {
        Error::io(format!("cannot open {} for reading", shell_quote(list)), &error)
    })?;
    let names = text.split_inclusive(|&byte| byte == 0);
    Ok(names
        .map(|name| OsStr::from_bytes(name.strip_suffix(b"\0").unwrap_or(name)).into())
        .collect())
}

/// A variable's value, which is empty if it is not set.
pub fn variable(name: &str) -> Vec<u8> {
    std::env::var_os(name).unwrap_or_default().into_encoded_bytes()
}

pub fn is_posixly_correct() -> bool {
    std::env::var_os("POSIXLY_CORRECT").is_some()
}

/// `-Z`, which asks for what happens anyway.
pub const fn default_context<A>() -> Opt<A> {
    Opt::flag("-Z", "use the default security context, as is always done", |_| {})
}

/// `--context`, which draws a warning where it names one.
pub const fn context<A>() -> Opt<A> {
    Opt::optional("--context", "CTX", "the same; a CTX is ignored", |_, context| {
        if context.is_some() {
            agentbox_tool::output::write_stderr(
                b"warning: ignoring --context: no SELinux support\n",
            );
        }
        Ok(())
    })
}

/// `--progress`, which some builds of `cp` and `mv` have.
pub const fn progress<A>() -> Opt<A> {
    Opt::flag("-g --progress", "accepted; no progress is shown", |_| {})
}
