//! Gathers the program's text from the command line, from files, and from what `@include` names.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::text::cause;
use agentbox_tool::{Error, Result, input};

use crate::cli::Dialect;
use crate::lexer::{self, Token};
use crate::source::Source;

const DEFAULT_PATH: &str = ".:/usr/share/awk";
/// How many files may be inside one another.
const MAX_DEPTH: usize = 200;

/// A part of the program.
pub enum Piece {
    Text(OsString),
    File(OsString),
    /// A file that is read once, however often it is named.
    Library(OsString),
}

#[derive(Default)]
pub struct Gathered {
    pub source: Source,
    pub in_place: bool,
    dialect: Dialect,
    seen: Vec<PathBuf>,
    depth: usize,
}

/// Whether a library is the one that edits files in place, which is built in.
pub fn is_in_place(name: &OsStr) -> bool {
    name == "inplace" || name == "inplace.awk"
}

/// The file that `name` or else `name.awk` stands for on `AWKPATH`.
fn search(name: &OsStr) -> PathBuf {
    let path = std::env::var_os("AWKPATH").filter(|path| !path.is_empty());
    let is_path = name == "-" || name.as_bytes().contains(&b'/');
    let path = if is_path { "".into() } else { path.unwrap_or_else(|| DEFAULT_PATH.into()) };
    let names = [name.to_owned(), [name, ".awk".as_ref()].into_iter().collect()];
    let mut files = names.iter().flat_map(|name| {
        std::env::split_paths(&path).map(move |folder| {
            if folder == Path::new(".") { name.into() } else { folder.join(name) }
        })
    });
    files.find(|file| name == "-" || file.exists()).unwrap_or_else(|| name.into())
}

fn unreadable(name: &OsStr, error: &io::Error) -> Error {
    let (name, cause) = (name.display(), cause(error));
    Error::new(format!("fatal: cannot open source file `{name}' for reading: {cause}"))
}

pub fn gather(pieces: Vec<Piece>, dialect: Dialect) -> Result<Gathered> {
    let mut gathered = Gathered { dialect, ..Gathered::default() };
    pieces.into_iter().try_for_each(|piece| gathered.piece(piece))?;
    Ok(gathered)
}

impl Gathered {
    fn piece(&mut self, piece: Piece) -> Result<()> {
        let name = match &piece {
            Piece::Text(text) => return self.text("cmd. line", text.as_bytes()),
            Piece::Library(name) if is_in_place(name) => {
                self.in_place = true;
                return Ok(());
            }
            Piece::File(name) | Piece::Library(name) => name,
        };
        let file = search(name);
        let real = file.canonicalize().unwrap_or_else(|_| file.clone());
        if matches!(piece, Piece::Library(_)) && self.seen.contains(&real) {
            return Ok(());
        }
        self.seen.push(real);
        let text = input::read(file.as_os_str()).map_err(|error| unreadable(name, &error))?;
        self.text(&name.to_string_lossy(), &text)
    }

    fn text(&mut self, name: &str, text: &[u8]) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(Error::new(format!(
                "fatal: @include is nested more than {MAX_DEPTH} deep"
            )));
        }
        // A mistake is reported when the whole program is read.
        let tokens = memchr::memmem::find(text, b"include")
            .and_then(|_| lexer::tokenize(text, self.dialect, &mut Vec::new()).ok())
            .unwrap_or_default();
        let (mut start, mut line) = (0, 1);
        for window in tokens.windows(4) {
            let [
                (Token::Fixed("@"), at),
                (Token::Name("include"), _),
                (Token::String(file), _),
                (_, after),
            ] = window
            else {
                continue;
            };
            self.source.add(name, line, &text[start..*at]);
            self.depth += 1;
            self.piece(Piece::Library(OsStr::from_bytes(file).into()))
                .map_err(|error| error.with_exit(1))?;
            self.depth -= 1;
            line += memchr::memchr_iter(b'\n', &text[start..*after]).count();
            start = *after;
        }
        self.source.add(name, line, &text[start..]);
        Ok(())
    }
}
