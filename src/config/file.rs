//! Reads the TOML file, and points each mistake at its line.

use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};

use super::Config;
use crate::Error;
use crate::error::suggest;

impl Config {
    /// Reads and [validates](Self::validate) a TOML file. Relative paths in it start at its folder.
    pub fn load(file: impl AsRef<Path>) -> Result<Self, Error> {
        let file = file.as_ref();
        let text = read_text(file)?;
        let at = |offset: Option<usize>, message: &str| {
            let line = offset
                .map(|offset| format!(":{}", line_of(text.as_bytes(), offset)))
                .unwrap_or_default();
            Error::new(format!("{}{line}: {message}", file.display()))
        };
        let mut config: Self = toml::from_str(&text).map_err(|error: toml::de::Error| {
            at(error.span().map(|span| span.start), &suggest(error.message().trim_end(), "key"))
        })?;
        config
            .check()
            .map_err(|problem| at(offset_of(&text, &problem.key), &problem.to_string()))?;
        let file = std::path::absolute(file).map_err(|error| Error::io(file.display(), &error))?;
        config.anchor(file.parent().unwrap_or(&file));
        config.sources.push(file);
        Ok(config)
    }

    /// `$AGENTBOX_CONFIG`, or else the user's own file if there is one.
    pub(crate) fn default_file() -> Option<PathBuf> {
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        variable("AGENTBOX_CONFIG").or_else(|| {
            // A relative one would start in the workspace, which the agent can write.
            let folders =
                [variable("XDG_CONFIG_HOME"), variable("HOME").map(|home| home.join(".config"))];
            let folder = folders.into_iter().flatten().find(|folder| folder.is_absolute())?;
            Some(folder.join("agentbox/config.toml")).filter(|file| file.symlink_metadata().is_ok())
        })
    }

    fn anchor(&mut self, base: &Path) {
        let paths =
            self.sandbox.roots.iter_mut().chain(&mut self.sandbox.read).chain(&mut self.audit_log);
        paths.for_each(|path| anchor_path(path, base));
        self.host_programs.iter_mut().for_each(|program| anchor_program(program, base));
        for hook in &mut self.hooks {
            hook.command.iter_mut().take(1).for_each(|program| anchor_program(program, base));
            hook.dir = Some(base.to_owned());
        }
        for server in self.servers.values_mut().filter(|server| server.url.is_none()) {
            server.command.iter_mut().take(1).for_each(|program| anchor_program(program, base));
            anchor_path(server.dir.get_or_insert_default(), base);
        }
    }
}

fn anchor_path(path: &mut PathBuf, base: &Path) {
    if path.to_string_lossy().starts_with("${") {
        return;
    }
    *path = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(&path),
    };
}

/// A bare name is left to be found on `PATH`.
fn anchor_program(program: &mut String, base: &Path) {
    if program.contains('/') {
        let mut path = PathBuf::from(&program);
        anchor_path(&mut path, base);
        *program = path.to_string_lossy().into_owned();
    }
}

/// A file's text as editors save it: UTF-8, or with a byte-order mark, UTF-8 or UTF-16.
pub(super) fn read_text(file: &Path) -> Result<String, Error> {
    let bytes = std::fs::read(file).map_err(|error| Error::io(file.display(), &error))?;
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| {
            Error::new(format!("{}: not valid UTF-16; save it as UTF-8", file.display()))
        })
    };
    match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            str::from_utf8(rest).map(str::to_owned).map_err(|error| {
                let line = line_of(rest, error.valid_up_to());
                Error::new(format!(
                    "{}:{line}: not valid UTF-8; save the file as UTF-8",
                    file.display()
                ))
            })
        }
    }
}

fn line_of(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
}

/// Where the value at this key starts, or the nearest table above it.
fn offset_of(text: &str, key: &[String]) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, None);
    for part in key {
        let inner = if value.is_array() {
            value.get(part.parse::<usize>().ok()?)
        } else {
            value.get(part.as_str())
        };
        let Some(inner) = inner else { break };
        (value, offset) = (inner.get_ref(), Some(inner.span().start));
    }
    offset
}
