//! The extended attributes that `--xattrs` stores and restores.

use std::io;
use std::path::Path;

use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::Result;
use rustix::fs::{XattrFlags, lgetxattr, llistxattr, lsetxattr};

/// Linux's limit on an attribute, and on a file's list of them.
const LARGEST: usize = 64 * 1024;

/// A name and a value.
pub type Xattr = (Vec<u8>, Vec<u8>);

#[derive(Default)]
pub struct Xattrs {
    pub is_on: bool,
    included: Vec<Pattern>,
    excluded: Vec<Pattern>,
}

impl Xattrs {
    pub fn add(&mut self, pattern: &[u8], includes: bool) -> Result<()> {
        let list = if includes { &mut self.included } else { &mut self.excluded };
        list.push(Pattern::new(pattern, GlobOptions::default()));
        self.is_on = true;
        Ok(())
    }

    fn takes(&self, name: &[u8], by_default: bool) -> bool {
        let matches = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        let is_included =
            if self.included.is_empty() { by_default } else { matches(&self.included) };
        self.is_on && is_included && !matches(&self.excluded)
    }

    pub fn read(&self, path: &Path) -> Vec<Xattr> {
        if !self.is_on {
            return Vec::new();
        }
        let (mut names, mut value) = (vec![0; LARGEST], vec![0; LARGEST]);
        let size = llistxattr(path, &mut names[..]).unwrap_or(0);
        let names = names[..size].split(|&byte| byte == 0).filter(|name| self.takes(name, true));
        let read = |name: &[u8]| {
            let size = lgetxattr(path, name, &mut value[..]).ok()?;
            Some((name.to_vec(), value[..size].to_vec()))
        };
        names.filter_map(read).collect()
    }

    /// Sets all that can be set, and returns the last failure.
    pub fn restore(&self, path: &Path, stored: &[Xattr]) -> io::Result<()> {
        let mut result = Ok(());
        for (name, value) in
            stored.iter().filter(|it| self.takes(&it.0, it.0.starts_with(b"user.")))
        {
            result = lsetxattr(path, &name[..], value, XattrFlags::empty()).and(result);
        }
        Ok(result?)
    }
}
