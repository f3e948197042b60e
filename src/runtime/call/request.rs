//! A call as its client made it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use agentbox_tool::text::shell_word;

/// One call of a tool.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The tool's name or alias, or the path of a script or an allowed program.
    pub name: String,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Its standard input. With none, that is `/dev/null`.
    pub stdin: Option<Vec<u8>>,
    /// Its working directory. The default, and the start of a relative one, is the first root.
    pub dir: Option<PathBuf>,
    /// Its environment. The program's own is never inherited.
    pub env: BTreeMap<String, String>,
    /// A limit shorter than the configured one.
    pub timeout: Option<Duration>,
    /// Whether it is answered within a second, and goes on as a job with no time limit.
    pub background: bool,
    /// Whether it runs on a pseudo-terminal, into which its standard input is typed.
    pub tty: bool,
    /// For `sh`: the calls that give one name run in turn, each from where the last one left off.
    pub session: Option<String>,
}

impl Request {
    /// A call of this tool, with no arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args<W: Into<OsString>>(mut self, args: impl IntoIterator<Item = W>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the standard input.
    #[must_use]
    pub fn stdin(self, stdin: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(stdin.into()), ..self }
    }

    /// Sets the working directory.
    #[must_use]
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// The start of its command line, or of its script.
    pub(super) fn one_line(&self) -> String {
        const LONGEST: usize = 200;
        let mut line = match (&*self.name, &self.args[..]) {
            ("sh" | "bash", [c, .., script])
                if c == "-c" && self.args.len() <= 2 + usize::from(self.args[1] == "--") =>
            {
                script
                    .to_string_lossy()
                    .split_whitespace()
                    .take(LONGEST)
                    .collect::<Vec<_>>()
                    .join(" ")
            }
            (name, args) => {
                let words = [name.as_ref()].into_iter().chain(args.iter().map(OsString::as_os_str));
                words.take(LONGEST).map(shell_word).collect::<Vec<_>>().join(" ")
            }
        };
        if line.len() > LONGEST {
            line.replace_range(line.floor_char_boundary(LONGEST).., "...");
        }
        line.replace(char::is_control, "?")
    }

    /// Finds what no process could be given.
    pub(super) fn check(&self) -> Result<(), String> {
        let has_nul = |word: &OsStr| word.as_bytes().contains(&0);
        if self.name.contains('\0') || self.dir.as_ref().is_some_and(|dir| has_nul(dir.as_ref())) {
            return Err("`name` and `dir` cannot hold a NUL byte".into());
        }
        if self.name.len() > libc::PATH_MAX as usize {
            return Err(
                "`name` is longer than any path; give the name alone, and its arguments in `args`"
                    .into(),
            );
        }
        if let Some(index) = self.args.iter().position(|arg| has_nul(arg)) {
            return Err(format!(
                "`args[{index}]` holds a NUL byte, which an argument cannot; pass such data on stdin"
            ));
        }
        for (name, value) in &self.env {
            if name.is_empty() || name.contains('=') {
                return Err(format!(
                    "`env` has the name {name:?}; a variable's name cannot be empty or hold '='"
                ));
            }
            if name.contains('\0') || value.contains('\0') {
                return Err(format!(
                    "`env` has a NUL byte in {name:?}, which a variable cannot hold"
                ));
            }
        }
        Ok(())
    }
}
