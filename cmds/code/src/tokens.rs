//! `tokens`: count tokens in the `o200k_base` vocabulary.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, input};
use rustix::fs::{FileType, fstat, stat};
use serde_json::json;
use tiktoken_rs::o200k_base_singleton;

use crate::parallel;
use crate::text::push_json;

pub const TOKENS: Tool = Tool::new("tokens", run)
    .synopsis("Count the tokens of files, in o200k_base")
    .usage("tokens [FILE]...")
    .group(Group::CodeIntel)
    .caps(&[Cap::ReadOnly, Cap::Json]);

/// Roughly how many bytes one core counts at a time.
const PIECE: usize = 256 * 1024;

#[derive(Default)]
struct Args {
    json: bool,
}

const OPTIONS: &[Opt<Args>] = &[Opt::flag("--json", "print JSON Lines", |args| args.json = true)];

/// Starts to load the vocabulary, which is slow. Without a thread, the first count loads it.
pub fn preload() {
    let _ = std::thread::Builder::new().spawn(o200k_base_singleton);
}

/// The tokens of `text`, read as UTF-8. A special token's spelling counts as ordinary text.
pub fn count(text: &[u8]) -> Result<usize> {
    if text.is_empty() {
        return Ok(0);
    }
    // The tokenizer's pattern keeps a state for each character of such a run, up to a limit.
    let encoded = o200k_base_singleton().encode(&String::from_utf8_lossy(text), &HashSet::new());
    let (tokens, _) =
        encoded.map_err(|_| Error::new("a run of one kind of character is too long to count"))?;
    Ok(tokens.len())
}

/// Cuts `text` before letters that start lines, which no token spans.
fn pieces(mut text: &[u8], size: usize) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let is_cut = |&at: &usize| text[at - 1] == b'\n' && text[at].is_ascii_alphanumeric();
        let piece;
        (piece, text) = text.split_at((size..text.len()).find(is_cut).unwrap_or(text.len()));
        pieces.push(piece);
    }
    pieces
}

fn count_file(file: &OsStr) -> Result<usize> {
    let text = input::read(file).map_err(|error| Error::io(file, &error))?;
    let mut total = 0;
    let mut add = |_: &&[u8], count: Result<usize>| count.map(|count| total += count);
    let counted = match &pieces(&text, PIECE)[..] {
        // The tokenizer's caches belong to a thread, and a new one starts cold.
        [piece] => add(piece, count(piece)),
        pieces => parallel::map(pieces, |piece| count(piece), add),
    };
    counted
        .map_err(|error| Error::new([file.as_encoded_bytes(), b": ", error.message()].concat()))?;
    Ok(total)
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse(call, OPTIONS)?;
    let files = if operands.is_empty() { &["-".into()] } else { &operands[..] };
    let (width, mut total) = (width(files), 0);
    let line = |count: usize, name: &OsStr| {
        let label =
            if operands.is_empty() { vec![] } else { [b" ", name.as_encoded_bytes()].concat() };
        [format!("{count:width$}").as_bytes(), &label, b"\n"].concat()
    };
    // Standard input can only be read by one thread at a time.
    for batch in files.chunk_by(|_, next| next != "-") {
        parallel::map(
            batch,
            |file| count_file(file),
            |file, counted| {
                let mut out = Vec::new();
                match counted {
                    Ok(count) if args.json => {
                        push_json(
                            &mut out,
                            json!({"path": file.to_string_lossy(), "tokens": count}),
                        );
                    }
                    Ok(count) => (total, out) = (total + count, line(count, file)),
                    Err(error) => call.report(error),
                }
                Ok(call.out.write_all(&out)?)
            },
        )?;
    }
    if files.len() > 1 && !args.json {
        call.out.write_all(&line(total, "total".as_ref()))?;
    }
    Ok(call.status())
}

/// The width that `wc` gives one column: enough for the files' total size, and 7 for a stream.
fn width(files: &[OsString]) -> usize {
    if files.len() == 1 {
        return 1;
    }
    let status =
        |file: &OsString| if file == "-" { fstat(rustix::stdio::stdin()) } else { stat(file) };
    let (mut size, mut least) = (0, 1);
    for found in files.iter().flat_map(status) {
        match FileType::from_raw_mode(found.st_mode) {
            FileType::RegularFile => size += found.st_size,
            _ => least = 7,
        }
    }
    size.to_string().len().max(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_of_a_text_have_as_many_tokens_as_the_whole() {
        const PARTS: &[&str] = &["\n", "\r\n", " ", "word", "Word", "12", "/", ";", "'s", "é"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let text: String = (0..60).map(|_| PARTS[rng.usize(..PARTS.len())]).collect();
            let pieces = pieces(text.as_bytes(), 1).into_iter().map(|piece| count(piece).unwrap());
            assert_eq!(pieces.sum::<usize>(), count(text.as_bytes()).unwrap(), "{text:?}");
        }
    }
}
