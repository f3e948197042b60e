//! Where a configuration's changes are recorded, and which paths it protects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentbox_tool::text::{cause, shell_quote};

use super::places::{Places, leads_into};
use crate::base::{Error, PrivateDir};
use crate::changes::{Store, make_private_folder, stores_folder};
use crate::config::{Config, usual_config_file};
use crate::runtime::hooks::ConfiguredHook;
use crate::sandbox::{Access, Hazard, Protection};

pub(crate) struct Recording {
    /// Where there is one, earlier records can be read and undone, whether or not calls add to them.
    pub store: Option<Arc<Store>>,
    /// The folder that holds it, if the supervisor is to write there.
    pub folder: Option<PathBuf>,
    pub limit: Option<RecordingLimit>,
}

/// Why the record is less than a user would expect.
pub(crate) enum RecordingLimit {
    Off(&'static str),
    Temporary(String),
}

impl std::fmt::Display for RecordingLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Off(why) => {
                write!(f, "nothing is being recorded, and so nothing can be undone, since {why}")
            }
            Self::Temporary(why) => write!(
                f,
                "the record of changes lasts only as long as this server, since {why}; `undo.dir` names a place for it"
            ),
        }
    }
}

impl Recording {
    pub(super) fn new(config: &Config, places: &Places, private: &PrivateDir) -> Self {
        let settings = &config.undo;
        let open = |folder: &Path| Store::new(folder, places.recorded(), settings).map(Arc::new);
        let off = |why, store| Self { store, folder: None, limit: Some(RecordingLimit::Off(why)) };
        let earlier = || open(&stores_folder(settings)?).ok();
        let walls = match &places.walls {
            _ if !settings.enabled => return off("`undo.enabled` is false", None),
            _ if places.recorded().is_empty() => return off("there is no root", None),
            None => return off("there is no sandbox", earlier()),
            Some(walls) if !walls.is_supervised => {
                return off("agentbox runs unsupervised", earlier());
            }
            Some(walls) => walls,
        };
        let prepare = |folder: PathBuf| {
            let unusable = |error: std::io::Error| {
                format!("{} cannot be written: {}", shell_quote(&folder), cause(&error))
            };
            let granted: Vec<_> = walls
                .grants()
                .filter(|(_, access)| *access >= Access::Read)
                .map(|(path, _)| path.to_owned())
                .collect();
            if leads_into(&granted, &folder) {
                return Err(format!("calls could read {}", shell_quote(&folder)));
            }
            make_private_folder(&folder).map_err(unusable)?;
            let real = folder.canonicalize().map_err(unusable)?;
            rustix::fs::access(&real, rustix::fs::Access::WRITE_OK)
                .map_err(|error| unusable(error.into()))?;
            Ok(Self {
                store: Some(open(&real).map_err(|error| error.to_string())?),
                folder: Some(real),
                limit: None,
            })
        };
        let lasting = stores_folder(settings)
            .ok_or_else(|| "there is no home folder".to_owned())
            .and_then(prepare);
        lasting.unwrap_or_else(|why| match prepare(private.path().join("undo")) {
            Ok(temporary) => Self { limit: Some(RecordingLimit::Temporary(why)), ..temporary },
            Err(_) => off("there is nowhere to keep a store that calls could not read", None),
        })
    }

    pub fn is_on(&self) -> bool {
        self.folder.is_some()
    }
}

pub(super) fn protection(
    config: &Config,
    places: &Places,
    hooks: &[ConfiguredHook],
) -> Result<Protection, Error> {
    let env_files =
        config.servers.values().filter_map(|server| Some(server.env_file.as_ref()?.0.clone()));
    let programs = hooks.iter().filter_map(|hook| hook.launch.find(hook.command.first()?));
    let own = config
        .sources
        .iter()
        .chain(&config.audit_log)
        .cloned()
        .chain(usual_config_file())
        .chain(env_files)
        .chain(programs);
    let own = own.filter_map(|path| std::path::absolute(path).ok()).map(|path| (path, Hazard::Own));
    let own: Vec<_> =
        own.chain(stores_folder(&config.undo).map(|path| (path, Hazard::Store))).collect();
    Protection::new(&places.recorded(), &own, &config.sandbox.protect, &config.sandbox.unprotect)
        .map_err(|error| {
            Error::invalid(format_args!("a glob in `protect` or `unprotect` is not valid: {error}"))
        })
}
