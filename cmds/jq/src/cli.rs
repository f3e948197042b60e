//! The command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Result, input};

use crate::host::Reading;
use crate::json::{self, Palette, Style};
use crate::value::{Object, Value};

/// What the operands after the filter are.
#[derive(Default)]
enum Operands {
    #[default]
    Files,
    Strings,
    Json,
}

#[derive(Default)]
pub struct Args {
    pub files: Vec<OsString>,
    pub library_path: Vec<PathBuf>,
    pub reading: Reading,
    pub null_input: bool,
    pub raw_output: bool,
    /// What ends each output, in place of a newline.
    pub terminator: Option<&'static str>,
    pub unbuffered: bool,
    pub exit_status: bool,
    filter: Option<OsString>,
    from_file: bool,
    operands: Operands,
    positional: Vec<Value>,
    named: Object,
    indent: Option<String>,
    sort_keys: bool,
    ascii: bool,
    colour: Option<bool>,
}

/// Goes before a word such as `-1`, which to jq is no option. No real word has a NUL.
const SHIELD: u8 = 0;

fn unshielded(word: OsString) -> OsString {
    OsString::from_vec(word.as_bytes().strip_prefix(&[SHIELD]).unwrap_or(word.as_bytes()).to_vec())
}

fn json_argument(text: OsString, option: &str) -> Result<Value> {
    json::parse(unshielded(text).as_bytes())
        .map_err(|_| Error::usage(format!("invalid JSON text passed to {option}")))
}

impl Args {
    /// Of two values for one name, the first holds.
    fn define(&mut self, name: OsString, value: Value) -> Result<()> {
        let name = unshielded(name).to_string_lossy().into_owned();
        if self.named.get(&name).is_none() {
            *self.named.slot(name.into()) = value;
        }
        Ok(())
    }

    fn define_from_file(&mut self, option: &str, name: OsString, path: OsString) -> Result<()> {
        let path = unshielded(path);
        let text = input::read(&path)
            .map_err(|error| format!("Could not open {}: {}", path.display(), cause(&error)));
        let value = text.and_then(|text| match option {
            "--rawfile" => Ok(Value::lossy(&text)),
            _ => json::parse_all(&text).map(Value::from),
        });
        let bad = |problem| {
            Error::new(format!(
                "Bad JSON in {option} {} {}: {problem}",
                name.display(),
                path.display()
            ))
        };
        let value = value.map_err(bad)?;
        self.define(name, value)
    }

    fn operand(&mut self, word: OsString) -> Result<()> {
        let word = unshielded(word);
        match self.operands {
            _ if self.filter.is_none() => self.filter = Some(word),
            Operands::Files => self.files.push(word),
            Operands::Strings => self.positional.push(Value::lossy(word.as_bytes())),
            Operands::Json => self.positional.push(json_argument(word, "--jsonargs")?),
        }
        Ok(())
    }

    pub fn filter(&self) -> Result<String> {
        let text = match &self.filter {
            Some(path) if self.from_file => input::read(path).map_err(|error| {
                Error::new(format!("error: Could not open {}: {}", path.display(), cause(&error)))
            })?,
            Some(text) => text.as_bytes().to_vec(),
            None if self.from_file || rustix::termios::isatty(rustix::stdio::stdin()) => {
                return Err(Error::usage("no filter given"));
            }
            None => Vec::new(),
        };
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// The variables that the program starts with.
    pub fn variables(&self) -> Object {
        let all =
            [("positional", self.positional.clone().into()), ("named", self.named.clone().into())];
        let mut variables = self.named.clone();
        *variables.slot("ARGS".into()) = Value::object(all);
        variables
    }

    pub fn style(&self, call: &mut Call) -> Style {
        let is_wanted = || {
            rustix::termios::isatty(rustix::stdio::stdout())
                && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        };
        let palette = self.colour.unwrap_or_else(is_wanted).then(|| {
            Palette::new(&std::env::var("JQ_COLORS").unwrap_or_default()).or_else(|| {
                call.warn("Failed to set $JQ_COLORS");
                Palette::new("")
            })
        });
        let indent = self.indent.clone().unwrap_or_else(|| "  ".to_owned());
        Style { indent, sort_keys: self.sort_keys, ascii: self.ascii, palette: palette.flatten() }
    }
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-n --null-input", "run the filter once, on null", |args| args.null_input = true),
    Opt::flag("-R --raw-input", "read each line as a string", |args| args.reading.raw = true),
    Opt::flag("-s --slurp", "read all input as one array or string", |args| {
        args.reading.slurp = true
    }),
    Opt::flag("--stream", "read [path, leaf] events", |args| args.reading.stream = true),
    Opt::flag("--seq", "read and write application/json-seq", |args| args.reading.sequence = true),
    Opt::flag("-c --compact-output", "print each value on one line", |args| {
        args.indent = Some(String::new())
    }),
    Opt::flag("--tab", "indent with tabs", |args| args.indent = Some("\t".to_owned())),
    Opt::value("--indent", "N", "indent with N spaces, at most 7", |args, value| {
        args.indent = Some(match options::number(&unshielded(value), "indent")? {
            -1i64 => "\t".to_owned(),
            width @ 0..=7 => " ".repeat(width as usize),
            _ => return Err(Error::usage("--indent takes a number between -1 and 7")),
        });
        Ok(())
    }),
    Opt::flag("-r --raw-output", "print strings without quotes", |args| args.raw_output = true),
    Opt::flag("-j --join-output", "as -r, with no newlines", |args| {
        (args.raw_output, args.terminator) = (true, Some(""))
    }),
    Opt::flag("--raw-output0", "as -r, with a NUL after each", |args| {
        (args.raw_output, args.terminator) = (true, Some("\0"))
    }),
    Opt::flag("-a --ascii-output", "escape what is not ASCII", |args| args.ascii = true),
    Opt::flag("-S --sort-keys", "sort the keys of objects", |args| args.sort_keys = true),
    Opt::flag("-C --color-output", "colour the output", |args| {
        args.colour = args.colour.or(Some(true))
    }),
    Opt::flag("-M --monochrome-output", "do not colour the output", |args| {
        args.colour = Some(false)
    }),
    Opt::flag("--unbuffered", "flush after each output", |args| args.unbuffered = true),
    Opt::flag(
        "-e --exit-status",
        "exit 1 if the last output is false or null, 4 if none",
        |args| args.exit_status = true,
    ),
    Opt::flag("-f --from-file", "the first operand is a file with the filter", |args| {
        args.from_file = true
    }),
    Opt::value("-L --library-path", "DIR", "look for modules in DIR", |args, directory| {
        args.library_path.push(unshielded(directory).into());
        Ok(())
    }),
    Opt::pair("--arg", "NAME TEXT", "set $NAME to a string", |args, name, text| {
        args.define(name, Value::lossy(unshielded(text).as_bytes()))
    }),
    Opt::pair("--argjson", "NAME JSON", "set $NAME to a value", |args, name, text| {
        args.define(name, json_argument(text, "--argjson")?)
    }),
    Opt::pair(
        "--slurpfile",
        "NAME FILE",
        "set $NAME to an array of FILE's values",
        |args, name, path| args.define_from_file("--slurpfile", name, path),
    ),
    Opt::pair("--rawfile", "NAME FILE", "set $NAME to FILE's text", |args, name, path| {
        args.define_from_file("--rawfile", name, path)
    }),
    Opt::flag("--args", "later operands are strings for $ARGS.positional", |args| {
        args.operands = Operands::Strings
    }),
    Opt::flag("--jsonargs", "later operands are values for $ARGS.positional", |args| {
        args.operands = Operands::Json
    }),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

pub fn parse(call: &mut Call) -> Result<Args> {
    let shield = |word: &OsString| match word.as_bytes() {
        bytes @ [b'-', second, ..] if *second != b'-' && !second.is_ascii_alphabetic() => {
            OsString::from_vec([&[SHIELD], bytes].concat())
        }
        _ => word.clone(),
    };
    let (words, mut args) = (call.args().iter().map(shield).collect(), Args::default());
    Parser::new(OPTIONS).on_operand(Args::operand).parse_into(call, words, &mut args)?;
    Ok(args)
}
