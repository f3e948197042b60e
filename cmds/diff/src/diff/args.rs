//! The options of `diff`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_regex::{Dialect, Regex, RegexOptions, Syntax, glob};
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Result, input, locale};
use bstr::ByteSlice;

use super::classes::{Equality, Spacing};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Normal,
    Unified,
    Context,
    SideBySide,
    Ed,
    Rcs,
    Formatted,
}

/// Everything but the operands, as given.
#[derive(Default)]
pub struct Args {
    styles: Vec<Style>,
    /// The largest context that was given as a number.
    context: Option<usize>,
    /// The context of `-NUM`, which also overrides the 3 of `-u` and `-c`.
    old_context: Option<usize>,
    usual_context: bool,
    c_functions: bool,
    horizon: usize,
    width: Option<usize>,
    tab_size: Option<usize>,
    ignored: Vec<Vec<u8>>,
    headings: Vec<Vec<u8>>,
    excluded: Vec<Vec<u8>>,
    operands: Vec<OsString>,
    pub equality: Equality,
    pub ignore_blank_lines: bool,
    pub ignore_name_case: bool,
    pub strip_cr: bool,
    pub minimal: bool,
    pub text: bool,
    pub brief: bool,
    pub report_identical: bool,
    pub recursive: bool,
    pub no_dereference: bool,
    /// Whether a missing file counts as empty, on each side.
    pub absent_is_empty: [bool; 2],
    pub starting_file: Option<OsString>,
    pub from_file: Option<OsString>,
    pub to_file: Option<OsString>,
    pub labels: Vec<OsString>,
    pub color: bool,
    pub expand_tabs: bool,
    pub initial_tab: bool,
    pub suppress_blank_empty: bool,
    pub left_column: bool,
    pub suppress_common: bool,
    /// For old, new and unchanged lines.
    pub line_formats: [Option<Vec<u8>>; 3],
    /// For old, new, unchanged and changed groups.
    pub group_formats: [Option<Vec<u8>>; 4],
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("--normal", "print a normal diff (the default)", |a| a.styles.push(Style::Normal)),
    Opt::flag("-q --brief", "say only whether files differ", |a| a.brief = true),
    Opt::flag("-s --report-identical-files", "say when files are the same", |a| {
        a.report_identical = true
    }),
    Opt::flag("-u", "print a unified diff", |a| a.usual(Style::Unified)),
    Opt::value("-U", "NUM", "the same, with NUM lines of context", |a, v| {
        a.sized(Style::Unified, Some(v))
    }),
    Opt::optional("--unified", "NUM", "-u or -U", |a, v| a.sized(Style::Unified, v)),
    Opt::flag("-c", "print a context diff", |a| a.usual(Style::Context)),
    Opt::value("-C", "NUM", "the same, with NUM lines of context", |a, v| {
        a.sized(Style::Context, Some(v))
    }),
    Opt::optional("--context", "NUM", "-c or -C", |a, v| a.sized(Style::Context, v)),
    Opt::digits("", |a, lines| a.old_context = Some(lines as usize)),
    Opt::flag("-e --ed", "print an ed script", |a| a.styles.push(Style::Ed)),
    Opt::flag("-n --rcs", "print an RCS diff", |a| a.styles.push(Style::Rcs)),
    Opt::flag("-y --side-by-side", "print two columns", |a| a.styles.push(Style::SideBySide)),
    Opt::value("-W --width", "NUM", "make them NUM wide in all (130)", |a, v| {
        number(&v, 1, "width").map(|width| a.width = Some(width))
    }),
    Opt::flag("--left-column", "print common lines only on the left", |a| a.left_column = true),
    Opt::flag("--suppress-common-lines", "leave common lines out", |a| a.suppress_common = true),
    Opt::flag("-p --show-c-function", "show the function of each hunk", |a| {
        a.c_functions = true;
        a.headings.push(b"^[[:alpha:]$_]".into());
    }),
    Opt::value("-F --show-function-line", "RE", "show the last line that matches RE", |a, v| {
        push(&mut a.headings, v)
    }),
    Opt::value("-L --label", "LABEL", "print LABEL for a name and time (twice)", |a, v| {
        a.labels.push(v);
        if a.labels.len() > 2 { Err(Error::new("too many file label options")) } else { Ok(()) }
    }),
    Opt::flag("-t --expand-tabs", "print tabs as spaces", |a| a.expand_tabs = true),
    Opt::flag("-T --initial-tab", "put a tab before each line", |a| a.initial_tab = true),
    Opt::value("--tabsize", "NUM", "have a tab stop every NUM columns (8)", |a, v| {
        number(&v, 1, "tabsize").map(|size| a.tab_size = Some(size))
    }),
    Opt::flag("--suppress-blank-empty", "print no blank before an empty line", |a| {
        a.suppress_blank_empty = true
    }),
    Opt::flag("-r --recursive", "compare subdirectories too", |a| a.recursive = true),
    Opt::flag("--no-dereference", "do not follow symbolic links", |a| a.no_dereference = true),
    Opt::flag("-N --new-file", "take a missing file as empty", |a| a.absent_is_empty = [true; 2]),
    Opt::flag("-P --unidirectional-new-file", "the same, for OLD only", |a| {
        a.absent_is_empty[0] = true
    }),
    Opt::flag("--ignore-file-name-case", "pair names in either case", |a| {
        a.ignore_name_case = true
    }),
    Opt::flag("--no-ignore-file-name-case", "", |a| a.ignore_name_case = false),
    Opt::value("-x --exclude", "GLOB", "skip names that match GLOB", |a, v| {
        push(&mut a.excluded, v)
    }),
    Opt::value("-X --exclude-from", "FILE", "skip names that match a line of FILE", |a, v| {
        let text = input::read(&v).map_err(|error| Error::io(&v, &error))?;
        a.excluded.extend(text.lines().map(|line| line.trim_ascii_end().to_vec()));
        Ok(())
    }),
    Opt::value("-S --starting-file", "NAME", "skip the names before NAME", |a, v| {
        set(&mut a.starting_file, v)
    }),
    Opt::value("--from-file", "OLD", "compare OLD to every operand", |a, v| {
        set(&mut a.from_file, v)
    }),
    Opt::value("--to-file", "NEW", "compare every operand to NEW", |a, v| set(&mut a.to_file, v)),
    Opt::flag("-i --ignore-case", "ignore the case of letters", |a| a.equality.ignore_case = true),
    Opt::flag("-E --ignore-tab-expansion", "take tabs as spaces", |a| {
        a.equality.expand_tabs = true
    }),
    Opt::flag("-Z --ignore-trailing-space", "ignore space at the end of a line", |a| {
        a.ignore(Spacing::Trailing)
    }),
    Opt::flag("-b --ignore-space-change", "ignore the amount of space", |a| {
        a.ignore(Spacing::Amount)
    }),
    Opt::flag("-w --ignore-all-space", "ignore all space", |a| a.ignore(Spacing::All)),
    Opt::flag("-B --ignore-blank-lines", "ignore changes to blank lines alone", |a| {
        a.ignore_blank_lines = true
    }),
    Opt::value(
        "-I --ignore-matching-lines",
        "RE",
        "ignore changes whose lines all match RE",
        |a, v| push(&mut a.ignored, v),
    ),
    Opt::flag("-a --text", "take every file as text", |a| a.text = true),
    Opt::flag("--strip-trailing-cr", "read CRLF as LF", |a| a.strip_cr = true),
    Opt::value("-D --ifdef", "NAME", "merge the files with #ifdef NAME", |a, v| a.ifdef(&v)),
    Opt::value("--line-format", "FMT", "print each line with FMT", |a, v| {
        (0..3).try_for_each(|kind| a.line_format(kind, v.clone()))
    }),
    Opt::value("--old-line-format", "FMT", "the same, for removed lines", |a, v| {
        a.line_format(0, v)
    }),
    Opt::value("--new-line-format", "FMT", "for added lines", |a, v| a.line_format(1, v)),
    Opt::value("--unchanged-line-format", "FMT", "for common lines", |a, v| a.line_format(2, v)),
    Opt::value("--old-group-format", "FMT", "print runs of removed lines with FMT", |a, v| {
        a.group_format(0, v)
    }),
    Opt::value("--new-group-format", "FMT", "runs of added lines", |a, v| a.group_format(1, v)),
    Opt::value("--unchanged-group-format", "FMT", "runs of common lines", |a, v| {
        a.group_format(2, v)
    }),
    Opt::value("--changed-group-format", "FMT", "runs of replaced lines", |a, v| {
        a.group_format(3, v)
    }),
    Opt::flag("-d --minimal", "find a shortest diff, at any cost", |a| a.minimal = true),
    Opt::value("--horizon-lines", "NUM", "let changes slide NUM lines into common ends", |a, v| {
        number(&v, 0, "horizon length").map(|lines| a.horizon = lines)
    }),
    Opt::flag("-H --speed-large-files --binary", "", |_| ()),
    Opt::optional("--color", "WHEN", "colour the output: never, always or auto", |a, when| {
        a.color = match when.as_ref().map_or(&b"auto"[..], |when| when.as_bytes()) {
            b"never" => false,
            b"always" => true,
            b"auto" => rustix::termios::isatty(rustix::stdio::stdout()),
            other => return Err(Error::usage(format!("invalid color '{}'", other.as_bstr()))),
        };
        Ok(())
    }),
    Opt::version("-v --version"),
];

fn push(list: &mut Vec<Vec<u8>>, value: OsString) -> Result<()> {
    list.push(value.into_vec());
    Ok(())
}

fn set<T>(slot: &mut Option<T>, value: T) -> Result<()> {
    *slot = Some(value);
    Ok(())
}

/// A count, capped so that sums of a few cannot overflow.
fn number(value: &OsString, least: usize, what: &str) -> Result<usize> {
    let number = value.to_str().and_then(|text| text.parse::<u128>().ok());
    number
        .map(|number| number.min(u32::MAX.into()) as usize)
        .filter(|&number| number >= least)
        .ok_or_else(|| Error::usage(format!("invalid {what} '{}'", value.display())))
}

impl Args {
    fn usual(&mut self, style: Style) {
        self.styles.push(style);
        self.usual_context = true;
    }

    fn sized(&mut self, style: Style, lines: Option<OsString>) -> Result<()> {
        self.styles.push(style);
        let lines = lines.map_or(Ok(3), |lines| number(&lines, 0, "context length"))?;
        self.context = self.context.max(Some(lines));
        Ok(())
    }

    fn ignore(&mut self, spacing: Spacing) {
        self.equality.ignored = self.equality.ignored.max(spacing);
    }

    fn line_format(&mut self, kind: usize, format: OsString) -> Result<()> {
        self.styles.push(Style::Formatted);
        set(&mut self.line_formats[kind], format.into_vec())
    }

    fn group_format(&mut self, kind: usize, format: OsString) -> Result<()> {
        self.styles.push(Style::Formatted);
        set(&mut self.group_formats[kind], format.into_vec())
    }

    fn ifdef(&mut self, name: &OsString) -> Result<()> {
        let formats = [
            "#ifndef @\n%<#endif /* ! @ */\n",
            "#ifdef @\n%>#endif /* @ */\n",
            "%=",
            "#ifndef @\n%<#else /* @ */\n%>#endif /* @ */\n",
        ];
        formats.iter().enumerate().try_for_each(|(kind, format)| {
            let format = format.as_bytes().replace("@", name.as_bytes());
            self.group_format(kind, OsString::from_vec(format))
        })
    }
}

/// The options, resolved against each other and compiled.
pub struct Settings {
    pub args: Args,
    pub style: Style,
    pub context: usize,
    /// How many lines of the files' common start and end take part in the comparison.
    pub horizon: usize,
    pub width: usize,
    pub tab_size: usize,
    pub ignored: Option<Regex>,
    pub headings: Option<Regex>,
    pub excluded: Vec<glob::Pattern>,
    /// The options as they are repeated above each pair of files from a directory.
    pub switches: String,
}

impl Settings {
    /// Parses the call's arguments, and returns the operands too.
    pub fn parse(call: &mut Call) -> Result<(Self, Vec<OsString>)> {
        let parser = Parser::new(OPTIONS).on_operand(|args, operand| {
            args.operands.push(operand);
            Ok(())
        });
        let (mut args, _) = parser.parse(call)?;
        let operands = std::mem::take(&mut args.operands);
        let mut words = call.args().to_vec();
        for operand in operands.iter().rev() {
            if let Some(at) = words.iter().rposition(|word| word == operand) {
                words.remove(at);
            }
        }
        let switches = words.iter().map(|word| format!(" {}", shell_word(word))).collect();
        Ok((Self::new(args, switches)?, operands))
    }

    pub fn new(args: Args, switches: String) -> Result<Self> {
        let implied = if args.c_functions { Style::Context } else { Style::Normal };
        let style = args.styles.first().copied().unwrap_or(implied);
        if args.styles.iter().any(|&other| other != style) {
            return Err(Error::usage("conflicting output style options"));
        }
        let usual = (args.usual_context && args.old_context.is_none()).then_some(3);
        let context = match style {
            Style::Unified | Style::Context => {
                args.context.max(args.old_context).max(usual).unwrap_or(3).min(u32::MAX as usize)
            }
            _ => 0,
        };
        let options =
            glob::GlobOptions { ignore_case: args.ignore_name_case, ..Default::default() };
        Ok(Self {
            style,
            context,
            horizon: args.horizon.max(context),
            width: args.width.unwrap_or(130),
            tab_size: args.tab_size.unwrap_or(8),
            ignored: any_of(&args.ignored)?,
            headings: any_of(&args.headings)?,
            excluded: args.excluded.iter().map(|text| glob::Pattern::new(text, options)).collect(),
            switches,
            args,
        })
    }

    /// Whether files whose bytes differ can still count as the same.
    pub fn overlooks_changes(&self) -> bool {
        let Args { equality, ignore_blank_lines, strip_cr, .. } = self.args;
        !equality.is_exact() || ignore_blank_lines || strip_cr || self.ignored.is_some()
    }

    /// Whether files that are the same still give output.
    pub fn prints_common_lines(&self) -> bool {
        !self.args.brief
            && (self.style == Style::Formatted
                || (self.style == Style::SideBySide && !self.args.suppress_common))
    }
}

fn any_of(patterns: &[Vec<u8>]) -> Result<Option<Regex>> {
    if patterns.is_empty() {
        return Ok(None);
    }
    let patterns: Vec<&[u8]> = patterns.iter().map(Vec::as_slice).collect();
    let options = RegexOptions::new(Syntax::Basic).dialect(Dialect::Grep).utf8(locale::is_utf8());
    Ok(Some(Regex::any_of(&patterns, options)?))
}
