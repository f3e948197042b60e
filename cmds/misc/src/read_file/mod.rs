//! `read_file`: show a file to a model, as numbered lines or as an image.

mod lines;
mod picture;

use std::ffi::OsStr;
use std::io::{BufReader, Read, Write};

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{looks_binary, shell_word};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, server};

use lines::Window;

pub const READ_FILE: Tool = Tool::new("read_file", run)
    .synopsis("Read a file as numbered lines, or view an image or screenshot")
    .usage("read_file FILE [--offset LINE] [--limit LINES]")
    .group(Group::Fileutils)
    .caps(&[Cap::ReadOnly]);

/// How much of a file decides what it is.
const SAMPLE: u64 = 8192;
const USUAL_LIMIT: u64 = 2000;

#[derive(Default)]
struct Args {
    offset: u64,
    limit: Option<u64>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--offset", "LINE", "start at this line; the first is 1", |args, line| {
        options::number(&line, "offset").map(|line| args.offset = line)
    }),
    Opt::value("--limit", "LINES", "show at most this many, not 2000", |args, count| {
        let count: std::num::NonZeroU64 = options::number(&count, "limit")?;
        args.limit = Some(count.get());
        Ok(())
    }),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, files) = options::parse(call, OPTIONS)?;
    let [file] = &files[..] else { return Err(Error::usage("give one FILE")) };
    let failure = |error| Error::io(file, &error);
    let (mut input, mut start) = (Input::open(file).map_err(failure)?, Vec::new());
    input.by_ref().take(SAMPLE).read_to_end(&mut start).map_err(failure)?;
    let size = std::fs::metadata(file).ok().filter(|it| it.is_file() && !input.is_stdin());
    let size = size.map(|it| it.len());
    let is_binary = start.contains(&0) || start.starts_with(b"%PDF-") || looks_binary(&start);
    let whole = start.as_slice().chain(input);
    if let Some(format) = picture::format_of(&start).filter(|_| is_binary) {
        return show_picture(call, file, format, whole);
    }
    if is_binary {
        let size = size.map(|size| format!(", {size} bytes")).unwrap_or_default();
        let kind = crate::file::describe(&start);
        writeln!(call.out, "{}: binary file{size}: {kind}", shell_word(file))?;
        return Ok(Exit::SUCCESS);
    }
    let window = Window {
        first: args.offset.max(1),
        most_lines: args.limit.unwrap_or(USUAL_LIMIT),
        most_bytes: server::current().and_then(|server| server.output_cap()),
        size,
    };
    let text = window.show(BufReader::with_capacity(1 << 16, whole)).map_err(failure)?;
    call.out.write_all(text.as_bytes())?;
    Ok(Exit::SUCCESS)
}

fn show_picture(
    call: &mut Call,
    file: &OsStr,
    format: image::ImageFormat,
    content: impl Read,
) -> Result<Exit> {
    let name = shell_word(file);
    let failure = |why: String| Error::new(format!("{name}: {why}"));
    let picture = picture::Picture::decode(content, format).map_err(failure)?;
    let mut line = format!("{name}: {picture}");
    if let Some(server) = server::current().filter(|server| server.output_cap().is_some()) {
        let (encoded, scaled_to) = picture.for_model().map_err(failure)?;
        server.show_image(encoded).map_err(failure)?;
        line.extend(scaled_to.map(|(width, height)| format!(", shown at {width}x{height}")));
    }
    writeln!(call.out, "{line}")?;
    Ok(Exit::SUCCESS)
}
