//! The options of `sort` that are implemented here.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Result, size};

use super::key::Key;
use super::order::Order;
use crate::uutils::uncommon;

/// A later one wins over an earlier.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    #[default]
    Sort,
    Merge,
    Check,
    CheckQuietly,
}

#[derive(Default)]
pub struct Args {
    pub order: Order,
    pub task: Task,
    pub has_two_checks: bool,
    pub zero: bool,
    pub output: Option<OsString>,
    pub memory: Option<usize>,
    pub temporary: Option<OsString>,
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-k --key", "", "", |args, text| {
        args.order.keys.push(text.to_str().and_then(Key::parse).ok_or_else(uncommon)?);
        Ok(())
    }),
    Opt::value("-t --field-separator", "", "", |args, text| match text.as_bytes() {
        br"\0" => set_once(&mut args.order.separator, 0),
        &[byte] => set_once(&mut args.order.separator, byte),
        _ => Err(uncommon()),
    }),
    Opt::flag("-n --numeric-sort", "", |args| args.modify(b'n')),
    Opt::flag("-g --general-numeric-sort", "", |args| args.modify(b'g')),
    Opt::flag("-h --human-numeric-sort", "", |args| args.modify(b'h')),
    Opt::flag("-M --month-sort", "", |args| args.modify(b'M')),
    Opt::flag("-V --version-sort", "", |args| args.modify(b'V')),
    Opt::flag("-f --ignore-case", "", |args| args.modify(b'f')),
    Opt::flag("-d --dictionary-order", "", |args| args.modify(b'd')),
    Opt::flag("-i --ignore-nonprinting", "", |args| args.modify(b'i')),
    Opt::flag("-r --reverse", "", |args| args.modify(b'r')),
    Opt::flag("-b --ignore-leading-blanks", "", |args| args.modify(b'b')),
    Opt::flag("-s --stable", "", |args| args.order.stable = true),
    Opt::flag("-u --unique", "", |args| args.order.unique = true),
    Opt::flag("-z --zero-terminated", "", |args| args.zero = true),
    Opt::flag("-m --merge", "", |args| args.choose(Task::Merge)),
    Opt::flag("-c --check", "", |args| args.choose(Task::Check)),
    Opt::flag("-C", "", |args| args.choose(Task::CheckQuietly)),
    Opt::value("-o --output", "", "", |args, name| set_once(&mut args.output, name)),
    Opt::value("-T --temporary-directory", "", "", |args, dir| set_once(&mut args.temporary, dir)),
    Opt::value("-S --buffer-size", "", "", |args, text| {
        let text = text.to_str().ok_or_else(uncommon)?;
        let bytes = match text.strip_suffix('b') {
            Some(bytes) => bytes.parse().ok(),
            None if text.ends_with(|c: char| c.is_ascii_digit()) => {
                size::parse(&format!("{text}K"))
            }
            None => size::parse(text),
        };
        args.memory = Some(bytes.ok_or_else(uncommon)? as usize);
        Ok(())
    }),
    Opt::value("--parallel", "", "", |args, count| {
        options::number(&count, "").map(|count| args.order.threads = Some(count))
    }),
];

fn set_once<T: PartialEq>(slot: &mut Option<T>, value: T) -> Result<()> {
    if slot.as_ref().is_some_and(|old| *old != value) {
        return Err(uncommon());
    }
    *slot = Some(value);
    Ok(())
}

impl Args {
    fn modify(&mut self, letter: u8) {
        self.order.modifiers.add(letter, 0..2);
    }

    fn choose(&mut self, task: Task) {
        self.has_two_checks |= self.task.min(task) == Task::Check && self.task != task;
        self.task = self.task.max(task);
    }

    pub fn terminator(&self) -> u8 {
        if self.zero { 0 } else { b'\n' }
    }
}
