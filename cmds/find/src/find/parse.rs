//! The command line: starting points, and the operators of the expression.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Result, input, options};
use bstr::ByteSlice;

use super::entry::{Links, Nanoseconds};
use super::evaluate::Effects;
use super::expression::{Expression, Sink, Style};
use super::quoted;
use super::regex_type::{self, RegexType};
use super::walk::Settings;

const MAX_DEPTH: usize = 500;

pub struct Search {
    pub roots: Vec<Vec<u8>>,
    pub expression: Expression,
    pub settings: Settings,
    pub effects: Effects,
}

pub(super) struct Parser<'c> {
    pub call: &'c mut Call,
    pub words: VecDeque<Vec<u8>>,
    pub settings: Settings,
    pub effects: Effects,
    pub regex_type: RegexType,
    /// Whether to warn of what is valid, but probably not meant.
    pub warns: bool,
    pub traces_commands: bool,
    /// After `-daystart`, the end of today, which ages are then measured from.
    pub end_of_day: Option<Nanoseconds>,
    pub roots_file: Option<Vec<u8>>,
    /// The primaries so far.
    pub seen: Vec<String>,
    depth: usize,
}

pub fn parse(call: &mut Call) -> Result<Search> {
    let mut parser = Parser {
        words: call.args().iter().map(|word| word.as_bytes().to_vec()).collect(),
        call,
        settings: Settings {
            root_links: Links::Keep,
            links: Links::Keep,
            min_depth: 0,
            max_depth: usize::MAX,
            contents_first: false,
            one_file_system: false,
        },
        effects: Effects::default(),
        regex_type: regex_type::DEFAULT,
        warns: rustix::termios::isatty(rustix::stdio::stdin()),
        traces_commands: false,
        end_of_day: None,
        roots_file: None,
        seen: Vec::new(),
        depth: 0,
    };
    parser.leading_options()?;
    let starts_expression = |word: &mut Vec<u8>| matches!(word[..], [b'-', _, ..] | [b'(' | b'!']);
    let mut roots: Vec<_> =
        std::iter::from_fn(|| parser.words.pop_front_if(|word| !starts_expression(word))).collect();
    let expression = parser.whole_expression()?;
    match (&parser.roots_file, roots.first()) {
        (Some(_), Some(root)) => {
            let message = format!(
                "extra operand {}\nfile operands cannot be combined with -files0-from",
                quoted(root)
            );
            return Err(Error::new(message));
        }
        (Some(file), None) => roots = read_roots(file)?,
        (None, None) => roots.push(b".".to_vec()),
        (None, Some(_)) => {}
    }
    Ok(Search { roots, expression, settings: parser.settings, effects: parser.effects })
}

fn read_roots(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    let list = input::read(OsStr::from_bytes(file)).map_err(|error| {
        Error::new(format!("cannot open {} for reading: {}", quoted(file), cause(&error)))
    })?;
    Ok(list
        .split_inclusive(|&byte| byte == 0)
        .map(|name| name.strip_suffix(b"\0").unwrap_or(name).to_vec())
        .collect())
}

fn joined(mut parts: Vec<Expression>, join: fn(Vec<Expression>) -> Expression) -> Expression {
    if parts.len() == 1 { parts.remove(0) } else { join(parts) }
}

impl Parser<'_> {
    fn peek(&self) -> Option<&[u8]> {
        self.words.front().map(Vec::as_slice)
    }

    fn leading_options(&mut self) -> Result<()> {
        loop {
            let settings = &mut self.settings;
            match self.words.front().map_or(&[][..], Vec::as_slice) {
                b"-H" => (settings.root_links, settings.links) = (Links::Follow, Links::Keep),
                b"-L" => (settings.root_links, settings.links) = (Links::Follow, Links::Follow),
                b"-P" => (settings.root_links, settings.links) = (Links::Keep, Links::Keep),
                // The level changes only the order in which GNU find tries its tests.
                [b'-', b'O', b'0'..=b'9'] => {}
                b"-D" => {
                    self.words.pop_front();
                    self.debug_options()?;
                }
                b"--" => {
                    self.words.pop_front();
                    break;
                }
                _ => break,
            }
            self.words.pop_front();
        }
        Ok(())
    }

    /// Reads the list after `-D`, which is the next word.
    fn debug_options(&mut self) -> Result<()> {
        const HELP: &str = "-D exec prints each command before it starts. There is nothing to show for\n\
                            opt, rates, search, stat, time or tree.\n";
        let list = self.peek().filter(|list| !list.is_empty()).map(<[u8]>::to_vec);
        let list = list.ok_or_else(|| Error::usage("Missing argument after the -D option."))?;
        for flag in list.split_str(",") {
            match flag {
                b"help" => return Err(options::print_help(self.call, HELP)),
                b"exec" | b"all" => self.traces_commands = true,
                b"opt" | b"rates" | b"search" | b"stat" | b"time" | b"tree" => self
                    .call
                    .warn(format!("-D {} is not supported, and shows nothing", flag.as_bstr())),
                _ => self.call.warn(format!("Ignoring unrecognised debug flag {}", quoted(flag))),
            }
        }
        Ok(())
    }

    /// Warns of an option that holds for the whole search, but comes after a test.
    fn check_order(&mut self, name: &str) {
        const GLOBAL: &str = "-d -depth -maxdepth -mindepth -mount -xdev -noleaf -files0-from -ignore_readdir_race -noignore_readdir_race";
        const POSITIONAL: &str = "-daystart -follow -regextype -warn -nowarn";
        let is_among = |list: &str, name: &str| list.split(' ').any(|it| it == name);
        if self.warns
            && is_among(GLOBAL, name)
            && let Some(test) =
                self.seen.iter().find(|it| !is_among(GLOBAL, it) && !is_among(POSITIONAL, it))
        {
            self.call.warn(format!(
                "warning: the global option {name} comes after {test}, but affects it too"
            ));
        }
    }

    fn whole_expression(&mut self) -> Result<Expression> {
        let expression =
            if self.words.is_empty() { Expression::Constant(true) } else { self.list()? };
        if !self.words.is_empty() {
            return Err(Error::new("you have too many ')'"));
        }
        let has = |names: &[&str]| self.seen.iter().any(|name| names.contains(&name.as_str()));
        if has(&["-delete"]) && has(&["-prune"]) && !has(&["-depth", "-d"]) {
            return Err(Error::new(
                "The -delete action automatically turns on -depth, but -prune does nothing when -depth is \
                 in effect.  If you want to carry on anyway, just explicitly use the -depth option.",
            ));
        }
        if has(&["-ok", "-okdir"]) && self.roots_file.as_deref() == Some(b"-") {
            return Err(Error::new(
                "option -files0-from reading from standard input cannot be combined with -ok, -okdir",
            ));
        }
        let acts = !self.effects.commands.is_empty()
            || has(&[
                "-print", "-print0", "-printf", "-ls", "-fprint", "-fprint0", "-fprintf", "-fls",
                "-delete",
            ]);
        let print = Expression::Print(Sink::Stdout, Style::Path(b'\n'));
        Ok(if acts { expression } else { Expression::All(vec![expression, print]) })
    }

    /// Takes one of `operators` if it comes next. An expression must follow it.
    fn operator(&mut self, operators: &[&str]) -> Result<bool> {
        let Some(operator) =
            operators.iter().find(|operator| self.peek() == Some(operator.as_bytes()))
        else {
            return Ok(false);
        };
        self.words.pop_front();
        match self.peek() {
            None => Err(Error::new(format!("expected an expression after '{operator}'"))),
            Some(b")") => {
                Err(Error::new(format!("expected an expression between '{operator}' and ')'")))
            }
            Some(_) => Ok(true),
        }
    }

    fn separated(
        &mut self,
        operators: &[&str],
        part: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Vec<Expression>> {
        let mut parts = vec![part(self)?];
        while self.operator(operators)? {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn list(&mut self) -> Result<Expression> {
        Ok(joined(self.separated(&[","], Self::alternatives)?, Expression::Each))
    }

    fn alternatives(&mut self) -> Result<Expression> {
        Ok(joined(self.separated(&["-o", "-or"], Self::conjunction)?, Expression::Any))
    }

    fn conjunction(&mut self) -> Result<Expression> {
        let mut parts = vec![self.operand()?];
        while self.operator(&["-a", "-and"])?
            || !matches!(self.peek(), None | Some(b")" | b"," | b"-o" | b"-or"))
        {
            parts.push(self.operand()?);
        }
        Ok(joined(parts, Expression::All))
    }

    fn operand(&mut self) -> Result<Expression> {
        let mut is_negated = false;
        while self.operator(&["!", "-!", "-not"])? {
            is_negated = !is_negated;
        }
        let word = self.words.pop_front().unwrap_or_default();
        let operand = match &word[..] {
            b"(" => self.group()?,
            b"-a" | b"-and" | b"-o" | b"-or" | b"," => {
                let word = word.as_bstr();
                return Err(Error::new(format!(
                    "invalid expression; you have used a binary operator '{word}' with nothing before it."
                )));
            }
            [b'-', _, ..] => {
                let name = word.to_str_lossy().into_owned();
                self.check_order(&name);
                let primary = self.primary(&name)?;
                self.seen.push(name);
                primary
            }
            _ => return Err(self.stray(&word)),
        };
        Ok(if is_negated { Expression::Not(Box::new(operand)) } else { operand })
    }

    fn group(&mut self) -> Result<Expression> {
        const UNCLOSED: &str =
            "invalid expression; I was expecting to find a ')' somewhere but did not see one.";
        match self.peek() {
            None => return Err(Error::new(UNCLOSED)),
            Some(b")") => {
                return Err(Error::new("invalid expression; empty parentheses are not allowed."));
            }
            _ if self.depth == MAX_DEPTH => {
                return Err(Error::new(format!(
                    "parentheses are nested more than {MAX_DEPTH} deep"
                )));
            }
            _ => self.depth += 1,
        }
        let inner = self.list()?;
        self.depth -= 1;
        self.words.pop_front().map(|_| inner).ok_or_else(|| Error::new(UNCLOSED))
    }

    fn stray(&mut self, word: &[u8]) -> Error {
        self.call.warn([b"paths must precede expression: `", word, b"'"].concat());
        match self.seen.last().filter(|_| std::fs::exists(OsStr::from_bytes(word)).unwrap_or(false))
        {
            Some(last) => {
                Error::new(format!("possible unquoted pattern after predicate `{last}'?"))
            }
            None => Error::silent(1),
        }
    }
}
