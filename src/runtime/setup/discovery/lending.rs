//! Shows a root's private cache what the user's own caches hold, so that it builds offline.
//!
//! These tools take one cache, and must write it. So the private one gets a link to each of the
//! user's files that never changes, and a copy of each that does. That is too slow for a server's
//! start, and is done before a call that may need it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::fs::{AtFlags, symlinkat, unlinkat};

use super::programs::SearchPath;
use super::survey::{Survey, children, name_of, read_exactly, variable};
use super::{npm, scratch};
use crate::base::lock;
use crate::sandbox::{Folder, handle_path};

/// What is done with an entry of the user's cache.
#[derive(Clone, Copy, PartialEq)]
enum Loan {
    Skip,
    /// A folder is made, and its entries are looked at. A file is linked.
    Link,
    /// The same, but a file is copied.
    Copy,
    /// Even a folder is linked.
    LinkWhole,
}

/// It is given the steps from the top of the cache to an entry.
type Sorting = fn(&[&str]) -> Loan;

struct Shelf {
    /// A call that names one of these is lent to, and so is the first in a root that has such a file.
    words: &'static [&'static str],
    from: PathBuf,
    to: PathBuf,
    portion: Portion,
}

/// How much of a cache is lent.
#[derive(Clone, Copy)]
enum Portion {
    Whole(Sorting),
    /// It is too large for that, so this lends what one of the project's files names.
    Named(fn(from: &Path, to: &Arc<Folder>, file: &Path)),
}

pub(crate) struct Lender {
    roots: Vec<PathBuf>,
    shelves: Vec<Shelf>,
    has_begun: OnceLock<()>,
    is_lending: Mutex<()>,
}

const CARGO: &[&str] = &["cargo", "Cargo.toml"];
const GO: &[&str] = &["go", "go.mod"];
const UV: &[&str] = &["uv", "uvx", "uv.lock", "requirements.txt"];
const NPM: &[&str] = &["npm", "package-lock.json"];

fn cargo_registry(steps: &[&str]) -> Loan {
    match steps {
        ["cache", ..] => Loan::Link,
        ["index"] | ["index", _] | ["index", _, "config.json" | ".cache", ..] => Loan::Copy,
        _ => Loan::Skip,
    }
}

fn cargo_git(steps: &[&str]) -> Loan {
    match steps {
        _ if is_in_use(steps) => Loan::Skip,
        ["checkouts", _, _] => Loan::LinkWhole,
        ["checkouts", ..] | ["db", _, "objects", ..] => Loan::Link,
        ["db", ..] => Loan::Copy,
        _ => Loan::Skip,
    }
}

fn go_downloads(steps: &[&str]) -> Loan {
    if let [.., "@v", "list"] = steps { Loan::Skip } else { finished_files(steps) }
}

/// uv's unpacked wheels, which it finds by links in a folder that has the package's name.
fn uv_archives(from: &Path, to: &Arc<Folder>, file: &Path) {
    let text = String::from_utf8_lossy(&read_exactly(file).unwrap_or_default())
        .to_lowercase()
        .replace(['_', '.'], "-");
    let names: HashSet<_> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
    let wheels = children(&from.with_file_name(""))
        .into_iter()
        .filter(|it| name_of(it).starts_with("wheels-"));
    let indexes =
        wheels.flat_map(|it| children(&it.join("index")).into_iter().chain([it.join("pypi")]));
    let packages = indexes.flat_map(|it| children(&it)).filter(|it| names.contains(name_of(it)));
    for archive in packages.flat_map(|it| children(&it)).filter_map(|link| link.read_link().ok()) {
        let place = to.place(name_of(&archive));
        if !place.path.exists()
            && let Ok(folder) = scratch::enter(&place)
        {
            lend_tree(&from.join(place.name()), &folder, &[], |_| Loan::Link);
        }
    }
}

/// What a tool keeps beside its files while it writes them.
fn is_in_use(steps: &[&str]) -> bool {
    steps.last().is_some_and(|name| {
        [".lock", ".lck", ".tmp", ".partial"].iter().any(|it| name.ends_with(it))
    })
}

fn finished_files(steps: &[&str]) -> Loan {
    if is_in_use(steps) { Loan::Skip } else { Loan::Link }
}

fn wrappers(steps: &[&str]) -> Loan {
    if steps.len() == 3 && !is_in_use(steps) { Loan::LinkWhole } else { finished_files(steps) }
}

impl Lender {
    /// Grants the user's caches, to read. `None` if there are none to lend.
    pub(super) fn new(survey: &mut Survey<'_>, cache: &Path, on_path: &SearchPath) -> Option<Self> {
        let mut shelves = Vec::new();
        let mut shelve = |survey: &mut Survey<'_>,
                          words: &'static [&'static str],
                          from: PathBuf,
                          to: &str,
                          portion| {
            let from = survey.grant(&from, &format!("what {} has fetched", words[0]));
            shelves.extend(from.map(|from| Shelf { words, from, to: cache.join(to), portion }));
        };
        if on_path.has("cargo") {
            let home = survey.path_from("CARGO_HOME", ".cargo");
            shelve(
                survey,
                CARGO,
                home.join("registry"),
                "cargo/registry",
                Portion::Whole(cargo_registry),
            );
            shelve(survey, CARGO, home.join("git"), "cargo/git", Portion::Whole(cargo_git));
        }
        if on_path.has("go") {
            let downloads = go_modules(survey).join("cache/download");
            shelve(survey, GO, downloads, "go/cache/download", Portion::Whole(go_downloads));
        }
        if on_path.has("uv") {
            let usual = survey.path_from("XDG_CACHE_HOME", ".cache").join("uv");
            for bucket in children(&survey.path_from("UV_CACHE_DIR", usual)) {
                let portion = match name_of(&bucket).split("-v").next() {
                    Some("archive") => Portion::Named(uv_archives),
                    Some("simple" | "wheels") => Portion::Whole(finished_files),
                    _ => continue,
                };
                let to = format!("xdg/uv/{}", name_of(&bucket));
                shelve(survey, UV, bucket, &to, portion);
            }
        }
        let gradle = survey.path_from("GRADLE_USER_HOME", ".gradle");
        shelve(
            survey,
            &["gradlew"],
            gradle.join("wrapper/dists"),
            "gradle/wrapper/dists",
            Portion::Whole(wrappers),
        );
        let maven = survey.path_from("MAVEN_USER_HOME", ".m2");
        shelve(
            survey,
            &["mvnw"],
            maven.join("wrapper/dists"),
            "maven/wrapper/dists",
            Portion::Whole(wrappers),
        );
        // Its index is not granted, since it holds addresses as they were given.
        let npm = survey.path_from("npm_config_cache", ".npm").join("_cacache");
        if on_path.has("npm")
            && survey.grant(&npm.join("content-v2"), "what npm has fetched").is_some()
        {
            let to = cache.join("npm/_cacache");
            shelves.extend(survey.resolve(&npm).map(|from| Shelf {
                words: NPM,
                from,
                to,
                portion: Portion::Named(npm::lend),
            }));
        }
        if survey.grant(&gradle.join("caches/modules-2"), "what Gradle has fetched").is_some() {
            survey.set("GRADLE_RO_DEP_CACHE", gradle.join("caches"));
        }
        let roots = survey.roots.to_vec();
        (!shelves.is_empty()).then(|| Self {
            roots,
            shelves,
            has_begun: OnceLock::new(),
            is_lending: Mutex::default(),
        })
    }

    /// The lending to do before a call with these words, if any. It blocks, and a failure only costs a download.
    pub fn due(self: &Arc<Self>, name: &str, args: &[OsString]) -> Option<impl FnOnce() + use<>> {
        let mut is_named = vec![false; self.shelves.len()];
        let is_break = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"._-".contains(byte);
        let argv = args.iter().map(|arg| arg.as_bytes()).chain([name.as_bytes()]);
        for word in argv.flat_map(|arg| arg.split(is_break)) {
            for (shelf, is_named) in self.shelves.iter().zip(&mut is_named) {
                *is_named |= shelf.words.iter().any(|it| it.as_bytes() == word);
            }
        }
        let lender = self.clone();
        (self.has_begun.get().is_none() || is_named.contains(&true))
            .then_some(move || lender.lend(&is_named))
    }

    fn lend(&self, is_named: &[bool]) {
        let _alone = lock(&self.is_lending);
        let (is_first, files) = (self.has_begun.get().is_none(), OnceLock::new());
        let files = || files.get_or_init(|| self.project_files());
        for (shelf, &is_named) in self.shelves.iter().zip(is_named) {
            let is_its_own = |file: &&PathBuf| shelf.words.contains(&name_of(file));
            if !(is_named || is_first && files().iter().any(|it| is_its_own(&it))) {
                continue;
            }
            let Ok(to) = scratch::folder(&shelf.to) else { continue };
            match shelf.portion {
                Portion::Whole(sorting) => lend_tree(&shelf.from, &to, &[], sorting),
                Portion::Named(lend) => {
                    files().iter().filter(is_its_own).for_each(|it| lend(&shelf.from, &to, it))
                }
            }
        }
        self.has_begun.get_or_init(|| ());
    }

    /// The files near the top of the roots that show which tools they use.
    fn project_files(&self) -> Vec<PathBuf> {
        const MOST_FOLDERS: usize = 200;
        let (mut folders, mut files) = (self.roots.clone(), Vec::new());
        for at in 0..MOST_FOLDERS {
            let Some(entries) = folders.get(at).map(fs::read_dir) else { break };
            for entry in entries.into_iter().flatten().flatten() {
                let path = entry.path();
                let name = name_of(&path);
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.extend(
                        self.shelves.iter().any(|it| it.words.contains(&name)).then_some(path),
                    );
                } else if !name.starts_with('.') && !["node_modules", "target"].contains(&name) {
                    folders.push(path);
                }
            }
        }
        files
    }
}

fn go_modules(survey: &Survey<'_>) -> PathBuf {
    let saved = survey
        .read(&survey.path_from("XDG_CONFIG_HOME", ".config").join("go/env"))
        .unwrap_or_default();
    let setting = |name: &str| {
        let in_file = || saved.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        std::env::split_paths(&variable(name).or_else(|| in_file().map(Into::into))?).next()
    };
    let usual = || setting("GOPATH").unwrap_or_else(|| survey.home.join("go")).join("pkg/mod");
    setting("GOMODCACHE").unwrap_or_else(usual)
}

fn lend_tree(from: &Path, to: &Arc<Folder>, above: &[&str], sorting: Sorting) {
    let present = fs::read_dir(handle_path(to)).into_iter().flatten().flatten();
    let mut present: HashSet<_> = present.map(|it| it.file_name()).collect();
    for entry in from.read_dir().into_iter().flatten().flatten() {
        let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
        let is_present = present.remove(&name);
        let Some(name) = name.to_str() else { continue };
        let (steps, place) = ([above, &[name]].concat(), to.place(name));
        match sorting(&steps) {
            Loan::Skip => {}
            Loan::Link | Loan::Copy if kind.is_dir() => {
                if let Ok(folder) = scratch::enter(&place) {
                    lend_tree(&entry.path(), &folder, &steps, sorting);
                }
            }
            Loan::Copy if kind.is_file() => _ = scratch::copy_if_newer(&entry.path(), &place),
            _ if is_present => {}
            _ => _ = symlinkat(entry.path(), to, name),
        }
    }
    // A tool would fail to write through a link to what the user has since removed.
    for place in present.iter().map(|name| to.place(name)) {
        if place.link_target().is_ok_and(|target| from.join(place.name()) == target) {
            let _ = unlinkat(to, place.name(), AtFlags::empty());
        }
    }
}
