//! What a call changed, in few enough words for its result.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::format::{FileState, PathClass, Whereabouts};
use super::record::{PathChange, Record};
use super::store::Store;
use crate::sandbox::lies_in;

const MOST_NAMED: usize = 20;

/// What a call changed in the roots. Paths start at the first root, or are absolute. A folder that
/// came or went whole is one entry, which ends in `/`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Changes {
    /// What `changes` and `undo` take.
    pub id: u64,
    /// New paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
    /// Changed paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modified: Vec<String>,
    /// Paths that are gone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// How many are not named.
    #[serde(skip_serializing_if = "is_zero")]
    pub more: u64,
    /// Paths that cannot be brought back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_kept: Vec<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Changes {
    pub(crate) fn names_a_path(&self) -> bool {
        [&self.added, &self.modified, &self.removed, &self.not_kept]
            .iter()
            .any(|paths| !paths.is_empty())
    }
}

impl fmt::Display for Changes {
    /// One line: `[changes 12: M a.py, A new.py, D .env, 340 more]`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [
            ("M", &self.modified),
            ("A", &self.added),
            ("D", &self.removed),
            ("not kept:", &self.not_kept),
        ];
        let named = lists.iter().flat_map(|(mark, paths)| {
            paths.iter().map(move |path| format!("{mark} {}", printable(path.as_bytes())))
        });
        let parts: Vec<_> =
            named.chain((self.more > 0).then(|| format!("{} more", self.more))).collect();
        write!(f, "[changes {}: {}]", self.id, parts.join(", "))
    }
}

/// Text with its control characters escaped, and its bytes that are not UTF-8.
pub(super) fn printable(bytes: &[u8]) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    bytes
        .utf8_chunks()
        .map(|chunk| {
            chunk.valid().chars().map(escaped).collect::<String>()
                + &chunk.invalid().escape_ascii().to_string()
        })
        .collect()
}

pub(super) fn is_folder(state: &Option<FileState>) -> bool {
    state.as_ref().is_some_and(|it| it.kind().is_dir())
}

/// Whether a new folder has files, all of which are ignored by rules from outside it.
fn are_all_ignored<'a>(inside: impl Iterator<Item = &'a PathChange>) -> bool {
    let mut files = inside.filter(|it| !is_folder(&it.after)).peekable();
    let is_ignored =
        |file: &PathChange| file.class.is_ignored() && !file.path.ends_with(".gitignore");
    files.peek().is_some() && files.all(is_ignored)
}

pub(super) fn summarise(store: &Store, record: &Record) -> Changes {
    let name = |path: &Path, is_dir| {
        store.shown(path).to_string_lossy().into_owned() + if is_dir { "/" } else { "" }
    };
    let mut summary = Changes { id: record.id, ..Changes::default() };
    let mut whole: Option<&Path> = None;
    for (at, PathChange { path, before, after, class, .. }) in record.changes.iter().enumerate() {
        let is_lost = |it: &FileState| {
            let Whereabouts { own, successor, .. } = &it.whereabouts;
            it.kind().is_file()
                && it.version.size > 0
                && own.as_ref().map_or(successor.is_none(), |piece| !piece.path.exists())
        };
        if summary.not_kept.len() < MOST_NAMED && before.as_ref().is_some_and(is_lost) {
            summary.not_kept.push(name(path, false));
        }
        if whole.is_some_and(|folder| lies_in(path, folder)) {
            continue;
        }
        let (was_folder, is_folder) = (is_folder(before), is_folder(after));
        whole = (was_folder != is_folder).then_some(path);
        let inside = record.changes[at + 1..].iter().take_while(|it| lies_in(&it.path, path));
        if *class != PathClass::Named || (before.is_none() && are_all_ignored(inside)) {
            summary.more += 1;
        } else if before.is_some() && after.is_some() && was_folder == is_folder {
            summary.modified.push(name(path, is_folder));
        } else {
            summary.removed.extend(before.as_ref().map(|_| name(path, was_folder)));
            summary.added.extend(after.as_ref().map(|_| name(path, is_folder)));
        }
    }
    let mut room = MOST_NAMED;
    for paths in [&mut summary.removed, &mut summary.modified, &mut summary.added] {
        summary.more += paths.len().saturating_sub(room) as u64;
        paths.truncate(room);
        room -= paths.len();
    }
    summary
}
