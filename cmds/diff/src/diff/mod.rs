//! `diff`: pair up the files of two operands, and compare each pair.

pub mod args;
mod classes;
mod myers;
mod operand;
pub mod print;
mod script;

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::{Call, Error, Exit, Result};
use bstr::ByteSlice;
use rustix::fs::FileType;

use args::{Settings, Style};
use operand::Operand;
use print::Comparison;

/// A file is binary if it has a NUL within this many bytes.
const SNIFFED: usize = 4096;
/// How much is read at a time where only equality is wanted.
const BLOCK: usize = 128 * 1024;

pub fn run(call: &mut Call) -> Result<Exit> {
    let (settings, operands) = Settings::parse(call)?;
    let pairs: Vec<[&OsString; 2]> = match (&settings.args.from_file, &settings.args.to_file) {
        (Some(_), Some(_)) => return Err(Error::new("--from-file and --to-file both specified")),
        (Some(old), None) => operands.iter().map(|new| [old, new]).collect(),
        (None, Some(new)) => operands.iter().map(|old| [old, new]).collect(),
        (None, None) => {
            crate::count_operands(&operands, 2, 2, &crate::last_word(call))?;
            vec![[&operands[0], &operands[1]]]
        }
    };
    let mut walk = Walk { call, settings: &settings, ancestors: Vec::new(), differs: false };
    for pair in pairs {
        walk.visit(pair.map(PathBuf::from), [true; 2])?;
    }
    Ok(walk.call.status().max(Exit::new(walk.differs.into())))
}

struct Walk<'a> {
    call: &'a mut Call,
    settings: &'a Settings,
    /// The identities of the pairs of directories that are being compared.
    ancestors: Vec<[Option<(u64, u64)>; 2]>,
    differs: bool,
}

impl Walk<'_> {
    /// Compares two paths and reports any trouble with them. It fails only if output does.
    fn visit(&mut self, paths: [PathBuf; 2], listed: [bool; 2]) -> Result<()> {
        let is_top = self.ancestors.is_empty();
        let mut found = [0, 1]
            .map(|side| listed[side].then(|| Operand::find(paths[side].clone(), self.settings)));
        for side in [0, 1] {
            let is_missing =
                matches!(&found[side], Some(Err(error)) if error.kind() == ErrorKind::NotFound);
            let other_exists = matches!(found[1 - side], Some(Ok(_)));
            if is_missing && other_exists && is_top && self.settings.args.absent_is_empty[side] {
                found[side] = None;
            }
        }
        let mut operands = Vec::new();
        for (path, found) in paths.into_iter().zip(found) {
            match found {
                None => operands.push(Operand { path, stat: None }),
                Some(Ok(operand)) => operands.push(operand),
                Some(Err(error)) => self.call.report(Error::io(path, &error)),
            }
        }
        if let Ok(pair) = operands.try_into()
            && let Err(error) = self.compare(pair)
        {
            self.call.out.flush()?;
            self.call.report(error);
        }
        Ok(())
    }

    fn compare(&mut self, mut pair: [Operand; 2]) -> Result<()> {
        let is_top = self.ancestors.is_empty();
        let is_file = |operand: &Operand| operand.stat.is_some() && !operand.is_directory();
        if let Some(side) =
            (0..2).find(|&side| is_top && pair[side].is_directory() && is_file(&pair[1 - side]))
        {
            if pair[1 - side].is_stdin() {
                return Err(Error::new("cannot compare '-' to a directory"));
            }
            let path = pair[side].path.join(pair[1 - side].path.file_name().unwrap_or_default());
            pair[side] = Operand::find(path.clone(), self.settings)
                .map_err(|error| Error::io(path, &error))?;
        }
        let [old, new] = &pair;
        // A missing file is of the same kind as the one that it faces.
        let kinds = [old.kind().or(new.kind()), new.kind().or(old.kind())];
        let is_comparable = |kind: &Option<FileType>| match kind {
            Some(FileType::RegularFile) => true,
            Some(FileType::Directory | FileType::Symlink) => false,
            _ => is_top,
        };
        let [old_label, new_label] = self.labels(&pair);
        if kinds == [Some(FileType::Directory); 2] {
            if is_top || self.settings.args.recursive {
                return self.directories(&pair);
            }
            return self.say(&[b"Common subdirectories: ", old.name(), b" and ", new.name()]);
        }
        let differs = if kinds.iter().all(is_comparable) {
            self.files(&pair)?
        } else if let Some(side) = pair.iter().position(|operand| operand.stat.is_none()) {
            return self.only_in(&pair[1 - side].path);
        } else if kinds == [Some(FileType::Symlink); 2] {
            let target =
                |link: &Operand| link.path.read_link().map_err(|error| link.failure(error));
            let differs = target(old)?.as_os_str() != target(new)?.as_os_str();
            if differs {
                self.say(&[b"Symbolic links ", old.name(), b" and ", new.name(), b" differ"])?;
            }
            differs
        } else {
            let [a, b] = [old, new].map(|operand| operand.description().as_bytes());
            self.say(&[
                b"File ",
                &old_label,
                b" is a ",
                a,
                b" while file ",
                &new_label,
                b" is a ",
                b,
            ])?;
            true
        };
        self.differs |= differs;
        if !differs && self.settings.args.report_identical {
            self.say(&[b"Files ", &old_label, b" and ", &new_label, b" are identical"])?;
        }
        Ok(())
    }

    fn directories(&mut self, pair: &[Operand; 2]) -> Result<()> {
        let identities = [pair[0].identity(), pair[1].identity()];
        let loops = |side: usize| {
            identities[side].is_none()
                || self.ancestors.iter().any(|above| above[side] == identities[side])
        };
        if loops(0) && loops(1) {
            let name = pair[usize::from(identities[0].is_none())].name();
            return Err(Error::new([name, b": recursive directory loop"].concat()));
        }
        if identities[0] == identities[1] && !self.settings.prints_common_lines() {
            return Ok(());
        }
        let mut old = self.names(&pair[0])?.into_iter().peekable();
        let mut new = self.names(&pair[1])?.into_iter().peekable();
        self.ancestors.push(identities);
        let result = loop {
            let order = match (old.peek(), new.peek()) {
                (None, None) => break Ok(()),
                (Some(a), Some(b)) => self.order(a, b),
                (a, b) => a.is_none().cmp(&b.is_none()),
            };
            let names = [old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())];
            let listed = [order.is_le(), order.is_ge()];
            let paths = [0, 1].map(|side| {
                pair[side]
                    .path
                    .join(names[side].as_deref().or(names[1 - side].as_deref()).unwrap_or_default())
            });
            let step = match (0..2)
                .find(|&side| !listed[side] && !self.settings.args.absent_is_empty[side])
            {
                Some(side) => self.say_only_in(pair[1 - side].name(), &paths[1 - side]),
                None => self.visit(paths, listed),
            };
            if step.is_err() {
                break step;
            }
        };
        self.ancestors.pop();
        result
    }

    fn order(&self, a: &OsStr, b: &OsStr) -> Ordering {
        if self.settings.args.ignore_name_case {
            a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase())
        } else {
            a.cmp(b)
        }
    }

    fn names(&self, directory: &Operand) -> Result<Vec<OsString>> {
        let start = self.settings.args.starting_file.as_ref().filter(|_| self.ancestors.is_empty());
        let mut names = directory.entries()?;
        names.retain(|name| {
            start.is_none_or(|start| self.order(name, start).is_ge())
                && !self.settings.excluded.iter().any(|pattern| pattern.matches(name.as_bytes()))
        });
        names.sort_unstable_by(|a, b| self.order(a, b).then(a.cmp(b)));
        Ok(names)
    }

    /// Compares the content of two files, and says whether it differs.
    fn files(&mut self, pair: &[Operand; 2]) -> Result<bool> {
        let (settings, args) = (self.settings, &self.settings.args);
        let is_one_file = pair[0].identity() == pair[1].identity();
        if is_one_file && !settings.prints_common_lines() {
            return Ok(false);
        }
        let mut readers = [pair[0].open()?, pair[1].open()?];
        let mut read = |texts: &mut [Vec<u8>; 2], most: usize| {
            (0..2).try_for_each(|side| {
                let size = pair[side].stat.map_or(0, |stat| stat.st_size as usize);
                let _ = texts[side].try_reserve_exact(most.min(size));
                let count = readers[side].by_ref().take(most as u64).read_to_end(&mut texts[side]);
                count.map(drop).map_err(|error| pair[side].failure(error))
            })
        };
        let mut texts = [Vec::new(), Vec::new()];
        read(&mut texts, BLOCK)?;
        let is_binary =
            !args.text && texts.iter().any(|text| text[..text.len().min(SNIFFED)].contains(&0));
        let differs = if is_binary || (args.brief && !settings.overlooks_changes()) {
            while texts[0] == texts[1] && texts[0].len() == BLOCK {
                texts.iter_mut().for_each(Vec::clear);
                read(&mut texts, BLOCK)?;
            }
            texts[0] != texts[1]
        } else {
            if texts.iter().any(|text| text.len() == BLOCK) {
                read(&mut texts, usize::MAX)?;
            }
            if pair.iter().all(Operand::is_stdin) {
                texts = [texts.concat(), texts.concat()];
            }
            self.texts(pair, texts)?
        };
        if differs && (args.brief || is_binary) {
            let [old, new] = self.labels(pair);
            let subject = if args.brief { "Files " } else { "Binary files " };
            self.say(&[subject.as_bytes(), &old, b" and ", &new, b" differ"])?;
        }
        Ok(differs)
    }

    fn texts(&mut self, pair: &[Operand; 2], mut texts: [Vec<u8>; 2]) -> Result<bool> {
        let (settings, args) = (self.settings, &self.settings.args);
        if args.strip_cr {
            texts = texts.map(|text| text.replace("\r\n", "\n"));
        }
        if texts[0] == texts[1] && !settings.prints_common_lines() {
            return Ok(false);
        }
        let mut unfinished = Vec::new();
        for (text, name) in texts.iter_mut().zip(self.labels(pair)) {
            if settings.style == Style::Ed && text.last().is_some_and(|&byte| byte != b'\n') {
                text.push(b'\n');
                unfinished.push(Error::new([&name[..], b": No newline at end of file\n"].concat()));
            }
        }
        let comparison = Comparison::new([&texts[0], &texts[1]], settings)?;
        if (comparison.differs() && !args.brief) || settings.prints_common_lines() {
            let label = |side: usize| args.labels.get(side).map(|label| label.as_bytes().to_vec());
            if !self.ancestors.is_empty() {
                let [old, new] =
                    [0, 1].map(|side| label(side).unwrap_or_else(|| pair[side].quoted_name()));
                self.say(&[b"diff", settings.switches.as_bytes(), b" ", &old, b" ", &new])?;
            }
            let header = |side| label(side).unwrap_or_else(|| pair[side].header(settings.style));
            comparison.print(&mut self.call.out, header)?;
        }
        unfinished.into_iter().for_each(|error| self.call.report(error));
        Ok(comparison.differs())
    }

    fn labels(&self, pair: &[Operand; 2]) -> [Vec<u8>; 2] {
        let labels = &self.settings.args.labels;
        [0, 1].map(|side| {
            labels.get(side).map_or(pair[side].name(), |label| label.as_bytes()).to_vec()
        })
    }

    fn only_in(&mut self, path: &Path) -> Result<()> {
        self.say_only_in(path.parent().unwrap_or(path).as_os_str().as_bytes(), path)
    }

    fn say_only_in(&mut self, directory: &[u8], path: &Path) -> Result<()> {
        self.differs = true;
        self.say(&[b"Only in ", directory, b": ", path.file_name().unwrap_or_default().as_bytes()])
    }

    fn say(&mut self, parts: &[&[u8]]) -> Result<()> {
        parts.iter().try_for_each(|part| self.call.out.write_all(part))?;
        Ok(self.call.out.write_all(b"\n")?)
    }
}
