//! Grants the installations that `PATH` leads to.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use agentbox_tool::start::is_executable;
use agentbox_tool::text::shell_word;

use super::managers;
use super::secrets::may_hold_secret;
use super::survey::{Survey, children, name_of, variable};
use crate::sandbox::Walls;

/// What programs need of the folder above their `bin`. A tool's own folder keeps its login beside these.
const PREFIX_PARTS: &str = "bin sbin lib lib32 lib64 libexec include share pyvenv.cfg";
/// One of these shows that a folder is conda's, Go's, a JDK's, Maven's or Gradle's, and nothing else.
const MARKS: &str = "conda-meta src/runtime lib/modules jre/lib bin/m2.conf lib/plugins";
/// Where an installation can have been given a password.
const SUSPECTS: &str =
    "pip.conf uv.toml uv-receipt.toml etc/npmrc conf/settings.xml gradle.properties
    .condarc .mambarc condarc condarc.d conda-meta etc/conda pkgs";
/// What is not a program's own, in a folder that could hold anything.
const DATA: [&str; 9] = ["etc", "conf", "config", "var", "data", "log", "logs", "keys", "certs"];
/// The system's folders have too many links to follow each. These lead out of them most often.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];
const OFTEN_LINKED: &str = "java javac mvn gradle go node npm python python3 ruby dotnet cc";
/// What the system's own toolchains keep in /etc. The JDK's `management` holds passwords.
const SYSTEM_SETTINGS: [&str; 4] = ["java", "python", "perl", "fonts"];

/// What else in /etc everyday programs read, and no one keeps a secret in.
const PUBLIC_SETTINGS: &str =
    "shells hostname lsb-release inputrc magic manpath.config man_db.conf groff papersize";

/// The folders of `PATH` that no call can have chosen, with no links in them.
pub(super) struct SearchPath(pub Vec<PathBuf>);

impl SearchPath {
    pub fn has(&self, program: &str) -> bool {
        self.0.iter().any(|folder| folder.join(program).exists())
    }
}

pub(super) fn grant(survey: &mut Survey<'_>, search_path: &OsStr) -> SearchPath {
    let mut seen = HashSet::new();
    let folders = std::env::split_paths(search_path).filter_map(|it| survey.resolve(&it));
    let on_path = SearchPath(folders.filter(|it| it.is_dir() && seen.insert(it.clone())).collect());
    managers::grant(survey, &on_path);
    let mut ahead: Vec<_> =
        on_path.0.iter().map(|it| (it.clone(), format!("{} is on PATH", shell_word(it)))).collect();
    for name in ["JAVA_HOME", "GOROOT"] {
        let Some(bin) = variable(name).and_then(|it| survey.resolve(&Path::new(&it).join("bin")))
        else {
            continue;
        };
        survey.pass(name);
        ahead.extend(seen.insert(bin.clone()).then(|| (bin, format!("{name} names it"))));
    }
    ahead.reverse();
    while let Some((folder, reason)) = ahead.pop() {
        grant_folder(survey, &folder, &reason);
        for (link, file) in links_out_of(survey, &folder) {
            let reason = format!("{} leads there", shell_word(link));
            match file.parent().filter(|it| name_of(it) == "bin") {
                _ if grant_package(survey, &file, &reason) => {}
                Some(bin) => ahead.extend(seen.insert(bin.into()).then(|| (bin.into(), reason))),
                None => _ = survey.grant(&file, &reason),
            }
        }
    }
    grant_user_site(survey, &on_path);
    grant_system_settings(survey);
    survey.pass("USER LOGNAME LANG TZ");
    on_path
}

/// A folder of programs, and what is installed with them.
fn grant_folder(survey: &mut Survey<'_>, folder: &Path, reason: &str) {
    if Walls::is_systems(folder) || grant_package(survey, folder, reason) {
        return;
    }
    let is_bin = ["bin", "sbin", "condabin", "shims"].contains(&name_of(folder));
    let prefix = folder.parent().filter(|_| is_bin).unwrap_or(folder);
    if !survey.is_broad(prefix) {
        if MARKS.split_whitespace().any(|mark| prefix.join(mark).exists()) {
            survey.grant(prefix, reason);
        }
        for part in PREFIX_PARTS.split_whitespace().map(|part| prefix.join(part)) {
            // A link could lead anywhere.
            if !part.is_symlink() {
                survey.grant(&part, reason);
            }
        }
        withhold_suspects(survey, prefix);
    }
    if survey.is_granted(folder) {
        return withhold_secrets(survey, folder);
    }
    if is_bin {
        survey.grant(folder, reason);
        return withhold_secrets(survey, folder);
    }
    for program in children(folder).iter().filter(|it| is_executable(it) && !it.is_symlink()) {
        survey.grant(program, reason);
    }
}

/// Grants the package that `real` is part of, if it is in `node_modules` or under `/opt`.
fn grant_package(survey: &mut Survey<'_>, real: &Path, reason: &str) -> bool {
    if let Some(modules) = real.ancestors().filter(|it| name_of(it) == "node_modules").last() {
        return survey.grant(modules, reason).is_some();
    }
    let package = real.ancestors().find(|it| it.parent() == Some("/opt".as_ref()));
    // A manager's folder has been granted in the parts that are needed.
    let Some(package) = package.filter(|it| !survey.is_granted(real) && !survey.is_broad(it))
    else {
        return false;
    };
    survey.grant(package, reason);
    withhold_secrets(survey, package);
    real.ancestors()
        .take_while(|it| it.starts_with(package))
        .for_each(|it| withhold_suspects(survey, it));
    if !MARKS.split_whitespace().any(|mark| package.join(mark).exists()) {
        DATA.iter().for_each(|name| survey.withhold(&package.join(name)));
    }
    true
}

/// Withholds the files of an installation, and of conda's environments in it, that can hold a password.
pub(super) fn withhold_suspects(survey: &mut Survey<'_>, prefix: &Path) {
    for prefix in children(&prefix.join("envs")).iter().map(PathBuf::as_path).chain([prefix]) {
        SUSPECTS.split_whitespace().for_each(|name| survey.withhold(&prefix.join(name)));
    }
}

/// Withholds what lies among programs and is hidden, or is named as a secret would be.
fn withhold_secrets(survey: &mut Survey<'_>, folder: &Path) {
    const WORDS: [&str; 7] = ["credential", "secret", "token", "password", ".pem", ".key", ".env"];
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_suspect = name.starts_with('.') || WORDS.iter().any(|word| name.contains(word));
        if is_suspect && (name.starts_with(".env") || !is_executable(&entry.path())) {
            survey.withhold(&entry.path());
        }
    }
}

/// Each link in `folder` to a program that calls cannot read yet, and that program.
fn links_out_of(survey: &Survey<'_>, folder: &Path) -> Vec<(PathBuf, PathBuf)> {
    let links: Vec<_> = if SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it)) {
        OFTEN_LINKED.split_whitespace().map(|name| folder.join(name)).collect()
    } else {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()))
            .map(|it| it.path())
            .collect()
    };
    let leaves = |link: &PathBuf| link.read_link().is_ok_and(|target| target.iter().count() > 1);
    let follow = |link: PathBuf| {
        let file =
            survey.resolve(&link).filter(|it| !survey.is_granted(it) && is_executable(it))?;
        Some((link, file))
    };
    let mut found: Vec<_> = links.into_iter().filter(leaves).filter_map(follow).collect();
    found.sort();
    found
}

/// The libraries of what `pip install --user` put in `~/.local/bin`.
fn grant_user_site(survey: &mut Survey<'_>, on_path: &SearchPath) {
    let base = survey.path_from("PYTHONUSERBASE", ".local");
    if !survey.resolve(&base.join("bin")).is_some_and(|bin| on_path.0.contains(&bin)) {
        return;
    }
    for version in children(&base.join("lib")) {
        let site = version.join("site-packages");
        if let Some(real) = survey.grant(&site, "the packages of `pip install --user`") {
            let own =
                Path::new(".local/lib").join(name_of(&version)).join("site-packages/user.pth");
            let text = serde_json::Value::from(real.to_string_lossy());
            survey.put(own, format!("import site; site.addsitedir({text})\n"));
        }
    }
}

fn grant_system_settings(survey: &mut Survey<'_>) {
    let is_harmless = |text: String| !may_hold_secret(&text);
    let shell = Some("bash.bashrc")
        .filter(|it| survey.read(&Path::new("/etc").join(it)).is_some_and(is_harmless));
    for name in PUBLIC_SETTINGS.split_whitespace().chain(shell) {
        survey.grant(&Path::new("/etc").join(name), "a public setting of the system");
    }
    for path in children("/etc".as_ref()) {
        if SYSTEM_SETTINGS.iter().any(|start| name_of(&path).starts_with(start)) {
            survey.grant(&path, "the settings of the system's toolchains");
            survey.withhold(&path.join("management"));
        }
    }
}
