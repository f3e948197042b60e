//! Gives git the user's name, ignore file and line endings, and none of their credentials or helpers.
//!
//! Each included file gets a filtered copy of its own, under the same condition. So git itself
//! decides which applies, for each repository and branch, as it does outside.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;

use super::secrets::without_secrets;
use super::survey::{Survey, read_exactly, variable};
use crate::sandbox::{GitSetting, parse_git_settings};

const KEPT: &str = "user.name user.email user.useconfigonly author.name author.email committer.name committer.email
    core.autocrlf core.eol core.safecrlf init.defaultbranch safe.directory";
/// What `git lfs install` writes. Without it, a large file would silently be committed whole.
const LFS: [&str; 4] =
    ["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process", "true"];
/// As in git.
const DEEPEST_INCLUDE: usize = 10;
const MOST_FILES: usize = 100;

struct Filtering<'s, 'a> {
    survey: &'s mut Survey<'a>,
    files_read: usize,
}

pub(super) fn pass_on(survey: &mut Survey<'_>) {
    survey.pass("GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL EMAIL");
    let folder = survey.path_from("XDG_CONFIG_HOME", ".config").join("git");
    let usual = vec![folder.join("config"), survey.home.join(".gitconfig")];
    let files = variable("GIT_CONFIG_GLOBAL").map_or(usual, |file| vec![file.into()]);
    let mut filtering = Filtering { survey, files_read: 0 };
    for name in ["ignore", "attributes"] {
        if let Some((content, _)) = filtering.read(&folder.join(name), true) {
            filtering
                .survey
                .found
                .notes
                .push(format!("a copy of {}", shell_word(folder.join(name))));
            filtering.survey.put(Path::new(".config/git").join(name), content);
        }
    }
    let text: Vec<u8> = files.iter().flat_map(|file| filtering.filter(file, true, 0)).collect();
    if !text.is_empty() {
        survey.put(".gitconfig", text);
    }
}

impl Filtering<'_, '_> {
    /// A file's content, and whether it is the user's alone. One that a call could have written or
    /// named, as in a repository of dotfiles, is read only where calls can read it anyway.
    fn read(&mut self, file: &Path, is_users: bool) -> Option<(Vec<u8>, bool)> {
        let real = file.canonicalize().ok().filter(|_| self.files_read < MOST_FILES)?;
        self.files_read += 1;
        let is_users = is_users && self.survey.resolve(file).is_some();
        if !is_users && !self.survey.roots.iter().any(|root| real.starts_with(root)) {
            let shortfall = format!(
                "git does not get {}, since something in a root points to it",
                shell_word(real)
            );
            self.survey.found.shortfalls.push(shortfall);
            return None;
        }
        Some((read_exactly(&real)?, is_users))
    }

    /// Gives calls a further file, and says where it is.
    fn put(&mut self, content: Vec<u8>) -> Vec<u8> {
        let name = format!(".config/git/part-{}", self.survey.found.files.len());
        self.survey.put(&name, content);
        self.survey.private_home.join(name).into_os_string().into_encoded_bytes()
    }

    /// The kept settings of `file`, in git's syntax.
    fn filter(&mut self, file: &Path, is_users: bool, depth: usize) -> Vec<u8> {
        let Some((content, is_users)) = self.read(file, is_users) else { return Vec::new() };
        let Some(settings) = parse_git_settings(&content) else {
            let shortfall =
                format!("git cannot read {}, so its settings are not passed on", shell_word(file));
            self.survey.found.shortfalls.push(shortfall);
            return Vec::new();
        };
        let (mut text, mut names) = (Vec::new(), Vec::new());
        for mut setting in settings {
            let (name, value) = (setting.name(), setting.value.clone().unwrap_or_default());
            let path = self.survey.expand(OsStr::from_bytes(&value).as_ref());
            match name.as_str() {
                "include.path" | "includeif.*.path" if depth < DEEPEST_INCLUDE => {
                    let included =
                        self.filter(&file.with_file_name("").join(path), is_users, depth + 1);
                    if !included.is_empty() {
                        setting.value = Some(self.put(included));
                        setting.subsection = setting.subsection.map(|it| self.condition(&it, file));
                        text.extend(written(&setting));
                    }
                    continue;
                }
                // A relative one starts in the repository, for git as for calls.
                "core.excludesfile" | "core.attributesfile" if path.is_absolute() => {
                    let content = self.read(&path, is_users).unwrap_or_default().0;
                    setting.value = Some(self.put(content));
                }
                "core.excludesfile" | "core.attributesfile" => {}
                "safe.directory" => {
                    setting.value = Some(path.into_os_string().into_encoded_bytes())
                }
                _ if name.starts_with("filter.*.")
                    && setting.subsection.as_deref() == Some(b"lfs") =>
                {
                    if !LFS.iter().any(|usual| usual.as_bytes() == value) {
                        continue;
                    }
                }
                _ if KEPT.split_whitespace().any(|it| it == name) => {}
                _ => continue,
            }
            text.extend(written(&setting));
            names.push(name);
        }
        if !names.is_empty() {
            names.dedup();
            self.survey.found.notes.push(format!("{} from {}", names.join(", "), shell_word(file)));
        }
        text
    }

    /// An include's condition, as it must read in another file and under another `HOME`.
    fn condition(&self, condition: &[u8], file: &Path) -> Vec<u8> {
        let text = String::from_utf8_lossy(condition);
        let Some((kind @ ("gitdir" | "gitdir/i"), pattern)) = text.split_once(':') else {
            return without_secrets(&text).into();
        };
        let start = match pattern.split_once('/') {
            Some(("~", rest)) => self.survey.home.canonicalize().ok().zip(Some(rest)),
            Some((".", rest)) => file
                .canonicalize()
                .ok()
                .and_then(|it| it.parent().map(PathBuf::from))
                .zip(Some(rest)),
            _ => None,
        };
        start.map_or(condition.into(), |(folder, rest)| {
            let folder = escaped(folder.as_os_str().as_bytes(), b"*?[\\");
            [
                kind.as_bytes(),
                b":",
                folder.strip_suffix(b"/").unwrap_or(&folder),
                b"/",
                rest.as_bytes(),
            ]
            .concat()
        })
    }
}

fn escaped(text: &[u8], special: &[u8]) -> Vec<u8> {
    text.iter()
        .flat_map(|byte| special.contains(byte).then_some(b'\\').into_iter().chain([*byte]))
        .collect()
}

fn written(setting: &GitSetting) -> Vec<u8> {
    let quoted = |before: &str, text: &Option<Vec<u8>>| {
        let lines = |text: &Vec<u8>| {
            escaped(text, b"\"\\")
                .split(|&byte| byte == b'\n')
                .collect::<Vec<_>>()
                .join(&b"\\n"[..])
        };
        text.as_ref()
            .map(|it| [before.as_bytes(), b"\"", &lines(it), b"\""].concat())
            .unwrap_or_default()
    };
    let GitSetting { section, subsection, key, value } = setting;
    [
        b"[",
        section.as_bytes(),
        &quoted(" ", subsection),
        b"]\n\t",
        key.as_bytes(),
        &quoted(" = ", value),
        b"\n",
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_written_as_it_is_read() {
        let mut rng = fastrand::Rng::with_seed(15);
        let mut text = |bytes: &[u8]| {
            let length = rng.usize(..6);
            rng.bool().then(|| (0..length).map(|_| *rng.choice(bytes).unwrap()).collect())
        };
        for _ in 0..1000 {
            let (subsection, value) = (text(b"a \"\\]#\xe9"), text(b"an \t\n\"\\#;[\xe9"));
            let setting = GitSetting { section: "s".into(), subsection, key: "k".into(), value };
            assert_eq!(parse_git_settings(&written(&setting)), Some(vec![setting]));
        }
    }
}
