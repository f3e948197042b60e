//! `write_file`: create or replace a file whole.

use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use agentbox_common::replace::Replacement;
use agentbox_common::rewrite::Locked;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, input};
use bstr::ByteSlice;
use rustix::fs::FileType;

use crate::USAGE;

pub const WRITE_FILE: Tool = Tool::new("write_file", run)
    .synopsis("Create a new file, or overwrite one whole, making its folders")
    .usage("write_file FILE [--content TEXT]")
    .group(Group::Fileutils)
    .caps(&[Cap::Destructive]);

const OPTIONS: &[Opt<Option<Vec<u8>>>] =
    &[Opt::value("--content", "TEXT", "write TEXT, not standard input", |content, text| {
        *content = Some(text.into_vec());
        Ok(())
    })];

fn run(call: &mut Call) -> Result<Exit> {
    let (content, files) = Parser::new(OPTIONS).usage_exit(USAGE).parse(call)?;
    let mistake = || {
        Error::usage("give one FILE, and its content with --content or on standard input")
            .with_exit(USAGE)
    };
    let [file] = &files[..] else { return Err(mistake()) };
    let content = match content {
        Some(content) => content,
        // A call that forgot its input must not empty the file.
        None if has_no_input() => return Err(mistake()),
        None => input::read("-").map_err(|error| Error::io("standard input", &error))?,
    };
    let done = write(call, file.as_ref(), &content).map_err(|error| Error::io(file, &error))?;
    let count = content.lines().count();
    let lines = if count == 1 { "line" } else { "lines" };
    writeln!(call.out, "{done} {}: {count} {lines}", shell_word(file))?;
    Ok(Exit::SUCCESS)
}

fn has_no_input() -> bool {
    let status = rustix::fs::fstat(rustix::stdio::stdin());
    status.is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_char_device())
}

/// Says what it did.
fn write(call: &mut Call, path: &Path, content: &[u8]) -> io::Result<&'static str> {
    loop {
        match Locked::open(path) {
            Ok(locked) if locked.content() == content => return Ok("unchanged"),
            Ok(locked) => {
                locked.stage(content)?.commit()?;
                if let Some(warning) = locked.link_warning() {
                    call.warn(format!("{}: {warning}", shell_word(path)));
                }
                return Ok("replaced");
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.is_symlink() => return Err(io::Error::other("the link leads nowhere")),
            Err(_) => match create(path, content) {
                // Someone else made it meanwhile.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_file() => {}
                created => return created.map(|()| "created"),
            },
        }
    }
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if path.file_name().is_none_or(|name| !bytes.ends_with(name.as_encoded_bytes())) {
        return Err(io::Error::other("this is not the name of a file"));
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut new = Replacement::with_mode(path, 0o666)?;
    new.write_all(content)?;
    new.commit_new()
}
