//! Expands a prompt string, for `PS4` and `${name@P}`.

use agentbox_sys::users::User;
use bstr::ByteSlice;

use crate::options::Switch;
use crate::shell::{Flow, Shell};
use crate::syntax::Fragment;
use crate::text::{Bytes, decimal};
use crate::vars::{Dynamic, VERSION};
use crate::{quote, sys};

fn last_component(path: &[u8]) -> Bytes {
    path.rsplit_str("/").next().filter(|name| !name.is_empty()).unwrap_or(path).into()
}

impl Shell {
    pub fn expand_prompt(&mut self, mut prompt: &[u8]) -> Flow<Bytes> {
        let expands = self.has(Switch::PromptVars);
        let mut text = Bytes::new();
        while let Some(&byte) = prompt.split_off_first() {
            match (byte, prompt) {
                (b'!', _) if self.has(Switch::Posix) => match prompt.strip_prefix(b"!") {
                    Some(rest) => {
                        text.push(byte);
                        prompt = rest;
                    }
                    None => text.push(b'1'),
                },
                (b'\\', [escaped @ (b'\\' | b'"'), rest @ ..]) => {
                    text.push(*escaped);
                    prompt = rest;
                }
                (b'\\', [_, ..])
                    if prompt.iter().take(3).all(|digit| matches!(digit, b'0'..=b'7')) =>
                {
                    let digits = prompt.split_off(..prompt.len().min(3)).unwrap_or_default();
                    text.extend(
                        Some(digits.iter().fold(0, |value, digit| value << 3 | digit & 7))
                            .filter(|&byte| byte != 0),
                    );
                }
                (b'\\', [b'D', b'{', rest @ ..]) => {
                    let (format, rest) = rest.split_once_str("}").unwrap_or((rest, b""));
                    text.extend(self.format_time(format, Dynamic::now()));
                    prompt = rest;
                }
                (b'\\', [letter, rest @ ..]) if let Some(value) = self.prompt_escape(*letter) => {
                    quote::escape(&value, if expands { b"$`\\" } else { b"" }, &mut text);
                    prompt = rest;
                }
                _ => text.push(byte),
            }
        }
        if !expands {
            return Ok(text);
        }
        let statuses = (self.status, self.substitution_status);
        let expanded = self.expand_fragment(&text, Fragment::Document).map(Bytes::from);
        (self.status, self.substitution_status) = statuses;
        match expanded {
            Err(crate::shell::Unwind::Failed(_)) => Ok(text),
            other => other,
        }
    }

    fn prompt_escape(&mut self, letter: u8) -> Option<Bytes> {
        let directory = || self.with_tilde(self.vars.text("PWD").unwrap_or(&self.directory));
        Some(match letter {
            b'a' => vec![7],
            b'e' => vec![27],
            b'n' => vec![b'\n'],
            b'r' => vec![b'\r'],
            b'[' | b']' => Bytes::new(),
            b'$' => vec![if rustix::process::geteuid().is_root() { b'#' } else { b'$' }],
            b'h' => sys::host_name().split_str(".").next()?.into(),
            b'H' => sys::host_name(),
            b'u' => {
                User::current().map_or_else(|| b"I have no name!".into(), |account| account.name)
            }
            b's' => last_component(&self.name),
            b'v' => VERSION.rsplit_once('.')?.0.into(),
            b'V' => VERSION.split_once('(')?.0.into(),
            b'w' => directory(),
            b'W' => last_component(&directory()),
            b'j' => decimal(self.jobs.list.len()),
            b'l' => b"tty".into(),
            b'!' => decimal(1),
            b'#' => decimal(0),
            b'd' => self.format_time(b"%a %b %d", Dynamic::now()),
            b't' => self.format_time(b"%H:%M:%S", Dynamic::now()),
            b'T' => self.format_time(b"%I:%M:%S", Dynamic::now()),
            b'@' => self.format_time(b"%I:%M %p", Dynamic::now()),
            b'A' => self.format_time(b"%H:%M", Dynamic::now()),
            _ => return None,
        })
    }
}
