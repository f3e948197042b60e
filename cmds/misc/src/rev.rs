//! `rev`: reverse the characters of each line.

use std::io::Write;

use agentbox_regex::utf8;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, locale};

use crate::common::for_each_line;

pub const REV: Tool = Tool::new("rev", run)
    .synopsis("Reverse the characters of each line")
    .usage("rev [-0] [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::ReadOnly]);

const OPTIONS: &[Opt<bool>] = &[
    Opt::flag("-0 --zero", "lines end in NUL", |zero| *zero = true),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (zero, files) = options::parse(call, OPTIONS)?;
    let (terminator, is_utf8) = (if zero { 0 } else { b'\n' }, locale::is_utf8());
    let mut buffer = Vec::new();
    for_each_line(call, files, terminator, |call, line| {
        line.clone_into(&mut buffer);
        let text = &mut buffer[..line.len() - usize::from(line.ends_with(&[terminator]))];
        if !text.is_ascii() {
            if !is_utf8 || str::from_utf8(text).is_err() {
                return Err(Error::new("Invalid or incomplete multibyte or wide character"));
            }
            // Reversed twice, the bytes of a character keep their order.
            let mut at = 0;
            while at < text.len() {
                let end = at + utf8::step(&text[at..]);
                text[at..end].reverse();
                at = end;
            }
        }
        text.reverse();
        Ok(call.out.write_all(&buffer)?)
    })?;
    Ok(call.status())
}
