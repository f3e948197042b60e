//! Finds what the user's own tools need, by looking at files: it starts no program.
//!
//! Two rules hold throughout. Nothing that a call could have written decides what is granted, which
//! [`Survey::resolve`] sees to. And a file that can hold a password is not granted: calls get a copy
//! with only the keys that are known to be harmless.

mod caches;
mod cargo;
mod git_folder;
mod git_settings;
mod inherited;
mod lending;
mod managers;
mod maven;
mod mirrors;
mod npm;
mod programs;
mod scratch;
mod secrets;
mod survey;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentbox_tool::text::{cause, shell_quote};

pub(super) use caches::caches_folder;
pub(crate) use lending::Lender;

use crate::base::PrivateDir;
use crate::config::Config;
use crate::sandbox::Access;
use survey::Survey;

/// A path with no links in it, and why calls may use it.
pub(crate) struct Grant {
    pub path: PathBuf,
    access: Access,
    pub reason: String,
}

impl Grant {
    pub fn is_writable(&self) -> bool {
        self.access > Access::Read
    }
}

#[derive(Default)]
pub(crate) struct Discovery {
    pub grants: Vec<Grant>,
    /// What lies inside a grant, and is left out of it since it can hold a secret.
    pub withheld: Vec<PathBuf>,
    /// For the calls that do not set them.
    pub variables: BTreeMap<OsString, OsString>,
    /// What was passed on to calls, in words.
    pub notes: Vec<String>,
    /// What will not work as it does outside, and what to do about it.
    pub shortfalls: Vec<String>,
    pub lender: Option<Arc<Lender>>,
    /// The settings that calls find in their home and their cache.
    files: BTreeMap<PathBuf, Vec<u8>>,
    cache: Option<PathBuf>,
}

impl Discovery {
    /// `writable` is all that the configuration lets a call write, or ever did.
    pub(super) fn new(
        config: &Config,
        roots: &[PathBuf],
        search_path: &OsStr,
        writable: &[PathBuf],
        private: &PrivateDir,
    ) -> Self {
        if config.host_programs.is_empty() && !config.toolchains {
            return Self::default();
        }
        let mut survey = Survey::new(roots, &config.sandbox.read, writable.into(), private.home());
        git_folder::look(&mut survey, config);
        survey.add_writable(survey.found.git_folders());
        git_settings::pass_on(&mut survey);
        if config.toolchains {
            let cache = caches::provide(&mut survey, &private.tmp());
            let on_path = programs::grant(&mut survey, search_path);
            inherited::grant(&mut survey);
            mirrors::pass_on(&mut survey);
            cargo::pass_on(&mut survey, &cache);
            maven::pass_on(&mut survey, &cache, &on_path);
            survey.found.lender = Lender::new(&mut survey, &cache, &on_path).map(Arc::new);
        }
        survey.finish(config.sources.iter().chain(&config.audit_log))
    }

    /// The folders outside the roots that are written as roots are.
    pub(super) fn git_folders(&self) -> Vec<PathBuf> {
        self.grants
            .iter()
            .filter(|it| it.access == Access::Root)
            .map(|it| it.path.clone())
            .collect()
    }

    /// The grants as the kernel must have them, which cannot leave out part of a folder.
    pub(super) fn rules(&self) -> Vec<(PathBuf, Access)> {
        let mut rules = Vec::new();
        for grant in &self.grants {
            self.add_rules(&grant.path, grant.access, &mut rules);
        }
        rules
    }

    fn add_rules(&self, path: &Path, access: Access, rules: &mut Vec<(PathBuf, Access)>) {
        let is_inside = |it: &PathBuf| it.starts_with(path) && it != path;
        if access != Access::Read || !self.withheld.iter().any(is_inside) {
            return rules.push((path.into(), access));
        }
        rules.push((path.into(), Access::List));
        for entry in path.read_dir().into_iter().flatten().flatten() {
            let is_plain = entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file());
            if is_plain && !self.withheld.contains(&entry.path()) {
                self.add_rules(&entry.path(), access, rules);
            }
        }
    }

    /// Writes the settings. Where `old` had the same, what calls have made of them since is kept.
    pub(super) fn furnish(&self, old: Option<&Self>, warnings: &mut Vec<String>) {
        let earlier = old.iter().flat_map(|old| old.files.keys());
        earlier.filter(|file| !self.files.contains_key(*file)).for_each(|it| scratch::remove(it));
        for (file, content) in &self.files {
            if old.is_none_or(|old| old.files.get(file) != Some(content))
                && let Err(error) = scratch::write(file, content)
            {
                warnings.push(format!("cannot write {}: {}", shell_quote(file), cause(&error)));
            }
        }
    }

    /// Makes again whatever a cleaner of caches or of temporary files has removed.
    pub fn repair(&self) {
        if let Some(cache) = self.cache.as_ref().filter(|cache| !cache.exists()) {
            let _ = scratch::folder(cache);
        }
        for (file, content) in self.files.iter().filter(|(file, _)| !file.exists()) {
            let _ = scratch::write(file, content);
        }
    }
}
