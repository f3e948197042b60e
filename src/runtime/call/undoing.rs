//! Runs `changes` and `undo` for a call, under its walls and its protected paths, and ends its record.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::context::CallContext;
use super::request::Request;
use crate::base::Error;
use crate::changes::{
    CHANGES_TOOL, Changes, ChangesRequest, Invoker, Printed, RecordedCall, Recorder,
};
use crate::runtime::Runtime;
use crate::runtime::output::REFUSED;
use crate::sandbox::{Editor, Walls};

impl CallContext {
    /// The command was judged when it started, as any built-in tool is.
    pub async fn run_change_tool(&self, tool: &str, args: &[OsString], dir: PathBuf) -> Printed {
        let mut printed = Printed::default();
        let request = match ChangesRequest::parse(tool, args) {
            Ok(request) => request,
            Err(why) => {
                printed.fail(tool, why);
                return printed;
            }
        };
        if let Some(option) = request.persons_option() {
            printed.warn(
                tool,
                format_args!("refused: only a person can give {option}, in a terminal"),
            );
            return Printed { exit_code: REFUSED as u8, ..printed };
        }
        let (state, recorder) = (self.state.clone(), self.recorder.get().cloned());
        let observer = self.own.upgrade();
        let run = move || {
            let (store, recorder) = state.recording.store.as_ref().zip(recorder)?;
            let walls = state.places.walls.as_ref();
            let roots = walls.map_or_else(|| state.places.roots.clone(), Walls::roots);
            let editor = Editor::new(roots, walls.map(|_| state.protection.clone()), observer?);
            let can_read = |path: &std::path::Path| walls.is_none_or(|walls| walls.can_read(path));
            Some(
                Invoker {
                    store,
                    dir: &dir,
                    can_read: &can_read,
                    editor: &editor,
                    recorder: &recorder,
                }
                .run(&request),
            )
        };
        match tokio::task::spawn_blocking(run).await {
            Ok(Some(ran)) => printed = ran,
            Ok(None) => printed.exit_code = (args.iter().any(|arg| arg != "--json")).into(),
            Err(error) => printed.fail(tool, error),
        }
        if let Some(limit) = self
            .state
            .recording
            .limit
            .as_ref()
            .filter(|_| tool == CHANGES_TOOL || printed.exit_code != 0)
        {
            printed.warn(tool, limit);
        }
        printed
    }

    /// Gets ready to record, which costs nothing until something changes.
    pub fn start_recording(&self, request: &Request) {
        const LONGEST: usize = 1000;
        let Some(store) = &self.state.recording.store else { return };
        let mut room = LONGEST;
        let words = [request.name.as_ref()]
            .into_iter()
            .chain(request.args.iter().map(OsString::as_os_str))
            .map_while(|word: &std::ffi::OsStr| {
                let start = word.as_encoded_bytes()[..word.len().min(room)].to_vec();
                room = room.checked_sub(start.len() + 1).or((room > 0).then_some(0))?;
                Some(start)
            });
        let words: Vec<_> = words.collect();
        let describe = move || {
            let words: Vec<_> = words.iter().map(|word| String::from_utf8_lossy(word)).collect();
            match &words[..] {
                // The `shell` tool's script says it all.
                [sh, c, dashes, script] if (&**sh, &**c, &**dashes) == ("sh", "-c", "--") => {
                    script.to_string()
                }
                _ => words
                    .iter()
                    .map(|word| agentbox_tool::text::shell_word(&**word))
                    .collect::<Vec<_>>()
                    .join(" "),
            }
        };
        self.recorder.get_or_init(|| Arc::new(Recorder::new(store.clone(), describe)));
    }

    pub async fn finish_recording(&self) -> Option<Changes> {
        let recorder = self.recorder.get().filter(|it| it.has_begun())?.clone();
        self.parts().cancelled.spawn_blocking(move || recorder.finish()).await.ok()?
    }

    /// What a call that goes on as a job has changed until now.
    pub async fn changes_so_far(&self) -> Option<Changes> {
        let recorder = self.recorder.get().filter(|it| it.has_begun())?.clone();
        tokio::task::spawn_blocking(move || recorder.so_far()).await.ok()?
    }

    /// Marks the record as alive, for ever.
    pub async fn keep_record_alive(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            self.recorder.get().inspect(|recorder| recorder.beat());
        }
    }
}

impl Drop for CallContext {
    /// A call that was cancelled has its record ended too, but not on the server's one thread.
    fn drop(&mut self) {
        if let (Some(recorder), Ok(tokio)) = (
            self.recorder.take().filter(|it| it.has_begun()),
            tokio::runtime::Handle::try_current(),
        ) {
            self.parts().cancelled.spawn_blocking_on(move || recorder.finish(), &tokio);
        }
    }
}

impl Runtime {
    /// The calls that changed something in the roots, newest first. To see or undo one, run `changes` or `undo`.
    pub async fn recorded_calls(&self) -> Result<Vec<RecordedCall>, Error> {
        let store = self.state().recording.store.clone();
        let listed = tokio::task::spawn_blocking(move || {
            store.iter().flat_map(|store| store.list()).collect()
        });
        listed.await.map_err(|error| Error::io("cannot list the changes", &error.into()))?
    }
}
