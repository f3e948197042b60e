//! `echo` and `printf`.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::options::Switch;
use crate::quote::{self, Escapes};
use crate::shell::{Flow, Shell, Status};
use crate::sys::libc_text::Float;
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

/// What lies between a `%` and its conversion.
#[derive(Default)]
struct Layout<'a> {
    flags: &'a [u8],
    left: bool,
    width: usize,
    precision: Option<usize>,
}

impl Layout<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match is_negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }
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
                    self.shell.check_size(
                        self.out
                            .len()
                            .saturating_add(layout.width.max(layout.precision.unwrap_or(0))),
                    )?;
                    if self.convert(&mut format, layout)?.is_break() {
                        return Ok(Break(()));
                    }
                }
                _ => self.out.push(byte),
            }
        }
        Ok(Continue(()))
    }

    fn layout<'f>(&mut self, format: &mut &'f [u8]) -> Layout<'f> {
        let take = |format: &mut &'f [u8], set: &[u8]| {
            format
                .split_off(..format.iter().take_while(|byte| set.contains(byte)).count())
                .unwrap_or_default()
        };
        let mut size = |format: &mut &'f [u8]| match format.strip_prefix(b"*") {
            Some(rest) => {
                *format = rest;
                self.integer(true) as i64
            }
            None => take(format, b"0123456789").iter().fold(0_i64, |size, digit| {
                size.saturating_mul(10).saturating_add((digit - b'0').into())
            }),
        };
        let flags = take(format, b"#'-+ 0");
        let width = size(format);
        let precision = format.starts_with(b".").then(|| {
            *format = &format[1..];
            size(format)
        });
        take(format, b"hjlLtz");
        let precision = precision.and_then(|precision| precision.try_into().ok());
        Layout {
            flags,
            left: width < 0 || flags.contains(&b'-'),
            width: width.unsigned_abs() as usize,
            precision,
        }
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
                self.pad(&layout, false, "", &[byte]);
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
                self.pad(&layout, false, "", &text);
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
        self.pad(
            layout,
            false,
            "",
            &text[..text.len().min(layout.precision.unwrap_or(usize::MAX))],
        );
    }

    fn pad(&mut self, layout: &Layout, takes_zeros: bool, prefix: &str, body: &[u8]) {
        let room = layout.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match layout.left {
            true => (0, 0, room),
            false if takes_zeros && layout.has(b'0') => (0, room, 0),
            false => (room, 0, 0),
        };
        self.out.extend(
            std::iter::repeat_n(b' ', before)
                .chain(prefix.bytes())
                .chain(std::iter::repeat_n(b'0', zeros)),
        );
        self.out.extend(body);
        self.out.extend(std::iter::repeat_n(b' ', after));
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
        let (sign, unsigned) = match text.trim_ascii_start() {
            [b'-', rest @ ..] => (-1, rest),
            [b'+', rest @ ..] | rest => (1, rest),
        };
        let (radix, digits) = match unsigned {
            [b'0', b'x' | b'X', digits @ ..] => (16, digits),
            [b'0', ..] => (8, unsigned),
            _ => (10, unsigned),
        };
        let values = digits.iter().map_while(|&byte| char::from(byte).to_digit(radix));
        let (size, length) = values.fold((0_i128, 0), |(size, length), digit| {
            (size.saturating_mul(radix.into()).saturating_add(digit.into()), length + 1)
        });
        let value = match is_signed {
            true => (sign * size).clamp(i64::MIN.into(), i64::MAX.into()),
            false if size > u64::MAX.into() => u64::MAX.into(),
            false => sign * size,
        };
        if !text.is_empty() && (length == 0 || length < digits.len()) {
            self.invalid_number(text);
        } else if value != sign * size {
            self.shell.reject(bytes!["warning: ", text, ": Numerical result out of range"]);
        }
        value
    }

    fn print_integer(&mut self, conversion: u8, layout: &Layout) {
        let value = self.integer(matches!(conversion, b'd' | b'i'));
        let (bits, marked) = (value as u64, layout.has(b'#') && value != 0);
        let (prefix, digits) = match conversion {
            b'u' => ("", bits.to_string()),
            b'o' => ("", format!("{}{bits:o}", if marked { "0" } else { "" })),
            b'x' => (if marked { "0x" } else { "" }, format!("{bits:x}")),
            b'X' => (if marked { "0X" } else { "" }, format!("{bits:X}")),
            _ => (layout.sign(value < 0), value.unsigned_abs().to_string()),
        };
        let digits = match layout.precision {
            Some(0) if value == 0 && !(conversion == b'o' && layout.has(b'#')) => String::new(),
            Some(precision) => "0".repeat(precision.saturating_sub(digits.len())) + &digits,
            None => digits,
        };
        self.pad(layout, layout.precision.is_none(), prefix, digits.as_bytes());
    }

    fn print_float(&mut self, conversion: u8, layout: &Layout) {
        let argument = self.argument();
        let code = self.character_code(argument).map(crate::text::decimal);
        let text = code.as_deref().unwrap_or(argument);
        let (number, length) = Float::parse(text);
        if length < text.len() {
            self.invalid_number(text);
        }
        let text = number.format(conversion, layout.precision, layout.has(b'#'));
        let body = text.strip_prefix(b"-").unwrap_or(&text);
        self.pad(
            layout,
            body.first().is_some_and(u8::is_ascii_digit),
            layout.sign(body.len() < text.len()),
            body,
        );
    }
}
