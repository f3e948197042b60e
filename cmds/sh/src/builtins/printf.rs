//! `echo` and `printf`.

use std::ops::ControlFlow::{self, Break, Continue};

use agentbox_common::format::{Layout, parse_integer};
use agentbox_sys::float::LongDouble;

use crate::options::Switch;
use crate::quote::{self, Escapes};
use crate::shell::{Flow, Shell, Status};
use crate::text::{Bytes, Encoding, Reference};
use crate::vars::Dynamic;

/// How much output may gather before it is written.
const FLUSH_SIZE: usize = 1 << 16;

pub fn echo(shell: &mut Shell, mut args: &[Bytes]) -> Flow<Status> {
    let (mut ends_line, mut decodes) = (true, shell.has(Switch::XpgEcho));
    let takes_options = !(decodes && shell.has(Switch::Posix));
    while let Some([b'-', letters @ ..]) = args.first().map(Vec::as_slice)
        && takes_options
        && !letters.is_empty()
        && letters.iter().all(|letter| b"neE".contains(letter))
    {
        for letter in letters {
            if *letter == b'n' { ends_line = false } else { decodes = *letter == b'e' }
        }
        args = &args[1..];
    }
    for (index, arg) in args.iter().enumerate() {
        shell.print(if index > 0 { " " } else { "" });
        if !decodes {
            shell.print(arg);
        } else if Escapes::Echo.decode(arg, shell.vars.encoding(), &mut shell.out).is_break() {
            return Ok(0);
        }
    }
    shell.print(if ends_line { "\n" } else { "" });
    Ok(0)
}

pub fn printf(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let flags = shell.flags(args, "v:")?;
    let variable = flags.value(b'v');
    if let Some(name) = variable.filter(|name| Reference::parse(&shell.operand(name)).is_none()) {
        shell.not_an_identifier(name);
        return Ok(2);
    }
    let Some((format, arguments)) = flags.operands.split_first() else { return Err(shell.usage()) };
    let encoding = shell.vars.encoding();
    let mut printer = Printer { shell, arguments, encoding, out: Bytes::new(), status: 0 };
    let result = loop {
        let before = printer.arguments.len();
        match printer.pass(format) {
            Ok(Continue(())) if (1..before).contains(&printer.arguments.len()) => {}
            result => break result,
        }
        if variable.is_none() && printer.out.len() > FLUSH_SIZE {
            printer.shell.out.append(&mut printer.out);
            printer.shell.flush()?;
        }
    };
    let Printer { mut out, status, .. } = printer;
    match variable {
        Some(name) => {
            out.truncate(memchr::memchr(0, &out).unwrap_or(out.len()));
            shell.assign_operand(name, out)?;
        }
        None => shell.print(out),
    }
    result.map(|_| status)
}

struct Printer<'a> {
    shell: &'a mut Shell,
    arguments: &'a [Bytes],
    encoding: Encoding,
    out: Bytes,
    status: Status,
}

impl<'a> Printer<'a> {
    /// Goes through the format once. It breaks where `\c` asks for no more output.
    fn pass(&mut self, mut format: &[u8]) -> Flow<ControlFlow<()>> {
        while let Some(&byte) = format.split_off_first() {
            match (byte, format) {
                (b'\\', _) => {
                    let length = Escapes::Format.decode_one(format, self.encoding, &mut self.out);
                    format = &format[length.continue_value().unwrap_or(0)..];
                }
                (b'%', [b'%', rest @ ..]) => {
                    self.out.push(byte);
                    format = rest;
                }
                (b'%', _) => {
                    let layout = self.layout(&mut format);
                    self.shell.check_size(self.out.len().saturating_add(layout.size()))?;
                    if self.convert(&mut format, layout)?.is_break() {
                        return Ok(Break(()));
                    }
                }
                _ => self.out.push(byte),
            }
        }
        Ok(Continue(()))
    }

    fn layout(&mut self, format: &mut &[u8]) -> Layout {
        let layout = Layout::take_with(format, b"'", |format| {
            *format = format.strip_prefix(b"*")?;
            Some(self.integer(true) as i64)
        });
        *format = &format[format.iter().take_while(|byte| b"hjlLtz".contains(byte)).count()..];
        layout
    }

    fn argument(&mut self) -> &'a [u8] {
        self.arguments.split_off_first().map_or(&[], |argument| argument)
    }

    fn convert(&mut self, format: &mut &[u8], layout: Layout) -> Flow<ControlFlow<()>> {
        let Some(&conversion) = format.split_off_first() else {
            return Err(self.shell.reject("`%': missing format character"));
        };
        match conversion {
            b's' => {
                let text = self.argument();
                self.text(text, &layout);
            }
            b'c' => {
                let byte = self.argument().first().copied().unwrap_or(0);
                let _ = layout.pad(&mut self.out, &[byte]);
            }
            b'b' => {
                let mut text = Bytes::new();
                let flow = Escapes::Argument.decode(self.argument(), self.encoding, &mut text);
                self.text(&text, &layout);
                return Ok(flow);
            }
            b'q' => {
                let text = quote::backslashed(self.argument(), self.encoding);
                self.text(&text, &layout);
            }
            b'Q' => {
                let text = self.argument();
                let text = quote::backslashed(
                    &text[..text.len().min(layout.precision.unwrap_or(usize::MAX))],
                    self.encoding,
                );
                let _ = layout.pad(&mut self.out, &text);
            }
            b'(' if let Some((time_format, rest)) =
                bstr::ByteSlice::split_once_str(*format, ")T") =>
            {
                *format = rest;
                let seconds =
                    match if self.arguments.is_empty() { -1 } else { self.integer(true) as i64 } {
                        -1 => Dynamic::now(),
                        -2 => self.shell.dynamic.started,
                        seconds => seconds,
                    };
                let text = self.shell.format_time(time_format, seconds);
                self.text(&text, &layout);
            }
            b'n' => {
                let name = self.argument();
                if !name.is_empty() {
                    self.shell.assign_operand(name, crate::text::decimal(self.out.len()))?;
                }
            }
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => self.print_integer(conversion, &layout),
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                self.print_float(conversion, &layout)
            }
            _ => {
                return Err(self.shell.reject(bytes![
                    "`",
                    [conversion],
                    "': invalid format character"
                ]));
            }
        }
        Ok(Continue(()))
    }

    fn text(&mut self, text: &[u8], layout: &Layout) {
        // Writing to a vector cannot fail.
        let _ = layout.text(&mut self.out, text);
    }

    /// The code of the character after a leading quote.
    fn character_code(&self, text: &[u8]) -> Option<u32> {
        let [b'\'' | b'"', rest @ ..] = text else { return None };
        let decoded = bstr::decode_utf8(rest).0.filter(|_| self.encoding == Encoding::Utf8);
        Some(decoded.map_or(rest.first().map_or(0, |&byte| byte.into()), u32::from))
    }

    fn invalid_number(&mut self, text: &[u8]) {
        let kind = match text {
            [b'0', b'0'..=b'9', ..] => "octal ",
            [b'0', b'x', ..] => "hex ",
            _ => "",
        };
        self.shell.reject(bytes![text, ": invalid ", kind, "number"]);
        self.status = 1;
    }

    /// The next argument as `strtoimax` or `strtoumax` reads it.
    fn integer(&mut self, is_signed: bool) -> i128 {
        let text = self.argument();
        if let Some(code) = self.character_code(text) {
            return code.into();
        }
        let (value, length, fits) = parse_integer(text, is_signed);
        if length < text.len() {
            self.invalid_number(text);
        } else if !fits {
            self.shell.reject(bytes!["warning: ", text, ": Numerical result out of range"]);
        }
        value
    }

    fn print_integer(&mut self, conversion: u8, layout: &Layout) {
        let value = self.integer(matches!(conversion, b'd' | b'i'));
        let _ = layout.integer(&mut self.out, conversion, value);
    }

    fn print_float(&mut self, conversion: u8, layout: &Layout) {
        let argument = self.argument();
        let code = self.character_code(argument).map(crate::text::decimal);
        let text = code.as_deref().unwrap_or(argument);
        let (number, length) = LongDouble::parse(text);
        if length < text.len() {
            self.invalid_number(text);
        }
        let _ = layout.float(&mut self.out, conversion, number);
    }
}
