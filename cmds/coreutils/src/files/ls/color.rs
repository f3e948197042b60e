//! The colours of `ls`, and `LS_COLORS`, which sets them.

use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::Call;
use rustix::fs::FileType;

use super::Entry;
use crate::args::variable;

const DEFAULTS: &str = r"lc=\e[:rc=m:rs=0:di=01;34:ln=01;36:pi=33:so=01;35:bd=01;33:cd=01;33:ex=01;32:do=01;35:su=37;41:sg=30;43:st=37;44:ow=34;42:tw=30;42:cl=\e[K";
const KEYS: &str = "lc rc ec rs no fi di ln pi so bd cd mi or ex do su sg st ow tw ca mh cl";
/// The values of `TERM` that are known to show colours.
pub const COLOR_TERMINALS: &str = "Eterm ansi *color* con[0-9]*x[0-9]* cons25 console cygwin *direct* dtterm gnome hurd jfbterm konsole kterm linux linux-c mlterm putty rxvt* screen* st terminator tmux* vt100 xterm*";

#[derive(Default)]
pub struct Palette {
    /// Kinds, such as `di`, and endings, such as `*.c`. A later one wins.
    codes: Vec<(Vec<u8>, Vec<u8>)>,
    is_used: bool,
}

impl Palette {
    /// `None` where nothing says that colours can be shown, or the variable is wrong.
    pub fn from_environment(call: &mut Call) -> Option<Self> {
        let (given, terminal) = (variable("LS_COLORS"), variable("TERM"));
        let is_it =
            |name: &str| Pattern::new(name.as_bytes(), GlobOptions::default()).matches(&terminal);
        if given.is_empty()
            && variable("COLORTERM").is_empty()
            && !COLOR_TERMINALS.split(' ').any(is_it)
        {
            return None;
        }
        let mut palette = Self::default();
        if palette.add(DEFAULTS.as_bytes()).and_then(|()| palette.add(&given)).is_none() {
            call.warn("unparsable value for LS_COLORS environment variable");
            return None;
        }
        Some(palette)
    }

    fn add(&mut self, mut text: &[u8]) -> Option<()> {
        while let [first, rest @ ..] = text {
            if *first == b':' {
                text = rest;
                continue;
            }
            let (key, rest) = decode(text, b":=")?;
            if !key.starts_with(b"*") && !KEYS.split(' ').any(|known| known.as_bytes() == key) {
                return None;
            }
            let code;
            (code, text) = decode(rest.strip_prefix(b"=")?, b":")?;
            self.codes.push((key, code));
        }
        Some(())
    }

    fn get(&self, key: &str) -> Option<&[u8]> {
        self.codes.iter().rfind(|(known, _)| known == key.as_bytes()).map(|(_, code)| &**code)
    }

    fn has(&self, key: &str) -> bool {
        !matches!(self.get(key), None | Some(b"" | b"0" | b"00"))
    }

    /// Whether any colour depends on what a link leads to.
    pub fn looks_through_links(&self, is_long: bool) -> bool {
        self.has("or") || self.get("ln") == Some(b"target") || (is_long && self.has("mi"))
    }

    /// The code for an entry's name, or for the name that it links to.
    pub fn choose(&self, entry: &Entry, of_target: bool) -> Option<Vec<u8>> {
        let as_target = self.get("ln") == Some(b"target");
        let own = entry.status.map_or(entry.kind.as_raw_mode(), |file| file.st_mode);
        let mode = match entry.link_mode {
            Some(mode) if of_target || as_target => mode,
            None if of_target => 0,
            _ => own,
        };
        let name = entry.link.as_ref().filter(|_| of_target).unwrap_or(&entry.name);
        let has_links = entry.status.is_some_and(|file| file.st_nlink > 1);
        let first = |choices: &[(bool, &'static str)], usual| {
            choices.iter().find(|(holds, key)| *holds && self.has(key)).map_or(usual, |it| it.1)
        };
        let is = |bits| mode & bits == bits;
        let key = match FileType::from_raw_mode(mode) {
            FileType::RegularFile => first(
                &[
                    (is(0o4000), "su"),
                    (is(0o2000), "sg"),
                    (mode & 0o111 != 0, "ex"),
                    (has_links, "mh"),
                ],
                "fi",
            ),
            FileType::Directory => {
                first(&[(is(0o1002), "tw"), (is(0o2), "ow"), (is(0o1000), "st")], "di")
            }
            FileType::Symlink if entry.link_mode.is_none() && (as_target || self.has("or")) => "or",
            FileType::Symlink => "ln",
            FileType::Fifo => "pi",
            FileType::Socket => "so",
            FileType::BlockDevice => "bd",
            FileType::CharacterDevice => "cd",
            FileType::Unknown => first(&[(of_target, "mi")], "or"),
        };
        let ends_so = |ending: &[u8]| {
            let start = name.len().checked_sub(ending.len());
            start.is_some_and(|start| name[start..].eq_ignore_ascii_case(ending))
        };
        let mut endings = self.codes.iter().rev().take_while(|_| key == "fi");
        let by_ending = endings.find(|(key, _)| key.strip_prefix(b"*").is_some_and(ends_so));
        by_ending.map(|(_, code)| &**code).or_else(|| self.get(key)).map(Vec::from)
    }

    fn sequence(&self, code: &[u8]) -> Vec<u8> {
        [self.get("lc").unwrap_or_default(), code, self.get("rc").unwrap_or_default()].concat()
    }

    fn reset(&self) -> Vec<u8> {
        self.get("ec").map_or_else(|| self.sequence(self.get("rs").unwrap_or_default()), Vec::from)
    }

    /// The first sequence of all comes after a reset.
    fn put(&mut self, out: &mut Vec<u8>, sequence: &[u8]) {
        if !std::mem::replace(&mut self.is_used, true) {
            out.extend(self.reset());
        }
        out.extend(sequence);
    }

    /// Turns to the colour of what is no name.
    pub fn start_entry(&mut self, out: &mut Vec<u8>) {
        if self.has("no") {
            self.put(out, &self.sequence(self.get("no").unwrap_or_default()));
        }
    }

    pub fn start_name(&mut self, out: &mut Vec<u8>, code: &[u8]) {
        if self.has("no") {
            self.put(out, &self.sequence(b""));
        }
        self.put(out, &self.sequence(code));
    }

    /// After a name that `wraps`, the rest of the terminal's line is cleared of its colour.
    pub fn end_name(&mut self, out: &mut Vec<u8>, is_colored: bool, wraps: bool) {
        if is_colored || self.has("no") {
            self.put(out, &self.reset());
            out.extend(self.get("cl").filter(|_| wraps).unwrap_or_default());
        }
    }

    pub fn finish(&self, out: &mut Vec<u8>) {
        if self.is_used && self.sequence(b"") != b"\x1b[m" {
            out.extend(self.sequence(b""));
        }
    }
}

/// The text before the first of `ends`, with its `\` and `^` escapes read, and the rest.
fn decode<'a>(mut text: &'a [u8], ends: &[u8]) -> Option<(Vec<u8>, &'a [u8])> {
    let mut plain = Vec::new();
    while text.first().is_some_and(|byte| !ends.contains(byte)) {
        let byte;
        (byte, text) = match text {
            [b'\\', b'_', rest @ ..] => (b' ', rest),
            [b'\\' | b'^', b'?', rest @ ..] => (127, rest),
            [b'\\', rest @ ..] => agentbox_common::escape::extended(rest)
                .or_else(|| rest.split_first().map(|it| (*it.0, it.1)))?,
            [b'^', letter @ b'@'..=b'~', rest @ ..] => (letter & 31, rest),
            [b'^', ..] | [] => return None,
            [byte, rest @ ..] => (*byte, rest),
        };
        plain.push(byte);
    }
    Some((plain, text))
}
