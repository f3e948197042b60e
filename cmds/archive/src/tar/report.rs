//! What `tar` prints: the members that it handles, and its troubles.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::mode::mode_letters;
use agentbox_common::time::Zone;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::{cause, quote, shell_quote, shell_word};
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;

use super::args::Args;
use super::header::{BLOCK, Header, Kind};
use super::names::split_unsafe_prefix;
use crate::{as_path, format_time};

/// A name with backslashes and what cannot be printed escaped.
pub fn escaped(name: &[u8]) -> String {
    if name.iter().all(|&byte| matches!(byte, b' '..=b'~') && byte != b'\\') {
        return name.to_str_lossy().into_owned();
    }
    let quoted = quote(as_path(name));
    let mut inside = quoted.chars();
    inside.next();
    inside.next_back();
    inside.as_str().to_owned()
}

/// `NAME: Cannot ACTION: cause`.
pub fn cannot(action: &str, name: &[u8], error: &io::Error) -> Error {
    Error::new(format!("{}: Cannot {action}: {}", escaped(name), cause(error)))
}

/// How the names in a listing are written.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Quoting {
    #[default]
    Escape,
    Literal,
    Shell,
    ShellAlways,
    C,
}

impl Quoting {
    pub const NAMES: &[(&str, Self)] = &[
        ("escape", Self::Escape),
        ("literal", Self::Literal),
        ("shell", Self::Shell),
        ("shell-always", Self::ShellAlways),
        ("c", Self::C),
    ];

    fn show(self, name: &[u8]) -> Vec<u8> {
        match self {
            Self::Escape => escaped(name).into(),
            Self::Literal => name.into(),
            Self::Shell if shell_word(as_path(name)).as_bytes() == name => name.into(),
            Self::Shell | Self::ShellAlways
                if name.is_ascii() && !name.iter().any(u8::is_ascii_control) =>
            {
                shell_quote(as_path(name)).into()
            }
            Self::Shell | Self::ShellAlways => {
                [b"'", &name.replace("'", "'\\''")[..], b"'"].concat()
            }
            Self::C => format!("\"{}\"", escaped(name).replace('"', "\\\"")).into(),
        }
    }
}

pub struct Report<'a> {
    args: &'a Args,
    /// Whether standard output carries data, so that members are listed on standard error.
    uses_stderr: bool,
    index: Option<File>,
    /// The width of the owner and size columns, which grows to fit.
    width: usize,
    time_width: usize,
    warnings: HashSet<String>,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a Args, uses_stderr: bool) -> Result<Self> {
        let create = |name: &std::ffi::OsString| {
            File::create(name).map_err(|error| cannot("open", name.as_bytes(), &error))
        };
        let index = args.index_file.as_ref().map(create).transpose()?;
        Ok(Self { args, uses_stderr, index, width: 19, time_width: 0, warnings: HashSet::new() })
    }

    /// Prints where members are listed.
    pub fn say(&mut self, call: &mut Call, text: &[u8]) -> io::Result<()> {
        match &mut self.index {
            Some(file) => file.write_all(text),
            None if self.uses_stderr => call.out.flush().map(|()| write_stderr(text)),
            // Checkpoints do not pass through the buffer.
            None if self.args.checkpoint.is_some() => {
                call.out.write_all(text).and_then(|()| call.out.flush())
            }
            None => call.out.write_all(text),
        }
    }

    fn block_number(&self, offset: u64) -> String {
        if self.args.block_numbers {
            format!("block {}: ", offset / BLOCK as u64)
        } else {
            String::new()
        }
    }

    /// Lists the member at `offset` under `name`, as far as the verbosity asks.
    pub fn member(
        &mut self,
        call: &mut Call,
        name: &[u8],
        header: &Header,
        offset: u64,
    ) -> io::Result<()> {
        let (columns, link) = match self.args.verbosity {
            0 => return Ok(()),
            1 => Default::default(),
            _ => self.details(header),
        };
        let start = self.block_number(offset) + &columns;
        self.say(call, &[start.as_bytes(), &self.args.quoting.show(name), &link, b"\n"].concat())
    }

    pub fn end(&mut self, call: &mut Call, offset: u64) -> io::Result<()> {
        match self.block_number(offset) {
            start if start.is_empty() => Ok(()),
            start => self.say(call, (start + "** Block of NULs **\n").as_bytes()),
        }
    }

    /// What comes before a member's name, and after it.
    fn details(&mut self, header: &Header) -> (String, Vec<u8>) {
        let (letter, link) = match header.kind {
            Kind::FILE => ('-', None),
            Kind::LABEL => ('V', None),
            Kind::HARD_LINK => ('h', Some(" link to ")),
            Kind::SYMLINK => ('l', Some(" -> ")),
            Kind::CHARACTER_DEVICE => ('c', None),
            Kind::BLOCK_DEVICE => ('b', None),
            Kind::DIRECTORY => ('d', None),
            Kind::FIFO => ('p', None),
            _ => ('?', None),
        };
        let link = match link {
            Some(arrow) => [arrow.as_bytes(), &self.args.quoting.show(&header.link)].concat(),
            None if header.kind == Kind::LABEL => b"--Volume Header--".into(),
            None => Vec::new(),
        };
        let [user, group] = [0, 1].map(|which| match &*header.owners[which] {
            name if name.is_empty() || self.args.numeric_owner => header.ids[which].to_string(),
            name => escaped(name),
        });
        let size = if header.is_device() {
            format!("{},{}", header.device.0, header.device.1)
        } else {
            header.size.to_string()
        };
        let owners = format!("{user}/{group} ");
        self.width = self.width.max(owners.len() + size.len());
        let zone = if self.args.utc { Zone::Utc } else { Zone::Local };
        let mut time = format_time(
            zone,
            header.modified.0,
            if self.args.full_time { "%F %T" } else { "%F %R" },
        );
        if self.args.full_time && header.modified.1 != 0 {
            time += format!(".{:09}", header.modified.1).trim_end_matches('0');
        }
        self.time_width = self.time_width.max(time.len());
        let mark = match (self.args.acls, self.args.xattrs.is_on) {
            (false, false) => "",
            (true, _) if header.acls != [None, None] => "+",
            (_, true) if !header.xattrs.is_empty() => "*",
            _ => " ",
        };
        let (mode, gap) =
            (mode_letters(header.mode), " ".repeat(self.width - owners.len() - size.len()));
        (
            format!("{letter}{}{mark} {owners}{gap}{size} {time:1$} ", &mode[1..], self.time_width),
            link,
        )
    }

    pub fn warn_once(&mut self, call: &mut Call, warning: String) {
        if self.warnings.insert(warning.clone()) {
            call.warn(warning);
        }
    }

    /// A name without its leading `/` and `..`, which are mentioned once. `what` is its role.
    pub fn relative<'n>(&mut self, call: &mut Call, name: &'n [u8], what: &str) -> &'n [u8] {
        let (prefix, rest) = split_unsafe_prefix(name);
        if self.args.absolute_names || prefix.is_empty() {
            return name;
        }
        self.warn_once(call, format!("Removing leading `{}' from {what}", escaped(prefix)));
        if rest.is_empty() { b"." } else { rest }
    }
}
