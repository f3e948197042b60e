//! sed's command line.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Error, Result, input, locale};

use crate::BAD_IO;

/// A part of the script.
pub struct Source {
    pub text: Vec<u8>,
    /// The file that it came from, if it is not an expression.
    pub file: Option<OsString>,
}

#[derive(Default)]
pub struct Args {
    pub sources: Vec<Source>,
    pub quiet: bool,
    pub extended: bool,
    /// The backup's suffix, which is empty for no backup.
    pub in_place: Option<OsString>,
    pub follow_symlinks: bool,
    pub line_length: Option<usize>,
    pub null_data: bool,
    pub separate: bool,
    pub sandbox: bool,
    pub unbuffered: bool,
    /// No extension is allowed.
    pub posix: bool,
    /// POSIX's behaviour holds where GNU's differs.
    pub posixly_correct: bool,
    pub utf8: bool,
    /// The script will not run, so its patterns need not be compiled.
    pub skips_patterns: bool,
}

#[rustfmt::skip]
pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-n --quiet --silent", "print only what the script asks for", |a| a.quiet = true),
    Opt::value("-e --expression", "SCRIPT", "add SCRIPT to the commands", expression),
    Opt::value("-f --file", "FILE", "add the commands in FILE", script_file),
    Opt::flag("-E -r --regexp-extended", "use extended regular expressions", |a| a.extended = true),
    Opt::optional("-i --in-place", "SUFFIX", "edit the files, keeping a backup if SUFFIX is given", in_place),
    Opt::flag("--follow-symlinks", "with -i, edit the file that a link leads to", |a| a.follow_symlinks = true),
    Opt::flag("-s --separate", "take each file as a stream of its own", |a| a.separate = true),
    Opt::flag("-z --null-data --zero-terminated", "lines end in NUL", |a| a.null_data = true),
    Opt::flag("-u --unbuffered", "read no more than needed, and write at once", |a| a.unbuffered = true),
    Opt::value("-l --line-length", "NUM", "wrap the output of l at NUM columns", |a, v| options::number(&v, "line length").map(|n| a.line_length = Some(n))),
    Opt::flag("--posix", "allow no GNU extension", |a| a.posix = true),
    Opt::flag("--sandbox", "refuse the e, r and w commands", |a| a.sandbox = true),
    Opt::flag("-b --binary", "", |_| {}),
    Opt::optional("--debug", "", "", |_, _| Err(Error::new("--debug is not supported"))),
];

/// The settings, with a script in them, and the files.
pub fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    let (mut args, mut files) = options::parse(call, OPTIONS)?;
    if args.sources.is_empty() {
        if files.is_empty() {
            return Err(Error::usage("no script was given"));
        }
        expression(&mut args, files.remove(0))?;
    }
    args.posixly_correct = args.posix || std::env::var_os("POSIXLY_CORRECT").is_some();
    let columns = || std::env::var("COLS").ok()?.parse::<usize>().ok().filter(|&width| width > 1);
    args.line_length = args.line_length.or_else(|| columns().map(|width| width - 1));
    args.utf8 = locale::is_utf8();
    Ok((args, files))
}

impl Args {
    pub fn terminator(&self) -> u8 {
        if self.null_data { 0 } else { b'\n' }
    }
}

fn expression(args: &mut Args, text: OsString) -> Result<()> {
    args.sources.push(Source { text: text.into_vec(), file: None });
    Ok(())
}

fn script_file(args: &mut Args, file: OsString) -> Result<()> {
    let text = input::read(&file).map_err(|error| {
        Error::io(format!("couldn't open file {}", file.display()), &error).with_exit(BAD_IO)
    })?;
    args.sources.push(Source { text, file: Some(file) });
    Ok(())
}

fn in_place(args: &mut Args, suffix: Option<OsString>) -> Result<()> {
    args.in_place = Some(suffix.unwrap_or_default());
    Ok(())
}
