//! Deciding which file a diff is for, and in which direction it goes.
//!
//! Where GNU patch would ask, the question is printed and its default answer taken, as when it
//! has no terminal.

use std::path::{Path, PathBuf};

use agentbox_common::beneath;
use agentbox_tool::text::shell_word;

use super::args::Verbosity;
use super::header::{Header, Presence};
use super::hunk::Format;
use super::parse::Diff;
use super::{Course, Patcher};

/// The file that a diff reads, and the one that it writes.
pub struct Target {
    pub source: PathBuf,
    pub result: PathBuf,
    /// Whether the diff renames a file that has its new name already.
    pub was_renamed: bool,
}

impl Patcher<'_> {
    /// Finds the diff's file, and changes course if the file's state says it is applied already.
    pub(super) fn choose(&mut self, header: &Header, course: &mut Course) -> Option<Target> {
        let in_place = |path: &PathBuf| Target {
            source: path.clone(),
            result: path.clone(),
            was_renamed: false,
        };
        if let Some(file) = &self.args.file {
            self.check_direction(header, file, course);
            return Some(in_place(file));
        }
        let named = [0, 1].map(|side| header.files[side].name.as_ref());
        let mut names: Vec<&PathBuf> = named.into_iter().flatten().collect();
        names.extend(header.index.as_ref().filter(|_| named == [None; 2] || self.args.posix));
        names.dedup();
        let count = names.len();
        names.retain(|name| {
            !beneath::climbs(name) || {
                self.say(format!(
                    "Ignoring potentially dangerous file name {}\n",
                    shell_word(name)
                ));
                false
            }
        });
        let exists = |name: &PathBuf| self.files.stat(name).is_some();
        if let (Some(_), Some(from), Some(to)) =
            (header.moved, named[course.old_side()], named[1 - course.old_side()])
        {
            return match (exists(from) || self.earlier.contains_key(from), exists(to)) {
                _ if names.len() < count => None,
                (true, _) => Some(Target { source: from.clone(), ..in_place(to) }),
                (false, true) => Some(Target { was_renamed: true, ..in_place(to) }),
                (false, false) => None,
            };
        }
        let existing = names
            .iter()
            .copied()
            .filter(|name| exists(name))
            .min_by_key(|name| (!self.args.posix).then(|| plainness(name)));
        let was_doubted = self.check_direction(header, existing.or(names.last().copied())?, course);
        let creates = header.files[course.old_side()].presence != Presence::Unknown;
        let new_directories = |name: &Path| {
            name.ancestors().skip(1).filter(|path| !Path::new(".").join(path).exists()).count()
        };
        let new =
            || names.iter().copied().min_by_key(|name| (new_directories(name), plainness(name)));
        existing
            .or_else(|| new().filter(|_| (creates || was_doubted) && !self.args.posix))
            .map(in_place)
    }

    /// Doubts a diff that creates a file which exists, or removes one which does not.
    fn check_direction(&mut self, header: &Header, path: &Path, course: &mut Course) -> bool {
        let [before, after] =
            [course.old_side(), 1 - course.old_side()].map(|side| header.files[side].presence);
        let (action, state) = match (self.files.stat(path).map(|(_, size)| size), before, after) {
            (None, Presence::Absent, Presence::Empty)
            | (Some(0), Presence::Empty, Presence::Absent) => return false,
            (None, _, Presence::Empty | Presence::Absent) => ("delete", "does not exist"),
            (Some(0), _, Presence::Empty | Presence::Absent) => ("empty out", "is already empty"),
            (Some(1..), Presence::Absent, _) => ("create", "already exists"),
            _ => return false,
        };
        let when = if course.reversed { ", when reversed," } else { "" };
        let doubt = format!(
            "The next patch{when} would {action} the file {},\nwhich {state}!",
            shell_word(path)
        );
        self.settle(&doubt, course);
        true
    }

    /// Settles a doubt about the direction: reverses the diff, skips it, or carries on.
    pub(super) fn settle(&mut self, doubt: &str, course: &mut Course) {
        let verb = if course.reversed { "Ignor" } else { "Assum" };
        if self.args.forward {
            self.say(format!("{doubt}  Skipping patch.\n"));
            course.skipped = true;
        } else if self.args.force {
            self.remark(format!("{doubt}  Applying it anyway.\n"));
        } else if self.args.batch {
            self.say(format!("{doubt}  {verb}ing -R.\n"));
            course.reversed = !course.reversed;
        } else {
            self.say(format!("{doubt}  {verb}e -R? [n] \nApply anyway? [n] \n"));
            self.remark("Skipping patch.\n");
            course.skipped = true;
        }
    }

    pub(super) fn report_missing_file(&mut self, diff: &Diff) {
        let problem =
            if diff.header.has_names { "can't find file to patch" } else { "missing header" };
        self.remark(format!("{problem} at input line {}\n", diff.line));
        if diff.format != Format::Normal {
            let advice =
                if self.args.strip.is_some() { "used the wrong" } else { "should have used the" };
            self.remark(format!("Perhaps you {advice} -p or --strip option?\n"));
        }
        if self.args.verbosity != Verbosity::Verbose {
            self.show_preamble(diff);
        }
        if self.args.force || self.args.batch {
            self.say("No file to patch.  Skipping patch.\n");
        } else {
            self.say("File to patch: \nSkip this patch? [y] \n");
            self.remark("Skipping patch.\n");
        }
    }

    pub(super) fn show_preamble(&mut self, diff: &Diff) {
        const RULE: &str = "--------------------------\n";
        if !diff.preamble.is_empty() {
            self.say(format!("The text leading up to this was:\n{RULE}"));
            diff.preamble.iter().for_each(|line| self.say([b"|", *line].concat()));
            self.say(RULE);
        }
    }
}

/// Of several names, the one with the least of this is taken.
fn plainness(name: &Path) -> (usize, usize, usize) {
    (name.iter().count(), name.file_name().unwrap_or_default().len(), name.as_os_str().len())
}
