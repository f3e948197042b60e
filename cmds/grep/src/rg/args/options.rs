//! The table of rg's options, and the readers of their values.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::options::{Opt, number};
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};
use bstr::ByteVec;

use super::{Args, Case, Engine, Report, SortKey, TypeRule};
use crate::decode::Encoding;
use crate::patterns;
use crate::stdout::Stdout;

#[rustfmt::skip]
pub const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-e --regexp", "PATTERN", "search for PATTERN; may be repeated", |a, v| add(a.patterns.get_or_insert_default(), v.into_vec())),
    Opt::value("-f --file", "FILE", "take patterns from FILE, one a line", pattern_file),
    Opt::flag("-F --fixed-strings", "patterns are plain text", |a| a.fixed = true),
    Opt::flag("-P --pcre2", "allow look-around and back-references", |a| a.engine = Engine::Perl),
    Opt::value("--engine", "NAME", "default, pcre2 or auto", engine),
    Opt::flag("-i --ignore-case", "let letters match in either case", |a| a.case = Case::Ignored),
    Opt::flag("-S --smart-case", "as -i, if the pattern has no capital", |a| a.case = Case::Smart),
    Opt::flag("-s --case-sensitive", "undo -i and -S", |a| a.case = Case::Sensitive),
    Opt::flag("-w --word-regexp", "match whole words only", |a| (a.words, a.whole_lines) = (true, false)),
    Opt::flag("-x --line-regexp", "match whole lines only", |a| (a.words, a.whole_lines) = (false, true)),
    Opt::flag("-v --invert-match", "select the lines that do not match", |a| a.invert = true),
    Opt::flag("-U --multiline", "let matches span lines", |a| a.multiline = true),
    Opt::flag("--multiline-dotall", "with -U, let . match a newline", |a| a.dot_all = true),
    Opt::flag("--crlf", "let $ match before CR LF", |a| a.crlf = true),
    Opt::flag("--no-unicode --no-pcre2-unicode", "match bytes, with ASCII classes", |a| a.no_unicode = true),
    Opt::flag("--null-data", "lines end in NUL", |a| a.null_data = true),
    Opt::value("-E --encoding", "NAME", "auto, none, or a label such as utf-16le, latin1 or sjis", encoding),
    Opt::flag("-a --text", "take binary files as text", |a| (a.text, a.binary) = (true, false)),
    Opt::flag("--binary", "say which binary files match", |a| (a.text, a.binary) = (false, true)),
    Opt::flag("-z --search-zip", "read .gz, .bz2, .xz, .lzma and .zst files", |a| a.search_zip = true),
    Opt::flag("--stop-on-nonmatch", "leave a file at the first other line after a match", |a| a.stop_on_nonmatch = true),
    Opt::value("-m --max-count", "NUM", "stop after NUM selected lines of a file", |a, v| number(&v, "max count").map(|n| a.max_count = Some(n))),
    Opt::value("-j --threads", "NUM", "search on NUM threads", |a, v| number(&v, "thread count").map(|n| a.threads = Some(n).filter(|&n| n > 0))),

    Opt::value("-g --glob", "GLOB", "search only what matches GLOB; !GLOB excludes", |a, v| add(&mut a.globs, (text(v)?, false))),
    Opt::value("--iglob", "GLOB", "as -g, in either case", |a, v| add(&mut a.globs, (text(v)?, true))),
    Opt::flag("--glob-case-insensitive", "take each -g as --iglob", |a| a.globs_fold = true),
    Opt::value("-t --type", "TYPE", "search only files of TYPE", |a, v| add(&mut a.types, (TypeRule::Select, text(v)?))),
    Opt::value("-T --type-not", "TYPE", "skip files of TYPE", |a, v| add(&mut a.types, (TypeRule::Negate, text(v)?))),
    Opt::value("--type-add", "TYPE:GLOB", "add GLOB to TYPE", |a, v| add(&mut a.types, (TypeRule::Add, text(v)?))),
    Opt::value("--type-clear", "TYPE", "forget the globs of TYPE", |a, v| add(&mut a.types, (TypeRule::Clear, text(v)?))),
    Opt::flag("--type-list", "list the types", |a| a.lists_types = true),
    Opt::flag("-. --hidden", "search hidden files too", |a| a.hidden = true),
    Opt::flag("-u --unrestricted", "--no-ignore; twice --hidden; thrice --binary", unrestrict),
    Opt::flag("--no-ignore", "obey no ignore file", |a| a.ignore_nothing(true)),
    Opt::flag("--no-ignore-dot", "not .ignore and .rgignore", |a| a.no_ignore.dot = true),
    Opt::flag("--no-ignore-vcs", "not git's", |a| a.no_ignore.vcs = true),
    Opt::flag("--no-ignore-exclude", "not .git/info/exclude", |a| a.no_ignore.exclude = true),
    Opt::flag("--no-ignore-global", "not git's global one", |a| a.no_ignore.global = true),
    Opt::flag("--no-ignore-parent", "not those above the directories searched", |a| a.no_ignore.parent = true),
    Opt::flag("--no-ignore-files", "not those of --ignore-file", |a| a.no_ignore.files = true),
    Opt::flag("--no-require-git", "obey .gitignore outside a repository too", |a| a.no_require_git = true),
    Opt::value("--ignore-file", "FILE", "obey FILE too", |a, v| add(&mut a.ignore_files, v)),
    Opt::flag("--ignore-file-case-insensitive", "match ignore rules in either case", |a| a.ignore_files_fold = true),
    Opt::value("-d --max-depth --maxdepth", "NUM", "go at most NUM levels down", |a, v| number(&v, "depth").map(|n| a.max_depth = Some(n))),
    Opt::value("--max-filesize", "SIZE", "skip larger files; takes K, M and G", |a, v| size(&v).map(|n| a.max_size = Some(n))),
    Opt::flag("-L --follow", "follow symbolic links", |a| a.follow = true),
    Opt::flag("--one-file-system", "cross no mount point", |a| a.one_file_system = true),
    Opt::value("--sort", "KEY", "path, modified, accessed, created or none", |a, v| sort(a, &v, false)),
    Opt::value("--sortr", "KEY", "the same, reversed", |a, v| sort(a, &v, true)),

    Opt::flag("--files", "list the files that would be searched", |a| a.lists_files = true),
    Opt::flag("-l --files-with-matches", "name the files that match", |a| a.list(Report::MatchingFiles)),
    Opt::flag("--files-without-match", "name the files that do not", |a| a.list(Report::OtherFiles)),
    Opt::flag("-c --count", "count the selected lines of each file", |a| a.report = Report::Count),
    Opt::flag("--count-matches", "count the matches of each file", |a| a.report = Report::CountMatches),
    Opt::flag("--include-zero", "print counts of 0 too", |a| a.include_zero = true),
    Opt::flag("--json", "print JSON lines", |a| a.json = true),
    Opt::flag("-q --quiet", "print nothing, and stop at the first match", |a| a.quiet = true),
    Opt::flag("--stats", "end with totals", |a| a.stats = true),
    Opt::value("-A --after-context", "NUM", "print NUM lines after each match", |a, v| a.lines(&v).map(|n| a.after = n)),
    Opt::value("-B --before-context", "NUM", "print NUM lines before each match", |a, v| a.lines(&v).map(|n| a.before = n)),
    Opt::value("-C --context", "NUM", "print NUM lines on both sides", |a, v| a.lines(&v).map(|n| a.context = n)),
    Opt::flag("--passthru --passthrough", "print every line", |a| (a.passthru, a.before, a.after, a.context) = (true, None, None, None)),
    Opt::flag("-n --line-number", "print line numbers", |a| a.line_number = Some(true)),
    Opt::flag("-N --no-line-number", "print none", |a| a.line_number = Some(false)),
    Opt::flag("--column", "print the column of the first match", |a| a.column = Some(true)),
    Opt::flag("-b --byte-offset", "print byte offsets", |a| a.byte_offset = true),
    Opt::flag("-H --with-filename", "print file names", |a| a.with_filename = Some(true)),
    Opt::flag("-I --no-filename", "print none", |a| a.with_filename = Some(false)),
    Opt::flag("--heading", "print each name once, above its lines", |a| a.heading = Some(true)),
    Opt::flag("--no-heading", "print it on each line", |a| a.heading = Some(false)),
    Opt::flag("-o --only-matching", "print each match, not its line", |a| a.only_matching = true),
    Opt::flag("--vimgrep", "print a line for each match, with its column", |a| a.vimgrep = true),
    Opt::value("-r --replace", "TEXT", "print TEXT for each match; $1 is a group", |a, v| set(&mut a.replacement, v.into_vec())),
    Opt::value("-M --max-columns", "NUM", "leave out lines of over NUM bytes", |a, v| number(&v, "column count").map(|n| a.max_columns = n)),
    Opt::flag("--max-columns-preview", "print the start of such lines", |a| a.preview = true),
    Opt::flag("--trim", "leave out the space that starts a line", |a| a.trim = true),
    Opt::flag("-0 --null", "end file names with NUL", |a| a.null = true),
    Opt::value("--path-separator", "BYTE", "print BYTE for / in names", path_separator),
    Opt::value("--context-separator", "SEP", "print SEP between groups of context", |a, v| { a.no_context_separator = false; set(&mut a.context_separator, unescape(&v)) }),
    Opt::flag("--no-context-separator", "print nothing between them", |a| a.no_context_separator = true),
    Opt::value("--field-match-separator", "SEP", "print SEP for : in selected lines", |a, v| set(&mut a.match_field_separator, unescape(&v))),
    Opt::value("--field-context-separator", "SEP", "print SEP for - in context", |a, v| set(&mut a.context_field_separator, unescape(&v))),
    Opt::value("--color", "WHEN", "never, auto, always or ansi", color),
    Opt::value("--colors", "SPEC", "set a colour, as in match:fg:blue", |a, v| a.colors.apply(&text(v)?)),
    Opt::flag("-p --pretty", "--color always --heading -n", |a| (a.color, a.heading, a.line_number) = (Some(true), Some(true), Some(true))),
    Opt::flag("--line-buffered", "write each line at once", |a| a.line_buffered = true),
    Opt::flag("--no-messages", "say nothing of unreadable files", |a| a.no_messages = true),
    Opt::flag("--no-ignore-messages", "say nothing of bad ignore files", |a| a.no_ignore_messages = true),
    Opt::flag("--no-config", "do not read $RIPGREP_CONFIG_PATH", |_| {}),
    Opt::help("-h --help"),
    Opt::version("-V --version"),

    Opt::flag("--auto-hybrid-regex", "", |a| a.engine = Engine::Auto),
    Opt::flag("--no-pcre2 --no-auto-hybrid-regex", "", |a| a.engine = Engine::Default),
    Opt::flag("--no-fixed-strings", "", |a| a.fixed = false),
    Opt::flag("--no-multiline", "", |a| a.multiline = false),
    Opt::flag("--no-multiline-dotall", "", |a| a.dot_all = false),
    Opt::flag("--no-crlf", "", |a| a.crlf = false),
    Opt::flag("--unicode --pcre2-unicode", "", |a| a.no_unicode = false),
    Opt::flag("--no-encoding", "", |a| a.encoding = Encoding::Marked),
    Opt::flag("--no-text --no-binary", "", |a| (a.text, a.binary) = (false, false)),
    Opt::flag("--no-glob-case-insensitive", "", |a| a.globs_fold = false),
    Opt::flag("--no-hidden", "", |a| a.hidden = false),
    Opt::flag("--ignore", "", |a| a.ignore_nothing(false)),
    Opt::flag("--ignore-dot", "", |a| a.no_ignore.dot = false),
    Opt::flag("--ignore-vcs", "", |a| a.no_ignore.vcs = false),
    Opt::flag("--ignore-exclude", "", |a| a.no_ignore.exclude = false),
    Opt::flag("--ignore-global", "", |a| a.no_ignore.global = false),
    Opt::flag("--ignore-parent", "", |a| a.no_ignore.parent = false),
    Opt::flag("--ignore-files", "", |a| a.no_ignore.files = false),
    Opt::flag("--require-git", "", |a| a.no_require_git = false),
    Opt::flag("--no-follow", "", |a| a.follow = false),
    Opt::flag("--no-one-file-system", "", |a| a.one_file_system = false),
    Opt::flag("--sort-files --no-sort-files", "", |a| (a.sort, a.reverse) = (None, false)),
    Opt::flag("--no-json", "", |a| a.json = false),
    Opt::flag("--no-stats", "", |a| a.stats = false),
    Opt::flag("--no-column", "", |a| a.column = Some(false)),
    Opt::flag("--no-max-columns-preview", "", |a| a.preview = false),
    Opt::flag("--no-trim", "", |a| a.trim = false),
    Opt::flag("--no-search-zip", "", |a| a.search_zip = false),
    Opt::flag("--no-byte-offset", "", |a| a.byte_offset = false),
    Opt::flag("--no-invert-match", "", |a| a.invert = false),
    Opt::flag("--no-include-zero", "", |a| a.include_zero = false),
    Opt::flag("--no-ignore-file-case-insensitive", "", |a| a.ignore_files_fold = false),
    Opt::flag("--ignore-messages", "", |a| a.no_ignore_messages = false),
    Opt::value("--hyperlink-format", "", "", |a, v| { a.wants_hyperlinks = !v.is_empty() && v != "none"; Ok(()) }),
    Opt::value("--pre", "", "", |_, v| if v.is_empty() { Ok(()) } else { Err(Error::new("--pre is not supported: pipe the command's output to rg")) }),
    Opt::flag("--messages", "", |a| a.no_messages = false),
    Opt::flag("--block-buffered --no-line-buffered", "", |a| a.line_buffered = false),
    // These tune ripgrep's speed and never its answers, or turn off what is not here.
    Opt::flag("--mmap --no-mmap --no-pre", "", |_| {}),
    Opt::value("--hostname-bin --pre-glob", "", "", |_, _| Ok(())),
    Opt::value("--dfa-size-limit --regex-size-limit", "SIZE", "", |_, v| size(&v).map(drop)),
];

fn add<T>(list: &mut Vec<T>, value: T) -> Result<()> {
    list.push(value);
    Ok(())
}

fn set<T>(setting: &mut Option<T>, value: T) -> Result<()> {
    *setting = Some(value);
    Ok(())
}

fn invalid(option: &str, value: &OsStr) -> Error {
    Error::usage(format!("invalid or unsupported value {} for {option}", quote(value)))
}

fn text(value: OsString) -> Result<String> {
    value.into_string().map_err(|value| Error::new(format!("{} is not UTF-8", quote(value))))
}

fn unescape(value: &OsStr) -> Vec<u8> {
    Vec::unescape_bytes(value.to_string_lossy())
}

fn size(value: &OsStr) -> Result<u64> {
    let (digits, shift) = match value.as_bytes() {
        [digits @ .., b'K'] => (digits, 10),
        [digits @ .., b'M'] => (digits, 20),
        [digits @ .., b'G'] => (digits, 30),
        digits => (digits, 0),
    };
    number::<u64>(OsStr::from_bytes(digits), "size").map(|count| count.saturating_mul(1 << shift))
}

fn pattern_file(args: &mut Args, file: OsString) -> Result<()> {
    for mut pattern in patterns::read(&file)? {
        pattern.pop_if(|byte| *byte == b'\r');
        args.patterns.get_or_insert_default().push(pattern);
    }
    args.patterns.get_or_insert_default();
    args.has_read_stdin |= file == "-";
    Ok(())
}

fn unrestrict(args: &mut Args) {
    args.unrestricted = args.unrestricted.saturating_add(1);
    match args.unrestricted {
        1 => args.ignore_nothing(true),
        2 => args.hidden = true,
        _ => args.binary = true,
    }
}

fn engine(args: &mut Args, name: OsString) -> Result<()> {
    args.engine = match name.as_bytes() {
        b"default" => Engine::Default,
        b"pcre2" => Engine::Perl,
        b"auto" => Engine::Auto,
        _ => return Err(invalid("--engine", &name)),
    };
    Ok(())
}

fn encoding(args: &mut Args, label: OsString) -> Result<()> {
    let encoding = label.to_str().and_then(Encoding::from_label);
    args.encoding = encoding.ok_or_else(|| invalid("-E (--encoding)", &label))?;
    Ok(())
}

fn sort(args: &mut Args, key: &OsStr, reverse: bool) -> Result<()> {
    args.reverse = reverse;
    args.sort = match key.as_bytes() {
        b"none" => None,
        b"path" => reverse.then_some(SortKey::Path),
        b"modified" => Some(SortKey::Modified),
        b"accessed" => Some(SortKey::Accessed),
        b"created" => Some(SortKey::Created),
        _ => return Err(invalid("--sort", key)),
    };
    Ok(())
}

fn path_separator(args: &mut Args, value: OsString) -> Result<()> {
    args.path_separator = match unescape(&value)[..] {
        [] => None,
        [byte] => Some(byte),
        _ => return Err(invalid("--path-separator", &value)),
    };
    Ok(())
}

fn color(args: &mut Args, when: OsString) -> Result<()> {
    args.color = Some(match when.as_bytes() {
        b"always" | b"ansi" => true,
        b"never" => false,
        b"auto" => Stdout::shows_color(),
        _ => return Err(invalid("--color", &when)),
    });
    Ok(())
}
