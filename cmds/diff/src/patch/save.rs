//! Putting a patched file in place, with its backup and its time, and saving what was rejected.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_common::time::{self, Moment};
use agentbox_tool::text::shell_word;
use agentbox_tool::{Exit, Result};

use super::choose::Target;
use super::files::{self, Content};
use super::header::{FileInfo, Header, Move, Presence};
use super::hunk::Format;
use super::parse::Diff;
use super::{Course, Patcher, cannot, plural};

impl Patcher<'_> {
    /// The time that `-T` or `-Z` gives a file, if that was just as the diff says.
    fn new_time(
        &mut self,
        [old, new]: [&FileInfo; 2],
        target: &Target,
        is_inexact: bool,
    ) -> Option<Moment> {
        let zone: &[u8] = if self.args.times_are_utc? { b"TZ=\"UTC0\" " } else { b"" };
        let stated = |file: &FileInfo| {
            let text = Some(file.time.trim_ascii()).filter(|text| !text.is_empty())?;
            time::parse_date(&[zone, text].concat(), time::now())
        };
        let actual = target.source.metadata().ok().map(|stat| (stat.mtime(), stat.mtime_nsec()));
        let was_other = stated(old).zip(actual).is_some_and(|(stated, actual)| stated != actual);
        let (time, what) = (stated(new)?, if was_other { "time" } else { "contents" });
        if self.args.force || self.args.dry_run || !(was_other || is_inexact) {
            return Some(time);
        }
        self.say(format!(
            "Not setting time of file {} ({what} mismatch)\n",
            shell_word(&target.result)
        ));
        None
    }

    /// Writes, renames or removes the patched file.
    pub(super) fn save(
        &mut self,
        header: &Header,
        target: &Target,
        mut content: Content,
        course: &Course,
    ) -> io::Result<()> {
        let Target { source, result, .. } = target;
        let [old, new] = [course.old_side(), 1 - course.old_side()].map(|side| &header.files[side]);
        let deletes = new.presence == Presence::Absent;
        let is_left_over = deletes && !content.bytes.is_empty() && !self.args.posix;
        if is_left_over {
            self.remark(format!(
                "Not deleting file {} as content differs from patch\n",
                shell_word(result)
            ));
            self.exit = Exit::FAILURE;
        }
        let is_inexact = course.inexact || course.failures > 0 || is_left_over;
        let backs_up = self.args.backup || (is_inexact && self.args.backup_if_mismatch);
        if backs_up {
            self.files.back_up(result)?;
        }
        if header.is_git
            && !self.earlier.contains_key(result)
            && self.files.stat(result).is_some_and(|(mode, _)| mode & libc::S_IFMT == libc::S_IFREG)
        {
            self.earlier.insert(result.clone(), self.files.read(result)?);
        }
        if content.bytes.is_empty() && ((deletes && !self.args.posix) || self.args.remove_empty) {
            self.detail(format!("Removing file {}\n", shell_word(result)));
            return self.files.remove(result);
        }
        let changes_mode = new.mode.is_some() && new.mode != old.mode;
        if changes_mode {
            content.mode = new.mode.map(|mode| mode & (libc::S_IFMT | 0o777));
        }
        if course.failures < course.hunks || course.hunks == 0 || changes_mode || source != result {
            content.modified = self.new_time([old, new], target, is_inexact);
            self.files.write(result, content)?;
        }
        if source != result {
            self.arrived.insert(result.clone());
            if header.moved == Some(Move::Rename) && !self.arrived.contains(source) {
                if backs_up {
                    self.files.back_up(source)?;
                }
                self.earlier.insert(source.clone(), self.files.read(source)?);
                self.files.remove(source)?;
            }
        }
        Ok(())
    }

    /// Counts the hunks that were not applied, and saves them if they belong to a file.
    pub(super) fn reject(
        &mut self,
        diff: &Diff,
        course: &Course,
        beside: Option<&Path>,
    ) -> Result<()> {
        let Course { hunks, failures, .. } = *course;
        if course.skipped || failures > 0 {
            self.exit = Exit::FAILURE;
        }
        if failures == 0 {
            return Ok(());
        }
        let fate = if course.skipped { "ignored" } else { "FAILED" };
        self.say(format!("{failures} out of {hunks} hunk{} {fate}", plural(hunks == 1)));
        let path = beside.map(|path| {
            self.args.reject_file.clone().unwrap_or_else(|| files::suffixed(path, ".rej"))
        });
        let Some(path) = path.filter(|path| !self.args.dry_run && path != Path::new("-")) else {
            self.say("\n");
            return Ok(());
        };
        self.say(format!(" -- saving rejects to file {}\n", shell_word(&path)));
        let is_unified = self.args.reject_format.unwrap_or(diff.format) == Format::Unified;
        let mut text = Vec::new();
        if let Some(index) = &diff.header.index {
            text.extend([b"Index: ", index.as_os_str().as_bytes(), b"\n"].concat());
        }
        for (side, mark) in
            (if is_unified { [b"--- ", b"+++ "] } else { [b"*** ", b"--- "] }).iter().enumerate()
        {
            let file = &diff.header.files[side ^ course.old_side()];
            let named =
                file.name.as_ref().map(|name| [name.as_os_str().as_bytes(), &file.time].concat());
            text.extend([&mark[..], named.as_deref().unwrap_or(b"/dev/null"), b"\n"].concat());
        }
        text.extend(&course.rejects);
        self.files.accumulate(&path, &text).map_err(cannot("create file", &path))
    }
}
