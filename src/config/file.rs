//! Reads the TOML file, and points each mistake at its line.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::{Config, Defaults, Undo, placement};
use crate::base::{Error, suggest};

impl Config {
    /// Reads and [validates](Self::validate) a TOML file. Relative paths in it start at its folder.
    pub fn load(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_over(file.as_ref(), Defaults::default())
    }

    pub(crate) fn load_over(file: &Path, mut defaults: Defaults) -> Result<Self, Error> {
        let text = read_text(file)?;
        let at = |offset: Option<usize>, message: &str| {
            let line = offset
                .map(|offset| format!(":{}", line_of(text.as_bytes(), offset)))
                .unwrap_or_default();
            Error::invalid(format!("{}{line}: {message}", file.display()))
        };
        let mistake = |error: toml::de::Error| {
            let mut message = suggest(error.message().trim_end(), "key");
            if message.contains("escape") {
                message += "; in single quotes, a backslash is itself";
            }
            at(error.span().map(|span| span.start), &message)
        };
        let mut settings = DeTable::parse(&text).map_err(mistake)?;
        let keys = settings.get_ref().clone();
        if let Some((offset, message)) = placement::misplaced_key(&keys) {
            return Err(at(Some(offset), &message));
        }
        if let Some(dev) = settings.get_mut().remove("dev") {
            let dev = bool::deserialize(ValueDeserializer::from(dev)).map_err(mistake)?;
            defaults.dev.get_or_insert(dev);
        }
        let config = Self::deserialize(toml::Deserializer::from(settings)).map_err(mistake)?;
        let mut config = defaults.fill(config, |key| has_key(&keys, key));
        config.file_has_keys = Some(!keys.is_empty());
        config
            .check()
            .map_err(|problem| at(offset_of(keys, &problem.key), &problem.to_string()))?;
        let file = std::path::absolute(file).map_err(|error| Error::io(file.display(), &error))?;
        config.anchor(file.parent().unwrap_or(&file));
        config.sources.push(file);
        Ok(config)
    }

    /// `$AGENTBOX_CONFIG`, or else the user's own file if there is one.
    pub(crate) fn default_file() -> Option<PathBuf> {
        path_in("AGENTBOX_CONFIG").or_else(|| {
            let file = usual_config_file()?;
            file.symlink_metadata().is_ok().then_some(file)
        })
    }

    fn anchor(&mut self, base: &Path) {
        let paths = self
            .sandbox
            .roots
            .iter_mut()
            .chain(&mut self.sandbox.read)
            .chain(&mut self.sandbox.write)
            .chain(&mut self.audit_log)
            .chain(&mut self.undo.dir);
        paths.for_each(|path| anchor_path(path, base));
        // Of these, only a socket's path can start so.
        let is_path =
            |target: &&mut String| ["./", "../", "~/"].iter().any(|it| target.starts_with(it));
        self.sandbox
            .connect
            .iter_mut()
            .filter(is_path)
            .for_each(|socket| anchor_program(socket, base));
        self.host_programs.iter_mut().for_each(|program| anchor_program(program, base));
        for hook in &mut self.hooks {
            hook.command.iter_mut().take(1).for_each(|program| anchor_program(program, base));
            hook.dir = Some(base.to_owned());
        }
        for server in self.servers.values_mut().filter(|server| server.url.is_none()) {
            server.command.iter_mut().take(1).for_each(|program| anchor_program(program, base));
            server.has_default_dir = server.dir.is_none();
            anchor_path(server.dir.get_or_insert_default(), base);
        }
    }
}

impl Undo {
    /// The table in `file`, or in the default one. A mistake elsewhere in it does not stand in the way.
    pub(crate) fn load(file: Option<PathBuf>) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct OnlyUndo {
            #[serde(default)]
            undo: Undo,
        }
        let Some(file) = file.or_else(Config::default_file) else { return Ok(Self::default()) };
        let Ok(OnlyUndo { mut undo }) = toml::from_str(&read_text(&file)?) else {
            return Config::load(file).map(|it| it.undo);
        };
        let file = std::path::absolute(&file).map_err(|error| Error::io(file.display(), &error))?;
        undo.dir.iter_mut().for_each(|dir| anchor_path(dir, file.parent().unwrap_or(&file)));
        Config { undo: undo.clone(), ..Config::default() }.validate().map(|()| undo)
    }
}

/// The user's own file, whether or not there is one.
pub(crate) fn usual_config_file() -> Option<PathBuf> {
    Some(user_dir("XDG_CONFIG_HOME", ".config")?.join("config.toml"))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// agentbox's folder under the one that `variable` names, or else under `in_home`.
fn user_dir(variable: &str, in_home: &str) -> Option<PathBuf> {
    let folders = [path_in(variable), path_in("HOME").map(|home| home.join(in_home))];
    // A relative one would start in the workspace, which the agent can write.
    Some(folders.into_iter().flatten().find(|folder| folder.is_absolute())?.join("agentbox"))
}

/// Where agentbox keeps what outlasts a server.
pub(crate) fn state_dir() -> Option<PathBuf> {
    user_dir("XDG_STATE_HOME", ".local/state")
}

/// Where agentbox keeps what can be fetched or built again.
pub(crate) fn cache_dir() -> Option<PathBuf> {
    user_dir("XDG_CACHE_HOME", ".cache")
}

pub(super) fn anchor_path(path: &mut PathBuf, base: &Path) {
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
            Error::invalid(format!("{}: not valid UTF-16; save it as UTF-8", file.display()))
        })
    };
    match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            str::from_utf8(rest).map(str::to_owned).map_err(|error| {
                let line = line_of(rest, error.valid_up_to());
                Error::invalid(format!(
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

fn has_key(table: &DeTable<'_>, key: &[&str]) -> bool {
    let [first, rest @ ..] = key else { return true };
    table
        .get(*first)
        .and_then(|top| rest.iter().try_fold(top, |it, part| it.get_ref().get(*part)))
        .is_some()
}

/// Where the value at this key starts, or the nearest table above it.
fn offset_of(keys: DeTable<'_>, key: &[String]) -> Option<usize> {
    let root = DeValue::Table(keys);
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
