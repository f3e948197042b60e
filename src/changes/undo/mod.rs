//! Puts back what calls changed. All is planned and checked before anything is touched.

mod apply;
mod plan;

use std::path::PathBuf;

use agentbox_tool::text::cause;

use super::commands::{Invoker, Printed};
use super::history::History;
use super::summary::is_folder;
use super::tools::{ChangesRequest, UNDO_TOOL};
use crate::base::Error;
use plan::Plan;

/// Undoes the calls that `history` means, at or under `paths`, or with none everywhere.
pub(crate) fn run_undo(
    invoker: &Invoker<'_>,
    history: &History,
    paths: &[PathBuf],
    request: &ChangesRequest,
    printed: &mut Printed,
) -> Result<(), Error> {
    if let Some(running) = history.meant().find(|it| it.ended.is_none()) {
        return Err(Error::invalid(format_args!(
            "call {} is still running; undo it once it has ended",
            running.id
        )));
    }
    // Two at once would each find the other's work in its way.
    let turn = std::fs::File::open(invoker.store.dir.join("format"));
    let _turn = turn
        .and_then(|file| file.lock().map(|()| file))
        .map_err(|error| Error::io("cannot lock the store", &error))?;
    let plan = Plan::new(invoker, history, paths, request.is_forced)
        .map_err(|error| Error::io("cannot look at the files", &error))?;
    if !plan.obstacles.is_empty() {
        for (path, obstacle) in &plan.obstacles {
            printed.fail(UNDO_TOOL, format_args!("{}: {obstacle}", invoker.shown(path, false)));
        }
        let advice = match plan.obstacles.iter().all(|(_, it)| it.yields_to_force()) {
            true => "--force goes ahead, and can itself be undone",
            false => "name the other paths, or have the user run it in a terminal",
        };
        return Err(Error::invalid(format_args!("nothing was changed; {advice}")));
    }
    let failures = if request.is_dry_run { Default::default() } else { plan.apply(invoker) };
    for (path, step) in plan.steps.iter().filter(|(path, _)| !failures.contains_key(*path)) {
        let verbs = if step.target.is_some() {
            ["restored", "would restore"]
        } else {
            ["removed", "would remove"]
        };
        let is_dir = is_folder(if step.target.is_some() { &step.target } else { &step.now });
        printed.say(format_args!(
            "{} {}",
            verbs[usize::from(request.is_dry_run)],
            invoker.shown(path, is_dir)
        ));
    }
    for (path, why) in &plan.left {
        printed.say(format_args!("left {}: {why}", invoker.shown(path, false)));
    }
    for path in &plan.lost {
        printed.fail(
            UNDO_TOOL,
            format_args!(
                "{}: cannot be brought back, since its content is not kept",
                invoker.shown(path, false)
            ),
        );
    }
    for (path, error) in &failures {
        printed.fail(UNDO_TOOL, format_args!("{}: {}", invoker.shown(path, false), cause(error)));
    }
    if printed.stdout.is_empty() && printed.exit_code == 0 {
        printed.say("nothing to undo: it is all as it was before");
    }
    Ok(())
}
