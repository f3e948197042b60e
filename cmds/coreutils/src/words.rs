//! The commands that only rearrange their arguments, or print one fact.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use agentbox_common::escape;
use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use crate::files::{identity, last_component, without_trailing_slashes};

/// A helper for scripts that changes no file.
pub const fn declare(name: &'static str, entry: fn(&mut Call) -> Result<Exit>) -> Tool {
    Tool::new(name, entry).group(Group::Shellutils).caps(&[Cap::ReadOnly])
}

pub const TRUE: Tool = declare("true", |call| answer_alone(call, "").map(|()| Exit::SUCCESS))
    .synopsis("Exit with status 0");

pub const FALSE: Tool = declare("false", |call| {
    answer_alone(call, "").map(|()| Exit::FAILURE).map_err(|error| error.with_exit(1))
})
.synopsis("Exit with status 1");

pub const ECHO: Tool =
    declare("echo", echo).synopsis("Print the arguments").usage("echo [-neE] [TEXT]...");

pub const YES: Tool = declare("yes", yes).synopsis("Print a line for ever").usage("yes [TEXT]...");

pub const PWD: Tool =
    declare("pwd", pwd).synopsis("Print the working directory").usage("pwd [-LP]");

pub const BASENAME: Tool = declare("basename", basename)
    .synopsis("Strip the directory and a suffix from a name")
    .usage("basename NAME [SUFFIX]");

pub const DIRNAME: Tool = declare("dirname", dirname)
    .synopsis("Strip the last component from names")
    .usage("dirname NAME...");

/// Answers `--help` or `--version` where it is the only argument.
pub fn answer_alone(call: &mut Call, help: &str) -> Result<()> {
    match call.args() {
        [word] if word == "--help" => Err(options::print_help(call, help)),
        [word] if word == "--version" => Err(options::print_version(call)),
        _ => Ok(()),
    }
}

const ECHO_HELP: &str = r"Options:
  -n  print no newline at the end
  -e  interpret \\ \a \b \c \e \f \n \r \t \v \0NNN and \xHH
  -E  do not (default)
";

fn echo(call: &mut Call) -> Result<Exit> {
    let is_posix = std::env::var_os("POSIXLY_CORRECT").is_some();
    let has_options = !is_posix || call.args().first().is_some_and(|word| word == "-n");
    if has_options {
        answer_alone(call, ECHO_HELP)?;
    }
    let (mut newline, mut escapes, mut words) = (true, false, call.args());
    while has_options
        && let [word, rest @ ..] = words
        && let [b'-', letters @ ..] = word.as_bytes()
        && !letters.is_empty()
        && letters.iter().all(|letter| b"neE".contains(letter))
    {
        newline &= !letters.contains(&b'n');
        escapes = letters.iter().rfind(|&&letter| letter != b'n').map_or(escapes, |&e| e == b'e');
        words = rest;
    }
    let mut text = words.join(OsStr::new(" ")).into_encoded_bytes();
    if escapes || is_posix {
        let is_whole;
        (text, is_whole) = unescape(&text);
        newline &= is_whole;
    }
    text.extend(newline.then_some(b'\n'));
    call.out.write_all(&text)?;
    Ok(Exit::SUCCESS)
}

/// The text, and whether it ran to its end rather than to a `\c`.
fn unescape(mut rest: &[u8]) -> (Vec<u8>, bool) {
    let mut text = Vec::new();
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return (text, true),
            [b'\\', b'c', ..] => return (text, false),
            [b'\\', b'0', digits @ ..] => escape::byte(digits, 8, 3).unwrap_or((0, digits)),
            [b'\\', after @ ..] => escape::extended(after).unwrap_or((b'\\', after)),
            [byte, after @ ..] => (*byte, after),
        };
        text.push(byte);
    }
}

fn yes(call: &mut Call) -> Result<Exit> {
    let ((), words) = crate::args::parse(call, &[])?;
    let mut line = if words.is_empty() { "y".into() } else { words.join(OsStr::new(" ")) };
    line.push("\n");
    let block = line.as_bytes().repeat((64 * 1024usize).div_ceil(line.len()));
    loop {
        call.out.write_all(&block)?;
    }
}

fn pwd(call: &mut Call) -> Result<Exit> {
    const OPTIONS: &[Opt<Option<bool>>] = &[
        Opt::flag("-L --logical", "use $PWD, with its links", |logical| *logical = Some(true)),
        Opt::flag("-P --physical", "resolve links (default)", |logical| *logical = Some(false)),
    ];
    let (logical, operands) = options::parse(call, OPTIONS)?;
    if !operands.is_empty() {
        call.warn("ignoring non-option arguments");
    }
    let logical = logical.unwrap_or_else(|| std::env::var_os("POSIXLY_CORRECT").is_some());
    let dir = match logical.then(logical_directory).flatten() {
        Some(dir) => dir,
        None => std::env::current_dir()
            .map_err(|error| Error::io("cannot get the current directory", &error))?,
    };
    call.out.write_all(&[dir.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(Exit::SUCCESS)
}

fn logical_directory() -> Option<PathBuf> {
    let dir = std::env::var_os("PWD")?;
    let is_plain = dir.as_bytes().starts_with(b"/")
        && !dir.as_bytes().split(|&byte| byte == b'/').any(|part| matches!(part, b"." | b".."));
    let find = |path: &OsStr| std::fs::metadata(path).ok().as_ref().map(identity);
    (is_plain && find(&dir)? == find(".".as_ref())?).then(|| dir.into())
}

#[derive(Default)]
struct Names {
    multiple: bool,
    suffix: OsString,
    zero: bool,
}

const ZERO: Opt<Names> = Opt::flag("-z --zero", "end each name with NUL", |args| args.zero = true);

impl Names {
    fn print(
        &self,
        call: &mut Call,
        names: &[OsString],
        part: impl Fn(&[u8]) -> &[u8],
    ) -> Result<Exit> {
        if names.is_empty() {
            return Err(Error::usage("missing operand"));
        }
        for name in names {
            call.out.write_all(part(name.as_bytes()))?;
            call.out.write_all(if self.zero { b"\0" } else { b"\n" })?;
        }
        Ok(Exit::SUCCESS)
    }
}

fn basename(call: &mut Call) -> Result<Exit> {
    const OPTIONS: &[Opt<Names>] = &[
        Opt::flag("-a --multiple", "take every operand as a name", |args| args.multiple = true),
        Opt::value("-s --suffix", "SUFFIX", "remove SUFFIX; implies -a", |args, suffix| {
            (args.multiple, args.suffix) = (true, suffix);
            Ok(())
        }),
        ZERO,
    ];
    let (mut args, mut names) = Parser::new(OPTIONS).stop_at_operand().parse(call)?;
    match &*names {
        _ if args.multiple => {}
        [_, _] => args.suffix = names.remove(1),
        [_, _, extra, ..] => return Err(Error::usage(format!("extra operand {}", quote(extra)))),
        _ => {}
    }
    args.print(call, &names, |name| {
        let base = last_component(name);
        base.strip_suffix(args.suffix.as_bytes()).filter(|stem| !stem.is_empty()).unwrap_or(base)
    })
}

fn dirname(call: &mut Call) -> Result<Exit> {
    let (args, names) = options::parse(call, &[ZERO])?;
    args.print(call, &names, |name| match memchr::memrchr(b'/', without_trailing_slashes(name)) {
        Some(slash) => without_trailing_slashes(&name[..=slash]),
        None => b".",
    })
}
