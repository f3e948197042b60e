//! The command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Error, Result, locale};

use crate::program_files::{self, Piece};
use crate::runtime::chars::{Encoding, Reading};
use crate::runtime::number::Notation;
use crate::source::Source;

/// Which language a program is in.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Gnu,
    /// Without gawk's extensions.
    Traditional,
    /// Without the common extensions either.
    Posix,
}

impl Dialect {
    pub fn chosen(posix: bool, traditional: bool) -> Self {
        match (posix, traditional) {
            (true, _) => Self::Posix,
            (_, true) => Self::Traditional,
            _ => Self::Gnu,
        }
    }
}

/// What the command line asks for.
pub struct Invocation {
    pub source: Source,
    /// Each is `NAME=VALUE`, with its escape sequences.
    pub assignments: Vec<Vec<u8>>,
    pub operands: Vec<OsString>,
    pub reading: Reading,
    pub notation: Notation,
    pub in_place: bool,
    /// Whether commands, redirections and files other than the operands are refused.
    pub is_sandboxed: bool,
    /// Whether an operand such as `a=b` assigns.
    pub operands_assign: bool,
}

#[derive(Default)]
pub struct Args {
    pieces: Vec<Piece>,
    assignments: Vec<Vec<u8>>,
    /// The values of `-W`, which are long options.
    long_options: Vec<OsString>,
    bytes: bool,
    posix: bool,
    traditional: bool,
    non_decimal: bool,
    sandbox: bool,
    lint: bool,
    exec: bool,
}

fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.push(item);
    Ok(())
}

fn refuse(what: &str) -> Result<()> {
    Err(Error::new(format!("{what} is not supported")))
}

#[rustfmt::skip]
const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-F --field-separator", "FS", "split records at FS", |a, v| push(&mut a.assignments, [b"FS=", v.as_bytes()].concat())),
    Opt::value("-v --assign", "NAME=VALUE", "set a variable before BEGIN", |a, v| push(&mut a.assignments, v.into_vec())),
    Opt::value("-f --file", "FILE", "take the program from FILE", |a, v| push(&mut a.pieces, Piece::File(v))),
    Opt::value("-e --source", "TEXT", "add TEXT to the program", |a, v| push(&mut a.pieces, Piece::Text(v))),
    Opt::value("-E --exec", "FILE", "as -f, and what follows is neither options nor assignments", |a, v| {
        a.exec = true;
        push(&mut a.pieces, Piece::File(v))
    }),
    Opt::value("-i --include", "FILE", "load FILE first; `-i inplace` edits the input files", |a, v| push(&mut a.pieces, Piece::Library(v))),
    Opt::flag("-b --characters-as-bytes", "count bytes, not characters", |a| a.bytes = true),
    Opt::flag("-c --traditional", "allow none of gawk's extensions", |a| a.traditional = true),
    Opt::flag("-P --posix", "allow no extension", |a| a.posix = true),
    Opt::flag("-n --non-decimal-data", "read 0x1A and 017 in the input as in a program", |a| a.non_decimal = true),
    Opt::flag("-S --sandbox", "refuse commands and redirections", |a| a.sandbox = true),
    Opt::value("-W", "OPTION", "the same as --OPTION", |a, v| push(&mut a.long_options, v)),
    Opt::flag("-r --re-interval", "allow {n,m} in patterns, as is the default", |_| {}),
    Opt::flag("-O --optimize", "", |_| {}),
    Opt::flag("-s --no-optimize", "", |_| {}),
    Opt::flag("-N --use-lc-numeric", "", |_| {}),
    Opt::flag("-t --lint-old", "", |a| a.lint = true),
    Opt::optional("-L --lint", "", "", |a, v| {
        a.lint = true;
        if v.is_some_and(|v| v == "fatal") { refuse("--lint=fatal") } else { Ok(()) }
    }),
    Opt::value("-l --load", "", "", |_, _| refuse("--load")),
    Opt::optional("-M --bignum", "", "", |_, _| refuse("--bignum")),
    Opt::optional("-d --dump-variables", "", "", |_, _| refuse("--dump-variables")),
    Opt::optional("-D --debug", "", "", |_, _| refuse("--debug")),
    Opt::optional("-g --gen-pot", "", "", |_, _| refuse("--gen-pot")),
    Opt::optional("-I --trace", "", "", |_, _| refuse("--trace")),
    Opt::optional("-o --pretty-print", "", "", |_, _| refuse("--pretty-print")),
    Opt::optional("-p --profile", "", "", |_, _| refuse("--profile")),
    Opt::help("-h --help --usage"),
    Opt::version("-V --version -C --copyright"),
];

pub fn parser() -> Parser<'static, Args> {
    Parser::new(OPTIONS).stop_at_operand()
}

/// The words, with a `--` where the options end early: after the value of `-E`, or before an
/// unknown option that follows the program, and so is the program's own.
fn words(call: &Call) -> Vec<OsString> {
    let mut words = call.args().to_vec();
    let (mut at, mut has_program) = (0, false);
    while at < words.len() {
        let read = |count: usize| Some((count, parser().scan(words.get(at..at + count)?)?));
        match read(1).or_else(|| read(2)) {
            Some((_, scan)) if !scan.operands.is_empty() || words[at] == "--" => break,
            Some((count, scan)) if !scan.has("-E") => {
                (at, has_program) = (at + count, has_program || scan.has("-f") || scan.has("-e"));
                continue;
            }
            Some((count, _)) => words.insert(at + count, "--".into()),
            None if has_program => words.insert(at, "--".into()),
            None => {}
        }
        break;
    }
    words
}

pub fn parse(call: &mut Call) -> Result<Invocation> {
    let mut args = Args::default();
    let mut operands = parser().parse_into(call, words(call), &mut args)?;
    for option in std::mem::take(&mut args.long_options) {
        let word = vec![["--".as_ref(), &*option].into_iter().collect()];
        if parser().scan(&word).is_some() {
            parser().parse_into(call, word, &mut args)?;
        } else if option == "exec" && !operands.is_empty() {
            parser().parse_into(call, vec!["-E".into(), operands.remove(0)], &mut args)?;
        } else {
            call.warn(format!("option `-W {}' unrecognized, ignored", option.display()));
        }
    }
    if args.lint {
        call.warn("warning: --lint is not supported: the program runs unchecked");
    }
    if args.pieces.iter().all(|piece| matches!(piece, Piece::Library(_))) {
        if operands.is_empty() {
            return Err(Error::usage("no program text given").with_exit(1));
        }
        args.pieces.push(Piece::Text(operands.remove(0)));
    }
    let dialect = Dialect::chosen(args.posix, args.traditional);
    if dialect == Dialect::Traditional {
        args.assignments.iter_mut().filter(|it| *it == b"FS=t").for_each(|it| it[3] = b'\t');
    }
    let gathered = program_files::gather(args.pieces, dialect)?;
    if args.sandbox && gathered.in_place {
        return Err(Error::new("fatal: extensions are not allowed in sandbox mode"));
    }
    let encoding = if locale::is_utf8() && !args.bytes { Encoding::Utf8 } else { Encoding::Bytes };
    Ok(Invocation {
        source: gathered.source,
        assignments: args.assignments,
        operands,
        reading: Reading { encoding, dialect, ignore_case: false },
        notation: match dialect {
            Dialect::Posix => Notation::Posix,
            Dialect::Gnu if args.non_decimal => Notation::Literal,
            _ => Notation::Decimal,
        },
        in_place: gathered.in_place,
        is_sandboxed: args.sandbox,
        operands_assign: !args.exec,
    })
}
