//! How a pattern is to be read and matched.

/// The language of a pattern. All but the Perl and Rust ones find the longest of the leftmost matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Syntax {
    /// POSIX basic, with GNU's extensions.
    Basic,
    /// POSIX extended, with GNU's extensions.
    Extended,
    /// gawk's: extended, with C escapes and `\y`, and with escapes inside brackets.
    Awk,
    /// PCRE's, where `\w`, `\d`, `\s` and `\b` know only ASCII.
    Perl,
    /// PCRE's, where they know Unicode.
    PerlUnicode,
    /// The `regex` crate's, which ripgrep uses.
    Rust,
    /// Plain text.
    Fixed,
    /// The default of `find -regex`.
    Emacs,
}

/// Whose reading of the corners that POSIX leaves open, such as `a{`, `*a` and `a)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// `regcomp`'s, which bash uses.
    Libc,
    /// GNU grep's, which takes most misplaced operators as text.
    Grep,
    /// GNU sed's, which refuses them.
    Sed,
}

/// How much of the text a match must cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extent {
    /// Any part.
    #[default]
    Any,
    /// A part with no word character on either side.
    Word,
    /// All of it, or of a line under [`RegexOptions::multi_line`].
    Whole,
}

/// The settings of a [`Regex`](crate::Regex).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegexOptions {
    pub(crate) syntax: Syntax,
    pub(crate) dialect: Dialect,
    pub(crate) extent: Extent,
    pub(crate) ignore_case: bool,
    pub(crate) multi_line: bool,
    pub(crate) utf8: bool,
    pub(crate) terminator: u8,
}

impl RegexOptions {
    /// UTF-8, case-sensitive, and with `^` and `$` only at the ends of the text.
    pub const fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            dialect: Dialect::Libc,
            extent: Extent::Any,
            ignore_case: false,
            multi_line: false,
            utf8: true,
            terminator: b'\n',
        }
    }

    /// Whether letters match in either case.
    pub const fn ignore_case(self, ignore_case: bool) -> Self {
        Self { ignore_case, ..self }
    }

    /// Whether `^` and `$` match at each line. POSIX's `.` and `[^x]` then match no newline.
    pub const fn multi_line(self, multi_line: bool) -> Self {
        Self { multi_line, ..self }
    }

    /// Whether text is UTF-8, where `.` matches no invalid byte, or bytes.
    pub const fn utf8(self, utf8: bool) -> Self {
        Self { utf8, ..self }
    }

    /// Sets the dialect of basic and extended patterns.
    pub const fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Sets how much a match must cover.
    pub const fn extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    /// Sets the byte that ends a line.
    pub const fn terminator(self, terminator: u8) -> Self {
        Self { terminator, ..self }
    }

    /// The ASCII letters that have a third case, and that character.
    pub(crate) const fn third_cases(self) -> &'static [(u8, char)] {
        match self.syntax {
            _ if !self.utf8 => &[],
            Syntax::Perl | Syntax::PerlUnicode | Syntax::Rust => &[(b'k', '\u{212a}'), (b's', 'ſ')],
            _ => &[(b'i', 'ı'), (b's', 'ſ')],
        }
    }

    pub(crate) const fn wants_longest(self) -> bool {
        !matches!(self.syntax, Syntax::Perl | Syntax::PerlUnicode | Syntax::Rust)
    }
}
