//! Grants the folders of version managers, whose programs on `PATH` only lead to the real ones.

use std::path::{Path, PathBuf};

use super::mirrors::filtered_toml;
use super::programs::{SearchPath, withhold_suspects};
use super::survey::{Survey, children, name_of, variable};

/// Lists are words. A manager is in use if a folder of `PATH` lies in its own, or its name is a program.
struct Manager {
    name: &'static str,
    /// It names the manager's folder, for the user and for calls.
    variable: &'static str,
    /// Where that is otherwise: under the user's home, or with `%` for their data folder.
    usual: &'static str,
    /// What calls can read of it.
    parts: &'static str,
    /// Where the installed versions are in it, with `*` for any name.
    versions: &'static str,
    /// The variables that choose among them.
    choices: &'static str,
}

const PYENV_PARTS: &str = "bin libexec shims plugins version versions pyenv.d rbenv.d completions";

#[rustfmt::skip]
const MANAGERS: [Manager; 13] = [
    Manager { name: "pyenv", variable: "PYENV_ROOT", usual: ".pyenv",
        parts: PYENV_PARTS, versions: "versions/*", choices: "PYENV_VERSION" },
    Manager { name: "rbenv", variable: "RBENV_ROOT", usual: ".rbenv",
        parts: PYENV_PARTS, versions: "", choices: "RBENV_VERSION" },
    Manager { name: "uv", variable: "UV_PYTHON_INSTALL_DIR", usual: "%/uv/python",
        parts: ".", versions: "*", choices: "UV_PYTHON UV_PYTHON_PREFERENCE UV_PYTHON_DOWNLOADS" },
    Manager { name: "nvm", variable: "NVM_DIR", usual: ".nvm .config/nvm",
        parts: "versions alias nvm.sh nvm-exec", versions: "versions/*/*", choices: "" },
    Manager { name: "fnm", variable: "FNM_DIR", usual: "%/fnm .fnm",
        parts: "node-versions aliases", versions: "node-versions/*/installation", choices: "" },
    Manager { name: "volta", variable: "VOLTA_HOME", usual: ".volta",
        parts: "bin tools", versions: "tools/image/node/*", choices: "" },
    Manager { name: "bun", variable: "", usual: ".bun",
        parts: "bin install/global/node_modules", versions: "", choices: "" },
    Manager { name: "pnpm", variable: "", usual: "%/pnpm",
        parts: "global nodejs .tools", versions: "nodejs/*", choices: "" },
    Manager { name: "rustup", variable: "RUSTUP_HOME", usual: ".rustup",
        parts: "settings.toml toolchains", versions: "", choices: "RUSTUP_TOOLCHAIN" },
    Manager { name: "sdkman", variable: "SDKMAN_DIR", usual: ".sdkman",
        parts: "candidates", versions: "candidates/*/*", choices: "" },
    Manager { name: "mise", variable: "MISE_DATA_DIR", usual: "%/mise",
        parts: "installs shims plugins", versions: "installs/*/*", choices: "" },
    Manager { name: "asdf", variable: "ASDF_DATA_DIR", usual: ".asdf",
        parts: "installs shims plugins bin lib defaults", versions: "installs/*/*", choices: "ASDF_DIR" },
    Manager { name: "brew", variable: "HOMEBREW_PREFIX", usual: "/home/linuxbrew/.linuxbrew .linuxbrew",
        parts: "bin sbin lib include share opt Cellar etc/ca-certificates etc/fonts etc/ld.so.conf \
                etc/ld.so.cache etc/openssl@3/openssl.cnf",
        versions: "Cellar/maven/*/libexec", choices: "" },
];

pub(super) fn grant(survey: &mut Survey<'_>, on_path: &SearchPath) {
    for manager in &MANAGERS {
        let Some(folder) = manager.folder(survey, on_path) else { continue };
        let reason = format!("{} is on PATH", manager.name);
        for part in manager.parts.split_whitespace() {
            survey.grant(&folder.join(part), &reason);
        }
        for version in expand(&folder, manager.versions) {
            withhold_suspects(survey, &version);
        }
        if !manager.variable.is_empty() {
            survey.set(manager.variable, folder);
        }
        survey.pass(manager.choices);
        pass_on_global_versions(survey, manager.name);
    }
}

impl Manager {
    fn folder(&self, survey: &Survey<'_>, on_path: &SearchPath) -> Option<PathBuf> {
        let data = survey.path_from("XDG_DATA_HOME", ".local/share");
        let usual = self.usual.split_whitespace().map(|path| {
            path.strip_prefix("%/").map_or_else(|| survey.home.join(path), |rest| data.join(rest))
        });
        let named = Some(self.variable).filter(|it| !it.is_empty()).and_then(variable);
        let above_path = on_path.0.iter().flat_map(|folder| folder.ancestors().skip(1));
        let namesakes = above_path.filter(|it| name_of(it).trim_start_matches('.') == self.name);
        // uv's folder holds its Pythons and nothing else, so a mere name cannot stand for it.
        let namesakes = namesakes.filter(|_| self.parts != ".").map(Path::to_owned);
        let is_used = |folder: &PathBuf| {
            on_path.0.iter().any(|it| it.starts_with(folder)) || on_path.has(self.name)
        };
        let candidates = named.map(PathBuf::from).into_iter().chain(usual).chain(namesakes);
        candidates
            .filter_map(|it| survey.resolve(&it))
            .find(|it| is_used(it) && !survey.is_broad(it))
    }
}

/// The paths under `folder` that match `pattern`.
fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |paths: Vec<PathBuf>, part| match part {
        "" => Vec::new(),
        "*" => paths.iter().flat_map(|it| children(it)).filter(|it| !it.is_symlink()).collect(),
        _ => paths.iter().map(|it| it.join(part)).collect(),
    };
    pattern.split('/').fold(vec![folder.to_owned()], step)
}

/// These two keep the user's choice of versions outside their own folder.
fn pass_on_global_versions(survey: &mut Survey<'_>, manager: &str) {
    if ["asdf", "mise"].contains(&manager)
        && let Some(versions) = survey.read(&survey.home.join(".tool-versions"))
    {
        survey.put(".tool-versions", versions);
    }
    if manager == "mise" {
        let own = survey.path_from("XDG_CONFIG_HOME", ".config").join("mise/config.toml");
        if let Some(tools) = filtered_toml(survey, &[own], "tools.*") {
            survey.put(".config/mise/config.toml", tools);
        }
        // It would stop at the first file above that it cannot read, or was not told to trust.
        let above = survey.roots.iter().filter_map(|root| root.parent());
        for (name, paths) in [
            ("MISE_CEILING_PATHS", std::env::join_paths(above)),
            ("MISE_TRUSTED_CONFIG_PATHS", std::env::join_paths(survey.roots)),
        ] {
            survey.set(name, paths.unwrap_or_default());
        }
    }
}
