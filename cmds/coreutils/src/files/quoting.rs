//! The styles in which `ls` and `stat` write a name.

use std::ffi::OsStr;

use agentbox_tool::options::choose;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Result, locale};
use unicode_width::UnicodeWidthChar;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Literal,
    Shell {
        always: bool,
        escapes: bool,
    },
    C {
        always: bool,
    },
    Escape,
    /// In the locale's marks, or else between two of this one.
    Locale(char),
}

/// A character that can be shown, or else bytes.
type Piece<'a> = (Option<char>, &'a [u8]);

pub fn pieces(name: &[u8], is_utf8: bool) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for chunk in name.utf8_chunks() {
        for (at, character) in chunk.valid().char_indices() {
            let bytes = &chunk.valid().as_bytes()[at..at + character.len_utf8()];
            let is_shown = !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}');
            match is_utf8 || character.is_ascii() {
                true => pieces.push((is_shown.then_some(character), bytes)),
                false => pieces.extend(bytes.chunks(1).map(|byte| (None, byte))),
            }
        }
        pieces.extend(chunk.invalid().chunks(1).map(|byte| (None, byte)));
    }
    pieces
}

/// The columns that a text takes on a terminal.
pub fn display_width(text: &[u8], is_utf8: bool) -> usize {
    if !is_utf8 {
        return text.iter().filter(|byte| (b' '..=b'~').contains(byte)).count();
    }
    let width =
        |valid: &str| valid.chars().filter_map(|character| character.width()).sum::<usize>();
    text.utf8_chunks().map(|chunk| width(chunk.valid()) + chunk.invalid().len()).sum()
}

const STYLES: [(&str, Style); 10] = [
    ("literal", Style::Literal),
    ("shell", Style::Shell { always: false, escapes: false }),
    ("shell-always", Style::Shell { always: true, escapes: false }),
    ("shell-escape", Style::Shell { always: false, escapes: true }),
    ("shell-escape-always", Style::Shell { always: true, escapes: true }),
    ("c", Style::C { always: true }),
    ("c-maybe", Style::C { always: false }),
    ("escape", Style::Escape),
    ("locale", Style::Locale('\'')),
    ("clocale", Style::Locale('"')),
];

impl Style {
    pub fn parse(word: &OsStr) -> Result<Self> {
        choose("--quoting-style", word, &STYLES)
    }

    pub fn name(self) -> &'static str {
        STYLES.iter().find(|(_, style)| *style == self).map_or("", |(name, _)| name)
    }

    pub fn from_environment(call: &mut Call) -> Option<Self> {
        let word = std::env::var_os("QUOTING_STYLE")?;
        let style = Self::parse(&word).ok();
        if style.is_none() {
            let word = quote(word);
            call.warn(format!(
                "ignoring invalid value of environment variable QUOTING_STYLE: {word}"
            ));
        }
        style
    }

    /// Whether some names get quotation marks and others do not.
    pub fn varies(self) -> bool {
        matches!(self, Self::Shell { always: false, .. } | Self::C { always: false })
    }

    /// The characters of `also` need quoting too.
    pub fn quote(self, name: &[u8], also: &str) -> Vec<u8> {
        if self == Self::Literal {
            return name.into();
        }
        let is_utf8 = locale::is_utf8();
        let pieces = pieces(name, is_utf8);
        let has = |set: &str| pieces.iter().any(|piece| piece.0.is_some_and(|c| set.contains(c)));
        let has_hidden = pieces.iter().any(|piece| piece.0.is_none());
        match self {
            Self::Shell { always, escapes } => {
                let is_special = has(" !\"$&'()*;<=>?[\\^`|")
                    || matches!(name, [] | [b'#' | b'~', ..] | b"{" | b"}")
                    || name.iter().any(|byte| b"\n\r\t".contains(byte));
                if !(always || is_special || has(also) || (escapes && has_hidden)) {
                    name.into()
                } else if has("'")
                    && !has_hidden
                    && !has("!\"$&()*;<=>?[\\^`|{}")
                    && !name[1..].iter().any(|byte| b"#~".contains(byte))
                {
                    [b"\"", name, b"\""].concat()
                } else {
                    for_shell(&pieces, escapes)
                }
            }
            Self::C { always: false } if !(has_hidden || has("\"") || has(also)) => name.into(),
            Self::C { always: false } => for_c(&pieces, Some(['"'; 2]), ""),
            Self::C { always: true } => for_c(&pieces, Some(['"'; 2]), also),
            Self::Locale(_) if is_utf8 => for_c(&pieces, Some(['‘', '’']), also),
            Self::Locale(mark) => for_c(&pieces, Some([mark; 2]), also),
            Self::Escape | Self::Literal => for_c(&pieces, None, also),
        }
    }
}

fn escape(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        match byte {
            _ if let Some(escape) = agentbox_common::escape::named(byte) => out.extend(escape),
            _ => out.extend(format!("\\{byte:03o}").bytes()),
        }
    }
}

fn for_c(pieces: &[Piece], marks: Option<[char; 2]>, also: &str) -> Vec<u8> {
    let mark = |which: usize| String::from_iter(marks.map(|marks| marks[which])).into_bytes();
    let mut out = mark(0);
    for &(character, bytes) in pieces {
        match character {
            None => escape(bytes, &mut out),
            Some(c) if c == '\\' || also.contains(c) || marks.is_some_and(|it| it[1] == c) => {
                out.extend([b"\\", bytes].concat())
            }
            Some(_) => out.extend(bytes),
        }
    }
    [out, mark(1)].concat()
}

fn for_shell(pieces: &[Piece], escapes: bool) -> Vec<u8> {
    let (mut out, mut is_escaping) = (b"'".to_vec(), false);
    for &(character, bytes) in pieces {
        let is_escaped = escapes && character.is_none();
        let was_escaping = std::mem::replace(&mut is_escaping, is_escaped);
        if character == Some('\'') {
            out.extend(br"'\''");
        } else if is_escaped {
            out.extend(if was_escaping { &b""[..] } else { b"'$'" });
            escape(bytes, &mut out);
        } else {
            out.extend(if was_escaping { &b"''"[..] } else { b"" });
            out.extend(bytes);
        }
    }
    out.push(b'\'');
    out
}
