//! The languages of `-regextype`.

use agentbox_regex::Syntax;

#[derive(Clone, Copy)]
pub struct RegexType {
    pub syntax: Syntax,
    /// Operators of that syntax which are plain text here, even after a backslash.
    lacks: &'static [u8],
    /// Whether a backslash quotes inside brackets.
    quotes_in_brackets: bool,
}

const fn plain(syntax: Syntax) -> RegexType {
    RegexType { syntax, lacks: b"", quotes_in_brackets: false }
}

const fn awk(lacks: &'static [u8]) -> RegexType {
    RegexType { syntax: Syntax::Extended, lacks, quotes_in_brackets: true }
}

pub const DEFAULT: RegexType = plain(Syntax::Emacs);

pub const ALL: [(&str, RegexType); 13] = [
    ("findutils-default", DEFAULT),
    ("ed", plain(Syntax::Basic)),
    ("emacs", DEFAULT),
    ("gnu-awk", awk(b"")),
    ("grep", plain(Syntax::Basic)),
    ("posix-awk", awk(b"wWsSbB<>`'")),
    ("awk", awk(b"wWsSbB<>`'123456789{")),
    ("posix-basic", plain(Syntax::Basic)),
    ("posix-egrep", plain(Syntax::Extended)),
    ("egrep", plain(Syntax::Extended)),
    ("posix-extended", plain(Syntax::Extended)),
    ("posix-minimal-basic", RegexType { lacks: b"+?|", ..plain(Syntax::Basic) }),
    ("sed", plain(Syntax::Basic)),
];

impl RegexType {
    /// `pattern`, as it is written in [`Self::syntax`].
    pub fn translate(self, mut pattern: &[u8]) -> Vec<u8> {
        let (mut text, mut in_brackets) = (Vec::new(), false);
        loop {
            let same = |length: usize| (&pattern[..length], length);
            let (piece, length): (&[u8], _) = match (pattern, in_brackets) {
                ([], _) => return text,
                ([b'\\', byte, ..], true) if self.quotes_in_brackets && byte.is_ascii() => {
                    (&[b'[', b'.', *byte, b'.', b']'], 2)
                }
                ([b'[', kind @ (b':' | b'.' | b'='), rest @ ..], true) => same(
                    rest.windows(2).position(|end| end == [*kind, b']']).map_or(1, |at| at + 4),
                ),
                ([byte, ..], true) => {
                    in_brackets = *byte != b']';
                    same(1)
                }
                ([b'[', rest @ ..], false) => {
                    in_brackets = true;
                    let caret = usize::from(rest.starts_with(b"^"));
                    same(1 + caret + usize::from(rest[caret..].starts_with(b"]")))
                }
                ([b'\\', byte, ..], false) if self.lacks.contains(byte) => {
                    (&[b'[', *byte, b']'], 2)
                }
                ([b'\\', _, ..], false) => same(2),
                ([b'{', ..], false) if self.lacks.contains(&b'{') => (b"[{]", 1),
                _ => same(1),
            };
            text.extend_from_slice(piece);
            pattern = &pattern[length..];
        }
    }
}
