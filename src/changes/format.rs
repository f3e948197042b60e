//! A record's journal as it is stored: one JSON object a line, only ever added to.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use crate::sandbox::{Attributes, Cursor, FileInfo, Place};

pub(super) const STORE_VERSION: u32 = 1;
pub(super) const JOURNAL: &str = "journal";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum JournalLine {
    Begin {
        version: u32,
        time: i64,
        command: String,
    },
    /// What a path held when the call first changed it.
    Before {
        path: Stored,
        time: i64,
        state: Option<FileState>,
    },
    /// How the content that a file had then can be had again. A later line overrides.
    Kept {
        file: FileKey,
        content: Option<KeptContent>,
    },
    /// An undo gave a new file the content of an old one.
    Same {
        new: Version,
        old: Version,
    },
    /// What a path holds at the end. One that is as it was has no such line.
    After {
        path: Stored,
        state: Option<FileState>,
        class: PathClass,
        /// The number in the name of a copy of its content.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        copy: Option<u32>,
        /// The server died, and this was changed again before anyone looked.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_later: bool,
    },
    End {
        time: i64,
        counts: Counts,
    },
}

impl JournalLine {
    pub fn write_to(&self, buffer: &mut Vec<u8>) {
        serde_json::to_writer(&mut *buffer, self).expect("it has no map and cannot fail");
        buffer.push(b'\n');
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub added: u64,
    pub modified: u64,
    pub removed: u64,
}

/// Bytes: a string where they are UTF-8, and otherwise an array of numbers.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Stored {
    Text(String),
    Raw(Vec<u8>),
}

impl Stored {
    pub fn new(bytes: &[u8]) -> Self {
        str::from_utf8(bytes)
            .map_or_else(|_| Self::Raw(bytes.into()), |text| Self::Text(text.into()))
    }

    pub fn of_path(path: &Path) -> Self {
        Self::new(path.as_os_str().as_encoded_bytes())
    }

    pub fn to_vec(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.clone().into(),
            Self::Raw(bytes) => bytes.clone(),
        }
    }

    pub fn to_path(&self) -> PathBuf {
        OsString::from_vec(self.to_vec()).into()
    }
}

/// A file's inode and its time of birth. Device numbers do not outlast a restart.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileKey(pub u64, pub i64);

impl FileKey {
    /// The name of its kept content, in the record's folder.
    pub fn blob(self) -> String {
        format!("{}-{}", self.0, self.1)
    }
}

pub(super) fn after_blob(number: u32) -> String {
    format!("after-{number}")
}

/// Stands for a content, without anyone having to read it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Version {
    pub file: FileKey,
    pub size: u64,
    pub modified: i64,
}

impl Version {
    pub fn of(info: &FileInfo) -> Self {
        Self {
            file: FileKey(info.id.inode, info.id.born),
            size: info.size,
            modified: info.modified,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum KeptContent {
    /// This many bytes at the start of its blob.
    Whole(u64),
    /// It was only added to, so it is the start of what the file holds afterwards.
    Prefix,
    /// It was only cut short, and its blob holds what was cut.
    Tail,
    Lost,
}

/// How much a path's changes matter.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PathClass {
    Named,
    /// An addition that git ignores.
    IgnoredAddition,
    InIgnoredFolder,
    InGit,
}

impl PathClass {
    pub fn is_ignored(self) -> bool {
        matches!(self, Self::IgnoredAddition | Self::InIgnoredFolder)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileState {
    /// With the kind.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub links: u32,
    pub version: Version,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extended: Vec<(Stored, Stored)>,
    /// A symbolic link's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Stored>,
    #[serde(skip)]
    pub whereabouts: Whereabouts,
}

/// Where a file's content is, as far as its own record knows.
#[derive(Clone, Default)]
pub(super) struct Whereabouts {
    /// Whole, or after the `successor`'s content if `is_tail`.
    pub own: Option<Piece>,
    pub is_tail: bool,
    /// The path and the version that the same file had when the call ended, if none of the content
    /// that it then began with had been overwritten.
    pub successor: Option<(PathBuf, Version)>,
}

/// The start of a file.
#[derive(Clone)]
pub(super) struct Piece {
    pub path: PathBuf,
    pub length: u64,
    /// It lies in a root, not in the store.
    pub is_live: bool,
}

impl FileState {
    pub fn read(place: &Place, info: &FileInfo) -> io::Result<Self> {
        let Attributes { mode, user, group, extended } = Attributes::read(place, info);
        let own = Piece { path: place.path.clone(), length: info.size, is_live: true };
        Ok(Self {
            mode,
            user,
            group,
            links: if info.is_shared() { info.links } else { 1 },
            version: Version::of(info),
            extended: extended
                .iter()
                .map(|(name, value)| (Stored::new(name), Stored::new(value)))
                .collect(),
            target: info
                .kind()
                .is_symlink()
                .then(|| place.link_target())
                .transpose()?
                .map(|it| Stored::of_path(it.as_ref())),
            whereabouts: Whereabouts { own: Some(own), ..Whereabouts::default() },
        })
    }

    /// What is at `path` now. Where a folder on the way is missing, or is no folder, nothing is.
    pub fn current(cursor: &mut Cursor, path: &Path) -> io::Result<Option<(Self, FileInfo)>> {
        let place = match cursor.place(path) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR)) => {
                return Ok(None);
            }
            place => place?,
        };
        place.info()?.map(|info| Ok((Self::read(&place, &info)?, info))).transpose()
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn attributes(&self) -> Attributes {
        let extended =
            self.extended.iter().map(|(name, value)| (name.to_vec(), value.to_vec())).collect();
        Attributes { mode: self.mode, user: self.user, group: self.group, extended }
    }

    /// Whether they are alike in all but content.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.mode, self.user, self.group, &self.extended, &self.target)
            == (other.mode, other.user, other.group, &other.extended, &other.target)
    }
}
