//! Cuts the input into items.

use std::io::{BufRead, BufReader, Read};

use agentbox_tool::input::Input;
use agentbox_tool::output::write_stderr;
use agentbox_tool::{Error, Result};

use super::args::{Args, Grouping};

pub struct Items<'a, R = BufReader<Input>> {
    input: R,
    args: &'a Args,
    /// An item must be shorter than this.
    limit: usize,
    /// How many lines have ended. One that ends in a blank goes on with the next.
    pub lines: usize,
    has_warned: bool,
}

impl<'a, R: BufRead> Items<'a, R> {
    pub fn new(input: R, args: &'a Args, limit: usize) -> Self {
        Self { input, args, limit, lines: 0, has_warned: false }
    }

    pub fn next_item(&mut self) -> Result<Option<Vec<u8>>> {
        let item = match self.args.delimiter {
            Some(delimiter) => self.delimited(delimiter)?,
            None => self.quoted()?.filter(|item| Some(item) != self.args.end_marker.as_ref()),
        };
        let Some(mut item) = item else { return Ok(None) };
        if item.len() >= self.limit {
            return Err(Error::new("argument line too long"));
        }
        if let Some(nul) = memchr::memchr(0, &item) {
            item.truncate(nul);
            if !std::mem::replace(&mut self.has_warned, true) {
                write_stderr(
                    b"xargs: WARNING: a NUL character occurred in the input.  It cannot be passed through in \
                      the argument list.  Did you mean to use the --null option?\n",
                );
            }
        }
        Ok(Some(item))
    }

    fn delimited(&mut self, delimiter: u8) -> Result<Option<Vec<u8>>> {
        let mut item = Vec::new();
        let length =
            self.input.by_ref().take(self.limit as u64 + 1).read_until(delimiter, &mut item)?;
        item.pop_if(|last| *last == delimiter);
        self.lines += 1;
        Ok((length > 0).then_some(item))
    }

    fn quoted(&mut self) -> Result<Option<Vec<u8>>> {
        let takes_lines = matches!(self.args.grouping, Grouping::Replace(_));
        let mut bytes =
            self.input.by_ref().bytes().skip_while(|byte| matches!(byte, Ok(b' ' | 9..=13)));
        let (mut item, mut quote) = (Vec::new(), None);
        while item.len() <= self.limit {
            match (bytes.next().transpose()?, quote) {
                (None | Some(b'\n'), Some(open)) => {
                    let kind = if open == b'"' { "double" } else { "single" };
                    return Err(Error::new(format!(
                        "unmatched {kind} quote; by default quotes are special to xargs unless you use the -0 option"
                    )));
                }
                (None, None) => return Ok(Some(item).filter(|item| !item.is_empty())),
                (Some(b'\n'), None) => {
                    self.lines += 1;
                    break;
                }
                (Some(b' ' | b'\t'), None) if !takes_lines => break,
                (Some(b'\\'), None) => item.extend(bytes.next().transpose()?),
                (Some(open @ (b'"' | b'\'')), None) => quote = Some(open),
                (byte, _) if byte == quote => quote = None,
                (Some(byte), _) => item.push(byte),
            }
        }
        Ok(Some(item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_items_are_read_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut word = || {
                (0..rng.usize(..5)).map(|_| b"a \t\n\\'\"\xe9"[rng.usize(..8)]).collect::<Vec<_>>()
            };
            let words = [word(), word(), word()];
            let mut text = Vec::new();
            for word in &words {
                for &byte in word {
                    let is_quotable = !b"\n\"".contains(&byte) && rng.bool();
                    text.extend(if is_quotable {
                        vec![b'"', byte, b'"']
                    } else {
                        vec![b'\\', byte]
                    });
                }
                text.extend([b"'' \t", b"''\n\n"][rng.usize(..2)]);
            }
            let args = Args::default();
            let mut items = Items::new(&text[..], &args, 100);
            assert_eq!(
                std::iter::from_fn(|| items.next_item().unwrap()).collect::<Vec<_>>(),
                words
            );
        }
    }
}
