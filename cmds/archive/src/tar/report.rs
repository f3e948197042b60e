//! What `tar` prints: the members that it handles, and its troubles.

use std::collections::HashSet;
use std::io::{self, Write};

use agentbox_tool::listing::mode_letters;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::{cause, quote};
use agentbox_tool::{Call, Error};
use bstr::ByteSlice;

use super::args::Args;
use super::header::{Header, Kind};
use super::names::split_unsafe_prefix;
use crate::{as_path, local_time};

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

pub struct Report<'a> {
    args: &'a Args,
    /// Whether standard output carries data, so that members are listed on standard error.
    uses_stderr: bool,
    /// The width of the owner and size columns, which grows to fit.
    width: usize,
    warnings: HashSet<String>,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a Args, uses_stderr: bool) -> Self {
        Self { args, uses_stderr, width: 19, warnings: HashSet::new() }
    }

    /// Lists a member under `name`, as far as the verbosity asks.
    pub fn member(&mut self, call: &mut Call, name: &[u8], header: &Header) -> io::Result<()> {
        let line = match self.args.verbosity {
            0 => return Ok(()),
            1 => escaped(name) + "\n",
            _ => self.details(name, header),
        };
        if self.uses_stderr {
            call.out.flush()?;
            write_stderr(line.as_bytes());
            return Ok(());
        }
        call.out.write_all(line.as_bytes())
    }

    fn details(&mut self, name: &[u8], header: &Header) -> String {
        let (letter, link) = match header.kind {
            Kind::FILE | Kind::SPARSE => ('-', None),
            Kind::HARD_LINK => ('h', Some(" link to ")),
            Kind::SYMLINK => ('l', Some(" -> ")),
            Kind::CHARACTER_DEVICE => ('c', None),
            Kind::BLOCK_DEVICE => ('b', None),
            Kind::DIRECTORY => ('d', None),
            Kind::FIFO => ('p', None),
            _ => ('?', None),
        };
        let link = link.map_or(String::new(), |arrow| format!("{arrow}{}", escaped(&header.link)));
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
        let time = local_time(header.modified.0)
            .strftime(if self.args.full_time { "%F %T" } else { "%F %R" })
            .to_string();
        let (mode, gap) =
            (mode_letters(header.mode), " ".repeat(self.width - owners.len() - size.len()));
        format!("{letter}{} {owners}{gap}{size} {time} {}{link}\n", &mode[1..], escaped(name))
    }

    /// A name without its leading `/` and `..`, which are mentioned once. `what` is its role.
    pub fn relative<'n>(&mut self, call: &mut Call, name: &'n [u8], what: &str) -> &'n [u8] {
        let (prefix, rest) = split_unsafe_prefix(name);
        if self.args.absolute_names || prefix.is_empty() {
            return name;
        }
        let warning = format!("Removing leading `{}' from {what}", escaped(prefix));
        if self.warnings.insert(warning.clone()) {
            call.warn(warning);
        }
        if rest.is_empty() { b"." } else { rest }
    }
}
