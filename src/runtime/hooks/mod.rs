//! Runs a call's hooks in turn: those that are programs, then the embedder's own.

mod command;
mod reply;

use std::hash::{BuildHasher, Hasher, RandomState};

pub(crate) use command::ConfiguredHook;

use super::Runtime;
use super::call::Request;
use super::output::{Capture, Outcome};
use super::setup::State;
use crate::config::When;
use crate::exec::{Sink, Stream};

const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

fn programs(state: &State, when: When) -> impl Iterator<Item = &ConfiguredHook> {
    state.hooks.iter().filter(move |hook| hook.when == when)
}

impl Runtime {
    pub(super) fn has_hooks(&self, state: &State, when: When) -> bool {
        programs(state, when).next().is_some() || !self.shared.parts.hooks.is_empty()
    }

    pub(super) async fn before_hooks(
        &self,
        state: &State,
        call: &mut Request,
    ) -> Result<(), String> {
        for hook in programs(state, When::Before) {
            hook.before(call).await?;
        }
        for hook in &self.shared.parts.hooks {
            hook.before(call).await?;
        }
        Ok(())
    }

    /// A stream whose text a hook leaves alone keeps its exact bytes.
    pub(super) async fn after_hooks(
        &self,
        state: &State,
        call: &Request,
        capture: &mut Capture,
        outcome: &mut Outcome,
    ) -> Result<(), String> {
        for hook in programs(state, When::After) {
            let mut printed = capture.fresh();
            let mut sink = |stream, text: &str| printed.write(stream, text.as_bytes());
            let shown = STREAMS.map(|stream| capture.pieces(stream));
            if let Some(exit_code) = hook.after(call, outcome, shown, &mut sink).await? {
                outcome.exit_code = exit_code;
                adopt_changes(capture, printed, outcome);
            }
        }
        if self.shared.parts.hooks.is_empty() {
            return Ok(());
        }
        let [stdout, stderr] = STREAMS.map(|stream| capture.pieces(stream).collect());
        let mut seen = Outcome { stdout, stderr, ..outcome.clone() };
        for hook in &self.shared.parts.hooks {
            hook.after(call, &mut seen).await?;
        }
        let mut printed = capture.fresh();
        printed.write(Stream::Stdout, seen.stdout.as_bytes())?;
        printed.write(Stream::Stderr, seen.stderr.as_bytes())?;
        outcome.exit_code = seen.exit_code;
        adopt_changes(capture, printed, outcome);
        Ok(())
    }
}

fn adopt_changes(capture: &mut Capture, mut printed: Capture, outcome: &mut Outcome) {
    let (keys, mut is_changed) = (RandomState::new(), false);
    for stream in STREAMS {
        let digest = |capture: &Capture| {
            let mut hasher = keys.build_hasher();
            capture.pieces(stream).for_each(|piece| hasher.write(piece.as_bytes()));
            hasher.finish()
        };
        if digest(capture) != digest(&printed) {
            capture.take_stream(stream, &mut printed);
            outcome.bridged = None;
            is_changed = true;
        }
    }
    // A hook cannot see an image, so one that redacts anything keeps those back too.
    if is_changed && !std::mem::take(&mut outcome.images).is_empty() {
        capture.note("no image is shown, since a hook changed the output");
    }
}
