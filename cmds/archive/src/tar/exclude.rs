//! What is left out of an archive: by a pattern, by a tag in a directory, or by a list in one.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use agentbox_regex::{Regex, RegexOptions, Syntax};
use bstr::ByteSlice;

use super::names::{Matcher, Matching};

const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// What is left out of a directory that has a tag.
#[derive(Clone, Copy, PartialEq)]
pub enum Omit {
    Others,
    Content,
    Directory,
}

pub enum Exclusion {
    Pattern(Matcher),
    /// The tag's name. `None` is a cache's, which has a signature too.
    Tag(Option<OsString>, Omit),
    /// The name of a file of patterns, and whether they hold in deeper directories.
    List(OsString, bool),
}

pub fn excludes(exclusions: &[Exclusion], name: &[u8]) -> bool {
    exclusions.iter().any(|it| matches!(it, Exclusion::Pattern(matcher) if matcher.matches(name)))
}

/// The tag that a directory holds.
pub fn tag<'a>(exclusions: &'a [Exclusion], directory: &Path) -> Option<(&'a OsStr, Omit)> {
    exclusions.iter().rev().find_map(|exclusion| match exclusion {
        Exclusion::Tag(Some(name), omit) => {
            directory.join(name).exists().then_some((&**name, *omit))
        }
        Exclusion::Tag(None, omit) => {
            let path = Some(directory.join(CACHE_TAG)).filter(|path| path.is_file())?;
            let mut start = [0; CACHE_SIGNATURE.len()];
            File::open(path).ok()?.read_exact(&mut start).ok()?;
            (start == *CACHE_SIGNATURE).then_some((CACHE_TAG.as_ref(), *omit))
        }
        _ => None,
    })
}

enum Rule {
    Glob(Matcher),
    Regex(Regex),
}

/// The patterns of the lists in one directory, each with whether it holds in deeper ones.
pub struct Ignored(Vec<(Rule, bool)>);

impl Ignored {
    pub fn read(exclusions: &[Exclusion], directory: &Path) -> Self {
        let glob = |text: &[u8]| {
            let matching =
                Matching { anchored: Some(true), no_recursion: true, ..Matching::default() };
            (!text.ends_with(b"/")).then(|| Rule::Glob(Matcher::excluding(text, matching)))
        };
        let regex = |text: &[u8]| {
            Regex::new(text, RegexOptions::new(Syntax::Extended)).ok().map(Rule::Regex)
        };
        let mut rules = Vec::new();
        for exclusion in exclusions {
            let Exclusion::List(file, is_deep) = exclusion else { continue };
            let path = Some(directory.join(file)).filter(|path| path.is_file());
            let text = path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
            let mut has_regexes = file == ".hgignore";
            for line in text.lines().map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()) {
                let found: Vec<_> = match (file.to_str().unwrap_or_default(), line) {
                    (".cvsignore", _) => line.fields().map(glob).collect(),
                    (".gitignore" | ".bzrignore" | ".hgignore", [b'#', ..]) => continue,
                    (".bzrignore", [b'R', b'E', b':', rest @ ..]) => vec![regex(rest)],
                    (".hgignore", _) if line.starts_with(b"syntax:") => {
                        has_regexes = !line.ends_with(b"glob");
                        continue;
                    }
                    (".hgignore", _) => {
                        let line = line.strip_suffix(b"/").unwrap_or(line);
                        vec![if has_regexes { regex(line) } else { glob(line) }]
                    }
                    _ => vec![glob(line)],
                };
                rules.extend(found.into_iter().flatten().map(|rule| (rule, *is_deep)));
            }
        }
        Self(rules)
    }

    /// As in GNU tar, a pattern is for the whole name or for its last part.
    pub fn matches(&self, name: &[u8], is_deeper: bool) -> bool {
        let last = name.rsplit_str("/").next().unwrap_or(name);
        let forms = [name, name.strip_prefix(b"./").unwrap_or(name), last];
        self.0.iter().filter(|(_, is_deep)| *is_deep || !is_deeper).any(|(rule, _)| {
            forms.iter().any(|name| match rule {
                Rule::Glob(matcher) => matcher.matches(name),
                Rule::Regex(regex) => regex.is_match(name).unwrap_or(false),
            })
        })
    }
}
