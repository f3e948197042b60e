//! Works out what an undo must do, and what stands in its way.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use rustix::fs::Mode;

use crate::changes::commands::Invoker;
use crate::changes::format::{FileKey, FileState, PathClass, Piece, Version};
use crate::changes::git_index::is_git_index;
use crate::changes::history::{History, NetChange, read_whole};
use crate::changes::ignores::Ignores;
use crate::changes::summary::is_folder;
use crate::sandbox::{Act, Cursor, Guard, Visit};

/// What a test run leaves, which is no loss to anyone.
const CACHES: [&str; 4] = ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// What is to become of one path.
pub(super) struct UndoStep {
    pub now: Option<FileState>,
    pub target: Option<FileState>,
    pub means: Means,
}

pub(super) enum Means {
    /// What is there is removed, if it is in the way, and what has no content is made.
    Plain,
    /// The file stays, and gets its attributes back.
    Attributes,
    /// The file stays, and is cut to its old length.
    Shorten,
    Content(Vec<Piece>),
    /// It becomes another name for the file at this path, once that is in place.
    Link(PathBuf),
}

pub(super) enum Obstacle {
    ChangedSince,
    InAddedFolder,
    NoFolder,
    TooLarge,
    Forbidden(String),
}

impl Obstacle {
    pub fn yields_to_force(&self) -> bool {
        !matches!(self, Self::Forbidden(_))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ChangedSince => "it has changed since",
            Self::InAddedFolder => "it has been put since into a folder that would be removed",
            Self::NoFolder => "this folder is needed, and has gone since",
            Self::TooLarge => "it is larger than the store, so it could not be brought back again",
            Self::Forbidden(why) => why,
        })
    }
}

#[derive(Default)]
pub(super) struct Plan {
    pub steps: BTreeMap<PathBuf, UndoStep>,
    pub obstacles: Vec<(PathBuf, Obstacle)>,
    /// What is passed over, and why.
    pub left: Vec<(PathBuf, &'static str)>,
    pub lost: Vec<PathBuf>,
}

struct Planner<'a> {
    invoker: &'a Invoker<'a>,
    history: &'a History,
    is_forced: bool,
    cursor: Cursor,
    plan: Plan,
}

fn is_cache(path: &Path) -> bool {
    path.iter().any(|part| CACHES.iter().any(|cache| part == *cache))
}

impl Plan {
    pub fn new(
        invoker: &Invoker<'_>,
        history: &History,
        paths: &[PathBuf],
        is_forced: bool,
    ) -> io::Result<Self> {
        let mut planner = Planner {
            invoker,
            history,
            is_forced,
            cursor: Cursor::new(Mode::XUSR),
            plan: Self::default(),
        };
        let is_named =
            |path: &Path| paths.is_empty() || paths.iter().any(|named| path.starts_with(named));
        let mut net =
            history.net(|path| is_named(path) || paths.iter().any(|named| named.starts_with(path)));
        // A folder above a named path comes back with it, but does not go with it.
        net.retain(|path, change| {
            is_named(path) || (is_folder(&change.before) && !is_folder(&change.after))
        });
        let in_use = planner.repositories_in_use(&net)?;
        for (path, change) in net {
            if change.before.is_some() || !in_use.iter().any(|objects| path.starts_with(objects)) {
                planner.consider(path, change)?;
            }
        }
        planner.plan.left.extend(
            in_use
                .into_iter()
                .map(|objects| (objects, "later commits may need what was added here")),
        );
        planner.empty_folders()?;
        planner.supply_folders()?;
        planner.rejoin_links()?;
        planner.check_rights();
        planner.plan.obstacles.retain(|(_, obstacle)| !(is_forced && obstacle.yields_to_force()));
        Ok(planner.plan)
    }
}

impl Planner<'_> {
    fn now(&mut self, path: &Path) -> io::Result<Option<FileState>> {
        Ok(FileState::current(&mut self.cursor, path)?.map(|(state, _)| state))
    }

    /// The object folders of the repositories whose `HEAD` has moved since, by anyone's hand.
    fn repositories_in_use(
        &mut self,
        net: &BTreeMap<PathBuf, NetChange>,
    ) -> io::Result<Vec<PathBuf>> {
        let ended = self.history.meant().filter_map(|it| it.ended).max().unwrap_or(i64::MAX);
        let added =
            net.iter().filter(|(_, it)| it.class == PathClass::InGit && it.before.is_none());
        let folders: HashSet<_> = added
            .filter_map(|(path, _)| path.ancestors().find(|it| it.ends_with("objects")))
            .collect();
        let mut in_use = Vec::new();
        for objects in folders {
            let log = objects.with_file_name("logs/HEAD");
            let is_later =
                self.now(&log)?.is_some_and(|it| self.history.oldest(it.version).modified > ended);
            in_use.extend((is_later && !net.contains_key(&log)).then(|| objects.to_owned()));
        }
        Ok(in_use)
    }

    fn consider(
        &mut self,
        path: PathBuf,
        NetChange { before: target, after, class, is_interleaved }: NetChange,
    ) -> io::Result<()> {
        let (history, now) = (self.history, self.now(&path)?);
        let files =
            target.as_ref().zip(now.as_ref()).filter(|(target, now)| target.kind() == now.kind());
        let is_relinked = files.is_some_and(|(target, now)| {
            let is_other_file =
                history.oldest(target.version).file != history.oldest(now.version).file;
            is_other_file && target.links.max(now.links) > 1
        });
        if history.is_same(&target, &now) && !is_relinked {
            return Ok(());
        }
        if !is_cache(&path) && (is_interleaved || !history.is_as_good(&path, &after, &now)) {
            match class {
                _ if history.is_as_good(&path, &target, &after) && is_git_index(&path) => {
                    return Ok(());
                }
                PathClass::IgnoredAddition | PathClass::InIgnoredFolder if !self.is_forced => {
                    self.plan.left.push((path, "git ignores it, and it has changed since"));
                    return Ok(());
                }
                _ => self.plan.obstacles.push((path.clone(), Obstacle::ChangedSince)),
            }
        }
        let means = match &target {
            Some(_) if files.is_some_and(|(target, _)| target.kind().is_dir()) => Means::Attributes,
            Some(target) if target.kind().is_file() => {
                let is_here = |piece: &Piece| piece.is_live && piece.path == path;
                let nearest = || {
                    history
                        .nearest_content(target)
                        .filter(|_| self.is_forced || !self.plan.obstacles.is_empty())
                };
                match (files, history.content(target).or_else(nearest)) {
                    (Some((_, now)), _)
                        if !is_relinked && history.has_same_content(target, now) =>
                    {
                        Means::Attributes
                    }
                    (Some((_, now)), Some(pieces))
                        if now.links == 1 && matches!(&pieces[..], [only] if is_here(only)) =>
                    {
                        Means::Shorten
                    }
                    (_, Some(pieces)) => Means::Content(pieces),
                    (_, None) => {
                        self.plan.lost.push(path);
                        return Ok(());
                    }
                }
            }
            _ => Means::Plain,
        };
        self.plan.steps.insert(path, UndoStep { now, target, means });
        Ok(())
    }

    /// Decides on what has come since into the folders that must go.
    fn empty_folders(&mut self) -> io::Result<()> {
        let going =
            self.plan.steps.iter().filter(|(_, it)| is_folder(&it.now) && !is_folder(&it.target));
        let going: Vec<_> = going.map(|(path, it)| (path.clone(), it.target.is_some())).collect();
        let mut ignores = Ignores::new(self.invoker.store);
        let in_the_way: HashSet<&Path> = going.iter().filter(|it| it.1).map(|it| &*it.0).collect();
        for (folder, _) in going.iter().rev() {
            let must_go = folder.ancestors().any(|above| in_the_way.contains(above));
            let mut stays = false;
            for Visit { place, kind, .. } in self.cursor.place(folder)?.children()? {
                if self.plan.steps.contains_key(&place.path) {
                    continue;
                }
                let was_left = self.plan.left.iter().any(|(path, _)| path.starts_with(&place.path));
                let is_ignored = ignores.class(&place.path, Some(kind)).is_ignored();
                if !is_cache(&place.path) && (must_go || !(is_ignored || was_left)) {
                    self.plan.obstacles.push((place.path.clone(), Obstacle::InAddedFolder));
                }
                if !must_go && !is_cache(&place.path) {
                    stays = true;
                    continue;
                }
                place.walk(|Visit { place, .. }| {
                    let now = Some(FileState::read(place, &place.existing()?)?);
                    self.plan.steps.insert(
                        place.path.clone(),
                        UndoStep { now, target: None, means: Means::Plain },
                    );
                    Ok(())
                })?;
            }
            if stays {
                self.plan.steps.remove(folder);
                self.plan.left.push((folder.clone(), "it holds what has come since"));
            }
        }
        Ok(())
    }

    /// Makes sure that there will be a folder for everything that comes back.
    fn supply_folders(&mut self) -> io::Result<()> {
        let coming = self.plan.steps.iter().filter(|(_, it)| it.target.is_some());
        let mut needed: Vec<_> =
            coming.filter_map(|(path, _)| Some(path.parent()?.to_owned())).collect();
        needed.dedup();
        let mut ignores = Ignores::new(self.invoker.store);
        while let Some(folder) = needed.pop() {
            if self.plan.steps.get(&folder).is_some_and(|it| is_folder(&it.target)) {
                continue;
            }
            let now = self.now(&folder)?;
            if is_folder(&now) {
                continue;
            }
            let is_derived = is_cache(&folder)
                || ignores.class(&folder.join("any"), None) == PathClass::InIgnoredFolder;
            if now.is_some() || !is_derived {
                self.plan.obstacles.push((folder.clone(), Obstacle::NoFolder));
            }
            let (user, group) =
                (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
            let version = Version { file: FileKey(0, 0), size: 0, modified: 0 };
            let target = FileState {
                mode: libc::S_IFDIR | 0o755,
                user,
                group,
                links: 1,
                version,
                extended: Vec::new(),
                target: None,
                whereabouts: Default::default(),
            };
            needed.extend(folder.parent().map(Path::to_owned));
            self.plan
                .steps
                .insert(folder, UndoStep { now, target: Some(target), means: Means::Plain });
        }
        Ok(())
    }

    /// Names that were one file become one again, with each other and with those that never went.
    fn rejoin_links(&mut self) -> io::Result<()> {
        let history = self.history;
        let file = |state: &FileState| history.oldest(state.version).file;
        let targets = self.plan.steps.values().filter_map(|step| step.target.as_ref());
        // A name that a later call removed was by then the only one.
        let linked: HashSet<_> = targets.filter(|it| it.links > 1).map(file).collect();
        let shared = self.plan.steps.iter().filter_map(|(path, step)| {
            let target = step.target.as_ref().filter(|it| {
                linked.contains(&file(it))
                    && !matches!(step.means, Means::Attributes | Means::Shorten)
            })?;
            Some((path.clone(), target.clone()))
        });
        let shared: Vec<_> = shared.collect();
        let inodes: HashSet<_> =
            shared.iter().flat_map(|(_, target)| history.inodes_of(target.version)).collect();
        let live = if inodes.is_empty() {
            HashMap::new()
        } else {
            self.invoker.editor.files_by_inode(|inode| inodes.contains(&inode))
        };
        let mut firsts = HashMap::new();
        for (path, target) in shared {
            if let Entry::Vacant(vacant) = firsts.entry(file(&target)) {
                let mut first = path.clone();
                for other in
                    history.inodes_of(target.version).flat_map(|inode| live.get(&inode)).flatten()
                {
                    let will_be = match self.plan.steps.get(other) {
                        Some(UndoStep { means: Means::Attributes, target, .. }) => target.clone(),
                        Some(_) => None,
                        None => self.now(other)?,
                    };
                    if will_be.as_ref().is_some_and(|it| file(it) == file(&target))
                        && history.is_same(&will_be, &Some(target.clone()))
                    {
                        first = other.clone();
                    }
                }
                vacant.insert(first);
            }
            let first = &firsts[&file(&target)];
            if let Some(step) = self.plan.steps.get_mut(&path).filter(|_| *first != path) {
                step.means = Means::Link(first.clone());
            }
        }
        Ok(())
    }

    /// An undo obeys the walls and the protected paths, and must itself be possible to undo.
    fn check_rights(&mut self) {
        let (editor, Plan { steps, obstacles, .. }) = (self.invoker.editor, &mut self.plan);
        let sources = steps.values().filter_map(|it| {
            if let Means::Content(pieces) = &it.means { pieces.first() } else { None }
        });
        let moving: HashSet<_> = sources.filter(|it| it.is_live).map(|it| &it.path).collect();
        for (path, UndoStep { now, target, means }) in &*steps {
            let check = |guard: &Guard| {
                let content = || {
                    if let Means::Content(pieces) = means {
                        read_whole(pieces)
                    } else {
                        read_whole(
                            now.iter()
                                .flat_map(|it| it.whereabouts.own.clone())
                                .collect::<Vec<_>>()
                                .as_slice(),
                        )
                    }
                };
                match (now, target) {
                    (_, Some(target)) => guard.check_restoring(path, target.kind(), content),
                    (Some(now), None) => guard.check(Act::Remove, path, now.kind()),
                    (None, None) => Ok(()),
                }
            };
            let is_lost =
                !matches!(means, Means::Attributes | Means::Shorten) && !moving.contains(path);
            let obstacle = match editor.guard.as_ref().map(check) {
                _ if editor.root_of(path).is_none() => {
                    Obstacle::Forbidden("it is in no root that can be written".into())
                }
                Some(Err(error)) => Obstacle::Forbidden(error.to_string()),
                _ if is_lost
                    && now.as_ref().is_some_and(|it| {
                        it.kind().is_file() && it.version.size > self.invoker.store.limit
                    }) =>
                {
                    Obstacle::TooLarge
                }
                _ => continue,
            };
            obstacles.push((path.clone(), obstacle));
        }
    }
}
