//! The languages that can be parsed, and how a file's is told.

use std::ffi::OsStr;
use std::path::Path;

use agentbox_tool::Result;
use bstr::ByteSlice;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lang {
    Bash,
    C,
    Cpp,
    Go,
    Java,
    JavaScript,
    Python,
    Ruby,
    Rust,
    Tsx,
    TypeScript,
}

impl Lang {
    pub const ALL: [Self; 11] = {
        use Lang::*;
        [Bash, C, Cpp, Go, Java, JavaScript, Python, Ruby, Rust, Tsx, TypeScript]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::Go => "go",
            Self::Java => "java",
            Self::JavaScript => "javascript",
            Self::Python => "python",
            Self::Ruby => "ruby",
            Self::Rust => "rust",
            Self::Tsx => "tsx",
            Self::TypeScript => "typescript",
        }
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Bash => tree_sitter_bash::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        }
        .into()
    }

    /// The same for languages whose files can use each other's definitions.
    pub fn family(self) -> Self {
        match self {
            Self::Cpp => Self::C,
            Self::Tsx | Self::TypeScript => Self::JavaScript,
            other => other,
        }
    }

    /// The value of `--lang`: a name or an extension.
    pub fn from_option(value: &OsStr) -> Result<Self> {
        let lower = value.to_ascii_lowercase();
        Self::from_extension(lower.as_encoded_bytes())
            .map_or_else(|| text::choice(&lower, "language", &Self::ALL, Self::name), Ok)
    }

    fn from_extension(extension: &[u8]) -> Option<Self> {
        Some(match extension {
            b"sh" | b"bash" => Self::Bash,
            b"c" | b"h" => Self::C,
            b"cc" | b"cpp" | b"cxx" | b"c++" | b"hh" | b"hpp" | b"hxx" | b"h++" | b"ipp"
            | b"tpp" | b"cu" | b"cuh" => Self::Cpp,
            b"go" => Self::Go,
            b"java" => Self::Java,
            b"js" | b"jsx" | b"mjs" | b"cjs" => Self::JavaScript,
            b"py" | b"pyi" | b"pyw" => Self::Python,
            b"rb" | b"rake" | b"gemspec" => Self::Ruby,
            b"rs" => Self::Rust,
            b"tsx" => Self::Tsx,
            b"ts" | b"mts" | b"cts" => Self::TypeScript,
            _ => return None,
        })
    }

    /// The language that a file's name gives. A header is C until its content says otherwise.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.file_name()?.as_encoded_bytes() {
            b"Rakefile" | b"Gemfile" => Some(Self::Ruby),
            _ => Self::from_extension(path.extension()?.as_encoded_bytes()),
        }
    }

    /// The language of the interpreter that a script's first line names.
    pub fn from_shebang(start: &[u8]) -> Option<Self> {
        start.strip_prefix(b"#!")?.lines().next()?.fields().find_map(|word| {
            let program = word.rsplit_str("/").next()?;
            match program.trim_end_with(|c| c.is_ascii_digit() || c == '.') {
                b"sh" | b"bash" | b"dash" => Some(Self::Bash),
                b"node" => Some(Self::JavaScript),
                b"python" => Some(Self::Python),
                b"ruby" => Some(Self::Ruby),
                _ => None,
            }
        })
    }

    /// The language of a `.h` file.
    pub fn of_header(text: &[u8]) -> Self {
        const CPP: [&str; 6] =
            ["class ", "namespace ", "template<", "template <", "using ", "public:"];
        let is_cpp =
            |line: &[u8]| CPP.iter().any(|start| line.trim_ascii_start().starts_with_str(start));
        if text.contains_str("std::") || text.lines().any(is_cpp) { Self::Cpp } else { Self::C }
    }
}
