//! What `changes` and `undo` do, whoever runs them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::diff::file_diff;
use super::format::PathClass;
use super::history::{History, NetChange, Selection};
use super::listing::RecordedCall;
use super::recorder::Recorder;
use super::store::Store;
use super::summary::{is_folder, printable};
use super::tools::{CHANGES_TOOL, ChangesRequest, UNDO_TOOL};
use super::undo::run_undo;
use crate::base::Error;
use crate::sandbox::{Editor, normalised};

/// A diff stops here, since the server holds it whole.
const LONGEST_DIFF: usize = 32 << 20;

/// What a command printed, and whether it failed.
#[derive(Default)]
pub(crate) struct Printed {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub exit_code: u8,
}

impl Printed {
    pub fn say(&mut self, line: impl std::fmt::Display) {
        self.stdout.extend(format!("{line}\n").bytes());
    }

    pub fn warn(&mut self, tool: &str, message: impl std::fmt::Display) {
        self.stderr.extend(format!("{tool}: {message}\n").bytes());
    }

    pub fn fail(&mut self, tool: &str, message: impl std::fmt::Display) {
        self.warn(tool, message);
        self.exit_code = 1;
    }
}

/// Who runs a command, and where.
pub(crate) struct Invoker<'a> {
    pub store: &'a Store,
    /// With no links in it.
    pub dir: &'a Path,
    pub can_read: &'a dyn Fn(&Path) -> bool,
    /// What makes and records an undo's changes.
    pub editor: &'a Editor,
    pub recorder: &'a Recorder,
}

impl Invoker<'_> {
    pub fn run(&self, request: &ChangesRequest) -> Printed {
        let mut printed = Printed::default();
        let done = match request.selection {
            None => {
                self.list(request.is_json, &mut printed);
                Ok(())
            }
            Some(selection) => History::load(self.store, selection).and_then(|history| {
                let paths: Vec<_> = request.paths.iter().map(|path| self.absolute(path)).collect();
                let is_wanted = |path: &Path| {
                    paths.is_empty() || paths.iter().any(|wanted| path.starts_with(wanted))
                };
                let changed = || {
                    history
                        .meant()
                        .flat_map(|it| &it.changes)
                        .filter(|it| (self.can_read)(&it.path))
                };
                if let Some(at) =
                    paths.iter().position(|wanted| !changed().any(|it| it.path.starts_with(wanted)))
                {
                    return Err(Error::invalid(format_args!(
                        "{}: that did not change it",
                        request.paths[at].display()
                    )));
                }
                match request.tool {
                    UNDO_TOOL => run_undo(self, &history, &paths, request, &mut printed),
                    _ => {
                        self.show(&history, &is_wanted, request, &mut printed);
                        Ok(())
                    }
                }
            }),
        };
        done.unwrap_or_else(|error| printed.fail(request.tool, error));
        printed
    }

    /// The last name may be a link that is meant itself, or be gone.
    fn absolute(&self, given: &OsString) -> PathBuf {
        let path = normalised(&self.dir.join(given));
        let is_in_root = self.store.roots.iter().any(|root| path.starts_with(root));
        let real = || {
            path.ancestors().skip(1).find_map(|above| {
                Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?))
            })
        };
        if is_in_root { path } else { real().unwrap_or(path.clone()) }
    }

    pub(super) fn shown(&self, path: &Path, is_dir: bool) -> String {
        printable(self.store.shown(path).as_os_str().as_encoded_bytes())
            + if is_dir { "/" } else { "" }
    }

    fn list(&self, is_json: bool, printed: &mut Printed) {
        const LONGEST_COMMAND: usize = 100;
        let listed = self.store.list().into_iter();
        let calls: Vec<_> = listed
            .filter_map(|it| it.map_err(|error| printed.fail(CHANGES_TOOL, error)).ok())
            .collect();
        if is_json {
            return printed.say(serde_json::json!(calls));
        }
        let counts = |call: &RecordedCall| {
            let counts =
                [(call.added, "added"), (call.modified, "modified"), (call.removed, "removed")];
            let counts: Vec<_> = counts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{count} {what}"))
                .collect();
            counts.join(", ") + if call.running { " so far" } else { "" }
        };
        let width = calls.first().map_or(0, |newest| newest.id.to_string().len());
        for call in &calls {
            let end = call.command.floor_char_boundary(LONGEST_COMMAND);
            let command = printable(&call.command.as_bytes()[..end])
                + if end < call.command.len() { "..." } else { "" };
            printed.say(format_args!(
                "{:width$}  {}  {command}  ({})",
                call.id,
                call.time,
                counts(call)
            ));
        }
    }

    fn show(
        &self,
        history: &History,
        is_wanted: &dyn Fn(&Path) -> bool,
        request: &ChangesRequest,
        printed: &mut Printed,
    ) {
        let mut passed_over = 0;
        for (path, NetChange { before, after, class, .. }) in
            history.net(|path| is_wanted(path) && (self.can_read)(path))
        {
            let is_quiet = matches!(class, PathClass::InGit | PathClass::InIgnoredFolder)
                && request.paths.is_empty();
            let is_one_call = matches!(request.selection, Some(Selection::One(_)));
            match () {
                () if !is_one_call && history.is_same(&before, &after) => {}
                () if request.wants_names => printed.say(
                    self.shown(&path, is_folder(if after.is_some() { &after } else { &before })),
                ),
                () if is_quiet => passed_over += 1,
                () if printed.stdout.len() > LONGEST_DIFF => {
                    return printed.fail(
                        CHANGES_TOOL,
                        format_args!(
                            "the diff passes {} MiB; name the paths to show",
                            LONGEST_DIFF >> 20
                        ),
                    );
                }
                () => match file_diff(
                    history,
                    self.store.shown(&path),
                    before.as_ref(),
                    after.as_ref(),
                ) {
                    Some(diff) => printed.stdout.extend(diff),
                    None => printed.fail(
                        CHANGES_TOOL,
                        format_args!("{}: its content then is not kept", self.shown(&path, false)),
                    ),
                },
            }
        }
        if passed_over > 0 {
            printed.warn(CHANGES_TOOL, format_args!("{passed_over} paths in .git and in ignored folders are not shown; --names lists them, and a PATH shows one"));
        }
    }
}
