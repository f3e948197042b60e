//! `numfmt`: convert numbers to or from units.

mod args;
mod number;

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use bstr::ByteSlice;
use unicode_width::UnicodeWidthStr;

use super::{is_blank, skip};
use args::{Args, Invalid, OPTIONS};

pub const NUMFMT: Tool = super::reader("numfmt", run)
    .synopsis("Convert numbers to or from units")
    .usage("numfmt [--to=UNIT] [--from=UNIT] [NUMBER]...");

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = crate::args::parse(call, OPTIONS)?;
    args.check(call, !operands.is_empty())?;
    let (end, mut is_valid) = (if args.zero { 0 } else { b'\n' }, true);
    for operand in &operands {
        is_valid &= convert_line(call, &args, operand.as_bytes())?;
        call.out.write_all(&[end])?;
    }
    let (mut lines, mut headers) = (LineReader::new(Input::stdin(), end), args.headers);
    while operands.is_empty()
        && let Some(line) = lines.next_line().map_err(|it| Error::io("error reading input", &it))?
    {
        let (text, rest) = line.split_at(line.len() - usize::from(line.ends_with(&[end])));
        match headers.checked_sub(1) {
            Some(left) => call.out.write_all(text).map(|()| headers = left)?,
            None => is_valid &= convert_line(call, &args, text)?,
        }
        call.out.write_all(rest)?;
    }
    if args.debug && !is_valid {
        call.warn("failed to convert some of the input numbers");
    }
    Ok(Exit::new(if !is_valid && args.invalid == Invalid::Fail { 2 } else { 0 }))
}

/// Prints the line, and says whether each chosen field was a number.
fn convert_line(call: &mut Call, args: &Args, mut line: &[u8]) -> Result<bool> {
    let (gap, mut is_valid) = (args.delimiter.as_deref().unwrap_or(b" "), true);
    for place in 1.. {
        let end = match args.delimiter {
            Some(_) => line.find(gap).unwrap_or(line.len()),
            None => skip(line, skip(line, 0, is_blank), |byte| !is_blank(byte)),
        };
        let field = &line[..end];
        match args.chooses(place).then(|| convert(args, field, place)) {
            None => call.out.write_all(field)?,
            Some(Ok(text)) => call.out.write_all(&text)?,
            Some(Err(problem)) => {
                match args.invalid {
                    Invalid::Abort => return Err(Error::new(problem).with_exit(2)),
                    Invalid::Fail | Invalid::Warn => call.warn(problem),
                    Invalid::Ignore => {}
                }
                is_valid = false;
                call.out.write_all(field)?;
            }
        }
        let Some(rest) = line.get(end + gap.len()..) else { break };
        call.out.write_all(gap)?;
        line = rest;
    }
    Ok(is_valid)
}

fn convert(args: &Args, field: &[u8], place: u64) -> Result<Vec<u8>, String> {
    let field = field.strip_suffix(&*args.suffix).filter(|it| !it.is_empty()).unwrap_or(field);
    let start = skip(field, 0, |byte| b" \t".contains(byte));
    let (value, places) = number::read(args, &field[start..])?;
    let text = [number::write(args, value, places)?, args.suffix.clone()].concat();
    // A column that blanks set apart keeps its width.
    let is_column = args.delimiter.is_none() && (start > 0 || place > 1);
    let width = args.format.width.or(args.padding);
    let width = width.unwrap_or(if is_column { field.len() as i64 } else { 0 });
    let fill = (width.unsigned_abs() as usize).saturating_sub(text.to_str_lossy().width());
    let [left, right] =
        if width < 0 { [0, fill] } else { [fill, 0] }.map(|count| vec![b' '; count]);
    Ok([&*args.format.before, &left, &text, &right, &args.format.after].concat())
}
