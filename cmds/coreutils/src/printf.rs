//! `printf`: print formatted text.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::escape;
use agentbox_common::format::{Layout, parse_integer, take_size};
use agentbox_sys::float::LongDouble;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, locale};

use crate::files::quoting::Style;

pub const PRINTF: Tool = Tool::new("printf", run)
    .synopsis("Print formatted text")
    .usage("printf FORMAT [ARG]...")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly]);

const HELP: &str = r"FORMAT has C's escapes and conversions, and is used again while ARGs remain. Also:
  \c  print no more      \uHHHH, \UHHHHHHHH  a character     %N$s  the Nth ARG
  %b  an ARG's escapes   %q  an ARG, quoted for a shell
";

fn run(call: &mut Call) -> Result<Exit> {
    crate::words::answer_alone(call, HELP)?;
    let words = call.args().strip_prefix(&["--".into()]).unwrap_or(call.args()).to_vec();
    let (format, arguments) = words.split_first().ok_or_else(|| Error::usage("missing operand"))?;
    let mut printer = Printer { call, arguments, next: 0, used: 0, is_utf8: locale::is_utf8() };
    while printer.pass(format.as_bytes())?.is_continue() {
        printer.arguments = printer.arguments.get(printer.used..).unwrap_or_default();
        match printer.arguments.first() {
            Some(_) if printer.used > 0 => (printer.next, printer.used) = (0, 0),
            Some(extra) => {
                let extra = quote(extra);
                call.warn(format!("warning: ignoring excess arguments, starting with {extra}"));
                break;
            }
            None => break,
        }
    }
    Ok(call.status())
}

struct Printer<'a> {
    call: &'a mut Call,
    /// Those that earlier passes over the format have left.
    arguments: &'a [OsString],
    /// The one for the next conversion that names none.
    next: usize,
    /// How many this pass has reached.
    used: usize,
    is_utf8: bool,
}

/// Takes the `N$` that names an argument.
fn take_position(text: &mut &[u8]) -> Option<usize> {
    let mut rest = *text;
    let index = take_size(&mut rest).checked_sub(1)?;
    *text = rest.strip_prefix(b"$")?;
    Some(index)
}

impl<'a> Printer<'a> {
    /// Goes through the format once. It breaks where `\c` asks for no more output.
    fn pass(&mut self, mut format: &[u8]) -> Result<ControlFlow<()>> {
        while let Some(&byte) = format.split_off_first() {
            let flow = match (byte, format) {
                (b'\\', _) => self.escape(&mut format)?,
                (b'%', [b'%', rest @ ..]) => {
                    format = rest;
                    Continue(self.call.out.write_all(b"%")?)
                }
                (b'%', _) => self.convert(&mut format)?,
                _ => Continue(self.call.out.write_all(&[byte])?),
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(Continue(()))
    }

    /// Takes and prints the escape whose backslash came just before `text`.
    fn escape(&mut self, text: &mut &[u8]) -> Result<ControlFlow<()>> {
        let missing = || Error::new("missing hexadecimal number in escape");
        let bytes;
        (bytes, *text) = match *text {
            [b'c', ..] => return Ok(Break(())),
            [b'"', rest @ ..] => (vec![b'"'], rest),
            [letter @ (b'u' | b'U'), rest @ ..] => {
                let length = if *letter == b'u' { 4 } else { 8 };
                let (code, found) = escape::number(rest, 16, length);
                if found < length {
                    return Err(missing());
                }
                let spelled =
                    if code > 0xffff { format!("\\U{code:08X}") } else { format!("\\u{code:04X}") };
                let shown = match char::from_u32(code) {
                    Some(character) if self.is_utf8 || character.is_ascii() => character.into(),
                    None if code < 0x11_0000 => {
                        return Err(Error::new(format!(
                            "invalid universal character name {spelled}"
                        )));
                    }
                    _ => spelled,
                };
                (shown.into(), &rest[length..])
            }
            all if let Some((byte, rest)) = escape::extended(all) => (vec![byte], rest),
            [b'x', ..] => return Err(missing()),
            [other, rest @ ..] => (vec![b'\\', *other], rest),
            [] => (vec![b'\\'], *text),
        };
        Ok(Continue(self.call.out.write_all(&bytes)?))
    }

    fn argument(&mut self, position: Option<usize>) -> Option<&'a [u8]> {
        let at = position.unwrap_or(self.next);
        self.next += usize::from(position.is_none());
        self.used = self.used.max(at + 1);
        self.arguments.get(at).map(|word| word.as_bytes())
    }

    /// Takes and prints the conversion whose `%` came just before `format`.
    fn convert(&mut self, format: &mut &[u8]) -> Result<ControlFlow<()>> {
        let whole = *format;
        let position = take_position(format);
        let start = *format;
        let layout = Layout::take_with(format, b"'I", |format| {
            *format = format.strip_prefix(b"*")?;
            let text = self.argument(take_position(format));
            Some(self.integer(text.unwrap_or_default(), true) as i64)
        });
        *format = &format[format.iter().take_while(|byte| b"hjlLtz".contains(byte)).count()..];
        let flags = &start[..start.len() - format.len()];
        let letter = format.split_off_first().copied().unwrap_or_default();
        let is_grouped = flags.iter().any(|flag| b"'I".contains(flag));
        let is_valid = match letter {
            b'b' | b'q' => flags.is_empty(),
            b'c' if flags.contains(&b'.') => false,
            b'c' | b's' => !(layout.zeros || layout.alternate || is_grouped),
            b'd' | b'i' | b'u' => !layout.alternate,
            b'a' | b'A' | b'e' | b'E' | b'o' | b'x' | b'X' => !is_grouped,
            _ => b"fFgG".contains(&letter),
        };
        if !is_valid || i32::try_from(layout.size()).is_err() {
            let shown = &whole[..whole.len() - format.len()];
            return Err(Error::new([b"%", shown, b": invalid conversion specification"].concat()));
        }
        let given = self.argument(position);
        let mut text = given.unwrap_or_default();
        match letter {
            b's' => layout.text(&mut self.call.out, text)?,
            b'c' => layout.pad(&mut self.call.out, text.get(..1).unwrap_or(b"\0"))?,
            b'q' if given.is_none() => {}
            b'q' => {
                let style = Style::Shell { always: false, escapes: true };
                self.call.out.write_all(&style.quote(text, ""))?;
            }
            b'b' => {
                while let Some(&byte) = text.split_off_first() {
                    if let (b'\\', [b'0', b'0'..=b'7', ..]) = (byte, text) {
                        text = &text[1..];
                    }
                    if byte != b'\\' {
                        self.call.out.write_all(&[byte])?;
                    } else if self.escape(&mut text)?.is_break() {
                        return Ok(Break(()));
                    }
                }
            }
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let value = self.integer(text, matches!(letter, b'd' | b'i'));
                layout.integer(&mut self.call.out, letter, value)?;
            }
            _ => {
                let value = self.float(text);
                layout.float(&mut self.call.out, letter, value)?;
            }
        }
        Ok(Continue(()))
    }

    /// The code of the character after a leading quote.
    fn character_code(&mut self, text: &[u8]) -> Option<u32> {
        let [b'\'' | b'"', first, ..] = *text else { return None };
        let decoded = bstr::decode_utf8(&text[1..]).0.filter(|_| self.is_utf8);
        let rest = &text[1 + decoded.map_or(1, char::len_utf8)..];
        if !rest.is_empty() && !crate::args::is_posixly_correct() {
            let note = b": character(s) following character constant have been ignored";
            self.call.warn([b"warning: ", rest, note].concat());
        }
        Some(decoded.map_or(first.into(), u32::from))
    }

    fn integer(&mut self, text: &[u8], is_signed: bool) -> i128 {
        self.character_code(text).map(i128::from).unwrap_or_else(|| {
            let (value, length, fits) = parse_integer(text, is_signed);
            self.check(text, length, fits);
            value
        })
    }

    fn float(&mut self, text: &[u8]) -> LongDouble {
        let code = self.character_code(text).map(|code| code.to_string());
        let text = code.as_ref().map_or(text, String::as_bytes);
        let (value, length) = LongDouble::parse(text);
        let is_spelled_out = !text.iter().any(u8::is_ascii_digit);
        self.check(text, length, value.is_finite() || is_spelled_out);
        value
    }

    /// Reports a number of which only `length` bytes were read, or that does not fit its type.
    fn check(&mut self, text: &[u8], length: usize, fits: bool) {
        let fault = match length {
            _ if !fits => "Numerical result out of range",
            _ if length == text.len() => return,
            0 => "expected a numeric value",
            _ => "value not completely converted",
        };
        self.call.report(Error::new(format!("{}: {fault}", quote(OsStr::from_bytes(text)))));
    }
}
